/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Parent domains and thread domains. A parent domain stands for its protection domain. Its
 * allocators and its thread domain are offers, which the device has no use for.
 */
#include <stdlib.h>

#include "verbs/ibv/objects.h"

/* Older headers lack it. It allows a device to use memory that a confidential guest shares. */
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
	struct td *td = runtime_alloc(sizeof(*td));
	int error = td == NULL ? -ENOMEM : attr->comp_mask != 0 ? -EINVAL : runtime_enter();

	if (error == 0) {
		td->ibv.context = context;
		object_add(&td->object, td, context, OBJECT_TD, release_nothing);
		runtime_leave();
	}
	return object_or_null(td, error);
}

static int dealloc_td(struct ibv_td *td)
{
	return object_destroy(&((struct td *)td)->object);
}

bool is_parent_domain(const struct ibv_pd *pd)
{
	return pd != NULL && ((const struct pd *)pd)->protection != NULL;
}

void parent_domain_use(struct object *user, struct ibv_pd *pd)
{
	object_use(user, USED_DOMAIN, is_parent_domain(pd) ? &((struct pd *)pd)->object : NULL);
}

static int check(const struct ibv_context *context, const struct ibv_parent_domain_init_attr *attr)
{
	if ((attr->comp_mask & ~KNOWN_ATTRS) || attr->pd == NULL || attr->pd->context != context ||
	    is_parent_domain(attr->pd) || (attr->td != NULL && attr->td->context != context))
		return -EINVAL;
	return 0;
}

static struct ibv_pd *alloc_parent(struct ibv_context *context,
				   struct ibv_parent_domain_init_attr *attr)
{
	struct pd *parent = runtime_alloc(sizeof(*parent));
	int error = parent == NULL ? -ENOMEM : check(context, attr) ?: runtime_enter();

	if (error != 0)
		return object_or_null(parent, error);
	parent->ibv = *attr->pd;
	parent->protection = (struct pd *)attr->pd;
	object_add(&parent->object, parent, context, OBJECT_PARENT_DOMAIN, release_nothing);
	object_use(&parent->object, USED_DOMAIN, &parent->protection->object);
	if (attr->td != NULL)
		object_use(&parent->object, USED_TD, &((struct td *)attr->td)->object);
	runtime_leave();
	return &parent->ibv;
}

void parent_add_ops(struct verbs_context *verbs)
{
	verbs->alloc_td = alloc_td;
	verbs->dealloc_td = dealloc_td;
	verbs->alloc_parent_domain = alloc_parent;
}
