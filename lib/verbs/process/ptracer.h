/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Under Yama's ptrace_scope 1, only a process's ancestors may access its memory, and those that it
 * names with PR_SET_PTRACER. We name the first process of the uroce-run job, which covers all its
 * descendants and nobody else.
 */
#pragma once

/* Does nothing if the program has named a process itself. The caller has called procfs_get. */
void ptracer_allow_job(void);
/* The program has called PR_SET_PTRACER. Safe anywhere. */
void ptracer_leave_to_program(void);
