/* SPDX-License-Identifier: BSD-3-Clause */
#include "verbs/shim/sigdefer.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "memory/guard.h"
#include "verbs/engine/lock.h"
#include "verbs/process/handlers.h"

static atomic_bool is_started;
static struct {
	void (*_Atomic handler)(int number, siginfo_t *info, void *context);
	atomic_bool wants_info;
} program_actions[NSIG];

static void wrapper_handler(int number, siginfo_t *info, void *context);

/* A signal that the thread's own instruction causes can't wait: the thread could not go on. */
static bool can_defer(int number)
{
	return number > 0 && number < NSIG && number != SIGSEGV && number != SIGBUS &&
	       number != SIGILL && number != SIGFPE && number != SIGTRAP && number != SIGSYS &&
	       number != SIGABRT;
}

/* Blocks the signal and queues it again, so that it is pending until the thread unlocks. */
static void defer_signal(int number, siginfo_t *info, ucontext_t *context)
{
	struct sigaction action;
	sigset_t only;

	sigemptyset(&only);
	sigaddset(&only, number);
	pthread_sigmask(SIG_BLOCK, &only, NULL);
	sigaddset(&context->uc_sigmask, number);
	engine_lock_defer_signal(number);
	/* With SA_RESETHAND, this delivery has removed the handler, which has not run yet. */
	guard_system_sigaction(number, NULL, &action);
	if ((action.sa_flags & SA_RESETHAND) && action.sa_handler == SIG_DFL) {
		action.sa_sigaction = wrapper_handler;
		guard_system_sigaction(number, &action, NULL);
	}
	syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), number, info);
}

/* A handler that takes only the number ignores the other two arguments. */
static void wrapper_handler(int number, siginfo_t *info, void *context)
{
	int saved_errno = errno;

	if (!process_thread_holds_a_lock()) {
		program_actions[number].handler(number, info, context);
		return;
	}
	defer_signal(number, info, context);
	errno = saved_errno;
}

void sigdefer_wrap(int number, struct sigaction *old)
{
	struct sigaction action;

	if (!is_started || !can_defer(number))
		return;
	if (old != NULL && old->sa_sigaction == wrapper_handler) {
		old->sa_sigaction = program_actions[number].handler;
		if (!program_actions[number].wants_info)
			old->sa_flags &= ~SA_SIGINFO;
	}
	if (guard_system_sigaction(number, NULL, &action) != 0 || action.sa_handler == SIG_DFL ||
	    action.sa_handler == SIG_IGN || action.sa_sigaction == wrapper_handler)
		return;
	program_actions[number].handler = action.sa_sigaction;
	program_actions[number].wants_info = action.sa_flags & SA_SIGINFO;
	action.sa_sigaction = wrapper_handler;
	action.sa_flags |= SA_SIGINFO;
	guard_system_sigaction(number, &action, NULL);
}

sighandler_t sigdefer_wrap_handler(int number, sighandler_t old)
{
	struct sigaction action = {.sa_handler = old};

	sigdefer_wrap(number, &action);
	return action.sa_handler;
}

void sigdefer_start(void)
{
	is_started = true;
	for (int number = 1; number < NSIG; number++)
		sigdefer_wrap(number, NULL);
}
