/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A switch's port: one queue, which drains at a rate, marks by its depth, and drops when it is
 * full.
 *
 * The engines and processes of a device share only one word, `free_at`: the time at which the port
 * will have sent all that it has accepted. How far that lies ahead gives the queue's depth. An
 * engine accepts a frame by moving the word on by the frame's time on the wire, and keeps a copy of
 * the frame until then. So an engine that stops or dies holds up no other.
 *
 * bottleneck.c is the queue. bottleneck_link.c puts it behind a link's queue, as a queue of its
 * own.
 */
#pragma once

#include <sys/queue.h>

#include "link/bottleneck_settings.h"
#include "uroce_link.h"

/* A frame takes this many more bytes on a wire: the preamble, the FCS and the gap. */
#define BOTTLENECK_FRAMING 24

struct bottleneck_frame {
	STAILQ_ENTRY(bottleneck_frame) next;
	uint64_t due_ns; /* when its last bit has left the port */
	uint32_t length;
	uint32_t mark; /* as in struct uroce_frame */
	uint8_t data[];
};

STAILQ_HEAD(bottleneck_frames, bottleneck_frame);

/* One engine's part of the port. Only the engine's owner uses it. */
struct bottleneck {
	/* It counts in `base.slab`. The other two are needed only for the operations of `base`. */
	struct uroce_link_queue base;
	struct uroce_link_queue *inner;
	const struct uroce_clock *clock;

	const struct uroce_allocator *allocator;
	struct bottleneck_settings settings;
	_Atomic uint64_t *free_at;
	uint64_t seed;
	uint64_t throws;
	uint64_t marked_ns;		 /* when it last chose a frame for a mark; 0: never */
	struct bottleneck_frames frames; /* the oldest first */
	uint64_t held_bytes;
	uint64_t accepted; /* frames so far */
	uint64_t departed; /* of those, the ones that are no longer in `frames` */
};

/* `bottleneck` must be zeroed first. It starts off. */
void bottleneck_init(struct bottleneck *bottleneck, const struct uroce_allocator *allocator,
		     uint64_t seed);
/*
 * Applies new settings, with a new `free_at`. The frames that wait join the new queue, or are due
 * at once if it is off.
 */
void bottleneck_configure(struct bottleneck *bottleneck, struct bottleneck_settings settings,
			  _Atomic uint64_t *free_at, uint64_t now);
/* Frees the frames that wait, and returns how many of them this process would have counted. */
unsigned int bottleneck_discard(struct bottleneck *bottleneck);

/* The bytes that wait at the whole port, with their framing. `settings` are resolved. */
uint64_t bottleneck_depth(const struct bottleneck_settings *settings, uint64_t free_at,
			  uint64_t now);
/*
 * Keeps a copy of the frame. The port makes up for as much as `catch_up_ns` of idle time.
 * -ENOBUFS: the queue is full. The caller counts a frame that fails.
 */
int bottleneck_enqueue(struct bottleneck *bottleneck, const struct uroce_frame *frame, uint64_t now,
		       uint64_t catch_up_ns);
/* Takes out the next frame if it is due, and perhaps marks it. The caller frees it. */
struct bottleneck_frame *bottleneck_dequeue(struct bottleneck *bottleneck, uint64_t now);

static inline bool bottleneck_is_empty(const struct bottleneck *bottleneck)
{
	return STAILQ_EMPTY(&bottleneck->frames);
}

/* bottleneck_link.c */

extern const struct uroce_link_queue_ops bottleneck_queue_ops;

/* How long it is until a frame is due; UINT64_MAX if none waits. */
uint64_t bottleneck_wait_ns(const struct bottleneck *bottleneck);
/* Releases frames of which some may be from any engine's bottleneck, and the rest from `link`. */
void bottleneck_release(const struct bottleneck *bottleneck, struct uroce_link_queue *link,
			const struct uroce_frame *frames, unsigned int count);
