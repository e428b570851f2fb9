/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Two descriptors that lie below and above the running device's. They show that a program is
 * closing all of them, as daemons do. The device must then stop, before its numbers become the
 * program's files.
 */
#pragma once

#include <stdbool.h>

/* Before and after the device opens its own. It does without one that can't be had. */
void sentinels_open_low(void);
void sentinels_open_high(void);
void sentinels_close(void);
/* Whether closing those descriptors is, or begins, a sweep over the device's. */
bool sentinels_are_swept(unsigned int first, unsigned int last);
