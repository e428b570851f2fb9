/* SPDX-License-Identifier: BSD-3-Clause */
/* Opens and closes the local link, and does its periodic work. */
#include "local.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/cancel.h"
#include "base/host.h"
#include "base/mapping.h"
#include "base/procfs.h"
#include "base/shared_chore.h"
#include "link/error.h"
#include "uroce_times.h"

#define SPEED_MBPS 100000
#define EXIT_POLL_NS NS_PER_MS
/* Requests may fill three quarters of a stream. The rest is for responses. */
#define CAPACITY (STREAM_BYTES / record_size(MAX_FRAME_LENGTH) * 3 / 4)

/* Gives back the blocks that no stream needs, and those beyond the limit, which others may need. */
static void shrink_pool(struct local *local)
{
	struct pool *pool = &local->pool;

	pool_update_limit(pool);
	if (pool->count > pool->limit)
		channels_reclaim(local);
	/* A process always keeps one block, so it can still send when the disk has filled up. */
	pool_shrink(pool, RTE_MAX(RTE_MIN(pool->blocks_needed, pool->limit), 1U));
	/* Giving a block back costs time for each process, so a short lull must not do that. */
	pool->blocks_needed = pool->used_units != 0 ? pool->blocks_needed * 7 / 8 : 0;
}

/* The periodic work. A process that never sleeps learns of its peers' exits only here. */
static struct uroce_link_status local_status(struct uroce_link *link)
{
	struct local *local = local_of(link);

	atomic_fetch_add(&local->own_entry->heartbeat, 1);
	proc_slot_repair(local);
	doorbell_poll_events(local);
	if (shared_chore_is_due(&local->rundir->table->scans, &local->seen_scans) ||
	    local->has_old_frames)
		proc_slots_scan(local);
	channels_accept(local);
	channels_check(local);
	shrink_pool(local);
	event_fifos_age(local);
	if (local->port_role == PORT_USER)
		return via_status(local);
	if (local->uplink.link != NULL)
		return uplink_status(local);
	return (struct uroce_link_status){.up = true, .speed = SPEED_MBPS};
}

static struct uroce_link_losses local_losses(struct uroce_link *link)
{
	struct local *local = local_of(link);

	if (local->port_role != PORT_NONE)
		return shared_port_losses(local);
	if (local->uplink.link != NULL)
		return local->uplink.link->ops->losses(local->uplink.link);
	return (struct uroce_link_losses){0};
}

static uint32_t local_generation_of(struct uroce_link_procs *procs, unsigned int slot)
{
	struct proc_table *table = container_of(procs, struct local, procs)->rundir->table;

	return slot < PROC_SLOTS ? atomic_load(&table->slots[slot].generation) : 0;
}

static bool local_frame_balance(struct uroce_link_audit *audit, struct uroce_frame_balance *balance)
{
	return audit_frame_balance(container_of(audit, struct local, audit)->rundir, balance);
}

void uroce_local_on_absent_peer(struct uroce_link *link, void (*handler)(uint32_t qpn))
{
	local_of(link)->on_absent_peer = handler;
}

/* Frees what is private to the process, and changes nothing in shared memory. */
static void free_local(struct local *local)
{
	if (local->locks >= 0)
		close(local->locks);
	if (local->name_socket >= 0)
		close(local->name_socket);
	doorbell_close(local);
	event_fifos_close(local);
	pool_unmap(&local->pool);
	procfs_put();
	free(local);
}

void uroce_local_atfork_child(struct uroce_link *link)
{
	free_local(local_of(link));
}

/* The sends of staged multicast frames have completed, so the frames must still be delivered. */
static void deliver_before_exit(struct local *local)
{
	UNCANCELLABLE;
	uint64_t deadline = host_monotonic_ns() + LOCAL_EXIT_TIMEOUT_NS;
	struct channel *own = local->tx_channels[0];

	while (local->queue.ops->flush(&local->queue).wait_ns != 0) {
		/* This process will never read the frames that it has sent to itself. */
		own->reader.head = own->writer.position;
		own->reader.position = own->writer.position;
		stream_release(&own->reader);
		proc_slots_scan(local);
		channels_check(local);
		if (!channels_will_free_room(local) || host_monotonic_ns() > deadline)
			return;
		nanosleep(&(struct timespec){.tv_nsec = EXIT_POLL_NS}, NULL);
	}
}

void uroce_local_leave(struct uroce_link *link)
{
	struct local *local = local_of(link);

	/* A process whose uroce_local_open failed early has nothing in shared memory. */
	if (own_slot(local) == 0 || local->pool.slot == 0)
		return;
	if (local->staged_count != 0)
		deliver_before_exit(local);
	if (local->uplink.link != NULL)
		uplink_leave(local);
	proc_slot_leave(local);
}

static void local_close(struct uroce_link *link)
{
	struct uroce_link *uplink = local_of(link)->uplink.link;

	/* The device has closed, and its counters with it. */
	local_of(link)->queue.slab = NULL;
	if (uplink != NULL)
		local_of(link)->uplink.queue->slab = NULL;
	uroce_local_leave(link);
	if (uplink != NULL && local_of(link)->uplink.index == 0)
		uplink->ops->close(uplink);
	free_local(local_of(link));
}

static const struct uroce_link_ops link_ops = {
	.status = local_status,
	.losses = local_losses,
	.close = local_close,
};

static int join_device(struct local *local)
{
	int error;

	local->locks = rundir_open_locks(local->rundir);
	if (local->locks < 0)
		return local->locks;
	/* The socket never listens, so nothing can connect to it. */
	local->name_socket = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (local->name_socket < 0)
		return -errno;
	error = pool_map(&local->pool, local->rundir->frames);
	if (error == 0)
		error = proc_slot_acquire(local);
	if (error != 0)
		return error;
	channels_init(local);
	return 0;
}

static void describe_link(struct local *local)
{
	local->queue.ops = &local_queue_ops;
	local->queues[0] = &local->queue;
	local->procs.generation_of = local_generation_of;
	local->listeners.find = bindings_find_listener;
	local->multicast.count_member = mcast_count_member;
	local->audit.frame_balance = local_frame_balance;
	lossless_init(local);
	shm_init(local);
	wakeups_init(local);
	local_xrc_init(local);
	local->link = (struct uroce_link){
		.ops = &link_ops,
		.driver = "local",
		.mac = UROCE_LOCAL_MAC,
		.mtu = UROCE_LOCAL_MTU,
		.capacity = CAPACITY,
		.numa_node = -1,
		.queue_count = 1,
		.queues = local->queues,
		.any_addr = true,
		.loops_multicast = true,
		.queues_requests = true,
		.absent_peer_hint = UROCE_LOCAL_ABSENT_PEER_HINT,
		.procs = &local->procs,
		.listeners = &local->listeners,
		.multicast = &local->multicast,
		.audit = &local->audit,
		.lossless = &local->lossless,
		.shm = &local->shm,
		.wakeups = &local->wakeups,
		.xrc = &local->xrc,
	};
}

static int fail_open(char *error, int code)
{
	return link_fail(error, code, "can't join the local device: %s",
			 code == -EUSERS ? "it has all the processes that it can take"
					 : mapping_explain(code));
}

int uroce_local_open(struct uroce_local_rundir *rundir, struct uroce_link **link,
		     char error[UROCE_LINK_ERROR_LENGTH])
{
	struct local *local = calloc(1, sizeof(*local));
	int result;

	if (local == NULL)
		return fail_open(error, -ENOMEM);
	local->rundir = rundir;
	local->name_socket = -1;
	local->doorbell = -1;
	local->common_doorbell = -1;
	local->epoll = -1;
	describe_link(local);
	/* For process.c, also after a chroot. */
	procfs_get();
	result = join_device(local);
	if (result != 0) {
		local_close(&local->link);
		return fail_open(error, result);
	}
	*link = &local->link;
	return 0;
}
