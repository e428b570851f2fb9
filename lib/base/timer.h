/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A timer wheel for one thread. Moving a deadline later, or stopping a timer, is one store: the
 * wheel looks at the timer when its old place comes round, and files it again if need be.
 */
#pragma once

#include <stdint.h>
#include <sys/queue.h>

#define WHEEL_TICK_BITS 14 /* 16 us */
#define WHEEL_SLOTS 4096

struct timer {
	uint64_t deadline; /* 0: stopped */
	uint64_t filed;	   /* when the wheel will look at it; 0: not on the wheel */
	void (*expired)(struct timer *timer);
	LIST_ENTRY(timer) link;
};

LIST_HEAD(timer_list, timer);

struct wheel {
	uint64_t tick; /* the last one that has run */
	uint64_t occupied[WHEEL_SLOTS / 64];
	struct timer_list slots[WHEEL_SLOTS];
};

void wheel_file(struct wheel *wheel, struct timer *timer);
/* Returns how many timers expired. */
unsigned int wheel_turn(struct wheel *wheel, uint64_t now);
/* No timer is due before this; UINT64_MAX if the wheel is empty. */
uint64_t wheel_next(const struct wheel *wheel);
/* Before the timer's memory goes. */
void timer_remove(struct timer *timer);

static inline unsigned int wheel_run(struct wheel *wheel, uint64_t now)
{
	return now >> WHEEL_TICK_BITS > wheel->tick ? wheel_turn(wheel, now) : 0;
}

static inline void timer_set(struct wheel *wheel, struct timer *timer, uint64_t deadline)
{
	timer->deadline = deadline;
	if (timer->filed == 0 || deadline + (1 << WHEEL_TICK_BITS) < timer->filed)
		wheel_file(wheel, timer);
}

static inline void timer_stop(struct timer *timer)
{
	timer->deadline = 0;
}
