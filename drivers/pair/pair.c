/* SPDX-License-Identifier: BSD-3-Clause */
/* Opens and closes the links of a pair, with their rings and ports. */
#include "pair.h"

#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <rte_malloc.h>

#include "link/error.h"
#include "wire/roce.h"

/*
 * Asks the zero-copy API where a new ring stores its first entry, by passing one entry through.
 * The ring's next entry is then number 1.
 */
static void *const *find_entries(struct rte_ring *ring)
{
	struct rte_ring_zc_data first = {0};

	rte_ring_enqueue(ring, NULL);
	rte_ring_dequeue_zc_finish(ring, rte_ring_dequeue_zc_bulk_start(ring, 1, &first, NULL));
	return first.ptr1;
}

static int init_receiver(struct receiver *receiver, const struct pair *pair)
{
	unsigned int flags = RING_F_SC_DEQ;

	if (pair->lane_count == pair->engines)
		flags |= RING_F_SP_ENQ;
	receiver->doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (receiver->doorbell < 0)
		return -errno;
	for (unsigned int lane = 0; lane < pair->lane_count; lane++) {
		receiver->rings[lane] = dpdk_ring_create(pair->ring_size, flags);
		if (receiver->rings[lane] == NULL)
			return -ENOMEM;
		receiver->entries[lane] = find_entries(receiver->rings[lane]);
	}
	return 0;
}

static void fini_receiver(struct receiver *receiver)
{
	if (receiver->doorbell >= 0)
		close(receiver->doorbell);
	for (unsigned int lane = 0; lane < MAX_LANES && receiver->rings[lane] != NULL; lane++) {
		void *mbuf;

		while (rte_ring_dequeue(receiver->rings[lane], &mbuf) == 0)
			rte_pktmbuf_free(mbuf);
		rte_free(receiver->rings[lane]);
	}
}

static void destroy_pair(struct pair *pair)
{
	for (unsigned int end = 0; end < 2; end++)
		for (unsigned int engine = 0; engine < pair->receiver_count; engine++)
			fini_receiver(&pair->ends[end].receivers[engine]);
	for (unsigned int end = 0; end < pair->opened_count; end++)
		dpdk_port_fini(&pair->ends[end].port);
	rte_free(pair);
}

static int create_pair(const struct uroce_pair_config *config, struct pair **created)
{
	struct pair *pair = rte_zmalloc("uroce_pair", sizeof(*pair), RTE_CACHE_LINE_SIZE);
	int result = 0;

	if (pair == NULL)
		return -ENOMEM;
	pair->engines = config->engines;
	pair->receiver_count = RTE_MIN(config->engines, MAX_RECEIVERS);
	pair->lane_count =
		RTE_MIN(config->engines, DPDK_RING_PORT_MAX_QUEUES / pair->receiver_count);
	pair->rx_descriptors = config->rx_descriptors;
	pair->ring_size = dpdk_ring_size(config->rx_descriptors);
	for (struct pair_end *end = pair->ends; end < pair->ends + 2; end++) {
		end->pair = pair;
		for (unsigned int engine = 0; engine < pair->receiver_count; engine++) {
			end->receivers[engine].doorbell = -1;
			if (result == 0)
				result = init_receiver(&end->receivers[engine], pair);
		}
	}
	if (result != 0) {
		destroy_pair(pair);
		return result;
	}
	*created = pair;
	return 0;
}

static struct pair_end *end_of(const struct uroce_link *link)
{
	return container_of(link, struct pair_end, link);
}

static struct uroce_link_status pair_status(struct uroce_link *link)
{
	return dpdk_port_status(&end_of(link)->port);
}

static struct uroce_link_losses pair_losses(struct uroce_link *link)
{
	return dpdk_port_losses(&end_of(link)->port);
}

static void pair_close(struct uroce_link *link)
{
	struct pair_end *end = end_of(link);

	dpdk_port_stop(&end->port);
	for (unsigned int i = 0; i < link->queue_count; i++)
		pair_queue_destroy(link->queues[i]);
	free(link->queues);
	end->pair->open_count--;
	if (end->pair->open_count == 0)
		destroy_pair(end->pair);
}

static const struct uroce_link_ops pair_ops = {
	.status = pair_status,
	.losses = pair_losses,
	.close = pair_close,
};

/* Makes the end's net_ring port, which receives from its own rings and sends to the other end's. */
static int create_port(struct pair_end *end, char *error)
{
	struct pair *pair = end->pair;
	unsigned int queues = pair->receiver_count * pair->lane_count;
	struct rte_ring *rx[DPDK_RING_PORT_MAX_QUEUES];
	struct rte_ring *tx[DPDK_RING_PORT_MAX_QUEUES];
	uint16_t id;
	int result;

	for (unsigned int engine = 0; engine < pair->receiver_count; engine++) {
		for (unsigned int lane = 0; lane < pair->lane_count; lane++) {
			uint16_t queue = pair_port_queue(pair->receiver_count, lane, engine);

			rx[queue] = end->receivers[engine].rings[lane];
			tx[queue] = pair_other_end(end)->receivers[engine].rings[lane];
		}
	}
	result = dpdk_ring_port_create(rx, tx, queues, &id);
	if (result != 0)
		return link_fail(error, result, "can't make a ring port: %s", strerror(-result));
	result = rte_eth_dev_configure(id, queues, queues, &(struct rte_eth_conf){0});
	if (result != 0) {
		rte_eth_dev_close(id);
		return link_fail(error, result, "can't configure it: %s", strerror(-result));
	}
	dpdk_port_init(&end->port, id);
	pair->opened_count++;
	return 0;
}

static bool create_queues(struct pair_end *end)
{
	struct uroce_link *link = &end->link;

	link->queues = calloc(end->pair->engines, sizeof(struct uroce_link_queue *));
	if (link->queues == NULL)
		return false;
	for (; link->queue_count < end->pair->engines; link->queue_count++) {
		link->queues[link->queue_count] = pair_queue_create(end, link->queue_count);
		if (link->queues[link->queue_count] == NULL)
			return false;
	}
	return true;
}

static int start_port(struct pair_end *end, const struct uroce_pair_config *config, char *error)
{
	struct dpdk_port *port = &end->port;
	struct dpdk_pool_config pool = {
		.engines = config->engines,
		.mbufs_in_rings = dpdk_ring_port_mbufs(config->rx_descriptors),
		.mbufs = config->mbufs,
		.frame_room = dpdk_frame_room(config->mtu),
	};
	int result = dpdk_port_create_pool(port, &pool, error);

	if (result == 0 && !create_queues(end))
		result = link_fail(error, -ENOMEM, DPDK_NO_MEMORY_FOR_QUEUES);
	/* A ring port has no descriptors of its own. 0 asks for DPDK's default. */
	if (result == 0)
		result = dpdk_port_setup_queues(port, 0, 0, error);
	if (result == 0)
		result = dpdk_port_start(port, error);
	if (result != 0) {
		/* dpdk_port_stop closes only a port that was started. */
		rte_eth_dev_close(port->id);
		return result;
	}
	dpdk_port_describe(port, &end->link);
	port->description.rx_descriptors = config->rx_descriptors;
	port->description.steering = "software";
	return dpdk_port_add_xstats(port, &end->link, error);
}

/* On failure, this frees the pair unless its other link is open. */
static int open_end(struct pair *pair, const struct uroce_pair_config *config,
		    struct uroce_link **link, char *error)
{
	struct pair_end *end = &pair->ends[pair->opened_count];
	int result;

	/* The MAC stays zero, as a ring port's is, so the device makes one from its address. */
	end->link = (struct uroce_link){
		.ops = &pair_ops,
		.driver = "net_ring",
		.flushes_cheaply = true,
		.mtu = config->mtu,
		.may_drop = true,
		.capacity = dpdk_link_capacity(config->rx_descriptors, pair->engines,
					       pair->receiver_count * pair->lane_count),
	};
	pair->open_count++;
	result = create_port(end, error);
	if (result == 0)
		result = start_port(end, config, error);
	if (result != 0) {
		pair_close(&end->link);
		return result;
	}
	end->link.numa_node = rte_eth_dev_socket_id(end->port.id);
	*link = &end->link;
	return 0;
}

int uroce_pair_open(struct uroce_link *peer, const struct uroce_pair_config *user_config,
		    struct uroce_link **link, char error[UROCE_LINK_ERROR_LENGTH])
{
	struct uroce_pair_config config = *user_config;
	struct pair *pair = NULL;

	if (config.engines == 0)
		config.engines = 1;
	if (config.mtu == 0)
		config.mtu = RTE_ETHER_MTU;
	if (config.rx_descriptors == 0)
		config.rx_descriptors = DPDK_DEFAULT_DESCRIPTORS;
	if (roce_mtu_for_link(config.mtu) == 0)
		return link_fail(error, -EINVAL, "an MTU of %u is too small for RoCE", config.mtu);

	if (peer == NULL) {
		int result = create_pair(&config, &pair);

		if (result != 0)
			return link_fail(error, result, "can't make the rings: %s",
					 strerror(-result));
		return open_end(pair, &config, link, error);
	}
	pair = end_of(peer)->pair;
	if (pair->opened_count == 2)
		return link_fail(error, -EBUSY, "the pair has had its second link");
	if (config.engines != pair->engines || config.rx_descriptors != pair->rx_descriptors)
		return link_fail(error, -EINVAL,
				 "both links need the same engines and descriptors");
	return open_end(pair, &config, link, error);
}

uint16_t uroce_pair_port_id(const struct uroce_link *link)
{
	return end_of(link)->port.id;
}
