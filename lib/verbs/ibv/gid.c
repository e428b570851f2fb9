/* SPDX-License-Identifier: BSD-3-Clause */
/* The calls that read the GID table. */
#include <stdlib.h>
#include <string.h>

#include "verbs/addr/host_addrs.h"
#include "verbs/ibv/objects.h"
#include "verbs/ibv/private_abi.h"

/* ibv_query_gid_type numbers the types as sysfs does, not as enum ibv_gid_type. */
#define SYSFS_TYPE_ROCE_V2 1

static int read_gid(struct ibv_context *context, uint32_t port, uint32_t index, struct gid *gid)
{
	if (port != PORT_NUMBER || index >= GID_TABLE_LENGTH)
		return -EINVAL;
	return host_addrs_copy_gids(device_of(context), index, 1, gid);
}

int ibv_query_gid(struct ibv_context *context, uint8_t port, int index, union ibv_gid *result)
{
	struct gid gid;
	int error = read_gid(context, port, index, &gid);

	if (error == 0)
		memcpy(result, &gid.addr, sizeof(*result));
	return fail_with_minus_one(error);
}

int ibv_query_gid_type(struct ibv_context *context, uint8_t port, unsigned int index, int *type)
{
	struct gid gid;
	int error = read_gid(context, port, index, &gid);

	if (error == 0)
		*type = uroce_addr_is_none(&gid.addr) ? 0 : SYSFS_TYPE_ROCE_V2;
	return fail_with_minus_one(error);
}

static void fill_entry(struct ibv_gid_entry *entry, size_t size, uint32_t index,
		       const struct gid *gid)
{
	memset(entry, 0, size);
	memcpy(&entry->gid, &gid->addr, sizeof(entry->gid));
	entry->gid_index = index;
	entry->port_num = PORT_NUMBER;
	entry->gid_type = IBV_GID_TYPE_ROCE_V2;
	entry->ndev_ifindex = gid->ifindex;
}

static ssize_t fill_entries(char *entries, size_t room, size_t size, const struct gid *gids)
{
	size_t count = 0;

	for (uint32_t index = 0; index < GID_TABLE_LENGTH; index++) {
		if (uroce_addr_is_none(&gids[index].addr))
			continue;
		if (count == room)
			return -EINVAL;
		fill_entry((void *)(entries + count * size), size, index, &gids[index]);
		count++;
	}
	return (ssize_t)count;
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the names are the ABI's. */
int _ibv_query_gid_ex(struct ibv_context *context, uint32_t port, uint32_t index,
		      struct ibv_gid_entry *entry, uint32_t flags, size_t size)
{
	struct gid gid;
	int error;

	if (flags != 0 || size < sizeof(*entry))
		return fail_with_errno(-EINVAL);
	error = read_gid(context, port, index, &gid);
	if (error != 0)
		return fail_with_errno(error);
	if (uroce_addr_is_none(&gid.addr))
		return fail_with_errno(-ENODATA);
	fill_entry(entry, size, index, &gid);
	return 0;
}

ssize_t _ibv_query_gid_table(struct ibv_context *context, struct ibv_gid_entry *entries,
			     size_t room, uint32_t flags, size_t size)
{
	struct gid *gids;
	ssize_t result;

	if (flags != 0 || size < sizeof(*entries))
		return -EINVAL;
	gids = device_calloc(device_of(context), GID_TABLE_LENGTH * sizeof(*gids));
	if (gids == NULL)
		return -ENOMEM;
	result = host_addrs_copy_gids(device_of(context), 0, GID_TABLE_LENGTH, gids);
	if (result == 0)
		result = fill_entries((char *)entries, room, size, gids);
	free(gids);
	return result;
}
/* NOLINTEND(bugprone-reserved-identifier) */
