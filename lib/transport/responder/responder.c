/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Checks the peer's requests, and executes SENDs and WRITEs. rd_atomic.c executes READs and
 * atomics, and duplicate.c answers duplicates.
 *
 * A request is checked for its PSN, its opcode's sequence and its packet's length. Then come the
 * checks of its operation: a responder resource or a receive, the message's length, the QP's access
 * flags, and last the R_Key. The first check that fails decides the NAK.
 */
#include "transport/responder/responder.h"

#include "transport/loss/sack.h"
#include "transport/qp/complete.h"
#include "transport/qp/error.h"
#include "transport/responder/access.h"
#include "transport/responder/duplicate.h"
#include "transport/responder/late_receive.h"
#include "transport/responder/rd_atomic.h"
#include "transport/responder/receive.h"
#include "transport/responder/resp_tx.h"
#include "transport/responder/unreliable.h"
#include "transport/responder/wait.h"
#include "transport/xrc/xrc.h"

/* A message that consumes a receive and finds none draws an RNR NAK. */
static inline uint8_t check_receive(struct uroce_qp *qp)
{
	if (likely(receive_acquire(qp)))
		return REQUEST_OK;
	if (late_receive_should_wait(qp))
		return REQUEST_MUST_WAIT;
	receive_report_missing(qp);
	return SYNDROME_KIND_RNR | qp->attr.min_rnr_timer;
}

static bool invalidate_for_peer(struct uroce_qp *qp, uint32_t key)
{
	const char *fault = window_invalidate(qp->pd, qp->qpn, key, true);

	if (fault == NULL)
		return true;
	qp_count(qp, CNT_RESP_REMOTE_ACCESS_ERRORS, 1);
	qp_set_reason(qp, REASON_ACCESS_DENIED, "refused %s an invalidation: key %#x %s",
		      ADDR_TEXT(&qp->attr.peer), key, fault);
	return false;
}

static __rte_always_inline uint8_t execute_send(struct uroce_qp *qp, const struct packet *packet)
{
	uint32_t offset = qp->resp.message.offset;
	bool last = (packet->flags & OPF_LAST) != 0;
	uint8_t outcome = check_receive(qp);
	enum memory_result result;

	if (unlikely(outcome != REQUEST_OK))
		return outcome;
	/* A SEND that is longer than its receive is an invalid request. */
	if (unlikely(packet->payload_length > qp_oldest_receive(qp)->length - offset))
		return receive_fail_too_small(qp, packet);
	result = receive_store(qp, offset, packet->payload, packet->payload_length, !last);
	/* A bad receive buffer is this end's fault: a remote operation error for the peer. */
	if (unlikely(result != MEMORY_DONE))
		return result == MEMORY_WAIT ? REQUEST_MUST_WAIT : SYNDROME_REMOTE_OPERATION;
	if (unlikely(packet->flags & OPF_IETH) &&
	    !invalidate_for_peer(qp, packet_invalidate_key(packet)))
		return SYNDROME_REMOTE_ACCESS;
	if (last)
		qp_complete_recv(qp, packet_completion(packet, UROCE_WC_RECV,
						       offset + packet->payload_length));
	return REQUEST_OK;
}

static __rte_always_inline uint8_t execute_write(struct uroce_qp *qp, const struct packet *packet)
{
	struct responder *resp = &qp->resp;
	struct memory_request request = {
		.op = MEMORY_STORE,
		.user = MEMORY_FOR_PEER,
		.waiter = &qp->waiter,
		.length = packet->payload_length,
		.from = packet->payload,
	};
	bool last = (packet->flags & OPF_LAST) != 0;
	bool adds_up;
	uint8_t outcome;

	if (packet->flags & OPF_RETH) {
		const struct reth *reth = packet_reth(packet);

		resp->message.addr = rte_be_to_cpu_64(reth->addr);
		resp->message.key = rte_be_to_cpu_32(reth->key);
		resp->message.length = rte_be_to_cpu_32(reth->length);
	}
	request.key = resp->message.key;
	request.addr = resp->message.addr + resp->message.offset;
	request.resid = resp->message.length - resp->message.offset;

	/* The payloads must add up to the RETH's length, which is at most 2 GiB. */
	adds_up = last ? request.length == request.resid : request.length < request.resid;
	if (unlikely(!adds_up || resp->message.length > MAX_MESSAGE))
		return refuse_invalid_request(qp, "a write's packets do not add up to its length");
	if (packet->flags & OPF_IMMDT) {
		outcome = check_receive(qp);
		if (unlikely(outcome != REQUEST_OK))
			return outcome;
	}
	outcome = remote_access(qp, &request);
	if (unlikely(outcome != REQUEST_OK) || !last)
		return outcome;
	qp_count(qp, CNT_RX_WRITE_REQUESTS, 1);
	if (packet->flags & OPF_IMMDT)
		qp_complete_recv(qp, packet_completion(packet, UROCE_WC_RECV_WRITE_WITH_IMM,
						       resp->message.length));
	return REQUEST_OK;
}

static __attribute__((cold)) uint8_t refuse_packet_length(struct uroce_qp *qp,
							  const struct packet *packet)
{
	qp_explain_refusal(
		qp, REASON_WRONG_MTU,
		"%s sent a packet of %u bytes, but this QP's MTU is %u. Set one MTU at both ends",
		ADDR_TEXT(&qp->attr.peer), packet->payload_length, qp->attr.mtu);
	return SYNDROME_INVALID_REQUEST;
}

/* Moves on past a packet of a SEND or a WRITE that has been executed. */
static inline void advance_message(struct uroce_qp *qp, const struct packet *packet)
{
	struct responder *resp = &qp->resp;

	resp->expected_psn++;
	if (packet->flags & OPF_LAST) {
		resp->msn++;
		resp->message.operation = OPERATION_NONE;
		resp->message.offset = 0;
	} else {
		resp->message.operation = packet_operation(packet);
		resp->message.offset += packet->payload_length;
	}
	/* An ACK also replaces a NAK that has not left yet, because that NAK is now out of date. */
	if ((packet_wants_ack(packet) || resp->tx.syndrome != 0) && qp->type.reliable)
		resp_tx_schedule_ack(qp);
}

__rte_always_inline uint8_t responder_execute(struct uroce_qp *qp, const struct packet *packet)
{
	enum operation operation = packet_operation(packet);
	enum operation continues = packet->flags & OPF_FIRST ? OPERATION_NONE : operation;
	bool last = (packet->flags & OPF_LAST) != 0;
	uint8_t outcome = SYNDROME_INVALID_REQUEST;

	/* Opcode sequence: First and Only begin a message, and Middle and Last continue it. */
	if (unlikely(qp->resp.message.operation != continues))
		return refuse_invalid_request(qp, "its opcode does not follow from the one before");
	/* Packet length: First and Middle carry exactly the MTU, and Last and Only no more. */
	if (unlikely(last ? packet->payload_length > qp->attr.mtu
			  : packet->payload_length != qp->attr.mtu))
		return refuse_packet_length(qp, packet);
	if (unlikely(packet->flags & OPF_XRCETH)) {
		uint8_t selection = xrc_select_srq(qp, packet);

		if (selection != REQUEST_OK)
			return selection;
	}

	switch (operation) {
	case OPERATION_SEND:
		outcome = execute_send(qp, packet);
		break;
	case OPERATION_WRITE:
		outcome = execute_write(qp, packet);
		break;
	case OPERATION_READ:
	case OPERATION_ATOMIC:
	case OPERATION_ATOMIC_WRITE:
	case OPERATION_FLUSH:
		return rd_atomic_execute(qp, packet);
	case OPERATION_NONE:
		break; /* no request has this operation */
	}
	if (likely(outcome == REQUEST_OK))
		advance_message(qp, packet);
	return outcome;
}

/* A PSN past the expected one draws a single NAK, until the expected packet has arrived. */
static void handle_out_of_sequence(struct uroce_qp *qp, const struct packet *packet, uint32_t psn)
{
	if (qp->type.is_target && xrc_hold_request(qp, packet, psn))
		return;
	qp_count(qp, CNT_OUT_OF_SEQUENCE, 1);
	if (sack_hold(qp, packet, psn) || qp->resp.nak_sent)
		return;
	qp_count(qp, CNT_OUT_OF_SEQ_REQUEST, 1);
	resp_tx_nak(qp, SYNDROME_SEQUENCE);
}

bool responder_process(struct uroce_qp *qp, const struct packet *packet)
{
	struct responder *resp = &qp->resp;
	uint32_t psn = packet_psn(packet, resp->expected_psn);
	uint8_t outcome;

	if (!qp->type.reliable)
		return unreliable_process(qp, packet);
	/* rx.c drops new requests after a fatal error. This drops the requests that were queued. */
	if (unlikely(resp->fatal_error))
		return true;
	/*
	 * The PSN must be the expected one. An earlier PSN is a duplicate. A replay of a READ that
	 * never came shows a gap.
	 */
	if (unlikely(psn != resp->expected_psn || responder_replay_count(qp, packet) != 0)) {
		if (psn_before(psn, resp->expected_psn))
			responder_answer_duplicate(qp, packet, psn);
		else
			handle_out_of_sequence(qp, packet, psn);
		return true;
	}
	resp->nak_sent = false;
	outcome = responder_execute(qp, packet);
	if (likely(outcome == REQUEST_OK))
		return true;
	if (outcome == REQUEST_MUST_WAIT)
		return false;
	resp_tx_nak(qp, outcome);
	return true;
}

inline void responder_accept(struct uroce_qp *qp, const struct packet *packet)
{
	/* Requests are executed in order, so a packet can't pass those that are queued. */
	if (unlikely(qp->resp.queued_count != 0 || !responder_process(qp, packet)))
		responder_queue_packet(qp, packet);
}

void responder_receive(struct uroce_qp *qp, const struct packet *packet)
{
	uint32_t expected_psn = qp->resp.expected_psn;

	responder_accept(qp, packet);
	if (unlikely(qp->resp.has_gaps))
		sack_on_request(qp, packet, expected_psn);
}
