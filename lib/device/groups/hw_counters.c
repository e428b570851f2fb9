/* SPDX-License-Identifier: BSD-3-Clause */
/* Expands stats/counter_table.h into the group hw_counters and the device's schema. */
#include "device/groups/groups.h"

static const struct uroce_stat_desc descs[] = {
#define PORT_COUNTER(id, name, unit, help, ...) DESC(name, id, unit, help),
#define PORT_GAUGE(id, name, unit, help) {name, UROCE_STAT_GAUGE, id, unit, help},
#define SET_COUNTER PORT_COUNTER
#define ALIAS PORT_COUNTER
#define QP_COUNTER(index, ...) PORT_COUNTER(__VA_ARGS__)
#define OPTIONAL_COUNTER(id, name, unit, help) {name, UROCE_STAT_OPTIONAL, id, unit, help},
#define OPTIONAL_ELEMENT OPTIONAL_COUNTER
#include "stats/counter_table.h"

/* The paging counters come last, so that a device without on-demand paging can leave them out. */
#define REGION_COUNTER(id, name, unit, help) DESC(name, CNT_PAGING + (id), unit, help),
#include "stats/counter_table.h"
};

const struct slab_group hw_counters_group = {"hw_counters", descs, RTE_DIM(descs), NULL};

/* If a QP_COUNTER's index is taken or too high, the compiler reports a slot that is set twice. */
static const struct stats_counter counters[CNT_SLOTS] = {
#define BASE_COUNTER(id, text, ...) [id] = {.name = (text), __VA_ARGS__},
#define PORT_COUNTER(id, name, unit, help, ...) BASE_COUNTER(id, name, __VA_ARGS__)
#define SET_COUNTER PORT_COUNTER
#define OPTIONAL_COUNTER PORT_COUNTER
#define OPTIONAL_ELEMENT PORT_COUNTER
#define QP_COUNTER(index, ...) PORT_COUNTER(__VA_ARGS__)
#define REGION_COUNTER(id, ...) PORT_COUNTER(CNT_PAGING + (id), __VA_ARGS__)
#include "stats/counter_table.h"
};

_Static_assert(CNT_SLOTS <= STATS_MAX_SLOTS, "a bank has room for all slots");
_Static_assert(PAGING_COUNTERS <= UROCE_MAX_PAGING_COUNTERS, "a summary has room for a region's");
_Static_assert(PAGING_COUNTERS >= UROCE_PAGING_COUNTERS, "programs rely on this many names");

#define SCHEMA(direct_parts)                                                                       \
	{                                                                                          \
		.counters = counters,                                                              \
		.slot_count = CNT_SLOTS,                                                           \
		.record_slots[LIST_OF_QPS] = {0, CNT_PER_QP + (direct_parts)},                     \
		.record_slots[LIST_OF_REGIONS] = {CNT_PAGING, PAGING_COUNTERS},                    \
		.record_slots[LIST_OF_SHARDS] = {0, CNT_PER_SET},                                  \
		.second_parts = {CNT_DIRECT_PARTS, direct_parts},                                  \
	}

const struct stats_schema device_schema = SCHEMA(DIRECT_PARTS);
const struct stats_schema private_device_schema = SCHEMA(0);

const char *uroce_qp_counter_name(unsigned int index)
{
	return STATS_COUNTING && index < CNT_PER_QP ? counters[index].name : NULL;
}

const char *uroce_paging_counter_name(unsigned int index)
{
	return index < PAGING_COUNTERS ? counters[CNT_PAGING + index].name : NULL;
}
