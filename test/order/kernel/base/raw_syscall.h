/* SPDX-License-Identifier: BSD-3-Clause */
/* Takes the place of lib/base/raw_syscall.h, so that kernel.c gets the system calls. */
#pragma once

#include <linux/membarrier.h>
#include <sys/syscall.h>

#include "checker.h"

long kernel_call(long number, const long args[6]);

/* A macro, so that a membarrier is known by the function that makes it. */
#define raw_syscall(number, ...)                                                                   \
	({                                                                                         \
		if ((number) == SYS_membarrier)                                                    \
			checker_membarrier();                                                      \
		kernel_call(number, (const long[6]){__VA_ARGS__});                                 \
	})
