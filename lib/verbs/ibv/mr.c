/* SPDX-License-Identifier: BSD-3-Clause */
/* Memory regions. */
#include <stdlib.h>

#include "verbs/ibv/objects.h"

struct mr {
	struct ibv_mr ibv;
	struct object object;
	struct uroce_mr *core;
	uint64_t iova;
	unsigned int access;
};

/* Removes the flags that the core does not know: two kinds of hints, and the zero base. */
static unsigned int access_from_verbs(unsigned int access)
{
	unsigned int optional = IBV_ACCESS_OPTIONAL_RANGE & ~IBV_ACCESS_RELAXED_ORDERING;

	return access & ~(optional | IBV_ACCESS_HUGETLB | IBV_ACCESS_ZERO_BASED);
}

/* The core checks the rest. As on Linux, NULL gives the error of any other unmapped address. */
static int check_memory(const struct verbs_device *dev, void *start, size_t length,
			unsigned int access)
{
	if (access & IBV_ACCESS_ON_DEMAND)
		return dev->caps[CAP_ODP] ? 0 : -EOPNOTSUPP;
	return start == NULL && length != 0 ? -EFAULT : 0;
}

static int release_mr(struct object *object)
{
	int error = uroce_mr_deregister(container_of(object, struct mr, object)->core);

	if (error == 0)
		object->dev->mr_count--;
	return error;
}

static void set_mr_fields(struct mr *mr, struct ibv_pd *pd, void *start, size_t length,
			  uint64_t iova, unsigned int access)
{
	mr->ibv.context = pd->context;
	mr->ibv.pd = pd;
	mr->ibv.addr = start;
	mr->ibv.length = length;
	mr->ibv.lkey = mr->ibv.rkey = uroce_mr_key(mr->core);
	mr->iova = iova;
	mr->access = access;
	parent_domain_use(&mr->object, pd);
}

struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *start, size_t length, uint64_t iova,
				unsigned int access)
{
	struct verbs_device *dev = pd_of(pd)->object.dev;
	struct mr *mr = device_calloc(dev, sizeof(*mr));
	struct uroce_pd *core_pd;
	int error;

	if (mr == NULL)
		return NULL;
	if (access & IBV_ACCESS_ZERO_BASED)
		iova = 0;
	error = check_memory(dev, start, length, access);
	if (error == 0)
		error = pd_enter(pd, &core_pd);
	if (error != 0)
		return object_fail(mr, error);
	error = device_check_cap(dev, CAP_MAX_MR, dev->mr_count);
	if (error == 0)
		error = uroce_mr_register(core_pd, start, length, iova, access_from_verbs(access),
					  &mr->core);
	if (error == 0) {
		dev->mr_count++;
		mr->ibv.handle = object_add(&mr->object, mr, pd->context, OBJECT_MR, release_mr);
		set_mr_fields(mr, pd, start, length, iova, access);
	}
	device_leave(dev);
	/* The core gives -EMEDIUMTYPE for memory of a kind that can't be paged on demand. */
	if (error == -EMEDIUMTYPE)
		error = -EOPNOTSUPP;
	return error == 0 ? &mr->ibv : object_fail(mr, error);
}

struct ibv_mr *ibv_reg_mr_iova(struct ibv_pd *pd, void *start, size_t length, uint64_t iova,
			       int access)
{
	return ibv_reg_mr_iova2(pd, start, length, iova, access);
}

struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *start, size_t length, int access)
{
	return ibv_reg_mr_iova2(pd, start, length, (uintptr_t)start, access);
}

static int reregister(struct mr *mr, struct ibv_pd *ibv_pd, void *start, size_t length,
		      uint64_t iova, unsigned int access)
{
	struct uroce_pd *pd;
	int error;

	if (object_is_disassociated(&mr->object))
		return -EIO;
	error = check_memory(mr->object.dev, start, length, access);
	if (error == 0)
		error = pd_enter(ibv_pd, &pd);
	if (error != 0)
		return error;
	error = uroce_mr_reregister(&mr->core, pd, start, length, iova, access_from_verbs(access));
	if (error == 0)
		set_mr_fields(mr, ibv_pd, start, length, iova, access);
	device_leave(mr->object.dev);
	return error;
}

int ibv_rereg_mr(struct ibv_mr *ibv, int flags, struct ibv_pd *pd, void *start, size_t length,
		 int access)
{
	struct mr *mr = (struct mr *)ibv;
	bool moves = flags & IBV_REREG_MR_CHANGE_TRANSLATION;
	int error;

	if ((flags & ~IBV_REREG_MR_FLAGS_SUPPORTED) || (moves && (start == NULL || length == 0)) ||
	    (access != 0 && !(flags & IBV_REREG_MR_CHANGE_ACCESS)) ||
	    ((flags & IBV_REREG_MR_CHANGE_PD) && (pd == NULL || pd->context != ibv->context))) {
		errno = EINVAL;
		return IBV_REREG_MR_ERR_INPUT;
	}
	if (!(flags & IBV_REREG_MR_CHANGE_PD))
		pd = ibv->pd;
	if (!(flags & IBV_REREG_MR_CHANGE_ACCESS))
		access = (int)mr->access;
	if (moves)
		error = reregister(mr, pd, start, length, (uintptr_t)start, access);
	else if (!object_is_disassociated(&mr->object) && uroce_mr_is_stale(mr->core))
		error = -EFAULT; /* the new MR would cover whatever is mapped there now */
	else
		error = reregister(mr, pd, ibv->addr, ibv->length, mr->iova, access);
	return fail_with_errno(error) != 0 ? IBV_REREG_MR_ERR_CMD : 0;
}

int ibv_dereg_mr(struct ibv_mr *mr)
{
	return object_destroy(&((struct mr *)mr)->object);
}

/* Faulting pages in may take long, so it runs without the engine lock. */
static int advise_mr(struct ibv_pd *ibv, enum ibv_advise_mr_advice advice, uint32_t flags,
		     struct ibv_sge *ranges, uint32_t count)
{
	struct uroce_pd *pd;
	int error;

	if (advice > IBV_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT ||
	    !device_of(ibv->context)->caps[CAP_ODP])
		return fail_with_errno(-EOPNOTSUPP);
	if (count == 0 || (flags & ~IBV_ADVISE_MR_FLAG_FLUSH))
		return fail_with_errno(-EINVAL);
	error = pd_enter(ibv, &pd);
	if (error != 0)
		return fail_with_errno(error);
	device_leave(device_of(ibv->context));
	for (uint32_t i = 0; i < count && error == 0; i++)
		error = uroce_mr_advise(
			pd,
			&(struct uroce_advised){ranges[i].lkey, ranges[i].addr, ranges[i].length},
			(enum uroce_advice)advice, flags & IBV_ADVISE_MR_FLAG_FLUSH);
	return fail_with_errno(error);
}

void mr_add_ops(struct verbs_context *verbs)
{
	verbs->advise_mr = advise_mr;
}
