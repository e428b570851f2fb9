/* SPDX-License-Identifier: BSD-3-Clause */
/* Sets a DPDK port up as a link, and takes it down. */
#include <stdarg.h>
#include <stdlib.h>

#include <rte_cycles.h>
#include <rte_malloc.h>

#include "ethdev.h"
#include "uroce_times.h"
#include "wire/roce.h"

#define POOL_CACHE 128
/* An engine's cache, spares, unsent frames and a burst. The second is for frames in between. */
#define MBUFS_PER_ENGINE 512
#define MBUFS_BESIDES 511
#define LEAST_MBUFS_PER_ENGINE 384

static __attribute__((format(printf, 3, 4))) int fail(char *message, int error, const char *format,
						      ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message, UROCE_ETHDEV_ERROR_LENGTH, format, arguments);
	va_end(arguments);
	return error;
}

static struct uroce_link_status status(struct uroce_link *link)
{
	struct ethdev *ethdev = container_of(link, struct ethdev, link);
	struct rte_eth_link state = {0};
	bool up = rte_eth_link_get_nowait(ethdev->port, &state) == 0 && state.link_status;

	if (ethdev->traits.af_packet)
		up = af_packet_is_up(&ethdev->af_packet);
	ethdev->feigns_up &= !up;
	up |= ethdev->feigns_up;
	atomic_store(&ethdev->up, up);
	/* af_packet and memif only stop receiving, and count nothing. */
	if (ethdev->traits.is_virtual && !ethdev->traits.passes_mbufs &&
	    rte_mempool_empty(ethdev->pool))
		ethdev->found_pool_empty++;
	return (struct uroce_link_status){
		.up = up,
		.speed = state.link_speed != RTE_ETH_SPEED_NUM_UNKNOWN ? state.link_speed : 0,
	};
}

void ethdev_note_losses(struct ethdev *ethdev)
{
	struct rte_eth_stats stats;

	if (rte_eth_stats_get(ethdev->port, &stats) != 0)
		return;
	stats.imissed += af_packet_drops(&ethdev->af_packet);
	ethdev->missed = RTE_MAX(atomic_load(&ethdev->missed), stats.imissed);
	ethdev->no_buffer = RTE_MAX(atomic_load(&ethdev->no_buffer), stats.rx_nombuf);
}

static struct uroce_link_losses losses(struct uroce_link *link)
{
	struct ethdev *ethdev = container_of(link, struct ethdev, link);

	/* xstats may take long, and must delay no other group. Whoever has the lock notes these. */
	if (pthread_mutex_trylock(&ethdev->stats_lock) == 0) {
		ethdev_note_losses(ethdev);
		pthread_mutex_unlock(&ethdev->stats_lock);
	}
	return (struct uroce_link_losses){ethdev->missed,
					  ethdev->no_buffer + ethdev->found_pool_empty};
}

static void close_link(struct uroce_link *link)
{
	struct ethdev *ethdev = container_of(link, struct ethdev, link);

	if (ethdev->started) {
		rte_eth_dev_stop(ethdev->port);
		rte_eth_dev_close(ethdev->port);
	}
	for (unsigned int i = 0; i < link->queue_count && ethdev->queues[i] != NULL; i++)
		queue_destroy(ethdev->queues[i]);
	/* A ring port's frames may still lie with its peer. Then EAL's end frees the pool. */
	if (ethdev->pool != NULL && rte_mempool_full(ethdev->pool))
		rte_mempool_free(ethdev->pool);
	xstats_fini(ethdev);
	rte_free(ethdev->tx_locks);
	pthread_mutex_destroy(&ethdev->stats_lock);
	free(ethdev);
}

static int configure(struct ethdev *ethdev, const struct rte_eth_dev_info *info,
		     struct uroce_ethdev_config *config, char *message)
{
	struct traits *traits = &ethdev->traits;
	struct rte_eth_conf conf = {0};
	int error = 0;

	if (traits->af_packet)
		error = af_packet_attach(&ethdev->af_packet, info->if_index, traits->rx_queues,
					 &traits->mtu);
	if (error != 0)
		return fail(message, error, "can't find its interface: %s", strerror(-error));
	if (roce_mtu_for_link(traits->mtu) == 0)
		return fail(message, -EINVAL, "an MTU of %u is too small for RoCE", traits->mtu);
	if (!traits->is_virtual) {
		if (traits->mtu > info->max_mtu)
			return fail(message, -EINVAL, "its largest MTU is %u", info->max_mtu);
		conf.rxmode.mtu = traits->mtu;
	}
	if (traits->rx_queues > 1 && info->flow_type_rss_offloads != 0) {
		conf.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
		conf.rx_adv_conf.rss_conf.rss_hf =
			info->flow_type_rss_offloads & (RTE_ETH_RSS_IP | RTE_ETH_RSS_UDP);
	}
	error = rte_eth_dev_configure(ethdev->port, traits->rx_queues, traits->tx_queues, &conf);
	if (error == 0)
		error = rte_eth_dev_adjust_nb_rx_tx_desc(ethdev->port, &config->rx_descriptors,
							 &config->tx_descriptors);
	if (error != 0)
		return fail(message, error, "can't configure it: %s", strerror(-error));
	/* Virtual ports mostly carry what they refuse to be set to. */
	if (traits->is_virtual && traits->sets_mtu && traits->mtu != RTE_ETHER_MTU)
		rte_eth_dev_set_mtu(ethdev->port, traits->mtu);
	return 0;
}

static int create_pool(struct ethdev *ethdev, const struct uroce_ethdev_config *config,
		       char *message)
{
	const struct traits *traits = &ethdev->traits;
	unsigned int least = traits->mbufs_held + config->engines * LEAST_MBUFS_PER_ENGINE;
	unsigned int count =
		traits->mbufs_held + config->engines * MBUFS_PER_ENGINE + MBUFS_BESIDES;
	uint32_t room = RTE_PKTMBUF_HEADROOM + traits->frame_room;
	char name[RTE_MEMPOOL_NAMESIZE];

	if (config->mbufs != 0)
		count = config->mbufs;
	if (count < least)
		return fail(message, -EINVAL, "%u mbufs are too few: it needs %u", count, least);
	if (room > UINT16_MAX)
		return fail(message, -EINVAL, "frames of %u bytes don't fit an mbuf",
			    traits->frame_room);
	snprintf(name, sizeof(name), "uroce_%u_%" PRIx32, ethdev->port, (uint32_t)rte_rdtsc());
	ethdev->pool =
		rte_pktmbuf_pool_create(name, count, POOL_CACHE, 0, room, ethdev->link.numa_node);
	if (ethdev->pool == NULL)
		return fail(message, -ENOMEM,
			    "no memory for %u mbufs of %u bytes. Give EAL more, with -m", count,
			    room);
	return 0;
}

static int start(struct ethdev *ethdev, const struct uroce_ethdev_config *config, char *message)
{
	unsigned int node = ethdev->link.numa_node;
	int error = 0;

	for (uint16_t i = 0; i < ethdev->traits.rx_queues && error == 0; i++)
		error = rte_eth_rx_queue_setup(ethdev->port, i, config->rx_descriptors, node, NULL,
					       ethdev->pool);
	for (uint16_t i = 0; i < ethdev->traits.tx_queues && error == 0; i++)
		error = rte_eth_tx_queue_setup(ethdev->port, i, config->tx_descriptors, node, NULL);
	if (error != 0)
		return fail(message, error, "can't set its queues up: %s", strerror(-error));
	error = rte_eth_dev_start(ethdev->port);
	if (error != 0 && strcmp(ethdev->link.driver, "net_memif") == 0)
		return fail(message, -ENOTCONN,
			    "memif did not start. A client needs its server to run first");
	if (error != 0)
		return fail(message, error, "can't start it: %s", strerror(-error));
	ethdev->started = true;
	/* For groups, and for IPv6's neighbour discovery. Virtual ports take everything anyway. */
	if (!ethdev->traits.is_virtual)
		rte_eth_allmulticast_enable(ethdev->port);
	error = xstats_init(ethdev);
	return error == 0 ? 0
			  : fail(message, error, "can't list its statistics: %s", strerror(-error));
}

static int create_queues(struct ethdev *ethdev, char *message)
{
	ethdev->tx_locks = rte_calloc("uroce_tx_locks", ethdev->traits.tx_queues,
				      sizeof(struct tx_lock), RTE_CACHE_LINE_SIZE);
	for (unsigned int i = 0; i < ethdev->link.queue_count; i++) {
		ethdev->queues[i] = ethdev->tx_locks != NULL ? queue_create(ethdev, i) : NULL;
		if (ethdev->queues[i] == NULL)
			return fail(message, -ENOMEM,
				    "no memory for its queues. Give EAL more, with -m");
	}
	return 0;
}

/* A link that stays down is no error: it may come up later. */
static void await_link(struct ethdev *ethdev)
{
	unsigned int left_ms =
		ethdev->traits.is_virtual ? VIRTUAL_LINK_WAIT_MS : ADAPTER_LINK_WAIT_MS;

	while (!status(&ethdev->link).up && !ethdev->traits.awaits_peer && left_ms-- != 0)
		rte_delay_us_sleep(1000);
}

static void describe_link(struct ethdev *ethdev)
{
	const struct traits *traits = &ethdev->traits;
	struct uroce_link *link = &ethdev->link;
	struct rte_ether_addr mac = {0};
	unsigned int senders = RTE_MAX(link->queue_count / traits->rx_queues, 1U);

	if (!traits->any_mac)
		rte_eth_macaddr_get(ethdev->port, &mac);
	memcpy(link->mac, &mac, sizeof(link->mac));
	link->any_mac = traits->any_mac;
	link->flushes_cheaply = traits->is_in_memory;
	link->mtu = traits->mtu;
	/* The peer is taken to be like us: half of its ring is for answers to its own requests. */
	link->capacity = RTE_MAX(traits->ring_size / 2 / senders, 16U);
}

int uroce_ethdev_open(uint16_t port, const struct uroce_ethdev_config *wishes,
		      struct uroce_link **link, char message[UROCE_ETHDEV_ERROR_LENGTH])
{
	static const struct uroce_link_ops ops = {
		.status = status,
		.losses = losses,
		.close = close_link,
	};
	struct uroce_ethdev_config config = ethdev_with_defaults(wishes);
	struct rte_eth_dev_info info;
	struct ethdev *ethdev;
	int error = rte_eth_dev_info_get(port, &info);

	if (error != 0)
		return fail(message, error, "there is no such port");
	if (info.max_rx_queues == 0 || info.max_tx_queues == 0)
		return fail(message, -EINVAL, "it can't both send and receive");
	ethdev = calloc(1, sizeof(*ethdev) + config.engines * sizeof(struct uroce_link_queue *));
	if (ethdev == NULL)
		return fail(message, -ENOMEM, "out of memory");
	ethdev->port = port;
	ethdev->link = (struct uroce_link){
		.ops = &ops,
		.driver = info.driver_name,
		.numa_node = rte_eth_dev_socket_id(port),
		.queue_count = config.engines,
		.queues = ethdev->queues,
	};
	pthread_mutex_init(&ethdev->stats_lock, NULL);
	traits_find(&ethdev->traits, port, &info, &config);
	ethdev->feigns_up = config.up_before_peer && ethdev->traits.awaits_peer;
	error = configure(ethdev, &info, &config, message);
	if (error == 0)
		error = create_pool(ethdev, &config, message);
	if (error == 0)
		error = create_queues(ethdev, message);
	if (error == 0)
		error = start(ethdev, &config, message);
	if (error != 0) {
		close_link(&ethdev->link);
		return error;
	}
	describe_link(ethdev);
	await_link(ethdev);
	*link = &ethdev->link;
	return 0;
}
