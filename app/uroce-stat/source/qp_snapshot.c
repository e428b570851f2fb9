/* SPDX-License-Identifier: BSD-3-Clause */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "instances.h"
#include "support.h"

const char *const qp_order_names[] = {"auto", "trouble", "bytes", "packets", "qpn", NULL};

/* MEASURE_COUNT: the field is no counter. */
static enum measure measure_of(json_t *descriptors, const char *field)
{
	json_t *descriptor = json_object_get(descriptors, field);

	if (descriptor == NULL)
		return MEASURE_COUNT;
	if (strcmp(field, "sent_pkts") == 0 || strcmp(field, "rcvd_pkts") == 0)
		return MEASURE_PACKETS;
	if (strcmp(field, "sent_bytes") == 0 || strcmp(field, "rcvd_bytes") == 0)
		return MEASURE_BYTES;
	return strcmp(text_of(descriptor, "unit"), "ns") == 0 ? MEASURE_STALLED : MEASURE_TROUBLE;
}

static int by_qpn(const void *left, const void *right)
{
	const struct qp *a = left;
	const struct qp *b = right;

	return a->link != b->link ? ASCENDING(a->link->index, b->link->index)
				  : ASCENDING(a->qpn, b->qpn);
}

static int by_pace(const struct qp *a, const struct qp *b, enum measure measure)
{
	return a->rate[measure] != b->rate[measure]
		       ? ASCENDING(b->rate[measure], a->rate[measure])
		       : ASCENDING(b->total[measure], a->total[measure]);
}

static int by_packets(const void *left, const void *right)
{
	int order = by_pace(left, right, MEASURE_PACKETS);

	return order != 0 ? order : by_qpn(left, right);
}

static int by_bytes(const void *left, const void *right)
{
	int order = by_pace(left, right, MEASURE_BYTES);

	return order != 0 ? order : by_qpn(left, right);
}

/* Failed, in trouble now, stalled now, in trouble earlier, or 0. */
static int severity(const struct qp *qp)
{
	if (qp->failed)
		return 4;
	if (qp->rate[MEASURE_TROUBLE] > 0)
		return 3;
	return qp->rate[MEASURE_STALLED] > 0 ? 2 : qp->total[MEASURE_TROUBLE] > 0;
}

static int by_trouble(const void *left, const void *right)
{
	int order = severity(right) - severity(left);

	if (order == 0)
		order = by_pace(left, right, MEASURE_TROUBLE);
	if (order == 0)
		order = by_pace(left, right, MEASURE_STALLED);
	return order != 0 ? order : by_bytes(left, right);
}

void qps_sort(struct qp *qps, size_t count, enum qp_order order, size_t shown)
{
	static int (*const comparisons[])(const void *, const void *) = {
		[ORDER_AUTO] = by_trouble, [ORDER_TROUBLE] = by_trouble,
		[ORDER_BYTES] = by_bytes,  [ORDER_PACKETS] = by_packets,
		[ORDER_QPN] = by_qpn,
	};
	size_t troubled = 0;

	if (count == 0)
		return;
	qsort(qps, count, sizeof(*qps), comparisons[order]);
	if (order != ORDER_AUTO || count <= shown)
		return;
	while (2 * troubled < shown && severity(&qps[troubled]) > 0)
		troubled++;
	qsort(qps + troubled, count - troubled, sizeof(*qps), by_bytes);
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

/* `earlier` is in the order of QPNs. */
static void set_rates(struct qp *qp, const struct census *earlier, uint64_t now)
{
	const struct qp *before = bsearch(qp, earlier->qps, earlier->count, sizeof(*qp), by_qpn);

	/* Counters never fall, so this is a new QP with the same number. */
	for (int i = 0; i < MEASURE_COUNT && before != NULL; i++)
		if (qp->total[i] < before->total[i])
			before = NULL;
	for (int i = 0; i < MEASURE_COUNT; i++)
		qp->rate[i] = (double)(qp->total[i] - (before != NULL ? before->total[i] : 0)) *
			      NS_PER_SECOND / (now - earlier->time);
}

int census_take(struct link *link)
{
	json_t *descriptors = link_descriptors(link, DEFAULT_GROUP);
	struct census census = {.time = host_monotonic_ns()};
	json_t *items = descriptors != NULL ? link_list(link, QP_LIST) : NULL;
	const char *qpn;
	json_t *item;

	if (items == NULL) {
		census_free(&link->census);
		return link->instance->result;
	}
	qps_sort(link->census.qps, link->census.count, ORDER_QPN, 0);
	census.qps = must(calloc(json_object_size(items) + 1, sizeof(*census.qps)));
	json_object_foreach (items, qpn, item) {
		struct qp *qp = &census.qps[census.count++];

		qp->link = link;
		qp->qpn = strtoul(qpn, NULL, 10);
		qp->failed = strcmp(text_of(item, "state"), "ERR") == 0;
		qp->item = json_incref(item);
		add_totals(qp, descriptors);
		if (link->census.qps != NULL)
			set_rates(qp, &link->census, census.time);
	}
	json_decref(items);
	census_free(&link->census);
	link->census = census;
	return 0;
}

json_t *census_choose(struct link *link, size_t most)
{
	struct choice *choice = &link->chosen_qps;
	struct census *census = &link->census;
	json_t *items = json_object();

	census_take(link);
	qps_sort(census->qps, census->count, ORDER_AUTO, most);
	choice_renew(choice, MIN(most, census->count), census->count, census->time);
	for (size_t i = 0; i < census->count; i++) {
		struct qp *qp = &census->qps[i];

		if (i < most) {
			choice->numbers[choice->count++] = qp->qpn;
			put_item(items, qp->qpn, qp->item);
		}
		/* The next census needs only the totals. */
		json_decref(qp->item);
		qp->item = NULL;
	}
	return items;
}

void census_free(struct census *census)
{
	for (size_t i = 0; i < census->count; i++)
		json_decref(census->qps[i].item);
	free(census->qps);
	*census = (struct census){0};
}

const char *qp_main_trouble(const struct qp *qp)
{
	json_t *descriptors = link_descriptors(qp->link, DEFAULT_GROUP);
	const char *largest = "";
	uint64_t most = 0;
	const char *field;
	json_t *value;

	json_object_foreach (qp->item, field, value) {
		uint64_t count = json_integer_value(value);

		/* Retransmissions follow from the others, and say least about the cause. */
		if (strcmp(field, "retransmitted_pkts") == 0 && count > 0)
			count = 1;
		if (measure_of(descriptors, field) == MEASURE_TROUBLE && count > 0 &&
		    count >= most) {
			most = count;
			largest = field;
		}
	}
	return largest;
}
