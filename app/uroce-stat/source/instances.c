/* SPDX-License-Identifier: BSD-3-Clause */
/* Keeps the list of instances and links current, and gives each a unique name. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "control_sockets.h"
#include "instances.h"
#include "support.h"

/* A name is cut to this length, to leave room for the "~N" that makes it unique. */
#define STEM_LENGTH (NAME_LENGTH - 12)

/* Makes `name` from `wanted`, with "~N" if that is in `taken`, and adds it to `taken`. */
static void make_unique_name(json_t *taken, const char *wanted, char name[NAME_LENGTH])
{
	size_t length = strlen(control_escape(wanted, name, STEM_LENGTH));

	for (unsigned int suffix = 2; json_object_get(taken, name) != NULL; suffix++)
		snprintf(name + length, NAME_LENGTH - length, "~%u", suffix);
	json_object_set_new(taken, name, json_null());
}

static void remove_link(struct link *link)
{
	TAILQ_REMOVE(&link->instance->links, link, entry);
	link_clear_cache(link);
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
	link = check_alloc(calloc(1, sizeof(*link)));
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

/* Drops the instances whose sockets are not in `found`, and leaves only new sockets there. */
static void drop_instances(struct instances *instances, json_t *found)
{
	struct instance *next;

	for (struct instance *instance = TAILQ_FIRST(&instances->list); instance != NULL;
	     instance = next) {
		next = TAILQ_NEXT(instance, entry);
		if (json_object_del(found, instance->socket_path) == 0)
			continue;
		TAILQ_REMOVE(&instances->list, instance, entry);
		set_links(instance, NULL);
		instance->source->close(instance->source);
		top_n_free(&instance->flows.top);
		free(instance->socket_path);
		free(instance);
	}
}

static void add_instance(struct instances *instances, const char *socket_path, const char *prefix,
			 struct source *source)
{
	struct instance *instance = check_alloc(calloc(1, sizeof(*instance)));
	json_t *taken = json_object();
	struct instance *other;

	TAILQ_FOREACH (other, &instances->list, entry)
		json_object_set_new(taken, other->prefix, json_null());
	make_unique_name(taken, prefix, instance->prefix);
	json_decref(taken);
	instance->source = source;
	instance->socket_path = check_alloc(strdup(socket_path));
	instance->timeout_ns = instances->timeout_ns;
	TAILQ_INIT(&instance->links);
	TAILQ_INSERT_TAIL(&instances->list, instance, entry);
}

static void find_instances(struct instances *instances)
{
	json_t *found = telemetry_find(instances->wanted);
	json_t *shared = local_find(instances->wanted, instances->create_local);
	const char *path;
	json_t *prefix;
	size_t index;

	json_array_foreach (shared, index, prefix)
		json_object_set(found, json_string_value(prefix), prefix);
	drop_instances(instances, found);
	json_object_foreach (found, path, prefix)
		add_instance(instances, path, json_string_value(prefix),
			     local_is_prefix(path) ? local_open(path) : telemetry_open(path));
	json_decref(shared);
	json_decref(found);
}

static void list_devices(struct instance *instance)
{
	json_t *devices = instance_ask(instance, "/rdma/list");
	/* No failure: a stale socket, another DPDK program, or an instance that starts or ends. */
	bool is_absent = devices != NULL || instance->result == -ENODEV ||
			 instance->result == -ENOSYS || instance->result == -EINVAL;

	instance->answered = json_is_array(devices);
	instance->failures = instance->answered || is_absent ? 0 : 1;
	/* A silent instance keeps its links, so that the names of the others stay. */
	if (instance->failures == 0)
		set_links(instance, devices);
	if (!instance->answered)
		instance->source->release(instance->source);
	json_decref(devices);
}

/* `is_shared`: another instance has a device of the same name, so the name gets the prefix. */
static void name_link(struct link *link, bool is_shared, json_t *taken)
{
	char wanted[2 * NAME_LENGTH];

	snprintf(wanted, sizeof(wanted), "%s%s%s", is_shared ? link->instance->prefix : "",
		 is_shared ? "_" : "", link->device);
	for (char *letter = wanted; *letter != '\0'; letter++)
		if (strchr("/ ,", *letter) != NULL || (letter == wanted && *letter == '.'))
			*letter = '_';
	make_unique_name(taken, wanted, link->name);
}

static void name_links(struct instances *instances)
{
	json_t *taken = json_object();
	json_t *uses = json_object();
	struct instance *instance;
	struct link *link;

	TAILQ_FOREACH (instance, &instances->list, entry)
		TAILQ_FOREACH (link, &instance->links, entry)
			control_set_number(uses, link->device,
					   control_get_number(uses, link->device) + 1);
	TAILQ_FOREACH (instance, &instances->list, entry)
		TAILQ_FOREACH (link, &instance->links, entry)
			name_link(link, control_get_number(uses, link->device) > 1, taken);
	json_decref(taken);
	json_decref(uses);
}

static void collect_links(struct instances *instances, struct instance *instance)
{
	struct link *link;

	TAILQ_FOREACH (link, &instance->links, entry) {
		link->index = instances->link_count++;
		instances->links = check_alloc(reallocarray(instances->links, instances->link_count,
							    sizeof(struct link *)));
		instances->links[link->index] = link;
	}
}

void instances_init(struct instances *instances, const char *wanted, uint64_t timeout_ns)
{
	*instances = (struct instances){.wanted = wanted, .timeout_ns = timeout_ns};
	TAILQ_INIT(&instances->list);
}

void instances_refresh(struct instances *instances)
{
	struct instance *instance;

	find_instances(instances);
	TAILQ_FOREACH (instance, &instances->list, entry)
		instance->source->connect(instance->source);
	instances->link_count = 0;
	TAILQ_FOREACH (instance, &instances->list, entry) {
		list_devices(instance);
		if (instance->answered)
			collect_links(instances, instance);
	}
	name_links(instances);
}

void instances_release(struct instances *instances)
{
	struct instance *instance;

	TAILQ_FOREACH (instance, &instances->list, entry)
		instance->source->release(instance->source);
}

void instances_close(struct instances *instances)
{
	drop_instances(instances, NULL);
	free(instances->links);
}
