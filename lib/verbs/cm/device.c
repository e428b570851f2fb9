/* SPDX-License-Identifier: BSD-3-Clause */
/* The context and default PD that a device's ids share, and closing the ids when it stops. */
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "uroce_times.h"
#include "verbs/cm/cma.h"
#include "verbs/ibv/pd.h"

static int open_context_and_pd(struct verbs_device *dev)
{
	struct cma_device *cma = &dev->cma;
	struct ibv_device_attr device;
	struct ibv_port_attr port;
	int error;

	if (cma->context == NULL)
		cma->context = ibv_open_device(&dev->ibv);
	if (cma->context == NULL)
		return -errno;
	error = ibv_query_device(cma->context, &device);
	if (error == 0)
		error = ibv_query_port(cma->context, PORT_NUMBER, &port);
	if (error != 0)
		return -error;
	cma->max_rd_atomic = RTE_MIN(device.max_qp_rd_atom, UINT8_MAX);
	cma->mtu = port.active_mtu;
	if (cma->pd == NULL)
		cma->pd = ibv_alloc_pd(cma->context);
	if (cma->pd == NULL)
		return -errno;
	pd_let_device_stop(cma->pd);
	return 0;
}

int cma_device_open(struct verbs_device *dev)
{
	struct cma_device *cma = &dev->cma;
	int error = 0;

	if (cma->is_open)
		return 0;
	pthread_mutex_lock(&cma->open_mutex);
	if (!cma->is_open)
		error = open_context_and_pd(dev);
	cma->is_open = error == 0;
	pthread_mutex_unlock(&cma->open_mutex);
	return error;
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
	if (dev->cma.pd != NULL)
		pd_release_core(dev->cma.pd);
}

/* The context and the PD stay, since the program may have them from rdma_get_devices or an id. */
void cma_device_forget_ids(struct verbs_device *dev)
{
	struct cma_device *cma = &dev->cma;

	LIST_INIT(&cma->active_ids);
	memset(cma->ports, 0, sizeof(cma->ports));
	cma->last_ephemeral = 0;
	pthread_mutex_init(&cma->open_mutex, NULL);
	cma->is_open = false;
}

/* The devices run while the program has a list, so that their contexts get events. */
struct context_list {
	struct ibv_context *contexts[MAX_VERBS_DEVICES + 1];
	struct device_ref refs[MAX_VERBS_DEVICES];
};

static int add_to_list(struct context_list *list, struct verbs_device *dev)
{
	int error = cma_device_open(dev);

	if (error == 0)
		error = device_start_and_enter(dev);
	if (error != 0)
		return error;
	device_get(dev, &list->refs[dev->index]);
	device_leave(dev);
	list->contexts[dev->index] = dev->cma.context;
	return 0;
}

struct ibv_context **rdma_get_devices(int *num_devices)
{
	struct verbs_device *dev = device_list_get();
	struct context_list *list;
	int count = 0;

	if (num_devices != NULL)
		*num_devices = 0;
	if (dev == NULL)
		return NULL;
	list = calloc(1, sizeof(*list));
	if (list == NULL)
		return NULL;
	for (; dev != NULL; dev = dev->next, count++) {
		int error = add_to_list(list, dev);

		if (error != 0) {
			rdma_free_devices(list->contexts);
			return fail_with_null(error);
		}
	}
	if (num_devices != NULL)
		*num_devices = count;
	return list->contexts;
}

void rdma_free_devices(struct ibv_context **contexts)
{
	struct context_list *list = (struct context_list *)contexts;
	struct verbs_device *dev;

	if (list == NULL)
		return;
	DEVICE_FOREACH (dev) {
		device_enter(dev);
		device_put(dev, &list->refs[dev->index]);
		device_leave(dev);
	}
	free(list);
}
