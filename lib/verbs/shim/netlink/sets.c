/* SPDX-License-Identifier: BSD-3-Clause */
/* `rdma statistic qp`: counter sets, which Linux calls counters, and how QPs get into them. */
#include "verbs/shim/netlink/comm.h"
#include "verbs/shim/netlink/items.h"
#include "verbs/shim/netlink/request.h"

#define SET_LIST "/rdma/set/list"
#define SET_MODE "/rdma/set/mode"
/* RDMA_NLDEV_ATTR_STAT_OPCOUNTER_ENABLED, which Debian's headers lack. */
#define ATTR_OPCOUNTER_ENABLED (RDMA_NLDEV_ATTR_STAT_HWCOUNTER_DYNAMIC + 9)

/* By the mask of enum rdma_nl_counter_mask. */
static const char *auto_mode_name(unsigned int mask)
{
	static const char *const names[] = {
		[0] = "off",
		[RDMA_COUNTER_MASK_QP_TYPE] = "type",
		[RDMA_COUNTER_MASK_PID] = "pid",
		[RDMA_COUNTER_MASK_QP_TYPE | RDMA_COUNTER_MASK_PID] = "type+pid",
	};

	return mask < RTE_DIM(names) ? names[mask] : NULL;
}

struct set_listing {
	struct request *request;
	json_t *members; /* arrays of QPNs by their set's number; NULL until a set is found */
};

static int add_member(void *members, uint32_t qpn, json_t *qp)
{
	group_add(members, control_get_number(qp, "set"), qpn);
	return 0;
}

static void put_set(struct request *request, uint32_t number, json_t *set, json_t *values,
		    json_t *qpns, size_t first)
{
	struct buffer *body = &request->body;
	size_t table;

	PUT(body, PORT_INDEX, uint32_t, PORT_NUMBER);
	PUT(body, STAT_COUNTER_ID, uint32_t, number);
	if (json_object_get(set, "pid") != NULL)
		PUT(body, RES_PID, uint32_t, control_get_number(set, "pid"));
	if (json_object_get(set, "type") != NULL)
		PUT(body, RES_TYPE, uint8_t,
		    number_of_name(qp_type_name, json_object_get(set, "type")));
	table = nest_begin(body, RDMA_NLDEV_ATTR_RES_QP);
	for (size_t i = first; i < json_array_size(qpns) && i < first + MAX_QPS_IN_ATTRIBUTE; i++) {
		size_t entry = nest_begin(body, RDMA_NLDEV_ATTR_RES_QP_ENTRY);

		PUT(body, RES_LQPN, uint32_t, json_integer_value(json_array_get(qpns, i)));
		nest_end(body, entry);
	}
	nest_end(body, table);
	put_counters(body, values);
	reply_entry(request, RDMA_NLDEV_ATTR_STAT_COUNTER, RDMA_NLDEV_ATTR_STAT_COUNTER_ENTRY);
}

static int find_set(struct request *request, uint32_t number, json_t **set)
{
	int error = source_item(&request->source, SET_LIST, number, set);

	if (error == -ENOENT)
		return request_fail(request, error, "%s has no set %u", request->dev->config.name,
				    number);
	return error;
}

static int show_set(void *context, uint32_t number, json_t *set)
{
	char params[sizeof(",set=") + CONTROL_NUMBER_LENGTH];
	struct set_listing *listing = context;
	struct request *request = listing->request;
	size_t first = 0;
	json_t *values;
	json_t *qpns;
	int error = 0;

	if (listing->members == NULL) {
		listing->members = json_object();
		error = source_each(&request->source, QP_LIST, add_member, listing->members);
	}
	if (error != 0)
		return error;
	qpns = item_at(listing->members, number);
	if (!request->is_dump && json_array_size(qpns) > MAX_QPS_IN_ATTRIBUTE)
		return request_fail(request, -EMSGSIZE,
				    "set %u has more than %u QPs: name each, or use uroce-stat",
				    number, MAX_QPS_IN_ATTRIBUTE);
	snprintf(params, sizeof(params), ",set=%u", number);
	error = source_ask_all(&request->source, &values, "/rdma/set/stats", params);
	if (error == -EINVAL && request->is_dump) {
		/* A set disappears with its last QP, which may happen at any time. */
		if (find_set(request, number, &values) == -ENOENT)
			return 0;
		json_decref(values);
	}
	if (error != 0)
		return error;
	comm_provide(control_get_number(set, "pid"), json_object_get(set, "comm"));
	/* A set that is too large for one entry takes several. */
	do {
		put_set(request, number, set, values, qpns, first);
		first += MAX_QPS_IN_ATTRIBUTE;
	} while (first < json_array_size(qpns));
	json_decref(values);
	return 0;
}

int show_sets(struct request *request)
{
	struct set_listing listing = {.request = request};
	uint32_t number = 0;
	json_t *set = NULL;
	int error;

	if (request->is_dump) {
		error = source_each(&request->source, SET_LIST, show_set, &listing);
	} else {
		REQUEST_U32(request, STAT_COUNTER_ID, &number);
		error = find_set(request, number, &set) ?: show_set(&listing, number, set);
	}
	json_decref(set);
	json_decref(listing.members);
	return error;
}

int show_set_mode(struct request *request)
{
	struct buffer *body = &request->body;
	uint32_t mask;
	json_t *reply;
	int error = source_ask_all(&request->source, &reply, SET_MODE, "");

	if (error != 0)
		return error;
	mask = number_of_name(auto_mode_name, json_object_get(reply, "auto"));
	json_decref(reply);
	PUT(body, PORT_INDEX, uint32_t, PORT_NUMBER);
	PUT(body, STAT_MODE, uint32_t, mask != 0 ? RDMA_COUNTER_MODE_AUTO : RDMA_COUNTER_MODE_NONE);
	if (mask != 0) {
		PUT(body, STAT_AUTO_MODE_MASK, uint32_t, mask);
		put_attribute(body, ATTR_OPCOUNTER_ENABLED, &(uint8_t){1}, sizeof(uint8_t));
	}
	reply_message(request);
	return 0;
}

static int set_auto_mode(struct request *request)
{
	const struct nlattr *optional = request_attribute(request, ATTR_OPCOUNTER_ENABLED);
	uint32_t mask = 0;

	REQUEST_U32(request, STAT_AUTO_MODE_MASK, &mask);
	if (auto_mode_name(mask) == NULL)
		return -EINVAL;
	if (mask != 0 && optional != NULL && attribute_size(optional) != 0 &&
	    *(const uint8_t *)attribute_value(optional) == 0)
		return request_fail(request, -EOPNOTSUPP,
				    "a set always has the optional counters that are on");
	return source_ask(&request->source, NULL, SET_MODE, ",auto=%s", auto_mode_name(mask));
}

static bool is_about_qps(const struct request *request)
{
	uint32_t object;

	return REQUEST_U32(request, STAT_RES, &object) && object == RDMA_NLDEV_ATTR_RES_QP;
}

/* Finds the request's QP, and the set that it is in. */
static int find_qp(struct request *request, uint32_t *qpn, uint32_t *set)
{
	json_t *qp;
	int error;

	if (!REQUEST_U32(request, RES_LQPN, qpn))
		return -EINVAL;
	error = source_item(&request->source, QP_LIST, *qpn, &qp);
	*set = control_get_number(qp, "set");
	json_decref(qp);
	if (error == -ENOENT)
		return request_fail(request, error, "%s has no QP %u", request->dev->config.name,
				    *qpn);
	return error;
}

static int bind_qp(struct request *request)
{
	json_t *reply = NULL;
	uint32_t number;
	uint32_t qpn;
	int error = find_qp(request, &qpn, &number);

	if (error != 0)
		return error;
	if (REQUEST_U32(request, STAT_COUNTER_ID, &number)) {
		error = find_set(request, number, &reply);
		json_decref(reply);
		if (error != 0)
			return error;
		error = source_ask(&request->source, &reply, "/rdma/set/bind", ",qpn=%u,set=%u",
				   qpn, number);
	} else {
		error = source_ask(&request->source, &reply, "/rdma/set/bind", ",qpn=%u", qpn);
	}
	PUT(&request->body, STAT_COUNTER_ID, uint32_t, control_get_number(reply, "set"));
	PUT(&request->body, RES_LQPN, uint32_t, qpn);
	json_decref(reply);
	return error;
}

int set_mode_or_bind(struct request *request, uint32_t mode)
{
	if (!is_about_qps(request))
		return -EINVAL;
	return mode == RDMA_COUNTER_MODE_AUTO ? set_auto_mode(request) : bind_qp(request);
}

int unbind_qp(struct request *request)
{
	uint32_t number;
	uint32_t set;
	uint32_t qpn;
	int error;

	if (!is_about_qps(request) || !REQUEST_U32(request, STAT_COUNTER_ID, &number))
		return -EINVAL;
	error = find_qp(request, &qpn, &set);
	if (error != 0)
		return error;
	if (set != number)
		return request_fail(request, -EINVAL, "QP %u is not in set %u", qpn, number);
	PUT(&request->body, PORT_INDEX, uint32_t, PORT_NUMBER);
	PUT(&request->body, STAT_COUNTER_ID, uint32_t, number);
	PUT(&request->body, RES_LQPN, uint32_t, qpn);
	reply_message(request);
	return source_ask(&request->source, NULL, "/rdma/set/unbind", ",qpn=%u", qpn);
}
