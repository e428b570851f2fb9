/* SPDX-License-Identifier: BSD-3-Clause */
/* The progress thread, which steps the engine while the program does not. */
#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <rte_common.h>

#include "base/contention.h"
#include "transport/tx/batching.h"
#include "uroce_local.h"
#include "uroce_times.h"
#include "verbs/engine/progress.h"

/* A program that polls less often than this in a tick would starve its peers. */
#define MIN_POLLS_PER_TICK 8
/* Waking an idle CPU takes long, so the thread polls for this long after its last work. */
#define SPIN_NS (30 * NS_PER_US)
/* On a link that can't wake the thread, a sleep lasts the idle time divided by this. */
#define POLLING_SLEEP_DIVISOR 8
/* QPs may wait long for room at a stopped peer, so the shortest sleep grows with the idle time. */
#define MIN_SLEEP_DIVISOR 64
#define MIN_SLEEP_LIMIT_NS (8 * PROGRESS_TICK_NS)
#define TIME_SLICE_NS (100 * NS_PER_US)

/* What only the thread knows. */
struct progress_thread {
	struct progress *progress;
	uint64_t last_work_ns;
	uint64_t last_call_ns; /* the latest tick that saw a call */
	uint64_t tick_at;
	unsigned int polls_at_tick;
	bool peers_are_reading; /* as of the latest tick, a peer has unread frames and may stall */
};

/* Returns whether the program has kept polling since the last call. */
static bool has_kept_polling(struct progress_thread *self)
{
	unsigned int before = self->polls_at_tick;

	self->polls_at_tick = atomic_load_explicit(&self->progress->polls, memory_order_relaxed);
	return self->polls_at_tick - before >= MIN_POLLS_PER_TICK;
}

static void check_peers(struct progress_thread *self)
{
	struct progress *progress = self->progress;
	enum peer_progress found;

	while ((found = transport_check_peers(progress->transport, true)) == PEER_WAS_HELPED) {
		progress_end_waits(progress);
		engine_lock_yield(progress->lock);
		if (progress->must_stop)
			return;
		progress_step(progress);
	}
	self->peers_are_reading = found == PEER_IS_READING;
}

static void tick(struct progress_thread *self, uint64_t now)
{
	struct progress *progress = self->progress;

	if (has_kept_polling(self))
		progress_handle(progress, PROGRESS_ON_TICK_POLLED);
	else if (progress->was_called)
		progress_handle(progress, PROGRESS_ON_TICK_CALLED);
	else
		progress_handle(progress, PROGRESS_ON_TICK_QUIET);
	if (progress->was_called)
		self->last_call_ns = now;
	progress->was_called = false;
	self->tick_at = now + PROGRESS_TICK_NS;
	if (progress->local_link != NULL && progress->state != PROGRESS_PASSIVE)
		check_peers(self);
}

/* A program that makes calls, or any other that waits for this CPU, has more use for it. */
static bool keeps_polling(struct progress_thread *self, uint64_t now)
{
	struct progress *progress = self->progress;
	bool shares_cpu;

	if (progress->state != PROGRESS_SLEEPING || now - self->last_work_ns >= SPIN_NS)
		return false;
	if (progress->local_link != NULL && uroce_local_blocks_forwarder(progress->local_link))
		return false;
	shares_cpu = progress->local_link != NULL && uroce_local_shares_cpu(progress->local_link);
	if (!shares_cpu && !cpu_is_contended(now))
		return true;
	if (!progress_should_yield(progress, now))
		return false;
	engine_unlock(progress->lock);
	progress_wait(&(struct progress_wait){0});
	engine_lock(progress->lock);
	return true;
}

/* The thread steps again after any step that did work, or the program does. */
static bool step_and_hold_acks(struct progress *progress)
{
	bool did_work;

	transport_allow_holding(progress->transport, HOLD_ACKS);
	did_work = progress_step(progress);
	transport_allow_holding(progress->transport, 0);
	batching_reset(&progress->batching);
	return did_work;
}

/* Steps the engine until it is idle, or the program polls. Returns whether it did any work. */
static bool serve(struct progress_thread *self)
{
	struct progress *progress = self->progress;
	bool did_work = false;

	progress->is_serving = true;
	if (progress->local_link != NULL)
		uroce_local_set_awake(progress->local_link);
	while (!progress->must_stop) {
		bool is_idle = !step_and_hold_acks(progress);
		uint64_t now = uroce_engine_now(progress->engine);

		if (!is_idle) {
			did_work = true;
			self->last_work_ns = now;
		}
		if (now >= self->tick_at)
			tick(self, now);
		if (progress->state == PROGRESS_PASSIVE || (is_idle && !keeps_polling(self, now)))
			break;
		engine_lock_yield(progress->lock);
	}
	progress->is_serving = false;
	return did_work;
}

static uint64_t sleep_duration(const struct progress_thread *self, const struct uroce_sleep *sleep,
			       bool did_work)
{
	const struct progress *progress = self->progress;
	uint64_t now = uroce_engine_now(progress->engine);
	uint64_t idle_ns = now - self->last_work_ns;
	uint64_t ns = sleep->longest_ns;

	if (progress->state == PROGRESS_PASSIVE)
		return PROGRESS_TICK_NS;
	if (sleep->must_poll)
		ns = RTE_MIN(ns, idle_ns / POLLING_SLEEP_DIVISOR);
	/* A sender may have missed that the thread fell asleep, so a first sleep is short. */
	if (progress->state == PROGRESS_TICKING || did_work)
		return RTE_MIN(ns, PROGRESS_TICK_NS);
	if (self->peers_are_reading)
		ns = RTE_MIN(ns, RTE_MAX(now - self->last_call_ns, PROGRESS_TICK_NS));
	if (ns == 0)
		return 0;
	return RTE_MAX(ns, RTE_MIN(idle_ns / MIN_SLEEP_DIVISOR, MIN_SLEEP_LIMIT_NS));
}

/* Sleeps with the lock released. A passive thread sleeps on for as long as the program polls. */
static void sleep_on(struct progress_thread *self, struct uroce_sleep *sleep, uint64_t ns)
{
	struct progress *progress = self->progress;
	struct pollfd descriptors[1 + RTE_DIM(sleep->descriptors)] = {{progress->alarm, POLLIN, 0}};
	bool is_passive = progress->state == PROGRESS_PASSIVE;
	struct timespec timeout = {.tv_nsec = (long)ns};
	/* A timeout costs more than the rest of a sleep, while one alarm serves many sleeps. */
	bool uses_alarm = !is_passive && !sleep->must_poll && ns != 0;
	uint64_t deadline = uroce_engine_now(progress->engine) + ns;
	int ready;

	memcpy(&descriptors[1], sleep->descriptors, sizeof(sleep->descriptors));
	progress->wakes_at = is_passive || uses_alarm ? UINT64_MAX : deadline;
	if (uses_alarm)
		progress_set_alarm(progress, deadline);
	engine_unlock(progress->lock);
	if (progress->before_sleep != NULL)
		progress->before_sleep(progress->before_sleep_context);
	do
		ready = ppoll(descriptors, RTE_DIM(descriptors), uses_alarm ? NULL : &timeout,
			      NULL);
	while (ready == 0 && is_passive && !progress->has_left_passive && has_kept_polling(self));
	engine_lock(progress->lock);
	if (descriptors[0].revents != 0) {
		timerfd_settime(progress->alarm, 0, &(struct itimerspec){0}, NULL);
		progress->alarm_at = UINT64_MAX;
	}
	progress->wakes_at = 0;
	memcpy(sleep->descriptors, &descriptors[1], sizeof(sleep->descriptors));
}

static void sleep_on_link(struct progress_thread *self, bool did_work)
{
	struct progress *progress = self->progress;
	struct uroce_link *link = progress->local_link;
	struct uroce_sleep sleep;

	uroce_engine_prepare_sleep(progress->engine, &sleep);
	progress->has_left_passive = false;
	/* A local peer wakes a passive thread only if it finds the program stalled. */
	if (progress->state == PROGRESS_PASSIVE) {
		sleep.descriptors[1].fd = link != NULL ? uroce_local_descriptor(link) : -1;
		progress_publish_polling(progress);
	}
	sleep_on(self, &sleep, sleep_duration(self, &sleep, did_work));
	if (progress->must_stop)
		return;
	uroce_engine_finish_sleep(progress->engine, &sleep);
	if (link != NULL && !uroce_local_is_polling(link))
		progress_handle(progress, PROGRESS_ON_STALL);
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
	struct progress_thread self = {.progress = argument};
	struct progress *progress = self.progress;

	ask_for_short_slices();
	engine_lock(progress->lock);
	while (!progress->must_stop) {
		bool did_work = serve(&self);

		if (!progress->must_stop)
			sleep_on_link(&self, did_work);
	}
	engine_unlock(progress->lock);
	return NULL;
}

int progress_start(struct progress *progress, struct engine_lock *lock, struct uroce_engine *engine,
		   struct uroce_link *local_link)
{
	static atomic_uint starts;
	int error;

	*progress = (struct progress){
		.lock = lock,
		.engine = engine,
		.transport = engine_transport(engine),
		.local_link = local_link,
		.has_remote_peers = local_link == NULL || local_link->uplink_capacity != 0,
		.sends_batches = local_link != NULL && local_link->host_stack != NULL,
		.run = ++starts,
		.state = PROGRESS_TICKING,
		.empty.round = 1,
		.alarm_at = UINT64_MAX,
		.alarm = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC),
	};
	if (progress->alarm < 0)
		return -errno;
	progress_reset_polls(progress);
	if (local_link != NULL)
		transport_set_pipelined(progress->transport, false);
	error = thread_start(&progress->thread, "uroce", thread_main, progress);
	if (error != 0)
		progress_close(progress);
	return error;
}

void progress_stop(struct progress *progress)
{
	progress->must_stop = true;
	progress->run = 0;
	progress_set_alarm(progress, 1);
}

void progress_join(struct progress *progress)
{
	thread_join(&progress->thread);
}

void progress_close(struct progress *progress)
{
	close(progress->alarm);
	*progress = (struct progress){.alarm = -1};
}
