/* SPDX-License-Identifier: BSD-3-Clause */
/* The completer, which handles the responses to a QP's requests, and completes those requests. */
#pragma once

#include "transport/qp/qp.h"

/* Handles an ACK, a NAK, a READ response or an atomic ACK. */
void completer_receive(struct uroce_qp *qp, const struct packet *packet);
/* These two are the steps of that, for responses that had to wait behind a gap. */
/* Returns false if a READ or an atomic before `end_psn` still needs its response. */
bool completer_acknowledge(struct uroce_qp *qp, uint32_t end_psn);
/* `packet` has data, and the oldest unacknowledged PSN. */
void completer_store_response(struct uroce_qp *qp, const struct packet *packet);
/* UC and UD get no responses, so this completes each request whose packets have all been built. */
void completer_finish_unreliable(struct uroce_qp *qp);
/*
 * The local peer has shown that it has executed all before `psn`. Returns false if a READ or an
 * atomic among those still needs its response.
 */
bool completer_acknowledge_directly(struct uroce_qp *qp, uint32_t psn);
/* The oldest request has been executed directly up to `psn`, whether or not it had been sent. */
void completer_advance_directly(struct uroce_qp *qp, uint32_t psn);
/* Completes the executed local operations at the queue's tail, and raises SQ_DRAINED if due. */
void completer_finish_local_ops(struct uroce_qp *qp);
