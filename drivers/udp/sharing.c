/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Lets a user's processes share port 4791 of an address, and has the kernel give each its own
 * packets. Nothing here waits for another process.
 *
 * The steering program needs each socket's index in the kernel's list, which no call tells. So a
 * process sends probes to the indices 0, 1, 2 and so on. The first to come back names its socket,
 * and goes into a table that the processes share. When a socket closes, the kernel moves the last
 * one into its place. The process that left clears that one's index in the table, or after a crash
 * the index lies past the end. Its process then probes again.
 */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "base/cancel.h"
#include "base/directory.h"
#include "base/file_lock.h"
#include "base/host.h"
#include "base/mapping.h"
#include "base/netdev.h"
#include "base/shared_chore.h"
#include "steering.h"
#include "udp.h"
#include "uroce_times.h"

#define SLOTS (UROCE_MAX_PROC_SLOT + 1)
/* Requests for a process's further ports go to any process, which passes them on. */
#define PORTS_PER_MEMBER 6
/* Each costs a system call. */
#define MEMBERS_PER_CHECK 8
#define BIND_RETRY_NS NS_PER_MS

/* A member holds the lock of byte `slot` of the table's file. */
struct member {
	_Atomic uint16_t is_present; /* bound; or dead, and not yet noticed */
	_Atomic uint16_t position;   /* the socket's index plus 1, or 0 if unknown */
	_Atomic uint16_t ports[PORTS_PER_MEMBER];
};

/* All zeros is a valid table. */
struct share_table {
	_Atomic uint64_t cookie;  /* shows that a probe is a member's */
	_Atomic uint32_t changes; /* rises after each change of a member */
	_Atomic uint32_t steered_changes;
	_Atomic uint32_t last_checked;
	_Atomic uint32_t checks;
	struct member members[SLOTS];
};

static struct receiver *receiver_of(const struct udp *udp, unsigned int index)
{
	return &udp_queue_at(udp, 0)->rx.receivers[index];
}

static void clear_member(struct share_table *table, unsigned int slot)
{
	struct member *member = &table->members[slot];

	member->position = 0;
	for (unsigned int i = 0; i < PORTS_PER_MEMBER; i++)
		member->ports[i] = 0;
	table->changes++;
	member->is_present = false;
}

static unsigned int count_members(const struct share_table *table)
{
	unsigned int count = 0;

	for (unsigned int slot = 1; slot < SLOTS; slot++)
		count += table->members[slot].is_present != 0;
	return count;
}

/* Clears the dead among the next members. All processes share one cursor, and so this work. */
static void check_members(const struct share *share, unsigned int own_slot, unsigned int alive)
{
	struct share_table *table = share->table;
	unsigned int slot = table->last_checked;

	for (unsigned int i = 0; i < UROCE_MAX_PROC_SLOT && alive != 0; i++) {
		slot = slot % UROCE_MAX_PROC_SLOT + 1;
		if (slot == own_slot || !table->members[slot].is_present)
			continue;
		if (file_lock_is_held(share->file, slot))
			alive--;
		else
			clear_member(table, slot);
	}
	table->last_checked = slot;
}

static void collect_rules(const struct share_table *table, struct steering *steering)
{
	steering->slot_count = 0;
	steering->port_count = 0;
	for (unsigned int slot = 1; slot < SLOTS; slot++) {
		const struct member *member = &table->members[slot];
		uint16_t position = member->position;

		if (position == 0)
			continue;
		steering->slots[steering->slot_count++] =
			(struct steering_rule){slot, position - 1};
		for (unsigned int i = 0; i < PORTS_PER_MEMBER; i++)
			if (member->ports[i] != 0 && steering->port_count < MAX_STEERED_PORTS)
				steering->ports[steering->port_count++] =
					(struct steering_rule){member->ports[i], position - 1};
	}
}

/*
 * Another process may attach an older program just after this one. It then stores its older count
 * too, so the next check of any process puts that right.
 */
static void update_steering(const struct udp *udp, unsigned int index)
{
	struct share_table *table = udp->shares[index].table;
	uint32_t changes = table->changes;
	struct steering *steering;

	if (changes == table->steered_changes)
		return;
	steering = malloc(sizeof(*steering));
	if (steering == NULL)
		return;
	collect_rules(table, steering);
	if (steering_attach(receiver_of(udp, index)->socket, steering) == 0)
		table->steered_changes = changes;
	free(steering);
}

static void set_position(struct udp *udp, unsigned int index, uint16_t position)
{
	struct share_table *table = udp->shares[index].table;

	for (unsigned int slot = 1; slot < SLOTS; slot++)
		if (table->members[slot].position == position)
			table->members[slot].position = 0;
	table->members[udp->config.proc_slot].position = position;
	table->changes++;
	update_steering(udp, index);
}

static void find_position(struct udp *udp, unsigned int index, unsigned int members)
{
	struct share *share = &udp->shares[index];
	union socket_address to =
		addr_to_socket(&udp->host.addrs[index].addr, ROCE_UDP_PORT, udp->host.ifindex);
	int sender = udp_queue_at(udp, 0)->tx.senders[index].socket;
	struct probe probe = {.cookie = share->table->cookie,
			      .slot = udp->config.proc_slot,
			      .round = ++share->probe_round};

	share->awaits_probe = members > 1;
	if (!share->awaits_probe)
		set_position(udp, index, 1);
	for (uint32_t i = 0; i < members && share->awaits_probe; i++) {
		probe.bth.psn = rte_cpu_to_be_32(i);
		/* With a probe missing, a later one could come back by the hash, and mislead. */
		if (sendto(sender, &probe, sizeof(probe), 0, &to.any, sizeof(to)) < 0)
			return;
	}
}

bool share_take_probe(struct udp *udp, const struct rx_batch *batch)
{
	const struct probe *probe = (const struct probe *)batch->bytes;
	struct share *share;
	int index;

	if (likely(batch->length < sizeof(*probe) || probe->bth.dest_qp != 0))
		return false;
	index = udp_find_addr(udp, &batch->path.destination);
	share = &udp->shares[RTE_MAX(index, 0)];
	if (index < 0 || share->table == NULL || probe->cookie != share->table->cookie)
		return false;
	if (share->awaits_probe && probe->slot == udp->config.proc_slot &&
	    probe->round == share->probe_round) {
		UNCANCELLABLE;

		share->awaits_probe = false;
		set_position(udp, index, rte_be_to_cpu_32(probe->bth.psn) + 1);
	}
	return true;
}

void shares_follow_moves(struct udp *udp)
{
	for (unsigned int index = 0; index < udp->host.addr_count; index++) {
		const struct share *share = &udp->shares[index];

		if (share->table != NULL && !share->awaits_probe &&
		    unlikely(share->table->members[udp->config.proc_slot].position == 0)) {
			UNCANCELLABLE;
			int saved_errno = errno;

			share_check(udp, index);
			errno = saved_errno;
		}
	}
}

void share_check(struct udp *udp, unsigned int index)
{
	struct share *share = &udp->shares[index];
	struct member *own = &share->table->members[udp->config.proc_slot];
	unsigned int members;

	if (receiver_of(udp, index)->socket < 0)
		return;
	if (shared_chore_is_due(&share->table->checks, &share->seen_checks))
		check_members(share, udp->config.proc_slot, MEMBERS_PER_CHECK);
	/* Another process may have taken this one for the slot's last, which was dead. */
	own->is_present = true;
	members = count_members(share->table);
	update_steering(udp, index);
	if (own->position == 0 || own->position > members)
		find_position(udp, index, members);
}

/* The same address in another network namespace has sockets of its own, and so its own table. */
static int open_table(struct udp *udp, unsigned int index)
{
	struct share *share = &udp->shares[index];
	char name[sizeof("udp--") + 20 + UROCE_ADDR_STRLEN];
	uint64_t cookie = 0;
	void *table;
	int error;

	snprintf(name, sizeof(name), "udp-%" PRIu64 "-%s",
		 netdev_namespace(udp_queue_at(udp, 0)->tx.senders[index].socket),
		 ADDR_TEXT(&udp->host.addrs[index].addr));
	share->file = directory_open_file(udp->config.directory, name);
	if (share->file < 0)
		return share->file;
	error = mapping_reserve(share->file, 0, sizeof(*share->table));
	if (error != 0)
		return error;
	table = mapping_create(sizeof(*share->table), share->file);
	if (table == MAP_FAILED)
		return -errno;
	share->table = table;
	atomic_compare_exchange_strong(&share->table->cookie, &cookie,
				       (uint64_t)arc4random() << 32 | arc4random() | 1);
	return 0;
}

/* The first member makes sure that no other device of this user's has the port. */
static int try_join(struct udp *udp, unsigned int index)
{
	const struct share *share = &udp->shares[index];
	unsigned int slot = udp->config.proc_slot;
	int error = file_lock_try(share->file, slot);

	if (error != 0)
		return error == -EAGAIN ? -EADDRINUSE : error;
	clear_member(share->table, slot);
	check_members(share, slot, SLOTS);
	if (count_members(share->table) == 0)
		error = port_check_free(udp, &udp->host.addrs[index].addr);
	if (error == 0)
		error = receiver_open(receiver_of(udp, index), udp, udp_queue_at(udp, 0)->rx.epoll);
	/* Not sooner: two that wait for a taken port would take each other for its holder. */
	share->table->members[slot].is_present = error == 0;
	return error;
}

int share_join(struct udp *udp, unsigned int index)
{
	uint64_t deadline = host_monotonic_ns() + UDP_BIND_WAIT_NS;
	int error = open_table(udp, index);

	if (error != 0)
		return error;
	/* A member that is starting or ending may hold the port or the slot's lock for a moment. */
	while ((error = try_join(udp, index)) == -EADDRINUSE && host_monotonic_ns() < deadline)
		nanosleep(&(struct timespec){.tv_nsec = BIND_RETRY_NS}, NULL);
	if (error == 0)
		share_check(udp, index);
	return error;
}

void share_leave(struct udp *udp, unsigned int index)
{
	struct share_table *table = udp->shares[index].table;
	unsigned int members;

	if (table == NULL || receiver_of(udp, index)->socket < 0)
		return;
	receiver_close(receiver_of(udp, index));
	clear_member(table, udp->config.proc_slot);
	members = count_members(table);
	for (unsigned int slot = 1; slot < SLOTS; slot++)
		if (table->members[slot].position > members)
			table->members[slot].position = 0;
}

void share_close(struct udp *udp, unsigned int index)
{
	struct share *share = &udp->shares[index];

	if (share->table != NULL)
		munmap(share->table, sizeof(*share->table));
	if (share->file >= 0)
		close(share->file);
}

void uroce_udp_set_listener(struct uroce_link *link, uint16_t port, bool listens)
{
	UNCANCELLABLE;
	struct udp *udp = container_of(link, struct udp, link);

	for (unsigned int index = 0; index < udp->host.addr_count; index++) {
		struct share_table *table = udp->shares[index].table;
		_Atomic uint16_t *ports = table->members[udp->config.proc_slot].ports;
		unsigned int i = 0;

		while (i < PORTS_PER_MEMBER && ports[i] != (listens ? 0 : port))
			i++;
		if (i == PORTS_PER_MEMBER)
			continue;
		ports[i] = listens ? port : 0;
		table->changes++;
		update_steering(udp, index);
	}
}
