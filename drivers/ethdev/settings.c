/* SPDX-License-Identifier: BSD-3-Clause */
/* Checks the user's settings against a port, and chooses the rest. An error names uroce's option.
 */
#include "ethdev.h"
#include "link/error.h"
#include "wire/roce.h"

/* Adapters size their receive buffers in whole KiB. */
#define ADAPTER_BUFFER_ALIGN 1024

static int settle_mtu(struct ethdev *ethdev, char *error)
{
	const struct traits *traits = &ethdev->traits;
	uint32_t *mtu = &ethdev->config.mtu;

	if (*mtu > traits->max_mtu && traits->max_mtu_cause != NULL)
		return link_fail(error, -EINVAL,
				 "--mtu %u is too large: its %s allows an MTU of %u", *mtu,
				 traits->max_mtu_cause, traits->max_mtu);
	if (*mtu > traits->max_mtu)
		return link_fail(error, -EINVAL, "--mtu %u is too large: its largest MTU is %u",
				 *mtu, traits->max_mtu);
	if (*mtu == 0)
		*mtu = RTE_MIN((uint32_t)RTE_ETHER_MTU, traits->max_mtu);
	if (roce_mtu_for_link(*mtu) == 0)
		return link_fail(error, -EINVAL, "an MTU of %u is too small for RoCE", *mtu);
	return 0;
}

/*
 * Without RSS, many ports put an answer into the receive queue that pairs with the transmit queue
 * of its question. So the default is a pair for each engine, and fewer receive queues need RSS.
 */
static int settle_queues(struct ethdev *ethdev, const struct rte_eth_dev_info *info, char *error)
{
	const struct traits *traits = &ethdev->traits;
	struct uroce_ethdev_config *config = &ethdev->config;
	unsigned int max_rx = RTE_MIN(info->max_rx_queues, traits->max_queues);
	unsigned int max_tx = RTE_MIN(info->max_tx_queues, traits->max_queues);

	if (config->rx_queues > max_rx)
		return link_fail(error, -EINVAL, "--rxq %u is too many: it has at most %u",
				 config->rx_queues, max_rx);
	if (config->tx_queues > max_tx)
		return link_fail(error, -EINVAL, "--txq %u is too many: it has at most %u",
				 config->tx_queues, max_tx);
	if (config->rx_queues != 0 && config->rx_queues < traits->least_rx_queues)
		return link_fail(error, -EINVAL,
				 "--rxq %u is too few: frames come to all its %u queues",
				 config->rx_queues, traits->least_rx_queues);

	if (config->rx_queues == 0)
		config->rx_queues = RTE_MAX(RTE_MIN(config->tx_queues ?: config->engines, max_rx),
					    traits->least_rx_queues);
	if (config->tx_queues == 0)
		config->tx_queues = traits->tx_queues ?: RTE_MIN(config->rx_queues, max_tx);
	if (config->tx_queues > config->rx_queues &&
	    (config->rx_queues == 1 || info->flow_type_rss_offloads == 0))
		return link_fail(error, -EINVAL,
				 "--txq %u needs as many receive queues: without RSS, answers may "
				 "come to each",
				 config->tx_queues);
	return 0;
}

static int settle_descriptors(uint16_t *count, const struct rte_eth_desc_lim *limits,
			      const char *option, char *error)
{
	if (*count != 0 && (*count < limits->nb_min || *count > (limits->nb_max ?: UINT16_MAX)))
		return link_fail(error, -EINVAL, "%s %u is out of its range, %u to %u", option,
				 *count, limits->nb_min, limits->nb_max);
	if (*count == 0)
		*count = DPDK_DEFAULT_DESCRIPTORS;
	return 0;
}

static uint32_t least_room(const struct ethdev *ethdev)
{
	return RTE_MAX(dpdk_least_room(ethdev->config.mtu), ethdev->traits.least_room);
}

uint32_t ethdev_rx_room(const struct ethdev *ethdev)
{
	const struct uroce_ethdev_config *config = &ethdev->config;

	if (config->mbuf_size != 0)
		return config->mbuf_size - RTE_PKTMBUF_HEADROOM;
	return ethdev_frame_room(ethdev);
}

uint32_t ethdev_frame_room(const struct ethdev *ethdev)
{
	const struct uroce_ethdev_config *config = &ethdev->config;

	if (config->mbuf_size >= RTE_PKTMBUF_HEADROOM + least_room(ethdev))
		return config->mbuf_size - RTE_PKTMBUF_HEADROOM;
	if (ethdev->traits.is_plain)
		return RTE_MAX(dpdk_frame_room(config->mtu), least_room(ethdev));
	return RTE_MAX(RTE_ALIGN_CEIL(least_room(ethdev), ADAPTER_BUFFER_ALIGN),
		       (uint32_t)RTE_MBUF_DEFAULT_DATAROOM);
}

static int check_mbuf_size(const struct ethdev *ethdev, const struct rte_eth_dev_info *info,
			   char *error)
{
	bool can_chain = info->rx_offload_capa & RTE_ETH_RX_OFFLOAD_SCATTER;
	uint32_t least = can_chain ? RTE_MAX(info->min_rx_bufsize, (uint32_t)UROCE_MIN_FRAME_ROOM)
				   : least_room(ethdev);
	uint16_t size = ethdev->config.mbuf_size;

	least += RTE_PKTMBUF_HEADROOM;
	if (size != 0 && size < least)
		return link_fail(error, -EINVAL, "--mbuf-size %u is too small: it needs %u%s", size,
				 least, can_chain ? "" : ", since it can't chain mbufs");
	return 0;
}

int ethdev_settle_config(struct ethdev *ethdev, const struct rte_eth_dev_info *info, char *error)
{
	struct uroce_ethdev_config *config = &ethdev->config;
	int result = settle_mtu(ethdev, error);

	if (result == 0)
		result = settle_queues(ethdev, info, error);
	if (result == 0)
		result = settle_descriptors(&config->rx_descriptors, &info->rx_desc_lim, "--rxd",
					    error);
	if (result == 0)
		result = settle_descriptors(&config->tx_descriptors, &info->tx_desc_lim, "--txd",
					    error);
	if (result == 0)
		result = check_mbuf_size(ethdev, info, error);
	if (result == 0 && config->pause == UROCE_PAUSE_ON && config->pfc_priorities != 0)
		return link_fail(error, -EINVAL, "--pause on and --pfc exclude each other");
	return result;
}
