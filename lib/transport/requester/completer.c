/* SPDX-License-Identifier: BSD-3-Clause */
/* Checks each response, stores its data, and completes the requests that it acknowledges. */
#include "transport/requester/completer.h"

#include "transport/loss/read_pieces.h"
#include "transport/loss/selective.h"
#include "transport/qp/complete.h"
#include "transport/qp/error.h"
#include "transport/qp/page_faults.h"
#include "transport/requester/diagnosis.h"
#include "transport/requester/retry.h"
#include "transport/tx/scheduler.h"

#define FIRST_SIZE_BUCKET_BYTES UINT64_C(64)
/* A new sample makes up one part in this many of the round-trip estimate. */
#define RTT_SMOOTHING 8

void completer_finish_local_ops(struct uroce_qp *qp)
{
	struct requester *req = &qp->req;

	while (req->local_ops_done != 0 && wqe_is_local(qp_oldest_request(qp))) {
		/* After a rewind, wqe.next may be here, and must not fall behind the tail. */
		if (req->wqe.next == qp->sq.tail)
			req->wqe.next++;
		qp_complete_send(qp, UROCE_WC_SUCCESS);
		req->local_ops_done--;
	}
	if (req->draining && qp->sq.tail == req->wqe.unstarted) {
		req->draining = false;
		qp_raise_event(qp, UROCE_ASYNC_SQ_DRAINED);
	}
}

/* Bucket N holds the values up to 4^N `unit`s, and the last bucket holds all larger values too. */
static inline unsigned int histogram_bucket(uint64_t value, uint64_t unit)
{
	uint64_t units = (value + unit - 1) / unit;
	unsigned int log2_rounded_up;

	if (units <= 1)
		return 0;
	log2_rounded_up = 64 - __builtin_clzll(units - 1);
	return RTE_MIN((log2_rounded_up + 1) / 2, HISTOGRAM_COUNTERS - 1U);
}

static inline void complete_oldest_request(struct uroce_qp *qp)
{
	if (unlikely(qp->transport->counts_optional)) {
		const struct send_wqe *wqe = qp_oldest_request(qp);
		uint64_t latency_ns = qp->transport->now - wqe->posted_ns;

		qp_count_optional(qp,
				  CNT_MESSAGE_SIZE +
					  histogram_bucket(wqe->length, FIRST_SIZE_BUCKET_BYTES),
				  1);
		qp_count_optional(qp, CNT_LATENCY + histogram_bucket(latency_ns, NS_PER_US), 1);
		qp_count_optional(qp, CNT_MESSAGE_SIZE_SUM, wqe->length);
		qp_count_optional(qp, CNT_LATENCY_SUM, latency_ns);
	}
	qp_complete_send(qp, UROCE_WC_SUCCESS);
	if (unlikely(qp->req.local_ops_done != 0 || qp->req.draining))
		completer_finish_local_ops(qp);
}

static void sample_rtt(struct uroce_qp *qp)
{
	struct rtt_estimator *rtt = &qp->req.rtt;
	uint64_t sample = RTE_MIN(qp->transport->now - rtt->sent_at, (uint64_t)UINT32_MAX);
	uint64_t estimate = rtt->estimate_ns;

	/* If probes had to back off to get this sample, the old estimate was too short to keep. */
	if (estimate == 0 || (qp->req.retry.probe_backoff != 0 && sample > estimate))
		rtt->estimate_ns = sample;
	else
		rtt->estimate_ns = ((RTT_SMOOTHING - 1) * estimate + sample) / RTT_SMOOTHING;
	rtt->sent_at = 0;
	qp->req.retry.probe_backoff = 0;
}

/* Moves psn.unacked up to `psn`. The caller has completed the requests that end before `psn`. */
static void advance_unacked(struct uroce_qp *qp, uint32_t psn)
{
	struct requester *req = &qp->req;

	if (psn == req->psn.unacked)
		return;
	retry_on_progress(qp, psn - req->psn.unacked);
	req->psn.unacked = psn;
	publish_progress(qp);
	if (req->rtt.sent_at != 0 && psn_before(req->rtt.timed_psn, psn))
		sample_rtt(qp);
	/* A retry went back for packets that did arrive, so skip forward over them. */
	if (unlikely(psn_before(req->psn.next, psn))) {
		retry_rewind(qp);
		return;
	}
	inflight_renew(req->tx.peer, &req->tx.inflight, requester_packets_in_network(qp));
	retry_restart_timer(qp);
	requester_schedule(qp);
}

/*
 * Any response acknowledges all earlier requests too (IBA 9.7.5.1.2), so this completes the
 * requests before `end_psn`. But a READ or an atomic needs its own response. At such a request this
 * stops, and returns false.
 */
static bool acknowledge_before(struct uroce_qp *qp, uint32_t end_psn)
{
	struct peer_evidence *evidence = &qp->req.evidence;
	uint32_t psn = qp->req.psn.unacked;
	unsigned int sends = 0;

	if (psn == end_psn)
		return true;
	if (unlikely(!evidence->long_delivered) && !wqe_is_rd_atomic(qp_oldest_request(qp)))
		evidence->long_delivered = qp_oldest_request(qp)->length > SAFE_PAYLOAD;
	while (psn != end_psn) {
		const struct send_wqe *wqe = qp_oldest_request(qp);

		if (wqe_is_rd_atomic(wqe))
			break;
		if (psn_before(end_psn, wqe->end_psn)) {
			psn = end_psn;
			break;
		}
		psn = wqe->end_psn;
		if (wqe_operation(wqe) == OPERATION_SEND)
			sends++;
		complete_oldest_request(qp);
	}
	qp_count(qp, CNT_RDMA_SENDS, sends);
	advance_unacked(qp, psn);
	return psn == end_psn;
}

bool completer_acknowledge(struct uroce_qp *qp, uint32_t end_psn)
{
	return acknowledge_before(qp, end_psn);
}

void completer_finish_unreliable(struct uroce_qp *qp)
{
	qp->req.psn.sent_end = qp->req.psn.next;
	qp->req.rtt.sent_at = 0;
	acknowledge_before(qp, qp->req.psn.next);
}

bool completer_acknowledge_directly(struct uroce_qp *qp, uint32_t psn)
{
	if (psn != qp->req.psn.unacked)
		qp->req.retry.passed_acks = true;
	return acknowledge_before(qp, psn);
}

void completer_advance_directly(struct uroce_qp *qp, uint32_t psn)
{
	struct requester *req = &qp->req;
	const struct send_wqe *wqe = qp_oldest_request(qp);
	bool is_last = psn == wqe->end_psn;

	req->evidence.answered = true;
	req->rtt.sent_at = 0;
	if (psn_before(req->psn.next, psn)) {
		req->psn.next = psn;
		req->psn.sent_end = psn;
		req->wqe.next += is_last;
	}
	if (is_last) {
		req->rd_atomics -= wqe_is_rd_atomic(wqe);
		complete_oldest_request(qp);
	}
	advance_unacked(qp, psn);
}

static void handle_credits(struct uroce_qp *qp, uint8_t code)
{
	struct requester *req = &qp->req;

	/* On a shared device, a credit count only says that the responder has queued a request. */
	if (qp_queues_requests(qp)) {
		if (req->psn.unacked != req->psn.sent_end)
			retry_on_responder_wait(qp);
		return;
	}
	/* Credits are as of the last acknowledged request, so subtract what later requests use. */
	req->uses_credits = true;
	req->credits = (int32_t)aeth_credits(code);
	for (uint32_t i = qp->sq.tail; i != req->wqe.unstarted; i++)
		if (wqe_consumes_receive(work_queue_at(&qp->sq, i)))
			req->credits--;
	requester_schedule(qp);
}

/* A response past an unanswered READ or atomic is an implied NAK: the earlier response was lost. */
static void handle_implied_nak(struct uroce_qp *qp)
{
	qp_count(qp, qp->req.retry.recovering ? CNT_UNEXPECTED_RESPONSE : CNT_IMPLIED_NAK_SEQ_ERR,
		 1);
	selective_offer(qp);
	retry_on_sequence_error(qp);
}

static void handle_fatal_nak(struct uroce_qp *qp, uint8_t syndrome)
{
	enum uroce_wc_status status;

	switch (syndrome) {
	case SYNDROME_INVALID_REQUEST:
		qp_count(qp, CNT_REQ_REMOTE_INVALID_REQUEST, 1);
		status = UROCE_WC_REM_INV_REQ_ERR;
		break;
	case SYNDROME_REMOTE_ACCESS:
		qp_count(qp, CNT_REQ_REMOTE_ACCESS_ERRORS, 1);
		status = UROCE_WC_REM_ACCESS_ERR;
		break;
	case SYNDROME_REMOTE_OPERATION:
		status = UROCE_WC_REM_OP_ERR;
		break;
	default:
		/* A NAK with a reserved code is ignored. */
		qp_count(qp, CNT_UNEXPECTED_RESPONSE, 1);
		return;
	}
	diagnose_fatal_nak(qp, syndrome);
	qp_fail_request(qp, status);
}

/* A NAK refuses the packet `psn`, and acknowledges all packets before that one. */
static void handle_nak(struct uroce_qp *qp, const struct packet *packet, uint32_t psn,
		       uint8_t syndrome)
{
	bool reached_psn = acknowledge_before(qp, psn);

	if (syndrome == SYNDROME_SEQUENCE && selective_on_nak(qp, packet, psn))
		return;
	if (syndrome == SYNDROME_SEQUENCE)
		retry_on_sequence_error(qp);
	else if (!reached_psn)
		handle_implied_nak(qp);
	else if ((syndrome & SYNDROME_KIND_MASK) == SYNDROME_KIND_RNR)
		retry_on_rnr_nak(qp, syndrome & SYNDROME_VALUE_MASK);
	else
		handle_fatal_nak(qp, syndrome);
}

/* A response must have the opcode and the length that its request calls for at `offset`. */
static bool response_fits_request(const struct uroce_qp *qp, const struct send_wqe *wqe,
				  const struct packet *packet, uint32_t offset)
{
	bool last = qp->req.psn.unacked + 1 == wqe->end_psn;

	switch (wqe_operation(wqe)) {
	case OPERATION_READ:
		/* OPF_FIRST is not checked: after a retry, peers start with First or Middle. */
		if (packet_operation(packet) != OPERATION_READ ||
		    (last || read_pieces_ends_at(qp, qp->req.psn.unacked + 1)) !=
			    ((packet->flags & OPF_LAST) != 0))
			return false;
		return packet->payload_length == (last ? wqe->length - offset : qp->attr.mtu);
	case OPERATION_ATOMIC:
		return packet_operation(packet) == OPERATION_ATOMIC;
	case OPERATION_ATOMIC_WRITE:
	case OPERATION_FLUSH:
		return opcode_as_rc(packet->bth->opcode) == OP_READ_RESPONSE_ONLY &&
		       packet->payload_length == 0;
	case OPERATION_SEND:
	case OPERATION_WRITE:
	case OPERATION_NONE:
		break;
	}
	return false;
}

/* Handles a READ response or an atomic ACK that has the oldest unacknowledged PSN. */
static void handle_rd_atomic_response(struct uroce_qp *qp, const struct packet *packet)
{
	struct requester *req = &qp->req;
	const struct send_wqe *wqe = qp_oldest_request(qp);
	uint32_t psn = req->psn.unacked;
	uint32_t offset = (psn - wqe->psn) << qp->mtu_shift;
	uint64_t original;
	struct memory_request request = {
		.op = MEMORY_STORE,
		.user = MEMORY_FOR_SEND_QUEUE,
		.length = packet->payload_length,
		.from = packet->payload,
		.waiter = &qp->waiter,
	};

	if (unlikely(!response_fits_request(qp, wqe, packet, offset))) {
		qp_set_reason(
			qp, REASON_BAD_RESPONSE,
			"a response of %u bytes from %s does not fit its request. Compare the "
			"MTUs: ours is %u",
			packet->payload_length, ADDR_TEXT(&qp->attr.peer), qp->attr.mtu);
		qp_fail_request(qp, UROCE_WC_BAD_RESP_ERR);
		return;
	}
	if (packet->flags & OPF_ATOMIC_ACK_ETH) {
		original = rte_be_to_cpu_64(packet_atomic_ack_eth(packet)->original);
		request.from = (const uint8_t *)&original;
		request.length = sizeof(original);
	}
	switch (sges_access(qp->pd, wqe->sges, offset, true, &request)) {
	case MEMORY_DONE:
		if (packet->payload_length > SAFE_PAYLOAD)
			req->evidence.long_delivered = true;
		else if (unlikely(wqe->opcode == UROCE_WR_FLUSH))
			retry_on_flush_answered(qp);
		if (psn + 1 == wqe->end_psn) {
			req->rd_atomics--;
			complete_oldest_request(qp);
		} else if (read_pieces_ends_at(qp, psn + 1)) {
			read_pieces_finish(qp);
		}
		advance_unacked(qp, psn + 1);
		break;
	case MEMORY_WAIT:
		/* Ask again once the pages are mapped. That uses none of the QP's retries. */
		req->retry.recovering = true;
		req->retry.retries = 0;
		retry_pause(qp, PAUSE_PAGE, PAGE_RETRY_NS);
		retry_rewind(qp);
		break;
	case MEMORY_FAULT:
		qp_fail_local_access(qp, request.key, request.why);
		break;
	}
}

void completer_store_response(struct uroce_qp *qp, const struct packet *packet)
{
	handle_rd_atomic_response(qp, packet);
}

void completer_receive(struct uroce_qp *qp, const struct packet *packet)
{
	struct requester *req = &qp->req;
	uint32_t psn = packet_psn(packet, req->psn.unacked);
	bool has_aeth = (packet->flags & OPF_AETH) != 0;
	/* A READ response or an atomic ACK is never a NAK, whatever its syndrome. */
	bool has_data = packet_operation(packet) != OPERATION_NONE;
	uint8_t syndrome = has_aeth ? aeth_syndrome(packet_aeth(packet)) : SYNDROME_ACK;
	uint8_t kind = has_data ? SYNDROME_KIND_ACK : syndrome & SYNDROME_KIND_MASK;
	bool has_credits = unlikely(syndrome < SYNDROME_ACK) && qp_can_send(qp);

	if (unlikely(syndrome == SYNDROME_SEQUENCE) && opcode_as_rc(packet->bth->opcode) == OP_ACK)
		qp_count(qp, CNT_RCVD_SEQ_ERR, 1);
	else if (unlikely(kind == SYNDROME_KIND_RNR))
		qp_count(qp, CNT_RCVD_RNR_ERR, 1);

	/* An unsolicited ACK repeats the last acknowledged PSN, to give new credits. */
	if (has_credits && !has_data && psn + 1 == req->psn.unacked) {
		handle_credits(qp, syndrome);
		return;
	}
	/* The PSN must be outstanding. Duplicate ACKs, and ACKs of unsent PSNs, are dropped. */
	if (unlikely(psn - req->psn.unacked >= req->psn.sent_end - req->psn.unacked)) {
		if (req->retry.passed_acks && kind == SYNDROME_KIND_ACK && !has_data &&
		    psn_before(psn, req->psn.unacked))
			return;
		qp_count(qp, CNT_UNEXPECTED_RESPONSE, 1);
		diagnosis_record_unsent_psn(req, kind == SYNDROME_KIND_ACK ? psn + 1 : psn);
		return;
	}
	req->evidence.answered = true;
	/* An AETH with no credit count switches end-to-end flow control off. */
	if (unlikely(req->uses_credits) && has_aeth && syndrome == SYNDROME_ACK)
		req->uses_credits = false;

	if (unlikely(kind != SYNDROME_KIND_ACK)) {
		handle_nak(qp, packet, psn, syndrome);
	} else if (unlikely(!acknowledge_before(qp, has_data ? psn : psn + 1))) {
		if (!selective_on_early_response(qp, packet, psn))
			handle_implied_nak(qp);
	} else if (has_data) {
		handle_rd_atomic_response(qp, packet);
		if (unlikely(req->holds_responses))
			selective_drain(qp);
	}

	if (has_credits && psn + 1 == req->psn.unacked && qp_can_send(qp))
		handle_credits(qp, syndrome);
}
