/* SPDX-License-Identifier: BSD-3-Clause */
/* The console: commands from a file, a pipe or a terminal. A process has one, on one thread. */
#pragma once

#include "control.h"
#include "input.h"

/* The rows that only the console has. */
extern const struct control_command console_commands[];
extern const struct control_command testpmd_commands[];

/*
 * Runs `file` if there is one, then standard input if `interactive`, until `quit`, the end of input
 * or a stop request. Returns whether every command succeeded.
 */
bool console_run(const struct control *control, struct input *file, bool interactive, bool json);
