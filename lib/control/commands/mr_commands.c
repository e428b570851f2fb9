/* SPDX-License-Identifier: BSD-3-Clause */
/* The command that lists memory regions. */
#include "call.h"

#define MRS_AT_ONCE 64

static json_t *describe_mr(const struct uroce_mr_summary *mr)
{
	bool on_demand = (mr->access & UROCE_ACCESS_ON_DEMAND) != 0;
	json_t *item = control_number_reply("length", mr->length);

	control_set_number(item, "pid", mr->pid);
	control_set_number(item, "odp", on_demand);
	for (unsigned int i = 0; uroce_paging_counter_name(i) != NULL && on_demand; i++)
		control_set_number(item, uroce_paging_counter_name(i), mr->counters[i]);
	return item;
}

static json_t *list_mrs(struct control_call *call)
{
	uint64_t from = control_number(call, "from");
	struct uroce_mr_summary mrs[MRS_AT_ONCE];
	struct control_page page = {0};
	unsigned int count = MRS_AT_ONCE;

	while (count == MRS_AT_ONCE && from <= UINT32_MAX && !page.full) {
		count = uroce_device_list_mrs(call->device, from, mrs, MRS_AT_ONCE);
		for (unsigned int i = 0; i < count && !page.full; i++) {
			control_page_add(&page, mrs[i].number, NULL, describe_mr(&mrs[i]));
			from = mrs[i].number + 1;
		}
	}
	return control_page_list(&page);
}

const struct control_command control_mr_commands[] = {
	{
		.path = "/rdma/mr/list",
		.syntax = "show mrs DEVICE",
		.help = "List a device's memory regions, and how their pages come and go",
		.params = CONTROL_PARAMS(CONTROL_DEVICE_PARAM, CONTROL_FROM_PARAM),
		.handler = list_mrs,
		.columns = "mr length odp page_faults page_prefetch page_invalidations",
	},
	{0},
};
