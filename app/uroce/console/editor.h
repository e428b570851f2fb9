/* SPDX-License-Identifier: BSD-3-Clause */
/* Line editing, history and completion on the terminal, with DPDK's rdline. */
#pragma once

#include "control.h"
#include "input.h"

#define KEY_CTRL_C 0x03
#define ERASE_LINE "\r\033[K"

/* Puts the terminal into raw mode. Fails if `keyboard` is not a terminal. */
int editor_open(const struct control *control, struct input *keyboard);
/* Restores the terminal. */
void editor_close(void);
/* Lets the user edit a line, and returns it. NULL at the end of input. */
char *editor_read(char line[INPUT_LINE_LENGTH]);

/* Any thread may print between these two, above the line that is being typed. */
void editor_hide(void);
void editor_show(void);
