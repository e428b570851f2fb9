/* SPDX-License-Identifier: BSD-3-Clause */
/* What sysfs and /dev/infiniband show of the process's devices, in the kernel's formats. */
#include <errno.h>
#include <infiniband/verbs.h>
#include <inttypes.h>
#include <rte_common.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "verbs/device/inspect.h"
#include "verbs/shim/sysfs/tree.h"

#define PORT "ports/1"

/* A visit of the entries below one directory. */
struct walk {
	struct visitor *visitor;
	char directory[ENTRY_PATH_LENGTH];
};

static struct walk walk_of(struct visitor *visitor, const char *parent, const char *name)
{
	struct walk walk = {visitor, ""};

	snprintf(walk.directory, sizeof(walk.directory), "%s/%s", parent, name);
	return walk;
}

/* The entry's path is formatted, and lies below the walk's directory. */
static __attribute__((format(printf, 4, 5))) void
visit(const struct walk *walk, enum entry_kind kind, const char *text, const char *format, ...)
{
	char path[ENTRY_PATH_LENGTH];
	size_t length = snprintf(path, sizeof(path), "%s/", walk->directory);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(path + length, sizeof(path) - length, format, arguments);
	va_end(arguments);
	walk->visitor->visit(walk->visitor, kind, path, text);
}

static void visit_described(void *walk, const char *name, const char *text)
{
	visit(walk, ENTRY_ATTRIBUTE, text, "%s", name);
}

static void visit_port_number(const struct walk *walk, const char *name, const char *format,
			      uint32_t number)
{
	char text[ENTRY_TEXT_LENGTH];

	snprintf(text, sizeof(text), format, number);
	visit(walk, ENTRY_FILE, text, PORT "/%s", name);
}

static void visit_port(const struct description *description, const struct walk *walk)
{
	struct ibv_port_attr port;

	description_port(description, &port);
	visit_port_number(walk, "cap_mask", "0x%08x", port.port_cap_flags);
	visit_port_number(walk, "lid", "0x%x", port.lid);
	visit_port_number(walk, "lid_mask_count", "%u", port.lmc);
	visit_port_number(walk, "sm_lid", "0x%x", port.sm_lid);
	visit_port_number(walk, "sm_sl", "%u", port.sm_sl);
}

static void visit_counters(const struct counter_values *counters, const struct walk *walk)
{
	char text[ENTRY_TEXT_LENGTH];

	for (unsigned int i = 0; i < counters->count; i++) {
		const struct counter_value *counter = &counters->list[i];

		snprintf(text, sizeof(text), "%" PRIu64, counter->value);
		visit(walk, ENTRY_ATTRIBUTE, counters->has_values ? text : NULL, PORT "/%s/%s",
		      counter->group, counter->name);
	}
}

static int visit_state(struct verbs_device *dev, struct walk *walk, bool with_counts)
{
	struct description description;
	struct counter_values counters = {.has_values = with_counts};
	int error = device_inspect(dev, &description, &counters);

	if (error != 0)
		return error;
	description_visit(&description, visit_described, walk);
	visit_port(&description, walk);
	visit_counters(&counters, walk);
	free(counters.list);
	return 0;
}

static void visit_gid(const struct gid *gid, unsigned int index, const struct walk *walk)
{
	char text[HEX_GROUPS_LENGTH];

	description_format_hex(&gid->addr, sizeof(gid->addr), text);
	visit(walk, ENTRY_ATTRIBUTE, text, PORT "/gids/%u", index);
	/* The kernel fails a read of an empty slot's attributes. Here it is the open that fails. */
	if (uroce_addr_is_none(&gid->addr))
		return;
	visit(walk, ENTRY_ATTRIBUTE, "RoCE v2", PORT "/gid_attrs/types/%u", index);
	visit(walk, ENTRY_ATTRIBUTE, if_indextoname(gid->ifindex, text), PORT "/gid_attrs/ndevs/%u",
	      index);
}

static int visit_gids(struct verbs_device *dev, const struct walk *walk)
{
	struct gid *gids = malloc(GID_TABLE_LENGTH * sizeof(*gids));
	int error = gids != NULL ? host_addrs_copy_gids(dev, 0, GID_TABLE_LENGTH, gids) : -ENOMEM;

	for (unsigned int i = 0; i < GID_TABLE_LENGTH && error == 0; i++)
		visit_gid(&gids[i], i, walk);
	free(gids);
	return error;
}

static void visit_verbs_node(const struct verbs_device *dev, struct visitor *visitor)
{
	struct walk walk = walk_of(visitor, VERBS_DEVICES, dev->ibv.dev_name);
	char target[ENTRY_TEXT_LENGTH];

	snprintf(target, sizeof(target), "../../infiniband/%s/device", dev->config.name);
	visit(&walk, ENTRY_FILE, "1", "abi_version");
	visit(&walk, ENTRY_FILE, dev->config.name, "ibdev");
	visit(&walk, ENTRY_FILE, "1:3", "dev");
	visit(&walk, ENTRY_LINK, target, "device");
	walk = (struct walk){visitor, NODES};
	visit(&walk, ENTRY_LINK, "/dev/null", "%s", dev->ibv.dev_name);
}

/* The device leads to its interface, and the interface back to the device. */
static void visit_interface(const struct verbs_device *dev, const struct walk *device)
{
	const char *name = dev->config.interface;
	struct walk interface = walk_of(device->visitor, INTERFACES, name);
	char target[ENTRY_TEXT_LENGTH];

	snprintf(target, sizeof(target), INTERFACES "/%s", name);
	visit(device, ENTRY_LINK, target, "device/net/%s", name);
	visit(device, ENTRY_FILE, name, "parent");
	snprintf(target, sizeof(target), "../../../../infiniband/%s", dev->config.name);
	visit(&interface, ENTRY_LINK, target, "device/infiniband/%s", dev->config.name);
	snprintf(target, sizeof(target), "../../../../infiniband_verbs/%s", dev->ibv.dev_name);
	visit(&interface, ENTRY_LINK, target, "device/infiniband_verbs/%s", dev->ibv.dev_name);
}

static int visit_device(struct verbs_device *dev, struct visitor *visitor)
{
	struct walk walk = walk_of(visitor, DEVICES, dev->config.name);
	int error;

	visit(&walk, ENTRY_FILE, "-1", "device/numa_node");
	visit(&walk, ENTRY_FILE, "0xffff", PORT "/pkeys/0");
	visit(&walk, ENTRY_DIRECTORY, "", PORT "/counters");
	visit(&walk, ENTRY_DIRECTORY, "", PORT "/hw_counters");
	visit_verbs_node(dev, visitor);
	visit_interface(dev, &walk);
	error = visit_state(dev, &walk, false);
	return error != 0 ? error : visit_gids(dev, &walk);
}

int layout_visit(struct visitor *visitor)
{
	struct verbs_device *dev = device_list_get();
	int error = dev != NULL ? 0 : -errno;

	visitor->visit(visitor, ENTRY_FILE, VERBS_DEVICES "/abi_version", "6");
	/* Programs only check that the nodes are character devices, open to them. */
	visitor->visit(visitor, ENTRY_LINK, NODES "/rdma_cm", "/dev/null");
	for (; dev != NULL && error == 0; dev = dev->next)
		error = visit_device(dev, visitor);
	return error;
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
	int error = dev != NULL ? 0 : -errno;

	for (; dev != NULL && error == 0; dev = dev->next) {
		struct walk walk = walk_of(&search.visitor, DEVICES, dev->config.name);
		size_t length = strlen(walk.directory);

		if (strncmp(path, walk.directory, length) != 0 || path[length] != '/')
			continue;
		if (STARTS_WITH(path + length, "/" PORT "/gid"))
			error = visit_gids(dev, &walk);
		else
			error = visit_state(dev, &walk, true);
	}
	return error != 0 ? error : search.result;
}
