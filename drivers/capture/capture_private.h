/* SPDX-License-Identifier: BSD-3-Clause */
#pragma once

#include <pthread.h>

#include "link/wrapper.h"
#include "record_ring.h"

/* Reservations between two flushes. More are missed. */
#define MAX_RESERVED 1024

struct capture_queue {
	struct wrapper_queue wrapped;
	atomic_bool copying;
	_Atomic uint64_t missed;
	unsigned int reserved_count;
	struct uroce_frame reserved[MAX_RESERVED];
	struct record_ring ring;
};

struct uroce_capture {
	struct wrapper wrapper;
	atomic_bool on;
	uint32_t snaplen;

	_Alignas(RTE_CACHE_LINE_SIZE) pthread_mutex_t switching;
	struct writer *writer;	     /* under `switching`; NULL if there is none to finish */
	pthread_mutex_t status_lock; /* no engine takes it */
	struct uroce_capture_status status;
	_Atomic uint64_t flushes_asked;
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

/* tap.c */
extern const struct uroce_link_queue_ops tap_ops;
/* Returns once no engine adds to its ring any more. */
void tap_shut(struct uroce_capture *capture);

/* writer.c */
/* Creates the file, and empties the rings from then on. */
int writer_start(struct uroce_capture *capture, const struct uroce_capture_settings *settings,
		 bool appends);
/* Turns the capture off, and returns once the file is complete. */
void writer_finish(struct uroce_capture *capture);
