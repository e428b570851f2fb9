/* SPDX-License-Identifier: BSD-3-Clause */
/* What the programs that open a device have in common in their options and their messages. */
#pragma once

#include "control_value.h"
#include "uroce.h"

/* The least that carries a RoCE MTU of 256, and the most that a DPDK port takes. */
#define CONTROL_MIN_MTU 352
#define CONTROL_MAX_MTU 16000

/* "ADDR/PREFIX[,...]". Returns their number, or -EINVAL. */
int control_parse_addrs(const char *text, struct uroce_prefix addrs[UROCE_MAX_ADDRS],
			char error[CONTROL_STRING_LENGTH]);

/* One line on stderr, as "WHO: ...", in printable ASCII whatever the arguments hold. */
void control_say(const char *who, const char *format, ...) __attribute__((format(printf, 2, 3)));
