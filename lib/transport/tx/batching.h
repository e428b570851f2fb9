/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Over the host's stack a system call costs as much as 50 short packets. So an engine's owner that
 * is about to step again may let packets wait for others, to leave with them in one batch.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct transport;
struct uroce_qp;

enum {
	/* While packets keep coming, one ACK serves them all. A request may also take it along. */
	HOLD_ACKS = 1,
	/* Requests wait until something comes, such as the ACK of those that are in flight. */
	HOLD_REQUESTS = 2,
};

/* Sets what the following steps may hold back. uroce_engine_send holds nothing. */
void transport_allow_holding(struct transport *transport, unsigned int kinds);
/* After a step has received `frames`. */
void transport_plan_holding(struct transport *transport, unsigned int frames);
bool transport_has_held_acks(const struct transport *transport);

/* The bytes that the QP's latest `count` requests take in a batch, or 0 if they go in none. */
uint64_t qp_batch_bytes(const struct uroce_qp *qp, unsigned int count);
/* The requests that the QP's send queue holds. */
uint32_t qp_send_depth(const struct uroce_qp *qp);
/* Whether an ACK from the QP's peer is due. */
bool qp_expects_ack(const struct uroce_qp *qp);
