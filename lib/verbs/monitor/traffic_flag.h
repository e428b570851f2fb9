/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * For --require-traffic: a file of one byte, which a process sets as it sends its first RoCE frame.
 * The flag covers all descendants of uroce-run, however they end, and no other process.
 */
#pragma once

#include "uroce_link.h"

/* Wraps `*link`, and owns it on success. After the first frame, the engine bypasses the wrapper. */
int traffic_flag_wrap(struct uroce_link **link, const char *path);
