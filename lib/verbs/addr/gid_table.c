/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Each process keeps its own table, and saves it to a file from which other processes take the
 * indices. Every saved entry is checked against the host's addresses, so the file needs no lock.
 */
#include "verbs/addr/gid_table.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/addr.h"
#include "base/directory.h"
#include "base/mapping.h"

#define FILE_NAME "gids"
#define FILE_RECORDS 251
/* Extra loopback addresses get the last entries, out of the way of the host's addresses. */
#define MAX_EXTRA_LOOPBACKS 64
/* Programs use GID 1 by habit, and expect IPv4 there. */
#define PRIMARY_INDEX 1

struct record {
	uint64_t key;
	struct gid gids[GID_TABLE_LENGTH];
};

static bool is_free(const struct gid *gid)
{
	return uroce_addr_is_none(&gid->addr);
}

static bool gid_matches(const struct gid *gid, const struct netdev_addr *addr)
{
	return gid->ifindex == addr->ifindex && uroce_addr_equal(&gid->addr, &addr->prefix.addr);
}

static int index_in(const struct gid *gids, const struct netdev_addr *addr)
{
	/* Where GID 0 stands in for a link-local address, its address has a second index. */
	for (int index = !addr_is_link_local(&addr->prefix.addr); index < GID_TABLE_LENGTH; index++)
		if (gid_matches(&gids[index], addr))
			return index;
	return -ENOENT;
}

static struct gid gid_of(const struct netdev_addr *addr)
{
	return (struct gid){addr->prefix.addr, addr->ifindex};
}

/* The first IPv4 address, or else the first. Those of --addr come first, IPv4 before IPv6. */
static const struct netdev_addr *primary_addr(const struct dev_config *config,
					      const struct netdev_addrs *addrs)
{
	for (unsigned int i = 0; i < addrs->count && !config->has_fixed_addrs; i++)
		if (addr_is_ipv4(&addrs->list[i].prefix.addr))
			return &addrs->list[i];
	return addrs->count != 0 ? &addrs->list[0] : NULL;
}

static void move_to_primary_index(struct gid *saved, const struct netdev_addr *addr)
{
	int index;

	if (addr == NULL)
		return;
	index = index_in(saved, addr);
	if (index > 0)
		saved[index] = (struct gid){0};
	saved[PRIMARY_INDEX] = gid_of(addr);
}

/* Frees the entries whose addresses are not in `addrs`, and returns their number. */
static int remove_stale(struct gid_table *table, const struct netdev_addrs *addrs)
{
	int changes = 0;

	for (int index = 1; index < GID_TABLE_LENGTH; index++) {
		struct gid *gid = &table->entries[index];
		bool stays = is_free(gid) || table->is_extra_loopback[index];

		for (unsigned int i = 0; i < addrs->count && !stays; i++)
			stays = gid_matches(gid, &addrs->list[i]);
		if (!stays) {
			*gid = (struct gid){0};
			changes++;
		}
	}
	return changes;
}

static int find_free_index(const struct gid_table *table, const struct netdev_addr *addr)
{
	int first = addr_is_ipv4(&addr->prefix.addr) ? PRIMARY_INDEX : PRIMARY_INDEX + 1;

	for (int index = first; index < GID_TABLE_LENGTH; index++)
		if (is_free(&table->entries[index]))
			return index;
	return -ENOSPC;
}

/* Gives each missing address its index in `saved`, or if that is NULL, a free index. */
static int add_missing(struct gid_table *table, const struct netdev_addrs *addrs,
		       const struct gid *saved)
{
	int changes = 0;

	for (unsigned int i = 0; i < addrs->count; i++) {
		const struct netdev_addr *addr = &addrs->list[i];
		int index;

		if (index_in(table->entries, addr) >= 0)
			continue;
		index = saved != NULL ? index_in(saved, addr) : find_free_index(table, addr);
		if (index > 0 && is_free(&table->entries[index])) {
			table->entries[index] = gid_of(addr);
			changes++;
		}
	}
	return changes;
}

static off_t record_offset(uint64_t key)
{
	return (off_t)(key % FILE_RECORDS * sizeof(struct record));
}

static void load_record(int descriptor, uint64_t key, struct record *record)
{
	if (pread(descriptor, record, sizeof(*record), record_offset(key)) == sizeof(*record) &&
	    record->key == key)
		return;
	memset(record, 0, sizeof(*record));
	record->key = key;
}

/* Returns false if the write failed. Other processes then choose their indices by themselves. */
static bool save_record(int descriptor, const struct gid_table *table, struct record *record)
{
	off_t offset = record_offset(record->key);
	bool has_changed = false;

	for (int index = 0; index < GID_TABLE_LENGTH; index++) {
		struct gid gid = {0};

		if (!table->is_extra_loopback[index])
			gid = table->entries[index];
		if (memcmp(&record->gids[index], &gid, sizeof(gid)) != 0)
			has_changed = true;
		record->gids[index] = gid;
	}
	if (!has_changed)
		return true;
	/* A write past the process's limit of file size would raise SIGXFSZ. */
	return mapping_check_file_size(offset + sizeof(*record)) == 0 &&
	       pwrite(descriptor, record, sizeof(*record), offset) == sizeof(*record);
}

int gid_table_update(struct gid_table *table, const struct dev_config *config,
		     const struct netdev_addrs *addrs, const struct gid_file *file,
		     enum gid_update how)
{
	struct record *record = malloc(sizeof(*record));
	int descriptor;
	int changes;

	if (record == NULL)
		return -ENOMEM;
	descriptor = directory_open_file(file->directory, FILE_NAME);
	load_record(descriptor, file->key, record);
	if (how == GIDS_FIRST)
		move_to_primary_index(record->gids, primary_addr(config, addrs));
	if (how != GIDS_KEEP)
		memset(table, 0, sizeof(*table));
	table->entries[0] = (struct gid){config->link_local, config->ifindex};
	changes = remove_stale(table, addrs);
	changes += add_missing(table, addrs, record->gids);
	changes += add_missing(table, addrs, NULL);
	if (descriptor >= 0) {
		save_record(descriptor, table, record);
		close(descriptor);
	}
	free(record);
	return changes;
}

bool gid_table_add_loopback(struct gid_table *table, const struct uroce_addr *addr)
{
	for (int index = GID_TABLE_LENGTH - 1; index >= GID_TABLE_LENGTH - MAX_EXTRA_LOOPBACKS;
	     index--) {
		if (is_free(&table->entries[index])) {
			table->entries[index] = (struct gid){*addr, LOOPBACK_IFINDEX};
			table->is_extra_loopback[index] = true;
			return true;
		}
	}
	return false;
}

int gid_table_find(const struct gid_table *table, const struct uroce_addr *addr)
{
	if (uroce_addr_is_none(addr))
		return -ENOENT;
	for (int index = 0; index < GID_TABLE_LENGTH; index++)
		if (uroce_addr_equal(&table->entries[index].addr, addr))
			return index;
	return -ENOENT;
}

int gid_table_find_family(const struct gid_table *table, bool is_ipv4)
{
	for (int index = 0; index < GID_TABLE_LENGTH; index++) {
		const struct gid *gid = &table->entries[index];

		if (!is_free(gid) && addr_is_ipv4(&gid->addr) == is_ipv4)
			return index;
	}
	return -ENOENT;
}
