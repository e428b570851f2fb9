/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The kernel's RDMA netlink, as far as `rdma dev` and `rdma link` need it. A program gets a netlink
 * socket of NETLINK_USERSOCK, which has no kernel end. So its requests fail with ECONNREFUSED, and
 * the hook on sendto answers them.
 */
#include <endian.h>
#include <errno.h>
#include <infiniband/verbs.h>
#include <linux/netlink.h>
#include <rdma/rdma_netlink.h>
#include <string.h>
#include <sys/socket.h>

#include "verbs/device/inspect.h"
#include "verbs/shim/interpose.h"

/* The payload has room for the longest description. */
struct reply {
	struct nlmsghdr header;
	char payload[256];
};

static void append(struct reply *reply, const void *data, size_t size)
{
	memcpy(&reply->payload[reply->header.nlmsg_len - NLMSG_HDRLEN], data, size);
	reply->header.nlmsg_len += NLMSG_ALIGN(size);
}

static void put_attribute(struct reply *reply, uint16_t type, const void *value, size_t size)
{
	append(reply, &(struct nlattr){.nla_len = NLA_HDRLEN + size, .nla_type = type}, NLA_HDRLEN);
	append(reply, value, size);
}

#define PUT(reply, name, type, value)                                                              \
	put_attribute(reply, RDMA_NLDEV_ATTR_##name, &(type){value}, sizeof(type))
#define PUT_TEXT(reply, name, text)                                                                \
	put_attribute(reply, RDMA_NLDEV_ATTR_##name, text, strlen(text) + 1)

static void put_description(struct reply *reply, const struct verbs_device *dev,
			    const struct description *description, bool is_port)
{
	const struct dev_config *config = &dev->config;
	struct ibv_port_attr port;

	PUT(reply, DEV_INDEX, uint32_t, dev->index);
	PUT_TEXT(reply, DEV_NAME, config->name);
	/* For a device, this is its number of ports. */
	PUT(reply, PORT_INDEX, uint32_t, PORT_NUMBER);
	if (!is_port) {
		PUT(reply, DEV_NODE_TYPE, uint8_t, IBV_NODE_CA);
		PUT_TEXT(reply, FW_VERSION, UROCE_VERSION);
		PUT(reply, NODE_GUID, uint64_t, be64toh(description->guid));
		PUT(reply, SYS_IMAGE_GUID, uint64_t, be64toh(description->guid));
		return;
	}
	description_port(description, &port);
	PUT(reply, PORT_STATE, uint8_t, port.state);
	PUT(reply, PORT_PHYS_STATE, uint8_t, port.phys_state);
	if (config->interface[0] != '\0') {
		PUT(reply, NDEV_INDEX, uint32_t, config->ifindex);
		PUT_TEXT(reply, NDEV_NAME, config->interface);
	}
}

static struct reply reply_to(const struct nlmsghdr *request, uint16_t type, uint16_t flags)
{
	return (struct reply){.header = {NLMSG_HDRLEN, type, flags, request->nlmsg_seq, 0}};
}

/* The socket sends the reply to itself. Sending the request has given the socket an address. */
static int send_reply(int descriptor, struct reply *reply)
{
	struct sockaddr_nl self = {.nl_family = AF_NETLINK};
	struct iovec data = {reply, reply->header.nlmsg_len};
	struct msghdr message = {
		.msg_name = &self, .msg_namelen = sizeof(self), .msg_iov = &data, .msg_iovlen = 1};

	if (getsockname(descriptor, (struct sockaddr *)&self, &message.msg_namelen) != 0)
		return -1;
	reply->header.nlmsg_pid = self.nl_pid;
	self.nl_groups = 0;
	return sendmsg(descriptor, &message, MSG_DONTWAIT) < 0 ? -1 : 0;
}

/* Both the end of a dump and an acknowledgement begin with the result. */
static int send_result(int descriptor, const struct nlmsghdr *request, uint16_t type, int result)
{
	struct reply reply = reply_to(request, type, 0);

	append(&reply, &(struct nlmsgerr){result, *request}, sizeof(struct nlmsgerr));
	return send_reply(descriptor, &reply);
}

/* The index of the device that a request names, or -1. */
static int64_t requested_index(const char *request, size_t size)
{
	size_t offset = NLMSG_HDRLEN;
	struct nlattr attribute;
	uint32_t index;

	while (offset + NLA_HDRLEN + sizeof(index) <= size) {
		memcpy(&attribute, request + offset, sizeof(attribute));
		memcpy(&index, request + offset + NLA_HDRLEN, sizeof(index));
		if (attribute.nla_type == RDMA_NLDEV_ATTR_DEV_INDEX)
			return index;
		offset += NLA_ALIGN(RTE_MAX(attribute.nla_len, NLA_HDRLEN));
	}
	return -1;
}

static int answer_request(int descriptor, const struct nlmsghdr *request, int64_t index)
{
	uint16_t type = request->nlmsg_type;
	bool is_port = type == RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_PORT_GET);
	bool is_dump = (request->nlmsg_flags & NLM_F_DUMP) != 0;
	struct verbs_device *dev;
	int error = -EINVAL;

	if (!is_port && type != RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_GET))
		return send_result(descriptor, request, NLMSG_ERROR, -EOPNOTSUPP);
	dev = device_list_get();
	if (dev == NULL)
		return send_result(descriptor, request, NLMSG_ERROR, -errno);
	for (; dev != NULL; dev = dev->next) {
		struct reply reply = reply_to(request, type, is_dump ? NLM_F_MULTI : 0);
		struct description description;

		if (index >= 0 ? index != dev->index : !is_dump && dev->index != 0)
			continue;
		error = device_inspect(dev, &description, NULL);
		if (error != 0)
			break;
		put_description(&reply, dev, &description, is_port);
		if (send_reply(descriptor, &reply) < 0)
			return -1;
	}
	if (error == 0 && !is_dump && !(request->nlmsg_flags & NLM_F_ACK))
		return 0;
	return send_result(descriptor, request, error == 0 && is_dump ? NLMSG_DONE : NLMSG_ERROR,
			   error);
}

/* Called only for a send that was refused, so the kernel has checked that `to` is readable. */
static bool is_rdma_request(int descriptor, const struct sockaddr_nl *to)
{
	socklen_t length = sizeof(int);
	int protocol;

	return to != NULL && to->nl_family == AF_NETLINK && to->nl_pid == 0 &&
	       getsockopt(descriptor, SOL_SOCKET, SO_PROTOCOL, &protocol, &length) == 0 &&
	       protocol == NETLINK_USERSOCK;
}

INTERPOSE(int, socket, (int domain, int type, int protocol))
{
	bool is_rdma = domain == AF_NETLINK && protocol == NETLINK_RDMA;

	return NEXT(socket)(domain, type, is_rdma ? NETLINK_USERSOCK : protocol);
}

INTERPOSE(ssize_t, sendto,
	  (int descriptor, const void *data, size_t size, int flags, const struct sockaddr *to,
	   socklen_t length))
{
	ssize_t sent = NEXT(sendto)(descriptor, data, size, flags, to, length);
	struct nlmsghdr request;

	if (sent >= 0 || errno != ECONNREFUSED || size < sizeof(request) ||
	    length < sizeof(struct sockaddr_nl) ||
	    !is_rdma_request(descriptor, (const struct sockaddr_nl *)to))
		return sent;
	memcpy(&request, data, sizeof(request));
	return answer_request(descriptor, &request, requested_index(data, size)) < 0
		       ? -1
		       : (ssize_t)size;
}
