/* SPDX-License-Identifier: BSD-3-Clause */
/* The process's one DPDK port, for --iface and --eal. It is global, as EAL starts only once. */
#pragma once

#include "verbs/device/device.h"

/* Loads the plugin, and opens `dev->links` on the port. On failure, the cause has been printed. */
int dpdk_port_open(struct verbs_device *dev);
/* Whether another process runs on the interface. This process may then only query the device. */
bool dpdk_port_is_taken(const struct dev_config *config);
/* After the link has closed: lets another process have the interface. */
void dpdk_port_release(void);
/* The process ends with the link open. */
void dpdk_port_at_exit(void);
void dpdk_port_atfork_child(void);
