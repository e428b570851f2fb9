/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An executor makes direct accesses for the QPs of some CQs, while other executors do so for
 * others. It is a second struct transport, with its own slab, buffers and RCU reader, that an idle
 * QP borrows for the length of a post. It never sends, receives or sets a timer.
 *
 * The caller keeps the engine's owner out during each call, and other executors off the same CQ.
 */
#pragma once

#include "uroce_transport.h"

struct transport;

/* For the engine's owner. */

/* `index` is below MAX_EXECUTORS. The engine destroys the executor. NULL if it can't be had. */
struct transport *executor_get(struct transport *engine, unsigned int index);
void executors_destroy(struct transport *engine);
/* Keeps the executors open for a while, as threads post at once. Returns whether they were closed.
 */
bool executors_keep_open(struct transport *engine);
/* Whether the executors are open, and one could have executed the QP's latest request. */
bool executors_suit(const struct uroce_qp *qp);
/* Schedules the requests that executor_end has left. */
void executor_hand_back(struct uroce_qp *qp);

/* For an executor's user. */

/* Returns false if the engine must take the next `count` posts. Otherwise call executor_end. */
bool executor_begin(struct transport *executor, struct uroce_qp *qp, unsigned int count,
		    uint64_t now);
/* Executes the requests posted since. Returns false if some are left for the engine. */
bool executor_end(struct uroce_qp *qp);
/* As uroce_cq_poll, but returns -EAGAIN if the engine must take the next completion. */
int executor_poll(struct uroce_cq *cq, struct uroce_wc *wcs, unsigned int max);
