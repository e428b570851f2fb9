/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A QP whose pages are not there. Only it waits, and meanwhile it asks for the pages of the
 * messages behind, so that the pager is never idle.
 *
 * The responder holds on to the peer's packets, which costs the peer no RNR retry and no round
 * trip. It answers RNR only when it would hold too many, or for so long that the peer times out.
 * On a shared device it waits in the same way for a receive.
 */
#include "transport/responder.h"
#include "transport/srq.h"
#include "wire/time_code.h"

#define MOST_HELD_BY_QP (2 * MAX_WINDOW)
#define MOST_HELD_BY_ENGINE 4096
#define LONGEST_HOLD_NS (100 * NS_PER_MS)
#define LONGEST_WAIT_FOR_RECEIVE_NS (20 * NS_PER_MS)
#define RECEIVE_POLL_NS (20 * NS_PER_US)
#define REQUESTS_AHEAD 256
#define BYTES_AHEAD (4U << 20)

struct held_packet {
	STAILQ_ENTRY(held_packet) link;
	struct packet packet;
	uint8_t bytes[ROCE_MAX_MTU + 128];
};

struct page_wait {
	struct uroce_qp *qp;
	struct page_failures failures;
	/* The responder's. */
	struct timer timer;
	uint64_t waiting_since;
	struct held_packets held; /* requests behind one that waits for pages, and that one */
	uint32_t held_receives;	  /* that those will take */
	bool is_for_receive;
	uint32_t receive_psn; /* the last request that lacked one */
	uint64_t receive_deadline;
};

static void timer_expired(struct timer *timer);

/* False if there is no memory. The QP then tries its access again later, as after any wait. */
static bool prepare_wait(struct uroce_qp *qp)
{
	struct page_wait *wait;

	if (qp->page_wait != NULL)
		return true;
	wait = host_alloc(qp->transport->allocator, sizeof(*wait));
	if (wait == NULL)
		return false;
	wait->qp = qp;
	wait->timer.expired = timer_expired;
	STAILQ_INIT(&wait->held);
	qp->page_wait = wait;
	qp->waiter.failures = &wait->failures;
	return true;
}

void qp_forget_pages(struct uroce_qp *qp)
{
	memory_waiter_forget(&qp->waiter);
	host_free(qp->transport->allocator, qp->page_wait);
	qp->page_wait = NULL;
}

static bool responder_waits(const struct uroce_qp *qp)
{
	return qp->page_wait != NULL && qp->page_wait->timer.deadline != 0;
}

/* Buffers are kept for the next time, because the C library would give each back to the kernel. */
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
}

static bool foresee_list(struct uroce_qp *qp, const struct uroce_sge *sges, uint32_t count,
			 struct memory_request request, bool waits)
{
	bool missing = false;

	for (uint32_t i = 0, left = request.reach; i < count && left != 0; i++) {
		enum memory_result result;

		request.waiter = &qp->waiter;
		request.key = sges[i].key;
		request.addr = sges[i].addr;
		request.reach = RTE_MIN(left, sges[i].length);
		left -= request.reach;
		result = memory_foresee(request.user == MEMORY_FOR_RECEIVE_QUEUE ? qp_receive_pd(qp)
										 : qp->pd,
					request, waits && !missing);
		/* The message ends here, and a failure further on would displace this one. */
		if (result == MEMORY_FAULT)
			break;
		missing |= result == MEMORY_WAIT;
	}
	return missing;
}

bool requester_foresee(struct uroce_qp *qp, const struct send_wqe *wqe, bool waits)
{
	struct memory_request request = {
		.op = wqe_fetches(wqe) ? MEMORY_STORE : MEMORY_LOAD,
		.user = MEMORY_FOR_SEND_QUEUE,
		.reach = wqe->length,
	};

	if (waits && qp->waiter.impatient) {
		qp->waiter.impatient = false;
		return false;
	}
	return !(wqe->flags & UROCE_SEND_INLINE) &&
	       foresee_list(qp, wqe->sges, wqe->sge_count, request, waits);
}

void requester_look_ahead(struct uroce_qp *qp)
{
	struct requester *req = &qp->req;
	uint32_t posted = qp->sq.head - req->next;

	if (req->foreseen - req->next > posted)
		req->foreseen = req->next;
	for (; req->foreseen != qp->sq.head && req->foresight != 0; req->foreseen++) {
		const struct send_wqe *wqe = work_queue_at(&qp->sq, req->foreseen);
		uint32_t ahead = req->foreseen - req->next;

		if (ahead > REQUESTS_AHEAD ||
		    (ahead > 1 && (uint64_t)ahead * wqe->length > BYTES_AHEAD))
			break;
		req->foresight =
			requester_foresee(qp, wqe, false) ? REQUESTS_AHEAD : req->foresight - 1;
	}
}

void requester_await_pages(struct uroce_qp *qp)
{
	qp->req.foresight = REQUESTS_AHEAD;
	requester_look_ahead(qp);
	retry_pause(qp, PAUSE_PAGE, PAGE_RETRY_NS);
}

static bool takes_receive(const struct packet *packet)
{
	return (packet->flags & OPF_LAST) && (packet->flags & (OPF_SEND | OPF_IMM));
}

static void foresee_receive(struct uroce_qp *qp, const struct packet *packet)
{
	uint32_t taken = qp->page_wait != NULL ? qp->page_wait->held_receives : 0;
	const struct recv_wqe *wqe = work_queue_at(&qp->rq, qp->rq.tail + taken);

	if (taken < work_queue_count(&qp->rq))
		foresee_list(qp, wqe->sges, wqe->sge_count,
			     (struct memory_request){
				     .op = MEMORY_STORE,
				     .user = MEMORY_FOR_RECEIVE_QUEUE,
				     .reach = packet->flags & OPF_LAST ? packet->payload_length
								       : wqe->length,
			     },
			     false);
}

void responder_foresee(struct uroce_qp *qp, const struct packet *packet)
{
	struct memory_request request;

	if (packet->flags & (OPF_RETH | OPF_ATOMIC_ETH)) {
		request = peer_request(qp, packet);
		if (qp->attr.access & memory_rights(&request))
			memory_foresee(qp->pd, request, false);
	} else if ((packet->flags & OPF_SEND) && (packet->flags & OPF_FIRST)) {
		foresee_receive(qp, packet);
	}
}

static void release_first(struct uroce_qp *qp)
{
	struct page_wait *wait = qp->page_wait;
	struct held_packet *held = STAILQ_FIRST(&wait->held);

	STAILQ_REMOVE_HEAD(&wait->held, link);
	qp->resp.held_count--;
	wait->held_receives -= takes_receive(&held->packet);
	qp->transport->held_packets--;
	STAILQ_INSERT_HEAD(&qp->transport->spare_buffers, held, link);
}

static void release_held(struct uroce_qp *qp)
{
	while (qp->resp.held_count != 0)
		release_first(qp);
}

void responder_stop_waiting(struct uroce_qp *qp)
{
	if (qp->page_wait != NULL)
		timer_remove(&qp->page_wait->timer);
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
static uint64_t patience(const struct uroce_qp *qp, uint64_t most)
{
	return qp->attr.timeout != 0 ? RTE_MIN(timeout_code_ns(qp->attr.timeout) / 4, most) : most;
}

/*
 * Between processes, the next message can come sooner than a program that keeps up reposts, or
 * while it is off its CPU. Programs such as fio allow no RNR retry for that.
 */
bool responder_awaits_receive(struct uroce_qp *qp)
{
	uint64_t now = qp->transport->now;
	struct page_wait *wait;

	if (qp->transport->sharing == NULL || qp->type != UROCE_QP_RC || qp->resp.msn == 0 ||
	    responder_waits(qp) || !prepare_wait(qp))
		return false;
	wait = qp->page_wait;
	if (wait->receive_deadline == 0 || wait->receive_psn != qp->resp.psn) {
		wait->receive_psn = qp->resp.psn;
		wait->receive_deadline = now + patience(qp, LONGEST_WAIT_FOR_RECEIVE_NS);
	}
	wait->is_for_receive = now < wait->receive_deadline;
	return wait->is_for_receive;
}

bool responder_await_pages(struct uroce_qp *qp)
{
	struct transport *transport = qp->transport;

	if (responder_waits(qp))
		return true;
	if (!prepare_wait(qp))
		return false;
	qp->page_wait->waiting_since = transport->now;
	timer_set(&transport->wheel, &qp->page_wait->timer,
		  transport->now + (qp->page_wait->is_for_receive ? RECEIVE_POLL_NS
								  : patience(qp, LONGEST_HOLD_NS)));
	return true;
}

void responder_hold(struct uroce_qp *qp, const struct packet *packet)
{
	struct transport *transport = qp->transport;
	struct responder *resp = &qp->resp;
	const uint8_t *start = packet->ip;
	struct held_packet *held = NULL;

	if (resp->held_count < MOST_HELD_BY_QP && transport->held_packets < MOST_HELD_BY_ENGINE &&
	    packet->length <= sizeof(held->bytes) && prepare_wait(qp))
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
	STAILQ_INSERT_TAIL(&qp->page_wait->held, held, link);
	transport->held_packets++;
	if (qp->type != UROCE_QP_UD && !psn_before(packet_psn(packet, resp->psn), resp->psn))
		responder_foresee(qp, packet);
	qp->page_wait->held_receives += takes_receive(packet);
	responder_await_pages(qp);
}

static void end_wait(struct uroce_qp *qp)
{
	struct responder *resp = &qp->resp;

	if (!qp->page_wait->is_for_receive)
		qp_count(qp, CNT_STALLED_PAGE_FAULT_NS,
			 qp->transport->now - qp->page_wait->waiting_since);
	qp->page_wait->is_for_receive = false;
	timer_stop(&qp->page_wait->timer);
	if (resp->reply_waits)
		reply_schedule(qp);
	resp->reply_waits = false;
}

static void resume_responder(struct uroce_qp *qp)
{
	struct transport *transport = qp->transport;
	struct responder *resp = &qp->resp;

	end_wait(qp);
	memory_enter(transport->memory, transport->index);
	while (resp->held_count != 0) {
		if (!responder_take(qp, &STAILQ_FIRST(&qp->page_wait->held)->packet)) {
			responder_await_pages(qp);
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
	struct uroce_qp *qp = container_of(timer, struct page_wait, timer)->qp;

	if (qp->page_wait->is_for_receive) {
		resume_responder(qp);
		return;
	}
	end_wait(qp);
	if (qp->resp.held_count != 0)
		give_up_holding(qp);
}

/* Not so after a reset, and what the pager found then must not fail a later request. */
static bool still_waits(const struct uroce_qp *qp, const struct fault *fault)
{
	if (fault->user == MEMORY_FOR_SEND_QUEUE)
		return qp->req.pause == PAUSE_PAGE;
	return responder_waits(qp) || qp->resp.discarding;
}

unsigned int transport_reap_faults(struct transport *transport)
{
	const struct fault *fault;
	unsigned int count = 0;

	for (; (fault = fault_queue_reap(transport->faults)) != NULL; count++) {
		struct uroce_qp *qp = transport_find_qp(transport, fault->owner);

		if (qp == NULL || !qp_receives(qp) || !still_waits(qp, fault) || !prepare_wait(qp))
			continue;
		memory_waiter_learn(&qp->waiter, fault);
		if (fault->user == MEMORY_FOR_SEND_QUEUE)
			retry_end_page_pause(qp);
		else if (responder_waits(qp))
			resume_responder(qp);
	}
	return count;
}
