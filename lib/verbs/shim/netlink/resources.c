/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * `rdma resource`, and `rdma statistic mr`. QPs and regions come from the device's lists, and their
 * processes add to them. All other objects are known only to their processes.
 */
#include <arpa/inet.h>
#include <stdlib.h>

#include "verbs/shim/netlink/items.h"
#include "verbs/shim/netlink/request.h"

#define MR_LIST "/rdma/mr/list"

struct listing {
	struct request *request;
	const struct kind *kind;
	json_t *objects; /* of the kind, from the processes */
	json_t *srq_qps; /* arrays of QPNs by their SRQ's number */
	bool has_replied;
};

struct kind {
	uint16_t table;
	uint16_t entry;
	uint16_t number;
	const char *list; /* the device's, or NULL */
	/* Adds the attributes that are not in `fields`. Returns LEFT_OUT, 0 or an error. */
	int (*put)(struct listing *listing, uint32_t number, json_t *item);
};

#define LEFT_OUT 1

/* The members of an item that are numbers, and need no translation. */
static const struct field {
	const char *key;
	uint16_t attribute;
	uint8_t size;
} fields[] = {
	{"pid", RDMA_NLDEV_ATTR_RES_PID, sizeof(uint32_t)},
	{"ctxn", RDMA_NLDEV_ATTR_RES_CTXN, sizeof(uint32_t)},
	{"pdn", RDMA_NLDEV_ATTR_RES_PDN, sizeof(uint32_t)},
	{"cqn", RDMA_NLDEV_ATTR_RES_CQN, sizeof(uint32_t)},
	{"users", RDMA_NLDEV_ATTR_RES_USECNT, sizeof(uint64_t)},
	{"cqe", RDMA_NLDEV_ATTR_RES_CQE, sizeof(uint32_t)},
	{"length", RDMA_NLDEV_ATTR_RES_MRLEN, sizeof(uint64_t)},
	{"sq_psn", RDMA_NLDEV_ATTR_RES_SQ_PSN, sizeof(uint32_t)},
	{"qpn", RDMA_NLDEV_ATTR_RES_LQPN, sizeof(uint32_t)},
	{"ps", RDMA_NLDEV_ATTR_RES_PS, sizeof(uint32_t)},
};

static void put_fields(struct buffer *body, const json_t *item)
{
	for (const struct field *field = fields; field < fields + RTE_DIM(fields); field++) {
		const json_t *member = json_object_get(item, field->key);
		uint64_t value = json_integer_value(member);

		if (member != NULL && field->size == sizeof(value))
			put_attribute(body, field->attribute, &value, sizeof(value));
		else if (member != NULL)
			put_attribute(body, field->attribute, &(uint32_t){value}, sizeof(uint32_t));
	}
}

/* As on Linux, a request for a port passes over the objects that have none yet. */
static bool put_port(struct request *request, bool has_port)
{
	if (has_port)
		PUT(&request->body, PORT_INDEX, uint32_t, PORT_NUMBER);
	return has_port || request->port == 0;
}

/* A flow's QP, or one that is newer than its process's answer, has to be asked for by itself. */
static int add_psns(struct request *request, uint32_t qpn, json_t *qp)
{
	json_t *reply;
	int error = source_ask(&request->source, &reply, "/rdma/qp/info", ",qpn=%u", qpn);

	if (error == 0)
		error = json_object_update_missing(qp, reply) == 0 ? 0 : -ENOMEM;
	else if (source_item(&request->source, QP_LIST, qpn, &reply) == -ENOENT)
		error = LEFT_OUT;
	json_decref(reply);
	return error;
}

static int put_qp(struct listing *listing, uint32_t qpn, json_t *qp)
{
	uint8_t state = number_of_name(qp_state_name, json_object_get(qp, "state"));
	uint8_t type = number_of_name(qp_type_name, json_object_get(qp, "type"));
	struct request *request = listing->request;
	struct buffer *body = &request->body;
	int result = put_port(request, state != UROCE_QP_RESET) ? 0 : LEFT_OUT;

	if (result == 0 && json_object_get(qp, "sq_psn") == NULL)
		result = add_psns(request, qpn, qp);
	if (result != 0)
		return result;
	PUT(body, RES_TYPE, uint8_t, type);
	PUT(body, RES_STATE, uint8_t, state);
	if (type != UROCE_QP_UD) {
		PUT(body, RES_RQPN, uint32_t, control_get_number(qp, "peer_qpn"));
		PUT(body, RES_RQ_PSN, uint32_t, control_get_number(qp, "rq_psn"));
		if (json_object_get(qp, "path_mig_state") != NULL)
			PUT(body, RES_PATH_MIG_STATE, uint8_t,
			    control_get_number(qp, "path_mig_state"));
	}
	return 0;
}

static void put_address(struct buffer *body, uint16_t attribute, const json_t *text, uint16_t port)
{
	union {
		struct sockaddr_storage any;
		struct sockaddr_in ipv4;
		struct sockaddr_in6 ipv6;
	} address = {0};

	if (!json_is_string(text))
		return;
	if (inet_pton(AF_INET, json_string_value(text), &address.ipv4.sin_addr) == 1)
		address.any.ss_family = AF_INET;
	else if (inet_pton(AF_INET6, json_string_value(text), &address.ipv6.sin6_addr) == 1)
		address.any.ss_family = AF_INET6;
	/* Both families have the port at the same offset. */
	address.ipv4.sin_port = htons(port);
	put_attribute(body, attribute, &address, sizeof(address));
}

static int put_cm_id(struct listing *listing, uint32_t number, json_t *id)
{
	struct buffer *body = &listing->request->body;

	if (!put_port(listing->request, json_object_get(id, "port") != NULL))
		return LEFT_OUT;
	PUT(body, RES_STATE, uint8_t,
	    number_of_name(resource_cm_state_name, json_object_get(id, "state")));
	if (json_object_get(id, "type") != NULL)
		PUT(body, RES_TYPE, uint8_t,
		    number_of_name(qp_type_name, json_object_get(id, "type")));
	put_address(body, RDMA_NLDEV_ATTR_RES_SRC_ADDR, json_object_get(id, "source"),
		    control_get_number(id, "source_port"));
	put_address(body, RDMA_NLDEV_ATTR_RES_DST_ADDR, json_object_get(id, "peer"),
		    control_get_number(id, "peer_port"));
	return 0;
}

static int put_cq(struct listing *listing, uint32_t number, json_t *cq)
{
	PUT(&listing->request->body, DEV_DIM, uint8_t, 0);
	return 0;
}

/* iproute2 cuts the text of a range, with its comma, to 15 characters, and so shows wrong QPNs. */
static bool may_use_ranges(const json_t *qpns)
{
	size_t count = json_array_size(qpns);

	return count > MAX_QPS_IN_ATTRIBUTE ||
	       json_integer_value(json_array_get(qpns, count - 1)) <= 999999;
}

static int put_srq(struct listing *listing, uint32_t number, json_t *srq)
{
	const json_t *qpns = item_at(listing->srq_qps, number);
	struct buffer *body = &listing->request->body;
	bool uses_ranges = may_use_ranges(qpns);
	size_t table;

	PUT(body, RES_TYPE, uint8_t,
	    json_object_get(srq, "cqn") != NULL ? IBV_SRQT_XRC : IBV_SRQT_BASIC);
	table = nest_begin(body, RDMA_NLDEV_ATTR_RES_QP);
	for (size_t i = 0; i < json_array_size(qpns);) {
		size_t entry = nest_begin(body, RDMA_NLDEV_ATTR_RES_QP_ENTRY);
		uint32_t first = json_integer_value(json_array_get(qpns, i++));
		uint32_t last = first;

		for (; uses_ranges && json_integer_value(json_array_get(qpns, i)) == last + 1; i++)
			last++;
		if (first == last) {
			PUT(body, RES_LQPN, uint32_t, first);
		} else {
			put_attribute(body, RDMA_NLDEV_ATTR_MIN_RANGE, &first, sizeof(first));
			put_attribute(body, RDMA_NLDEV_ATTR_MAX_RANGE, &last, sizeof(last));
		}
		nest_end(body, entry);
	}
	nest_end(body, table);
	return 0;
}

static int put_mr_counters(struct listing *listing, uint32_t number, json_t *mr)
{
	json_t *counters;

	if (!control_get_number(mr, "odp"))
		return 0;
	counters = json_object();
	for (unsigned int i = 0; uroce_paging_counter_name(i) != NULL; i++) {
		json_t *value = json_object_get(mr, uroce_paging_counter_name(i));

		if (value != NULL)
			control_set(counters, uroce_paging_counter_name(i), json_incref(value));
	}
	put_counters(&listing->request->body, counters);
	json_decref(counters);
	return 0;
}

#define KIND(name, number_name, list, put)                                                         \
	{RDMA_NLDEV_ATTR_RES_##name, RDMA_NLDEV_ATTR_RES_##name##_ENTRY,                           \
	 RDMA_NLDEV_ATTR_RES_##number_name, list, put}

static const struct kind kinds[RESOURCE_KINDS] = {
	[RESOURCE_PD] = KIND(PD, PDN, NULL, NULL),
	[RESOURCE_CQ] = KIND(CQ, CQN, NULL, put_cq),
	[RESOURCE_QP] = KIND(QP, LQPN, QP_LIST, put_qp),
	[RESOURCE_CM_ID] = KIND(CM_ID, CM_IDN, NULL, put_cm_id),
	[RESOURCE_MR] = KIND(MR, MRN, MR_LIST, NULL),
	[RESOURCE_CTX] = KIND(CTX, CTXN, NULL, NULL),
	[RESOURCE_SRQ] = KIND(SRQ, SRQN, NULL, put_srq),
};

static const struct kind mr_counters = KIND(MR, MRN, MR_LIST, put_mr_counters);

static int show_item(void *context, uint32_t number, json_t *item)
{
	struct listing *listing = context;
	const struct kind *kind = listing->kind;
	struct request *request = listing->request;
	json_t *more = kind->list != NULL ? item_at(listing->objects, number) : NULL;
	int result = 0;

	if (more != NULL && json_object_update_missing(item, more) != 0)
		return -ENOMEM;
	if (kind->put != NULL)
		result = kind->put(listing, number, item);
	if (result != 0) {
		request->body.length = 0;
		return result == LEFT_OUT ? 0 : result;
	}
	put_attribute(&request->body, kind->number, &number, sizeof(number));
	put_fields(&request->body, item);
	reply_entry(request, kind->table, kind->entry);
	listing->has_replied = true;
	return 0;
}

static int show_all(struct listing *listing)
{
	const char *key;
	json_t *item;
	int error = 0;

	if (listing->kind->list != NULL)
		return source_each(&listing->request->source, listing->kind->list, show_item,
				   listing);
	json_object_foreach (listing->objects, key, item)
		if (error == 0)
			error = show_item(listing, strtoul(key, NULL, 10), item);
	return error;
}

/* iproute2 follows an error with a dump, but would still print the error's text. So it has none. */
static int show_one(struct listing *listing)
{
	struct request *request = listing->request;
	json_t *item = NULL;
	uint32_t number;
	int error = 0;

	if (!attribute_u32(request_attribute(request, listing->kind->number), &number))
		return -EINVAL;
	if (listing->kind->list != NULL)
		error = source_item(&request->source, listing->kind->list, number, &item);
	else
		item = json_incref(item_at(listing->objects, number));
	if (item != NULL)
		error = show_item(listing, number, item);
	json_decref(item);
	request->error[0] = '\0';
	return error != 0 || listing->has_replied ? error : -ENOENT;
}

static int show_listing(struct listing *listing)
{
	return listing->request->is_dump ? show_all(listing) : show_one(listing);
}

static int find_srq_qps(struct listing *listing)
{
	json_t *qps = json_object();
	int error = source_add_resources(&listing->request->source, RESOURCE_QP, qps);
	const char *key;
	json_t *qp;

	listing->srq_qps = json_object();
	json_object_foreach (qps, key, qp)
		group_add(listing->srq_qps, control_get_number(qp, "srqn"), strtoul(key, NULL, 10));
	json_decref(qps);
	return error;
}

int show_resources(struct request *request, enum resource_kind kind)
{
	struct listing listing = {request, &kinds[kind], .objects = json_object()};
	int error = source_add_resources(&request->source, kind, listing.objects);

	/*
	 * Without its process, a region lacks only its PD. A QP needs its PSNs too, which an older
	 * process still gives in another way.
	 */
	if (kind == RESOURCE_MR || (kind == RESOURCE_QP && error == -EOPNOTSUPP))
		error = 0;
	if (error == 0 && kind == RESOURCE_SRQ && json_object_size(listing.objects) != 0)
		error = find_srq_qps(&listing);
	if (error == 0)
		error = show_listing(&listing);
	json_decref(listing.srq_qps);
	json_decref(listing.objects);
	return error;
}

int show_mr_counters(struct request *request)
{
	return show_listing(&(struct listing){.request = request, .kind = &mr_counters});
}

static int count_item(void *count, uint32_t number, json_t *item)
{
	++*(uint64_t *)count;
	return 0;
}

static int count_objects(struct request *request, enum resource_kind kind, uint64_t *count)
{
	json_t *objects;
	int error;

	if (kinds[kind].list != NULL)
		return source_each(&request->source, kinds[kind].list, count_item, count);
	objects = json_object();
	error = source_add_resources(&request->source, kind, objects);
	*count = json_object_size(objects);
	json_decref(objects);
	return error;
}

/* If a process can't be asked, the summary leaves out the kinds that only processes know. */
int show_summary(struct request *request)
{
	struct buffer *body = &request->body;
	size_t table = nest_begin(body, RDMA_NLDEV_ATTR_RES_SUMMARY);
	bool processes_answer = true;

	for (enum resource_kind kind = 0; kind < RESOURCE_KINDS; kind++) {
		bool needs_processes = kinds[kind].list == NULL;
		uint64_t count = 0;
		size_t entry;
		int error;

		if (needs_processes && !processes_answer)
			continue;
		error = count_objects(request, kind, &count);
		if (error != 0 && !needs_processes)
			return error;
		if (error != 0) {
			processes_answer = false;
			continue;
		}
		entry = nest_begin(body, RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY);
		PUT_TEXT(body, RES_SUMMARY_ENTRY_NAME, resource_kind_names[kind]);
		PUT(body, RES_SUMMARY_ENTRY_CURR, uint64_t, count);
		nest_end(body, entry);
	}
	nest_end(body, table);
	reply_message(request);
	return 0;
}
