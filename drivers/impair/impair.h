/* SPDX-License-Identifier: BSD-3-Clause */
#pragma once

#include <pthread.h>
#include <sys/queue.h>

#include "link/wrapper.h"
#include "uroce_impair.h"
#include "wire/roce.h"

/* Reservations between two flushes. More meet back-pressure. */
#define MAX_PLANS 1024
#define LONGEST_ROCE_FRAME (ROCE_MAX_MTU + 128)

/* A fate has a bit for each enum uroce_impairment, and these. */
enum fate {
	FATE_LOST = 1 << UROCE_IMPAIR_LOSS,
	FATE_DUPLICATED = 1 << UROCE_IMPAIR_DUP,
	FATE_REORDERED = 1 << UROCE_IMPAIR_REORDER,
	FATE_CORRUPTED = 1 << UROCE_IMPAIR_CORRUPT,
	FATE_MARKED = 1 << UROCE_IMPAIR_ECN,
	FATE_DELAYED = 1 << UROCE_IMPAIRMENTS,
	FATE_NUMBERED = FATE_DELAYED << 1, /* the settings apply to it */
};

/* The settings, as one queue uses them. */
struct dice {
	uint64_t key;
	uint64_t thresholds[UROCE_IMPAIRMENTS];
};

struct held_frame {
	STAILQ_ENTRY(held_frame) next;
	uint64_t since;
	struct uroce_qpn_pair ends;
	uint32_t length;
	_Alignas(RTE_CACHE_LINE_SIZE) uint8_t data[];
};

STAILQ_HEAD(held_frames, held_frame);

/* The frames of one queue that are not in the inner link's buffers. */
struct hold {
	uint8_t *memory; /* for UROCE_IMPAIR_MAX_HELD frames, or NULL until one may be needed */
	uint32_t room;	 /* in each */
	unsigned int ever_used;
	unsigned int used;
	struct held_frames spare;
	struct held_frames line;  /* these leave in order, each after the delay */
	struct held_frames aside; /* these wait to be passed, the latest first */
	uint64_t aside_since;
};

/* A frame is complete only at the flush, so its fate waits until then. */
struct plan {
	uint8_t *data;
	struct held_frame *held; /* NULL if it is lost, or in the inner link's buffer */
	struct held_frame *twin;
	uint64_t number;
	uint32_t length;
	unsigned int fate;
};

struct impair_queue {
	struct wrapper_queue wrapped;
	unsigned int index;
	bool on;
	uint32_t qpn;
	uint64_t delay_ns;
	uint64_t number; /* of the next frame */
	struct dice dice;
	struct hold hold;
	uint8_t *memory; /* for the hold, which takes it with the settings; under the lock */
	unsigned int plan_count;
	struct plan plans[MAX_PLANS];
	/* Lost frames are built here. They can't share room: one may be sealed after the next. */
	uint32_t bin_used;
	uint8_t bin[16 * LONGEST_ROCE_FRAME];
};

struct uroce_impair {
	struct wrapper wrapper;
	struct uroce_clock clock;
	pthread_mutex_t lock;
	struct uroce_impair_settings settings;
};

static inline struct impair_queue *impair_queue_of(struct uroce_link_queue *queue)
{
	return container_of(queue, struct impair_queue, wrapped.base);
}

/* fate.c */
void dice_init(struct dice *dice, const struct uroce_impair_settings *settings, unsigned int queue);
unsigned int dice_fate(const struct dice *dice, uint64_t number);
void frame_corrupt(uint8_t *frame, uint32_t length, const struct dice *dice, uint64_t number);
/* False if the packet is not ECN-capable. */
bool frame_mark(uint8_t *frame);

/* hold.c */
void hold_init(struct hold *hold, uint32_t room);
size_t hold_memory_size(const struct hold *hold);
/* The caller has checked `used`. */
struct held_frame *hold_take(struct hold *hold, struct uroce_qpn_pair ends, uint32_t length);
void hold_give_back(struct hold *hold, struct held_frame *frame);
void hold_line_up(struct hold *hold, struct held_frame *frame, uint64_t now);
void hold_set_aside(struct hold *hold, struct held_frame *frame, uint64_t now);
/* The frames that were set aside join the line. */
void hold_rejoin(struct hold *hold, uint64_t now);
/* Sends what is due, and flushes `inner`. */
struct uroce_flush_result hold_flush(struct hold *hold, struct uroce_link_queue *inner,
				     uint64_t now, uint64_t delay_ns);

/* queue.c */
extern const struct uroce_link_queue_ops impair_queue_ops;
