/* SPDX-License-Identifier: BSD-3-Clause */
/* Failing a QP: recording the reason, entering the error state, and flushing the queues. */
#pragma once

#include "transport/qp/qp.h"

/* Records and logs why the QP is about to fail. A QP keeps its first reason. */
void qp_set_reason(struct uroce_qp *qp, const char *reason, const char *format, ...)
	__attribute__((cold, format(printf, 3, 4)));
/* Says why the responder refuses a request: as a reliable QP's reason, or else only in the log. */
void qp_explain_refusal(struct uroce_qp *qp, const char *reason, const char *format, ...)
	__attribute__((cold, format(printf, 3, 4)));
void qp_clear_reason(struct uroce_qp *qp);

/* Moves the QP to the error state, and flushes both its queues. */
void qp_fail(struct uroce_qp *qp);
/* Completes the oldest request with `status`. A reliable QP then fails, and others enter SQE. */
void qp_fail_request(struct uroce_qp *qp, enum uroce_wc_status status);
/* qp_fail_request for a request whose own buffer can't be accessed. */
void qp_fail_local_access(struct uroce_qp *qp, uint32_t key, const char *fault);
/* Fails each of the engine's QPs that uses a CQ that has overrun. */
void qp_fail_on_overrun_cqs(struct transport *transport);
void qp_flush_sends(struct uroce_qp *qp);
void qp_flush_receives(struct uroce_qp *qp);
