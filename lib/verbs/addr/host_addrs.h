/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The addresses that a device answers for, kept current as the host changes them. A host-wide
 * device has those of --addr and of all interfaces. A DPDK port has those of --addr, or else of its
 * interface. Call these functions with the engine lock, except where noted.
 */
#pragma once

#include "verbs/addr/gid_table.h"

struct verbs_device;

struct host_addrs {
	/* As of the last poll, in order of preference, without the device's link-local address. */
	struct netdev_addrs current;
	bool is_started;
	int netlink; /* negative where a sandbox forbids netlink */
	bool is_subscribed;
	bool is_stale; /* the last refresh failed or was incomplete */
};

/* Once `dev->engine` is set. Follows the host through a netlink socket, until host_addrs_stop. */
int host_addrs_start(struct verbs_device *dev);
/* When the device stops, and in the child of a fork. */
void host_addrs_stop(struct verbs_device *dev);
/* Applies the changes that the kernel has notified. The core calls it every LINK_POLL_NS. */
void host_addrs_poll(struct verbs_device *dev);

/* Whether an address is the device's now. If so, and the table has room, it then has a GID. */
bool host_addrs_use(struct verbs_device *dev, const struct uroce_addr *addr);

/* These two take the lock themselves, and also work while the device is stopped. */

/* Copies entries of the GID table as it is now. */
int host_addrs_copy_gids(struct verbs_device *dev, unsigned int first, unsigned int count,
			 struct gid *gids);
/* The GID index of `source`, or if it has none, the first of the peer's family. Else -ENOENT. */
int host_addrs_source_index(struct verbs_device *dev, const struct uroce_addr *source,
			    const struct uroce_addr *peer);
