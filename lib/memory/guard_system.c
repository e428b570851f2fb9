/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The default guard_system_sigaction. It is alone in this file, so that a library that defines its
 * own does not link this one from the archive. A weak symbol would not do: link-time optimisation
 * would inline it in spite of the library's.
 */
#include <signal.h>

#include "guard.h"

int guard_system_sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
	return sigaction(number, action, old);
}
