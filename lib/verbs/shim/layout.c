/* SPDX-License-Identifier: BSD-3-Clause */
/* What sysfs and /dev/infiniband hold, in the kernel's formats. */
#include <rte_common.h>
#include <stdio.h>

#include "tree.h"

#define UVERBS VERBS_DEVICES "/uverbs0"
#define PATH_LENGTH 128
#define GROUPS_LENGTH sizeof("0000:0000:0000:0000:0000:0000:0000:0000")

static const struct entry {
	enum entry_kind kind;
	const char *path;
	const char *text;
} constants[] = {
	{ENTRY_FILE, DEVICE "/node_type", "1: CA"},
	{ENTRY_FILE, DEVICE "/node_desc", "uroce"},
	{ENTRY_FILE, DEVICE "/fw_ver", UROCE_VERSION},
	{ENTRY_FILE, DEVICE "/device/numa_node", "-1"},
	{ENTRY_FILE, PORT "/state", "4: ACTIVE"},
	{ENTRY_FILE, PORT "/phys_state", "5: LinkUp"},
	{ENTRY_FILE, PORT "/rate", "100 Gb/sec (4X EDR)"},
	{ENTRY_FILE, PORT "/link_layer", "Ethernet"},
	{ENTRY_FILE, PORT "/cap_mask", "0x04010000"},
	{ENTRY_FILE, PORT "/lid", "0x0"},
	{ENTRY_FILE, PORT "/lid_mask_count", "0"},
	{ENTRY_FILE, PORT "/sm_lid", "0x0"},
	{ENTRY_FILE, PORT "/sm_sl", "0"},
	{ENTRY_FILE, PORT "/pkeys/0", "0xffff"},
	{ENTRY_DIRECTORY, PORT "/counters", ""},
	{ENTRY_DIRECTORY, PORT "/hw_counters", ""},
	{ENTRY_FILE, VERBS_DEVICES "/abi_version", "6"},
	{ENTRY_FILE, UVERBS "/abi_version", "1"},
	{ENTRY_FILE, UVERBS "/ibdev", DEVICE_NAME},
	{ENTRY_FILE, UVERBS "/dev", "1:3"},
	{ENTRY_LINK, UVERBS "/device", "../../infiniband/" DEVICE_NAME "/device"},
	/* Programs only check that these are character devices which they may read and write. */
	{ENTRY_LINK, NODES "/uverbs0", "/dev/null"},
	{ENTRY_LINK, NODES "/rdma_cm", "/dev/null"},
};

/* Groups of four hexadecimal digits, none left out. */
static const char *in_groups(const void *number, size_t size, char text[GROUPS_LENGTH])
{
	const uint8_t *bytes = number;
	char *end = text;

	for (size_t i = 0; i < size; i += 2)
		end += sprintf(end, "%s%02x%02x", i == 0 ? "" : ":", bytes[i], bytes[i + 1]);
	return text;
}

static void visit_numbered(struct visitor *visitor, const char *directory, unsigned int index,
			   const char *line)
{
	char path[PATH_LENGTH];

	snprintf(path, sizeof(path), "%s/%u", directory, index);
	visitor->visit(visitor, ENTRY_FILE, path, line);
}

static void visit_gid(const struct site *site, unsigned int index, struct visitor *visitor)
{
	const struct uroce_addr *gid = &site->gids[index];
	char text[GROUPS_LENGTH];

	visit_numbered(visitor, PORT "/gids", index, in_groups(gid, sizeof(*gid), text));
	/* The kernel fails a read of an empty slot's attributes. Here it is the open that fails. */
	if (uroce_addr_is_none(gid))
		return;
	visit_numbered(visitor, PORT "/gid_attrs/types", index, "RoCE v2");
	visit_numbered(visitor, PORT "/gid_attrs/ndevs", index, site->interface);
}

static void visit_interface(const char *name, struct visitor *visitor)
{
	char path[PATH_LENGTH];
	char target[PATH_LENGTH];

	snprintf(path, sizeof(path), DEVICE "/device/net/%s", name);
	snprintf(target, sizeof(target), "/sys/class/net/%s", name);
	visitor->visit(visitor, ENTRY_LINK, path, target);
	visitor->visit(visitor, ENTRY_FILE, DEVICE "/parent", name);
}

void layout_visit(const struct site *site, struct visitor *visitor)
{
	char guid[GROUPS_LENGTH];

	for (size_t i = 0; i < RTE_DIM(constants); i++)
		visitor->visit(visitor, constants[i].kind, constants[i].path, constants[i].text);
	in_groups(&site->guid, sizeof(site->guid), guid);
	visitor->visit(visitor, ENTRY_FILE, DEVICE "/node_guid", guid);
	visitor->visit(visitor, ENTRY_FILE, DEVICE "/sys_image_guid", guid);
	for (unsigned int i = 0; i < GID_TABLE_LENGTH; i++)
		visit_gid(site, i, visitor);
	if (site->interface[0] != '\0')
		visit_interface(site->interface, visitor);
}
