/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The descriptor is an eventfd semaphore with one token for each event. A reader takes a token
 * before it has the lock, so it may find that its event was withdrawn. It then waits again.
 */
#include "verbs/event/queue.h"

#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/cancel.h"
#include "verbs/device/device.h"
#include "verbs/event/marked_eventfd.h"

int event_queue_open(struct event_queue *queue, struct verbs_device *dev)
{
	struct event_queue *other;

	queue->dev = dev;
	queue->descriptor = marked_eventfd_open();
	if (queue->descriptor < 0)
		return device_count_error(dev, -errno);
	TAILQ_INIT(&queue->events);
	device_enter(dev);
	/* If an older queue has the same number, the program has closed that queue's descriptor. */
	LIST_FOREACH (other, &dev->event_queues, link)
		if (other->descriptor == queue->descriptor)
			other->descriptor = -1;
	LIST_INSERT_HEAD(&dev->event_queues, queue, link);
	device_get(dev, &queue->ref);
	device_leave(dev);
	return 0;
}

void event_queue_close(struct event_queue *queue)
{
	struct verbs_device *dev = queue->dev;

	device_enter(dev);
	LIST_REMOVE(queue, link);
	if (marked_eventfd_is_open(queue->descriptor))
		close(queue->descriptor);
	device_put(dev, &queue->ref);
	device_leave(dev);
}

int event_queue_wait(struct event_queue *queue, struct event **event)
{
	for (;;) {
		if (eventfd_read(queue->descriptor, &(eventfd_t){0}) != 0)
			return -errno;
		device_enter(queue->dev);
		*event = TAILQ_FIRST(&queue->events);
		if (*event != NULL) {
			TAILQ_REMOVE(&queue->events, *event, link);
			return 0;
		}
		device_leave(queue->dev);
	}
}

void event_queue_add(struct event_queue *queue, struct event *event)
{
	UNCANCELLABLE;

	TAILQ_INSERT_TAIL(&queue->events, event, link);
	eventfd_write(queue->descriptor, 1);
	/* The program will wake now, so the progress thread should leave it the CPU and lock. */
	queue->dev->progress.calls++;
}

/* Returns false if readers have taken all tokens. */
static bool consume_token(const struct event_queue *queue)
{
	eventfd_t token;
	const struct iovec buffer = {&token, sizeof(token)};

	return preadv2(queue->descriptor, &buffer, 1, -1, RWF_NOWAIT) >= 0 || errno != EAGAIN;
}

void event_queue_remove(struct event_queue *queue, struct event *event)
{
	TAILQ_REMOVE(&queue->events, event, link);
	consume_token(queue);
}

bool event_queue_try_remove(struct event_queue *queue, struct event *event)
{
	if (!consume_token(queue))
		return false;
	TAILQ_REMOVE(&queue->events, event, link);
	return true;
}

void event_reserve_fill(struct verbs_device *dev, struct event_reserve *reserve, size_t size)
{
	while (reserve->count < EVENT_RESERVE_SIZE) {
		void *spare = device_calloc(dev, size);

		if (spare == NULL)
			return;
		reserve->spares[reserve->count++] = spare;
	}
}

void *event_reserve_alloc(struct verbs_device *dev, struct event_reserve *reserve, size_t size)
{
	event_reserve_fill(dev, reserve, size);
	if (reserve->count == 0)
		return NULL;
	return reserve->spares[--reserve->count];
}

void event_queues_forget_closed(struct verbs_device *dev)
{
	struct event_queue *queue;

	LIST_FOREACH (queue, &dev->event_queues, link)
		if (!marked_eventfd_is_open(queue->descriptor))
			queue->descriptor = -1;
}

/* Each descriptor keeps its number and flags, but gets an eventfd that the parent lacks. */
void event_queues_atfork_child(struct verbs_device *dev)
{
	struct event_queue *queue;

	event_queues_forget_closed(dev);
	LIST_FOREACH (queue, &dev->event_queues, link) {
		int fresh = marked_eventfd_open();

		fcntl(fresh, F_SETFL, fcntl(queue->descriptor, F_GETFL));
		dup3(fresh, queue->descriptor, O_CLOEXEC);
		close(fresh);
	}
}

void event_queues_empty(struct verbs_device *dev)
{
	struct event_queue *queue;

	LIST_FOREACH (queue, &dev->event_queues, link)
		TAILQ_INIT(&queue->events);
}
