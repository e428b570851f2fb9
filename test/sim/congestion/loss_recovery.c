/* SPDX-License-Identifier: BSD-3-Clause */
/* The window under loss, and the probes of a QP that has lately lost a packet. */
#include "sim.h"
#include "uroce_limits.h"

#define TICK 16384
#define LEAST_WINDOW 32
#define LOSS_MEMORY (4 * SECONDS)
#define PROBES_PER_TIMEOUT 9

static uint64_t post_packets(struct sim *sim, enum uroce_wr_opcode opcode, unsigned int packets)
{
	return sim_post(sim->a->ep, opcode, 0, packets * SIM_MTU);
}

/* Loses one packet, which a NAK recovers with no time passing. */
static void lose_a_packet(struct sim *sim)
{
	uint64_t id = post_packets(sim, UROCE_WR_WRITE, 3);

	sim_clear(sim);
	sim_drop_nth(sim->a_to_b, 2);
	sim_settle(sim);
	assert_succeeds(sim->a->ep->send_cq, id);
	sim_clear(sim);
}

static void start_lossy(struct sim *sim, uint8_t retry)
{
	runner_case("retry %u", retry);
	sim->attr.retry = retry;
	sim_reconnect(sim);
	lose_a_packet(sim);
}

static void assert_mended_early(struct sim *sim, uint64_t id)
{
	sim_settle(sim);
	assert_empty(sim->a->ep->send_cq);
	sim_advance(sim, SIM_TIMEOUT / 50);
	assert_succeeds(sim->a->ep->send_cq, id);
	/* Let any further probe or timeout show in the caller's counters. */
	sim_advance(sim, 2 * SIM_TIMEOUT);
}

static uint32_t current_window(const struct sim *sim)
{
	return sim_status(sim->a->ep).window;
}

static void write_cleanly(struct sim *sim, unsigned int packets)
{
	uint64_t id = post_packets(sim, UROCE_WR_WRITE, packets);

	sim_settle(sim);
	assert_succeeds(sim->a->ep->send_cq, id);
}

static void window_halves_with_each_loss_and_grows_back(void **state)
{
	static const uint32_t windows[] = {MAX_WINDOW / 2, MAX_WINDOW / 4, LEAST_WINDOW,
					   LEAST_WINDOW};
	struct sim *sim = *state;
	uint32_t before;

	FOR_EACH (expected, windows) {
		lose_a_packet(sim);
		assert_int_equal(current_window(sim), *expected);
	}
	/* While the loss is recent, the window grows by one packet for each window that arrives. */
	for (unsigned int i = 0; i < 20; i++) {
		before = current_window(sim);
		write_cleanly(sim, before);
		assert_int_equal(current_window(sim), before + 1);
	}
	sim_advance(sim, LOSS_MEMORY);
	write_cleanly(sim, MAX_WINDOW);
	assert_int_equal(current_window(sim), MAX_WINDOW);
}

static void shrunken_window_limits_what_is_sent(void **state)
{
	struct sim *sim = *state;

	lose_a_packet(sim);
	sim->b->paused = 1;
	post_packets(sim, UROCE_WR_WRITE, MAX_WINDOW);
	sim_settle(sim);
	assert_int_equal(sim->a_to_b->count, MAX_WINDOW / 2);
}

static const uint8_t retries[] = {7, 1};

static void lost_tail_is_probed(void **state)
{
	struct sim *sim = *state;

	FOR_EACH (retry, retries) {
		start_lossy(sim, *retry);
		sim_drop_nth(sim->a_to_b, 3);
		assert_mended_early(sim, post_packets(sim, UROCE_WR_WRITE, 3));
		assert_counters(sim->a, "loss_probes=1 retransmitted_pkts=3");
		assert_counters(sim->b, "rx_write_requests=1 duplicate_request=2");
	}
}

static void lost_last_ack_is_probed(void **state)
{
	struct sim *sim = *state;
	uint64_t original;

	start_lossy(sim, 1);
	original = *sim_word(sim->b, 0);
	sim_drop_nth(sim->b_to_a, 1);
	assert_mended_early(sim, sim_post(sim->a->ep, UROCE_WR_FETCH_ADD, 0, 8));
	assert_counters(sim->a, "loss_probes=1 retransmitted_pkts=1");
	assert_counters(sim->b, "rx_atomic_requests=1 duplicate_request=1");
	assert_int_equal(*sim_word(sim->b, 0), original + 1);
}

static void lost_tail_of_a_read_is_probed(void **state)
{
	struct sim *sim = *state;

	start_lossy(sim, 1);
	sim_drop_nth(sim->b_to_a, 3);
	assert_mended_early(sim, sim_post(sim->a->ep, UROCE_WR_READ, 0x8000, 3 * SIM_MTU));
	assert_wire(sim, sim->a_to_b, "read:3 read:5");
	assert_counters(sim->a, "loss_probes=1 retransmitted_pkts=1");
	assert_landed(sim->a, 0x8000, 3 * SIM_MTU);
}

static void lost_nak_is_probed(void **state)
{
	struct sim *sim = *state;

	FOR_EACH (retry, retries) {
		start_lossy(sim, *retry);
		sim_drop_nth(sim->a_to_b, 2);
		sim_drop_nth(sim->b_to_a, 1);
		assert_mended_early(sim, post_packets(sim, UROCE_WR_WRITE, 3));
		assert_counters(sim->a, "loss_probes=1 retransmitted_pkts=3");
		assert_counters(sim->b, "rx_write_requests=1 duplicate_request=1 "
					"out_of_seq_request=1 out_of_sequence=1");
	}
}

static void lost_retransmission_is_probed(void **state)
{
	struct sim *sim = *state;

	FOR_EACH (retry, retries) {
		start_lossy(sim, *retry);
		/* The second packet is lost three times. Only the NAK takes a retry. */
		sim_drop_nth(sim->a_to_b, 2);
		sim_drop_nth(sim->a_to_b, 4);
		sim_drop_nth(sim->a_to_b, 6);
		assert_mended_early(sim, post_packets(sim, UROCE_WR_WRITE, 3));
		assert_counters(sim->a, "rcvd_seq_err=1 completer_retry_err=1 loss_probes=2 "
					"retransmitted_pkts=6");
	}
}

static void loss_that_a_timeout_found_brings_probes_too(void **state)
{
	struct sim *sim = *state;
	uint64_t id = post_packets(sim, UROCE_WR_WRITE, 1);

	sim_drop_nth(sim->a_to_b, 1);
	sim_run(sim);
	assert_succeeds(sim->a->ep->send_cq, id);
	assert_counters(sim->a,
			"local_ack_timeout_err=1 completer_retry_err=1 retransmitted_pkts=1");
	sim_clear(sim);
	sim_drop_nth(sim->a_to_b, 1);
	assert_mended_early(sim, post_packets(sim, UROCE_WR_WRITE, 1));
	assert_counters(sim->a, "loss_probes=1 retransmitted_pkts=1");
}

static void dead_peer_takes_exactly_the_allowed_timeouts(void **state)
{
	struct sim *sim = *state;

	FOR_EACH (retry, retries) {
		unsigned int timeouts = *retry + 1, probes = timeouts * PROBES_PER_TIMEOUT;
		uint64_t began, id;

		start_lossy(sim, *retry);
		sim->a_to_b->cut = true;
		began = sim->now;
		id = post_packets(sim, UROCE_WR_WRITE, 1);
		sim_run(sim);
		sim->a_to_b->cut = false;
		assert_completes(sim->a->ep->send_cq, id, UROCE_WC_RETRY_EXC_ERR);
		assert_in_range(sim->now - began, timeouts * SIM_TIMEOUT,
				timeouts * (SIM_TIMEOUT + TICK));
		assert_counters(sim->a,
				"local_ack_timeout_err=%u completer_retry_err=%u loss_probes=%u "
				"retransmitted_pkts=%u retry_exceeded_err=1 req_cqe_error=1",
				timeouts, *retry, probes, probes + *retry);
	}
}

static void assert_late_peer_sees_no_duplicate(struct sim *sim)
{
	static const uint64_t delays[] = {20 * US, MS, 30 * MS, SIM_TIMEOUT - US};

	FOR_EACH (delay, delays) {
		/* Prompt answers first, which make the round trip look short. */
		write_cleanly(sim, 3);
		sim->b->paused = 1;
		post_packets(sim, UROCE_WR_WRITE, 3);
		post_packets(sim, UROCE_WR_READ, 3);
		sim_advance(sim, *delay);
		sim->b->paused = 0;
		sim_settle(sim);
		assert_succeeds(sim->a->ep->send_cq, sim->last_wr_id - 1);
		assert_succeeds(sim->a->ep->send_cq, sim->last_wr_id);
	}
	assert_counters(sim->a, "sent_pkts=28");
	assert_counters(sim->b, "rx_write_requests=8 rx_read_requests=4");
}

static void clean_link_sees_no_duplicate(void **state)
{
	assert_late_peer_sees_no_duplicate(*state);
}

static void link_whose_loss_is_long_past_sees_no_duplicate(void **state)
{
	lose_a_packet(*state);
	sim_advance(*state, LOSS_MEMORY);
	assert_late_peer_sees_no_duplicate(*state);
}

static void needless_probes_do_not_prolong_the_probing(void **state)
{
	struct sim *sim = *state;

	lose_a_packet(sim);
	sim_advance(sim, LOSS_MEMORY - 2 * MS);
	sim->b->paused = 1;
	post_packets(sim, UROCE_WR_WRITE, 1);
	sim_advance(sim, MS);
	sim->b->paused = 0;
	sim_advance(sim, MS);
	assert_succeeds(sim->a->ep->send_cq, sim->last_wr_id);
	assert_int_equal(sim_counter(sim->a, "loss_probes"), 1);
	sim_clear(sim);
	assert_late_peer_sees_no_duplicate(sim);
}

static void probes_stop_when_the_round_trip_has_grown(void **state)
{
	struct sim *sim = *state;

	lose_a_packet(sim);
	write_cleanly(sim, 1);
	for (unsigned int i = 0; i < 20; i++) {
		if (i == 3)
			sim_clear(sim);
		sim->b->paused = 1;
		post_packets(sim, UROCE_WR_WRITE, 1);
		sim_advance(sim, 5 * MS);
		sim->b->paused = 0;
		sim_settle(sim);
		assert_succeeds(sim->a->ep->send_cq, sim->last_wr_id);
	}
	assert_counters(sim->a, "sent_pkts=17");
}

TOPIC("loss_recovery", sim_test(window_halves_with_each_loss_and_grows_back),
      sim_test(shrunken_window_limits_what_is_sent), sim_test(lost_tail_is_probed),
      sim_test(lost_last_ack_is_probed), sim_test(lost_tail_of_a_read_is_probed),
      sim_test(lost_nak_is_probed), sim_test(lost_retransmission_is_probed),
      sim_test(loss_that_a_timeout_found_brings_probes_too),

      sim_test(dead_peer_takes_exactly_the_allowed_timeouts),
      sim_test(probes_stop_when_the_round_trip_has_grown), sim_test(clean_link_sees_no_duplicate),
      sim_test(link_whose_loss_is_long_past_sees_no_duplicate),
      sim_test(needless_probes_do_not_prolong_the_probing))
