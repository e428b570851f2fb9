/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * liburoce-port.so holds a private copy of EAL and of DPDK's drivers. It is loaded only when a
 * device starts on a DPDK port, because the verbs library itself is loaded into every child
 * process.
 */
#pragma once

#include "link_drivers.h"
#include "verbs/device/config.h"

#define PORT_PLUGIN_FILE "liburoce-port.so"
#define PORT_ERROR_LENGTH LINK_ERROR_LENGTH

/*
 * A process may call either `probe` or `open`, once. On an interface it may call `open` again after
 * the link has closed. On failure, `error` names the cause.
 */
struct port_plugin {
	/* Finds the port that the EAL options give, and does not start it. */
	int (*probe)(const char *eal_options, uint8_t mac[6], char error[PORT_ERROR_LENGTH]);
	/*
	 * Opens the port of `eal_options`, or if that is NULL, af_packet on `config->interface`.
	 * `wait_for_step` must return once the engine has ended the step that it was in.
	 */
	int (*open)(const char *eal_options, const struct dev_config *config,
		    void (*wait_for_step)(void), struct link_stack *stack,
		    char error[PORT_ERROR_LENGTH]);
	/* The process ends with the link open. */
	void (*at_exit)(void);
};

const struct port_plugin *port_plugin_load(const char *directory, char error[PORT_ERROR_LENGTH]);
