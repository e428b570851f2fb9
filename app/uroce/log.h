/* SPDX-License-Identifier: BSD-3-Clause */
/* Logs one line on standard error, whatever EAL's log level, in printable ASCII. */
#pragma once

#include "control_options.h"

#define log_line(...) control_say("uroce", __VA_ARGS__)
/* Logs, and evaluates to -1. */
#define log_failure(...) (log_line(__VA_ARGS__), -1)
