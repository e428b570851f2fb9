/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * DPDK's af_packet port gives no descriptor to sleep on, no link state, no count of what the
 * kernel dropped, and no word of its interface's MTU. Its sockets have them all.
 */
#include <linux/filter.h>
#include <linux/if_packet.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "ethdev.h"

/* DPDK opens its ports early, so their descriptors are low. */
#define DESCRIPTORS_TO_SEARCH 4096

static bool is_ring_on(int descriptor, unsigned int if_index)
{
	struct sockaddr_ll address = {0};
	socklen_t address_length = sizeof(address);
	int version = 0;
	socklen_t version_length = sizeof(version);

	return getsockname(descriptor, (struct sockaddr *)&address, &address_length) == 0 &&
	       address.sll_family == AF_PACKET && address.sll_ifindex == (int)if_index &&
	       getsockopt(descriptor, SOL_PACKET, PACKET_VERSION, &version, &version_length) == 0 &&
	       version == TPACKET_V2;
}

static int ask_interface(const struct af_packet *af_packet, unsigned long what,
			 struct ifreq *request)
{
	memcpy(request->ifr_name, af_packet->interface, sizeof(request->ifr_name));
	return ioctl(af_packet->sockets[0], what, request) == 0 ? 0 : -errno;
}

int af_packet_attach(struct af_packet *af_packet, unsigned int if_index, unsigned int queues,
		     uint32_t *mtu)
{
	struct ifreq request;
	int error;

	for (int fd = 0; fd < DESCRIPTORS_TO_SEARCH && af_packet->count < queues &&
			 af_packet->count < AF_PACKET_MAX_QUEUES;
	     fd++)
		if (is_ring_on(fd, if_index))
			af_packet->sockets[af_packet->count++] = fd;
	if (af_packet->count != queues || if_indextoname(if_index, af_packet->interface) == NULL)
		return -ENODEV;
	/* For groups, and for IPv6's neighbour discovery. It ends with the socket. */
	setsockopt(
		af_packet->sockets[0], SOL_PACKET, PACKET_ADD_MEMBERSHIP,
		&(struct packet_mreq){.mr_ifindex = (int)if_index, .mr_type = PACKET_MR_ALLMULTI},
		sizeof(struct packet_mreq));
	error = ask_interface(af_packet, SIOCGIFMTU, &request);
	if (error == 0)
		*mtu = RTE_MIN(*mtu, (uint32_t)request.ifr_mtu);
	return error;
}

int uroce_ethdev_filter(struct uroce_link *link, const struct sock_fprog *filter)
{
	const struct af_packet *af_packet = &container_of(link, struct ethdev, link)->af_packet;

	for (unsigned int i = 0; i < af_packet->count; i++) {
		int socket = af_packet->sockets[i];

		/* It only saves work: the device drops frames that are for others. */
		setsockopt(socket, SOL_PACKET, PACKET_IGNORE_OUTGOING, &(int){1}, sizeof(int));
		if (setsockopt(socket, SOL_SOCKET, SO_ATTACH_FILTER, filter, sizeof(*filter)) != 0)
			return -errno;
	}
	return 0;
}

bool af_packet_is_up(const struct af_packet *af_packet)
{
	struct ifreq request;

	/* An interface that went down leaves an error on the socket, which would end each sleep. */
	for (unsigned int i = 0; i < af_packet->count; i++)
		getsockopt(af_packet->sockets[i], SOL_SOCKET, SO_ERROR, &(int){0},
			   &(socklen_t){sizeof(int)});
	return ask_interface(af_packet, SIOCGIFFLAGS, &request) == 0 &&
	       (request.ifr_flags & IFF_RUNNING);
}

uint64_t af_packet_drops(struct af_packet *af_packet)
{
	for (unsigned int i = 0; i < af_packet->count; i++) {
		struct tpacket_stats stats = {0};

		/* Reading clears them. */
		getsockopt(af_packet->sockets[i], SOL_PACKET, PACKET_STATISTICS, &stats,
			   &(socklen_t){sizeof(stats)});
		af_packet->drops += stats.tp_drops;
	}
	return af_packet->drops;
}

bool af_packet_drain(const struct af_packet *af_packet, unsigned int queue)
{
	return send(af_packet->sockets[queue], NULL, 0, MSG_DONTWAIT) == 0;
}
