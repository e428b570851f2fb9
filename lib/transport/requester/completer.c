/* SPDX-License-Identifier: BSD-3-Clause */
/* Takes the responses to our requests, and completes those. */
#include "transport/qp/calls.h"

void completer_take_locals(struct uroce_qp *qp)
{
	struct requester *req = &qp->req;

	for (; req->locals != 0 && wqe_is_local(oldest_request(qp)); req->locals--) {
		req->next += req->next == qp->sq.tail;
		qp_complete_send(qp, UROCE_WC_SUCCESS);
	}
	if (req->draining && qp->sq.tail == req->fresh) {
		req->draining = false;
		qp_announce(qp, UROCE_ASYNC_SQ_DRAINED);
	}
}

/* Buckets that each reach four times as far as the last; the first ends at 1. */
static inline unsigned int bucket_of(uint64_t value)
{
	unsigned int bucket = value <= 1 ? 0 : (65 - __builtin_clzll(value - 1)) / 2;

	return RTE_MIN(bucket, HISTOGRAM_COUNTERS - 1U);
}

static inline void complete(struct uroce_qp *qp)
{
	const struct send_wqe *wqe = oldest_request(qp);

	if (unlikely(qp->transport->counts_optional)) {
		uint64_t latency_ns = qp->transport->now - wqe->posted_ns;

		qp_count_optional(
			qp, CNT_MESSAGE_SIZE + bucket_of((wqe->length + UINT64_C(63)) / 64), 1);
		qp_count_optional(
			qp, CNT_LATENCY + bucket_of((latency_ns + NS_PER_US - 1) / NS_PER_US), 1);
	}
	qp_complete_send(qp, UROCE_WC_SUCCESS);
	if (unlikely(qp->req.locals != 0 || qp->req.draining))
		completer_take_locals(qp);
}

static void sample_round_trip(struct uroce_qp *qp)
{
	struct requester *req = &qp->req;
	uint64_t sample = RTE_MIN(qp->transport->now - req->timed_at, (uint64_t)UINT32_MAX);

	/* If it took probes to wait long enough, the old estimate is of no use. */
	if (req->round_trip_ns == 0 || (req->backoff != 0 && sample > req->round_trip_ns))
		req->round_trip_ns = sample;
	else
		req->round_trip_ns = (7 * (uint64_t)req->round_trip_ns + sample) / 8;
	req->backoff = 0;
	req->timed_at = 0;
}

/* Everything before `psn` has arrived, and the requests that ended there have completed. */
static void advance(struct uroce_qp *qp, uint32_t psn)
{
	struct requester *req = &qp->req;

	if (psn == req->unacked)
		return;
	retry_note_progress(qp, psn - req->unacked);
	req->unacked = psn;
	if (req->timed_at != 0 && psn_before(req->timed_psn, psn))
		sample_round_trip(qp);
	if (unlikely(psn_before(req->psn, psn))) {
		/* We had gone back for packets that did arrive. */
		retry_rewind(qp);
		return;
	}
	flight_land(req->route, &req->flight, requester_in_flight(qp));
	retry_restart_timer(qp);
	requester_schedule(qp);
}

/* The peer has all before `end`. False if that passes a read or atomic whose answer was lost. */
static bool acknowledge(struct uroce_qp *qp, uint32_t end)
{
	uint32_t psn = qp->req.unacked;
	unsigned int sends = 0;

	if (psn == end)
		return true;
	if (unlikely(!qp->req.long_arrived) && !wqe_fetches(oldest_request(qp)))
		qp->req.long_arrived = oldest_request(qp)->length > ALWAYS_CARRIED;
	while (psn != end && !wqe_fetches(oldest_request(qp))) {
		const struct send_wqe *wqe = oldest_request(qp);

		if (psn_before(end, wqe->end_psn)) {
			psn = end;
			break;
		}
		psn = wqe->end_psn;
		sends += wr_table[wqe->opcode].operation == OPF_SEND;
		complete(qp);
	}
	qp_count(qp, CNT_RDMA_SENDS, sends);
	advance(qp, psn);
	return psn == end;
}

void completer_take_sent(struct uroce_qp *qp)
{
	qp->req.sent_end = qp->req.psn;
	qp->req.timed_at = 0;
	acknowledge(qp, qp->req.psn);
}

/* The count is of the receives that were left when all that has completed had arrived. */
static void take_credits(struct uroce_qp *qp, uint8_t code)
{
	struct requester *req = &qp->req;

	/* On a shared device, only a responder that holds a request gives a count. */
	if (qp->transport->link->queues_requests) {
		if (req->unacked != req->sent_end)
			retry_await_responder(qp);
		return;
	}
	req->counts_credits = true;
	req->credits = (int32_t)aeth_credits(code);
	for (uint32_t i = qp->sq.tail; i != req->fresh; i++)
		req->credits -= wqe_takes_receive(work_queue_at(&qp->sq, i));
	requester_schedule(qp);
}

static void implied_nak(struct uroce_qp *qp)
{
	qp_count(qp, qp->req.recovering ? CNT_UNEXPECTED_RESPONSE : CNT_IMPLIED_NAK_SEQ_ERR, 1);
	retry_after_gap(qp);
}

static void fail_by_nak(struct uroce_qp *qp, uint8_t syndrome)
{
	static const enum uroce_wc_status statuses[] = {
		UROCE_WC_REM_INV_REQ_ERR, UROCE_WC_REM_ACCESS_ERR, UROCE_WC_REM_OP_ERR};

	/* The specification has us ignore reserved codes. */
	if (syndrome < SYNDROME_INVALID_REQUEST || syndrome > SYNDROME_REMOTE_OPERATION) {
		qp_count(qp, CNT_UNEXPECTED_RESPONSE, 1);
		return;
	}
	qp_count(qp, CNT_REQ_REMOTE_INVALID_REQUEST, syndrome == SYNDROME_INVALID_REQUEST);
	qp_count(qp, CNT_REQ_REMOTE_ACCESS_ERRORS, syndrome == SYNDROME_REMOTE_ACCESS);
	qp_explain_refusal(qp, syndrome);
	qp_fail_request(qp, statuses[syndrome - SYNDROME_INVALID_REQUEST]);
}

static void take_nak(struct uroce_qp *qp, uint32_t psn, uint8_t syndrome)
{
	bool reached = acknowledge(qp, psn);

	if (syndrome == SYNDROME_SEQUENCE)
		retry_after_gap(qp);
	else if (!reached)
		implied_nak(qp);
	else if ((syndrome & SYNDROME_KIND_MASK) == SYNDROME_KIND_RNR)
		retry_after_rnr(qp, syndrome & SYNDROME_VALUE_MASK);
	else
		fail_by_nak(qp, syndrome);
}

static bool answers(const struct uroce_qp *qp, const struct send_wqe *wqe,
		    const struct packet *packet, uint32_t offset)
{
	bool last = qp->req.unacked + 1 == wqe->end_psn;

	if (wqe->opcode == UROCE_WR_ATOMIC_WRITE)
		return packet->bth->opcode == OP_READ_RESPONSE_ONLY && packet->payload_length == 0;
	if ((packet->flags & OPF_OPERATION) != wr_table[wqe->opcode].operation)
		return false;
	/* First is not checked: after a retry, peers start with either First or Middle. */
	return (packet->flags & OPF_ATOMIC) ||
	       (last == !!(packet->flags & OPF_LAST) &&
		packet->payload_length == (last ? wqe->length - offset : qp->attr.mtu));
}

/* A read response or an atomic ACK, with the oldest unacknowledged PSN. */
static void take_data(struct uroce_qp *qp, const struct packet *packet)
{
	const struct send_wqe *wqe = oldest_request(qp);
	uint32_t psn = qp->req.unacked;
	uint32_t offset = (psn - wqe->psn) << qp->mtu_shift;
	uint64_t original;
	struct memory_request request = {
		.op = MEMORY_STORE,
		.user = MEMORY_FOR_SEND_QUEUE,
		.length = packet->payload_length,
		.from = packet->payload,
		.waiter = &qp->waiter,
	};

	if (unlikely(!answers(qp, wqe, packet, offset))) {
		qp_explain(qp, "bad_response",
			   "a response of %u bytes from %s does not fit its request. Compare the "
			   "MTUs: ours is %u",
			   packet->payload_length, ADDR_TEXT(&qp->attr.peer), qp->attr.mtu);
		qp_fail_request(qp, UROCE_WC_BAD_RESP_ERR);
		return;
	}
	if (packet->flags & OPF_ATOMIC) {
		const struct atomic_ack_eth *ack = packet_extension(packet);

		original = rte_be_to_cpu_64(ack->original);
		request.from = (const uint8_t *)&original;
		request.length = sizeof(original);
	}
	switch (sges_access(qp->pd, wqe->sges, offset, true, &request)) {
	case MEMORY_DONE:
		qp->req.long_arrived |= packet->payload_length > ALWAYS_CARRIED;
		if (psn + 1 == wqe->end_psn) {
			qp->req.fetches--;
			complete(qp);
		}
		advance(qp, psn + 1);
		break;
	case MEMORY_WAIT:
		/*
		 * Ask again when the pages are there. The peer is not at fault, so no retry goes.
		 */
		qp->req.recovering = true;
		qp->req.retries = 0;
		retry_pause(qp, PAUSE_PAGE, PAGE_RETRY_NS);
		retry_rewind(qp);
		break;
	case MEMORY_FAULT:
		qp_fail_local_access(qp, request.key, request.fault);
		break;
	}
}

static void take_stray(struct uroce_qp *qp, uint32_t peer_expects)
{
	qp_count(qp, CNT_UNEXPECTED_RESPONSE, 1);
	qp->req.heard_stray = true;
	qp->req.stray_psn = peer_expects;
}

void completer_receive(struct uroce_qp *qp, const struct packet *packet)
{
	struct requester *req = &qp->req;
	uint32_t psn = packet_psn(packet, req->unacked);
	bool has_data = (packet->flags & OPF_OPERATION) != 0;
	uint8_t syndrome =
		packet->flags & OPF_AETH ? aeth_syndrome(packet_extension(packet)) : SYNDROME_ACK;
	uint8_t kind = has_data ? SYNDROME_KIND_ACK : syndrome & SYNDROME_KIND_MASK;
	bool has_credits = unlikely(syndrome < SYNDROME_ACK) && qp_sends(qp);

	if (unlikely(syndrome == SYNDROME_SEQUENCE) && !has_data)
		qp_count(qp, CNT_RCVD_SEQ_ERR, 1);
	else if (unlikely(kind == SYNDROME_KIND_RNR))
		qp_count(qp, CNT_RCVD_RNR_ERR, 1);

	/* Hardware repeats its last ACK to announce new receives. */
	if (has_credits && !has_data && psn + 1 == req->unacked) {
		take_credits(qp, syndrome);
		return;
	}
	if (unlikely(psn - req->unacked >= req->sent_end - req->unacked)) {
		take_stray(qp, kind == SYNDROME_KIND_ACK ? psn + 1 : psn);
		return;
	}
	req->answered = true;
	if (unlikely(req->counts_credits) && syndrome == SYNDROME_ACK && (packet->flags & OPF_AETH))
		req->counts_credits = false;
	if (unlikely(kind != SYNDROME_KIND_ACK))
		take_nak(qp, psn, syndrome);
	else if (unlikely(!acknowledge(qp, has_data ? psn : psn + 1)))
		implied_nak(qp);
	else if (has_data)
		take_data(qp, packet);
	if (has_credits && psn + 1 == req->unacked && qp_sends(qp))
		take_credits(qp, syndrome);
}
