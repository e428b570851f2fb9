/* SPDX-License-Identifier: BSD-3-Clause */
/* A snapshot of a link's QPs, their rates since the last one, and the orders to show them in. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#define QP_LIST "/rdma/qp/list"

struct link;

enum measure {
	MEASURE_PACKETS, /* sent and received */
	MEASURE_BYTES,
	MEASURE_ERRORS,	 /* the sum of the other counts: retransmissions, timeouts, NAKs */
	MEASURE_STALLED, /* the sum of the stall times, in ns */
	MEASURE_COUNT,
};

struct qp {
	struct link *link;
	uint32_t qpn;
	bool failed;
	json_t *item; /* the QP's item in the reply of QP_LIST */
	uint64_t total[MEASURE_COUNT];
	double rate[MEASURE_COUNT]; /* per second; 0 in the first snapshot */
};

/* Start with all zeros. */
struct qp_snapshot {
	struct qp *qps;
	size_t count;
	uint64_t time;
};

enum qp_order {
	ORDER_AUTO,    /* up to half of those shown by errors, the others by bytes */
	ORDER_TROUBLE, /* by errors */
	ORDER_BYTES,
	ORDER_PACKETS,
	ORDER_QPN,
};

/* The names of enum qp_order, up to a NULL. */
extern const char *const qp_order_names[];

/* Replaces the link's snapshot. On failure the snapshot is empty. */
int qp_snapshot_refresh(struct link *link);
/* Refreshes the snapshot, picks the link's `top_qps`, and returns them as {QPN: ITEM}. */
json_t *qp_snapshot_pick_top(struct link *link, size_t most);
void qp_snapshot_free(struct qp_snapshot *snapshot);
/* Sorts QPs. ORDER_AUTO depends on how many are `shown`. */
void qps_sort(struct qp *qps, size_t count, enum qp_order order, size_t shown);
/* The name of the QP's largest error counter, or "". */
const char *qp_main_error(const struct qp *qp);
