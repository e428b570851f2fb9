/* SPDX-License-Identifier: BSD-3-Clause */
/* Opens and closes the link. */
#include "local.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#define SPEED_MBPS 100000

/* This is also how a process that never sleeps hears of another's end. */
static struct uroce_link_status status(struct uroce_link *link)
{
	seat_mend(local_of(link));
	channels_attend(local_of(link));
	return (struct uroce_link_status){.up = true, .speed = SPEED_MBPS};
}

static struct uroce_link_losses losses(struct uroce_link *link)
{
	return (struct uroce_link_losses){0};
}

static uint32_t tenancy_of(struct uroce_sharing *sharing, unsigned int seat)
{
	struct seat_table *table = container_of(sharing, struct local, sharing)->home->table;

	return seat < SEATS ? atomic_load(&table->seats[seat].tenancy) : 0;
}

void uroce_local_on_trouble(struct uroce_link *link, void (*troubled)(int error))
{
	local_of(link)->troubled = troubled;
}

void uroce_local_disown(struct uroce_link *link)
{
	struct local *local = local_of(link);
	const int descriptors[] = {local->events, local->listener, local->locks};

	channels_close(local);
	for (size_t i = 0; i < RTE_DIM(descriptors); i++)
		if (descriptors[i] >= 0)
			close(descriptors[i]);
	free(local);
}

void uroce_local_leave(struct uroce_link *link)
{
	seat_leave(local_of(link));
}

static void close_link(struct uroce_link *link)
{
	uroce_local_leave(link);
	uroce_local_disown(link);
}

static const struct uroce_link_ops link_ops = {status, losses, close_link};
static const struct uroce_sharing_ops sharing_ops = {tenancy_of, claims_find_service,
						     groups_count_member};

static int open_descriptors(struct local *local)
{
	local->locks = home_open_locks(local->home);
	local->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	local->events = epoll_create1(EPOLL_CLOEXEC);
	if (local->locks < 0)
		return local->locks;
	if (local->listener < 0 || local->events < 0 ||
	    epoll_ctl(local->events, EPOLL_CTL_ADD, local->listener,
		      &(struct epoll_event){.events = EPOLLIN | EPOLLET}) != 0)
		return -errno;
	return 0;
}

int uroce_local_open(struct uroce_local_home *home, struct uroce_link **link)
{
	struct local *local = calloc(1, sizeof(*local));
	int error;

	if (local == NULL)
		return -ENOMEM;
	local->home = home;
	local->queue.ops = &local_queue_ops;
	local->queues[0] = &local->queue;
	local->sharing.ops = &sharing_ops;
	local->link = (struct uroce_link){
		.ops = &link_ops,
		.driver = "local",
		.mtu = UROCE_LOCAL_MTU,
		/* The rest of a ring is for responses. */
		.capacity = RING_BYTES / record_size(LONGEST_FRAME) * 3 / 4,
		.numa_node = -1,
		.queue_count = 1,
		.queues = local->queues,
		.sharing = &local->sharing,
	};
	memcpy(local->link.mac, UROCE_LOCAL_MAC, sizeof(local->link.mac));
	error = open_descriptors(local) ?: seat_take(local) ?: channel_open_own(local);
	if (error != 0)
		close_link(&local->link);
	else
		*link = &local->link;
	return error;
}
