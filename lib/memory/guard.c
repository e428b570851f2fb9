/* SPDX-License-Identifier: BSD-3-Clause */
#include "memory/guard.h"
#include "memory/copy.h"

#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

/* Put in a signal's si_errno, so that we know it if the program's handler passes it back. */
#define FORWARDED 0x75726f

struct guard {
	sigjmp_buf escape;
	const char *volatile fault;
};

static _Thread_local struct guard *active __attribute__((tls_model("initial-exec")));
_Thread_local bool guard_has_signals;

/* A handler may set an action, so there is no lock: each new one takes the next place in a ring. */
#define ACTIONS 16

static struct chain {
	struct sigaction actions[ACTIONS];
	atomic_uint count;
	const struct sigaction *_Atomic latest; /* the program's; NULL until we are installed */
	struct sigaction first;
} chains[2];

/* The process that the chains describe. The child of a vfork shares them, but not the handlers. */
static _Atomic pid_t owner;

static struct chain *chain_of(int signal)
{
	return &chains[signal == SIGBUS];
}

/* Returns the one before. */
static const struct sigaction *remember(struct chain *chain, const struct sigaction *action)
{
	struct sigaction *place = &chain->actions[chain->count++ % ACTIONS];

	*place = *action;
	return atomic_exchange(&chain->latest, place);
}

static void forward(int number, siginfo_t *info, void *context)
{
	static const struct sigaction fatal = {.sa_handler = SIG_DFL};
	struct chain *chain = chain_of(number);
	bool is_back = info->si_errno == FORWARDED;
	struct sigaction action = is_back ? chain->first : *chain->latest;

	if (action.sa_handler == SIG_IGN && info->si_code <= 0)
		return;
	if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) {
		/* A fault comes again when we return, and a core dump then shows its real place. */
		guard_system_sigaction(number, &fatal, NULL);
		if (info->si_code <= 0)
			raise(number);
		return;
	}
	if ((action.sa_flags & SA_RESETHAND) && is_back)
		chain->first = fatal;
	else if (action.sa_flags & SA_RESETHAND)
		remember(chain, &fatal);
	if (!(action.sa_flags & SA_NODEFER))
		sigaddset(&action.sa_mask, number);
	pthread_sigmask(SIG_BLOCK, &action.sa_mask, NULL);
	/* The handler may leave by longjmp, with the signal still blocked. */
	guard_has_signals = false;
	info->si_errno = FORWARDED;
	if (action.sa_flags & SA_SIGINFO)
		action.sa_sigaction(number, info, context);
	else
		action.sa_handler(number);
}

static void on_fault(int signal, siginfo_t *info, void *context)
{
	struct guard *guard = active;

	/* A code of 0 or less is a signal that someone sent. */
	if (guard == NULL || info->si_code <= 0) {
		forward(signal, info, context);
		return;
	}
	active = NULL;
	guard->fault = signal == SIGBUS		      ? FAULT_TRUNCATED
		       : info->si_code == SEGV_ACCERR ? FAULT_PROTECTED
						      : FAULT_HOLE;
	/* A handler in front of ours, such as a sanitizer's, may have blocked signals. */
	pthread_sigmask(SIG_SETMASK, &((ucontext_t *)context)->uc_sigmask, NULL);
	siglongjmp(guard->escape, 1);
}

static void install(int signal)
{
	/* Whether the signal is blocked is left to the flags of the handler that we forward to. */
	const struct sigaction ours = {
		.sa_sigaction = on_fault,
		.sa_flags = SA_SIGINFO | SA_NODEFER | SA_ONSTACK,
	};
	struct chain *chain = chain_of(signal);
	struct sigaction current;

	guard_system_sigaction(signal, NULL, &current);
	if (current.sa_sigaction != on_fault && chain->latest == NULL) {
		chain->first = current;
		remember(chain, &current);
	}
	/* Even if it is there: a program that put it back with signal() lost its flags. */
	guard_system_sigaction(signal, &ours, &current);
	if (current.sa_sigaction != on_fault)
		remember(chain, &current);
}

static void take_ownership(void)
{
	owner = getpid();
}

static void prepare(void)
{
	copy_prepare();
	pthread_atfork(NULL, NULL, take_ownership);
}

void guard_install(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, prepare);
	take_ownership();
	install(SIGSEGV);
	install(SIGBUS);
}

int guard_sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
	struct chain *chain = chain_of(number);
	const struct sigaction *before = chain->latest;
	struct sigaction found;

	if (before != NULL && owner == getpid()) {
		if (action != NULL) {
			chain->first = *action;
			before = remember(chain, action);
		}
	} else {
		if (guard_system_sigaction(number, action, &found) != 0)
			return -1;
		before = found.sa_sigaction == on_fault ? chain->latest : &found;
		/* Another thread has begun to install us, and we may have undone that. */
		if (owner == getpid())
			install(number);
	}
	if (old != NULL)
		*old = *before;
	return 0;
}

void guard_unblock_signals(void)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGSEGV);
	sigaddset(&signals, SIGBUS);
	pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
	guard_has_signals = true;
}

/* A macro, because the function that calls sigsetjmp must be the one that stays. */
#define RETURN_GUARDED(statement)                                                                  \
	do {                                                                                       \
		struct guard guard;                                                                \
                                                                                                   \
		if (sigsetjmp(guard.escape, 0) != 0)                                               \
			return guard.fault;                                                        \
		active = &guard;                                                                   \
		atomic_signal_fence(memory_order_seq_cst);                                         \
		statement;                                                                         \
		atomic_signal_fence(memory_order_seq_cst);                                         \
		active = NULL;                                                                     \
		return NULL;                                                                       \
	} while (0)

const char *guard_load(uint8_t *to, const uint8_t *place, uint32_t length)
{
	RETURN_GUARDED(memcpy(to, place, length));
}

const char *guard_load_lines(uint8_t *to, const uint8_t *place, uint32_t length)
{
	RETURN_GUARDED(copy_lines(to, place, length, (uintptr_t)place));
}

const char *guard_store(uint8_t *place, const uint8_t *from, uint32_t length)
{
	RETURN_GUARDED(copy_lines(place, from, length, (uintptr_t)place));
}

/* In assembly, so that no sanitizer takes it for a use of the byte. The write changes nothing. */
static inline void touch(uint8_t *place, bool write)
{
	if (write)
		__asm__ volatile("lock orb $0, %0" : "+m"(*place));
	else
		__asm__ volatile("cmpb $0, %0" : : "m"(*place));
}

const char *guard_touch(uint8_t *place, bool write)
{
	RETURN_GUARDED(touch(place, write));
}

const char *guard_fetch_add(uint64_t *place, uint64_t *operand)
{
	RETURN_GUARDED(*operand = __atomic_fetch_add(place, *operand, __ATOMIC_SEQ_CST));
}

const char *guard_cmp_swap(uint64_t *place, uint64_t compare, uint64_t *operand)
{
	RETURN_GUARDED(*operand = __sync_val_compare_and_swap(place, compare, *operand));
}
