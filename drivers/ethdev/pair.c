/* SPDX-License-Identifier: BSD-3-Clause */
/* Two ring ports, back to back. */
#include <rte_errno.h>
#include <rte_eth_ring.h>

#include "ethdev.h"

#define RING_PORT_MAX_QUEUES 16U

static struct rte_ring *create_ring(const char *direction, unsigned int index, unsigned int size)
{
	char name[RTE_RING_NAMESIZE];

	snprintf(name, sizeof(name), "uroce%u_%s%u", rte_eth_dev_count_total(), direction, index);
	return rte_ring_create(name, rte_align32pow2(size), (int)rte_socket_id(),
			       RING_F_SP_ENQ | RING_F_SC_DEQ);
}

static int create_port(struct rte_ring *const *rx, struct rte_ring *const *tx, unsigned int count,
		       uint16_t *port)
{
	char name[RTE_RING_NAMESIZE];
	int result;

	snprintf(name, sizeof(name), "pair%u", rte_eth_dev_count_total());
	result = rte_eth_from_rings(name, rx, count, tx, count, rte_socket_id());
	if (result < 0)
		return -rte_errno;
	*port = result;
	return 0;
}

int uroce_ethdev_create_pair(const struct uroce_ethdev_config *wishes, uint16_t ports[2])
{
	struct uroce_ethdev_config config = ethdev_with_defaults(wishes);
	unsigned int count = RTE_MIN(config.engines, RING_PORT_MAX_QUEUES);
	struct rte_ring *rx[2][RING_PORT_MAX_QUEUES];
	struct rte_ring *tx[2][RING_PORT_MAX_QUEUES];
	int error;

	/* Crosswise, so that a connection between two lcores needs no hand-over. */
	for (unsigned int i = 0; i < count; i++) {
		unsigned int next = (i + 1) % count;

		tx[0][i] = rx[1][next] = create_ring("out", i, config.rx_descriptors);
		rx[0][i] = tx[1][next] = create_ring("back", i, config.rx_descriptors);
		if (tx[0][i] == NULL || rx[0][i] == NULL)
			return -rte_errno;
	}
	error = create_port(rx[0], tx[0], count, &ports[0]);
	return error != 0 ? error : create_port(rx[1], tx[1], count, &ports[1]);
}
