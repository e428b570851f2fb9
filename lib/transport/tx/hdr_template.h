/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Builds outgoing packets in the link's buffers, from a template of their headers from Ethernet
 * through the BTH.
 *
 * Consecutive packets are mostly alike. So the template caches the IP checksum and the ICRC seed
 * for the last packet's tag: its length, BTH flags and opcode. A QP's responses alternate with its
 * requests, so they have a tag of their own, which is patched into each frame after the copy.
 */
#pragma once

#include <rte_udp.h>

#include "net/net.h"
#include "wire/icrc_batch.h"
#include "wire/opcode.h"
#include "wire/psn.h"

#define HDR_TEMPLATE_BYTES                                                                         \
	(RTE_ETHER_HDR_LEN + RTE_VLAN_HLEN + IPV6_LENGTH + UDP_LENGTH + sizeof(struct bth))
_Static_assert(HDR_TEMPLATE_BYTES <= UROCE_MIN_FRAME_ROOM,
	       "every frame has room for a whole template");

/* A tag is the length from the IP header on, above the BTH's flags, above the opcode. */
#define HDR_TAG_LENGTH_SHIFT 16
#define HDR_TAG_FLAGS_SHIFT 8

struct hdr_template {
	uint8_t bytes[HDR_TEMPLATE_BYTES];
	uint8_t ip_offset;
	uint8_t bth_offset; /* from the IP header */
	struct {
		uint32_t tag; /* `bytes` match this tag */
		uint32_t icrc_seed;
	} request;
	struct uroce_qpn_pair qpns;
	struct {
		uint32_t tag;
		uint32_t icrc_seed;
		rte_be16_t ip_checksum;
	} response;
};

struct hdr_path {
	struct ip_path ip;
	uint32_t dest_qpn;
	uint32_t source_qpn;
	uint16_t source_port;
	bool reliable;
};

/* A packet that is being built in the link's buffer. */
struct tx_packet {
	uint8_t *ip;
	struct bth *bth;
	uint8_t *payload;
	uint32_t length; /* from the IP header through the ICRC */
	uint32_t icrc_seed;
	uint8_t opcode;
};

void hdr_template_init(struct hdr_template *hdr, const struct net *net,
		       const struct hdr_path *path);
void hdr_template_set_request_tag(struct hdr_template *hdr, uint32_t tag);
void hdr_template_set_response_tag(struct hdr_template *hdr, uint32_t tag);

/* Writes the UDP length, the opcode and the BTH flags of `tag` into the headers at `ip`. */
static inline void hdr_template_put_tag(const struct hdr_template *hdr, uint8_t *ip, uint32_t tag)
{
	struct bth *bth = (struct bth *)(ip + hdr->bth_offset);
	struct rte_udp_hdr *udp = (struct rte_udp_hdr *)bth - 1;
	uint32_t length = tag >> HDR_TAG_LENGTH_SHIFT;

	udp->dgram_len = rte_cpu_to_be_16(length - hdr->bth_offset + UDP_LENGTH);
	bth->opcode = tag;
	bth->flags = tag >> HDR_TAG_FLAGS_SHIFT;
}

static inline void hdr_template_set_mac(struct hdr_template *hdr, uint64_t mac)
{
	/* A needless store would stall the template's next copy. */
	if (unlikely(memcmp(hdr->bytes, &mac, RTE_ETHER_ADDR_LEN) != 0))
		mac_store(hdr->bytes, mac);
}

/* The destination QPN lies past ICRC_PREFIX, so the cached seeds stay valid. */
static inline void hdr_template_set_dest_qpn(struct hdr_template *hdr, uint32_t qpn)
{
	struct bth *bth = (struct bth *)(hdr->bytes + hdr->ip_offset + hdr->bth_offset);

	hdr->qpns.dest_qpn = qpn;
	bth->dest_qp = rte_cpu_to_be_32(qpn);
}

/*
 * Reserves a frame, and writes its headers through the BTH. Returns false if the link is full: see
 * tx/backpressure.h. The caller writes the extension headers and the payload, and ends with
 * tx_packet_queue_icrc, tx_packet_append_icrc or port_cancel.
 */
static __rte_always_inline bool tx_packet_open(struct hdr_template *hdr, struct engine_port *port,
					       bool is_response, uint8_t opcode, uint8_t bth_flags,
					       uint32_t psn_word, uint32_t payload_length,
					       struct tx_packet *out)
{
	uint32_t pad = -payload_length % sizeof(uint32_t);
	uint32_t payload_offset = hdr->bth_offset + opcode_table[opcode].header_length;
	uint32_t length = payload_offset + payload_length + pad + ICRC_LENGTH;
	uint32_t tag = length << HDR_TAG_LENGTH_SHIFT |
		       (bth_flags | pad << BTH_PAD_SHIFT) << HDR_TAG_FLAGS_SHIFT | opcode;
	uint8_t *frame = port_reserve(port, hdr->qpns, hdr->ip_offset + length);

	if (unlikely(frame == NULL))
		return false;
	if (is_response && tag != hdr->response.tag)
		hdr_template_set_response_tag(hdr, tag);
	if (!is_response && tag != hdr->request.tag)
		hdr_template_set_request_tag(hdr, tag);

	/* An ACK over IPv4 fits one cache line, so only IPv6 touches the second line. */
	memcpy(frame, hdr->bytes, RTE_CACHE_LINE_MIN_SIZE);
	if (hdr->bth_offset != IPV4_LENGTH + UDP_LENGTH)
		memcpy(frame + RTE_CACHE_LINE_MIN_SIZE, hdr->bytes + RTE_CACHE_LINE_MIN_SIZE,
		       sizeof(hdr->bytes) - RTE_CACHE_LINE_MIN_SIZE);
	out->ip = frame + hdr->ip_offset;
	if (is_response) {
		ip_finish_with(out->ip, length, hdr->response.ip_checksum);
		hdr_template_put_tag(hdr, out->ip, tag);
		out->icrc_seed = hdr->response.icrc_seed;
	} else {
		out->icrc_seed = hdr->request.icrc_seed;
	}
	out->opcode = opcode;
	out->length = length;
	out->payload = out->ip + payload_offset;
	out->bth = (struct bth *)(out->ip + hdr->bth_offset);
	out->bth->psn = rte_cpu_to_be_32(psn_word);
	/* Zero the payload's last word. The caller overwrites all of that word but the padding. */
	if (pad != 0)
		memset(out->ip + length - ICRC_LENGTH - sizeof(uint32_t), 0, sizeof(uint32_t));
	return true;
}

/* The place of an extension header that the packet's opcode has. */
static inline void *tx_packet_extension(const struct tx_packet *out, enum extension extension)
{
	return (uint8_t *)out->bth + opcode_table[out->opcode].offsets[extension];
}

static inline void tx_packet_append_icrc(const struct tx_packet *out)
{
	icrc_append(out->icrc_seed, out->ip, out->length);
}

/* Faster than tx_packet_append_icrc. transport_flush appends the ICRC at the latest. */
static inline void tx_packet_queue_icrc(const struct tx_packet *out, struct icrc_batch *batch)
{
	icrc_batch_add(batch, out->icrc_seed, out->ip, out->length);
}
