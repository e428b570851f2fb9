/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The objects behind libibverbs' structs. Each holds the program's struct, `ibv`, and the core's
 * object, `core`.
 */
#pragma once

#include <infiniband/verbs.h>

#include <rte_branch_prediction.h>
#include <rte_common.h>

#include "transport/qp/type.h"
#include "uroce_limits.h"
#include "verbs/device/device.h"
#include "verbs/event/unacked.h"
#include "wire/roce.h"

/* verbs.h has macros with the names of these functions, which this library defines. */
#undef ibv_get_device_list
#undef ibv_query_port
#undef ibv_reg_mr
#undef ibv_reg_mr_iova

/* In the order in which a context that closes destroys what is left. */
enum object_kind {
	OBJECT_CONNECTED_QP,
	OBJECT_UD_QP,
	OBJECT_AH,
	OBJECT_RETIRED_AH,
	OBJECT_MW,
	OBJECT_MR,
	OBJECT_SRQ,
	OBJECT_XRCD,
	OBJECT_CQ,
	OBJECT_PARENT_DOMAIN,
	OBJECT_TD,
	OBJECT_PD,
	OBJECT_KINDS,
};

extern const char *const object_kind_names[OBJECT_KINDS];

/* The dependencies between objects that the core device does not track. */
enum object_use {
	USED_DOMAIN,
	USED_TD,
	USED_XRCD = USED_TD, /* no object uses both */
	OBJECT_USES
};

struct object {
	struct verbs_device *dev;
	unsigned int generation; /* the device's, when the object was created */
	struct device_ref ref;
	struct context *context;
	/* Destroys its core object. Called with the engine lock. */
	int (*release)(struct object *object);
	void *memory;		/* the allocation that contains it */
	struct call_site *site; /* that made it, under --strict */
	struct unacked_events unacked;
	unsigned int users : 28;
	unsigned int kind : 4; /* enum object_kind, at its creation */
	uint32_t number;       /* for monitor/resource_snapshot.c */
	struct object *used[OBJECT_USES];
	LIST_HEAD(, async_event) async_events; /* that the program has not read */
	LIST_ENTRY(object) link;
};

struct context {
	LIST_HEAD(, object) objects[OBJECT_KINDS];
	uint32_t next_handle;
	uint64_t serial;		 /* unique in the process, unlike the address */
	uint32_t number;		 /* for monitor/resource_snapshot.c */
	unsigned int retires_until_scan; /* ibv_destroy_ah calls before ah_free_retired runs */
	unsigned int orphans; /* once it is closed: objects that the program has yet to destroy */
	struct event_queue async;
	LIST_ENTRY(context) link;
	struct verbs_context verbs;
};

struct pd {
	struct ibv_pd ibv;
	struct object object;
	struct uroce_pd *core;
	struct pd *protection_domain; /* set instead of `core` in a parent domain */
	bool lets_device_stop;
};

/* What the latest poll found, since the CQ's latest event or arming. */
enum cq_last_poll {
	CQ_NOT_POLLED,
	CQ_POLLED_EMPTY,
	CQ_POLLED_ENTRIES,
};

struct cq {
	union {
		struct ibv_cq ibv;
		struct ibv_cq_ex ex;
	};
	struct object object;
	struct uroce_cq *core;
	struct event event; /* queued in its channel while `pending_events` is not 0 */
	unsigned int pending_events;
	enum cq_last_poll last_poll;
	uint64_t round; /* for progress_should_wait */
	executor_binding executor;
	unsigned int empty_polls; /* in the executor, since its latest post for this CQ */
	bool is_armed;
	bool is_armed_nonempty; /* it had entries when it was armed */
	bool lacks_event;	/* that it would have got for those entries, but for --strict */
	bool solicited_only;
	LIST_ENTRY(cq) armed_nonempty_link;
	/* For the extended polling calls. */
	bool needs_poll_mutex;
	struct uroce_wc current;
	uint64_t current_unix_ns; /* the wall-clock time of `current`; 0 until it is first read */
};

struct xrcd {
	struct ibv_xrcd ibv;
	struct object object;
	struct uroce_xrcd *core;
};

struct srq {
	struct ibv_srq ibv;
	struct object object;
	struct uroce_srq *core;
	struct cq *cq; /* NULL unless it is an XRC SRQ */
};

/* The fields of a path that ibv_query_qp gives back, and that the core does not keep. */
struct path_extras {
	uint16_t dlid;
	uint8_t sl;
	uint8_t src_path_bits;
	uint8_t static_rate;
	uint8_t sgid_index;
};

/* `ibv` comes last, because a QP that has a `batch` is allocated with the rest of an ibv_qp_ex. */
struct qp {
	struct object object;
	struct uroce_qp *core;
	struct batch *batch;	  /* for the ibv_wr calls, or NULL */
	struct strict_qp *strict; /* NULL except under --strict */
	struct qp *next_handle; /* a ring of those with one `core`, which an XRC target may have */
	struct ibv_qp_cap cap;
	struct path_extras path;
	bool sq_sig_all;
	bool en_sqd_async_notify;
	uint8_t path_mig_state;
	struct ibv_qp ibv;
};

struct mw {
	struct ibv_mw ibv;
	struct object object;
	struct uroce_mw *core;
	uint32_t first_key; /* kept here, because programs overwrite `ibv.rkey` */
};

struct ah {
	struct ibv_ah ibv;
	struct object object;
	struct uroce_ah *core;
};

static inline struct context *context_of(struct ibv_context *context)
{
	return container_of(context, struct context, verbs.context);
}

static inline struct qp *qp_of(struct ibv_qp *qp)
{
	return container_of(qp, struct qp, ibv);
}

static inline struct pd *pd_of(struct ibv_pd *pd)
{
	return container_of(pd, struct pd, ibv);
}

static inline struct cq *cq_of(struct ibv_cq *cq)
{
	return container_of(cq, struct cq, ibv);
}

static inline struct xrcd *xrcd_of(struct ibv_xrcd *xrcd)
{
	return container_of(xrcd, struct xrcd, ibv);
}

static inline struct srq *srq_of(struct ibv_srq *srq)
{
	return container_of(srq, struct srq, ibv);
}

/*
 * A disassociated object has no core object any more: this is the child of a fork, the device was
 * stopped under it, or its context is closed. Destroying it only frees it, and other verbs fail.
 */
static inline bool object_is_disassociated(const struct object *object)
{
	return unlikely(object->generation != object->dev->generation);
}

/* An orphan is an object whose context the program has closed. */
static inline bool object_is_orphan(const struct object *object)
{
	return __atomic_load_n(&object->context->orphans, __ATOMIC_RELAXED) != 0;
}

static inline const struct uroce_ah *ah_from_verbs(const struct ibv_ah *ah)
{
	return ah != NULL ? ((const struct ah *)ah)->core : NULL;
}

/* objects.c */
/* For a verb that has failed to create an object: frees the memory, sets errno and returns NULL. */
void *object_fail(void *memory, int error);
/* Calls device_enter, unless the object is disassociated. That gives -EIO. */
int object_enter(const struct object *object);
/* Waits until the object's events are acknowledged, and frees it. Returns 0 or a positive errno. */
int object_destroy(struct object *object);

/* Call these with the engine lock. */
/* Adds a new object to its context, and returns its handle. */
uint32_t object_add(struct object *object, void *memory, struct ibv_context *context,
		    enum object_kind kind, int (*release)(struct object *object));
/* While `used` has a user, it can't be destroyed. NULL ends the use. */
void object_use(struct object *user, enum object_use use, struct object *used);
void objects_destroy_all(struct context *context, enum object_kind kind);
/* Destroys the core objects of a context that stays open. */
void objects_disassociate(struct context *context);
/*
 * Destroys the core objects of a context that closes. The verbs objects stay allocated, because
 * garbage collectors destroy them later. Destroying the last of them frees the context.
 */
void objects_orphan(struct context *context);

/* pd.c, mr.c and mw.c */
/*
 * Calls device_start_and_enter, and gives the core PD. A PD has no state, so a disassociated one
 * gets a new core PD. That lets the child of a fork use its parent's.
 */
int pd_enter(struct ibv_pd *pd, struct uroce_pd **core);
void mr_add_ops(struct verbs_context *verbs);
void mw_add_ops(struct verbs_context *verbs);

/* parent_domain.c */
bool is_parent_domain(const struct ibv_pd *pd);
/* With the engine lock. It does nothing for a plain PD, whose users the core counts. */
void parent_domain_use(struct object *user, struct ibv_pd *pd);
void parent_domain_add_ops(struct verbs_context *verbs);

/* ah.c */
int path_from_verbs(struct verbs_device *dev, const struct ibv_ah_attr *attr,
		    struct uroce_ah_attr *path);
/* With the engine lock: frees the destroyed handles, unless a queued request might use one. */
void ah_free_retired(struct context *context);

/* query.c */
void query_add_ops(struct verbs_context *verbs);

/* channel.c */
int channel_req_notify_cq(struct ibv_cq *ibv, int solicited_only);
/* With the engine lock, before the CQ has a QP. */
void channel_attach(struct cq *cq);
/* With the engine lock, just before the core's CQ is destroyed. Withdraws its events too. */
void channel_detach(struct cq *cq);
/* With the engine lock: how many of the context's channels this process has made, and still has. */
unsigned int channel_count_own(const struct context *context);

/* cq.c and poll.c */
void cq_add_ops(struct verbs_context *verbs);
void poll_add_ops(struct verbs_context *verbs);
/* Call it once the CQ has its context. */
void poll_add_extended_ops(struct ibv_cq_ex *cq);

/* qp.c, qp_attr.c, srq.c and post.c */
void qp_add_ops(struct verbs_context *verbs);
int qp_limit_rate(struct ibv_qp *qp, struct ibv_qp_rate_limit_attr *attr);
void srq_add_ops(struct verbs_context *verbs);
void post_add_ops(struct verbs_context *verbs);
struct uroce_mw_binding binding_from_verbs(const struct ibv_mw *mw, uint32_t key,
					   const struct ibv_mw_bind_info *info);

/* xrc.c */
void xrc_add_ops(struct verbs_context *verbs);
struct ibv_qp *xrc_create_target(const struct ibv_qp_init_attr_ex *init);

/* wr.c */
/* Call it after `cap` is set. `qp->batch` is one block, for free(). */
int wr_batch_create(struct verbs_device *dev, struct qp *qp, enum ibv_qp_type type,
		    uint64_t operations);
