/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Alone in its file, so that a library with its own takes none from the archive. A weak one would
 * be inlined at link time, in spite of that library's.
 */
#include <signal.h>

#include "guard.h"

int guard_system_sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
	return sigaction(number, action, old);
}
