/* SPDX-License-Identifier: BSD-3-Clause */
/* Which addresses can be reached, and from which of ours. */
#include "base/addr.h"
#include "verbs/cm/cma.h"
#include "verbs/addr/host_addrs.h"

/* One in the peer's subnet, or else the first of its family. Link-local and loopback come last. */
static struct uroce_addr local_source_for(const struct uroce_addr *peer)
{
	const struct netdev_addrs *addrs = host_addrs_list();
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
	return addr_is_ipv4(peer) ? cma_loopback_like(peer) : site_get()->link_local;
}

static bool is_other_host(const struct uroce_addr *peer)
{
	return uroce_local_addr_is_published(runtime.chain.local, peer);
}

static int route_locally(const struct uroce_addr *peer, struct uroce_addr *source)
{
	if (host_addrs_use(peer)) {
		*source = *peer;
	} else if (uroce_addr_is_multicast(peer) || is_other_host(peer)) {
		*source = local_source_for(peer);
	} else {
		uroce_device_log_unknown_address(runtime.device, peer);
		return -EHOSTUNREACH;
	}
	return 0;
}

int cma_host_route(const struct uroce_addr *peer, struct uroce_addr *source)
{
	if (site_get()->is_local)
		return route_locally(peer, source);
	if (addr_is_loopback(peer))
		return -ENODEV;
	if (!uroce_addr_is_unicast(peer) && !uroce_addr_is_multicast(peer))
		return -ENETUNREACH;
	host_addrs_poll();
	if (!uroce_device_has_route(runtime.device, peer))
		return -ENETUNREACH;
	*source = uroce_device_source_for(runtime.device, peer);
	return uroce_addr_is_none(source) ? -ENETUNREACH : 0;
}
