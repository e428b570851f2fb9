/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * XRC's table and holds. The process that has made a name with O_EXCL has a write lock in one range
 * of LOCK_FILE, and every other holder a read lock in a second. So no call ever waits.
 */
#include <unistd.h>

#include "base/cancel.h"
#include "base/directory.h"
#include "base/mapping.h"
#include "local.h"

_Static_assert(XRC_CREATOR_LOCKS + UROCE_XRC_NAMES <= XRC_HOLDER_LOCKS &&
		       XRC_HOLDER_LOCKS + UROCE_XRC_NAMES <= PROPERTY_LOCKS,
	       "each range has a byte for each name");

static struct local *local_of_xrc(struct uroce_link_xrc *xrc)
{
	return container_of(xrc, struct local, xrc);
}

static bool xrc_is_held(struct uroce_link_xrc *xrc, uint64_t name)
{
	int locks = local_of_xrc(xrc)->locks;

	/* In this order, a holder that takes over from the creator is not missed. */
	return file_lock_is_held(locks, XRC_CREATOR_LOCKS + (off_t)name) ||
	       file_lock_is_held(locks, XRC_HOLDER_LOCKS + (off_t)name);
}

static void xrc_release(struct uroce_link_xrc *xrc, uint64_t name)
{
	int locks = local_of_xrc(xrc)->locks;

	file_lock_release(locks, XRC_CREATOR_LOCKS + (off_t)name);
	file_lock_release(locks, XRC_HOLDER_LOCKS + (off_t)name);
}

static int xrc_hold(struct uroce_link_xrc *xrc, uint64_t name, int flags)
{
	int locks = local_of_xrc(xrc)->locks;
	bool must_exist = !(flags & O_CREAT);
	int error;

	if (must_exist && !xrc_is_held(xrc, name))
		return -ENOENT;
	if (flags & O_EXCL) {
		error = must_exist ? -EAGAIN
				   : file_lock_try(locks, XRC_CREATOR_LOCKS + (off_t)name);
		if (error == -EAGAIN || (error == 0 && xrc_is_held(xrc, name)))
			error = -EEXIST;
	} else {
		error = file_lock_set(locks, F_RDLCK, XRC_HOLDER_LOCKS + (off_t)name, 1);
		/* The last holder may have let go just before our lock. */
		if (error == 0 && must_exist && !xrc_is_held(xrc, name))
			error = -ENOENT;
	}
	if (error != 0)
		xrc_release(xrc, name);
	return error;
}

static void *xrc_map(struct uroce_link_xrc *xrc, size_t size)
{
	UNCANCELLABLE;
	int file = directory_open_file(local_of_xrc(xrc)->rundir->directory, XRC_FILE);

	if (file < 0)
		return NULL;
	if (mapping_check_file_size(size) == 0 && ftruncate(file, (off_t)size) == 0)
		return shm_map_file(file, size);
	close(file);
	return NULL;
}

static int xrc_allocate(struct uroce_link_xrc *xrc, size_t offset, size_t size)
{
	UNCANCELLABLE;
	int file = directory_open_file(local_of_xrc(xrc)->rundir->directory, XRC_FILE);
	size_t start = RTE_ALIGN_FLOOR(offset, MAPPING_STEP);
	int error;

	if (file < 0)
		return file;
	error = mapping_reserve(file, start, RTE_ALIGN_CEIL(offset + size, MAPPING_STEP) - start);
	close(file);
	return error;
}

void local_xrc_init(struct local *local)
{
	local->xrc = (struct uroce_link_xrc){
		.hold = xrc_hold,
		.release = xrc_release,
		.is_held = xrc_is_held,
		.map = xrc_map,
		.allocate = xrc_allocate,
	};
}
