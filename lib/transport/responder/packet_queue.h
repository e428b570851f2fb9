/* SPDX-License-Identifier: BSD-3-Clause */
/* A responder's queue of request packets that wait, and the engine's pool of buffers for them. */
#pragma once

#include "transport/qp/wait.h"

void packet_pool_init(struct packet_pool *pool);
void packet_pool_free_spares(struct transport *transport);

/* Appends a copy of `packet`. Returns false if the QP or the engine has too many, or no memory. */
bool packet_queue_push(struct uroce_qp *qp, const struct packet *packet);
/* These two need a queue that is not empty. */
const struct packet *packet_queue_first(const struct uroce_qp *qp);
void packet_queue_pop(struct uroce_qp *qp);
void packet_queue_clear(struct uroce_qp *qp);
