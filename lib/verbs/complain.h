/* SPDX-License-Identifier: BSD-3-Clause */
#pragma once

#include "control_options.h"
#include "verbs/device/config.h"

/* For `return complain(-EINVAL, ...)`, where an errno alone would not tell the user what to do. */
#define complain(result, ...) (control_say(DEVICE_NAME, __VA_ARGS__), (result))
