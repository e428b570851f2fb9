/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Frames in a row mostly have the same headers, from Ethernet up to the BTH's QP number. What the
 * checks and the parser made of those bytes once, they would make of them again.
 */
#pragma once

#include "uroce_link.h"
#include "wire/icrc.h"
#include "wire/packet.h"

#define PRECEDENT_BITS 6
#define PRECEDENTS (1 << PRECEDENT_BITS)
#define SHORTEST_HEADERS (RTE_ETHER_HDR_LEN + ICRC_PREFIX(IPV4_LENGTH))
#define LONGEST_HEADERS (RTE_ETHER_HDR_LEN + RTE_VLAN_HLEN + ICRC_PREFIX(IPV6_LENGTH))

/* A frame that was sound. Starts as zeros, which only an empty frame could match. */
struct precedent {
	uint32_t frame_length;
	uint32_t icrc_seed;
	uint32_t payload_length;
	uint32_t length;
	uint32_t flags;
	uint8_t ip_offset;
	uint8_t bth_offset;
	uint8_t payload_offset;
	uint8_t headers[LONGEST_HEADERS];
};

static inline struct precedent *precedent_for(struct precedent precedents[PRECEDENTS],
					      const struct uroce_frame *frame)
{
	return &precedents[frame->length * 0x9e3779b1U >> (32 - PRECEDENT_BITS)];
}

/* The comparisons have constant lengths, so that they are inlined. They may overlap. */
static inline bool precedent_fits(const struct precedent *precedent,
				  const struct uroce_frame *frame)
{
	uint32_t rest = precedent->bth_offset + offsetof(struct bth, dest_qp) - SHORTEST_HEADERS;

	return frame->length == precedent->frame_length && frame->length != 0 &&
	       memcmp(frame->data, precedent->headers, SHORTEST_HEADERS) == 0 &&
	       (likely(rest == 0) ||
		memcmp(frame->data + rest, precedent->headers + rest, SHORTEST_HEADERS) == 0);
}

static inline void precedent_apply(const struct precedent *precedent,
				   const struct uroce_frame *frame, struct packet *packet)
{
	packet->ether = (const struct rte_ether_hdr *)frame->data;
	packet->ip = frame->data + precedent->ip_offset;
	packet->bth = (const struct bth *)(frame->data + precedent->bth_offset);
	packet->payload = frame->data + precedent->payload_offset;
	packet->payload_length = precedent->payload_length;
	packet->length = precedent->length;
	packet->flags = precedent->flags;
}

static inline void precedent_set(struct precedent *precedent, const struct uroce_frame *frame,
				 const struct packet *packet, uint32_t icrc_seed)
{
	precedent->frame_length = frame->length;
	precedent->icrc_seed = icrc_seed;
	precedent->payload_length = packet->payload_length;
	precedent->length = packet->length;
	precedent->flags = packet->flags;
	precedent->ip_offset = packet->ip - frame->data;
	precedent->bth_offset = (const uint8_t *)packet->bth - frame->data;
	precedent->payload_offset = packet->payload - frame->data;
	memcpy(precedent->headers, frame->data,
	       precedent->bth_offset + offsetof(struct bth, dest_qp));
}
