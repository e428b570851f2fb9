/* SPDX-License-Identifier: BSD-3-Clause */
/* The life of a QP: its number, its queues, and its end. */
#include "transport/qp/calls.h"

#include <errno.h>
#include <stdio.h>

#include "transport/queues/srq.h"

/* Its record, its places in two indexes and the overhead of its two blocks take the rest. */
_Static_assert(sizeof(struct uroce_qp) <= 648, "an idle QP takes under 1 KiB beyond its queues");

static bool init_is_valid(const struct uroce_pd *pd, const struct uroce_qp_init *init)
{
	return init->send_cq != NULL && init->recv_cq != NULL &&
	       init->send_cq->transport == init->recv_cq->transport &&
	       init->send_cq->transport->memory == pd->memory &&
	       init->max_send_wr <= MAX_QUEUE_DEPTH && init->max_recv_wr <= MAX_QUEUE_DEPTH &&
	       init->max_send_sge <= MAX_SGE && init->max_recv_sge <= MAX_SGE &&
	       init->max_inline <= MAX_INLINE &&
	       (init->type == 0 || (init->type >= UROCE_QP_RC && init->type <= UROCE_QP_UD)) &&
	       (init->srq == NULL || init->srq->transport == init->send_cq->transport);
}

/* One block holds the QP and its queues. */
static struct uroce_qp *allocate(struct transport *transport, const struct uroce_qp_init *init)
{
	size_t send_list =
		init->max_send_sge * sizeof(struct uroce_sge) + sizeof(struct atomic_operands);
	size_t own_bytes = RTE_MAX((size_t)init->max_inline, sizeof(struct uroce_mw_binding));
	struct work_queue sq =
		work_queue_for(init->max_send_wr, init->max_send_sge,
			       sizeof(struct send_wqe) + RTE_MAX(send_list, own_bytes));
	struct work_queue rq = init->srq != NULL
				       ? receive_queue_for(1, init->srq->queue.max_sge)
				       : receive_queue_for(init->max_recv_wr, init->max_recv_sge);
	struct uroce_qp *qp = host_alloc(transport->allocator,
					 sizeof(*qp) + work_queue_size(&sq) + work_queue_size(&rq));

	if (qp == NULL)
		return NULL;
	sq.entries = (uint8_t *)(qp + 1);
	rq.entries = sq.entries + work_queue_size(&sq);
	qp->sq = sq;
	qp->rq = rq;
	return qp;
}

/* Numbers go round, so that a late packet for an old QP seldom finds a new one. */
static void publish(struct transport *transport, struct uroce_qp *qp)
{
	uint32_t slot = transport->next_slot;

	while (slot < FIRST_QP_SLOT || transport->qps[slot] != NULL)
		slot = (slot + 1) % QPN_SLOTS;
	qp->qpn = transport->number << QPN_SLOT_BITS | slot;
	transport->qps[slot] = qp;
	transport->qp_count++;
	transport->next_slot = (slot + 1) % QPN_SLOTS;
	transport->slots_end = RTE_MAX(transport->slots_end, slot + 1);
	qp_add_record(qp);
}

int uroce_qp_create(struct uroce_pd *pd, const struct uroce_qp_init *init, struct uroce_qp **result)
{
	struct transport *transport;
	struct uroce_qp *qp;
	int error;

	if (!init_is_valid(pd, init))
		return -EINVAL;
	transport = init->send_cq->transport;
	if (transport->qp_count == QPN_SLOTS - FIRST_QP_SLOT)
		return stats_store_refuse(transport->stats_store, SHORT_OF_QPS);
	qp = qp_prepare_record(transport) == 0 ? allocate(transport, init) : NULL;
	if (qp == NULL)
		return -ENOMEM;
	qp->transport = transport;
	qp->pd = pd;
	qp->type = init->type ?: UROCE_QP_RC;
	qp->transport_bits = qp->type == UROCE_QP_RC   ? OP_RC
			     : qp->type == UROCE_QP_UC ? OP_UC
						       : OP_UD;
	qp->srq = init->srq;
	if (qp->srq != NULL)
		qp->srq->users++;
	qp->send_cq = init->send_cq;
	qp->recv_cq = init->recv_cq;
	qp->context = init->context;
	qp->max_inline = init->max_inline;
	qp->send_flags = init->signal_all ? UROCE_SEND_SIGNALED : 0;
	qp->send_cq->users++;
	qp->recv_cq->users++;
	atomic_fetch_add(&pd->users, 1);
	publish(transport, qp);
	qp->waiter = (struct memory_waiter){.queue = transport->faults, .owner = qp->qpn};
	error = qp_follow_auto_mode(qp);
	/* Sets that have run out of numbers will never have one again, so the QP goes without. */
	if (error != 0 && error != -EOVERFLOW) {
		uroce_qp_destroy(qp);
		return -ENOMEM;
	}
	*result = qp;
	return 0;
}

void qp_set_attr(struct uroce_qp *qp, const struct uroce_qp_attr *attr)
{
	struct transport *transport = qp->transport;
	bool was_connected = qp_receives(qp);

	qp->attr = *attr;
	qp_update_record(qp);
	if (qp->type == UROCE_QP_RC)
		port_count(&transport->port, CNT_RC_CONNECTED,
			   (uint64_t)qp_receives(qp) - was_connected);
}

void qp_halt(struct uroce_qp *qp)
{
	requester_unschedule(qp);
	reply_unschedule(qp);
	timer_remove(&qp->req.timer);
	responder_stop_waiting(qp);
	pacer_stop(qp);
	flight_land(qp->req.route, &qp->req.flight, 0);
}

void qp_reset(struct uroce_qp *qp)
{
	struct transport *transport = qp->transport;

	qp_halt(qp);
	cq_purge(qp->send_cq, qp->qpn);
	cq_purge(qp->recv_cq, qp->qpn);
	/* No poll will free the slots of the shared receives that this QP has taken. */
	if (qp->srq != NULL)
		qp->srq->unpolled -= qp->rq.head - qp->resp.polled;
	host_free(transport->allocator, qp->resp.fetches);
	route_put(transport, qp->route);
	qp->route = NULL;
	qp->neighbour = NULL;
	qp->req = (struct requester){0};
	qp->resp = (struct responder){0};
	qp->sq.head = qp->sq.tail = 0;
	qp->rq.head = qp->rq.tail = 0;
	qp_forget_reason(qp);
	qp_forget_wait(qp);
	qp_set_attr(qp, &(struct uroce_qp_attr){.state = UROCE_QP_RESET});
}

void uroce_qp_destroy(struct uroce_qp *qp)
{
	struct transport *transport = qp->transport;

	reply_send_last_ack(qp);
	qp_reset(qp);
	qp_remove_record(qp);
	multicast_leave_all(qp);
	if (qp->srq != NULL)
		qp->srq->users--;
	transport->qps[qp->qpn % QPN_SLOTS] = NULL;
	transport->qp_count--;
	qp->send_cq->users--;
	qp->recv_cq->users--;
	atomic_fetch_sub(&qp->pd->users, 1);
	host_free(transport->allocator, qp);
}

uint32_t uroce_qp_number(const struct uroce_qp *qp)
{
	return qp->qpn;
}

void uroce_qp_query(const struct uroce_qp *qp, struct uroce_qp_status *status)
{
	*status = (struct uroce_qp_status){
		.attr = qp->attr,
		.unacked_psn = qp->req.unacked & PSN_MASK,
		.window = qp->req.window,
		.sends_queued = work_queue_count(&qp->sq),
		.receives_queued = work_queue_count(&qp->rq),
		.groups = qp->groups,
		.round_trip_ns = qp->req.round_trip_ns,
		.rate_kbps = pacer_kbps(qp),
		.draining = qp->req.draining,
		.reason = qp->reason != NULL ? qp->reason : "",
	};
	status->attr.sq_psn = qp->req.sent_end & PSN_MASK;
	status->attr.rq_psn = qp->resp.psn & PSN_MASK;
	if (qp->detail != NULL)
		memcpy(status->detail, qp->detail, sizeof(status->detail));
}

const char *uroce_qp_state_name(enum uroce_qp_state state)
{
	switch (state) {
	case UROCE_QP_RESET:
		return "RESET";
	case UROCE_QP_INIT:
		return "INIT";
	case UROCE_QP_RTR:
		return "RTR";
	case UROCE_QP_RTS:
		return "RTS";
	case UROCE_QP_SQD:
		return "SQD";
	case UROCE_QP_SQE:
		return "SQE";
	case UROCE_QP_ERROR:
		return "ERR";
	}
	return "unknown";
}

const char *uroce_qp_type_name(enum uroce_qp_type type)
{
	return type == UROCE_QP_RC   ? "RC"
	       : type == UROCE_QP_UC ? "UC"
	       : type == UROCE_QP_UD ? "UD"
				     : "unknown";
}
