/* SPDX-License-Identifier: BSD-3-Clause */
/* Completion queues, and their channels. */
#include <fcntl.h>
#include <stdlib.h>

#include "../hold.h"
#include "objects.h"

#define KNOWN_WC_FLAGS                                                                             \
	(IBV_WC_STANDARD_FLAGS | IBV_WC_EX_WITH_COMPLETION_TIMESTAMP |                             \
	 IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK)

struct channel {
	struct ibv_comp_channel ibv;
	struct event_queue queue;
	LIST_HEAD(, cq) overdue;
	unsigned int generation; /* of that list */
	atomic_bool may_have_overdue;
};

static struct event_queue *queue_of(struct ibv_comp_channel *channel)
{
	return &((struct channel *)channel)->queue;
}

struct ibv_comp_channel *ibv_create_comp_channel(struct ibv_context *context)
{
	struct channel *channel = calloc(1, sizeof(*channel));
	int error = channel != NULL ? event_queue_open(&channel->queue) : -ENOMEM;

	if (error == 0)
		channel->ibv = (struct ibv_comp_channel){context, channel->queue.descriptor, 0};
	return object_or_null(channel, error);
}

int ibv_destroy_comp_channel(struct ibv_comp_channel *channel)
{
	if (__atomic_load_n(&channel->refcnt, __ATOMIC_RELAXED) != 0)
		return fail_with_errno(-EBUSY);
	event_queue_close(queue_of(channel));
	free(channel);
	return 0;
}

/* Adapters round up, and programs that are short of a few entries never notice. */
static uint32_t depth_for(uint32_t asked)
{
	return asked == 0 || asked > MAX_CQ_DEPTH
		       ? asked
		       : RTE_MIN(rte_align32pow2(asked + 1) - 1, (uint32_t)MAX_CQ_DEPTH);
}

static void end_overdue(struct cq *cq)
{
	if (cq->is_overdue)
		LIST_REMOVE(cq, overdue_link);
	cq->is_overdue = false;
}

static int release(struct object *object)
{
	struct cq *cq = container_of(object, struct cq, object);
	int error = uroce_cq_destroy(cq->cq);

	if (error != 0 || cq->ibv.channel == NULL)
		return error;
	end_overdue(cq);
	if (cq->pending_events != 0)
		event_queue_remove(queue_of(cq->ibv.channel), &cq->event);
	cq->ibv.channel->refcnt--;
	cq->ibv.channel = NULL;
	return 0;
}

static int check(const struct ibv_context *context, const struct ibv_cq_init_attr_ex *attr,
		 uint32_t flags)
{
	if ((attr->wc_flags & ~KNOWN_WC_FLAGS) ||
	    (attr->comp_mask & ~(IBV_CQ_INIT_ATTR_MASK_FLAGS | IBV_CQ_INIT_ATTR_MASK_PD)) ||
	    (flags & ~IBV_CREATE_CQ_ATTR_SINGLE_THREADED))
		return -EOPNOTSUPP;
	if ((attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_PD) && !is_parent_domain(attr->parent_domain))
		return -EINVAL;
	return attr->comp_vector < (uint32_t)context->num_comp_vectors ? 0 : -EINVAL;
}

static struct ibv_cq_ex *create(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr)
{
	uint32_t flags = attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_FLAGS ? attr->flags : 0;
	struct cq *cq = calloc(1, sizeof(*cq));
	int error = cq == NULL ? -ENOMEM : check(context, attr, flags) ?: runtime_enter();

	if (error != 0)
		return object_or_null(cq, error);
	error = uroce_cq_create(runtime.engine, depth_for(attr->cqe), &cq->cq);
	if (error == 0) {
		uroce_cq_set_context(cq->cq, cq);
		cq->is_shared = !(flags & IBV_CREATE_CQ_ATTR_SINGLE_THREADED);
		cq->ibv = (struct ibv_cq){
			.context = context,
			.channel = attr->channel,
			.cq_context = attr->cq_context,
			.handle = object_add(&cq->object, cq, context, OBJECT_CQ, release),
			.cqe = (int)depth_for(attr->cqe),
			.mutex = PTHREAD_MUTEX_INITIALIZER,
		};
		if (attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_PD)
			parent_domain_use(&cq->object, attr->parent_domain);
		poll_add_extended_ops(&cq->ex);
		if (attr->channel != NULL)
			attr->channel->refcnt++;
	}
	runtime_leave();
	return object_or_null(cq, error);
}

struct ibv_cq *ibv_create_cq(struct ibv_context *context, int depth, void *cq_context,
			     struct ibv_comp_channel *channel, int vector)
{
	return (struct ibv_cq *)create(context, &(struct ibv_cq_init_attr_ex){
							.cqe = depth,
							.cq_context = cq_context,
							.channel = channel,
							.comp_vector = vector,
						});
}

int ibv_resize_cq(struct ibv_cq *ibv, int depth)
{
	struct cq *cq = (struct cq *)ibv;
	int error = object_enter(&cq->object);

	if (error != 0)
		return fail_with_errno(error);
	error = uroce_cq_resize(cq->cq, depth_for(depth));
	if (error == 0)
		ibv->cqe = (int)depth_for(depth);
	runtime_leave();
	return fail_with_errno(error);
}

int ibv_destroy_cq(struct ibv_cq *ibv)
{
	struct cq *cq = (struct cq *)ibv;

	if (object_is_inherited(&cq->object) && ibv->channel != NULL)
		__atomic_fetch_sub(&ibv->channel->refcnt, 1, __ATOMIC_RELAXED);
	return object_destroy(&cq->object);
}

static void notify(void *context)
{
	struct cq *cq = context;

	cq->news = CQ_NOT_POLLED;
	end_overdue(cq);
	if (cq->pending_events++ == 0)
		event_queue_add(queue_of(cq->ibv.channel), &cq->event);
}

static void notify_early(struct cq *cq)
{
	uroce_cq_notify(cq->cq, false, NULL, NULL);
	notify(cq);
}

static void note_overdue(struct channel *channel, struct cq *cq, bool solicited_only)
{
	if (channel->generation != runtime.generation)
		LIST_INIT(&channel->overdue);
	channel->generation = runtime.generation;
	channel->may_have_overdue = true;
	end_overdue(cq);
	LIST_INSERT_HEAD(&channel->overdue, cq, overdue_link);
	cq->is_overdue = true;
	cq->solicited_only = solicited_only;
	cq->news = CQ_NOT_POLLED;
}

static void arm_held(struct cq *cq, bool solicited_only)
{
	uroce_cq_notify(cq->cq, solicited_only, notify, cq);
	if (!uroce_cq_has(cq->cq, solicited_only))
		return;
	/*
	 * UCX does not poll again after arming, since ConnectX adapters report what came in
	 * between. Other programs can't tell that from a completion that came a moment later.
	 */
	if (cq->news == CQ_HAD_NONE)
		notify_early(cq);
	else
		note_overdue((struct channel *)cq->ibv.channel, cq, solicited_only);
}

static int arm(struct ibv_cq *ibv, int solicited_only)
{
	struct cq *cq = (struct cq *)ibv;
	int error = object_enter(&cq->object);

	if (error != 0)
		return fail_with_errno(error);
	if (ibv->channel != NULL)
		arm_held(cq, solicited_only);
	runtime_leave();
	return 0;
}

/* perftest arms, polls only once and sleeps, since ConnectX adapters report what it has left. */
static void notify_overdue(struct channel *channel)
{
	if (channel->generation != runtime.generation || !TAILQ_EMPTY(&channel->queue.events))
		return;
	for (struct cq *cq = LIST_FIRST(&channel->overdue), *next; cq != NULL; cq = next) {
		next = LIST_NEXT(cq, overdue_link);
		if (!uroce_cq_has(cq->cq, cq->solicited_only))
			end_overdue(cq);
		else if (cq->news == CQ_HAD_SOME && !(fcntl(channel->ibv.fd, F_GETFL) & O_NONBLOCK))
			notify_early(cq);
	}
	channel->may_have_overdue = !LIST_EMPTY(&channel->overdue);
}

int ibv_get_cq_event(struct ibv_comp_channel *channel, struct ibv_cq **result, void **cq_context)
{
	struct event *event;
	struct cq *cq;
	int error;

	if (((struct channel *)channel)->may_have_overdue) {
		hold_take();
		notify_overdue((struct channel *)channel);
		hold_release();
	}
	error = event_queue_take(queue_of(channel), &event);
	if (error != 0)
		return fail_with_minus_one(error);
	cq = container_of(event, struct cq, event);
	if (--cq->pending_events != 0)
		event_queue_add(queue_of(channel), event);
	__atomic_fetch_add(&cq->object.unacknowledged, 1, __ATOMIC_RELAXED);
	runtime_leave();
	*result = &cq->ibv;
	*cq_context = cq->ibv.cq_context;
	return 0;
}

void ibv_ack_cq_events(struct ibv_cq *cq, unsigned int events)
{
	object_acknowledge(&((struct cq *)cq)->object, events);
}

void cq_add_ops(struct verbs_context *verbs)
{
	verbs->create_cq_ex = create;
	verbs->context.ops.req_notify_cq = arm;
}
