/* SPDX-License-Identifier: BSD-3-Clause */
#include "verbs/device/inspect.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/cancel.h"
#include "verbs/engine/lock.h"
#include "verbs/dpdk/port.h"
#include "verbs/dpdk/port_owner.h"
#include "verbs/device/device.h"
#include "stats/stats_store.h"
#include "wire/roce.h"
#include "verbs/device/env.h"

/* What DPDK's driver says, whatever the interface. */
#define AF_PACKET_DRIVER "net_af_packet"
#define AF_PACKET_SPEED_MBPS 10000

static void set_driver(struct description *description, const char *driver)
{
	memcpy(description->driver, driver, strnlen(driver, sizeof(description->driver) - 1));
}

static int add_group(struct uroce_stats_group *group, struct counter_values *counters)
{
	const struct uroce_stats_provider *provider = uroce_stats_provider(group);
	uint64_t *values = calloc(provider->count, sizeof(*values));
	struct counter_value *longer =
		realloc(counters->list, (counters->count + provider->count) * sizeof(*longer));
	int error = 0;

	if (longer != NULL)
		counters->list = longer;
	if (values == NULL || longer == NULL)
		error = -ENOMEM;
	/* The share of the one engine is the whole, and unlike the sum it is never cached. */
	if (error == 0 && counters->has_values)
		counters->has_values = uroce_stats_read(group, 0, values) == 0;
	for (unsigned int i = 0; i < provider->count && error == 0; i++)
		if (uroce_stats_is_enabled(group, i))
			counters->list[counters->count++] = (struct counter_value){
				provider->name, provider->descs[i].name, values[i]};
	free(values);
	return error;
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

static int read_statistics(struct uroce_local_rundir *home, struct description *description,
			   struct counter_values *counters)
{
	int directory = uroce_local_rundir_fd(home);
	struct uroce_device_config config = {DEVICE_NAME, uroce_local_reader_link(home),
					     .directory = &directory};
	struct uroce_device *reader;
	int error = uroce_device_open_reader(&config, &reader);

	if (error != 0)
		return error;
	error = read_device(reader, description, counters);
	uroce_device_close(reader);
	return error;
}

/* The counters of a device that has never run, which are all 0. */
static int list_counters(struct counter_values *counters)
{
	static struct uroce_link link = {
		.driver = "local", .mac = UROCE_LOCAL_MAC, .mtu = UROCE_LOCAL_MTU};
	struct uroce_device *reader;
	bool has_values;
	int error;

	if (counters == NULL)
		return 0;
	error = uroce_device_open_reader(
		&(struct uroce_device_config){.name = DEVICE_NAME, .link = &link}, &reader);
	if (error != 0)
		return error;
	has_values = counters->has_values;
	counters->has_values = false;
	error = add_counters(reader, counters);
	counters->has_values = has_values;
	uroce_device_close(reader);
	return error;
}

/* It makes no statistics file, since uroce-stat shows the device once there is one. */
static int read_local_device(struct description *description, struct counter_values *counters)
{
	struct uroce_local_rundir *home = NULL;
	int error = site_open_home(false, &home);
	int directory = home != NULL ? uroce_local_rundir_fd(home) : -1;

	if (error != 0 && error != -ENOENT)
		return error;
	if (home != NULL && faccessat(directory, STATS_STORE_FILE, F_OK, 0) == 0) {
		error = read_statistics(home, description, counters);
	} else {
		description->up = true;
		set_driver(description, "local");
		error = list_counters(counters);
	}
	if (home != NULL)
		uroce_local_rundir_close(home);
	return error;
}

/* A DPDK port has one process, and a mere reader must not take it. */
static int read_idle_port(struct description *description, struct counter_values *counters)
{
	description->up = true;
	if (getenv(ENV_IFACE) != NULL) {
		description->up = netdev_flags(site_get()->interface) & IFF_RUNNING;
		description->speed = AF_PACKET_SPEED_MBPS;
		set_driver(description, AF_PACKET_DRIVER);
		/* Only that process knows whether the link has been set down. */
		if (description->up && port_is_taken())
			port_owner_describe(description);
	}
	if (counters != NULL)
		counters->has_values = false;
	return list_counters(counters);
}

/* -ENODEV if this process does not have the device open. */
static int read_own_device(struct description *description, struct counter_values *counters)
{
	bool was_held = hold_is_mine();
	int error = -ENODEV;

	if (!was_held)
		runtime_hold();
	if (runtime.engine != NULL)
		error = read_device(runtime.device, description, counters);
	if (!was_held)
		runtime_leave();
	return error;
}

int inspect_device(struct description *description, struct counter_values *counters)
{
	UNCANCELLABLE;
	const struct site *site = site_get();
	int error;

	if (site == NULL)
		return -ENODEV;
	*description =
		(struct description){.guid = site->guid, .roce_mtu = roce_mtu_for_link(site->mtu)};
	error = read_own_device(description, counters);
	if (error == -ENODEV && site->is_local)
		error = read_local_device(description, counters);
	else if (error == -ENODEV)
		error = read_idle_port(description, counters);
	if (error != 0 && counters != NULL) {
		free(counters->list);
		*counters = (struct counter_values){0};
	}
	return error;
}
