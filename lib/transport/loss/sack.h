/* SPDX-License-Identifier: BSD-3-Clause */
/* The responder's side of selective retransmission: see recovery.h. */
#pragma once

#include "transport/loss/recovery.h"

/* As many as fit the smallest MTU. */
#define MAX_SACK_GAPS ((ROCE_MIN_MTU - sizeof(struct sack)) / sizeof(struct sack_gap))

/* For a request ahead of the expected one. Returns false if it is to be dropped as usual. */
bool sack_hold(struct uroce_qp *qp, const struct packet *packet, uint32_t psn);
/* These two are for a QP that `has_gaps`. Call the first after each packet. */
void sack_on_request(struct uroce_qp *qp, const struct packet *packet, uint32_t psn_before_packet);
/* Executes the requests that no gap precedes any more. */
void sack_drain(struct uroce_qp *qp);
/* Writes the payload of an OP_SACK, in at most ROCE_MIN_MTU bytes. Returns its length. */
uint32_t sack_format(const struct uroce_qp *qp, struct sack *sack);
/* Drops the requests that are held. */
void sack_forget(struct uroce_qp *qp);
/* The PSNs that a request takes. One for a replay stands only for the packets that it asks for. */
struct psn_range request_psns(const struct uroce_qp *qp, const struct packet *packet, uint32_t psn);
