/* SPDX-License-Identifier: BSD-3-Clause */
/* Echo over both IP versions, and IPv6's neighbour discovery. */
#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>

#include "net/net.h"

/* No router has passed on a packet that still has this. */
#define DISCOVERY_HOP_LIMIT 255

struct __attribute__((packed)) discovery {
	uint8_t type;
	uint8_t code;
	uint16_t checksum;
	uint32_t flags;
	struct uroce_addr target;
};

struct __attribute__((packed)) link_address_option {
	uint8_t type;
	uint8_t length; /* in units of 8 bytes */
	uint8_t mac[RTE_ETHER_ADDR_LEN];
};

/* `type` takes the place of the message's own. */
static void icmp_send(const struct net *net, struct port *port, const struct ip_path *path,
		      uint64_t mac, uint8_t type, const void *message, uint32_t message_length)
{
	bool is_ipv4 = addr_is_ipv4(&path->destination);
	uint32_t length = (is_ipv4 ? IPV4_LENGTH : IPV6_LENGTH) + message_length;
	uint8_t *frame = port_reserve_once(port, net_ether_length(net) + length);
	uint16_t checksum = 0;
	uint8_t *icmp;
	uint8_t *ip;

	if (frame == NULL)
		return;
	ip = net_put_ip(net, frame, mac, path, is_ipv4 ? IPPROTO_ICMP : IPPROTO_ICMPV6);
	ip_finish(ip, length);
	icmp = memcpy(ip + ip_header_length(ip), message, message_length);
	icmp[offsetof(struct icmphdr, type)] = type;
	memcpy(icmp + offsetof(struct icmphdr, checksum), &checksum, sizeof(checksum));
	checksum = ~ip_payload_sum(ip, length);
	memcpy(icmp + offsetof(struct icmphdr, checksum), &checksum, sizeof(checksum));
	port_count(port, CNT_SENT_OTHER_PKTS, 1);
	port_count(port, CNT_IP_SENT_OTHER, 1);
}

static void discovery_send(const struct net *net, struct port *port, struct ip_path path,
			   uint64_t mac, struct discovery head)
{
	struct {
		struct discovery head;
		struct link_address_option option;
	} message = {
		head,
		{head.type == ND_NEIGHBOR_SOLICIT ? ND_OPT_SOURCE_LINKADDR : ND_OPT_TARGET_LINKADDR,
		 1,
		 {0}}};

	mac_store(message.option.mac, net->mac);
	path.hop_limit = DISCOVERY_HOP_LIMIT;
	icmp_send(net, port, &path, mac, head.type, &message, sizeof(message));
}

void discovery_solicit(const struct net *net, struct port *port, const struct uroce_addr *target)
{
	struct ip_path path = {.source = *net_source_for(net, target),
			       .destination = addr_solicited_node(target)};

	discovery_send(net, port, path, mac_of_group(&path.destination),
		       (struct discovery){.type = ND_NEIGHBOR_SOLICIT, .target = *target});
}

/* The MAC in the option of that type: 0 if there is none. False if the options are malformed. */
static bool find_mac(const uint8_t *options, uint32_t length, uint8_t type, uint64_t *mac)
{
	*mac = 0;
	while (length != 0) {
		const struct link_address_option *option = (const void *)options;

		if (length < sizeof(*option) || option->length == 0 || option->length * 8U > length)
			return false;
		if (option->type == type && mac_is_unicast(mac_load(option->mac)))
			*mac = mac_load(option->mac);
		options += (size_t)option->length * 8;
		length -= option->length * 8;
	}
	return true;
}

static void advertise(const struct net *net, struct port *port, const struct net_packet *request,
		      const struct uroce_addr *target)
{
	struct ip_path path = {.source = *target, .destination = ip_source(request->data)};
	struct discovery head = {
		.type = ND_NEIGHBOR_ADVERT, .flags = ND_NA_FLAG_OVERRIDE, .target = *target};
	uint64_t mac = mac_load(&request->ether->src_addr);

	/* A sender without an address is testing whether ours is free. */
	if (uroce_addr_is_none(&path.destination)) {
		path.destination = ADDR_ALL_NODES;
		mac = mac_of_group(&ADDR_ALL_NODES);
	} else {
		head.flags |= ND_NA_FLAG_SOLICITED;
	}
	discovery_send(net, port, path, mac, head);
}

/* `mac` is the option's, or 0. The checks are those of RFC 4861, 7.1.1. */
static enum counter take_solicitation(struct net *net, struct port *port,
				      const struct net_packet *packet,
				      const struct uroce_addr *target, uint64_t mac)
{
	struct uroce_addr source = ip_source(packet->data);
	struct uroce_addr destination = ip_destination(packet->data);
	struct uroce_addr group = addr_solicited_node(target);

	if (uroce_addr_is_none(&source) && (mac != 0 || !uroce_addr_equal(&destination, &group)))
		return DROP_MALFORMED;
	if (!net_has_addr(net, target))
		return DROP_NOT_OURS;
	if (mac != 0)
		net_learn(net, &source, mac, true);
	advertise(net, port, packet, target);
	return CNT_RCVD_OTHER_PKTS;
}

/* RFC 4861, 7.1.2 and 7.2.5. */
static enum counter take_advertisement(struct net *net, const struct net_packet *packet,
				       const struct uroce_addr *target, uint32_t flags,
				       uint64_t mac)
{
	if (ip_is_multicast(packet->data) && (flags & ND_NA_FLAG_SOLICITED))
		return DROP_MALFORMED;
	if (mac != 0 &&
	    ((flags & ND_NA_FLAG_OVERRIDE) || !neighbour_is_known(&net->neighbours, target)))
		net_learn(net, target, mac, false);
	return CNT_RCVD_OTHER_PKTS;
}

static enum counter discovery_receive(struct net *net, struct port *port,
				      const struct net_packet *packet)
{
	const struct discovery *head = (const void *)(packet->data + IPV6_LENGTH);
	uint32_t length = packet->length - IPV6_LENGTH;
	bool asks = head->type == ND_NEIGHBOR_SOLICIT;
	struct uroce_addr target;
	uint64_t mac;

	if (length < sizeof(*head) || head->code != 0 ||
	    packet->data[offsetof(struct ip6_hdr, ip6_hlim)] != DISCOVERY_HOP_LIMIT ||
	    !find_mac((const uint8_t *)(head + 1), length - sizeof(*head),
		      asks ? ND_OPT_SOURCE_LINKADDR : ND_OPT_TARGET_LINKADDR, &mac))
		return DROP_MALFORMED;
	target = head->target;
	if (addr_is_ipv4(&target) || !uroce_addr_is_unicast(&target))
		return DROP_MALFORMED;
	return asks ? take_solicitation(net, port, packet, &target, mac)
		    : take_advertisement(net, packet, &target, head->flags, mac);
}

enum counter icmp_receive(struct net *net, struct port *port, const struct net_packet *packet)
{
	const uint8_t *ip = packet->data;
	const uint8_t *icmp = ip + ip_header_length(ip);
	uint32_t length = packet->length - ip_header_length(ip);
	struct ip_path back = {.source = ip_destination(ip), .destination = ip_source(ip)};

	if (length < sizeof(struct icmphdr) || ip_payload_sum(ip, packet->length) != 0xffff ||
	    !mac_is_unicast(mac_load(&packet->ether->src_addr)))
		return DROP_MALFORMED;
	if (ip_is_v6(ip) && (icmp[0] == ND_NEIGHBOR_SOLICIT || icmp[0] == ND_NEIGHBOR_ADVERT))
		return discovery_receive(net, port, packet);
	if (icmp[0] != (ip_is_v6(ip) ? ICMP6_ECHO_REQUEST : ICMP_ECHO) || ip_is_multicast(ip) ||
	    !uroce_addr_is_unicast(&back.destination))
		return DROP_NOT_OURS;
	if (packet->length <= net->mtu)
		icmp_send(net, port, &back, mac_load(&packet->ether->src_addr),
			  ip_is_v6(ip) ? ICMP6_ECHO_REPLY : ICMP_ECHOREPLY, icmp, length);
	else
		port_count(port, CNT_SEND_ERR, 1);
	return CNT_RCVD_OTHER_PKTS;
}
