/* SPDX-License-Identifier: BSD-3-Clause */
/* The values that the console's completion offers for a parameter. */
#include "call.h"

static void suggest_groups(struct uroce_device *device, const char *help, json_t *words)
{
	const struct uroce_stats_group *group;

	for (unsigned int i = 0; (group = uroce_device_group(device, i)) != NULL; i++)
		control_set_string(words, uroce_stats_provider(group)->name, help);
}

static void suggest_counters(struct uroce_device *device, json_t *words)
{
	const struct uroce_stats_group *group;

	for (unsigned int i = 0; (group = uroce_device_group(device, i)) != NULL; i++) {
		const struct uroce_stats_provider *provider = uroce_stats_provider(group);

		for (unsigned int j = 0; j < provider->count; j++)
			control_set_string(words, provider->descs[j].name,
					   provider->descs[j].help ?: "");
	}
}

static void suggest_optional(struct uroce_device *device, json_t *words)
{
	const struct uroce_stats_provider *provider =
		uroce_stats_provider(uroce_device_group(device, 0));

	control_set_string(words, "all", "");
	for (unsigned int i = 0; i < provider->count; i++)
		if (provider->descs[i].flags & UROCE_STAT_OPTIONAL)
			control_set_string(words, provider->descs[i].name, "");
}

static void suggest_placeholder(const struct control_param *param, json_t *words)
{
	char takes[CONTROL_STRING_LENGTH];
	char help[2 * CONTROL_STRING_LENGTH];
	char word[CONTROL_STRING_LENGTH];

	snprintf(word, sizeof(word), "<%s>", param->key);
	snprintf(help, sizeof(help), "%s: %s", param->help, control_describe(param, takes));
	control_set_string(words, word, help);
}

void suggest_values(const struct control *control, const struct control_param *param, json_t *words)
{
	switch (param->type) {
	case CONTROL_DEVICE:
		for (unsigned int i = 0; i < control->device_count; i++)
			control_set_string(words, control_device_name(control->devices[i]), "");
		break;
	case CONTROL_GROUP:
		for (unsigned int i = 0; i < control->device_count; i++)
			suggest_groups(control->devices[i], "A group of counters", words);
		break;
	case CONTROL_COUNTER:
		for (unsigned int i = 0; i < control->device_count; i++)
			suggest_counters(control->devices[i], words);
		break;
	case CONTROL_COUNTERS:
		suggest_optional(control->devices[0], words);
		break;
	case CONTROL_CHOICE:
		for (const char *const *choice = param->choices; *choice != NULL; choice++)
			control_set_string(words, *choice, "");
		break;
	case CONTROL_FLAG:
		control_set_string(words, "0", "Off");
		control_set_string(words, "1", "On");
		break;
	case CONTROL_ID:
		control_set_string(words, "all", "");
		suggest_placeholder(param, words);
		break;
	default:
		suggest_placeholder(param, words);
	}
}
