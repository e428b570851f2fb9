/* SPDX-License-Identifier: BSD-3-Clause */
/* Asks the pager for the pages of a QP's messages, and resumes the QP when they have arrived. */
#include "transport/qp/page_faults.h"

#include "transport/queues/srq.h"
#include "transport/requester/retry.h"
#include "transport/responder/access.h"
#include "transport/responder/wait.h"
#include "transport/xrc/xrc.h"

/* How far beyond the request being sent a requester prefaults. */
#define PREFAULT_REQUESTS 256
#define PREFAULT_BYTES (4U << 20)

/* Prefaults the first `request.reach` bytes of a list. Returns whether any pages are missing. */
static bool prefault_sges(struct uroce_qp *qp, const struct uroce_pd *pd,
			  const struct uroce_sge *sges, uint32_t count,
			  struct memory_request request, bool waits)
{
	uint32_t left = request.resid;
	bool missing = false;

	request.waiter = &qp->waiter;
	for (uint32_t i = 0; i < count && left != 0; i++) {
		enum memory_result result;

		request.key = sges[i].key;
		request.addr = sges[i].addr;
		request.resid = RTE_MIN(left, sges[i].length);
		left -= request.resid;
		result = memory_prefault(pd, request, waits && !missing);
		/* The message will fail here, and a failure further on would displace this one. */
		if (result == MEMORY_FAULT)
			break;
		if (result == MEMORY_WAIT)
			missing = true;
	}
	return missing;
}

bool requester_prefault(struct uroce_qp *qp, const struct send_wqe *wqe, bool waits)
{
	struct memory_request request = {
		.op = wqe_is_rd_atomic(wqe) ? MEMORY_STORE : MEMORY_LOAD,
		.user = MEMORY_FOR_SEND_QUEUE,
		.resid = wqe->length,
	};

	/* The pages may never all be mapped at once, so let the request start without them. */
	if (waits && qp->waiter.skips_prefault) {
		qp->waiter.skips_prefault = false;
		return false;
	}
	if (wqe->flags & UROCE_SEND_INLINE)
		return false;
	return prefault_sges(qp, qp->pd, wqe->sges, wqe->sge_count, request, waits);
}

void requester_prefault_ahead(struct uroce_qp *qp)
{
	struct prefault_state *prefault = &qp->req.prefault;
	uint32_t sending = qp->req.wqe.next;

	/* Sending has overtaken prefaulting. */
	if (prefault->next_wqe - sending > qp->sq.head - sending)
		prefault->next_wqe = sending;
	for (; prefault->next_wqe != qp->sq.head && prefault->remaining != 0;
	     prefault->next_wqe++) {
		const struct send_wqe *wqe = work_queue_at(&qp->sq, prefault->next_wqe);
		uint32_t ahead = prefault->next_wqe - sending;

		if (ahead > PREFAULT_REQUESTS)
			break;
		if (ahead > 1 && (uint64_t)ahead * wqe->length > PREFAULT_BYTES)
			break;
		if (requester_prefault(qp, wqe, false))
			prefault->remaining = PREFAULT_REQUESTS;
		else
			prefault->remaining--;
	}
}

void requester_wait_for_pages(struct uroce_qp *qp)
{
	qp->req.prefault.remaining = PREFAULT_REQUESTS;
	requester_prefault_ahead(qp);
	retry_pause(qp, PAUSE_PAGE, PAGE_RETRY_NS);
}

/* The newest queued packet, a SEND, lands in the first receive that no earlier one completes. */
static void prefault_receive(struct uroce_qp *qp, const struct packet *packet)
{
	uint32_t skipped = qp->wait->queued_receives;
	struct memory_request request = {.op = MEMORY_STORE, .user = MEMORY_FOR_RECEIVE_QUEUE};
	const struct recv_wqe *wqe;

	/* `queued_receives` includes the receive that `packet` itself completes. */
	if (packet->flags & OPF_COMPLETES_RECV)
		skipped--;
	if (skipped >= work_queue_count(&qp->rq))
		return;
	wqe = work_queue_at(&qp->rq, qp->rq.tail + skipped);
	request.resid = packet->flags & OPF_LAST ? packet->payload_length : wqe->length;
	prefault_sges(qp, qp_receive_pd(qp), wqe->sges, wqe->sge_count, request, false);
}

static void prefault_remote_access(struct uroce_qp *qp, const struct packet *packet,
				   struct memory_request request)
{
	const struct uroce_pd *pd =
		responder_pd(qp, packet->flags & OPF_XRCETH ? packet_srqn(packet) : 0);

	if (pd != NULL && (qp->attr.access & memory_rights(&request)))
		memory_prefault(pd, request, false);
}

void responder_prefault(struct uroce_qp *qp, const struct packet *packet)
{
	if (!(packet->flags & OPF_FIRST))
		return;
	switch (packet_operation(packet)) {
	case OPERATION_SEND:
		prefault_receive(qp, packet);
		break;
	case OPERATION_WRITE:
	case OPERATION_ATOMIC_WRITE:
		prefault_remote_access(qp, packet, reth_request(qp, packet, MEMORY_STORE));
		break;
	case OPERATION_READ:
		prefault_remote_access(qp, packet, reth_request(qp, packet, MEMORY_LOAD));
		break;
	case OPERATION_ATOMIC:
		prefault_remote_access(qp, packet, atomic_request(qp, packet));
		break;
	case OPERATION_FLUSH:
	case OPERATION_NONE:
		break;
	}
}

/* False after a reset, when a failure that the pager found must not fail a later request. */
static bool waits_for_fault(const struct uroce_qp *qp, const struct fault *fault)
{
	if (!qp_can_receive(qp))
		return false;
	if (fault->user == MEMORY_FOR_SEND_QUEUE)
		return qp->req.retry.pause == PAUSE_PAGE;
	return responder_is_waiting(qp) || qp->resp.nak_sent;
}

unsigned int transport_reap_faults(struct transport *transport)
{
	for (unsigned int count = 0;; count++) {
		const struct fault *fault = fault_queue_reap(transport->faults);
		struct uroce_qp *qp;

		if (fault == NULL)
			return count;
		qp = transport_find_qp(transport, fault->qpn);
		if (qp == NULL || !waits_for_fault(qp, fault) || !qp_alloc_wait(qp))
			continue;
		memory_waiter_record(&qp->waiter, fault);
		if (fault->user == MEMORY_FOR_SEND_QUEUE)
			retry_end_page_pause(qp);
		else if (responder_is_waiting(qp))
			responder_resume(qp);
	}
}
