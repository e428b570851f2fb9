/* SPDX-License-Identifier: BSD-3-Clause */
/* Creates and opens XRC targets, and makes and frees an engine's replicas of them. */
#include <fcntl.h>

#include "transport/xrc/xrc.h"
#include "uroce_times.h"

/* Asking whether an entry is still held takes system calls. */
#define HOLD_CHECKS_PER_POLL 64

static uint32_t index_of(const struct uroce_qp *qp)
{
	return xrc_target_of(qp)->entry - qp->transport->shared->xrc.table;
}

static int prepare(struct transport *transport)
{
	struct transport_xrc *xrc = &transport->xrc;

	if (xrc->targets == NULL)
		xrc->targets =
			host_alloc(transport->allocator, QPN_INDICES * sizeof(struct uroce_qp *));
	return xrc->targets != NULL && xrc_table_get(transport) != NULL ? 0 : -ENOMEM;
}

/* If it can, a replica's own QPN has the entry's index too, where local peers look for it. */
static int add_replica(struct transport *transport, uint32_t index, struct uroce_qp **result)
{
	struct transport_xrc *xrc = &transport->xrc;
	struct xrc_target *target;
	int error = qp_create(transport, NULL, &(struct uroce_qp_init){.type = UROCE_QP_XRC_RECV},
			      index, result);

	if (error != 0)
		return error;
	target = xrc_target_of(*result);
	target->entry = &transport->shared->xrc.table[index];
	xrc->targets[index] = *result;
	TAILQ_INSERT_TAIL(&xrc->target_list, target, link);
	if (xrc->timer.deadline == 0)
		timer_set(&transport->wheel, &xrc->timer, transport->now + XRC_POLL_NS);
	return 0;
}

static void free_replica(struct uroce_qp *qp)
{
	struct transport_xrc *xrc = &qp->transport->xrc;
	struct xrc_target *target = xrc_target_of(qp);

	if (xrc->latest_target == qp)
		xrc->latest_target = NULL;
	xrc->targets[index_of(qp)] = NULL;
	TAILQ_REMOVE(&xrc->target_list, target, link);
	target->is_following = true;
	qp_destroy(qp);
}

/* For a replica without handles. The last holder may have been killed, and so not ended it. */
static void free_unless_held(struct uroce_qp *qp)
{
	if (xrc_entry_is_held(qp->transport, index_of(qp)))
		return;
	xrc_share_identity(qp, 0, 0);
	free_replica(qp);
}

/* Brings other processes' changes to replicas that get no packets, and frees the dead ones. */
static void poll_targets(struct timer *timer)
{
	struct transport *transport = container_of(timer, struct transport, xrc.timer);
	struct transport_xrc *xrc = &transport->xrc;
	TAILQ_HEAD(, xrc_target) checked = TAILQ_HEAD_INITIALIZER(checked);
	unsigned int checks = 0;
	struct xrc_target *next;

	for (struct xrc_target *target = TAILQ_FIRST(&xrc->target_list); target != NULL;
	     target = next) {
		struct uroce_qp *qp = xrc_target_qp(target);
		uint32_t index = index_of(qp);

		next = TAILQ_NEXT(target, link);
		xrc_sync(qp);
		if (target->handles != 0)
			continue;
		if (target->qpn == 0) {
			free_replica(qp);
		} else if (checks++ < HOLD_CHECKS_PER_POLL) {
			free_unless_held(qp);
			if (xrc->targets[index] == NULL)
				continue;
			TAILQ_REMOVE(&xrc->target_list, target, link);
			TAILQ_INSERT_TAIL(&checked, target, link);
		}
	}
	/* So the next poll checks others. */
	TAILQ_CONCAT(&xrc->target_list, &checked, link);
	if (!TAILQ_EMPTY(&xrc->target_list))
		timer_set(&transport->wheel, timer, transport->now + XRC_POLL_NS);
}

void xrc_init(struct transport *transport)
{
	struct transport_xrc *xrc = &transport->xrc;

	TAILQ_INIT(&xrc->target_list);
	xrc->timer.expired = poll_targets;
	xrc->next_srq = transport->qps.next_index;
}

void xrc_fini(struct transport *transport)
{
	struct transport_xrc *xrc = &transport->xrc;

	while (!TAILQ_EMPTY(&xrc->target_list))
		free_replica(xrc_target_qp(TAILQ_FIRST(&xrc->target_list)));
	timer_remove(&xrc->timer);
	host_free(transport->allocator, (void *)xrc->targets);
	host_free(transport->allocator, (void *)xrc->srqs);
}

static void add_first_handle(struct uroce_qp *qp, struct uroce_xrcd *xrcd, void *context)
{
	xrc_target_of(qp)->handles = 1;
	xrc_target_of(qp)->xrcd = xrcd;
	xrcd->users++;
	qp->context = context;
}

/* Holds an entry whose index is free both in the table and among the engine's QPNs. */
static int hold_free_entry(struct transport *transport, uint32_t *index)
{
	for (uint32_t i = 0; i < QPN_INDICES; i++) {
		int error;

		*index = (transport->qps.next_index + i) % QPN_INDICES;
		if (*index < FIRST_QP_INDEX || transport->qps.by_index[*index] != NULL ||
		    transport->xrc.targets[*index] != NULL)
			continue;
		error = xrc_entry_hold(transport, *index, O_CREAT | O_EXCL);
		if (error != -EEXIST)
			return error;
	}
	return stats_store_refuse(transport->stats_store, SHORT_OF_QPS);
}

int xrc_target_create(struct transport *transport, struct uroce_xrcd *xrcd, void *context,
		      struct uroce_qp **result)
{
	struct uroce_qp *qp;
	uint32_t index;
	int error = xrcd->transport->shared == transport->shared ? prepare(transport) : -EINVAL;

	if (error == 0)
		error = hold_free_entry(transport, &index);
	if (error != 0)
		return error;
	error = add_replica(transport, index, &qp);
	if (error != 0) {
		xrc_entry_release(transport, index);
		return error;
	}
	transport->qps.next_index = (index + 1) % QPN_INDICES;
	xrc_share_identity(qp, xrcd->id, qp->qpn);
	add_first_handle(qp, xrcd, context);
	*result = qp;
	return 0;
}

static int find_replica(struct transport *transport, uint32_t qpn, struct uroce_qp **qp)
{
	uint32_t index = qpn % QPN_INDICES;

	*qp = transport->xrc.targets != NULL ? transport->xrc.targets[index] : NULL;
	if (unlikely(*qp == NULL)) {
		int error = xrc_entry_is_held(transport, index) ? prepare(transport) : -ENOENT;

		if (error == 0)
			error = add_replica(transport, index, qp);
		if (error != 0)
			return error;
	}
	xrc_sync(*qp);
	return qpn != 0 && xrc_target_of(*qp)->qpn == qpn ? 0 : -ENOENT;
}

struct uroce_qp *xrc_target_find(struct transport *transport, uint32_t qpn)
{
	struct uroce_qp *qp;

	return find_replica(transport, qpn, &qp) == 0 ? qp : NULL;
}

int xrc_target_open(struct transport *transport, struct uroce_xrcd *xrcd, uint32_t qpn,
		    void *context, struct uroce_qp **result)
{
	struct xrc_target *target;
	struct uroce_qp *qp;
	int error = find_replica(transport, qpn, &qp);

	if (error != 0)
		return error;
	target = xrc_target_of(qp);
	if (target->domain != xrcd->id || xrcd->transport->shared != transport->shared)
		return -ENOENT;
	if (target->handles != 0) {
		target->handles++;
		*result = qp;
		return 0;
	}
	error = xrc_entry_hold(transport, index_of(qp), 0);
	if (error != 0)
		return error;
	/* The entry may have passed to another target just before. */
	xrc_sync(qp);
	if (target->qpn != qpn || target->domain != xrcd->id) {
		xrc_entry_release(transport, index_of(qp));
		return -ENOENT;
	}
	add_first_handle(qp, xrcd, context);
	*result = qp;
	return 0;
}

/* While others hold the target, the replica stays, since it may still serve this engine's SRQs. */
void xrc_target_close(struct uroce_qp *qp)
{
	struct xrc_target *target = xrc_target_of(qp);

	if (--target->handles != 0)
		return;
	target->xrcd->users--;
	target->xrcd = NULL;
	qp->context = NULL;
	xrc_sync(qp);
	xrc_entry_release(qp->transport, index_of(qp));
	free_unless_held(qp);
}
