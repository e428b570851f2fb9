/* SPDX-License-Identifier: BSD-3-Clause */
#pragma once

#include "uroce_base.h"

/* CLOCK_MONOTONIC, to within microseconds, and cheaper. */
extern const struct uroce_clock runtime_clock;
