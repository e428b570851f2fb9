/* SPDX-License-Identifier: BSD-3-Clause */
/* Sends and answers ARP messages (RFC 826). */
#include <rte_arp.h>

#include "net/net.h"

static void arp_send(const struct net *net, struct engine_port *port, uint16_t operation,
		     uint32_t source, uint32_t target, uint64_t target_mac)
{
	uint32_t length = net_ether_length(net) + sizeof(struct rte_arp_hdr);
	uint8_t *frame = port_reserve_once(port, length);
	uint64_t destination = operation == RTE_ARP_OP_REQUEST ? MAC_BROADCAST : target_mac;
	struct rte_arp_hdr *arp;

	if (frame == NULL)
		return;
	arp = (struct rte_arp_hdr *)net_put_ether(net, frame, destination, RTE_ETHER_TYPE_ARP);
	*arp = (struct rte_arp_hdr){
		.arp_hardware = RTE_BE16(RTE_ARP_HRD_ETHER),
		.arp_protocol = RTE_BE16(RTE_ETHER_TYPE_IPV4),
		.arp_hlen = RTE_ETHER_ADDR_LEN,
		.arp_plen = sizeof(source),
		.arp_opcode = rte_cpu_to_be_16(operation),
		.arp_data = {.arp_sip = source, .arp_tip = target},
	};
	mac_store(&arp->arp_data.arp_sha, net->mac);
	mac_store(&arp->arp_data.arp_tha, target_mac);
	port_count(port, CNT_SENT_OTHER_PKTS, 1);
}

void arp_solicit(const struct net *net, struct engine_port *port, const struct uroce_addr *target)
{
	arp_send(net, port, RTE_ARP_OP_REQUEST, addr_ipv4(net_source_for(net, target)),
		 addr_ipv4(target), 0);
}

enum counter arp_receive(struct net *net, struct engine_port *port, const struct net_packet *packet)
{
	const struct rte_arp_hdr *arp = (const struct rte_arp_hdr *)packet->data;
	struct uroce_addr sender;
	uint16_t operation;
	uint64_t sender_mac;
	bool for_us;

	if (packet->length < sizeof(*arp) || arp->arp_hardware != RTE_BE16(RTE_ARP_HRD_ETHER) ||
	    arp->arp_protocol != RTE_BE16(RTE_ETHER_TYPE_IPV4) ||
	    arp->arp_hlen != RTE_ETHER_ADDR_LEN || arp->arp_plen != sizeof(uint32_t))
		return DROP_MALFORMED;
	operation = rte_be_to_cpu_16(arp->arp_opcode);
	sender_mac = mac_load(&arp->arp_data.arp_sha);
	if ((operation != RTE_ARP_OP_REQUEST && operation != RTE_ARP_OP_REPLY) ||
	    !mac_is_unicast(sender_mac))
		return DROP_MALFORMED;
	for_us = net_has_ipv4(net, arp->arp_data.arp_tip);
	sender = addr_from_ipv4(arp->arp_data.arp_sip);
	net_learn(net, &sender, sender_mac, for_us);
	if (!for_us)
		return DROP_NOT_OURS;
	if (operation == RTE_ARP_OP_REQUEST)
		arp_send(net, port, RTE_ARP_OP_REPLY, arp->arp_data.arp_tip, arp->arp_data.arp_sip,
			 sender_mac);
	return CNT_RCVD_OTHER_PKTS;
}
