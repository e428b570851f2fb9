/* SPDX-License-Identifier: BSD-3-Clause */
/* Protection domains. */
#include <stdlib.h>

#include "objects.h"

static int release_pd(struct object *object)
{
	ah_reap(object->context);
	return uroce_pd_destroy(container_of(object, struct pd, object)->pd);
}

struct ibv_pd *ibv_alloc_pd(struct ibv_context *context)
{
	struct pd *pd = runtime_alloc(sizeof(*pd));
	int error = pd != NULL ? runtime_enter() : -ENOMEM;

	if (error == 0) {
		error = uroce_pd_create(runtime.device, &pd->pd);
		if (error == 0)
			pd->ibv = (struct ibv_pd){context, object_add(&pd->object, pd, context,
								      OBJECT_PD, release_pd)};
		runtime_leave();
	}
	return object_or_null(pd, error);
}

int ibv_dealloc_pd(struct ibv_pd *pd)
{
	return object_destroy(&((struct pd *)pd)->object);
}

int pd_enter(struct ibv_pd *ibv, struct uroce_pd **inner)
{
	struct pd *pd = ((struct pd *)ibv)->protection ?: (struct pd *)ibv;
	int error = object_is_abandoned(&((struct pd *)ibv)->object) ? -EIO : runtime_enter();

	if (error != 0)
		return error;
	if (object_is_inherited(&pd->object)) {
		runtime_keep(pd, sizeof(*pd));
		error = uroce_pd_create(runtime.device, &pd->pd);
	}
	if (error != 0) {
		runtime_leave();
		return error;
	}
	pd->object.generation = runtime.generation;
	*inner = pd->pd;
	return 0;
}
