/* SPDX-License-Identifier: BSD-3-Clause */
/* The process's DPDK port, for --iface and --eal. */
#pragma once

#include "verbs/device/config.h"

/* On failure, it has said why on stderr. */
int port_open(const struct site *site, struct uroce_link **link);
/* Whether another process runs on the interface. This one may then only query the device. */
bool port_is_taken(void);
/* After the link has closed: another process may have the interface. */
void port_release(void);
/* The process ends with the link open. */
void port_leave(void);
/* In the child of any fork. */
void port_atfork_child(void);
