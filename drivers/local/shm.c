/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The memory that a process shares with its peers. Each process makes a new file, so a peer that
 * was stopped while the process died can never write into its successor's memory.
 */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/cancel.h"
#include "base/checkers.h"
#include "base/directory.h"
#include "base/mapping.h"
#include "local.h"

static struct local *local_of_shm(struct uroce_link_shm *shm)
{
	return container_of(shm, struct local, shm);
}

void *shm_map_file(int file, size_t size)
{
	struct stat status;
	void *memory = MAP_FAILED;

	if (fstat(file, &status) == 0 && (size_t)status.st_size == size)
		memory = mapping_create(size, file);
	close(file);
	if (memory == MAP_FAILED)
		return NULL;
	madvise(memory, size, MADV_DONTFORK);
	madvise(memory, size, MADV_DONTDUMP);
	/* On a disk, reading ahead would fill the page cache with the holes. */
	madvise(memory, size, MADV_RANDOM);
	/* A leak search would read the holes, and so allocate them. */
	checkers_hide(memory, size);
	return memory;
}

static void *shm_create(struct uroce_link_shm *shm, size_t size, size_t allocated)
{
	UNCANCELLABLE;
	struct local *local = local_of_shm(shm);
	void *memory = NULL;
	int file;

	if (mapping_check_file_size(size) != 0)
		return NULL;
	/* A peer that comes before the file is whole finds it too short. */
	atomic_store(&local->own_entry->shm_generation, local->procs.generation);
	file = openat(local->rundir->directory, file_name(SHM_FILE, own_slot(local)).text,
		      O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (file >= 0 && mapping_reserve(file, 0, allocated) == 0 &&
	    ftruncate(file, (off_t)size) == 0)
		memory = shm_map_file(file, size);
	else if (file >= 0)
		close(file);
	if (memory == NULL)
		shm_remove(local, own_slot(local));
	return memory;
}

/* The file names a process to write to, so another user's is never believed. */
static void *map_peer_file(struct local *local, struct channel *channel, size_t size)
{
	UNCANCELLABLE;
	int file = openat(local->rundir->directory, file_name(SHM_FILE, channel->slot).text,
			  O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
	struct stat status;

	if (file < 0) {
		channel->hides_shm = errno == EACCES;
		return NULL;
	}
	channel->hides_shm = directory_is_shared(local->rundir->directory) &&
			     (fstat(file, &status) != 0 || status.st_uid != geteuid() ||
			      (status.st_mode & (S_IRWXG | S_IRWXO)));
	if (!channel->hides_shm)
		return shm_map_file(file, size);
	close(file);
	return NULL;
}

static void *shm_map(struct uroce_link_shm *shm, unsigned int slot, size_t size)
{
	struct local *local = local_of_shm(shm);
	struct channel *channel;
	void *memory;

	if (slot == 0 || slot >= PROC_SLOTS ||
	    atomic_load(&local->channels[slot].peer->shm_generation) == 0)
		return NULL;
	/* Only the peer of an open channel has its exit reported. */
	channel = local->tx_channels[slot] != NULL ? local->tx_channels[slot]
						   : channel_connect(local, slot);
	if (channel == NULL || channel->peer_exited || channel->hides_shm)
		return NULL;
	memory = map_peer_file(local, channel, size);
	if (memory != NULL && atomic_load(&channel->peer->shm_generation) != channel->generation) {
		munmap(memory, size);
		return NULL;
	}
	return memory;
}

void shm_remove(struct local *local, unsigned int slot)
{
	_Atomic uint32_t *generation = &local->rundir->table->slots[slot].shm_generation;

	if (atomic_load(generation) == 0)
		return;
	unlinkat(local->rundir->directory, file_name(SHM_FILE, slot).text, 0);
	atomic_store(generation, 0);
}

static void shm_count_observer(struct uroce_link_shm *shm, int change)
{
	atomic_fetch_add(&local_of_shm(shm)->own_entry->observers, change);
}

static bool shm_is_observed(struct uroce_link_shm *shm, unsigned int slot)
{
	return atomic_load(&local_of_shm(shm)->channels[slot].peer->observers) != 0;
}

void shm_init(struct local *local)
{
	local->shm = (struct uroce_link_shm){
		.create = shm_create,
		.map = shm_map,
		.count_observer = shm_count_observer,
		.is_observed = shm_is_observed,
		.queue = &local->queue,
	};
}
