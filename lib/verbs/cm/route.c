/* SPDX-License-Identifier: BSD-3-Clause */
/* Which addresses a device can reach, and from which of its own. */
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

int cma_route(struct verbs_device *dev, const struct uroce_addr *peer, struct uroce_addr *source)
{
	if (dev->config.driver->is_host_wide)
		return route_within_host(dev, peer, source);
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
