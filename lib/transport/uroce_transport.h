/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Queue pairs (QPs), completion queues (CQs), shared receive queues (SRQs) and address handles.
 *
 * Each QP, CQ and SRQ belongs to one engine. Only the thread that owns that engine may call the
 * functions on it, unless a comment says otherwise. A function that returns an int returns 0 or a
 * negative errno, and keeps no pointer to the structs that it is given. Enums have the values of
 * their counterparts in libibverbs.
 */
#pragma once

#include "uroce_base.h"
#include "uroce_memory.h"

#ifdef __cplusplus
extern "C" {
#endif

struct uroce_cq;
struct uroce_qp;
struct uroce_srq;
struct uroce_ah;
struct uroce_xrcd;

enum uroce_wc_status {
	UROCE_WC_SUCCESS = 0,
	UROCE_WC_LOC_LEN_ERR = 1,
	UROCE_WC_LOC_QP_OP_ERR = 2,
	UROCE_WC_LOC_PROT_ERR = 4,
	UROCE_WC_WR_FLUSH_ERR = 5,
	UROCE_WC_MW_BIND_ERR = 6,
	UROCE_WC_BAD_RESP_ERR = 7,
	UROCE_WC_REM_INV_REQ_ERR = 9,
	UROCE_WC_REM_ACCESS_ERR = 10,
	UROCE_WC_REM_OP_ERR = 11,
	UROCE_WC_RETRY_EXC_ERR = 12,
	UROCE_WC_RNR_RETRY_EXC_ERR = 13,
};

enum uroce_wc_opcode {
	UROCE_WC_SEND = 0,
	UROCE_WC_WRITE = 1,
	UROCE_WC_READ = 2,
	UROCE_WC_CMP_SWAP = 3,
	UROCE_WC_FETCH_ADD = 4,
	UROCE_WC_BIND_MW = 5,
	UROCE_WC_LOCAL_INV = 6,
	UROCE_WC_FLUSH = 8,
	UROCE_WC_ATOMIC_WRITE = 9,
	UROCE_WC_RECV = 128,
	UROCE_WC_RECV_WRITE_WITH_IMM = 129,
};

enum uroce_wc_flags {
	UROCE_WC_GRH = 1 << 0, /* UD: the buffer begins with the UROCE_GRH_LENGTH bytes of a GRH */
	UROCE_WC_WITH_IMM = 1 << 1,
	UROCE_WC_WITH_INV = 1 << 3, /* `imm` is the key that was invalidated */
	UROCE_WC_SOLICITED = 1 << 7,
};

/* A work completion. */
struct uroce_wc {
	uint64_t wr_id;
	void *qp_context; /* for an XRC receive, the SRQ's context */
	uint64_t time_ns; /* on the device's clock */
	uint32_t qpn;
	uint32_t byte_len;
	uint32_t imm;	     /* in host order */
	uint32_t source_qpn; /* UD */
	uint8_t status;	     /* enum uroce_wc_status */
	uint8_t opcode;	     /* enum uroce_wc_opcode */
	uint8_t flags;	     /* enum uroce_wc_flags */
	uint8_t ip_version;  /* UD: 4 or 6 */
};

/*
 * Moves up to `max` completions to `wcs`, oldest first, and returns their number. It does not step
 * the engine. -EOVERFLOW: the CQ has overrun, and all its completions have been polled.
 */
int uroce_cq_poll(struct uroce_cq *cq, struct uroce_wc *wcs, unsigned int max);
/*
 * Arms the CQ: `function` is called once, at the next completion. With `solicited_only`, only a
 * solicited receive or an error counts, unless the CQ is already armed for every completion.
 * `function` runs in the middle of the engine's work, so it must not call this library.
 */
void uroce_cq_notify(struct uroce_cq *cq, bool solicited_only, void (*function)(void *context),
		     void *context);
/* Whether the CQ holds a completion of the kind that uroce_cq_notify would wait for. */
bool uroce_cq_has(struct uroce_cq *cq, bool solicited_only);
/* Sets the `object_context` of the CQ's UROCE_ASYNC_CQ_ERR. */
void uroce_cq_set_context(struct uroce_cq *cq, void *context);
/*
 * Changes the CQ's depth, and keeps its completions.
 * -EINVAL: `depth` is 0, past the limit, or less than the completions in the CQ. -ENOMEM.
 */
int uroce_cq_resize(struct uroce_cq *cq, uint32_t depth);
/* Frees the CQ. -EBUSY: a QP uses it. */
int uroce_cq_destroy(struct uroce_cq *cq);
/* Returns a static string, which is "unknown" for an invalid status. Safe from any thread. */
const char *uroce_wc_status_name(enum uroce_wc_status status);

enum uroce_qp_type {
	UROCE_QP_RC = 2,
	UROCE_QP_UC = 3,
	UROCE_QP_UD = 4,
	UROCE_QP_XRC_SEND = 9,	/* an XRC initiator, which has no receive queue and no `recv_cq` */
	UROCE_QP_XRC_RECV = 10, /* an XRC target, from uroce_xrc_qp_create */
};

enum uroce_qp_state {
	UROCE_QP_RESET = 0,
	UROCE_QP_INIT = 1,
	UROCE_QP_RTR = 2,
	UROCE_QP_RTS = 3,
	UROCE_QP_SQD = 4, /* begins no further request, and raises UROCE_ASYNC_SQ_DRAINED */
	UROCE_QP_SQE = 5, /* UC and UD: a request has failed, but the QP still receives */
	UROCE_QP_ERROR = 6,
};

struct uroce_qp_init {
	struct uroce_cq *send_cq; /* both CQs are on one engine, which becomes the QP's */
	struct uroce_cq *recv_cq;
	struct uroce_srq *srq;	 /* on that engine too, or NULL */
	enum uroce_qp_type type; /* 0: RC */
	uint32_t max_send_wr;
	uint32_t max_recv_wr;
	uint32_t max_send_sge;
	uint32_t max_recv_sge;
	uint32_t max_inline;
	bool signal_all; /* as if each request had UROCE_SEND_SIGNALED */
	void *context;	 /* comes back in each completion and asynchronous event */
};

struct uroce_qp_attr {
	enum uroce_qp_state state;
	unsigned int access; /* what the peer may request: UROCE_ACCESS_REMOTE_* and _FLUSH_* */
	struct uroce_addr peer;
	struct uroce_addr source; /* none: the device's address nearest to the peer */
	uint32_t flow_label;	  /* picks the UDP source port; 0: derived from the QPNs */
	uint8_t traffic_class;	  /* DSCP in the top six bits; packets leave ECN-capable */
	uint8_t hop_limit;	  /* 0: 64 */
	uint32_t peer_qpn;
	uint32_t mtu; /* 256, 512, 1024, 2048 or 4096 */
	uint32_t rq_psn;
	uint32_t sq_psn;
	uint32_t qkey; /* UD */
	/* The limit for all that the QP sends but ACKs, counted from the IP header on; 0: none. */
	uint32_t rate_limit_kbps;
	uint16_t max_rd_atomic;	     /* reads and atomics that this QP may have outstanding */
	uint16_t max_dest_rd_atomic; /* reads and atomics that the peer may have outstanding */
	uint8_t min_rnr_timer;	     /* InfiniBand's RNR timer code, 0 to 31 */
	uint8_t timeout;	     /* the ACK timeout is 4.096 us << timeout, up to 31; 0: none */
	uint8_t retry;		     /* 0 to 7 */
	uint8_t rnr_retry;	     /* 0 to 6; 7: for ever */
};

enum uroce_qp_attr_mask {
	UROCE_QP_ATTR_STATE = 1 << 0,
	UROCE_QP_ATTR_ACCESS = 1 << 3,
	UROCE_QP_ATTR_QKEY = 1 << 6,
	UROCE_QP_ATTR_PATH = 1 << 7, /* peer, source, flow_label, traffic_class and hop_limit */
	UROCE_QP_ATTR_MTU = 1 << 8,
	UROCE_QP_ATTR_TIMEOUT = 1 << 9,
	UROCE_QP_ATTR_RETRY = 1 << 10,
	UROCE_QP_ATTR_RNR_RETRY = 1 << 11,
	UROCE_QP_ATTR_RQ_PSN = 1 << 12,
	UROCE_QP_ATTR_MAX_RD_ATOMIC = 1 << 13,
	UROCE_QP_ATTR_MIN_RNR_TIMER = 1 << 15,
	UROCE_QP_ATTR_SQ_PSN = 1 << 16,
	UROCE_QP_ATTR_MAX_DEST_RD_ATOMIC = 1 << 17,
	UROCE_QP_ATTR_PEER_QPN = 1 << 20,
	UROCE_QP_ATTR_RATE_LIMIT = 1 << 25,
};

/*
 * Creates a QP in RESET, on the engine of its CQs. The domain, the CQs and the SRQ can't be
 * destroyed before the QP. -EINVAL: a CQ is missing, the CQs and the SRQ are not on one engine of
 * the domain's device, the type is unknown, or a size is past its limit. -ENOSPC: the engine has no
 * free QP number. -ENOMEM.
 */
int uroce_qp_create(struct uroce_pd *pd, const struct uroce_qp_init *init, struct uroce_qp **qp);
/*
 * Frees the QP, and detaches it from its multicast groups. Its outstanding work is discarded with
 * no completion, and its completions that were not polled are removed from its CQs. For an XRC
 * target, it undoes one create or open, and the last of those on the device ends the target.
 */
void uroce_qp_destroy(struct uroce_qp *qp);
/* Returns the QP's number, which never changes. Safe from any thread. */
uint32_t uroce_qp_number(const struct uroce_qp *qp);
/*
 * Makes one state transition, and sets the attributes that `mask`, of enum uroce_qp_attr_mask,
 * selects. Each transition requires and allows the attributes that InfiniBand specifies for it. A
 * move to ERROR flushes the QP's work, and a move to RESET discards its work and its completions.
 * A failure changes nothing.
 * -EINVAL: the transition, the mask or a value is invalid, or in SQD the attribute must wait until
 * the QP has drained. -ENETUNREACH: there is no route to the peer. -EADDRNOTAVAIL: the source is
 * not an address of the device, or not of the peer's IP version. -ENOBUFS: the neighbour table is
 * full. -ENOMEM.
 */
int uroce_qp_modify(struct uroce_qp *qp, const struct uroce_qp_attr *attr, unsigned int mask);
/*
 * Makes every transition from RESET or INIT to RTS, with the attributes that the QP's type has, and
 * ignores `attr->state`. It fails as uroce_qp_modify does, and then leaves the QP in the last state
 * that it reached.
 */
int uroce_qp_connect(struct uroce_qp *qp, const struct uroce_qp_attr *attr);

#define UROCE_DETAIL_LENGTH 192

struct uroce_qp_status {
	struct uroce_qp_attr attr; /* sq_psn and rq_psn are the next to send and to receive */
	uint32_t unacked_psn;
	uint32_t window; /* packets */
	uint32_t sends_queued;
	uint32_t receives_queued;
	uint32_t groups; /* multicast groups that the QP is attached to */
	uint64_t round_trip_ns;
	uint64_t rate_kbps; /* what the rate limit and congestion control allow now; 0: any */
	bool draining;	    /* in SQD, and not drained yet */
	const char *reason; /* a fixed word for why the QP failed, or "" */
	char detail[UROCE_DETAIL_LENGTH]; /* the same in a sentence */
};

/* Fills `status` with the QP's attributes and current state. */
void uroce_qp_query(const struct uroce_qp *qp, struct uroce_qp_status *status);
/* Both return a static string, which is "unknown" for an invalid value. Safe from any thread. */
const char *uroce_qp_state_name(enum uroce_qp_state state);
const char *uroce_qp_type_name(enum uroce_qp_type type);
/*
 * Moves the QP to ERROR for a cause that only the program knows, and logs that cause. It does
 * nothing to a QP that is already in ERROR. `detail` is copied, but `reason` must outlive the QP.
 */
void uroce_qp_abort(struct uroce_qp *qp, const char *reason, const char *detail);

/* An entry of the event log. */
struct uroce_event {
	uint64_t sequence; /* from 1 on */
	uint64_t time_ms;  /* Unix time */
	uint32_t pid;
	uint32_t qpn; /* 0 if the event is about no QP */
	char reason[32];
	char detail[UROCE_DETAIL_LENGTH];
};

/* What the QPs of an automatic counter set have in common. */
enum uroce_auto_mode {
	UROCE_AUTO_TYPE = 1 << 0,
	UROCE_AUTO_PID = 1 << 1,
};

struct uroce_sge {
	uint64_t addr;
	uint32_t length;
	uint32_t key;
};

enum uroce_wr_opcode {
	UROCE_WR_WRITE = 0,
	UROCE_WR_WRITE_WITH_IMM = 1,
	UROCE_WR_SEND = 2,
	UROCE_WR_SEND_WITH_IMM = 3,
	UROCE_WR_READ = 4,
	UROCE_WR_CMP_SWAP = 5,
	UROCE_WR_FETCH_ADD = 6,
	UROCE_WR_LOCAL_INV = 7,
	UROCE_WR_BIND_MW = 8,
	UROCE_WR_SEND_WITH_INV = 9,
	UROCE_WR_FLUSH = 14,
	UROCE_WR_ATOMIC_WRITE = 15,
};

enum uroce_send_flags {
	UROCE_SEND_FENCE = 1 << 0,
	UROCE_SEND_SIGNALED = 1 << 1,
	UROCE_SEND_SOLICITED = 1 << 2,
	UROCE_SEND_INLINE = 1 << 3,
};

/* Where earlier writes must have arrived when a flush completes. */
enum uroce_flush_placement {
	UROCE_FLUSH_GLOBAL = 1 << 0,	 /* in sight of all the peer's CPUs */
	UROCE_FLUSH_PERSISTENT = 1 << 1, /* in the storage of the file that the peer has mapped */
};

enum uroce_flush_selectivity {
	UROCE_FLUSH_RANGE = 0, /* `length` bytes at `remote_addr` */
	UROCE_FLUSH_MR = 1,    /* the whole region of `remote_key` */
};

/* The operands of UROCE_WR_FLUSH. */
struct uroce_flush {
	uint32_t length;
	uint8_t placement;   /* enum uroce_flush_placement: either or both */
	uint8_t selectivity; /* enum uroce_flush_selectivity */
};

struct uroce_send_wr {
	uint64_t wr_id;
	const struct uroce_sge *sges;
	uint32_t sge_count;
	enum uroce_wr_opcode opcode;
	unsigned int flags; /* enum uroce_send_flags */
	uint32_t imm;	    /* in host order; or the key to invalidate */
	uint64_t remote_addr;
	uint32_t remote_key; /* UD: the Q_Key; with its top bit set, the QP's own */
	union {
		uint32_t remote_qpn;  /* UD */
		uint32_t remote_srqn; /* XRC */
	};
	union {
		uint64_t compare_add;	  /* what CMP_SWAP compares with, or FETCH_ADD adds */
		struct uroce_flush flush; /* FLUSH */
	};
	uint64_t swap;		   /* what CMP_SWAP or ATOMIC_WRITE stores */
	const struct uroce_ah *ah; /* UD; the handle must last until the request completes */
	const struct uroce_mw_binding *binding; /* BIND_MW */
};

struct uroce_recv_wr {
	uint64_t wr_id;
	const struct uroce_sge *sges;
	uint32_t sge_count;
};

/*
 * Queues a request, which the engine's next step sends. In SQE and ERROR it is flushed at once. The
 * buffers that `sges` name are in use until the request completes, unless it is inline. A request
 * or a receive keeps its slot until its completion, or a later one of its queue, has been polled.
 * -ENOMEM: the send queue is full. -EINVAL: the QP has not reached RTS; its type lacks the opcode;
 * the list, the inline data or the message is too long; a read or atomic is inline, or
 * max_rd_atomic is 0; an atomic's buffer has under 8 bytes; a bind has no binding; a flush has no
 * placement type, or an unknown type or level; a datagram has no address handle of the QP's
 * domain; or a QP's or SRQ's number is invalid.
 */
int uroce_post_send(struct uroce_qp *qp, const struct uroce_send_wr *wr);
/* Queues `count` requests as uroce_post_send does: all of them, or on an error none. */
int uroce_post_sends(struct uroce_qp *qp, const struct uroce_send_wr *wrs, unsigned int count);
/*
 * Queues a receive, whose buffers are in use until it completes. In ERROR it is flushed at once.
 * -ENOMEM: the receive queue is full. -EINVAL: the QP is in RESET, has an SRQ or is XRC, or the
 * list is too long.
 */
int uroce_post_recv(struct uroce_qp *qp, const struct uroce_recv_wr *wr);

struct uroce_srq_attr {
	uint32_t max_wr;
	uint32_t max_sge;
	uint32_t limit; /* only in a query */
};

/*
 * Frees the SRQ, and discards its receives. An XRC SRQ's completions that were not polled are
 * removed from its CQ. -EBUSY: a QP was created with it.
 */
int uroce_srq_destroy(struct uroce_srq *srq);
/*
 * Changes the SRQ's depth, and keeps its receives. -EINVAL: `max_wr` is 0, too large, or less than
 * the slots in use or the armed limit. -ENOMEM.
 */
int uroce_srq_resize(struct uroce_srq *srq, uint32_t max_wr);
/*
 * Asks for one UROCE_ASYNC_SRQ_LIMIT_REACHED, when a message leaves fewer than `limit` receives. A
 * limit of 0 disarms the SRQ. -EINVAL: `limit` is more than the SRQ's depth.
 */
int uroce_srq_arm(struct uroce_srq *srq, uint32_t limit);
/* Fills `attr` with the SRQ's sizes and its armed limit. */
void uroce_srq_query(const struct uroce_srq *srq, struct uroce_srq_attr *attr);
/* Queues a receive for any of the SRQ's QPs. -ENOMEM: the SRQ is full. -EINVAL: too many SGEs. */
int uroce_post_srq_recv(struct uroce_srq *srq, const struct uroce_recv_wr *wr);

/*
 * Creates an XRC SRQ, on the engine of `cq`, where its receives complete. A request that names it
 * may come through any target of the domain, and uses the keys of `pd`. It fails as
 * uroce_srq_create does, or with -ENOSPC if the engine has no free SRQ number.
 */
int uroce_xrc_srq_create(struct uroce_xrcd *xrcd, struct uroce_pd *pd, struct uroce_cq *cq,
			 const struct uroce_srq_attr *attr, void *context, struct uroce_srq **srq);
/* The number that requests name an XRC SRQ by, or 0 for any other SRQ. Safe from any thread. */
uint32_t uroce_srq_number(const struct uroce_srq *srq);
/* Undoes one uroce_xrcd_open. -EBUSY: that is the last, and an SRQ or a target uses the domain. */
int uroce_xrcd_close(struct uroce_xrcd *xrcd);

#define UROCE_GRH_LENGTH 40
#define UROCE_MULTICAST_QPN 0xffffff

/* The fields are those of struct uroce_qp_attr, but the peer may be a multicast group. */
struct uroce_ah_attr {
	struct uroce_addr peer;
	struct uroce_addr source;
	uint32_t flow_label;
	uint8_t traffic_class;
	uint8_t hop_limit;
};

/* Frees an address handle that no outstanding request uses. Safe from any thread. */
void uroce_ah_destroy(struct uroce_ah *ah);
/*
 * Fills `attr` with the path back to the sender of a received datagram. Safe from any thread.
 * -EINVAL: `grh` holds neither an IPv6 nor an IPv4 header.
 */
int uroce_ah_attr_from_grh(const uint8_t grh[UROCE_GRH_LENGTH], struct uroce_ah_attr *attr);

/*
 * Lets a UD QP receive what is sent to a multicast group, also from this device. Attaching twice
 * has no further effect. -EINVAL: the QP is not UD, or `group` is not a multicast address. -ENOSPC:
 * the engine has too many attachments. -ENOMEM.
 */
int uroce_qp_attach(struct uroce_qp *qp, const struct uroce_addr *group);
/* Undoes uroce_qp_attach. -EINVAL: the QP is not attached to `group`. */
int uroce_qp_detach(struct uroce_qp *qp, const struct uroce_addr *group);

enum uroce_async_type {
	UROCE_ASYNC_CQ_ERR = 0,
	UROCE_ASYNC_QP_FATAL = 1,
	UROCE_ASYNC_QP_REQ_ERR = 2,
	UROCE_ASYNC_QP_ACCESS_ERR = 3,
	UROCE_ASYNC_COMM_EST = 4,
	UROCE_ASYNC_SQ_DRAINED = 5,
	UROCE_ASYNC_PORT_ACTIVE = 9,
	UROCE_ASYNC_PORT_ERR = 10,
	UROCE_ASYNC_SRQ_LIMIT_REACHED = 15,
	UROCE_ASYNC_LAST_WQE_REACHED = 16,
};

struct uroce_async_event {
	enum uroce_async_type type;
	void *object;	      /* the CQ, QP, SRQ or device */
	void *object_context; /* the context of that QP, SRQ or CQ */
};

/*
 * The handler runs on the thread that owns the object's engine, in the middle of that engine's
 * work, so it must not call this library. `event` lasts only for the call.
 */
typedef void uroce_async_handler(const struct uroce_async_event *event, void *context);

#ifdef __cplusplus
}
#endif
