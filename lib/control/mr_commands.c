/* SPDX-License-Identifier: BSD-3-Clause */
#include <unistd.h>

#include "call.h"

static json_t *describe_region(const struct uroce_mr_summary *region)
{
	bool on_demand = (region->access & UROCE_ACCESS_ON_DEMAND) != 0;
	json_t *item = control_number_reply("length", region->length);

	control_set_number(item, "pid", getpid());
	control_set_number(item, "odp", on_demand);
	for (unsigned int i = 0; i < UROCE_PAGING_COUNTERS && on_demand; i++)
		control_set_number(item, uroce_paging_counter_name(i), region->counters[i]);
	return item;
}

static json_t *list_regions(struct control_call *call)
{
	struct control_page page = {0};
	struct uroce_mr_summary region;

	for (uint64_t from = control_number(call, "from");
	     from <= UINT32_MAX && !page.full &&
	     uroce_device_list_mrs(call->device, from, &region, 1) != 0;
	     from = region.number + 1)
		control_page_add(&page, region.number, NULL, describe_region(&region));
	return control_page_list(&page);
}

const struct control_command control_mr_commands[] = {
	{
		.path = "/rdma/mr/list",
		.syntax = "show mrs DEVICE",
		.help = "List a device's memory regions, and how their pages come and go",
		.params = CONTROL_PARAMS(CONTROL_DEVICE_PARAM, CONTROL_FROM_PARAM),
		.handler = list_regions,
		.columns = "mr length odp page_faults page_prefetch page_invalidations",
	},
	{0},
};
