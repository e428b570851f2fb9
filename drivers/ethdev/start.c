/* SPDX-License-Identifier: BSD-3-Clause */
/* Configures and starts a port, and sets its MAC, filters and flow control. */
#include "base/log.h"
#include "ethdev.h"
#include "link/error.h"
#include "wire/mac.h"

#define RSS_TYPES                                                                                  \
	(RTE_ETH_RSS_IPV4 | RTE_ETH_RSS_IPV6 | RTE_ETH_RSS_NONFRAG_IPV4_UDP |                      \
	 RTE_ETH_RSS_NONFRAG_IPV6_UDP)
/* bnxt has a second ring of four times the size for chains. */
#define MBUFS_PER_CHAINING_DESCRIPTOR 5
#define PRIORITIES 8

static bool chains_mbufs(const struct ethdev *ethdev)
{
	return ethdev_rx_room(ethdev) < ethdev_frame_room(ethdev);
}

static struct rte_eth_conf port_conf(const struct ethdev *ethdev,
				     const struct rte_eth_dev_info *info)
{
	const struct uroce_ethdev_config *config = &ethdev->config;
	struct rte_eth_conf conf = {0};

	if (chains_mbufs(ethdev))
		conf.rxmode.offloads |= RTE_ETH_RX_OFFLOAD_SCATTER;
	if (ethdev->traits.is_plain)
		return conf;
	conf.rxmode.mtu = config->mtu;
	/* Some ports filter tags in any case, and only this lets us name ours. */
	if (config->vlan != 0)
		conf.rxmode.offloads |= info->rx_offload_capa & RTE_ETH_RX_OFFLOAD_VLAN_FILTER;
	/* Only the UDP source port tells the QPs between two hosts apart. */
	if (config->rx_queues > 1 && (info->flow_type_rss_offloads & RSS_TYPES) != 0) {
		conf.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
		conf.rx_adv_conf.rss_conf.rss_hf = info->flow_type_rss_offloads & RSS_TYPES;
	}
	conf.intr_conf.rmv = (*info->dev_flags & RTE_ETH_DEV_INTR_RMV) != 0;
	return conf;
}

static int configure(struct ethdev *ethdev, char *error)
{
	struct uroce_ethdev_config *config = &ethdev->config;
	uint16_t id = ethdev->port.id;
	struct rte_eth_dev_info info;
	struct rte_eth_conf conf;
	uint16_t earlier_mtu = 0;
	int result = rte_eth_dev_info_get(id, &info);

	rte_eth_dev_get_mtu(id, &earlier_mtu);
	if (result == 0) {
		conf = port_conf(ethdev, &info);
		result = rte_eth_dev_configure(id, config->rx_queues, config->tx_queues, &conf);
	}
	if (result == 0)
		result = rte_eth_dev_adjust_nb_rx_tx_desc(id, &config->rx_descriptors,
							  &config->tx_descriptors);
	if (result != 0)
		return link_fail(error, result,
				 "can't configure it with --rxq %u, --txq %u and --mtu %u: %s",
				 config->rx_queues, config->tx_queues, config->mtu,
				 strerror(-result));
	/* mlx5 and af_xdp have their interface's MTU until this call, which needs privilege. */
	if (!ethdev->traits.is_plain && config->mtu != RTE_ETHER_MTU)
		result = rte_eth_dev_set_mtu(id, config->mtu);
	if (result != 0 && result != -ENOTSUP && config->mtu > earlier_mtu)
		return link_fail(error, result, "it refuses --mtu %u: %s", config->mtu,
				 strerror(-result));
	return 0;
}

/* Several drivers round their rings up to a power of two, and report nothing of that. */
static unsigned int mbufs_in_rings(const struct ethdev *ethdev)
{
	const struct uroce_ethdev_config *config = &ethdev->config;
	const struct traits *traits = &ethdev->traits;
	unsigned int per_rx_descriptor = traits->mbufs_per_rx_descriptor;
	unsigned int per_tx_queue =
		traits->mbufs_per_tx_descriptor * rte_align32pow2(config->tx_descriptors);

	if (traits->passes_mbufs)
		return dpdk_ring_port_mbufs(config->rx_descriptors);
	if (chains_mbufs(ethdev))
		per_rx_descriptor =
			RTE_MAX(per_rx_descriptor, (unsigned int)MBUFS_PER_CHAINING_DESCRIPTOR);
	return config->rx_queues * (traits->mbufs_per_queue +
				    per_rx_descriptor * rte_align32pow2(config->rx_descriptors)) +
	       config->tx_queues * per_tx_queue;
}

static int create_pool(struct ethdev *ethdev, char *error)
{
	const struct dpdk_pool_config pool = {
		.engines = ethdev->config.engines,
		.mbufs_in_rings = mbufs_in_rings(ethdev),
		.mbufs = ethdev->config.mbufs,
		.frame_room = ethdev_frame_room(ethdev),
		.rx_room = chains_mbufs(ethdev) ? ethdev_rx_room(ethdev) : 0,
		.is_umem = ethdev->traits.is_af_xdp,
	};

	return dpdk_port_create_pool(&ethdev->port, &pool, error);
}

/* The last resort, for a port that has no finer filter. */
static int receive_everything(struct ethdev *ethdev)
{
	if (rte_eth_promiscuous_get(ethdev->port.id) == 1)
		return 0;
	ethdev->is_promiscuous = true;
	return rte_eth_promiscuous_enable(ethdev->port.id);
}

/* A bond has its MAC only once it has started, and a virtual function may get another in a reset.
 */
static int set_mac(struct ethdev *ethdev, char *error)
{
	uint8_t *mac = ethdev->config.mac;
	uint16_t id = ethdev->port.id;
	struct rte_ether_addr own = {0};
	struct rte_ether_addr wanted;
	int result;

	if (ethdev->traits.has_no_mac)
		return 0;
	rte_eth_macaddr_get(id, &own);
	if (mac_load(mac) == 0)
		memcpy(mac, &own, sizeof(own));
	if (mac_load(mac) == mac_load(&own))
		return 0;

	memcpy(&wanted, mac, sizeof(wanted));
	/* The PMD would change the MAC of the kernel's interface, for good. */
	if (ethdev->traits.is_af_packet)
		result = af_packet_add_mac(&ethdev->af_packet, mac);
	else
		result = rte_eth_dev_default_mac_addr_set(id, &wanted);
	if (result == -ENOTSUP)
		result = ethdev->traits.is_plain ? 0 : receive_everything(ethdev);
	if (result != 0 && !ethdev->config.may_keep_own_mac)
		return link_fail(error, -EADDRNOTAVAIL, "it refuses --mac %s: %s",
				 MAC_TEXT(mac_load(mac)), strerror(-result));
	if (result != 0)
		memcpy(mac, &own, sizeof(own));
	return 0;
}

static int set_filters(struct ethdev *ethdev, char *error)
{
	uint16_t vlan = ethdev->config.vlan;
	uint16_t id = ethdev->port.id;
	int result;

	if (ethdev->traits.is_plain)
		return 0;
	/* For multicast QPs, IPv6's neighbour discovery, and a bond's LACP. */
	result = rte_eth_allmulticast_enable(id);
	if (result == -ENOTSUP)
		result = receive_everything(ethdev);
	if (result != 0 && result != -ENOTSUP)
		LOG_AT(PORT, WARNING, "port %u refuses all-multicast, which IPv6 needs: %s", id,
		       strerror(-result));
	result = vlan != 0 ? rte_eth_dev_vlan_filter(id, vlan, true) : 0;
	/* These two mean that the port has no filter. */
	if (result != 0 && result != -ENOSYS && result != -ENOTSUP)
		return link_fail(error, result, "it refuses --vlan %u: %s", vlan,
				 strerror(-result));
	return 0;
}

/* The port's own thresholds stay. */
static int set_flow_control(const struct ethdev *ethdev, char *error)
{
	const struct uroce_ethdev_config *config = &ethdev->config;
	struct rte_eth_pfc_conf conf = {0};
	uint16_t id = ethdev->port.id;
	int result;

	if (config->pause == UROCE_PAUSE_AS_IS && config->pfc_priorities == 0)
		return 0;
	result = rte_eth_dev_flow_ctrl_get(id, &conf.fc);
	conf.fc.mode = config->pause == UROCE_PAUSE_ON ? RTE_ETH_FC_FULL : RTE_ETH_FC_NONE;
	if (result == 0)
		result = rte_eth_dev_flow_ctrl_set(id, &conf.fc);
	if (result == -ENOTSUP && config->pause != UROCE_PAUSE_ON)
		result = 0;
	if (result != 0 && config->pause != UROCE_PAUSE_AS_IS)
		return link_fail(error, result, "its driver refuses --pause: %s",
				 strerror(-result));

	conf.fc.mode = RTE_ETH_FC_FULL;
	for (; conf.priority < PRIORITIES && result == 0; conf.priority++)
		if (config->pfc_priorities & RTE_BIT32(conf.priority))
			result = rte_eth_dev_priority_flow_ctrl_set(id, &conf);
	if (result != 0)
		return link_fail(error, result, "its driver refuses --pfc: %s", strerror(-result));
	return 0;
}

int ethdev_start(struct ethdev *ethdev, char *error)
{
	const struct uroce_ethdev_config *config = &ethdev->config;
	struct dpdk_port *port = &ethdev->port;
	int result = configure(ethdev, error);

	if (result == 0 && port->pool == NULL)
		result = create_pool(ethdev, error);
	if (result == 0)
		result = dpdk_port_setup_queues(port, config->rx_descriptors,
						config->tx_descriptors, error);
	if (result != 0)
		return result;
	result = dpdk_port_start(port, error);
	if (result != 0 && strcmp(ethdev->link.driver, "net_memif") == 0)
		return link_fail(error, -ENOTCONN,
				 "memif did not start. A client needs its server to run first");
	if (result == 0)
		result = set_mac(ethdev, error);
	if (result == 0)
		result = set_filters(ethdev, error);
	return result == 0 ? set_flow_control(ethdev, error) : result;
}
