/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The GID table. Index 0 is link-local, and the others are the addresses of host_addrs.h. An entry
 * keeps its index for as long as its address stays. These functions are for the engine's holder.
 */
#pragma once

#include "verbs/device/config.h"

struct gid {
	struct uroce_addr addr; /* none in a free entry */
	unsigned int ifindex;
};

extern struct gid gid_table[GID_TABLE_LENGTH];

/* Where the processes of one host agree on the indices. */
struct gid_store {
	int directory; /* negative if there is none */
	uint64_t key;  /* stands for the host */
};

enum gid_update {
	GIDS_FIRST, /* as GIDS_JOIN, but GID 1 is chosen anew */
	GIDS_JOIN,  /* take the indices that other processes use */
	GIDS_KEEP,  /* this process has the device open, so no entry may move */
};

/* Makes the table hold `addrs`. Returns the number of entries that came or went. */
int gid_table_update(const struct netdev_addrs *addrs, const struct gid_store *store,
		     enum gid_update how);
/*
 * Adds a loopback address that no interface has, such as 127.0.0.2, for this process alone. Returns
 * whether there was room.
 */
bool gid_table_add_loopback(const struct uroce_addr *addr);
/* The index of an address, or -ENOENT. */
int gid_table_find(const struct uroce_addr *addr);
