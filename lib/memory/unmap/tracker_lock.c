/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The tracker's lock: a spinlock that needs no C library and notices a fork. It is recursive,
 * because a signal handler may unmap memory while its thread holds the lock for a copy.
 */
#include <time.h>

#include "memory/unmap/tracker_private.h"

#define SLEEP_NS 1000
#ifdef __x86_64__
#define SPIN_HINT "pause"
#else
#define SPIN_HINT "yield"
#endif

static struct {
	void *_Atomic owner; /* the owner's thread pointer, or NULL */
	unsigned int depth;  /* how often the owner has taken the lock again */
	_Atomic long pid;    /* the process that the lock and the tracker belong to */
} lock;

bool tracker_is_own_process(void)
{
	return raw_syscall(SYS_getpid, 0) == lock.pid;
}

/* Sleeping lets a thread of lower priority run and finish, which yielding would not. */
void tracker_back_off(unsigned int tries)
{
	if (tries < TRACKER_SPINS_BEFORE_SLEEP)
		__asm__ volatile(SPIN_HINT);
	else
		raw_syscall(SYS_nanosleep, (long)&(struct timespec){.tv_nsec = SLEEP_NS});
}

bool tracker_lock_unless_forked(void)
{
	void *self = __builtin_thread_pointer();

	for (unsigned int tries = 0;; tries++) {
		void *owner = NULL;

		if (atomic_compare_exchange_strong(&lock.owner, &owner, self))
			return true;
		if (owner == self) {
			lock.depth++;
			return true;
		}
		if (tries == TRACKER_SPINS_BEFORE_SLEEP && !tracker_is_own_process())
			return false;
		tracker_back_off(tries);
	}
}

void tracker_unlock(void)
{
	if (lock.depth != 0) {
		lock.depth--;
		return;
	}
	/* Pairs with the compare-and-swap in tracker_lock_unless_forked. */
	atomic_store_explicit(&lock.owner, NULL, memory_order_release);
}

void tracker_lock_init(void)
{
	long none = 0;

	atomic_compare_exchange_strong(&lock.pid, &none, raw_syscall(SYS_getpid, 0));
}

void tracker_lock_reset(void)
{
	lock.depth = 0;
	lock.owner = NULL;
	lock.pid = raw_syscall(SYS_getpid, 0);
}
