/* SPDX-License-Identifier: BSD-3-Clause */
/* Creates, resizes and arms shared receive queues, and hands their receives to QPs. */
#include "transport/queues/srq.h"

#include <errno.h>

#include "base/host.h"
#include "transport/xrc/xrc.h"

/* Moves the posted receives into a new ring of `depth` entries. */
static int replace_ring(struct uroce_srq *srq, uint32_t depth, uint32_t max_sge)
{
	const struct uroce_allocator *allocator = srq->transport->allocator;
	struct work_queue queue = receive_queue_for(depth, max_sge);

	if (depth == 0 || depth > MAX_QUEUE_DEPTH || max_sge > MAX_SGE ||
	    depth < srq_slots_used(srq))
		return -EINVAL;
	queue.entries = host_alloc(allocator, work_queue_size(&queue));
	if (queue.entries == NULL)
		return -ENOMEM;
	while (work_queue_count(&srq->queue) != 0)
		work_queue_move(&queue, &srq->queue);
	host_free(allocator, srq->queue.entries);
	srq->queue = queue;
	return 0;
}

int srq_create(struct transport *transport, struct uroce_pd *pd, const struct uroce_srq_attr *attr,
	       void *context, struct uroce_srq **result)
{
	struct uroce_srq *srq = host_alloc(transport->allocator, sizeof(*srq));
	int error;

	if (srq == NULL)
		return -ENOMEM;
	*srq = (struct uroce_srq){.transport = transport, .pd = pd, .context = context};
	if (pd->memory == transport->memory)
		error = replace_ring(srq, attr->max_wr, attr->max_sge);
	else
		error = -EINVAL;
	if (error != 0) {
		host_free(transport->allocator, srq);
		return error;
	}
	atomic_fetch_add(&pd->users, 1);
	*result = srq;
	return 0;
}

int uroce_xrc_srq_create(struct uroce_xrcd *xrcd, struct uroce_pd *pd, struct uroce_cq *cq,
			 const struct uroce_srq_attr *attr, void *context,
			 struct uroce_srq **result)
{
	struct uroce_srq *srq;
	int error = srq_create(cq->transport, pd, attr, context, &srq);

	if (error != 0)
		return error;
	error = xrc_srq_add(srq, xrcd, cq);
	if (error == 0)
		*result = srq;
	else
		uroce_srq_destroy(srq);
	return error;
}

uint32_t uroce_srq_number(const struct uroce_srq *srq)
{
	return srq->number;
}

int uroce_srq_destroy(struct uroce_srq *srq)
{
	if (srq->xrcd != NULL)
		xrc_srq_remove(srq);
	if (srq->users != 0)
		return -EBUSY;
	atomic_fetch_sub(&srq->pd->users, 1);
	host_free(srq->transport->allocator, srq->queue.entries);
	host_free(srq->transport->allocator, srq);
	return 0;
}

int uroce_srq_resize(struct uroce_srq *srq, uint32_t max_wr)
{
	if (max_wr < srq->limit)
		return -EINVAL;
	return replace_ring(srq, max_wr, srq->queue.max_sge);
}

int uroce_srq_arm(struct uroce_srq *srq, uint32_t limit)
{
	if (limit > srq->queue.depth)
		return -EINVAL;
	srq->limit = limit;
	return 0;
}

void uroce_srq_query(const struct uroce_srq *srq, struct uroce_srq_attr *attr)
{
	*attr = (struct uroce_srq_attr){
		.max_wr = srq->queue.depth, .max_sge = srq->queue.max_sge, .limit = srq->limit};
}

bool srq_move_receive(struct uroce_srq *srq, struct work_queue *to)
{
	if (work_queue_count(&srq->queue) == 0)
		return false;
	work_queue_move(to, &srq->queue);
	srq->unpolled++;
	if (work_queue_count(&srq->queue) < srq->limit) {
		srq->limit = 0;
		transport_raise_event(srq->transport, UROCE_ASYNC_SRQ_LIMIT_REACHED, srq,
				      srq->context);
	}
	return true;
}
