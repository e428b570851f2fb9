/* SPDX-License-Identifier: BSD-3-Clause */
/* Event channels: queueing events, acknowledging them, and moving an id to another channel. */
#include <stdatomic.h>
#include <stdlib.h>

#include "verbs/cm/cma.h"

struct rdma_event_channel *rdma_create_event_channel(void)
{
	struct verbs_device *dev = device_list_get();
	struct cma_channel *channel;
	int error;

	if (dev == NULL)
		return NULL;
	channel = device_calloc(dev, sizeof(*channel));
	if (channel == NULL)
		return NULL;
	error = event_queue_open(&channel->queue, dev);
	if (error != 0) {
		free(channel);
		return fail_with_null(error);
	}
	channel->public.fd = channel->queue.descriptor;
	channel->refs = 1;
	return &channel->public;
}

void cma_channel_get(struct cma_channel *channel)
{
	channel->refs++;
}

void cma_channel_put(struct cma_channel *channel)
{
	/* A closed channel is freed late, since a thread of rping may be about to wait on it. */
	static struct cma_channel *_Atomic last_closed;

	if (--channel->refs != 0)
		return;
	event_queue_close(&channel->queue);
	free(atomic_exchange(&last_closed, channel));
}

/* As on Linux, the ids that are left lose their ports and connections. */
void rdma_destroy_event_channel(struct rdma_event_channel *public)
{
	struct cma_channel *channel = cma_channel_of(public);
	struct verbs_device *dev = channel->queue.dev;
	struct cma_id *id;

	if (channel->refs > 1) {
		device_enter(dev);
		LIST_FOREACH (id, &dev->cma.active_ids, active_link)
			if (id->public.channel == public)
				cma_id_close(id);
		device_leave(dev);
	}
	cma_channel_put(channel);
}

static struct event_queue *queue_of(const struct cma_id *id)
{
	return &cma_channel_of(id->public.channel)->queue;
}

struct cma_event *cma_queue_event(struct cma_id *id, enum rdma_cm_event_type type, int status)
{
	struct verbs_device *dev = id->dev;
	struct cma_event *event = event_reserve_alloc(dev, &dev->cma.event_reserve, sizeof(*event));

	if (event == NULL)
		return NULL;
	event->public.id = &id->public;
	event->public.event = type;
	event->public.status = status;
	TAILQ_INSERT_TAIL(&id->events, event, id_link);
	event_queue_add(queue_of(id), &event->queued);
	return event;
}

void cma_dequeue_event(struct cma_event *event)
{
	struct cma_id *id = cma_id_of(event->public.id);

	TAILQ_REMOVE(&id->events, event, id_link);
	event_queue_remove(queue_of(id), &event->queued);
}

void cma_expect_ack(struct cma_event *event, struct cma_id *id)
{
	event->acked_on = id;
	unacked_add(&id->unacked);
}

int rdma_ack_cm_event(struct rdma_cm_event *public)
{
	struct cma_event *event = (struct cma_event *)public;

	if (event == NULL)
		return fail_with_minus_one(-EINVAL);
	unacked_ack(&event->acked_on->unacked, 1);
	free(event);
	return 0;
}

void cma_ack_kept_event(struct cma_id *id)
{
	if (id->public.event != NULL)
		rdma_ack_cm_event(id->public.event);
	id->public.event = NULL;
}

static void move_id(struct cma_id *id, struct cma_channel *to)
{
	struct cma_channel *from = cma_channel_of(id->public.channel);
	struct cma_event *event;

	TAILQ_FOREACH (event, &id->events, id_link) {
		event_queue_remove(&from->queue, &event->queued);
		event_queue_add(&to->queue, &event->queued);
	}
	id->public.channel = &to->public;
	cma_channel_get(to);
	cma_channel_put(from);
}

static int migrate(struct cma_id *id, struct cma_channel *to, bool synchronous)
{
	struct cma_channel *from = cma_channel_of(id->public.channel);
	struct cma_id *request;
	int error = cma_enter(id);

	if (error != 0)
		return error;
	/* This reference keeps the old channel from closing before the device is left. */
	cma_channel_get(from);
	move_id(id, to);
	TAILQ_FOREACH (request, &id->requests, request_link)
		move_id(request, to);
	id->is_synchronous = synchronous;
	device_leave(id->dev);
	cma_channel_put(from);
	cma_ack_kept_event(id);
	return 0;
}

int rdma_migrate_id(struct rdma_cm_id *public, struct rdma_event_channel *channel)
{
	struct cma_id *id = cma_id_of(public);
	bool is_synchronous = channel == NULL;
	int error;

	if (is_synchronous) {
		if (id->is_synchronous)
			return fail_with_minus_one(-EINVAL);
		channel = rdma_create_event_channel();
		if (channel == NULL)
			return -1;
	}
	error = migrate(id, cma_channel_of(channel), is_synchronous);
	/* A private channel lives on the id's reference alone. */
	if (is_synchronous)
		cma_channel_put(cma_channel_of(channel));
	/* After this wait, no thread still works on an event from the old channel. */
	if (error == 0)
		unacked_wait(&id->unacked);
	return fail_with_minus_one(error);
}
