/* SPDX-License-Identifier: BSD-3-Clause */
/* For clang-tidy, which would spend most of a file's time on the macros of DPDK's own. */
#pragma once

#include <string.h>

#include <rte_common.h>
#include <rte_vect.h>

#define rte_memcpy memcpy
