/* SPDX-License-Identifier: BSD-3-Clause */
/* Serves the /rdma commands of a program's devices through DPDK's telemetry. */
#pragma once

#include "uroce.h"

#ifdef __cplusplus
extern "C" {
#endif

/*
 * Call it after rte_eal_init. It copies the array, and borrows the devices. Some commands wait for
 * an engine's next step, so keep stepping every engine. The commands for impairments and captures
 * work if a device's link has those wrappers.
 *
 * -EBUSY: it is serving already. -EINVAL: `count` is 0 or above RTE_MAX_ETHPORTS. -ENOMEM.
 */
int uroce_telemetry_start(struct uroce_device *const *devices, unsigned int count);

/*
 * Call it before closing a device. Later requests get an error. It waits for the commands that are
 * running, and steps the `count` engines that the caller owns meanwhile, which may be none.
 */
void uroce_telemetry_stop(struct uroce_engine *const *engines, unsigned int count);

#ifdef __cplusplus
}
#endif
