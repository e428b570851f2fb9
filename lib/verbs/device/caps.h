/* SPDX-License-Identifier: BSD-3-Clause */
/* The limits that a device offers and enforces, which `uroce-run --cap` can lower. */
#pragma once

#include "control_value.h"

enum device_cap {
	CAP_MAX_SGE,
	CAP_MAX_INLINE,
	CAP_MAX_QP,
	CAP_MAX_QP_WR,
	CAP_MAX_MR,
	CAP_MAX_RD_ATOMIC,
	CAP_ATOMICS,
	CAP_ODP,
	DEVICE_CAPS,
};

/* Parses a list of KEY=N, which may be empty. The other limits are the device's own. */
int device_caps_parse(const char *text, uint32_t caps[DEVICE_CAPS],
		      char error[CONTROL_STRING_LENGTH]);
