/* SPDX-License-Identifier: BSD-3-Clause */
/* Address handles. */
#include <stdlib.h>
#include <string.h>

#include "verbs/addr/host_addrs.h"
#include "verbs/ibv/objects.h"

/* Reaping looks at each UD QP, so with many it waits for a handle for every so many of them. */
#define QPS_FOR_A_HANDLE 16

int path_from_verbs(const struct ibv_ah_attr *attr, struct uroce_ah_attr *path)
{
	struct gid source;
	int error;

	if (!attr->is_global || attr->grh.sgid_index >= GID_TABLE_LENGTH)
		return -EINVAL;
	error = host_addrs_copy_gids(attr->grh.sgid_index, 1, &source);
	if (error != 0)
		return error;
	*path = (struct uroce_ah_attr){
		.source = source.addr,
		.flow_label = attr->grh.flow_label & 0xfffff,
		.traffic_class = attr->grh.traffic_class,
		/* Only multicast keeps it. The device would take 0 for 64, and 1 too stays on the
		   link. */
		.hop_limit = RTE_MAX(attr->grh.hop_limit, 1),
	};
	memcpy(&path->peer, &attr->grh.dgid, sizeof(path->peer));
	if (uroce_addr_is_none(&path->source))
		return -ENODATA;
	return uroce_addr_is_ipv4(&path->source) == uroce_addr_is_ipv4(&path->peer) ? 0 : -EINVAL;
}

static int release(struct object *object)
{
	uroce_ah_destroy(container_of(object, struct ah, object)->ah);
	return 0;
}

struct ibv_ah *ibv_create_ah(struct ibv_pd *ibv_pd, struct ibv_ah_attr *attr)
{
	struct ah *ah = runtime_alloc(sizeof(*ah));
	struct uroce_ah_attr path;
	struct uroce_pd *pd;
	int error = ah == NULL			   ? -ENOMEM
		    : attr->port_num != PORT_NUMBER ? -EINVAL
						   : path_from_verbs(attr, &path) ?: pd_enter(ibv_pd, &pd);

	if (error == 0) {
		error = uroce_ah_create(runtime.device, pd, &path, &ah->ah);
		if (error == 0)
			ah->ibv = (struct ibv_ah){
				ibv_pd->context, ibv_pd,
				object_add(&ah->object, ah, ibv_pd->context, OBJECT_AH, release)};
		runtime_leave();
	}
	return object_or_null(ah, error);
}

void ah_reap(struct context *context)
{
	struct uroce_qp_status status;
	struct object *object;
	unsigned int qps = 0;

	if (LIST_EMPTY(&context->objects[OBJECT_RETIRED_AH]))
		return;
	LIST_FOREACH (object, &context->objects[OBJECT_UD_QP], link) {
		context->until_reaping = ++qps / QPS_FOR_A_HANDLE;
		if (object_is_inherited(object))
			continue;
		uroce_qp_query(container_of(object, struct qp, object)->qp, &status);
		if (status.sends_queued != 0)
			return;
	}
	objects_destroy_all(context, OBJECT_RETIRED_AH);
}

/*
 * Adapters copy the address when a request is posted, so programs destroy handles that are in use.
 */
int ibv_destroy_ah(struct ibv_ah *ibv)
{
	struct object *object = &((struct ah *)ibv)->object;
	struct context *context = object->context;

	if (object_is_abandoned(object))
		return object_destroy(object);
	runtime_hold();
	runtime_put(&object->ref);
	LIST_REMOVE(object, link);
	LIST_INSERT_HEAD(&context->objects[OBJECT_RETIRED_AH], object, link);
	if (context->until_reaping == 0)
		ah_reap(context);
	else
		context->until_reaping--;
	runtime_leave();
	return 0;
}

int ibv_init_ah_from_wc(struct ibv_context *context, uint8_t port, struct ibv_wc *wc,
			struct ibv_grh *grh, struct ibv_ah_attr *attr)
{
	struct uroce_ah_attr path;
	int index;

	*attr = (struct ibv_ah_attr){.dlid = wc->slid, .sl = wc->sl, .port_num = port};
	if (!(wc->wc_flags & IBV_WC_GRH))
		return 0;
	index = uroce_ah_attr_from_grh((const uint8_t *)grh, &path)
			?: host_addrs_source_index(&path.source, &path.peer);
	if (index < 0)
		return fail_with_minus_one(index);
	attr->is_global = 1;
	attr->grh.sgid_index = index;
	attr->grh.hop_limit = UINT8_MAX;
	attr->grh.traffic_class = path.traffic_class;
	memcpy(&attr->grh.dgid, &path.peer, sizeof(attr->grh.dgid));
	return 0;
}

struct ibv_ah *ibv_create_ah_from_wc(struct ibv_pd *pd, struct ibv_wc *wc, struct ibv_grh *grh,
				     uint8_t port)
{
	struct ibv_ah_attr attr;

	return ibv_init_ah_from_wc(pd->context, port, wc, grh, &attr) == 0
		       ? ibv_create_ah(pd, &attr)
		       : NULL;
}
