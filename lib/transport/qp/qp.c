/* SPDX-License-Identifier: BSD-3-Clause */
/* Creates, resets, queries and destroys QPs. */
#include "transport/qp/qp.h"

#include <errno.h>

#include "base/trace.h"
#include "transport/congestion/pacer.h"
#include "transport/local/lossless.h"
#include "transport/local/publish.h"
#include "transport/loss/recovery.h"
#include "transport/multicast.h"
#include "transport/qp/error.h"
#include "transport/qp/record.h"
#include "transport/qp/wait.h"
#include "transport/queues/srq.h"
#include "transport/responder/resp_tx.h"
#include "transport/responder/wait.h"
#include "transport/tx/scheduler.h"
#include "transport/xrc/xrc.h"

/*
 * Programs with many thousands of QPs rely on an idle RC QP taking under 1 KiB beyond its queues,
 * which test/bench/weigh.c measures. Beside the QP and its record, that measurement shows 175 bytes
 * for a responder resource, two index entries and the allocator. So a field that few QPs need
 * belongs in a part that is allocated at first need, such as struct qp_wait.
 */
#define IDLE_QP_BUDGET 1024
#define IDLE_QP_OVERHEAD 175
/* The local device's records are longer, and its QPs also have a published entry. */
#define QP_RECORD_SIZE (sizeof(struct record) + CNT_PER_QP * sizeof(stats_slot))
_Static_assert(sizeof(struct uroce_qp) + QP_RECORD_SIZE + IDLE_QP_OVERHEAD < IDLE_QP_BUDGET,
	       "an idle QP takes under 1 KiB beyond its queues");

static bool init_is_valid(const struct uroce_pd *pd, const struct uroce_qp_init *init)
{
	const struct transport *transport;

	if (init->send_cq == NULL || init->recv_cq == NULL)
		return false;
	/* The CQs and the SRQ must be on one engine, of the domain's device. */
	transport = init->send_cq->transport;
	if (init->recv_cq->transport != transport || transport->memory != pd->memory)
		return false;
	if (init->srq != NULL && (init->srq->transport != transport || init->srq->xrcd != NULL))
		return false;
	if (init->type != 0 && (!qp_type_is_valid(init->type) || qp_types[init->type].is_target))
		return false;
	return init->max_send_wr <= MAX_QUEUE_DEPTH && init->max_recv_wr <= MAX_QUEUE_DEPTH &&
	       init->max_send_sge <= MAX_SGE && init->max_recv_sge <= MAX_SGE &&
	       init->max_inline <= MAX_INLINE;
}

/* Allocates one block for the QP and both its queues. */
static struct uroce_qp *alloc_qp(struct transport *transport, const struct uroce_qp_init *init)
{
	struct work_queue sq =
		send_queue_for(init->max_send_wr, init->max_send_sge, init->max_inline);
	size_t size = sizeof(struct uroce_qp);
	struct work_queue rq;
	struct uroce_qp *qp;

	if (qp_types[init->type].is_target) {
		size += sizeof(struct xrc_target);
		rq = receive_queue_for(1, MAX_SGE);
	} else if (init->srq != NULL) {
		rq = receive_queue_for(1, init->srq->queue.max_sge);
	} else {
		rq = receive_queue_for(init->max_recv_wr, init->max_recv_sge);
	}
	qp = host_alloc(transport->allocator, size + work_queue_size(&sq) + work_queue_size(&rq));
	if (qp == NULL)
		return NULL;
	sq.entries = (uint8_t *)qp + size;
	rq.entries = sq.entries + work_queue_size(&sq);
	qp->sq = sq;
	qp->rq = rq;
	return qp;
}

static void set_type(struct uroce_qp *qp, enum uroce_qp_type type)
{
	qp->type.id = type;
	qp->type.reliable = qp_types[type].reliable;
	qp->type.datagram = qp_types[type].datagram;
	qp->type.is_initiator = qp_types[type].is_initiator;
	qp->type.is_target = qp_types[type].is_target;
	qp->type.opcode_base = qp_types[type].opcode_base;
}

/* Indices are used in a cycle, so that a late packet for an old QP seldom finds a new QP. */
static void assign_qpn(struct qp_table *table, struct uroce_qp *qp, uint32_t index)
{
	while (index < FIRST_QP_INDEX || table->by_index[index] != NULL)
		index = (index + 1) % QPN_INDICES;
	qp->qpn = table->qpn_prefix << QPN_INDEX_BITS | index;
	table->by_index[index] = qp;
	table->count++;
	/* Another process or engine chose a replica's index. */
	if (!qp->type.is_target)
		table->next_index = (index + 1) % QPN_INDICES;
	table->end = RTE_MAX(table->end, index + 1);
}

/* `change` is 1 or -1. */
static void count_uses(struct uroce_qp *qp, int change)
{
	if (qp->type.is_target)
		return;
	if (qp->type.is_initiator)
		qp->transport->xrc.initiator_count += change;
	if (qp->srq != NULL)
		qp->srq->users += change;
	qp->send_cq->users += change;
	qp->recv_cq->users += change;
	atomic_fetch_add(&qp->pd->users, change);
}

int qp_create(struct transport *transport, struct uroce_pd *pd, const struct uroce_qp_init *init,
	      uint32_t first_index, struct uroce_qp **result)
{
	struct uroce_qp *qp;
	int error;

	if (transport->qps.count == QPN_INDICES - FIRST_QP_INDEX)
		return stats_store_refuse(transport->stats_store, SHORT_OF_QPS);
	if (qp_prepare_record(transport) != 0)
		return -ENOMEM;
	qp = alloc_qp(transport, init);
	if (qp == NULL)
		return -ENOMEM;

	qp->transport = transport;
	qp->pd = pd;
	set_type(qp, init->type != 0 ? init->type : UROCE_QP_RC);
	qp->srq = init->srq;
	qp->send_cq = init->send_cq;
	qp->recv_cq = init->recv_cq;
	qp->context = init->context;
	qp->max_inline = init->max_inline;
	qp->send_flags = init->signal_all ? UROCE_SEND_SIGNALED : 0;
	count_uses(qp, 1);
	assign_qpn(&transport->qps, qp, first_index);
	qp_add_record(qp);
	publish_qp(qp);
	qp->waiter = (struct memory_waiter){.queue = transport->faults, .qpn = qp->qpn};

	/* -EOVERFLOW means that set numbers have run out for good, so the QP goes without a set. */
	error = qp_apply_auto_mode(qp);
	if (error != 0 && error != -EOVERFLOW) {
		qp_destroy(qp);
		return -ENOMEM;
	}
	*result = qp;
	return 0;
}

int uroce_qp_create(struct uroce_pd *pd, const struct uroce_qp_init *init, struct uroce_qp **qp)
{
	struct uroce_qp_init used = *init;
	bool is_initiator = qp_type_info(init->type)->is_initiator;
	struct transport *transport;

	if (is_initiator) {
		used.recv_cq = init->send_cq;
		used.srq = NULL;
		used.max_recv_wr = 0;
		used.max_recv_sge = 0;
	}
	if (!init_is_valid(pd, &used))
		return -EINVAL;
	transport = init->send_cq->transport;
	/* Only direct access needs the table, so a failure costs only speed. */
	if (is_initiator && transport->local.allows_direct)
		xrc_table_get(transport);
	return qp_create(transport, pd, &used, transport->qps.next_index, qp);
}

void qp_raise_event(struct uroce_qp *qp, enum uroce_async_type type)
{
	if (qp->type.is_target) {
		if (type != UROCE_ASYNC_COMM_EST && type != UROCE_ASYNC_SQ_DRAINED)
			xrc_target_of(qp)->event = type;
		if (xrc_target_of(qp)->handles == 0)
			return;
	}
	transport_raise_event(qp->transport, type, qp, qp->context);
}

void qp_set_attr(struct uroce_qp *qp, const struct uroce_qp_attr *attr)
{
	bool was_connected = qp_can_receive(qp);

	if (attr->state != qp->attr.state) {
		const char *device = qp->transport->shared->name;

		trace_qp_state(device, qp->qpn, qp->attr.state, attr->state);
		LOG_AT(TRANSPORT, DEBUG, "%s: QP %u goes from %s to %s", device, qp->qpn,
		       uroce_qp_state_name(qp->attr.state), uroce_qp_state_name(attr->state));
	}
	qp->attr = *attr;
	qp_update_record(qp);
	publish_owed(qp);
	if (qp->type.is_target)
		xrc_share_attr(qp);
	/* CNT_RC_CONNECTED is a gauge, which adding 2^64 - 1 lowers. */
	if (qp->type.reliable && qp_can_receive(qp) != was_connected)
		port_count(&qp->transport->port, CNT_RC_CONNECTED, was_connected ? UINT64_MAX : 1);
}

void qp_halt(struct uroce_qp *qp)
{
	lossless_halt(qp);
	requester_unschedule(qp);
	responder_unschedule(qp);
	timer_remove(&qp->req.retry.timer);
	responder_cancel_wait(qp);
	recovery_free(qp);
	if (qp->type.is_target)
		xrc_drop_held_requests(qp);
	pacer_stop(qp);
	inflight_lower(qp->req.tx.peer, &qp->req.tx.inflight, 0);
}

void qp_reset(struct uroce_qp *qp)
{
	struct transport *transport = qp->transport;

	qp_halt(qp);
	if (qp->type.is_target) {
		/* Its completions belong to the SRQs. */
		xrc_leave_srq(qp);
		xrc_target_of(qp)->event = 0;
		xrc_target_of(qp)->is_in_other_message = false;
	} else {
		cq_purge(qp->send_cq, qp->qpn);
		cq_purge(qp->recv_cq, qp->qpn);
	}
	/* No poll will now free the slots of the receives that this QP took from the SRQ. */
	if (qp->srq != NULL)
		qp->srq->unpolled -= qp->rq.head - qp->resp.polled;
	host_free(transport->allocator, qp->resp.resources.entries);
	if (!qp->type.datagram)
		tx_peer_put(transport, qp->path.peer);
	memset(&qp->path, 0, sizeof(qp->path));
	qp->req = (struct requester){0};
	qp->resp = (struct responder){0};
	qp->sq.head = qp->sq.tail = 0;
	qp->rq.head = qp->rq.tail = 0;
	qp_clear_reason(qp);
	qp_free_wait(qp);
	qp_set_attr(qp, &(struct uroce_qp_attr){.state = UROCE_QP_RESET});
}

void qp_destroy(struct uroce_qp *qp)
{
	struct transport *transport = qp->transport;

	resp_tx_send_last_ack(qp);
	qp_reset(qp);
	qp_remove_record(qp);
	multicast_detach_all(qp);
	transport->qps.by_index[qp->qpn % QPN_INDICES] = NULL;
	transport->qps.count--;
	count_uses(qp, -1);
	host_free(transport->allocator, qp);
}

void uroce_qp_destroy(struct uroce_qp *qp)
{
	if (qp->type.is_target)
		xrc_target_close(qp);
	else
		qp_destroy(qp);
}

uint32_t uroce_qp_number(const struct uroce_qp *qp)
{
	return qp->type.is_target ? xrc_target_of(qp)->qpn : qp->qpn;
}

void uroce_qp_query(const struct uroce_qp *qp, struct uroce_qp_status *status)
{
	if (qp->type.is_target)
		xrc_sync(xrc_target_qp(xrc_target_of(qp)));
	*status = (struct uroce_qp_status){
		.attr = qp->attr,
		.unacked_psn = qp->req.psn.unacked & PSN_MASK,
		.window = qp->req.window,
		.sends_queued = work_queue_count(&qp->sq),
		.receives_queued = work_queue_count(&qp->rq),
		.groups = qp->group_count,
		.round_trip_ns = qp->req.rtt.estimate_ns,
		.rate_kbps = pacer_kbps(qp),
		.draining = qp->req.draining,
		.reason = qp->failure.reason != NULL ? qp->failure.reason : "",
	};
	status->attr.sq_psn = qp->req.psn.sent_end & PSN_MASK;
	status->attr.rq_psn = (qp->resp.expected_psn + responder_unknown_psns(qp)) & PSN_MASK;
	if (qp->failure.detail != NULL)
		memcpy(status->detail, qp->failure.detail, sizeof(status->detail));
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
