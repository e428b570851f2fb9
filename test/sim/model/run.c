/* SPDX-License-Identifier: BSD-3-Clause */
/* Takes random steps, lets what is left come to an end, and checks the whole. */
#include "disk.h"
#include "model.h"

#define STEPS 500

struct model model;
struct model_totals model_totals;

/* The QP may have been reset or destroyed. */
static struct model_qp *pick_qp(void)
{
	struct connection *connection = pick_of(model.pairs) ?: model.pairs[0];

	return &pick_of(connection->mqps);
}

static void post_requests(struct model_qp *mqp)
{
	for (unsigned int count = 1 + pick(4); count > 0; count--)
		mqp_post_request(mqp);
}

static void post_receives(struct model_qp *mqp)
{
	mqp_post_receives(mqp, one_in(2));
}

static void reset_or_destroy(struct model_qp *mqp)
{
	mqp_reset_or_destroy(mqp, one_in(2));
}

/* Steps one engine, sometimes with little room on its link. */
static void step_engine(void)
{
	struct sim_node *node = &pick_of(model.sim->nodes);

	node->port.room = one_in(8) ? pick(3) : SIM_UNLIMITED;
	uroce_engine_step(uroce_device_engine(node->device, pick(node->port.link.queue_count)));
	node->port.room = SIM_UNLIMITED;
}

static void step_nodes(void)
{
	sim_step(model.sim->a);
	sim_step(model.sim->b);
}

static void pass_time(void)
{
	sim_settle(model.sim);
	for (unsigned int ticks = pick(4); ticks > 0; ticks--)
		sim_tick(model.sim, model.sim->now + 50 * MS);
}

static void check_counters(void)
{
	counters_check();
	sets_check();
	if (one_in(2)) {
		sim_settle(model.sim);
		counters_check_at_rest();
		poll_all();
		record_deliveries();
	}
}

static bool is_broken(const struct model_qp *mqp)
{
	return mqp->state == UROCE_QP_RESET || mqp->state == UROCE_QP_ERROR;
}

/* Picks a slot, and opens a connection there if it is empty or its connection is broken. */
static void replace_broken_connection(void)
{
	unsigned int slot = pick(MODEL_PAIRS);
	const struct connection *old = model.pairs[slot];

	if (old == NULL || is_broken(&old->mqps[0]) || is_broken(&old->mqps[1]))
		connection_open(slot);
}

static const struct step {
	unsigned int weight;
	void (*run)(void);
	void (*run_on)(struct model_qp *mqp);
} steps[] = {
	{40, .run_on = post_requests},
	{30, .run_on = post_receives},
	{3, .run_on = mqp_change_state},
	{8, .run_on = mqp_resume},
	{1, .run_on = reset_or_destroy},
	{4, .run_on = sets_change},
	{50, .run = step_engine},
	{30, .run = step_nodes},
	{20, .run = poll_all},
	{20, .run = pass_time},
	{8, .run = replace_broken_connection},
	{2, .run = link_change},
	{4, .run = disk_change},
	{2, .run = counters_toggle_optional},
	{1, .run = counters_try_lifespan},
	{2, .run = check_counters},
};

static void run_step(void)
{
	const struct step *step = steps;
	struct model_qp *mqp = pick_qp();
	unsigned int total = 0;

	FOR_EACH (each, steps) {
		total += each->weight;
		if (pick(total) < each->weight)
			step = each;
	}
	if (step->run != NULL)
		step->run();
	else if (is_alive(mqp))
		step->run_on(mqp);
	disk_catch_up(model.sim);
}

/* Heals the link and supplies receives, after which every request must complete. */
static void drain_all(void)
{
	uint64_t deadline = model.sim->now + 60 * SECONDS;

	link_heal();
	/* The clock must not jump to an ACK timeout while frames wait for an engine's step. */
	sim_settle(model.sim);
	for (bool more = true; more; sim_tick(model.sim, deadline)) {
		assert_true(model.sim->now < deadline);
		poll_all();
		more = false;
		FOR_EACH_QP(mqp)
		{
			if (!is_alive(mqp))
				continue;
			mqp_resume(mqp);
			mqp_post_receives(mqp, true);
			more |= mqp->ended != mqp->posted;
		}
	}
	poll_all();
	record_deliveries();
}

static void open_node(struct model_node *mnode, struct sim_node *node)
{
	struct uroce_srq_attr attr = {.max_wr = SHARED_RECEIVES, .max_sge = 2};

	sim_endpoints_destroy(node);
	node->port.spread = true;
	mnode->node = node;
	mnode->shared_receives.start = MODEL_PAIRS * OWN_RECEIVES * RECEIVE_ROOM;
	mnode->shared_receives.depth = SHARED_RECEIVES;
	mnode->unused = mnode->shared_receives.start + SHARED_RECEIVES * RECEIVE_ROOM;
	for (unsigned int i = 0; i < node->port.link.queue_count; i++)
		assert_ok(
			uroce_cq_create(uroce_device_engine(node->device, i), 256, &mnode->cqs[i]));
	assert_ok(uroce_srq_create(uroce_device_engine(node->device, 0), node->pd, &attr, NULL,
				   &node->srq));
	mnode->shared_receives.srq = node->srq;
	xrc_srqs_open(mnode);
}

static void open_model(void **state, uint64_t seed)
{
	struct sim_config config = {0};

	memset(&model, 0, sizeof(model));
	model.seed = seed;
	config.engines = 1 + pick(3);
	config.burst = 1 + pick(one_in(2) ? 4 : 64);
	config.capacity = 32 << pick(6);
	config.ipv6 = one_in(4);
	config.vlan = one_in(4) ? 100 : 0;
	config.cold_start = one_in(4);
	config.persistent = one_in(16);
	config.may_drop[0] = one_in(2);
	config.may_drop[1] = config.may_drop[0] != one_in(8);
	model.sim = sim_restart(state, &config);
	open_node(&model.mnodes[0], model.sim->a);
	open_node(&model.mnodes[1], model.sim->b);
	counters_open();
	sets_open();
	link_change();
	connection_open(0);
}

void model_run(void **state, uint64_t seed)
{
	open_model(state, seed);
	for (unsigned int i = 0; i < STEPS; i++)
		run_step();
	disk.is_stalled = false;
	disk_catch_up(model.sim);
	if (one_in(4))
		link_heal();
	else
		drain_all();
	connections_close();
	sim_advance(model.sim, 200 * MS);
	poll_all();
	FOR_EACH (mnode, model.mnodes) {
		xrc_srqs_close(mnode);
		for (unsigned int i = 0; i < mnode->node->port.link.queue_count; i++)
			assert_ok(uroce_cq_destroy(mnode->cqs[i]));
	}
	check_memory();
	sets_check();
	counters_check_at_end();
	sim_teardown(state);
}
