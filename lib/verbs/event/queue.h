/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Events that wait for the program, behind a descriptor that is readable while there are any. The
 * program may poll it, and make it non-blocking. The child of a fork has each queue empty.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/queue.h>

#include "verbs/device/device.h"

/* To be embedded. */
struct event {
	TAILQ_ENTRY(event) link;
};

struct event_queue {
	int descriptor;
	struct runtime_ref ref;
	TAILQ_HEAD(, event) events;
	LIST_ENTRY(event_queue) link;
};

#define EVENT_RESERVE 16

/* Events that are allocated ahead, since a program would wait for ever for one that is lost. */
struct event_reserve {
	size_t size; /* of each */
	unsigned int count;
	void *spares[EVENT_RESERVE];
};

/* Neither holds the engine, or starts the device, but that stays running. Close an empty one. */
int event_queue_open(struct event_queue *queue);
void event_queue_close(struct event_queue *queue);

/*
 * Waits as read(2) would, so it gives -EAGAIN and -EINTR, and is a cancellation point. On success
 * it returns holding the engine, with the event out of the queue.
 */
int event_queue_take(struct event_queue *queue, struct event **event);

/* These are for the engine's holder. */

void event_queue_add(struct event_queue *queue, struct event *event);
void event_queue_remove(struct event_queue *queue, struct event *event);
/* The same, unless a reader has its token, and is on its way to the event. */
bool event_queue_try_remove(struct event_queue *queue, struct event *event);
void event_reserve_fill(struct event_reserve *reserve);
/* Zeros for free(). NULL once memory has been short for longer than the reserve lasts. */
void *event_reserve_take(struct event_reserve *reserve);

/* Forgets the descriptors that the program has closed, so that nothing is written to its own. */
void event_queues_check(void);
/* In the child of a fork. */
void event_queues_atfork_child(void);
/* Drops the events, whose objects have been left behind, and not their tokens. */
void event_queues_empty(void);
