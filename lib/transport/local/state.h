/* SPDX-License-Identifier: BSD-3-Clause */
/* An engine's state for the peers of the local device, grouped by the file that maintains it. */
#pragma once

#include "memory/direct/remote.h"
#include "transport/local/published.h"

#define MAX_OWED_FLUSHES 64

/* peers.c: another process, whose published memory is mapped. */
struct local_peer {
	struct published *published;
	uint32_t generation;
	struct remote_memory memory;
	uint64_t reading_at; /* when recall.c last found that it receives */
	bool was_attached;   /* remote_attach has been tried */
};

/* exchange.c: the QP of our latest write, and the messages that it had received by then. */
struct exchange {
	const struct published_qp *entry;
	uint32_t messages;
	uint32_t receives; /* that it had completed */
	bool is_turn;	   /* the latest post was a write that followed one of the peer's */
};

struct transport_local {
	/* Shorter requests go as frames, without a look at the peer. */
	uint32_t direct_min_length;
	bool allows_direct;
	bool receives_own_frames; /* see transport_set_pipelined */

	/* publish.c */
	struct published *own; /* NULL until the first QP or CQ is published */
	unsigned int flush_count;
	struct published_qp *flushes[MAX_OWED_FLUSHES]; /* those in OWES_FLUSH */

	/* wakeup.c */
	uint32_t next_cq; /* no published CQ before this one is free */
	uint32_t cq_end;

	/* direct.c */
	unsigned int trusted_slot; /* a peer that got a lone request as a frame, because it polls */
	struct remote_buffers *buffers; /* NULL until the first access */
	struct stand_in *stand_in;	/* the same; for direct_count.c */

	/* lossless.c: some QPs that halted after `passed_acks`, by their numbers' low bits. */
	uint32_t awaits_passed_acks[64];

	struct exchange exchange;

	/* executor.c */
	struct transport *engine; /* in an executor; NULL in an engine */
	uint64_t threaded_until;  /* before this time, several threads are taken to post at once */
	struct transport *executors[MAX_EXECUTORS];

	struct local_peer **peers; /* by slot; NULL until the first is mapped */
};
