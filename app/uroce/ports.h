/* SPDX-License-Identifier: BSD-3-Clause */
/* Turns DPDK ports into devices. */
#pragma once

#include "control.h"
#include "options.h"
#include "share.h"

struct ports {
	struct uroce_device *devices[OPTIONS_MAX_PORTS];
	struct link_wrappers wrappers[OPTIONS_MAX_PORTS];
	struct flow_listen listens[OPTIONS_MAX_PORTS];
	struct uroce_allocator allocators[OPTIONS_MAX_PORTS];
	struct share shares[OPTIONS_MAX_PORTS]; /* all zeros for a device that is not shared */
	unsigned int count;
};

/* Start with all zeros. Logs a failure, after which some ports may be open. */
int ports_open(struct ports *ports, const struct options *options);
/* The engine that the lcore with that index steps for a device. */
struct uroce_engine *ports_engine(const struct ports *ports, unsigned int device,
				  unsigned int index);

/* Lets verbs programs come to the shared devices. The lcores must be running. */
void ports_set_ready(const struct ports *ports);

void ports_close(struct ports *ports);
