/* SPDX-License-Identifier: BSD-3-Clause */
/* The receive that an incoming message lands in: always the oldest in the QP's receive queue. */
#pragma once

#include "transport/qp/qp.h"

/* Returns whether the QP has a receive, which it first takes from its SRQ if need be. */
bool receive_acquire(struct uroce_qp *qp);
/* Counts and logs a message that found no receive. */
void receive_report_missing(struct uroce_qp *qp) __attribute__((cold));
/* Completes the receive with a length error. Returns the request's outcome. */
uint8_t receive_fail_too_small(struct uroce_qp *qp, const struct packet *packet)
	__attribute__((cold));
/*
 * Stores `bytes` at `offset` in the receive. `more` says that the message goes on. MEMORY_FAULT
 * completes the receive with an error, and sets the responder's `fatal_error`.
 */
enum memory_result receive_store(struct uroce_qp *qp, uint32_t offset, const uint8_t *bytes,
				 uint32_t length, bool more);
