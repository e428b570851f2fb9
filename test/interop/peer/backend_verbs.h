/* SPDX-License-Identifier: BSD-3-Clause */
/* What the two halves of the back end on libibverbs share. */
#pragma once

#include <errno.h>
#include <sys/socket.h>

#include "peer.h"

/* For calls that leave their cause in errno. */
#define MUST_HOLD(condition) must((condition) ? 0 : errno, #condition)

#define PORT_NUMBER 1

struct qp {
	struct ibv_qp *qp;
	struct ibv_cq *cqs[QUEUE_COUNT];
	struct qp_plan plan;
	struct ibv_ah *ah;
	struct destination destination;
	int membership; /* a socket, while it is attached to a group */
};

extern struct backend {
	const struct options *options;
	struct ibv_pd *pd;
	struct ibv_mr *mr;
	struct ibv_srq *srq; /* made for the first QP that wants it */
} backend;

struct sockaddr_storage socket_address(const char *text);
/* Allocates a struct qp and its CQs. The caller creates the ibv_qp from `init`. */
struct qp *plan_qp(const struct qp_plan *plan, struct ibv_qp_init_attr_ex *init);
