/* SPDX-License-Identifier: BSD-3-Clause */
/* sysfs: keeps a copy of what Linux has in /sys/class/infiniband. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <netinet/ether.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "session.h"
#include "stop.h"
#include "tree.h"
#include "verbs/device/description.h"
#include "wire/mac.h"

/*
 * DIR/MARKER is the staging directory, and is locked. A file MARKER in a device's directory says
 * that uroce-stat made that directory.
 */
#define MARKER ".uroce-stat"

struct mirror {
	const char *path;
	int staging;
	int devices;
	/* The errors of this round and of the last, by subject. Only a new one is printed. */
	json_t *errors;
	json_t *last_errors;
};

static void report_once(struct mirror *mirror, const char *subject, const char *cause)
{
	if (json_object_get(mirror->last_errors, subject) == NULL)
		report_error("%s: %s", subject, cause);
	json_object_set_new_nocheck(mirror->errors, subject, json_null());
}

static void add_group(json_t *port, struct link *link, const char *group)
{
	json_t *files = child_of(port, group);
	json_t *values = link_values(link, group);
	const char *name;
	json_t *value;

	json_object_foreach (values, name, value)
		if (json_is_integer(value))
			json_object_set_new(
				files, name,
				json_sprintf("%" PRIu64, (uint64_t)json_integer_value(value)));
	json_decref(values);
}

/* Adds a file to the device's tree, with the directories on its path. */
static void add_attribute(void *device, const char *path, const char *text)
{
	char *name = strdupa(path);
	json_t *directory = device;

	while (strchr(name, '/') != NULL)
		directory = child_of(directory, strsep(&name, "/"));
	control_set_string(directory, name, text);
}

static struct description description_of(json_t *info)
{
	struct description description = {
		.up = strcmp(text_of(info, "state"), "up") == 0,
		.speed = control_get_number(info, "speed"),
		.roce_mtu = control_get_number(info, "roce_mtu"),
	};
	struct ether_addr mac;

	snprintf(description.driver, sizeof(description.driver), "%s", text_of(info, "driver"));
	if (ether_aton_r(text_of(info, "mac"), &mac) != NULL)
		mac_to_eui64(mac_load(&mac), (uint8_t *)&description.guid);
	return description;
}

/* The device's directory in the form of tree.h, or NULL if the instance does not answer. */
static json_t *describe_device(struct link *link)
{
	json_t *info = link_info(link);
	struct description description;
	json_t *device;
	json_t *group;
	json_t *port;
	size_t index;

	if (info == NULL)
		return NULL;
	device = json_object();
	control_set_string(device, MARKER, "uroce-stat keeps this directory, and removes it.");
	port = child_of(child_of(device, "ports"), "1");
	/* node_exporter fails on a port without this directory. */
	child_of(port, "counters");
	json_array_foreach (json_object_get(info, "groups"), index, group)
		if (json_is_string(group))
			add_group(port, link, json_string_value(group));
	description = description_of(info);
	description_visit(&description, add_attribute, device);
	json_decref(info);
	return device;
}

static bool is_ours(const struct mirror *mirror, const char *name)
{
	char marker[PATH_MAX];
	struct stat status;

	snprintf(marker, sizeof(marker), "%s/" MARKER, name);
	return fstatat(mirror->devices, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
	       S_ISDIR(status.st_mode) && faccessat(mirror->devices, marker, F_OK, 0) == 0;
}

/* Writes the link's directory. If its device still exists, removes its name from `present`. */
static void put_device(struct mirror *mirror, struct link *link, json_t *present)
{
	json_t *device;
	int result;

	if (json_object_get(present, link->name) != NULL && !is_ours(mirror, link->name)) {
		report_once(mirror, link->name,
			    "left out: class/infiniband has another of that name");
		return;
	}
	device = describe_device(link);
	if (device == NULL)
		return;
	result = tree_put(mirror->staging, mirror->devices, link->name, device);
	if (result < 0)
		report_once(mirror, link->name, strerror(-result));
	json_object_del(present, link->name);
	json_decref(device);
}

static void update_devices(struct mirror *mirror, struct instances *instances)
{
	json_t *present = tree_list(mirror->devices);
	const char *name;
	json_t *unused;

	for (unsigned int i = 0; i < instances->link_count; i++)
		put_device(mirror, instances->links[i], present);
	instances_release(instances);
	json_object_foreach (present, name, unused) {
		int result;

		if (!is_ours(mirror, name))
			continue;
		result = tree_remove(mirror->staging, mirror->devices, name);
		if (result < 0)
			report_once(mirror, name, strerror(-result));
	}
	json_decref(present);
}

static int open_root(const char *path)
{
	char *partial = strdupa(path);
	int root;

	for (char *slash = strchr(partial + 1, '/'); slash != NULL;
	     slash = strchr(slash + 1, '/')) {
		*slash = '\0';
		mkdir(partial, 0755);
		*slash = '/';
	}
	if (mkdir(path, 0755) < 0 && errno != EEXIST)
		return -errno;
	root = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return root < 0 ? -errno : root;
}

static void close_mirror(struct mirror *mirror)
{
	if (mirror->staging >= 0)
		close(mirror->staging);
	if (mirror->devices >= 0)
		close(mirror->devices);
	mirror->staging = mirror->devices = -1;
}

static int open_directories(struct mirror *mirror, int root)
{
	int class;

	mirror->staging = tree_enter(root, MARKER);
	if (mirror->staging < 0)
		return mirror->staging;
	if (flock(mirror->staging, LOCK_EX | LOCK_NB) < 0)
		return -errno;
	class = tree_enter(root, "class");
	if (class < 0)
		return class;
	mirror->devices = tree_enter(class, "infiniband");
	close(class);
	return mirror->devices < 0 ? mirror->devices : 0;
}

static bool is_still_at(int directory, const char *root, const char *name)
{
	char path[PATH_MAX];
	struct stat opened;
	struct stat named;

	snprintf(path, sizeof(path), "%s/%s", root, name);
	return directory >= 0 && fstat(directory, &opened) == 0 && stat(path, &named) == 0 &&
	       opened.st_dev == named.st_dev && opened.st_ino == named.st_ino;
}

/* Opens the directories, and opens them again if somebody has moved or removed them. */
static int open_mirror(struct mirror *mirror)
{
	int result;
	int root;

	if (is_still_at(mirror->staging, mirror->path, MARKER) &&
	    is_still_at(mirror->devices, mirror->path, "class/infiniband"))
		return 0;
	close_mirror(mirror);
	root = open_root(mirror->path);
	result = root < 0 ? root : open_directories(mirror, root);
	if (root >= 0)
		close(root);
	if (result == -EWOULDBLOCK)
		return report_error("another uroce-stat keeps %s", mirror->path);
	if (result < 0)
		return report_error("can't write in %s: %s", mirror->path, strerror(-result));
	return 0;
}

static void report_instances(struct mirror *mirror, struct instances *instances)
{
	struct instance *instance;

	TAILQ_FOREACH (instance, &instances->list, entry) {
		char subject[2 * NAME_LENGTH];

		snprintf(subject, sizeof(subject), "instance %s", instance->prefix);
		if (instance->failures > 0)
			report_once(mirror, subject, instance->error);
	}
	if (instances->link_count == 0)
		report_once(mirror, telemetry_directory(), "waiting for a uroce");
}

static int keep_current(struct mirror *mirror, struct session *session)
{
	uint64_t start;

	catch_stop_signals();
	do {
		start = host_monotonic_ns();
		if (open_mirror(mirror) < 0)
			return -EINVAL;
		instances_refresh(&session->instances);
		update_devices(mirror, &session->instances);
		report_instances(mirror, &session->instances);
		json_decref(mirror->last_errors);
		mirror->last_errors = mirror->errors;
		mirror->errors = json_object();
	} while (sleep_until(start + session->options.interval_ns));
	return 0;
}

static int write_once(struct mirror *mirror, struct session *session)
{
	int result = open_mirror(mirror);

	if (result < 0)
		return result;
	result = find_links(session);
	update_devices(mirror, &session->instances);
	return json_object_size(mirror->errors) > 0 ? -EIO : result;
}

int sysfs_command(struct session *session)
{
	struct mirror mirror = {.staging = -1, .devices = -1};
	int result;

	mirror.path = *session->words;
	if (mirror.path == NULL || *mirror.path == '\0')
		return report_error("missing the directory. See uroce-stat help");
	session->words++;
	if (expect_end(session) < 0)
		return -EINVAL;
	umask(022);
	mirror.errors = json_object();
	if (session->options.once)
		result = write_once(&mirror, session);
	else
		result = keep_current(&mirror, session);
	close_mirror(&mirror);
	json_decref(mirror.errors);
	json_decref(mirror.last_errors);
	return result;
}
