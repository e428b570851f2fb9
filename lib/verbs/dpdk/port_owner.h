/* SPDX-License-Identifier: BSD-3-Clause */
/* Asks the process that runs on the interface of --iface, through its telemetry socket. */
#pragma once

#include "verbs/device/config.h"

/* Takes the state and the MTU from its answer. Without one, `description` stays as it is. */
void port_owner_describe(struct description *description);
