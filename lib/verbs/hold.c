/* SPDX-License-Identifier: BSD-3-Clause */
#include "hold.h"

#include <sched.h>
#include <signal.h>
#include <time.h>

#include <rte_pause.h>

#include "base/cancel.h"

#define SPINS 64
#define YIELDS 64

struct hold hold;
_Thread_local volatile uint64_t hold_postponed;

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

void hold_wait(void)
{
	/* Those who came earlier get a moment's start. */
	bool is_late = atomic_fetch_add(&hold.waiters, 1) != 0;

	for (unsigned int tries = 0;
	     (is_late && tries < 2) ||
	     atomic_load_explicit(&hold.holder, memory_order_relaxed) != NULL || !hold_try();
	     tries++)
		back_off(tries);
	atomic_fetch_sub(&hold.waiters, 1);
}

void hold_unblock_postponed(void)
{
	uint64_t postponed = __atomic_exchange_n(&hold_postponed, 0, __ATOMIC_RELAXED);
	sigset_t signals;

	sigemptyset(&signals);
	for (; postponed != 0; postponed &= postponed - 1)
		sigaddset(&signals, __builtin_ctzll(postponed) + 1);
	pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
}
