/* SPDX-License-Identifier: BSD-3-Clause */
/* Turns 0 or a negative errno into each of the verbs' ways to return. A failure also sets errno. */
#pragma once

#include <errno.h>
#include <stddef.h>

static inline int fail_with_errno(int error)
{
	if (error != 0)
		errno = -error;
	return -error;
}

static inline int fail_with_minus_one(int error)
{
	return fail_with_errno(error) != 0 ? -1 : 0;
}

static inline void *fail_with_null(int error)
{
	fail_with_errno(error);
	return NULL;
}
