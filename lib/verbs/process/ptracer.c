/* SPDX-License-Identifier: BSD-3-Clause */
#include "verbs/process/ptracer.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/checkers.h"
#include "base/process_stat.h"
#include "base/raw_syscall.h"
#include "verbs/device/env.h"

/* A child does not inherit the setting. */
static _Atomic long chooser_pid;

UNSANITIZED void ptracer_leave_to_program(void)
{
	chooser_pid = raw_syscall(SYS_getpid, 0);
}

/* A daemon outlives its job, whose pid may then be a stranger's. */
static bool is_self_or_ancestor(pid_t pid)
{
	struct process_stat stat = {.parent = getpid()};

	while (stat.parent != pid)
		if (stat.parent <= 1 || !process_stat_read(stat.parent, &stat))
			return false;
	return true;
}

void ptracer_allow_job(void)
{
	const char *text = secure_getenv(ENV_JOB_PID);
	pid_t root = text != NULL ? (pid_t)strtol(text, NULL, 10) : 0;

	/* Without Yama the call fails, and is not needed. */
	if (root > 0 && chooser_pid != getpid() && is_self_or_ancestor(root))
		raw_syscall(SYS_prctl, PR_SET_PTRACER, root);
}
