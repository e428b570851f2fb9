/* SPDX-License-Identifier: BSD-3-Clause */
/* Opens and closes a link on a DPDK port, and reports the link's state. */
#include <stdlib.h>

#include <rte_cycles.h>
#include <rte_malloc.h>

#include "base/log.h"
#include "ethdev.h"
#include "link/error.h"
#include "uroce_times.h"

static struct uroce_link_status read_plain_port(struct ethdev *ethdev)
{
	struct uroce_link_status status = dpdk_port_status(&ethdev->port);

	if (ethdev->traits.is_af_packet)
		status.up = af_packet_is_up(&ethdev->af_packet);
	atomic_store(&ethdev->up, status.up || ethdev->fakes_up);

	/* Without mbufs, af_packet and memif stop receiving, and don't count rx_nombuf. */
	if (!ethdev->traits.passes_mbufs && rte_mempool_empty(ethdev->port.rx_pool))
		ethdev->empty_pool_count++;
	return status;
}

static struct uroce_link_status ethdev_status(struct uroce_link *link)
{
	struct ethdev *ethdev = container_of(link, struct ethdev, link);
	struct uroce_link_status status = {.up = ethdev->up, .speed = ethdev->monitor.speed};

	if (ethdev->traits.is_plain && ethdev->port.started)
		status = read_plain_port(ethdev);
	if (status.up)
		ethdev->fakes_up = false;
	else if (ethdev->fakes_up)
		status.up = true;
	return status;
}

static struct uroce_link_losses ethdev_losses(struct uroce_link *link)
{
	struct ethdev *ethdev = container_of(link, struct ethdev, link);
	struct uroce_link_losses losses = ethdev->traits.is_plain
						  ? dpdk_port_losses(&ethdev->port)
						  : dpdk_port_last_losses(&ethdev->port);

	losses.missed += af_packet_drops(&ethdev->af_packet);
	losses.no_buffer += ethdev->empty_pool_count;
	return losses;
}

void uroce_ethdev_shut_down(struct uroce_link *link)
{
	struct ethdev *ethdev = container_of(link, struct ethdev, link);

	monitor_stop(ethdev);
	/* A port on a kernel's interface would leave that so. */
	if (ethdev->is_promiscuous && !ethdev->port.is_out_of_order)
		rte_eth_promiscuous_disable(ethdev->port.id);
	ethdev_set_out_of_order(ethdev, true);
	dpdk_port_stop(&ethdev->port);
}

static void ethdev_close(struct uroce_link *link)
{
	struct ethdev *ethdev = container_of(link, struct ethdev, link);

	uroce_ethdev_shut_down(link);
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

static int attach_af_packet(struct ethdev *ethdev, const struct rte_eth_dev_info *info, char *error)
{
	struct traits *traits = &ethdev->traits;
	uint32_t max_mtu = traits->max_mtu;
	int result = af_packet_attach(&ethdev->af_packet, info->if_index, info->max_rx_queues,
				      &traits->max_mtu);

	if (result != 0)
		return link_fail(error, result, "can't find its interface: %s", strerror(-result));
	if (traits->max_mtu != max_mtu)
		traits->max_mtu_cause = "interface";
	return 0;
}

/* ixgbe's virtual functions, for one, take only a power of two, and say so only as they start. */
static int start_port(struct ethdev *ethdev, bool queues_are_chosen, char *error)
{
	struct uroce_ethdev_config *config = &ethdev->config;
	int result = ethdev_start(ethdev, error);

	if (result == 0 || result == -ENOMEM || ethdev->port.started || queues_are_chosen ||
	    ethdev->traits.least_rx_queues != 0 || rte_is_power_of_2(config->rx_queues))
		return result;
	config->rx_queues = rte_align32prevpow2(config->rx_queues);
	config->tx_queues = RTE_MIN(config->tx_queues, config->rx_queues);
	return ethdev_start(ethdev, error);
}

static int create_queues(struct ethdev *ethdev, char *error)
{
	ethdev->tx_locks = rte_calloc("uroce_tx_locks", ethdev->config.tx_queues,
				      sizeof(struct tx_lock), RTE_CACHE_LINE_SIZE);
	if (ethdev->tx_locks == NULL)
		return link_fail(error, -ENOMEM, DPDK_NO_MEMORY_FOR_QUEUES);
	for (unsigned int i = 0; i < ethdev->link.queue_count; i++) {
		ethdev->queues[i] = ethdev_queue_create(ethdev, i);
		if (ethdev->queues[i] == NULL)
			return link_fail(error, -ENOMEM, DPDK_NO_MEMORY_FOR_QUEUES);
	}
	return 0;
}

static void describe_link(struct ethdev *ethdev, bool steers)
{
	struct uroce_link_port *port = &ethdev->port.description;
	const struct uroce_ethdev_config *config = &ethdev->config;
	const struct traits *traits = &ethdev->traits;
	struct uroce_link *link = &ethdev->link;

	memcpy(link->mac, config->mac, sizeof(link->mac));
	link->any_mac = traits->any_mac;
	link->flushes_cheaply = traits->is_in_memory;
	link->mtu = config->mtu;
	link->may_drop = true;
	link->capacity =
		dpdk_link_capacity(ethdev_ring_size(ethdev), link->queue_count, config->rx_queues);

	dpdk_port_describe(&ethdev->port, link);
	port->rx_descriptors = RTE_MIN(ethdev_ring_size(ethdev), (uint32_t)UINT16_MAX);
	port->tx_descriptors =
		traits->ring_size != 0 ? port->rx_descriptors : config->tx_descriptors;
	port->steering = steers ? "rte_flow" : "software";
	LOG_AT(PORT, INFO, "port %u: %s, %u receive and %u transmit queues, RSS %s, steering by %s",
	       port->id, port->bus_address, port->rx_queues, port->tx_queues, port->rss,
	       port->steering);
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

static int set_up(struct ethdev *ethdev, const struct rte_eth_dev_info *info, char *error)
{
	bool queues_are_chosen = ethdev->config.rx_queues != 0 || ethdev->config.tx_queues != 0;
	int result = ethdev->traits.is_af_packet ? attach_af_packet(ethdev, info, error) : 0;

	if (result == 0)
		result = ethdev_settle_config(ethdev, info, error);
	if (result == 0)
		result = start_port(ethdev, queues_are_chosen, error);
	if (result == 0)
		result = create_queues(ethdev, error);
	if (result == 0)
		result = dpdk_port_add_xstats(&ethdev->port, &ethdev->link, error);
	if (result != 0)
		return result;
	describe_link(ethdev, ethdev_steer_by_qpn(ethdev));
	return ethdev->traits.is_plain ? 0 : monitor_start(ethdev, error);
}

void uroce_ethdev_default_mac(uint16_t port, uint8_t mac[6])
{
	struct rte_ether_addr own = {0};
	struct rte_eth_dev_info info;
	struct traits traits;

	if (rte_eth_dev_info_get(port, &info) == 0) {
		traits_find(&traits, &info);
		if (!traits.has_no_mac)
			rte_eth_macaddr_get(port, &own);
	}
	memcpy(mac, &own, sizeof(own));
}

int uroce_ethdev_open(uint16_t port, const struct uroce_ethdev_config *config,
		      struct uroce_link **link, char error[UROCE_ETHDEV_ERROR_LENGTH])
{
	unsigned int engines = config->engines ?: 1;
	struct rte_eth_dev_info info;
	struct ethdev *ethdev;
	int result = rte_eth_dev_info_get(port, &info);

	if (result != 0)
		return link_fail(error, result, "there is no such port");
	if (info.max_rx_queues == 0 || info.max_tx_queues == 0)
		return link_fail(error, -EINVAL, "it can't both send and receive");
	ethdev = calloc(1, sizeof(*ethdev) + engines * sizeof(struct uroce_link_queue *));
	if (ethdev == NULL)
		return link_fail(error, -ENOMEM, "out of memory");

	ethdev->link = (struct uroce_link){
		.ops = &ethdev_ops,
		.driver = info.driver_name,
		.numa_node = rte_eth_dev_socket_id(port),
		.queue_count = engines,
		.queues = ethdev->queues,
	};
	ethdev->config = *config;
	ethdev->config.engines = engines;
	dpdk_port_init(&ethdev->port, port);
	traits_find(&ethdev->traits, &info);
	if (ethdev->traits.has_members &&
	    rte_eth_dev_configure(port, 1, 1, &(struct rte_eth_conf){0}) == 0 &&
	    rte_eth_dev_info_get(port, &info) == 0)
		traits_find(&ethdev->traits, &info);
	ethdev->fakes_up = config->up_before_peer && ethdev->traits.awaits_peer;

	result = set_up(ethdev, &info, error);
	if (result != 0) {
		ethdev_close(&ethdev->link);
		return result;
	}
	wait_for_link_up(ethdev);
	*link = &ethdev->link;
	return 0;
}
