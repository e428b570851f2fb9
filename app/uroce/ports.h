/* SPDX-License-Identifier: BSD-3-Clause */
/* Turns DPDK ports into devices. */
#pragma once

#include "control.h"
#include "options.h"

struct ports {
	struct uroce_device *devices[OPTIONS_MAX_PORTS];
	struct link_wrappers wrappers[OPTIONS_MAX_PORTS];
	struct flow_listen listens[OPTIONS_MAX_PORTS];
	struct uroce_allocator allocators[OPTIONS_MAX_PORTS];
	unsigned int count;
};

/* Start with all zeros. Logs a failure, after which some ports may be open. */
int ports_open(struct ports *ports, const struct options *options);
void ports_close(struct ports *ports);
