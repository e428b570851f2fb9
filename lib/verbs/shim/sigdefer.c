/* SPDX-License-Identifier: BSD-3-Clause */
#include "verbs/shim/sigdefer.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "verbs/engine/lock.h"
#include "memory/guard.h"

static atomic_bool is_started;
static struct {
	void (*_Atomic handler)(int number, siginfo_t *info, void *context);
	atomic_bool wants_info;
} theirs[NSIG];

static void relay(int number, siginfo_t *info, void *context);

/* These come from the thread's own instruction, which can't go on without them. */
static bool can_wait(int number)
{
	return number > 0 && number < NSIG && number != SIGSEGV && number != SIGBUS &&
	       number != SIGILL && number != SIGFPE && number != SIGTRAP && number != SIGSYS &&
	       number != SIGABRT;
}

/* It stays blocked and pending until the thread lets go. */
static void postpone(int number, siginfo_t *info, ucontext_t *context)
{
	struct sigaction action;
	sigset_t only;

	sigemptyset(&only);
	sigaddset(&only, number);
	pthread_sigmask(SIG_BLOCK, &only, NULL);
	sigaddset(&context->uc_sigmask, number);
	hold_postpone(number);
	guard_system_sigaction(number, NULL, &action);
	if ((action.sa_flags & SA_RESETHAND) && action.sa_handler == SIG_DFL) {
		action.sa_sigaction = relay;
		guard_system_sigaction(number, &action, NULL);
	}
	syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), number, info);
}

/* A handler that takes only the number is none the worse for the other arguments. */
static void relay(int number, siginfo_t *info, void *context)
{
	int error = errno;

	if (!hold_is_mine()) {
		theirs[number].handler(number, info, context);
		return;
	}
	postpone(number, info, context);
	errno = error;
}

void relay_follow(int number, struct sigaction *old)
{
	struct sigaction action;

	if (!is_started || !can_wait(number))
		return;
	if (old != NULL && old->sa_sigaction == relay) {
		old->sa_sigaction = theirs[number].handler;
		old->sa_flags &= theirs[number].wants_info ? ~0 : ~SA_SIGINFO;
	}
	if (guard_system_sigaction(number, NULL, &action) != 0 || action.sa_handler == SIG_DFL ||
	    action.sa_handler == SIG_IGN || action.sa_sigaction == relay)
		return;
	theirs[number].handler = action.sa_sigaction;
	theirs[number].wants_info = action.sa_flags & SA_SIGINFO;
	action.sa_sigaction = relay;
	action.sa_flags |= SA_SIGINFO;
	guard_system_sigaction(number, &action, NULL);
}

sighandler_t relay_follow_handler(int number, sighandler_t old)
{
	struct sigaction action = {.sa_handler = old};

	relay_follow(number, &action);
	return action.sa_handler;
}

void relay_start(void)
{
	is_started = true;
	for (int number = 1; number < NSIG; number++)
		relay_follow(number, NULL);
}
