/* SPDX-License-Identifier: BSD-3-Clause */
/* The commands that the console has under testpmd's names too. */
#include "session.h"

enum {
	SHOW_INFO,
	SHOW_STATS,
	SHOW_XSTATS,
	ALIASES,
};

static const struct control_param port_params[] = {
	{"port", CONTROL_DEVICE, .required = true, .help = "The port's number, or its device"},
	{0},
};

/* The aliases have no handler, since testpmd_resolve replaces them. */
const struct control_command testpmd_commands[] = {
	[SHOW_INFO] = {.syntax = "show port info PORT|all",
		       .help = "As show device",
		       .params = port_params},
	[SHOW_STATS] = {.syntax = "show port stats PORT|all",
			.help = "As show stats",
			.params = port_params},
	[SHOW_XSTATS] = {.syntax = "show port xstats PORT|all",
			 .help = "As show stats, for the group xstats",
			 .params = port_params},
	{.syntax = "clear port stats PORT|all",
	 .help = "As clear stats",
	 .params = port_params,
	 .handler = clear_stats},
	{.syntax = "exit", .help = "As quit", .handler = quit},
	{0},
};

void testpmd_resolve(struct control_call *call)
{
	for (unsigned int alias = 0; alias < ALIASES; alias++) {
		if (call->command != &testpmd_commands[alias])
			continue;
		call->command = control_find(call->control,
					     alias == SHOW_INFO ? "/rdma/info" : "/rdma/stats");
		if (alias == SHOW_XSTATS)
			call->args[control_arg(call, "group") - call->args].text = "xstats";
		return;
	}
}
