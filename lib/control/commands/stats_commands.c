/* SPDX-License-Identifier: BSD-3-Clause */
/* The commands that read and describe a device's counters. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "call.h"

struct uroce_stats_group *control_group(struct control_call *call)
{
	const char *name = control_arg(call, "group")->text;
	char known[CONTROL_STRING_LENGTH] = "";
	struct uroce_stats_group *group;

	for (unsigned int i = 0; (group = uroce_device_group(call->device, i)) != NULL; i++) {
		const char *candidate = uroce_stats_provider(group)->name;

		if (name == NULL || strcasecmp(candidate, name) == 0)
			return group;
		control_append(known, sizeof(known), "%s%s", i > 0 ? ", " : "", candidate);
	}
	control_error(call->error, "unknown group '%s': use %s", CONTROL_QUOTE(name), known);
	return NULL;
}

/* Sets `engine` to the engine on the call's lcore, or to UROCE_STATS_ALL_ENGINES. */
static int find_engine(struct control_call *call, int *engine)
{
	uint64_t lcore = control_number(call, "lcore");
	struct uroce_device_info info;

	*engine = UROCE_STATS_ALL_ENGINES;
	if (!control_given(call, "lcore"))
		return 0;
	uroce_device_query(call->device, &info);
	for (unsigned int i = 0; i < info.engine_count; i++) {
		if (info.lcores[i] == lcore) {
			*engine = (int)i;
			return 0;
		}
	}
	return control_error(call->error, "%s does not run on lcore %" PRIu64, info.name, lcore);
}

static json_t *page_of_values(struct control_call *call, const struct uroce_stats_group *group,
			      const uint64_t *values)
{
	const struct uroce_stats_provider *provider = uroce_stats_provider(group);
	const char *name = control_arg(call, "name")->text;
	uint64_t index = control_number(call, "from");
	uint64_t end = provider->count;
	struct control_page page = {0};

	if (name != NULL) {
		int found = uroce_stats_find(group, name);

		if (found < 0)
			return control_fail(call, "unknown counter '%s' in %s", CONTROL_QUOTE(name),
					    provider->name);
		if (!uroce_stats_is_enabled(group, found))
			return control_fail(call, "counter '%s' is off, and has no value", name);
		index = found;
		end = index + 1;
	}
	for (; index < end && !page.full; index++)
		if (uroce_stats_is_enabled(group, index))
			control_page_add(&page, index, provider->descs[index].name,
					 json_integer((json_int_t)values[index]));
	return control_page_flat(&page);
}

static json_t *read_stats(struct control_call *call)
{
	struct uroce_stats_group *group = control_group(call);
	uint64_t *values;
	json_t *reply;
	int engine;
	int result;

	if (group == NULL || find_engine(call, &engine) < 0)
		return NULL;
	values = calloc(uroce_stats_provider(group)->count, sizeof(*values));
	if (values == NULL)
		return NULL;
	result = uroce_stats_read(group, engine, values);
	if (result < 0)
		reply = control_fail(call, "can't read %s: %s", uroce_stats_provider(group)->name,
				     strerror(-result));
	else
		reply = page_of_values(call, group, values);
	free(values);
	return reply;
}

static json_t *describe_counter(const struct uroce_stats_group *group, uint64_t index)
{
	const struct uroce_stat_desc *desc = &uroce_stats_provider(group)->descs[index];
	json_t *item = json_object();

	control_set_number(item, "index", index);
	control_set_string(item, "unit", desc->unit);
	control_set_string(item, "kind", desc->flags & UROCE_STAT_GAUGE ? "gauge" : "counter");
	control_set_number(item, "optional", (desc->flags & UROCE_STAT_OPTIONAL) != 0);
	control_set_number(item, "enabled", uroce_stats_is_enabled(group, index));
	control_set_string(item, "help", desc->help);
	return item;
}

static json_t *describe_counters(struct control_call *call)
{
	const struct uroce_stats_group *group = control_group(call);
	const struct uroce_stats_provider *provider;
	struct control_page page = {0};

	if (group == NULL)
		return NULL;
	provider = uroce_stats_provider(group);
	for (uint64_t i = control_number(call, "from"); i < provider->count && !page.full; i++)
		control_page_add(&page, i, provider->descs[i].name, describe_counter(group, i));
	return control_page_list(&page);
}

static json_t *set_lifespan(struct control_call *call)
{
	struct uroce_stats_group *group = control_group(call);
	struct uroce_stats_cache cache;
	json_t *reply;

	if (group == NULL)
		return NULL;
	if (control_given(call, "ms"))
		uroce_stats_set_lifespan(group, control_number(call, "ms"));
	cache = uroce_stats_cache(group);
	reply = control_number_reply("ms", cache.lifespan_ms);
	control_set_number(reply, "refreshes", cache.refreshes);
	control_set_number(reply, "hits", cache.hits);
	return reply;
}

#define GROUP_PARAM                                                                                \
	{.key = "group", .type = CONTROL_GROUP, .help = "The group of counters, if not hw_counters"}

static const struct control_param stats_params[] = {
	CONTROL_DEVICE_PARAM,
	GROUP_PARAM,
	{.key = "name", .type = CONTROL_COUNTER, .help = "Only this counter"},
	{.key = "lcore", .max = UINT16_MAX, .help = "Only this lcore's share"},
	CONTROL_FROM_PARAM,
	{0},
};

const struct control_command control_stats_commands[] = {
	{
		.path = "/rdma/stats",
		.syntax = "show stats DEVICE|all [GROUP]",
		.help = "Read a device's counters",
		.params = stats_params,
		.handler = read_stats,
	},
	{
		.path = "/rdma/stats/desc",
		.syntax = "show counters DEVICE [GROUP]",
		.help = "Say what each counter means",
		.params = CONTROL_PARAMS(CONTROL_DEVICE_PARAM, GROUP_PARAM, CONTROL_FROM_PARAM),
		.handler = describe_counters,
		.columns = "counter unit enabled help",
	},
	{
		.path = "/rdma/stats/lifespan",
		.syntax = "set lifespan DEVICE [GROUP] MS",
		.help = "Set how long one snapshot of a group serves its readers",
		.params = CONTROL_PARAMS(CONTROL_DEVICE_PARAM, GROUP_PARAM,
					 {.key = "ms",
					  .max = UROCE_STATS_MAX_LIFESPAN_MS,
					  .help = "Milliseconds; 0 is always fresh"}),
		.handler = set_lifespan,
	},
	{0},
};
