/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Hooks on the calls that set signal handlers and masks. They keep the fault guard in front of the
 * program's handlers for SIGSEGV and SIGBUS, and sigdefer.c in front of the others. The program
 * sees neither.
 */
#include <errno.h>
#include <signal.h>

#include "memory/guard.h"
#include "verbs/shim/interpose.h"
#include "verbs/shim/sigdefer.h"

/* Old programs call the old functions. */
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

__typeof__(signal) bsd_signal;
__typeof__(sigaction) __sigaction;

static bool is_fault(int number)
{
	return number == SIGSEGV || number == SIGBUS;
}

#define SETS_ACTION(name)                                                                          \
	INTERPOSE(int, name, (int number, const struct sigaction *action, struct sigaction *old))  \
	{                                                                                          \
		if (is_fault(number))                                                              \
			return guard_sigaction(number, action, old);                               \
		if (NEXT(name)(number, action, old) != 0)                                          \
			return -1;                                                                 \
		sigdefer_wrap(number, old);                                                        \
		return 0;                                                                          \
	}

SETS_ACTION(sigaction)
SETS_ACTION(__sigaction)

int guard_system_sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
	return NEXT(sigaction)(number, action, old);
}

static sighandler_t set_handler(int number, sighandler_t handler, int flags)
{
	struct sigaction action = {.sa_handler = handler, .sa_flags = flags};
	struct sigaction old;

	if (handler == SIG_ERR) {
		errno = EINVAL;
		return SIG_ERR;
	}
	return guard_sigaction(number, &action, &old) == 0 ? old.sa_handler : SIG_ERR;
}

#define SETS_HANDLER(name, flags)                                                                  \
	INTERPOSE(sighandler_t, name, (int number, sighandler_t handler))                          \
	{                                                                                          \
		return is_fault(number)                                                            \
			       ? set_handler(number, handler, flags)                               \
			       : sigdefer_wrap_handler(number, NEXT(name)(number, handler));       \
	}

SETS_HANDLER(signal, SA_RESTART)
SETS_HANDLER(bsd_signal, SA_RESTART)
SETS_HANDLER(ssignal, SA_RESTART)
SETS_HANDLER(sysv_signal, SA_RESETHAND | SA_NODEFER)
SETS_HANDLER(__sysv_signal, SA_RESETHAND | SA_NODEFER)

INTERPOSE(int, sigignore, (int number))
{
	if (!is_fault(number))
		return NEXT(sigignore)(number);
	return set_handler(number, SIG_IGN, 0) == SIG_ERR ? -1 : 0;
}

INTERPOSE(sighandler_t, sigset, (int number, sighandler_t handler))
{
	struct sigaction old;
	sigset_t only;
	sigset_t blocked;

	if (!is_fault(number))
		return sigdefer_wrap_handler(number, NEXT(sigset)(number, handler));
	guard_sigaction(number,
			handler == SIG_HOLD ? NULL : &(struct sigaction){.sa_handler = handler},
			&old);
	sigemptyset(&only);
	sigaddset(&only, number);
	sigprocmask(handler == SIG_HOLD ? SIG_BLOCK : SIG_UNBLOCK, &only, &blocked);
	return sigismember(&blocked, number) ? SIG_HOLD : old.sa_handler;
}

/* If a thread blocks SIGSEGV or SIGBUS, the guard unblocks them at the thread's next step. */

#define SETS_MASK(name)                                                                            \
	INTERPOSE(int, name, (int how, const sigset_t *set, sigset_t *old))                        \
	{                                                                                          \
		if (set != NULL && how != SIG_UNBLOCK &&                                           \
		    (sigismember(set, SIGSEGV) || sigismember(set, SIGBUS)))                       \
			guard_signals_unblocked = false;                                           \
		return NEXT(name)(how, set, old);                                                  \
	}

SETS_MASK(pthread_sigmask)
SETS_MASK(sigprocmask)

#define MAY_BLOCK(name)                                                                            \
	INTERPOSE(int, name, (int signals))                                                        \
	{                                                                                          \
		guard_signals_unblocked = false;                                                   \
		return NEXT(name)(signals);                                                        \
	}

MAY_BLOCK(sighold)
MAY_BLOCK(sigblock)
MAY_BLOCK(sigsetmask)
