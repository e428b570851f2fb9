/* SPDX-License-Identifier: BSD-3-Clause */
/* uroce: reads the options, starts EAL, opens the ports, and runs the lcores until a stop. */
#include <stdlib.h>
#include <string.h>

#include "console/console.h"
#include "eal.h"
#include "flow_commands.h"
#include "lcores.h"
#include "log.h"
#include "ports.h"
#include "stop.h"
#include "supervisor.h"

static int run(const struct options *options, struct ports *ports, struct input *command_file,
	       const cpu_set_t *control_cpus)
{
	const struct flow_limits limits = {options->listen_qps, options->listen_memory};
	struct control control;
	struct supervisor supervisor = {
		.options = options,
		.ports = ports,
		.control = &control,
		.command_file = command_file,
	};
	int result = flows_init(ports->devices, ports->listens, ports->count, &limits);
	int status = EXIT_FAILURE;

	if (result < 0) {
		log_line("can't set up flows: %s", strerror(-result));
		return status;
	}
	control_init(&control, ports->devices, ports->count);
	control.wrappers = ports->wrappers;
	control_add(&control, flow_commands);
	control_add(&control, console_commands);
	control_add(&control, testpmd_commands);
	if (supervisor_start(&supervisor, control_cpus) == 0) {
		lcores_run(ports, options->busy_poll);
		status = supervisor_join(&supervisor);
	}
	flows_fini();
	return status;
}

int main(int argc, char **argv)
{
	static struct options options;
	static struct ports ports;
	struct input command_file;
	int status = EXIT_FAILURE;
	cpu_set_t control_cpus;
	bool has_file;

	if (options_read(&options, argc, argv) < 0)
		return EXIT_FAILURE;
	has_file = options.command_file[0] != '\0';
	if (has_file && input_open(&command_file, options.command_file) < 0)
		return EXIT_FAILURE;
	if (stop_init() < 0 || eal_start(argv[0], &options, &control_cpus) < 0)
		return EXIT_FAILURE;
	if (ports_open(&ports, &options) == 0)
		status = run(&options, &ports, has_file ? &command_file : NULL, &control_cpus);
	ports_close(&ports);
	eal_finish();
	return status;
}
