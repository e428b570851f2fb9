/* SPDX-License-Identifier: BSD-3-Clause */
/* A device's place in its network. Only the neighbours change once it is set up. */
#pragma once

#include <rte_ether.h>
#include <rte_ip.h>

#include "base/addr.h"
#include "link/port.h"
#include "net/neighbour.h"

#define NET_MAX_ADDRS 8
#define NET_DEFAULT_TTL 64

struct net {
	uint64_t mac; /* as mac_load gives it */
	bool any_mac;
	uint16_t vlan;
	uint32_t mtu;
	unsigned int addr_count;
	struct uroce_prefix addrs[NET_MAX_ADDRS];
	struct uroce_addr gateway;
	struct neighbours neighbours;
	_Atomic uint64_t no_routes; /* any thread may ask for a route */
};

#define MAC_BROADCAST UINT64_C(0xffffffffffff)

/* A MAC as a number, so that one atomic word holds it. */
static inline uint64_t mac_load(const void *bytes)
{
	uint32_t low;
	uint16_t high;

	memcpy(&low, bytes, sizeof(low));
	memcpy(&high, (const uint8_t *)bytes + sizeof(low), sizeof(high));
	return low | (uint64_t)high << 32;
}

static inline void mac_store(void *bytes, uint64_t mac)
{
	memcpy(bytes, &mac, RTE_ETHER_ADDR_LEN);
}

static inline bool mac_is_unicast(uint64_t mac)
{
	return mac != 0 && (mac & RTE_ETHER_GROUP_ADDR) == 0;
}

static inline bool net_has_ipv4(const struct net *net, uint32_t ipv4)
{
	for (unsigned int i = 0; i < net->addr_count; i++)
		if (addr_ipv4(&net->addrs[i].addr) == ipv4)
			return true;
	return false;
}

static inline unsigned int net_ether_length(const struct net *net)
{
	return sizeof(struct rte_ether_hdr) + (net->vlan != 0 ? sizeof(struct rte_vlan_hdr) : 0);
}

/* Writes an Ethernet header, and returns what follows it. */
uint8_t *net_put_ether(const struct net *net, uint8_t *frame, uint64_t destination, uint16_t type);
/* Writes all of an IPv4 header but what net_finish_ipv4 adds. */
void net_put_ipv4(struct rte_ipv4_hdr *ip, uint32_t source, uint32_t destination, uint8_t protocol);
void net_finish_ipv4(struct rte_ipv4_hdr *ip, uint16_t length);

/* Our address for talking to `peer`. */
const struct uroce_addr *net_source_for(const struct net *net, const struct uroce_addr *peer);
/* The peer itself or the gateway. NULL if there is no route, which it counts. */
const struct uroce_addr *net_next_hop(struct net *net, const struct uroce_addr *peer);
/* The same hop's entry, with a reference. -ENETUNREACH if there is none. */
int net_route(struct net *net, const struct uroce_addr *peer, struct neighbour **neighbour);

/* Asks for a neighbour's MAC, unless someone just did. */
void arp_solicit(const struct net *net, struct port *port, struct neighbour *neighbour,
		 uint64_t now);

/* A received frame, past its Ethernet header. */
struct net_packet {
	const struct rte_ether_hdr *ether;
	const uint8_t *data;
	uint32_t length;
};

/* Each answers where an answer is due, and returns the counter that the frame goes under. */
enum counter arp_receive(struct net *net, struct port *port, const struct net_packet *packet);
enum counter echo_receive(const struct net *net, struct port *port,
			  const struct net_packet *packet);
