/* SPDX-License-Identifier: BSD-3-Clause */
/* What Tab and '?' do with the text before the cursor. */
#pragma once

#include "control.h"

/* Sets `addition` to the text that all completions would add. Returns false if there is none. */
bool completion_extend(const struct control *control, const char *typed, char *addition,
		       size_t size);
/* Lists the completions, with their help if `explain`. */
void completion_print(const struct control *control, const char *typed, bool explain);
