/* SPDX-License-Identifier: BSD-3-Clause */
/* The responder of UC and UD. */
#pragma once

#include "transport/qp/qp.h"

/* responder_process for an unreliable QP. Returns false if the packet must wait. */
bool unreliable_process(struct uroce_qp *qp, const struct packet *packet);
