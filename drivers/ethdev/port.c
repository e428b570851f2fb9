/* SPDX-License-Identifier: BSD-3-Clause */
/* Opens and closes a link on a DPDK port, and reports the link's state. */
#include <stdlib.h>

#include <rte_cycles.h>
#include <rte_malloc.h>

#include "ethdev.h"
#include "link/error.h"
#include "uroce_times.h"
#include "wire/roce.h"

static struct uroce_link_status ethdev_status(struct uroce_link *link)
{
	struct ethdev *ethdev = container_of(link, struct ethdev, link);
	struct uroce_link_status status = dpdk_port_status(&ethdev->port);

	if (ethdev->traits.is_af_packet)
		status.up = af_packet_is_up(&ethdev->af_packet);
	if (status.up)
		ethdev->fakes_up = false;
	else if (ethdev->fakes_up)
		status.up = true;
	atomic_store(&ethdev->up, status.up);
	/* Without mbufs, af_packet and memif stop receiving, and don't count rx_nombuf. */
	if (ethdev->traits.is_virtual && !ethdev->traits.passes_mbufs &&
	    rte_mempool_empty(ethdev->port.pool))
		ethdev->empty_pool_count++;
	return status;
}

static struct uroce_link_losses ethdev_losses(struct uroce_link *link)
{
	struct ethdev *ethdev = container_of(link, struct ethdev, link);
	struct uroce_link_losses losses = dpdk_port_losses(&ethdev->port);

	losses.missed += af_packet_drops(&ethdev->af_packet);
	losses.no_buffer += ethdev->empty_pool_count;
	return losses;
}

static void ethdev_close(struct uroce_link *link)
{
	struct ethdev *ethdev = container_of(link, struct ethdev, link);

	dpdk_port_stop(&ethdev->port);
	for (unsigned int i = 0; i < link->queue_count && ethdev->queues[i] != NULL; i++)
		ethdev_queue_destroy(ethdev->queues[i]);
	dpdk_port_fini(&ethdev->port);
	rte_free(ethdev->tx_locks);
	free(ethdev);
}

static const struct uroce_link_ops ethdev_ops = {
	.status = ethdev_status,
	.losses = ethdev_losses,
	.close = ethdev_close,
};

/* Also adjusts the numbers of descriptors in `config` to the port's limits. */
static int configure_port(struct ethdev *ethdev, const struct rte_eth_dev_info *info,
			  struct uroce_ethdev_config *config, char *error)
{
	struct traits *traits = &ethdev->traits;
	uint16_t id = ethdev->port.id;
	struct rte_eth_conf conf = {0};
	int result;

	if (traits->is_af_packet) {
		result = af_packet_attach(&ethdev->af_packet, info->if_index, traits->rx_queues,
					  &traits->mtu);
		if (result != 0)
			return link_fail(error, result, "can't find its interface: %s",
					 strerror(-result));
	}
	if (roce_mtu_for_link(traits->mtu) == 0)
		return link_fail(error, -EINVAL, "an MTU of %u is too small for RoCE", traits->mtu);
	if (!traits->is_virtual) {
		if (traits->mtu > info->max_mtu)
			return link_fail(error, -EINVAL, "its largest MTU is %u", info->max_mtu);
		conf.rxmode.mtu = traits->mtu;
	}
	if (traits->rx_queues > 1 && info->flow_type_rss_offloads != 0) {
		conf.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
		conf.rx_adv_conf.rss_conf.rss_hf =
			info->flow_type_rss_offloads & (RTE_ETH_RSS_IP | RTE_ETH_RSS_UDP);
	}
	result = rte_eth_dev_configure(id, traits->rx_queues, traits->tx_queues, &conf);
	if (result == 0)
		result = rte_eth_dev_adjust_nb_rx_tx_desc(id, &config->rx_descriptors,
							  &config->tx_descriptors);
	if (result != 0)
		return link_fail(error, result, "can't configure it: %s", strerror(-result));
	/* Most virtual ports carry an MTU even if they refuse to be set to it, so ignore errors. */
	if (traits->is_virtual && traits->sets_mtu && traits->mtu != RTE_ETHER_MTU)
		rte_eth_dev_set_mtu(id, traits->mtu);
	return 0;
}

static bool create_queues(struct ethdev *ethdev)
{
	ethdev->tx_locks = rte_calloc("uroce_tx_locks", ethdev->traits.tx_queues,
				      sizeof(struct tx_lock), RTE_CACHE_LINE_SIZE);
	if (ethdev->tx_locks == NULL)
		return false;
	for (unsigned int i = 0; i < ethdev->link.queue_count; i++) {
		ethdev->queues[i] = ethdev_queue_create(ethdev, i);
		if (ethdev->queues[i] == NULL)
			return false;
	}
	return true;
}

static int start_port(struct ethdev *ethdev, const struct uroce_ethdev_config *config, char *error)
{
	struct dpdk_port *port = &ethdev->port;
	struct dpdk_pool_config pool = {
		.engines = config->engines,
		.mbufs_in_rings = ethdev->traits.mbufs_in_rings,
		.mbufs = config->mbufs,
		.frame_room = ethdev->traits.frame_room,
	};
	int result = dpdk_port_create_pool(port, &pool, error);

	if (result != 0)
		return result;
	if (!create_queues(ethdev))
		return link_fail(error, -ENOMEM, DPDK_NO_MEMORY_FOR_QUEUES);
	result =
		dpdk_port_setup_queues(port, config->rx_descriptors, config->tx_descriptors, error);
	if (result != 0)
		return result;
	result = dpdk_port_start(port, error);
	if (result != 0 && strcmp(ethdev->link.driver, "net_memif") == 0)
		return link_fail(error, -ENOTCONN,
				 "memif did not start. A client needs its server to run first");
	if (result != 0)
		return result;
	/*
	 * For multicast QPs and IPv6 neighbour discovery. Virtual ports receive everything anyway.
	 */
	if (!ethdev->traits.is_virtual)
		rte_eth_allmulticast_enable(port->id);
	return dpdk_port_add_xstats(port, &ethdev->link, error);
}

static void describe_link(struct ethdev *ethdev)
{
	const struct traits *traits = &ethdev->traits;
	struct uroce_link *link = &ethdev->link;
	struct rte_ether_addr mac = {0};

	if (!traits->any_mac)
		rte_eth_macaddr_get(ethdev->port.id, &mac);
	memcpy(link->mac, &mac, sizeof(link->mac));
	link->any_mac = traits->any_mac;
	link->flushes_cheaply = traits->is_in_memory;
	link->mtu = traits->mtu;
	link->may_drop = true;
	link->capacity =
		dpdk_link_capacity(traits->ring_size, link->queue_count, traits->rx_queues);
}

/* A link that stays down is no error, since it may come up later. */
static void wait_for_link_up(struct ethdev *ethdev)
{
	unsigned int timeout_ms =
		ethdev->traits.is_virtual ? VIRTUAL_LINK_WAIT_MS : ADAPTER_LINK_WAIT_MS;

	for (unsigned int waited_ms = 0; !ethdev_status(&ethdev->link).up; waited_ms++) {
		if (ethdev->traits.awaits_peer || waited_ms == timeout_ms)
			return;
		rte_delay_us_sleep(US_PER_S / MS_PER_S);
	}
}

struct uroce_ethdev_config ethdev_config_with_defaults(const struct uroce_ethdev_config *config)
{
	struct uroce_ethdev_config filled = *config;

	if (filled.engines == 0)
		filled.engines = 1;
	if (filled.mtu == 0)
		filled.mtu = RTE_ETHER_MTU;
	if (filled.rx_descriptors == 0)
		filled.rx_descriptors = DPDK_DEFAULT_DESCRIPTORS;
	if (filled.tx_descriptors == 0)
		filled.tx_descriptors = DPDK_DEFAULT_DESCRIPTORS;
	return filled;
}

int uroce_ethdev_open(uint16_t port, const struct uroce_ethdev_config *user_config,
		      struct uroce_link **link, char error[UROCE_ETHDEV_ERROR_LENGTH])
{
	struct uroce_ethdev_config config = ethdev_config_with_defaults(user_config);
	struct rte_eth_dev_info info;
	struct ethdev *ethdev;
	int result = rte_eth_dev_info_get(port, &info);

	if (result != 0)
		return link_fail(error, result, "there is no such port");
	if (info.max_rx_queues == 0 || info.max_tx_queues == 0)
		return link_fail(error, -EINVAL, "it can't both send and receive");
	ethdev = calloc(1, sizeof(*ethdev) + config.engines * sizeof(struct uroce_link_queue *));
	if (ethdev == NULL)
		return link_fail(error, -ENOMEM, "out of memory");
	ethdev->link = (struct uroce_link){
		.ops = &ethdev_ops,
		.driver = info.driver_name,
		.numa_node = rte_eth_dev_socket_id(port),
		.queue_count = config.engines,
		.queues = ethdev->queues,
	};
	dpdk_port_init(&ethdev->port, port);
	traits_find(&ethdev->traits, &info, &config);
	ethdev->fakes_up = config.up_before_peer && ethdev->traits.awaits_peer;
	result = configure_port(ethdev, &info, &config, error);
	if (result == 0)
		result = start_port(ethdev, &config, error);
	if (result != 0) {
		ethdev_close(&ethdev->link);
		return result;
	}
	describe_link(ethdev);
	wait_for_link_up(ethdev);
	*link = &ethdev->link;
	return 0;
}
