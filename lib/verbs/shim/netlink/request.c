/* SPDX-License-Identifier: BSD-3-Clause */
/* Checks a request, runs its handler, and frames the reply. */
#include "verbs/shim/netlink/request.h"

#include <stdlib.h>

#include "verbs/shim/netlink/libmnl.h"

/* What a program can be relied on to read at once. Only one long entry makes a longer message. */
#define MESSAGE_SIZE 4096

const struct nlattr *request_attribute(const struct request *request, uint16_t type)
{
	size_t size = request->header->nlmsg_len - NLMSG_HDRLEN;
	const struct nlattr *attribute;
	size_t offset = 0;

	while ((attribute = attribute_next(NLMSG_DATA(request->header), size, &offset)) != NULL)
		if ((attribute->nla_type & NLA_TYPE_MASK) == type)
			break;
	return attribute;
}

static void begin_message(struct request *request, uint16_t type, uint16_t flags)
{
	struct nlmsghdr header = {0, type, flags, request->header->nlmsg_seq, 0};

	request->message = request->replies->length;
	request->table = 0;
	buffer_append(request->replies, &header, sizeof(header));
}

/* The message may grow further, and then ends again. */
static void end_message(struct request *request)
{
	size_t length = request->replies->length - request->message;

	if (request->replies->error != 0)
		return;
	((struct nlmsghdr *)buffer_at(request->replies, request->message))->nlmsg_len = length;
	if (length > MESSAGE_SIZE)
		libmnl_allow_long_messages();
}

static void begin_reply(struct request *request)
{
	begin_message(request, request->header->nlmsg_type, request->is_dump ? NLM_F_MULTI : 0);
	PUT(request->replies, DEV_INDEX, uint32_t, request->dev->index);
	PUT_TEXT(request->replies, DEV_NAME, request->dev->config.name);
}

static void move_body(struct request *request)
{
	buffer_append(request->replies, request->body.data, request->body.length);
	request->body.length = 0;
}

void reply_message(struct request *request)
{
	begin_reply(request);
	move_body(request);
	end_message(request);
}

void reply_entry(struct request *request, uint16_t table, uint16_t entry)
{
	struct buffer *replies = request->replies;
	size_t nest;

	if (!request->is_dump) {
		reply_message(request);
		return;
	}
	if (request->table == 0 ||
	    replies->length - request->message + NLA_HDRLEN + request->body.length > MESSAGE_SIZE) {
		begin_reply(request);
		request->table = nest_begin(replies, table);
	}
	nest = nest_begin(replies, entry);
	move_body(request);
	nest_end(replies, nest);
	nest_end(replies, request->table);
	end_message(request);
}

/* With a `result` of 0 this is an acknowledgement. */
static void reply_result(struct request *request, int result, const char *text)
{
	begin_message(request, NLMSG_ERROR, NLM_F_CAPPED | (*text != '\0' ? NLM_F_ACK_TLVS : 0));
	buffer_append(request->replies, &(struct nlmsgerr){result, *request->header},
		      sizeof(struct nlmsgerr));
	if (*text != '\0')
		put_attribute(request->replies, NLMSGERR_ATTR_MSG, text, strlen(text) + 1);
	end_message(request);
}

static void reply_done(struct request *request)
{
	begin_message(request, NLMSG_DONE, NLM_F_MULTI);
	buffer_append(request->replies, &(int){0}, sizeof(int));
	end_message(request);
}

static int get_statistics(struct request *request)
{
	uint32_t object;
	uint32_t unused;

	if (!REQUEST_U32(request, STAT_RES, &object))
		return request->is_dump || request->port == 0 ? -EINVAL
							      : show_port_counters(request);
	if (object == RDMA_NLDEV_ATTR_RES_MR)
		return show_mr_counters(request);
	if (object != RDMA_NLDEV_ATTR_RES_QP)
		return -EINVAL;
	if (request->is_dump || REQUEST_U32(request, STAT_COUNTER_ID, &unused))
		return show_sets(request);
	if (request->port == 0 || !REQUEST_U32(request, STAT_MODE, &unused))
		return -EINVAL;
	return show_set_mode(request);
}

static int set_statistics(struct request *request)
{
	const struct nlattr *indices = request_attribute(request, RDMA_NLDEV_ATTR_STAT_HWCOUNTERS);
	uint32_t mode;
	bool has_mode = REQUEST_U32(request, STAT_MODE, &mode);
	int error = has_mode || indices != NULL ? 0 : -EINVAL;

	PUT(&request->body, PORT_INDEX, uint32_t, PORT_NUMBER);
	if (has_mode)
		error = set_mode_or_bind(request, mode);
	if (error == 0 && indices != NULL)
		error = set_optional_counters(request, indices);
	reply_message(request);
	return error;
}

enum {
	CAN_DUMP = 1 << 0,
	DUMPS_DEVICES = 1 << 1, /* a dump that names no device is of all */
	NEEDS_PORT = 1 << 2,	/* unless it is a dump */
	NEEDS_SOURCE = 1 << 3,
	CHANGES_DEVICE = 1 << 4,
	LISTS_RESOURCES = 1 << 5, /* its handler is show_resources */
};

#define RESOURCE_COMMAND(name)                                                                     \
	[RDMA_NLDEV_CMD_RES_##name##                                                               \
		_GET] = {NULL, LISTS_RESOURCES | CAN_DUMP | NEEDS_SOURCE, RESOURCE_##name}

static const struct command {
	int (*handler)(struct request *request);
	unsigned int flags;
	enum resource_kind kind;
} commands[] = {
	[RDMA_NLDEV_CMD_GET] = {.handler = show_device, .flags = CAN_DUMP | DUMPS_DEVICES},
	[RDMA_NLDEV_CMD_PORT_GET] = {.handler = show_port,
				     .flags = CAN_DUMP | DUMPS_DEVICES | NEEDS_PORT},
	[RDMA_NLDEV_CMD_RES_GET] = {.handler = show_summary,
				    .flags = CAN_DUMP | DUMPS_DEVICES | NEEDS_SOURCE},
	[RDMA_NLDEV_CMD_STAT_GET] = {.handler = get_statistics, .flags = CAN_DUMP | NEEDS_SOURCE},
	[RDMA_NLDEV_CMD_STAT_GET_STATUS] = {.handler = show_optional_counters,
					    .flags = NEEDS_PORT | NEEDS_SOURCE},
	[RDMA_NLDEV_CMD_STAT_SET] = {.handler = set_statistics,
				     .flags = NEEDS_PORT | NEEDS_SOURCE | CHANGES_DEVICE},
	[RDMA_NLDEV_CMD_STAT_DEL] = {.handler = unbind_qp, .flags = NEEDS_PORT | NEEDS_SOURCE},
	RESOURCE_COMMAND(PD),
	RESOURCE_COMMAND(CQ),
	RESOURCE_COMMAND(QP),
	RESOURCE_COMMAND(CM_ID),
	RESOURCE_COMMAND(MR),
	RESOURCE_COMMAND(CTX),
	RESOURCE_COMMAND(SRQ),
};

static int run_on_device(struct request *request, const struct command *command)
{
	int error;

	if (!(command->flags & NEEDS_SOURCE))
		return command->handler(request);
	error = source_open(&request->source, &request->dev->config,
			    (command->flags & CHANGES_DEVICE) != 0, request->error);
	if (error == 0 && (command->flags & LISTS_RESOURCES))
		error = show_resources(request, command->kind);
	else if (error == 0)
		error = command->handler(request);
	source_close(&request->source);
	return error;
}

/* As on Linux, an unknown device or port, or a missing attribute, gives -EINVAL. */
static int run_request(struct request *request)
{
	unsigned int type = request->header->nlmsg_type;
	const struct command *command;
	uint32_t index = 0;
	bool has_index = REQUEST_U32(request, DEV_INDEX, &index);
	bool has_port = REQUEST_U32(request, PORT_INDEX, &request->port);
	struct verbs_device *dev;
	int error = -EINVAL;

	if (RDMA_NL_GET_CLIENT(type) != RDMA_NL_NLDEV ||
	    RDMA_NL_GET_OP(type) >= RTE_DIM(commands) || commands[RDMA_NL_GET_OP(type)].flags == 0)
		return -EOPNOTSUPP;
	command = &commands[RDMA_NL_GET_OP(type)];
	if (request->is_dump && !(command->flags & CAN_DUMP))
		return -EINVAL;
	if (!has_index && !(request->is_dump && (command->flags & DUMPS_DEVICES)))
		return -EINVAL;
	if (has_port ? request->port != PORT_NUMBER
		     : !request->is_dump && (command->flags & NEEDS_PORT))
		return -EINVAL;
	dev = device_list_get();
	if (dev == NULL)
		return -errno;
	for (; dev != NULL; dev = dev->next) {
		if (has_index && index != dev->index)
			continue;
		request->dev = dev;
		error = run_on_device(request, command);
		if (error != 0)
			break;
	}
	return error;
}

int request_answer(const struct nlmsghdr *header, bool with_error_text, struct buffer *replies)
{
	size_t start = replies->length;
	struct request *request;
	int error;

	/* The kernel passes over control messages, and all that is not a request. */
	if (!(header->nlmsg_flags & NLM_F_REQUEST) || header->nlmsg_type < NLMSG_MIN_TYPE)
		return 0;
	request = calloc(1, sizeof(*request));
	if (request == NULL)
		return -ENOMEM;
	request->header = header;
	request->is_dump = (header->nlmsg_flags & NLM_F_DUMP) != 0;
	request->replies = replies;
	error = run_request(request);
	if (control_test_and_clear_oom())
		error = -ENOMEM;
	error = error ?: request->body.error ?: replies->error;
	if (error != 0) {
		replies->length = start;
		replies->error = 0;
		reply_result(request, error, with_error_text ? request->error : "");
	} else if (request->is_dump) {
		reply_done(request);
	} else if (header->nlmsg_flags & NLM_F_ACK) {
		reply_result(request, 0, "");
	}
	buffer_free(&request->body);
	free(request);
	return replies->error;
}
