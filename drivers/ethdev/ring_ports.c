/* SPDX-License-Identifier: BSD-3-Clause */
/* Two net_ring ports, back to back. EAL's --vdev can only make one that loops to itself. */
#include <rte_malloc.h>

#include "ethdev.h"

int uroce_ethdev_create_pair(const struct uroce_ethdev_config *config, uint16_t ports[2])
{
	unsigned int queues = RTE_MIN(config->engines ?: 1, DPDK_RING_PORT_MAX_QUEUES);
	uint32_t size = dpdk_ring_size(config->rx_descriptors ?: DPDK_DEFAULT_DESCRIPTORS);
	struct rte_ring *rx[2][DPDK_RING_PORT_MAX_QUEUES] = {{NULL}};
	int result = -ENOMEM;

	for (unsigned int queue = 0; queue < queues; queue++) {
		rx[0][queue] = dpdk_ring_create(size, RING_F_SP_ENQ | RING_F_SC_DEQ);
		rx[1][queue] = dpdk_ring_create(size, RING_F_SP_ENQ | RING_F_SC_DEQ);
		if (rx[0][queue] == NULL || rx[1][queue] == NULL)
			goto free_rings;
	}
	result = dpdk_ring_port_create(rx[0], rx[1], queues, &ports[0]);
	if (result != 0)
		goto free_rings;
	result = dpdk_ring_port_create(rx[1], rx[0], queues, &ports[1]);
	if (result == 0)
		return 0;
	rte_eth_dev_close(ports[0]);
free_rings:
	for (unsigned int queue = 0; queue < queues; queue++) {
		rte_free(rx[0][queue]);
		rte_free(rx[1][queue]);
	}
	return result;
}
