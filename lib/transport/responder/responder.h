/* SPDX-License-Identifier: BSD-3-Clause */
/* The responder, which checks and executes the peer's requests. */
#pragma once

#include "transport/qp/qp.h"

/* The way in for every request packet. A packet that can't be executed yet is queued. */
void responder_receive(struct uroce_qp *qp, const struct packet *packet);
/* Handles a packet that no queued packet precedes. Returns false if the packet must wait. */
bool responder_process(struct uroce_qp *qp, const struct packet *packet);
/* Checks and executes the packet that has the expected PSN, for RC or UC. Returns its outcome. */
uint8_t responder_execute(struct uroce_qp *qp, const struct packet *packet);
