/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * For --require-traffic: a file of one byte, which a process sets as it sends its first RoCE frame.
 * So it tells of a whole tree of programs, however they end, and of no other.
 */
#pragma once

#include "uroce_link.h"

/* Wraps `*link`, which it owns on success. After that frame it is out of the engine's path. */
int witness_wrap(struct uroce_link **link, const char *path);
