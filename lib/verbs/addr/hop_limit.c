/* SPDX-License-Identifier: BSD-3-Clause */
/* Asks the kernel through sockets, which send nothing, and work without /proc. */
#include "verbs/addr/hop_limit.h"

#include <errno.h>
#include <linux/rtnetlink.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/addr.h"
#include "base/cancel.h"
#include "base/host.h"
#include "net/net.h"
#include "verbs/addr/netdev.h"
#include "verbs/device/config.h"

/* A connection asks a dozen times, and the kernel gives no notice when a default changes. */
#define ANSWER_LIFETIME_NS NS_PER_MS
#define CACHED_ANSWERS 64

struct word_attribute {
	struct rtattr header;
	uint32_t value;
};

static struct word_attribute word_attribute(uint16_t type, uint32_t value)
{
	return (struct word_attribute){{sizeof(struct word_attribute), type}, value};
}

static const struct rtattr *find_attribute(const struct rtattr *attribute, int length, int type)
{
	for (; RTA_OK(attribute, length); attribute = RTA_NEXT(attribute, length))
		if ((attribute->rta_type & NLA_TYPE_MASK) == type)
			return attribute;
	return NULL;
}

/* The route's metric; 0 if it has none, and -1 if there is no route. */
static int ask_for_metric(int netlink, uint32_t source, uint32_t peer, unsigned int ifindex)
{
	struct {
		struct nlmsghdr header;
		struct rtmsg route;
		struct word_attribute attributes[3];
	} request = {
		{.nlmsg_len = sizeof(request),
		 .nlmsg_type = RTM_GETROUTE,
		 .nlmsg_flags = NLM_F_REQUEST},
		{.rtm_family = AF_INET, .rtm_dst_len = 32, .rtm_src_len = 32},
		{word_attribute(RTA_DST, peer), word_attribute(RTA_SRC, source),
		 word_attribute(RTA_OIF, ifindex)},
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
		metric = ask_for_metric(netlink, source, peer, ifindex);
		/* The source may be an address that only the device has. */
		if (metric < 0)
			metric = ask_for_metric(netlink, INADDR_ANY, peer, ifindex);
		close(netlink);
	}
	if (metric > 0)
		return metric;
	return read_option_and_close(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), IPPROTO_IP,
				     IP_TTL);
}

static struct sockaddr_in6 ipv6_address(const struct uroce_addr *addr)
{
	struct sockaddr_in6 address = {.sin6_family = AF_INET6,
				       .sin6_scope_id = site_get()->ifindex};

	memcpy(&address.sin6_addr, addr, sizeof(*addr));
	return address;
}

/*
 * A connected IPv6 socket reports its route's hop limit. Any step may fail, as for an address that
 * only the device has. The socket then reports the nearest that the kernel knows.
 */
static int ipv6_hop_limit(const struct uroce_addr *source, const struct uroce_addr *peer,
			  unsigned int ifindex)
{
	struct sockaddr_in6 from = ipv6_address(source);
	struct sockaddr_in6 to = ipv6_address(peer);
	int udp = socket(AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	if (udp < 0)
		return 0;
	setsockopt(udp, SOL_SOCKET, SO_BINDTOIFINDEX, &ifindex, sizeof(ifindex));
	(void)!bind(udp, (const struct sockaddr *)&from, sizeof(from));
	if (connect(udp, (const struct sockaddr *)&to, sizeof(to)) != 0) {
		/* Every interface with IPv6 has a route to this group. */
		to = ipv6_address(&ADDR_ALL_NODES);
		(void)!connect(udp, (const struct sockaddr *)&to, sizeof(to));
	}
	return read_option_and_close(udp, IPPROTO_IPV6, IPV6_UNICAST_HOPS);
}

static uint8_t look_up(const struct uroce_addr *source, const struct uroce_addr *peer)
{
	UNCANCELLABLE;
	const struct site *site = site_get();
	/* The local device stands for all of the host's interfaces. */
	unsigned int ifindex = site->is_local ? 0 : site->ifindex;
	int saved_errno = errno;
	int limit;

	if (addr_is_ipv4(peer))
		limit = ipv4_ttl(addr_ipv4(source), addr_ipv4(peer), ifindex);
	else
		limit = ipv6_hop_limit(source, peer, ifindex);
	errno = saved_errno;
	return limit > 0 ? limit : NET_DEFAULT_TTL;
}

uint8_t host_hop_limit(const struct uroce_addr *source, const struct uroce_addr *peer)
{
	static struct answer {
		struct uroce_addr source, peer;
		uint64_t expiry;
		uint8_t limit;
	} cache[CACHED_ANSWERS];
	struct answer *answer = &cache[(addr_hash(source) * 3 + addr_hash(peer)) % CACHED_ANSWERS];
	uint64_t now = host_monotonic_ns();

	if (now >= answer->expiry || !uroce_addr_equal(&answer->source, source) ||
	    !uroce_addr_equal(&answer->peer, peer))
		*answer = (struct answer){*source, *peer, now + ANSWER_LIFETIME_NS,
					  look_up(source, peer)};
	return answer->limit;
}
