/* SPDX-License-Identifier: BSD-3-Clause */
/* Address handles. */
#include <stdlib.h>
#include <string.h>

#include "verbs/addr/host_addrs.h"
#include "verbs/ibv/objects.h"

/* ah_free_retired scans every UD QP. With many QPs, it runs once per QP count divided by this. */
#define QPS_PER_RETIRED_AH 16
#define FLOW_LABEL_MASK 0xfffff

int path_from_verbs(struct verbs_device *dev, const struct ibv_ah_attr *attr,
		    struct uroce_ah_attr *path)
{
	struct gid source;
	int error;

	if (!attr->is_global || attr->grh.sgid_index >= GID_TABLE_LENGTH)
		return -EINVAL;
	error = host_addrs_copy_gids(dev, attr->grh.sgid_index, 1, &source);
	if (error != 0)
		return error;
	*path = (struct uroce_ah_attr){
		.source = source.addr,
		.flow_label = attr->grh.flow_label & FLOW_LABEL_MASK,
		.traffic_class = attr->grh.traffic_class,
		/* For multicast only. The core reads 0 as 64, and 1 stays on the link too. */
		.hop_limit = RTE_MAX(attr->grh.hop_limit, 1),
	};
	memcpy(&path->peer, &attr->grh.dgid, sizeof(path->peer));
	if (uroce_addr_is_none(&path->source))
		return -ENODATA;
	return uroce_addr_is_ipv4(&path->source) == uroce_addr_is_ipv4(&path->peer) ? 0 : -EINVAL;
}

static int release_ah(struct object *object)
{
	uroce_ah_destroy(container_of(object, struct ah, object)->core);
	return 0;
}

struct ibv_ah *ibv_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr)
{
	struct verbs_device *dev = pd_of(pd)->object.dev;
	struct ah *ah = device_calloc(dev, sizeof(*ah));
	struct uroce_pd *core_pd;
	struct uroce_ah_attr path;
	int error;

	if (ah == NULL)
		return NULL;
	if (attr->port_num != PORT_NUMBER)
		return object_fail(ah, -EINVAL);
	error = path_from_verbs(dev, attr, &path);
	if (error == 0)
		error = pd_enter(pd, &core_pd);
	if (error != 0)
		return object_fail(ah, error);
	error = uroce_ah_create(dev->core, core_pd, &path, &ah->core);
	if (error == 0) {
		ah->ibv.context = pd->context;
		ah->ibv.pd = pd;
		ah->ibv.handle = object_add(&ah->object, ah, pd->context, OBJECT_AH, release_ah);
	}
	device_leave(dev);
	return error == 0 ? &ah->ibv : object_fail(ah, error);
}

void ah_free_retired(struct context *context)
{
	struct uroce_qp_status status;
	struct object *object;
	unsigned int qps = 0;

	if (LIST_EMPTY(&context->objects[OBJECT_RETIRED_AH]))
		return;
	LIST_FOREACH (object, &context->objects[OBJECT_UD_QP], link) {
		qps++;
		context->retires_until_scan = qps / QPS_PER_RETIRED_AH;
		if (object_is_disassociated(object))
			continue;
		uroce_qp_query(container_of(object, struct qp, object)->core, &status);
		if (status.sends_queued != 0)
			return;
	}
	objects_destroy_all(context, OBJECT_RETIRED_AH);
}

/*
 * Adapters copy the address when a request is posted, so programs destroy handles that queued
 * requests still use. The handle is therefore only retired here, and ah_free_retired frees it.
 */
int ibv_destroy_ah(struct ibv_ah *ibv)
{
	struct object *object = &((struct ah *)ibv)->object;
	struct context *context = object->context;
	struct verbs_device *dev = object->dev;

	if (object_is_orphan(object))
		return object_destroy(object);
	device_enter(dev);
	device_put(dev, &object->ref);
	LIST_REMOVE(object, link);
	LIST_INSERT_HEAD(&context->objects[OBJECT_RETIRED_AH], object, link);
	if (context->retires_until_scan == 0)
		ah_free_retired(context);
	else
		context->retires_until_scan--;
	device_leave(dev);
	return 0;
}

int ibv_init_ah_from_wc(struct ibv_context *context, uint8_t port, struct ibv_wc *wc,
			struct ibv_grh *grh, struct ibv_ah_attr *attr)
{
	struct uroce_ah_attr path;
	int index;
	int error;

	*attr = (struct ibv_ah_attr){.dlid = wc->slid, .sl = wc->sl, .port_num = port};
	if (!(wc->wc_flags & IBV_WC_GRH))
		return 0;
	error = uroce_ah_attr_from_grh((const uint8_t *)grh, &path);
	if (error != 0)
		return fail_with_minus_one(error);
	index = host_addrs_source_index(device_of(context), &path.source, &path.peer);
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

	if (ibv_init_ah_from_wc(pd->context, port, wc, grh, &attr) != 0)
		return NULL;
	return ibv_create_ah(pd, &attr);
}
