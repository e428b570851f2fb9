/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What a process of the local device publishes of its QPs and CQs, in memory that its peers map.
 * With it a peer executes writes and reads itself (direct.c), wakes the program and not a thread
 * (wakeup.c), and tells a slow responder from a lost packet (lossless.c).
 *
 * All this is optional. A QP that can't be published, for lack of room, works through frames alone.
 */
#pragma once

#include "memory/direct/grant.h"
#include "stats/arena.h"
#include "uroce_limits.h"

#define PUBLISHED_CQS 16384
#define PUBLISHED_QPS (1U << QPN_INDEX_BITS)

/* Not a bool, because a stray write may leave any value in it. */
typedef _Atomic uint8_t shared_flag;

/* Whether a response to requests that the QP has taken is still to come. */
enum owed_response {
	OWES_NOTHING,
	OWES_RESPONSE,
	OWES_FLUSH, /* the response is in the link, and leaves with the next flush */
};

/* The attributes that a responder's checks use. They change only while `is_open` is false. */
struct published_attrs {
	uint64_t pd;		 /* its address */
	uint64_t addr_hash;	 /* of the QP's own address and its peer's */
	uint64_t peer_addr_hash; /* what the peer's `addr_hash` must be */
	arena_ref record;
	uint32_t set;
	uint32_t peer_qpn;
	union {
		uint32_t qkey;
		uint32_t srqn; /* an XRC target's, which `pd` and `recv_cq` are of; or 0 */
	};
	uint32_t xrc_version; /* of the target's entry in the table; 0 for any other QP */
	uint16_t send_cq;     /* indices in `cqs`, or 0 */
	uint16_t recv_cq;
	uint16_t max_dest_rd_atomic;
	uint8_t access;
	uint8_t opcode_base;
	uint8_t mtu_shift;
	uint8_t padding[7];
};

/* The latest request that a peer has begun directly, in case frames bring the rest. */
struct published_write {
	uint64_t addr;
	uint32_t key;
	uint32_t length; /* 0 for a read */
	uint32_t psn;	 /* of its first packet */
};

#define SIGNALLED_IS_SET (UINT32_C(1) << 31)

/*
 * The QP expects the PSN `frame_psn + direct_psns`. The QP's process and its peer each advance one
 * of the two, and never at once.
 */
struct published_qp {
	/* What the data path writes. */
	_Alignas(128) _Atomic uint32_t frame_psn;
	_Atomic uint32_t frame_messages;
	_Atomic uint32_t signalled_end; /* the PSN after the newest signalled request in flight */
	_Atomic uint8_t owes;		/* enum owed_response */
	shared_flag has_unsent;		/* an ACK would let the requester go on */
	shared_flag is_open;		/* the QP receives, and `attrs` is valid */
	shared_flag awaits_first;	/* it has yet to raise "communication established" */
	shared_flag is_retired; /* a peer was stopped within an access, so the entry is never used
				   again */
	_Atomic uint8_t fatal_rnr_naks; /* so many for one request fail the QP; 0: none do */
	/* The values of the next two that the responder's own state includes. */
	uint32_t known_psns;
	uint32_t known_messages;

	/* The peer writes these, and `direct_psns` last. */
	_Atomic uint32_t direct_psns;
	_Atomic uint32_t direct_messages;
	struct published_write write;

	_Alignas(64) struct published_attrs attrs;
};

enum published_arming {
	CQ_DISARMED,
	CQ_ARMED,
	CQ_ARMED_SOLICITED,
	CQ_CLAIMED, /* a peer writes the token for the next event, or has written it */
};

struct published_cq {
	_Atomic uint32_t arming;   /* enum published_arming, and a count: see wakeup.c */
	_Atomic uint32_t event_id; /* for the link's `notify`; 0: the entry is free */
};

#define QPS_PER_PAGE (MIN_PAGE_BYTES / sizeof(struct published_qp))

/* From `grant.accesses` on, pages are allocated at first need. Until then they may raise SIGBUS. */
struct published {
	_Atomic uint64_t layout; /* set last. It differs between builds that can't work together. */
	shared_flag has_first_contact; /* a peer has accessed a QP with `awaits_first` */
	_Atomic uint32_t cq_end;       /* `cqs` is allocated up to this index */
	_Atomic uint64_t qp_pages[PUBLISHED_QPS / QPS_PER_PAGE / 64]; /* a bit for each allocated */
	struct grant grant;
	_Alignas(MIN_PAGE_BYTES) struct published_cq cqs[PUBLISHED_CQS];
	struct published_qp qps[PUBLISHED_QPS];
};

/* Returns NULL unless the entry's page is allocated. */
static inline struct published_qp *published_qp_of(struct published *published, uint32_t qpn)
{
	uint32_t index = qpn % PUBLISHED_QPS;
	uint32_t page = index / QPS_PER_PAGE;

	if (!(atomic_load(&published->qp_pages[page / 64]) >> (page % 64) & 1))
		return NULL;
	return &published->qps[index];
}
