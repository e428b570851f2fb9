/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Queue pairs and completion queues. Each belongs to one engine, and only that engine's holder
 * may call these functions on it.
 */
#pragma once

#include "uroce_base.h"
#include "uroce_memory.h"

struct uroce_cq;
struct uroce_qp;
struct uroce_srq;
struct uroce_ah;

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
	UROCE_WC_ATOMIC_WRITE = 9,
	UROCE_WC_RECV = 128,
	UROCE_WC_RECV_WRITE_WITH_IMM = 129,
};

enum uroce_wc_flags {
	UROCE_WC_GRH = 1 << 0, /* UD: the buffer begins with UROCE_GRH_LENGTH bytes of IP header */
	UROCE_WC_WITH_IMM = 1 << 1,
	UROCE_WC_WITH_INV = 1 << 3, /* `imm` is the key that was invalidated */
	UROCE_WC_SOLICITED = 1 << 7,
};

struct uroce_wc {
	uint64_t wr_id;
	void *qp_context;
	uint64_t time_ns; /* on the device's clock */
	uint32_t qpn;
	uint32_t byte_len;
	uint32_t imm;	     /* in host order */
	uint32_t source_qpn; /* UD */
	uint8_t status;
	uint8_t opcode;
	uint8_t flags;
	uint8_t ip_version; /* UD: 4 or 6 */
};

/* The number of completions taken, or -EOVERFLOW once a CQ that overran is empty. */
int uroce_cq_poll(struct uroce_cq *cq, struct uroce_wc *wcs, unsigned int max);
/*
 * Calls `function` once, when the next completion comes; or only a solicited receive or an error.
 * It runs in the middle of the engine's step, so it must call nothing here: it only takes note.
 */
void uroce_cq_notify(struct uroce_cq *cq, bool solicited_only, void (*function)(void *context),
		     void *context);
/* Whether it holds a completion of the kind that uroce_cq_notify would wait for. */
bool uroce_cq_has(struct uroce_cq *cq, bool solicited_only);
/* It comes back in UROCE_ASYNC_CQ_ERR. */
void uroce_cq_set_context(struct uroce_cq *cq, void *context);
/* Keeps its completions. -EINVAL if they would not fit. */
int uroce_cq_resize(struct uroce_cq *cq, uint32_t depth);
/* -EBUSY while a QP uses it. */
int uroce_cq_destroy(struct uroce_cq *cq);
const char *uroce_wc_status_name(enum uroce_wc_status status);

enum uroce_qp_type {
	UROCE_QP_RC = 2,
	UROCE_QP_UC = 3,
	UROCE_QP_UD = 4,
};

enum uroce_qp_state {
	UROCE_QP_RESET = 0,
	UROCE_QP_INIT = 1,
	UROCE_QP_RTR = 2,
	UROCE_QP_RTS = 3,
	UROCE_QP_SQD = 4, /* it begins no further request, and tells when the others have ended */
	UROCE_QP_SQE = 5, /* UC and UD: a request failed, but it still receives */
	UROCE_QP_ERROR = 6,
};

struct uroce_qp_init {
	struct uroce_cq *send_cq; /* both on one engine, which becomes the QP's */
	struct uroce_cq *recv_cq;
	struct uroce_srq *srq;	 /* on that engine too, or NULL */
	enum uroce_qp_type type; /* 0: RC */
	uint32_t max_send_wr;
	uint32_t max_recv_wr;
	uint32_t max_send_sge;
	uint32_t max_recv_sge;
	uint32_t max_inline;
	bool signal_all;
	void *context; /* comes back in each completion */
};

struct uroce_qp_attr {
	enum uroce_qp_state state;
	unsigned int access; /* what the peer may do */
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
	uint32_t
		rate_limit_kbps; /* of all that it sends but ACKs, from the IP header on; 0: none */
	uint16_t max_rd_atomic;	 /* reads and atomics that we may have under way */
	uint16_t max_dest_rd_atomic; /* and that the peer may */
	uint8_t min_rnr_timer;	     /* the specification's code, 0 to 31 */
	uint8_t timeout;	     /* 4.096 us << timeout; 0: none */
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

/* -EINVAL past a limit on its sizes, -ENOSPC on their number. */
int uroce_qp_create(struct uroce_pd *pd, const struct uroce_qp_init *init, struct uroce_qp **qp);
/* Also takes its completions out of its CQs. */
void uroce_qp_destroy(struct uroce_qp *qp);
uint32_t uroce_qp_number(const struct uroce_qp *qp);
/*
 * One step of the state machine, with the attributes that the specification asks for in it.
 * A failure changes nothing. -ENETUNREACH: no route to the peer.
 */
int uroce_qp_modify(struct uroce_qp *qp, const struct uroce_qp_attr *attr, unsigned int mask);
/* Every step from RESET or INIT to RTS. */
int uroce_qp_connect(struct uroce_qp *qp, const struct uroce_qp_attr *attr);

#define UROCE_DETAIL_LENGTH 192

struct uroce_qp_status {
	struct uroce_qp_attr attr; /* sq_psn and rq_psn are the next to send and to receive */
	uint32_t unacked_psn;
	uint32_t window; /* packets */
	uint32_t sends_queued;
	uint32_t receives_queued;
	uint32_t groups; /* that it is attached to */
	uint64_t round_trip_ns;
	uint64_t rate_kbps; /* as its limit and congestion control allow now; 0: any */
	bool draining;	    /* in SQD */
	const char *reason; /* why it failed, as a fixed word; else "" */
	char detail[UROCE_DETAIL_LENGTH]; /* and in a sentence */
};

void uroce_qp_query(const struct uroce_qp *qp, struct uroce_qp_status *status);
const char *uroce_qp_state_name(enum uroce_qp_state state);
const char *uroce_qp_type_name(enum uroce_qp_type type);
/* Fails the QP for a cause that only the program knows, and logs that. `reason` must last. */
void uroce_qp_abort(struct uroce_qp *qp, const char *reason, const char *detail);

struct uroce_event {
	uint64_t sequence; /* from 1 on */
	uint64_t time_ms;  /* Unix time */
	uint32_t pid;
	uint32_t qpn; /* 0 if it has none here */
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
	UROCE_WR_ATOMIC_WRITE = 15,
};

enum uroce_send_flags {
	UROCE_SEND_FENCE = 1 << 0,
	UROCE_SEND_SIGNALED = 1 << 1,
	UROCE_SEND_SOLICITED = 1 << 2,
	UROCE_SEND_INLINE = 1 << 3,
};

struct uroce_send_wr {
	uint64_t wr_id;
	const struct uroce_sge *sges;
	uint32_t sge_count;
	enum uroce_wr_opcode opcode;
	unsigned int flags;
	uint32_t imm; /* in host order; or the key to invalidate */
	uint64_t remote_addr;
	uint32_t remote_key; /* UD: the Q_Key; with its top bit set, the QP's own */
	uint32_t remote_qpn; /* UD */
	uint64_t compare_add;
	uint64_t swap;		   /* also what an atomic write stores */
	const struct uroce_ah *ah; /* UD; it must last until the request completes */
	const struct uroce_mw_binding *binding;
};

struct uroce_recv_wr {
	uint64_t wr_id;
	const struct uroce_sge *sges;
	uint32_t sge_count;
};

/*
 * The engine's next step sends what was posted. -ENOMEM: the queue is full. A request or a receive
 * keeps its slot until its completion, or a later one of the same queue, has been polled.
 */
int uroce_post_send(struct uroce_qp *qp, const struct uroce_send_wr *wr);
/* All of them, or none. */
int uroce_post_sends(struct uroce_qp *qp, const struct uroce_send_wr *wrs, unsigned int count);
int uroce_post_recv(struct uroce_qp *qp, const struct uroce_recv_wr *wr);

struct uroce_srq_attr {
	uint32_t max_wr;
	uint32_t max_sge;
	uint32_t limit; /* only in a query */
};

/* -EBUSY while a QP uses it. */
int uroce_srq_destroy(struct uroce_srq *srq);
/* -EINVAL if more slots than `max_wr` are in use. */
int uroce_srq_resize(struct uroce_srq *srq, uint32_t max_wr);
/* UROCE_ASYNC_SRQ_LIMIT_REACHED comes once, when a message leaves fewer than `limit` receives. */
int uroce_srq_arm(struct uroce_srq *srq, uint32_t limit);
void uroce_srq_query(const struct uroce_srq *srq, struct uroce_srq_attr *attr);
int uroce_post_srq_recv(struct uroce_srq *srq, const struct uroce_recv_wr *wr);

#define UROCE_GRH_LENGTH 40
#define UROCE_MULTICAST_QPN 0xffffff

/* As in struct uroce_qp_attr, but the peer may be a group. */
struct uroce_ah_attr {
	struct uroce_addr peer;
	struct uroce_addr source;
	uint32_t flow_label;
	uint8_t traffic_class;
	uint8_t hop_limit;
};

/* These two are safe from any thread. */
void uroce_ah_destroy(struct uroce_ah *ah);
/* The way back to the sender of a received datagram. */
int uroce_ah_attr_from_grh(const uint8_t grh[UROCE_GRH_LENGTH], struct uroce_ah_attr *attr);

/* A UD QP gets what is sent to the groups that it is attached to, from this device too. */
int uroce_qp_attach(struct uroce_qp *qp, const struct uroce_addr *group);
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
	void *object_context; /* a QP's, an SRQ's or a CQ's */
};

/* It runs in the middle of an engine's step, so it must call nothing here: it only takes note. */
typedef void uroce_async_handler(const struct uroce_async_event *event, void *context);
