/* SPDX-License-Identifier: BSD-3-Clause */
/* After pthread_exit in main, a process ends with its last thread. Ours must not count. */
#pragma once

/* The process has threads of ours from now on. */
void last_thread_watch(void);
