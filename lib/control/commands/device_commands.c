/* SPDX-License-Identifier: BSD-3-Clause */
/* The commands that list devices, describe one, and set its link up or down. */
#include "base/addr.h"
#include "call.h"
#include "shared_impairment.h"
#include "wire/mac.h"

#define NEIGHBOURS_AT_ONCE 64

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

/* A shared device is impaired if its settings say so, or the link of any of its processes is. */
static void add_processes(json_t *reply, struct control_call *call)
{
	bool impaired = control_is_impaired(call_wrappers(call).impair);
	const struct uroce_link_procs *procs = uroce_device_link(call->device)->procs;
	unsigned int forwarders = procs != NULL ? procs->forwarders : 0;
	struct uroce_impair_settings shared;
	struct uroce_process process;
	unsigned int count = 0;
	unsigned int from = 0;

	shared_impairment_load(call->device, &shared);
	impaired |= uroce_impair_is_on(&shared);
	while (uroce_device_list_processes(call->device, from, &process, 1) != 0) {
		if (process.impaired)
			impaired = true;
		from = process.number + 1;
		count++;
	}
	control_set_number(reply, "impaired", impaired);
	if (uroce_device_directory(call->device) >= 0)
		control_set_number(reply, "processes", count - RTE_MIN(count, forwarders));
	if (forwarders != 0)
		control_set_number(reply, "forwarders", forwarders);
}

static void add_port(json_t *reply, const struct uroce_link_port *port)
{
	if (port == NULL)
		return;
	control_set_number(reply, "port", port->id);
	control_set_string(reply, "bus_address", port->bus_address);
	control_set_number(reply, "rxq", port->rx_queues);
	control_set_number(reply, "txq", port->tx_queues);
	control_set_number(reply, "rxd", port->rx_descriptors);
	control_set_number(reply, "txd", port->tx_descriptors);
	control_set_number(reply, "mbufs", port->mbufs);
	control_set_number(reply, "mbuf_size", port->mbuf_size);
	control_set_string(reply, "rss", port->rss);
	control_set_string(reply, "steering", port->steering);
	control_set_string(reply, "rx_offloads", port->rx_offloads);
	control_set_string(reply, "tx_offloads", port->tx_offloads);
}

static json_t *describe_device(struct control_call *call)
{
	json_t *reply = json_object();
	struct uroce_device_info info;

	uroce_device_query(call->device, &info);
	control_set_string(reply, "state", info.up ? "up" : "down");
	control_set(reply, "addrs", list_addrs(&info));
	control_set_string(reply, "link_local",
			   uroce_addr_format(&info.link_local, (char[UROCE_ADDR_STRLEN]){0}));
	control_set_string(reply, "mac", MAC_TEXT(mac_load(info.mac)));
	control_set_number(reply, "mtu", info.link_mtu);
	control_set_number(reply, "roce_mtu", info.roce_mtu);
	control_set_string(reply, "driver", info.driver);
	control_set_number(reply, "speed", info.speed);
	control_set_signed(reply, "numa_node", info.numa_node);
	control_set(reply, "lcores", list_lcores(&info));
	add_port(reply, uroce_device_link(call->device)->port);
	control_set(reply, "groups", list_groups(call->device));
	control_set_number(reply, "started", info.started_ms);
	add_processes(reply, call);
	control_set_number(reply, "odp", info.no_paging == NULL);
	if (info.no_paging != NULL)
		control_set_string(reply, "odp_reason", info.no_paging);
	return reply;
}

static json_t *describe_neighbour(const struct uroce_neighbour *neighbour)
{
	uint64_t mac = mac_load(neighbour->mac);
	const char *state = neighbour->is_confirmed ? "reachable" : "stale";
	json_t *item = json_object();

	control_set_string(item, "addr", ADDR_TEXT(&neighbour->addr));
	control_set_string(item, "mac", mac != 0 ? MAC_TEXT(mac) : "");
	control_set_string(item, "state", mac != 0 ? state : "incomplete");
	control_set_number(item, "users", neighbour->users);
	return item;
}

static json_t *list_neighbours(struct control_call *call)
{
	struct uroce_neighbour neighbours[NEIGHBOURS_AT_ONCE];
	uint64_t from = control_number(call, "from");
	unsigned int count = NEIGHBOURS_AT_ONCE;
	struct control_page page = {0};

	while (count == NEIGHBOURS_AT_ONCE && !page.full) {
		count = uroce_device_list_neighbours(call->device, from, neighbours,
						     NEIGHBOURS_AT_ONCE);
		for (unsigned int i = 0; i < count && !page.full; i++) {
			control_page_add(&page, neighbours[i].number, NULL,
					 describe_neighbour(&neighbours[i]));
			from = neighbours[i].number + 1;
		}
	}
	return control_page_list(&page);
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
	{
		.path = "/rdma/neighbour/list",
		.syntax = "show neighbours DEVICE",
		.help = "List the next hops and their MACs",
		.params = CONTROL_PARAMS(CONTROL_DEVICE_PARAM, CONTROL_FROM_PARAM),
		.handler = list_neighbours,
		.columns = "- addr mac state users",
	},
	{0},
};
