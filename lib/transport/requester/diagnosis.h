/* SPDX-License-Identifier: BSD-3-Clause */
/* Works out why a request failed, and sets the QP's reason. */
#pragma once

#include "transport/qp/qp.h"

/* A packet with at most this much payload fits the MTU of any usual link. */
#define SAFE_PAYLOAD 1024

void diagnose_retries_exceeded(struct uroce_qp *qp);
void diagnose_rnr_retries_exceeded(struct uroce_qp *qp);
/* `syndrome` is that of a NAK that fails the oldest request. */
void diagnose_fatal_nak(struct uroce_qp *qp, uint8_t syndrome);

static inline void diagnosis_record_loss(struct requester *req)
{
	req->evidence.had_loss = true;
	req->evidence.loss_psn = req->psn.unacked;
}

/* Once the peer has answered, such a response is only a late duplicate, and proves nothing. */
static inline void diagnosis_record_unsent_psn(struct requester *req, uint32_t peer_expected_psn)
{
	if (req->evidence.answered)
		return;
	req->evidence.psn_mismatch = true;
	req->evidence.peer_expected_psn = peer_expected_psn;
}
