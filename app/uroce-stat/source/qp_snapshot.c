/* SPDX-License-Identifier: BSD-3-Clause */
/* Takes snapshots of a link's QPs, and sorts QPs by their activity. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "instances.h"
#include "support.h"

const char *const qp_order_names[] = {"auto", "trouble", "bytes", "packets", "qpn", NULL};

/* The measure that a field of a QP's item adds to, or MEASURE_COUNT if it is no counter. */
static enum measure measure_of(json_t *descriptors, const char *field)
{
	json_t *descriptor = json_object_get(descriptors, field);

	if (descriptor == NULL)
		return MEASURE_COUNT;
	if (strcmp(field, "sent_pkts") == 0 || strcmp(field, "rcvd_pkts") == 0)
		return MEASURE_PACKETS;
	if (strcmp(field, "sent_bytes") == 0 || strcmp(field, "rcvd_bytes") == 0)
		return MEASURE_BYTES;
	return strcmp(text_of(descriptor, "unit"), "ns") == 0 ? MEASURE_STALLED : MEASURE_ERRORS;
}

static int by_qpn(const void *left, const void *right)
{
	const struct qp *a = left;
	const struct qp *b = right;

	if (a->link != b->link)
		return COMPARE(a->link->index, b->link->index);
	return COMPARE(a->qpn, b->qpn);
}

static int by_rate(const struct qp *a, const struct qp *b, enum measure measure)
{
	if (a->rate[measure] != b->rate[measure])
		return COMPARE(b->rate[measure], a->rate[measure]);
	return COMPARE(b->total[measure], a->total[measure]);
}

static int by_packets(const void *left, const void *right)
{
	int order = by_rate(left, right, MEASURE_PACKETS);

	return order != 0 ? order : by_qpn(left, right);
}

static int by_bytes(const void *left, const void *right)
{
	int order = by_rate(left, right, MEASURE_BYTES);

	return order != 0 ? order : by_qpn(left, right);
}

enum severity {
	SEVERITY_NONE,
	SEVERITY_PAST_ERRORS,
	SEVERITY_STALLED,
	SEVERITY_ERRORS,
	SEVERITY_FAILED,
};

static enum severity severity(const struct qp *qp)
{
	if (qp->failed)
		return SEVERITY_FAILED;
	if (qp->rate[MEASURE_ERRORS] > 0)
		return SEVERITY_ERRORS;
	if (qp->rate[MEASURE_STALLED] > 0)
		return SEVERITY_STALLED;
	return qp->total[MEASURE_ERRORS] > 0 ? SEVERITY_PAST_ERRORS : SEVERITY_NONE;
}

static int by_errors(const void *left, const void *right)
{
	int order = COMPARE(severity(right), severity(left));

	if (order == 0)
		order = by_rate(left, right, MEASURE_ERRORS);
	if (order == 0)
		order = by_rate(left, right, MEASURE_STALLED);
	return order != 0 ? order : by_bytes(left, right);
}

void qps_sort(struct qp *qps, size_t count, enum qp_order order, size_t shown)
{
	static int (*const comparisons[])(const void *, const void *) = {
		[ORDER_AUTO] = by_errors,     [ORDER_TROUBLE] = by_errors, [ORDER_BYTES] = by_bytes,
		[ORDER_PACKETS] = by_packets, [ORDER_QPN] = by_qpn,
	};
	size_t with_errors = 0;

	if (count == 0)
		return;
	qsort(qps, count, sizeof(*qps), comparisons[order]);
	if (order != ORDER_AUTO || count <= shown)
		return;
	while (2 * with_errors < shown && severity(&qps[with_errors]) != SEVERITY_NONE)
		with_errors++;
	qsort(qps + with_errors, count - with_errors, sizeof(*qps), by_bytes);
}

static void add_totals(struct qp *qp, json_t *descriptors)
{
	const char *field;
	json_t *value;

	json_object_foreach (qp->item, field, value) {
		enum measure measure = measure_of(descriptors, field);

		if (measure != MEASURE_COUNT)
			qp->total[measure] += json_integer_value(value);
	}
}

/* Sets the QP's rates since `earlier`, which is sorted by QPN. */
static void set_rates(struct qp *qp, const struct qp_snapshot *earlier, uint64_t now)
{
	const struct qp *before = bsearch(qp, earlier->qps, earlier->count, sizeof(*qp), by_qpn);

	/* Counters never fall, so a lower total belongs to a new QP with the same number. */
	for (int i = 0; i < MEASURE_COUNT && before != NULL; i++)
		if (qp->total[i] < before->total[i])
			before = NULL;
	for (int i = 0; i < MEASURE_COUNT; i++) {
		uint64_t increase = qp->total[i] - (before != NULL ? before->total[i] : 0);

		qp->rate[i] = (double)increase * NS_PER_SECOND / (now - earlier->time);
	}
}

int qp_snapshot_refresh(struct link *link)
{
	json_t *descriptors = link_descriptors(link, DEFAULT_GROUP);
	struct qp_snapshot snapshot = {.time = host_monotonic_ns()};
	json_t *items = descriptors != NULL ? link_list(link, QP_LIST) : NULL;
	const char *qpn;
	json_t *item;

	if (items == NULL) {
		qp_snapshot_free(&link->qp_snapshot);
		return link->instance->result;
	}
	qps_sort(link->qp_snapshot.qps, link->qp_snapshot.count, ORDER_QPN, 0);
	snapshot.qps = check_alloc(calloc(json_object_size(items) + 1, sizeof(*snapshot.qps)));
	json_object_foreach (items, qpn, item) {
		struct qp *qp = &snapshot.qps[snapshot.count++];

		qp->link = link;
		qp->qpn = strtoul(qpn, NULL, 10);
		qp->failed = strcmp(text_of(item, "state"), "ERR") == 0;
		qp->item = json_incref(item);
		add_totals(qp, descriptors);
		if (link->qp_snapshot.qps != NULL)
			set_rates(qp, &link->qp_snapshot, snapshot.time);
	}
	json_decref(items);
	qp_snapshot_free(&link->qp_snapshot);
	link->qp_snapshot = snapshot;
	return 0;
}

json_t *qp_snapshot_pick_top(struct link *link, size_t most)
{
	struct top_n *top = &link->top_qps;
	struct qp_snapshot *snapshot = &link->qp_snapshot;
	json_t *items = json_object();

	qp_snapshot_refresh(link);
	qps_sort(snapshot->qps, snapshot->count, ORDER_AUTO, most);
	top_n_reset(top, MIN(most, snapshot->count), snapshot->count, snapshot->time);
	for (size_t i = 0; i < snapshot->count; i++) {
		struct qp *qp = &snapshot->qps[i];

		if (i < most) {
			top->numbers[top->count++] = qp->qpn;
			put_item(items, qp->qpn, qp->item);
		}
		/* The next snapshot needs only the totals. */
		json_decref(qp->item);
		qp->item = NULL;
	}
	return items;
}

void qp_snapshot_free(struct qp_snapshot *snapshot)
{
	for (size_t i = 0; i < snapshot->count; i++)
		json_decref(snapshot->qps[i].item);
	free(snapshot->qps);
	*snapshot = (struct qp_snapshot){0};
}

const char *qp_main_error(const struct qp *qp)
{
	json_t *descriptors = link_descriptors(qp->link, DEFAULT_GROUP);
	const char *largest = "";
	uint64_t most = 0;
	const char *field;
	json_t *value;

	json_object_foreach (qp->item, field, value) {
		uint64_t count = json_integer_value(value);

		/*
		 * Retransmissions follow from the other errors, so they say least about the cause.
		 */
		if (strcmp(field, "retransmitted_pkts") == 0 && count > 0)
			count = 1;
		if (measure_of(descriptors, field) == MEASURE_ERRORS && count > 0 &&
		    count >= most) {
			most = count;
			largest = field;
		}
	}
	return largest;
}
