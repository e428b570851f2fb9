/* SPDX-License-Identifier: BSD-3-Clause */
/* The requests that take a responder resource: READs, atomics, atomic writes and flushes. */
#pragma once

#include "transport/qp/qp.h"

/* Makes room for `max_dest_rd_atomic` resources. The ring never shrinks. Fails with -ENOMEM. */
int rd_atomic_grow_resources(struct uroce_qp *qp, uint16_t max_dest_rd_atomic);
/* Checks and executes a request with the expected PSN, and schedules its response. */
uint8_t rd_atomic_execute(struct uroce_qp *qp, const struct packet *packet);

/* Reads the RETH itself, because an access through a window changes a memory_request's `addr`. */
static inline void resource_set_read_range(struct responder_resource *resource,
					   const struct reth *reth)
{
	resource->key = rte_be_to_cpu_32(reth->key);
	resource->addr = rte_be_to_cpu_64(reth->addr);
	resource->length = rte_be_to_cpu_32(reth->length);
}
