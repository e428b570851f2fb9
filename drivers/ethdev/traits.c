/* SPDX-License-Identifier: BSD-3-Clause */
/* What DPDK's virtual ports really carry, from their device arguments. */
#include <stdlib.h>

#include <rte_bus.h>
#include <rte_devargs.h>

#include "ethdev.h"

#define ETHER_OVERHEAD (RTE_ETHER_HDR_LEN + RTE_VLAN_HLEN)
/* The longest RoCE frame fits, whatever our own MTU is. */
#define LEAST_FRAME_ROOM 4224U
/* The kernel puts this much before a frame in af_packet's receive ring. */
#define AF_PACKET_HEADER 66

static uint32_t number(const struct rte_kvargs *arguments, const char *key, uint32_t otherwise)
{
	const char *value = arguments != NULL ? rte_kvargs_get(arguments, key) : NULL;

	return value != NULL ? strtoul(value, NULL, 10) : otherwise;
}

static void carry_at_most(struct traits *traits, uint32_t frame_length, uint32_t overhead)
{
	traits->mtu = RTE_MIN(traits->mtu, frame_length > overhead ? frame_length - overhead : 0);
}

struct clues {
	uint16_t port;
	const struct rte_eth_dev_info *info;
	const struct rte_kvargs *arguments;
	const struct uroce_ethdev_config *config;
};

static void hold_descriptors(struct traits *traits, const struct clues *clues)
{
	traits->mbufs_held = traits->rx_queues * traits->ring_size +
			     traits->tx_queues * clues->config->tx_descriptors;
}

static void ring_traits(struct traits *traits, const struct clues *clues)
{
	traits->tx_queues = pair_queue_count(clues->port) ?: traits->tx_queues;
	traits->rx_queues = traits->tx_queues;
	traits->is_in_memory = true;
	traits->passes_mbufs = true;
	/* Running out is only back-pressure, and a small pool stays in the cache. */
	traits->mbufs_held = traits->ring_size / 2;
}

/* It cuts longer frames silently. The kernel spreads frames over all its queues. */
static void af_packet_traits(struct traits *traits, const struct clues *clues)
{
	uint32_t frame_size = number(clues->arguments, "framesz", 2048);

	carry_at_most(traits, frame_size, AF_PACKET_HEADER + RTE_ETHER_HDR_LEN);
	traits->frame_room = RTE_MAX(traits->frame_room, frame_size);
	traits->ring_size = number(clues->arguments, "framecnt", 512);
	traits->rx_queues = clues->info->max_rx_queues;
	traits->af_packet = true;
}

/* It corrupts longer frames, and all frames if the two ends differ in their number of queues. */
static void memif_traits(struct traits *traits, const struct clues *clues)
{
	const char *role =
		clues->arguments != NULL ? rte_kvargs_get(clues->arguments, "role") : NULL;

	carry_at_most(traits, number(clues->arguments, "bsize", 2048), ETHER_OVERHEAD);
	traits->ring_size = 1U << number(clues->arguments, "rsize", 10) % 16;
	traits->rx_queues = 1;
	traits->tx_queues = 1;
	traits->is_in_memory = true;
	if (clues->arguments != NULL && rte_kvargs_count(clues->arguments, "zero-copy") != 0)
		traits->mbufs_held = 2 * traits->ring_size;
	traits->awaits_peer = role != NULL && strstr(role, "server") != NULL;
}

/* Each file is a queue. Its MAC is made up, and the same in every process. */
static void pcap_traits(struct traits *traits, const struct clues *clues)
{
	carry_at_most(traits, RTE_ETHER_MAX_JUMBO_FRAME_LEN, ETHER_OVERHEAD);
	traits->rx_queues = clues->info->max_rx_queues;
	traits->any_mac = true;
}

static void no_jumbo_traits(struct traits *traits, const struct clues *clues)
{
	carry_at_most(traits, RTE_ETHER_MTU, 0);
	hold_descriptors(traits, clues);
}

static const struct {
	const char *driver;
	void (*find)(struct traits *traits, const struct clues *clues);
} known_ports[] = {
	{"net_ring", ring_traits},    {"net_af_packet", af_packet_traits},
	{"net_memif", memif_traits},  {"net_pcap", pcap_traits},
	{"net_tap", no_jumbo_traits}, {"net_af_xdp", no_jumbo_traits},
};

void traits_find(struct traits *traits, uint16_t port, const struct rte_eth_dev_info *info,
		 const struct uroce_ethdev_config *config)
{
	const struct rte_devargs *devargs = rte_dev_devargs(info->device);
	struct rte_kvargs *arguments =
		devargs != NULL ? rte_kvargs_parse(devargs->args, NULL) : NULL;
	bool spreads = (info->flow_type_rss_offloads & RTE_ETH_RSS_UDP) != 0;
	struct clues clues = {port, info, arguments, config};
	size_t i = 0;

	*traits = (struct traits){
		.mtu = config->mtu,
		.frame_room =
			RTE_MAX(config->mtu + ETHER_OVERHEAD + RTE_VLAN_HLEN + RTE_ETHER_CRC_LEN,
				LEAST_FRAME_ROOM),
		.ring_size = config->rx_descriptors,
		.rx_queues =
			spreads ? RTE_MIN(config->engines, (unsigned int)info->max_rx_queues) : 1,
		.tx_queues = RTE_MIN(config->engines, (unsigned int)info->max_tx_queues),
		.is_virtual = strcmp(rte_bus_name(rte_dev_bus(info->device)), "vdev") == 0,
	};
	while (i < RTE_DIM(known_ports) && strcmp(known_ports[i].driver, info->driver_name) != 0)
		i++;
	if (i < RTE_DIM(known_ports)) {
		known_ports[i].find(traits, &clues);
	} else {
		/* Adapters size their receive buffers in whole KiB. */
		traits->frame_room = RTE_ALIGN_CEIL(traits->frame_room, 1024);
		traits->sets_mtu = true;
		hold_descriptors(traits, &clues);
	}
	rte_kvargs_free(arguments);
}
