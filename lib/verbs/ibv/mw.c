/* SPDX-License-Identifier: BSD-3-Clause */
/* Memory windows. post.c binds them. */
#include <stdlib.h>

#include "verbs/ibv/objects.h"

static int release_mw(struct object *object)
{
	uroce_mw_destroy(container_of(object, struct mw, object)->mw);
	return 0;
}

static struct ibv_mw *alloc_mw(struct ibv_pd *ibv_pd, enum ibv_mw_type type)
{
	struct mw *mw = runtime_alloc(sizeof(*mw));
	struct uroce_pd *pd;
	int error = mw != NULL ? pd_enter(ibv_pd, &pd) : -ENOMEM;

	if (error == 0) {
		error = uroce_mw_create(pd, (enum uroce_mw_type)type, &mw->mw);
		if (error == 0) {
			mw->first_key = uroce_mw_key(mw->mw);
			mw->ibv = (struct ibv_mw){
				.context = ibv_pd->context,
				.pd = ibv_pd,
				.rkey = mw->first_key,
				.handle = object_add(&mw->object, mw, ibv_pd->context, OBJECT_MW,
						     release_mw),
				.type = type,
			};
		}
		runtime_leave();
	}
	return object_or_null(mw, error);
}

static int dealloc_mw(struct ibv_mw *mw)
{
	return object_destroy(&((struct mw *)mw)->object);
}

void mw_add_ops(struct verbs_context *verbs)
{
	verbs->context.ops.alloc_mw = alloc_mw;
	verbs->context.ops.dealloc_mw = dealloc_mw;
}
