/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The way of a received frame:
 *
 *   steer.c    rx_poll takes a burst from the link. Frames for another engine's QPs go to that
 *              engine's inbox, unchecked.
 *   deliver.c  rx_deliver has each frame checked, and gives each valid packet to its receiver:
 *                a user's QP  transport_receive
 *                QP1          gsi_receive, and cm_receive at the end of the burst
 *                a group      rx_multicast, in multicast.c
 *              Then it releases the frames to the link.
 *   check.c    rx_check_frame checks Ethernet, IP, UDP, the BTH and the ICRC, and answers ARP and
 *              ICMP. A frame whose headers are in the header cache skips most of that.
 *
 * Every frame is counted once: as received, or under the name of its drop.
 */
#pragma once

#include "device/engine.h"

/* Returns the number of frames that it delivered or passed to other engines. */
unsigned int rx_poll(struct uroce_engine *engine);
/* Checks, delivers and releases frames that belong to this engine. */
void rx_deliver(struct uroce_engine *engine, struct uroce_frame *frames, unsigned int count);

/*
 * Returns true if the frame is a valid RoCE packet, which is then parsed into `packet` and entered
 * in the header cache. Any other frame has been handled and counted.
 */
bool rx_check_frame(struct uroce_engine *engine, const struct uroce_frame *frame,
		    struct packet *packet);
/* Counts the drop of a packet for UDP port 4791, under `drop` and for the group iw_stats. */
__attribute__((cold)) void rx_count_roce_drop(struct engine_port *port, const uint8_t *ip,
					      uint32_t length, enum counter drop);

/* Sets frame->data to NULL if it passes the frame to another engine, which then releases it. */
void rx_multicast(struct uroce_engine *engine, const struct packet *packet,
		  struct uroce_frame *frame);

/* A packet goes to the multicast QPN if and only if it goes to a multicast address. */
static inline enum counter rx_check_destination(const struct packet *packet)
{
	bool to_multicast_qpn = bth_dest_qp(packet->bth) == QPN_MULTICAST;

	if (likely(to_multicast_qpn == ip_is_multicast(packet->ip)))
		return CNT_NONE;
	return to_multicast_qpn ? DROP_UNKNOWN_QP : DROP_NOT_OURS;
}
