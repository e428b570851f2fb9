/* SPDX-License-Identifier: BSD-3-Clause */
/* Asks the process that runs on the interface of --iface, through its telemetry socket. */
#pragma once

#include "verbs/device/config.h"

/* Sets the link state and the MTU from the reply. Without one, `description` stays as it is. */
void port_owner_describe(const struct dev_config *config, struct description *description);
