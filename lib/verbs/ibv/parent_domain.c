/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Parent domains and thread domains. A parent domain acts as its protection domain. Its
 * allocators and its thread domain are only hints, which uroce does not use.
 */
#include <stdlib.h>

#include "verbs/ibv/objects.h"

/* Older headers lack this flag. It lets a device use memory that a confidential guest shares. */
#define ALLOW_CC_UNPROTECTED_ALLOC (1 << 2)
#define KNOWN_ATTRS                                                                                \
	(IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS | IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT |         \
	 ALLOW_CC_UNPROTECTED_ALLOC)

struct td {
	struct ibv_td ibv;
	struct object object;
};

static int release_nothing(struct object *object)
{
	return 0;
}

static struct ibv_td *alloc_td(struct ibv_context *context, struct ibv_td_init_attr *attr)
{
	struct verbs_device *dev = device_of(context);
	struct td *td = device_calloc(dev, sizeof(*td));
	int error;

	if (td == NULL)
		return NULL;
	if (attr->comp_mask != 0)
		return object_fail(td, -EINVAL);
	error = device_start_and_enter(dev);
	if (error != 0)
		return object_fail(td, error);
	td->ibv.context = context;
	object_add(&td->object, td, context, OBJECT_TD, release_nothing);
	device_leave(dev);
	return &td->ibv;
}

static int dealloc_td(struct ibv_td *td)
{
	return object_destroy(&((struct td *)td)->object);
}

bool is_parent_domain(const struct ibv_pd *pd)
{
	return pd != NULL && ((const struct pd *)pd)->protection_domain != NULL;
}

void parent_domain_use(struct object *user, struct ibv_pd *pd)
{
	object_use(user, USED_DOMAIN, is_parent_domain(pd) ? &pd_of(pd)->object : NULL);
}

static int check_init_attr(const struct ibv_context *context,
			   const struct ibv_parent_domain_init_attr *attr)
{
	if ((attr->comp_mask & ~KNOWN_ATTRS) || attr->pd == NULL || attr->pd->context != context ||
	    is_parent_domain(attr->pd) || (attr->td != NULL && attr->td->context != context))
		return -EINVAL;
	return 0;
}

static struct ibv_pd *alloc_parent_domain(struct ibv_context *context,
					  struct ibv_parent_domain_init_attr *attr)
{
	struct verbs_device *dev = device_of(context);
	struct pd *parent = device_calloc(dev, sizeof(*parent));
	int error;

	if (parent == NULL)
		return NULL;
	error = check_init_attr(context, attr);
	if (error == 0)
		error = device_start_and_enter(dev);
	if (error != 0)
		return object_fail(parent, error);
	parent->ibv = *attr->pd;
	parent->protection_domain = pd_of(attr->pd);
	object_add(&parent->object, parent, context, OBJECT_PARENT_DOMAIN, release_nothing);
	object_use(&parent->object, USED_DOMAIN, &parent->protection_domain->object);
	if (attr->td != NULL)
		object_use(&parent->object, USED_TD, &((struct td *)attr->td)->object);
	device_leave(dev);
	return &parent->ibv;
}

void parent_domain_add_ops(struct verbs_context *verbs)
{
	verbs->alloc_td = alloc_td;
	verbs->dealloc_td = dealloc_td;
	verbs->alloc_parent_domain = alloc_parent_domain;
}
