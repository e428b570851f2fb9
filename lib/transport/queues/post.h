/* SPDX-License-Identifier: BSD-3-Clause */
/* Posting in two steps, for a caller that keeps requests from the engine for a while. */
#pragma once

#include "transport/qp/qp.h"

/*
 * As uroce_post_sends, but the WQEs only wait behind the send queue's head, after `staged` others.
 * The QP must not be reset or destroyed before qp_commit_sends.
 */
int qp_stage_sends(struct uroce_qp *qp, uint32_t staged, const struct uroce_send_wr *wrs,
		   unsigned int count);
void qp_commit_sends(struct uroce_qp *qp, uint32_t count);
/* The CRC of what the request would send now. Returns false if that can't be read, or not yet. */
bool request_buffer_crc(const struct uroce_qp *qp, const struct send_wqe *wqe, uint32_t *crc);
