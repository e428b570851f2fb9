/* SPDX-License-Identifier: BSD-3-Clause */
#include "verbs/shim/netlink/comm.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "verbs/shim/netlink/imports.h"

/* By the file's path. `rdma` has one thread. */
static json_t *names;

static FILE *hook_fopen(const char *path, const char *mode)
{
	const json_t *name = json_object_get(names, path);

	if (json_string_length(name) == 0)
		return fopen(path, mode);
	return fmemopen((void *)json_string_value(name), json_string_length(name), "r");
}

void comm_provide(uint32_t pid, json_t *name)
{
	char path[sizeof("/proc/4294967295/comm")];

	if (name == NULL || strcmp(program_invocation_short_name, "rdma") != 0)
		return;
	if (names == NULL) {
		names = json_object();
		imports_redirect("fopen", (void *)hook_fopen);
		imports_redirect("fopen64", (void *)hook_fopen);
	}
	snprintf(path, sizeof(path), "/proc/%u/comm", pid);
	json_object_set(names, path, name);
}
