/* SPDX-License-Identifier: BSD-3-Clause */
/* Sums a flow's results, from its workers and from its target's answers. */
#include <string.h>

#include "initiator.h"

uint64_t initiator_messages(const struct flow *flow)
{
	uint64_t messages = 0;

	for (unsigned int i = 0; i < flow->endpoint.worker_count; i++)
		messages += stats_get(&flow_sender(flow, i)->results.messages);
	return messages;
}

static void sum_senders(const struct flow *flow, struct flow_report *report)
{
	uint64_t now = uroce_engine_now(main_engine(flow->endpoint.dev));
	uint64_t ended = flow->state == FLOW_RUNNING && !flow->senders_have_ended ? now : 0;
	struct flow_totals *totals = &report->totals;
	struct histogram latency = {0};
	uint64_t started = UINT64_MAX;

	totals->messages = initiator_messages(flow);
	for (unsigned int i = 0; i < flow->endpoint.worker_count; i++) {
		const struct results *results = &flow_sender(flow, i)->results;
		uint64_t worker_started = stats_get(&results->started_ns);

		totals->bytes += stats_get(&results->bytes);
		totals->errors += stats_get(&results->errors);
		totals->verify_errors += stats_get(&results->verify_errors);
		if (worker_started != 0)
			started = RTE_MIN(started, worker_started);
		ended = RTE_MAX(ended, stats_get(&results->ended_ns));
		histogram_merge(&latency, &results->latency);
	}
	totals->elapsed_ns = ended > started ? ended - started : 0;
	report->lat_p50_ns = histogram_quantile(&latency, 500);
	report->lat_p90_ns = histogram_quantile(&latency, 900);
	report->lat_p99_ns = histogram_quantile(&latency, 990);
	report->lat_p999_ns = histogram_quantile(&latency, 999);
	report->lat_max_ns = stats_get(&latency.largest);
}

/* An ACK or an echo proves that a message has arrived. Without those, the target counts. */
static void set_arrivals(const struct flow *flow, struct flow_totals *totals)
{
	const struct plan *plan = &flow->endpoint.plan;

	if (plan_may_lose(plan)) {
		totals->received = flow->remote.arrived - flow->remote.arrived_before;
		totals->lost = flow->remote.lost;
		return;
	}
	totals->received = totals->messages;
	if (!qp_type_info(plan->type)->reliable)
		totals->lost = totals->errors;
}

static void add_totals(struct flow_totals *sum, const struct flow_totals *part)
{
	sum->messages += part->messages;
	sum->bytes += part->bytes;
	sum->received += part->received;
	sum->lost += part->lost;
	sum->errors += part->errors;
	sum->verify_errors += part->verify_errors;
	sum->elapsed_ns = RTE_MAX(sum->elapsed_ns, part->elapsed_ns);
}

void initiator_report(const struct flow *flow, struct flow_report *report)
{
	*report = (struct flow_report){
		.id = flow->offer.flow_id,
		.params = flow->params,
		.state = flow->state,
		.active = initiator_is_active(flow),
		.runs = flow->run_number,
		.reverse = flow->remote.reverse,
	};
	if (flow->state == FLOW_FAILED)
		memcpy(report->reason, flow->reason, sizeof(report->reason));
	/* A warm-up's results are shown only if it has failed. */
	if (!flow->is_warming_up || flow->state == FLOW_FAILED) {
		sum_senders(flow, report);
		set_arrivals(flow, &report->totals);
	}
	add_totals(&report->totals, &report->reverse);
}
