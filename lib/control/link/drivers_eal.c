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
	int result = uroce_ethdev_open(config->port, &config->settings, &stack->base, error);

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
		.engines = config->settings.engines,
		.mtu = config->settings.mtu,
		.rx_descriptors = config->settings.rx_descriptors,
		.mbufs = config->settings.mbufs,
	};
	int result = uroce_pair_open(config->peer, &pair, &stack->base, error);

	if (result < 0)
		return result;
	stack->link = stack->base;
	stack->port = uroce_pair_port_id(stack->base);
	return 0;
}
