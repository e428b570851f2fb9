/* SPDX-License-Identifier: BSD-3-Clause */
/* Senders on a switch that marks nothing, and drops: when its queue is full, or at random. */
#include "incast.h"
#include "sim.h"

/* A sender whose first packets are all lost waits for its ACK timeout, of 67 ms. */
#define SETTLING_MS 150
#define MEASURED_MB 120
#define JITTER_PACKETS 2

static const enum uroce_wr_opcode opcodes[] = {UROCE_WR_WRITE, UROCE_WR_READ};

/* Unless `is_selective`, the responders are standard peers, and so the requesters go back N. */
static struct incast_result measure(struct fabric settings, enum uroce_wr_opcode opcode,
				    unsigned int senders, bool is_selective)
{
	struct incast_result result;
	struct incast *incast;

	for (unsigned int i = 0; i < FABRIC_HOSTS; i++)
		settings.may_drop[i] = is_selective || (i == SENDERS) == (opcode == UROCE_WR_READ);
	/* Senders that are in step would always find a full queue's free places in one order. */
	settings.jitter_ns = JITTER_PACKETS * INCAST_MTU * 8000 / settings.mbps;
	incast = incast_open(&settings, opcode);
	incast_set_flows(incast, senders);
	incast_run(incast, senders == 1 ? 4 : SETTLING_MS * settings.mbps / 8000);
	result = incast_run(incast, MEASURED_MB);
	incast_close(incast);
	runner_case("%s at %u Mb/s, queue of %u kB", opcode == UROCE_WR_READ ? "reads" : "writes",
		    settings.mbps, settings.buffer / 1000);
	print_message("%s, %2u Gb/s, %4u kB: goodput %.1f%%, resent %.1f%%, spread %.0f%%\n",
		      opcode == UROCE_WR_READ ? " reads" : "writes", settings.mbps / 1000,
		      settings.buffer / 1000, result.goodput * 100, result.resent * 100,
		      result.spread * 100);
	return result;
}

static const struct fabric ports[] = {
	{.mbps = 1000, .buffer = 128000},
	{.mbps = 10000, .buffer = 128000},
	{.mbps = 10000, .buffer = 512000},
};

static void eight_senders_fill_the_port_and_resend_little(void **state)
{
	FOR_EACH (opcode, opcodes)
		FOR_EACH (port, ports) {
			struct incast_result result = measure(*port, *opcode, SENDERS, true);

			assert_true(result.goodput >= 0.9);
			assert_true(result.resent < 0.05);
			assert_true(result.spread < 10);
		}
}

static void eight_senders_back_off_from_standard_peers_too(void **state)
{
	FOR_EACH (opcode, opcodes)
		FOR_EACH (port, ports) {
			struct incast_result result = measure(*port, *opcode, SENDERS, false);

			assert_true(result.goodput >= 0.75);
			assert_true(result.resent < 0.4);
		}
}

static void one_percent_of_loss_leaves_nine_tenths(void **state)
{
	FOR_EACH (opcode, opcodes)
		FOR_EACH (port, ports) {
			struct fabric lossy = *port;
			double clean = measure(*port, *opcode, 1, true).goodput;

			lossy.loss_ppm = 10000;
			assert_true(clean >= 0.95);
			assert_true(measure(lossy, *opcode, 1, true).goodput >= 0.9 * clean);
		}
}

TOPIC("drop_tail", cmocka_unit_test(eight_senders_fill_the_port_and_resend_little),
      cmocka_unit_test(eight_senders_back_off_from_standard_peers_too),
      cmocka_unit_test(one_percent_of_loss_leaves_nine_tenths))
