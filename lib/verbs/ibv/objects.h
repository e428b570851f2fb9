/* SPDX-License-Identifier: BSD-3-Clause */
/* What stands behind the structures of libibverbs. All but a QP begin with the program's part. */
#pragma once

#include <infiniband/verbs.h>

#include <rte_branch_prediction.h>
#include <rte_common.h>

#include "verbs/event/unacked.h"
#include "verbs/event/queue.h"
#include "verbs/device/device.h"
#include "uroce_limits.h"
#include "wire/roce.h"

/* The header has macros in front of these. */
#undef ibv_get_device_list
#undef ibv_query_port
#undef ibv_reg_mr
#undef ibv_reg_mr_iova

#define ADVERTISED_RD_ATOMIC 128

/* In the order in which a context that closes destroys what is left. */
enum object_kind {
	OBJECT_CONNECTED_QP,
	OBJECT_UD_QP,
	OBJECT_AH,
	OBJECT_RETIRED_AH,
	OBJECT_MW,
	OBJECT_MR,
	OBJECT_SRQ,
	OBJECT_CQ,
	OBJECT_PARENT_DOMAIN,
	OBJECT_TD,
	OBJECT_PD,
	OBJECT_KINDS,
};

/* The ties between objects that the device does not know of. */
enum object_use {
	USED_DOMAIN,
	USED_TD,
	OBJECT_USES
};

struct object {
	unsigned int generation;
	struct runtime_ref ref;
	struct context *context;
	/* Destroys its part in the device. The caller holds the engine. */
	int (*release)(struct object *object);
	void *memory;
	struct acks acks;
	unsigned int users;
	struct object *used[OBJECT_USES];
	LIST_HEAD(, async_event) async_events; /* that the program has not read */
	LIST_ENTRY(object) link;
};

struct context {
	LIST_HEAD(, object) objects[OBJECT_KINDS];
	uint32_t last_handle;
	unsigned int until_reaping; /* address handles that may be destroyed first */
	unsigned int abandoned; /* once it is closed: objects that the program has yet to destroy */
	struct event_queue async;
	LIST_ENTRY(context) link;
	struct verbs_context verbs;
};

struct pd {
	struct ibv_pd ibv;
	struct object object;
	struct uroce_pd *pd;
	struct pd *protection; /* in place of `pd`, in a parent domain */
	bool lets_device_stop;
};

/* What the latest poll found, since the CQ's latest event or arming. */
enum cq_news {
	CQ_NOT_POLLED,
	CQ_HAD_NONE,
	CQ_HAD_SOME,
};

struct cq {
	union {
		struct ibv_cq ibv;
		struct ibv_cq_ex ex;
	};
	struct object object;
	struct uroce_cq *cq;
	struct event event; /* in its channel, while it has any */
	unsigned int pending_events;
	enum cq_news news;
	bool is_overdue; /* it is armed, and had entries at that time */
	bool solicited_only;
	LIST_ENTRY(cq) overdue_link;
	bool is_shared;		  /* by threads that use the extended calls */
	struct uroce_wc current;  /* of those */
	uint64_t current_unix_ns; /* its time on the wall clock; 0 until that is first read */
};

struct srq {
	struct ibv_srq ibv;
	struct object object;
	struct uroce_srq *srq;
};

/* What ibv_query_qp gives back of a path, and the device does not keep. */
struct path_extras {
	uint16_t dlid;
	uint8_t sl;
	uint8_t src_path_bits;
	uint8_t static_rate;
	uint8_t sgid_index;
};

/* The program's part comes last, because only a QP with a batch has the rest of an ibv_qp_ex. */
struct qp {
	struct object object;
	struct uroce_qp *qp;
	struct batch *batch; /* for the ibv_wr calls, or NULL */
	struct ibv_qp_cap cap;
	struct path_extras path;
	bool signals_all;
	bool tells_drained;
	uint8_t path_mig_state;
	struct ibv_qp ibv;
};

struct mw {
	struct ibv_mw ibv;
	struct object object;
	struct uroce_mw *mw;
	uint32_t first_key; /* programs write to `ibv.rkey` */
};

struct ah {
	struct ibv_ah ibv;
	struct object object;
	struct uroce_ah *ah;
};

static inline struct context *context_of(struct ibv_context *context)
{
	return container_of(context, struct context, verbs.context);
}

static inline struct qp *qp_of(struct ibv_qp *qp)
{
	return container_of(qp, struct qp, ibv);
}

static inline bool object_is_inherited(const struct object *object)
{
	return unlikely(object->generation != runtime.generation);
}

static inline bool object_is_abandoned(const struct object *object)
{
	return __atomic_load_n(&object->context->abandoned, __ATOMIC_RELAXED) != 0;
}

static inline const struct uroce_ah *ah_from_verbs(const struct ibv_ah *ah)
{
	return ah != NULL ? ((const struct ah *)ah)->ah : NULL;
}

/* objects.c */
/* What a verb that creates returns. On failure it frees the memory. */
void *object_or_null(void *memory, int error);
/* Holds the engine, unless the object is the parent process's. */
int object_enter(const struct object *object);
/* For the engine's holder. Returns its handle. */
uint32_t object_add(struct object *object, void *memory, struct ibv_context *context,
		    enum object_kind kind, int (*release)(struct object *object));
/* For the engine's holder. While `used` has a user, it can't be destroyed. NULL ends the use. */
void object_use(struct object *user, enum object_use use, struct object *used);
/* Waits until its events are acknowledged, and frees it. Returns as the verbs do. */
int object_destroy(struct object *object);
/* For the engine's holder. */
void objects_destroy_all(struct context *context, enum object_kind kind);
/* For the engine's holder: destroys its objects in the device. They are then as if inherited. */
void objects_end(struct context *context);
/*
 * For the engine's holder, as the context closes. Destroys its objects in the device, but keeps
 * their memory, because garbage collectors destroy them later. The last of them frees the context.
 */
void objects_abandon(struct context *context);

/* pd.c, mr.c and mw.c */
/* Holds the engine. A domain has no state, so it also serves the child of a fork. */
int pd_enter(struct ibv_pd *pd, struct uroce_pd **inner);
void mr_add_ops(struct verbs_context *verbs);
void mw_add_ops(struct verbs_context *verbs);

/* parent.c */
bool is_parent_domain(const struct ibv_pd *pd);
/* For the engine's holder. It does nothing with a plain domain, whose users the device counts. */
void parent_domain_use(struct object *user, struct ibv_pd *pd);
void parent_add_ops(struct verbs_context *verbs);

/* ah.c */
int path_from_verbs(const struct ibv_ah_attr *attr, struct uroce_ah_attr *path);
/* For the engine's holder: frees the destroyed handles, if no request can need them any more. */
void ah_reap(struct context *context);

/* query.c */
void query_add_ops(struct verbs_context *verbs);

/* channel.c */
int channel_arm(struct ibv_cq *ibv, int solicited_only);
/* For the engine's holder. Withdraws the CQ's events too. */
void channel_detach(struct cq *cq);

/* cq.c and poll.c */
void cq_add_ops(struct verbs_context *verbs);
void poll_add_ops(struct verbs_context *verbs);
void poll_add_extended_ops(struct ibv_cq_ex *cq);

/* qp.c, qp_attr.c, srq.c and post.c */
void qp_add_ops(struct verbs_context *verbs);
int qp_limit_rate(struct ibv_qp *qp, struct ibv_qp_rate_limit_attr *attr);
void srq_add_ops(struct verbs_context *verbs);
void post_add_ops(struct verbs_context *verbs);
struct uroce_mw_binding binding_from_verbs(const struct ibv_mw *mw, uint32_t key,
					   const struct ibv_mw_bind_info *info);

/* batch.c */
/* After `cap` is set. The batch is one block, for free(). */
int batch_create(struct qp *qp, enum ibv_qp_type type, uint64_t operations);
