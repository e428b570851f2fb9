/* SPDX-License-Identifier: BSD-3-Clause */
#include "verbs/monitor/telemetry.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "control_sockets.h"
#include "verbs/device/device.h"
#include "verbs/device/env.h"

void telemetry_find_prefix(const struct dev_config *config, char prefix[NAME_MAX])
{
	char *options = strdupa(getenv(ENV_EAL) ?: "");
	char *words[strlen(options) + 1];
	int count = 0;

	if (dev_config_is_net(config)) {
		uroce_addr_format(&config->addrs[0].addr, prefix);
	} else if (dev_config_is_via(config)) {
		snprintf(prefix, NAME_MAX, "%s", config->via_prefix);
	} else if (!config->driver->needs_eal) {
		snprintf(prefix, NAME_MAX, "%s", LOCAL_PREFIX);
	} else if (config->runs_on_interface) {
		snprintf(prefix, NAME_MAX, "%s", config->interface);
	} else {
		while ((words[count] = strtok_r(NULL, " \t\n", &options)) != NULL)
			count++;
		snprintf(prefix, NAME_MAX, "%s", control_eal_prefix(words, count));
	}
}

static void start_server(struct telemetry *telemetry, int directory, unsigned int number)
{
	telemetry->socket_directory = directory;
	control_socket_name(number, telemetry->socket_name);
	telemetry->is_listening = control_server_start(&telemetry->server, &telemetry->control,
						       directory, telemetry->socket_name) == 0;
}

void telemetry_start(struct verbs_device *dev)
{
	struct telemetry *telemetry = &dev->telemetry;
	struct control *control = &telemetry->control;
	char prefix[NAME_MAX];

	uroce_device_set_impaired(dev->core, control_is_impaired(dev->links.wrappers.impair));
	control_init(control, &dev->core, 1);
	resources_start(&telemetry->resources, control);
	control->wrappers = &dev->links.wrappers;
	/* On a shared port, users ask the application, which passes on what it must. */
	if (!dev_config_is_via(&dev->config)) {
		telemetry_find_prefix(&dev->config, prefix);
		telemetry->has_link = socket_link_open(&telemetry->link, prefix) == 0;
	}
	if (dev->links.rundir != NULL) {
		start_server(telemetry, uroce_device_directory(dev->core),
			     uroce_device_own_process(dev->core));
	} else if (telemetry->has_link) {
		start_server(telemetry, telemetry->link.directory, telemetry->link.instance);
	}
	if (telemetry->is_listening && telemetry->has_link)
		socket_link_create(&telemetry->link, telemetry->socket_directory,
				   telemetry->socket_name);
}

static void remove_socket(unsigned int process, void *context)
{
	const struct telemetry *telemetry = context;
	char name[CONTROL_SOCKET_NAME_LENGTH];

	unlinkat(telemetry->socket_directory, control_socket_name(process, name), 0);
}

void telemetry_stop(struct verbs_device *dev)
{
	struct telemetry *telemetry = &dev->telemetry;

	if (telemetry->is_listening) {
		unlinkat(telemetry->socket_directory, telemetry->socket_name, 0);
		control_server_stop(&telemetry->server);
	}
	if (telemetry->has_link)
		socket_link_remove(&telemetry->link);
	if (dev->links.rundir != NULL)
		uroce_device_visit_dead_processes(dev->core, remove_socket, telemetry);
	if (telemetry->has_link)
		socket_link_close(&telemetry->link);
	resources_stop(&telemetry->resources);
	memset(telemetry, 0, sizeof(*telemetry));
}

void telemetry_atfork_child(struct verbs_device *dev)
{
	struct telemetry *telemetry = &dev->telemetry;

	if (telemetry->is_listening)
		control_server_atfork_child(&telemetry->server);
	if (telemetry->has_link)
		socket_link_close(&telemetry->link);
	memset(telemetry, 0, sizeof(*telemetry));
}
