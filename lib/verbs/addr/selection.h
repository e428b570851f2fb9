/* SPDX-License-Identifier: BSD-3-Clause */
/* Chooses which of the host's addresses are a device's, and which host the device is on. */
#pragma once

#include "uroce_local.h"
#include "verbs/device/config.h"

/*
 * Adds the device's addresses to `addrs`, in order of preference. `netlink` is negative where a
 * sandbox forbids it. Returns as netdev_list_addrs does.
 */
int select_addrs(const struct dev_config *config, int netlink, struct netdev_addrs *addrs);
/* A host is a network namespace, unless --addr begins with an address that is not from there. */
struct uroce_local_host identify_host(const struct dev_config *config, int netlink,
				      const struct netdev_addrs *addrs);
