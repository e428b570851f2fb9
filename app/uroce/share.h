/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * --share. A shared device is a local device, on which each lcore takes a process's place with a
 * core device of its own, and forwards through one queue of the port. The first of those has the
 * flows, and answers the commands for all.
 */
#pragma once

#include "link_drivers.h"
#include "shared_port.h"

struct share {
	struct shared_port_owner owner;
	bool has_chosen_mac;
	unsigned int count;
	struct uroce_device *devices[UROCE_LOCAL_MAX_FORWARDERS]; /* one for each lcore */
};

/* Each call that fails names the cause in `error`. */

/*
 * Takes the directory of the device that will have `addr` first. If programs still use it,
 * `settings` gets their MAC, unless it has one.
 */
int shared_device_begin(struct share *share, struct shared_port_id id,
			const struct uroce_addr *addr, struct uroce_ethdev_config *settings,
			char error[LINK_ERROR_LENGTH]);

/* Opens the devices as `config` says, on its link, which this takes over even if it fails. */
int shared_device_open(struct share *share, const struct uroce_device_config *config,
		       unsigned int device_count, char error[LINK_ERROR_LENGTH]);

/* Undoes as much of the two calls as succeeded. */
void shared_device_close(struct share *share);
