/* SPDX-License-Identifier: BSD-3-Clause */
/* The guard's signal handler, its forwarding of the program's own faults, and guarded accesses. */
#include "memory/guard.h"
#include "memory/copy.h"
#include "wire/crc32.h"

#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

/* Marks a forwarded signal in its si_errno, in case the program's handler passes it back to us. */
#define FORWARDED 0x75726f

struct guard {
	sigjmp_buf escape;
	const char *volatile why;
};

/* The guard of the access that this thread is making, or NULL. */
static _Thread_local struct guard *active_guard __attribute__((tls_model("initial-exec")));
_Thread_local bool guard_signals_unblocked;

#define HISTORY_SIZE 16

/*
 * The actions that the program has set for one signal. A signal handler may set an action, so there
 * is no lock: each new action goes to the next entry of a ring.
 */
static struct handler_history {
	struct sigaction actions[HISTORY_SIZE];
	atomic_uint count;
	const struct sigaction *_Atomic latest; /* NULL until our handler is installed */
	/* The action that gets a signal if the handler of `latest` passes it back to ours. */
	struct sigaction displaced;
} histories[2];

/* The process that `histories` describes. A vfork child shares them, but not the handlers. */
static _Atomic pid_t owner_pid;

static struct handler_history *history_of(int signal)
{
	return &histories[signal == SIGBUS];
}

/* Makes `action` the latest, and returns the action that was the latest before. */
static const struct sigaction *record_action(struct handler_history *history,
					     const struct sigaction *action)
{
	struct sigaction *entry = &history->actions[history->count++ % HISTORY_SIZE];

	*entry = *action;
	return atomic_exchange(&history->latest, entry);
}

/* Whether kill, raise or the like sent the signal, and not a fault. */
static bool was_sent(const siginfo_t *info)
{
	return info->si_code <= 0;
}

/* Does what the kernel would have done with the program's own action. */
static void forward_to_program(int number, siginfo_t *info, void *context)
{
	static const struct sigaction fatal = {.sa_handler = SIG_DFL};
	struct handler_history *history = history_of(number);
	bool was_passed_back = info->si_errno == FORWARDED;
	struct sigaction action = was_passed_back ? history->displaced : *history->latest;

	if (action.sa_handler == SIG_IGN && was_sent(info))
		return;
	if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) {
		/* A fault comes again when we return, and a core dump then shows its real place. */
		guard_system_sigaction(number, &fatal, NULL);
		if (was_sent(info))
			raise(number);
		return;
	}
	if ((action.sa_flags & SA_RESETHAND) && was_passed_back)
		history->displaced = fatal;
	else if (action.sa_flags & SA_RESETHAND)
		record_action(history, &fatal);
	if (!(action.sa_flags & SA_NODEFER))
		sigaddset(&action.sa_mask, number);
	pthread_sigmask(SIG_BLOCK, &action.sa_mask, NULL);
	/* The handler may leave by longjmp, with the signal still blocked. */
	guard_signals_unblocked = false;
	info->si_errno = FORWARDED;
	if (action.sa_flags & SA_SIGINFO)
		action.sa_sigaction(number, info, context);
	else
		action.sa_handler(number);
}

static const char *fault_text(int signal, const siginfo_t *info)
{
	if (signal == SIGBUS)
		return FAULT_TRUNCATED;
	return info->si_code == SEGV_ACCERR ? FAULT_PROTECTED : FAULT_HOLE;
}

static void on_fault(int signal, siginfo_t *info, void *context)
{
	struct guard *guard = active_guard;

	if (guard == NULL || was_sent(info)) {
		forward_to_program(signal, info, context);
		return;
	}
	active_guard = NULL;
	guard->why = fault_text(signal, info);
	/* A handler in front of ours, such as a sanitizer's, may have blocked signals. */
	pthread_sigmask(SIG_SETMASK, &((ucontext_t *)context)->uc_sigmask, NULL);
	siglongjmp(guard->escape, 1);
}

static void install_handler(int signal)
{
	/* SA_NODEFER leaves the blocking of the signal to the flags of the program's handler. */
	const struct sigaction ours = {
		.sa_sigaction = on_fault,
		.sa_flags = SA_SIGINFO | SA_NODEFER | SA_ONSTACK,
	};
	struct handler_history *history = history_of(signal);
	struct sigaction current;

	guard_system_sigaction(signal, NULL, &current);
	if (current.sa_sigaction != on_fault && history->latest == NULL) {
		history->displaced = current;
		record_action(history, &current);
	}
	/* Install ours even if it is there: restoring it with signal() loses its flags. */
	guard_system_sigaction(signal, &ours, &current);
	if (current.sa_sigaction != on_fault)
		record_action(history, &current);
}

static void set_owner_pid(void)
{
	owner_pid = getpid();
}

static void prepare_once(void)
{
	copy_select_copier();
	pthread_atfork(NULL, NULL, set_owner_pid);
}

void guard_install(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, prepare_once);
	set_owner_pid();
	install_handler(SIGSEGV);
	install_handler(SIGBUS);
}

int guard_sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
	struct handler_history *history = history_of(number);
	const struct sigaction *before = history->latest;
	struct sigaction found;

	if (before != NULL && owner_pid == getpid()) {
		if (action != NULL) {
			history->displaced = *action;
			before = record_action(history, action);
		}
	} else {
		if (guard_system_sigaction(number, action, &found) != 0)
			return -1;
		before = found.sa_sigaction == on_fault ? history->latest : &found;
		/* If another thread has begun guard_install, we may have displaced its handler. */
		if (owner_pid == getpid())
			install_handler(number);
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
	guard_signals_unblocked = true;
}

/*
 * Runs `statement` under the guard. This is a macro because the function that calls sigsetjmp must
 * not return before the access. The signal fences pair with on_fault's read of `active_guard`.
 */
#define RETURN_GUARDED(statement)                                                                  \
	do {                                                                                       \
		struct guard guard;                                                                \
                                                                                                   \
		if (sigsetjmp(guard.escape, 0) != 0)                                               \
			return guard.why;                                                          \
		active_guard = &guard;                                                             \
		atomic_signal_fence(memory_order_seq_cst);                                         \
		statement;                                                                         \
		atomic_signal_fence(memory_order_seq_cst);                                         \
		active_guard = NULL;                                                               \
		return NULL;                                                                       \
	} while (0)

const char *guard_load(uint8_t *to, const uint8_t *host, uint32_t length)
{
	RETURN_GUARDED(memcpy(to, host, length));
}

const char *guard_load_lines(uint8_t *to, const uint8_t *host, uint32_t length)
{
	RETURN_GUARDED(copy_lines(to, host, length, (uintptr_t)host));
}

const char *guard_store(uint8_t *host, const uint8_t *from, uint32_t length)
{
	RETURN_GUARDED(copy_lines(host, from, length, (uintptr_t)host));
}

const char *guard_crc(const uint8_t *host, uint32_t length, uint32_t *crc)
{
	RETURN_GUARDED(*crc = icrc_crc32(*crc, host, length));
}

/* The access is in assembly, so that no sanitizer takes it for a use of the byte. */
static inline void probe_byte(uint8_t *host, bool write)
{
#ifdef __x86_64__
	if (write)
		__asm__ volatile("lock orb $0, %0" : "+m"(*host));
	else
		__asm__ volatile("cmpb $0, %0" : : "m"(*host));
#else
	uint32_t byte, has_failed;

	if (write)
		__asm__ volatile("1: ldxrb %w1, %0; stxrb %w2, %w1, %0; cbnz %w2, 1b"
				 : "+Q"(*host), "=&r"(byte), "=&r"(has_failed));
	else
		__asm__ volatile("ldrb %w0, %1" : "=r"(byte) : "Q"(*host));
#endif
}

const char *guard_probe(uint8_t *host, bool write)
{
	RETURN_GUARDED(probe_byte(host, write));
}

const char *guard_fetch_add(uint64_t *host, uint64_t *operand)
{
	RETURN_GUARDED(*operand = __atomic_fetch_add(host, *operand, __ATOMIC_SEQ_CST));
}

const char *guard_cmp_swap(uint64_t *host, uint64_t compare, uint64_t *operand)
{
	RETURN_GUARDED(*operand = __sync_val_compare_and_swap(host, compare, *operand));
}
