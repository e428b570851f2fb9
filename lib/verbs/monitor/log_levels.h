/* SPDX-License-Identifier: BSD-3-Clause */
/* The log of a verbs process, which is off unless uroce-run's --log-level switches it on. */
#pragma once

#include "base/log.h"

/*
 * Applies "[TYPE:]LEVEL[ ...]" to `levels`, as EAL would. Returns -EINVAL for an unknown level, and
 * -ENOENT for a pattern that matches no type.
 */
int log_levels_parse(const char *text, unsigned int levels[LOG_PARTS]);

/* Takes the levels from uroce-run's environment. Call it before a device starts. */
void log_levels_load(void);
