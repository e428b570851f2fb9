/* SPDX-License-Identifier: BSD-3-Clause */
/* Socket addresses, and the GIDs that stand for them. */
#include "base/addr.h"
#include "verbs/cm/cma.h"

socklen_t cma_address_length(const struct sockaddr *address)
{
	if (address == NULL)
		return 0;
	if (address->sa_family == AF_INET)
		return sizeof(struct sockaddr_in);
	return address->sa_family == AF_INET6 ? sizeof(struct sockaddr_in6) : 0;
}

/* Both families have the port at the same offset. */
uint16_t cma_address_port(const struct sockaddr *address)
{
	return ntohs(((const struct sockaddr_in *)address)->sin_port);
}

void cma_address_set_port(struct sockaddr *address, uint16_t port)
{
	((struct sockaddr_in *)address)->sin_port = htons(port);
}

/* Another host's address is reached through the device's interface. */
static unsigned int interface_of(const struct verbs_device *dev, const struct uroce_addr *ip)
{
	const struct netdev_addr *own = netdev_find_addr(&dev->addrs.current, ip);

	return own != NULL ? own->ifindex : dev->config.ifindex;
}

void cma_address_set(const struct verbs_device *dev, struct sockaddr *address, int family,
		     const struct uroce_addr *ip, uint16_t port)
{
	struct sockaddr_in6 *ipv6 = (struct sockaddr_in6 *)address;

	*ipv6 = (struct sockaddr_in6){.sin6_family = family, .sin6_port = htons(port)};
	if (family == AF_INET) {
		((struct sockaddr_in *)address)->sin_addr.s_addr = addr_ipv4(ip);
		return;
	}
	memcpy(&ipv6->sin6_addr, ip, sizeof(*ip));
	if (IN6_IS_ADDR_LINKLOCAL(&ipv6->sin6_addr))
		ipv6->sin6_scope_id = interface_of(dev, ip);
}

bool cma_ip_is_wildcard(const struct uroce_addr *ip)
{
	return addr_is_ipv4(ip) ? addr_ipv4(ip) == INADDR_ANY : uroce_addr_is_none(ip);
}

struct uroce_addr cma_loopback_like(const struct uroce_addr *ip)
{
	return addr_is_ipv4(ip) ? addr_from_ipv4(htonl(INADDR_LOOPBACK))
				: (struct uroce_addr){{[15] = 1}};
}

struct ib_uverbs_ah_attr cma_ah_attr(struct verbs_device *dev, const struct uroce_addr *source,
				     const struct uroce_addr *peer, uint8_t traffic_class)
{
	int index = host_addrs_source_index(dev, source, peer);
	struct ib_uverbs_ah_attr attr = {
		.grh = {.sgid_index = RTE_MAX(index, 0),
			.hop_limit = CMA_MULTICAST_HOP_LIMIT,
			.traffic_class = traffic_class},
		.is_global = 1,
		.port_num = PORT_NUMBER,
	};

	if (!uroce_addr_is_multicast(peer))
		attr.grh.hop_limit = hop_limit_get(dev, source, peer);
	memcpy(&attr.grh.dgid, peer, sizeof(*peer));
	return attr;
}
