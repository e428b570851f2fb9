/* SPDX-License-Identifier: BSD-3-Clause */
/* /proc, kept within reach after a chroot. Nothing here allocates, locks or sets errno. */
#pragma once

/* The descriptor is open from the first hold until the last release. */
void proc_hold(void);
void proc_release(void);
/* For a holder: opens a path below /proc for reading. Returns a descriptor or a negative errno. */
int proc_open(const char *path);
