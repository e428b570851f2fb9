/* SPDX-License-Identifier: BSD-3-Clause */
/* Takes a command of <rdma/rdma_user_cm.h> apart, runs its handler, and writes its response. */
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "base/cancel.h"
#include "verbs/cm/cma.h"

/* These came after Linux 6.12. */
enum {
	CMD_RESOLVE_IB_SERVICE = RDMA_USER_CM_CMD_JOIN_MCAST + 1,
	CMD_WRITE_CM_EVENT,
};

struct command_type {
	cma_command_handler *handler;
	bool names_id;
	bool needs_lock; /* the handler runs with the id's device entered */
	enum cma_handle_kind handle_kind;
	uint16_t handle_offset;
	uint16_t response_offset; /* of the pointer to it */
	uint16_t response_size;
};

#define NAMES_ID(type) .names_id = true, .handle_offset = offsetof(struct type, id)
#define ENTERS_ID(type) NAMES_ID(type), .needs_lock = true
#define RESPONDS(type, member)                                                                     \
	.response_offset = offsetof(struct type, response),                                        \
	.response_size = sizeof(((struct cma_command *)NULL)->out.member)

/* Without AF_IB (see shim/rdmacm.c), librdmacm keeps to the commands for IP addresses. */
static const struct command_type types[] = {
	[RDMA_USER_CM_CMD_CREATE_ID] = {cma_create_id, RESPONDS(rdma_ucm_create_id, handle)},
	[RDMA_USER_CM_CMD_DESTROY_ID] = {cma_destroy_id, NAMES_ID(rdma_ucm_destroy_id),
					 RESPONDS(rdma_ucm_destroy_id, events_reported)},
	[RDMA_USER_CM_CMD_BIND_IP] = {cma_bind, NAMES_ID(rdma_ucm_bind_ip)},
	[RDMA_USER_CM_CMD_RESOLVE_IP] = {cma_resolve_addr, NAMES_ID(rdma_ucm_resolve_ip)},
	[RDMA_USER_CM_CMD_RESOLVE_ROUTE] = {cma_resolve_route, ENTERS_ID(rdma_ucm_resolve_route)},
	[RDMA_USER_CM_CMD_QUERY_ROUTE] = {cma_query_route, ENTERS_ID(rdma_ucm_query),
					  RESPONDS(rdma_ucm_query, route)},
	[RDMA_USER_CM_CMD_CONNECT] = {cma_connect, ENTERS_ID(rdma_ucm_connect)},
	[RDMA_USER_CM_CMD_LISTEN] = {cma_listen, NAMES_ID(rdma_ucm_listen)},
	[RDMA_USER_CM_CMD_ACCEPT] = {cma_accept, ENTERS_ID(rdma_ucm_accept)},
	[RDMA_USER_CM_CMD_REJECT] = {cma_reject, ENTERS_ID(rdma_ucm_reject)},
	[RDMA_USER_CM_CMD_DISCONNECT] = {cma_disconnect, ENTERS_ID(rdma_ucm_disconnect)},
	[RDMA_USER_CM_CMD_INIT_QP_ATTR] = {cma_init_qp_attr, ENTERS_ID(rdma_ucm_init_qp_attr),
					   RESPONDS(rdma_ucm_init_qp_attr, qp_attr)},
	[RDMA_USER_CM_CMD_GET_EVENT] = {cma_get_event, RESPONDS(rdma_ucm_get_event, event)},
	[RDMA_USER_CM_CMD_SET_OPTION] = {cma_set_option, ENTERS_ID(rdma_ucm_set_option)},
	[RDMA_USER_CM_CMD_NOTIFY] = {cma_notify, ENTERS_ID(rdma_ucm_notify)},
	[RDMA_USER_CM_CMD_JOIN_IP_MCAST] = {cma_join_multicast, ENTERS_ID(rdma_ucm_join_ip_mcast),
					    RESPONDS(rdma_ucm_join_ip_mcast, handle)},
	[RDMA_USER_CM_CMD_LEAVE_MCAST] = {cma_leave_multicast, ENTERS_ID(rdma_ucm_destroy_id),
					  .handle_kind = CMA_GROUP_HANDLE,
					  RESPONDS(rdma_ucm_destroy_id, events_reported)},
	[RDMA_USER_CM_CMD_MIGRATE_ID] = {cma_migrate_id, NAMES_ID(rdma_ucm_migrate_id),
					 RESPONDS(rdma_ucm_migrate_id, events_reported)},
	[CMD_WRITE_CM_EVENT] = {cma_write_event, ENTERS_ID(cma_write_event)},
};

/*
 * librdmacm's other writes, to rsockets' eventfds and socket pairs, never have this form. They have
 * at most 8 bytes, or a status where `in` would be, and that is never 8 (ENOEXEC).
 */
bool ucma_is_command(const void *data, size_t size)
{
	const struct rdma_ucm_cmd_hdr *header = data;

	return size > sizeof(*header) && header->in == size - sizeof(*header);
}

static int run_on_id(const struct command_type *type, struct cma_command *command)
{
	UNCANCELLABLE;
	uint32_t handle;
	int error = 0;

	memcpy(&handle, (const char *)&command->in + type->handle_offset, sizeof(handle));
	command->id = cma_handle_get(type->handle_kind, handle);
	if (command->id == NULL)
		return -ENOENT;
	if (type->needs_lock)
		error = cma_enter(command->id);
	if (error == 0) {
		error = type->handler(command);
		if (type->needs_lock)
			device_leave(command->id->dev);
	}
	cma_id_put(command->id);
	return error;
}

/* Commands and responses grow at their ends from release to release, so sizes need not match. */
static int run(struct cma_channel *channel, const struct rdma_ucm_cmd_hdr *header)
{
	struct cma_command command;
	const struct command_type *type;
	uint64_t response;
	int error;

	if (header->cmd >= RTE_DIM(types) || types[header->cmd].handler == NULL)
		return -EOPNOTSUPP;
	type = &types[header->cmd];
	memset(&command, 0, sizeof(command));
	command.channel = channel;
	memcpy(&command.in, header + 1, RTE_MIN((size_t)header->in, sizeof(command.in)));
	error = type->names_id ? run_on_id(type, &command) : type->handler(&command);
	if (error != 0 || type->response_size == 0)
		return error;
	memcpy(&response, (const char *)&command.in + type->response_offset, sizeof(response));
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	memcpy((void *)(uintptr_t)response, &command.out,
	       RTE_MIN(header->out, type->response_size));
	return 0;
}

static void put_channel(void *channel)
{
	cma_channel_put(channel);
}

int ucma_execute(int descriptor, const void *data)
{
	const struct rdma_ucm_cmd_hdr *header = data;
	struct cma_channel *channel = cma_descriptor_get(descriptor);
	int error;

	/*
	 * rping destroys its channel while another thread is on its way to wait there, and counts
	 * on the kernel being slow. That thread blocks, as an earlier call would have.
	 */
	if (channel == NULL && header->cmd == RDMA_USER_CM_CMD_GET_EVENT) {
		pause();
		return -EINTR;
	}
	if (channel == NULL)
		return -EBADF;
	pthread_cleanup_push(put_channel, channel);
	error = run(channel, header);
	pthread_cleanup_pop(true);
	return error;
}
