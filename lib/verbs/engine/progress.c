/* SPDX-License-Identifier: BSD-3-Clause */
/* Carries out the state machine's transitions, and the steps that all callers share. */
#include "verbs/engine/progress.h"

#include <sys/timerfd.h>

#include <rte_common.h>

#include "base/contention.h"
#include "uroce_local.h"
#include "uroce_times.h"

/*
 * Empty polls that make the thread passive. A local peer notices at once if the program stops
 * polling. Other hosts don't, and wait for a tick. So on a device that has them, the thread needs
 * more polls each time that the program has soon stopped.
 */
#define LOCAL_POLLS_TO_PASSIVE 8
#define MIN_REMOTE_POLLS_TO_PASSIVE 32U
#define MAX_REMOTE_POLLS_TO_PASSIVE 65536U
#define DISTRUST_FACTOR 8
#define SHORT_PASSIVITY_NS (4 * PROGRESS_TICK_NS)
/* Bounds the steps of one call, in case frames keep coming. */
#define MAX_STEPS 16

void progress_set_alarm(struct progress *progress, uint64_t deadline)
{
	const struct itimerspec time = {.it_value = {.tv_sec = (time_t)(deadline / NS_PER_SECOND),
						     .tv_nsec = (long)(deadline % NS_PER_SECOND)}};

	if (deadline >= progress->wakes_at)
		return;
	progress->wakes_at = deadline;
	if (deadline >= progress->alarm_at)
		return;
	progress->alarm_at = deadline;
	timerfd_settime(progress->alarm, TFD_TIMER_ABSTIME, &time, NULL);
}

void progress_reset_polls(struct progress *progress)
{
	progress->polls_to_passive =
		progress->has_remote_peers
			? RTE_MAX(progress->distrust, MIN_REMOTE_POLLS_TO_PASSIVE)
			: LOCAL_POLLS_TO_PASSIVE;
}

static void judge_passivity(struct progress *progress, enum progress_event event)
{
	if (uroce_engine_now(progress->engine) - progress->passive_since > SHORT_PASSIVITY_NS)
		progress->distrust = 0;
	else if (event == PROGRESS_ON_TICK_CALLED || event == PROGRESS_ON_TICK_QUIET)
		progress->distrust = RTE_MIN(
			RTE_MAX(progress->distrust, MIN_REMOTE_POLLS_TO_PASSIVE) * DISTRUST_FACTOR,
			MAX_REMOTE_POLLS_TO_PASSIVE);
}

void progress_publish_polling(struct progress *progress)
{
	if (progress->local_link != NULL)
		uroce_local_set_polling(progress->local_link, progress->armed_cqs != 0);
}

void progress_count_armed(struct progress *progress, int change)
{
	progress->armed_cqs += change;
	if (progress->armed_cqs == 0 && progress->state == PROGRESS_PASSIVE)
		progress_publish_polling(progress);
}

void progress_handle(struct progress *progress, enum progress_event event)
{
	enum progress_state from = progress->state;

	if (progress_next_state(from, event) == from)
		return;
	progress->state = progress_next_state(from, event);
	if (from == PROGRESS_SLEEPING) {
		uroce_engine_begin(progress->engine);
		progress_set_alarm(progress, uroce_engine_now(progress->engine) + PROGRESS_TICK_NS);
	}
	if (from == PROGRESS_PASSIVE) {
		judge_passivity(progress, event);
		progress_reset_polls(progress);
		atomic_store_explicit(&progress->has_left_passive, true, memory_order_relaxed);
	}
	if (progress->state == PROGRESS_PASSIVE) {
		progress->passive_since = uroce_engine_now(progress->engine);
		progress_publish_polling(progress);
	}
}

inline bool progress_step(struct progress *progress)
{
	struct uroce_link *link = progress->local_link;

	if (!uroce_engine_step(progress->engine))
		return false;
	if (link == NULL)
		return true;
	/* Such frames have woken nobody: see transport_set_pipelined. */
	for (unsigned int i = 0; i < MAX_STEPS && uroce_local_has_own_frames(link); i++)
		uroce_engine_step(progress->engine);
	progress_end_waits(progress);
	if (unlikely(cpu_was_contended()))
		uroce_local_count_cpu_steps(link, 1);
	return true;
}

/* Returns false if frames keep coming. */
static bool receive_all(struct progress *progress)
{
	for (unsigned int i = 0; i < MAX_STEPS; i++) {
		if (!uroce_local_set_asleep(progress->local_link))
			return true;
		progress_step(progress);
	}
	return false;
}

void progress_before_sleep(struct progress *progress)
{
	bool needs_thread = progress->state == PROGRESS_PASSIVE;

	batching_flush(progress);
	progress_end_waits(progress);
	progress->was_called = true;
	progress_reset_polls(progress);
	progress_handle(progress, PROGRESS_ON_MAY_SLEEP);
	if (progress->is_serving || progress->must_stop)
		return;
	if (progress->local_link != NULL)
		needs_thread = !receive_all(progress);
	progress_set_alarm(progress, needs_thread ? uroce_engine_now(progress->engine)
						  : uroce_engine_next_timer(progress->engine));
}
