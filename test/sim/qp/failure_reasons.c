/* SPDX-License-Identifier: BSD-3-Clause */
/* Each cause of a failed QP reads differently, at whichever end can know. */
#include "events.h"

#define LONG_STRANGER "192.168.100.109"
#define LONG_QPN 16777214

static struct sim *begin(void **state)
{
	return sim_restart_long(state, (struct sim_config){0});
}

/* For the test to edit, and to give to `reconnect`. */
static struct uroce_qp_attr attr_of(const struct sim_node *node)
{
	return sim_attr_to(node->peer->ep);
}

static void reconnect(struct sim_node *node, const struct uroce_qp_attr *attr)
{
	sim_set_state(node->ep, UROCE_QP_RESET);
	assert_ok(uroce_qp_connect(node->ep->qp, attr));
}

static void aim_at(struct sim_node *node, const char *address)
{
	struct uroce_qp_attr attr = attr_of(node);

	assert_ok(uroce_addr_parse(address, &attr.peer));
	reconnect(node, &attr);
}

static void attempt(struct sim *sim, enum uroce_wr_opcode opcode, uint32_t length)
{
	sim_post(sim->a->ep, opcode, 0, length);
	sim_run(sim);
}

static void address_that_nobody_has(void **state)
{
	struct sim *sim = begin(state);

	aim_at(sim->a, LONG_STRANGER);
	attempt(sim, UROCE_WR_WRITE, 8);
	assert_failed(sim->a->ep, "no_arp_reply", LONG_STRANGER, "ARP", "address");
	assert_no_event(sim->b);
}

static void silent_gateway_is_called_a_gateway(void **state)
{
	struct sim *sim = sim_restart_long(state, (struct sim_config){.gateways = {LONG_STRANGER}});

	aim_at(sim->a, "192.168.200.200");
	attempt(sim, UROCE_WR_WRITE, 8);
	assert_failed(sim->a->ep, "no_arp_reply", LONG_STRANGER, "gateway");
}

static void receiver_that_expects_another_address(void **state)
{
	struct sim *sim = begin(state);

	aim_at(sim->b, LONG_STRANGER);
	attempt(sim, UROCE_WR_WRITE, 8);
	assert_failed(sim->a->ep, "no_answer", LONG_B);
	assert_string_equal(sim_reasons(sim->b), "wrong_peer");
	assert_state(sim->b->ep, UROCE_QP_RTS);

	sim = begin(state);
	aim_at(sim->b, LONG_STRANGER);
	sim_inject(sim->b, SEND_ONLY, .length = 8);
	assert_event(sim->b, sim->b->ep->qpn, "wrong_peer", LONG_A, LONG_STRANGER);
}

static void qpn_that_does_not_exist(void **state)
{
	struct sim *sim = begin(state);
	struct uroce_qp_attr attr = attr_of(sim->a);

	attr.peer_qpn = LONG_QPN;
	attr.mtu = 4096;
	attr.timeout = 12;
	reconnect(sim->a, &attr);
	attempt(sim, UROCE_WR_WRITE, 4096);
	assert_failed(sim->a->ep, "no_answer", "16777214", LONG_B);
	assert_event(sim->b, LONG_QPN, "unknown_qp", "16777214", LONG_A);
}

static void receiver_that_is_not_connected_yet(void **state)
{
	struct sim *sim = begin(state);

	sim->attr.timeout = 12;
	sim_reconnect(sim);
	sim_set_state(sim->b->ep, UROCE_QP_RESET);
	attempt(sim, UROCE_WR_WRITE, 8);
	assert_failed(sim->a->ep, "no_answer", LONG_B);
	assert_event(sim->b, sim->b->ep->qpn, "qp_not_ready", LONG_A, "RESET", "RTR");
}

static struct sim *attempt_at_psn(void **state, int offset, enum uroce_wr_opcode opcode)
{
	struct sim *sim = begin(state);
	struct uroce_qp_attr attr = attr_of(sim->a);

	runner_case("opcode %d", opcode);
	attr.sq_psn += offset;
	attr.timeout = 12;
	reconnect(sim->a, &attr);
	attempt(sim, opcode, 8);
	return sim;
}

static const enum uroce_wr_opcode each_kind[] = {UROCE_WR_SEND, UROCE_WR_WRITE, UROCE_WR_READ};

static void psn_that_is_ahead(void **state)
{
	FOR_EACH (opcode, each_kind) {
		struct sim *sim = attempt_at_psn(state, 100, *opcode);

		assert_failed(sim->a->ep, "wrong_psn", LONG_B, "expects PSN 16000000", "16000100");
	}
}

static void psn_that_is_behind(void **state)
{
	struct sim *sim = attempt_at_psn(state, -100, UROCE_WR_WRITE);

	assert_failed(sim->a->ep, "wrong_psn", LONG_B, "expects PSN 16000000", "15999900");
}

/* A duplicate read that was never executed gets no answer, so only the receiver can know. */
static void psn_that_is_behind_in_a_read(void **state)
{
	struct sim *sim = attempt_at_psn(state, -100, UROCE_WR_READ);

	assert_event(sim->b, sim->b->ep->qpn, "wrong_psn", LONG_A, "16000000", "15999900");
}

/* The protocol acknowledges it as a duplicate, so the sender sees a success. */
static void psn_that_is_behind_by_one(void **state)
{
	struct sim *sim = attempt_at_psn(state, -1, UROCE_WR_WRITE);

	assert_untouched(sim->b);
	assert_event(sim->b, sim->b->ep->qpn, "wrong_psn", LONG_A, "16000000", "15999999");
}

static void attempt_with_mtus(void **state, enum uroce_wr_opcode opcode, const char *own,
			      const char *peers)
{
	struct sim *sim = begin(state);

	runner_case("opcode %d, MTU %s against %s", opcode, own, peers);
	FOR_EACH (node, sim->nodes) {
		struct uroce_qp_attr attr = attr_of(node);

		attr.mtu = strtoul(node == sim->a ? own : peers, NULL, 10);
		reconnect(node, &attr);
	}
	sim_post_recv(sim->b->ep, 0, SIM_BUFFER);
	attempt(sim, opcode, SIM_BUFFER);
	if (opcode == UROCE_WR_READ) {
		assert_failed(sim->a->ep, "bad_response", LONG_B, "MTU", own, peers);
		assert_no_event(sim->b);
	} else {
		assert_failed(sim->a->ep, "remote_invalid_request", LONG_B, "MTU", own);
		assert_failed(sim->b->ep, "wrong_mtu", LONG_A, "MTU", own, peers);
	}
}

static void mtus_that_differ(void **state)
{
	FOR_EACH (opcode, each_kind) {
		attempt_with_mtus(state, *opcode, "4096", "1024");
		attempt_with_mtus(state, *opcode, "1024", "4096");
	}
}

static void path_that_drops_long_packets_points_at_the_mtu(void **state)
{
	/* With no small message before it or one; with no short last packet or one. */
	for (unsigned int i = 0; i < 4; i++) {
		struct sim *sim = begin(state);

		runner_case("case %u", i);
		sim->attr.mtu = 4096;
		sim_reconnect(sim);
		sim->a_to_b->longest = 1514;
		if (i & 1)
			attempt(sim, UROCE_WR_WRITE, 8);
		attempt(sim, UROCE_WR_WRITE, 4096 + (i & 2));

		struct uroce_qp_status status = sim_status(sim->a->ep);

		assert_failed(sim->a->ep, status.reason, LONG_B, "MTU");
	}
}

static void peer_that_dies(void **state)
{
	struct sim *sim = begin(state);

	attempt(sim, UROCE_WR_WRITE, 8);
	sim_impersonate(sim->b);
	attempt(sim, UROCE_WR_WRITE, 8);
	assert_failed(sim->a->ep, "peer_silent", LONG_B, "stopped answering");
}

static void timeout_that_no_peer_could_meet(void **state)
{
	struct sim *sim = begin(state);

	sim->attr.timeout = 8;
	sim->attr.retry = 7;
	sim_reconnect(sim);
	sim_impersonate(sim->b);
	attempt(sim, UROCE_WR_WRITE, 8);
	assert_failed(sim->a->ep, "timeout_too_short", LONG_B, "8388 us", "timeout from 8");
}

static void peer_that_dies_after_an_rnr_nak_did_answer(void **state)
{
	struct sim *sim = begin(state);

	sim_post(sim->a->ep, UROCE_WR_SEND, 0, 8);
	sim_settle(sim);
	sim_impersonate(sim->b);
	sim_run(sim);
	assert_failed(sim->a->ep, "peer_silent", LONG_B);
}

static void receiver_without_buffers(void **state)
{
	struct sim *sim = begin(state);

	sim->attr.rnr_retry = 6;
	sim_reconnect(sim);
	attempt(sim, UROCE_WR_SEND, 8);
	assert_failed(sim->a->ep, "peer_not_ready", LONG_B, "6 RNR retries", "receive");
	assert_event(sim->b, sim->b->ep->qpn, "no_receive", LONG_A, "receive");
}

static void gap_with_no_retry_allowed_is_loss(void **state)
{
	struct sim *sim = begin(state);

	sim->attr.retry = 0;
	sim_reconnect(sim);
	sim_drop_nth(sim->a_to_b, 2);
	attempt(sim, UROCE_WR_WRITE, 3 * SIM_MTU);
	assert_failed(sim->a->ep, "packet_loss", LONG_B, "lost");
}

static void packet_that_is_lost_each_time_is_loss(void **state)
{
	struct sim *sim = begin(state);

	/* The first packet is too long for the lane, and the second is not. */
	sim->a_to_b->longest = SIM_MTU;
	attempt(sim, UROCE_WR_WRITE, SIM_MTU + 8);
	assert_int_equal(sim_counter(sim->a, "rcvd_seq_err"), 1);
	assert_failed(sim->a->ep, "packet_loss", LONG_B, "lost");
}

static void heavy_random_loss_is_loss(void **state)
{
	for (uint64_t seed = 1; seed <= 5; seed++) {
		struct sim *sim = begin(state);

		runner_case("seed %d", (int)seed);
		/* A timeout so short that it leaves no time to probe. */
		sim->attr.timeout = 1;
		sim->attr.retry = 3;
		sim_reconnect(sim);
		sim_impair(sim->a_to_b, 35, 0, 0, seed);
		while (sim_status(sim->a->ep).attr.state == UROCE_QP_RTS)
			attempt(sim, UROCE_WR_WRITE, 100 * SIM_MTU);
		/* It has seen enough to know. */
		assert_true(sim_counter(sim->a, "rcvd_seq_err") > 0);
		assert_failed(sim->a->ep, "packet_loss", LONG_B, "lost");
	}
}

static void old_loss_does_not_hide_a_dead_peer(void **state)
{
	struct sim *sim = begin(state);

	sim_drop_nth(sim->a_to_b, 1);
	for (unsigned int i = 0; i < 8; i++) {
		attempt(sim, UROCE_WR_WRITE, SIM_BUFFER);
		sim_advance(sim, SECONDS);
	}
	sim_impersonate(sim->b);
	attempt(sim, UROCE_WR_WRITE, 8);
	assert_failed(sim->a->ep, "peer_silent", LONG_B);
}

static void failure_without_memory_keeps_its_reason_and_its_event(void **state)
{
	struct sim *sim = begin(state);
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

TOPIC("failure_reasons", sim_test(address_that_nobody_has),
      sim_test(silent_gateway_is_called_a_gateway), sim_test(receiver_that_expects_another_address),
      sim_test(qpn_that_does_not_exist), sim_test(receiver_that_is_not_connected_yet),
      sim_test(psn_that_is_ahead), sim_test(psn_that_is_behind),
      sim_test(psn_that_is_behind_in_a_read), sim_test(psn_that_is_behind_by_one),
      sim_test(mtus_that_differ), sim_test(path_that_drops_long_packets_points_at_the_mtu),
      sim_test(peer_that_dies), sim_test(timeout_that_no_peer_could_meet),
      sim_test(peer_that_dies_after_an_rnr_nak_did_answer), sim_test(receiver_without_buffers),
      sim_test(gap_with_no_retry_allowed_is_loss), sim_test(packet_that_is_lost_each_time_is_loss),
      sim_test(heavy_random_loss_is_loss), sim_test(old_loss_does_not_hide_a_dead_peer),
      sim_test(failure_without_memory_keeps_its_reason_and_its_event))
