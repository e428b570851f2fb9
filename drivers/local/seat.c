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
#define LIVING_SEATS_IN_A_PATROL 8
#define FIRST_TENANCIES (1U << 20)

static struct seat *seat_at(const struct local *local, unsigned int seat)
{
	return &local->home->table->seats[seat];
}

static bool try_lock(struct local *local, unsigned int seat)
{
	return seat != local->sharing.seat &&
	       file_lock_set(local->locks, F_WRLCK, SEAT_LOCK(seat), 1) == 0;
}

static void unlock(struct local *local, unsigned int seat)
{
	file_lock_set(local->locks, F_UNLCK, SEAT_LOCK(seat), 1);
}

/* For the holder of the lock of `to`. */
static void discard_frames(struct local *local, unsigned int from, unsigned int to)
{
	struct stream_ends *ends = local->pool.file->ends;

	atomic_store(&ends[to].tails[from], atomic_load(&ends[from].heads[to].position));
}

bool seat_finish_stream(struct local *local, unsigned int from, unsigned int to)
{
	struct stream_ends *ends = local->pool.file->ends;

	if (atomic_load(&ends[to].tails[from]) != atomic_load(&ends[from].heads[to].position)) {
		if (from != to && !try_lock(local, to))
			return false;
		discard_frames(local, from, to);
		if (from != to)
			unlock(local, to);
	}
	atomic_fetch_and(&seat_at(local, to)->senders[from / 64], ~seat_bit(from));
	return true;
}

/* For the holder of the seat's lock. A dead tenant's blocks stay until its frames are read. */
static bool release_leftovers(struct local *local, unsigned int seat)
{
	bool is_read_out = true;

	for (unsigned int to = 1; to < SEATS; to++) {
		const struct stream_writer *own = &local->channels[to].writer;

		if (!is_among_senders(seat_at(local, to), seat))
			continue;
		if (seat != local->sharing.seat || (local->towards[to] == NULL && own->units == 0))
			is_read_out &= seat_finish_stream(local, seat, to);
		else if (own->units == 0)
			is_read_out &= atomic_load(own->tail) == own->position;
	}
	if (is_read_out)
		pool_release_abandoned(&local->pool, seat);
	return is_read_out;
}

static void clear(struct local *local, unsigned int seat)
{
	doorbell_remove(local, seat);
	groups_forget(local->home->table, seat);
	atomic_store(&seat_at(local, seat)->wants_bell, 0);
}

bool seat_sweep(struct local *local, unsigned int seat)
{
	_Atomic uint32_t *state = &seat_at(local, seat)->state;

	if (!try_lock(local, seat))
		return false;
	if (atomic_load(state) != SEAT_EMPTY) {
		atomic_store(state, SEAT_UNSWEPT);
		clear(local, seat);
		if (release_leftovers(local, seat))
			atomic_store(state, SEAT_EMPTY);
	}
	unlock(local, seat);
	return true;
}

static void sweep_all(struct local *local)
{
	for (unsigned int seat = 1; seat < SEATS; seat++)
		if (atomic_load(&seat_at(local, seat)->state) != SEAT_EMPTY)
			seat_sweep(local, seat);
}

void seats_patrol(struct local *local)
{
	_Atomic uint32_t *last = &local->home->table->last_patrolled;
	unsigned int seat = atomic_load(last);
	unsigned int checked = 0;

	for (unsigned int i = 0; i < UROCE_LAST_SEAT && checked < LIVING_SEATS_IN_A_PATROL; i++) {
		uint32_t state;

		seat = seat % UROCE_LAST_SEAT + 1;
		state = atomic_load(&seat_at(local, seat)->state);
		if (state == SEAT_EMPTY || seat == local->sharing.seat)
			continue;
		/* One death is often one of many, so finding it does not count. */
		if (!seat_sweep(local, seat) || state != SEAT_RUNNING)
			checked++;
	}
	atomic_store(last, seat);
	if (local->has_inherited)
		local->has_inherited = !release_leftovers(local, local->sharing.seat);
}

/* An abstract name is the network namespace's, whatever the user or the runtime directory. */
static bool is_taken_on_another_device(struct local *local, unsigned int seat)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	int length =
		snprintf(address.sun_path + 1, sizeof(address.sun_path) - 1, "uroce-seat-%u", seat);

	return bind(local->seat_name, (struct sockaddr *)&address,
		    offsetof(struct sockaddr_un, sun_path) + 1 + length) != 0 &&
	       errno == EADDRINUSE;
}

/*
 * Seats go round, so that what is still on its way to a dead process seldom finds a new one. A
 * device begins at random, so that two which can't see each other seldom have the same.
 */
static int lock_free_seat(struct local *local, bool avoids_other_devices)
{
	uint32_t last = atomic_load(&local->home->table->last_taken);

	if (last == 0)
		last = arc4random_uniform(UROCE_LAST_SEAT);
	for (unsigned int i = 0; i < UROCE_LAST_SEAT; i++) {
		unsigned int seat = (last + i) % UROCE_LAST_SEAT + 1;
		int error = file_lock_set(local->locks, F_WRLCK, SEAT_LOCK(seat), 1);

		if (error == -EAGAIN)
			continue;
		if (error != 0)
			return error;
		if (avoids_other_devices && is_taken_on_another_device(local, seat)) {
			unlock(local, seat);
			continue;
		}
		atomic_store(&local->home->table->last_taken, seat);
		local->sharing.seat = seat;
		return 0;
	}
	return -EUSERS;
}

/* What was sent to a former tenant is lost with it. */
static void start_streams(struct local *local)
{
	unsigned int own = local->sharing.seat;
	const struct stream_ends *ends = &local->pool.file->ends[own];
	uint32_t balance = 0;

	for (unsigned int seat = 1; seat < SEATS; seat++) {
		if (is_among_senders(seat_at(local, own), seat))
			discard_frames(local, seat, own);
		balance += position_frames(ends->tails[seat]);
		balance -= position_frames(ends->heads[seat].position);
	}
	atomic_store(&local->seat->first_balance, balance);
}

/* A tenancy chooses the first QP number, so the first one is random. 0 means none. */
static uint32_t next_tenancy(uint32_t last)
{
	if (last == 0 || last == UINT32_MAX)
		return 1 + arc4random_uniform(FIRST_TENANCIES);
	return last + 1;
}

int seat_take(struct local *local)
{
	int error = lock_free_seat(local, true);
	unsigned int seat;

	/* Other devices must not lower this one's limit. */
	if (error == -EUSERS)
		error = lock_free_seat(local, false);
	if (error != 0)
		return error;
	seat = local->sharing.seat;
	local->seat = seat_at(local, seat);
	error = pool_prepare(&local->pool, seat);
	if (error != 0)
		return error;
	atomic_store(&local->seat->state, SEAT_UNSWEPT);
	clear(local, seat);
	sweep_all(local);
	local->has_inherited = !release_leftovers(local, seat);
	/* A process always has one block, so it can send on a disk that has filled up since. */
	pool_update_limit(&local->pool);
	error = pool_take_block(&local->pool);
	if (error == 0)
		error = doorbell_open(local);
	if (error != 0)
		return error;
	start_streams(local);
	local->seat->process = process_own_id();
	local->sharing.tenancy = next_tenancy(atomic_load(&local->seat->tenancy));
	seat_mend(local);
	return file_lock_set(local->locks, F_WRLCK, SEAT_LOCK(seat) + 1, 1);
}

void seat_mend(struct local *local)
{
	if (atomic_load(&local->seat->tenancy) != local->sharing.tenancy)
		atomic_store(&local->seat->tenancy, local->sharing.tenancy);
	if (atomic_load(&local->seat->state) != SEAT_RUNNING)
		atomic_store(&local->seat->state, SEAT_RUNNING);
}

/* The last process to leave has nobody to clear up after it, so each frees what it can. */
void seat_leave(struct local *local)
{
	clear(local, local->sharing.seat);
	sweep_all(local);
	for (unsigned int seat = 1; seat < SEATS; seat++) {
		struct channel *channel = &local->channels[seat];

		if (channel->writer.units == 0)
			continue;
		if (seat != local->sharing.seat && try_lock(local, seat)) {
			discard_frames(local, local->sharing.seat, seat);
			unlock(local, seat);
		}
		stream_reclaim(&channel->writer, &local->pool);
	}
	pool_shrink(&local->pool, 0);
}
