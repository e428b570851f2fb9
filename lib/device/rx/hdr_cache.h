/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Frames in a row mostly have the same headers, from Ethernet up to the BTH's QP number. What the
 * checks and the parser made of those bytes once, they would make of them again.
 */
#pragma once

#include "uroce_link.h"
#include "wire/icrc.h"
#include "wire/packet.h"

#define HDR_CACHE_BITS 6
#define HDR_CACHES (1 << HDR_CACHE_BITS)
#define SHORTEST_HEADERS (RTE_ETHER_HDR_LEN + ICRC_PREFIX(IPV4_LENGTH))
#define LONGEST_HEADERS (RTE_ETHER_HDR_LEN + RTE_VLAN_HLEN + ICRC_PREFIX(IPV6_LENGTH))

/* A frame that was sound. Starts as zeros, which only an empty frame could match. */
struct hdr_cache {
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

static inline struct hdr_cache *hdr_cache_for(struct hdr_cache hdr_caches[HDR_CACHES],
					      const struct uroce_frame *frame)
{
	return &hdr_caches[frame->length * 0x9e3779b1U >> (32 - HDR_CACHE_BITS)];
}

/* The comparisons have constant lengths, so that they are inlined. They may overlap. */
static inline bool hdr_cache_fits(const struct hdr_cache *hdr_cache,
				  const struct uroce_frame *frame)
{
	uint32_t rest = hdr_cache->bth_offset + offsetof(struct bth, dest_qp) - SHORTEST_HEADERS;

	return frame->length == hdr_cache->frame_length && frame->length != 0 &&
	       memcmp(frame->data, hdr_cache->headers, SHORTEST_HEADERS) == 0 &&
	       (likely(rest == 0) ||
		memcmp(frame->data + rest, hdr_cache->headers + rest, SHORTEST_HEADERS) == 0);
}

static inline void hdr_cache_apply(const struct hdr_cache *hdr_cache,
				   const struct uroce_frame *frame, struct packet *packet)
{
	packet->ether = (const struct rte_ether_hdr *)frame->data;
	packet->ip = frame->data + hdr_cache->ip_offset;
	packet->bth = (const struct bth *)(frame->data + hdr_cache->bth_offset);
	packet->payload = frame->data + hdr_cache->payload_offset;
	packet->payload_length = hdr_cache->payload_length;
	packet->length = hdr_cache->length;
	packet->flags = hdr_cache->flags;
}

static inline void hdr_cache_set(struct hdr_cache *hdr_cache, const struct uroce_frame *frame,
				 const struct packet *packet, uint32_t icrc_seed)
{
	hdr_cache->frame_length = frame->length;
	hdr_cache->icrc_seed = icrc_seed;
	hdr_cache->payload_length = packet->payload_length;
	hdr_cache->length = packet->length;
	hdr_cache->flags = packet->flags;
	hdr_cache->ip_offset = packet->ip - frame->data;
	hdr_cache->bth_offset = (const uint8_t *)packet->bth - frame->data;
	hdr_cache->payload_offset = packet->payload - frame->data;
	memcpy(hdr_cache->headers, frame->data,
	       hdr_cache->bth_offset + offsetof(struct bth, dest_qp));
}
