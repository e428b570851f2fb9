/* SPDX-License-Identifier: BSD-3-Clause */
/* Creating, resizing and destroying completion queues. */
#include <stdlib.h>

#include "verbs/ibv/objects.h"

#define KNOWN_WC_FLAGS                                                                             \
	(IBV_WC_STANDARD_FLAGS | IBV_WC_EX_WITH_COMPLETION_TIMESTAMP |                             \
	 IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK)

/* Adapters round up, and programs that are short of a few entries never notice. */
static uint32_t depth_for(uint32_t asked)
{
	return asked == 0 || asked > MAX_CQ_DEPTH
		       ? asked
		       : RTE_MIN(rte_align32pow2(asked + 1) - 1, (uint32_t)MAX_CQ_DEPTH);
}

static int release(struct object *object)
{
	struct cq *cq = container_of(object, struct cq, object);
	int error = uroce_cq_destroy(cq->cq);

	if (error == 0 && cq->ibv.channel != NULL)
		channel_detach(cq);
	return error;
}

static int check(const struct ibv_context *context, const struct ibv_cq_init_attr_ex *attr,
		 uint32_t flags)
{
	if ((attr->wc_flags & ~KNOWN_WC_FLAGS) ||
	    (attr->comp_mask & ~(IBV_CQ_INIT_ATTR_MASK_FLAGS | IBV_CQ_INIT_ATTR_MASK_PD)) ||
	    (flags & ~IBV_CREATE_CQ_ATTR_SINGLE_THREADED))
		return -EOPNOTSUPP;
	if ((attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_PD) && !is_parent_domain(attr->parent_domain))
		return -EINVAL;
	return attr->comp_vector < (uint32_t)context->num_comp_vectors ? 0 : -EINVAL;
}

static struct ibv_cq_ex *create(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr)
{
	uint32_t flags = attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_FLAGS ? attr->flags : 0;
	struct cq *cq = runtime_alloc(sizeof(*cq));
	int error = cq == NULL ? -ENOMEM : check(context, attr, flags) ?: runtime_enter();

	if (error != 0)
		return object_or_null(cq, error);
	error = uroce_cq_create(runtime.engine, depth_for(attr->cqe), &cq->cq);
	if (error == 0) {
		uroce_cq_set_context(cq->cq, cq);
		cq->is_shared = !(flags & IBV_CREATE_CQ_ATTR_SINGLE_THREADED);
		cq->ibv = (struct ibv_cq){
			.context = context,
			.channel = attr->channel,
			.cq_context = attr->cq_context,
			.handle = object_add(&cq->object, cq, context, OBJECT_CQ, release),
			.cqe = (int)depth_for(attr->cqe),
			.mutex = PTHREAD_MUTEX_INITIALIZER,
		};
		if (attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_PD)
			parent_domain_use(&cq->object, attr->parent_domain);
		poll_add_extended_ops(&cq->ex);
		if (attr->channel != NULL)
			attr->channel->refcnt++;
	}
	runtime_leave();
	return object_or_null(cq, error);
}

struct ibv_cq *ibv_create_cq(struct ibv_context *context, int depth, void *cq_context,
			     struct ibv_comp_channel *channel, int vector)
{
	return (struct ibv_cq *)create(context, &(struct ibv_cq_init_attr_ex){
							.cqe = depth,
							.cq_context = cq_context,
							.channel = channel,
							.comp_vector = vector,
						});
}

int ibv_resize_cq(struct ibv_cq *ibv, int depth)
{
	struct cq *cq = (struct cq *)ibv;
	int error = object_enter(&cq->object);

	if (error != 0)
		return fail_with_errno(error);
	error = uroce_cq_resize(cq->cq, depth_for(depth));
	if (error == 0)
		ibv->cqe = (int)depth_for(depth);
	runtime_leave();
	return fail_with_errno(error);
}

int ibv_destroy_cq(struct ibv_cq *ibv)
{
	struct cq *cq = (struct cq *)ibv;

	if (object_is_inherited(&cq->object) && ibv->channel != NULL)
		__atomic_fetch_sub(&ibv->channel->refcnt, 1, __ATOMIC_RELAXED);
	return object_destroy(&cq->object);
}

void cq_add_ops(struct verbs_context *verbs)
{
	verbs->create_cq_ex = create;
	verbs->context.ops.req_notify_cq = channel_arm;
}
