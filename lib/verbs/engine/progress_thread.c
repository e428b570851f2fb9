/* SPDX-License-Identifier: BSD-3-Clause */
/* The thread that steps the engine while the program does not. */
#include <errno.h>
#include <sched.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <rte_common.h>

#include "base/host.h"
#include "base/thread.h"
#include "verbs/engine/progress.h"
#include "uroce_times.h"

/* A program that takes fewer steps in a tick, and is in none, would starve its peers. */
#define LEAST_POLLS 8
#define LINGER_NS (30 * NS_PER_US)
#define DEAF_SLEEP_SHARE 8
#define POLLS_BEFORE_SLEEP 8
#define SLICE_NS (100 * NS_PER_US)
#define CREDIT_OF_A_SPINNER 64U
#define MOST_CREDIT 4096U

static bool stopped;
static struct thread thread;

/* The thread's own. */
struct watch {
	uint64_t calls; /* as last seen */
	uint64_t last_work;
	unsigned int allowance; /* of credit; it grows each time that standing by was a mistake */
	bool was_quiet;		/* before the last nap too, so no bell can have been missed */
};

/* `descriptors` begins with the doorbell. Returns whether that rang. */
static bool sleep_on(struct pollfd *descriptors, nfds_t count, uint64_t ns)
{
	descriptors[0] = (struct pollfd){.fd = progress.doorbell, .events = POLLIN};
	ppoll(descriptors, count, &(struct timespec){.tv_nsec = (long)ns}, NULL);
	return descriptors[0].revents != 0 && eventfd_read(progress.doorbell, &(eventfd_t){0}) == 0;
}

static void stand_by(struct watch *watch)
{
	struct pollfd doorbell;
	uint64_t polls;
	bool rung;

	progress.stands_by = true;
	progress.shares_duty = false;
	hold_release();
	do {
		polls = atomic_load_explicit(&progress.polls, memory_order_relaxed);
		rung = sleep_on(&doorbell, 1, PROGRESS_TICK_NS);
		polls = atomic_load_explicit(&progress.polls, memory_order_relaxed) - polls;
		if (polls >= 64UL * LEAST_POLLS)
			watch->allowance = RTE_MAX(watch->allowance / 2, LEAST_CREDIT);
	} while (!rung && (polls >= LEAST_POLLS || progress.is_stepping));
	hold_take();
	progress.stands_by = false;
	if (!rung)
		watch->allowance = RTE_MIN(4 * watch->allowance, MOST_CREDIT);
	progress.credit = watch->allowance;
	progress.shares_duty =
		!rung && watch->allowance >= CREDIT_OF_A_SPINNER && runtime.chain.local != NULL;
}

static void sleep_info(struct watch *watch, bool is_quiet)
{
	uint64_t idle_ns = uroce_engine_now(runtime.engine) - watch->last_work;
	struct pollfd descriptors[3];
	struct uroce_sleep plan;

	uroce_engine_prepare_sleep(runtime.engine, &plan);
	progress.is_muted = false;
	if (plan.must_poll)
		plan.longest_ns = RTE_MIN(plan.longest_ns, idle_ns / DEAF_SLEEP_SHARE);
	if (!is_quiet || !watch->was_quiet)
		plan.longest_ns = RTE_MIN(plan.longest_ns, PROGRESS_TICK_NS);
	else if (plan.longest_ns != 0) /* it may be asking, in vain, for room at a stopped peer */
		plan.longest_ns =
			RTE_MAX(plan.longest_ns, RTE_MIN(idle_ns / 64, 8 * PROGRESS_TICK_NS));
	watch->was_quiet = is_quiet;
	progress.is_dozing = plan.longest_ns > PROGRESS_TICK_NS;
	memcpy(&descriptors[1], plan.descriptors, sizeof(plan.descriptors));
	hold_release();
	sleep_on(descriptors, RTE_DIM(descriptors), plan.longest_ns);
	hold_take();
	memcpy(plan.descriptors, &descriptors[1], sizeof(plan.descriptors));
	progress.is_dozing = false;
	if (!stopped)
		uroce_engine_finish_sleep(runtime.engine, &plan);
}

static bool program_may_sleep(void)
{
	return progress.polls - progress.polls_when_listening < POLLS_BEFORE_SLEEP;
}

/*
 * Steps while there is work, and returns whether there was any. Waking an idle CPU takes long, so
 * it lingers. But a program that makes calls needs this CPU: one that sleeps gives it back, and
 * one that spins must be left to it.
 */
static bool work(struct watch *watch, bool was_called)
{
	bool worked = false;

	while (!stopped) {
		bool is_idle = !uroce_engine_step(runtime.engine);
		uint64_t now = uroce_engine_now(runtime.engine);

		worked |= !is_idle;
		watch->last_work = is_idle ? watch->last_work : now;
		was_called |= watch->calls != progress.calls;
		if (was_called && program_may_sleep()) {
			watch->calls = progress.calls;
			hold_release();
			sched_yield();
			hold_take();
		} else if (watch->calls != progress.calls || (was_called && is_idle)) {
			break;
		}
		if (now - watch->last_work > LINGER_NS)
			break;
		hold_pass();
	}
	return worked;
}

/* Since Linux 6.12, a thread with a short slice takes the CPU from one that spins when it wakes. */
static void ask_for_short_slices(void)
{
	struct {
		uint32_t size, policy;
		uint64_t flags;
		int32_t nice;
		uint32_t priority;
		uint64_t runtime, deadline, period;
	} attributes = {0};

	if (syscall(SYS_sched_getattr, 0, &attributes, sizeof(attributes), 0) != 0)
		return;
	attributes.runtime = SLICE_NS;
	syscall(SYS_sched_setattr, 0, &attributes, 0);
}

static void *run(void *argument)
{
	struct watch watch = {.allowance = LEAST_CREDIT};

	ask_for_short_slices();
	hold_take();
	while (!stopped) {
		bool was_called = watch.calls != progress.calls;
		bool worked;

		watch.calls = progress.calls;
		if (was_called && progress.credit == 0) {
			stand_by(&watch);
			continue;
		}
		progress.credit -= was_called;
		worked = work(&watch, was_called || progress.shares_duty);
		if (!stopped)
			sleep_info(&watch, !worked && !was_called);
	}
	hold_release();
	return NULL;
}

int progress_start(void)
{
	int error;

	progress = (struct progress){.credit = LEAST_CREDIT,
				     .doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
	if (progress.doorbell < 0)
		return -errno;
	stopped = false;
	error = thread_start(&thread, "uroce", run, NULL);
	if (error != 0)
		progress_close();
	return error;
}

void progress_stop(void)
{
	stopped = true;
	progress_wake();
}

void progress_join(void)
{
	thread_join(&thread);
}

void progress_close(void)
{
	close(progress.doorbell);
	progress = (struct progress){.doorbell = -1};
}
