/* SPDX-License-Identifier: BSD-3-Clause */
/* The completer, which handles the responses to a QP's requests, and completes those requests. */
#pragma once

#include "transport/qp/qp.h"

/* Handles an ACK, a NAK, a READ response or an atomic ACK. */
void completer_receive(struct uroce_qp *qp, const struct packet *packet);
/* UC and UD get no responses, so this completes each request whose packets have all been built. */
void completer_finish_unreliable(struct uroce_qp *qp);
/* Completes the executed local operations at the queue's tail, and raises SQ_DRAINED if due. */
void completer_finish_local_ops(struct uroce_qp *qp);
