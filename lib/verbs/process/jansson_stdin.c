/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Debian's libjansson.a is compiled for executables, and refers to stdin in a way that no shared
 * library can. The linker gives it this variable instead (--wrap). Only json_loadf reads it, to
 * name the file in an error.
 */
#include <stdio.h>

FILE *__wrap_stdin __attribute__((used, visibility("hidden")));
