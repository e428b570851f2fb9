/* SPDX-License-Identifier: BSD-3-Clause */
/* The one context that all ids share, and their default protection domain. */
#include <pthread.h>
#include <stdlib.h>

#include "verbs/cm/cma.h"
#include "verbs/ibv/pd.h"

struct cma_device cma_device;
static pthread_mutex_t opening = PTHREAD_MUTEX_INITIALIZER;
static _Atomic bool is_open;

static struct ibv_context *open_context(void)
{
	struct ibv_device **list = ibv_get_device_list(NULL);
	struct ibv_context *context = NULL;

	if (list == NULL)
		return NULL;
	errno = ENODEV;
	if (list[0] != NULL)
		context = ibv_open_device(list[0]);
	ibv_free_device_list(list);
	return context;
}

static int open_device(void)
{
	struct ibv_device_attr device;
	struct ibv_port_attr port;
	int error;

	if (cma_device.context == NULL && (cma_device.context = open_context()) == NULL)
		return -errno;
	error = ibv_query_device(cma_device.context, &device)
			?: ibv_query_port(cma_device.context, PORT_NUMBER, &port);
	if (error != 0)
		return -error;
	cma_device.max_rd_atomic = RTE_MIN(device.max_qp_rd_atom, UINT8_MAX);
	cma_device.mtu = port.active_mtu;
	if (cma_device.pd == NULL)
		cma_device.pd = ibv_alloc_pd(cma_device.context);
	if (cma_device.pd == NULL)
		return -errno;
	pd_let_device_stop(cma_device.pd);
	return 0;
}

void connections_stop(void)
{
	if (cma_device.pd != NULL)
		pd_stop(cma_device.pd);
}

int cma_device_open(void)
{
	int error;

	if (is_open)
		return 0;
	pthread_mutex_lock(&opening);
	error = is_open ? 0 : open_device();
	is_open = error == 0;
	pthread_mutex_unlock(&opening);
	return error;
}

/* The context stays, since the program may have it from rdma_get_devices. */
void cma_device_atfork_child(void)
{
	pthread_mutex_init(&opening, NULL);
	is_open = false;
}

/* The device runs while the program has a list, so that the context gets events. */
struct device_list {
	struct ibv_context *contexts[2];
	struct runtime_ref ref;
};

struct ibv_context **rdma_get_devices(int *num_devices)
{
	struct device_list *list = calloc(1, sizeof(*list));
	int error = list != NULL ? cma_device_open() : -ENOMEM;

	if (error == 0)
		error = runtime_enter();
	if (num_devices != NULL)
		*num_devices = error == 0;
	if (error != 0) {
		free(list);
		return fail_with_null(error);
	}
	runtime_get(&list->ref);
	runtime_leave();
	list->contexts[0] = cma_device.context;
	return list->contexts;
}

void rdma_free_devices(struct ibv_context **contexts)
{
	struct device_list *list = (struct device_list *)contexts;

	if (list == NULL)
		return;
	runtime_hold();
	runtime_put(&list->ref);
	runtime_leave();
	free(list);
}
