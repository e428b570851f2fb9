/* SPDX-License-Identifier: BSD-3-Clause */
/* The commands that switch optional counters on and off. */
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "call.h"

/* Sets `chosen` for the counters that `name` stands for. A pattern matches only optional ones. */
static int match_counters(const struct uroce_stats_provider *provider, const char *name,
			  bool *chosen, char *error)
{
	const char *pattern = strcasecmp(name, "all") == 0 ? "*" : name;
	bool found = false;

	for (unsigned int i = 0; i < provider->count; i++) {
		const struct uroce_stat_desc *desc = &provider->descs[i];

		if (!(desc->flags & UROCE_STAT_OPTIONAL)) {
			if (strcasecmp(desc->name, name) == 0)
				return control_error(
					error, "counter '%s' is not optional: it is always on",
					desc->name);
		} else if (fnmatch(pattern, desc->name, FNM_CASEFOLD | FNM_NOESCAPE) == 0) {
			chosen[i] = true;
			found = true;
		}
	}
	if (!found)
		return control_error(error, "unknown optional counter '%s'", CONTROL_QUOTE(name));
	return 0;
}

int control_set_optional_counters(struct uroce_device *device, const char *names, bool on,
				  char error[CONTROL_STRING_LENGTH])
{
	struct uroce_stats_group *group = uroce_device_group(device, 0);
	const struct uroce_stats_provider *provider = uroce_stats_provider(group);
	unsigned int indices[provider->count];
	bool chosen[provider->count];
	unsigned int count = 0;
	char *rest = strdupa(names);
	int result;

	memset(chosen, 0, sizeof(chosen));
	while (rest != NULL)
		if (match_counters(provider, control_trim(strsep(&rest, ",")), chosen, error) < 0)
			return -EINVAL;
	for (unsigned int i = 0; i < provider->count; i++)
		if (chosen[i])
			indices[count++] = i;
	result = uroce_stats_switch(group, indices, count, on);
	if (result < 0)
		return control_error(error, "can't switch counters: %s", strerror(-result));
	return 0;
}

static json_t *set_optional_counters(struct control_call *call, bool on)
{
	const struct uroce_stats_group *group = uroce_device_group(call->device, 0);
	const struct uroce_stats_provider *provider = uroce_stats_provider(group);
	json_t *enabled;

	if (control_set_optional_counters(call->device, control_arg(call, "names")->text, on,
					  call->error) < 0)
		return NULL;
	enabled = json_array();
	for (unsigned int i = 0; i < provider->count; i++)
		if ((provider->descs[i].flags & UROCE_STAT_OPTIONAL) &&
		    uroce_stats_is_enabled(group, i))
			control_array_add(enabled, json_string(provider->descs[i].name));
	return json_pack("{so}", "enabled", enabled);
}

static json_t *enable_counters(struct control_call *call)
{
	return set_optional_counters(call, true);
}

static json_t *disable_counters(struct control_call *call)
{
	return set_optional_counters(call, false);
}

static const struct control_param names_params[] = {
	CONTROL_DEVICE_PARAM,
	{"names", CONTROL_COUNTERS, .required = true,
	 .help = "Optional counters, with commas between; 'all', or a pattern such as tx_op_*"},
	{0},
};

const struct control_command control_optional_commands[] = {
	{
		.path = "/rdma/stats/enable",
		.syntax = "set counter DEVICE NAMES on",
		.help = "Switch optional counters on",
		.params = names_params,
		.handler = enable_counters,
	},
	{
		.path = "/rdma/stats/disable",
		.syntax = "set counter DEVICE NAMES off",
		.help = "Switch optional counters off; they keep their values",
		.params = names_params,
		.handler = disable_counters,
	},
	{0},
};
