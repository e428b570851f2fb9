/* SPDX-License-Identifier: BSD-3-Clause */
/* Loads the DPDK plugin, for the verbs library and for uroce-run. */
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>

#include "verbs/dpdk/plugin.h"

const struct port_plugin *port_plugin_load(const char *directory, char error[PORT_ERROR_LENGTH])
{
	const struct port_plugin *plugin;
	static char path[PATH_MAX]; /* the caller's stack may be small */
	void *library;

	snprintf(path, sizeof(path), "%s/" PORT_PLUGIN_FILE, directory);
	library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
	plugin = library != NULL ? dlsym(library, "uroce_port_plugin") : NULL;
	if (plugin == NULL)
		snprintf(error, PORT_ERROR_LENGTH, "can't load DPDK's drivers: %s", dlerror());
	return plugin;
}
