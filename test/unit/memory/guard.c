/* SPDX-License-Identifier: BSD-3-Clause */
/* The guard beside the program's own handlers. Each case runs in a child without the guard. */
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "memory/guard.h"
#include "runner.h"

/* The signal of the case, and a page that raises it. */
static int signal_number;
static uint8_t *bad_page;

static sigjmp_buf escape;
static struct sigaction displaced;
static volatile sig_atomic_t caught;
static void *volatile caught_at;
/* A count that is shared with the parent, so that it outlives the child. */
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

static void set_handler(void (*handler)(int, siginfo_t *, void *), int flags)
{
	struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags};

	sigaction(signal_number, &action, &displaced);
}

static void touch_bad_page(void)
{
	*(volatile uint8_t *)bad_page = 1;
}

static void assert_program_catches(void)
{
	caught = 0;
	if (sigsetjmp(escape, 1) == 0)
		touch_bad_page();
	assert_int_equal(caught, signal_number);
}

static void assert_guard_catches(void)
{
	caught = 0;
	assert_string_equal(guard_store(bad_page, (const uint8_t *)"some bytes", 10),
			    signal_number == SIGBUS ? FAULT_TRUNCATED : FAULT_PROTECTED);
	assert_int_equal(caught, 0);
}

static void start_child(void)
{
	setenv("CMOCKA_TEST_ABORT", "1", 1);
	prctl(PR_SET_DUMPABLE, 0);
	alarm(10);
	signal(SIGSEGV, SIG_DFL);
	signal(SIGBUS, SIG_DFL);
	bad_page = mmap(NULL, 4096, signal_number == SIGBUS ? PROT_WRITE : PROT_NONE, MAP_SHARED,
			memfd_create("empty", 0), 0);
	assert_ptr_not_equal(bad_page, MAP_FAILED);
}

static void run_with_both_signals(void (*program)(void), bool dies, int expected_reports)
{
	static const int numbers[] = {SIGSEGV, SIGBUS};

	reports = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	FOR_EACH (each, numbers) {
		pid_t child;
		int status;

		runner_case("signal %d", *each);
		signal_number = *each;
		*reports = 0;
		child = fork();
		if (child == 0) {
			start_child();
			program();
			_exit(0);
		}
		assert_int_equal(waitpid(child, &status, 0), child);
		assert_int_equal(status & ~WCOREFLAG, dies ? signal_number : 0);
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
	set_handler(recover_with_address, 0);
	for (int i = 0; i < 3; i++) {
		guard_install();
		assert_guard_catches();
		assert_program_catches();
		assert_ptr_equal(caught_at, bad_page);
	}
}

SURVIVES(handler_from_after_gets_its_own_faults)
{
	guard_install();
	signal(signal_number, recover);
	assert_program_catches();
	guard_install();
	assert_guard_catches();
	assert_program_catches();
}

SURVIVES(guard_that_was_put_back_with_signal_is_mended)
{
	guard_install();
	signal(signal_number, signal(signal_number, recover));
	guard_install();
	assert_guard_catches();
	assert_guard_catches();
}

PROGRAM(guard_works_behind_a_handler_that_passes_faults_on, false, 2)
{
	guard_install();
	set_handler(report_and_pass_on, 0);
	assert_guard_catches();
	assert_guard_catches();
}

DIES(program_without_a_handler_dies, 0)
{
	guard_install();
	assert_guard_catches();
	touch_bad_page();
}

DIES(signal_that_is_sent_kills, 0)
{
	guard_install();
	raise(signal_number);
}

DIES(ignoring_helps_against_a_sent_signal_but_not_a_fault, 1)
{
	signal(signal_number, SIG_IGN);
	guard_install();
	raise(signal_number);
	assert_guard_catches();
	++*reports;
	touch_bad_page();
}

DIES(handler_for_one_time_runs_once, 1)
{
	set_handler(report, SA_RESETHAND);
	guard_install();
	touch_bad_page();
}

DIES(handler_that_passes_faults_back_runs_once, 1)
{
	guard_install();
	set_handler(report_and_pass_on, 0);
	guard_install();
	assert_guard_catches();
	touch_bad_page();
}

TOPIC("memory_guard", cmocka_unit_test(handler_from_before_gets_only_its_own_faults),
      cmocka_unit_test(handler_from_after_gets_its_own_faults),
      cmocka_unit_test(guard_that_was_put_back_with_signal_is_mended),
      cmocka_unit_test(guard_works_behind_a_handler_that_passes_faults_on),
      cmocka_unit_test(program_without_a_handler_dies), cmocka_unit_test(signal_that_is_sent_kills),
      cmocka_unit_test(ignoring_helps_against_a_sent_signal_but_not_a_fault),
      cmocka_unit_test(handler_for_one_time_runs_once),
      cmocka_unit_test(handler_that_passes_faults_back_runs_once))
