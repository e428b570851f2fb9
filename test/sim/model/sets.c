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
#define MOST_QPS (MODEL_PAIRS * SIM_MAX_ENGINES)

/* An XRC target's QP on another engine than the one that created it. */
struct replica {
	uint32_t qpn;
	struct counted_qp counted;
};

static struct sets_model {
	unsigned int auto_mode;
	uint32_t last_manual;
	uint32_t count;
	uint64_t sums[MOST_SETS][UROCE_QP_COUNTERS]; /* by number; 0 is for QPs in none */
	struct replica replicas[MOST_QPS];
	unsigned int replica_count;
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

static void add_to_set(struct sets_model *sets, struct counted_qp *counted, unsigned int counter,
		       uint64_t amount)
{
	sets->sums[counted->set][counter] += amount;
	counted->counters[counter] += amount;
}

static void add_new_counts(struct sets_model *sets, struct counted_qp *counted,
			   const struct uroce_qp_summary *summary)
{
	for (unsigned int i = 0; i < UROCE_QP_COUNTERS; i++) {
		assert_true(summary->counters[i] >= counted->counters[i]);
		add_to_set(sets, counted, i, summary->counters[i] - counted->counters[i]);
	}
}

static void move_to_set(struct sets_model *sets, struct counted_qp *counted, uint32_t set)
{
	assert_in_range(set, 0, MOST_SETS - 1);
	counted->set = set;
	sets->count = set > sets->count ? set : sets->count;
}

/* Adds the QP's new counts to the set that the model has it in. Returns its set in the device. */
static uint32_t catch_up(struct model_qp *mqp)
{
	struct uroce_qp_summary summary;

	assert_int_equal(uroce_device_list_qps(mqp->ep.node->device, mqp->ep.qpn, &summary, 1), 1);
	assert_int_equal(summary.qpn, mqp->ep.qpn);
	add_new_counts(sets_of(mqp->mnode), &mqp->counted, &summary);
	return summary.set;
}

static bool is_replica(const struct model_node *mnode, const struct uroce_qp_summary *summary)
{
	FOR_EACH_QP(mqp)
	if (mqp->mnode == mnode && mqp->ep.qp != NULL && mqp->ep.qpn == summary->qpn)
		return false;
	assert_int_equal(summary->type, UROCE_QP_XRC_RECV);
	return true;
}

/* Also finds the replicas that requests have made, and forgets those that are gone. */
static void catch_up_replicas(const struct model_node *mnode)
{
	struct sets_model *sets = sets_of(mnode);
	struct uroce_qp_summary qps[MOST_QPS];
	unsigned int listed = uroce_device_list_qps(mnode->node->device, 0, qps, MOST_QPS),
		     count = 0;
	struct replica found[MOST_QPS];

	for (const struct uroce_qp_summary *summary = qps; summary < qps + listed; summary++) {
		if (!is_replica(mnode, summary))
			continue;
		assert_int_equal(summary->set != 0, sets->auto_mode != 0);
		found[count] = (struct replica){summary->qpn, {.set = summary->set}};
		for (unsigned int i = 0; i < sets->replica_count; i++)
			if (sets->replicas[i].qpn == summary->qpn)
				found[count] = sets->replicas[i];
		add_new_counts(sets, &found[count].counted, summary);
		move_to_set(sets, &found[count++].counted, summary->set);
	}
	memcpy(sets->replicas, found, count * sizeof(*found));
	sets->replica_count = count;
}

static void on_set_change(struct model_qp *mqp)
{
	move_to_set(sets_of(mqp->mnode), &mqp->counted, catch_up(mqp));
}

void sets_check_auto_binding(struct model_qp *mqp)
{
	on_set_change(mqp);
	assert_int_equal(mqp->counted.set != 0, sets_of(mqp->mnode)->auto_mode != 0);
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
	catch_up_replicas(mnode);
}

void sets_change(struct model_qp *mqp)
{
	struct sets_model *sets = sets_of(mqp->mnode);
	uint32_t wanted = one_in(2) ? sets->last_manual : 0;

	catch_up_replicas(mqp->mnode);
	if (one_in(3)) {
		change_auto_mode(mqp->mnode);
		return;
	}
	mqp->bound_by_hand = mqp->counted.set == 0;
	if (mqp->bound_by_hand)
		assert_ok(qp_bind(mqp->ep.qp, wanted));
	else
		qp_unbind(mqp->ep.qp);
	if (!mqp->bound_by_hand)
		wanted = 0;
	else if (wanted == 0)
		wanted = sets->count + 1;
	on_set_change(mqp);
	assert_int_equal(mqp->counted.set, wanted);
	sets->last_manual = wanted ?: sets->last_manual;
}

void sets_end_qp(struct model_qp *mqp, bool destroys)
{
	uint64_t before[SIM_MAX_COUNTERS], after[SIM_MAX_COUNTERS];

	assert_int_equal(catch_up(mqp), mqp->counted.set);
	if (is_target(mqp))
		catch_up_replicas(mqp->mnode);
	sim_read_counters(mqp->ep.node, UROCE_STATS_ALL_ENGINES, before);
	if (destroys) {
		uroce_qp_destroy(mqp->ep.qp);
		mqp->ep.qp = NULL;
	} else {
		sim_set_state(&mqp->ep, UROCE_QP_RESET);
	}
	if (is_target(mqp)) {
		xrc_poll_replicas(mqp->mnode);
		catch_up_replicas(mqp->mnode);
	}
	sim_read_counters(mqp->ep.node, UROCE_STATS_ALL_ENGINES, after);
	for (unsigned int i = 0; i < UROCE_QP_COUNTERS; i++)
		add_to_set(sets_of(mqp->mnode), &mqp->counted, i,
			   after[indices[i]] - before[indices[i]]);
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
		assert_int_equal(catch_up(mqp), mqp->counted.set);
	FOR_EACH (mnode, model.mnodes) {
		catch_up_replicas(mnode);
		check_node(mnode);
	}
}
