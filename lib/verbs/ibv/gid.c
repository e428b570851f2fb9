/* SPDX-License-Identifier: BSD-3-Clause */
/* The table of GIDs. */
#include <string.h>

#include "objects.h"

/* In the numbering of sysfs, which ibv_query_gid_type gives. */
#define SYSFS_TYPE_ROCE_V2 1

/* Private to libibverbs, and yet ibv_devinfo and others call it. */
int ibv_query_gid_type(struct ibv_context *context, uint8_t port, unsigned int index, int *type);

static bool is_in_table(uint32_t port, uint32_t index)
{
	return port == PORT_NUMBER && index < GID_TABLE_LENGTH;
}

int gid_index_of(const struct uroce_addr *addr)
{
	for (int index = 0; index < GID_TABLE_LENGTH; index++)
		if (uroce_addr_equal(&site_get()->gids[index], addr))
			return index;
	return -ENOENT;
}

int ibv_query_gid(struct ibv_context *context, uint8_t port, int index, union ibv_gid *gid)
{
	if (!is_in_table(port, index))
		return fail_with_minus_one(-EINVAL);
	memcpy(gid, &site_get()->gids[index], sizeof(*gid));
	return 0;
}

int ibv_query_gid_type(struct ibv_context *context, uint8_t port, unsigned int index, int *type)
{
	if (!is_in_table(port, index))
		return fail_with_minus_one(-EINVAL);
	*type = uroce_addr_is_none(&site_get()->gids[index]) ? 0 : SYSFS_TYPE_ROCE_V2;
	return 0;
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the names are the ABI's. */
int _ibv_query_gid_ex(struct ibv_context *context, uint32_t port, uint32_t index,
		      struct ibv_gid_entry *entry, uint32_t flags, size_t size)
{
	if (!is_in_table(port, index) || flags != 0 || size < sizeof(*entry))
		return fail_with_errno(-EINVAL);
	if (uroce_addr_is_none(&site_get()->gids[index]))
		return fail_with_errno(-ENODATA);
	memset(entry, 0, size);
	memcpy(&entry->gid, &site_get()->gids[index], sizeof(entry->gid));
	entry->gid_index = index;
	entry->port_num = port;
	entry->gid_type = IBV_GID_TYPE_ROCE_V2;
	entry->ndev_ifindex = site_get()->ifindex;
	return 0;
}

ssize_t _ibv_query_gid_table(struct ibv_context *context, struct ibv_gid_entry *entries,
			     size_t room, uint32_t flags, size_t size)
{
	size_t count = gid_index_of(&(struct uroce_addr){0});

	if (room < count)
		return -EINVAL;
	for (size_t i = 0; i < count; i++)
		if (_ibv_query_gid_ex(context, PORT_NUMBER, i, (void *)((char *)entries + i * size),
				      flags, size) != 0)
			return -errno;
	return (ssize_t)count;
}
/* NOLINTEND(bugprone-reserved-identifier) */
