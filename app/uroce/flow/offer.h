/* SPDX-License-Identifier: BSD-3-Clause */
/* What a flow's connections carry as private data. */
#pragma once

#include "plan.h"

#define FLOW_CM_PORT 7479

/* In each request. */
struct offer {
	struct plan plan;
	uint64_t process; /* random, so that a listener can tell that its peer has restarted */
	uint64_t flow_id;
	uint32_t qp_index;
	int lcore;	     /* of the first QP, or FLOW_ANY_LCORE */
	unsigned int engine; /* the one to use for it otherwise, modulo the number of engines */
};

void offer_write(const struct offer *offer, uint8_t data[UROCE_CM_REQUEST_DATA]);
/* False if it is not an offer that makes sense. */
bool offer_read(struct offer *offer, const uint8_t data[UROCE_CM_REQUEST_DATA]);

/* A reply carries the key of the target's buffer, big-endian; a rejection carries a sentence. */
