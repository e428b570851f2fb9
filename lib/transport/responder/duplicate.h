/* SPDX-License-Identifier: BSD-3-Clause */
/* Duplicate requests: those whose PSN the responder has already executed. */
#pragma once

#include "transport/qp/qp.h"

/* `psn` is the packet's, and lies before the expected PSN. */
void responder_answer_duplicate(struct uroce_qp *qp, const struct packet *packet, uint32_t psn);
