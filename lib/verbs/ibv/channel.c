/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Completion channels: arming a CQ, and the events that follow.
 *
 * The verbs promise an event only for a completion that comes after the arming. ConnectX adapters
 * also give one for entries that are already there, and two well-known programs rely on that. So
 * arm_cq and notify_armed_nonempty each give one event more than is promised.
 */
#include <fcntl.h>
#include <stdlib.h>

#include "verbs/ibv/objects.h"

struct channel {
	struct ibv_comp_channel ibv;
	struct event_queue queue;
	LIST_HEAD(, cq) armed_nonempty; /* CQs that had entries when they were armed */
	unsigned int generation;	/* the device's, when that list was last added to */
	atomic_bool may_have_armed_nonempty;
};

static struct channel *channel_of(struct ibv_comp_channel *channel)
{
	return container_of(channel, struct channel, ibv);
}

struct ibv_comp_channel *ibv_create_comp_channel(struct ibv_context *context)
{
	struct verbs_device *dev = device_of(context);
	struct channel *channel = device_calloc(dev, sizeof(*channel));
	int error;

	if (channel == NULL)
		return NULL;
	error = event_queue_open(&channel->queue, dev);
	if (error != 0)
		return object_fail(channel, error);
	channel->ibv.context = context;
	channel->ibv.fd = channel->queue.descriptor;
	return &channel->ibv;
}

int ibv_destroy_comp_channel(struct ibv_comp_channel *channel)
{
	if (__atomic_load_n(&channel->refcnt, __ATOMIC_RELAXED) != 0)
		return fail_with_errno(-EBUSY);
	event_queue_close(&channel_of(channel)->queue);
	free(channel);
	return 0;
}

static void clear_armed_nonempty(struct cq *cq)
{
	if (cq->is_armed_nonempty)
		LIST_REMOVE(cq, armed_nonempty_link);
	cq->is_armed_nonempty = false;
}

static void set_armed_nonempty(struct cq *cq, bool solicited_only)
{
	struct channel *channel = channel_of(cq->ibv.channel);
	unsigned int generation = cq->object.dev->generation;

	/* The CQs of an earlier generation are disassociated, and may have been freed. */
	if (channel->generation != generation)
		LIST_INIT(&channel->armed_nonempty);
	channel->generation = generation;
	channel->may_have_armed_nonempty = true;
	clear_armed_nonempty(cq);
	LIST_INSERT_HEAD(&channel->armed_nonempty, cq, armed_nonempty_link);
	cq->is_armed_nonempty = true;
	cq->solicited_only = solicited_only;
	cq->last_poll = CQ_NOT_POLLED;
}

void channel_detach(struct cq *cq)
{
	clear_armed_nonempty(cq);
	if (cq->pending_events != 0)
		event_queue_remove(&channel_of(cq->ibv.channel)->queue, &cq->event);
	cq->ibv.channel->refcnt--;
	cq->ibv.channel = NULL;
}

static void queue_cq_event(void *context)
{
	struct cq *cq = context;

	cq->last_poll = CQ_NOT_POLLED;
	clear_armed_nonempty(cq);
	if (cq->pending_events++ == 0)
		event_queue_add(&channel_of(cq->ibv.channel)->queue, &cq->event);
}

/* Disarms the CQ, and queues its event without waiting for a new completion. */
static void notify_now(struct cq *cq)
{
	uroce_cq_notify(cq->core, false, NULL, NULL);
	queue_cq_event(cq);
}

static void arm_cq(struct cq *cq, bool solicited_only)
{
	uroce_cq_notify(cq->core, solicited_only, queue_cq_event, cq);
	if (!uroce_cq_has(cq->core, solicited_only))
		return;
	/*
	 * UCX polls until the CQ is empty, arms it, and does not poll again. Other programs can't
	 * tell an entry that came in between from one that came a moment later.
	 */
	if (cq->last_poll == CQ_POLLED_EMPTY)
		notify_now(cq);
	else
		set_armed_nonempty(cq, solicited_only);
}

int channel_req_notify_cq(struct ibv_cq *ibv, int solicited_only)
{
	struct cq *cq = cq_of(ibv);
	int error = object_enter(&cq->object);

	if (error != 0)
		return fail_with_errno(error);
	if (ibv->channel != NULL)
		arm_cq(cq, solicited_only);
	device_leave(cq->object.dev);
	return 0;
}

/* perftest arms, polls only once, and then blocks while entries are left in the CQ. */
static void notify_armed_nonempty(struct channel *channel)
{
	struct cq *next;

	if (channel->generation != channel->queue.dev->generation ||
	    !TAILQ_EMPTY(&channel->queue.events))
		return;
	for (struct cq *cq = LIST_FIRST(&channel->armed_nonempty); cq != NULL; cq = next) {
		next = LIST_NEXT(cq, armed_nonempty_link);
		if (!uroce_cq_has(cq->core, cq->solicited_only))
			clear_armed_nonempty(cq);
		else if (cq->last_poll == CQ_POLLED_ENTRIES &&
			 !(fcntl(channel->ibv.fd, F_GETFL) & O_NONBLOCK))
			notify_now(cq);
	}
	channel->may_have_armed_nonempty = !LIST_EMPTY(&channel->armed_nonempty);
}

int ibv_get_cq_event(struct ibv_comp_channel *ibv, struct ibv_cq **result, void **cq_context)
{
	struct channel *channel = channel_of(ibv);
	struct verbs_device *dev = channel->queue.dev;
	struct event *event;
	struct cq *cq;
	int error;

	if (channel->may_have_armed_nonempty) {
		engine_lock(&dev->lock);
		notify_armed_nonempty(channel);
		engine_unlock(&dev->lock);
	}
	error = event_queue_wait(&channel->queue, &event);
	if (error != 0)
		return fail_with_minus_one(error);
	cq = container_of(event, struct cq, event);
	if (--cq->pending_events != 0)
		event_queue_add(&channel->queue, event);
	unacked_add(&cq->object.unacked);
	device_leave(dev);
	*result = &cq->ibv;
	*cq_context = cq->ibv.cq_context;
	return 0;
}

void ibv_ack_cq_events(struct ibv_cq *cq, unsigned int events)
{
	unacked_ack(&cq_of(cq)->object.unacked, events);
}
