/* SPDX-License-Identifier: BSD-3-Clause */
/* The command that impairs a link, whose parameters also serve uroce-run's --impair. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "call.h"

static const char *const percent_keys[UROCE_IMPAIRMENTS] = {
	[UROCE_IMPAIR_LOSS] = "loss",	    [UROCE_IMPAIR_DUP] = "dup",
	[UROCE_IMPAIR_REORDER] = "reorder", [UROCE_IMPAIR_CORRUPT] = "corrupt",
	[UROCE_IMPAIR_ECN] = "ecn",
};

/* Two commands at once must not undo each other's settings. */
static pthread_mutex_t settings_lock = PTHREAD_MUTEX_INITIALIZER;

/* Telemetry has no fractions, so a percentage is a string, without trailing zeros. */
static void set_percent(json_t *reply, const char *key, double percent)
{
	char text[CONTROL_NUMBER_LENGTH];
	int length = snprintf(text, sizeof(text), "%.9f", percent);

	while (text[length - 1] == '0')
		length--;
	if (text[length - 1] == '.')
		length--;
	text[length] = '\0';
	control_set_string(reply, key, text);
}

static json_t *describe_impairment(struct uroce_impair *impair)
{
	struct uroce_impair_settings settings;
	json_t *reply = json_object();

	uroce_impair_get(impair, &settings);
	control_set_number(reply, "impaired", uroce_impair_is_on(&settings));
	for (unsigned int kind = 0; kind < UROCE_IMPAIRMENTS; kind++)
		set_percent(reply, percent_keys[kind], settings.percent[kind]);
	control_set_number(reply, "delay_us", settings.delay_us);
	control_set_number(reply, "qpn", settings.qpn);
	control_set_number(reply, "seed", settings.seed);
	return reply;
}

static void apply_args(const struct control_call *call, struct uroce_impair_settings *settings)
{
	bool had_seed =
		settings->seed != 0 || settings->seed_is_chosen || uroce_impair_is_on(settings);

	for (unsigned int kind = 0; kind < UROCE_IMPAIRMENTS; kind++)
		if (control_given(call, percent_keys[kind]))
			settings->percent[kind] = (double)control_number(call, percent_keys[kind]) /
						  CONTROL_ONE_PERCENT;
	if (control_given(call, "delay_us"))
		settings->delay_us = control_number(call, "delay_us");
	if (control_given(call, "qpn"))
		settings->qpn = control_number(call, "qpn");
	if (control_given(call, "seed")) {
		settings->seed = control_number(call, "seed");
		settings->seed_is_chosen = true;
	} else if (!had_seed && uroce_impair_is_on(settings)) {
		settings->seed = 1 + arc4random_uniform(INT32_MAX);
	}
}

static int change_impairment(struct control_call *call, struct uroce_impair *impair)
{
	struct uroce_impair_settings settings = {0};

	if (!control_number(call, "off"))
		uroce_impair_get(impair, &settings);
	apply_args(call, &settings);
	return uroce_impair_set(impair, &settings);
}

static bool has_only_device(const struct control_call *call)
{
	for (unsigned int i = 1; call->command->params[i].key != NULL; i++)
		if (call->args[i].text != NULL)
			return false;
	return true;
}

static json_t *impair_device(struct control_call *call)
{
	struct uroce_impair *impair = call_wrappers(call).impair;
	int error;

	if (impair == NULL)
		return control_fail(call, "%s can't be impaired",
				    control_device_name(call->device));
	if (has_only_device(call))
		return describe_impairment(impair);
	pthread_mutex_lock(&settings_lock);
	error = uroce_device_count_error(call->device, change_impairment(call, impair));
	uroce_device_set_impaired(call->device, control_is_impaired(impair));
	pthread_mutex_unlock(&settings_lock);
	if (error != 0)
		return control_fail(call, "can't impair: %s", strerror(-error));
	control_wait_for_next_step(call->device);
	return describe_impairment(impair);
}

#define PERCENT_PARAM(name, text)                                                                  \
	{name, CONTROL_PERCENT, .max = 100 * CONTROL_ONE_PERCENT, .help = (text)}

const struct control_command control_impair_commands[] = {
	{
		.path = "/rdma/impair",
		.syntax = "impair DEVICE",
		.help = "Impair the RoCE frames sent",
		.params = CONTROL_PARAMS(
			CONTROL_DEVICE_PARAM,
			{"off", CONTROL_SWITCH, .help = "Clear every setting"},
			PERCENT_PARAM("loss", "Percent of frames to lose"),
			PERCENT_PARAM("dup", "Percent to send twice"),
			PERCENT_PARAM("reorder", "Percent to send after a later one"),
			PERCENT_PARAM("corrupt", "Percent to flip a bit in"),
			PERCENT_PARAM("ecn", "Percent to mark as congested"),
			{"delay_us", .max = UROCE_IMPAIR_MAX_DELAY_US,
			 .help = "Microseconds to delay each frame"},
			{"qpn", .max = CONTROL_MAX_QPN, .help = "Only this QP's frames; 0 is all"},
			{"seed", .max = UINT64_MAX, .help = "The same seed picks the same frames"}),
		.handler = impair_device,
		.runs_on = CONTROL_ON_EVERY_PROCESS,
	},
	{0},
};

int control_parse_impairment(const char *spec, struct uroce_impair_settings *settings,
			     char error[CONTROL_STRING_LENGTH])
{
	const struct control_command without_device = {
		.params = control_impair_commands[0].params + 1,
	};
	struct control_call call;
	char copy[CONTROL_REQUEST_LIMIT + 1];

	if (snprintf(copy, sizeof(copy), "%s", spec) >= (int)sizeof(copy))
		return control_error(error, "it is too long");
	if (control_parse_params(&call, NULL, &without_device, copy) < 0)
		return control_error(error, "%s", call.error);
	*settings = (struct uroce_impair_settings){0};
	apply_args(&call, settings);
	return 0;
}
