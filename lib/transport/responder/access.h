/* SPDX-License-Identifier: BSD-3-Clause */
/* The responder's checks of, and access to, the memory that a request names with an R_Key. */
#pragma once

#include "transport/qp/qp.h"

/* These three explain a refusal, and return the syndrome of its NAK. */
uint8_t refuse_invalid_request(struct uroce_qp *qp, const char *why) __attribute__((cold));
uint8_t refuse_by_access_flags(struct uroce_qp *qp) __attribute__((cold));
uint8_t refuse_remote_access(struct uroce_qp *qp, struct memory_request request);

/* The whole range that a packet's RETH names. `length` is 0, so memory_access only checks it. */
static __rte_always_inline struct memory_request
reth_request(struct uroce_qp *qp, const struct packet *packet, enum memory_op op)
{
	const struct reth *reth = packet_reth(packet);

	return (struct memory_request){
		.op = op,
		.user = MEMORY_FOR_PEER,
		.key = rte_be_to_cpu_32(reth->key),
		.addr = rte_be_to_cpu_64(reth->addr),
		.resid = rte_be_to_cpu_32(reth->length),
		.waiter = &qp->waiter,
	};
}

/* The same for a packet's AtomicETH. */
static __rte_always_inline struct memory_request atomic_request(struct uroce_qp *qp,
								const struct packet *packet)
{
	const struct atomic_eth *atomic = packet_atomic_eth(packet);

	return (struct memory_request){
		.op = opcode_as_rc(packet->bth->opcode) == OP_FETCH_ADD ? MEMORY_FETCH_ADD
									: MEMORY_CMP_SWAP,
		.user = MEMORY_FOR_PEER,
		.key = rte_be_to_cpu_32(atomic->key),
		.addr = rte_be_to_cpu_64(atomic->addr),
		.resid = sizeof(uint64_t),
		.operand = rte_be_to_cpu_64(atomic->swap_add),
		.compare = rte_be_to_cpu_64(atomic->compare),
		.waiter = &qp->waiter,
	};
}

/* Checks and performs an access for the peer. Returns the request's outcome. */
static __rte_always_inline uint8_t remote_access(struct uroce_qp *qp,
						 struct memory_request *request)
{
	if (unlikely(!(qp->attr.access & memory_rights(request))))
		return refuse_by_access_flags(qp);
	/* A READ or WRITE of no bytes needs no valid address or R_Key (IBA C9-88). */
	if (unlikely(request->resid == 0))
		return REQUEST_OK;
	/* The R_Key must be of the QP's domain, allow the operation, and cover the whole range. */
	switch (memory_access(qp->pd, request)) {
	case MEMORY_DONE:
		return REQUEST_OK;
	case MEMORY_WAIT:
		return REQUEST_MUST_WAIT;
	case MEMORY_FAULT:
		break;
	}
	return refuse_remote_access(qp, *request);
}
