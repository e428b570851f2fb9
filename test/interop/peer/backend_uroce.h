/* SPDX-License-Identifier: BSD-3-Clause */
/* What the two halves of the back end on uroce share. */
#pragma once

#include <uroce.h>

#include "peer.h"

struct qp {
	struct uroce_qp *qp;
	struct uroce_cq *cqs[QUEUE_COUNT];
	struct qp_plan plan;
	struct uroce_ah *ah;
	struct destination destination;
};

extern struct backend {
	const struct options *options;
	struct uroce_device *device;
	struct uroce_engine *engine;
	struct uroce_pd *pd;
	struct uroce_mr *mr;
	struct uroce_srq *srq; /* made for the first QP that wants it */
} backend;
