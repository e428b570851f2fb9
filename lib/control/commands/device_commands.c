/* SPDX-License-Identifier: BSD-3-Clause */
/* The commands that list devices, describe one, and set its link up or down. */
#include "call.h"

static json_t *list_devices(struct control_call *call)
{
	json_t *names = json_array();

	for (unsigned int i = 0; i < call->control->device_count; i++)
		control_array_add(
			names, json_string_nocheck(control_device_name(call->control->devices[i])));
	return names;
}

static json_t *list_addrs(const struct uroce_device_info *info)
{
	json_t *addrs = json_array();
	char text[UROCE_ADDR_STRLEN];

	for (unsigned int i = 0; i < info->addr_count; i++)
		control_array_add(addrs, json_sprintf("%s/%u",
						      uroce_addr_format(&info->addrs[i].addr, text),
						      info->addrs[i].length));
	return addrs;
}

static json_t *list_lcores(const struct uroce_device_info *info)
{
	json_t *lcores = json_array();

	for (unsigned int i = 0; i < info->engine_count; i++)
		control_array_add(lcores, json_integer(info->lcores[i]));
	return lcores;
}

static json_t *list_groups(struct uroce_device *device)
{
	const struct uroce_stats_group *group;
	json_t *names = json_array();

	for (unsigned int i = 0; (group = uroce_device_group(device, i)) != NULL; i++)
		control_array_add(names, json_string(uroce_stats_provider(group)->name));
	return names;
}

bool control_is_impaired(struct uroce_impair *impair)
{
	struct uroce_impair_settings settings = {0};

	if (impair != NULL)
		uroce_impair_get(impair, &settings);
	return uroce_impair_is_on(&settings);
}

/* The local device is impaired if the link of any of its processes is. */
static void add_processes(json_t *reply, struct control_call *call)
{
	bool impaired = control_is_impaired(call_wrappers(call).impair);
	struct uroce_process process;
	unsigned int count = 0;
	unsigned int from = 0;

	while (uroce_device_list_processes(call->device, from, &process, 1) != 0) {
		if (process.impaired)
			impaired = true;
		from = process.number + 1;
		count++;
	}
	control_set_number(reply, "impaired", impaired);
	if (call->control->directory >= 0)
		control_set_number(reply, "processes", count);
}

static json_t *describe_device(struct control_call *call)
{
	json_t *reply = json_object();
	struct uroce_device_info info;
	const uint8_t *mac = info.mac;

	uroce_device_query(call->device, &info);
	control_set_string(reply, "state", info.up ? "up" : "down");
	control_set(reply, "addrs", list_addrs(&info));
	control_set_string(reply, "link_local",
			   uroce_addr_format(&info.link_local, (char[UROCE_ADDR_STRLEN]){0}));
	control_set(reply, "mac",
		    json_sprintf("%02x:%02x:%02x:%02x:%02x:%02x", mac[0], mac[1], mac[2], mac[3],
				 mac[4], mac[5]));
	control_set_number(reply, "mtu", info.link_mtu);
	control_set_number(reply, "roce_mtu", info.roce_mtu);
	control_set_string(reply, "driver", info.driver);
	control_set_number(reply, "speed", info.speed);
	control_set_signed(reply, "numa_node", info.numa_node);
	control_set(reply, "lcores", list_lcores(&info));
	control_set(reply, "groups", list_groups(call->device));
	control_set_number(reply, "started", info.started_ms);
	add_processes(reply, call);
	control_set_number(reply, "odp", info.no_paging == NULL);
	if (info.no_paging != NULL)
		control_set_string(reply, "odp_reason", info.no_paging);
	return reply;
}

static const char *const link_states[] = {"down", "up", NULL};

static json_t *set_link_state(struct control_call *call)
{
	struct uroce_device_info info;

	if (control_given(call, "state")) {
		uroce_device_set_link(call->device, control_number(call, "state"));
		control_wait_for_next_step(call->device);
		if (call_sync_others(call) < 0)
			return NULL;
	}
	uroce_device_query(call->device, &info);
	return json_pack("{ss}", "state", link_states[info.up]);
}

const struct control_command control_device_commands[] = {
	{
		.path = "/rdma/list",
		.syntax = "show devices",
		.help = "List the devices",
		.handler = list_devices,
	},
	{
		.path = "/rdma/info",
		.syntax = "show device DEVICE",
		.help = "Describe a device and its link",
		.params = CONTROL_PARAMS(CONTROL_DEVICE_PARAM),
		.handler = describe_device,
	},
	{
		.path = "/rdma/link",
		.syntax = "set link DEVICE STATE",
		.help = "Take a device's link down, or bring it back",
		.params = CONTROL_PARAMS(
			CONTROL_DEVICE_PARAM,
			{"state", CONTROL_CHOICE, .choices = link_states, .help = "The state"}),
		.handler = set_link_state,
	},
	{0},
};
