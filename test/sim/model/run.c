/* SPDX-License-Identifier: BSD-3-Clause */
/* Takes random steps, lets what is left come to an end, and checks the whole. */
#include "model.h"

#define STEPS 500

struct model model;
struct model_census model_census;

/* It may have gone. */
static struct party *pick_party(void)
{
	struct connection *connection = pick_of(model.pairs) ?: model.pairs[0];

	return &pick_of(connection->parties);
}

static void post_requests(struct party *party)
{
	for (unsigned int count = 1 + pick(4); count > 0; count--)
		party_post_request(party);
}

static void post_receives(struct party *party)
{
	party_post_receives(party, one_in(2));
}

static void leave(struct party *party)
{
	party_leave(party, one_in(2));
}

/* One engine, which is sometimes short of room. */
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
		note_deliveries();
	}
}

/* Or opens one more. */
static void replace_broken_connection(void)
{
	unsigned int place = pick(MODEL_PAIRS);
	const struct connection *old = model.pairs[place];

	if (old == NULL || old->parties[0].state % UROCE_QP_ERROR == UROCE_QP_RESET ||
	    old->parties[1].state % UROCE_QP_ERROR == UROCE_QP_RESET)
		connection_open(place);
}

static const struct step {
	unsigned int weight;
	void (*take)(void);
	void (*take_on)(struct party *party);
} steps[] = {
	{40, .take_on = post_requests},
	{30, .take_on = post_receives},
	{3, .take_on = party_change_state},
	{8, .take_on = party_resume},
	{1, .take_on = leave},
	{4, .take_on = sets_change},
	{50, .take = step_engine},
	{30, .take = step_nodes},
	{20, .take = poll_all},
	{20, .take = pass_time},
	{8, .take = replace_broken_connection},
	{2, .take = link_change},
	{2, .take = counters_switch},
	{1, .take = counters_try_lifespan},
	{2, .take = check_counters},
};

static void take_step(void)
{
	const struct step *step = steps;
	struct party *party = pick_party();
	unsigned int total = 0;

	FOR_EACH (each, steps) {
		total += each->weight;
		step = pick(total) < each->weight ? each : step;
	}
	if (step->take != NULL)
		step->take();
	else if (is_alive(party))
		step->take_on(party);
}

/* On a sound link, and with receives, every request ends. */
static void drain(void)
{
	uint64_t deadline = model.sim->now + 60 * SECONDS;

	link_heal();
	for (bool more = true; more; sim_tick(model.sim, deadline)) {
		assert_true(model.sim->now < deadline);
		poll_all();
		more = false;
		FOR_EACH_PARTY(party)
		{
			if (!is_alive(party))
				continue;
			party_resume(party);
			party_post_receives(party, true);
			more |= party->ended != party->posted;
		}
	}
	poll_all();
	note_deliveries();
}

static void open_site(struct site *site, struct sim_node *node)
{
	struct uroce_srq_attr attr = {.max_wr = SHARED_RECEIVES, .max_sge = 2};

	sim_ends_destroy(node);
	node->port.spread = true;
	site->node = node;
	site->shared_receives.start = MODEL_PAIRS * OWN_RECEIVES * RECEIVE_ROOM;
	site->shared_receives.depth = SHARED_RECEIVES;
	site->unused = site->shared_receives.start + SHARED_RECEIVES * RECEIVE_ROOM;
	for (unsigned int i = 0; i < node->port.link.queue_count; i++)
		assert_ok(
			uroce_cq_create(uroce_device_engine(node->device, i), 256, &site->cqs[i]));
	assert_ok(uroce_srq_create(uroce_device_engine(node->device, 0), node->pd, &attr, NULL,
				   &node->srq));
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
	config.strangers = one_in(4);
	model.sim = sim_restart(state, &config);
	open_site(&model.sites[0], model.sim->a);
	open_site(&model.sites[1], model.sim->b);
	counters_open();
	sets_open();
	link_change();
	connection_open(0);
}

void model_run(void **state, uint64_t seed)
{
	open_model(state, seed);
	for (unsigned int i = 0; i < STEPS; i++)
		take_step();
	if (one_in(4))
		link_heal();
	else
		drain();
	connections_close();
	sim_advance(model.sim, 200 * MS);
	poll_all();
	FOR_EACH (site, model.sites) {
		for (unsigned int i = 0; i < site->node->port.link.queue_count; i++)
			assert_ok(uroce_cq_destroy(site->cqs[i]));
	}
	check_memory();
	sets_check();
	counters_check_at_end();
	sim_teardown(state);
}
