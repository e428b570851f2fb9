/* SPDX-License-Identifier: BSD-3-Clause */
/* What the whole process does to its devices: at a fork, at the exit, and in the shim's hooks. */
#pragma once

#include <stdbool.h>

/* Registers the fork and exit handlers, once. The earlier it is called, the later they run. */
void process_register_handlers(void);
/* Before a call that may put the runtime directory out of reach, which a restart would need. */
void process_keep_devices_running(void);
/* Before the program closes these descriptors. Stops each device whose own are among them. */
void process_before_close(unsigned int first, unsigned int last);
/* Safe in a signal handler. */
bool process_thread_holds_a_lock(void);
/* Before _exit or exec: sends what waits for a batch, and writes the captures out. */
void process_before_sudden_end(void);
