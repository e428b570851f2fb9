/* SPDX-License-Identifier: BSD-3-Clause */
/* Which device and which of its addresses reach a peer. */
#include "base/addr.h"
#include "verbs/cm/cma.h"

/* Our address in the peer's subnet, or else the first of its family, or else a last resort. */
static struct uroce_addr choose_source(const struct verbs_device *dev,
				       const struct uroce_addr *peer)
{
	const struct netdev_addrs *addrs = &dev->addrs.current;
	const struct uroce_addr *first = NULL;

	for (unsigned int i = 0; i < addrs->count; i++) {
		const struct uroce_prefix *own = &addrs->list[i].prefix;

		if (uroce_prefix_contains(own, peer))
			return own->addr;
		if (first == NULL && addr_is_ipv4(&own->addr) == addr_is_ipv4(peer) &&
		    !addr_is_loopback(&own->addr))
			first = &own->addr;
	}
	if (first != NULL)
		return *first;
	return addr_is_ipv4(peer) ? cma_loopback_like(peer) : dev->config.link_local;
}

/* A host-wide device reaches its own host's addresses, and those that other processes publish. */
static int route_within_host(struct verbs_device *dev, const struct uroce_addr *peer,
			     struct uroce_addr *source)
{
	if (host_addrs_use(dev, peer)) {
		*source = *peer;
		return 0;
	}
	if (uroce_addr_is_multicast(peer) ||
	    uroce_local_addr_is_published(dev->links.local, peer)) {
		*source = choose_source(dev, peer);
		return 0;
	}
	uroce_device_log_unknown_address(dev->core, peer);
	return -EHOSTUNREACH;
}

/* The kernel's choice of source is preferred, but any of the device's that has a route will do. */
static int route_over_udp(struct verbs_device *dev, const struct uroce_addr *peer,
			  struct uroce_addr *source)
{
	const struct dev_config *config = &dev->config;
	struct netdev_route route;
	int error;

	if (!dev_config_has_addr(config, source) || addr_is_ipv4(source) != addr_is_ipv4(peer)) {
		*source = uroce_device_source_for(dev->core, peer);
		if (dev_config_has_addr(config, peer))
			*source = *peer;
		else if (netdev_route(NULL, peer, config->ifindex, &route) == 0 &&
			 dev_config_has_addr(config, &route.source))
			*source = route.source;
	}
	if (!dev_config_has_addr(config, source) ||
	    (!uroce_addr_is_unicast(peer) && !uroce_addr_is_multicast(peer)))
		return -ENETUNREACH;
	if (dev_config_has_addr(config, peer) || uroce_addr_is_multicast(peer))
		return 0;
	error = netdev_route(source, peer, config->ifindex, &route);
	/* EINVAL: a loopback source. EADDRNOTAVAIL: an IPv6 source that is still tentative. */
	if (error == -EINVAL)
		return -ENETUNREACH;
	return error == -EADDRNOTAVAIL && !addr_is_ipv4(source) ? 0 : error;
}

enum ibv_mtu cma_route_mtu(const struct cma_id *id)
{
	const struct verbs_device *dev = id->dev;
	struct uroce_addr source = addr_of_socket(&id->source.any);
	struct uroce_addr peer = addr_of_socket(&id->peer.any);
	struct uroce_device_info port;
	struct netdev_route route;

	uroce_device_query(dev->core, &port);
	if (!dev_config_is_net(&dev->config) ||
	    netdev_route(&source, &peer, dev->config.ifindex, &route) != 0)
		return roce_mtu_code(port.roce_mtu);
	return roce_mtu_code(RTE_MIN(port.roce_mtu, roce_mtu_for_link(route.mtu) ?: ROCE_MIN_MTU));
}

static struct verbs_device *device_with(const struct uroce_addr *addr)
{
	struct verbs_device *dev;

	DEVICE_FOREACH (dev)
		if (dev_config_has_addr(&dev->config, addr))
			break;
	return dev;
}

/* The length of the device's longest prefix around `addr`; 0 for only its family; or else -1. */
static int closeness(const struct dev_config *config, const struct uroce_addr *addr)
{
	int longest = -1;

	for (unsigned int i = 0; i < config->addr_count; i++) {
		const struct uroce_prefix *own = &config->addrs[i];

		if (uroce_prefix_contains(own, addr))
			longest = RTE_MAX(longest, own->length);
		else if (addr_is_ipv4(&own->addr) == addr_is_ipv4(addr) &&
			 !addr_is_loopback(&own->addr))
			longest = RTE_MAX(longest, 0);
	}
	return longest;
}

static struct verbs_device *device_towards(const struct sockaddr *address)
{
	struct uroce_addr peer = addr_of_socket(address);
	unsigned int scope = address->sa_family == AF_INET6
				     ? ((const struct sockaddr_in6 *)address)->sin6_scope_id
				     : 0;
	struct verbs_device *best = device_with(&peer);
	struct netdev_route route;
	struct verbs_device *dev;

	if (best != NULL)
		return best;
	/* A device on the route's subnet is as good as one with the very source of the route. */
	if (netdev_route(NULL, &peer, scope, &route) == 0)
		peer = route.source;
	best = device_with(&peer);
	if (best != NULL)
		return best;
	DEVICE_FOREACH (dev)
		if (best == NULL ||
		    closeness(&dev->config, &peer) > closeness(&best->config, &peer))
			best = dev;
	return best;
}

struct verbs_device *cma_pick_device(const struct sockaddr *source, const struct sockaddr *peer)
{
	struct verbs_device *first = device_list_peek();
	struct uroce_addr bound;

	if (first->next == NULL)
		return first;
	if (cma_address_length(source) != 0) {
		bound = addr_of_socket(source);
		if (!cma_ip_is_wildcard(&bound))
			return device_with(&bound) ?: first;
	}
	return cma_address_length(peer) != 0 ? device_towards(peer) : first;
}

int cma_route(struct verbs_device *dev, const struct uroce_addr *peer, struct uroce_addr *source)
{
	if (dev->config.driver->is_host_wide)
		return route_within_host(dev, peer, source);
	if (dev_config_is_net(&dev->config))
		return route_over_udp(dev, peer, source);
	if (addr_is_loopback(peer))
		return -ENODEV;
	if (!uroce_addr_is_unicast(peer) && !uroce_addr_is_multicast(peer))
		return -ENETUNREACH;
	host_addrs_poll(dev);
	if (!uroce_device_has_route(dev->core, peer))
		return -ENETUNREACH;
	*source = uroce_device_source_for(dev->core, peer);
	return uroce_addr_is_none(source) ? -ENETUNREACH : 0;
}
