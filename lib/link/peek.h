/* SPDX-License-Identifier: BSD-3-Clause */
/* Looks into a frame that nobody has checked yet, in order to steer it. */
#pragma once

#include <rte_udp.h>

#include "uroce_link.h"
#include "wire/packet.h"

/* What follows the Ethernet header and any VLAN tag. The frame must have an Ethernet header. */
static inline const uint8_t *frame_peek_network_header(const struct uroce_frame *frame)
{
	const struct rte_ether_hdr *ether = (const struct rte_ether_hdr *)frame->data;
	bool is_tagged = ether->ether_type == RTE_BE16(RTE_ETHER_TYPE_VLAN);

	return (const uint8_t *)(ether + 1) + (is_tagged ? sizeof(struct rte_vlan_hdr) : 0);
}

/* A frame's BTH, before any check; NULL if the frame does not look like RoCE. */
static inline const struct bth *frame_peek_bth(const struct uroce_frame *frame)
{
	const struct rte_udp_hdr *udp;
	const uint8_t *ip;
	rte_be16_t type;

	if (unlikely(frame->length < RTE_ETHER_HDR_LEN + PACKET_MIN_LENGTH(IPV4_LENGTH)))
		return NULL;
	ip = frame_peek_network_header(frame);
	/* With or without a VLAN tag, the EtherType lies just before the IP header. */
	type = ((const rte_be16_t *)ip)[-1];
	udp = (const struct rte_udp_hdr *)(ip + ip_header_length(ip));
	if (unlikely(type != (ip_is_v6(ip) ? RTE_BE16(RTE_ETHER_TYPE_IPV6)
					   : RTE_BE16(RTE_ETHER_TYPE_IPV4))))
		return NULL;
	if (unlikely((const uint8_t *)(udp + 1) + sizeof(struct bth) > frame->data + frame->length))
		return NULL;
	if (unlikely(ip_protocol(ip) != IPPROTO_UDP || udp->dst_port != RTE_BE16(ROCE_UDP_PORT)))
		return NULL;
	return (const struct bth *)(udp + 1);
}

/* What links steer an XRC request by: its QPN, but with the process or engine of its SRQ. */
static inline uint32_t xrc_steering_qpn(uint32_t qpn, uint32_t srqn)
{
	uint32_t low_bits = (1U << UROCE_PROC_SLOT_SHIFT) - 1;

	if (srqn >> UROCE_PROC_SLOT_SHIFT > UROCE_MAX_PROC_SLOT)
		return qpn;
	return (srqn & ~low_bits) | (qpn & low_bits);
}

/* The QPN by which to steer a packet that ends at `end`. */
static inline uint32_t bth_steering_qpn(const struct bth *bth, const uint8_t *end)
{
	if (likely(!(opcode_table[bth->opcode].flags & OPF_XRCETH)) ||
	    (const uint8_t *)(bth + 1) + sizeof(struct xrceth) > end)
		return bth_dest_qp(bth);
	return xrc_steering_qpn(bth_dest_qp(bth), bth_xrc_srq(bth));
}

/* The same for a frame, or 0. */
static inline uint32_t frame_peek_qpn(const struct uroce_frame *frame)
{
	const struct bth *bth = frame_peek_bth(frame);

	return bth != NULL ? bth_steering_qpn(bth, frame->data + frame->length) : 0;
}
