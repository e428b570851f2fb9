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
	channel = device_calloc(dev,
				sizeof(*channel) + device_list_count() * sizeof(*channel->queues));
	if (channel == NULL)
		return NULL;
	error = event_queue_open(channel->queues, dev);
	if (error != 0) {
		free(channel);
		return fail_with_null(error);
	}
	for (channel->queue_count = 1; (dev = dev->next) != NULL; channel->queue_count++)
		event_queue_open_beside(&channel->queues[dev->index], dev, channel->queues);
	channel->public.fd = channel->queues[0].descriptor;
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
	for (unsigned int i = channel->queue_count; i-- != 0;)
		event_queue_close(&channel->queues[i]);
	free(atomic_exchange(&last_closed, channel));
}

/* As on Linux, the ids that are left lose their ports and connections. */
void rdma_destroy_event_channel(struct rdma_event_channel *public)
{
	struct cma_channel *channel = cma_channel_of(public);

	for (unsigned int i = 0; i < channel->queue_count && channel->refs > 1; i++) {
		struct verbs_device *dev = channel->queues[i].dev;
		struct cma_id *id;

		device_enter(dev);
		LIST_FOREACH (id, &dev->cma.active_ids, active_link)
			if (id->public.channel == public)
				cma_id_close(id);
		device_leave(dev);
	}
	cma_channel_put(channel);
}

static bool pop_from_any_queue(struct cma_channel *channel, struct cma_event **event)
{
	unsigned int first = channel->pops++;

	for (unsigned int i = 0; i < channel->queue_count; i++) {
		struct event_queue *queue = &channel->queues[(first + i) % channel->queue_count];
		struct event *queued;

		device_enter(queue->dev);
		queued = event_queue_pop(queue);
		if (queued != NULL) {
			*event = container_of(queued, struct cma_event, queued);
			return true;
		}
		device_leave(queue->dev);
	}
	return false;
}

int cma_channel_wait(struct cma_channel *channel, struct cma_event **event)
{
	for (;;) {
		int error = event_queue_take_token(channel->queues);
		unsigned int adds;

		if (error != 0)
			return error;
		/* Another reader may take our event, and leave its own in a queue that we have
		 * passed. */
		do {
			adds = channel->adds;
			if (pop_from_any_queue(channel, event))
				return 0;
		} while (channel->queue_count > 1 && adds != channel->adds);
	}
}

static void add_to_channel(struct cma_channel *channel, struct cma_event *event)
{
	channel->adds++;
	event_queue_add(&channel->queues[cma_id_of(event->public.id)->dev->index], &event->queued);
}

void cma_requeue_event(struct cma_event *event)
{
	struct cma_id *id = cma_id_of(event->public.id);

	TAILQ_INSERT_TAIL(&id->events, event, id_link);
	add_to_channel(cma_channel_of(id->public.channel), event);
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
	cma_requeue_event(event);
	return event;
}

void cma_dequeue_event(struct cma_event *event)
{
	struct cma_id *id = cma_id_of(event->public.id);

	TAILQ_REMOVE(&id->events, event, id_link);
	event_queue_remove(cma_queue_of(id), &event->queued);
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
		event_queue_remove(cma_queue_of(id), &event->queued);
		add_to_channel(to, event);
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
	int error = 0;

	if (is_synchronous) {
		if (id->is_synchronous)
			return fail_with_minus_one(-EINVAL);
		channel = rdma_create_event_channel();
		if (channel == NULL)
			return -1;
	}
	for (struct cma_id *each = id; each != NULL && error == 0; each = each->next_hidden)
		error = migrate(each, cma_channel_of(channel), is_synchronous);
	/* A private channel lives on the id's reference alone. */
	if (is_synchronous)
		cma_channel_put(cma_channel_of(channel));
	/* After this wait, no thread still works on an event from the old channel. */
	for (struct cma_id *each = id; each != NULL && error == 0; each = each->next_hidden)
		unacked_wait(&each->unacked, NULL);
	return fail_with_minus_one(error);
}
