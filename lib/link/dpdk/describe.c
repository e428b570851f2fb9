/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads back how a DPDK port is set up, in the words of testpmd. */
#include <ctype.h>

#include <rte_dev.h>

#include "link/dpdk/dpdk_port.h"

static const char *rss_name(uint64_t type)
{
	switch (type) {
	case RTE_ETH_RSS_IPV4:
		return "ipv4";
	case RTE_ETH_RSS_IPV6:
		return "ipv6";
	case RTE_ETH_RSS_NONFRAG_IPV4_UDP:
		return "ipv4-udp";
	case RTE_ETH_RSS_NONFRAG_IPV6_UDP:
		return "ipv6-udp";
	default:
		return NULL;
	}
}

static void name_bits(char *text, size_t size, uint64_t bits, const char *(*name_of)(uint64_t bit))
{
	text[0] = '\0';
	for (; bits != 0; bits &= bits - 1) {
		const char *name = name_of(bits & -bits);
		size_t length = strlen(text);

		if (name != NULL)
			snprintf(text + length, size - length, "%s%s", length != 0 ? " " : "",
				 name);
	}
	if (text[0] == '\0')
		snprintf(text, size, "none");
	for (; *text != '\0'; text++)
		*text = (char)tolower((unsigned char)*text);
}

void dpdk_port_describe(struct dpdk_port *port, struct uroce_link *link)
{
	struct uroce_link_port *description = &port->description;
	struct rte_eth_dev_info info = {0};
	struct rte_eth_conf conf = {0};
	uint64_t rss = 0;

	link->port = description;
	description->id = port->id;
	description->mbufs = port->rx_pool->size - port->withheld;
	description->mbuf_size = rte_pktmbuf_data_room_size(port->rx_pool);
	if (rte_eth_dev_info_get(port->id, &info) == 0)
		snprintf(description->bus_address, sizeof(description->bus_address), "%s",
			 rte_dev_name(info.device));
	description->rx_queues = info.nb_rx_queues;
	description->tx_queues = info.nb_tx_queues;
	if (rte_eth_dev_conf_get(port->id, &conf) == 0 && conf.rxmode.mq_mode == RTE_ETH_MQ_RX_RSS)
		rss = conf.rx_adv_conf.rss_conf.rss_hf;
	name_bits(description->rss, sizeof(description->rss), rss, rss_name);
	name_bits(description->rx_offloads, sizeof(description->rx_offloads), conf.rxmode.offloads,
		  rte_eth_dev_rx_offload_name);
	name_bits(description->tx_offloads, sizeof(description->tx_offloads), conf.txmode.offloads,
		  rte_eth_dev_tx_offload_name);
}
