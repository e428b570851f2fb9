/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The progress thread, which steps the engine while the program does not.
 *
 *   From      To        When
 *   ARMED     PASSIVE   the program still makes calls after `armed_wakeups` wake-ups
 *   ARMED     SLEEPING  two rounds in a row have seen no work and no call
 *   SLEEPING  ARMED     a frame or a timer is due, or the program makes a call
 *   PASSIVE   ARMED     a verb other than a post or a poll ends, or a tick sees hardly a poll
 *
 * If the program stops polling while the thread is passive, its peers wait for a tick. So each time
 * that happens, the thread stays armed four times as long before it goes passive again.
 */
#include <errno.h>
#include <sched.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <rte_common.h>

#include "uroce_times.h"
#include "verbs/engine/progress.h"

/* A program that polls less often than this in a tick would starve its peers. */
#define MIN_POLLS_PER_TICK 8
/* A program that polls this often in a tick is spinning on its CQ, and the backoff halves. */
#define BUSY_POLLS_PER_TICK 512
/* A program that has polled this often since progress_arm is not about to sleep. */
#define POLLS_BEFORE_SLEEP 8

#define BACKOFF_FACTOR 4
#define HYBRID_BACKOFF 64U /* from here on, the program is taken to spin on memory */
#define MAX_BACKOFF 4096U

/* Waking an idle CPU takes long, so the thread polls for this long after its last work. */
#define SPIN_NS (30 * NS_PER_US)
/* On a link that can't wake the thread, a sleep lasts the idle time divided by this. */
#define POLLING_SLEEP_DIVISOR 8
/* The engine may keep retrying a stopped peer, so the shortest sleep grows with the idle time. */
#define MIN_SLEEP_DIVISOR 64
#define MIN_SLEEP_LIMIT_NS (8 * PROGRESS_TICK_NS)
#define TIME_SLICE_NS (100 * NS_PER_US)

/* What only the thread knows. */
struct progress_thread {
	struct progress *progress;
	uint64_t calls_seen;
	uint64_t last_work_ns;
	unsigned int backoff; /* the next value of `armed_wakeups` */
	bool was_quiet;	      /* the previous round saw no work and no call */
};

/* Sleeps on `wake_fd`, which it puts first in `descriptors`. Returns whether that was written. */
static bool sleep_on(const struct progress *progress, struct pollfd *descriptors, nfds_t count,
		     uint64_t ns)
{
	descriptors[0] = (struct pollfd){.fd = progress->wake_fd, .events = POLLIN};
	ppoll(descriptors, count, &(struct timespec){.tv_nsec = (long)ns}, NULL);
	return descriptors[0].revents != 0 && eventfd_read(progress->wake_fd, &(eventfd_t){0}) == 0;
}

/* Returns when the thread is armed again. */
static void stay_passive(struct progress_thread *self)
{
	struct progress *progress = self->progress;
	struct pollfd descriptor;
	uint64_t polls;
	bool was_woken;

	progress->state = PROGRESS_PASSIVE;
	progress->is_hybrid = false;
	engine_unlock(progress->lock);
	do {
		uint64_t before = atomic_load_explicit(&progress->polls, memory_order_relaxed);

		was_woken = sleep_on(progress, &descriptor, 1, PROGRESS_TICK_NS);
		polls = atomic_load_explicit(&progress->polls, memory_order_relaxed) - before;
		if (polls >= BUSY_POLLS_PER_TICK)
			self->backoff = RTE_MAX(self->backoff / 2, MIN_ARMED_WAKEUPS);
	} while (!was_woken && (polls >= MIN_POLLS_PER_TICK || progress->is_stepping));
	engine_lock(progress->lock);

	progress->state = PROGRESS_ARMED;
	if (!was_woken) {
		self->backoff = RTE_MIN(BACKOFF_FACTOR * self->backoff, MAX_BACKOFF);
		progress->is_hybrid =
			self->backoff >= HYBRID_BACKOFF && progress->local_link != NULL;
	}
	progress->armed_wakeups = self->backoff;
}

static uint64_t sleep_duration(const struct progress_thread *self, const struct uroce_sleep *sleep,
			       bool is_quiet)
{
	uint64_t idle_ns = uroce_engine_now(self->progress->engine) - self->last_work_ns;
	uint64_t ns = sleep->longest_ns;

	if (sleep->must_poll)
		ns = RTE_MIN(ns, idle_ns / POLLING_SLEEP_DIVISOR);
	/* Only after two quiet rounds is it sure that no sender has missed the armed doorbell. */
	if (!is_quiet || !self->was_quiet)
		return RTE_MIN(ns, PROGRESS_TICK_NS);
	if (ns == 0)
		return 0;
	return RTE_MAX(ns, RTE_MIN(idle_ns / MIN_SLEEP_DIVISOR, MIN_SLEEP_LIMIT_NS));
}

static void sleep_on_link(struct progress_thread *self, bool is_quiet)
{
	struct progress *progress = self->progress;
	struct uroce_sleep sleep;
	struct pollfd descriptors[1 + RTE_DIM(sleep.descriptors)];
	uint64_t ns;

	/* This also arms the link's doorbell. */
	uroce_engine_prepare_sleep(progress->engine, &sleep);
	progress->doorbell_is_disarmed = false;
	ns = sleep_duration(self, &sleep, is_quiet);
	self->was_quiet = is_quiet;
	if (ns > PROGRESS_TICK_NS)
		progress->state = PROGRESS_SLEEPING;
	memcpy(&descriptors[1], sleep.descriptors, sizeof(sleep.descriptors));

	engine_unlock(progress->lock);
	sleep_on(progress, descriptors, RTE_DIM(descriptors), ns);
	engine_lock(progress->lock);

	progress->state = PROGRESS_ARMED;
	memcpy(sleep.descriptors, &descriptors[1], sizeof(sleep.descriptors));
	if (!progress->must_stop)
		uroce_engine_finish_sleep(progress->engine, &sleep);
}

static bool program_may_sleep(const struct progress *progress)
{
	return progress->polls - progress->polls_when_armed < POLLS_BEFORE_SLEEP;
}

/*
 * Steps the engine until it has been idle for SPIN_NS, and returns whether it did any work. An
 * active program may need this CPU. The thread yields to a program that will soon sleep and so give
 * the CPU back, and returns at once for a program that spins.
 */
static bool step_while_busy(struct progress_thread *self, bool program_is_active)
{
	struct progress *progress = self->progress;
	bool did_work = false;

	while (!progress->must_stop) {
		bool is_idle = !uroce_engine_step(progress->engine);
		uint64_t now = uroce_engine_now(progress->engine);
		bool has_new_calls = self->calls_seen != progress->calls;

		if (!is_idle) {
			did_work = true;
			self->last_work_ns = now;
		}
		if (has_new_calls)
			program_is_active = true;
		if (program_is_active && program_may_sleep(progress)) {
			self->calls_seen = progress->calls;
			engine_unlock(progress->lock);
			sched_yield();
			engine_lock(progress->lock);
		} else if (has_new_calls || (program_is_active && is_idle)) {
			break;
		}
		if (now - self->last_work_ns > SPIN_NS)
			break;
		engine_lock_yield(progress->lock);
	}
	return did_work;
}

/* Since Linux 6.12, a waking thread with a short time slice preempts a thread that spins. */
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
	attributes.runtime = TIME_SLICE_NS;
	syscall(SYS_sched_setattr, 0, &attributes, 0);
}

static void *thread_main(void *argument)
{
	struct progress *progress = argument;
	struct progress_thread self = {.progress = progress, .backoff = MIN_ARMED_WAKEUPS};

	ask_for_short_slices();
	engine_lock(progress->lock);
	while (!progress->must_stop) {
		bool has_new_calls = self.calls_seen != progress->calls;
		bool did_work;

		self.calls_seen = progress->calls;
		if (has_new_calls && progress->armed_wakeups == 0) {
			stay_passive(&self);
			continue;
		}
		if (has_new_calls)
			progress->armed_wakeups--;
		did_work = step_while_busy(&self, has_new_calls || progress->is_hybrid);
		if (!progress->must_stop)
			sleep_on_link(&self, !did_work && !has_new_calls);
	}
	engine_unlock(progress->lock);
	return NULL;
}

int progress_start(struct progress *progress, struct engine_lock *lock, struct uroce_engine *engine,
		   struct uroce_link *local_link)
{
	int error;

	*progress = (struct progress){
		.lock = lock,
		.engine = engine,
		.local_link = local_link,
		.armed_wakeups = MIN_ARMED_WAKEUPS,
		.wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
	};
	if (progress->wake_fd < 0)
		return -errno;
	error = thread_start(&progress->thread, "uroce", thread_main, progress);
	if (error != 0)
		progress_close(progress);
	return error;
}

void progress_stop(struct progress *progress)
{
	progress->must_stop = true;
	progress_wake(progress);
}

void progress_join(struct progress *progress)
{
	thread_join(&progress->thread);
}

void progress_close(struct progress *progress)
{
	close(progress->wake_fd);
	*progress = (struct progress){.wake_fd = -1};
}
