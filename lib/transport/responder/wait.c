/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A responder that can't execute a request yet: pages are missing, or on a shared device a receive.
 *
 * It holds on to the peer's packets, which costs the peer no RNR retry and no round trip. It
 * answers RNR only when it would hold too many, or for too long. On a shared device, meanwhile, its
 * ACKs have a credit count of 0, which tells the peer not to time out (retry_await_responder).
 */
#include "transport/qp/wait.h"

#include "uroce_times.h"
#include "wire/time_code.h"

#define MOST_HELD_BY_QP (2 * MAX_WINDOW)
#define MOST_HELD_BY_ENGINE 4096
#define SPARES_KEPT_NS (100 * NS_PER_MS)
#define RECEIVE_POLL_NS (20 * NS_PER_US)

struct held_packet {
	STAILQ_ENTRY(held_packet) link;
	struct packet packet;
	uint8_t bytes[ROCE_MAX_MTU + 128];
};

static void timer_expired(struct timer *timer);

bool qp_prepare_wait(struct uroce_qp *qp)
{
	struct qp_wait *wait;

	if (qp->wait != NULL)
		return true;
	wait = host_alloc(qp->transport->allocator, sizeof(*wait));
	if (wait == NULL)
		return false;
	wait->qp = qp;
	wait->timer.expired = timer_expired;
	STAILQ_INIT(&wait->held);
	qp->wait = wait;
	qp->waiter.failures = &wait->failures;
	return true;
}

void qp_forget_wait(struct uroce_qp *qp)
{
	memory_waiter_forget(&qp->waiter);
	host_free(qp->transport->allocator, qp->wait);
	qp->wait = NULL;
}

/* Buffers are kept for a while, because the C library would give each back to the kernel. */
static struct held_packet *take_buffer(struct transport *transport)
{
	struct held_packet *held = STAILQ_FIRST(&transport->spare_buffers);

	if (held == NULL)
		return host_alloc(transport->allocator, sizeof(*held));
	STAILQ_REMOVE_HEAD(&transport->spare_buffers, link);
	return held;
}

void transport_free_buffers(struct transport *transport)
{
	while (!STAILQ_EMPTY(&transport->spare_buffers))
		host_free(transport->allocator, take_buffer(transport));
	timer_remove(&transport->spares_timer);
}

static void spares_expired(struct timer *timer)
{
	transport_free_buffers(container_of(timer, struct transport, spares_timer));
}

static void keep_buffer(struct transport *transport, struct held_packet *held)
{
	STAILQ_INSERT_HEAD(&transport->spare_buffers, held, link);
	if (transport->spares_timer.deadline != 0)
		return;
	transport->spares_timer.expired = spares_expired;
	timer_set(&transport->wheel, &transport->spares_timer, transport->now + SPARES_KEPT_NS);
}

static bool takes_receive(const struct packet *packet)
{
	return (packet->flags & OPF_LAST) && (packet->flags & (OPF_SEND | OPF_IMM));
}

static void release_first(struct uroce_qp *qp)
{
	struct qp_wait *wait = qp->wait;
	struct held_packet *held = STAILQ_FIRST(&wait->held);

	STAILQ_REMOVE_HEAD(&wait->held, link);
	qp->resp.held_count--;
	wait->held_receives -= takes_receive(&held->packet);
	qp->transport->held_packets--;
	keep_buffer(qp->transport, held);
}

static void release_held(struct uroce_qp *qp)
{
	while (qp->resp.held_count != 0)
		release_first(qp);
}

void responder_stop_waiting(struct uroce_qp *qp)
{
	if (qp->wait != NULL)
		timer_remove(&qp->wait->timer);
	release_held(qp);
}

static void give_up_holding(struct uroce_qp *qp)
{
	uint32_t held = qp->resp.held_count;

	release_held(qp);
	if (qp->type == UROCE_QP_RC)
		reply_nak(qp, SYNDROME_KIND_RNR | qp->attr.min_rnr_timer);
	else
		qp_count(qp, CNT_UNRELIABLE_DISCARDS, held);
}

/* The peer's timeout is not known, but it is mostly ours. */
static uint64_t longest_wait_for_pages(const struct uroce_qp *qp)
{
	if (qp->attr.timeout == 0)
		return PAGE_FAULT_WAIT_NS;
	return RTE_MIN(timeout_code_ns(qp->attr.timeout) / 4, PAGE_FAULT_WAIT_NS);
}

/*
 * Between processes, the next message can come sooner than a program that keeps up reposts, or
 * while it is off its CPU. Programs such as fio allow no RNR retry for that.
 */
bool responder_awaits_receive(struct uroce_qp *qp)
{
	uint64_t now = qp->transport->now;
	struct qp_wait *wait;

	if (!qp->transport->link->queues_requests || qp->type != UROCE_QP_RC ||
	    responder_waits(qp) || !qp_prepare_wait(qp))
		return false;
	wait = qp->wait;
	if (wait->receive_deadline == 0 || wait->receive_psn != qp->resp.psn) {
		wait->receive_psn = qp->resp.psn;
		wait->receive_deadline = now + LATE_RECEIVE_WAIT_NS;
		reply_owe_ack(qp);
	}
	wait->is_for_receive = now < wait->receive_deadline;
	return wait->is_for_receive;
}

bool responder_begin_wait(struct uroce_qp *qp)
{
	struct transport *transport = qp->transport;

	if (responder_waits(qp))
		return true;
	if (!qp_prepare_wait(qp))
		return false;
	qp->wait->waiting_since = transport->now;
	timer_set(&transport->wheel, &qp->wait->timer,
		  transport->now + (qp->wait->is_for_receive ? RECEIVE_POLL_NS
							     : longest_wait_for_pages(qp)));
	return true;
}

void responder_hold(struct uroce_qp *qp, const struct packet *packet)
{
	struct transport *transport = qp->transport;
	struct responder *resp = &qp->resp;
	const uint8_t *start = packet->ip;
	uint32_t psn = packet_psn(packet, resp->psn);
	struct held_packet *held = NULL;

	/* A duplicate need not wait, and its sender lacks an answer that was lost. */
	if (responder_reports_wait(qp) && psn_before(psn, resp->psn)) {
		responder_take(qp, packet);
		return;
	}
	if (resp->held_count < MOST_HELD_BY_QP && transport->held_packets < MOST_HELD_BY_ENGINE &&
	    packet->length <= sizeof(held->bytes) && qp_prepare_wait(qp))
		held = take_buffer(transport);
	if (held == NULL) {
		qp_count(qp, CNT_UNRELIABLE_DISCARDS, qp->type != UROCE_QP_RC);
		if (qp->type == UROCE_QP_RC)
			give_up_holding(qp);
		return;
	}
	memcpy(held->bytes, start, packet->length);
	held->packet = *packet;
	held->packet.ether = NULL;
	held->packet.ip = held->bytes;
	held->packet.bth = (const void *)(held->bytes + ((const uint8_t *)packet->bth - start));
	held->packet.payload = held->bytes + (packet->payload - start);
	resp->held_count++;
	STAILQ_INSERT_TAIL(&qp->wait->held, held, link);
	transport->held_packets++;
	if (qp->type != UROCE_QP_UD && !psn_before(psn, resp->psn))
		responder_foresee(qp, packet);
	qp->wait->held_receives += takes_receive(packet);
	responder_begin_wait(qp);
	/* Each try is answered, as it would be by an RNR NAK. */
	if (responder_reports_wait(qp) && psn == resp->psn)
		reply_owe_ack(qp);
}

static void end_wait(struct uroce_qp *qp)
{
	struct responder *resp = &qp->resp;

	if (!qp->wait->is_for_receive)
		qp_count(qp, CNT_STALLED_PAGE_FAULT_NS,
			 qp->transport->now - qp->wait->waiting_since);
	qp->wait->is_for_receive = false;
	timer_stop(&qp->wait->timer);
	if (resp->reply_waits)
		reply_schedule(qp);
	resp->reply_waits = false;
}

void responder_resume(struct uroce_qp *qp)
{
	struct transport *transport = qp->transport;
	struct responder *resp = &qp->resp;

	end_wait(qp);
	memory_enter(transport->memory, transport->index);
	while (resp->held_count != 0) {
		if (!responder_take(qp, &STAILQ_FIRST(&qp->wait->held)->packet)) {
			responder_begin_wait(qp);
			/* A wait for a receive resumes all the time, and reports only its start. */
			if (responder_reports_wait(qp) && !qp->wait->is_for_receive)
				reply_owe_ack(qp);
			break;
		}
		/* A packet that failed the QP took all of them with it. */
		if (resp->held_count != 0)
			release_first(qp);
	}
	memory_leave(transport->memory, transport->index);
}

static void timer_expired(struct timer *timer)
{
	struct uroce_qp *qp = container_of(timer, struct qp_wait, timer)->qp;

	if (qp->wait->is_for_receive) {
		responder_resume(qp);
		return;
	}
	end_wait(qp);
	if (qp->resp.held_count != 0)
		give_up_holding(qp);
}
