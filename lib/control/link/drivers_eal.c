/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The link drivers that need EAL. The verbs library links without this file, and reaches these
 * drivers through the copy of the table in its DPDK plugin.
 */
#include "link_drivers.h"
#include "uroce_ethdev.h"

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

	return uroce_ethdev_open(config->port, &ethdev, &stack->link, error);
}
