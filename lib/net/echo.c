/* SPDX-License-Identifier: BSD-3-Clause */
#include <netinet/ip_icmp.h>

#include "net/net.h"

static void send_reply(const struct net *net, struct port *port, const struct net_packet *request)
{
	const struct rte_ipv4_hdr *request_ip = (const struct rte_ipv4_hdr *)request->data;
	uint8_t *frame = port_reserve_once(port, 0, net_ether_length(net) + request->length);
	uint32_t icmp_length = request->length - sizeof(*request_ip);
	struct rte_ipv4_hdr *ip;
	uint8_t *icmp;
	uint16_t checksum = 0;

	if (frame == NULL)
		return;
	ip = (struct rte_ipv4_hdr *)net_put_ether(net, frame, mac_load(&request->ether->src_addr),
						  RTE_ETHER_TYPE_IPV4);
	net_put_ipv4(ip, request_ip->dst_addr, request_ip->src_addr, IPPROTO_ICMP);
	net_finish_ipv4(ip, request->length);
	icmp = memcpy(ip + 1, request_ip + 1, icmp_length);
	icmp[offsetof(struct icmphdr, type)] = ICMP_ECHOREPLY;
	memcpy(icmp + offsetof(struct icmphdr, checksum), &checksum, sizeof(checksum));
	checksum = ~rte_raw_cksum(icmp, icmp_length);
	memcpy(icmp + offsetof(struct icmphdr, checksum), &checksum, sizeof(checksum));
	port_count(port, CNT_SENT_OTHER_PKTS, 1);
	port_count(port, CNT_IP_SENT_OTHER, 1);
}

enum counter echo_receive(const struct net *net, struct port *port, const struct net_packet *packet)
{
	const uint8_t *icmp = packet->data + sizeof(struct rte_ipv4_hdr);
	uint32_t length = packet->length - sizeof(struct rte_ipv4_hdr);

	if (length < sizeof(struct icmphdr) || rte_raw_cksum(icmp, length) != 0xffff)
		return DROP_MALFORMED;
	if (icmp[offsetof(struct icmphdr, type)] != ICMP_ECHO)
		return DROP_NOT_OURS;
	if (packet->length <= net->mtu)
		send_reply(net, port, packet);
	else
		port_count(port, CNT_SEND_ERR, 1);
	return CNT_RCVD_OTHER_PKTS;
}
