/* SPDX-License-Identifier: BSD-3-Clause */
/* --stats-period */
#pragma once

#include "control.h"

/* Prints every device's rates once a period, until there is a wish to stop. */
void rates_run(const struct control *control, uint64_t period_ns, FILE *out);
