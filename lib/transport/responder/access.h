/* SPDX-License-Identifier: BSD-3-Clause */
/* The responder's way to the memory that a peer names. */
#pragma once

#include "transport/qp/calls.h"

/* Explains why a request is invalid, and returns that outcome. */
uint8_t responder_refuse(struct uroce_qp *qp, const char *what) __attribute__((cold));
uint8_t fetch_execute(struct uroce_qp *qp, const struct packet *packet);
/* Owes a kept answer again, from `psn` on. One that does not match what was kept is ignored. */
void fetch_replay(struct uroce_qp *qp, const struct packet *packet, uint32_t psn);

/* The memory that a packet with a RETH or an atomic header names, all of it. */
static __rte_always_inline struct memory_request peer_request(struct uroce_qp *qp,
							      const struct packet *packet)
{
	const struct reth *reth = packet_extension(packet);
	bool atomic = (packet->flags & OPF_ATOMIC) != 0;

	/* Both headers begin with the address and the key. */
	return (struct memory_request){
		.op = !atomic ? (packet->flags & OPF_READ ? MEMORY_LOAD : MEMORY_STORE)
		      : packet->bth->opcode == OP_FETCH_ADD ? MEMORY_FETCH_ADD
							    : MEMORY_CMP_SWAP,
		.user = MEMORY_FOR_PEER,
		.key = rte_be_to_cpu_32(reth->key),
		.addr = rte_be_to_cpu_64(reth->addr),
		.reach = atomic ? sizeof(uint64_t) : rte_be_to_cpu_32(reth->length),
		.waiter = &qp->waiter,
	};
}

static __rte_always_inline uint8_t access_for_peer(struct uroce_qp *qp,
						   struct memory_request *request)
{
	request->user = MEMORY_FOR_PEER;
	request->waiter = &qp->waiter;
	if (unlikely(!(qp->attr.access & memory_rights(request))))
		return responder_refuse(qp, "this QP's access flags do not allow it");
	/* A message of no bytes names no memory, so its key is not checked. */
	if (unlikely(request->reach == 0))
		return EXECUTED;
	switch (memory_access(qp->pd, request)) {
	case MEMORY_DONE:
		return EXECUTED;
	case MEMORY_WAIT:
		return MUST_WAIT;
	case MEMORY_FAULT:
		break;
	}
	reply_note_denial(qp, *request);
	return SYNDROME_REMOTE_ACCESS;
}
