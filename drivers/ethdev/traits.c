/* SPDX-License-Identifier: BSD-3-Clause */
/* Works out a port's traits from its driver's name and its device arguments. */
#include <stdlib.h>

#include <rte_bus.h>
#include <rte_devargs.h>
#include <rte_kvargs.h>

#include "ethdev.h"

#define ETHER_OVERHEAD (RTE_ETHER_HDR_LEN + RTE_VLAN_HLEN)
/* Adapters size their receive buffers in whole KiB. */
#define ADAPTER_BUFFER_ALIGN 1024

/* The kernel puts this many bytes before a frame in af_packet's receive ring. */
#define AF_PACKET_HEADER 66
/* The PMDs' defaults for their device arguments. */
#define AF_PACKET_DEFAULT_FRAMESZ 2048
#define AF_PACKET_DEFAULT_FRAMECNT 512
#define MEMIF_DEFAULT_BSIZE 2048
#define MEMIF_DEFAULT_RSIZE 10
/* rsize is a logarithm. memif refuses one this large, but it must not overflow a shift here. */
#define MEMIF_RSIZE_LIMIT 16

/* What is known of a port before it is configured. */
struct probe {
	const struct rte_eth_dev_info *info;
	const struct rte_kvargs *devargs; /* NULL if the port has none */
	const struct uroce_ethdev_config *config;
};

static const char *devarg_text(const struct probe *probe, const char *key)
{
	return probe->devargs != NULL ? rte_kvargs_get(probe->devargs, key) : NULL;
}

static uint32_t devarg_number(const struct probe *probe, const char *key, uint32_t fallback)
{
	const char *text = devarg_text(probe, key);

	return text != NULL ? strtoul(text, NULL, 10) : fallback;
}

/* Lowers the MTU until a packet and `overhead` fit in `buffer_size` bytes. */
static void limit_mtu(struct traits *traits, uint32_t buffer_size, uint32_t overhead)
{
	traits->mtu = RTE_MIN(traits->mtu, buffer_size > overhead ? buffer_size - overhead : 0);
}

/* For a port that keeps an mbuf in each descriptor. */
static uint32_t descriptor_count(const struct traits *traits, const struct probe *probe)
{
	return traits->rx_queues * traits->ring_size +
	       traits->tx_queues * probe->config->tx_descriptors;
}

static void ring_traits(struct traits *traits, const struct probe *probe)
{
	traits->rx_queues = traits->tx_queues;
	traits->is_in_memory = true;
	traits->passes_mbufs = true;
	traits->mbufs_in_rings = dpdk_ring_port_mbufs(traits->ring_size);
}

/* af_packet silently truncates frames beyond framesz. The kernel spreads frames over all queues. */
static void af_packet_traits(struct traits *traits, const struct probe *probe)
{
	uint32_t frame_size = devarg_number(probe, "framesz", AF_PACKET_DEFAULT_FRAMESZ);

	limit_mtu(traits, frame_size, AF_PACKET_HEADER + RTE_ETHER_HDR_LEN);
	traits->frame_room = RTE_MAX(traits->frame_room, frame_size);
	traits->ring_size = devarg_number(probe, "framecnt", AF_PACKET_DEFAULT_FRAMECNT);
	traits->rx_queues = probe->info->max_rx_queues;
	traits->is_af_packet = true;
}

/* memif corrupts frames beyond bsize, and all frames if the two ends differ in their queues. */
static void memif_traits(struct traits *traits, const struct probe *probe)
{
	uint32_t log2_ring_size = devarg_number(probe, "rsize", MEMIF_DEFAULT_RSIZE);
	const char *role = devarg_text(probe, "role");

	limit_mtu(traits, devarg_number(probe, "bsize", MEMIF_DEFAULT_BSIZE), ETHER_OVERHEAD);
	traits->ring_size = 1U << (log2_ring_size % MEMIF_RSIZE_LIMIT);
	traits->rx_queues = 1;
	traits->tx_queues = 1;
	traits->is_in_memory = true;
	if (probe->devargs != NULL && rte_kvargs_count(probe->devargs, "zero-copy") != 0)
		traits->mbufs_in_rings = 2 * traits->ring_size;
	traits->awaits_peer = role != NULL && strstr(role, "server") != NULL;
}

/* Each of pcap's files is a queue. The port's MAC is made up, and the same in every process. */
static void pcap_traits(struct traits *traits, const struct probe *probe)
{
	limit_mtu(traits, RTE_ETHER_MAX_JUMBO_FRAME_LEN, ETHER_OVERHEAD);
	traits->rx_queues = probe->info->max_rx_queues;
	traits->any_mac = true;
}

static void no_jumbo_traits(struct traits *traits, const struct probe *probe)
{
	limit_mtu(traits, RTE_ETHER_MTU, 0);
	traits->mbufs_in_rings = descriptor_count(traits, probe);
}

/* Adapters, and the virtual ports that known_pmds lacks. */
static void adapter_traits(struct traits *traits, const struct probe *probe)
{
	traits->frame_room = RTE_ALIGN_CEIL(traits->frame_room, ADAPTER_BUFFER_ALIGN);
	traits->sets_mtu = true;
	traits->mbufs_in_rings = descriptor_count(traits, probe);
}

static const struct {
	const char *name;
	void (*adjust_traits)(struct traits *traits, const struct probe *probe);
} known_pmds[] = {
	{"net_ring", ring_traits},    {"net_af_packet", af_packet_traits},
	{"net_memif", memif_traits},  {"net_pcap", pcap_traits},
	{"net_tap", no_jumbo_traits}, {"net_af_xdp", no_jumbo_traits},
};

static void adjust_for_pmd(struct traits *traits, const struct probe *probe)
{
	for (size_t i = 0; i < RTE_DIM(known_pmds); i++) {
		if (strcmp(known_pmds[i].name, probe->info->driver_name) == 0) {
			known_pmds[i].adjust_traits(traits, probe);
			return;
		}
	}
	adapter_traits(traits, probe);
}

void traits_find(struct traits *traits, const struct rte_eth_dev_info *info,
		 const struct uroce_ethdev_config *config)
{
	const struct rte_devargs *devargs = rte_dev_devargs(info->device);
	struct rte_kvargs *kvargs = devargs != NULL ? rte_kvargs_parse(devargs->args, NULL) : NULL;

	*traits = (struct traits){
		.mtu = config->mtu,
		.frame_room = dpdk_frame_room(config->mtu),
		.ring_size = config->rx_descriptors,
		.rx_queues = 1,
		.tx_queues = RTE_MIN(config->engines, (unsigned int)info->max_tx_queues),
		.is_virtual = strcmp(rte_bus_name(rte_dev_bus(info->device)), "vdev") == 0,
	};
	/* Only RSS on UDP ports spreads RoCE between two hosts over several queues. */
	if (info->flow_type_rss_offloads & RTE_ETH_RSS_UDP)
		traits->rx_queues = RTE_MIN(config->engines, (unsigned int)info->max_rx_queues);
	adjust_for_pmd(traits, &(struct probe){.info = info, .devargs = kvargs, .config = config});
	rte_kvargs_free(kvargs);
}
