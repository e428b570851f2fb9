/* SPDX-License-Identifier: BSD-3-Clause */
/* Asks the kernel through sockets that send no packet. This also works without /proc. */
#include "verbs/addr/hop_limit.h"

#include <errno.h>
#include <linux/rtnetlink.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/addr.h"
#include "base/cancel.h"
#include "base/host.h"
#include "base/netdev.h"
#include "net/net.h"
#include "verbs/device/device.h"

/* One connection looks up a dozen times, and the kernel notifies no change of a default. */
#define CACHE_LIFETIME_NS NS_PER_MS

struct u32_attribute {
	struct rtattr header;
	uint32_t value;
};

static struct u32_attribute u32_attribute(uint16_t type, uint32_t value)
{
	return (struct u32_attribute){{sizeof(struct u32_attribute), type}, value};
}

static const struct rtattr *find_attribute(const struct rtattr *attribute, int length, int type)
{
	for (; RTA_OK(attribute, length); attribute = RTA_NEXT(attribute, length))
		if ((attribute->rta_type & NLA_TYPE_MASK) == type)
			return attribute;
	return NULL;
}

/* The route's hop limit metric; 0 if it has none, and -1 if there is no route. */
static int query_route_metric(int netlink, uint32_t source, uint32_t peer, unsigned int ifindex)
{
	struct {
		struct nlmsghdr header;
		struct rtmsg route;
		struct u32_attribute attributes[3];
	} request = {
		{.nlmsg_len = sizeof(request),
		 .nlmsg_type = RTM_GETROUTE,
		 .nlmsg_flags = NLM_F_REQUEST},
		{.rtm_family = AF_INET, .rtm_dst_len = 32, .rtm_src_len = 32},
		{u32_attribute(RTA_DST, peer), u32_attribute(RTA_SRC, source),
		 u32_attribute(RTA_OIF, ifindex)},
	};
	union {
		struct nlmsghdr header;
		uint8_t bytes[512];
	} reply;
	const struct rtattr *found;
	ssize_t length;

	if (send(netlink, &request, sizeof(request), 0) < 0)
		return -1;
	length = recv(netlink, &reply, sizeof(reply), MSG_DONTWAIT);
	if (!NLMSG_OK(&reply.header, length) || reply.header.nlmsg_type != RTM_NEWROUTE)
		return -1;
	found = find_attribute(RTM_RTA(NLMSG_DATA(&reply.header)), RTM_PAYLOAD(&reply.header),
			       RTA_METRICS);
	if (found != NULL)
		found = find_attribute(RTA_DATA(found), RTA_PAYLOAD(found), RTAX_HOPLIMIT);
	return found != NULL ? *(const int *)RTA_DATA(found) : 0;
}

/* Closes the socket. 0 if the option can't be read. */
static int read_option_and_close(int udp, int level, int option)
{
	socklen_t length = sizeof(int);
	int value = 0;

	if (udp < 0)
		return 0;
	getsockopt(udp, level, option, &value, &length);
	close(udp);
	return value;
}

static int ipv4_ttl(uint32_t source, uint32_t peer, unsigned int ifindex)
{
	int netlink = netdev_open();
	int metric = 0;

	if (netlink >= 0) {
		metric = query_route_metric(netlink, source, peer, ifindex);
		/* The source may be an address that only the device has. */
		if (metric < 0)
			metric = query_route_metric(netlink, INADDR_ANY, peer, ifindex);
		close(netlink);
	}
	if (metric > 0)
		return metric;
	return read_option_and_close(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), IPPROTO_IP,
				     IP_TTL);
}

/*
 * A connected IPv6 socket reports its route's hop limit. Any step may fail, as for an address that
 * only the device has. The socket then reports the nearest value that the kernel knows.
 */
static int ipv6_hop_limit(const struct uroce_addr *source, const struct uroce_addr *peer,
			  unsigned int ifindex, unsigned int scope)
{
	union socket_address from = addr_to_socket(source, 0, scope);
	union socket_address to = addr_to_socket(peer, 0, scope);
	int udp = socket(AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	if (udp < 0)
		return 0;
	setsockopt(udp, SOL_SOCKET, SO_BINDTOIFINDEX, &ifindex, sizeof(ifindex));
	/* NOLINTNEXTLINE(bugprone-unused-return-value) */
	bind(udp, &from.any, sizeof(from));
	if (connect(udp, &to.any, sizeof(to)) != 0) {
		/* Every interface with IPv6 has a route to this group. */
		to = addr_to_socket(&ADDR_ALL_NODES, 0, scope);
		/* NOLINTNEXTLINE(bugprone-unused-return-value) */
		connect(udp, &to.any, sizeof(to));
	}
	return read_option_and_close(udp, IPPROTO_IPV6, IPV6_UNICAST_HOPS);
}

static uint8_t look_up(const struct dev_config *config, const struct uroce_addr *source,
		       const struct uroce_addr *peer)
{
	UNCANCELLABLE;
	/* Only a DPDK port is tied to the routes through one interface. */
	unsigned int ifindex = config->driver->needs_eal ? config->ifindex : 0;
	int saved_errno = errno;
	int limit;

	if (addr_is_ipv4(peer))
		limit = ipv4_ttl(addr_ipv4(source), addr_ipv4(peer), ifindex);
	else
		limit = ipv6_hop_limit(source, peer, ifindex, config->ifindex);
	errno = saved_errno;
	return limit > 0 ? limit : NET_DEFAULT_TTL;
}

uint8_t hop_limit_get(struct verbs_device *dev, const struct uroce_addr *source,
		      const struct uroce_addr *peer)
{
	uint32_t hash = addr_hash(source) * 3 + addr_hash(peer);
	struct hop_limit_entry *entry = &dev->hop_limits.entries[hash % HOP_LIMIT_CACHE_SIZE];
	uint64_t now = host_monotonic_ns();

	if (now >= entry->expiry_ns || !uroce_addr_equal(&entry->source, source) ||
	    !uroce_addr_equal(&entry->peer, peer)) {
		entry->source = *source;
		entry->peer = *peer;
		entry->expiry_ns = now + CACHE_LIFETIME_NS;
		entry->limit = look_up(&dev->config, source, peer);
	}
	return entry->limit;
}
