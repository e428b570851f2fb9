/* SPDX-License-Identifier: BSD-3-Clause */
/* The state of the capturing link, and what the driver's files call in each other. */
#pragma once

#include <pthread.h>

#include "link/wrapper.h"
#include "record_ring.h"

/* The most reservations between two flushes that are captured. Further ones count as missed. */
#define MAX_RESERVED 1024

struct capture_queue {
	struct wrapper_queue wrapped;
	atomic_bool copying; /* the engine is adding to `ring` */
	_Atomic uint64_t missed;
	unsigned int reserved_count;
	struct uroce_frame reserved[MAX_RESERVED];
	struct record_ring ring;
};

struct uroce_capture {
	struct wrapper wrapper;
	atomic_bool on;
	uint32_t snaplen;

	/* No engine uses the fields from here on. `control_lock` is held to start or to stop. */
	_Alignas(RTE_CACHE_LINE_SIZE) pthread_mutex_t control_lock;
	struct capture_writer *writer; /* under `control_lock`; NULL if there is none to finish */
	pthread_mutex_t status_lock;   /* guards `status` */
	struct uroce_capture_status status;
	_Atomic uint64_t flushes_requested;
	_Atomic uint64_t flushes_done;
};

static inline struct capture_queue *capture_queue_of(struct uroce_link_queue *queue)
{
	return container_of(queue, struct capture_queue, wrapped.base);
}

static inline struct capture_queue *capture_queue_at(struct uroce_capture *capture,
						     unsigned int index)
{
	return capture_queue_of(capture->wrapper.link.queues[index]);
}

/* queue.c */
extern const struct uroce_link_queue_ops capture_queue_ops;
/* Turns the capture off, and returns once no engine is adding to its ring. */
void capture_stop_engines(struct uroce_capture *capture);

/* writer.c */
/* Opens the file, and starts the thread that empties the rings into it. */
int capture_writer_start(struct uroce_capture *capture,
			 const struct uroce_capture_settings *settings, bool append);
/* Turns the capture off, and returns once the file is complete. */
void capture_writer_finish(struct uroce_capture *capture);
