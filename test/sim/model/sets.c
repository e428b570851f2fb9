/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Checks that a counter set has what its QPs did while bound, and the port what all QPs ever did.
 * The model calls the engine's side of each operation directly, since with a second thread a seed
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

static struct sets_model *sets_of(const struct model_node *mnode)
{
	return &models[mnode - model.mnodes];
}

void sets_open(void)
{
	memset(models, 0, sizeof(models));
	for (unsigned int i = 0; i < UROCE_QP_COUNTERS; i++)
		indices[i] = uroce_stats_find(uroce_device_group(model.sim->a->device, 0),
					      uroce_qp_counter_name(i));
}

static void add_to_set(struct model_qp *mqp, unsigned int counter, uint64_t amount)
{
	sets_of(mqp->mnode)->sums[mqp->set][counter] += amount;
	mqp->counted[counter] += amount;
}

/* Adds the QP's new counts to the set that the model has it in. Returns its set in the device. */
static uint32_t catch_up(struct model_qp *mqp)
{
	struct uroce_qp_summary summary;

	assert_int_equal(uroce_device_list_qps(mqp->ep.node->device, mqp->ep.qpn, &summary, 1), 1);
	assert_int_equal(summary.qpn, mqp->ep.qpn);
	for (unsigned int i = 0; i < UROCE_QP_COUNTERS; i++) {
		assert_true(summary.counters[i] >= mqp->counted[i]);
		add_to_set(mqp, i, summary.counters[i] - mqp->counted[i]);
	}
	return summary.set;
}

static void on_set_change(struct model_qp *mqp)
{
	struct sets_model *sets = sets_of(mqp->mnode);

	mqp->set = catch_up(mqp);
	assert_in_range(mqp->set, 0, MOST_SETS - 1);
	sets->count = mqp->set > sets->count ? mqp->set : sets->count;
}

void sets_check_auto_binding(struct model_qp *mqp)
{
	on_set_change(mqp);
	assert_int_equal(mqp->set != 0, sets_of(mqp->mnode)->auto_mode != 0);
}

static void change_auto_mode(struct model_node *mnode)
{
	struct uroce_device *device = mnode->node->device;
	unsigned int mode = sets_of(mnode)->auto_mode = pick(AUTO_MODES);

	device->settings->auto_changes = mode;
	for (unsigned int i = 0; i < device->engine_count; i++)
		assert_ok(transport_apply_auto_mode(&device->engines[i]->transport));
	FOR_EACH_QP(mqp)
	if (mqp->mnode == mnode && mqp->ep.qp != NULL && !mqp->bound_by_hand)
		sets_check_auto_binding(mqp);
}

void sets_change(struct model_qp *mqp)
{
	struct sets_model *sets = sets_of(mqp->mnode);
	uint32_t wanted = one_in(2) ? sets->last_manual : 0;

	if (one_in(3)) {
		change_auto_mode(mqp->mnode);
		return;
	}
	mqp->bound_by_hand = mqp->set == 0;
	if (mqp->bound_by_hand)
		assert_ok(qp_bind(mqp->ep.qp, wanted));
	else
		qp_unbind(mqp->ep.qp);
	if (!mqp->bound_by_hand)
		wanted = 0;
	else if (wanted == 0)
		wanted = sets->count + 1;
	on_set_change(mqp);
	assert_int_equal(mqp->set, wanted);
	sets->last_manual = wanted ?: sets->last_manual;
}

void sets_end_qp(struct model_qp *mqp, bool destroys)
{
	uint64_t before[SIM_MAX_COUNTERS], after[SIM_MAX_COUNTERS];

	assert_int_equal(catch_up(mqp), mqp->set);
	sim_read_counters(mqp->ep.node, UROCE_STATS_ALL_ENGINES, before);
	if (destroys) {
		uroce_qp_destroy(mqp->ep.qp);
		mqp->ep.qp = NULL;
	} else {
		sim_set_state(&mqp->ep, UROCE_QP_RESET);
	}
	sim_read_counters(mqp->ep.node, UROCE_STATS_ALL_ENGINES, after);
	for (unsigned int i = 0; i < UROCE_QP_COUNTERS; i++)
		add_to_set(mqp, i, after[indices[i]] - before[indices[i]]);
}

static void check_node(const struct model_node *mnode)
{
	const struct sets_model *sets = sets_of(mnode);
	uint64_t port[SIM_MAX_COUNTERS], values[SIM_MAX_COUNTERS];

	sim_read_counters(mnode->node, UROCE_STATS_ALL_ENGINES, port);
	for (uint32_t set = 1; set <= sets->count; set++) {
		assert_ok(uroce_set_read(mnode->node->device, set, values));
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
	FOR_EACH_QP(mqp)
	if (mqp->ep.qp != NULL)
		assert_int_equal(catch_up(mqp), mqp->set);
	FOR_EACH (mnode, model.mnodes)
		check_node(mnode);
}
