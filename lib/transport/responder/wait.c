/* SPDX-License-Identifier: BSD-3-Clause */
/* Begins, resumes and gives up a responder's wait. */
#include "transport/responder/wait.h"

#include "transport/loss/sack.h"
#include "transport/qp/count.h"
#include "transport/qp/page_faults.h"
#include "transport/requester/retry.h"
#include "transport/responder/flush.h"
#include "transport/responder/late_receive.h"
#include "transport/responder/packet_queue.h"
#include "transport/responder/receive.h"
#include "transport/responder/resp_tx.h"
#include "transport/responder/responder.h"
#include "transport/xrc/xrc.h"
#include "uroce_times.h"

/* A wait for pages lasts at most one part in this many of the ACK timeout. */
#define PAGE_WAITS_PER_TIMEOUT 4
/* A wait for a flush looks again after this part of its time so far, within these bounds. */
#define FLUSH_POLL_DIVISOR 8
#define MIN_FLUSH_POLL_NS (20 * NS_PER_US)
#define MAX_FLUSH_POLL_NS NS_PER_MS

static uint64_t page_wait_ns(const struct uroce_qp *qp)
{
	if (qp->attr.timeout == 0)
		return PAGE_FAULT_WAIT_NS;
	/* The peer's ACK timeout is not known, but most programs give both ends the same. */
	return RTE_MIN(retry_timeout_ns(qp) / PAGE_WAITS_PER_TIMEOUT, PAGE_FAULT_WAIT_NS);
}

static uint64_t wait_duration_ns(const struct uroce_qp *qp)
{
	if (qp->wait->late_receive.active)
		return LATE_RECEIVE_POLL_NS;
	return qp->wait->flush.active ? MIN_FLUSH_POLL_NS : page_wait_ns(qp);
}

/* How long a flush may wait before an RNR NAK is the better way to keep the peer from failing. */
static uint64_t flush_wait_ns(const struct uroce_qp *qp)
{
	if (responder_reports_wait(qp))
		return UINT64_MAX;
	if (qp->attr.rnr_retry == RNR_RETRY_FOR_EVER || qp->attr.timeout == 0)
		return page_wait_ns(qp);
	/* A peer that is set up like this QP has few RNR retries, so it uses its others first. */
	return qp->attr.retry * retry_timeout_ns(qp) + page_wait_ns(qp);
}

bool responder_begin_wait(struct uroce_qp *qp)
{
	struct transport *transport = qp->transport;

	if (responder_is_waiting(qp))
		return true;
	if (!qp_alloc_wait(qp))
		return false;
	qp->wait->waiting_since = transport->now;
	timer_set(&transport->wheel, &qp->wait->timer, transport->now + wait_duration_ns(qp));
	return true;
}

static void end_wait(struct uroce_qp *qp)
{
	struct qp_wait *wait = qp->wait;

	if (!wait->late_receive.active && !wait->flush.active)
		qp_count(qp, CNT_STALLED_PAGE_FAULT_NS, qp->transport->now - wait->waiting_since);
	wait->late_receive.active = false;
	wait->flush.active = false;
	timer_stop(&wait->timer);
	if (qp->resp.tx.waits_for_pages)
		responder_schedule(qp);
	qp->resp.tx.waits_for_pages = false;
}

void responder_cancel_wait(struct uroce_qp *qp)
{
	if (qp->wait != NULL) {
		timer_remove(&qp->wait->timer);
		flush_cancel(qp);
	}
	packet_queue_clear(qp);
}

/* Drops the queued packets. An RNR NAK makes a reliable peer send them again. */
static void refuse_queued_packets(struct uroce_qp *qp)
{
	uint32_t dropped = qp->resp.queued_count;

	packet_queue_clear(qp);
	if (qp->type.reliable)
		resp_tx_nak(qp, SYNDROME_KIND_RNR | qp->attr.min_rnr_timer);
	else
		qp_count(qp, CNT_UNRELIABLE_DISCARDS, dropped);
}

void responder_queue_packet(struct uroce_qp *qp, const struct packet *packet)
{
	struct responder *resp = &qp->resp;
	uint32_t psn = packet_psn(packet, resp->expected_psn);
	bool is_duplicate = psn_before(psn, resp->expected_psn);

	/* A duplicate need not wait, and its sender is missing a response. */
	if (responder_reports_wait(qp) && is_duplicate) {
		responder_process(qp, packet);
		return;
	}
	if (!packet_queue_push(qp, packet)) {
		/* If this packet is a flush, its wait will not begin. */
		if (qp->wait != NULL && !responder_is_waiting(qp))
			qp->wait->flush.active = false;
		if (qp->type.reliable)
			refuse_queued_packets(qp);
		else
			qp_count(qp, CNT_UNRELIABLE_DISCARDS, 1);
		return;
	}
	publish_owes_response(qp);
	if (!qp->type.datagram && !is_duplicate)
		responder_prefault(qp, packet);
	responder_begin_wait(qp);
	/* Answer each try of the waiting request, as an adapter would with an RNR NAK. */
	if (responder_reports_wait(qp) && psn == resp->expected_psn)
		resp_tx_schedule_ack(qp);
}

void responder_resume(struct uroce_qp *qp)
{
	struct transport *transport = qp->transport;

	/* Another replica may have ended the connection, and so the wait. */
	if (qp->type.is_target) {
		xrc_sync(qp);
		if (!qp_can_receive(qp) || qp->wait == NULL)
			return;
	}
	if (qp->wait->late_receive.active && receive_acquire(qp)) {
		qp_count(qp, CNT_FORGIVEN_LATE_RECEIVES, 1);
		transport_log_forgiveness(transport, FORGIVEN_LATE_RECEIVE, qp->qpn);
	}
	end_wait(qp);
	memory_enter(transport->memory, transport->index);
	while (qp->resp.queued_count != 0) {
		if (!responder_process(qp, packet_queue_first(qp))) {
			responder_begin_wait(qp);
			/* A wait for a receive resumes at each poll, so report only its start. */
			if (responder_reports_wait(qp) && !qp->wait->late_receive.active)
				resp_tx_schedule_ack(qp);
			break;
		}
		/* If the packet failed the QP, qp_halt has emptied the queue. */
		if (qp->resp.queued_count != 0)
			packet_queue_pop(qp);
	}
	/* The queued packets may have opened a gap, and closed it. */
	if (qp->resp.has_gaps && (qp->resp.is_selective || !qp->resp.nak_sent))
		sack_drain(qp);
	memory_leave(transport->memory, transport->index);
	xrc_share_progress(qp);
	publish_expected_psn(qp);
	publish_owed(qp);
}

void responder_wait_expired(struct timer *timer)
{
	struct uroce_qp *qp = container_of(timer, struct qp_wait, timer)->qp;
	struct transport *transport = qp->transport;
	uint64_t waited_ns = transport->now - qp->wait->waiting_since;

	if (qp->wait->late_receive.active || (qp->wait->flush.active && flush_may_resume(qp))) {
		responder_resume(qp);
		return;
	}
	if (qp->wait->flush.active && waited_ns < flush_wait_ns(qp)) {
		uint64_t poll_ns = RTE_MAX(waited_ns / FLUSH_POLL_DIVISOR, MIN_FLUSH_POLL_NS);

		timer_set(&transport->wheel, timer,
			  transport->now + RTE_MIN(poll_ns, MAX_FLUSH_POLL_NS));
		return;
	}
	end_wait(qp);
	if (qp->resp.queued_count != 0)
		refuse_queued_packets(qp);
}
