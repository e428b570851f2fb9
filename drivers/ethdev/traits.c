/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Works out a port's traits. What the ethdev API tells holds for every port. The table below is
 * only for the drivers that report something wrongly, or that have needs for which the API has no
 * word.
 */
#include <stdlib.h>

#include <rte_bus.h>
#include <rte_devargs.h>
#include <rte_kvargs.h>

#include "ethdev.h"

#define ETHER_OVERHEAD (RTE_ETHER_HDR_LEN + RTE_VLAN_HLEN)
/* af_xdp fills a ring of this many mbufs for each queue, and has half as many in completion. */
#define AF_XDP_RING_SIZE 2048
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

static void plain_traits(struct traits *traits)
{
	traits->is_plain = true;
	traits->max_mtu = UINT16_MAX;
	traits->mbufs_per_rx_descriptor = 0;
	traits->mbufs_per_tx_descriptor = 0;
}

/* A packet and `overhead` must fit in `buffer_size` bytes, which `cause` sets. */
static void limit_mtu(struct traits *traits, uint32_t buffer_size, uint32_t overhead,
		      const char *cause)
{
	traits->max_mtu = buffer_size > overhead ? buffer_size - overhead : 0;
	traits->max_mtu_cause = cause;
}

static void ring_traits(struct traits *traits, const struct probe *probe)
{
	plain_traits(traits);
	traits->is_in_memory = true;
	traits->passes_mbufs = true;
}

/* af_packet silently truncates frames beyond framesz. The kernel spreads frames over all queues. */
static void af_packet_traits(struct traits *traits, const struct probe *probe)
{
	plain_traits(traits);
	traits->least_room = devarg_number(probe, "framesz", AF_PACKET_DEFAULT_FRAMESZ);
	limit_mtu(traits, traits->least_room, AF_PACKET_HEADER + RTE_ETHER_HDR_LEN, "framesz");
	traits->ring_size = devarg_number(probe, "framecnt", AF_PACKET_DEFAULT_FRAMECNT);
	traits->least_rx_queues = probe->info->max_rx_queues;
	traits->is_af_packet = true;
}

/* memif corrupts frames beyond bsize, and all frames if the two ends differ in their queues. */
static void memif_traits(struct traits *traits, const struct probe *probe)
{
	uint32_t log2_ring_size = devarg_number(probe, "rsize", MEMIF_DEFAULT_RSIZE);
	const char *role = devarg_text(probe, "role");

	plain_traits(traits);
	limit_mtu(traits, devarg_number(probe, "bsize", MEMIF_DEFAULT_BSIZE), ETHER_OVERHEAD,
		  "bsize");
	traits->ring_size = 1U << (log2_ring_size % MEMIF_RSIZE_LIMIT);
	traits->max_queues = 1;
	traits->is_in_memory = true;
	if (probe->devargs != NULL && rte_kvargs_count(probe->devargs, "zero-copy") != 0)
		traits->mbufs_per_queue = 2 * traits->ring_size;
	traits->awaits_peer = role != NULL && strstr(role, "server") != NULL;
}

/* Each of pcap's files is a queue. The port's MAC is made up, and the same in every process. */
static void pcap_traits(struct traits *traits, const struct probe *probe)
{
	plain_traits(traits);
	limit_mtu(traits, RTE_ETHER_MAX_JUMBO_FRAME_LEN, ETHER_OVERHEAD, NULL);
	traits->least_rx_queues = probe->info->max_rx_queues;
	traits->has_no_mac = true;
	traits->any_mac = true;
}

/* The kernel's end of a tap has the port's MAC. */
static void tap_traits(struct traits *traits, const struct probe *probe)
{
	traits->has_no_mac = true;
}

/*
 * The guest chooses how many of vhost's queues it uses, and may do so late. Only the first is sure
 * to be read. The port's MAC is the same in every process.
 */
static void vhost_traits(struct traits *traits, const struct probe *probe)
{
	traits->least_rx_queues = probe->info->max_rx_queues;
	traits->tx_queues = 1;
	traits->mbufs_per_rx_descriptor = 0;
	traits->mbufs_per_tx_descriptor = 0;
	traits->has_no_mac = true;
	traits->awaits_peer = devarg_number(probe, "client", 0) == 0;
}

/* The interface spreads frames over all the queues that the port was given. */
static void af_xdp_traits(struct traits *traits, const struct probe *probe)
{
	traits->least_rx_queues = probe->info->max_rx_queues;
	traits->tx_queues = probe->info->max_tx_queues;
	traits->is_af_xdp = true;
	traits->mbufs_per_queue = 2 * AF_XDP_RING_SIZE;
	traits->mbufs_per_rx_descriptor = 0;
	traits->mbufs_per_tx_descriptor = 1;
}

/* Each member fills its own rings from the bond's pool. Any other port might be a member. */
static void bond_traits(struct traits *traits, const struct probe *probe)
{
	unsigned int members = RTE_MAX(rte_eth_dev_count_total() - 1, 1);

	traits->mbufs_per_rx_descriptor *= members;
	traits->mbufs_per_tx_descriptor *= members;
	traits->is_virtual = false;
	traits->has_members = true;
}

/* This driver reports two queues for every chip, and the older ones never send from the second. */
static void e1000_em_traits(struct traits *traits, const struct probe *probe)
{
	traits->max_queues = 1;
}

static void ena_traits(struct traits *traits, const struct probe *probe)
{
	traits->uses_timers = true;
}

static const struct {
	const char *name;
	void (*adjust_traits)(struct traits *traits, const struct probe *probe);
} known_pmds[] = {
	{"net_ring", ring_traits},     {"net_af_packet", af_packet_traits},
	{"net_memif", memif_traits},   {"net_pcap", pcap_traits},
	{"net_tap", tap_traits},       {"net_vhost", vhost_traits},
	{"net_af_xdp", af_xdp_traits}, {"net_bonding", bond_traits},
	{"net_ena", ena_traits},       {"net_e1000_em", e1000_em_traits},
};

/* Many drivers leave max_mtu at its default. The rule for those is rte_eth_dev_configure's. */
static uint32_t reported_max_mtu(const struct rte_eth_dev_info *info)
{
	if (info->max_mtu != UINT16_MAX)
		return info->max_mtu;
	return RTE_MIN(info->max_rx_pktlen, (uint32_t)UINT16_MAX) - RTE_ETHER_HDR_LEN -
	       RTE_ETHER_CRC_LEN;
}

void traits_find(struct traits *traits, const struct rte_eth_dev_info *info)
{
	const struct rte_devargs *devargs = rte_dev_devargs(info->device);
	struct rte_kvargs *kvargs = devargs != NULL ? rte_kvargs_parse(devargs->args, NULL) : NULL;

	*traits = (struct traits){
		.max_mtu = reported_max_mtu(info),
		.max_queues = RTE_MAX(info->max_rx_queues, info->max_tx_queues),
		/* vmxnet3, for one, has two rings in each receive queue. */
		.mbufs_per_rx_descriptor = 2,
		.mbufs_per_tx_descriptor = 1,
		.is_virtual = strcmp(rte_bus_name(rte_dev_bus(info->device)), "vdev") == 0,
	};
	for (size_t i = 0; i < RTE_DIM(known_pmds); i++)
		if (strcmp(known_pmds[i].name, info->driver_name) == 0)
			known_pmds[i].adjust_traits(traits, &(struct probe){info, kvargs});
	rte_kvargs_free(kvargs);
}
