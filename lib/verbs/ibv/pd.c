/* SPDX-License-Identifier: BSD-3-Clause */
/* Protection domains. */
#include <stdlib.h>

#include "verbs/ibv/objects.h"
#include "verbs/ibv/pd.h"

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
	if (object_is_inherited(&pd->object))
		error = uroce_pd_create(runtime.device, &pd->pd);
	if (error != 0) {
		runtime_leave();
		return error;
	}
	pd->object.generation = runtime.generation;
	if (!pd->lets_device_stop)
		runtime_get(&pd->object.ref);
	*inner = pd->pd;
	return 0;
}

void pd_let_device_stop(struct ibv_pd *ibv)
{
	struct pd *pd = (struct pd *)ibv;

	runtime_hold();
	pd->lets_device_stop = true;
	runtime_put(&pd->object.ref);
	runtime_put(&pd->object.context->async.ref);
	runtime_leave();
}

void pd_stop(struct ibv_pd *ibv)
{
	struct pd *pd = (struct pd *)ibv;

	objects_destroy_all(pd->object.context, OBJECT_RETIRED_AH);
	if (!object_is_inherited(&pd->object))
		uroce_pd_destroy(pd->pd);
}
