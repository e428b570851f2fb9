/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The header cache. Most frames have the same bytes as an earlier frame of their length, from the
 * Ethernet header up to the BTH's destination QP. Checking and parsing those bytes again would give
 * the same result, so each engine keeps the results, in a table that is indexed by frame length.
 */
#pragma once

#include "uroce_link.h"
#include "wire/icrc.h"
#include "wire/packet.h"

#define HDR_CACHE_BITS 6
#define HDR_CACHES (1 << HDR_CACHE_BITS)
#define HDR_CACHE_HASH_FACTOR 0x9e3779b1U /* 2^32 over the golden ratio */
#define SHORTEST_HEADERS (RTE_ETHER_HDR_LEN + ICRC_PREFIX(IPV4_LENGTH))
#define LONGEST_HEADERS (RTE_ETHER_HDR_LEN + RTE_VLAN_HLEN + ICRC_PREFIX(IPV6_LENGTH))

/* The headers of a valid frame, and how they were parsed. An unused entry is all zeros. */
struct hdr_cache {
	uint32_t frame_length;
	uint32_t icrc_seed; /* the CRC of the headers */
	/* From struct packet. */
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
	return &hdr_caches[(frame->length * HDR_CACHE_HASH_FACTOR) >> (32 - HDR_CACHE_BITS)];
}

/*
 * Both calls of memcmp have a constant length, so that they are inlined. The second covers the end
 * of headers that are longer than SHORTEST_HEADERS, and overlaps the first.
 */
static inline bool hdr_cache_fits(const struct hdr_cache *cache, const struct uroce_frame *frame)
{
	uint32_t excess = cache->bth_offset + offsetof(struct bth, dest_qp) - SHORTEST_HEADERS;

	return frame->length == cache->frame_length && frame->length != 0 &&
	       memcmp(frame->data, cache->headers, SHORTEST_HEADERS) == 0 &&
	       (likely(excess == 0) ||
		memcmp(frame->data + excess, cache->headers + excess, SHORTEST_HEADERS) == 0);
}

static inline void hdr_cache_apply(const struct hdr_cache *cache, const struct uroce_frame *frame,
				   struct packet *packet)
{
	packet->ether = (const struct rte_ether_hdr *)frame->data;
	packet->ip = frame->data + cache->ip_offset;
	packet->bth = (const struct bth *)(frame->data + cache->bth_offset);
	packet->payload = frame->data + cache->payload_offset;
	packet->payload_length = cache->payload_length;
	packet->length = cache->length;
	packet->flags = cache->flags;
}

static inline void hdr_cache_set(struct hdr_cache *cache, const struct uroce_frame *frame,
				 const struct packet *packet, uint32_t icrc_seed)
{
	cache->frame_length = frame->length;
	cache->icrc_seed = icrc_seed;
	cache->payload_length = packet->payload_length;
	cache->length = packet->length;
	cache->flags = packet->flags;
	cache->ip_offset = packet->ip - frame->data;
	cache->bth_offset = (const uint8_t *)packet->bth - frame->data;
	cache->payload_offset = packet->payload - frame->data;
	memcpy(cache->headers, frame->data, cache->bth_offset + offsetof(struct bth, dest_qp));
}
