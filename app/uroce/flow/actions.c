/* SPDX-License-Identifier: BSD-3-Clause */
/* Starts, stops, evicts and deletes one flow or all. */
#include <errno.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "base/host.h"
#include "table.h"
#include "target.h"
#include "uroce_times.h"

#define PROGRESS_POLL_US 200

/* One flow or all, as a range of flow_table.flows, and the result of an action on them. */
struct selection {
	uint64_t id;
	size_t first;
	size_t end;
	int result;
};

/* Sets the range, and `result` to the number of its flows or to -ENOENT. */
static void select_flows(struct selection *selection)
{
	size_t first = table_lower_bound(selection->id);

	selection->first = first;
	if (selection->id == FLOW_ALL) {
		selection->end = flow_table.count;
		selection->result = (int)flow_table.count;
	} else if (table_find(selection->id) != NULL) {
		selection->end = first + 1;
		selection->result = 1;
	} else {
		selection->end = first;
		selection->result = -ENOENT;
	}
}

static void start_flows(void *argument)
{
	struct selection *selection = argument;

	select_flows(selection);
	for (size_t i = selection->first; i < selection->end; i++)
		if (!initiator_start(flow_table.flows[i]))
			selection->result--;
}

static void stop_flows(void *argument)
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
		initiator_destroy(flow_table.flows[i]);
	memmove(&flow_table.flows[selection->first], &flow_table.flows[selection->end],
		(flow_table.count - selection->end) * sizeof(struct flow *));
	flow_table.count -= selection->result;
}

static void evict_flows(void *argument)
{
	struct selection *selection = argument;

	select_flows(selection);
	for (size_t i = selection->first; i < selection->end; i++) {
		struct flow *flow = flow_table.flows[i];
		struct flow_device *peer = table_device_with_addr(&flow->params.to);

		if (!flow->endpoint.plan.odp) {
			selection->result--;
			continue;
		}
		buffer_evict(&flow->endpoint.buffer);
		if (peer != NULL)
			targets_evict(peer, flow_table.process, flow->offer.flow_id);
		if (flow->params.both)
			targets_evict(flow->endpoint.dev, flow->remote.process,
				      offer_reverse_id(flow_table.process, flow->offer.flow_id));
	}
}

static void count_active(void *argument)
{
	struct selection *selection = argument;

	select_flows(selection);
	selection->result = 0;
	for (size_t i = selection->first; i < selection->end; i++)
		if (initiator_is_active(flow_table.flows[i]))
			selection->result++;
}

static void count_lingering(void *argument)
{
	struct selection *selection = argument;

	selection->result = (int)endpoints_lingering(flow_table.devs, flow_table.dev_count);
}

static int run_action(void (*action)(void *), uint64_t id)
{
	struct selection selection = {.id = id};

	on_main_lcore(action, &selection);
	return selection.result;
}

/* Waits until the action `count` gives 0, for as long as its result keeps falling. */
static void wait_for_zero(void (*count)(void *), uint64_t id)
{
	uint64_t deadline = 0;
	int least = INT_MAX;

	for (;;) {
		int left = run_action(count, id);
		uint64_t now = host_monotonic_ns();

		if (left == 0)
			return;
		if (left < least) {
			least = left;
			deadline = now + FLOW_STOP_TIMEOUT_NS;
		} else if (now > deadline) {
			return;
		}
		usleep(PROGRESS_POLL_US);
	}
}

int flow_start(uint64_t id)
{
	return run_action(start_flows, id);
}

int flow_evict(uint64_t id)
{
	return run_action(evict_flows, id);
}

int flow_stop(uint64_t id)
{
	int result = run_action(stop_flows, id);

	wait_for_zero(count_active, id);
	return result;
}

int flow_delete(uint64_t id)
{
	int result;

	/* Stop first, or packets in flight would find no QP, and count as drops. */
	if (flow_stop(id) < 0)
		return -ENOENT;
	result = run_action(remove_flows, id);
	if (result > 0)
		wait_for_zero(count_lingering, id);
	return result;
}

static void close_targets(void *argument)
{
	for (unsigned int i = 0; i < flow_table.dev_count; i++)
		targets_close(&flow_table.devs[i]);
}

void flows_shutdown(void)
{
	if (run_action(remove_flows, FLOW_ALL) != 0)
		wait_for_zero(count_lingering, FLOW_ALL);
	on_main_lcore(close_targets, NULL);
	wait_for_zero(count_lingering, FLOW_ALL);
}

void flows_count(unsigned int *active, unsigned int *failures)
{
	*active = run_action(count_active, FLOW_ALL);
	*failures = initiator_failures();
}
