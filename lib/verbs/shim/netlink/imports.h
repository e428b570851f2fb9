/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Redirects the main program's calls of a library's function. Exporting the function's name would
 * do that too, but in every program and library, and from their start.
 */
#pragma once

/* Does nothing if the program does not import `name`. */
void imports_redirect(const char *name, void *function);
