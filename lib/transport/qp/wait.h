/* SPDX-License-Identifier: BSD-3-Clause */
/* State that a QP needs only if it has to wait: allocated at first need, and freed at a reset. */
#pragma once

#include "memory/syncer.h"
#include "transport/qp/qp.h"

struct qp_wait {
	struct uroce_qp *qp;
	struct page_failures failures; /* pages that the pager could not map for this QP */

	/* local/lossless.c: the count of frames that an overdue requester waits for. */
	uint32_t frame_mark;

	struct recovery *recovery; /* loss/recovery.c; or NULL */

	/* responder/wait.c */
	struct timer timer; /* runs while the responder waits */
	uint64_t waiting_since;

	/* responder/packet_queue.c */
	struct queued_packets queue; /* the request that waits, and the requests behind it */
	uint32_t queued_receives;    /* receives that the requests in `queue` will complete */

	/* responder/late_receive.c */
	struct {
		bool active;  /* the current wait is for a receive, not for pages */
		uint32_t psn; /* of the last request that found no receive */
		uint64_t deadline;
		uint32_t naks; /* of that request, where late receives are refused */
		uint32_t failed_sender;
	} late_receive;

	/* responder/flush.c */
	struct flush_wait {
		bool active;   /* the current wait is for a flush, not for pages */
		bool has_sync; /* the fields below are in use; they outlast an RNR NAK */
		bool is_whole;
		uint32_t psn;
		uint64_t began;
		struct memory_request request;
		struct sync sync;
	} flush;

	/* responder/resp_tx.c: the rest of the cache line in which the last READ response ended. */
	struct {
		uint8_t bytes[RTE_CACHE_LINE_MIN_SIZE];
		uint32_t psn; /* of the response that starts with `bytes` */
		bool valid;
	} line_rest;
};

/* Makes sure that `qp->wait` exists. Returns false for lack of memory, and the QP retries later. */
bool qp_alloc_wait(struct uroce_qp *qp);
/* The responder must not be waiting: call qp_halt first. */
void qp_free_wait(struct uroce_qp *qp);
