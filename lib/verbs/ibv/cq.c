/* SPDX-License-Identifier: BSD-3-Clause */
/* Creating, resizing and destroying completion queues. */
#include <stdlib.h>

#include "verbs/ibv/objects.h"

#define KNOWN_WC_FLAGS                                                                             \
	(IBV_WC_STANDARD_FLAGS | IBV_WC_EX_WITH_COMPLETION_TIMESTAMP |                             \
	 IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK)

/* Adapters round a CQ's depth up, and some programs that ask for too few entries rely on that. */
static uint32_t round_depth(uint32_t asked)
{
	/* The core refuses these. */
	if (asked == 0 || asked > MAX_CQ_DEPTH)
		return asked;
	return RTE_MIN(rte_align32pow2(asked + 1) - 1, (uint32_t)MAX_CQ_DEPTH);
}

static int release_cq(struct object *object)
{
	struct cq *cq = container_of(object, struct cq, object);

	if (cq_has_qps(cq->core))
		return -EBUSY;
	if (cq->ibv.channel != NULL)
		channel_detach(cq);
	return uroce_cq_destroy(cq->core);
}

static int check_attr(const struct ibv_context *context, const struct ibv_cq_init_attr_ex *attr,
		      uint32_t flags)
{
	if ((attr->wc_flags & ~KNOWN_WC_FLAGS) ||
	    (attr->comp_mask & ~(IBV_CQ_INIT_ATTR_MASK_FLAGS | IBV_CQ_INIT_ATTR_MASK_PD)) ||
	    (flags & ~IBV_CREATE_CQ_ATTR_SINGLE_THREADED))
		return -EOPNOTSUPP;
	if ((attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_PD) && !is_parent_domain(attr->parent_domain))
		return -EINVAL;
	if (attr->comp_vector >= (uint32_t)context->num_comp_vectors)
		return -EINVAL;
	return 0;
}

static struct ibv_cq_ex *create_cq_ex(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr)
{
	uint32_t flags = attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_FLAGS ? attr->flags : 0;
	uint32_t depth = round_depth(attr->cqe);
	struct verbs_device *dev = device_of(context);
	struct cq *cq = device_calloc(dev, sizeof(*cq));
	int error;

	if (cq == NULL)
		return NULL;
	error = check_attr(context, attr, flags);
	if (error == 0)
		error = device_start_and_enter(dev);
	if (error != 0)
		return object_fail(cq, error);
	error = uroce_cq_create(dev->engine, depth, &cq->core);
	if (error != 0) {
		device_leave(dev);
		return object_fail(cq, error);
	}
	uroce_cq_set_context(cq->core, cq);
	cq->needs_poll_mutex = !(flags & IBV_CREATE_CQ_ATTR_SINGLE_THREADED);
	cq->ibv = (struct ibv_cq){
		.context = context,
		.channel = attr->channel,
		.cq_context = attr->cq_context,
		.handle = object_add(&cq->object, cq, context, OBJECT_CQ, release_cq),
		.cqe = (int)depth,
		.mutex = PTHREAD_MUTEX_INITIALIZER,
	};
	if (attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_PD)
		parent_domain_use(&cq->object, attr->parent_domain);
	poll_add_extended_ops(&cq->ex);
	if (attr->channel != NULL)
		channel_attach(cq);
	device_leave(dev);
	return &cq->ex;
}

struct ibv_cq *ibv_create_cq(struct ibv_context *context, int depth, void *cq_context,
			     struct ibv_comp_channel *channel, int vector)
{
	struct ibv_cq_init_attr_ex attr = {
		.cqe = depth,
		.cq_context = cq_context,
		.channel = channel,
		.comp_vector = vector,
	};

	return ibv_cq_ex_to_cq(create_cq_ex(context, &attr));
}

int ibv_resize_cq(struct ibv_cq *ibv, int depth)
{
	struct cq *cq = cq_of(ibv);
	int error = object_enter(&cq->object);

	if (error != 0)
		return fail_with_errno(error);
	error = uroce_cq_resize(cq->core, round_depth(depth));
	if (error == 0)
		ibv->cqe = (int)round_depth(depth);
	device_leave(cq->object.dev);
	return fail_with_errno(error);
}

int ibv_destroy_cq(struct ibv_cq *ibv)
{
	struct cq *cq = cq_of(ibv);

	/* release_cq, which detaches the channel, is not called for a disassociated CQ. */
	if (object_is_disassociated(&cq->object) && ibv->channel != NULL)
		__atomic_fetch_sub(&ibv->channel->refcnt, 1, __ATOMIC_RELAXED);
	return object_destroy(&cq->object);
}

void cq_add_ops(struct verbs_context *verbs)
{
	verbs->create_cq_ex = create_cq_ex;
	verbs->context.ops.req_notify_cq = channel_req_notify_cq;
}
