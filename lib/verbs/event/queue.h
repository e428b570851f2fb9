/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Events that wait for the program, behind a descriptor that is readable while there are any. The
 * program may poll the descriptor, and make it non-blocking. A fork's child has every queue empty.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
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
	bool borrows_descriptor;
	struct device_ref ref;
	uint64_t context_serial; /* of a completion channel's context, and otherwise 0 */
	TAILQ_HEAD(, event) events;
	LIST_ENTRY(event_queue) link;

	/* Where the descriptor is an event FIFO of the local link, and not an eventfd. */
	struct {
		uint32_t id;		 /* 0: an eventfd */
		unsigned int generation; /* of the device, whose link knows `id` */
		unsigned int tokens;	 /* one for each event, written or not */
		unsigned int unwritten;	 /* for lack of room */
		bool lacked_token;	 /* at the last repair, and no event has been taken since */
	} fifo;
};

/* A FIFO has room for twice this many tokens: those of peers, and our own. */
#define EVENT_QUEUE_MAX_PEER_TOKENS 2048

#define EVENT_RESERVE_SIZE 16

/* Events of one size, allocated ahead, since a program would wait for ever for a lost event. */
struct event_reserve {
	unsigned int count;
	void *spares[EVENT_RESERVE_SIZE];
};

/* An open queue does not start the device, but keeps it running. Close only an empty queue. */
int event_queue_open(struct event_queue *queue, struct verbs_device *dev);
/* The same, but it starts a local device, whose peers can then write tokens to the descriptor. */
int event_queue_open_for_peers(struct event_queue *queue, struct verbs_device *dev);
/* A queue of another device, behind the descriptor of `first`. Close it before `first`. */
void event_queue_open_beside(struct event_queue *queue, struct verbs_device *dev,
			     const struct event_queue *first);
void event_queue_close(struct event_queue *queue);

/*
 * Waits as read(2) does: it can give -EAGAIN and -EINTR, and is a cancellation point. On success it
 * has removed the event and entered the device, and the caller must call device_leave.
 */
int event_queue_wait(struct event_queue *queue, struct event **event);
/* The waiting alone. The caller then takes the engine lock, and calls event_queue_pop. */
int event_queue_take_token(struct event_queue *queue);

/* Call the rest with the engine lock. */

/* The id by which peers write tokens, or 0 if they can't. */
uint32_t event_queue_fifo_id(const struct event_queue *queue);
/* Returns NULL if the token's event was withdrawn, or has not been added yet. */
struct event *event_queue_pop(struct event_queue *queue);
/* For an event whose token a peer writes. */
void event_queue_add_without_token(struct event_queue *queue, struct event *event);
void event_queue_add(struct event_queue *queue, struct event *event);
void event_queue_remove(struct event_queue *queue, struct event *event);
/* Fails if a thread in event_queue_wait has been woken for the event, and is about to remove it. */
bool event_queue_try_remove(struct event_queue *queue, struct event *event);

void event_reserve_fill(struct verbs_device *dev, struct event_reserve *reserve, size_t size);
/* Returns zeroed memory for free(), or NULL once allocations have failed for the whole reserve. */
void *event_reserve_alloc(struct verbs_device *dev, struct event_reserve *reserve, size_t size);

/* Call it periodically. Writes the tokens of peers that stopped or died before they had done so. */
void event_queues_repair(struct verbs_device *dev);
/* Forgets descriptors that the program has closed, so that no event goes to one of its files. */
void event_queues_forget_closed(struct verbs_device *dev);
void event_queues_atfork_child(struct verbs_device *dev);
/* Drops all events, because their objects are disassociated. The descriptors stay as they are. */
void event_queues_empty(struct verbs_device *dev);
