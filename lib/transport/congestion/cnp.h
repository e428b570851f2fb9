/* SPDX-License-Identifier: BSD-3-Clause */
/* Congestion notification packets (CNPs). An ECN mark draws a CNP, and a CNP cuts its QP's rate. */
#pragma once

#include "transport/qp/qp.h"

/* Counts a packet that a switch has marked, and sends its sender a CNP if one is due. */
void cnp_answer_ecn_mark(struct uroce_qp *qp, const struct packet *packet);
void cnp_receive(struct uroce_qp *qp, const struct packet *packet);
