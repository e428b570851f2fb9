/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A device's GID table. Index 0 is link-local, and the others are the addresses of host_addrs.h. An
 * entry keeps its index for as long as its address stays. The engine lock protects the table.
 */
#pragma once

#include "verbs/device/config.h"

struct gid {
	struct uroce_addr addr; /* all zeros in a free entry */
	unsigned int ifindex;
};

struct gid_table {
	struct gid entries[GID_TABLE_LENGTH];
	bool is_extra_loopback[GID_TABLE_LENGTH]; /* added by gid_table_add_loopback */
};

/* The file through which the processes of one host agree on the indices. */
struct gid_file {
	int directory; /* negative if there is none */
	uint64_t key;  /* identifies the host's record */
};

enum gid_update {
	GIDS_FIRST, /* as GIDS_JOIN, but GID 1 is chosen anew */
	GIDS_JOIN,  /* use the indices that other processes use */
	GIDS_KEEP,  /* the device runs in this process, so no entry may move */
};

/* Makes the table hold `addrs`. Returns the number of entries added or removed, or -ENOMEM. */
int gid_table_update(struct gid_table *table, const struct dev_config *config,
		     const struct netdev_addrs *addrs, const struct gid_file *file,
		     enum gid_update how);
/*
 * Adds a loopback address that no interface has, such as 127.0.0.2, for this process alone. Returns
 * whether there was room.
 */
bool gid_table_add_loopback(struct gid_table *table, const struct uroce_addr *addr);
/* The index of an address, or -ENOENT. */
int gid_table_find(const struct gid_table *table, const struct uroce_addr *addr);
/* The first index with an address of that family, or -ENOENT. */
int gid_table_find_family(const struct gid_table *table, bool is_ipv4);
