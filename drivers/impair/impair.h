/* SPDX-License-Identifier: BSD-3-Clause */
/* The state of the impairing link, and what the driver's files call in each other. */
#pragma once

#include <pthread.h>
#include <sys/queue.h>

#include "link/wrapper.h"
#include "uroce_impair.h"
#include "wire/roce.h"

/* The most reservations between two flushes. Beyond that, `reserve` reports back-pressure. */
#define MAX_PLANS 1024
/* The payload, and room for all headers and the ICRC. */
#define MAX_ROCE_FRAME (ROCE_MAX_MTU + 128)
/* Room for the lost frames between two flushes, in frames of the greatest length. */
#define MAX_LOST_FRAMES 16

/* What happens to a frame: a bit for each enum uroce_impairment, and some more. */
enum fate {
	FATE_LOST = 1 << UROCE_IMPAIR_LOSS,
	FATE_DUPLICATED = 1 << UROCE_IMPAIR_DUP,
	FATE_REORDERED = 1 << UROCE_IMPAIR_REORDER,
	FATE_CORRUPTED = 1 << UROCE_IMPAIR_CORRUPT,
	FATE_MARKED = 1 << UROCE_IMPAIR_ECN,
	FATE_DELAYED = 1 << UROCE_IMPAIRMENTS,
	FATE_NUMBERED = FATE_DELAYED << 1,   /* the settings apply, so the frame is numbered */
	FATE_UNDECIDED = FATE_NUMBERED << 1, /* it depends on what the frame will contain */
};

/* Which frames the settings apply to. */
struct filter {
	uint32_t qpn;
	struct uroce_addr to;
	uint32_t op;
	uint32_t nth;
	uint64_t *count;
	bool skips_uplink;
};

/* The seed and the probabilities, in the form in which one queue uses them. */
struct dice {
	uint64_t key;
	uint64_t thresholds[UROCE_IMPAIRMENTS];
};

struct delayed_frame {
	STAILQ_ENTRY(delayed_frame) next;
	uint64_t since; /* when the frame joined `in_order` */
	struct uroce_qpn_pair qpns;
	uint32_t length;
	_Alignas(RTE_CACHE_LINE_SIZE) uint8_t data[];
};

STAILQ_HEAD(delayed_frames, delayed_frame);

/*
 * The frames of one queue that wait in this driver's memory, and not in the inner link's buffers.
 */
struct delay_queue {
	uint8_t *memory; /* for UROCE_IMPAIR_MAX_DELAYED frames; NULL until the settings need it */
	uint32_t room;	 /* bytes of data in each frame */
	unsigned int ever_used; /* the frames of `memory` from this index on are untouched */
	unsigned int used;
	struct delayed_frames free_frames;
	struct delayed_frames in_order;	 /* each leaves after the delay, the oldest first */
	struct delayed_frames undelayed; /* were here only for their fate, and pass the others */
	struct delayed_frames reordered; /* waiting to be passed, the latest first */
	uint64_t reordered_since;
	bool has_procs; /* the inner link may have room for one process, and not for another */
};

/* A reservation and its fate. The frame is complete only at the flush, which applies the fate. */
struct plan {
	uint8_t *data;
	struct delayed_frame *delayed;	 /* NULL if lost, or in the inner link's buffer */
	struct delayed_frame *duplicate; /* or NULL */
	uint64_t number;
	uint32_t length;
	unsigned int fate;
};

struct impair_queue {
	struct wrapper_queue wrapped;
	unsigned int index;
	bool on;
	bool decides_at_flush;
	struct filter filter;
	uint64_t delay_ns;
	uint64_t number; /* of the next frame */
	struct dice dice;
	struct delay_queue delayed;
	uint8_t *memory; /* under the lock; sync_settings gives it to `delayed` */
	unsigned int plan_count;
	struct plan plans[MAX_PLANS];
	/*
	 * Lost frames are built here. Each needs its own room, as its ICRC may be appended later.
	 */
	uint32_t lost_bytes;
	uint8_t lost_frames[MAX_LOST_FRAMES * MAX_ROCE_FRAME];
};

struct uroce_impair {
	struct wrapper wrapper;
	struct uroce_clock clock;
	pthread_mutex_t lock; /* guards the rest, and each queue's `memory` */
	struct uroce_impair_settings settings;
	struct uroce_impair_sharing sharing;
	bool is_shared;
	/* For `nth`. Changes use them in turn, as an engine may still count for the last settings.
	 */
	uint64_t counts[2];
	unsigned int changes;
};

static inline struct impair_queue *impair_queue_of(struct uroce_link_queue *queue)
{
	return container_of(queue, struct impair_queue, wrapped.base);
}

static inline bool qpns_are_roce(struct uroce_qpn_pair qpns)
{
	return (qpns.dest_qpn | qpns.source_qpn) != 0;
}

/* Whether a filter needs a frame's contents, or must not count a frame that is later cancelled. */
static inline bool settings_decide_at_flush(const struct uroce_impair_settings *settings)
{
	return !uroce_addr_is_none(&settings->to) || settings->op != 0 || settings->nth != 0;
}

/* filter.c */
bool filter_takes_qps(const struct filter *filter, struct uroce_qpn_pair qpns);
bool filter_takes_peer(const struct filter *filter, const struct uroce_frame *frame);
/* For a frame that passed filter_takes_qps. Call it once, since it counts the frame for `nth`. */
bool filter_takes_frame(const struct filter *filter, const struct uroce_frame *frame);

/* fate.c */
void dice_init(struct dice *dice, const struct uroce_impair_settings *settings, unsigned int queue);
unsigned int dice_fate(const struct dice *dice, uint64_t number);
void frame_corrupt(uint8_t *frame, uint32_t length, const struct dice *dice, uint64_t number);

/* delay_queue.c */
void delay_queue_init(struct delay_queue *queue, uint32_t room, bool has_procs);
size_t delay_queue_memory_size(const struct delay_queue *queue);
/* The caller has checked that `used` is below UROCE_IMPAIR_MAX_DELAYED. */
struct delayed_frame *delay_queue_alloc(struct delay_queue *queue, struct uroce_qpn_pair qpns,
					uint32_t length);
void delay_queue_free(struct delay_queue *queue, struct delayed_frame *frame);
void delay_queue_append(struct delay_queue *queue, struct delayed_frame *frame, uint64_t now);
void delay_queue_append_undelayed(struct delay_queue *queue, struct delayed_frame *frame);
void delay_queue_reorder(struct delay_queue *queue, struct delayed_frame *frame, uint64_t now);
/* Moves the reordered frames to the end of `in_order`. */
void delay_queue_end_reordering(struct delay_queue *queue, uint64_t now);
/* Sends the frames that are due, and flushes `inner`. */
struct uroce_flush_result delay_queue_flush(struct delay_queue *queue,
					    struct uroce_link_queue *inner, uint64_t now,
					    uint64_t delay_ns);

/* queue.c */
extern const struct uroce_link_queue_ops impair_queue_ops;
