/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Netlink has no attribute for a process's name, so `rdma` reads /proc/PID/comm. But a counter set
 * outlives its process, and that process may be in another PID namespace. So `rdma` is given the
 * name that the set has recorded, as uroce-stat shows it.
 */
#pragma once

#include <jansson.h>
#include <stdint.h>

/* Does nothing in any other program than `rdma`, or if `name` is NULL. */
void comm_provide(uint32_t pid, json_t *name);
