/* SPDX-License-Identifier: BSD-3-Clause */
/* Marks a frame as a congested switch does. */
#pragma once

#include "link/peek.h"

/*
 * Sets ECN's Congestion Experienced. Returns false, and changes nothing, unless the frame is RoCE,
 * ECN-capable and not marked yet.
 */
static inline bool frame_mark_congested(const struct uroce_frame *frame)
{
	struct rte_ipv4_hdr *ipv4;
	unsigned int ecn;
	uint32_t sum;
	uint8_t *ip;

	if (frame_peek_bth(frame) == NULL)
		return false;
	ip = (uint8_t *)frame_peek_network_header(frame);
	ipv4 = (struct rte_ipv4_hdr *)ip;
	ecn = ip_traffic_class(ip) & ECN_MASK;
	if (ecn == 0 || ecn == ECN_CONGESTED)
		return false;
	if (ip_is_v6(ip)) {
		/* IPv6's traffic class ends in the high half of the second byte. */
		ip[1] |= ECN_CONGESTED << 4;
		return true;
	}
	/* The checksum is updated as in RFC 1624, so that a wrong one stays wrong. */
	sum = (uint16_t)~rte_be_to_cpu_16(ipv4->hdr_checksum) + ECN_CONGESTED - ecn;
	ipv4->hdr_checksum = rte_cpu_to_be_16((uint16_t)~(sum + (sum >> 16)));
	ipv4->type_of_service |= ECN_CONGESTED;
	return true;
}
