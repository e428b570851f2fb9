/* SPDX-License-Identifier: BSD-3-Clause */
#include "base/netdev.h"

#include <errno.h>
#include <linux/rtnetlink.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/addr.h"

/* The kernel puts no more than this in one datagram of a dump. */
#define DATAGRAM_SIZE 32768
#define ADDRS_PER_ALLOCATION 32
#define DISCARD_PORT 9

int netdev_open(void)
{
	int netlink = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);

	return netlink >= 0 ? netlink : -errno;
}

bool netdev_subscribe(int netlink)
{
	struct sockaddr_nl groups = {
		.nl_family = AF_NETLINK,
		.nl_groups = RTMGRP_IPV4_IFADDR | RTMGRP_IPV6_IFADDR,
	};

	return bind(netlink, (struct sockaddr *)&groups, sizeof(groups)) == 0;
}

bool netdev_has_changed(int netlink)
{
	bool has_changed = false;
	char byte;

	/* ENOBUFS means that notifications were lost. */
	while (recv(netlink, &byte, sizeof(byte), MSG_DONTWAIT) > 0 || errno == ENOBUFS)
		has_changed = true;
	return has_changed;
}

int netdev_add_addr(struct netdev_addrs *addrs, const struct netdev_addr *addr)
{
	if (addrs->count % ADDRS_PER_ALLOCATION == 0) {
		struct netdev_addr *longer =
			realloc(addrs->list, (addrs->count + ADDRS_PER_ALLOCATION) * sizeof(*addr));

		if (longer == NULL)
			return -ENOMEM;
		addrs->list = longer;
	}
	addrs->list[addrs->count++] = *addr;
	return 0;
}

const struct netdev_addr *netdev_find_addr(const struct netdev_addrs *addrs,
					   const struct uroce_addr *addr)
{
	for (unsigned int i = 0; i < addrs->count; i++)
		if (uroce_addr_equal(&addrs->list[i].prefix.addr, addr))
			return &addrs->list[i];
	return NULL;
}

static int parse_addr(const struct nlmsghdr *header, struct netdev_addrs *addrs)
{
	const struct ifaddrmsg *message = NLMSG_DATA(header);
	struct netdev_addr addr = {.prefix.length = message->ifa_prefixlen,
				   .ifindex = message->ifa_index};
	int length = IFA_PAYLOAD(header);
	const void *bytes = NULL;

	/* Where there is an IFA_LOCAL, IFA_ADDRESS may be the far end of a point-to-point link. */
	for (const struct rtattr *attr = IFA_RTA(message); RTA_OK(attr, length);
	     attr = RTA_NEXT(attr, length))
		if (attr->rta_type == IFA_LOCAL || (attr->rta_type == IFA_ADDRESS && bytes == NULL))
			bytes = RTA_DATA(attr);
	if (bytes == NULL)
		return 0;
	if (message->ifa_family == AF_INET)
		addr.prefix.addr = addr_from_ipv4(*(const uint32_t *)bytes);
	else if (message->ifa_family == AF_INET6)
		memcpy(&addr.prefix.addr, bytes, sizeof(addr.prefix.addr));
	return uroce_addr_is_unicast(&addr.prefix.addr) ? netdev_add_addr(addrs, &addr) : 0;
}

struct dump {
	struct netdev_addrs *addrs;
	bool is_done;
	bool has_changed;
	int error;
};

static void handle_message(const struct nlmsghdr *header, struct dump *dump)
{
	bool is_notification = !(header->nlmsg_flags & NLM_F_MULTI);

	if (header->nlmsg_type == NLMSG_ERROR) {
		dump->error = ((const struct nlmsgerr *)NLMSG_DATA(header))->error;
		dump->is_done = true;
		return;
	}
	if (is_notification || (header->nlmsg_flags & NLM_F_DUMP_INTR))
		dump->has_changed = true;
	if (header->nlmsg_type == NLMSG_DONE)
		dump->is_done = true;
	else if (header->nlmsg_type == RTM_NEWADDR && !is_notification && dump->error == 0)
		dump->error = parse_addr(header, dump->addrs);
}

/* Reads to the end even after an error, because a socket takes one dump at a time. */
static int receive_dump(int netlink, void *buffer, struct netdev_addrs *addrs)
{
	struct dump dump = {.addrs = addrs};

	while (!dump.is_done) {
		ssize_t length = TEMP_FAILURE_RETRY(recv(netlink, buffer, DATAGRAM_SIZE, 0));

		if (length < 0 && errno != ENOBUFS)
			return -errno;
		if (length < 0)
			dump.has_changed = true;
		for (struct nlmsghdr *header = buffer; NLMSG_OK(header, length);
		     header = NLMSG_NEXT(header, length))
			handle_message(header, &dump);
	}
	return dump.error != 0 ? dump.error : dump.has_changed;
}

int netdev_list_addrs(int netlink, struct netdev_addrs *addrs)
{
	const struct {
		struct nlmsghdr header;
		struct ifaddrmsg message;
	} request = {.header = {.nlmsg_len = sizeof(request),
				.nlmsg_type = RTM_GETADDR,
				.nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP}};
	void *buffer = malloc(DATAGRAM_SIZE);
	int result;

	if (buffer == NULL)
		return -ENOMEM;
	if (send(netlink, &request, sizeof(request), 0) < 0)
		result = -errno;
	else
		result = receive_dump(netlink, buffer, addrs);
	free(buffer);
	return result;
}

int netdev_ioctl(const char *name, unsigned long request, struct ifreq *reply)
{
	size_t length = strlen(name);
	int descriptor;
	int error = 0;

	*reply = (struct ifreq){0};
	if (length >= IF_NAMESIZE)
		return -ENODEV;
	memcpy(reply->ifr_name, name, length + 1);
	descriptor = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (descriptor < 0)
		return -errno;
	if (ioctl(descriptor, request, reply) != 0)
		error = -errno;
	close(descriptor);
	return error;
}

unsigned int netdev_flags(const char *name)
{
	struct ifreq reply;

	return netdev_ioctl(name, SIOCGIFFLAGS, &reply) == 0 ? (uint16_t)reply.ifr_flags : 0;
}

uint64_t netdev_namespace(int netlink)
{
	uint64_t cookie = 0;

	getsockopt(netlink, SOL_SOCKET, SO_NETNS_COOKIE, &cookie, &(socklen_t){sizeof(cookie)});
	return cookie;
}

int netdev_list_host_addrs(struct netdev_addrs *host)
{
	int netlink = netdev_open();
	int result;

	if (netlink < 0)
		return netlink;
	result = netdev_list_addrs(netlink, host);
	close(netlink);
	return result;
}

static bool is_on_external_interface(const struct netdev_addr *addr)
{
	char name[IF_NAMESIZE];

	return !addr_is_link_local(&addr->prefix.addr) &&
	       if_indextoname(addr->ifindex, name) != NULL &&
	       (netdev_flags(name) & (IFF_UP | IFF_LOOPBACK)) == IFF_UP;
}

const struct netdev_addr *netdev_default_addr(const struct netdev_addrs *addrs)
{
	for (unsigned int i = 0; i < addrs->count; i++)
		if (is_on_external_interface(&addrs->list[i]))
			return &addrs->list[i];
	return NULL;
}

int netdev_route(const struct uroce_addr *from, const struct uroce_addr *to, unsigned int ifindex,
		 struct netdev_route *route)
{
	bool is_ipv4 = addr_is_ipv4(to);
	union socket_address source = addr_to_socket(from ?: to, 0, ifindex);
	union socket_address peer = addr_to_socket(to, DISCARD_PORT, ifindex);
	int probe = socket(peer.any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	int error = 0;

	if (probe < 0)
		return -errno;
	/* Connecting a UDP socket looks the route up, and sends nothing. */
	if ((from != NULL && bind(probe, &source.any, sizeof(source)) != 0) ||
	    connect(probe, &peer.any, sizeof(peer)) != 0 ||
	    getsockname(probe, &source.any, &(socklen_t){sizeof(source)}) != 0 ||
	    getsockopt(probe, is_ipv4 ? IPPROTO_IP : IPPROTO_IPV6, is_ipv4 ? IP_MTU : IPV6_MTU,
		       &route->mtu, &(socklen_t){sizeof(route->mtu)}) != 0)
		error = -errno;
	close(probe);
	route->source = addr_of_socket(&source.any);
	return error;
}
