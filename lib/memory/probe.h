/* SPDX-License-Identifier: BSD-3-Clause */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Whether pinning would succeed: all the bytes are mapped, with those rights. Needs the guard. */
bool probe_range(void *start, size_t length, bool write);
