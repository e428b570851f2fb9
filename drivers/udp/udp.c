/* SPDX-License-Identifier: BSD-3-Clause */
/* Opens and closes the UDP link, and does its periodic work. */
#include "udp.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/cancel.h"
#include "base/mapping.h"
#include "link/error.h"
#include "steering.h"
#include "wire/mac.h"

/* A socket is charged about this much for a packet, besides the packet's bytes. */
#define PACKET_OVERHEAD_BYTES 768

static bool is_shared(const struct udp *udp)
{
	return udp->config.proc_slot != 0;
}

/* The interface is found by its index, since it may be renamed. */
static bool interface_is_running(const struct udp *udp)
{
	int socket = udp_queue_at(udp, 0)->rx.receivers[0].socket;
	struct ifreq request = {.ifr_ifindex = (int)udp->host.ifindex};

	return ioctl(socket, SIOCGIFNAME, &request) == 0 &&
	       ioctl(socket, SIOCGIFFLAGS, &request) == 0 && (request.ifr_flags & IFF_RUNNING);
}

static struct uroce_link_status udp_status(struct uroce_link *link)
{
	UNCANCELLABLE;
	struct udp *udp = container_of(link, struct udp, link);
	int saved_errno = errno;
	struct uroce_link_status status = {.up = interface_is_running(udp)};

	for (unsigned int i = 0; i < udp->host.addr_count; i++) {
		for (unsigned int queue = 0; queue < link->queue_count; queue++)
			udp->missed +=
				receiver_take_drops(&udp_queue_at(udp, queue)->rx.receivers[i]);
		if (is_shared(udp))
			share_check(udp, i);
	}
	pthread_mutex_lock(&udp->mutex);
	udp->missed += groups_sweep(udp, false);
	pthread_mutex_unlock(&udp->mutex);
	errno = saved_errno;
	return status;
}

static struct uroce_link_losses udp_losses(struct uroce_link *link)
{
	return (struct uroce_link_losses){.missed = container_of(link, struct udp, link)->missed};
}

static void free_queue(struct udp_queue *queue)
{
	for (unsigned int i = 0; i < UROCE_UDP_MAX_ADDRS; i++) {
		receiver_close(&queue->rx.receivers[i]);
		sender_close(&queue->tx.senders[i]);
	}
	if (queue->rx.epoll >= 0)
		close(queue->rx.epoll);
	munmap(queue, sizeof(*queue));
}

static void free_udp(struct udp *udp)
{
	if (udp->link.queue_count != 0)
		groups_sweep(udp, true);
	for (unsigned int i = 0; i < udp->link.queue_count; i++)
		free_queue(udp_queue_at(udp, i));
	for (unsigned int i = 0; i < udp->host.addr_count; i++)
		share_close(udp, i);
	free((void *)udp->link.queues);
	free(udp);
}

static void udp_leave(struct uroce_link_host_stack *stack)
{
	UNCANCELLABLE;
	struct udp *udp = container_of(stack, struct udp, stack);

	for (unsigned int i = 0; i < udp->host.addr_count; i++)
		share_leave(udp, i);
}

static void udp_close(struct uroce_link *link)
{
	struct udp *udp = container_of(link, struct udp, link);

	udp_leave(&udp->stack);
	free_udp(udp);
}

void uroce_udp_atfork_child(struct uroce_link *link)
{
	free_udp(container_of(link, struct udp, link));
}

static const struct uroce_link_ops link_ops = {
	.status = udp_status,
	.losses = udp_losses,
	.close = udp_close,
};

static const struct uroce_link_queue_ops queue_ops = {
	.receive = udp_receive,
	.release = udp_release,
	.reserve = udp_reserve,
	.cancel = udp_cancel,
	.flush = udp_flush,
	.descriptor = udp_descriptor,
};

/* A queue is a mapping, so that its buffers take memory only as far as they are used. */
static int add_queue(struct udp *udp)
{
	struct udp_queue *queue = mapping_create(sizeof(*queue), -1);

	if (queue == MAP_FAILED)
		return -errno;
	queue->base.ops = &queue_ops;
	queue->udp = udp;
	queue->rx.busiest = &queue->rx.receivers[0];
	udp_tx_init(&queue->tx);
	for (unsigned int i = 0; i < UROCE_UDP_MAX_ADDRS; i++) {
		queue->rx.receivers[i] = (struct receiver){-1, .addr = udp->host.addrs[i].addr};
		queue->tx.senders[i].socket = -1;
	}
	udp->link.queues[udp->link.queue_count++] = &queue->base;
	queue->rx.epoll = epoll_create1(EPOLL_CLOEXEC);
	return queue->rx.epoll >= 0 ? 0 : -errno;
}

/* The sockets are bound in the order of the queues, so an engine's number is its socket's index. */
static int bind_for_engines(struct udp *udp, unsigned int index)
{
	struct steering steering = {.slot_count = udp->link.queue_count};
	int error = port_check_free(udp, &udp->host.addrs[index].addr);

	for (unsigned int i = 0; i < udp->link.queue_count && error == 0; i++) {
		struct udp_rx *rx = &udp_queue_at(udp, i)->rx;

		steering.slots[i] = (struct steering_rule){i, i};
		error = receiver_open(&rx->receivers[index], udp, rx->epoll);
	}
	if (error != 0 || udp->link.queue_count == 1)
		return error;
	return steering_attach(udp_queue_at(udp, 0)->rx.receivers[index].socket, &steering);
}

static int open_addr(struct udp *udp, unsigned int index, char *error)
{
	const struct uroce_addr *addr = &udp->host.addrs[index].addr;
	int result = 0;

	for (unsigned int i = 0; i < udp->link.queue_count && result == 0; i++)
		result = sender_open(&udp_queue_at(udp, i)->tx.senders[index], udp, addr);
	if (result == 0)
		result = is_shared(udp) ? share_join(udp, index) : bind_for_engines(udp, index);
	if (result == -EADDRINUSE)
		return link_fail(
			error, result,
			"UDP port 4791 of %s is taken: by rxe, by another user or device of "
			"uroce, or by another program",
			ADDR_TEXT(addr));
	if (result == -EADDRNOTAVAIL)
		return link_fail(error, result, "%s is not an address of this host, or %s is down",
				 ADDR_TEXT(addr), udp->host.interface);
	if (result != 0)
		return link_fail(error, result, "can't open UDP port 4791 of %s: %s",
				 ADDR_TEXT(addr), mapping_explain(result));
	return 0;
}

static int open_queues(struct udp *udp, char *error)
{
	unsigned int count = RTE_MAX(udp->config.engines, 1U);
	int result = 0;

	udp->link.queues = (struct uroce_link_queue **)calloc(count, sizeof(void *));
	if (udp->link.queues == NULL)
		result = -ENOMEM;
	while (result == 0 && udp->link.queue_count < count)
		result = add_queue(udp);
	if (result != 0)
		return link_fail(error, result, "can't open the link: %s", mapping_explain(result));
	for (unsigned int i = 0; i < udp->host.addr_count && result == 0; i++)
		result = open_addr(udp, i, error);
	return result;
}

int uroce_udp_open(const struct uroce_udp_host *host, const struct uroce_udp_config *config,
		   struct uroce_link **link, char error[UROCE_LINK_ERROR_LENGTH])
{
	struct udp *udp;
	int result;

	if (host->addr_count == 0 || host->addr_count > UROCE_UDP_MAX_ADDRS ||
	    host->mtu > UROCE_UDP_MAX_MTU || config->proc_slot > UROCE_MAX_PROC_SLOT ||
	    config->engines > (config->proc_slot != 0 ? 1 : UROCE_MAX_PROC_SLOT))
		return link_fail(error, -EINVAL, "the link's configuration is not valid");
	udp = malloc(sizeof(*udp));
	if (udp == NULL)
		return link_fail(error, -ENOMEM, "can't open the link: %s", strerror(ENOMEM));
	*udp = (struct udp){
		.link = {.ops = &link_ops,
			 .driver = UROCE_UDP_DRIVER,
			 .mtu = host->mtu,
			 .numa_node = -1,
			 .may_drop = true,
			 .loops_multicast = true,
			 .host_stack = &udp->stack},
		.stack = {.count_member = groups_count_member,
			  .explain_silence = reports_explain_silence,
			  .leave = udp_leave},
		.host = *host,
		.config = *config,
		.mac = mac_or_default(0, &host->addrs[0].addr),
		.mutex = PTHREAD_MUTEX_INITIALIZER,
	};
	mac_store(udp->link.mac, udp->mac);
	for (unsigned int i = 0; i < host->addr_count; i++)
		udp->shares[i].file = -1;
	result = open_queues(udp, error);
	if (result != 0) {
		udp_close(&udp->link);
		return result;
	}
	/* A peer's socket is taken to be as large as ours. */
	udp->link.capacity = receiver_buffer_size(&udp_queue_at(udp, 0)->rx.receivers[0]) /
			     (host->mtu + PACKET_OVERHEAD_BYTES);
	*link = &udp->link;
	return 0;
}
