/* SPDX-License-Identifier: BSD-3-Clause */
/* The group counters: InfiniBand's port counters, which monitoring tools read. */
#include "device/groups/groups.h"

enum {
	XMIT_DATA,
	RCV_DATA,
	XMIT_PACKETS,
	RCV_PACKETS,
	RCV_ERRORS,
	XMIT_DISCARDS,
	XMIT_WAIT,
	LINK_DOWNED,
	UNICAST_XMIT,
	UNICAST_RCV,
	MULTICAST_XMIT,
	MULTICAST_RCV,
};

static const struct uroce_stat_desc descs[] = {
	{"port_xmit_data", 0, XMIT_DATA, "4 bytes", "sent_bytes, in units of 4 bytes"},
	{"port_rcv_data", 0, RCV_DATA, "4 bytes", "rcvd_bytes, in units of 4 bytes"},
	PACKETS("port_xmit_packets", XMIT_PACKETS, "RoCE packets sent"),
	PACKETS("port_rcv_packets", RCV_PACKETS, "RoCE packets received"),
	PACKETS("port_rcv_errors", RCV_ERRORS,
		"Frames that were malformed, or had a wrong ICRC or UDP checksum"),
	PACKETS("port_xmit_discards", XMIT_DISCARDS, "Frames that the link refused for good"),
	{"port_xmit_wait", 0, XMIT_WAIT, "polls",
	 "Polls in which the link did not take all that was to be sent"},
	EVENTS("link_downed", LINK_DOWNED, "Times that the link went down"),
	PACKETS("unicast_xmit_packets", UNICAST_XMIT, "RoCE packets sent to one host"),
	PACKETS("unicast_rcv_packets", UNICAST_RCV, "RoCE packets received for this host alone"),
	PACKETS("multicast_xmit_packets", MULTICAST_XMIT, "RoCE packets sent to a group"),
	PACKETS("multicast_rcv_packets", MULTICAST_RCV, "RoCE packets received for a group"),
};

static void derive(const uint64_t *slots, uint64_t *quantities)
{
	quantities[XMIT_DATA] = slots[CNT_SENT_BYTES] / 4;
	quantities[RCV_DATA] = slots[CNT_RCVD_BYTES] / 4;
	quantities[XMIT_PACKETS] = slots[CNT_SENT_PKTS];
	quantities[RCV_PACKETS] = slots[CNT_RCVD_PKTS];
	quantities[RCV_ERRORS] =
		slots[DROP_MALFORMED] + slots[DROP_BAD_ICRC] + slots[DROP_BAD_UDP_CHECKSUM];
	quantities[XMIT_DISCARDS] = slots[CNT_SEND_ERR];
	quantities[XMIT_WAIT] = slots[CNT_XMIT_WAIT];
	quantities[UNICAST_XMIT] = slots[CNT_UNICAST_SENT];
	quantities[UNICAST_RCV] = slots[CNT_UNICAST_RCVD];
	quantities[MULTICAST_XMIT] = slots[CNT_MULTICAST_SENT];
	quantities[MULTICAST_RCV] = slots[CNT_MULTICAST_RCVD];
	quantities[LINK_DOWNED] = slots[CNT_LINK_DOWNED];
}

const struct slab_group port_counters_group = {"counters", descs, RTE_DIM(descs), derive};
