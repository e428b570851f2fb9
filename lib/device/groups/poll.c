/* SPDX-License-Identifier: BSD-3-Clause */
/* The group poll: how the engines spend their time. */
#include "device/groups/groups.h"

enum {
	BUSY_CYCLES,
	IDLE_CYCLES,
	POLLS,
	EMPTY_POLLS,
	HANDOFF_PKTS,
	SLEEPS,
};

static const struct uroce_stat_desc descs[] = {
	{"busy_cycles", 0, BUSY_CYCLES, "cycles",
	 "Time from each poll that did something to the next poll"},
	{"idle_cycles", 0, IDLE_CYCLES, "cycles",
	 "Time from each empty poll to the next poll, asleep or not"},
	{"polls", 0, POLLS, "polls", "Steps of the poll loop"},
	{"empty_polls", 0, EMPTY_POLLS, "polls", "Steps that found nothing to do"},
	PACKETS("handoff_pkts", HANDOFF_PKTS,
		"Frames that arrived on one lcore and were passed to another"),
	EVENTS("sleeps", SLEEPS, "Times that an idle lcore went to sleep"),
};

static void derive(const uint64_t *slots, uint64_t *quantities)
{
	quantities[BUSY_CYCLES] = slots[CNT_BUSY_CYCLES];
	quantities[IDLE_CYCLES] = slots[CNT_IDLE_CYCLES];
	quantities[POLLS] = slots[CNT_BUSY_POLLS] + slots[CNT_EMPTY_POLLS];
	quantities[EMPTY_POLLS] = slots[CNT_EMPTY_POLLS];
	quantities[HANDOFF_PKTS] = slots[CNT_HANDOFF_PKTS];
	quantities[SLEEPS] = slots[CNT_SLEEPS];
}

const struct slab_group poll_group = {"poll", descs, RTE_DIM(descs), derive};
