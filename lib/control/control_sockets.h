/* SPDX-License-Identifier: BSD-3-Clause */
/* Where DPDK's tools look for telemetry: DIRECTORY/PREFIX/NAME, and NAME:N for further processes.
 */
#pragma once

#include <limits.h>

#define TELEMETRY_SOCKET "dpdk_telemetry.v2"
/* The prefix and the name of the local device. */
#define LOCAL_PREFIX "local"
#define LOCAL_DEVICE "uroce0"

/* This user's. */
const char *control_telemetry_directory(char directory[PATH_MAX]);
