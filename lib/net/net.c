/* SPDX-License-Identifier: BSD-3-Clause */
/* Writes Ethernet and IP headers, chooses source addresses and next hops, and resolves MACs. */
#include "net/net.h"

#include <errno.h>

#include "base/host.h"
#include "base/log.h"
#include "uroce_times.h"

uint8_t *net_put_ether(const struct net *net, uint8_t *frame, uint64_t destination, uint16_t type)
{
	struct rte_ether_hdr *ether = (struct rte_ether_hdr *)frame;
	struct rte_vlan_hdr *vlan = (struct rte_vlan_hdr *)(ether + 1);

	mac_store(&ether->dst_addr, destination);
	mac_store(&ether->src_addr, net->mac);
	if (net->vlan == 0) {
		ether->ether_type = rte_cpu_to_be_16(type);
	} else {
		ether->ether_type = RTE_BE16(RTE_ETHER_TYPE_VLAN);
		vlan->vlan_tci = rte_cpu_to_be_16(net->priority << VLAN_PRIORITY_SHIFT | net->vlan);
		vlan->eth_proto = rte_cpu_to_be_16(type);
	}
	return frame + net_ether_length(net);
}

uint8_t *net_put_ip(const struct net *net, uint8_t *frame, uint64_t mac, const struct ip_path *path,
		    uint8_t protocol)
{
	bool is_ipv4 = addr_is_ipv4(&path->destination);
	uint8_t *ip =
		net_put_ether(net, frame, mac, is_ipv4 ? RTE_ETHER_TYPE_IPV4 : RTE_ETHER_TYPE_IPV6);

	ip_put_header(ip, path, protocol);
	return ip;
}

uint8_t net_hop_limit(const struct net *net, const struct uroce_addr *source,
		      const struct uroce_addr *peer, uint8_t requested)
{
	if (net->hop_limit_of == NULL || uroce_addr_is_multicast(peer))
		return requested;
	return net->hop_limit_of(source, peer, net->hop_limit_context);
}

bool net_is_discovery_group(const struct net *net, const struct uroce_addr *group)
{
	if (uroce_addr_equal(group, &ADDR_ALL_NODES))
		return true;
	for (unsigned int i = 0; i < net->addr_count; i++) {
		struct uroce_addr solicited = addr_solicited_node(&net->addrs[i].addr);

		if (!addr_is_ipv4(&net->addrs[i].addr) && uroce_addr_equal(&solicited, group))
			return true;
	}
	return false;
}

/* The device's longest prefix that contains `addr`, or NULL. Of equal prefixes, the first wins. */
static const struct uroce_prefix *subnet_of(const struct net *net, const struct uroce_addr *addr)
{
	const struct uroce_prefix *best = NULL;

	for (const struct uroce_prefix *own = net->addrs; own < net->addrs + net->addr_count; own++)
		if (uroce_prefix_contains(own, addr) &&
		    (best == NULL || own->length > best->length))
			best = own;
	return best;
}

static const struct uroce_addr *gateway_for(const struct net *net, const struct uroce_addr *peer)
{
	return addr_is_ipv4(peer) ? &net->gateway : &net->gateway6;
}

/* The device's first address of `peer`'s IP version. A link-local address is the last resort. */
static const struct uroce_prefix *first_of_version(const struct net *net,
						   const struct uroce_addr *peer)
{
	const struct uroce_prefix *link_local = NULL;

	for (const struct uroce_prefix *own = net->addrs; own < net->addrs + net->addr_count;
	     own++) {
		if (addr_is_ipv4(&own->addr) != addr_is_ipv4(peer))
			continue;
		if (!addr_is_link_local(&own->addr))
			return own;
		if (link_local == NULL)
			link_local = own;
	}
	return link_local;
}

const struct uroce_addr *net_source_for(const struct net *net, const struct uroce_addr *peer)
{
	static const struct uroce_addr none;
	const struct uroce_addr *gateway = gateway_for(net, peer);
	const struct uroce_prefix *subnet = subnet_of(net, peer);

	/* An IPv6 gateway often has a link-local address, and such a source can't pass a router. */
	if (subnet == NULL && !uroce_addr_is_none(gateway) && !addr_is_link_local(gateway))
		subnet = subnet_of(net, gateway);
	if (subnet == NULL)
		subnet = first_of_version(net, peer);
	return subnet != NULL ? &subnet->addr : &none;
}

/* A link-local source gets no further than its subnet. */
static bool can_reach_hosts_like(const struct net *net, const struct uroce_addr *peer)
{
	const struct uroce_prefix *own = first_of_version(net, peer);

	return own != NULL && !addr_is_link_local(&own->addr);
}

const struct uroce_addr *net_next_hop(struct net *net, const struct uroce_addr *peer)
{
	if (net->any_addr || (net->uses_host_stack && can_reach_hosts_like(net, peer)) ||
	    subnet_of(net, peer) != NULL || uroce_addr_is_multicast(peer))
		return peer;
	if (!uroce_addr_is_none(gateway_for(net, peer)) && first_of_version(net, peer) != NULL)
		return gateway_for(net, peer);
	atomic_fetch_add(net->no_routes, 1);
	return NULL;
}

int net_route(struct net *net, const struct uroce_addr *peer, struct neighbour **neighbour)
{
	const struct uroce_addr *hop;
	int error;

	if (!uroce_addr_is_unicast(peer) && !uroce_addr_is_multicast(peer))
		return -EINVAL;
	hop = net_next_hop(net, peer);
	if (hop == NULL)
		return -ENETUNREACH;
	error = neighbour_get(&net->neighbours, hop, neighbour);
	if (error != 0)
		return error;
	if (uroce_addr_is_multicast(hop))
		neighbour_set_mac(*neighbour, mac_of_group(hop));
	else if (net_has_addr(net, hop))
		neighbour_set_mac(*neighbour, net->mac);
	else if (net->uses_host_stack)
		neighbour_set_mac(*neighbour, mac_or_default(0, hop));
	return 0;
}

void net_solicit(const struct net *net, struct engine_port *port, struct neighbour *neighbour,
		 uint64_t now)
{
	uint64_t due = atomic_load(&neighbour->next_solicit);

	if (now < due || net->uses_host_stack)
		return;
	/* Of several engines that find the request due, only one sends it. */
	if (!atomic_compare_exchange_strong(&neighbour->next_solicit, &due,
					    now + SOLICIT_INTERVAL_NS))
		return;
	LOG_AT(NET, DEBUG, "asking for the MAC of %s", ADDR_TEXT(&neighbour->addr));
	if (addr_is_ipv4(&neighbour->addr))
		arp_solicit(net, port, &neighbour->addr);
	else
		discovery_solicit(net, port, &neighbour->addr);
}

void net_refresh(const struct net *net, struct engine_port *port, struct neighbour *neighbour,
		 uint64_t now)
{
	/* The MACs of groups and of our own addresses never change. */
	if (uroce_addr_is_multicast(&neighbour->addr) || net_has_addr(net, &neighbour->addr)) {
		atomic_store(&neighbour->stale_at, UINT64_MAX);
		return;
	}
	/* The first use of a newly learned MAC only starts the clock. */
	if (atomic_exchange(&neighbour->stale_at, now + REACHABLE_TIME_NS) != 0)
		net_solicit(net, port, neighbour, now);
}

void net_learn(struct net *net, const struct uroce_addr *addr, uint64_t mac, bool for_us)
{
	struct neighbour *neighbour = NULL;

	if (!uroce_addr_is_unicast(addr) || net_has_addr(net, addr))
		return;
	if (for_us)
		neighbour_get(&net->neighbours, addr, &neighbour);
	LOG_AT(NET, DEBUG, "%s is at %s", ADDR_TEXT(addr), MAC_TEXT(mac));
	neighbour_update(&net->neighbours, addr, mac);
	neighbour_put(&net->neighbours, neighbour);
}
