/* SPDX-License-Identifier: BSD-3-Clause */
/* What Tab and '?' do with the text before the cursor. */
#pragma once

#include "control.h"

/* Gives what all the choices would add. False: that is nothing. */
bool completion_extend(const struct control *control, const char *typed, char *addition,
		       size_t size);
/* Lists the choices, with what they mean if `explain`. */
void completion_print(const struct control *control, const char *typed, bool explain);
