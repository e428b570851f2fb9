/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Two ring ports, back to back. A frame goes straight to the engine that has its QP, as an adapter
 * would steer it. Queue `lane * engines + engine` leads there, and each sender keeps to one lane.
 */
#include <sys/eventfd.h>

#include <rte_errno.h>
#include <rte_eth_ring.h>
#include <rte_malloc.h>

#include "ethdev.h"

/* By port, and like the ports for the life of the process. */
static struct side {
	unsigned int engines; /* that receive */
	unsigned int lanes;
	struct side *other;
	struct inlet inlets[RING_PORT_MAX_QUEUES];
} *sides[RTE_MAX_ETHPORTS];

void pair_join(struct queue *queue)
{
	struct side *side = sides[queue->port];

	if (side == NULL)
		return;
	queue->own_inlet = queue->index < side->engines ? &side->inlets[queue->index] : NULL;
	queue->peer_inlets = side->other->inlets;
	queue->outbox_count = side->engines;
	queue->lane = queue->index % side->lanes;
	queue->tx_queue = queue->lane * side->engines;
	queue->tx_lock = NULL;
}

unsigned int pair_queue_count(uint16_t port)
{
	return sides[port] != NULL ? sides[port]->engines * sides[port]->lanes : 0;
}

/*
 * A fence on each flush would be dear, so a ring can be missed in the moment of arming. But the
 * bell stays armed from one sleep to the next, and the first sleep is short.
 */
int inlet_arm(struct inlet *inlet)
{
	eventfd_read(inlet->doorbell, &(eventfd_t){0});
	atomic_store(&inlet->armed, true);
	for (unsigned int lane = 0; lane < inlet->lanes; lane++)
		if (!rte_ring_empty(inlet->rings[lane]))
			return UROCE_LINK_HAS_FRAMES;
	return inlet->doorbell;
}

void inlet_ring_bell(struct inlet *inlet)
{
	if (atomic_load_explicit(&inlet->armed, memory_order_relaxed) &&
	    atomic_exchange(&inlet->armed, false))
		eventfd_write(inlet->doorbell, 1);
}

static int create_inlets(struct side *side, unsigned int which,
			 const struct uroce_ethdev_config *config)
{
	unsigned int flags = RING_F_SC_DEQ | (side->lanes == config->engines ? RING_F_SP_ENQ : 0);
	/* One of a ring's places stays empty. */
	uint32_t size = RTE_MAX(rte_align32pow2(config->rx_descriptors), 2U);
	char name[RTE_RING_NAMESIZE];

	for (unsigned int engine = 0; engine < side->engines; engine++) {
		struct inlet *inlet = &side->inlets[engine];

		inlet->doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
		if (inlet->doorbell < 0)
			return -errno;
		for (; inlet->lanes < side->lanes; inlet->lanes++) {
			snprintf(name, sizeof(name), "uroce%u_%u_%u",
				 rte_eth_dev_count_total() + which, engine, inlet->lanes);
			inlet->rings[inlet->lanes] =
				rte_ring_create(name, size, (int)rte_socket_id(), flags);
			if (inlet->rings[inlet->lanes] == NULL)
				return -rte_errno;
		}
	}
	return 0;
}

static int create_port(struct side *side, uint16_t *port)
{
	unsigned int count = side->engines * side->lanes;
	struct rte_ring *rx[RING_PORT_MAX_QUEUES];
	struct rte_ring *tx[RING_PORT_MAX_QUEUES];
	char name[RTE_RING_NAMESIZE];
	int result;

	for (unsigned int i = 0; i < count; i++) {
		rx[i] = side->inlets[i % side->engines].rings[i / side->engines];
		tx[i] = side->other->inlets[i % side->engines].rings[i / side->engines];
	}
	snprintf(name, sizeof(name), "pair%u", rte_eth_dev_count_total());
	result = rte_eth_from_rings(name, rx, count, tx, count, rte_socket_id());
	if (result < 0)
		return -rte_errno;
	*port = result;
	sides[result] = side;
	return 0;
}

int uroce_ethdev_create_pair(const struct uroce_ethdev_config *wishes, uint16_t ports[2])
{
	struct uroce_ethdev_config config = ethdev_with_defaults(wishes);
	struct side *pair = rte_calloc("uroce_pair", 2, sizeof(*pair), RTE_CACHE_LINE_SIZE);
	int error = 0;

	if (pair == NULL)
		return -ENOMEM;
	for (unsigned int i = 0; i < 2 && error == 0; i++) {
		pair[i].engines = RTE_MIN(config.engines, RING_PORT_MAX_QUEUES);
		pair[i].lanes = RTE_MIN(config.engines, RING_PORT_MAX_QUEUES / pair[i].engines);
		pair[i].other = &pair[!i];
		error = create_inlets(&pair[i], i, &config);
	}
	return error ?: create_port(&pair[0], &ports[0]) ?: create_port(&pair[1], &ports[1]);
}
