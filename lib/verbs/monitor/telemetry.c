/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The process answers telemetry, and on the local device the other processes too, at one socket.
 * The program runs all the same if that can't be had.
 */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "control_server.h"
#include "control_sockets.h"
#include "verbs/device/device.h"
#include "verbs/monitor/socket_link.h"
#include "verbs/device/env.h"

static struct {
	struct uroce_device *device;
	struct control control;
	struct control_server server;
	struct signpost signpost;
	int directory; /* of the socket */
	char name[CONTROL_SOCKET_NAME_LENGTH];
	bool has_signpost;
	bool listens;
} observed;

/* On a DPDK port: the interface's name, or else the EAL's file prefix. */
static const char *port_prefix(char prefix[NAME_MAX])
{
	char *rest = strdupa(getenv(ENV_EAL) ?: "");
	char *words[strlen(rest) + 1];
	int count = 0;

	while ((words[count] = strtok_r(NULL, " \t\n", &rest)) != NULL)
		count++;
	snprintf(prefix, NAME_MAX, "%s", getenv(ENV_IFACE) ?: control_eal_prefix(words, count));
	return prefix;
}

static void note_error(int error)
{
	runtime_note_error(error);
}

static void listen_in(int directory, unsigned int number)
{
	observed.directory = directory;
	observed.listens =
		control_server_start(&observed.server, &observed.control, directory,
				     control_socket_name(number, observed.name), note_error) == 0;
}

void observed_start(void)
{
	const struct uroce_local_rundir *home = runtime.chain.home;
	struct control *control = &observed.control;
	char prefix[NAME_MAX];

	observed.device = runtime.device;
	uroce_device_set_impaired(observed.device,
				  control_is_impaired(runtime.chain.drivers.impair));
	control_init(control, &observed.device, 1);
	control->drivers = &runtime.chain.drivers;
	observed.has_signpost =
		signpost_open(&observed.signpost,
			      home != NULL ? LOCAL_PREFIX : port_prefix(prefix)) == 0;
	if (home != NULL) {
		control->directory = uroce_local_rundir_fd(home);
		listen_in(control->directory, uroce_device_own_process(observed.device));
	} else if (observed.has_signpost) {
		listen_in(observed.signpost.directory, observed.signpost.instance);
	}
	if (observed.listens && observed.has_signpost)
		signpost_point(&observed.signpost, observed.directory, observed.name);
}

static void remove_socket(unsigned int number)
{
	unlinkat(observed.directory,
		 control_socket_name(number, (char[CONTROL_SOCKET_NAME_LENGTH]){0}), 0);
}

void observed_stop(void)
{
	if (observed.listens) {
		unlinkat(observed.directory, observed.name, 0);
		control_server_stop(&observed.server);
	}
	if (observed.has_signpost)
		signpost_take_down(&observed.signpost);
	if (runtime.chain.home != NULL)
		uroce_device_visit_dead_processes(observed.device, remove_socket);
	if (observed.has_signpost)
		signpost_close(&observed.signpost);
	memset(&observed, 0, sizeof(observed));
}

void observed_atfork_child(void)
{
	if (observed.listens)
		control_server_atfork_child(&observed.server);
	if (observed.has_signpost)
		signpost_close(&observed.signpost);
	if (observed.device != NULL)
		uroce_device_atfork_child(observed.device);
	memset(&observed, 0, sizeof(observed));
}
