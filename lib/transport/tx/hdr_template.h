/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A template of a RoCE packet's headers, from Ethernet through the BTH. Packets in a row are
 * mostly alike, so it keeps the last one's opcode and length, with their checksum and ICRC seed.
 * A QP's responses alternate with its requests. They share the bytes, but patch a shape of their
 * own into each frame.
 */
#pragma once

#include <rte_udp.h>

#include "net/net.h"
#include "wire/icrc.h"
#include "wire/opcode.h"
#include "wire/psn.h"

#define LONGEST_HEADER                                                                             \
	(RTE_ETHER_HDR_LEN + RTE_VLAN_HLEN + IPV6_LENGTH + UDP_LENGTH + sizeof(struct bth))

struct response_shape {
	uint32_t shape;
	uint32_t icrc_seed;
	rte_be16_t ip_checksum;
};

struct header {
	uint8_t bytes[LONGEST_HEADER];
	uint8_t ip_offset;
	uint8_t bth_offset; /* from the IP header */
	uint32_t shape;	    /* the length, BTH flags and opcode that `bytes` hold */
	uint32_t icrc_seed;
	struct uroce_qpn_pair ends;
	struct response_shape response;
};

_Static_assert(LONGEST_HEADER <= UROCE_MIN_FRAME_ROOM, "a template is copied whole");

struct header_path {
	struct ip_path ip;
	uint32_t dest_qpn;
	uint32_t source_qpn;
	uint16_t source_port;
	bool reliable;
};

void header_init(struct header *header, const struct net *net, const struct header_path *path);
void header_reshape(struct header *header, uint32_t shape);
void header_reshape_response(struct header *header, uint32_t shape);

/* What a shape says past the IP header. */
static inline void header_put_shape(const struct header *header, uint8_t *ip, uint32_t shape)
{
	struct bth *bth = (struct bth *)(ip + header->bth_offset);
	struct rte_udp_hdr *udp = (struct rte_udp_hdr *)bth - 1;

	udp->dgram_len = rte_cpu_to_be_16((shape >> 16) - header->bth_offset + UDP_LENGTH);
	bth->opcode = shape;
	bth->flags = shape >> 8;
}

/* A needless store would stall the template's next copy. */
static inline void header_set_mac(struct header *header, uint64_t mac)
{
	if (unlikely(memcmp(header->bytes, &mac, RTE_ETHER_ADDR_LEN) != 0))
		mac_store(header->bytes, mac);
}

/* It lies past the bytes that the ICRC's seed covers. */
static inline void header_set_dest_qpn(struct header *header, uint32_t qpn)
{
	header->ends.dest_qpn = qpn;
	((struct bth *)(header->bytes + header->ip_offset + header->bth_offset))->dest_qp =
		rte_cpu_to_be_32(qpn);
}

/* A packet that is being built in the link's buffer. */
struct outgoing {
	uint8_t *ip;
	void *extension;  /* what follows the BTH */
	uint8_t *payload; /* an immediate lies just before it */
	uint32_t length;  /* from the IP header through the ICRC */
	uint32_t icrc_seed;
	uint8_t opcode;
};

static __rte_always_inline bool header_open_as(bool responds, struct header *header,
					       struct port *port, uint8_t opcode, uint8_t bth_flags,
					       uint32_t psn_word, uint32_t payload_length,
					       struct outgoing *out)
{
	uint32_t pad = -payload_length % 4;
	uint32_t payload_offset = header->bth_offset + opcode_table[opcode].header_length;
	uint32_t length = payload_offset + payload_length + pad + ICRC_LENGTH;
	uint32_t shape = length << 16 | (bth_flags | pad << BTH_PAD_SHIFT) << 8 | opcode;
	uint8_t *frame = port_reserve(port, header->ends, header->ip_offset + length);
	struct bth *bth;

	if (unlikely(frame == NULL))
		return false;
	if (responds && shape != header->response.shape)
		header_reshape_response(header, shape);
	if (!responds && shape != header->shape)
		header_reshape(header, shape);
	/* An ACK over IPv4 fits one cache line, so leave the second alone. */
	memcpy(frame, header->bytes, RTE_CACHE_LINE_MIN_SIZE);
	if (header->bth_offset != IPV4_LENGTH + UDP_LENGTH)
		memcpy(frame + RTE_CACHE_LINE_MIN_SIZE, header->bytes + RTE_CACHE_LINE_MIN_SIZE,
		       sizeof(header->bytes) - RTE_CACHE_LINE_MIN_SIZE);
	out->ip = frame + header->ip_offset;
	if (responds) {
		ip_finish_with(out->ip, length, header->response.ip_checksum);
		header_put_shape(header, out->ip, shape);
	}
	out->icrc_seed = responds ? header->response.icrc_seed : header->icrc_seed;
	out->opcode = opcode;
	out->length = length;
	out->payload = out->ip + payload_offset;
	bth = (struct bth *)(out->ip + header->bth_offset);
	bth->psn = rte_cpu_to_be_32(psn_word);
	out->extension = bth + 1;
	if (pad != 0)
		memset(out->ip + length - ICRC_LENGTH - 4, 0, 4);
	return true;
}

/*
 * Reserves a frame and writes it up to the end of the BTH; false on back-pressure. The caller
 * fills the rest, and then calls header_append_icrc or port_cancel.
 */
#define header_open(...) header_open_as(false, __VA_ARGS__)
#define header_open_response(...) header_open_as(true, __VA_ARGS__)

static inline void header_append_icrc(const struct outgoing *out)
{
	icrc_append(out->icrc_seed, out->ip, out->length);
}

/*
 * The CRC of a short packet is one chain of slow multiplications. In a row, those overlap, and by
 * then the packets' bytes have left the store buffer. A long packet is sealed once the next
 * has been copied: it is still hot, and meanwhile the next one's cache lines arrive.
 */
#define SHORT_PACKET 512

struct icrc_batch {
	unsigned int count;
	struct {
		uint8_t *ip;
		uint32_t length;
		uint32_t seed;
	} packets[64];
};

/* Before each flush. */
static inline void icrc_batch_flush(struct icrc_batch *icrc_batch)
{
	for (unsigned int i = 0; i < icrc_batch->count; i++)
		icrc_append(icrc_batch->packets[i].seed, icrc_batch->packets[i].ip,
			    icrc_batch->packets[i].length);
	icrc_batch->count = 0;
}

static inline void header_queue_icrc(const struct outgoing *out, struct icrc_batch *icrc_batch)
{
	if (out->length > SHORT_PACKET ||
	    unlikely(icrc_batch->count == RTE_DIM(icrc_batch->packets)))
		icrc_batch_flush(icrc_batch);
	icrc_batch->packets[icrc_batch->count].ip = out->ip;
	icrc_batch->packets[icrc_batch->count].length = out->length;
	icrc_batch->packets[icrc_batch->count++].seed = out->icrc_seed;
}
