/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A counted descriptor of /proc, which still works after a chroot. Nothing here allocates, locks or
 * sets errno.
 */
#pragma once

/* The descriptor is open from the first procfs_get until the last procfs_put. */
void procfs_get(void);
void procfs_put(void);
/*
 * Opens `path`, relative to /proc, for reading. The caller must have called procfs_get. Returns a
 * descriptor or a negative errno.
 */
int procfs_open(const char *path);
