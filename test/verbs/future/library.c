/* SPDX-License-Identifier: BSD-3-Clause */
/* A made-up future libibverbs. Like the real one, it can't take uroce's objects. */
#include <stdlib.h>

#define CRASHES(name)                                                                              \
	void name(void)                                                                            \
	{                                                                                          \
		abort();                                                                           \
	}

CRASHES(ibv_get_device_list)
CRASHES(ibv_open_device)
CRASHES(ibv_close_device)
CRASHES(ibv_teleport)
/* In a new version, in the oldest, and in a new private one. */
CRASHES(ibv_alloc_pd)
CRASHES(ibv_query_device)
CRASHES(ibv_query_gid_type)
CRASHES(ibv_cmd_teleport)

const char *ibv_teleport_str(void)
{
	return "teleport";
}
