/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A shared device as a source. The command handlers run in this process, on the statistics store,
 * so no verbs process needs to be alive.
 */
#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "control.h"
#include "control_sockets.h"
#include "link_drivers.h"
#include "source.h"
#include "stats/stats_store.h"
#include "support.h"
#include "uroce_local.h"
#include "uroce_times.h"

struct local {
	struct source source;
	char prefix[UROCE_ADDR_STRLEN];
	struct uroce_local_rundir *rundir;
	struct uroce_device *device;
	struct control control;
	char error[UROCE_LOCAL_ERROR_LENGTH]; /* why there is no device */
};

bool local_is_prefix(const char *prefix)
{
	return strcmp(prefix, LOCAL_PREFIX) == 0 ||
	       uroce_addr_parse(prefix, &(struct uroce_addr){0}) == 0;
}

static int open_rundir(const char *prefix, bool create, struct uroce_local_rundir **rundir,
		       char *error)
{
	char name[NET_DIRECTORY_LENGTH];
	struct uroce_addr addr;

	return uroce_local_rundir_open_named(
		uroce_addr_parse(prefix, &addr) == 0 ? link_net_directory(&addr, name) : NULL,
		create, rundir, error);
}

static bool exists(const char *prefix, bool create)
{
	char error[UROCE_LOCAL_ERROR_LENGTH];
	struct uroce_local_rundir *rundir;
	int result = open_rundir(prefix, create, &rundir, error);

	if (result == 0) {
		/* A program on a DPDK port makes the directory too, for its sysfs tree. */
		if (faccessat(uroce_local_rundir_fd(rundir), STATS_STORE_FILE, F_OK, 0) != 0)
			result = -errno;
		uroce_local_rundir_close(rundir);
	}
	/* -ENOPROTOOPT: the kernel has no netns cookies, so there is no default directory. */
	return create || (result != -ENOENT && result != -ENOPROTOOPT);
}

static int is_net_directory(const struct dirent *entry)
{
	return strncmp(entry->d_name, NET_DIRECTORY_STEM, strlen(NET_DIRECTORY_STEM)) == 0;
}

static void add_if_exists(json_t *found, const char *prefix, bool create)
{
	char text[UROCE_ADDR_STRLEN];
	struct uroce_addr addr;

	if (uroce_addr_parse(prefix, &addr) == 0)
		prefix = uroce_addr_format(&addr, text);
	if (local_is_prefix(prefix) && exists(prefix, create))
		json_array_append_new(found, json_string(prefix));
}

json_t *local_find(const char *wanted, bool create)
{
	struct dirent **entries = NULL;
	json_t *found = json_array();
	int parent;
	int count;

	add_if_exists(found, wanted ?: LOCAL_PREFIX, wanted != NULL && create);
	parent = wanted == NULL ? uroce_local_open_own_directory(NULL, false) : -1;
	if (parent < 0)
		return found;
	count = scandirat(parent, ".", &entries, is_net_directory, versionsort);
	for (int i = 0; i < count; i++) {
		add_if_exists(found, entries[i]->d_name + strlen(NET_DIRECTORY_STEM), false);
		free(entries[i]);
	}
	free((void *)entries);
	close(parent);
	return found;
}

static void release_local(struct source *source)
{
	struct local *local = (struct local *)source;

	if (local->device != NULL)
		uroce_device_close(local->device);
	if (local->rundir != NULL)
		uroce_local_rundir_close(local->rundir);
	local->device = NULL;
	local->rundir = NULL;
}

/* Opens the device anew for each refresh, since the directory may have been replaced. */
static void connect_local(struct source *source)
{
	struct local *local = (struct local *)source;
	struct uroce_link *link;
	int directory;
	int result;

	release_local(source);
	if (open_rundir(local->prefix, false, &local->rundir, local->error) < 0)
		return;
	directory = uroce_local_rundir_fd(local->rundir);
	link = uroce_local_reader_link(local->rundir);
	if (strcmp(local->prefix, LOCAL_PREFIX) != 0)
		link->driver = UROCE_UDP_DRIVER;
	result = uroce_device_open_reader(
		&(struct uroce_device_config){LOCAL_DEVICE, link, .directory = &directory},
		&local->device);
	if (result < 0) {
		snprintf(local->error, sizeof(local->error), "can't read its statistics: %s",
			 control_explain_stats_store(result));
		return;
	}
	control_init(&local->control, &local->device, 1);
}

static int ask_local(struct source *source, const char *request, uint64_t timeout_ns,
		     json_t **reply, char error[CONTROL_STRING_LENGTH])
{
	struct local *local = (struct local *)source;
	uint64_t *forward_timeout_ns = &local->control.timeout_ns;
	uint64_t start = host_monotonic_ns();
	char *text;
	int result;

	if (local->rundir == NULL)
		connect_local(source);
	if (local->device == NULL) {
		control_error(error, "%s", local->error);
		return -EPROTO;
	}
	if (timeout_ns < *forward_timeout_ns)
		*forward_timeout_ns = timeout_ns;
	text = check_alloc(control_respond(&local->control, request));
	if (host_monotonic_ns() - start >= timeout_ns)
		*forward_timeout_ns = STAT_REPEAT_TIMEOUT_NS;
	result = control_unwrap(text, reply);
	free(text);
	if (result < 0)
		control_error(error, "unknown command");
	return result;
}

static void close_local(struct source *source)
{
	release_local(source);
	free(source);
}

struct source *local_open(const char *prefix)
{
	struct local *local = check_alloc(calloc(1, sizeof(*local)));

	local->source = (struct source){.connect = connect_local,
					.ask = ask_local,
					.release = release_local,
					.close = close_local};
	snprintf(local->prefix, sizeof(local->prefix), "%s", prefix);
	return &local->source;
}
