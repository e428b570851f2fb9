/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The private data of a flow's CM messages. A request carries an offer, a reply carries the rkey of
 * the target's buffer in big-endian order, and a rejection carries a sentence.
 */
#pragma once

#include "plan.h"

#define FLOW_CM_PORT 7479
#define FLOW_NOT_LISTENING "it is not listening for flows. Start it with --listen"

/* Set in the id of a reverse flow, which a target sends back for `both`. */
#define FLOW_REVERSE_BIT (UINT64_C(1) << 63)

/* The flow's parameters, which each of its CM requests repeats. */
struct offer {
	struct plan plan;
	uint64_t process; /* random, so that a listener can tell that its peer has restarted */
	uint64_t flow_id;
	uint32_t qp_index;
	int lcore;	     /* of the first QP, or FLOW_ANY_LCORE */
	unsigned int engine; /* used with FLOW_ANY_LCORE, modulo the engines */
};

/* The id of the reverse flow of that process's flow. A stranger doesn't know `process`. */
static inline uint64_t offer_reverse_id(uint64_t process, uint64_t flow_id)
{
	return FLOW_REVERSE_BIT | (process ^ flow_id);
}

/* The opposite of offer_reverse_id. */
static inline uint64_t offer_forward_id(uint64_t process, uint64_t reverse_id)
{
	return ~FLOW_REVERSE_BIT & (process ^ reverse_id);
}

void offer_write(const struct offer *offer, uint8_t data[UROCE_CM_REQUEST_DATA]);
/* Returns false if `data` is not a valid offer. */
bool offer_read(struct offer *offer, const uint8_t data[UROCE_CM_REQUEST_DATA]);
