/* SPDX-License-Identifier: BSD-3-Clause */
/* ibv_post_send, ibv_post_recv and ibv_post_srq_recv. wr.c has the ibv_wr calls. */
#include "verbs/ibv/post.h"

#define KNOWN_SEND_FLAGS (IBV_SEND_FENCE | IBV_SEND_SIGNALED | IBV_SEND_SOLICITED | IBV_SEND_INLINE)

_Static_assert(sizeof(struct ibv_sge) == sizeof(struct uroce_sge) &&
		       offsetof(struct ibv_sge, lkey) == offsetof(struct uroce_sge, key),
	       "a scatter/gather list is passed to the core as it is");

/* The program chooses only the low 8 bits of `key`. The rest identifies the window. */
struct uroce_mw_binding binding_from_verbs(const struct ibv_mw *mw, uint32_t key,
					   const struct ibv_mw_bind_info *info)
{
	key = (((const struct mw *)mw)->first_key & ~(uint32_t)UINT8_MAX) | (uint8_t)key;
	return (struct uroce_mw_binding){key, info->mr != NULL ? info->mr->lkey : 0, info->addr,
					 info->length, info->mw_access_flags};
}

/* Converts the fields that only opcodes other than sends, writes and reads have. */
static inline int convert_special_wr(const struct qp *qp, const struct ibv_send_wr *from,
				     struct uroce_send_wr *wr, struct uroce_mw_binding *binding)
{
	switch (from->opcode) {
	case IBV_WR_ATOMIC_CMP_AND_SWP:
	case IBV_WR_ATOMIC_FETCH_AND_ADD:
		wr->remote_key = from->wr.atomic.rkey;
		wr->compare_add = from->wr.atomic.compare_add;
		wr->swap = from->wr.atomic.swap;
		return qp->object.dev->caps[CAP_ATOMICS] ? 0 : -EINVAL;
	case IBV_WR_LOCAL_INV:
	case IBV_WR_SEND_WITH_INV:
		wr->imm = from->invalidate_rkey;
		return 0;
	case IBV_WR_BIND_MW:
		if (from->bind_mw.mw == NULL)
			return -EINVAL;
		*binding = binding_from_verbs(from->bind_mw.mw, from->bind_mw.rkey,
					      &from->bind_mw.bind_info);
		wr->binding = binding;
		wr->sge_count = 0;
		return 0;
	default:
		/* Also atomic writes and flushes, whose operands only the ibv_wr calls pass. */
		return -EINVAL;
	}
}

/* `site` is NULL except under --strict. */
static __rte_always_inline int post_one(struct qp *qp, const struct ibv_send_wr *from,
					struct call_site *site)
{
	struct uroce_mw_binding binding;
	struct uroce_send_wr wr = {
		.wr_id = from->wr_id,
		.sges = (const struct uroce_sge *)from->sg_list,
		.sge_count = from->num_sge,
		.opcode = (enum uroce_wr_opcode)from->opcode,
		.flags = from->send_flags & KNOWN_SEND_FLAGS,
		.imm = be32toh(from->imm_data),
		.remote_addr = from->wr.rdma.remote_addr,
		.remote_key = from->wr.rdma.rkey,
		.remote_srqn = from->qp_type.xrc.remote_srqn,
	};

	if (qp->ibv.qp_type == IBV_QPT_UD) {
		wr.ah = ah_from_verbs(from->wr.ud.ah);
		wr.remote_qpn = from->wr.ud.remote_qpn;
		wr.remote_key = from->wr.ud.remote_qkey;
	} else if (unlikely(from->opcode > IBV_WR_RDMA_READ)) {
		int error = convert_special_wr(qp, from, &wr, &binding);

		if (error != 0)
			return error;
	}
	return site != NULL ? strict_post(qp, &wr, 1, site) : uroce_post_send(qp->core, &wr);
}

static unsigned int list_length(const struct ibv_send_wr *wr)
{
	unsigned int length = 0;

	for (; wr != NULL; wr = wr->next)
		length++;
	return length;
}

/* An XRC target has no send queue. */
static inline bool may_post(const struct qp *qp)
{
	return !object_is_disassociated(&qp->object) && likely(qp->ibv.send_cq != NULL);
}

static int post_send(struct ibv_qp *ibv, struct ibv_send_wr *wr, struct ibv_send_wr **bad)
{
	struct qp *qp = qp_of(ibv);
	struct executor *executor;
	unsigned int count = 0;
	int error = 0;

	if (!may_post(qp)) {
		*bad = wr;
		return fail_with_errno(object_is_disassociated(&qp->object) ? -EIO : -EINVAL);
	}
	executor = executor_lock(&qp->object.dev->lock, binding_of(qp));
	executor = post_begin(qp, executor, executor != NULL ? list_length(wr) : 0);
	for (; wr != NULL; wr = wr->next, count++) {
		error = post_one(qp, wr, NULL);
		if (unlikely(error != 0)) {
			*bad = wr;
			break;
		}
	}
	post_end(qp, executor, count);
	return fail_with_errno(error);
}

static int post_send_strictly(struct ibv_qp *ibv, struct ibv_send_wr *wr, struct ibv_send_wr **bad)
{
	struct call_site *site = CALL_SITE();
	struct qp *qp = qp_of(ibv);
	int error = 0;

	if (!may_post(qp))
		return post_send(ibv, wr, bad);
	strict_begin_post(qp->object.dev);
	for (; wr != NULL; wr = wr->next) {
		error = post_one(qp, wr, site);
		if (error != 0) {
			*bad = wr;
			break;
		}
	}
	strict_end_post(qp->object.dev);
	return fail_with_errno(error);
}

/* Posts to `qp`, or to `srq` if `qp` is NULL. */
static __rte_always_inline int post_receives(const struct object *object, struct uroce_qp *qp,
					     struct uroce_srq *srq, struct ibv_recv_wr *from,
					     struct ibv_recv_wr **bad, bool is_strict)
{
	struct verbs_device *dev = object->dev;
	int error = 0;

	if (object_is_disassociated(object)) {
		*bad = from;
		return fail_with_errno(-EIO);
	}
	engine_lock(&dev->lock);
	if (is_strict)
		strict_check_receive(dev, qp, srq);
	for (; from != NULL; from = from->next) {
		struct uroce_recv_wr wr = {
			.wr_id = from->wr_id,
			.sges = (const struct uroce_sge *)from->sg_list,
			.sge_count = from->num_sge,
		};

		error = qp != NULL ? uroce_post_recv(qp, &wr) : uroce_post_srq_recv(srq, &wr);
		if (unlikely(error != 0)) {
			*bad = from;
			break;
		}
	}
	engine_unlock(&dev->lock);
	if (is_strict)
		strict_print(dev);
	return fail_with_errno(error);
}

static int post_recv(struct ibv_qp *ibv, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
	return post_receives(&qp_of(ibv)->object, qp_of(ibv)->core, NULL, wr, bad, false);
}

static int post_recv_strictly(struct ibv_qp *ibv, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
	return post_receives(&qp_of(ibv)->object, qp_of(ibv)->core, NULL, wr, bad, true);
}

static int post_srq_recv(struct ibv_srq *ibv, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
	return post_receives(&srq_of(ibv)->object, NULL, srq_of(ibv)->core, wr, bad, false);
}

static int post_srq_recv_strictly(struct ibv_srq *ibv, struct ibv_recv_wr *wr,
				  struct ibv_recv_wr **bad)
{
	return post_receives(&srq_of(ibv)->object, NULL, srq_of(ibv)->core, wr, bad, true);
}

static int bind_mw(struct ibv_qp *qp, struct ibv_mw *mw, struct ibv_mw_bind *bind)
{
	struct ibv_send_wr *bad;
	struct ibv_send_wr wr = {
		.wr_id = bind->wr_id,
		.opcode = IBV_WR_BIND_MW,
		.send_flags = bind->send_flags,
		.bind_mw = {mw, ibv_inc_rkey(mw->rkey), bind->bind_info},
	};
	int error;

	if (bind->bind_info.mw_access_flags & IBV_ACCESS_ZERO_BASED)
		return fail_with_errno(-EINVAL);
	error = ibv_post_send(qp, &wr, &bad);
	if (error == 0)
		mw->rkey = wr.bind_mw.rkey;
	return error;
}

void post_add_ops(struct verbs_context *verbs)
{
	bool is_strict = device_of(&verbs->context)->strict.options.is_on;

	verbs->context.ops.post_send = is_strict ? post_send_strictly : post_send;
	verbs->context.ops.post_recv = is_strict ? post_recv_strictly : post_recv;
	verbs->context.ops.post_srq_recv = is_strict ? post_srq_recv_strictly : post_srq_recv;
	verbs->context.ops.bind_mw = bind_mw;
}
