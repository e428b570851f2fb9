/* SPDX-License-Identifier: BSD-3-Clause */
/* After pthread_exit in main, a process ends with its last thread. uroce's threads must not count.
 */
#pragma once

/* Call it once the process has threads of ours. */
void last_thread_watch(void);
