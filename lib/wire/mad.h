/* SPDX-License-Identifier: BSD-3-Clause */
/* The connection manager's messages: management datagrams of 256 bytes, big-endian. */
#pragma once

#include <stdint.h>

#include <rte_byteorder.h>

#define MAD_LENGTH 256
#define MAD_BASE_VERSION 1
#define MAD_CLASS_CM 7
#define MAD_CM_VERSION 2
#define MAD_METHOD_SEND 3
/* Linux's rdma_cm makes a service id by adding a port to the base of its port space. */
#define CM_SERVICE_TCP UINT64_C(0x01060000)
#define CM_SERVICE_UDP UINT64_C(0x01110000)

/* Flags, each with the field of struct cm_req or struct cm_rep that holds it. */
#define CM_REQ_FLOW_CONTROL 0x01 /* timeout_transport */
#define CM_REQ_SRQ 0x08		 /* cm_retries */
#define CM_REQ_XRC 0x01		 /* cm_retries, as the extended transport type */
#define CM_REP_FLOW_CONTROL 0x01 /* ack_delay */
#define CM_REP_SRQ 0x10		 /* rnr_retry */

enum cm_message {
	CM_REQ = 0x10,
	CM_MRA,
	CM_REJ,
	CM_REP,
	CM_RTU,
	CM_DREQ,
	CM_DREP,
	CM_SIDR_REQ,
	CM_SIDR_REP,
};

/* The top two bits of an MRA's or a REJ's `subject`: the message that it answers. */
enum cm_subject {
	CM_SUBJECT_MASK = 0xc0,
	CM_ABOUT_REQ = 0x00,
	CM_ABOUT_REP = 0x40,
	CM_ABOUT_OTHER = 0x80,
};

struct __attribute__((packed)) cm_path {
	rte_be16_t local_lid;
	rte_be16_t remote_lid;
	uint8_t local_gid[16];
	uint8_t remote_gid[16];
	rte_be32_t flow_label_rate; /* flow label:20, reserved:6, rate:6 */
	uint8_t traffic_class;
	uint8_t hop_limit;
	uint8_t service_level;
	uint8_t ack_timeout; /* the top 5 bits */
};

/* The start of a request's private data. */
struct __attribute__((packed)) cm_ip_header {
	uint8_t version;
	uint8_t ip_version; /* the top 4 bits */
	rte_be16_t source_port;
	uint8_t source[16]; /* IPv4 in the last four bytes */
	uint8_t destination[16];
};

struct __attribute__((packed)) cm_req {
	rte_be64_t service_id;
	rte_be64_t guid;
	rte_be32_t reserved;
	rte_be32_t qkey;
	rte_be32_t qpn_resources;     /* QPN:24, responder resources:8 */
	rte_be32_t initiator_depth;   /* the low 8 bits */
	rte_be32_t timeout_transport; /* low byte: peer's timeout:5, service:2, flow control:1 */
	rte_be32_t psn_timeout_retry; /* PSN:24, sender's timeout:5, retry count:3 */
	rte_be16_t pkey;
	uint8_t mtu_rnr_retry; /* MTU code:4, reserved:1, RNR retry count:3 */
	uint8_t cm_retries;    /* the top 4 bits */
	struct cm_path primary;
	struct cm_path alternate;
	struct cm_ip_header ip;
	uint8_t data[56];
};

struct __attribute__((packed)) cm_rep {
	rte_be32_t qkey;
	rte_be32_t qpn;	       /* the top 24 bits */
	rte_be32_t target_qpn; /* the top 24 bits; an XRC target has its QPN here, and not above */
	rte_be32_t psn;	       /* the top 24 bits */
	uint8_t responder_resources;
	uint8_t initiator_depth;
	uint8_t ack_delay; /* the top 5 bits */
	uint8_t rnr_retry; /* the top 3 bits */
	rte_be64_t guid;
	uint8_t data[196];
};

struct __attribute__((packed)) cm_rej {
	uint8_t subject;
	uint8_t info_length; /* the top 7 bits */
	rte_be16_t reason;
	uint8_t info[72];
	uint8_t data[148];
};

struct __attribute__((packed)) cm_mra {
	uint8_t subject;
	uint8_t service_timeout; /* the top 5 bits */
};

struct __attribute__((packed)) cm_dreq {
	rte_be32_t remote_qpn; /* the top 24 bits */
	uint8_t data[220];
};

struct __attribute__((packed)) cm_sidr_req {
	rte_be64_t service_id;
	struct cm_ip_header ip;
	uint8_t data[180];
};

struct __attribute__((packed)) cm_sidr_rep {
	rte_be32_t qpn; /* the top 24 bits */
	rte_be64_t service_id;
	rte_be32_t qkey;
	uint8_t info[72];
	uint8_t data[136];
};

struct __attribute__((packed)) mad {
	uint8_t base_version;
	uint8_t class;
	uint8_t class_version;
	uint8_t method;
	rte_be16_t status;
	rte_be16_t class_specific;
	rte_be64_t transaction;
	rte_be16_t attribute;
	rte_be16_t reserved;
	rte_be32_t modifier;
	rte_be32_t local_id; /* the sender's id; in both SIDR messages, the request id */
	union {
		rte_be32_t remote_id;
		rte_be16_t sidr_pkey;
		uint8_t sidr_status;
	};
	union {
		struct cm_req req;
		struct cm_rep rep;
		struct cm_rej rej;
		struct cm_mra mra;
		struct cm_dreq dreq;
		struct cm_sidr_req sidr_req;
		struct cm_sidr_rep sidr_rep;
		uint8_t data[224]; /* of an RTU or a DREP */
	};
};

_Static_assert(sizeof(struct mad) == MAD_LENGTH, "a MAD has 256 bytes");
