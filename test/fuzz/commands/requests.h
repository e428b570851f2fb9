/* SPDX-License-Identifier: BSD-3-Clause */
/* Text for the command table: made from a row of it, and then perhaps damaged. */
#pragma once

#include "control.h"
#include "world.h"

#define TEXT_ROOM 5000

/* "PATH,DEVICE,key=value,..." */
void take_request(const struct control *control, char text[TEXT_ROOM]);
/* The console's words. Returns their length, since they may hold a zero. */
size_t take_line(const struct control *control, char text[TEXT_ROOM]);
