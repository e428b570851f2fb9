/* SPDX-License-Identifier: BSD-3-Clause */
/* The slot of each counter in this build, worked out from counter_table.h. Add counters there. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define OPCODE_COUNTERS 32 /* by an opcode's low five bits, whatever the transport */
#define HISTOGRAM_COUNTERS 9
#define SLOTS_PER_CACHE_LINE 8
/*
 * A QP's first counters, of packets and bytes, each have a second slot in its record. A peer with
 * direct access counts there, and readers add the two.
 */
#define DIRECT_PARTS 4

/* The counters of an on-demand region. The port's totals are at CNT_PAGING, in the same order. */
enum paging_counter {
#define REGION_COUNTER(id, ...) id,
#include "stats/counter_table.h"
	PAGING_COUNTERS,
};

/* This enum only counts the QP_COUNTER rows. */
enum {
#define QP_COUNTER(index, id, ...) id##_ROW,
#include "stats/counter_table.h"
	QP_COUNTER_ROWS,
};

/*
 * Slots are ordered by scope, so that a QP's counters are the first CNT_PER_QP of the port's, and a
 * set's the first CNT_PER_SET. Each CNT_BEFORE_ value makes the next section begin where it should.
 */
enum counter {
	CNT_NONE = -1,

#define QP_COUNTER(index, id, ...) id = (index),
#include "stats/counter_table.h"
	CNT_PER_QP = QP_COUNTER_ROWS,

	CNT_DIRECT_PARTS = CNT_PER_QP,
	CNT_QP_RECORD = CNT_DIRECT_PARTS + DIRECT_PARTS,

	CNT_BEFORE_SET = CNT_QP_RECORD - 1,
#define SET_COUNTER(id, ...) id,
#include "stats/counter_table.h"
	CNT_FIRST_OPTIONAL,

	CNT_BEFORE_OPTIONAL = CNT_FIRST_OPTIONAL - 1,
#define OPTIONAL_COUNTER(id, ...) id,
#include "stats/counter_table.h"
	CNT_TX_OPCODE,
	CNT_RX_OPCODE = CNT_TX_OPCODE + OPCODE_COUNTERS,
	CNT_MESSAGE_SIZE = CNT_RX_OPCODE + OPCODE_COUNTERS,
	CNT_LATENCY = CNT_MESSAGE_SIZE + HISTOGRAM_COUNTERS,
	CNT_PER_SET = CNT_LATENCY + HISTOGRAM_COUNTERS,

	CNT_BEFORE_PORT = CNT_PER_SET - 1,
#define PORT_COUNTER(id, ...) id,
#define BASE_COUNTER(id, ...) id,
#include "stats/counter_table.h"
	CNT_END_OF_PORT,

	/* Other threads than the engine's write the paging totals, so these begin a cache line. */
	CNT_PAGING = (CNT_END_OF_PORT + SLOTS_PER_CACHE_LINE - 1) / SLOTS_PER_CACHE_LINE *
		     SLOTS_PER_CACHE_LINE,
	CNT_SLOTS = CNT_PAGING + PAGING_COUNTERS,
};

/* An engine's private copy of which optional counters are on, with a bit for each slot. */
struct optional_counters {
	uint64_t words[(CNT_PER_SET + 63) / 64];
};

static inline bool optional_counter_is_on(const struct optional_counters *optional,
					  unsigned int slot)
{
	return (optional->words[slot / 64] & (UINT64_C(1) << (slot % 64))) != 0;
}

static inline void optional_counter_turn_on(struct optional_counters *optional, unsigned int slot)
{
	optional->words[slot / 64] |= UINT64_C(1) << (slot % 64);
}
