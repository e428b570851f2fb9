/* SPDX-License-Identifier: BSD-3-Clause */
/* The real console, on a file in memory and with its output caught. */
#pragma once

#include "control.h"

/* These return what was printed, to be freed. */
char *terminal_run(const struct control *control, const char *text, size_t length, bool json);
/* As if Tab and then '?' were pressed after the text. */
char *terminal_complete(const struct control *control, const char *typed);
