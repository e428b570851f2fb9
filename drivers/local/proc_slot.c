/* SPDX-License-Identifier: BSD-3-Clause */
/* Taking a seat, and clearing up after dead tenants. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "local.h"

/* Each takes a system call. */
#define LIVING_PROC_SLOTS_IN_A_PATROL 8
#define FIRST_TENANCIES (1U << 20)

static struct proc_slot *proc_slot_at(const struct local *local, unsigned int proc_slot)
{
	return &local->home->table->proc_slots[proc_slot];
}

static bool try_lock(struct local *local, unsigned int proc_slot)
{
	return proc_slot != local->procs.proc_slot &&
	       file_lock_set(local->locks, F_WRLCK, PROC_SLOT_LOCK(proc_slot), 1) == 0;
}

static void unlock(struct local *local, unsigned int proc_slot)
{
	file_lock_set(local->locks, F_UNLCK, PROC_SLOT_LOCK(proc_slot), 1);
}

/* For the holder of the lock of `to`. */
static void discard_frames(struct local *local, unsigned int from, unsigned int to)
{
	struct stream_ends *ends = local->pool.file->ends;

	atomic_store(&ends[to].tails[from], atomic_load(&ends[from].heads[to].position));
}

bool proc_slot_finish_stream(struct local *local, unsigned int from, unsigned int to)
{
	struct stream_ends *ends = local->pool.file->ends;

	if (atomic_load(&ends[to].tails[from]) != atomic_load(&ends[from].heads[to].position)) {
		if (from != to && !try_lock(local, to))
			return false;
		discard_frames(local, from, to);
		if (from != to)
			unlock(local, to);
	}
	atomic_fetch_and(&proc_slot_at(local, to)->senders[from / 64], ~proc_slot_bit(from));
	return true;
}

/* For the holder of the seat's lock. A dead tenant's blocks stay until its frames are read. */
static bool release_leftovers(struct local *local, unsigned int proc_slot)
{
	bool is_read_out = true;

	for (unsigned int to = 1; to < PROC_SLOTS; to++) {
		const struct stream_writer *own = &local->channels[to].writer;

		if (!is_among_senders(proc_slot_at(local, to), proc_slot))
			continue;
		if (proc_slot != local->procs.proc_slot ||
		    (local->towards[to] == NULL && own->units == 0))
			is_read_out &= proc_slot_finish_stream(local, proc_slot, to);
		else if (own->units == 0)
			is_read_out &= atomic_load(own->tail) == own->position;
	}
	if (is_read_out)
		pool_release_abandoned(&local->pool, proc_slot);
	return is_read_out;
}

static void clear(struct local *local, unsigned int proc_slot)
{
	doorbell_remove(local, proc_slot);
	groups_forget(local->home->table, proc_slot);
	atomic_store(&proc_slot_at(local, proc_slot)->wants_bell, 0);
}

bool proc_slot_sweep(struct local *local, unsigned int proc_slot)
{
	_Atomic uint32_t *state = &proc_slot_at(local, proc_slot)->state;

	if (!try_lock(local, proc_slot))
		return false;
	if (atomic_load(state) != PROC_SLOT_EMPTY) {
		atomic_store(state, PROC_SLOT_UNSWEPT);
		clear(local, proc_slot);
		if (release_leftovers(local, proc_slot))
			atomic_store(state, PROC_SLOT_EMPTY);
	}
	unlock(local, proc_slot);
	return true;
}

static void sweep_all(struct local *local)
{
	for (unsigned int proc_slot = 1; proc_slot < PROC_SLOTS; proc_slot++)
		if (atomic_load(&proc_slot_at(local, proc_slot)->state) != PROC_SLOT_EMPTY)
			proc_slot_sweep(local, proc_slot);
}

void proc_slots_patrol(struct local *local)
{
	_Atomic uint32_t *last = &local->home->table->last_patrolled;
	unsigned int proc_slot = atomic_load(last);
	unsigned int checked = 0;

	for (unsigned int i = 0; i < UROCE_MAX_PROC_SLOT && checked < LIVING_PROC_SLOTS_IN_A_PATROL;
	     i++) {
		uint32_t state;

		proc_slot = proc_slot % UROCE_MAX_PROC_SLOT + 1;
		state = atomic_load(&proc_slot_at(local, proc_slot)->state);
		if (state == PROC_SLOT_EMPTY || proc_slot == local->procs.proc_slot)
			continue;
		/* One death is often one of many, so finding it does not count. */
		if (!proc_slot_sweep(local, proc_slot) || state != PROC_SLOT_RUNNING)
			checked++;
	}
	atomic_store(last, proc_slot);
	if (local->has_inherited)
		local->has_inherited = !release_leftovers(local, local->procs.proc_slot);
}

/* An abstract name is the network namespace's, whatever the user or the runtime directory. */
static bool is_taken_on_another_device(struct local *local, unsigned int proc_slot)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	int length = snprintf(address.sun_path + 1, sizeof(address.sun_path) - 1, "uroce-seat-%u",
			      proc_slot);

	return bind(local->proc_slot_name, (struct sockaddr *)&address,
		    offsetof(struct sockaddr_un, sun_path) + 1 + length) != 0 &&
	       errno == EADDRINUSE;
}

/*
 * Seats go round, so that what is still on its way to a dead process seldom finds a new one. A
 * device begins at random, so that two which can't see each other seldom have the same.
 */
static int lock_free_proc_slot(struct local *local, bool avoids_other_devices)
{
	uint32_t last = atomic_load(&local->home->table->last_taken);

	if (last == 0)
		last = arc4random_uniform(UROCE_MAX_PROC_SLOT);
	for (unsigned int i = 0; i < UROCE_MAX_PROC_SLOT; i++) {
		unsigned int proc_slot = (last + i) % UROCE_MAX_PROC_SLOT + 1;
		int error = file_lock_set(local->locks, F_WRLCK, PROC_SLOT_LOCK(proc_slot), 1);

		if (error == -EAGAIN)
			continue;
		if (error != 0)
			return error;
		if (avoids_other_devices && is_taken_on_another_device(local, proc_slot)) {
			unlock(local, proc_slot);
			continue;
		}
		atomic_store(&local->home->table->last_taken, proc_slot);
		local->procs.proc_slot = proc_slot;
		return 0;
	}
	return -EUSERS;
}

/* What was sent to a former tenant is lost with it. */
static void start_streams(struct local *local)
{
	unsigned int own = local->procs.proc_slot;
	const struct stream_ends *ends = &local->pool.file->ends[own];
	uint32_t balance = 0;

	for (unsigned int proc_slot = 1; proc_slot < PROC_SLOTS; proc_slot++) {
		if (is_among_senders(proc_slot_at(local, own), proc_slot))
			discard_frames(local, proc_slot, own);
		balance += position_frames(ends->tails[proc_slot]);
		balance -= position_frames(ends->heads[proc_slot].position);
	}
	atomic_store(&local->proc_slot->first_balance, balance);
}

/* A tenancy chooses the first QP number, so the first one is random. 0 means none. */
static uint32_t next_generation(uint32_t last)
{
	if (last == 0 || last == UINT32_MAX)
		return 1 + arc4random_uniform(FIRST_TENANCIES);
	return last + 1;
}

int proc_slot_take(struct local *local)
{
	int error = lock_free_proc_slot(local, true);
	unsigned int proc_slot;

	/* Other devices must not lower this one's limit. */
	if (error == -EUSERS)
		error = lock_free_proc_slot(local, false);
	if (error != 0)
		return error;
	proc_slot = local->procs.proc_slot;
	local->proc_slot = proc_slot_at(local, proc_slot);
	error = pool_prepare(&local->pool, proc_slot);
	if (error != 0)
		return error;
	atomic_store(&local->proc_slot->state, PROC_SLOT_UNSWEPT);
	clear(local, proc_slot);
	sweep_all(local);
	local->has_inherited = !release_leftovers(local, proc_slot);
	/* A process always has one block, so it can send on a disk that has filled up since. */
	pool_update_limit(&local->pool);
	error = pool_take_block(&local->pool);
	if (error == 0)
		error = doorbell_open(local);
	if (error != 0)
		return error;
	start_streams(local);
	local->proc_slot->process = process_own_id();
	local->procs.generation = next_generation(atomic_load(&local->proc_slot->generation));
	proc_slot_mend(local);
	return file_lock_set(local->locks, F_WRLCK, PROC_SLOT_LOCK(proc_slot) + 1, 1);
}

void proc_slot_mend(struct local *local)
{
	if (atomic_load(&local->proc_slot->generation) != local->procs.generation)
		atomic_store(&local->proc_slot->generation, local->procs.generation);
	if (atomic_load(&local->proc_slot->state) != PROC_SLOT_RUNNING)
		atomic_store(&local->proc_slot->state, PROC_SLOT_RUNNING);
}

/* The last process to leave has nobody to clear up after it, so each frees what it can. */
void proc_slot_leave(struct local *local)
{
	clear(local, local->procs.proc_slot);
	sweep_all(local);
	for (unsigned int proc_slot = 1; proc_slot < PROC_SLOTS; proc_slot++) {
		struct channel *channel = &local->channels[proc_slot];

		if (channel->writer.units == 0)
			continue;
		if (proc_slot != local->procs.proc_slot && try_lock(local, proc_slot)) {
			discard_frames(local, local->procs.proc_slot, proc_slot);
			unlock(local, proc_slot);
		}
		stream_reclaim(&channel->writer, &local->pool);
	}
	pool_shrink(&local->pool, 0);
}
