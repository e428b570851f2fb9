/* SPDX-License-Identifier: BSD-3-Clause */
/* The rules of doc/counters.md, for the port's counters. */
#include <inttypes.h>

#include "model.h"

/* While one is on, it rises as its twin does, but for CNPs. */
static const struct {
	const char *name, *twin, *cnps;
} twins[] = {
	{"rdma_tx_packets", "sent_pkts", "np_cnp_sent"},
	{"cc_tx_cnp_pkts", "np_cnp_sent", NULL},
	{"cc_rx_ce_pkts", "np_ecn_marked_roce_packets", NULL},
};

static struct settings_model {
	bool on[SIM_MAX_COUNTERS];
	uint64_t values[SIM_MAX_COUNTERS]; /* at the last check */
} settings[2];

static struct uroce_stats_group *group_of(const struct site *site)
{
	return uroce_device_group(site->node->device, 0);
}

static bool is_optional(const struct site *site, unsigned int index)
{
	return uroce_stats_provider(group_of(site))->descs[index].flags & UROCE_STAT_OPTIONAL;
}

void counters_open(void)
{
	memset(settings, 0, sizeof(settings));
}

static uint64_t rise_of(const struct site *site, const char *name, const uint64_t *values)
{
	int index = name != NULL ? uroce_stats_find(group_of(site), name) : -1;

	return index >= 0 ? values[index] - settings[site - model.sites].values[index] : 0;
}

static void check_optional(const struct site *site)
{
	struct settings_model *known = &settings[site - model.sites];
	const struct uroce_stats_provider *table = uroce_stats_provider(group_of(site));
	uint64_t values[SIM_MAX_COUNTERS];

	sim_read_counters(site->node, UROCE_STATS_ALL_ENGINES, values);
	for (unsigned int i = 0; i < table->count; i++) {
		bool counts = known->on[i] || !is_optional(site, i);

		if (uroce_stats_is_enabled(group_of(site), i) != counts ||
		    (!counts && values[i] != known->values[i]))
			fail_msg("%s does not obey its switch", table->descs[i].name);
	}
	FOR_EACH (twin, twins)
		if (known->on[uroce_stats_find(group_of(site), twin->name)])
			assert_int_equal(rise_of(site, twin->name, values),
					 rise_of(site, twin->twin, values) -
						 rise_of(site, twin->cnps, values));
	memcpy(known->values, values, table->count * sizeof(*values));
}

void counters_switch(void)
{
	const struct site *site = &pick_of(model.sites);
	unsigned int total = uroce_stats_provider(group_of(site))->count;
	unsigned int indices[SIM_MAX_COUNTERS], count = 0;
	bool on = !one_in(3), has_mandatory = one_in(4);

	check_optional(site);
	for (unsigned int i = 0; i < total; i++)
		if (is_optional(site, i) && one_in(2))
			indices[count++] = i;
	if (has_mandatory)
		indices[count++] = uroce_stats_find(group_of(site), "sent_pkts");
	assert_int_equal(uroce_stats_switch(group_of(site), indices, count, on),
			 has_mandatory ? -EINVAL : 0);
	while (!has_mandatory && count > 0)
		settings[site - model.sites].on[indices[--count]] = on;
	/* An engine obeys from its next step on. */
	for (unsigned int i = 0; i < model.sim->config.engines; i++)
		uroce_engine_begin(uroce_device_engine(site->node->device, i));
}

/* An engine's share is always fresh. */
static void assert_reads_sum_of_shares(const struct site *site)
{
	unsigned int count = uroce_stats_provider(group_of(site))->count;
	uint64_t left[SIM_MAX_COUNTERS], share[SIM_MAX_COUNTERS];

	sim_read_counters(site->node, UROCE_STATS_ALL_ENGINES, left);
	for (unsigned int engine = 0; engine < model.sim->config.engines; engine++) {
		sim_read_counters(site->node, (int)engine, share);
		for (unsigned int i = 0; i < count; i++)
			left[i] -= share[i];
	}
	assert_memory_equal(left, (uint64_t[SIM_MAX_COUNTERS]){0}, count * sizeof(*left));
}

void counters_try_lifespan(void)
{
	const struct site *site = &pick_of(model.sites);
	uint64_t first[SIM_MAX_COUNTERS] = {0}, second[SIM_MAX_COUNTERS] = {0};
	unsigned int lifespan_ms = 1 + pick(4);
	uint64_t end = model.sim->now + lifespan_ms * MS;

	assert_ok(uroce_stats_set_lifespan(group_of(site), lifespan_ms));
	sim_read_counters(site->node, UROCE_STATS_ALL_ENGINES, first);
	sim_advance(model.sim, pick(4 * MS));
	if (model.sim->now < end) {
		sim_read_counters(site->node, UROCE_STATS_ALL_ENGINES, second);
		assert_memory_equal(first, second, sizeof(first));
		assert_ok(uroce_stats_set_lifespan(group_of(site), lifespan_ms));
	}
	assert_reads_sum_of_shares(site);
	assert_ok(uroce_stats_set_lifespan(group_of(site), 0));
}

void counters_check(void)
{
	FOR_EACH (site, model.sites) {
		assert_no_counter_fell(site->node);
		check_optional(site);
	}
}

void counters_check_at_rest(void)
{
	FOR_EACH (site, model.sites)
		assert_accounted(site->node);
}

static void check_naks(const struct site *site)
{
	const struct sim_lane *lane = &site->node->port.out;
	uint64_t sequence_naks = 0, rnr_naks = 0;
	bool is_whole = true;

	for (unsigned int i = 0; i < lane->count; i++) {
		const struct sim_packet *packet = &lane->log[i]->packet;

		sequence_naks += packet->opcode == ACKNOWLEDGE && packet->syndrome == NAK_SEQUENCE;
		rnr_naks += packet->opcode == ACKNOWLEDGE && (packet->syndrome & ~ACK) == RNR_NAK;
	}
	FOR_EACH_PARTY(party)
	is_whole &= !party->connection->unlogged;
	assert_true(sim_counter(site->node, "out_of_seq_request") >= sequence_naks);
	assert_in_range(sim_counter(site->node, "send_rnr_err"), rnr_naks,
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
		[TALLY_SEND_ERRORS] = "req_cqe_error",
		[TALLY_SEND_FLUSHES] = "req_cqe_flush_error",
		[TALLY_RECV_ERRORS] = "resp_cqe_error",
		[TALLY_RECV_FLUSHES] = "resp_cqe_flush_error",
		[TALLY_RETRIES_ENDED] = "retry_exceeded_err",
		[TALLY_RNR_RETRIES_ENDED] = "retry_rnr_exceeded_err",
		[TALLY_REPEATS] = "retransmitted_pkts",
	};

	counters_check();
	FOR_EACH (site, model.sites) {
		struct uroce_stats_group *iw_stats = sim_group(site->node, "iw_stats");
		uint64_t values[SIM_MAX_COUNTERS];

		for (enum tally i = 0; i < TALLIES; i++) {
			uint64_t value = sim_counter(site->node, names[i]);

			if (value < site->least[i] || value > site->most[i])
				fail_msg("%s is %" PRIu64 ", not %" PRIu64 " to %" PRIu64, names[i],
					 value, site->least[i], site->most[i]);
		}
		check_naks(site);
		assert_ok(uroce_stats_read(iw_stats, UROCE_STATS_ALL_ENGINES, values));
		assert_int_equal(values[uroce_stats_find(iw_stats, "tcpCurrEstab")], 0);
	}
}
