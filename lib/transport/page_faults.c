/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A QP's dealings with the pager. Only a QP that lacks pages waits, and meanwhile it asks for those
 * of the messages behind, so that the pager is never idle.
 */
#include "transport/responder/access.h"
#include "transport/queues/srq.h"
#include "transport/qp/wait.h"

#define REQUESTS_AHEAD 256
#define BYTES_AHEAD (4U << 20)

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
		result = memory_prefault(
			request.user == MEMORY_FOR_RECEIVE_QUEUE ? qp_receive_pd(qp) : qp->pd,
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

static void foresee_receive(struct uroce_qp *qp, const struct packet *packet)
{
	uint32_t taken = qp->wait != NULL ? qp->wait->held_receives : 0;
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
			memory_prefault(qp->pd, request, false);
	} else if ((packet->flags & OPF_SEND) && (packet->flags & OPF_FIRST)) {
		foresee_receive(qp, packet);
	}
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

		if (qp == NULL || !qp_receives(qp) || !still_waits(qp, fault) ||
		    !qp_prepare_wait(qp))
			continue;
		memory_waiter_learn(&qp->waiter, fault);
		if (fault->user == MEMORY_FOR_SEND_QUEUE)
			retry_end_page_pause(qp);
		else if (responder_waits(qp))
			responder_resume(qp);
	}
	return count;
}
