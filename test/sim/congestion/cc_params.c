/* SPDX-License-Identifier: BSD-3-Clause */
/* Each of DCQCN's parameters has its effect. The link's speed is 100 Gb/s. */
#include "sim.h"

#define LINE_MBPS 100000
/* Longer than any test runs, for a timer that must not interfere. */
#define NEVER_US 1000000

#define SET(node, ...)                                                                             \
	do {                                                                                       \
		struct cc_params p = cc_default_params;                                            \
                                                                                                   \
		__VA_ARGS__;                                                                       \
		sim_set_cc((node)->device, &p);                                                    \
	} while (0)

static uint64_t mbps(const struct sim *sim)
{
	return (sim_status(sim->a->ep).rate_kbps + 500) / 1000;
}

/* These two return the rate afterwards. */
static uint64_t cnp_after(struct sim *sim, uint64_t us)
{
	sim_advance(sim, us * US);
	sim_inject(sim->a, CNP);
	return mbps(sim);
}

static uint64_t wait_for(struct sim *sim, uint64_t us)
{
	sim_advance(sim, us * US);
	return mbps(sim);
}

static void write_once(struct sim *sim, uint32_t length)
{
	uint64_t id = sim_post(sim->a->ep, UROCE_WR_WRITE, 0, length);

	sim_run(sim);
	assert_succeeds(sim->a->ep->send_cq, id);
}

static void disabled_sender_forgets_its_rate_and_ignores_cnps(void **state)
{
	struct sim *sim = *state;

	assert_int_equal(cnp_after(sim, 0), LINE_MBPS / 2);
	SET(sim->a, p.enable = 0);
	assert_int_equal(mbps(sim), 0);
	assert_int_equal(cnp_after(sim, 100), 0);
	assert_counters(sim->a, "rp_cnp_handled=1 rp_cnp_ignored=1");
}

static void disabled_receiver_counts_marks_and_sends_no_cnp(void **state)
{
	struct sim *sim = *state;

	SET(sim->b, p.enable = 0);
	sim->b->port.marking = true;
	write_once(sim, 8);
	assert_counters(sim->b, "rx_write_requests=1 np_ecn_marked_roce_packets=1");
}

static void first_cut_follows_its_parameters(void **state)
{
	struct sim *sim = *state;

	SET(sim->a, p.rp_initial_alpha_value = 512);
	assert_int_equal(cnp_after(sim, 0), 75000);
	sim_reconnect(sim);
	SET(sim->a, p.rp_gd = 13);
	assert_int_equal(cnp_after(sim, 0), 87500);
	sim_reconnect(sim);
	SET(sim->a, p.rp_min_dec_fac = 90);
	assert_int_equal(cnp_after(sim, 0), 90000);
	sim_reconnect(sim);
	SET(sim->a, p.rp_min_rate = 60000);
	assert_int_equal(cnp_after(sim, 0), 60000);
	sim_reconnect(sim);
	SET(sim->a, p.rp_rate_to_set_on_first_cnp = 1234, p.rp_time_reset = NEVER_US);
	assert_int_equal(cnp_after(sim, 0), 1234);
	assert_int_equal(cnp_after(sim, 40), 617);
}

static void cuts_keep_their_distance(void **state)
{
	struct sim *sim = *state;

	SET(sim->a, p.rp_rate_reduce_monitor_period = 200, p.rp_time_reset = NEVER_US);
	assert_int_equal(cnp_after(sim, 0), 50000);
	assert_int_equal(cnp_after(sim, 199), 50000);
	assert_int_equal(cnp_after(sim, 1), 25000);
}

static void increases_follow_their_period_threshold_and_steps(void **state)
{
	struct sim *sim = *state;

	SET(sim->a, p.rp_rate_to_set_on_first_cnp = 1000, p.rp_time_reset = 300, p.rp_threshold = 2,
	    p.rp_ai_rate = 100, p.rp_hai_rate = 5000);
	assert_int_equal(cnp_after(sim, 0), 1000);
	assert_int_equal(wait_for(sim, 3 * 300 - 1), 1000);
	assert_int_equal(wait_for(sim, 1), 1050);
	/* After 32 steps the target is 4200, and the rate has come to follow it by one step. */
	assert_int_equal(wait_for(sim, 31 * UINT64_C(300)), 4100);
	assert_int_equal(wait_for(sim, 300), (4100 + 4200 + 5000) / 2);
}

static void sent_bytes_bring_increases_too(void **state)
{
	struct sim *sim = *state;

	SET(sim->a, p.rp_time_reset = NEVER_US, p.rp_byte_reset = 10000, p.rp_threshold = 31);
	assert_int_equal(cnp_after(sim, 0), 50000);
	write_once(sim, 9 * SIM_MTU);
	assert_int_equal(mbps(sim), 50000);
	write_once(sim, SIM_MTU);
	assert_int_equal(mbps(sim), 75000);
}

static void pacing_stops_at_the_highest_rate(void **state)
{
	struct sim *sim = *state;

	SET(sim->a, p.rp_max_rate = 8000, p.rp_time_reset = 100, p.rp_ai_rate = 1000);
	assert_int_equal(cnp_after(sim, 0), 4000);
	assert_int_equal(wait_for(sim, 100), 6500);
	assert_int_equal(wait_for(sim, 100), 0);
}

/* The second cut leaves 25 Gb/s, or 37.5 after an increase. The next goes halfway to the target. */
static void clamps_decide_whether_a_cut_lowers_the_target(void **state)
{
	static const struct {
		uint32_t clamp, after_timed_increase, us_between, mbps;
	} cases[] = {
		{1, 0, 50, (25000 + 50000) / 2},   {0, 0, 50, (25000 + 100000) / 2},
		{0, 1, 50, (25000 + 100000) / 2},  {0, 1, 100, (37500 + 75000) / 2},
		{0, 0, 100, (37500 + 100000) / 2},
	};
	struct sim *sim = *state;

	FOR_EACH (one, cases) {
		sim_reconnect(sim);
		SET(sim->a, p.rp_clamp_tgt_rate = one->clamp,
		    p.rp_clamp_tgt_rate_ati = one->after_timed_increase, p.rp_time_reset = 100,
		    p.rp_threshold = 31);
		cnp_after(sim, 0);
		cnp_after(sim, one->us_between);
		assert_int_equal(wait_for(sim, 100), one->mbps);
	}
}

static void alpha_decays_by_its_gain_in_each_of_its_periods(void **state)
{
	struct sim *sim = *state;

	SET(sim->a, p.rp_dce_tcp_g = 512, p.rp_dce_tcp_rtt = 20, p.rp_time_reset = NEVER_US);
	assert_int_equal(cnp_after(sim, 0), 50000);
	/* Three periods without a CNP follow the one with the cut, so alpha is 1/8. */
	assert_int_equal(cnp_after(sim, 80), 50000 * 15 / 16);
}

static void cnps_have_their_interval_and_dscp(void **state)
{
	struct sim *sim = *state;
	unsigned int cnps = 0;

	SET(sim->b, p.np_min_time_between_cnps = 250, p.np_cnp_dscp = 46);
	sim->b->port.marking = true;
	for (unsigned int i = 0; i < 10; i++) {
		write_once(sim, 8);
		sim_advance(sim, 100 * US);
	}
	for (unsigned int i = 0; i < sim->b_to_a->count; i++) {
		const struct sim_packet *packet = &sim->b_to_a->log[i]->packet;

		cnps += packet->opcode == CNP;
		assert_int_equal(packet->traffic_class >> 2, packet->opcode == CNP ? 46 : 0);
	}
	assert_int_equal(cnps, 4);
}

TOPIC("cc_params", sim_test(disabled_sender_forgets_its_rate_and_ignores_cnps),
      sim_test(disabled_receiver_counts_marks_and_sends_no_cnp),
      sim_test(first_cut_follows_its_parameters), sim_test(cuts_keep_their_distance),
      sim_test(increases_follow_their_period_threshold_and_steps),
      sim_test(sent_bytes_bring_increases_too), sim_test(pacing_stops_at_the_highest_rate),
      sim_test(clamps_decide_whether_a_cut_lowers_the_target),
      sim_test(alpha_decays_by_its_gain_in_each_of_its_periods),
      sim_test(cnps_have_their_interval_and_dscp))
