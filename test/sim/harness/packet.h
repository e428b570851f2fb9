/* SPDX-License-Identifier: BSD-3-Clause */
/* Builds and parses frames from the specifications alone, and shares nothing with lib/wire. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum sim_opcode {
	SEND_FIRST,
	SEND_MIDDLE,
	SEND_LAST,
	SEND_LAST_IMM,
	SEND_ONLY,
	SEND_ONLY_IMM,
	WRITE_FIRST,
	WRITE_MIDDLE,
	WRITE_LAST,
	WRITE_LAST_IMM,
	WRITE_ONLY,
	WRITE_ONLY_IMM,
	READ_REQUEST,
	READ_FIRST,
	READ_MIDDLE,
	READ_LAST,
	READ_ONLY,
	ACKNOWLEDGE,
	ATOMIC_ACK,
	CMP_SWAP,
	FETCH_ADD,
	SEND_LAST_INV = 0x16,
	SEND_ONLY_INV,
	FLUSH = 0x1c,
	ATOMIC_WRITE,
	UC = 0x20, /* plus a send or a write, as in UC + SEND_FIRST */
	UD_SEND_ONLY = 0x64,
	UD_SEND_ONLY_IMM,
	CNP = 0x81,
	XRC = 0xa0,  /* plus any opcode of RC */
	SACK = 0xd1, /* uroce's own, in the manufacturers' range */
};

enum sim_syndrome {
	ACK = 0x1f,
	RNR_NAK = 0x20, /* plus the timer's code */
	NAK_SEQUENCE = 0x60,
	NAK_INVALID = 0x61,
	NAK_ACCESS = 0x62,
	NAK_OPERATION = 0x63,
};

enum sim_ecn {
	SIM_ECN_CAPABLE = 2,
	SIM_ECN_MARKED = 3,
};

/* Offsets in an untagged frame of IPv4. */
enum {
	AT_ETHERTYPE = 12,
	AT_IP = 14,
	AT_UDP = 34,
	AT_BTH = 42,
	AT_AFTER_BTH = 54,
};

#define SIM_OFFER 0x20 /* in `reserved`: selective retransmission */
#define SIM_PSN_MASK 0xffffff
#define SIM_GROUP_QPN 0xffffff
#define SIM_ARP_REQUEST 1
#define SIM_ARP_REPLY 2
#define SIM_SOLICITATION 135
#define SIM_ADVERTISEMENT 136

struct sim_bytes {
	uint32_t length;
	uint8_t data[4400];
};

struct sim_host {
	uint8_t mac[6];
	uint32_t ip;
	uint8_t ip6[16]; /* unless this is all zeros, the host speaks IPv6 */
};

/* The addresses of a frame. */
struct sim_path {
	struct sim_host from, to;
	uint16_t vlan;
};

/* Only the fields that the opcode carries are used. */
struct sim_packet {
	uint8_t opcode;
	bool solicited;
	bool ack_request;
	uint8_t reserved; /* the seven bits after AckReq */
	uint32_t dest_qpn;
	uint32_t psn;
	uint32_t srqn; /* the whole XRCETH, whose top byte is reserved */
	uint32_t feth; /* the placement type in bits 0-3, and the selectivity level in 4-5 */
	uint64_t va;
	uint32_t key;
	uint32_t dma_length;
	uint64_t swap_add;
	uint64_t compare;
	uint8_t syndrome;
	uint32_t msn;
	uint64_t original;
	uint32_t imm; /* or the key to invalidate */
	uint32_t qkey;
	uint32_t source_qpn;
	const uint8_t *payload;	  /* NULL: bytes of 0x5a */
	uint32_t length;	  /* a CNP has 16 reserved bytes instead */
	bool has_rxe_icrc;	  /* a flush's ICRC covers its transport headers twice */
	uint8_t traffic_class;	  /* with the ECN bits */
	uint32_t bottleneck_mbps; /* in a CNP that was sent */
};

/* RC's opcode for one of XRC. Any other stays as it is. */
static inline uint8_t sim_as_rc(uint8_t opcode)
{
	return opcode >= XRC && opcode < XRC + 0x20 ? opcode - XRC : opcode;
}

uint64_t get_be(const uint8_t *at, unsigned int size);
void put_be(uint8_t *at, unsigned int size, uint64_t value);
uint16_t internet_checksum(const uint8_t *data, uint32_t length);

bool host_is_ipv6(const struct sim_host *host);
/* The group with this GID, and with the MAC that goes with it. */
struct sim_host host_of_group(const uint8_t gid[16]);

/* Where the IP or ARP header starts. */
uint32_t frame_l3_offset(const uint8_t *frame);
bool frame_is_ipv6(const uint8_t *frame);
/* Where the UDP or ICMP header starts. */
uint32_t frame_l4_offset(const uint8_t *frame);
/* The UDP or ICMPv6 checksum, with the pseudo-header. It is 0 if the frame's checksum is right. */
uint16_t frame_l4_checksum(const uint8_t *frame, uint32_t length);
/* Sets SIM_ECN_MARKED, as a switch would. */
void frame_set_ecn_mark(uint8_t *frame);
bool frame_is_roce(const uint8_t *frame, uint32_t length);

void frame_make_roce(struct sim_bytes *frame, const struct sim_path *path,
		     const struct sim_packet *packet);
void frame_make_arp(struct sim_bytes *frame, const struct sim_path *path, uint16_t operation);
/* A solicitation goes to the target's solicited-node group. */
void frame_make_discovery(struct sim_bytes *frame, const struct sim_path *path, uint8_t type);
void frame_make_ping(struct sim_bytes *frame, const struct sim_path *path, uint32_t length);
/* Recomputes the IP checksum after an edit. */
void frame_mend_ip(struct sim_bytes *frame);
/* Recomputes the IP checksum and the ICRC. */
void frame_mend(struct sim_bytes *frame);
/* Sets the length of a RoCE frame and of its headers, and then calls frame_mend. */
void frame_resize(struct sim_bytes *frame, uint32_t length);
/* Sets the lengths of an ICMP message, and recomputes both of its checksums. */
void frame_resize_icmp(struct sim_bytes *frame, uint32_t length);

/* Fails the test unless the frame is right in every way that a receiver could check. */
void frame_decode(const uint8_t *frame, uint32_t length, struct sim_packet *packet);
/* The packet's name for assert_wire, such as "write_first", "uc_send" or "nak_access". */
const char *packet_name(const struct sim_packet *packet);
