/* SPDX-License-Identifier: BSD-3-Clause */
/* The commands on counter sets. */
#include <errno.h>
#include <string.h>

#include "call.h"

/* The names of enum uroce_auto_mode. */
static const char *const auto_modes[] = {"off", "type", "pid", "type+pid", NULL};

static json_t *set_auto_mode(struct control_call *call)
{
	if (control_given(call, "auto")) {
		int result = uroce_sets_set_auto_mode(call->device, control_number(call, "auto"));

		if (result < 0)
			return control_fail(call, "some QPs got no set: %s", strerror(-result));
		if (call_sync_others(call) < 0)
			return control_fail(call, "some QPs got no set: %s", strdupa(call->error));
	}
	return json_pack("{ss}", "auto", auto_modes[uroce_sets_auto_mode(call->device)]);
}

static json_t *fail_with_errno(struct control_call *call, int result, uint32_t set)
{
	const char *device = control_device_name(call->device);

	switch (result) {
	case -ESRCH:
		return control_fail(call, "%s has no QP with that qpn", device);
	case -ENOENT:
		return control_fail(call, "%s has no set %u", device, set);
	case -EBUSY:
		return control_fail(call, "the QP is in set %u already: unbind it first", set);
	case -EALREADY:
		return control_fail(call, "the QP is in no set");
	case -EPERM:
		return control_fail(call, "set %u is automatic, and takes no QP by hand", set);
	case -EOVERFLOW:
		return control_fail(call, "%s has had as many sets as it can number", device);
	default:
		return control_fail(call, "%s", strerror(-result));
	}
}

static json_t *bind_qp(struct control_call *call)
{
	uint32_t set = control_number(call, "set");
	int result = uroce_set_bind(call->device, control_number(call, "qpn"), &set);

	if (result < 0)
		return fail_with_errno(call, result, set);
	return control_number_reply("set", set);
}

static json_t *unbind_qp(struct control_call *call)
{
	uint32_t set = 0;
	int result = uroce_set_unbind(call->device, control_number(call, "qpn"), &set);

	if (result < 0)
		return fail_with_errno(call, result, set);
	return control_number_reply("set", set);
}

static json_t *describe_set(const struct uroce_set_info *set)
{
	json_t *item = json_object();

	control_set_string(item, "mode", set->mode != 0 ? "auto" : "manual");
	control_set_number(item, "qps", set->qps);
	if (set->mode & UROCE_AUTO_TYPE)
		control_set_string(item, "type", uroce_qp_type_name(set->type));
	if (set->mode & UROCE_AUTO_PID)
		control_set_number(item, "pid", set->pid);
	if (set->program[0] != '\0')
		control_set_string(item, "comm", set->program);
	return item;
}

static json_t *list_sets(struct control_call *call)
{
	struct control_page page = {0};
	struct uroce_set_info set;

	for (uint64_t from = control_number(call, "from");
	     from <= UINT32_MAX && !page.full && uroce_sets_list(call->device, from, &set, 1) != 0;
	     from = set.number + UINT64_C(1))
		control_page_add(&page, set.number, NULL, describe_set(&set));
	return control_page_list(&page);
}

static json_t *read_set(struct control_call *call)
{
	const struct uroce_stats_group *group = uroce_device_group(call->device, 0);
	const struct uroce_stats_provider *provider = uroce_stats_provider(group);
	uint32_t set = control_number(call, "set");
	uint64_t values[provider->count];
	struct control_page page = {0};
	int result = uroce_set_read(call->device, set, values);

	if (result < 0)
		return fail_with_errno(call, result, set);
	for (uint64_t i = control_number(call, "from"); i < provider->count && !page.full; i++)
		if (uroce_sets_have(&provider->descs[i]) && uroce_stats_is_enabled(group, i))
			control_page_add(&page, i, provider->descs[i].name,
					 json_integer((json_int_t)values[i]));
	return control_page_flat(&page);
}

#define SET_PARAM(is_required, text)                                                               \
	{.key = "set", .required = (is_required), .min = 1, .max = UINT32_MAX, .help = (text)}

const struct control_command control_set_commands[] = {
	{
		.path = "/rdma/set/mode",
		.syntax = "set auto DEVICE AUTO",
		.help = "Put QPs into counter sets by type, by process or by both",
		.params = CONTROL_PARAMS(CONTROL_DEVICE_PARAM,
					 {"auto", CONTROL_CHOICE, .choices = auto_modes,
					  .help = "What a set's QPs have in common"}),
		.handler = set_auto_mode,
	},
	{
		.path = "/rdma/set/bind",
		.syntax = "qp bind DEVICE QPN [SET]",
		.help = "Bind a QP to a counter set",
		.params = CONTROL_PARAMS(CONTROL_DEVICE_PARAM, CONTROL_QPN_PARAM,
					 SET_PARAM(false, "The set, if not a new one")),
		.handler = bind_qp,
		.runs_on = CONTROL_ON_QP_OWNER,
	},
	{
		.path = "/rdma/set/unbind",
		.syntax = "qp unbind DEVICE QPN",
		.help = "Take a QP out of its counter set",
		.params = CONTROL_PARAMS(CONTROL_DEVICE_PARAM, CONTROL_QPN_PARAM),
		.handler = unbind_qp,
		.runs_on = CONTROL_ON_QP_OWNER,
	},
	{
		.path = "/rdma/set/list",
		.syntax = "show sets DEVICE",
		.help = "List the counter sets that have QPs",
		.params = CONTROL_PARAMS(CONTROL_DEVICE_PARAM, CONTROL_FROM_PARAM),
		.handler = list_sets,
		.columns = "set mode qps type pid",
	},
	{
		.path = "/rdma/set/stats",
		.syntax = "show set DEVICE SET",
		.help = "Read what a set's QPs did while they were bound",
		.params = CONTROL_PARAMS(CONTROL_DEVICE_PARAM, SET_PARAM(true, "The set"),
					 CONTROL_FROM_PARAM),
		.handler = read_set,
	},
	{0},
};
