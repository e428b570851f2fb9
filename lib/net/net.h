/* SPDX-License-Identifier: BSD-3-Clause */
/* A device's addresses, gateways and neighbours. Only the addresses and neighbours change. */
#pragma once

#include <rte_ether.h>
#include <rte_ip.h>

#include "base/addr.h"
#include "link/port.h"
#include "net/neighbour.h"
#include "wire/ip.h"
#include "wire/mac.h"

#define NET_MAX_ADDRS 9 /* the last is the link-local address that derives from the MAC */

#define VLAN_MAX_PRIORITY 7
#define VLAN_PRIORITY_SHIFT 13

struct net {
	uint64_t mac;  /* as mac_load gives it */
	bool any_mac;  /* accept frames for every destination MAC */
	bool any_addr; /* accept every unicast address: a shared device has all its processes' */
	bool learns_for_others; /* the device's other processes ask for MACs too */
	bool uses_host_stack;	/* the link finds routes and neighbours itself */
	uint8_t priority;	/* in the VLAN tag */
	uint16_t vlan;
	uint32_t mtu;
	unsigned int addr_count;
	struct uroce_prefix addrs[NET_MAX_ADDRS];
	struct uroce_addr gateway;
	struct uroce_addr gateway6;
	/* If not NULL, this gives the hop limit of unicast packets, in place of the program's. */
	uint8_t (*hop_limit_of)(const struct uroce_addr *source, const struct uroce_addr *peer,
				void *context);
	void *hop_limit_context;
	struct neighbours neighbours;
	_Atomic uint64_t *no_routes;  /* counts failed route look-ups, from any thread */
	_Atomic uint64_t last_serial; /* of the newest address handle */
};

static inline bool net_has_addr(const struct net *net, const struct uroce_addr *addr)
{
	for (unsigned int i = 0; i < net->addr_count; i++)
		if (memcmp(&net->addrs[i].addr, addr, sizeof(*addr)) == 0)
			return true;
	return net->any_addr && uroce_addr_is_unicast(addr);
}

static inline bool net_has_ipv4(const struct net *net, uint32_t ipv4)
{
	for (unsigned int i = 0; i < net->addr_count; i++)
		if (addr_ipv4(&net->addrs[i].addr) == ipv4 && addr_is_ipv4(&net->addrs[i].addr))
			return true;
	return net->any_addr && !IN_MULTICAST(rte_be_to_cpu_32(ipv4));
}

#define ADDR_ALL_NODES ((const struct uroce_addr){{0xff, 0x02, [15] = 1}})

/* Whether `group` is all nodes, or the solicited-node group of one of the device's addresses. */
bool net_is_discovery_group(const struct net *net, const struct uroce_addr *group);

static inline unsigned int net_ether_length(const struct net *net)
{
	return sizeof(struct rte_ether_hdr) + (net->vlan != 0 ? sizeof(struct rte_vlan_hdr) : 0);
}

/* Writes an Ethernet header, and returns what follows it. */
uint8_t *net_put_ether(const struct net *net, uint8_t *frame, uint64_t destination, uint16_t type);

/* Writes Ethernet and IP headers, but for what ip_finish adds. Returns the IP header. */
uint8_t *net_put_ip(const struct net *net, uint8_t *frame, uint64_t mac, const struct ip_path *path,
		    uint8_t protocol);

/* Returns `requested`, unless `peer` is unicast and the device has a `hop_limit_of`. */
uint8_t net_hop_limit(const struct net *net, const struct uroce_addr *source,
		      const struct uroce_addr *peer, uint8_t requested);
/* The source address for packets to `peer`; all zeros if the device has none of that IP version. */
const struct uroce_addr *net_source_for(const struct net *net, const struct uroce_addr *peer);
/* Returns `peer` or the gateway. If there is no route, it counts that and returns NULL. */
const struct uroce_addr *net_next_hop(struct net *net, const struct uroce_addr *peer);
/* Takes a reference to the neighbour entry of the next hop. Fails with -ENETUNREACH if none. */
int net_route(struct net *net, const struct uroce_addr *peer, struct neighbour **neighbour);

/* Asks for a neighbour's MAC, at most once in SOLICIT_INTERVAL_NS. */
void net_solicit(const struct net *net, struct engine_port *port, struct neighbour *neighbour,
		 uint64_t now);
/* Confirms the MAC of an entry that is used past its `stale_at`. The old MAC serves meanwhile. */
void net_refresh(const struct net *net, struct engine_port *port, struct neighbour *neighbour,
		 uint64_t now);
void arp_solicit(const struct net *net, struct engine_port *port, const struct uroce_addr *target);
void discovery_solicit(const struct net *net, struct engine_port *port,
		       const struct uroce_addr *target);
/* Any message updates an existing entry, but only a message `for_us` adds an entry (RFC 826). */
void net_learn(struct net *net, const struct uroce_addr *addr, uint64_t mac, bool for_us);

/* A received frame, past its Ethernet header. */
struct net_packet {
	const struct rte_ether_hdr *ether;
	const uint8_t *data;
	uint32_t length;
};

/* These two send any answer that is due, and return the counter that the frame goes under. */
enum counter arp_receive(struct net *net, struct engine_port *port,
			 const struct net_packet *packet);
enum counter icmp_receive(struct net *net, struct engine_port *port,
			  const struct net_packet *packet);
