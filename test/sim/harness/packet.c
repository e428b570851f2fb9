/* SPDX-License-Identifier: BSD-3-Clause */
/* Builds and parses the BTH and the extension headers, from a table of opcodes. */
#include "frame.h"

#include <string.h>

#include "runner.h"

enum {
	DETH = 1,
	RETH = 2,
	ATOMIC_ETH = 4,
	AETH = 8,
	ATOMIC_ACK_ETH = 16,
	IMM = 32,
	FETH = 64,
	XRCETH = 128
};

#define CNP_RESERVED 16
#define BECN 0x40
/* XRC has every packet of RC. Each of its requests has an XRCETH, and none of its responses. */
#define REQUEST(opcode, name, headers)                                                             \
	[opcode] = {name, headers}, [XRC + (opcode)] = {"xrc_" name, XRCETH | (headers)}
#define RESPONSE(opcode, name, headers)                                                            \
	[opcode] = {name, headers}, [XRC + (opcode)] = {"xrc_" name, headers}
#define RC_AND_UC(opcode, name, headers)                                                           \
	REQUEST(opcode, name, headers), [UC + (opcode)] = {"uc_" name, headers}

static const struct {
	const char *name;
	unsigned int headers;
} opcodes[256] = {
	RC_AND_UC(SEND_FIRST, "send_first", 0),
	RC_AND_UC(SEND_MIDDLE, "send_middle", 0),
	RC_AND_UC(SEND_LAST, "send_last", 0),
	RC_AND_UC(SEND_LAST_IMM, "send_last_imm", IMM),
	RC_AND_UC(SEND_ONLY, "send", 0),
	RC_AND_UC(SEND_ONLY_IMM, "send_imm", IMM),
	RC_AND_UC(WRITE_FIRST, "write_first", RETH),
	RC_AND_UC(WRITE_MIDDLE, "write_middle", 0),
	RC_AND_UC(WRITE_LAST, "write_last", 0),
	RC_AND_UC(WRITE_LAST_IMM, "write_last_imm", IMM),
	RC_AND_UC(WRITE_ONLY, "write", RETH),
	RC_AND_UC(WRITE_ONLY_IMM, "write_imm", RETH | IMM),
	REQUEST(READ_REQUEST, "read", RETH),
	RESPONSE(READ_FIRST, "data_first", AETH),
	RESPONSE(READ_MIDDLE, "data_middle", 0),
	RESPONSE(READ_LAST, "data_last", AETH),
	RESPONSE(READ_ONLY, "data", AETH),
	RESPONSE(ACKNOWLEDGE, "ack", AETH),
	RESPONSE(ATOMIC_ACK, "atomic_ack", AETH | ATOMIC_ACK_ETH),
	REQUEST(CMP_SWAP, "cmp_swap", ATOMIC_ETH),
	REQUEST(FETCH_ADD, "fetch_add", ATOMIC_ETH),
	REQUEST(SEND_LAST_INV, "send_last_inv", IMM),
	REQUEST(SEND_ONLY_INV, "send_inv", IMM),
	REQUEST(FLUSH, "flush", FETH | RETH),
	REQUEST(ATOMIC_WRITE, "atomic_write", RETH),
	[UD_SEND_ONLY] = {"ud_send", DETH},
	[UD_SEND_ONLY_IMM] = {"ud_send_imm", DETH | IMM},
	[CNP] = {"cnp", 0},
	[SACK] = {"sack", AETH},
};

#define FIELD(header, size, member)                                                                \
	{header, size, offsetof(struct sim_packet, member), sizeof((struct sim_packet){0}.member)}

/* The extension headers' fields, in their order on the wire. */
static const struct field {
	unsigned int headers, wire_size, offset, size;
} fields[] = {
	FIELD(DETH, 4, qkey),
	FIELD(DETH, 4, source_qpn),
	FIELD(XRCETH, 4, srqn),
	FIELD(FETH, 4, feth),
	FIELD(RETH | ATOMIC_ETH, 8, va),
	FIELD(RETH | ATOMIC_ETH, 4, key),
	FIELD(RETH, 4, dma_length),
	FIELD(ATOMIC_ETH, 8, swap_add),
	FIELD(ATOMIC_ETH, 8, compare),
	FIELD(AETH, 1, syndrome),
	FIELD(AETH, 3, msn),
	FIELD(ATOMIC_ACK_ETH, 8, original),
	FIELD(IMM, 4, imm),
};

void frame_make_roce(struct sim_bytes *frame, const struct sim_path *path,
		     const struct sim_packet *packet)
{
	uint8_t *udp = frame_start_ip(frame, path, 17, packet->traffic_class);
	uint8_t *bth = udp + 8, *at = bth + 12;
	uint32_t pad = -packet->length % 4;

	put_be(udp, 2, 0xc000);
	put_be(udp + 2, 2, 4791);
	bth[0] = packet->opcode;
	bth[1] = packet->solicited << 7 | pad << 4;
	put_be(bth + 2, 2, 0xffff);
	put_be(bth + 5, 3, packet->dest_qpn);
	bth[8] = packet->ack_request << 7 | packet->reserved;
	put_be(bth + 9, 3, packet->psn);
	FOR_EACH (field, fields) {
		uint64_t value = 0;

		if (!(field->headers & opcodes[packet->opcode].headers))
			continue;
		memcpy(&value, (const uint8_t *)packet + field->offset, field->size);
		put_be(at, field->wire_size, value);
		at += field->wire_size;
	}
	if (packet->opcode == CNP) {
		bth[4] = BECN;
		at += CNP_RESERVED;
	}
	if (packet->payload != NULL)
		memcpy(at, packet->payload, packet->length);
	else
		memset(at, 0x5a, packet->length);
	frame_resize(frame, at - frame->data + packet->length + pad + 4);
	if (packet->has_rxe_icrc)
		memcpy(frame->data + frame->length - 4,
		       &(uint32_t){frame_rxe_icrc(frame->data, frame->length)}, 4);
}

void frame_decode(const uint8_t *frame, uint32_t length, struct sim_packet *packet)
{
	const uint8_t *bth = frame + frame_l4_offset(frame) + 8, *at = bth + 12;
	uint32_t pad = bth[1] >> 4 & 3;
	const uint8_t *end = frame + length - 4 - pad;

	frame_check_envelope(frame, length);
	assert_non_null(opcodes[bth[0]].name);
	assert_int_equal(bth[1] & 0x0f, 0);
	assert_int_equal(get_be(bth + 2, 3), 0xffff00 | (bth[0] == CNP ? BECN : 0));
	assert_int_equal(get_be(end, pad), 0);
	*packet = (struct sim_packet){
		.opcode = bth[0],
		.solicited = bth[1] >> 7,
		.dest_qpn = get_be(bth + 5, 3),
		.ack_request = bth[8] >> 7,
		.reserved = bth[8] & 0x7f,
		.psn = get_be(bth + 9, 3),
		.has_rxe_icrc = frame_has_rxe_icrc(frame, length),
		.traffic_class = frame_traffic_class(frame),
	};
	FOR_EACH (field, fields) {
		if (!(field->headers & opcodes[packet->opcode].headers))
			continue;

		uint64_t value = get_be(at, field->wire_size);

		memcpy((uint8_t *)packet + field->offset, &value, field->size);
		at += field->wire_size;
	}
	if (packet->opcode == CNP) {
		assert_int_equal(end - at, CNP_RESERVED);
		packet->bottleneck_mbps = memcmp(at + 8, "uroc", 4) == 0 ? get_be(at + 12, 4) : 0;
		assert_memory_equal(at, (uint8_t[CNP_RESERVED]){0},
				    packet->bottleneck_mbps != 0 ? 8 : CNP_RESERVED);
		at = end;
	}
	assert_true(at <= end);
	packet->payload = at;
	packet->length = end - at;
}

const char *packet_name(const struct sim_packet *packet)
{
	static const char *const naks[] = {"xrc_nak_seq", "xrc_nak_invalid", "xrc_nak_access",
					   "xrc_nak_operation", "xrc_rnr"};
	size_t skipped = packet->opcode == ACKNOWLEDGE ? strlen("xrc_") : 0;

	if (sim_as_rc(packet->opcode) != ACKNOWLEDGE || packet->syndrome <= ACK)
		return opcodes[packet->opcode].name;
	if ((packet->syndrome & ~0x1f) == RNR_NAK)
		return naks[COUNT_OF(naks) - 1] + skipped;
	assert_in_range(packet->syndrome, NAK_SEQUENCE, NAK_OPERATION);
	return naks[packet->syndrome - NAK_SEQUENCE] + skipped;
}
