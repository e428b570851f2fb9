/* SPDX-License-Identifier: BSD-3-Clause */
/* The InfiniBand transport headers, as RoCEv2 carries them. All fields are big-endian. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include <rte_byteorder.h>

#include "wire/ip.h"

#define ROCE_UDP_PORT 4791
#define ROCE_MIN_SOURCE_PORT 0xc000
#define ICRC_LENGTH 4
#define QPN_MASK 0xffffffU
#define QPN_GSI 1
#define QPN_MULTICAST 0xffffffU
#define QKEY_GSI 0x80010000U
#define QKEY_CONTROLLED 0x80000000U /* marks a Q_Key that only privileged programs may set */
#define PKEY_DEFAULT 0xffff
#define PKEY_FULL_MEMBER 0x8000
#define ROCE_MIN_MTU 256U
#define ROCE_MAX_MTU 4096U

struct __attribute__((packed)) bth {
	uint8_t opcode;
	uint8_t flags;
	rte_be16_t pkey;
	rte_be32_t dest_qp; /* the low 24 bits; the ICRC masks the top byte, which has BTH_BECN */
	rte_be32_t psn;	    /* the low 24 bits, and BTH_ACK_REQUEST */
};

/* In `flags`. */
#define BTH_SOLICITED 0x80
#define BTH_PAD_SHIFT 4
#define BTH_PAD_MASK 3
#define BTH_VERSION_MASK 0x0f
/* In the first byte of `dest_qp`. */
#define BTH_BECN 0x40
/* In `psn`. */
#define BTH_ACK_REQUEST 0x80000000U
/*
 * IBA reserves the seven bits below it, and receivers ignore them. Some fabrics use the highest for
 * adaptive routing. For the others, see transport/loss/recovery.h.
 */
#define BTH_RESERVED_SHIFT 24
#define BTH_SELECTIVE 0x20
#define BTH_CONTINUES_READ 0x10
#define BTH_REPLAY_MASK 0x0f

struct __attribute__((packed)) xrceth {
	rte_be32_t srq; /* the low 24 bits */
};

struct __attribute__((packed)) feth {
	uint8_t reserved[3];
	uint8_t bits; /* the selectivity level and the placement type */
};

#define FETH_PLACEMENT_MASK 0x0f
#define FETH_SELECTIVITY_SHIFT 4
#define FETH_SELECTIVITY_MASK 3

struct __attribute__((packed)) reth {
	rte_be64_t addr;
	rte_be32_t key;
	rte_be32_t length;
};

struct __attribute__((packed)) atomic_eth {
	rte_be64_t addr;
	rte_be32_t key;
	rte_be64_t swap_add;
	rte_be64_t compare;
};

struct __attribute__((packed)) aeth {
	rte_be32_t syndrome_msn;
};

struct __attribute__((packed)) atomic_ack_eth {
	rte_be64_t original;
};

struct __attribute__((packed)) deth {
	rte_be32_t qkey;
	rte_be32_t source_qp;
};

struct __attribute__((packed)) immdt {
	rte_be32_t value;
};

struct __attribute__((packed)) ieth {
	rte_be32_t key;
};

/* The payload of OP_SACK. Offsets count from the BTH's PSN. */
struct __attribute__((packed)) sack {
	rte_be32_t horizon; /* the offset up to which each packet has arrived, or is in a gap */
	struct __attribute__((packed)) sack_gap {
		rte_be16_t offset;
		rte_be16_t length;
	} gaps[];
};

#define AETH_SYNDROME_SHIFT 24
#define AETH_MSN_MASK 0xffffffU

/* The AETH's first byte. */
enum syndrome {
	SYNDROME_KIND_MASK = 0x60,
	SYNDROME_VALUE_MASK = 0x1f, /* an ACK's credit code, an RNR timer code or a NAK code */
	SYNDROME_KIND_ACK = 0x00,
	SYNDROME_KIND_RNR = 0x20,
	SYNDROME_KIND_NAK = 0x60,

	SYNDROME_NO_CREDITS = 0x00, /* an ACK whose credit count is 0 */
	SYNDROME_ACK = 0x1f,	    /* an ACK with no credit count */
	SYNDROME_SEQUENCE = 0x60,
	SYNDROME_INVALID_REQUEST = 0x61,
	SYNDROME_REMOTE_ACCESS = 0x62,
	SYNDROME_REMOTE_OPERATION = 0x63,
};

static inline uint32_t bth_dest_qp(const struct bth *bth)
{
	return rte_be_to_cpu_32(bth->dest_qp) & QPN_MASK;
}

/* An XRC request's XRCETH comes straight after its BTH. */
static inline uint32_t bth_xrc_srq(const struct bth *bth)
{
	return rte_be_to_cpu_32(((const struct xrceth *)(bth + 1))->srq) & QPN_MASK;
}

static inline uint32_t bth_pad(const struct bth *bth)
{
	return bth->flags >> BTH_PAD_SHIFT & BTH_PAD_MASK;
}

static inline uint8_t aeth_syndrome(const struct aeth *aeth)
{
	return rte_be_to_cpu_32(aeth->syndrome_msn) >> AETH_SYNDROME_SHIFT;
}

/* The number of receives that an ACK's credit code stands for: 0, 1, 2, 3, 4, 6, 8, 12, ... */
static inline uint32_t aeth_credits(uint8_t code)
{
	if (code < 2)
		return code;
	return (2U + code % 2) << (code / 2 - 1);
}

static inline struct aeth aeth_make(uint8_t syndrome, uint32_t msn)
{
	uint32_t word = (uint32_t)syndrome << AETH_SYNDROME_SHIFT | (msn & AETH_MSN_MASK);

	return (struct aeth){rte_cpu_to_be_32(word)};
}

/* The largest RoCE MTU whose longest packet fits a link's MTU, over either IP version; or 0. */
static inline uint32_t roce_mtu_for_link(uint32_t link_mtu)
{
	const uint32_t headers = IPV6_LENGTH + UDP_LENGTH + sizeof(struct bth) +
				 sizeof(struct reth) + sizeof(struct immdt) + ICRC_LENGTH;

	for (uint32_t mtu = ROCE_MAX_MTU; mtu >= ROCE_MIN_MTU; mtu /= 2)
		if (mtu + headers <= link_mtu)
			return mtu;
	return 0;
}

/* An MTU's code in the connection manager and the verbs: 1 for 256, 5 for 4096, and 0 for none. */
static inline uint8_t roce_mtu_code(uint32_t mtu)
{
	return mtu != 0 ? __builtin_ctz(mtu) - 7 : 0;
}

/* The inverse of roce_mtu_code. Only the low four bits of `code` count. */
static inline uint32_t roce_mtu_of_code(unsigned int code)
{
	return 128U << (code & 0xf);
}

static inline bool roce_mtu_is_valid(uint32_t mtu)
{
	return mtu >= ROCE_MIN_MTU && mtu <= ROCE_MAX_MTU && (mtu & (mtu - 1)) == 0;
}

/* Linux's formula for the UDP source port, which folds the label's 20 bits to 14. */
static inline uint16_t roce_port_of_flow_label(uint32_t flow_label)
{
	return ROCE_MIN_SOURCE_PORT | ((flow_label ^ (flow_label & 0xfc000) >> 14) & 0x3fff);
}
