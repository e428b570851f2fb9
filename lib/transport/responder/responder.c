/* SPDX-License-Identifier: BSD-3-Clause */
/* Checks and executes the peer's requests. */
#include "transport/responder/access.h"

uint8_t responder_refuse(struct uroce_qp *qp, const char *what)
{
	qp_explain_request(qp, "invalid_request", "refused a request from %s: %s",
			   ADDR_TEXT(&qp->attr.peer), what);
	return SYNDROME_INVALID_REQUEST;
}

/* EXECUTED if it has one. */
static inline uint8_t find_receive(struct uroce_qp *qp)
{
	if (likely(responder_finds_receive(qp)))
		return EXECUTED;
	if (responder_awaits_receive(qp))
		return MUST_WAIT;
	responder_lacks_receive(qp);
	return SYNDROME_KIND_RNR | qp->attr.min_rnr_timer;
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
	uint8_t outcome = find_receive(qp);
	const struct recv_wqe *wqe;
	enum memory_result result;

	if (unlikely(outcome != EXECUTED))
		return outcome;
	wqe = oldest_receive(qp);
	if (unlikely(packet->payload_length > wqe->length - offset))
		return receive_too_small(qp, packet);
	result = receive_store(qp, offset, packet->payload, packet->payload_length, !last);
	if (unlikely(result != MEMORY_DONE))
		return result == MEMORY_WAIT ? MUST_WAIT : SYNDROME_REMOTE_OPERATION;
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
		return responder_refuse(qp, "a write's packets do not add up to its length");
	outcome = packet->flags & OPF_IMM ? find_receive(qp) : EXECUTED;
	if (likely(outcome == EXECUTED))
		outcome = access_for_peer(qp, &request);
	if (unlikely(outcome != EXECUTED) || !last)
		return outcome;
	qp_count(qp, CNT_RX_WRITE_REQUESTS, 1);
	if (packet->flags & OPF_IMM)
		qp_complete_recv(qp, packet_completion(packet, UROCE_WC_RECV_WRITE_WITH_IMM,
						       resp->write_length));
	return EXECUTED;
}

static __attribute__((cold)) uint8_t wrong_length(struct uroce_qp *qp, const struct packet *packet)
{
	qp_explain_request(
		qp, "wrong_mtu",
		"%s sent a packet of %u bytes, but this QP's MTU is %u. Set one MTU at both ends",
		ADDR_TEXT(&qp->attr.peer), packet->payload_length, qp->attr.mtu);
	return SYNDROME_INVALID_REQUEST;
}

__rte_always_inline uint8_t responder_execute(struct uroce_qp *qp, const struct packet *packet)
{
	struct responder *resp = &qp->resp;
	uint32_t operation = packet->flags & OPF_OPERATION;
	bool last = (packet->flags & OPF_LAST) != 0;
	uint8_t outcome;

	if (unlikely(resp->operation != (packet->flags & OPF_FIRST ? 0 : operation)))
		return responder_refuse(qp, "its opcode does not follow from the one before");
	if (unlikely(last ? packet->payload_length > qp->attr.mtu
			  : packet->payload_length != qp->attr.mtu))
		return wrong_length(qp, packet);
	if (operation & OPF_FETCH)
		return fetch_execute(qp, packet);
	outcome = operation == OPF_WRITE ? execute_write(qp, packet) : execute_send(qp, packet);
	if (unlikely(outcome != EXECUTED))
		return outcome;
	resp->psn++;
	resp->msn += last;
	resp->operation = last ? 0 : operation;
	resp->offset = last ? 0 : resp->offset + packet->payload_length;
	/* A NAK that has not left yet is out of date. */
	if ((packet_wants_ack(packet) || resp->syndrome != 0) && qp->type == UROCE_QP_RC)
		reply_owe_ack(qp);
	return EXECUTED;
}

static void take_out_of_order(struct uroce_qp *qp, const struct packet *packet, uint32_t psn)
{
	if (psn_before(psn, qp->resp.psn)) {
		qp_count(qp, CNT_DUPLICATE_REQUEST, 1);
		if (qp->resp.psn == qp->attr.rq_psn && qp->resp.msn == 0)
			transport_log_ratelimited(
				qp->transport, qp->qpn, "wrong_psn",
				"%s sends PSN %u, but this QP expects %u. Set its sq_psn "
				"to our rq_psn",
				ADDR_TEXT(&qp->attr.peer), psn & PSN_MASK, qp->resp.psn & PSN_MASK);
		if (packet->flags & OPF_FETCH)
			fetch_replay(qp, packet, psn);
		else if (qp->resp.syndrome == 0)
			reply_owe_ack(qp);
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
	if (unlikely(outcome != EXECUTED) && outcome != MUST_WAIT)
		reply_nak(qp, outcome);
	return outcome != MUST_WAIT;
}
