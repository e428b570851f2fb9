/* SPDX-License-Identifier: BSD-3-Clause */
/* The process's capture file for --capture: choosing its name, and completing it. */
#pragma once

#include "uroce_capture.h"

/* On failure, the cause has been printed. */
int capture_file_start(struct uroce_capture *capture, const char *file);
/* Writes the frames so far, if there is a file. Safe in a signal handler. */
void capture_file_flush(void);
/* Call it when the device stops. It also ends a capture that a command has started. */
void capture_file_finish(struct uroce_capture *capture);
