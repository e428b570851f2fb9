/* SPDX-License-Identifier: BSD-3-Clause */
/* The list of devices, and contexts. */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "verbs/dpdk/port.h"
#include "verbs/ibv/async.h"

static struct {
	struct ibv_device ibv;
	void *providers_own[16]; /* libmlx5 and libefa look here to see whether it is theirs */
} device = {
	.ibv =
		{
			.node_type = IBV_NODE_CA,
			.transport_type = IBV_TRANSPORT_IB,
			.name = DEVICE_NAME,
			.dev_name = "uverbs0",
			.dev_path = "/sys/class/infiniband_verbs/uverbs0",
			.ibdev_path = "/sys/class/infiniband/" DEVICE_NAME,
		},
};

struct ibv_device **ibv_get_device_list(int *count)
{
	struct ibv_device **list =
		site_get() != NULL ? calloc(2, sizeof(struct ibv_device *)) : NULL;

	if (count != NULL)
		*count = list != NULL;
	if (list != NULL)
		list[0] = &device.ibv;
	return list;
}

void ibv_free_device_list(struct ibv_device **list)
{
	free(list);
}

const char *ibv_get_device_name(struct ibv_device *ibv)
{
	return ibv->name;
}

int ibv_get_device_index(struct ibv_device *ibv)
{
	return 0;
}

__be64 ibv_get_device_guid(struct ibv_device *ibv)
{
	return site_get()->guid;
}

static void fill(struct context *context, struct ibv_device *ibv)
{
	struct verbs_context *verbs = &context->verbs;

	verbs->sz = sizeof(*verbs);
	verbs->context = (struct ibv_context){
		.device = ibv,
		.cmd_fd = open("/dev/null", O_RDWR | O_CLOEXEC),
		.async_fd = context->async.descriptor,
		.num_comp_vectors = (int)sysconf(_SC_NPROCESSORS_ONLN),
		.mutex = PTHREAD_MUTEX_INITIALIZER,
		.abi_compat = __VERBS_ABI_IS_EXTENDED, /* NOLINT(performance-no-int-to-ptr) */
	};
	query_add_ops(verbs);
	mr_add_ops(verbs);
	mw_add_ops(verbs);
	parent_add_ops(verbs);
	cq_add_ops(verbs);
	poll_add_ops(verbs);
	qp_add_ops(verbs);
	srq_add_ops(verbs);
	post_add_ops(verbs);
}

struct ibv_context *ibv_open_device(struct ibv_device *ibv)
{
	struct context *context = runtime_alloc(sizeof(*context));
	int error = context != NULL ? event_queue_open(&context->async) : -ENOMEM;

	if (error == 0 && port_is_taken()) {
		runtime_hold();
	} else if (error == 0) {
		error = runtime_enter();
		if (error != 0)
			event_queue_close(&context->async);
	}
	if (error != 0) {
		free(context);
		return fail_with_null(error);
	}
	fill(context, ibv);
	async_watch(context);
	runtime_leave();
	return &context->verbs.context;
}

int ibv_close_device(struct ibv_context *ibv)
{
	struct context *context = context_of(ibv);

	runtime_hold();
	objects_abandon(context);
	async_unwatch(context);
	close(ibv->cmd_fd);
	runtime_leave();
	event_queue_close(&context->async);
	if (context->abandoned == 0)
		free(context);
	return 0;
}
