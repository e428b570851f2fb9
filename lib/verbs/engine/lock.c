/* SPDX-License-Identifier: BSD-3-Clause */
#include "verbs/engine/lock.h"

#include <sched.h>
#include <signal.h>
#include <time.h>

#include <rte_pause.h>

#include "base/cancel.h"
#include "base/checkers.h"

#define SPINS 64
#define YIELDS 64
/* Calls in a row that earn the favour. Ending it costs about what these would have saved. */
#define LONG_STREAK 512

struct hold hold;
_Thread_local struct holder hold_self;

/* The locker's. */
static const struct holder *last_locker;
static unsigned int streak;
static pthread_key_t at_thread_exit;
static bool can_favour;

/* Yielding does nothing for a holder of lower priority. */
static void back_off(unsigned int tries)
{
	if (tries < SPINS) {
		rte_pause();
	} else if (tries < SPINS + YIELDS) {
		sched_yield();
	} else {
		UNCANCELLABLE;

		nanosleep(&(struct timespec){.tv_nsec = 1000}, NULL);
	}
}

static bool try_lock(void)
{
	struct holder *none = NULL;

	return atomic_load_explicit(&hold.locker, memory_order_relaxed) == NULL &&
	       atomic_compare_exchange_strong_explicit(&hold.locker, &none, &hold_self,
						       memory_order_acquire, memory_order_relaxed);
}

/* Those who came earlier get a start, so that a thread that polls in a loop keeps none out. */
static void wait_for_lock(void)
{
	bool is_late = atomic_fetch_add(&hold.waiters, 1) != 0;

	for (unsigned int tries = 0; (is_late && tries < 4) || !try_lock(); tries++)
		back_off(tries);
	atomic_fetch_sub(&hold.waiters, 1);
}

static void end_favour(void)
{
	struct holder *favourite = atomic_load_explicit(&hold.favourite, memory_order_relaxed);

	if (favourite == NULL)
		return;
	atomic_store(&hold.favourite, NULL);
	barrier_heavy();
	for (unsigned int tries = 0;
	     atomic_load_explicit(&favourite->is_inside, memory_order_acquire); tries++)
		back_off(tries);
}

static void lock(void)
{
	if (atomic_load_explicit(&hold.waiters, memory_order_relaxed) != 0 || !try_lock())
		wait_for_lock();
	end_favour();
	checkers_acquire(&hold);
}

void hold_unlock(void)
{
	checkers_release(&hold);
	/* Pairs with the acquire in try_lock. */
	atomic_store_explicit(&hold.locker, NULL, memory_order_release);
}

/* The next locker would look into this thread's own memory. */
static void leave_thread(void *unused)
{
	lock();
	last_locker = NULL;
	hold_release();
}

void hold_lock(void)
{
	atomic_store_explicit(&hold_self.is_inside, false, memory_order_release);
	lock();
	streak = last_locker == &hold_self ? streak + 1 : 0;
	last_locker = &hold_self;
	if (streak == LONG_STREAK && can_favour &&
	    pthread_setspecific(at_thread_exit, &hold_self) == 0)
		atomic_store_explicit(&hold.favourite, &hold_self, memory_order_relaxed);
}

void hold_allow_favour(void)
{
	if (!can_favour && !checkers_need_locks())
		can_favour = pthread_key_create(&at_thread_exit, leave_thread) == 0;
}

void hold_pass(void)
{
	if (atomic_load_explicit(&hold.waiters, memory_order_relaxed) == 0 &&
	    hold_is_favourite() == atomic_load_explicit(&hold_self.is_inside, memory_order_relaxed))
		return;
	hold_release();
	hold_take();
}

void hold_forget_others(void)
{
	hold.waiters = 0;
	if (hold.locker != &hold_self)
		hold.locker = NULL;
}

void hold_unblock_postponed(void)
{
	uint64_t postponed = atomic_exchange(&hold_self.postponed, 0);
	sigset_t signals;

	sigemptyset(&signals);
	for (; postponed != 0; postponed &= postponed - 1)
		sigaddset(&signals, __builtin_ctzll(postponed) + 1);
	pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
}
