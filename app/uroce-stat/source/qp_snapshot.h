/* SPDX-License-Identifier: BSD-3-Clause */
/* What each QP of a link did between two listings, and which ones matter most. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#define QP_LIST "/rdma/qp/list"

struct link;

enum measure {
	MEASURE_PACKETS, /* both ways */
	MEASURE_BYTES,
	MEASURE_TROUBLE, /* the sum of a QP's other counts: retransmissions, timeouts, NAKs */
	MEASURE_STALLED, /* the sum of its times, in ns */
	MEASURE_COUNT,
};

struct qp {
	struct link *link;
	uint32_t qpn;
	bool failed;
	json_t *item; /* from the list */
	uint64_t total[MEASURE_COUNT];
	double rate[MEASURE_COUNT]; /* a second; 0 in the first census */
};

/* Start with all zeros. */
struct census {
	struct qp *qps;
	size_t count;
	uint64_t time;
};

enum qp_order {
	ORDER_AUTO, /* up to half by trouble, the others by bytes */
	ORDER_TROUBLE,
	ORDER_BYTES,
	ORDER_PACKETS,
	ORDER_QPN,
};

/* By enum qp_order; ends with NULL. */
extern const char *const qp_order_names[];

/* Lists the link's QPs again. On failure the census is empty. */
int census_take(struct link *link);
/* Takes a census, and from it the link's `chosen_qps`. Gives those as {QPN: ITEM}. */
json_t *census_choose(struct link *link, size_t most);
void census_free(struct census *census);
/* Sorts, for a reader who sees only the first `shown`. */
void qps_sort(struct qp *qps, size_t count, enum qp_order order, size_t shown);
/* The name of the QP's largest count of trouble, or "". */
const char *qp_main_trouble(const struct qp *qp);
