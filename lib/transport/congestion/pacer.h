/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A token bucket for a QP whose rate is limited, by its program or by CNPs. Other QPs have no
 * pacer, and pay one test of `qp->pacer` for each burst.
 */
#pragma once

#include "transport/qp/qp.h"

/* Gives the QP a pacer, or has its pacer look at a new limit. Fails with -ENOMEM. */
int pacer_start(struct uroce_qp *qp);
/* Frees the QP's pacer, if it has one. */
void pacer_stop(struct uroce_qp *qp);
/* The rate that the QP is allowed now; 0: any. */
uint64_t pacer_kbps(const struct uroce_qp *qp);

/* The functions below need a pacer. */

/*
 * These two return how many of `budget` packets may leave now. After 0, the pacer schedules the QP
 * again in time. They free a pacer whose rate has recovered, so test `qp->pacer` again afterwards.
 */
unsigned int pacer_allow_requests(struct uroce_qp *qp, unsigned int budget);
unsigned int pacer_allow_responses(struct uroce_qp *qp, unsigned int budget);
/* Takes the tokens for a burst that has been sent. */
void pacer_charge(struct uroce_qp *qp, uint32_t bytes);
/* Reacts to a CNP, which may give the rate of the peer's bottleneck. */
void pacer_cut_rate(struct uroce_qp *qp, uint32_t bottleneck_mbps);
