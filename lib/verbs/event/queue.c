/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The descriptor has one token for each event: it is an eventfd semaphore, or a FIFO with a byte
 * for each. A reader takes a token before it has the lock, so it may find that its event was
 * withdrawn. It then waits again.
 */
#include "verbs/event/queue.h"

#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/cancel.h"
#include "base/marked_fd.h"
#include "verbs/device/device.h"

/* The caller has entered the device. */
static void add_queue(struct event_queue *queue, struct verbs_device *dev, int descriptor)
{
	struct event_queue *other;

	queue->dev = dev;
	queue->descriptor = descriptor;
	TAILQ_INIT(&queue->events);
	/* If an older queue has the same number, the program has closed that queue's descriptor. */
	LIST_FOREACH (other, &dev->event_queues, link)
		if (other->descriptor == queue->descriptor)
			other->descriptor = -1;
	LIST_INSERT_HEAD(&dev->event_queues, queue, link);
	device_get(dev, &queue->ref);
}

int event_queue_open(struct event_queue *queue, struct verbs_device *dev)
{
	int descriptor = marked_eventfd_open();

	if (descriptor < 0)
		return device_count_error(dev, -errno);
	device_enter(dev);
	add_queue(queue, dev, descriptor);
	device_leave(dev);
	return 0;
}

void event_queue_open_beside(struct event_queue *queue, struct verbs_device *dev,
			     const struct event_queue *first)
{
	device_enter(dev);
	add_queue(queue, dev, first->descriptor);
	queue->borrows_descriptor = true;
	device_leave(dev);
}

int event_queue_open_for_peers(struct event_queue *queue, struct verbs_device *dev)
{
	uint32_t id;
	int result;

	if (dev->config.driver->needs_eal)
		return event_queue_open(queue, dev);
	result = device_start_and_enter(dev);
	if (result != 0)
		return result;
	result = fd_mark(uroce_local_create_event_fifo(dev->links.local, &id));
	if (result >= 0) {
		add_queue(queue, dev, result);
		queue->fifo.id = id;
		queue->fifo.generation = dev->generation;
		result = 0;
	} else {
		/* On a full disk, the progress thread passes the events on. */
		result = event_queue_open(queue, dev);
	}
	device_leave(dev);
	return result;
}

uint32_t event_queue_fifo_id(const struct event_queue *queue)
{
	return queue->fifo.generation == queue->dev->generation ? queue->fifo.id : 0;
}

void event_queue_close(struct event_queue *queue)
{
	struct verbs_device *dev = queue->dev;

	device_enter(dev);
	LIST_REMOVE(queue, link);
	if (event_queue_fifo_id(queue) != 0)
		uroce_local_remove_event_fifo(dev->links.local, queue->fifo.id);
	if (!queue->borrows_descriptor && fd_is_marked(queue->descriptor))
		close(queue->descriptor);
	device_put(dev, &queue->ref);
	device_leave(dev);
}

static size_t token_size(const struct event_queue *queue)
{
	return queue->fifo.id != 0 ? 1 : sizeof(eventfd_t);
}

static void write_token(const struct event_queue *queue)
{
	UNCANCELLABLE;
	ssize_t written = write(queue->descriptor, &(eventfd_t){1}, token_size(queue));

	/* It fails only if the program has closed the descriptor. */
	(void)written;
}

int event_queue_take_token(struct event_queue *queue)
{
	return read(queue->descriptor, &(eventfd_t){0}, token_size(queue)) > 0 ? 0 : -errno;
}

static void unlink_event(struct event_queue *queue, struct event *event)
{
	TAILQ_REMOVE(&queue->events, event, link);
	queue->fifo.tokens--;
	queue->fifo.lacked_token = false;
}

struct event *event_queue_pop(struct event_queue *queue)
{
	struct event *event = TAILQ_FIRST(&queue->events);

	if (event == NULL)
		return NULL;
	unlink_event(queue, event);
	if (queue->fifo.unwritten != 0) {
		queue->fifo.unwritten--;
		write_token(queue);
	}
	return event;
}

int event_queue_wait(struct event_queue *queue, struct event **event)
{
	for (;;) {
		int error = event_queue_take_token(queue);

		if (error != 0)
			return error;
		device_enter(queue->dev);
		*event = event_queue_pop(queue);
		if (*event != NULL)
			return 0;
		device_leave(queue->dev);
	}
}

void event_queue_add_without_token(struct event_queue *queue, struct event *event)
{
	TAILQ_INSERT_TAIL(&queue->events, event, link);
	queue->fifo.tokens++;
	/* The program will wake now, so the progress thread should leave it the CPU and lock. */
	if (queue->dev->engine != NULL)
		progress_count_call(&queue->dev->progress);
}

void event_queue_add(struct event_queue *queue, struct event *event)
{
	event_queue_add_without_token(queue, event);
	/* A write to a full FIFO would block, with the lock held. */
	if (queue->fifo.id != 0 &&
	    queue->fifo.tokens - queue->fifo.unwritten > EVENT_QUEUE_MAX_PEER_TOKENS)
		queue->fifo.unwritten++;
	else
		write_token(queue);
}

/* Returns false if readers have taken all tokens. */
static bool consume_token(struct event_queue *queue)
{
	eventfd_t token;
	const struct iovec buffer = {&token, token_size(queue)};
	bool has_read;
	int fifo;

	if (queue->fifo.unwritten != 0) {
		queue->fifo.unwritten--;
		return true;
	}
	if (event_queue_fifo_id(queue) == 0)
		return preadv2(queue->descriptor, &buffer, 1, -1, RWF_NOWAIT) >= 0 ||
		       errno != EAGAIN;
	/* A FIFO has no RWF_NOWAIT, and the descriptor's flags are the program's. */
	fifo = uroce_local_open_event_fifo(queue->dev->links.local, queue->fifo.id);
	if (fifo < 0)
		return false;
	has_read = readv(fifo, &buffer, 1) > 0;
	close(fifo);
	return has_read;
}

void event_queue_remove(struct event_queue *queue, struct event *event)
{
	consume_token(queue);
	unlink_event(queue, event);
}

bool event_queue_try_remove(struct event_queue *queue, struct event *event)
{
	if (!consume_token(queue))
		return false;
	unlink_event(queue, event);
	return true;
}

void event_queues_repair(struct verbs_device *dev)
{
	struct event_queue *queue;

	LIST_FOREACH (queue, &dev->event_queues, link) {
		bool is_empty;
		int bytes;

		if (event_queue_fifo_id(queue) == 0 || TAILQ_EMPTY(&queue->events))
			continue;
		is_empty = fd_is_marked(queue->descriptor) &&
			   ioctl(queue->descriptor, FIONREAD, &bytes) == 0 && bytes == 0;
		/* The first time, a reader may have the token and be waiting for the lock. */
		if (is_empty && queue->fifo.lacked_token)
			write_token(queue);
		queue->fifo.lacked_token = is_empty && !queue->fifo.lacked_token;
	}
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
		if (!fd_is_marked(queue->descriptor))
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
		queue->fifo.id = 0;
	}
}

void event_queues_empty(struct verbs_device *dev)
{
	struct event_queue *queue;

	LIST_FOREACH (queue, &dev->event_queues, link) {
		TAILQ_INIT(&queue->events);
		queue->fifo.tokens = 0;
		queue->fifo.unwritten = 0;
	}
}
