/* SPDX-License-Identifier: BSD-3-Clause */
/* After pthread_exit in main, ends the process once only uroce's threads are left. */
#pragma once

/* Call it once the process has threads of ours. */
void last_thread_watch(void);
