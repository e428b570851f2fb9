/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/queues/srq.h"

#include <errno.h>

#include "base/host.h"

/* Keeps the receives that it holds. */
static int resize(struct uroce_srq *srq, uint32_t depth, uint32_t max_sge)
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
	error = pd->memory == transport->memory ? resize(srq, attr->max_wr, attr->max_sge)
						: -EINVAL;
	if (error != 0) {
		host_free(transport->allocator, srq);
		return error;
	}
	atomic_fetch_add(&pd->users, 1);
	*result = srq;
	return 0;
}

int uroce_srq_destroy(struct uroce_srq *srq)
{
	if (srq->users != 0)
		return -EBUSY;
	atomic_fetch_sub(&srq->pd->users, 1);
	host_free(srq->transport->allocator, srq->queue.entries);
	host_free(srq->transport->allocator, srq);
	return 0;
}

int uroce_srq_resize(struct uroce_srq *srq, uint32_t max_wr)
{
	return max_wr < srq->limit ? -EINVAL : resize(srq, max_wr, srq->queue.max_sge);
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
	*attr = (struct uroce_srq_attr){srq->queue.depth, srq->queue.max_sge, srq->limit};
}

bool srq_give(struct uroce_srq *srq, struct work_queue *to)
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
