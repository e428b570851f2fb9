/* SPDX-License-Identifier: BSD-3-Clause */
/* Opening and closing a context. */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "verbs/dpdk/port.h"
#include "verbs/ibv/async.h"

static void init_context(struct context *context, struct ibv_device *device)
{
	static _Atomic uint64_t last_serial;
	struct verbs_context *verbs = &context->verbs;

	context->serial = ++last_serial;
	verbs->sz = sizeof(*verbs);
	verbs->context = (struct ibv_context){
		.device = device,
		.cmd_fd = open("/dev/null", O_RDWR | O_CLOEXEC),
		.async_fd = context->async.descriptor,
		.num_comp_vectors = (int)sysconf(_SC_NPROCESSORS_ONLN),
		.mutex = PTHREAD_MUTEX_INITIALIZER,
		.abi_compat = __VERBS_ABI_IS_EXTENDED, /* NOLINT(performance-no-int-to-ptr) */
	};
	query_add_ops(verbs);
	mr_add_ops(verbs);
	mw_add_ops(verbs);
	parent_domain_add_ops(verbs);
	cq_add_ops(verbs);
	poll_add_ops(verbs);
	qp_add_ops(verbs);
	srq_add_ops(verbs);
	xrc_add_ops(verbs);
	post_add_ops(verbs);
}

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
	struct verbs_device *dev = container_of(device, struct verbs_device, ibv);
	struct context *context = device_calloc(dev, sizeof(*context));
	int error;

	if (context == NULL)
		return NULL;
	error = event_queue_open(&context->async, dev);
	if (error != 0)
		goto free_context;
	/* While another process has the interface, a context serves only for queries. */
	if (dpdk_port_is_taken(&dev->config))
		device_enter(dev);
	else
		error = device_start_and_enter(dev);
	if (error != 0)
		goto close_queue;
	init_context(context, device);
	async_add_context(context);
	device_leave(dev);
	return &context->verbs.context;

close_queue:
	event_queue_close(&context->async);
free_context:
	free(context);
	return fail_with_null(error);
}

int ibv_close_device(struct ibv_context *ibv)
{
	struct verbs_device *dev = device_of(ibv);
	struct context *context = context_of(ibv);

	device_enter(dev);
	if (strict_checks(&dev->strict, STRICT_LEAK))
		strict_check_leaks(context);
	objects_orphan(context);
	async_remove_context(context);
	close(ibv->cmd_fd);
	device_leave(dev);
	event_queue_close(&context->async);
	if (context->orphans == 0)
		free(context);
	return 0;
}
