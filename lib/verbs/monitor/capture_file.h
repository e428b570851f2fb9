/* SPDX-License-Identifier: BSD-3-Clause */
/* For --capture: the name of this process's file, and its end. */
#pragma once

#include "uroce_capture.h"

/* On failure, it has said why on stderr. */
int capture_file_start(struct uroce_capture *capture, const char *file);
/* Writes the frames so far, if there is a file. It is safe in a signal's handler. */
void capture_file_flush(void);
/* The device stops. It also ends a capture that a command has started. */
void capture_file_finish(struct uroce_capture *capture);
