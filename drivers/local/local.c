/* SPDX-License-Identifier: BSD-3-Clause */
/* Opens and closes the link. */
#include "local.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/cancel.h"
#include "base/host.h"
#include "uroce_times.h"

#define SPEED_MBPS 100000
#define LEAVING_POLL_NS NS_PER_MS

/* Other processes may need the room. */
static void limit_pool(struct local *local)
{
	struct pool *pool = &local->pool;

	pool_update_limit(pool);
	if (pool->count <= pool->limit)
		return;
	channels_reclaim(local);
	pool_shrink(pool, pool->limit);
}

/* This is also how a process that never sleeps hears of another's end. */
static struct uroce_link_status status(struct uroce_link *link)
{
	struct local *local = local_of(link);

	atomic_fetch_add(&local->proc_slot->heartbeat, 1);
	proc_slot_mend(local);
	doorbell_take_events(local);
	proc_slots_patrol(local);
	channels_accept(local);
	channels_check(local);
	limit_pool(local);
	return (struct uroce_link_status){.up = true, .speed = SPEED_MBPS};
}

static struct uroce_link_losses losses(struct uroce_link *link)
{
	return (struct uroce_link_losses){0};
}

static uint32_t generation_of(struct uroce_link_procs *procs, unsigned int proc_slot)
{
	struct proc_table *table = container_of(procs, struct local, procs)->home->table;

	return proc_slot < PROC_SLOTS ? atomic_load(&table->proc_slots[proc_slot].generation) : 0;
}

static bool frame_balance(struct uroce_link_audit *audit, struct uroce_frame_balance *balance)
{
	return home_frame_balance(container_of(audit, struct local, audit)->home, balance);
}

void uroce_local_on_absent_peer(struct uroce_link *link, void (*handler)(uint32_t qpn))
{
	local_of(link)->on_absent_peer = handler;
}

void uroce_local_atfork_child(struct uroce_link *link)
{
	struct local *local = local_of(link);

	if (local->locks >= 0)
		close(local->locks);
	if (local->proc_slot_name >= 0)
		close(local->proc_slot_name);
	doorbell_close(local);
	pool_unmap(&local->pool);
	free(local);
}

/* Multicast frames that wait for room have completed, so they must still leave. */
static void deliver_staged(struct local *local)
{
	UNCANCELLABLE;
	uint64_t deadline = host_monotonic_ns() + LOCAL_EXIT_TIMEOUT_NS;
	struct channel *own = local->towards[0];

	while (local->queue.ops->flush(&local->queue).wait_ns != 0) {
		/* Nothing here will read our own frames any more. */
		own->reader.position = own->reader.head = own->writer.position;
		stream_release(&own->reader);
		proc_slots_patrol(local);
		channels_check(local);
		if (!channels_will_free_room(local) || host_monotonic_ns() > deadline)
			return;
		nanosleep(&(struct timespec){.tv_nsec = LEAVING_POLL_NS}, NULL);
	}
}

void uroce_local_leave(struct uroce_link *link)
{
	struct local *local = local_of(link);

	if (local->procs.proc_slot == 0 || local->pool.proc_slot == 0)
		return;
	if (local->staged_count != 0)
		deliver_staged(local);
	proc_slot_leave(local);
}

static void close_link(struct uroce_link *link)
{
	/* The device has closed, and its counters with it. */
	local_of(link)->queue.slab = NULL;
	uroce_local_leave(link);
	uroce_local_atfork_child(link);
}

static const struct uroce_link_ops link_ops = {status, losses, close_link};

static int join(struct local *local)
{
	int error;

	local->locks = home_open_locks(local->home);
	if (local->locks < 0)
		return local->locks;
	/* It never listens, so nothing can connect to it. */
	local->proc_slot_name = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (local->proc_slot_name < 0)
		return -errno;
	error = pool_map(&local->pool, local->home->frames);
	if (error == 0)
		error = proc_slot_take(local);
	if (error != 0)
		return error;
	channels_init(local);
	return 0;
}

int uroce_local_open(struct uroce_local_rundir *home, struct uroce_link **link)
{
	struct local *local = calloc(1, sizeof(*local));
	int error;

	if (local == NULL)
		return -ENOMEM;
	local->home = home;
	local->proc_slot_name = local->doorbell = local->common_doorbell = local->events = -1;
	local->queue.ops = &local_queue_ops;
	local->queues[0] = &local->queue;
	local->procs.generation_of = generation_of;
	local->listeners.find = claims_find_service;
	local->multicast.count_member = groups_count_member;
	local->audit.frame_balance = frame_balance;
	local->link = (struct uroce_link){
		.ops = &link_ops,
		.driver = "local",
		.mtu = UROCE_LOCAL_MTU,
		/* The rest of a stream is for responses. */
		.capacity = STREAM_BYTES / record_size(LONGEST_FRAME) * 3 / 4,
		.numa_node = -1,
		.queue_count = 1,
		.queues = local->queues,
		.any_addr = true,
		.loops_multicast = true,
		.queues_requests = true,
		.blocks_per_peer = true,
		.absent_peer_hint = UROCE_LOCAL_ABSENT_PEER_HINT,
		.procs = &local->procs,
		.listeners = &local->listeners,
		.multicast = &local->multicast,
		.audit = &local->audit,
	};
	memcpy(local->link.mac, UROCE_LOCAL_MAC, sizeof(local->link.mac));
	error = join(local);
	if (error != 0)
		close_link(&local->link);
	else
		*link = &local->link;
	return error;
}
