/* SPDX-License-Identifier: BSD-3-Clause */
/* The rules of doc/counters.md, for the port's counters. */
#include <inttypes.h>

#include "model.h"

/* While the optional counter `name` is on, it rises by as much as `mirror` less `cnps`. */
static const struct {
	const char *name, *mirror, *cnps;
} mirrors[] = {
	{"rdma_tx_packets", "sent_pkts", "np_cnp_sent"},
	{"cc_tx_cnp_pkts", "np_cnp_sent", NULL},
	{"cc_rx_ce_pkts", "np_ecn_marked_roce_packets", NULL},
};

static struct settings_model {
	bool on[SIM_MAX_COUNTERS];
	uint64_t values[SIM_MAX_COUNTERS]; /* at the last check */
} settings[2];

static struct uroce_stats_group *group_of(const struct model_node *mnode)
{
	return uroce_device_group(mnode->node->device, 0);
}

static bool is_optional(const struct model_node *mnode, unsigned int index)
{
	return uroce_stats_provider(group_of(mnode))->descs[index].flags & UROCE_STAT_OPTIONAL;
}

void counters_open(void)
{
	memset(settings, 0, sizeof(settings));
}

static uint64_t rise_of(const struct model_node *mnode, const char *name, const uint64_t *values)
{
	int index = name != NULL ? uroce_stats_find(group_of(mnode), name) : -1;

	return index >= 0 ? values[index] - settings[mnode - model.mnodes].values[index] : 0;
}

static void check_optional(const struct model_node *mnode)
{
	struct settings_model *known = &settings[mnode - model.mnodes];
	const struct uroce_stats_provider *table = uroce_stats_provider(group_of(mnode));
	uint64_t values[SIM_MAX_COUNTERS];

	sim_read_counters(mnode->node, UROCE_STATS_ALL_ENGINES, values);
	for (unsigned int i = 0; i < table->count; i++) {
		bool counts = known->on[i] || !is_optional(mnode, i);

		if (uroce_stats_is_enabled(group_of(mnode), i) != counts ||
		    (!counts && values[i] != known->values[i]))
			fail_msg("%s does not obey its switch", table->descs[i].name);
	}
	FOR_EACH (mirror, mirrors)
		if (known->on[uroce_stats_find(group_of(mnode), mirror->name)])
			assert_int_equal(rise_of(mnode, mirror->name, values),
					 rise_of(mnode, mirror->mirror, values) -
						 rise_of(mnode, mirror->cnps, values));
	memcpy(known->values, values, table->count * sizeof(*values));
}

void counters_toggle_optional(void)
{
	const struct model_node *mnode = &pick_of(model.mnodes);
	unsigned int total = uroce_stats_provider(group_of(mnode))->count;
	unsigned int indices[SIM_MAX_COUNTERS], count = 0;
	bool on = !one_in(3), has_mandatory = one_in(4);

	check_optional(mnode);
	for (unsigned int i = 0; i < total; i++)
		if (is_optional(mnode, i) && one_in(2))
			indices[count++] = i;
	if (has_mandatory)
		indices[count++] = uroce_stats_find(group_of(mnode), "sent_pkts");
	assert_int_equal(uroce_stats_switch(group_of(mnode), indices, count, on),
			 has_mandatory ? -EINVAL : 0);
	while (!has_mandatory && count > 0)
		settings[mnode - model.mnodes].on[indices[--count]] = on;
	/* An engine applies the new settings at the start of its next step. */
	for (unsigned int i = 0; i < model.sim->config.engines; i++)
		uroce_engine_begin(uroce_device_engine(mnode->node->device, i));
}

/* Asserts that the cached total is fresh, by comparing it with the engines' uncached values. */
static void assert_reads_sum_of_shares(const struct model_node *mnode)
{
	unsigned int count = uroce_stats_provider(group_of(mnode))->count;
	uint64_t left[SIM_MAX_COUNTERS], share[SIM_MAX_COUNTERS];

	sim_read_counters(mnode->node, UROCE_STATS_ALL_ENGINES, left);
	for (unsigned int engine = 0; engine < model.sim->config.engines; engine++) {
		sim_read_counters(mnode->node, (int)engine, share);
		for (unsigned int i = 0; i < count; i++)
			left[i] -= share[i];
	}
	assert_memory_equal(left, (uint64_t[SIM_MAX_COUNTERS]){0}, count * sizeof(*left));
}

void counters_try_lifespan(void)
{
	const struct model_node *mnode = &pick_of(model.mnodes);
	uint64_t first[SIM_MAX_COUNTERS] = {0}, second[SIM_MAX_COUNTERS] = {0};
	unsigned int lifespan_ms = 1 + pick(4);
	uint64_t end = model.sim->now + lifespan_ms * MS;

	assert_ok(uroce_stats_set_lifespan(group_of(mnode), lifespan_ms));
	sim_read_counters(mnode->node, UROCE_STATS_ALL_ENGINES, first);
	sim_advance(model.sim, pick(4 * MS));
	if (model.sim->now < end) {
		sim_read_counters(mnode->node, UROCE_STATS_ALL_ENGINES, second);
		assert_memory_equal(first, second, sizeof(first));
		assert_ok(uroce_stats_set_lifespan(group_of(mnode), lifespan_ms));
	}
	assert_reads_sum_of_shares(mnode);
	assert_ok(uroce_stats_set_lifespan(group_of(mnode), 0));
}

void counters_check(void)
{
	FOR_EACH (mnode, model.mnodes) {
		assert_no_counter_fell(mnode->node);
		check_optional(mnode);
	}
}

void counters_check_at_rest(void)
{
	FOR_EACH (mnode, model.mnodes)
		assert_accounted(mnode->node);
}

static void check_naks(const struct model_node *mnode)
{
	const struct sim_lane *lane = &mnode->node->port.out;
	uint64_t sequence_naks = 0, rnr_naks = 0;
	bool is_whole = true;

	for (unsigned int i = 0; i < lane->count; i++) {
		const struct sim_packet *packet = &lane->log[i]->packet;
		bool is_ack = sim_as_rc(packet->opcode) == ACKNOWLEDGE;

		sequence_naks += is_ack && packet->syndrome == NAK_SEQUENCE;
		rnr_naks += is_ack && (packet->syndrome & ~ACK) == RNR_NAK;
	}
	FOR_EACH_QP(mqp)
	is_whole &= !mqp->connection->unlogged;
	assert_true(sim_counter(mnode->node, "out_of_seq_request") >= sequence_naks);
	assert_in_range(sim_counter(mnode->node, "send_rnr_err"), rnr_naks,
			is_whole ? rnr_naks : UINT64_MAX);
}

void counters_check_at_end(void)
{
	static const char *const names[TALLIES] = {
		[TALLY_SENDS] = "rdma_sends",
		[TALLY_RECVS] = "rdma_recvs",
		[TALLY_WRITES] = "rx_write_requests",
		[TALLY_READS] = "rx_read_requests",
		[TALLY_ATOMICS] = "rx_atomic_requests",
		[TALLY_FLUSHES] = "rx_flush_requests",
		[TALLY_SEND_ERRORS] = "req_cqe_error",
		[TALLY_SEND_FLUSHES] = "req_cqe_flush_error",
		[TALLY_RECV_ERRORS] = "resp_cqe_error",
		[TALLY_RECV_FLUSHES] = "resp_cqe_flush_error",
		[TALLY_RETRIES_ENDED] = "retry_exceeded_err",
		[TALLY_RNR_RETRIES_ENDED] = "retry_rnr_exceeded_err",
		[TALLY_REPEATS] = "retransmitted_pkts",
	};

	counters_check();
	FOR_EACH (mnode, model.mnodes) {
		struct uroce_stats_group *iw_stats = sim_group(mnode->node, "iw_stats");
		uint64_t values[SIM_MAX_COUNTERS];

		for (enum tally i = 0; i < TALLIES; i++) {
			uint64_t value = sim_counter(mnode->node, names[i]);

			if (value < mnode->least[i] || value > mnode->most[i])
				fail_msg("%s is %" PRIu64 ", not %" PRIu64 " to %" PRIu64, names[i],
					 value, mnode->least[i], mnode->most[i]);
		}
		check_naks(mnode);
		assert_ok(uroce_stats_read(iw_stats, UROCE_STATS_ALL_ENGINES, values));
		assert_int_equal(values[uroce_stats_find(iw_stats, "tcpCurrEstab")], 0);
	}
}
