/* SPDX-License-Identifier: BSD-3-Clause */
#include "table.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/host.h"
#include "quota.h"
#include "target.h"

struct flow_table flow_table;

static int init_host(struct host *host, struct uroce_device *device,
		     const struct flow_listen *listen)
{
	struct uroce_device_info info;

	uroce_device_query(device, &info);
	*host = (struct host){.device = device, .listen = *listen, .lane_count = info.engine_count};
	TAILQ_INIT(&host->connected_peers);
	host->lanes = host_alloc(&uroce_libc_allocator, host->lane_count * sizeof(*host->lanes));
	if (host->lanes == NULL)
		return -ENOMEM;
	for (unsigned int i = 0; i < host->lane_count; i++) {
		TAILQ_INIT(&host->lanes[i].woken);
		TAILQ_INIT(&host->lanes[i].running);
		host->lanes[i].engine = uroce_device_engine(device, i);
		uroce_engine_set_hook(host->lanes[i].engine, lane_poll, &host->lanes[i]);
	}
	return listen->enabled ? targets_listen(host) : 0;
}

int flows_init(struct uroce_device *const *devices, const struct flow_listen *listens,
	       unsigned int count, const struct flow_limits *limits)
{
	int error = 0;

	flow_table.hosts = calloc(count, sizeof(*flow_table.hosts));
	if (flow_table.hosts == NULL)
		return -ENOMEM;
	flow_table.host_count = count;
	arc4random_buf(&flow_table.process, sizeof(flow_table.process));
	quota_set_limits(limits);
	for (unsigned int i = 0; i < count && error == 0; i++)
		error = init_host(&flow_table.hosts[i], devices[i], &listens[i]);
	return error;
}

void flows_fini(void)
{
	for (unsigned int i = 0; i < flow_table.host_count; i++)
		host_free(&uroce_libc_allocator, flow_table.hosts[i].lanes);
	free(flow_table.hosts);
	free(flow_table.flows);
	memset(&flow_table, 0, sizeof(flow_table));
}

size_t table_place_of(uint64_t id)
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

struct host *table_host_with_addr(const struct uroce_addr *addr)
{
	for (unsigned int i = 0; i < flow_table.host_count; i++) {
		struct uroce_device_info info;

		uroce_device_query(flow_table.hosts[i].device, &info);
		if (uroce_addr_equal(&info.link_local, addr))
			return &flow_table.hosts[i];
		for (unsigned int a = 0; a < info.addr_count; a++)
			if (uroce_addr_equal(&info.addrs[a].addr, addr))
				return &flow_table.hosts[i];
	}
	return NULL;
}

/* Within this process the ends go on neighbouring lcores, the way that --pair is wired. */
static unsigned int peer_engine(const struct host *host, const struct host *peer,
				unsigned int engine)
{
	if (peer == NULL)
		return engine;
	return (engine + (peer < host ? host->lane_count - 1 : 1)) % host->lane_count;
}

struct addition {
	struct flow *flow;
	unsigned int engine;
	uint64_t id;
	int error;
};

static void add(void *argument)
{
	struct addition *addition = argument;
	struct flow *flow = addition->flow;

	if (flow_table.count == flow_table.room) {
		struct flow **flows = reallocarray(flow_table.flows, 2 * flow_table.room + 16,
						   sizeof(struct flow *));

		if (flows == NULL) {
			uroce_device_count_error(flow->params.device, -ENOMEM);
			return;
		}
		flow_table.flows = flows;
		flow_table.room = 2 * flow_table.room + 16;
	}
	addition->error = initiator_create(flow, addition->engine);
	if (addition->error != 0)
		return;
	addition->id = flow->offer.flow_id = ++flow_table.last_id;
	flow_table.flows[flow_table.count++] = flow;
}

int flow_add(const struct flow_params *params, uint64_t *id, char error[FLOW_ERROR_LENGTH])
{
	struct flow draft = {.params = *params, .end.host = flow_table.hosts};
	const struct host *peer = table_host_with_addr(&params->to);
	struct addition addition = {.error = -ENOMEM};

	if (plan_make(&draft.params, &draft.end.plan, error) != 0)
		return -EINVAL;
	if (peer != NULL && params->peer_lcore != FLOW_ANY_LCORE &&
	    engine_on_lcore(peer->device, params->peer_lcore) < 0) {
		snprintf(error, FLOW_ERROR_LENGTH, "peer_lcore: there is no lcore %d",
			 params->peer_lcore);
		return -EINVAL;
	}
	while (draft.end.host->device != params->device)
		draft.end.host++;
	if (params->lcore != FLOW_ANY_LCORE)
		addition.engine = engine_on_lcore(params->device, params->lcore);
	else if (peer != NULL && params->peer_lcore != FLOW_ANY_LCORE)
		addition.engine = peer_engine(peer, draft.end.host,
					      engine_on_lcore(peer->device, params->peer_lcore));
	draft.offer = (struct offer){
		.plan = draft.end.plan,
		.process = flow_table.process,
		.lcore = params->peer_lcore,
		.engine = peer_engine(draft.end.host, peer, addition.engine),
	};
	addition.flow = malloc(sizeof(draft));
	if (addition.flow != NULL) {
		*addition.flow = draft;
		on_main_lcore(add, &addition);
	} else {
		uroce_device_count_error(params->device, -ENOMEM);
	}
	if (addition.error != 0) {
		free(addition.flow);
		snprintf(error, FLOW_ERROR_LENGTH, "can't set the flow up: %s",
			 end_explain(addition.error));
	}
	*id = addition.id;
	return addition.error;
}

struct listing {
	uint64_t from;
	struct flow_report *reports;
	unsigned int max;
	unsigned int count;
};

static void list(void *argument)
{
	struct listing *listing = argument;

	for (size_t i = table_place_of(listing->from);
	     i < flow_table.count && listing->count < listing->max; i++)
		initiator_report(flow_table.flows[i], &listing->reports[listing->count++]);
}

unsigned int flow_list(uint64_t from, struct flow_report *reports, unsigned int max)
{
	struct listing listing = {from, reports, max, 0};

	on_main_lcore(list, &listing);
	return listing.count;
}
