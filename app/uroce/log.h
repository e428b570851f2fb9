/* SPDX-License-Identifier: BSD-3-Clause */
/* One line on standard error, whatever EAL's log level, with only printable ASCII in it. */
#pragma once

#include "control_options.h"

#define log_line(...) control_say("uroce", __VA_ARGS__)
/* For `return log_failure(...)`. */
#define log_failure(...) (log_line(__VA_ARGS__), -1)
