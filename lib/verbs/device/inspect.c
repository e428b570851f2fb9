/* SPDX-License-Identifier: BSD-3-Clause */
#include "verbs/device/inspect.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/cancel.h"
#include "stats/stats_store.h"
#include "verbs/dpdk/port.h"
#include "verbs/dpdk/port_owner.h"
#include "wire/roce.h"

/* What DPDK's af_packet driver reports, whatever the interface. */
#define AF_PACKET_DRIVER "net_af_packet"
#define AF_PACKET_SPEED_MBPS 10000

static void set_driver(struct description *description, const char *driver)
{
	snprintf(description->driver, sizeof(description->driver), "%s", driver);
}

static int add_group(struct uroce_stats_group *group, struct counter_values *counters)
{
	const struct uroce_stats_provider *provider = uroce_stats_provider(group);
	uint64_t *values = calloc(provider->count, sizeof(*values));
	struct counter_value *longer =
		realloc(counters->list, (counters->count + provider->count) * sizeof(*longer));

	if (longer != NULL)
		counters->list = longer;
	if (values == NULL || longer == NULL) {
		free(values);
		return -ENOMEM;
	}
	/* The one engine's values are the totals, and unlike the totals they are never cached. */
	if (counters->has_values)
		counters->has_values = uroce_stats_read(group, 0, values) == 0;
	for (unsigned int i = 0; i < provider->count; i++)
		if (uroce_stats_is_enabled(group, i))
			counters->list[counters->count++] = (struct counter_value){
				provider->name, provider->descs[i].name, values[i]};
	free(values);
	return 0;
}

static int add_counters(struct uroce_device *device, struct counter_values *counters)
{
	struct uroce_stats_group *group;
	int error = 0;

	for (unsigned int i = 0; error == 0 && (group = uroce_device_group(device, i)) != NULL;
	     i++) {
		const char *name = uroce_stats_provider(group)->name;

		if (strcmp(name, "counters") == 0 || strcmp(name, "hw_counters") == 0)
			error = add_group(group, counters);
	}
	return error;
}

static int read_device(struct uroce_device *device, struct description *description,
		       struct counter_values *counters)
{
	struct uroce_device_info info;

	uroce_device_query(device, &info);
	description->up = info.up;
	description->speed = info.speed;
	set_driver(description, info.driver);
	return counters != NULL ? add_counters(device, counters) : 0;
}

static struct uroce_link_losses no_losses(struct uroce_link *link)
{
	return (struct uroce_link_losses){0};
}

static int open_blank_reader(struct uroce_device **device)
{
	static const struct uroce_link_ops ops = {.losses = no_losses};
	static struct uroce_link link = {
		.ops = &ops, .driver = "local", .mac = UROCE_LOCAL_MAC, .mtu = UROCE_LOCAL_MTU};

	return uroce_device_open_reader(
		&(struct uroce_device_config){.name = DEVICE_NAME, .link = &link}, device);
}

int device_reader_open(struct device_reader *reader, const struct dev_config *dev_config,
		       bool create)
{
	struct uroce_device_config config = {.name = DEVICE_NAME, .directory = &reader->directory};
	int error;

	*reader = (struct device_reader){.directory = -1};
	error = dev_config_open_rundir(dev_config, create, &reader->rundir);
	if (error != 0)
		return error == -ENOENT && !create ? open_blank_reader(&reader->device) : error;
	reader->directory = uroce_local_rundir_fd(reader->rundir);
	if (!create && faccessat(reader->directory, STATS_STORE_FILE, F_OK, 0) != 0)
		return open_blank_reader(&reader->device);
	config.link = uroce_local_reader_link(reader->rundir);
	return uroce_device_open_reader(&config, &reader->device);
}

void device_reader_close(struct device_reader *reader)
{
	if (reader->device != NULL)
		uroce_device_close(reader->device);
	if (reader->rundir != NULL)
		uroce_local_rundir_close(reader->rundir);
}

/* Lists the counters with the value 0, as in a device that has never run. */
static int list_counter_names(struct counter_values *counters)
{
	struct uroce_device *reader;
	bool has_values;
	int error;

	if (counters == NULL)
		return 0;
	error = open_blank_reader(&reader);
	if (error != 0)
		return error;
	has_values = counters->has_values;
	counters->has_values = false;
	error = add_counters(reader, counters);
	counters->has_values = has_values;
	uroce_device_close(reader);
	return error;
}

static int read_stopped_local_device(const struct dev_config *config,
				     struct description *description,
				     struct counter_values *counters)
{
	struct device_reader reader;
	int error = device_reader_open(&reader, config, false);

	if (error == 0 && device_reader_has_file(&reader)) {
		error = read_device(reader.device, description, counters);
	} else if (error == 0) {
		description->up = true;
		error = list_counter_names(counters);
	}
	set_driver(description, dev_config_is_net(config) ? UROCE_UDP_DRIVER : "local");
	/* While no process runs, nobody has told the file of the interface's state. */
	if (dev_config_is_net(config) && !(netdev_flags(config->interface) & IFF_RUNNING))
		description->up = false;
	if (dev_config_is_via(config)) {
		set_driver(description, config->port.driver);
		description->up = description->up && shared_port_is_ready(reader.directory);
	}
	device_reader_close(&reader);
	return error;
}

/* Only one process can have a DPDK port, so a reader must not start it. */
static int read_stopped_port(const struct dev_config *config, struct description *description,
			     struct counter_values *counters)
{
	description->up = true;
	if (config->runs_on_interface) {
		description->up = netdev_flags(config->interface) & IFF_RUNNING;
		description->speed = AF_PACKET_SPEED_MBPS;
		set_driver(description, AF_PACKET_DRIVER);
		/* Only the port's process knows whether the link has been set down. */
		if (description->up && dpdk_port_is_taken(config))
			port_owner_describe(config, description);
	}
	if (counters != NULL)
		counters->has_values = false;
	return list_counter_names(counters);
}

/* -ENODEV if the device does not run in this process. */
static int read_running_device(struct verbs_device *dev, struct description *description,
			       struct counter_values *counters)
{
	int error = -ENODEV;

	device_enter(dev);
	if (dev->engine != NULL)
		error = read_device(dev->core, description, counters);
	device_leave(dev);
	return error;
}

int device_inspect(struct verbs_device *dev, struct description *description,
		   struct counter_values *counters)
{
	UNCANCELLABLE;
	const struct dev_config *config = &dev->config;
	int error;

	*description = (struct description){
		.guid = config->guid,
		.roce_mtu = roce_mtu_for_link(config->mtu),
	};
	error = read_running_device(dev, description, counters);
	if (error == -ENODEV && config->driver->needs_eal)
		error = read_stopped_port(config, description, counters);
	else if (error == -ENODEV)
		error = read_stopped_local_device(config, description, counters);
	if (error != 0 && counters != NULL) {
		free(counters->list);
		*counters = (struct counter_values){0};
	}
	return error;
}
