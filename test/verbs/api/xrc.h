/* SPDX-License-Identifier: BSD-3-Clause */
/* The helpers of the XRC tests. A member is a process that has an SRQ in a domain. */
#pragma once

#include "fixture.h"

/* What a request for an SRQ has to name. */
struct xrc_address {
	uint64_t addr;
	uint32_t key;
	uint32_t srqn;
	union ibv_gid gid;
};

/* These two leave `ep->qp` alone. The first opens the domain of the file `path`. */
struct ibv_xrcd *xrc_open_domain(struct ibv_context *context, const char *path, int flags);
struct xrc_address xrc_add_srq(struct endpoint *ep, struct ibv_xrcd *xrcd);
struct ibv_qp *xrc_create_target(struct ibv_xrcd *xrcd);
struct ibv_qp *xrc_open_target(struct ibv_xrcd *xrcd, uint32_t qpn);
/* Gives either end RC's masks, as Linux allows. */
void xrc_connect(struct ibv_qp *qp, union ibv_gid gid, uint32_t peer_qpn);
/* Posts a signalled request for the same offset in both buffers. */
void xrc_post(struct endpoint *ep, const struct xrc_address *to, enum ibv_wr_opcode opcode,
	      uint32_t offset, uint32_t length);

/* test_xrc.py sends these too. Each call is answered with a number. */
enum member_call {
	MEMBER_CREATE,	     /* a target; gives its number */
	MEMBER_OPEN,	     /* target `value`; gives 0 or errno */
	MEMBER_CONNECT,	     /* the target, to QP `value` at `gid` */
	MEMBER_CLOSE,	     /* the target */
	MEMBER_POST_RECV,    /* `value` receives of MEMBER_RECEIVE_BYTES, one after the other */
	MEMBER_RECEIVE,	     /* a message through target `value`; gives its immediate data */
	MEMBER_SLEEP,	     /* arms the CQ, answers, and then waits for its event */
	MEMBER_STATE,	     /* gives the target's */
	MEMBER_SET_STATE,    /* to `value` */
	MEMBER_EVENT,	     /* gives the type of the target's next event, but for COMM_EST */
	MEMBER_HAS_RECEIVED, /* whether its first `value` bytes have SENDER_SEED's pattern */
	MEMBER_END,
};

#define MEMBER_RECEIVE_BYTES 10000
#define MEMBER_SEED 9
#define SENDER_SEED 1

struct member {
	struct process process;
	struct xrc_address address;
};

/* The member runs behind the shell words of $MEMBER_LAUNCHER, or else on this process's device. */
struct member member_start(const char *domain_path);
uint32_t member_call(const struct member *member, enum member_call call, uint32_t value);
/* Connects the endpoint's QP and the member's target `qpn`. */
void member_connect_to(const struct member *member, struct endpoint *ep, uint32_t qpn);
/* The same with a new target, whose number it returns. */
uint32_t member_connect(const struct member *member, struct endpoint *ep);
void member_end(const struct member *member);
