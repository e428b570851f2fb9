/* SPDX-License-Identifier: BSD-3-Clause */
/* The ends of peers' flows. All of this runs on the main lcore. */
#pragma once

#include "endpoint.h"

int targets_listen(struct host *host);
/* Stops listening, and destroys the host's targets. */
void targets_close(struct host *host);

void targets_evict(struct host *host, uint64_t process, uint64_t flow_id);
