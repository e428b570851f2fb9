/* SPDX-License-Identifier: BSD-3-Clause */
/* The command that impairs a link, whose parameters also serve uroce-run's --impair. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/addr.h"
#include "call.h"
#include "shared_impairment.h"
#include "wire/mad.h"
#include "wire/opcode.h"

static const char *const percent_keys[UROCE_IMPAIRMENTS] = {
	[UROCE_IMPAIR_LOSS] = "loss",	    [UROCE_IMPAIR_DUP] = "dup",
	[UROCE_IMPAIR_REORDER] = "reorder", [UROCE_IMPAIR_CORRUPT] = "corrupt",
	[UROCE_IMPAIR_ECN] = "ecn",
};

/* The operations that have no tx_op_ counter. */
#define OTHER_OPS(ROW)                                                                             \
	ROW("cnp", UROCE_IMPAIR_CNP)                                                               \
	ROW("cm", UROCE_IMPAIR_ANY_CM)                                                             \
	ROW("cm_req", UROCE_IMPAIR_CM(CM_REQ))                                                     \
	ROW("cm_mra", UROCE_IMPAIR_CM(CM_MRA))                                                     \
	ROW("cm_rej", UROCE_IMPAIR_CM(CM_REJ))                                                     \
	ROW("cm_rep", UROCE_IMPAIR_CM(CM_REP))                                                     \
	ROW("cm_rtu", UROCE_IMPAIR_CM(CM_RTU))                                                     \
	ROW("cm_dreq", UROCE_IMPAIR_CM(CM_DREQ))                                                   \
	ROW("cm_drep", UROCE_IMPAIR_CM(CM_DREP))                                                   \
	ROW("cm_sidr_req", UROCE_IMPAIR_CM(CM_SIDR_REQ))                                           \
	ROW("cm_sidr_rep", UROCE_IMPAIR_CM(CM_SIDR_REP))
#define OP_NAME(name, op) name,
#define OP_VALUE(name, op) op,

static const char *const op_names[] = {
	"all",
#define OPCODE(opcode, name) name,
#include "stats/counter_table.h"
	OTHER_OPS(OP_NAME) NULL,
};

static const uint32_t op_values[] = {0,
#define OPCODE(opcode, name) UROCE_IMPAIR_OPCODE(opcode),
#include "stats/counter_table.h"
				     OTHER_OPS(OP_VALUE)};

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

static json_t *describe_impairment(const struct uroce_impair_settings *settings)
{
	json_t *reply = json_object();

	control_set_number(reply, "impaired", uroce_impair_is_on(settings));
	for (unsigned int kind = 0; kind < UROCE_IMPAIRMENTS; kind++)
		set_percent(reply, percent_keys[kind], settings->percent[kind]);
	control_set_number(reply, "delay_us", settings->delay_us);
	control_set_number(reply, "qpn", settings->qpn);
	if (!uroce_addr_is_none(&settings->to))
		control_set_string(reply, "to", ADDR_TEXT(&settings->to));
	for (size_t i = 1; op_names[i] != NULL; i++)
		if (op_values[i] == settings->op)
			control_set_string(reply, "op", op_names[i]);
	if (settings->nth != 0)
		control_set_number(reply, "nth", settings->nth);
	control_set_number(reply, "seed", settings->seed);
	return reply;
}

static void apply_args(const struct control_call *call, struct uroce_impair_settings *settings)
{
	bool had_seed;

	if (control_number(call, "off"))
		*settings = (struct uroce_impair_settings){0};
	had_seed = settings->seed != 0 || settings->seed_is_chosen || uroce_impair_is_on(settings);
	for (unsigned int kind = 0; kind < UROCE_IMPAIRMENTS; kind++)
		if (control_given(call, percent_keys[kind]))
			settings->percent[kind] = (double)control_number(call, percent_keys[kind]) /
						  CONTROL_ONE_PERCENT;
	call_take_number(call, "delay_us", &settings->delay_us);
	call_take_number(call, "qpn", &settings->qpn);
	call_take_number(call, "nth", &settings->nth);
	if (control_given(call, "to"))
		settings->to = control_arg(call, "to")->addr;
	if (control_given(call, "op"))
		settings->op = op_values[control_number(call, "op")];
	if (control_given(call, "seed")) {
		settings->seed = control_number(call, "seed");
		settings->seed_is_chosen = true;
	} else if (!had_seed && uroce_impair_is_on(settings)) {
		settings->seed = 1 + arc4random_uniform(INT32_MAX);
	}
}

static int change_private(struct control_call *call)
{
	struct uroce_impair *impair = call_wrappers(call).impair;
	struct uroce_impair_settings settings;
	int error;

	pthread_mutex_lock(&settings_lock);
	uroce_impair_get(impair, &settings);
	apply_args(call, &settings);
	error = uroce_device_count_error(call->device, uroce_impair_set(impair, &settings));
	uroce_device_set_impaired(call->device, control_is_impaired(impair));
	pthread_mutex_unlock(&settings_lock);
	return error;
}

static int change_shared(struct control_call *call)
{
	struct uroce_impair *impair = call_wrappers(call).impair;
	struct uroce_impair_settings settings;
	uint32_t seen = shared_impairment_load(call->device, &settings);
	int error;

	apply_args(call, &settings);
	error = shared_impairment_store(call->device, seen, &settings);
	if (error == 0 && impair != NULL)
		error = shared_impairment_apply(call->device, impair);
	return error;
}

/* For uroce-stat: shows what --impair has given a process, if the device itself is not impaired. */
static json_t *ask_impaired_process(struct control_call *call)
{
	struct uroce_process process;

	for (unsigned int from = 0; uroce_device_list_processes(call->device, from, &process, 1);
	     from = process.number + 1)
		if (process.impaired)
			return call_ask_process(call, process);
	return NULL;
}

static json_t *impair_device(struct control_call *call)
{
	struct uroce_impair *impair = call_wrappers(call).impair;
	bool is_shared = uroce_device_directory(call->device) >= 0;
	struct uroce_impair_settings settings;
	json_t *reply = NULL;

	if (impair == NULL && !is_shared)
		return control_fail(call, "%s can't be impaired",
				    control_device_name(call->device));
	if (call_change_setting(call, is_shared ? change_shared : change_private) < 0)
		return NULL;
	if (impair != NULL)
		uroce_impair_get(impair, &settings);
	else
		shared_impairment_load(call->device, &settings);
	if (impair == NULL && call_has_only_device(call) && !uroce_impair_is_on(&settings))
		reply = ask_impaired_process(call);
	/* That process may just have ended. */
	call->error[0] = '\0';
	return reply ?: describe_impairment(&settings);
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
			{"to", CONTROL_ADDR_OR_ALL, .help = "Only the frames for this peer"},
			{"op", CONTROL_CHOICE, .choices = op_names,
			 .help = "Only this operation, as in tx_op_*, or cnp or cm_*"},
			{"nth", .max = UROCE_IMPAIR_MAX_NTH,
			 .help = "Only the Nth such frame, from 1; 0 is all"},
			{"seed", .max = UINT64_MAX, .help = "The same seed picks the same frames"}),
		.handler = impair_device,
	},
	{0},
};

int control_parse_impairment(const char *spec, struct uroce_impair_settings *settings,
			     char error[CONTROL_STRING_LENGTH])
{
	struct control_spec parsed;

	if (call_parse_spec(&parsed, control_impair_commands, spec) < 0)
		return control_error(error, "%s", parsed.call.error);
	*settings = (struct uroce_impair_settings){0};
	apply_args(&parsed.call, settings);
	return 0;
}
