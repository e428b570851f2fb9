/* SPDX-License-Identifier: BSD-3-Clause */
/* --stats-period: a table of each device's rates. */
#pragma once

#include "control.h"

/* Prints every device's rates once a period, until a stop is requested. */
void rates_run(const struct control *control, uint64_t period_ns, FILE *out);
