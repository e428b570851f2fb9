/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * XRC. An initiator QP only sends, and each of its requests names an SRQ. A target QP only
 * responds. It executes a request with the receives, the CQ and the PD of that SRQ, which may
 * belong to any process or engine that has opened the target's domain.
 *
 * Links steer a request by its SRQ's number, and not by its QPN. So each engine that gets requests
 * for a target has a replica of it, which is a QP of that engine. The replicas have one entry in
 * the device's table, with the target's attributes and the PSN that it expects. Only the engine
 * that has the packet with that PSN can go on, so no lock is needed, and no process depends on the
 * one that created the target.
 *
 *   domain.c     domains, the table, and who holds what
 *   target.c     creates, opens and destroys targets and their replicas
 *   replica.c    keeps a replica and the table's entry in step
 *   srq.c        numbers the SRQs, and points a replica at a request's SRQ
 *   order.c      holds requests back while another replica executes the ones before them
 *   initiator.h  keeps our own requests from needing that
 */
#pragma once

#include "stats/setting.h"
#include "transport/queues/srq.h"

struct uroce_xrcd {
	struct transport *transport; /* the first engine's */
	uint64_t id;		     /* the same in each process that has opened it */
	int inode;		     /* an O_PATH descriptor, or -1 */
	unsigned int opens;
	atomic_uint users;	/* SRQs, and replicas that have handles */
	atomic_uint srq_engine; /* 1 + the index of its first SRQ's engine, or 0 */
	atomic_bool is_spread;	/* another engine or process is known to have it too */
	LIST_ENTRY(uroce_xrcd) link;
};

/* The value of an entry's `state`. Another process may have left junk in it. */
struct xrc_state {
	struct uroce_qp_attr attr;
	uint64_t domain;
	uint32_t qpn;	/* 0: destroyed */
	uint32_t epoch; /* rises when the target is created, reset or destroyed */
	uint32_t event; /* the enum uroce_async_type that tells of its failure, or 0 */
};

_Static_assert(sizeof(struct xrc_state) <= STATS_SETTING_SIZE, "the state fits a setting");

struct xrc_entry {
	_Alignas(64) _Atomic uint64_t progress; /* see xrc_progress */
	atomic_uint holders;			/* engines, unless the link knows of holders */
	_Alignas(64) struct stored_setting state;
};

#define XRC_TABLE_SIZE (QPN_INDICES * sizeof(struct xrc_entry))
#define XRC_PROGRESS_MSN_SHIFT 24
#define XRC_PROGRESS_IN_MESSAGE (UINT64_C(1) << 48)

/* How far a target has got, in one word. Its low bits are the expected PSN. */
static inline uint64_t xrc_progress(uint32_t psn, uint32_t msn, bool is_in_message)
{
	return (psn & PSN_MASK) | (uint64_t)(msn & AETH_MSN_MASK) << XRC_PROGRESS_MSN_SHIFT |
	       (is_in_message ? XRC_PROGRESS_IN_MESSAGE : 0);
}

/* A replica's own state, which follows its struct uroce_qp. */
struct xrc_target {
	struct xrc_entry *entry;
	uint64_t progress; /* as last read from the entry, or written to it */
	/* From the entry's state, as of `version`. */
	uint64_t domain;
	uint32_t qpn;
	uint32_t epoch;
	uint32_t version;

	uint8_t event;		    /* that has told of this replica's failure, or 0 */
	bool is_following;	    /* a change of attributes comes from the entry */
	bool is_in_other_message;   /* another replica is in the middle of a message */
	unsigned int handles;	    /* that the program has created or opened */
	struct uroce_xrcd *xrcd;    /* while it has handles */
	struct held_requests *held; /* order.c; or NULL */
	TAILQ_ENTRY(xrc_target) link;
};

static inline struct xrc_target *xrc_target_of(const struct uroce_qp *qp)
{
	return (struct xrc_target *)(qp + 1);
}

static inline struct uroce_qp *xrc_target_qp(struct xrc_target *target)
{
	return (struct uroce_qp *)target - 1;
}

/* domain.c */

void xrc_shared_init(struct xrc_shared *shared);
void xrc_shared_fini(struct xrc_shared *shared);
/* The engine's side of uroce_xrcd_open. */
int xrcd_open(struct transport *transport, int descriptor, int flags, struct uroce_xrcd **xrcd);
/* Whether another engine or process may have SRQs in the domain. It may take a system call. */
bool xrcd_is_spread(struct uroce_xrcd *xrcd);
/* Maps the table if need be. NULL on failure. */
struct xrc_entry *xrc_table_get(struct transport *transport);
/*
 * A target lives while some engine holds its entry. `flags` is 0, or for a new target O_CREAT with
 * O_EXCL. Fails as the link's `hold` does. An entry that was never held must not be touched.
 */
int xrc_entry_hold(struct transport *transport, uint32_t index, int flags);
void xrc_entry_release(struct transport *transport, uint32_t index);
/* For an engine that does not hold it. */
bool xrc_entry_is_held(struct transport *transport, uint32_t index);

/* target.c */

void xrc_init(struct transport *transport);
void xrc_fini(struct transport *transport);
/* The engine's sides of uroce_xrc_qp_create, uroce_xrc_qp_open and uroce_qp_destroy. */
int xrc_target_create(struct transport *transport, struct uroce_xrcd *xrcd, void *context,
		      struct uroce_qp **qp);
int xrc_target_open(struct transport *transport, struct uroce_xrcd *xrcd, uint32_t qpn,
		    void *context, struct uroce_qp **qp);
void xrc_target_close(struct uroce_qp *qp);
/* The engine's replica of target `qpn`, made if need be, and up to date. NULL if there is none. */
struct uroce_qp *xrc_target_find(struct transport *transport, uint32_t qpn);

/* replica.c */

/* Takes over what other replicas and direct accesses have changed. */
void xrc_sync(struct uroce_qp *qp);
/* After a change of the replica's state or attributes. */
void xrc_share_attr(struct uroce_qp *qp);
void xrc_share_progress_slow(struct uroce_qp *qp);
/* Begins a new epoch, in RESET. A `qpn` of 0 ends the target, unless its entry has changed. */
void xrc_share_identity(struct uroce_qp *qp, uint64_t domain, uint32_t qpn);

/* Call it for any QP, after its responder has executed requests, and before their ACK leaves. */
static inline void xrc_share_progress(struct uroce_qp *qp)
{
	if (unlikely(qp->type.is_target))
		xrc_share_progress_slow(qp);
}

/* srq.c */

/* Gives a new SRQ its number. */
int xrc_srq_add(struct uroce_srq *srq, struct uroce_xrcd *xrcd, struct uroce_cq *cq);
void xrc_srq_remove(struct uroce_srq *srq);
/* xrc_select_srq for another SRQ than the last request's. */
uint8_t xrc_switch_srq(struct uroce_qp *qp, uint32_t srqn);
/* Leaves the replica without an SRQ, and discards a receive that it has taken. */
void xrc_leave_srq(struct uroce_qp *qp);

/* The engine's SRQ with that number, if the target may use it; or NULL. */
static inline struct uroce_srq *xrc_find_srq(const struct uroce_qp *qp, uint32_t srqn)
{
	struct uroce_srq **srqs = qp->transport->xrc.srqs;
	struct uroce_srq *srq = srqs != NULL ? srqs[srqn % QPN_INDICES] : NULL;

	if (srq == NULL || srq->number != srqn || srq->xrcd->id != xrc_target_of(qp)->domain)
		return NULL;
	return srq;
}

/* Sets the replica's `srq`, `pd` and `recv_cq` for a request. Returns the request's outcome. */
static inline uint8_t xrc_select_srq(struct uroce_qp *qp, const struct packet *packet)
{
	qp->transport->xrc.latest_target = qp;
	if (likely(qp->srq != NULL && qp->srq->number == packet_srqn(packet)))
		return REQUEST_OK;
	return xrc_switch_srq(qp, packet_srqn(packet));
}

/* The PD of any QP's requests that name SRQ `srqn`. NULL if a target has no such SRQ. */
static inline struct uroce_pd *responder_pd(const struct uroce_qp *qp, uint32_t srqn)
{
	const struct uroce_srq *srq;

	if (likely(!qp->type.is_target))
		return qp->pd;
	srq = xrc_find_srq(qp, srqn);
	return srq != NULL ? srq->pd : NULL;
}

/* order.c */

/* For a request past the expected PSN. Returns false if the gap is to be taken for a loss. */
bool xrc_hold_request(struct uroce_qp *qp, const struct packet *packet, uint32_t psn);
void xrc_drop_held_requests(struct uroce_qp *qp);
