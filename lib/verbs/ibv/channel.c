/* SPDX-License-Identifier: BSD-3-Clause */
/* Completion channels: arming a CQ, and the events that follow. */
#include <fcntl.h>
#include <stdlib.h>

#include "verbs/engine/lock.h"
#include "verbs/ibv/objects.h"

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
	struct channel *channel = runtime_alloc(sizeof(*channel));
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

static void end_overdue(struct cq *cq)
{
	if (cq->is_overdue)
		LIST_REMOVE(cq, overdue_link);
	cq->is_overdue = false;
}

void channel_detach(struct cq *cq)
{
	end_overdue(cq);
	if (cq->pending_events != 0)
		event_queue_remove(queue_of(cq->ibv.channel), &cq->event);
	cq->ibv.channel->refcnt--;
	cq->ibv.channel = NULL;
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

int channel_arm(struct ibv_cq *ibv, int solicited_only)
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
	acks_owe(&cq->object.acks);
	runtime_leave();
	*result = &cq->ibv;
	*cq_context = cq->ibv.cq_context;
	return 0;
}

void ibv_ack_cq_events(struct ibv_cq *cq, unsigned int events)
{
	acks_settle(&((struct cq *)cq)->object.acks, events);
}
