/* SPDX-License-Identifier: BSD-3-Clause */
/* Answers echo requests over both IP versions, and speaks IPv6's neighbour discovery (RFC 4861). */
#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>

#include "net/net.h"

/* Neighbour discovery requires this hop limit, which proves that no router forwarded the packet. */
#define DISCOVERY_HOP_LIMIT 255
#define OPTION_LENGTH_UNIT 8U

/* A neighbour solicitation or advertisement, without its options. */
struct __attribute__((packed)) discovery {
	uint8_t type;
	uint8_t code;
	uint16_t checksum;
	uint32_t flags;
	struct uroce_addr target;
};

struct __attribute__((packed)) link_address_option {
	uint8_t type;
	uint8_t length; /* in OPTION_LENGTH_UNITs */
	uint8_t mac[RTE_ETHER_ADDR_LEN];
};

/* Sends a copy of `message`, with `type` and a new checksum. */
static void icmp_send(const struct net *net, struct engine_port *port, const struct ip_path *path,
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

/* The option in which a solicitation or an advertisement gives its sender's MAC. */
static uint8_t mac_option_type(uint8_t message_type)
{
	if (message_type == ND_NEIGHBOR_SOLICIT)
		return ND_OPT_SOURCE_LINKADDR;
	return ND_OPT_TARGET_LINKADDR;
}

static void discovery_send(const struct net *net, struct engine_port *port, struct ip_path path,
			   uint64_t mac, struct discovery head)
{
	struct {
		struct discovery head;
		struct link_address_option option;
	} message = {.head = head};

	message.option.type = mac_option_type(head.type);
	message.option.length = sizeof(message.option) / OPTION_LENGTH_UNIT;
	mac_store(message.option.mac, net->mac);
	path.hop_limit = DISCOVERY_HOP_LIMIT;
	icmp_send(net, port, &path, mac, head.type, &message, sizeof(message));
}

void discovery_solicit(const struct net *net, struct engine_port *port,
		       const struct uroce_addr *target)
{
	struct ip_path path = {.source = *net_source_for(net, target),
			       .destination = addr_solicited_node(target)};

	discovery_send(net, port, path, mac_of_group(&path.destination),
		       (struct discovery){.type = ND_NEIGHBOR_SOLICIT, .target = *target});
}

/* Sets `mac` from the option of `type`, or to 0. Returns false if the options are malformed. */
static bool parse_mac_option(const uint8_t *options, uint32_t length, uint8_t type, uint64_t *mac)
{
	*mac = 0;
	while (length != 0) {
		const struct link_address_option *option = (const void *)options;
		uint32_t option_length;

		if (length < sizeof(*option))
			return false;
		option_length = option->length * OPTION_LENGTH_UNIT;
		if (option_length == 0 || option_length > length)
			return false;
		if (option->type == type && mac_is_unicast(mac_load(option->mac)))
			*mac = mac_load(option->mac);
		options += option_length;
		length -= option_length;
	}
	return true;
}

static void send_advertisement(const struct net *net, struct engine_port *port,
			       const struct net_packet *request, const struct uroce_addr *target)
{
	struct ip_path path = {.source = *target, .destination = ip_source(request->data)};
	struct discovery head = {
		.type = ND_NEIGHBOR_ADVERT, .flags = ND_NA_FLAG_OVERRIDE, .target = *target};
	uint64_t mac = mac_load(&request->ether->src_addr);

	/* A solicitation without a source address is duplicate address detection. */
	if (uroce_addr_is_none(&path.destination)) {
		path.destination = ADDR_ALL_NODES;
		mac = mac_of_group(&ADDR_ALL_NODES);
	} else {
		head.flags |= ND_NA_FLAG_SOLICITED;
	}
	discovery_send(net, port, path, mac, head);
}

/* Follows RFC 4861, 7.1.1. `mac` is the sender's from the option, or 0. */
static enum counter handle_solicitation(struct net *net, struct engine_port *port,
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
	send_advertisement(net, port, packet, target);
	return CNT_RCVD_OTHER_PKTS;
}

/* Follows RFC 4861, 7.1.2 and 7.2.5. `mac` is the target's from the option, or 0. */
static enum counter handle_advertisement(struct net *net, const struct net_packet *packet,
					 const struct uroce_addr *target, uint32_t flags,
					 uint64_t mac)
{
	if (ip_is_multicast(packet->data) && (flags & ND_NA_FLAG_SOLICITED))
		return DROP_MALFORMED;
	if (mac != 0 &&
	    ((flags & ND_NA_FLAG_OVERRIDE) || !neighbour_is_known(&net->neighbours, target)))
		net_learn(net, target, mac,
			  net->learns_for_others && (flags & ND_NA_FLAG_SOLICITED));
	return CNT_RCVD_OTHER_PKTS;
}

static enum counter discovery_receive(struct net *net, struct engine_port *port,
				      const struct net_packet *packet)
{
	const struct discovery *head = (const void *)(packet->data + IPV6_LENGTH);
	uint32_t length = packet->length - IPV6_LENGTH;
	struct uroce_addr target;
	uint64_t mac;

	if (length < sizeof(*head) || head->code != 0 ||
	    packet->data[offsetof(struct ip6_hdr, ip6_hlim)] != DISCOVERY_HOP_LIMIT)
		return DROP_MALFORMED;
	if (!parse_mac_option((const uint8_t *)(head + 1), length - sizeof(*head),
			      mac_option_type(head->type), &mac))
		return DROP_MALFORMED;
	target = head->target;
	if (addr_is_ipv4(&target) || !uroce_addr_is_unicast(&target))
		return DROP_MALFORMED;
	if (head->type == ND_NEIGHBOR_SOLICIT)
		return handle_solicitation(net, port, packet, &target, mac);
	return handle_advertisement(net, packet, &target, head->flags, mac);
}

enum counter icmp_receive(struct net *net, struct engine_port *port,
			  const struct net_packet *packet)
{
	const uint8_t *ip = packet->data;
	const uint8_t *icmp = ip + ip_header_length(ip);
	uint32_t length = packet->length - ip_header_length(ip);
	struct ip_path reply_path = {.source = ip_destination(ip), .destination = ip_source(ip)};
	uint64_t sender_mac = mac_load(&packet->ether->src_addr);
	uint8_t echo_request = ip_is_v6(ip) ? ICMP6_ECHO_REQUEST : ICMP_ECHO;
	uint8_t echo_reply = ip_is_v6(ip) ? ICMP6_ECHO_REPLY : ICMP_ECHOREPLY;
	uint8_t type;

	if (length < sizeof(struct icmphdr) || ip_payload_sum(ip, packet->length) != IP_SUM_VALID ||
	    !mac_is_unicast(sender_mac))
		return DROP_MALFORMED;
	type = icmp[offsetof(struct icmphdr, type)];
	if (ip_is_v6(ip) && (type == ND_NEIGHBOR_SOLICIT || type == ND_NEIGHBOR_ADVERT))
		return discovery_receive(net, port, packet);
	if (type != echo_request || ip_is_multicast(ip) ||
	    !uroce_addr_is_unicast(&reply_path.destination))
		return DROP_NOT_OURS;
	if (packet->length <= net->mtu)
		icmp_send(net, port, &reply_path, sender_mac, echo_reply, icmp, length);
	else
		port_count(port, CNT_SEND_ERR, 1);
	return CNT_RCVD_OTHER_PKTS;
}
