/* SPDX-License-Identifier: BSD-3-Clause */
/* Protection domains. */
#include "verbs/ibv/pd.h"

#include <stdlib.h>

#include "verbs/ibv/objects.h"

static int release_pd(struct object *object)
{
	ah_free_retired(object->context);
	return uroce_pd_destroy(container_of(object, struct pd, object)->core);
}

struct ibv_pd *ibv_alloc_pd(struct ibv_context *context)
{
	struct verbs_device *dev = device_of(context);
	struct pd *pd = device_calloc(dev, sizeof(*pd));
	int error;

	if (pd == NULL)
		return NULL;
	error = device_start_and_enter(dev);
	if (error != 0)
		return object_fail(pd, error);
	error = uroce_pd_create(dev->core, &pd->core);
	if (error == 0) {
		pd->ibv.context = context;
		pd->ibv.handle = object_add(&pd->object, pd, context, OBJECT_PD, release_pd);
	}
	device_leave(dev);
	return error == 0 ? &pd->ibv : object_fail(pd, error);
}

int ibv_dealloc_pd(struct ibv_pd *pd)
{
	return object_destroy(&pd_of(pd)->object);
}

int pd_enter(struct ibv_pd *ibv, struct uroce_pd **core)
{
	struct pd *pd = pd_of(ibv);
	struct verbs_device *dev = pd->object.dev;
	int error;

	if (object_is_orphan(&pd->object))
		return -EIO;
	if (pd->protection_domain != NULL)
		pd = pd->protection_domain;
	error = device_start_and_enter(dev);
	if (error != 0)
		return error;
	if (object_is_disassociated(&pd->object)) {
		error = uroce_pd_create(dev->core, &pd->core);
		if (error != 0) {
			device_leave(dev);
			return error;
		}
		pd->object.generation = dev->generation;
	}
	if (!pd->lets_device_stop)
		device_get(dev, &pd->object.ref);
	*core = pd->core;
	return 0;
}

void pd_let_device_stop(struct ibv_pd *ibv)
{
	struct pd *pd = pd_of(ibv);
	struct verbs_device *dev = pd->object.dev;

	device_enter(dev);
	pd->lets_device_stop = true;
	device_put(dev, &pd->object.ref);
	device_put(dev, &pd->object.context->async.ref);
	device_leave(dev);
}

void pd_release_core(struct ibv_pd *ibv)
{
	struct pd *pd = pd_of(ibv);

	objects_destroy_all(pd->object.context, OBJECT_RETIRED_AH);
	if (!object_is_disassociated(&pd->object))
		uroce_pd_destroy(pd->core);
}
