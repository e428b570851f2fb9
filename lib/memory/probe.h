/* SPDX-License-Identifier: BSD-3-Clause */
/* Checks memory at registration, as pinning it would. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Whether all the bytes are mapped and readable, or with `write` writable. Needs guard_install. */
bool probe_range(void *start, size_t length, bool write);
