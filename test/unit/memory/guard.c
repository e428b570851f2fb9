/* SPDX-License-Identifier: BSD-3-Clause */
/* The program's own faults. Each case is a child process that has never had the guard. */
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "memory/guard.h"
#include "runner.h"

/* The signal of the case, and a page that raises it. */
static int number;
static uint8_t *bad;

static sigjmp_buf escape;
static struct sigaction displaced;
static volatile sig_atomic_t caught;
static void *volatile caught_at;
/* Shared with the parent, so that it outlives the child. */
static volatile int *reports;

static void recover(int signal)
{
	caught = signal;
	siglongjmp(escape, 1);
}

static void recover_with_address(int signal, siginfo_t *info, void *context)
{
	caught_at = info->si_addr;
	recover(signal);
}

static void report(int signal, siginfo_t *info, void *context)
{
	++*reports;
}

static void report_and_pass_on(int signal, siginfo_t *info, void *context)
{
	++*reports;
	displaced.sa_sigaction(signal, info, context);
}

static void handle(void (*handler)(int, siginfo_t *, void *), int flags)
{
	struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags};

	sigaction(number, &action, &displaced);
}

static void touch(void)
{
	*(volatile uint8_t *)bad = 1;
}

static void assert_program_catches(void)
{
	caught = 0;
	if (sigsetjmp(escape, 1) == 0)
		touch();
	assert_int_equal(caught, number);
}

static void assert_guard_catches(void)
{
	caught = 0;
	assert_string_equal(guard_store(bad, (const uint8_t *)"some bytes", 10),
			    number == SIGBUS ? FAULT_TRUNCATED : FAULT_PROTECTED);
	assert_int_equal(caught, 0);
}

static void start_child(void)
{
	setenv("CMOCKA_TEST_ABORT", "1", 1);
	prctl(PR_SET_DUMPABLE, 0);
	alarm(10);
	signal(SIGSEGV, SIG_DFL);
	signal(SIGBUS, SIG_DFL);
	bad = mmap(NULL, 4096, number == SIGBUS ? PROT_WRITE : PROT_NONE, MAP_SHARED,
		   memfd_create("empty", 0), 0);
	assert_ptr_not_equal(bad, MAP_FAILED);
}

static void run_with_both_signals(void (*program)(void), bool dies, int expected_reports)
{
	static const int numbers[] = {SIGSEGV, SIGBUS};

	reports = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	FOR_EACH (each, numbers) {
		pid_t child;
		int status;

		runner_case("signal %d", *each);
		number = *each;
		*reports = 0;
		child = fork();
		if (child == 0) {
			start_child();
			program();
			_exit(0);
		}
		assert_int_equal(waitpid(child, &status, 0), child);
		assert_int_equal(status & ~WCOREFLAG, dies ? number : 0);
		assert_int_equal(*reports, expected_reports);
	}
	munmap((void *)reports, 4096);
}

/* A test whose body runs in the children. */
#define PROGRAM(name, dies, reports)                                                               \
	static void name##_program(void);                                                          \
	static void name(void **state)                                                             \
	{                                                                                          \
		run_with_both_signals(name##_program, dies, reports);                              \
	}                                                                                          \
	static void name##_program(void)
#define SURVIVES(name) PROGRAM(name, false, 0)
#define DIES(name, reports) PROGRAM(name, true, reports)

SURVIVES(handler_from_before_gets_only_its_own_faults)
{
	handle(recover_with_address, 0);
	for (int i = 0; i < 3; i++) {
		guard_install();
		assert_guard_catches();
		assert_program_catches();
		assert_ptr_equal(caught_at, bad);
	}
}

SURVIVES(handler_from_after_gets_its_own_faults)
{
	guard_install();
	signal(number, recover);
	assert_program_catches();
	guard_install();
	assert_guard_catches();
	assert_program_catches();
}

SURVIVES(guard_that_was_put_back_with_signal_is_mended)
{
	guard_install();
	signal(number, signal(number, recover));
	guard_install();
	assert_guard_catches();
	assert_guard_catches();
}

PROGRAM(guard_works_behind_a_handler_that_passes_faults_on, false, 2)
{
	guard_install();
	handle(report_and_pass_on, 0);
	assert_guard_catches();
	assert_guard_catches();
}

DIES(program_without_a_handler_dies, 0)
{
	guard_install();
	assert_guard_catches();
	touch();
}

DIES(signal_that_is_sent_kills, 0)
{
	guard_install();
	raise(number);
}

DIES(ignoring_helps_against_a_sent_signal_but_not_a_fault, 1)
{
	signal(number, SIG_IGN);
	guard_install();
	raise(number);
	assert_guard_catches();
	++*reports;
	touch();
}

DIES(handler_for_one_time_runs_once, 1)
{
	handle(report, SA_RESETHAND);
	guard_install();
	touch();
}

DIES(handler_that_passes_faults_back_runs_once, 1)
{
	guard_install();
	handle(report_and_pass_on, 0);
	guard_install();
	assert_guard_catches();
	touch();
}

TOPIC("memory_guard", cmocka_unit_test(handler_from_before_gets_only_its_own_faults),
      cmocka_unit_test(handler_from_after_gets_its_own_faults),
      cmocka_unit_test(guard_that_was_put_back_with_signal_is_mended),
      cmocka_unit_test(guard_works_behind_a_handler_that_passes_faults_on),
      cmocka_unit_test(program_without_a_handler_dies), cmocka_unit_test(signal_that_is_sent_kills),
      cmocka_unit_test(ignoring_helps_against_a_sent_signal_but_not_a_fault),
      cmocka_unit_test(handler_for_one_time_runs_once),
      cmocka_unit_test(handler_that_passes_faults_back_runs_once))
