/* SPDX-License-Identifier: BSD-3-Clause */
/* Which addresses are ours, and which can be reached. */
#include <ifaddrs.h>

#include "base/addr.h"
#include "cma.h"

/* As last seen. They are read again only when an address is missing, or a listener starts. */
static struct ifaddrs *interfaces;

static void read_interfaces(void)
{
	struct ifaddrs *fresh;

	if (getifaddrs(&fresh) != 0)
		return;
	freeifaddrs(interfaces);
	interfaces = fresh;
}

static bool has_ip(const struct ifaddrs *entry, struct uroce_addr *ip)
{
	if (cma_address_length(entry->ifa_addr) == 0)
		return false;
	*ip = addr_of_socket(entry->ifa_addr);
	return true;
}

static bool is_on_interface(const struct uroce_addr *ip)
{
	struct uroce_addr own;

	for (const struct ifaddrs *entry = interfaces; entry != NULL; entry = entry->ifa_next)
		if (has_ip(entry, &own) && uroce_addr_equal(&own, ip))
			return true;
	return false;
}

static bool is_known_as_ours(const struct uroce_addr *ip)
{
	const struct site *site = site_get();

	for (unsigned int i = 0; i <= site->addr_count; i++)
		if (uroce_addr_equal(&site->gids[i], ip))
			return true;
	return site->is_local && (cma_ip_is_loopback(ip) || is_on_interface(ip));
}

bool cma_host_has(const struct uroce_addr *ip)
{
	if (is_known_as_ours(ip))
		return true;
	if (site_get()->is_local)
		read_interfaces();
	return is_on_interface(ip);
}

/* The local device serves a family of which it has no address, too. */
static struct uroce_addr local_source_for(const struct uroce_addr *peer)
{
	const struct site *site = site_get();

	for (unsigned int i = 0; i < site->addr_count; i++)
		if (addr_is_ipv4(&site->addrs[i].addr) == addr_is_ipv4(peer))
			return site->addrs[i].addr;
	return addr_is_ipv4(peer) ? cma_loopback_like(peer) : site->gids[0];
}

static int route_locally(const struct uroce_addr *peer, struct uroce_addr *source)
{
	if (uroce_addr_is_multicast(peer) ||
	    (!is_known_as_ours(peer) && uroce_local_is_announced(runtime.chain.local, peer)))
		*source = local_source_for(peer);
	else if (cma_host_has(peer))
		*source = *peer;
	else
		return -EHOSTUNREACH;
	return 0;
}

int cma_host_route(const struct uroce_addr *peer, struct uroce_addr *source)
{
	if (site_get()->is_local)
		return route_locally(peer, source);
	if (cma_ip_is_loopback(peer))
		return -ENODEV;
	if (!uroce_addr_is_unicast(peer) && !uroce_addr_is_multicast(peer))
		return -ENETUNREACH;
	if (!uroce_device_reaches(runtime.device, peer))
		return -ENETUNREACH;
	*source = uroce_device_source_for(runtime.device, peer);
	return uroce_addr_is_none(source) ? -ENETUNREACH : 0;
}

int cma_host_announce(void)
{
	const struct site *site = site_get();
	struct uroce_addr ip;
	int error = 0;

	if (!site->is_local)
		return 0;
	read_interfaces();
	for (const struct ifaddrs *entry = interfaces; entry != NULL; entry = entry->ifa_next)
		if (has_ip(entry, &ip) && !cma_ip_is_loopback(&ip))
			error = error ?: uroce_local_announce(runtime.chain.local, &ip);
	for (unsigned int i = 0; i < site->addr_count; i++)
		error = error ?: uroce_local_announce(runtime.chain.local, &site->addrs[i].addr);
	return error;
}
