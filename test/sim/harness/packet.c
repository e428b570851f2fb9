/* SPDX-License-Identifier: BSD-3-Clause */
#include "packet.h"

#include <string.h>

#include <isa-l/crc.h>

#include "runner.h"

enum {
	DETH = 1,
	RETH = 2,
	ATOMIC_ETH = 4,
	AETH = 8,
	ATOMIC_ACK_ETH = 16,
	IMM = 32
};

static const struct {
	const char *name;
	unsigned int headers;
} opcodes[256] = {
	[SEND_FIRST] = {"send_first", 0},
	[SEND_MIDDLE] = {"send_middle", 0},
	[SEND_LAST] = {"send_last", 0},
	[SEND_LAST_IMM] = {"send_last_imm", IMM},
	[SEND_ONLY] = {"send", 0},
	[SEND_ONLY_IMM] = {"send_imm", IMM},
	[WRITE_FIRST] = {"write_first", RETH},
	[WRITE_MIDDLE] = {"write_middle", 0},
	[WRITE_LAST] = {"write_last", 0},
	[WRITE_LAST_IMM] = {"write_last_imm", IMM},
	[WRITE_ONLY] = {"write", RETH},
	[WRITE_ONLY_IMM] = {"write_imm", RETH | IMM},
	[READ_REQUEST] = {"read", RETH},
	[READ_FIRST] = {"data_first", AETH},
	[READ_MIDDLE] = {"data_middle", 0},
	[READ_LAST] = {"data_last", AETH},
	[READ_ONLY] = {"data", AETH},
	[ACKNOWLEDGE] = {"ack", AETH},
	[ATOMIC_ACK] = {"atomic_ack", AETH | ATOMIC_ACK_ETH},
	[CMP_SWAP] = {"cmp_swap", ATOMIC_ETH},
	[FETCH_ADD] = {"fetch_add", ATOMIC_ETH},
	[UD_SEND_ONLY] = {"ud_send", DETH},
};

#define FIELD(header, size, member)                                                                \
	{                                                                                          \
		header, size, offsetof(struct sim_packet, member),                                 \
			sizeof((struct sim_packet){0}.member)                                      \
	}

/* The extension headers' fields, in their order on the wire. */
static const struct field {
	unsigned int headers, wire_size, offset, size;
} fields[] = {
	FIELD(DETH, 4, qkey),
	FIELD(DETH, 4, source_qpn),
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

uint64_t get_be(const uint8_t *at, unsigned int size)
{
	uint64_t value = 0;

	while (size-- > 0)
		value = value << 8 | *at++;
	return value;
}

void put_be(uint8_t *at, unsigned int size, uint64_t value)
{
	for (; size > 0; value >>= 8)
		at[--size] = value;
}

uint16_t internet_checksum(const uint8_t *data, uint32_t length)
{
	uint32_t sum = 0;

	for (uint32_t i = 0; i < length; i++)
		sum += i % 2 ? data[i] : data[i] << 8;
	while (sum > 0xffff)
		sum = (sum & 0xffff) + (sum >> 16);
	return ~sum;
}

uint32_t frame_l3_offset(const uint8_t *frame)
{
	return get_be(frame + AT_ETHERTYPE, 2) == 0x8100 ? AT_IP + 4 : AT_IP;
}

bool frame_is_roce(const uint8_t *frame, uint32_t length)
{
	if (length < AT_AFTER_BTH)
		return false;

	const uint8_t *ip = frame + frame_l3_offset(frame);

	return get_be(ip - 2, 2) == 0x0800 && ip[9] == 17 && get_be(ip + 22, 2) == 4791;
}

/* `length` runs from the IP header through the ICRC. */
static uint32_t icrc(const uint8_t *ip, uint32_t length)
{
	static const uint8_t variant[] = {1, 8, 10, 11, 20 + 6, 20 + 7, 28 + 4};
	uint8_t head[8 + 40];

	memset(head, 0xff, 8);
	memcpy(head + 8, ip, 40);
	FOR_EACH (offset, variant)
		head[8 + *offset] = 0xff;
	return crc32_gzip_refl(crc32_gzip_refl(0, head, sizeof(head)), ip + 40, length - 44);
}

void frame_mend_ip(struct sim_bytes *frame)
{
	uint8_t *ip = frame->data + frame_l3_offset(frame->data);

	put_be(ip + 10, 2, 0);
	put_be(ip + 10, 2, internet_checksum(ip, 20));
}

void frame_mend(struct sim_bytes *frame)
{
	uint32_t l3 = frame_l3_offset(frame->data);

	frame_mend_ip(frame);
	if (frame->length >= l3 + 44) {
		uint32_t value = icrc(frame->data + l3, frame->length - l3);

		memcpy(frame->data + frame->length - 4, &value, 4);
	}
}

void frame_resize(struct sim_bytes *frame, uint32_t length)
{
	uint32_t l3 = frame_l3_offset(frame->data);

	frame->length = length;
	put_be(frame->data + l3 + 2, 2, length - l3);
	put_be(frame->data + l3 + 24, 2, length - l3 - 20);
	frame_mend(frame);
}

static uint8_t *start_ethernet(struct sim_bytes *frame, const struct sim_route *route,
			       uint16_t type)
{
	memset(frame, 0, sizeof(*frame));
	memcpy(frame->data, route->to.mac, 6);
	memcpy(frame->data + 6, route->from.mac, 6);
	if (route->vlan != 0)
		put_be(frame->data + AT_ETHERTYPE, 4, 0x81000000 | route->vlan);

	uint8_t *l3 = frame->data + frame_l3_offset(frame->data);

	put_be(l3 - 2, 2, type);
	return l3;
}

static uint8_t *start_ip(struct sim_bytes *frame, const struct sim_route *route, uint8_t protocol)
{
	uint8_t *ip = start_ethernet(frame, route, 0x0800);

	ip[0] = 0x45;
	put_be(ip + 4, 2, 0x1234);
	ip[6] = 0x40;
	ip[8] = 64;
	ip[9] = protocol;
	put_be(ip + 12, 4, route->from.ip);
	put_be(ip + 16, 4, route->to.ip);
	return ip;
}

void frame_make_roce(struct sim_bytes *frame, const struct sim_route *route,
		     const struct sim_packet *packet)
{
	uint8_t *udp = start_ip(frame, route, 17) + 20, *bth = udp + 8, *at = bth + 12;
	uint32_t pad = -packet->length % 4;

	put_be(udp, 2, 0xc000);
	put_be(udp + 2, 2, 4791);
	bth[0] = packet->opcode;
	bth[1] = packet->solicited << 7 | pad << 4;
	put_be(bth + 2, 2, 0xffff);
	put_be(bth + 5, 3, packet->dest_qpn);
	bth[8] = packet->ack_request << 7;
	put_be(bth + 9, 3, packet->psn);
	FOR_EACH (field, fields) {
		uint64_t value = 0;

		if (!(field->headers & opcodes[packet->opcode].headers))
			continue;
		memcpy(&value, (const uint8_t *)packet + field->offset, field->size);
		put_be(at, field->wire_size, value);
		at += field->wire_size;
	}
	if (packet->payload != NULL)
		memcpy(at, packet->payload, packet->length);
	else
		memset(at, 0x5a, packet->length);
	frame_resize(frame, at - frame->data + packet->length + pad + 4);
}

void frame_make_arp(struct sim_bytes *frame, const struct sim_route *route, uint16_t operation)
{
	uint8_t *arp = start_ethernet(frame, route, 0x0806);

	put_be(arp, 6, 0x000108000604);
	put_be(arp + 6, 2, operation);
	memcpy(arp + 8, route->from.mac, 6);
	put_be(arp + 14, 4, route->from.ip);
	put_be(arp + 24, 4, route->to.ip);
	if (operation == SIM_ARP_REQUEST)
		memset(frame->data, 0xff, 6);
	else
		memcpy(arp + 18, route->to.mac, 6);
	frame->length = arp + 28 - frame->data;
}

void frame_make_ping(struct sim_bytes *frame, const struct sim_route *route, uint32_t length)
{
	uint8_t *ip = start_ip(frame, route, 1), *icmp = ip + 20;

	icmp[0] = 8;
	put_be(icmp + 4, 4, 0xbeef0001);
	for (uint32_t i = 0; i < length; i++)
		icmp[8 + i] = i + 1;
	put_be(icmp + 2, 2, internet_checksum(icmp, 8 + length));
	put_be(ip + 2, 2, 28 + length);
	frame->length = icmp + 8 + length - frame->data;
	frame_mend_ip(frame);
}

static void check_envelope(const uint8_t *ip, uint32_t length)
{
	uint32_t crc = icrc(ip, length);

	assert_int_equal(ip[0], 0x45);
	assert_int_equal(get_be(ip + 2, 2), length);
	assert_int_equal(get_be(ip + 6, 2), 0x4000);
	assert_int_equal(internet_checksum(ip, 20), 0);
	assert_in_range(get_be(ip + 20, 2), 0xc000, 0xffff);
	assert_int_equal(get_be(ip + 24, 2), length - 20);
	assert_int_equal(length % 4, 0);
	assert_memory_equal(ip + length - 4, &crc, 4);
}

void frame_decode(const uint8_t *frame, uint32_t length, struct sim_packet *packet)
{
	uint32_t l3 = frame_l3_offset(frame);
	const uint8_t *bth = frame + l3 + 28, *at = bth + 12;
	uint32_t pad = bth[1] >> 4 & 3;
	const uint8_t *end = frame + length - 4 - pad;

	check_envelope(frame + l3, length - l3);
	assert_non_null(opcodes[bth[0]].name);
	assert_int_equal(bth[1] & 0x0f, 0);
	assert_int_equal(get_be(bth + 2, 3), 0xffff00);
	assert_int_equal(bth[8] & 0x7f, 0);
	assert_int_equal(get_be(end, pad), 0);
	*packet = (struct sim_packet){
		.opcode = bth[0],
		.solicited = bth[1] >> 7,
		.dest_qpn = get_be(bth + 5, 3),
		.ack_request = bth[8] >> 7,
		.psn = get_be(bth + 9, 3),
	};
	FOR_EACH (field, fields) {
		if (!(field->headers & opcodes[packet->opcode].headers))
			continue;

		uint64_t value = get_be(at, field->wire_size);

		memcpy((uint8_t *)packet + field->offset, &value, field->size);
		at += field->wire_size;
	}
	assert_true(at <= end);
	packet->payload = at;
	packet->length = end - at;
}

const char *packet_name(const struct sim_packet *packet)
{
	static const char *const naks[] = {"nak_seq", "nak_invalid", "nak_access", "nak_operation"};

	if (packet->opcode != ACKNOWLEDGE || packet->syndrome <= ACK)
		return opcodes[packet->opcode].name;
	if ((packet->syndrome & ~0x1f) == RNR_NAK)
		return "rnr";
	assert_in_range(packet->syndrome, NAK_SEQUENCE, NAK_OPERATION);
	return naks[packet->syndrome - NAK_SEQUENCE];
}
