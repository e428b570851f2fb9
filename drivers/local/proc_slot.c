/* SPDX-License-Identifier: BSD-3-Clause */
/* Acquires and leaves a process slot, and cleans up the slots of dead processes. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "local.h"

/* Each slot in use costs a system call. */
#define SLOTS_PER_SCAN 8
#define MAX_FIRST_GENERATION (1U << 20)

static struct proc_slot *entry_of(const struct local *local, unsigned int slot)
{
	return &local->rundir->table->slots[slot];
}

/* Succeeds only for another slot than ours, and only if no live process has it. */
static bool try_lock_slot(struct local *local, unsigned int slot)
{
	return slot != own_slot(local) && file_lock_try(local->locks, PROC_SLOT_LOCK(slot)) == 0;
}

static void unlock_slot(struct local *local, unsigned int slot)
{
	file_lock_release(local->locks, PROC_SLOT_LOCK(slot));
}

/* Moves a stream's tail to its head. The caller holds the lock of slot `to`. */
static void discard_frames(struct local *local, unsigned int from, unsigned int to)
{
	struct stream_positions *positions = local->pool.file->positions;

	atomic_store(&positions[to].tails[from], atomic_load(&positions[from].heads[to].position));
}

static bool has_unread_frames(const struct local *local, unsigned int from, unsigned int to)
{
	struct stream_positions *positions = local->pool.file->positions;

	return tail_position(&positions[to].tails[from]) !=
	       atomic_load(&positions[from].heads[to].position);
}

bool proc_slot_finish_stream(struct local *local, unsigned int from, unsigned int to)
{
	if (has_unread_frames(local, from, to)) {
		if (from != to && !try_lock_slot(local, to))
			return false;
		discard_frames(local, from, to);
		if (from != to)
			unlock_slot(local, to);
	}
	atomic_fetch_and(&entry_of(local, to)->senders[slot_word(from)], ~slot_bit(from));
	return true;
}

/* Whether no frame of a previous process in `slot` still waits in the stream to `to`. */
static bool old_frames_are_read(struct local *local, unsigned int slot, unsigned int to)
{
	const struct stream_writer *writer = &local->channels[to].writer;

	if (slot != own_slot(local))
		return proc_slot_finish_stream(local, slot, to);
	/* stream_extend gives us a segment only after the old frames are read. */
	if (writer->units != 0)
		return true;
	if (local->tx_channels[to] == NULL)
		return proc_slot_finish_stream(local, slot, to);
	return tail_position(writer->tail) == writer->position;
}

/*
 * Frees the blocks of the previous processes in `slot`, whose lock the caller holds. Returns false,
 * and frees nothing, while some of their frames are unread.
 */
static bool release_old_blocks(struct local *local, unsigned int slot)
{
	bool all_read = true;

	for (unsigned int to = 1; to < PROC_SLOTS; to++)
		if (slot_has_sender(entry_of(local, to), slot) &&
		    !old_frames_are_read(local, slot, to))
			all_read = false;
	if (all_read)
		pool_release_abandoned(&local->pool, slot);
	return all_read;
}

static void remove_files_and_groups(struct local *local, unsigned int slot)
{
	struct proc_slot *entry = entry_of(local, slot);

	doorbell_remove(local, slot);
	event_fifos_remove(local, slot);
	shm_remove(local, slot);
	mcast_remove_slot(local->rundir->table, slot);
	atomic_store(&entry->reader, READER_AWAKE);
	atomic_store(&entry->observers, 0);
}

bool proc_slot_clean_up(struct local *local, unsigned int slot)
{
	_Atomic uint32_t *state = &entry_of(local, slot)->state;

	if (!try_lock_slot(local, slot))
		return false;
	if (atomic_load(state) != PROC_SLOT_EMPTY) {
		atomic_store(state, PROC_SLOT_STALE);
		remove_files_and_groups(local, slot);
		if (release_old_blocks(local, slot))
			atomic_store(state, PROC_SLOT_EMPTY);
	}
	unlock_slot(local, slot);
	return true;
}

static void clean_up_all_slots(struct local *local)
{
	for (unsigned int slot = 1; slot < PROC_SLOTS; slot++)
		if (atomic_load(&entry_of(local, slot)->state) != PROC_SLOT_EMPTY)
			proc_slot_clean_up(local, slot);
}

void proc_slots_scan(struct local *local)
{
	_Atomic uint32_t *cursor = &local->rundir->table->last_scanned;
	unsigned int slot = atomic_load(cursor);
	unsigned int checked = 0;

	for (unsigned int i = 0; i < UROCE_MAX_PROC_SLOT && checked < SLOTS_PER_SCAN; i++) {
		uint32_t state;

		slot = slot % UROCE_MAX_PROC_SLOT + 1;
		state = atomic_load(&entry_of(local, slot)->state);
		if (state == PROC_SLOT_EMPTY || slot == own_slot(local))
			continue;
		/* Processes often die together, so a newly found death does not count. */
		if (!proc_slot_clean_up(local, slot) || state != PROC_SLOT_RUNNING)
			checked++;
	}
	atomic_store(cursor, slot);
	if (local->has_old_frames && release_old_blocks(local, own_slot(local)))
		local->has_old_frames = false;
}

/*
 * Binds the slot's abstract socket name. Returns false if a process of another device has it. Such
 * a name belongs to the network namespace, whatever the user or the runtime directory.
 */
static bool bind_slot_name(struct local *local, unsigned int slot)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	int length = snprintf(address.sun_path + 1, sizeof(address.sun_path) - 1, SLOT_SOCKET_NAME,
			      slot);

	return bind(local->name_socket, (struct sockaddr *)&address,
		    offsetof(struct sockaddr_un, sun_path) + 1 + length) == 0 ||
	       errno != EADDRINUSE;
}

/*
 * Slots are used in rotation, so that a frame for a dead process seldom reaches a new process. A
 * new device starts at a random slot, so that two devices that can't see each other's socket names
 * seldom have the same QPNs.
 */
static int lock_free_slot(struct local *local, bool avoid_other_devices)
{
	uint32_t last = atomic_load(&local->rundir->table->last_acquired);

	if (last == 0)
		last = arc4random_uniform(UROCE_MAX_PROC_SLOT);
	for (unsigned int i = 0; i < UROCE_MAX_PROC_SLOT; i++) {
		unsigned int slot = (last + i) % UROCE_MAX_PROC_SLOT + 1;
		int error = file_lock_try(local->locks, PROC_SLOT_LOCK(slot));

		if (error == -EAGAIN)
			continue;
		if (error != 0)
			return error;
		if (avoid_other_devices && !bind_slot_name(local, slot)) {
			unlock_slot(local, slot);
			continue;
		}
		atomic_store(&local->rundir->table->last_acquired, slot);
		local->procs.proc_slot = slot;
		return 0;
	}
	return -EUSERS;
}

/* Discards what was sent to the slot's previous process, and records `first_balance`. */
static void start_streams(struct local *local)
{
	const struct stream_positions *positions = &local->pool.file->positions[own_slot(local)];
	uint32_t balance = 0;

	for (unsigned int slot = 1; slot < PROC_SLOTS; slot++) {
		if (slot_has_sender(local->own_entry, slot))
			discard_frames(local, slot, own_slot(local));
		balance += position_frames(positions->tails[slot]);
		balance -= position_frames(positions->heads[slot].position);
	}
	atomic_store(&local->own_entry->first_balance, balance);
}

/* The generation chooses a process's first QPN, so a slot's first is random. It is never 0. */
static uint32_t next_generation(uint32_t last)
{
	if (last == 0 || last == UINT32_MAX)
		return 1 + arc4random_uniform(MAX_FIRST_GENERATION);
	return last + 1;
}

int proc_slot_acquire(struct local *local)
{
	int error = lock_free_slot(local, true);
	unsigned int slot;

	/* Other devices must not lower the number of processes that this device can have. */
	if (error == -EUSERS)
		error = lock_free_slot(local, false);
	if (error != 0)
		return error;
	slot = own_slot(local);
	local->own_entry = entry_of(local, slot);
	local->own_receives = &local->rundir->table->receives[slot].count;
	error = pool_prepare(&local->pool, slot);
	if (error != 0)
		return error;

	atomic_store(&local->own_entry->state, PROC_SLOT_STALE);
	remove_files_and_groups(local, slot);
	clean_up_all_slots(local);
	local->has_old_frames = !release_old_blocks(local, slot);

	/* A process always keeps one block, so it can still send when the disk has filled up. */
	pool_update_limit(&local->pool);
	error = pool_take_block(&local->pool);
	if (error == 0)
		error = doorbell_open(local);
	if (error != 0)
		return error;

	start_streams(local);
	local->own_entry->process = process_own_id();
	local->procs.generation = next_generation(atomic_load(&local->own_entry->generation));
	proc_slot_repair(local);
	return file_lock_try(local->locks, PROC_SLOT_ALIVE_LOCK(slot));
}

/* Each store would take the cache line from the senders, so it is made only where needed. */
void proc_slot_repair(struct local *local)
{
	struct proc_slot *entry = local->own_entry;

	if (atomic_load(&entry->generation) != local->procs.generation)
		atomic_store(&entry->generation, local->procs.generation);
	if (atomic_load(&entry->state) != PROC_SLOT_RUNNING)
		atomic_store(&entry->state, PROC_SLOT_RUNNING);
}

/* Nobody cleans up after the last process, so each process frees what it can. */
void proc_slot_leave(struct local *local)
{
	remove_files_and_groups(local, own_slot(local));
	clean_up_all_slots(local);
	for (unsigned int slot = 1; slot < PROC_SLOTS; slot++) {
		struct channel *channel = &local->channels[slot];

		if (channel->writer.units == 0)
			continue;
		if (try_lock_slot(local, slot)) {
			discard_frames(local, own_slot(local), slot);
			unlock_slot(local, slot);
		}
		stream_reclaim(&channel->writer, &local->pool);
	}
	pool_shrink(&local->pool, 0);
}
