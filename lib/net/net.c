/* SPDX-License-Identifier: BSD-3-Clause */
#include "net/net.h"

#include <errno.h>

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
		vlan->vlan_tci = rte_cpu_to_be_16(net->vlan);
		vlan->eth_proto = rte_cpu_to_be_16(type);
	}
	return frame + net_ether_length(net);
}

void net_put_ipv4(struct rte_ipv4_hdr *ip, uint32_t source, uint32_t destination, uint8_t protocol)
{
	*ip = (struct rte_ipv4_hdr){
		.version_ihl = RTE_IPV4_VHL_DEF,
		.fragment_offset = RTE_BE16(RTE_IPV4_HDR_DF_FLAG),
		.time_to_live = NET_DEFAULT_TTL,
		.next_proto_id = protocol,
		.src_addr = source,
		.dst_addr = destination,
	};
}

void net_finish_ipv4(struct rte_ipv4_hdr *ip, uint16_t length)
{
	ip->total_length = rte_cpu_to_be_16(length);
	ip->hdr_checksum = 0;
	ip->hdr_checksum = ~rte_raw_cksum(ip, sizeof(*ip));
}

static const struct uroce_prefix *subnet_of(const struct net *net, const struct uroce_addr *addr)
{
	for (unsigned int i = 0; i < net->addr_count; i++)
		if (uroce_prefix_contains(&net->addrs[i], addr))
			return &net->addrs[i];
	return NULL;
}

const struct uroce_addr *net_source_for(const struct net *net, const struct uroce_addr *peer)
{
	const struct uroce_prefix *subnet = subnet_of(net, peer);

	if (subnet == NULL)
		subnet = subnet_of(net, &net->gateway);
	return subnet != NULL ? &subnet->addr : &net->addrs[0].addr;
}

const struct uroce_addr *net_next_hop(struct net *net, const struct uroce_addr *peer)
{
	if (subnet_of(net, peer) != NULL)
		return peer;
	if (!uroce_addr_is_none(&net->gateway))
		return &net->gateway;
	atomic_fetch_add(&net->no_routes, 1);
	return NULL;
}

int net_route(struct net *net, const struct uroce_addr *peer, struct neighbour **neighbour)
{
	const struct uroce_addr *hop;

	if (!uroce_addr_is_unicast(peer))
		return -EINVAL;
	hop = net_next_hop(net, peer);
	if (hop == NULL)
		return -ENETUNREACH;
	*neighbour = neighbour_get(&net->neighbours, hop);
	if (*neighbour == NULL)
		return -ENOMEM;
	if (net_has_ipv4(net, addr_ipv4(hop)))
		neighbour_set_mac(*neighbour, net->mac);
	return 0;
}
