/* SPDX-License-Identifier: BSD-3-Clause */
/* A device's bottleneck: when its frames arrive, which it marks and drops, and what it counts. */
#include "sim.h"

/* A UC write of this length takes WIRE_BYTES on a wire, and a byte takes 1 us at MBPS. */
#define LENGTH 900
#define WIRE_BYTES 998
#define MBPS 8
#define FRAME_NS (WIRE_BYTES * US)
#define NEVER BOTTLENECK_MAX_BYTES

#define SET(node, ...) sim_set_bottleneck(node, (struct bottleneck_settings){__VA_ARGS__})

static struct sim *restart_with_uc(void **state, struct sim_config config)
{
	struct sim *sim = sim_restart(state, &config);

	sim_reconnect_as(sim, UROCE_QP_UC);
	return sim;
}

static void send_writes(struct sim *sim, struct sim_endpoint *ep, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++)
		sim_post(ep, UROCE_WR_WRITE, 0, LENGTH);
	sim_settle(sim);
}

static void queue_drains_at_its_rate_and_drops_when_full(void **state)
{
	struct sim *sim = restart_with_uc(state, (struct sim_config){0});
	uint64_t began = sim->now;

	SET(sim->b, MBPS, 4 * WIRE_BYTES, NEVER, NEVER);
	send_writes(sim, sim->a->ep, 6);
	assert_counters(sim->b, "rcvd_pkts=0 drop_bottleneck=2 bottleneck_queue_bytes=%u",
			4 * WIRE_BYTES);
	for (unsigned int i = 1; i <= 4; i++) {
		/* Nothing else wakes the engine, so the clock moves straight to the frame. */
		sim_tick(sim, began + SECONDS);
		assert_int_equal(sim->now - began, i * FRAME_NS);
		assert_counters(sim->b,
				"rcvd_pkts=%u rx_write_requests=%u drop_bottleneck=2 "
				"bottleneck_queue_bytes=%u",
				i, i, (4 - i) * WIRE_BYTES);
	}
	assert_landed(sim->b, 0, LENGTH);
}

static void frame_that_leaves_more_than_ecn_max_behind_is_marked(void **state)
{
	for (unsigned int ipv6 = 0; ipv6 < 2; ipv6++) {
		struct sim *sim = restart_with_uc(state, (struct sim_config){.ipv6 = ipv6});

		SET(sim->b, MBPS, NEVER, 2500, 2500);
		send_writes(sim, sim->a->ep, 6);
		sim_advance(sim, 7 * FRAME_NS);
		assert_counters(sim->b, "rcvd_pkts=6 rx_write_requests=6 bottleneck_marked=3 "
					"np_ecn_marked_roce_packets=3 np_cnp_sent=3");
		assert_counters(sim->a, "rp_cnp_handled=3");
	}
}

static void marks_rise_to_one_percent_between_the_depths(void **state)
{
	struct sim *sim = restart_with_uc(state, (struct sim_config){0});
	struct cc_params params = cc_default_params;
	struct uroce_wc wc;

	params.enable = 0;
	sim_set_cc(sim->b->device, &params);
	/* Ten frames stay behind each, which is halfway. So 0.5% of 20,000 are marked. */
	SET(sim->b, MBPS, NEVER, 5 * WIRE_BYTES, 15 * WIRE_BYTES);
	send_writes(sim, sim->a->ep, 10);
	for (unsigned int i = 0; i < 20000; i++) {
		while (uroce_cq_poll(sim->a->ep->send_cq, &wc, 1) == 1)
			;
		send_writes(sim, sim->a->ep, 1);
		sim_advance(sim, FRAME_NS);
	}
	sim_advance(sim, 10 * FRAME_NS);
	assert_in_range(sim_counter(sim->b, "bottleneck_marked"), 70, 130);
}

static void port_makes_up_for_idle_time_only_soon_after_a_mark(void **state)
{
	struct sim *sim = restart_with_uc(state, (struct sim_config){0});
	struct cc_params params = cc_default_params;

	params.enable = 0;
	sim_set_cc(sim->b->device, &params);
	SET(sim->b, MBPS, NEVER, 0, 0);
	send_writes(sim, sim->a->ep, 2);
	sim_advance(sim, 100 * MS);
	/* 10 ms are the time of ten frames. */
	send_writes(sim, sim->a->ep, 12);
	assert_int_equal(sim_counter(sim->b, "rcvd_pkts"), 2 + 10);
	sim_advance(sim, 300 * MS);
	send_writes(sim, sim->a->ep, 1);
	assert_int_equal(sim_counter(sim->b, "rcvd_pkts"), 2 + 12);
	sim_advance(sim, FRAME_NS);
}

static void cnp_tells_the_sender_the_rate(void **state)
{
	struct sim *sim = restart_with_uc(state, (struct sim_config){0});

	SET(sim->b, MBPS, NEVER, 0, 0);
	send_writes(sim, sim->a->ep, 2);
	sim_advance(sim, FRAME_NS);
	assert_int_equal(sim_status(sim->a->ep).rate_kbps, MBPS * 1000 / 2);
	/* Once the bottleneck has gone, the QP does not crawl up to its link's speed. */
	SET(sim->b, 0);
	sim_advance(sim, 30 * SECONDS);
	assert_int_equal(sim_status(sim->a->ep).rate_kbps, 0);
}

static void sender_is_free_within_ten_seconds_of_the_slowest_bottleneck(void **state)
{
	struct sim *sim = restart_with_uc(state, (struct sim_config){0});

	SET(sim->b, 1, NEVER, 0, 0);
	send_writes(sim, sim->a->ep, 60);
	sim_advance(sim, 60 * FRAME_NS * MBPS);
	assert_in_range(sim_status(sim->a->ep).rate_kbps, 1, 500);
	SET(sim->b, 0);
	sim_advance(sim, 10 * SECONDS);
	assert_int_equal(sim_status(sim->a->ep).rate_kbps, 0);
}

static void new_queue_does_not_make_up_for_idle_time(void **state)
{
	struct sim *sim = restart_with_uc(state, (struct sim_config){0});
	struct cc_params params = cc_default_params;

	params.enable = 0;
	sim_set_cc(sim->b->device, &params);
	SET(sim->b, MBPS, NEVER, 0, 0);
	send_writes(sim, sim->a->ep, 2);
	sim_advance(sim, 2 * FRAME_NS);
	assert_int_equal(sim_counter(sim->b, "bottleneck_marked"), 1);
	SET(sim->b, MBPS, 4 * WIRE_BYTES, NEVER, NEVER);
	send_writes(sim, sim->a->ep, 6);
	assert_int_equal(sim_counter(sim->b, "rcvd_pkts"), 2);
	assert_int_equal(sim_counter(sim->b, "drop_bottleneck"), 2);
	sim_advance(sim, 4 * FRAME_NS);
}

static void waiting_frames_join_a_new_queue_or_arrive_at_off(void **state)
{
	struct sim *sim = restart_with_uc(state, (struct sim_config){0});
	long blocks;

	SET(sim->b, MBPS, NEVER, NEVER, NEVER);
	blocks = sim->b->heap.blocks;
	send_writes(sim, sim->a->ep, 8);
	SET(sim->b, 2 * MBPS, 6 * WIRE_BYTES, NEVER, NEVER);
	sim_advance(sim, FRAME_NS);
	assert_counters(sim->b,
			"rcvd_pkts=2 rx_write_requests=2 drop_bottleneck=2 "
			"bottleneck_queue_bytes=%u",
			4 * WIRE_BYTES);
	SET(sim->b, 0);
	send_writes(sim, sim->a->ep, 1);
	assert_counters(sim->b,
			"rcvd_pkts=7 rx_write_requests=7 drop_bottleneck=2 out_of_seq_request=1");
	assert_int_equal(sim->b->heap.blocks, blocks);
}

static void engines_share_one_queue_and_pass_its_frames_on(void **state)
{
	struct sim *sim = restart_with_uc(state, (struct sim_config){.engines = 2});
	struct sim_endpoint *second = sim_endpoint_create(sim->a, 1);

	sim_connect(second, sim_endpoint_create(sim->b, 1));
	SET(sim->b, MBPS, 4 * WIRE_BYTES, NEVER, NEVER);
	/* Each QP's frames arrive at the other's engine. */
	send_writes(sim, second, 3);
	sim->b->port.queue = 1;
	send_writes(sim, sim->a->ep, 3);
	sim_advance(sim, 3 * FRAME_NS);
	assert_int_equal(sim_counter(sim->b, "rcvd_pkts"), 3);
	/* The last frame is still in an inbox when the bottleneck goes. */
	sim->b->paused = 1;
	sim_advance(sim, FRAME_NS);
	SET(sim->b, 0);
	sim->b->paused = 0;
	sim_settle(sim);
	assert_counters(sim->b, "rcvd_pkts=4 rx_write_requests=4 drop_bottleneck=2");
}

static void frame_without_memory_is_dropped(void **state)
{
	struct sim *sim = restart_with_uc(state, (struct sim_config){0});

	SET(sim->b, MBPS, NEVER, NEVER, NEVER);
	sim->b->heap.fail_at = sim->b->heap.allocations + 1;
	send_writes(sim, sim->a->ep, 1);
	sim_advance(sim, 2 * FRAME_NS);
	assert_counters(sim->b, "rcvd_pkts=0 drop_bottleneck=1 no_memory=1");
}

static void peer_exit_waits_for_the_peers_last_frame(void **state)
{
	struct sim *sim = sim_restart(state, &(struct sim_config){.shared_device = true});
	uint64_t id = sim_post(sim->a->ep, UROCE_WR_READ, 0, 200 * SIM_MTU);

	/* The responses take longer than a request to a dead peer is given. */
	SET(sim->a, MBPS, NEVER, NEVER, NEVER);
	sim_settle(sim);
	sim->a_to_b->cut = true;
	sim->a->procs.on_peer_exit(sim->a->procs.context, sim->b->procs.proc_slot, 1);
	sim_advance(sim, 250 * MS);
	assert_succeeds(sim->a->ep->send_cq, id);
	id = sim_post(sim->a->ep, UROCE_WR_WRITE, 0, 8);
	sim_advance(sim, 101 * MS);
	assert_completes(sim->a->ep->send_cq, id, UROCE_WC_RETRY_EXC_ERR);
	assert_string_equal(sim_status(sim->a->ep).reason, "peer_gone");
}

/* The queue holds a tenth of a QP's window, so senders that did not back off would lose most. */
static void processes_of_one_device_back_off_from_its_drops(void **state)
{
	static const enum uroce_wr_opcode opcodes[] = {UROCE_WR_WRITE, UROCE_WR_READ};

	FOR_EACH (opcode, opcodes) {
		struct sim *sim = sim_restart(state, &(struct sim_config){.shared_device = true});
		const struct sim_node *sink = *opcode == UROCE_WR_READ ? sim->a : sim->b;

		FOR_EACH (node, sim->nodes)
			SET(node, 1000, 25 * SIM_MTU, NEVER, NEVER);
		for (unsigned int i = 0; i < 40; i++) {
			uint64_t id;

			if (i == 20)
				sim_clear(sim);
			id = sim_post(sim->a->ep, *opcode, 0, SIM_BUFFER);
			sim_run(sim);
			assert_succeeds(sim->a->ep->send_cq, id);
		}
		sim_advance(sim, MS);
		assert_in_range(sim_counter(sink, "drop_bottleneck"), 1,
				20 * SIM_BUFFER / SIM_MTU / 20);
	}
}

TOPIC("bottleneck_queue", sim_test(queue_drains_at_its_rate_and_drops_when_full),
      sim_test(frame_that_leaves_more_than_ecn_max_behind_is_marked),
      sim_test(marks_rise_to_one_percent_between_the_depths),
      sim_test(port_makes_up_for_idle_time_only_soon_after_a_mark),
      sim_test(cnp_tells_the_sender_the_rate),
      sim_test(sender_is_free_within_ten_seconds_of_the_slowest_bottleneck),
      sim_test(new_queue_does_not_make_up_for_idle_time),
      sim_test(waiting_frames_join_a_new_queue_or_arrive_at_off),
      sim_test(engines_share_one_queue_and_pass_its_frames_on),
      sim_test(frame_without_memory_is_dropped), sim_test(peer_exit_waits_for_the_peers_last_frame),
      sim_test(processes_of_one_device_back_off_from_its_drops))
