/* SPDX-License-Identifier: BSD-3-Clause */
/* Starting, stopping, evicting and deleting one flow or all. */
#include <errno.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "base/host.h"
#include "table.h"
#include "target.h"

/* `stop` and `del` wait for their effect, but not for a peer that has gone quiet. */
#define SETTLE_PATIENCE_NS (500 * NS_PER_MS)
#define SETTLE_POLL_US 200

/* One flow or all, and what came of acting on them. */
struct selection {
	uint64_t id;
	size_t first;
	size_t end;
	int result;
};

static void select_flows(struct selection *selection)
{
	selection->first = table_place_of(selection->id);
	selection->end = selection->id == FLOW_ALL ? flow_table.count : selection->first + 1;
	if (selection->id != FLOW_ALL &&
	    (selection->first == flow_table.count ||
	     flow_table.flows[selection->first]->offer.flow_id != selection->id))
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
		selection->result -= !initiator_start(flow_table.flows[i]);
}

static void stop(void *argument)
{
	struct selection *selection = argument;

	select_flows(selection);
	for (size_t i = selection->first; i < selection->end; i++)
		initiator_stop(flow_table.flows[i]);
}

static void remove_flows(void *argument)
{
	struct selection *selection = argument;

	select_flows(selection);
	if (selection->result <= 0)
		return;
	for (size_t i = selection->first; i < selection->end; i++)
		end_destroy(&flow_table.flows[i]->end);
	memmove(&flow_table.flows[selection->first], &flow_table.flows[selection->end],
		(flow_table.count - selection->end) * sizeof(struct flow *));
	flow_table.count -= selection->result;
}

static void evict(void *argument)
{
	struct selection *selection = argument;

	select_flows(selection);
	for (size_t i = selection->first; i < selection->end; i++) {
		struct flow *flow = flow_table.flows[i];
		struct host *peer = table_host_with_addr(&flow->params.to);

		if (!flow->end.plan.odp) {
			selection->result--;
			continue;
		}
		buffer_evict(&flow->end.buffer);
		if (peer != NULL)
			targets_evict(peer, flow_table.process, flow->offer.flow_id);
	}
}

static void count_active(void *argument)
{
	struct selection *selection = argument;

	select_flows(selection);
	selection->result = 0;
	for (size_t i = selection->first; i < selection->end; i++)
		selection->result += initiator_is_active(flow_table.flows[i]);
}

static void count_unsettled(void *argument)
{
	((struct selection *)argument)->result =
		(int)ends_unsettled(flow_table.hosts, flow_table.host_count);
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
	for (unsigned int i = 0; i < flow_table.host_count; i++)
		targets_close(&flow_table.hosts[i]);
}

void flows_shutdown(void)
{
	if (act(remove_flows, FLOW_ALL) != 0)
		settle(count_unsettled, FLOW_ALL);
	on_main_lcore(close_targets, NULL);
	settle(count_unsettled, FLOW_ALL);
}

void flows_tally(unsigned int *active, unsigned int *failures)
{
	*active = act(count_active, FLOW_ALL);
	*failures = initiator_failures();
}
