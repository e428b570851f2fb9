/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The FIFOs on which programs sleep for CQ events. A sender writes to one itself, so an event takes
 * one wake-up. Unlike an eventfd, a FIFO has a name, by which a peer in any container can open it.
 */
#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/cancel.h"
#include "base/marked_fd.h"
#include "local.h"

static struct file_name event_fifo_name(unsigned int slot, uint32_t id)
{
	return file_name(EVENT_FIFO_PREFIX "%u", slot, id);
}

int uroce_local_open_event_fifo(struct uroce_link *link, uint32_t id)
{
	struct local *local = local_of(link);
	int fifo = open_fifo(local, event_fifo_name(own_slot(local), id).text, O_RDWR);

	return fifo >= 0 ? fifo : -errno;
}

void uroce_local_remove_event_fifo(struct uroce_link *link, uint32_t id)
{
	struct local *local = local_of(link);

	unlinkat(local->rundir->directory, event_fifo_name(own_slot(local), id).text, 0);
}

/* A process never reuses an id, so a late token can't reach a later FIFO. */
int uroce_local_create_event_fifo(struct uroce_link *link, uint32_t *id)
{
	struct local *local = local_of(link);
	int fifo;

	if (local->last_event_id == UINT32_MAX)
		return -EOVERFLOW;
	*id = ++local->last_event_id;
	atomic_store(&local->own_entry->has_event_fifos, true);
	if (mkfifoat(local->rundir->directory, event_fifo_name(own_slot(local), *id).text, 0600) !=
	    0)
		return -errno;
	fifo = uroce_local_open_event_fifo(link, *id);
	if (fifo < 0) {
		uroce_local_remove_event_fifo(link, *id);
		return fifo;
	}
	fcntl(fifo, F_SETFL, 0);
	return fifo;
}

/* This reads the directory without opendir, which would call the program's malloc. */
void event_fifos_remove(struct local *local, unsigned int slot)
{
	UNCANCELLABLE;
	_Atomic uint32_t *has_fifos = &local->rundir->table->slots[slot].has_event_fifos;
	_Alignas(struct dirent64) char entries[1024];
	struct file_name prefix;
	size_t prefix_length;
	ssize_t size;
	int listing;

	if (!atomic_load(has_fifos))
		return;
	listing = openat(local->rundir->directory, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (listing < 0)
		return;
	prefix_length = snprintf(prefix.text, sizeof(prefix.text), EVENT_FIFO_PREFIX, slot);
	while ((size = getdents64(listing, entries, sizeof(entries))) > 0) {
		for (const char *at = entries; at < entries + size;) {
			const struct dirent64 *entry = (const struct dirent64 *)at;

			if (strncmp(entry->d_name, prefix.text, prefix_length) == 0)
				unlinkat(listing, entry->d_name, 0);
			at += entry->d_reclen;
		}
	}
	close(listing);
	atomic_store(has_fifos, false);
}

static void evict(struct cached_fifo *cached)
{
	UNCANCELLABLE;

	if (cached->slot != 0 && fd_is_marked(cached->descriptor))
		close(cached->descriptor);
	cached->slot = 0;
}

void event_fifos_forget(struct local *local, unsigned int slot)
{
	for (unsigned int i = 0; i < MAX_CACHED_FIFOS; i++)
		if (local->cached_fifos[i].slot == slot)
			evict(&local->cached_fifos[i]);
}

void event_fifos_age(struct local *local)
{
	for (unsigned int i = 0; i < MAX_CACHED_FIFOS; i++) {
		struct cached_fifo *cached = &local->cached_fifos[i];

		if (cached->slot != 0 && !cached->was_used)
			evict(cached);
		cached->was_used = false;
	}
}

void event_fifos_close(struct local *local)
{
	for (unsigned int i = 0; i < MAX_CACHED_FIFOS; i++)
		if (local->cached_fifos[i].slot != 0)
			evict(&local->cached_fifos[i]);
}

static struct cached_fifo *find_cached(struct local *local, unsigned int slot, uint32_t id)
{
	for (unsigned int i = 0; i < MAX_CACHED_FIFOS; i++) {
		struct cached_fifo *cached = &local->cached_fifos[i];

		if (cached->slot != slot || cached->id != id)
			continue;
		if (fd_is_marked(cached->descriptor))
			return cached;
		cached->slot = 0;
	}
	return NULL;
}

bool event_fifo_write(struct local *local, unsigned int slot, uint32_t id)
{
	UNCANCELLABLE;
	struct cached_fifo *cached = find_cached(local, slot, id);
	bool has_written;
	int fifo;

	if (cached != NULL) {
		cached->was_used = true;
		return write_fifo(cached->descriptor);
	}
	fifo = open_fifo(local, event_fifo_name(slot, id).text, O_RDWR);
	if (fifo < 0)
		return false;
	has_written = write_fifo(fifo);
	if (!can_spare_descriptor(fifo)) {
		close(fifo);
		return has_written;
	}
	cached = &local->cached_fifos[local->next_evicted++ % MAX_CACHED_FIFOS];
	evict(cached);
	*cached = (struct cached_fifo){slot, id, fd_mark(fifo), true};
	return has_written;
}
