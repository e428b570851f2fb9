/* SPDX-License-Identifier: BSD-3-Clause */
/* A received RoCE packet, parsed in place. */
#pragma once

#include <stdbool.h>

#include <rte_ether.h>
#include <rte_ip.h>

#include "wire/opcode.h"
#include "wire/psn.h"
#include "wire/roce.h"

#define PACKET_MIN_LENGTH(ip_length) ((ip_length) + UDP_LENGTH + sizeof(struct bth) + ICRC_LENGTH)

struct packet {
	const struct rte_ether_hdr *ether;
	const uint8_t *ip;
	const struct bth *bth;
	const uint8_t *payload;
	uint32_t payload_length; /* without the padding */
	uint32_t length;	 /* from the IP header through the ICRC */
	uint32_t flags;		 /* enum opcode_flags */
};

/* Returns false if the transport headers are malformed. The caller has checked IP and UDP. */
static inline bool packet_parse(struct packet *packet, const uint8_t *ip, uint32_t length)
{
	uint32_t ip_length = ip_header_length(ip);
	const struct bth *bth = (const struct bth *)(ip + ip_length + UDP_LENGTH);
	const struct opcode_info *info;
	int32_t payload_length;

	if (length < PACKET_MIN_LENGTH(ip_length) || length % 4 != 0)
		return false;
	info = &opcode_table[bth->opcode];
	if (info->header_length == 0 || (bth->flags & BTH_VERSION_MASK) != 0)
		return false;
	payload_length = (int32_t)(length - ip_length - UDP_LENGTH - info->header_length -
				   bth_pad(bth) - ICRC_LENGTH);
	if (payload_length < 0 || (payload_length > 0 && !(info->flags & OPF_PAYLOAD)))
		return false;
	packet->ip = ip;
	packet->bth = bth;
	packet->payload = (const uint8_t *)bth + info->header_length;
	packet->payload_length = payload_length;
	packet->length = length;
	packet->flags = info->flags;
	return true;
}

static inline enum operation packet_operation(const struct packet *packet)
{
	return packet->flags & OPF_OPERATION_MASK;
}

/* For this and the accessors below, the packet's flags must show that it has the header. */
static inline const void *packet_extension(const struct packet *packet, enum extension extension)
{
	return (const uint8_t *)packet->bth + opcode_table[packet->bth->opcode].offsets[extension];
}

static inline const struct deth *packet_deth(const struct packet *packet)
{
	return packet_extension(packet, EXT_DETH);
}

static inline uint32_t packet_srqn(const struct packet *packet)
{
	return bth_xrc_srq(packet->bth);
}

static inline const struct feth *packet_feth(const struct packet *packet)
{
	return packet_extension(packet, EXT_FETH);
}

static inline const struct reth *packet_reth(const struct packet *packet)
{
	return packet_extension(packet, EXT_RETH);
}

static inline const struct atomic_eth *packet_atomic_eth(const struct packet *packet)
{
	return packet_extension(packet, EXT_ATOMIC_ETH);
}

static inline const struct aeth *packet_aeth(const struct packet *packet)
{
	return packet_extension(packet, EXT_AETH);
}

static inline const struct atomic_ack_eth *packet_atomic_ack_eth(const struct packet *packet)
{
	return packet_extension(packet, EXT_ATOMIC_ACK_ETH);
}

/* The ImmDt and the IETH come last, so these two need no look-up. Both return host order. */
static inline uint32_t packet_imm(const struct packet *packet)
{
	return rte_be_to_cpu_32(((const struct immdt *)packet->payload - 1)->value);
}

static inline uint32_t packet_invalidate_key(const struct packet *packet)
{
	return rte_be_to_cpu_32(((const struct ieth *)packet->payload - 1)->key);
}

/* The packet's PSN, extended to the 32-bit number that is nearest to `near`. */
static inline uint32_t packet_psn(const struct packet *packet, uint32_t near)
{
	return psn_extend(rte_be_to_cpu_32(packet->bth->psn), near);
}

/* BTH_SELECTIVE and BTH_REPLAY_MASK. */
static inline uint8_t packet_reserved_bits(const struct packet *packet)
{
	return (rte_be_to_cpu_32(packet->bth->psn) & ~BTH_ACK_REQUEST) >> BTH_RESERVED_SHIFT;
}

static inline bool packet_wants_ack(const struct packet *packet)
{
	return (packet->bth->psn & RTE_BE32(BTH_ACK_REQUEST)) != 0;
}
