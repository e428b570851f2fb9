/* SPDX-License-Identifier: BSD-3-Clause */
/* Keeps a socket for each multicast group. The first queue reads them all. */
#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>

#include "base/cancel.h"
#include "udp.h"

static struct group *find_group(const struct udp *udp, const struct uroce_addr *addr)
{
	struct group *group;

	LIST_FOREACH (group, &udp->groups, link)
		if (uroce_addr_equal(&group->receiver.addr, addr))
			return group;
	return NULL;
}

static int join(const struct udp *udp, const struct receiver *receiver)
{
	union socket_address address = addr_to_socket(&receiver->addr, 0, 0);
	struct group_req request = {.gr_interface = udp->host.ifindex};

	memcpy(&request.gr_group, &address, sizeof(address));
	if (setsockopt(receiver->socket, addr_is_ipv4(&receiver->addr) ? SOL_IP : SOL_IPV6,
		       MCAST_JOIN_GROUP, &request, sizeof(request)) != 0)
		return -errno;
	return 0;
}

static int add_group(struct udp *udp, const struct uroce_addr *addr)
{
	struct group *group = calloc(1, sizeof(*group));
	int error;

	if (group == NULL)
		return -ENOMEM;
	group->receiver.addr = *addr;
	error = receiver_open(&group->receiver, udp, udp_queue_at(udp, 0)->rx.epoll);
	if (error != 0) {
		free(group);
		return error;
	}
	/* The first queue may have seen the socket by now, so only groups_sweep may close it. */
	LIST_INSERT_HEAD(&udp->groups, group, link);
	udp->group_count++;
	error = join(udp, &group->receiver);
	group->members = error == 0;
	return error;
}

int groups_count_member(struct uroce_link_host_stack *stack, const struct uroce_addr *addr,
			int change)
{
	UNCANCELLABLE;
	struct udp *udp = container_of(stack, struct udp, stack);
	struct group *group;
	int error = 0;

	pthread_mutex_lock(&udp->mutex);
	group = find_group(udp, addr);
	/* A group without members is about to be closed, and may never have been joined. */
	if (group != NULL && group->members != 0)
		group->members += change;
	else
		error = add_group(udp, addr);
	pthread_mutex_unlock(&udp->mutex);
	return error;
}

uint64_t groups_sweep(struct udp *udp, bool all)
{
	struct udp_rx *rx = &udp_queue_at(udp, 0)->rx;
	uint64_t drops = 0;

	for (struct group *group = LIST_FIRST(&udp->groups), *next; group != NULL; group = next) {
		next = LIST_NEXT(group, link);
		drops += receiver_take_drops(&group->receiver);
		if (group->members != 0 && !all)
			continue;
		if (rx->busiest == &group->receiver)
			rx->busiest = &rx->receivers[0];
		/* A child that has yet to exec would keep the socket in the set. */
		if (!all)
			epoll_ctl(rx->epoll, EPOLL_CTL_DEL, group->receiver.socket, NULL);
		receiver_close(&group->receiver);
		LIST_REMOVE(group, link);
		udp->group_count--;
		free(group);
	}
	return drops;
}
