/* SPDX-License-Identifier: BSD-3-Clause */
/* Executes reads and atomics, and keeps their answers for duplicates. */
#include "transport/responder/access.h"

/* From the packet, because an access through a window leaves the region's address in a request. */
static inline void aim_read(struct fetch *fetch, const struct reth *reth)
{
	fetch->key = rte_be_to_cpu_32(reth->key);
	fetch->addr = rte_be_to_cpu_64(reth->addr);
	fetch->length = rte_be_to_cpu_32(reth->length);
}

static inline uint8_t check_read(struct uroce_qp *qp, const struct packet *packet,
				 struct fetch *fetch)
{
	struct memory_request request = peer_request(qp, packet);
	uint8_t outcome;

	if (unlikely(request.reach > MAX_MESSAGE))
		return responder_refuse(qp, "a read is longer than 2 GiB");
	outcome = access_for_peer(qp, &request);
	if (unlikely(outcome != EXECUTED))
		return outcome;
	aim_read(fetch, packet_extension(packet));
	qp_count(qp, CNT_RX_READ_REQUESTS, 1);
	if (qp_may_page(qp))
		responder_foresee(qp, packet);
	return EXECUTED;
}

static inline uint8_t execute_atomic(struct uroce_qp *qp, const struct packet *packet,
				     struct fetch *fetch)
{
	const struct atomic_eth *header = packet_extension(packet);
	struct memory_request request = peer_request(qp, packet);
	uint8_t outcome;

	request.length = request.reach;
	request.operand = rte_be_to_cpu_64(header->swap_add);
	request.compare = rte_be_to_cpu_64(header->compare);
	if (unlikely(request.addr % sizeof(uint64_t) != 0))
		return responder_refuse(qp, "an atomic's address is not a multiple of 8");
	outcome = access_for_peer(qp, &request);
	if (unlikely(outcome != EXECUTED))
		return outcome;

	fetch->original = request.operand;
	qp_count(qp, CNT_RX_ATOMIC_REQUESTS, 1);
	return EXECUTED;
}

/* Its answer is that of an empty read. */
static uint8_t execute_atomic_write(struct uroce_qp *qp, const struct packet *packet)
{
	struct memory_request request = peer_request(qp, packet);
	uint8_t outcome;

	if (request.addr % sizeof(uint64_t) != 0 || request.reach != sizeof(uint64_t) ||
	    packet->payload_length != sizeof(uint64_t))
		return responder_refuse(qp, "an atomic write is not of 8 aligned bytes");
	request.length = request.reach;
	request.from = packet->payload;
	outcome = access_for_peer(qp, &request);
	qp_count(qp, CNT_RX_ATOMIC_REQUESTS, outcome == EXECUTED);
	return outcome;
}

uint8_t fetch_execute(struct uroce_qp *qp, const struct packet *packet)
{
	struct responder *resp = &qp->resp;
	struct fetch fetch = {.psn = resp->psn,
			      .next_psn = resp->psn,
			      .operation = packet->flags & OPF_OPERATION,
			      .owed = true};
	uint8_t outcome;

	if (unlikely(resp->fetch_head - resp->fetch_fresh >= qp->attr.max_dest_rd_atomic))
		return responder_refuse(qp,
					"more reads and atomics at once than max_dest_rd_atomic");
	outcome = packet->flags & OPF_READ     ? check_read(qp, packet, &fetch)
		  : packet->flags & OPF_ATOMIC ? execute_atomic(qp, packet, &fetch)
					       : execute_atomic_write(qp, packet);
	if (unlikely(outcome != EXECUTED))
		return outcome;
	resp->psn += psn_count(fetch.length, qp->mtu_shift);
	fetch.end_psn = resp->psn;
	fetch.msn = ++resp->msn;
	/* The peer has the answer that this pushes out, or it would not have sent this. */
	if (resp->fetch_head - resp->fetch_next > resp->fetch_mask)
		resp->fetch_next++;
	resp->fetches[resp->fetch_head++ & resp->fetch_mask] = fetch;
	resp->syndrome = 0; /* its answer acknowledges all before it */
	reply_schedule(qp);
	return EXECUTED;
}

void fetch_replay(struct uroce_qp *qp, const struct packet *packet, uint32_t psn)
{
	struct responder *resp = &qp->resp;
	uint32_t index = resp->fetch_head;
	struct fetch *fetch;

	do {
		if (resp->fetch_head - index > resp->fetch_mask)
			return;
		fetch = &resp->fetches[--index & resp->fetch_mask];
	} while (psn - fetch->psn >= fetch->end_psn - fetch->psn);
	if (fetch->operation != (packet->flags & OPF_OPERATION))
		return;
	if (fetch->operation == OPF_READ) {
		struct memory_request request = peer_request(qp, packet);

		if (psn_count(request.reach, qp->mtu_shift) > fetch->end_psn - psn ||
		    !(qp->attr.access & UROCE_ACCESS_REMOTE_READ) ||
		    (request.reach != 0 && memory_access(qp->pd, &request) != MEMORY_DONE))
			return;
		aim_read(fetch, packet_extension(packet));
	}
	fetch->next_psn = psn;
	fetch->owed = true;
	fetch->begun = false;
	if (resp->fetch_head - index > resp->fetch_head - resp->fetch_next)
		resp->fetch_next = index;
	reply_schedule(qp);
}
