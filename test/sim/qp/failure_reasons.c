/* SPDX-License-Identifier: BSD-3-Clause */
/* Each cause of a failed QP has its own reason and detail, at whichever QP can know the cause. */
#include "events.h"

#define LONG_NOBODY "192.168.100.109"
#define LONG_QPN 16777214

static struct sim *restart(void **state)
{
	return sim_restart_long(state, (struct sim_config){0});
}

/* The attributes of the node's QP, for the test to edit and to give to `reconnect`. */
static struct uroce_qp_attr attr_of(const struct sim_node *node)
{
	return sim_attr_to(node->peer->ep);
}

static void reconnect(struct sim_node *node, const struct uroce_qp_attr *attr)
{
	sim_set_state(node->ep, UROCE_QP_RESET);
	assert_ok(uroce_qp_connect(node->ep->qp, attr));
}

static void reconnect_to(struct sim_node *node, const char *address)
{
	struct uroce_qp_attr attr = attr_of(node);

	assert_ok(uroce_addr_parse(address, &attr.peer));
	reconnect(node, &attr);
}

static void post_and_run(struct sim *sim, enum uroce_wr_opcode opcode, uint32_t length)
{
	sim_post(sim->a->ep, opcode, 0, length);
	sim_run(sim);
}

static void unused_address_gives_no_arp_reply(void **state)
{
	struct sim *sim = restart(state);

	reconnect_to(sim->a, LONG_NOBODY);
	post_and_run(sim, UROCE_WR_WRITE, 8);
	assert_failed(sim->a->ep, "no_arp_reply", LONG_NOBODY, "ARP", "address");
	assert_no_event(sim->b);
}

static void silent_gateway_is_called_a_gateway(void **state)
{
	struct sim *sim = sim_restart_long(state, (struct sim_config){.gateways = {LONG_NOBODY}});

	reconnect_to(sim->a, "192.168.200.200");
	post_and_run(sim, UROCE_WR_WRITE, 8);
	assert_failed(sim->a->ep, "no_arp_reply", LONG_NOBODY, "gateway");
}

static void receiver_that_expects_another_address_logs_wrong_peer(void **state)
{
	struct sim *sim = restart(state);

	reconnect_to(sim->b, LONG_NOBODY);
	post_and_run(sim, UROCE_WR_WRITE, 8);
	assert_failed(sim->a->ep, "no_answer", LONG_B);
	assert_string_equal(sim_reasons(sim->b), "wrong_peer");
	assert_state(sim->b->ep, UROCE_QP_RTS);

	sim = restart(state);
	reconnect_to(sim->b, LONG_NOBODY);
	sim_inject(sim->b, SEND_ONLY, .length = 8);
	assert_event(sim->b, sim->b->ep->qpn, "wrong_peer", LONG_A, LONG_NOBODY);
}

static void wrong_qpn_is_logged_as_unknown_qp(void **state)
{
	struct sim *sim = restart(state);
	struct uroce_qp_attr attr = attr_of(sim->a);

	attr.peer_qpn = LONG_QPN;
	attr.mtu = 4096;
	attr.timeout = 12;
	reconnect(sim->a, &attr);
	post_and_run(sim, UROCE_WR_WRITE, 4096);
	assert_failed(sim->a->ep, "no_answer", "16777214", LONG_B);
	assert_event(sim->b, LONG_QPN, "unknown_qp", "16777214", LONG_A);
}

static void unconnected_receiver_logs_qp_not_ready(void **state)
{
	struct sim *sim = restart(state);

	sim->attr.timeout = 12;
	sim_reconnect(sim);
	sim_set_state(sim->b->ep, UROCE_QP_RESET);
	post_and_run(sim, UROCE_WR_WRITE, 8);
	assert_failed(sim->a->ep, "no_answer", LONG_B);
	assert_event(sim->b, sim->b->ep->qpn, "qp_not_ready", LONG_A, "RESET", "RTR");
}

static struct sim *attempt_at_psn(void **state, int offset, enum uroce_wr_opcode opcode)
{
	struct sim *sim = restart(state);
	struct uroce_qp_attr attr = attr_of(sim->a);

	runner_case("opcode %d", opcode);
	attr.sq_psn += offset;
	attr.timeout = 12;
	reconnect(sim->a, &attr);
	post_and_run(sim, opcode, 8);
	return sim;
}

static const enum uroce_wr_opcode each_kind[] = {UROCE_WR_SEND, UROCE_WR_WRITE, UROCE_WR_READ};

static void psn_that_is_ahead_gives_wrong_psn(void **state)
{
	FOR_EACH (opcode, each_kind) {
		struct sim *sim = attempt_at_psn(state, 100, *opcode);

		assert_failed(sim->a->ep, "wrong_psn", LONG_B, "expects PSN 16000000", "16000100");
	}
}

static void psn_that_is_behind_gives_wrong_psn(void **state)
{
	struct sim *sim = attempt_at_psn(state, -100, UROCE_WR_WRITE);

	assert_failed(sim->a->ep, "wrong_psn", LONG_B, "expects PSN 16000000", "15999900");
}

/* A duplicate read that was never executed gets no answer, so only the receiver can know. */
static void read_with_an_old_psn_is_logged_at_the_receiver(void **state)
{
	struct sim *sim = attempt_at_psn(state, -100, UROCE_WR_READ);

	assert_event(sim->b, sim->b->ep->qpn, "wrong_psn", LONG_A, "16000000", "15999900");
}

/* The responder acknowledges the WRITE as a duplicate, so the sender sees a success. */
static void psn_that_is_behind_by_one_is_logged_at_the_receiver(void **state)
{
	struct sim *sim = attempt_at_psn(state, -1, UROCE_WR_WRITE);

	assert_untouched(sim->b);
	assert_event(sim->b, sim->b->ep->qpn, "wrong_psn", LONG_A, "16000000", "15999999");
}

static void attempt_with_mtus(void **state, enum uroce_wr_opcode opcode, const char *own,
			      const char *peers)
{
	struct sim *sim = restart(state);

	runner_case("opcode %d, MTU %s against %s", opcode, own, peers);
	FOR_EACH (node, sim->nodes) {
		struct uroce_qp_attr attr = attr_of(node);

		attr.mtu = strtoul(node == sim->a ? own : peers, NULL, 10);
		reconnect(node, &attr);
	}
	sim_post_recv(sim->b->ep, 0, SIM_BUFFER);
	post_and_run(sim, opcode, SIM_BUFFER);
	if (opcode == UROCE_WR_READ) {
		assert_failed(sim->a->ep, "bad_response", LONG_B, "MTU", own, peers);
		assert_no_event(sim->b);
	} else {
		assert_failed(sim->a->ep, "remote_invalid_request", LONG_B, "MTU", own);
		assert_failed(sim->b->ep, "wrong_mtu", LONG_A, "MTU", own, peers);
	}
}

static void mtus_that_differ_are_both_named(void **state)
{
	FOR_EACH (opcode, each_kind) {
		attempt_with_mtus(state, *opcode, "4096", "1024");
		attempt_with_mtus(state, *opcode, "1024", "4096");
	}
}

static void path_that_drops_long_packets_points_at_the_mtu(void **state)
{
	/*
	 * Bit 0 of `i`: a short message goes first. Bit 1: the long message has a short last
	 * packet.
	 */
	for (unsigned int i = 0; i < 4; i++) {
		struct sim *sim = restart(state);

		runner_case("case %u", i);
		sim->attr.mtu = 4096;
		sim_reconnect(sim);
		sim->a_to_b->longest = 1514;
		if (i & 1)
			post_and_run(sim, UROCE_WR_WRITE, 8);
		post_and_run(sim, UROCE_WR_WRITE, 4096 + (i & 2));

		struct uroce_qp_status status = sim_status(sim->a->ep);

		assert_failed(sim->a->ep, status.reason, LONG_B, "MTU");
	}
}

static void dead_peer_gives_peer_silent(void **state)
{
	struct sim *sim = restart(state);

	post_and_run(sim, UROCE_WR_WRITE, 8);
	sim_impersonate(sim->b);
	post_and_run(sim, UROCE_WR_WRITE, 8);
	assert_failed(sim->a->ep, "peer_silent", LONG_B, "stopped answering");
}

static void tiny_timeout_gives_timeout_too_short(void **state)
{
	struct sim *sim = restart(state);

	sim->attr.timeout = 8;
	sim->attr.retry = 0;
	sim_reconnect(sim);
	sim_impersonate(sim->b);
	post_and_run(sim, UROCE_WR_WRITE, 8);
	assert_failed(sim->a->ep, "timeout_too_short", LONG_B, "16777 us", "retry_cnt");
}

static void peer_that_dies_after_an_rnr_nak_did_answer(void **state)
{
	struct sim *sim = restart(state);

	sim_post(sim->a->ep, UROCE_WR_SEND, 0, 8);
	sim_settle(sim);
	sim_impersonate(sim->b);
	sim_run(sim);
	assert_failed(sim->a->ep, "peer_silent", LONG_B);
}

static void receiver_without_buffers_gives_peer_not_ready(void **state)
{
	struct sim *sim = restart(state);

	sim->attr.rnr_retry = 6;
	sim_reconnect(sim);
	post_and_run(sim, UROCE_WR_SEND, 8);
	assert_failed(sim->a->ep, "peer_not_ready", LONG_B, "6 RNR retries", "receive");
	assert_event(sim->b, sim->b->ep->qpn, "no_receive", LONG_A, "receive");
}

static void gap_with_no_retry_allowed_is_loss(void **state)
{
	struct sim *sim = restart(state);

	sim->attr.retry = 0;
	sim_reconnect(sim);
	sim_drop_nth(sim->a_to_b, 2);
	post_and_run(sim, UROCE_WR_WRITE, 3 * SIM_MTU);
	assert_failed(sim->a->ep, "packet_loss", LONG_B, "lost");
}

static void packet_that_is_lost_each_time_is_loss(void **state)
{
	struct sim *sim = restart(state);

	/* The first packet is too long for the lane, and the second is not. */
	sim->a_to_b->longest = SIM_MTU;
	post_and_run(sim, UROCE_WR_WRITE, SIM_MTU + 8);
	assert_int_equal(sim_counter(sim->a, "rcvd_seq_err"), 1);
	assert_failed(sim->a->ep, "packet_loss", LONG_B, "lost");
}

static void heavy_random_loss_is_loss(void **state)
{
	for (uint64_t seed = 1; seed <= 5; seed++) {
		struct sim *sim = restart(state);

		runner_case("seed %d", (int)seed);
		sim->attr.timeout = 1;
		sim->attr.retry = 3;
		sim_reconnect(sim);
		sim_impair(sim->a_to_b, 70, 0, 0, seed);
		while (sim_status(sim->a->ep).attr.state == UROCE_QP_RTS)
			post_and_run(sim, UROCE_WR_WRITE, 100 * SIM_MTU);
		/* The QP has had a NAK, so it can tell loss from a dead peer. */
		assert_true(sim_counter(sim->a, "rcvd_seq_err") > 0);
		assert_failed(sim->a->ep, "packet_loss", LONG_B, "lost");
	}
}

static void old_loss_does_not_hide_a_dead_peer(void **state)
{
	struct sim *sim = restart(state);

	sim_drop_nth(sim->a_to_b, 1);
	for (unsigned int i = 0; i < 8; i++) {
		post_and_run(sim, UROCE_WR_WRITE, SIM_BUFFER);
		sim_advance(sim, SECONDS);
	}
	sim_impersonate(sim->b);
	post_and_run(sim, UROCE_WR_WRITE, 8);
	assert_failed(sim->a->ep, "peer_silent", LONG_B);
}

static void failure_without_memory_keeps_its_reason_and_its_event(void **state)
{
	struct sim *sim = restart(state);
	struct sim_endpoint *ep = sim->a->ep;
	struct uroce_event events[2];

	sim->a->heap.fail_at = sim->a->heap.allocations + 1;
	uroce_qp_abort(ep->qp, "cq_overrun", "the whole story");
	assert_state(ep, UROCE_QP_ERROR);
	assert_string_equal(sim_status(ep).reason, "cq_overrun");
	assert_string_equal(sim_status(ep).detail, "");
	assert_int_equal(uroce_device_list_events(sim->a->device, 0, events, 2), 2);
	assert_string_equal(events[0].detail, "the whole story");
	assert_string_equal(events[1].reason, "ran_out");
}

TOPIC("failure_reasons", sim_test(unused_address_gives_no_arp_reply),
      sim_test(silent_gateway_is_called_a_gateway),
      sim_test(receiver_that_expects_another_address_logs_wrong_peer),
      sim_test(wrong_qpn_is_logged_as_unknown_qp), sim_test(unconnected_receiver_logs_qp_not_ready),
      sim_test(psn_that_is_ahead_gives_wrong_psn), sim_test(psn_that_is_behind_gives_wrong_psn),
      sim_test(read_with_an_old_psn_is_logged_at_the_receiver),
      sim_test(psn_that_is_behind_by_one_is_logged_at_the_receiver),
      sim_test(mtus_that_differ_are_both_named),
      sim_test(path_that_drops_long_packets_points_at_the_mtu),
      sim_test(dead_peer_gives_peer_silent), sim_test(tiny_timeout_gives_timeout_too_short),
      sim_test(peer_that_dies_after_an_rnr_nak_did_answer),
      sim_test(receiver_without_buffers_gives_peer_not_ready),
      sim_test(gap_with_no_retry_allowed_is_loss), sim_test(packet_that_is_lost_each_time_is_loss),
      sim_test(heavy_random_loss_is_loss), sim_test(old_loss_does_not_hide_a_dead_peer),
      sim_test(failure_without_memory_keeps_its_reason_and_its_event))
