/* SPDX-License-Identifier: BSD-3-Clause */
/* The group poll: how the engines spend their time. */
#include "device/groups/groups.h"

/* The derived values. */
enum {
	POLLS = CNT_SLOTS,
	END_OF_DERIVED,
};

_Static_assert(END_OF_DERIVED <= SLOTS_WITH_DERIVED, "the derived values have room");

static const struct uroce_stat_desc descs[] = {
	DESC("busy_cycles", CNT_BUSY_CYCLES, "cycles",
	     "Time from each poll that did something to the next poll"),
	DESC("idle_cycles", CNT_IDLE_CYCLES, "cycles",
	     "Time from each empty poll to the next poll, asleep or not"),
	DESC("polls", POLLS, "polls", "Steps of the poll loop"),
	DESC("empty_polls", CNT_EMPTY_POLLS, "polls", "Steps that found nothing to do"),
	PACKETS("handoff_pkts", CNT_HANDOFF_PKTS,
		"Frames that arrived on one lcore or process, and were passed to another"),
	EVENTS("sleeps", CNT_SLEEPS, "Times that an idle lcore went to sleep"),
	PACKETS("direct_pkts", CNT_DIRECT_PKTS,
		"Packets of writes and reads that a local sender executed in its peer's memory"),
	PACKETS("uplink_sent_pkts", CNT_UPLINK_SENT_PKTS,
		"Frames that a device of uroce-run --net sent to other hosts"),
	PACKETS("uplink_rcvd_pkts", CNT_UPLINK_RCVD_PKTS,
		"Frames that came to such a device from other hosts, dropped ones too"),
};

static void derive_values(uint64_t slots[SLOTS_WITH_DERIVED])
{
	slots[POLLS] = slots[CNT_BUSY_POLLS] + slots[CNT_EMPTY_POLLS];
}

const struct slab_group poll_group = {"poll", descs, RTE_DIM(descs), derive_values};
