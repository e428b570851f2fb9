/* SPDX-License-Identifier: BSD-3-Clause */
/* Explains why the responder refuses a request as invalid, or denies it access to memory. */
#include "transport/responder/access.h"

#include <inttypes.h>

#include "transport/qp/count.h"
#include "transport/qp/error.h"

uint8_t refuse_invalid_request(struct uroce_qp *qp, const char *why)
{
	qp_explain_refusal(qp, REASON_INVALID_REQUEST, "refused a request from %s: %s",
			   ADDR_TEXT(&qp->attr.peer), why);
	return SYNDROME_INVALID_REQUEST;
}

/* An operation that the QP's access flags do not enable is an invalid request. */
uint8_t refuse_by_access_flags(struct uroce_qp *qp)
{
	return refuse_invalid_request(qp, "this QP's access flags do not allow it");
}

uint8_t refuse_remote_access(struct uroce_qp *qp, struct memory_request request)
{
	qp_count(qp, CNT_RESP_REMOTE_ACCESS_ERRORS, 1);
	qp_explain_refusal(qp, REASON_ACCESS_DENIED,
			   "refused %u bytes at %#" PRIx64 " to %s: key %#x %s", request.resid,
			   request.addr, ADDR_TEXT(&qp->attr.peer), request.key, request.why);
	return SYNDROME_REMOTE_ACCESS;
}
