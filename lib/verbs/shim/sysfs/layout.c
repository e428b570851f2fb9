/* SPDX-License-Identifier: BSD-3-Clause */
/* What sysfs and /dev/infiniband show of the process's first device, in the kernel's formats. */
#include <errno.h>
#include <infiniband/verbs.h>
#include <inttypes.h>
#include <rte_common.h>
#include <stdio.h>
#include <stdlib.h>

#include "verbs/device/inspect.h"
#include "verbs/shim/sysfs/tree.h"

#define UVERBS VERBS_DEVICES "/uverbs0"

static const struct entry {
	enum entry_kind kind;
	const char *path;
	const char *text;
} constants[] = {
	{ENTRY_FILE, DEVICE "/device/numa_node", "-1"},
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

static void visit_described(void *context, const char *name, const char *text)
{
	struct visitor *visitor = context;
	char path[ENTRY_PATH_LENGTH];

	snprintf(path, sizeof(path), DEVICE "/%s", name);
	visitor->visit(visitor, ENTRY_ATTRIBUTE, path, text);
}

static void visit_number(struct visitor *visitor, const char *path, const char *format,
			 uint32_t number)
{
	char text[ENTRY_TEXT_LENGTH];

	snprintf(text, sizeof(text), format, number);
	visitor->visit(visitor, ENTRY_FILE, path, text);
}

static void visit_port(const struct description *description, struct visitor *visitor)
{
	struct ibv_port_attr port;

	description_port(description, &port);
	visit_number(visitor, PORT "/cap_mask", "0x%08x", port.port_cap_flags);
	visit_number(visitor, PORT "/lid", "0x%x", port.lid);
	visit_number(visitor, PORT "/lid_mask_count", "%u", port.lmc);
	visit_number(visitor, PORT "/sm_lid", "0x%x", port.sm_lid);
	visit_number(visitor, PORT "/sm_sl", "%u", port.sm_sl);
}

static void visit_counters(const struct counter_values *counters, struct visitor *visitor)
{
	char path[ENTRY_PATH_LENGTH];
	char text[ENTRY_TEXT_LENGTH];

	for (unsigned int i = 0; i < counters->count; i++) {
		const struct counter_value *counter = &counters->list[i];

		snprintf(path, sizeof(path), PORT "/%s/%s", counter->group, counter->name);
		snprintf(text, sizeof(text), "%" PRIu64, counter->value);
		visitor->visit(visitor, ENTRY_ATTRIBUTE, path, counters->has_values ? text : NULL);
	}
}

static int visit_device(struct verbs_device *dev, struct visitor *visitor, bool with_counts)
{
	struct description description;
	struct counter_values counters = {.has_values = with_counts};
	int error = device_inspect(dev, &description, &counters);

	if (error != 0)
		return error;
	description_visit(&description, visit_described, visitor);
	visit_port(&description, visitor);
	visit_counters(&counters, visitor);
	free(counters.list);
	return 0;
}

static void visit_numbered(struct visitor *visitor, const char *directory, unsigned int index,
			   const char *line)
{
	char path[ENTRY_PATH_LENGTH];

	snprintf(path, sizeof(path), "%s/%u", directory, index);
	visitor->visit(visitor, ENTRY_ATTRIBUTE, path, line);
}

static void visit_gid(const struct gid *gid, unsigned int index, struct visitor *visitor)
{
	char text[HEX_GROUPS_LENGTH];

	description_format_hex(&gid->addr, sizeof(gid->addr), text);
	visit_numbered(visitor, PORT "/gids", index, text);
	/* The kernel fails a read of an empty slot's attributes. Here it is the open that fails. */
	if (uroce_addr_is_none(&gid->addr))
		return;
	visit_numbered(visitor, PORT "/gid_attrs/types", index, "RoCE v2");
	visit_numbered(visitor, PORT "/gid_attrs/ndevs", index, if_indextoname(gid->ifindex, text));
}

static int visit_gids(struct verbs_device *dev, struct visitor *visitor)
{
	struct gid *gids = malloc(GID_TABLE_LENGTH * sizeof(*gids));
	int error = gids != NULL ? host_addrs_copy_gids(dev, 0, GID_TABLE_LENGTH, gids) : -ENOMEM;

	for (unsigned int i = 0; i < GID_TABLE_LENGTH && error == 0; i++)
		visit_gid(&gids[i], i, visitor);
	free(gids);
	return error;
}

static void visit_interface(const char *name, struct visitor *visitor)
{
	char path[ENTRY_PATH_LENGTH];
	char target[ENTRY_TEXT_LENGTH];

	snprintf(path, sizeof(path), DEVICE "/device/net/%s", name);
	snprintf(target, sizeof(target), "/sys/class/net/%s", name);
	visitor->visit(visitor, ENTRY_LINK, path, target);
	visitor->visit(visitor, ENTRY_FILE, DEVICE "/parent", name);
}

int layout_visit(struct visitor *visitor)
{
	struct verbs_device *dev = device_list_get();
	int error;

	if (dev == NULL)
		return -errno;
	for (size_t i = 0; i < RTE_DIM(constants); i++)
		visitor->visit(visitor, constants[i].kind, constants[i].path, constants[i].text);
	visit_interface(dev->config.interface, visitor);
	error = visit_device(dev, visitor, false);
	return error != 0 ? error : visit_gids(dev, visitor);
}

struct search {
	struct visitor visitor;
	const char *path;
	char *text;
	int result;
};

static void copy_if_wanted(struct visitor *visitor, enum entry_kind kind, const char *path,
			   const char *text)
{
	struct search *search = container_of(visitor, struct search, visitor);

	if (strcmp(path, search->path) != 0)
		return;
	if (text == NULL)
		search->result = -ENODATA;
	else
		search->result = snprintf(search->text, ENTRY_TEXT_LENGTH, "%s\n", text);
}

int layout_read(const char *path, char text[ENTRY_TEXT_LENGTH])
{
	/* The kernel gives EINVAL for a GID's attribute once the GID has gone. */
	struct search search = {{copy_if_wanted}, path, text, .result = -EINVAL};
	struct verbs_device *dev = device_list_get();
	int error;

	if (dev == NULL)
		return -errno;
	if (STARTS_WITH(path, PORT "/gid"))
		error = visit_gids(dev, &search.visitor);
	else
		error = visit_device(dev, &search.visitor, true);
	return error != 0 ? error : search.result;
}
