/* SPDX-License-Identifier: BSD-3-Clause */
/* The verbs objects that librdmacm makes for itself, and closing the ids when a device stops. */
#include <sched.h>
#include <string.h>

#include "uroce_times.h"
#include "verbs/cm/cma.h"
#include "verbs/ibv/objects.h"
#include "verbs/ibv/pd.h"

struct ibv_context *cma_open_device(struct ibv_device *device)
{
	struct ibv_context *context = ibv_open_device(device);
	struct verbs_device *dev;

	if (context == NULL)
		return NULL;
	dev = device_of(context);
	device_enter(dev);
	device_put(dev, &context_of(context)->async.ref);
	device_leave(dev);
	return context;
}

struct ibv_pd *cma_alloc_pd(struct ibv_context *context)
{
	struct ibv_pd *pd = ibv_alloc_pd(context);

	if (pd != NULL)
		pd_let_device_stop(pd);
	return pd;
}

static void put_devices_before(const struct verbs_device *end)
{
	for (struct verbs_device *dev = device_list_peek(); dev != end; dev = dev->next) {
		device_enter(dev);
		if (--dev->cma.lists == 0)
			device_put(dev, &dev->cma.list_ref);
		device_leave(dev);
	}
}

int cma_devices_get(void)
{
	struct verbs_device *dev = device_list_get();

	if (dev == NULL)
		return -errno;
	for (; dev != NULL; dev = dev->next) {
		int error = device_start_and_enter(dev);

		if (error != 0) {
			put_devices_before(dev);
			return error;
		}
		dev->cma.lists++;
		device_get(dev, &dev->cma.list_ref);
		device_leave(dev);
	}
	return 0;
}

void cma_devices_put(void)
{
	put_devices_before(NULL);
}

/* A datagram rsocket sends to its own QP by the port's LID, which RoCE does not have. */
struct ibv_ah *cma_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr)
{
	/* GID 1 is the device's first address, if it has any but the link-local one. */
	struct ibv_ah_attr own = {.grh.sgid_index = 1, .is_global = 1, .port_num = attr->port_num};

	if (attr->is_global)
		return ibv_create_ah(pd, attr);
	if (ibv_query_gid(pd->context, own.port_num, own.grh.sgid_index, &own.grh.dgid) != 0)
		return NULL;
	return ibv_create_ah(pd, &own);
}

/* The CM paces its DREQs, and only they tell a peer on another host that the connection is gone. */
static void wait_for_disconnections(struct verbs_device *dev)
{
	const struct uroce_cm *cm = uroce_device_cm(dev->core);
	uint64_t timeout = RTE_MIN(uroce_cm_id_count(cm) * RDMA_CM_DISCONNECT_WAIT_NS,
				   RDMA_CM_MAX_DISCONNECT_WAIT_NS);
	uint64_t deadline = uroce_engine_now(dev->engine) + timeout;

	while (uroce_cm_id_count(cm) != 0 && uroce_engine_now(dev->engine) < deadline)
		if (!uroce_engine_step(dev->engine))
			sched_yield();
}

void cma_device_disconnect_all(struct verbs_device *dev)
{
	struct cma_id *id;

	LIST_FOREACH (id, &dev->cma.active_ids, active_link)
		cma_id_close(id);
	/* The local link tells the peers on it of a process's exit by itself. */
	if (!dev->config.driver->is_host_wide)
		wait_for_disconnections(dev);
}

void cma_device_stop(struct verbs_device *dev)
{
	struct context *context;
	struct object *object;

	LIST_FOREACH (context, &dev->contexts, link) {
		LIST_FOREACH (object, &context->objects[OBJECT_PD], link) {
			struct pd *pd = container_of(object, struct pd, object);

			if (pd->lets_device_stop)
				pd_release_core(&pd->ibv);
		}
	}
}

void cma_device_forget_ids(struct verbs_device *dev)
{
	struct cma_device *cma = &dev->cma;

	LIST_INIT(&cma->active_ids);
	memset(cma->ports, 0, sizeof(cma->ports));
	cma->last_ephemeral = 0;
}
