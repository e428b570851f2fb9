/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Events that wait for the program, behind a descriptor that is readable while there are any. The
 * program may poll it, and make it non-blocking. The child of a fork has each queue empty.
 */
#pragma once

#include <stdbool.h>
#include <sys/queue.h>

/* To be embedded. */
struct event {
	TAILQ_ENTRY(event) link;
};

struct event_queue {
	int descriptor;
	TAILQ_HEAD(, event) events;
	LIST_ENTRY(event_queue) link;
};

/* Neither holds the engine, or needs the device to run. Close an empty one. */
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

/* In the child of a fork. */
void event_queues_disown(void);
