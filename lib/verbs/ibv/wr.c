/* SPDX-License-Identifier: BSD-3-Clause */
/* The ibv_wr calls. Requests are gathered here, and posted all or none at ibv_wr_complete. */
#include <stdlib.h>
#include <string.h>

#include <rte_bitops.h>

#include "verbs/ibv/newer_abi.h"
#include "verbs/ibv/post.h"

#define ATOMIC_OPERATIONS (IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP | IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD)

/* A copy of what a work request points to, since the program's may be gone by the post. */
union wr_payload {
	struct uroce_mw_binding binding;
	struct uroce_sge sges[1]; /* inline data follows its one entry */
};

struct batch {
	pthread_mutex_t lock;
	int error;
	uint32_t count;
	size_t stride; /* between two of `payloads` */
	uint8_t *payloads;
	/* One more than the send queue holds. Excess requests share the last, and fail. */
	struct uroce_send_wr wrs[];
};

static inline struct batch *batch_of(struct ibv_qp_ex *qp)
{
	return qp_of(&qp->qp_base)->batch;
}

static inline struct uroce_send_wr *current_wr(struct ibv_qp_ex *qp)
{
	return &batch_of(qp)->wrs[RTE_MAX(batch_of(qp)->count, 1U) - 1];
}

static inline union wr_payload *current_payload(struct ibv_qp_ex *qp)
{
	struct batch *batch = batch_of(qp);

	return (union wr_payload *)(batch->payloads +
				    (current_wr(qp) - batch->wrs) * batch->stride);
}

static inline struct uroce_send_wr *begin_wr(struct ibv_qp_ex *qp, enum uroce_wr_opcode opcode,
					     uint32_t key, uint64_t addr)
{
	struct batch *batch = batch_of(qp);

	if (batch->count <= qp_of(&qp->qp_base)->cap.max_send_wr)
		batch->count++;
	*current_wr(qp) = (struct uroce_send_wr){
		.wr_id = qp->wr_id,
		.opcode = opcode,
		.flags = qp->wr_flags & (IBV_SEND_FENCE | IBV_SEND_SIGNALED | IBV_SEND_SOLICITED),
		.remote_key = key,
		.remote_addr = addr,
	};
	return current_wr(qp);
}

static struct uroce_send_wr *begin_atomic(struct ibv_qp_ex *qp, enum uroce_wr_opcode opcode,
					  uint32_t key, uint64_t addr)
{
	if (!qp_of(&qp->qp_base)->object.dev->caps[CAP_ATOMICS])
		batch_of(qp)->error = -EINVAL;
	return begin_wr(qp, opcode, key, addr);
}

static void cmp_swap(struct ibv_qp_ex *qp, uint32_t key, uint64_t addr, uint64_t compare,
		     uint64_t swap)
{
	begin_atomic(qp, UROCE_WR_CMP_SWAP, key, addr)->compare_add = compare;
	current_wr(qp)->swap = swap;
}

static void fetch_add(struct ibv_qp_ex *qp, uint32_t key, uint64_t addr, uint64_t add)
{
	begin_atomic(qp, UROCE_WR_FETCH_ADD, key, addr)->compare_add = add;
}

static void atomic_write(struct ibv_qp_ex *qp, uint32_t key, uint64_t addr, const void *value)
{
	memcpy(&begin_wr(qp, UROCE_WR_ATOMIC_WRITE, key, addr)->swap, value, sizeof(uint64_t));
}

static void flush(struct ibv_qp_ex *qp, uint32_t key, uint64_t addr, size_t length, uint8_t type,
		  uint8_t level)
{
	/* The RETH's length has 32 bits. A flush of a whole region does not use it. */
	if (length > UINT32_MAX && level == UROCE_FLUSH_RANGE)
		batch_of(qp)->error = -EINVAL;
	begin_wr(qp, UROCE_WR_FLUSH, key, addr)->flush = (struct uroce_flush){length, type, level};
}

static void bind_mw(struct ibv_qp_ex *qp, struct ibv_mw *mw, uint32_t key,
		    const struct ibv_mw_bind_info *info)
{
	struct uroce_send_wr *wr = begin_wr(qp, UROCE_WR_BIND_MW, 0, 0);

	if (mw == NULL) {
		batch_of(qp)->error = -EINVAL;
		return;
	}
	current_payload(qp)->binding = binding_from_verbs(mw, key, info);
	wr->binding = &current_payload(qp)->binding;
}

static void local_inv(struct ibv_qp_ex *qp, uint32_t key)
{
	begin_wr(qp, UROCE_WR_LOCAL_INV, 0, 0)->imm = key;
}

static void rdma_read(struct ibv_qp_ex *qp, uint32_t key, uint64_t addr)
{
	begin_wr(qp, UROCE_WR_READ, key, addr);
}

static void rdma_write(struct ibv_qp_ex *qp, uint32_t key, uint64_t addr)
{
	begin_wr(qp, UROCE_WR_WRITE, key, addr);
}

static void rdma_write_imm(struct ibv_qp_ex *qp, uint32_t key, uint64_t addr, __be32 imm)
{
	begin_wr(qp, UROCE_WR_WRITE_WITH_IMM, key, addr)->imm = be32toh(imm);
}

static void send_plain(struct ibv_qp_ex *qp)
{
	begin_wr(qp, UROCE_WR_SEND, 0, 0);
}

static void send_imm(struct ibv_qp_ex *qp, __be32 imm)
{
	begin_wr(qp, UROCE_WR_SEND_WITH_IMM, 0, 0)->imm = be32toh(imm);
}

static void send_inv(struct ibv_qp_ex *qp, uint32_t key)
{
	begin_wr(qp, UROCE_WR_SEND_WITH_INV, 0, 0)->imm = key;
}

static void set_ud_addr(struct ibv_qp_ex *qp, struct ibv_ah *ah, uint32_t qpn, uint32_t qkey)
{
	current_wr(qp)->ah = ah_from_verbs(ah);
	current_wr(qp)->remote_qpn = qpn;
	current_wr(qp)->remote_key = qkey;
}

static void set_xrc_srqn(struct ibv_qp_ex *qp, uint32_t srqn)
{
	current_wr(qp)->remote_srqn = srqn;
}

static void set_sge_list(struct ibv_qp_ex *qp, size_t count, const struct ibv_sge *sges)
{
	if (count > qp_of(&qp->qp_base)->cap.max_send_sge) {
		batch_of(qp)->error = -ENOMEM;
		return;
	}
	current_wr(qp)->sges = memcpy(current_payload(qp), sges, count * sizeof(*sges));
	current_wr(qp)->sge_count = count;
}

static void set_sge(struct ibv_qp_ex *qp, uint32_t key, uint64_t addr, uint32_t length)
{
	set_sge_list(qp, 1, &(struct ibv_sge){addr, length, key});
}

static void set_inline_list(struct ibv_qp_ex *qp, size_t count, const struct ibv_data_buf *buffers)
{
	struct uroce_sge *sge = current_payload(qp)->sges;
	uint8_t *data = (uint8_t *)current_payload(qp) + sizeof(*sge);

	*sge = (struct uroce_sge){.addr = (uintptr_t)data};
	for (size_t i = 0; i < count; i++) {
		if (buffers[i].length > qp_of(&qp->qp_base)->cap.max_inline_data - sge->length) {
			batch_of(qp)->error = -ENOMEM;
			return;
		}
		memcpy(data + sge->length, buffers[i].addr, buffers[i].length);
		sge->length += buffers[i].length;
	}
	current_wr(qp)->sges = sge;
	current_wr(qp)->sge_count = 1;
	current_wr(qp)->flags |= UROCE_SEND_INLINE;
}

static void set_inline(struct ibv_qp_ex *qp, void *data, size_t length)
{
	set_inline_list(qp, 1, &(struct ibv_data_buf){data, length});
}

static void wr_start(struct ibv_qp_ex *qp)
{
	pthread_mutex_lock(&batch_of(qp)->lock);
	batch_of(qp)->error = 0;
	batch_of(qp)->count = 0;
}

static void wr_abort(struct ibv_qp_ex *qp)
{
	pthread_mutex_unlock(&batch_of(qp)->lock);
}

static int wr_complete(struct ibv_qp_ex *ex)
{
	struct qp *qp = qp_of(&ex->qp_base);
	int error = qp->batch->error;

	if (object_is_disassociated(&qp->object))
		error = -EIO;
	if (likely(error == 0)) {
		struct executor *executor = executor_lock(&qp->object.dev->lock, binding_of(qp));

		executor = post_begin(qp, executor, qp->batch->count);
		error = uroce_post_sends(qp->core, qp->batch->wrs, qp->batch->count);
		post_end(qp, executor, qp->batch->count);
	}
	pthread_mutex_unlock(&qp->batch->lock);
	return fail_with_errno(error);
}

static int wr_complete_strictly(struct ibv_qp_ex *ex)
{
	struct call_site *site = CALL_SITE();
	struct qp *qp = qp_of(&ex->qp_base);
	int error;

	if (qp->batch->error != 0 || object_is_disassociated(&qp->object))
		return wr_complete(ex);
	strict_begin_post(qp->object.dev);
	error = strict_post(qp, qp->batch->wrs, qp->batch->count, site);
	strict_end_post(qp->object.dev);
	pthread_mutex_unlock(&qp->batch->lock);
	return fail_with_errno(error);
}

static const struct ibv_qp_ex ops = {
	.wr_atomic_cmp_swp = cmp_swap,
	.wr_atomic_fetch_add = fetch_add,
	.wr_atomic_write = atomic_write,
	.wr_bind_mw = bind_mw,
	.wr_local_inv = local_inv,
	.wr_rdma_read = rdma_read,
	.wr_rdma_write = rdma_write,
	.wr_rdma_write_imm = rdma_write_imm,
	.wr_send = send_plain,
	.wr_send_imm = send_imm,
	.wr_send_inv = send_inv,
	.wr_set_ud_addr = set_ud_addr,
	.wr_set_xrc_srqn = set_xrc_srqn,
	.wr_set_inline_data = set_inline,
	.wr_set_inline_data_list = set_inline_list,
	.wr_set_sge = set_sge,
	.wr_set_sge_list = set_sge_list,
	.wr_start = wr_start,
	.wr_complete = wr_complete,
	.wr_abort = wr_abort,
};

/* The IBV_QP_EX_WITH bits of a QP type. Up to SEND_WITH_INV, a bit's number is its opcode. */
static uint64_t operations_of(enum ibv_qp_type type)
{
	uint32_t opcodes = qp_type_info(type)->wr_opcodes;
	uint64_t operations = opcodes & RTE_LEN2MASK(IBV_WR_SEND_WITH_INV + 1, uint32_t);

	if (opcodes & RTE_BIT32(IBV_WR_ATOMIC_WRITE))
		operations |= IBV_QP_EX_WITH_ATOMIC_WRITE;
	if (opcodes & RTE_BIT32(UROCE_WR_FLUSH))
		operations |= QP_EX_WITH_FLUSH;
	return operations;
}

int wr_batch_create(struct verbs_device *dev, struct qp *qp, enum ibv_qp_type type,
		    uint64_t operations)
{
	size_t count = (size_t)qp->cap.max_send_wr + 1;
	size_t stride = RTE_ALIGN_CEIL(sizeof(union wr_payload) +
					       qp->cap.max_send_sge * sizeof(struct uroce_sge) +
					       qp->cap.max_inline_data,
				       sizeof(uint64_t));
	struct batch *batch;

	if ((operations & ~operations_of(type)) ||
	    ((operations & ATOMIC_OPERATIONS) && !dev->caps[CAP_ATOMICS]))
		return -EOPNOTSUPP;
	batch = device_calloc(dev, sizeof(*batch) + count * (sizeof(*batch->wrs) + stride));
	if (batch == NULL)
		return -ENOMEM;
	pthread_mutex_init(&batch->lock, NULL);
	batch->stride = stride;
	batch->payloads = (uint8_t *)&batch->wrs[count];
	qp->batch = batch;
	*(struct ibv_qp_ex *)&qp->ibv = ops;
	((union qp_ex *)&qp->ibv)->wr_flush = flush;
	if (dev->strict.options.is_on)
		((struct ibv_qp_ex *)&qp->ibv)->wr_complete = wr_complete_strictly;
	return 0;
}
