/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Messages of the connection manager, forged in the peer's name between its real ones. Node b also
 * has the application's flows: it takes the peer's offers, and makes its own.
 */
#include "flow/offer.h"
#include "sim_cm.h"
#include "surroundings.h"
#include "users.h"

/* Chooses one of the lane's latest MADs, or zeros if it has none. */
static struct sim_mad take_logged(const struct sim_lane *lane)
{
	unsigned int skipped = take_below(4);
	struct sim_mad mad = {0};

	for (unsigned int i = lane->count; i-- > 0;) {
		if (lane->log[i]->packet.dest_qpn != 1)
			continue;
		mad = sim_logged_mad(lane, i);
		if (skipped-- == 0)
			break;
	}
	return mad;
}

static void deliver_mad(struct sim_mad *mad)
{
	struct sim_bytes frame;

	/* Most of the fields that are not private data lie at the start. */
	take_edits(mad->bytes + MAD_BODY, 48, 2);
	take_edits(mad->bytes, sizeof(*mad), 2);
	sim_make_mad(&frame, sim->b, mad);
	deliver(&frame);
}

static void forge_repeat(void)
{
	struct sim_mad mad = take_logged(sim->a_to_b);

	mad.bytes[MAD_LOCAL_ID + 3] += take_chance(2) ? take(1) : 0;
	if (take_chance(4))
		put_be(mad.bytes + MAD_ATTRIBUTE, 2, REQ + take_below(SIDR_REP - REQ + 1));
	deliver_mad(&mad);
}

static void forge_answer(void)
{
	static const uint16_t reasons[] = {UROCE_CM_REJECT_CONSUMER, UROCE_CM_REJECT_STALE,
					   UROCE_CM_REJECT_NO_LISTENER,
					   UROCE_CM_REJECT_INVALID_MTU};
	struct sim_mad question = take_logged(sim->b_to_a);
	uint16_t kind = MRA + take_below(SIDR_REP - MRA + 1);
	uint32_t own_id = get_be(question.bytes + MAD_REMOTE_ID, 4) ?: 1 + take(1);
	struct sim_mad mad = sim_answer(&question, kind, take_near(own_id, 4));

	if (kind == SIDR_REP)
		put_be(mad.bytes + MAD_LOCAL_ID, 8, get_be(mad.bytes + MAD_REMOTE_ID, 4) << 32);
	if (kind == REJ || kind == MRA)
		put_be(mad.bytes + MAD_BODY, 4, take(2) << 16 | take_near(take_of(reasons), 2));
	if (kind == REP)
		put_be(mad.bytes + MAD_BODY + 4, 3, take_near(0x20, 3));
	if (kind == DREQ)
		put_be(mad.bytes + MAD_BODY, 3,
		       sim->b->endpoints != NULL ? sim->b->endpoints->qpn : 0);
	deliver_mad(&mad);
}

static struct plan take_plan(void)
{
	static const uint32_t sizes[] = {64, 8, 0, 5000};
	unsigned int flags = take(1);
	struct plan plan = {
		.op = take_below(FLOW_OP_COUNT),
		.type = UROCE_QP_RC + (flags & 1 ? take_below(3) : 0),
		.verify = flags & 2,
		.odp = flags >= 224,
		.prefetch = flags >= 240,
		.fault = take_chance(8) ? take_below(FLOW_FAULT_COUNT) : FLOW_FAULT_NONE,
	};

	plan.pace_kbps = take_near(0, 4);
	plan.size = take_near(take_of(sizes), 4);
	plan.qps = take_near(1 + take_below(3), 2);
	plan.depth = take_near(2, 2);
	plan.slots = take_near(1 + take_below(8), 8);
	plan.buffer = take_near(plan.slots * plan.size ?: 1, 8);
	return plan;
}

static void offer_flow(void)
{
	struct offer offer = {.plan = take_plan()};
	uint8_t data[UROCE_CM_REQUEST_DATA];

	offer.process = take_chance(8);
	offer.flow_id = take_below(4);
	offer.qp_index = take_below(3) % (offer.plan.qps ?: 1);
	offer.lcore = take_chance(8) ? (int)take_below(3) : FLOW_ANY_LCORE;
	offer.engine = take(1);
	offer_write(&offer, data);
	if (take_chance(4))
		take_edits(data, sizeof(data), 3);
	users_connect(sim->a, FLOW_CM_PORT, data, sizeof(data));
	sim_settle(sim);
}

static void add_flow(void)
{
	struct flow_params params = {
		.device = sim->b->device,
		.to = sim_host_addr(&sim->a->host),
		.op = take_below(FLOW_OP_COUNT),
		.type = UROCE_QP_RC,
		.size = 64,
		.count = 4,
		.qps = 1 + take_below(2),
		.depth = 2,
		.lcore = FLOW_ANY_LCORE,
		.peer_lcore = FLOW_ANY_LCORE,
		.timeout = 14,
		.buffer = 4096,
	};
	char error[FLOW_ERROR_LENGTH];
	uint64_t id;

	if (take_chance(2))
		flow_delete(FLOW_ALL);
	assert_ok(flow_add(&params, &id, error));
	flow_start(id);
	sim_settle(sim);
}

/* Whatever a peer has said, it can't keep an id that its user has destroyed. */
static void assert_ids_end(void)
{
	FOR_EACH (node, sim->nodes)
		node->port.room = SIM_UNLIMITED;
	for (unsigned int rounds = 0;
	     uroce_cm_id_count(sim_cm(sim->a)) + uroce_cm_id_count(sim_cm(sim->b)) != 0; rounds++) {
		assert_in_range(rounds, 0, 200);
		sim->now += 100 * SECONDS;
		sim_settle(sim);
	}
}

void fuzz_one_input(void)
{
	static void (*const steps[])(void) = {
		user_connects, user_connects, user_acts,
		user_acts,     user_sends,    user_sends,
		offer_flow,    offer_flow,    forge_repeat,
		forge_repeat,  forge_answer,  forge_answer,
		forge_answer,  pass_time,     pass_time,
		impair_link,   add_flow,      world_check_counters,
	};
	unsigned int link = take(1);

	world_open(&(struct sim_config){
		.ipv6 = link & 1,
		.engines = link & 2 ? 2 : 1,
		.b_link_mtu = link >= 224 ? 1500 : 0,
		.cold_start = true,
	});
	open_flows(1);
	users_listen(sim->a);
	users_listen(sim->b);
	users_listen_at(sim->a, FLOW_CM_PORT);
	run_steps(steps, );
	users_leave(sim->a);
	users_leave(sim->b);
	close_flows();
	assert_ids_end();
	/* Node b's own requests and receives use only the start of its buffer. */
	memcpy(sim->b->buffer, sim->b->original, USERS_MEMORY);
	assert_untouched(sim->b);
	world_close();
}
