/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Events that wait for the program, behind a descriptor that is readable while there are any. The
 * program may poll the descriptor, and make it non-blocking. A fork's child has every queue empty.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/queue.h>

#include "verbs/device/ref.h"

struct verbs_device;

/* Each kind of event embeds this. */
struct event {
	TAILQ_ENTRY(event) link;
};

struct event_queue {
	struct verbs_device *dev;
	int descriptor;
	struct device_ref ref;
	TAILQ_HEAD(, event) events;
	LIST_ENTRY(event_queue) link;
};

#define EVENT_RESERVE_SIZE 16

/* Events of one size, allocated ahead, since a program would wait for ever for a lost event. */
struct event_reserve {
	unsigned int count;
	void *spares[EVENT_RESERVE_SIZE];
};

/* An open queue does not start the device, but keeps it running. Close only an empty queue. */
int event_queue_open(struct event_queue *queue, struct verbs_device *dev);
void event_queue_close(struct event_queue *queue);

/*
 * Waits as read(2) does: it can give -EAGAIN and -EINTR, and is a cancellation point. On success it
 * has removed the event and entered the device, and the caller must call device_leave.
 */
int event_queue_wait(struct event_queue *queue, struct event **event);

/* Call the rest with the engine lock. */

void event_queue_add(struct event_queue *queue, struct event *event);
void event_queue_remove(struct event_queue *queue, struct event *event);
/* Fails if a thread in event_queue_wait has been woken for the event, and is about to remove it. */
bool event_queue_try_remove(struct event_queue *queue, struct event *event);

void event_reserve_fill(struct verbs_device *dev, struct event_reserve *reserve, size_t size);
/* Returns zeroed memory for free(), or NULL once allocations have failed for the whole reserve. */
void *event_reserve_alloc(struct verbs_device *dev, struct event_reserve *reserve, size_t size);

/* Forgets descriptors that the program has closed, so that no event goes to one of its files. */
void event_queues_forget_closed(struct verbs_device *dev);
void event_queues_atfork_child(struct verbs_device *dev);
/* Drops all events, because their objects are disassociated. The descriptors stay as they are. */
void event_queues_empty(struct verbs_device *dev);
