/* SPDX-License-Identifier: BSD-3-Clause */
/* A device's capture file for --capture: choosing its name, and completing it. */
#pragma once

struct verbs_device;

/* On failure, the cause has been printed. */
int capture_file_start(const struct verbs_device *dev, const char *name);
/* Writes the frames so far, if there is a file. Safe in a signal handler. */
void capture_file_flush(void);
/* Call it when the device stops. It also ends a capture that a command has started. */
void capture_file_finish(const struct verbs_device *dev);
