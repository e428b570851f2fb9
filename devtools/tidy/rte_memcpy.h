/* SPDX-License-Identifier: BSD-3-Clause */
/* For clang-tidy, which would spend most of a file's time on DPDK's own, and its intrinsics. */
#pragma once

#include <stdlib.h>
#include <string.h>

#include <rte_common.h>

#define rte_memcpy memcpy
