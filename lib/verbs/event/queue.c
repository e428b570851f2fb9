/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The descriptor is a semaphore with a token for each event. A thread takes a token before it
 * holds the engine, so it may find its event withdrawn; then it waits again.
 */
#include "verbs/event/queue.h"

#include <errno.h>
#include <fcntl.h>
#include <stddef.h>
#include <sys/eventfd.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/cancel.h"
#include "verbs/event/marked_eventfd.h"
#include "verbs/engine/progress.h"

static LIST_HEAD(, event_queue) queues;

int event_queue_open(struct event_queue *queue)
{
	struct event_queue *other;

	queue->descriptor = marked_eventfd_open();
	if (queue->descriptor < 0)
		return runtime_note_error(-errno);
	TAILQ_INIT(&queue->events);
	runtime_hold();
	/* The program has closed an older queue's descriptor, if this one has its number. */
	LIST_FOREACH (other, &queues, link)
		if (other->descriptor == queue->descriptor)
			other->descriptor = -1;
	LIST_INSERT_HEAD(&queues, queue, link);
	runtime_get(&queue->ref);
	runtime_leave();
	return 0;
}

void event_queue_close(struct event_queue *queue)
{
	runtime_hold();
	LIST_REMOVE(queue, link);
	if (marked_eventfd_is_open(queue->descriptor))
		close(queue->descriptor);
	runtime_put(&queue->ref);
	runtime_leave();
}

int event_queue_take(struct event_queue *queue, struct event **event)
{
	for (;;) {
		if (eventfd_read(queue->descriptor, &(eventfd_t){0}) != 0)
			return -errno;
		runtime_hold();
		*event = TAILQ_FIRST(&queue->events);
		if (*event != NULL) {
			TAILQ_REMOVE(&queue->events, *event, link);
			return 0;
		}
		runtime_leave();
	}
}

void event_queue_add(struct event_queue *queue, struct event *event)
{
	UNCANCELLABLE;

	TAILQ_INSERT_TAIL(&queue->events, event, link);
	eventfd_write(queue->descriptor, 1);
	/* Our thread should now leave the CPU and the engine to the program. */
	progress.calls++;
}

/* False if readers have taken all tokens. */
static bool take_token(const struct event_queue *queue)
{
	eventfd_t token;

	return preadv2(queue->descriptor, &(struct iovec){&token, sizeof(token)}, 1, -1,
		       RWF_NOWAIT) >= 0 ||
	       errno != EAGAIN;
}

void event_queue_remove(struct event_queue *queue, struct event *event)
{
	TAILQ_REMOVE(&queue->events, event, link);
	take_token(queue);
}

bool event_queue_try_remove(struct event_queue *queue, struct event *event)
{
	if (!take_token(queue))
		return false;
	TAILQ_REMOVE(&queue->events, event, link);
	return true;
}

void event_reserve_fill(struct event_reserve *reserve)
{
	while (reserve->count < EVENT_RESERVE &&
	       (reserve->spares[reserve->count] = runtime_alloc(reserve->size)) != NULL)
		reserve->count++;
}

void *event_reserve_take(struct event_reserve *reserve)
{
	event_reserve_fill(reserve);
	return reserve->count != 0 ? reserve->spares[--reserve->count] : NULL;
}

void event_queues_check(void)
{
	struct event_queue *queue;

	LIST_FOREACH (queue, &queues, link)
		if (!marked_eventfd_is_open(queue->descriptor))
			queue->descriptor = -1;
}

/* The descriptor keeps its number and its flags, but is no longer the parent's too. */
void event_queues_atfork_child(void)
{
	struct event_queue *queue;

	event_queues_check();
	LIST_FOREACH (queue, &queues, link) {
		int fresh = marked_eventfd_open();

		fcntl(fresh, F_SETFL, fcntl(queue->descriptor, F_GETFL));
		dup3(fresh, queue->descriptor, O_CLOEXEC);
		close(fresh);
	}
}

void event_queues_empty(void)
{
	struct event_queue *queue;

	LIST_FOREACH (queue, &queues, link)
		TAILQ_INIT(&queue->events);
}
