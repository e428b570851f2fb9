/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A counter set has what its QPs did while they were in it, and the port what all QPs ever did.
 * The calls are those that an engine makes for another thread, since with a real thread a seed
 * would not repeat.
 */
#include "device/engine.h"
#include "model.h"
#include "transport/qp/record.h"

#define MOST_SETS 128

static struct sets_model {
	unsigned int auto_mode;
	uint32_t last_manual;
	uint32_t count;
	uint64_t sums[MOST_SETS][UROCE_QP_COUNTERS]; /* by number; 0 is for QPs in none */
} models[2];
static int indices[UROCE_QP_COUNTERS]; /* among hw_counters */

static struct sets_model *sets_of(const struct site *site)
{
	return &models[site - model.sites];
}

void sets_open(void)
{
	memset(models, 0, sizeof(models));
	for (unsigned int i = 0; i < UROCE_QP_COUNTERS; i++)
		indices[i] = uroce_stats_find(uroce_device_group(model.sim->a->device, 0),
					      uroce_qp_counter_name(i));
}

static void add(struct party *party, unsigned int counter, uint64_t amount)
{
	sets_of(party->site)->sums[party->set][counter] += amount;
	party->counted[counter] += amount;
}

/* Adds what the QP has done to the set that it was in. Returns the set that it is in. */
static uint32_t catch_up(struct party *party)
{
	struct uroce_qp_summary summary;

	assert_int_equal(
		uroce_device_list_qps(party->end.node->device, party->end.qpn, &summary, 1), 1);
	assert_int_equal(summary.qpn, party->end.qpn);
	for (unsigned int i = 0; i < UROCE_QP_COUNTERS; i++) {
		assert_true(summary.counters[i] >= party->counted[i]);
		add(party, i, summary.counters[i] - party->counted[i]);
	}
	return summary.set;
}

static void take_move(struct party *party)
{
	struct sets_model *sets = sets_of(party->site);

	party->set = catch_up(party);
	assert_in_range(party->set, 0, MOST_SETS - 1);
	sets->count = party->set > sets->count ? party->set : sets->count;
}

void sets_admit(struct party *party)
{
	take_move(party);
	assert_int_equal(party->set != 0, sets_of(party->site)->auto_mode != 0);
}

static void change_auto_mode(struct site *site)
{
	struct uroce_device *device = site->node->device;
	unsigned int mode = sets_of(site)->auto_mode = pick(AUTO_MODES);

	device->notes->settings.auto_changes = mode;
	for (unsigned int i = 0; i < device->engine_count; i++)
		assert_ok(transport_apply_auto_mode(&device->engines[i]->transport));
	FOR_EACH_PARTY(party)
	if (party->site == site && party->end.qp != NULL && !party->bound_by_hand)
		sets_admit(party);
}

void sets_change(struct party *party)
{
	struct sets_model *sets = sets_of(party->site);
	uint32_t wanted = one_in(2) ? sets->last_manual : 0;

	if (one_in(3)) {
		change_auto_mode(party->site);
		return;
	}
	party->bound_by_hand = party->set == 0;
	if (party->bound_by_hand)
		assert_ok(qp_bind(party->end.qp, wanted));
	else
		qp_unbind(party->end.qp);
	wanted = party->bound_by_hand ? wanted ?: sets->count + 1 : 0;
	take_move(party);
	assert_int_equal(party->set, wanted);
	sets->last_manual = wanted ?: sets->last_manual;
}

void sets_end_qp(struct party *party, bool destroys)
{
	uint64_t before[SIM_MAX_COUNTERS], after[SIM_MAX_COUNTERS];

	assert_int_equal(catch_up(party), party->set);
	sim_read_counters(party->end.node, UROCE_STATS_ALL_ENGINES, before);
	if (destroys) {
		uroce_qp_destroy(party->end.qp);
		party->end.qp = NULL;
	} else {
		sim_set_state(&party->end, UROCE_QP_RESET);
	}
	sim_read_counters(party->end.node, UROCE_STATS_ALL_ENGINES, after);
	for (unsigned int i = 0; i < UROCE_QP_COUNTERS; i++)
		add(party, i, after[indices[i]] - before[indices[i]]);
}

static void check_site(const struct site *site)
{
	const struct sets_model *sets = sets_of(site);
	uint64_t port[SIM_MAX_COUNTERS], values[SIM_MAX_COUNTERS];

	sim_read_counters(site->node, UROCE_STATS_ALL_ENGINES, port);
	for (uint32_t set = 1; set <= sets->count; set++) {
		assert_ok(uroce_set_read(site->node->device, set, values));
		for (unsigned int i = 0; i < UROCE_QP_COUNTERS; i++) {
			assert_int_equal(values[indices[i]], sets->sums[set][i]);
			port[indices[i]] -= sets->sums[set][i];
		}
	}
	for (unsigned int i = 0; i < UROCE_QP_COUNTERS; i++)
		assert_int_equal(port[indices[i]], sets->sums[0][i]);
}

void sets_check(void)
{
	FOR_EACH_PARTY(party)
	if (party->end.qp != NULL)
		assert_int_equal(catch_up(party), party->set);
	FOR_EACH (site, model.sites)
		check_site(site);
}
