/* SPDX-License-Identifier: BSD-3-Clause */
/* --stats-period: prints rates at a fixed period. */
#pragma once

#include "control.h"

/*
 * Runs until a stop request. Prints a table of the devices' rates, or with `json` one line that has
 * the flows too.
 */
void rates_run(const struct control *control, uint64_t period_ns, bool json);
