/* SPDX-License-Identifier: BSD-3-Clause */
/* Two ring ports, back to back. */
#include <sys/eventfd.h>

#include <rte_errno.h>
#include <rte_eth_ring.h>
#include <rte_malloc.h>

#include "ethdev.h"

#define RING_PORT_MAX_QUEUES 16U

/* By port, and like the ports for the life of the process. */
static struct side {
	unsigned int count;
	struct doorbell rx[RING_PORT_MAX_QUEUES];
	struct doorbell *tx[RING_PORT_MAX_QUEUES];
} * sides[RTE_MAX_ETHPORTS];

void pair_find_doorbells(struct queue *queue)
{
	struct side *side = sides[queue->port];

	if (side == NULL)
		return;
	queue->own_bell = queue->index < side->count ? &side->rx[queue->index] : NULL;
	queue->peer_bell = side->tx[queue->tx_queue];
}

/*
 * A fence on each flush would be dear, so a ring can be missed in the moment of arming. But the
 * bell stays armed from one sleep to the next, and the first sleep is short.
 */
int doorbell_arm(struct doorbell *bell)
{
	eventfd_read(bell->descriptor, &(eventfd_t){0});
	atomic_store(&bell->armed, true);
	return rte_ring_empty(bell->ring) ? bell->descriptor : UROCE_LINK_HAS_FRAMES;
}

void doorbell_ring(struct doorbell *bell)
{
	if (atomic_load_explicit(&bell->armed, memory_order_relaxed) &&
	    atomic_exchange(&bell->armed, false))
		eventfd_write(bell->descriptor, 1);
}

static int create_rings(struct side *side, unsigned int which, unsigned int size)
{
	char name[RTE_RING_NAMESIZE];

	for (unsigned int i = 0; i < side->count; i++) {
		snprintf(name, sizeof(name), "uroce%u_%u", rte_eth_dev_count_total() + which, i);
		side->rx[i].ring =
			rte_ring_create(name, rte_align32pow2(size), (int)rte_socket_id(),
					RING_F_SP_ENQ | RING_F_SC_DEQ);
		if (side->rx[i].ring == NULL)
			return -rte_errno;
		side->rx[i].descriptor = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
		if (side->rx[i].descriptor < 0)
			return -errno;
	}
	return 0;
}

static int create_port(struct side *side, uint16_t *port)
{
	struct rte_ring *rx[RING_PORT_MAX_QUEUES];
	struct rte_ring *tx[RING_PORT_MAX_QUEUES];
	char name[RTE_RING_NAMESIZE];
	int result;

	for (unsigned int i = 0; i < side->count; i++) {
		rx[i] = side->rx[i].ring;
		tx[i] = side->tx[i]->ring;
	}
	snprintf(name, sizeof(name), "pair%u", rte_eth_dev_count_total());
	result = rte_eth_from_rings(name, rx, side->count, tx, side->count, rte_socket_id());
	if (result < 0)
		return -rte_errno;
	*port = result;
	sides[result] = side;
	return 0;
}

int uroce_ethdev_create_pair(const struct uroce_ethdev_config *wishes, uint16_t ports[2])
{
	struct uroce_ethdev_config config = ethdev_with_defaults(wishes);
	unsigned int count = RTE_MIN(config.engines, RING_PORT_MAX_QUEUES);
	struct side *pair = rte_calloc("uroce_pair", 2, sizeof(*pair), RTE_CACHE_LINE_SIZE);

	if (pair == NULL)
		return -ENOMEM;
	pair[0].count = pair[1].count = count;
	/* Crosswise, so that a connection between two lcores needs no hand-over. */
	for (unsigned int i = 0; i < count; i++) {
		pair[0].tx[i] = &pair[1].rx[(i + 1) % count];
		pair[1].tx[(i + 1) % count] = &pair[0].rx[i];
	}
	return create_rings(&pair[0], 0, config.rx_descriptors) ?: create_rings(&pair[1], 1, config.rx_descriptors) ?: create_port(&pair[0], &ports[0]) ?: create_port(&pair[1], &ports[1]);
}
