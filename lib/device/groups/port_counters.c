/* SPDX-License-Identifier: BSD-3-Clause */
/* The group `counters`: InfiniBand's port counters, which monitoring tools read. */
#include "device/groups/groups.h"

#define BYTES_PER_DATA_UNIT 4

/* The derived values. */
enum {
	XMIT_DATA = CNT_SLOTS,
	RCV_DATA,
	RCV_ERRORS,
	END_OF_DERIVED,
};

_Static_assert(END_OF_DERIVED <= SLOTS_WITH_DERIVED, "the derived values have room");

static const struct uroce_stat_desc descs[] = {
	DESC("port_xmit_data", XMIT_DATA, "4 bytes", "sent_bytes, in units of 4 bytes"),
	DESC("port_rcv_data", RCV_DATA, "4 bytes", "rcvd_bytes, in units of 4 bytes"),
	PACKETS("port_xmit_packets", CNT_SENT_PKTS, "RoCE packets sent"),
	PACKETS("port_rcv_packets", CNT_RCVD_PKTS, "RoCE packets received"),
	PACKETS("port_rcv_errors", RCV_ERRORS,
		"Frames that were malformed, or had a wrong ICRC or UDP checksum"),
	PACKETS("port_xmit_discards", CNT_SEND_ERR, "Frames that the link refused for good"),
	DESC("port_xmit_wait", CNT_XMIT_WAIT, "polls",
	     "Polls in which a DPDK port did not take all that was to be sent"),
	EVENTS("link_downed", CNT_LINK_DOWNED, "Times that the link went down"),
	PACKETS("unicast_xmit_packets", CNT_UNICAST_SENT, "RoCE packets sent to one host"),
	PACKETS("unicast_rcv_packets", CNT_UNICAST_RCVD,
		"RoCE packets received for this host alone"),
	PACKETS("multicast_xmit_packets", CNT_MULTICAST_SENT, "RoCE packets sent to a group"),
	PACKETS("multicast_rcv_packets", CNT_MULTICAST_RCVD, "RoCE packets received for a group"),
};

static void derive_values(uint64_t slots[SLOTS_WITH_DERIVED])
{
	slots[XMIT_DATA] = slots[CNT_SENT_BYTES] / BYTES_PER_DATA_UNIT;
	slots[RCV_DATA] = slots[CNT_RCVD_BYTES] / BYTES_PER_DATA_UNIT;
	slots[RCV_ERRORS] =
		slots[DROP_MALFORMED] + slots[DROP_BAD_ICRC] + slots[DROP_BAD_UDP_CHECKSUM];
}

const struct slab_group port_counters_group = {"counters", descs, RTE_DIM(descs), derive_values};
