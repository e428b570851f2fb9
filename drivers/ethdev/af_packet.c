/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Reads from an af_packet port's sockets what the PMD does not give: a descriptor to sleep on,
 * the link state, the kernel's drops, and the interface's MTU.
 */
#include <dirent.h>
#include <linux/filter.h>
#include <linux/if_packet.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "ethdev.h"

/* The PMD's sockets are bound to the interface, and have TPACKET_V2 rings. */
static bool is_pmd_socket(int descriptor, unsigned int if_index)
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

static int interface_ioctl(const struct af_packet *af_packet, unsigned long command,
			   struct ifreq *request)
{
	memcpy(request->ifr_name, af_packet->interface, sizeof(request->ifr_name));
	return ioctl(af_packet->sockets[0], command, request) == 0 ? 0 : -errno;
}

/*
 * The PMD keeps its sockets private, and has no receive interrupts through which ethdev would
 * return them. So this looks at each open descriptor. /proc lists them in rising order, which is
 * the order of the PMD's queues.
 */
static int find_sockets(struct af_packet *af_packet, unsigned int if_index, unsigned int queues)
{
	DIR *descriptors;

	if (queues > AF_PACKET_MAX_QUEUES)
		return -ENODEV;
	descriptors = opendir("/proc/thread-self/fd");
	if (descriptors == NULL)
		return -errno;
	while (af_packet->count < queues) {
		const struct dirent *entry = readdir(descriptors);
		int descriptor;

		if (entry == NULL)
			break;
		descriptor = (int)strtol(entry->d_name, NULL, 10);
		if (entry->d_name[0] != '.' && is_pmd_socket(descriptor, if_index))
			af_packet->sockets[af_packet->count++] = descriptor;
	}
	closedir(descriptors);
	return af_packet->count == queues ? 0 : -ENODEV;
}

int af_packet_attach(struct af_packet *af_packet, unsigned int if_index, unsigned int queues,
		     uint32_t *mtu)
{
	struct packet_mreq all_multicast = {.mr_ifindex = (int)if_index,
					    .mr_type = PACKET_MR_ALLMULTI};
	struct ifreq request;
	int error = find_sockets(af_packet, if_index, queues);

	if (error != 0)
		return error;
	if (if_indextoname(if_index, af_packet->interface) == NULL)
		return -ENODEV;
	af_packet->if_index = if_index;

	/* For multicast QPs and IPv6 neighbour discovery. The membership ends with the socket. */
	setsockopt(af_packet->sockets[0], SOL_PACKET, PACKET_ADD_MEMBERSHIP, &all_multicast,
		   sizeof(all_multicast));
	error = interface_ioctl(af_packet, SIOCGIFMTU, &request);
	if (error == 0)
		*mtu = RTE_MIN(*mtu, (uint32_t)request.ifr_mtu);
	return error;
}

int af_packet_add_mac(const struct af_packet *af_packet, const uint8_t mac[6])
{
	struct packet_mreq unicast = {.mr_ifindex = (int)af_packet->if_index,
				      .mr_type = PACKET_MR_UNICAST,
				      .mr_alen = RTE_ETHER_ADDR_LEN};

	memcpy(unicast.mr_address, mac, RTE_ETHER_ADDR_LEN);
	if (setsockopt(af_packet->sockets[0], SOL_PACKET, PACKET_ADD_MEMBERSHIP, &unicast,
		       sizeof(unicast)) != 0)
		return -errno;
	return 0;
}

int uroce_ethdev_filter(struct uroce_link *link, const struct sock_fprog *filter)
{
	const struct af_packet *af_packet = &container_of(link, struct ethdev, link)->af_packet;

	for (unsigned int i = 0; i < af_packet->count; i++) {
		int socket = af_packet->sockets[i];

		/* This option only saves work, so it may fail: the device drops others' frames. */
		setsockopt(socket, SOL_PACKET, PACKET_IGNORE_OUTGOING, &(int){1}, sizeof(int));
		if (setsockopt(socket, SOL_SOCKET, SO_ATTACH_FILTER, filter, sizeof(*filter)) != 0)
			return -errno;
	}
	return 0;
}

bool af_packet_is_up(const struct af_packet *af_packet)
{
	struct ifreq request;

	/*
	 * Clear the error that an interface leaves when it goes down, or it would end each sleep.
	 */
	for (unsigned int i = 0; i < af_packet->count; i++)
		getsockopt(af_packet->sockets[i], SOL_SOCKET, SO_ERROR, &(int){0},
			   &(socklen_t){sizeof(int)});
	return interface_ioctl(af_packet, SIOCGIFFLAGS, &request) == 0 &&
	       (request.ifr_flags & IFF_RUNNING);
}

uint64_t af_packet_drops(struct af_packet *af_packet)
{
	for (unsigned int i = 0; i < af_packet->count; i++) {
		struct tpacket_stats stats = {0};

		/* The kernel resets these counts with each read. */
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
