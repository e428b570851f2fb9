/* SPDX-License-Identifier: BSD-3-Clause */
/* Opens XRC domains, maps the table of targets, and keeps track of who holds either. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/mapping.h"
#include "link/splitmix.h"
#include "transport/xrc/xrc.h"

void xrc_shared_init(struct xrc_shared *shared)
{
	pthread_mutex_init(&shared->lock, NULL);
}

void xrc_shared_fini(struct xrc_shared *shared)
{
	if (shared->table != NULL)
		munmap(shared->table, XRC_TABLE_SIZE);
	pthread_mutex_destroy(&shared->lock);
}

/* The link's first names are those of the table's entries. */
static uint64_t name_of(const struct uroce_xrcd *xrcd)
{
	return QPN_INDICES + xrcd->id % (UROCE_XRC_NAMES - QPN_INDICES);
}

/*
 * The file's inode must stay, or a new file could get its number and so its domain. Without /proc,
 * only the program can keep it.
 */
static int keep_inode(struct uroce_xrcd *xrcd, int descriptor)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/thread-self/fd/%d", descriptor);
	xrcd->inode = descriptor != -1 ? open(path, O_PATH | O_CLOEXEC) : -1;
	if (descriptor != -1 && xrcd->inode < 0 && (errno == EMFILE || errno == ENFILE))
		return -errno;
	return 0;
}

static void free_domain(struct uroce_xrcd *xrcd)
{
	if (xrcd->inode >= 0)
		close(xrcd->inode);
	host_free(xrcd->transport->allocator, xrcd);
}

static int add_domain(struct transport *transport, uint64_t id, int descriptor, int flags,
		      struct uroce_xrcd **result)
{
	struct uroce_link_xrc *link = transport->link->xrc;
	struct uroce_xrcd *xrcd;
	int error;

	if (link == NULL && !(flags & O_CREAT))
		return -ENOENT;
	xrcd = host_alloc(transport->allocator, sizeof(*xrcd));
	if (xrcd == NULL)
		return -ENOMEM;
	xrcd->transport = transport;
	xrcd->id = id;
	error = keep_inode(xrcd, descriptor);
	if (error == 0 && link != NULL)
		error = link->hold(link, name_of(xrcd), flags);
	if (error != 0) {
		free_domain(xrcd);
		return error;
	}
	xrcd->opens = 1;
	LIST_INSERT_HEAD(&transport->shared->xrc.domains, xrcd, link);
	*result = xrcd;
	return 0;
}

int xrcd_open(struct transport *transport, int descriptor, int flags, struct uroce_xrcd **result)
{
	struct xrc_shared *shared = &transport->shared->xrc;
	struct uroce_xrcd *xrcd;
	struct stat status;
	uint64_t id;
	int error = 0;

	if (descriptor == -1) {
		arc4random_buf(&id, sizeof(id));
		flags = O_CREAT;
	} else if (fstat(descriptor, &status) == 0) {
		id = splitmix_hash(splitmix_hash(status.st_dev) + status.st_ino);
	} else {
		return -errno;
	}
	pthread_mutex_lock(&shared->lock);
	LIST_FOREACH (xrcd, &shared->domains, link)
		if (xrcd->id == id)
			break;
	if (xrcd == NULL)
		error = add_domain(transport, id, descriptor, flags, &xrcd);
	else if (flags & O_EXCL)
		error = -EEXIST;
	else
		xrcd->opens++;
	pthread_mutex_unlock(&shared->lock);
	if (error == 0)
		*result = xrcd;
	return error;
}

int uroce_xrcd_close(struct uroce_xrcd *xrcd)
{
	struct transport *transport = xrcd->transport;
	struct uroce_link_xrc *link = transport->link->xrc;
	int error = 0;

	pthread_mutex_lock(&transport->shared->xrc.lock);
	if (xrcd->opens > 1) {
		xrcd->opens--;
	} else if (xrcd->users != 0) {
		error = -EBUSY;
	} else {
		if (link != NULL)
			link->release(link, name_of(xrcd));
		LIST_REMOVE(xrcd, link);
		free_domain(xrcd);
	}
	pthread_mutex_unlock(&transport->shared->xrc.lock);
	return error;
}

bool xrcd_is_spread(struct uroce_xrcd *xrcd)
{
	struct uroce_link_xrc *link = xrcd->transport->link->xrc;

	if (!xrcd->is_spread && link != NULL && link->is_held(link, name_of(xrcd)))
		xrcd->is_spread = true;
	return xrcd->is_spread;
}

struct xrc_entry *xrc_table_get(struct transport *transport)
{
	struct xrc_shared *shared = &transport->shared->xrc;
	struct uroce_link_xrc *link = transport->link->xrc;

	pthread_mutex_lock(&shared->lock);
	if (shared->table == NULL) {
		void *table = link != NULL ? link->map(link, XRC_TABLE_SIZE)
					   : mapping_create(XRC_TABLE_SIZE, -1);

		shared->table = table != MAP_FAILED ? table : NULL;
	}
	pthread_mutex_unlock(&shared->lock);
	return shared->table;
}

static int hold_in_process(atomic_uint *holders, int flags)
{
	unsigned int seen = *holders;

	do {
		if (flags & O_EXCL ? seen != 0 : seen == 0)
			return seen != 0 ? -EEXIST : -ENOENT;
	} while (!atomic_compare_exchange_weak(holders, &seen, seen + 1));
	return 0;
}

int xrc_entry_hold(struct transport *transport, uint32_t index, int flags)
{
	struct uroce_link_xrc *link = transport->link->xrc;
	int error = 0;

	if (link == NULL)
		return hold_in_process(&transport->shared->xrc.table[index].holders, flags);
	/* Others may touch the entry as soon as it is held. */
	if (flags & O_CREAT)
		error = link->allocate(link, index * sizeof(struct xrc_entry),
				       sizeof(struct xrc_entry));
	return error != 0 ? error : link->hold(link, index, flags);
}

void xrc_entry_release(struct transport *transport, uint32_t index)
{
	struct uroce_link_xrc *link = transport->link->xrc;

	if (link != NULL)
		link->release(link, index);
	else
		transport->shared->xrc.table[index].holders--;
}

bool xrc_entry_is_held(struct transport *transport, uint32_t index)
{
	struct uroce_link_xrc *link = transport->link->xrc;
	const struct xrc_entry *table = transport->shared->xrc.table;

	if (link != NULL)
		return link->is_held(link, index);
	return table != NULL && table[index].holders != 0;
}
