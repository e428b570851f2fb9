/* SPDX-License-Identifier: BSD-3-Clause */
/* The groups `counters` and `poll`, and the stall times of `hw_counters`. */
#include "sim.h"

static void port_counters_count_data_in_words(void **state)
{
	struct sim *sim = *state;

	/* Three packets of 44 bytes of headers, a RETH of 16 and the data; an ACK has 48. */
	sim_post(sim->a->ep, UROCE_WR_WRITE, 0, 3000);
	sim_settle(sim);
	assert_counters(sim->a, "sent_pkts=3 sent_bytes=3148 rcvd_pkts=1 rcvd_bytes=48");
	assert_group(sim->a, "counters",
		     "port_xmit_data=787 port_xmit_packets=3 unicast_xmit_packets=3 "
		     "port_rcv_data=12 port_rcv_packets=1 unicast_rcv_packets=1");
}

static void arp_and_echo_are_no_roce_packets(void **state)
{
	struct sim *sim = *state;
	struct sim_path path = sim_path_to(sim->b);
	struct sim_bytes frame;

	sim_impersonate(sim->a);
	frame_make_ping(&frame, &path, 56);
	sim_inject_frame(sim->b, &frame);
	frame_make_arp(&frame, &path, SIM_ARP_REQUEST);
	sim_inject_frame(sim->b, &frame);
	frame_make_arp(&frame, &path, SIM_ARP_REPLY);
	sim_inject_frame(sim->b, &frame);
	assert_counters(sim->b, "rcvd_other_pkts=3 sent_other_pkts=2 rcvd_pkts=0 sent_pkts=0");
	assert_group(sim->b, "counters", "port_rcv_packets=0");
}

static void receive_errors_are_damaged_frames_only(void **state)
{
	static const unsigned int damaged[] = {AT_IP + 10, AT_UDP + 6, AT_AFTER_BTH,
					       AT_AFTER_BTH + 1};
	struct sim *sim = *state;
	struct sim_bytes frame;

	FOR_EACH (offset, damaged) {
		sim_make(&frame, sim->b, (struct sim_packet){SEND_ONLY, .length = 8});
		frame.data[*offset] ^= 1;
		sim_inject_frame(sim->b, &frame);
	}
	sim_inject(sim->b, SEND_ONLY, .dest_qpn = 0x7000);
	assert_counters(sim->b, "drop_malformed=1 drop_bad_udp_checksum=1 drop_bad_icrc=2 "
				"rx_icrc_encapsulated=2 drop_unknown_qp=1");
	assert_group(sim->b, "counters", "port_rcv_errors=4");
}

static void backlog_refusals_and_link_loss_are_counted(void **state)
{
	struct sim *sim = *state;

	sim->a->port.backlogged = true;
	sim->a->port.refusals = 2;
	sim_post(sim->a->ep, UROCE_WR_WRITE, 0, 2048);
	for (unsigned int i = 0; i < 5; i++)
		sim_step(sim->a);
	sim->a->port.backlogged = false;
	sim->a->port.status.up = false;
	sim_advance(sim, 200 * MS);
	assert_group(sim->a, "counters",
		     "port_xmit_wait=5 port_xmit_discards=2 link_downed=1 port_xmit_data=538 "
		     "port_xmit_packets=2 unicast_xmit_packets=2");
}

static void rnr_stall_is_the_time_until_the_next_try(void **state)
{
	struct sim *sim = *state;

	sim_post(sim->a->ep, UROCE_WR_SEND, 0, 8);
	sim_settle(sim);
	sim_post_recv(sim->b->ep, 0, 8);
	sim->now += 11 * MS;
	sim_settle(sim);
	assert_counters(sim->a, "stalled_rnr_ns=11000000 stalled_timeout_ns=0 rcvd_rnr_err=1 "
				"rnr_nak_retry_err=1 retransmitted_pkts=1 rdma_sends=1");
	assert_int_equal(sim_qp_counter(sim->a->ep, "stalled_rnr_ns"), 11 * MS);
}

static void timeout_counts_as_a_stall_but_a_nak_does_not(void **state)
{
	struct sim *sim = *state;

	/* Lose the first packet, and then the last packet of the second try. */
	sim_drop_nth(sim->a_to_b, 1);
	sim_drop_nth(sim->a_to_b, 4);
	sim_post(sim->a->ep, UROCE_WR_WRITE, 0, 2048);
	sim_settle(sim);
	sim->now += 270 * MS;
	sim_settle(sim);
	assert_counters(sim->a, "stalled_timeout_ns=270000000 stalled_rnr_ns=0 rcvd_seq_err=1 "
				"packet_seq_err=1 local_ack_timeout_err=1 completer_retry_err=2 "
				"retransmitted_pkts=4");
	assert_int_equal(sim_qp_counter(sim->a->ep, "stalled_timeout_ns"), 270 * MS);
}

static void step_and_wait(struct sim_node *node, uint64_t ns)
{
	sim_step(node);
	node->sim->now += ns;
}

static void time_goes_to_the_poll_that_it_follows(void **state)
{
	/* A clock without a rate has a cycle a nanosecond. */
	for (unsigned int ghz = 0; ghz <= 3; ghz += 3) {
		struct sim *sim = sim_restart(state, &(struct sim_config){.hz = ghz * SECONDS});

		step_and_wait(sim->a, 100);
		sim_post(sim->a->ep, UROCE_WR_WRITE, 0, 8);
		step_and_wait(sim->a, 7000);
		step_and_wait(sim->a, 20);
		sim_step(sim->a);
		assert_group(sim->a, "poll", "polls=4 empty_polls=3 busy_cycles=%u idle_cycles=%u",
			     7000 * (ghz ?: 1), 120 * (ghz ?: 1));
	}
}

static void only_frames_on_another_engine_are_handed_off(void **state)
{
	struct sim *sim = sim_restart(state, &(struct sim_config){.engines = 2});

	for (unsigned int queue = 0; queue < 2; queue++) {
		sim->b->port.queue = queue;
		sim_post(sim->a->ep, UROCE_WR_WRITE, 0, (2 + queue) * SIM_MTU);
		sim_step(sim->a);
	}
	/* Engine 0 handles its two frames, and engine 1 hands it three more for its next step. */
	sim_step(sim->b);
	sim_step(sim->b);
	assert_group(sim->b, "poll", "handoff_pkts=3 polls=4 empty_polls=1");
}

static unsigned int steps_left;

static bool pass_time(void *context)
{
	struct sim *sim = context;

	sim->now += 100 * US;
	if (--steps_left == 0)
		uroce_loop_stop(uroce_device_engine(sim->a->device, 0));
	return false;
}

static void idle_loop_sleeps_after_300_us_unless_it_busy_polls(void **state)
{
	for (unsigned int busy_poll = 0; busy_poll < 2; busy_poll++) {
		struct sim *sim = sim_restart(state, &(struct sim_config){0});
		struct uroce_engine *engine = uroce_device_engine(sim->a->device, 0);

		steps_left = 10;
		uroce_engine_set_hook(engine, pass_time, sim);
		uroce_loop_run(&engine, 1, busy_poll);
		uroce_engine_set_hook(engine, NULL, NULL);
		assert_group(sim->a, "poll", "polls=10 empty_polls=10 idle_cycles=900000 sleeps=%d",
			     busy_poll ? 0 : 7);
	}
}

TOPIC("counter_groups", sim_test(port_counters_count_data_in_words),
      sim_test(arp_and_echo_are_no_roce_packets), sim_test(receive_errors_are_damaged_frames_only),
      sim_test(backlog_refusals_and_link_loss_are_counted),
      sim_test(rnr_stall_is_the_time_until_the_next_try),
      sim_test(timeout_counts_as_a_stall_but_a_nak_does_not),
      sim_test(time_goes_to_the_poll_that_it_follows),
      sim_test(only_frames_on_another_engine_are_handed_off),
      sim_test(idle_loop_sleeps_after_300_us_unless_it_busy_polls))
