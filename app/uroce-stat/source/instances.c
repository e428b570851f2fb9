/* SPDX-License-Identifier: BSD-3-Clause */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "control_sockets.h"
#include "instances.h"
#include "support.h"

/* Leaves room in a name for what makes it unique. */
#define STEM_LENGTH (NAME_LENGTH - 12)

/* No socket has this path. */
#define LOCAL_PLACE ""

/* Makes `name` from `wish`, so that it is not yet in `taken`. */
static void claim_name(json_t *taken, const char *env, char name[NAME_LENGTH])
{
	size_t length = strlen(control_escape(env, name, STEM_LENGTH));

	for (unsigned int rank = 2; json_object_get(taken, name) != NULL; rank++)
		snprintf(name + length, NAME_LENGTH - length, "~%u", rank);
	json_object_set_new(taken, name, json_null());
}

static void remove_link(struct link *link)
{
	TAILQ_REMOVE(&link->instance->links, link, entry);
	link_forget(link);
	free(link);
}

static bool is_listed(json_t *devices, const char *device)
{
	json_t *name;
	size_t index;

	json_array_foreach (devices, index, name)
		if (json_is_string(name) && strcmp(json_string_value(name), device) == 0)
			return true;
	return false;
}

static void add_link(struct instance *instance, const char *device)
{
	struct link *link;

	if (device == NULL || *device == '\0' || strlen(device) >= sizeof(link->device))
		return;
	TAILQ_FOREACH (link, &instance->links, entry)
		if (strcmp(link->device, device) == 0)
			return;
	link = must(calloc(1, sizeof(*link)));
	link->instance = instance;
	snprintf(link->device, sizeof(link->device), "%s", device);
	TAILQ_INSERT_TAIL(&instance->links, link, entry);
}

static void set_links(struct instance *instance, json_t *devices)
{
	json_t *name;
	size_t index;

	for (struct link *link = TAILQ_FIRST(&instance->links), *next; link != NULL; link = next) {
		next = TAILQ_NEXT(link, entry);
		if (!is_listed(devices, link->device))
			remove_link(link);
	}
	json_array_foreach (devices, index, name)
		add_link(instance, json_string_value(name));
}

/* Keeps the instances whose places are in `found`, and leaves only the new places there. */
static void drop_instances(struct fleet *fleet, json_t *found)
{
	struct instance *next;

	for (struct instance *instance = TAILQ_FIRST(&fleet->instances); instance != NULL;
	     instance = next) {
		next = TAILQ_NEXT(instance, entry);
		if (json_object_del(found, instance->place) == 0)
			continue;
		TAILQ_REMOVE(&fleet->instances, instance, entry);
		set_links(instance, NULL);
		instance->source->close(instance->source);
		free(instance->place);
		free(instance);
	}
}

static void add_instance(struct fleet *fleet, const char *place, const char *prefix,
			 struct source *source)
{
	struct instance *instance = must(calloc(1, sizeof(*instance)));
	json_t *taken = json_object();
	struct instance *other;

	TAILQ_FOREACH (other, &fleet->instances, entry)
		json_object_set_new(taken, other->prefix, json_null());
	claim_name(taken, prefix, instance->prefix);
	json_decref(taken);
	instance->source = source;
	instance->place = must(strdup(place));
	instance->patience_ns = fleet->patience_ns;
	TAILQ_INIT(&instance->links);
	TAILQ_INSERT_TAIL(&fleet->instances, instance, entry);
}

static bool has_local(const struct fleet *fleet)
{
	if (fleet->wanted == NULL)
		return local_exists(false);
	return strcmp(fleet->wanted, LOCAL_PREFIX) == 0 && local_exists(fleet->prepares);
}

static void find_instances(struct fleet *fleet)
{
	json_t *found = telemetry_find(fleet->wanted);
	const char *path;
	json_t *prefix;

	if (has_local(fleet))
		json_object_set_new(found, LOCAL_PLACE, json_string(LOCAL_PREFIX));
	drop_instances(fleet, found);
	json_object_foreach (found, path, prefix)
		add_instance(fleet, path, json_string_value(prefix),
			     strcmp(path, LOCAL_PLACE) == 0 ? local_open() : telemetry_open(path));
	json_decref(found);
}

static void list_devices(struct instance *instance)
{
	json_t *devices = instance_ask(instance, "/rdma/list");
	/* A stale socket, another DPDK program, or an instance that is starting or ending. */
	bool is_absent = devices != NULL || instance->result == -ENODEV ||
			 instance->result == -ENOSYS || instance->result == -EINVAL;

	instance->answered = json_is_array(devices);
	instance->failures = !instance->answered && !is_absent;
	/* A silent instance keeps its links, so that the names of the others stay. */
	if (instance->failures == 0)
		set_links(instance, devices);
	if (!instance->answered)
		instance->source->rest(instance->source);
	json_decref(devices);
}

static void name_link(struct link *link, bool is_shared, json_t *taken)
{
	char env[2 * NAME_LENGTH];

	snprintf(env, sizeof(env), "%s%s%s", is_shared ? link->instance->prefix : "",
		 is_shared ? "_" : "", link->device);
	for (char *letter = env; *letter != '\0'; letter++)
		if (strchr("/ ,", *letter) != NULL || (letter == env && *letter == '.'))
			*letter = '_';
	claim_name(taken, env, link->name);
}

static void name_links(struct fleet *fleet)
{
	json_t *taken = json_object();
	json_t *uses = json_object();
	struct instance *instance;
	struct link *link;

	TAILQ_FOREACH (instance, &fleet->instances, entry)
		TAILQ_FOREACH (link, &instance->links, entry)
			control_set_number(uses, link->device,
					   control_get_number(uses, link->device) + 1);
	TAILQ_FOREACH (instance, &fleet->instances, entry)
		TAILQ_FOREACH (link, &instance->links, entry)
			name_link(link, control_get_number(uses, link->device) > 1, taken);
	json_decref(taken);
	json_decref(uses);
}

static void collect_links(struct fleet *fleet, struct instance *instance)
{
	struct link *link;

	TAILQ_FOREACH (link, &instance->links, entry) {
		link->index = fleet->link_count++;
		fleet->links =
			must(reallocarray(fleet->links, fleet->link_count, sizeof(struct link *)));
		fleet->links[link->index] = link;
	}
}

void fleet_init(struct fleet *fleet, const char *wanted, uint64_t patience_ns)
{
	*fleet = (struct fleet){.wanted = wanted, .patience_ns = patience_ns};
	TAILQ_INIT(&fleet->instances);
}

void fleet_refresh(struct fleet *fleet)
{
	struct instance *instance;

	find_instances(fleet);
	TAILQ_FOREACH (instance, &fleet->instances, entry)
		instance->source->wake(instance->source);
	fleet->link_count = 0;
	TAILQ_FOREACH (instance, &fleet->instances, entry) {
		list_devices(instance);
		if (instance->answered)
			collect_links(fleet, instance);
	}
	name_links(fleet);
}

void fleet_rest(struct fleet *fleet)
{
	struct instance *instance;

	TAILQ_FOREACH (instance, &fleet->instances, entry)
		instance->source->rest(instance->source);
}

void fleet_close(struct fleet *fleet)
{
	drop_instances(fleet, NULL);
	free(fleet->links);
}
