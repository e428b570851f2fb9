/* SPDX-License-Identifier: BSD-3-Clause */
/* The error text of a driver's open call. */
#pragma once

#include <stdarg.h>
#include <stdio.h>

#include "uroce_link.h"

/* Writes the text to `error`, which has UROCE_LINK_ERROR_LENGTH bytes. Returns `code`. */
static inline __attribute__((format(printf, 3, 4))) int link_fail(char *error, int code,
								  const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	/* NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): the analyser misses va_start. */
	vsnprintf(error, UROCE_LINK_ERROR_LENGTH, format, arguments);
	va_end(arguments);
	return code;
}
