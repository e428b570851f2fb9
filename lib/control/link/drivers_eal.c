/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The link drivers that need EAL. The verbs library links without this file, and reaches these
 * drivers through the copy of the table in its DPDK plugin.
 */
#include "link_drivers.h"
#include "uroce_ethdev.h"
#include "uroce_pair.h"

int link_open_ethdev(const struct link_config *config, struct link_stack *stack,
		     char error[LINK_ERROR_LENGTH])
{
	const struct uroce_ethdev_config ethdev = {
		.engines = config->engines,
		.mtu = config->mtu,
		.rx_descriptors = config->rx_descriptors,
		.tx_descriptors = config->tx_descriptors,
		.mbufs = config->mbufs,
		.up_before_peer = config->up_before_peer,
	};
	int result = uroce_ethdev_open(config->port, &ethdev, &stack->base, error);

	if (result < 0)
		return result;
	stack->link = stack->base;
	stack->port = config->port;
	return 0;
}

int link_open_pair(const struct link_config *config, struct link_stack *stack,
		   char error[LINK_ERROR_LENGTH])
{
	const struct uroce_pair_config pair = {
		.engines = config->engines,
		.mtu = config->mtu,
		.rx_descriptors = config->rx_descriptors,
		.mbufs = config->mbufs,
	};
	int result = uroce_pair_open(config->peer, &pair, &stack->base, error);

	if (result < 0)
		return result;
	stack->link = stack->base;
	stack->port = uroce_pair_port_id(stack->base);
	return 0;
}
