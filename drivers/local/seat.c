/* SPDX-License-Identifier: BSD-3-Clause */
/* Taking a seat, with the socket on which it is reached, and clearing up after dead tenants. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "local.h"

#define SOCKET_STEM "seat-"

/* Through the descriptor, since the directory's own path may be too long for a socket's. */
struct sockaddr_un seat_address(const struct local *local, unsigned int seat)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};

	snprintf(address.sun_path, sizeof(address.sun_path),
		 "/proc/thread-self/fd/%d/" SOCKET_STEM "%u", local->home->directory, seat);
	return address;
}

static void clear(struct local *local, unsigned int seat)
{
	unlink(seat_address(local, seat).sun_path);
	groups_forget(local->home->table, seat);
	atomic_store(&local->home->table->seats[seat].wants_bell, 0);
}

void seat_sweep(struct local *local, unsigned int seat)
{
	if (seat == local->sharing.seat ||
	    file_lock_set(local->locks, F_WRLCK, SEAT_LOCK(seat), 1) != 0)
		return;
	clear(local, seat);
	file_lock_set(local->locks, F_UNLCK, SEAT_LOCK(seat), 1);
}

static void sweep_all(struct local *local)
{
	struct dirent **entries = NULL;
	int count = scandirat(local->home->directory, ".", &entries, NULL, NULL);

	for (int i = 0; i < count; i++) {
		const char *name = entries[i]->d_name;
		unsigned long seat = strncmp(name, SOCKET_STEM, strlen(SOCKET_STEM)) == 0
					     ? strtoul(name + strlen(SOCKET_STEM), NULL, 10)
					     : 0;

		if (seat != 0 && seat <= UROCE_LAST_SEAT)
			seat_sweep(local, seat);
		free(entries[i]);
	}
	free(entries);
}

/* Seats go round, so that what is still on its way to a dead process seldom finds a new one. */
static int lock_free_seat(struct local *local)
{
	uint32_t last = atomic_load(&local->home->table->last_taken);

	for (unsigned int i = 0; i < UROCE_LAST_SEAT; i++) {
		unsigned int seat = (last + i) % UROCE_LAST_SEAT + 1;
		int error = file_lock_set(local->locks, F_WRLCK, SEAT_LOCK(seat), 2);

		if (error == 0) {
			atomic_store(&local->home->table->last_taken, seat);
			local->sharing.seat = seat;
		}
		if (error != -EAGAIN)
			return error;
	}
	return -EUSERS;
}

int seat_take(struct local *local)
{
	int error = lock_free_seat(local);
	struct sockaddr_un address = seat_address(local, local->sharing.seat);

	if (error != 0)
		return error;
	clear(local, local->sharing.seat);
	/* The file takes the socket's mode. */
	if (fchmod(local->listener, 0600) != 0 ||
	    bind(local->listener, (struct sockaddr *)&address, sizeof(address)) != 0 ||
	    listen(local->listener, MAX_CHANNELS) != 0)
		return -errno;
	local->seat = &local->home->table->seats[local->sharing.seat];
	/* 0 would say that it never had a tenant. */
	local->sharing.tenancy = atomic_load(&local->seat->tenancy) + 1 ?: 1;
	atomic_store(&local->seat->tenancy, local->sharing.tenancy);
	sweep_all(local);
	return 0;
}

void seat_mend(struct local *local)
{
	if (atomic_load(&local->seat->tenancy) != local->sharing.tenancy)
		atomic_store(&local->seat->tenancy, local->sharing.tenancy);
	memset(local->found_empty, 0, sizeof(local->found_empty));
}

/* A peer's socket may close before its lock is free, and then its end found nothing to sweep. */
void seat_leave(struct local *local)
{
	if (local->sharing.seat == 0)
		return;
	clear(local, local->sharing.seat);
	sweep_all(local);
}
