/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Each process keeps a table of its own, and saves it to a file from which others take the indices.
 * The file is only advice: every entry is checked against the host's addresses, so it needs no
 * lock.
 */
#include "verbs/addr/gid_table.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/addr.h"
#include "base/mapping.h"

#define STORE_FILE "gids"
#define STORE_RECORDS 251
/* They take the last free entries, out of the way of the host's addresses. */
#define MOST_EXTRA_LOOPBACKS 64

struct record {
	uint64_t key;
	struct gid gids[GID_TABLE_LENGTH];
};

struct gid gid_table[GID_TABLE_LENGTH];
static bool is_extra_loopback[GID_TABLE_LENGTH];

static bool is_free(const struct gid *gid)
{
	return uroce_addr_is_none(&gid->addr);
}

static bool stands_for(const struct gid *gid, const struct netdev_addr *addr)
{
	return gid->ifindex == addr->ifindex && uroce_addr_equal(&gid->addr, &addr->prefix.addr);
}

static int index_in(const struct gid *gids, const struct netdev_addr *addr)
{
	for (int index = 0; index < GID_TABLE_LENGTH; index++)
		if (stands_for(&gids[index], addr))
			return index;
	return -ENOENT;
}

static void put(struct gid *gid, const struct netdev_addr *addr)
{
	*gid = (struct gid){addr->prefix.addr, addr->ifindex};
}

/* The address that GID 1 should have: the first of IPv4, unless --addr says otherwise. */
static const struct netdev_addr *primary_of(const struct netdev_addrs *addrs)
{
	for (unsigned int i = 0; i < addrs->count && !site_get()->has_fixed_addrs; i++)
		if (addr_is_ipv4(&addrs->list[i].prefix.addr))
			return &addrs->list[i];
	return addrs->count != 0 ? &addrs->list[0] : NULL;
}

static void choose_primary(struct gid *saved, const struct netdev_addrs *addrs)
{
	const struct netdev_addr *primary = primary_of(addrs);
	int index;

	if (primary == NULL)
		return;
	index = index_in(saved, primary);
	if (index > 0)
		saved[index] = (struct gid){0};
	put(&saved[1], primary);
}

static int remove_gone(const struct netdev_addrs *addrs)
{
	int changes = 0;

	for (int index = 1; index < GID_TABLE_LENGTH; index++) {
		bool stays = is_free(&gid_table[index]) || is_extra_loopback[index];

		for (unsigned int i = 0; i < addrs->count && !stays; i++)
			stays = stands_for(&gid_table[index], &addrs->list[i]);
		if (!stays) {
			gid_table[index] = (struct gid){0};
			changes++;
		}
	}
	return changes;
}

static int first_free_for(const struct netdev_addr *addr)
{
	for (int index = addr_is_ipv4(&addr->prefix.addr) ? 1 : 2; index < GID_TABLE_LENGTH;
	     index++)
		if (is_free(&gid_table[index]))
			return index;
	return -ENOSPC;
}

/* Gives each missing address the index that it has in `saved`, or without that, a free one. */
static int add_missing(const struct netdev_addrs *addrs, const struct gid *saved)
{
	int changes = 0;

	for (unsigned int i = 0; i < addrs->count; i++) {
		const struct netdev_addr *addr = &addrs->list[i];
		int index;

		if (index_in(gid_table, addr) >= 0)
			continue;
		index = saved != NULL ? index_in(saved, addr) : first_free_for(addr);
		if (index > 0 && is_free(&gid_table[index])) {
			put(&gid_table[index], addr);
			changes++;
		}
	}
	return changes;
}

static off_t offset_of(uint64_t key)
{
	return (off_t)(key % STORE_RECORDS * sizeof(struct record));
}

static void load(int file, uint64_t key, struct record *record)
{
	if (pread(file, record, sizeof(*record), offset_of(key)) == sizeof(*record) &&
	    record->key == key)
		return;
	memset(record, 0, sizeof(*record));
	record->key = key;
}

static void save(int file, uint64_t key, struct record *record)
{
	bool differs = false;

	for (int index = 0; index < GID_TABLE_LENGTH; index++) {
		struct gid gid = is_extra_loopback[index] ? (struct gid){0} : gid_table[index];

		differs |= memcmp(&record->gids[index], &gid, sizeof(gid)) != 0;
		record->gids[index] = gid;
	}
	/* A write past the limit would raise SIGXFSZ. */
	if (differs && mapping_check_file_size(offset_of(key) + sizeof(*record)) == 0)
		(void)!pwrite(file, record, sizeof(*record), offset_of(key));
}

int gid_table_update(const struct netdev_addrs *addrs, const struct gid_store *store,
		     enum gid_update how)
{
	const struct site *site = site_get();
	struct record *record = malloc(sizeof(*record));
	int changes;
	int file;

	if (record == NULL)
		return -ENOMEM;
	file = openat(store->directory, STORE_FILE, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW,
		      0600);
	load(file, store->key, record);
	if (how == GIDS_FIRST)
		choose_primary(record->gids, addrs);
	if (how != GIDS_KEEP) {
		memset(gid_table, 0, sizeof(gid_table));
		memset(is_extra_loopback, 0, sizeof(is_extra_loopback));
	}
	gid_table[0] = (struct gid){site->link_local, site->ifindex};
	changes = remove_gone(addrs);
	changes += add_missing(addrs, record->gids);
	changes += add_missing(addrs, NULL);
	if (file >= 0) {
		save(file, store->key, record);
		close(file);
	}
	free(record);
	return changes;
}

bool gid_table_add_loopback(const struct uroce_addr *addr)
{
	for (int index = GID_TABLE_LENGTH - 1; index >= GID_TABLE_LENGTH - MOST_EXTRA_LOOPBACKS;
	     index--) {
		if (is_free(&gid_table[index])) {
			gid_table[index] = (struct gid){*addr, LOOPBACK_IFINDEX};
			is_extra_loopback[index] = true;
			return true;
		}
	}
	return false;
}

int gid_table_find(const struct uroce_addr *addr)
{
	for (int index = 0; index < GID_TABLE_LENGTH && !uroce_addr_is_none(addr); index++)
		if (uroce_addr_equal(&gid_table[index].addr, addr))
			return index;
	return -ENOENT;
}
