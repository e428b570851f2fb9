/* SPDX-License-Identifier: BSD-3-Clause */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "control_sockets.h"

const char *control_telemetry_directory(char directory[PATH_MAX])
{
	const char *runtime = getenv("RUNTIME_DIRECTORY");

	if (runtime == NULL)
		runtime = getuid() == 0 ? "/var/run" : getenv("XDG_RUNTIME_DIR");
	snprintf(directory, PATH_MAX, "%s/dpdk", runtime != NULL ? runtime : "/tmp");
	return directory;
}
