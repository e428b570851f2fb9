/* SPDX-License-Identifier: BSD-3-Clause */
/* A responder's queue of request packets that wait. */
#pragma once

#include "transport/packet_pool.h"
#include "transport/qp/wait.h"

/* Appends a copy of `packet`. Returns false if the QP or the engine has too many, or no memory. */
bool packet_queue_push(struct uroce_qp *qp, const struct packet *packet);
/* These two need a queue that is not empty. */
const struct packet *packet_queue_first(const struct uroce_qp *qp);
void packet_queue_pop(struct uroce_qp *qp);
void packet_queue_clear(struct uroce_qp *qp);
