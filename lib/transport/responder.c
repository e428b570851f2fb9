/* SPDX-License-Identifier: BSD-3-Clause */
/* Checks and executes the peer's requests. */
#include "transport/qp.h"
#include "transport/srq.h"

static __attribute__((cold)) uint8_t invalid(struct uroce_qp *qp, const char *what)
{
	qp_explain_request(qp, "invalid_request", "refused a request from %s: %s",
			   ADDR_TEXT(&qp->attr.peer), what);
	return SYNDROME_INVALID_REQUEST;
}

static uint8_t not_ready(const struct uroce_qp *qp)
{
	return SYNDROME_KIND_RNR | qp->attr.min_rnr_timer;
}

static __attribute__((cold)) void out_of_buffer(struct uroce_qp *qp)
{
	qp_count(qp, CNT_OUT_OF_BUFFER, 1);
	if (!qp->resp.remarked)
		qp->resp.remarked = transport_remark(
			qp->transport, REMARK_NO_RECEIVE, qp->qpn, "no_receive",
			"a message from %s found no receive buffer, and %s. Post receives sooner",
			qp->type == UROCE_QP_UD ? "a peer" : ADDR_TEXT(&qp->attr.peer),
			qp->type == UROCE_QP_RC ? "has to wait" : "is lost");
}

bool responder_has_receive(struct uroce_qp *qp)
{
	if (likely(work_queue_count(&qp->rq) != 0) ||
	    (qp->srq != NULL && srq_give(qp->srq, &qp->rq)))
		return true;
	out_of_buffer(qp);
	return false;
}

static __rte_always_inline uint8_t access_for_peer(struct uroce_qp *qp,
						   struct memory_request *request)
{
	request->user = MEMORY_FOR_PEER;
	request->waiter = &qp->waiter;
	if (unlikely(!(qp->attr.access & memory_rights(request))))
		return invalid(qp, "this QP's access flags do not allow it");
	/* A message of no bytes names no memory, so its key is not checked. */
	if (unlikely(request->reach == 0))
		return EXECUTED;
	switch (memory_access(qp->pd, request)) {
	case MEMORY_DONE:
		return EXECUTED;
	case MEMORY_WAIT:
		return WAITS_FOR_PAGES;
	case MEMORY_FAULT:
		break;
	}
	reply_note_denial(qp, *request);
	return SYNDROME_REMOTE_ACCESS;
}

static void fail_receive(struct uroce_qp *qp, enum uroce_wc_status status)
{
	qp_complete_recv(qp, (struct uroce_wc){.status = status, .opcode = UROCE_WC_RECV});
	qp->resp.broken = true;
	qp->resp.told = true;
}

enum memory_result receive_store(struct uroce_qp *qp, uint32_t offset, const uint8_t *bytes,
				 uint32_t length, bool more)
{
	const struct recv_wqe *wqe = work_queue_at(&qp->rq, qp->rq.tail);
	struct memory_request request = {
		.op = MEMORY_STORE,
		.user = MEMORY_FOR_RECEIVE_QUEUE,
		.waiter = &qp->waiter,
		.length = length,
		.from = bytes,
	};
	enum memory_result result = sges_access(qp->recv_pd, wqe->sges, offset, more, &request);

	if (unlikely(result == MEMORY_FAULT)) {
		qp_explain(qp, "local_protection", "a receive buffer's local key %#x %s",
			   request.key, request.fault);
		fail_receive(qp, UROCE_WC_LOC_PROT_ERR);
	}
	return result;
}

uint8_t receive_too_small(struct uroce_qp *qp, const struct packet *packet)
{
	const struct recv_wqe *wqe = work_queue_at(&qp->rq, qp->rq.tail);
	struct uroce_addr source = ip_source(packet->ip);

	qp_count(qp, CNT_RESP_LOCAL_LENGTH_ERROR, 1);
	qp_explain_request(qp, "receive_too_small",
			   "a message from %s is longer than the receive buffer of %u bytes%s",
			   ADDR_TEXT(&source), wqe->length,
			   qp->type == UROCE_QP_UD ? ", of which the GRH takes 40" : "");
	fail_receive(qp, UROCE_WC_LOC_LEN_ERR);
	/* The sender of an unreliable message would never hear of it, so the QP goes on. */
	qp->resp.broken = qp->type == UROCE_QP_RC;
	return SYNDROME_INVALID_REQUEST;
}

static uint8_t invalidate(struct uroce_qp *qp, uint32_t key)
{
	const char *fault = window_invalidate(qp->pd, qp->qpn, key, true);

	if (fault == NULL)
		return EXECUTED;
	qp_count(qp, CNT_RESP_REMOTE_ACCESS_ERRORS, 1);
	qp_explain(qp, "access_denied", "refused %s an invalidation: key %#x %s",
		   ADDR_TEXT(&qp->attr.peer), key, fault);
	return SYNDROME_REMOTE_ACCESS;
}

static inline uint8_t execute_send(struct uroce_qp *qp, const struct packet *packet)
{
	uint32_t offset = qp->resp.offset;
	bool last = (packet->flags & OPF_LAST) != 0;
	const struct recv_wqe *wqe;
	enum memory_result result;

	if (unlikely(!responder_has_receive(qp)))
		return not_ready(qp);
	wqe = work_queue_at(&qp->rq, qp->rq.tail);
	if (unlikely(packet->payload_length > wqe->length - offset))
		return receive_too_small(qp, packet);
	result = receive_store(qp, offset, packet->payload, packet->payload_length, !last);
	if (unlikely(result != MEMORY_DONE))
		return result == MEMORY_WAIT ? WAITS_FOR_PAGES : SYNDROME_REMOTE_OPERATION;
	if (unlikely(packet->flags & OPF_IETH) && invalidate(qp, packet_imm(packet)) != EXECUTED)
		return SYNDROME_REMOTE_ACCESS;
	if (last)
		qp_complete_recv(qp, packet_completion(packet, UROCE_WC_RECV,
						       offset + packet->payload_length));
	return EXECUTED;
}

static inline uint8_t execute_write(struct uroce_qp *qp, const struct packet *packet)
{
	struct responder *resp = &qp->resp;
	struct memory_request request = {
		.op = MEMORY_STORE,
		.length = packet->payload_length,
		.from = packet->payload,
	};
	bool last = (packet->flags & OPF_LAST) != 0;
	uint8_t outcome;

	if (packet->flags & OPF_RETH) {
		const struct reth *reth = packet_extension(packet);

		resp->write_addr = rte_be_to_cpu_64(reth->addr);
		resp->write_key = rte_be_to_cpu_32(reth->key);
		resp->write_length = rte_be_to_cpu_32(reth->length);
	}
	request.key = resp->write_key;
	request.addr = resp->write_addr + resp->offset;
	request.reach = resp->write_length - resp->offset;
	if (unlikely(last ? request.length != request.reach : request.length >= request.reach) ||
	    unlikely(resp->write_length > MAX_MESSAGE))
		return invalid(qp, "a write's packets do not add up to its length");
	if ((packet->flags & OPF_IMM) && unlikely(!responder_has_receive(qp)))
		return not_ready(qp);
	outcome = access_for_peer(qp, &request);
	if (unlikely(outcome != EXECUTED) || !last)
		return outcome;
	qp_count(qp, CNT_RX_WRITE_REQUESTS, 1);
	if (packet->flags & OPF_IMM)
		qp_complete_recv(qp, packet_completion(packet, UROCE_WC_RECV_WRITE_WITH_IMM,
						       resp->write_length));
	return EXECUTED;
}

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
		return invalid(qp, "a read is longer than 2 GiB");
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
		return invalid(qp, "an atomic's address is not a multiple of 8");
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
		return invalid(qp, "an atomic write is not of 8 aligned bytes");
	request.length = request.reach;
	request.from = packet->payload;
	outcome = access_for_peer(qp, &request);
	qp_count(qp, CNT_RX_ATOMIC_REQUESTS, outcome == EXECUTED);
	return outcome;
}

static uint8_t execute_fetch(struct uroce_qp *qp, const struct packet *packet)
{
	struct responder *resp = &qp->resp;
	struct fetch fetch = {.psn = resp->psn,
			      .next_psn = resp->psn,
			      .operation = packet->flags & OPF_OPERATION,
			      .owed = true};
	uint8_t outcome;

	if (unlikely(resp->fetch_head - resp->fetch_fresh >= qp->attr.max_dest_rd_atomic))
		return invalid(qp, "more reads and atomics at once than max_dest_rd_atomic");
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

static inline void owe_ack(struct uroce_qp *qp)
{
	qp->resp.syndrome = SYNDROME_ACK;
	reply_schedule(qp);
}

static __attribute__((cold)) uint8_t wrong_length(struct uroce_qp *qp, const struct packet *packet)
{
	qp_explain_request(
		qp, "wrong_mtu",
		"%s sent a packet of %u bytes, but this QP's MTU is %u. Set one MTU at both ends",
		ADDR_TEXT(&qp->attr.peer), packet->payload_length, qp->attr.mtu);
	return SYNDROME_INVALID_REQUEST;
}

uint8_t responder_execute(struct uroce_qp *qp, const struct packet *packet)
{
	struct responder *resp = &qp->resp;
	uint32_t operation = packet->flags & OPF_OPERATION;
	bool last = (packet->flags & OPF_LAST) != 0;
	uint8_t outcome;

	if (unlikely(resp->operation != (packet->flags & OPF_FIRST ? 0 : operation)))
		return invalid(qp, "its opcode does not follow from the one before");
	if (unlikely(last ? packet->payload_length > qp->attr.mtu
			  : packet->payload_length != qp->attr.mtu))
		return wrong_length(qp, packet);
	if (operation & OPF_FETCH)
		return execute_fetch(qp, packet);
	outcome = operation == OPF_WRITE ? execute_write(qp, packet) : execute_send(qp, packet);
	if (unlikely(outcome != EXECUTED))
		return outcome;
	resp->psn++;
	resp->msn += last;
	resp->operation = last ? 0 : operation;
	resp->offset = last ? 0 : resp->offset + packet->payload_length;
	/* A NAK that has not left yet is out of date. */
	if ((packet_wants_ack(packet) || resp->syndrome != 0) && qp->type == UROCE_QP_RC)
		owe_ack(qp);
	return EXECUTED;
}

/* Owes a kept answer again, from `psn` on. One that does not match what was kept is ignored. */
static void replay(struct uroce_qp *qp, const struct packet *packet, uint32_t psn)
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

static void take_out_of_order(struct uroce_qp *qp, const struct packet *packet, uint32_t psn)
{
	if (psn_before(psn, qp->resp.psn)) {
		qp_count(qp, CNT_DUPLICATE_REQUEST, 1);
		if (qp->resp.psn == qp->attr.rq_psn && qp->resp.msn == 0)
			transport_remark(qp->transport, REMARK_STRAY_PACKET, qp->qpn, "wrong_psn",
					 "%s sends PSN %u, but this QP expects %u. Set its sq_psn "
					 "to our rq_psn",
					 ADDR_TEXT(&qp->attr.peer), psn & PSN_MASK,
					 qp->resp.psn & PSN_MASK);
		if (packet->flags & OPF_FETCH)
			replay(qp, packet, psn);
		else if (qp->resp.syndrome == 0)
			owe_ack(qp);
		return;
	}
	qp_count(qp, CNT_OUT_OF_SEQUENCE, 1);
	if (!qp->resp.discarding) {
		qp_count(qp, CNT_OUT_OF_SEQ_REQUEST, 1);
		reply_nak(qp, SYNDROME_SEQUENCE);
	}
}

bool responder_take(struct uroce_qp *qp, const struct packet *packet)
{
	uint32_t psn = packet_psn(packet, qp->resp.psn);
	uint8_t outcome;

	if (qp->type != UROCE_QP_RC)
		return unreliable_take(qp, packet);
	/* Only held packets get this far. */
	if (unlikely(qp->resp.broken))
		return true;
	if (unlikely(psn != qp->resp.psn)) {
		take_out_of_order(qp, packet, psn);
		return true;
	}
	qp->resp.discarding = false;
	outcome = responder_execute(qp, packet);
	if (unlikely(outcome != EXECUTED) && outcome != WAITS_FOR_PAGES)
		reply_nak(qp, outcome);
	return outcome != WAITS_FOR_PAGES;
}
