/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A link that keeps the frames sent on it, and helpers that drive its wrappers as an engine does.
 */
#pragma once

#include "heap.h"
#include "runner.h"
#include "stats/counters.h"
#include "stats/slab.h"
#include "uroce_link.h"

#define FAKE_QUEUES 2
#define FAKE_FRAMES 16384
#define FRAME_LENGTH 128
#define QP_A ((struct uroce_qpn_pair){.dest_qpn = 9, .source_qpn = 17})
#define QP_B ((struct uroce_qpn_pair){.dest_qpn = 17, .source_qpn = 18})
#define NOT_ROCE ((struct uroce_qpn_pair){0})

struct fake_queue {
	struct uroce_link_queue base;
	unsigned int room; /* for reservations between two flushes */
	unsigned int reserved;
	unsigned int sent;
	struct uroce_frame arrival; /* if it has data, the next `receive` returns this frame */
	stats_slot slab[CNT_SLOTS];
	uint8_t frames[FAKE_FRAMES][FRAME_LENGTH];
};

extern struct fake_link {
	struct uroce_link base;
	struct uroce_link_queue *queue_list[FAKE_QUEUES];
	struct fake_queue queues[FAKE_QUEUES];
	struct heap heap;
	bool closed;
} fake;

void fake_init(void);
/* Closes the stack of links, and checks that all its memory is freed. */
void fake_close(struct uroce_link *outermost);

/* Begins a step as an engine does, with one `receive`. Returns the queue that the step uses. */
struct uroce_link_queue *begin_step(struct uroce_link *outermost, unsigned int engine);

enum frame_kind {
	FRAME_IPV6 = 1,
	FRAME_TAGGED = 2,
	FRAME_NOT_ECN_CAPABLE = 4,
};

/* Writes a RoCE frame with `id` as its source MAC. Returns the offset of its IP header. */
unsigned int frame_write(uint8_t *frame, uint32_t id, unsigned int kind);
uint32_t frame_id(const uint8_t *frame);
/* Reserves and writes a frame. Returns NULL on back-pressure. */
uint8_t *put_frame(struct uroce_link_queue *queue, struct uroce_qpn_pair qpns, uint32_t id);
/* Sends `count` frames with ids from `first` on, and `burst` of them in each step. */
void send_frames(struct uroce_link *outermost, unsigned int engine, uint32_t first,
		 unsigned int count, unsigned int burst);
