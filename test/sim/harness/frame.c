/* SPDX-License-Identifier: BSD-3-Clause */
/* Builds and checks Ethernet, IP, ARP and ICMP headers and the ICRC, without lib/wire. */
#include "frame.h"

#include <string.h>

#include <isa-l/crc.h>

#include "runner.h"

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

bool frame_is_ipv6(const uint8_t *frame)
{
	return get_be(frame + frame_l3_offset(frame) - 2, 2) == 0x86dd;
}

uint32_t frame_l4_offset(const uint8_t *frame)
{
	return frame_l3_offset(frame) + (frame_is_ipv6(frame) ? 40 : 20);
}

static uint8_t protocol_of(const uint8_t *frame)
{
	return frame[frame_l3_offset(frame) + (frame_is_ipv6(frame) ? 6 : 9)];
}

bool frame_is_roce(const uint8_t *frame, uint32_t length)
{
	if (length < AT_AFTER_BTH || length < frame_l4_offset(frame) + 16)
		return false;
	if (!frame_is_ipv6(frame) && get_be(frame + frame_l3_offset(frame) - 2, 2) != 0x0800)
		return false;
	return protocol_of(frame) == 17 && get_be(frame + frame_l4_offset(frame) + 2, 2) == 4791;
}

uint16_t frame_l4_checksum(const uint8_t *frame, uint32_t length)
{
	uint32_t l4 = frame_l4_offset(frame), addresses = frame_is_ipv6(frame) ? 32 : 8;
	uint8_t sums[8] = {0, protocol_of(frame)};

	put_be(sums + 2, 2, length - l4);
	put_be(sums + 4, 2, ~internet_checksum(frame + l4 - addresses, addresses));
	put_be(sums + 6, 2, ~internet_checksum(frame + l4, length - l4));
	return internet_checksum(sums, sizeof(sums));
}

uint8_t frame_traffic_class(const uint8_t *frame)
{
	return get_be(frame + frame_l3_offset(frame), 2) >> (frame_is_ipv6(frame) ? 4 : 0);
}

bool host_is_ipv6(const struct sim_host *host)
{
	return memcmp(host->ip6, (uint8_t[16]){0}, 16) != 0;
}

struct sim_host host_of_group(const uint8_t gid[16])
{
	struct sim_host host = {0};
	uint32_t low = get_be(gid + 12, 4);

	if (gid[0] == 0xff) {
		memcpy(host.ip6, gid, 16);
		put_be(host.mac, 6, 0x333300000000 | low);
	} else {
		host.ip = low;
		put_be(host.mac, 6, 0x01005e000000 | (low & 0x7fffff));
	}
	return host;
}

/* `length` runs through the ICRC. */
static uint32_t icrc(const uint8_t *frame, uint32_t length)
{
	uint32_t l3 = frame_l3_offset(frame), l4 = frame_l4_offset(frame), rest = l4 + 8 + 12;
	uint8_t head[8 + 60], *ip = head + 8, *udp = ip + l4 - l3;

	memset(head, 0xff, 8);
	memcpy(ip, frame + l3, rest - l3);
	if (frame_is_ipv6(frame)) {
		ip[0] |= 0x0f;
		ip[1] = ip[2] = ip[3] = ip[7] = 0xff;
	} else {
		ip[1] = ip[8] = ip[10] = ip[11] = 0xff;
	}
	udp[6] = udp[7] = udp[8 + 4] = 0xff;
	return crc32_gzip_refl(crc32_gzip_refl(0, head, 8 + rest - l3), frame + rest,
			       length - rest - 4);
}

static void mend_ip(uint8_t *frame)
{
	uint8_t *ip = frame + frame_l3_offset(frame);

	if (frame_is_ipv6(frame))
		return;
	put_be(ip + 10, 2, 0);
	put_be(ip + 10, 2, internet_checksum(ip, 20));
}

void frame_set_ecn_mark(uint8_t *frame)
{
	frame[frame_l3_offset(frame) + 1] |= SIM_ECN_MARKED << (frame_is_ipv6(frame) ? 4 : 0);
	mend_ip(frame);
}

void frame_mend_ip(struct sim_bytes *frame)
{
	mend_ip(frame->data);
}

void frame_mend(struct sim_bytes *frame)
{
	frame_mend_ip(frame);
	if (frame->length >= frame_l4_offset(frame->data) + 24) {
		uint32_t value = icrc(frame->data, frame->length);

		memcpy(frame->data + frame->length - 4, &value, 4);
	}
}

static void set_ip_length(struct sim_bytes *frame, uint32_t length)
{
	uint32_t l3 = frame_l3_offset(frame->data);

	frame->length = length;
	if (frame_is_ipv6(frame->data))
		put_be(frame->data + l3 + 4, 2, length - l3 - 40);
	else
		put_be(frame->data + l3 + 2, 2, length - l3);
}

void frame_resize(struct sim_bytes *frame, uint32_t length)
{
	uint32_t l4 = frame_l4_offset(frame->data);

	set_ip_length(frame, length);
	put_be(frame->data + l4 + 4, 2, length - l4);
	frame_mend(frame);
}

static uint8_t *start_ethernet(struct sim_bytes *frame, const struct sim_path *path, uint16_t type)
{
	memset(frame, 0, sizeof(*frame));
	memcpy(frame->data, path->to.mac, 6);
	memcpy(frame->data + 6, path->from.mac, 6);
	if (path->vlan != 0)
		put_be(frame->data + AT_ETHERTYPE, 4, 0x81000000 | path->vlan);

	uint8_t *l3 = frame->data + frame_l3_offset(frame->data);

	put_be(l3 - 2, 2, type);
	return l3;
}

uint8_t *frame_start_ip(struct sim_bytes *frame, const struct sim_path *path, uint8_t protocol,
			uint8_t traffic_class)
{
	uint8_t *ip = start_ethernet(frame, path, host_is_ipv6(&path->to) ? 0x86dd : 0x0800);

	if (host_is_ipv6(&path->to)) {
		put_be(ip, 4, 0x60012345 | traffic_class << 20);
		ip[6] = protocol;
		ip[7] = 64;
		memcpy(ip + 8, path->from.ip6, 16);
		memcpy(ip + 24, path->to.ip6, 16);
		return ip + 40;
	}
	ip[0] = 0x45;
	ip[1] = traffic_class;
	put_be(ip + 4, 2, 0x1234);
	ip[6] = 0x40;
	ip[8] = 64;
	ip[9] = protocol;
	put_be(ip + 12, 4, path->from.ip);
	put_be(ip + 16, 4, path->to.ip);
	return ip + 20;
}

void frame_make_arp(struct sim_bytes *frame, const struct sim_path *path, uint16_t operation)
{
	uint8_t *arp = start_ethernet(frame, path, 0x0806);

	put_be(arp, 6, 0x000108000604);
	put_be(arp + 6, 2, operation);
	memcpy(arp + 8, path->from.mac, 6);
	put_be(arp + 14, 4, path->from.ip);
	put_be(arp + 24, 4, path->to.ip);
	if (operation == SIM_ARP_REQUEST)
		memset(frame->data, 0xff, 6);
	else
		memcpy(arp + 18, path->to.mac, 6);
	frame->length = arp + 28 - frame->data;
}

void frame_resize_icmp(struct sim_bytes *frame, uint32_t length)
{
	uint32_t l4 = frame_l4_offset(frame->data);
	uint8_t *icmp = frame->data + l4;

	set_ip_length(frame, length);
	put_be(icmp + 2, 2, 0);
	put_be(icmp + 2, 2,
	       frame_is_ipv6(frame->data) ? frame_l4_checksum(frame->data, length)
					  : internet_checksum(icmp, length - l4));
	frame_mend_ip(frame);
}

void frame_make_discovery(struct sim_bytes *frame, const struct sim_path *path, uint8_t type)
{
	uint8_t group[16] = {0xff, 0x02, [11] = 0x01, 0xff}, *icmp;
	bool is_solicitation = type == SIM_SOLICITATION;
	struct sim_path to_target = *path;

	memcpy(group + 13, path->to.ip6 + 13, 3);
	if (is_solicitation)
		to_target.to = host_of_group(group);
	icmp = frame_start_ip(frame, &to_target, 58, 0);
	icmp[7 - 40] = 255;
	icmp[0] = type;
	icmp[4] = is_solicitation ? 0 : 0x60;
	memcpy(icmp + 8, is_solicitation ? path->to.ip6 : path->from.ip6, 16);
	put_be(icmp + 24, 2, is_solicitation ? 0x0101 : 0x0201);
	memcpy(icmp + 26, path->from.mac, 6);
	frame_resize_icmp(frame, icmp + 32 - frame->data);
}

void frame_make_ping(struct sim_bytes *frame, const struct sim_path *path, uint32_t length)
{
	bool ipv6 = host_is_ipv6(&path->to);
	uint8_t *icmp = frame_start_ip(frame, path, ipv6 ? 58 : 1, 0);

	icmp[0] = ipv6 ? 128 : 8;
	put_be(icmp + 4, 4, 0xbeef0001);
	for (uint32_t i = 0; i < length; i++)
		icmp[8 + i] = i + 1;
	frame_resize_icmp(frame, icmp + 8 + length - frame->data);
}

uint32_t frame_rxe_icrc(const uint8_t *frame, uint32_t length)
{
	uint32_t bth = frame_l4_offset(frame) + 8;

	return crc32_gzip_refl(icrc(frame, length), frame + bth, length - bth - 4);
}

bool frame_has_rxe_icrc(const uint8_t *frame, uint32_t length)
{
	return frame[frame_l4_offset(frame) + 8] == FLUSH &&
	       memcmp(frame + length - 4, &(uint32_t){frame_rxe_icrc(frame, length)}, 4) == 0;
}

void frame_check_envelope(const uint8_t *frame, uint32_t length)
{
	uint32_t l3 = frame_l3_offset(frame), l4 = frame_l4_offset(frame);
	const uint8_t *ip = frame + l3, *udp = frame + l4;
	uint32_t crc = icrc(frame, length);

	if (frame_is_ipv6(frame)) {
		assert_int_equal(ip[0] >> 4, 6);
		assert_int_equal(get_be(ip + 4, 2), length - l4);
	} else {
		assert_int_equal(ip[0], 0x45);
		assert_int_equal(get_be(ip + 2, 2), length - l3);
		assert_int_equal(get_be(ip + 6, 2), 0x4000);
		assert_int_equal(internet_checksum(ip, 20), 0);
	}
	assert_in_range(get_be(udp, 2), 0xc000, 0xffff);
	assert_int_equal(get_be(udp + 4, 2), length - l4);
	if (get_be(udp + 6, 2) != 0)
		assert_int_equal(frame_l4_checksum(frame, length), 0);
	assert_int_equal((length - l3) % 4, 0);
	if (!frame_has_rxe_icrc(frame, length))
		assert_memory_equal(frame + length - 4, &crc, 4);
}
