/* SPDX-License-Identifier: BSD-3-Clause */
/* The table of flows. The main lcore owns it, and each function of flow.h calls into that lcore. */
#pragma once

#include "initiator.h"

extern struct flow_table {
	struct flow_device *devs;
	unsigned int dev_count;
	uint64_t process; /* random; see struct offer */
	uint64_t last_id;
	struct flow **flows; /* in order of id */
	size_t count;
	size_t capacity;
} flow_table;

static inline void on_main_lcore(void (*function)(void *), void *argument)
{
	uroce_engine_call(main_engine(&flow_table.devs[0]), function, argument);
}

/* The index of the first flow whose id is at least `id`. */
size_t table_lower_bound(uint64_t id);
/* The flow with this id, or NULL. */
struct flow *table_find(uint64_t id);
/* The device of this process that has `addr`, or NULL. */
struct flow_device *table_device_with_addr(const struct uroce_addr *addr);
