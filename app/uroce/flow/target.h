/* SPDX-License-Identifier: BSD-3-Clause */
/* The targets of peers' flows. All of this runs on the main lcore. */
#pragma once

#include "endpoint.h"

int targets_listen(struct flow_device *dev);
/* Stops listening, and destroys the device's targets. */
void targets_close(struct flow_device *dev);

/* Evicts the buffer of the target of that process's flow, if the device has it. */
void targets_evict(struct flow_device *dev, uint64_t process, uint64_t flow_id);
