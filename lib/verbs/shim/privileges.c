/* SPDX-License-Identifier: BSD-3-Clause */
/* Hooks on the calls that may put the runtime directory out of reach of a device's restart. */
#include <unistd.h>

#include "verbs/process/handlers.h"
#include "verbs/shim/interpose.h"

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
