/* SPDX-License-Identifier: BSD-3-Clause */
/* What uroce, uroce-run and the verbs library share: the limits of options, and messages. */
#pragma once

#include "control_value.h"
#include "uroce.h"

/* The smallest link MTU that carries a RoCE MTU of 256, and the largest that a port takes. */
#define CONTROL_MIN_MTU 352
#define CONTROL_MAX_MTU 16000

/* Parses "ADDR/PREFIX[,...]". Returns the number of addresses, or -EINVAL. */
int control_parse_addrs(const char *text, struct uroce_prefix addrs[UROCE_MAX_ADDRS],
			char error[CONTROL_STRING_LENGTH]);

/* Whether `text` may name a device, and fits `size` bytes with its NUL. */
bool control_is_device_name(const char *text, size_t size);

/* Writes "WHO: ..." as one line on stderr, in printable ASCII whatever the arguments hold. */
void control_say(const char *who, const char *format, ...) __attribute__((format(printf, 2, 3)));
