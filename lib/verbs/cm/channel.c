/* SPDX-License-Identifier: BSD-3-Clause */
/* Event channels: opening and closing them, waiting on them, and moving an id to another. */
#include <stdatomic.h>
#include <stdlib.h>

#include "base/cancel.h"
#include "base/marked_fd.h"
#include "verbs/cm/cma.h"

int ucma_open(void)
{
	UNCANCELLABLE;
	struct verbs_device *first = device_list_get();
	struct cma_channel *channel;
	int error;

	if (first == NULL)
		return -errno;
	channel = device_calloc(first,
				sizeof(*channel) + device_list_count() * sizeof(*channel->queues));
	if (channel == NULL)
		return -ENOMEM;
	error = event_queue_open(channel->queues, first);
	if (error != 0) {
		free(channel);
		return error;
	}
	for (struct verbs_device *dev = first->next; dev != NULL; dev = dev->next)
		event_queue_open_beside(&channel->queues[dev->index], dev, channel->queues);
	channel->queue_count = device_list_count();
	channel->refs = 1;
	error = cma_descriptor_add(channel->queues->descriptor, channel);
	if (error == 0)
		return channel->queues->descriptor;
	cma_channel_put(channel);
	return device_count_error(first, error);
}

void cma_channel_put(struct cma_channel *channel)
{
	if (--channel->refs != 0)
		return;
	for (unsigned int i = channel->queue_count; i-- != 0;)
		event_queue_close(&channel->queues[i]);
	free(channel);
}

bool ucma_is_open(int descriptor)
{
	struct cma_channel *channel = cma_descriptor_get(descriptor);

	if (channel != NULL)
		cma_channel_put(channel);
	return channel != NULL;
}

bool ucma_close(int descriptor)
{
	UNCANCELLABLE;
	struct cma_channel *channel = cma_descriptor_remove(descriptor);
	uint32_t handle = 0;
	bool is_ours;

	if (channel == NULL)
		return false;
	/* The program may have closed it behind librdmacm's back, and reused the number. */
	is_ours = fd_is_marked(descriptor);
	while (channel->refs > 1) {
		struct cma_id *id = cma_handle_get_next(channel, &handle);

		if (id == NULL)
			break;
		cma_id_destroy(id);
		cma_id_put(id);
	}
	cma_channel_put(channel);
	return is_ours;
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

void cma_channel_add(struct cma_channel *channel, struct cma_event *event)
{
	channel->adds++;
	event_queue_add(&channel->queues[event->id->dev->index], &event->queued);
}

static void move_id(struct cma_id *id, struct cma_channel *to)
{
	struct cma_channel *from = id->channel;
	struct cma_event *event;

	TAILQ_FOREACH (event, &id->events, id_link) {
		event_queue_remove(cma_queue_of(id), &event->queued);
		cma_channel_add(to, event);
	}
	to->refs++;
	id->channel = to;
	cma_channel_put(from);
}

static int migrate(struct cma_id *id, struct cma_channel *to)
{
	struct cma_channel *from;
	struct cma_id *request;
	int error = cma_enter(id);

	if (error != 0)
		return error;
	/* This reference keeps the old channel from closing before the device is left. */
	from = id->channel;
	from->refs++;
	move_id(id, to);
	TAILQ_FOREACH (request, &id->requests, request_link)
		move_id(request, to);
	device_leave(id->dev);
	cma_channel_put(from);
	return 0;
}

int cma_migrate_id(struct cma_command *command)
{
	int error = migrate(command->id, command->channel);

	for (struct cma_id *hidden = command->id->next_hidden; hidden != NULL && error == 0;
	     hidden = hidden->next_hidden)
		error = migrate(hidden, command->channel);
	command->out.events_reported = command->id->events_reported;
	return error;
}
