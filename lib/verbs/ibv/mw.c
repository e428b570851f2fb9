/* SPDX-License-Identifier: BSD-3-Clause */
/* Memory windows. post.c and wr.c bind them. */
#include <stdlib.h>

#include "verbs/ibv/objects.h"

static int release_mw(struct object *object)
{
	uroce_mw_destroy(container_of(object, struct mw, object)->core);
	return 0;
}

static struct ibv_mw *alloc_mw(struct ibv_pd *pd, enum ibv_mw_type type)
{
	struct verbs_device *dev = pd_of(pd)->object.dev;
	struct mw *mw = device_calloc(dev, sizeof(*mw));
	struct uroce_pd *core_pd;
	int error;

	if (mw == NULL)
		return NULL;
	error = pd_enter(pd, &core_pd);
	if (error != 0)
		return object_fail(mw, error);
	error = uroce_mw_create(core_pd, (enum uroce_mw_type)type, &mw->core);
	if (error == 0) {
		mw->first_key = uroce_mw_key(mw->core);
		mw->ibv = (struct ibv_mw){
			.context = pd->context,
			.pd = pd,
			.rkey = mw->first_key,
			.handle = object_add(&mw->object, mw, pd->context, OBJECT_MW, release_mw),
			.type = type,
		};
	}
	device_leave(dev);
	return error == 0 ? &mw->ibv : object_fail(mw, error);
}

static int dealloc_mw(struct ibv_mw *mw)
{
	return object_destroy(&container_of(mw, struct mw, ibv)->object);
}

void mw_add_ops(struct verbs_context *verbs)
{
	verbs->context.ops.alloc_mw = alloc_mw;
	verbs->context.ops.dealloc_mw = dealloc_mw;
}
