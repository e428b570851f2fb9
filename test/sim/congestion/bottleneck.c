/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Eight senders into one port that marks. BOTTLENECK_SEEDS=N repeats each case with N seeds, and
 * BOTTLENECK_SERIES=FILE keeps the rates and the queue of `senders_come_and_go` at 10 Gb/s.
 */
#include "incast.h"
#include "sim.h"
#include "uroce_limits.h"
#include "uroce_times.h"

#define ALL_WINDOWS (SENDERS * MAX_WINDOW * INCAST_MTU)
#define QUEUE_BOUND (BOTTLENECK_DEFAULT_ECN_MAX * 3 / 2)
#define PLOTTED_MBPS 10000

static const struct rate_case {
	uint32_t mbps;
	/* At 100 Gb/s, senders that start at line rate fill their windows before a CNP is back. */
	uint32_t buffer;
	unsigned int settling_mb, measured_mb;
} rate_cases[] = {
	{1000, ALL_WINDOWS * 3 / 4, 100, 400},
	{10000, ALL_WINDOWS * 3 / 4, 100, 400},
	{100000, ALL_WINDOWS * 3 / 2, 200, 1600},
};

static unsigned int seed_count(void)
{
	return strtoul(getenv("BOTTLENECK_SEEDS") ?: "1", NULL, 10);
}

static struct incast *open_case(const struct rate_case *rate_case, enum uroce_wr_opcode opcode,
				uint64_t seed, uint32_t buffer)
{
	struct fabric settings = {.mbps = rate_case->mbps, .buffer = buffer, .marks = true};

	runner_case("%u Mb/s, seed %u", rate_case->mbps, (unsigned int)seed);
	settings.seed = seed << 32 | rate_case->mbps | opcode;
	return incast_open(&settings, opcode);
}

static void assert_fair_and_busy(struct incast *incast, const struct rate_case *rate_case)
{
	uint32_t peak = incast_run(incast, rate_case->settling_mb).longest_queue;
	struct incast_result result = incast_run(incast, rate_case->measured_mb);

	print_message("%3u Gb/s: use %.1f%%, spread %.1f%%, queue %u kB, at most %u, %u at first\n",
		      rate_case->mbps / 1000, result.use * 100, result.spread * 100,
		      result.mean_queue / 1000, result.longest_queue / 1000, peak / 1000);
	assert_true(result.use >= 0.95);
	assert_true(result.spread <= 0.1);
	assert_in_range(result.longest_queue, BOTTLENECK_DEFAULT_ECN_MIN, QUEUE_BOUND);
}

static void start_together(enum uroce_wr_opcode opcode, uint32_t cnp_interval_ns)
{
	struct cc_params params = cc_default_params;

	params.np_min_time_between_cnps = cnp_interval_ns / NS_PER_US;
	FOR_EACH (rate_case, rate_cases)
		for (unsigned int seed = 0; seed < seed_count(); seed++) {
			struct incast *incast =
				open_case(rate_case, opcode, seed, rate_case->buffer);

			incast_set_cc(incast, &params);
			incast_set_flows(incast, SENDERS);
			assert_fair_and_busy(incast, rate_case);
			incast_close(incast);
		}
}

static void writes_share_the_port(void **state)
{
	start_together(UROCE_WR_WRITE, CNP_INTERVAL_NS);
}

static void read_responses_share_the_port(void **state)
{
	start_together(UROCE_WR_READ, CNP_INTERVAL_NS);
}

static void writes_share_the_port_with_the_cnps_of_a_connectx(void **state)
{
	start_together(UROCE_WR_WRITE, 4 * NS_PER_US);
}

static void add_and_remove_senders(struct incast *incast, const struct rate_case *rate_case)
{
	for (unsigned int count = 1; count < SENDERS; count++) {
		incast_set_flows(incast, count);
		incast_run(incast, 30);
	}
	incast_set_flows(incast, SENDERS);
	assert_fair_and_busy(incast, rate_case);
	for (unsigned int count = SENDERS / 2; count > 0; count /= 2) {
		struct incast_result result;

		incast_set_flows(incast, count);
		incast_run(incast, rate_case->settling_mb / 4);
		result = incast_run(incast, rate_case->settling_mb);
		assert_true(result.use >= 0.9);
		assert_true(result.longest_queue <= QUEUE_BOUND);
	}
}

static void senders_come_and_go(void **state)
{
	const char *path = getenv("BOTTLENECK_SERIES");

	FOR_EACH (rate_case, rate_cases)
		for (unsigned int seed = 0; seed < seed_count(); seed++) {
			struct incast *incast =
				open_case(rate_case, UROCE_WR_WRITE, seed + 1000, ALL_WINDOWS / 2);

			if (path != NULL && rate_case->mbps == PLOTTED_MBPS && seed == 0)
				incast_record(incast, path);
			add_and_remove_senders(incast, rate_case);
			incast_close(incast);
		}
}

/* The control case: it shows that the marks are what keeps the queue short. */
static void without_marks_the_windows_fill_the_queue(void **state)
{
	struct incast *incast = incast_open(
		&(struct fabric){.mbps = 10000, .buffer = 2 * ALL_WINDOWS}, UROCE_WR_WRITE);

	incast_set_flows(incast, SENDERS);
	assert_true(incast_run(incast, 20).mean_queue > ALL_WINDOWS * 9 / 10);
	incast_close(incast);
}

/* Five senders with fast links, and a receiver that has the bottleneck, as its users set it. */
static struct incast *open_five_flows(uint32_t mbps, enum uroce_wr_opcode opcode, uint64_t seed)
{
	struct fabric settings = {
		.mbps = mbps, .buffer = BOTTLENECK_DEFAULT, .fast_mbps = 25000, .seed = seed};

	runner_case("%u Mb/s, seed %u", mbps, (unsigned int)seed);
	memset(settings.may_drop, true, sizeof(settings.may_drop));
	return incast_open(&settings, opcode);
}

static void five_flows_share_a_devices_bottleneck(void **state)
{
	static const uint32_t rates[] = {100, 1000, 5000};

	FOR_EACH (mbps, rates)
		for (unsigned int seed = 0; seed < seed_count(); seed++) {
			struct incast *incast = open_five_flows(*mbps, UROCE_WR_WRITE, seed);
			const struct incast_node *receiver = &incast->nodes[SENDERS];
			struct incast_result result;
			uint64_t early_drops;

			incast_set_flows(incast, 5);
			/* At these rates DCQCN's period is at least 2 ms, whatever passes in it. */
			incast_run(incast, 20 + *mbps / 25);
			early_drops = incast_counter(receiver, "drop_bottleneck");
			result = incast_run(incast, 100 + *mbps / 5);
			print_message("%4u Mb/s: goodput %.1f%%, spread %.1f%%, queue %u kB\n",
				      *mbps, result.goodput * 100, result.goodput_spread * 100,
				      result.mean_queue / 1000);
			assert_true(result.goodput >= 0.9);
			assert_true(result.goodput_spread <= 0.2);
			assert_in_range(result.mean_queue, BOTTLENECK_DEFAULT_ECN_MIN, QUEUE_BOUND);
			assert_int_equal(incast_counter(receiver, "drop_bottleneck"), early_drops);
			incast_close(incast);
		}
}

static void without_dcqcn_the_queue_fills_and_drops(void **state)
{
	struct incast *incast = open_five_flows(1000, UROCE_WR_WRITE, 0);
	const struct incast_node *receiver = &incast->nodes[SENDERS];
	struct cc_params params = cc_default_params;
	uint64_t early_drops;

	params.enable = 0;
	incast_set_cc(incast, &params);
	incast_set_flows(incast, 5);
	incast_run(incast, 20);
	early_drops = incast_counter(receiver, "drop_bottleneck");
	assert_true(incast_run(incast, 20).mean_queue > BOTTLENECK_DEFAULT_QUEUE * 8 / 10);
	assert_true(incast_counter(receiver, "drop_bottleneck") > early_drops + 100);
	assert_int_equal(incast_counter(receiver, "np_cnp_sent"), 0);
	incast_close(incast);
}

TOPIC("bottleneck", cmocka_unit_test(writes_share_the_port),
      cmocka_unit_test(read_responses_share_the_port),
      cmocka_unit_test(writes_share_the_port_with_the_cnps_of_a_connectx),
      cmocka_unit_test(senders_come_and_go),
      cmocka_unit_test(five_flows_share_a_devices_bottleneck),
      cmocka_unit_test(without_dcqcn_the_queue_fills_and_drops),
      cmocka_unit_test(without_marks_the_windows_fill_the_queue))
