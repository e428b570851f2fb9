/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A timer wheel for one thread. Moving a deadline later, or stopping a timer, is one store: the
 * timer stays in its old slot, and is moved or dropped when the wheel reaches that slot.
 */
#pragma once

#include <stdint.h>
#include <sys/queue.h>

#define WHEEL_TICK_BITS 14 /* 16 us */
#define WHEEL_SLOTS 4096

struct timer {
	uint64_t deadline;  /* 0: stopped */
	uint64_t slot_time; /* the time of the timer's slot; 0: not on the wheel */
	void (*expired)(struct timer *timer);
	LIST_ENTRY(timer) link;
};

LIST_HEAD(timer_list, timer);

struct wheel {
	uint64_t tick;			     /* the last tick that has run */
	uint64_t occupied[WHEEL_SLOTS / 64]; /* a bit for each slot that may have timers */
	struct timer_list slots[WHEEL_SLOTS];
};

/* The slow path of timer_set: moves the timer to the slot of its deadline. */
void wheel_insert(struct wheel *wheel, struct timer *timer);
/* The slow path of wheel_run. */
unsigned int wheel_advance(struct wheel *wheel, uint64_t now);
/* Returns a time before which no timer is due, or UINT64_MAX if the wheel is empty. */
uint64_t wheel_next(const struct wheel *wheel);
/* Stops the timer and takes it off the wheel. Call this before the timer's memory is freed. */
void timer_remove(struct timer *timer);

/* Calls `expired` for each timer that is due, and returns their number. */
static inline unsigned int wheel_run(struct wheel *wheel, uint64_t now)
{
	if (now >> WHEEL_TICK_BITS <= wheel->tick)
		return 0;
	return wheel_advance(wheel, now);
}

static inline void timer_set(struct wheel *wheel, struct timer *timer, uint64_t deadline)
{
	timer->deadline = deadline;
	if (timer->slot_time == 0 || deadline + (1 << WHEEL_TICK_BITS) < timer->slot_time)
		wheel_insert(wheel, timer);
}

/* The timer stays on the wheel, so its memory must stay too. */
static inline void timer_stop(struct timer *timer)
{
	timer->deadline = 0;
}
