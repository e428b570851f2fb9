/* SPDX-License-Identifier: BSD-3-Clause */
/* Sets the table of flows up, adds flows to it, and lists them. */
#include "table.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/host.h"
#include "quota.h"
#include "target.h"

#define MIN_CAPACITY 16

struct flow_table flow_table;

static int init_flow_device(struct flow_device *dev, struct uroce_device *device,
			    const struct flow_listen *listen)
{
	struct uroce_device_info info;

	uroce_device_query(device, &info);
	*dev = (struct flow_device){
		.device = device, .listen = *listen, .lane_count = info.engine_count};
	TAILQ_INIT(&dev->connected_peers);
	dev->lanes = host_alloc(&uroce_libc_allocator, dev->lane_count * sizeof(*dev->lanes));
	if (dev->lanes == NULL)
		return -ENOMEM;
	for (unsigned int i = 0; i < dev->lane_count; i++) {
		TAILQ_INIT(&dev->lanes[i].woken);
		TAILQ_INIT(&dev->lanes[i].running);
		dev->lanes[i].engine = uroce_device_engine(device, i);
		uroce_engine_set_hook(dev->lanes[i].engine, lane_poll, &dev->lanes[i]);
	}
	return listen->enabled ? targets_listen(dev) : 0;
}

int flows_init(struct uroce_device *const *devices, const struct flow_listen *listens,
	       unsigned int count, const struct flow_limits *limits)
{
	int error = 0;

	flow_table.devs = calloc(count, sizeof(*flow_table.devs));
	if (flow_table.devs == NULL)
		return -ENOMEM;
	flow_table.dev_count = count;
	arc4random_buf(&flow_table.process, sizeof(flow_table.process));
	quota_set_limits(limits);
	for (unsigned int i = 0; i < count && error == 0; i++)
		error = init_flow_device(&flow_table.devs[i], devices[i], &listens[i]);
	return error;
}

void flows_fini(void)
{
	for (unsigned int i = 0; i < flow_table.dev_count; i++)
		host_free(&uroce_libc_allocator, flow_table.devs[i].lanes);
	free(flow_table.devs);
	free(flow_table.flows);
	memset(&flow_table, 0, sizeof(flow_table));
}

size_t table_lower_bound(uint64_t id)
{
	size_t low = 0;
	size_t high = flow_table.count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (flow_table.flows[middle]->offer.flow_id < id)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct flow *table_find(uint64_t id)
{
	size_t index = table_lower_bound(id);

	if (index == flow_table.count || flow_table.flows[index]->offer.flow_id != id)
		return NULL;
	return flow_table.flows[index];
}

struct flow_device *table_device_with_addr(const struct uroce_addr *addr)
{
	for (unsigned int i = 0; i < flow_table.dev_count; i++) {
		struct uroce_device_info info;

		uroce_device_query(flow_table.devs[i].device, &info);
		if (uroce_addr_equal(&info.link_local, addr))
			return &flow_table.devs[i];
		for (unsigned int a = 0; a < info.addr_count; a++)
			if (uroce_addr_equal(&info.addrs[a].addr, addr))
				return &flow_table.devs[i];
	}
	return NULL;
}

/* Within one process the endpoints go on neighbouring lcores, as --pair is wired. */
static unsigned int peer_engine(const struct flow_device *dev, const struct flow_device *peer,
				unsigned int engine)
{
	if (peer == NULL)
		return engine;
	return (engine + (peer < dev ? dev->lane_count - 1 : 1)) % dev->lane_count;
}

struct add_call {
	struct flow *flow;
	unsigned int engine;
	uint64_t id;
	int error;
};

static void add_on_main_lcore(void *argument)
{
	struct add_call *add_call = argument;
	struct flow *flow = add_call->flow;

	if (flow_table.count == flow_table.capacity) {
		size_t capacity = 2 * flow_table.capacity + MIN_CAPACITY;
		struct flow **flows =
			reallocarray(flow_table.flows, capacity, sizeof(struct flow *));

		if (flows == NULL) {
			uroce_device_count_error(flow->params.device, -ENOMEM);
			return;
		}
		flow_table.flows = flows;
		flow_table.capacity = capacity;
	}
	/* Even without --listen, the device must take the flow that comes back. */
	add_call->error = flow->params.both ? targets_listen(flow->endpoint.dev) : 0;
	if (add_call->error == 0)
		add_call->error = initiator_create(flow, add_call->engine);
	if (add_call->error != 0)
		return;
	flow->offer.flow_id = ++flow_table.last_id;
	add_call->id = flow->offer.flow_id;
	flow_table.flows[flow_table.count++] = flow;
}

int flow_add(const struct flow_params *params, uint64_t *id, char error[FLOW_ERROR_LENGTH])
{
	struct flow draft = {.params = *params, .endpoint.dev = flow_table.devs};
	const struct flow_device *peer = table_device_with_addr(&params->to);
	struct add_call add_call = {.error = -ENOMEM};

	if (plan_create(&draft.params, &draft.endpoint.plan, error) != 0)
		return -EINVAL;
	if (peer != NULL && params->peer_lcore != FLOW_ANY_LCORE &&
	    engine_on_lcore(peer->device, params->peer_lcore) < 0) {
		snprintf(error, FLOW_ERROR_LENGTH, "peer_lcore: there is no lcore %d",
			 params->peer_lcore);
		return -EINVAL;
	}
	while (draft.endpoint.dev->device != params->device)
		draft.endpoint.dev++;
	if (params->lcore != FLOW_ANY_LCORE)
		add_call.engine = engine_on_lcore(params->device, params->lcore);
	else if (peer != NULL && params->peer_lcore != FLOW_ANY_LCORE)
		add_call.engine = peer_engine(peer, draft.endpoint.dev,
					      engine_on_lcore(peer->device, params->peer_lcore));
	draft.offer = (struct offer){
		.plan = draft.endpoint.plan,
		.process = flow_table.process,
		.lcore = params->peer_lcore,
		.engine = peer_engine(draft.endpoint.dev, peer, add_call.engine),
	};
	add_call.flow = malloc(sizeof(draft));
	if (add_call.flow != NULL) {
		*add_call.flow = draft;
		on_main_lcore(add_on_main_lcore, &add_call);
	} else {
		uroce_device_count_error(params->device, -ENOMEM);
	}
	if (add_call.error != 0) {
		free(add_call.flow);
		snprintf(error, FLOW_ERROR_LENGTH, "can't set the flow up: %s",
			 endpoint_strerror(add_call.error));
	}
	*id = add_call.id;
	return add_call.error;
}

struct list_call {
	uint64_t from;
	struct flow_report *reports;
	unsigned int max;
	unsigned int count;
};

static void list_on_main_lcore(void *argument)
{
	struct list_call *list_call = argument;

	for (size_t i = table_lower_bound(list_call->from);
	     i < flow_table.count && list_call->count < list_call->max; i++)
		initiator_report(flow_table.flows[i], &list_call->reports[list_call->count++]);
}

unsigned int flow_list(uint64_t from, struct flow_report *reports, unsigned int max)
{
	struct list_call list_call = {from, reports, max, 0};

	on_main_lcore(list_on_main_lcore, &list_call);
	return list_call.count;
}
