/* SPDX-License-Identifier: BSD-3-Clause */
/* What eal/prepare.c needs of directory.c. */
#pragma once

#include <stdbool.h>

#define RUNTIME_VARIABLE "RUNTIME_DIRECTORY"
#define SHARED_DIRECTORY "/tmp"
#define FALLBACK_LENGTH sizeof(SHARED_DIRECTORY "/uroce-4294967295")

/* The value of RUNTIME_DIRECTORY that leads DPDK to the fallback directory. */
const char *control_fallback_root(char path[FALLBACK_LENGTH]);
/* The same as control_open_prefix, and says whether the prefix is in the fallback directory. */
int control_open_prefix_where(const char *prefix, bool *in_fallback);
