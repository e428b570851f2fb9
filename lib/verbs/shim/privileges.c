/* SPDX-License-Identifier: BSD-3-Clause */
/* Hooks on the calls that change what the process may reach, or who may reach it. */
#include <stdarg.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "verbs/process/handlers.h"
#include "verbs/process/ptracer.h"
#include "verbs/shim/interpose.h"

/* These may put the runtime directory out of reach of a device's restart. */
/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are lists. */
#define CONFINES(name, parameters, arguments)                                                      \
	INTERPOSE(int, name, parameters)                                                           \
	{                                                                                          \
		process_keep_devices_running();                                                    \
		return NEXT(name) arguments;                                                       \
	}
/* NOLINTEND(bugprone-macro-parentheses) */

CONFINES(chroot, (const char *path), (path))
CONFINES(setuid, (uid_t user), (user))
CONFINES(seteuid, (uid_t user), (user))
CONFINES(setreuid, (uid_t real, uid_t effective), (real, effective))
CONFINES(setresuid, (uid_t real, uid_t effective, uid_t saved), (real, effective, saved))

INTERPOSE(int, prctl, (int option, ...))
{
	unsigned long values[4];
	va_list rest;

	va_start(rest, option);
	for (unsigned int i = 0; i < 4; i++)
		values[i] = va_arg(rest, unsigned long);
	va_end(rest);
	if (option == PR_SET_PTRACER)
		ptracer_leave_to_program();
	return NEXT(prctl)(option, values[0], values[1], values[2], values[3]);
}
