/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Executes a FLUSH. Requests are executed in order, so earlier writes are in memory already, and
 * global visibility takes only a barrier. A persistent flush waits (wait.h) for memory/syncer.h.
 * So do the requests behind it, since an atomic write that follows a flush must not land first.
 */
#pragma once

#include "transport/qp/wait.h"

/* Returns the request's outcome. A flush is answered like an empty READ. */
uint8_t flush_execute(struct uroce_qp *qp, const struct packet *packet);
/* Makes the wait that is about to begin one that polls flush_may_resume. Returns the outcome. */
uint8_t flush_wait(struct uroce_qp *qp);
bool flush_may_resume(const struct uroce_qp *qp);
/* Forgets the sync that the QP may have. `qp->wait` must exist. */
void flush_cancel(struct uroce_qp *qp);
