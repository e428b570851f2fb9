/* SPDX-License-Identifier: BSD-3-Clause */
/* The timer wheel's slow paths: placing a timer in its slot, and running the slots that are due. */
#include "base/timer.h"

#include <stddef.h>

static void unlink_timer(struct timer *timer)
{
	if (timer->slot_time != 0)
		LIST_REMOVE(timer, link);
	timer->slot_time = 0;
}

void timer_remove(struct timer *timer)
{
	unlink_timer(timer);
	timer_stop(timer);
}

void wheel_insert(struct wheel *wheel, struct timer *timer)
{
	uint64_t tick = (timer->deadline >> WHEEL_TICK_BITS) + 1;
	unsigned int slot;

	/* A deadline beyond the wheel's span goes to the last slot, and moves on from there. */
	if (tick <= wheel->tick)
		tick = wheel->tick + 1;
	else if (tick > wheel->tick + WHEEL_SLOTS)
		tick = wheel->tick + WHEEL_SLOTS;
	slot = tick % WHEEL_SLOTS;
	unlink_timer(timer);
	timer->slot_time = tick << WHEEL_TICK_BITS;
	LIST_INSERT_HEAD(&wheel->slots[slot], timer, link);
	wheel->occupied[slot / 64] |= UINT64_C(1) << slot % 64;
}

/* Returns the first tick after `wheel->tick` and up to `last` whose slot is occupied, or 0. */
static uint64_t next_occupied(const struct wheel *wheel, uint64_t last)
{
	for (uint64_t tick = wheel->tick + 1; tick <= last; tick += 64 - tick % 64) {
		uint64_t bits = wheel->occupied[tick % WHEEL_SLOTS / 64] >> tick % 64;

		if (bits != 0) {
			tick += __builtin_ctzll(bits);
			return tick <= last ? tick : 0;
		}
	}
	return 0;
}

/* Moves the timers of all slots up to `target` to `due`, before callbacks can add new timers. */
static void collect_due(struct wheel *wheel, uint64_t target, struct timer_list *due)
{
	uint64_t last = target < wheel->tick + WHEEL_SLOTS ? target : wheel->tick + WHEEL_SLOTS;

	for (uint64_t tick = next_occupied(wheel, last); tick != 0;
	     tick = next_occupied(wheel, last)) {
		unsigned int slot = tick % WHEEL_SLOTS;

		while (!LIST_EMPTY(&wheel->slots[slot])) {
			struct timer *timer = LIST_FIRST(&wheel->slots[slot]);

			LIST_REMOVE(timer, link);
			LIST_INSERT_HEAD(due, timer, link);
		}
		wheel->occupied[slot / 64] &= ~(UINT64_C(1) << slot % 64);
		wheel->tick = tick;
	}
	wheel->tick = target;
}

unsigned int wheel_advance(struct wheel *wheel, uint64_t now)
{
	struct timer_list due = LIST_HEAD_INITIALIZER(due);
	unsigned int expired = 0;

	collect_due(wheel, now >> WHEEL_TICK_BITS, &due);
	while (!LIST_EMPTY(&due)) {
		struct timer *timer = LIST_FIRST(&due);

		unlink_timer(timer);
		if (timer->deadline > now) {
			wheel_insert(wheel, timer);
		} else if (timer->deadline != 0) {
			timer_stop(timer);
			timer->expired(timer);
			expired++;
		}
	}
	return expired;
}

uint64_t wheel_next(const struct wheel *wheel)
{
	uint64_t tick = next_occupied(wheel, wheel->tick + WHEEL_SLOTS);

	return tick != 0 ? tick << WHEEL_TICK_BITS : UINT64_MAX;
}
