/* SPDX-License-Identifier: BSD-3-Clause */
/* What stands in for a function of rdma-core that we don't know. */
#pragma once

#include <stdint.h>

/*
 * The address of a function that prints this name and version, and ends the process. It can't
 * return an error instead: 0 is a failure where the result is a pointer, and a success elsewhere.
 * Only one thread at a time may ask.
 */
uintptr_t unknown_call_for(const char *name, const char *version);
