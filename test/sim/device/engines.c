/* SPDX-License-Identifier: BSD-3-Clause */
/* Several engines on one device: hand-over, each engine's counters, and posted work. */
#include "sim.h"

static uint64_t engine_counter(const struct sim_node *node, int engine, const char *name)
{
	uint64_t values[SIM_MAX_COUNTERS];

	sim_read_counters(node, engine, values);
	return values[uroce_stats_find(uroce_device_group(node->device, 0), name)];
}

static void owner_counts_a_packet_wherever_it_arrives(void **state)
{
	struct sim *sim = sim_restart(state, &(struct sim_config){.engines = 4});

	for (unsigned int owner = 0; owner < 4; owner++)
		for (unsigned int queue = 0; queue < 4; queue++) {
			runner_case("engine %u, queue %u", owner, queue);
			sim->a->port.queue = sim->b->port.queue = queue;
			sim_reconnect_on(sim, owner);

			uint64_t id = sim_post(sim->a->ep, UROCE_WR_WRITE, 0, 3000);

			sim_settle(sim);
			assert_succeeds(sim->a->ep->send_cq, id);
			assert_landed(sim->b, 0, 3000);
			assert_counters(sim->b, "rcvd_pkts=3 sent_pkts=1 rx_write_requests=1");
			assert_int_equal(engine_counter(sim->b, owner, "rcvd_pkts"),
					 3 * (queue + 1));
		}
	assert_int_equal(engine_counter(sim->b, UROCE_STATS_ALL_ENGINES, "rcvd_pkts"), 48);
	assert_int_equal(uroce_stats_read(uroce_device_group(sim->b->device, 0), 4,
					  (uint64_t[SIM_MAX_COUNTERS]){0}),
			 -EINVAL);
	assert_null(uroce_device_engine(sim->b->device, 4));
}

#define FLOOD 3000

static struct sim *flood_a_paused_engine(void **state)
{
	struct sim *sim = sim_restart(state, &(struct sim_config){.engines = 2});

	sim_reconnect_on(sim, 1);
	sim_impersonate(sim->a);
	sim->b->paused = 1 << 1;
	for (uint32_t psn = 0; psn < FLOOD; psn++) {
		struct sim_bytes frame;

		sim_make(&frame, sim->b,
			 (struct sim_packet){WRITE_ONLY, .psn = psn, .va = sim->b->iova + psn,
					     .key = sim->b->key, .dma_length = 1, .length = 1,
					     .payload = sim->a->buffer + psn});
		sim_port_deliver(&sim->b->port, frame.data, frame.length);
	}
	sim_settle(sim);
	/* The paused engine's inbox is full, so the other frames stay in the link. */
	assert_in_range(sim->b->port.tally.lent, 1, FLOOD - 1);
	return sim;
}

static void full_ring_loses_and_reorders_nothing(void **state)
{
	struct sim *sim = flood_a_paused_engine(state);

	assert_counters(sim->b, "rcvd_pkts=0");
	sim->b->paused = 0;
	sim_settle(sim);
	assert_landed(sim->b, 0, FLOOD);
	assert_counters(sim->b, "rcvd_pkts=%u rx_write_requests=%u", FLOOD, FLOOD);
}

static void closing_gives_back_the_frames_on_their_way(void **state)
{
	struct sim *sim = flood_a_paused_engine(state);

	*state = NULL;
	sim_close(sim);
}

static void qps_of_all_engines_are_listed_once_in_order(void **state)
{
	struct sim *sim =
		sim_restart(state, &(struct sim_config){.engines = 3, .cold_start = true});
	struct uroce_qp_summary page[4];
	uint32_t from = 0, listed = 0;

	for (unsigned int i = 0; i < 9; i++)
		sim_endpoint_create(sim->a, i % 3);
	for (unsigned int count;
	     (count = uroce_device_list_qps(sim->a->device, from, page, 4)) > 0;)
		for (unsigned int i = 0; i < count; i++, listed++) {
			assert_true(page[i].qpn >= from);
			assert_int_equal(page[i].engine, listed / 3);
			assert_int_equal(page[i].state, UROCE_QP_RESET);
			from = page[i].qpn + 1;
		}
	assert_int_equal(listed, 9);
}

struct letter {
	struct uroce_work work;
	char *text;
	char value;
};

static void write_letter(struct uroce_work *work)
{
	struct letter *letter = (struct letter *)work;

	strncat(letter->text, &letter->value, 1);
}

static void posted_work_runs_once_and_in_order(void **state)
{
	struct sim *sim = *state;
	struct uroce_engine *engine = uroce_device_engine(sim->a->device, 0);
	char text[8] = "";
	struct letter x = {{.run = write_letter}, text, 'x'},
		      y = {{.run = write_letter}, text, 'y'};

	uroce_engine_post(engine, &x.work);
	uroce_engine_post(engine, &y.work);
	uroce_engine_post(engine, &x.work);
	assert_true(uroce_engine_step(engine));
	assert_false(uroce_engine_step(engine));
	uroce_engine_post(engine, &x.work);
	sim_settle(sim);
	assert_string_equal(text, "xyx");
}

static bool echo(void *context)
{
	struct sim_endpoint *ep = context;
	struct uroce_wc wc;

	if (uroce_cq_poll(ep->recv_cq, &wc, 1) == 0)
		return false;
	sim_post(ep, UROCE_WR_WRITE, 0, wc.byte_len);
	return true;
}

static void what_the_hook_posts_leaves_with_the_ack(void **state)
{
	struct sim *sim = *state;

	uroce_engine_set_hook(uroce_device_engine(sim->b->device, 0), echo, sim->b->ep);
	sim_post_recv(sim->b->ep, 0, 8);
	sim_post(sim->a->ep, UROCE_WR_SEND, 0, 8);
	sim_step(sim->a);
	sim_step(sim->b);
	assert_wire(sim, sim->b_to_a, "ack:0 write:0");
}

TOPIC("engines", sim_test(owner_counts_a_packet_wherever_it_arrives),
      sim_test(full_ring_loses_and_reorders_nothing),
      sim_test(closing_gives_back_the_frames_on_their_way),
      sim_test(qps_of_all_engines_are_listed_once_in_order),
      sim_test(posted_work_runs_once_and_in_order),
      sim_test(what_the_hook_posts_leaves_with_the_ack))
