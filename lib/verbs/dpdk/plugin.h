/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * liburoce-port.so: EAL and all the drivers of ports, in a hidden copy. It is loaded only when a
 * device starts on a DPDK port, because the verbs library itself is loaded into every child.
 */
#pragma once

#include "verbs/device/config.h"

#define PORT_ERROR_LENGTH 320

/*
 * A process may call either `probe` or `open`, once; but `open` on an interface again after the
 * link has closed. On failure, `error` names the cause.
 */
struct port_plugin {
	/* Finds the port that the EAL options give, and does not start it. */
	int (*probe)(const char *options, uint8_t mac[6], char error[PORT_ERROR_LENGTH]);
	/*
	 * Without `options`, on the site's interface. `await_engine` returns once the engine has
	 * left the burst that it was in.
	 */
	int (*open)(const char *options, const struct site *site, void (*await_engine)(void),
		    struct uroce_link **link, char error[PORT_ERROR_LENGTH]);
	/* The process ends with the link open. */
	void (*leave)(void);
};

const struct port_plugin *port_plugin_load(const char *directory, char error[PORT_ERROR_LENGTH]);
