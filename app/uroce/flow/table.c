/* SPDX-License-Identifier: BSD-3-Clause */
/* The table of flows. The main lcore owns it, and each function of flow.h is a call to there. */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/host.h"
#include "initiator.h"
#include "quota.h"
#include "target.h"

/* `stop` and `del` wait for their effect, but not for a peer that has gone quiet. */
#define SETTLE_PATIENCE_NS (500 * NS_PER_MS)
#define SETTLE_POLL_US 200

static struct {
	struct host *hosts;
	unsigned int host_count;
	uint64_t process;
	uint64_t last_id;
	struct flow **flows; /* in order of id */
	size_t count;
	size_t room;
} table;

static void on_main_lcore(void (*function)(void *), void *argument)
{
	uroce_engine_call(main_engine(&table.hosts[0]), function, argument);
}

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

	table.hosts = calloc(count, sizeof(*table.hosts));
	if (table.hosts == NULL)
		return -ENOMEM;
	table.host_count = count;
	arc4random_buf(&table.process, sizeof(table.process));
	quota_set_limits(limits);
	for (unsigned int i = 0; i < count && error == 0; i++)
		error = init_host(&table.hosts[i], devices[i], &listens[i]);
	return error;
}

void flows_fini(void)
{
	for (unsigned int i = 0; i < table.host_count; i++)
		host_free(&uroce_libc_allocator, table.hosts[i].lanes);
	free(table.hosts);
	free(table.flows);
	memset(&table, 0, sizeof(table));
}

/* The place of the first flow whose id is at least `id`. */
static size_t place_of(uint64_t id)
{
	size_t low = 0;
	size_t high = table.count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (table.flows[middle]->offer.flow_id < id)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static struct host *host_with_addr(const struct uroce_addr *addr)
{
	for (unsigned int i = 0; i < table.host_count; i++) {
		struct uroce_device_info info;

		uroce_device_query(table.hosts[i].device, &info);
		if (uroce_addr_equal(&info.link_local, addr))
			return &table.hosts[i];
		for (unsigned int a = 0; a < info.addr_count; a++)
			if (uroce_addr_equal(&info.addrs[a].addr, addr))
				return &table.hosts[i];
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

	if (table.count == table.room) {
		struct flow **flows =
			reallocarray(table.flows, 2 * table.room + 16, sizeof(struct flow *));

		if (flows == NULL) {
			uroce_device_note_error(flow->params.device, -ENOMEM);
			return;
		}
		table.flows = flows;
		table.room = 2 * table.room + 16;
	}
	addition->error = initiator_create(flow, addition->engine);
	if (addition->error != 0)
		return;
	addition->id = flow->offer.flow_id = ++table.last_id;
	table.flows[table.count++] = flow;
}

int flow_add(const struct flow_params *params, uint64_t *id, char error[FLOW_ERROR_LENGTH])
{
	struct flow draft = {.params = *params, .end.host = table.hosts};
	const struct host *peer = host_with_addr(&params->to);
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
		.process = table.process,
		.lcore = params->peer_lcore,
		.engine = peer_engine(draft.end.host, peer, addition.engine),
	};
	addition.flow = malloc(sizeof(draft));
	if (addition.flow != NULL) {
		*addition.flow = draft;
		on_main_lcore(add, &addition);
	} else {
		uroce_device_note_error(params->device, -ENOMEM);
	}
	if (addition.error != 0) {
		free(addition.flow);
		snprintf(error, FLOW_ERROR_LENGTH, "can't set the flow up: %s",
			 end_explain(addition.error));
	}
	*id = addition.id;
	return addition.error;
}

/* One flow or all, and what came of acting on them. */
struct selection {
	uint64_t id;
	size_t first;
	size_t end;
	int result;
};

static void select_flows(struct selection *selection)
{
	selection->first = place_of(selection->id);
	selection->end = selection->id == FLOW_ALL ? table.count : selection->first + 1;
	if (selection->id != FLOW_ALL &&
	    (selection->first == table.count ||
	     table.flows[selection->first]->offer.flow_id != selection->id))
		selection->end = selection->first;
	selection->result = (int)(selection->end - selection->first);
	if (selection->id != FLOW_ALL && selection->result == 0)
		selection->result = -ENOENT;
}

static void start(void *argument)
{
	struct selection *selection = argument;

	select_flows(selection);
	for (size_t i = selection->first; i < selection->end; i++)
		selection->result -= !initiator_start(table.flows[i]);
}

static void stop(void *argument)
{
	struct selection *selection = argument;

	select_flows(selection);
	for (size_t i = selection->first; i < selection->end; i++)
		initiator_stop(table.flows[i]);
}

static void remove_flows(void *argument)
{
	struct selection *selection = argument;

	select_flows(selection);
	if (selection->result <= 0)
		return;
	for (size_t i = selection->first; i < selection->end; i++)
		end_destroy(&table.flows[i]->end);
	memmove(&table.flows[selection->first], &table.flows[selection->end],
		(table.count - selection->end) * sizeof(struct flow *));
	table.count -= selection->result;
}

static void evict(void *argument)
{
	struct selection *selection = argument;

	select_flows(selection);
	for (size_t i = selection->first; i < selection->end; i++) {
		struct flow *flow = table.flows[i];
		struct host *peer = host_with_addr(&flow->params.to);

		if (!flow->end.plan.odp) {
			selection->result--;
			continue;
		}
		buffer_evict(&flow->end.buffer);
		if (peer != NULL)
			targets_evict(peer, table.process, flow->offer.flow_id);
	}
}

static void count_active(void *argument)
{
	struct selection *selection = argument;

	select_flows(selection);
	selection->result = 0;
	for (size_t i = selection->first; i < selection->end; i++)
		selection->result += initiator_is_active(table.flows[i]);
}

static void count_unsettled(void *argument)
{
	((struct selection *)argument)->result = (int)ends_unsettled(table.hosts, table.host_count);
}

static int act(void (*action)(void *), uint64_t id)
{
	struct selection selection = {.id = id};

	on_main_lcore(action, &selection);
	return selection.result;
}

/* Waits until `count` gives 0, for as long as it keeps falling. */
static void settle(void (*count)(void *), uint64_t id)
{
	uint64_t deadline = 0;
	int least = INT_MAX;
	int left;

	while ((left = act(count, id)) != 0) {
		uint64_t now = host_monotonic_ns();

		if (left < least) {
			least = left;
			deadline = now + SETTLE_PATIENCE_NS;
		} else if (now > deadline) {
			return;
		}
		usleep(SETTLE_POLL_US);
	}
}

int flow_start(uint64_t id)
{
	return act(start, id);
}

int flow_evict(uint64_t id)
{
	return act(evict, id);
}

int flow_stop(uint64_t id)
{
	int result = act(stop, id);

	settle(count_active, id);
	return result;
}

int flow_delete(uint64_t id)
{
	/* Packets still on their way would find no QP, and count as drops. */
	int result = flow_stop(id) < 0 ? -ENOENT : act(remove_flows, id);

	if (result > 0)
		settle(count_unsettled, id);
	return result;
}

static void close_targets(void *argument)
{
	for (unsigned int i = 0; i < table.host_count; i++)
		targets_close(&table.hosts[i]);
}

void flows_shutdown(void)
{
	if (act(remove_flows, FLOW_ALL) != 0)
		settle(count_unsettled, FLOW_ALL);
	on_main_lcore(close_targets, NULL);
	settle(count_unsettled, FLOW_ALL);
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

	for (size_t i = place_of(listing->from); i < table.count && listing->count < listing->max;
	     i++)
		initiator_report(table.flows[i], &listing->reports[listing->count++]);
}

unsigned int flow_list(uint64_t from, struct flow_report *reports, unsigned int max)
{
	struct listing listing = {from, reports, max, 0};

	on_main_lcore(list, &listing);
	return listing.count;
}

void flows_tally(unsigned int *active, unsigned int *failures)
{
	*active = act(count_active, FLOW_ALL);
	*failures = initiator_failures();
}
