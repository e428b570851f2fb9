/* SPDX-License-Identifier: BSD-3-Clause */
#include "base/timer.h"

#include <stddef.h>

static void unfile(struct timer *timer)
{
	if (timer->filed != 0)
		LIST_REMOVE(timer, link);
	timer->filed = 0;
}

void timer_remove(struct timer *timer)
{
	unfile(timer);
	timer_stop(timer);
}

void wheel_file(struct wheel *wheel, struct timer *timer)
{
	uint64_t tick = (timer->deadline >> WHEEL_TICK_BITS) + 1;
	unsigned int slot;

	if (tick <= wheel->tick)
		tick = wheel->tick + 1;
	else if (tick > wheel->tick + WHEEL_SLOTS)
		tick = wheel->tick + WHEEL_SLOTS;
	slot = tick % WHEEL_SLOTS;
	unfile(timer);
	timer->filed = tick << WHEEL_TICK_BITS;
	LIST_INSERT_HEAD(&wheel->slots[slot], timer, link);
	wheel->occupied[slot / 64] |= UINT64_C(1) << slot % 64;
}

/* The first occupied tick after the wheel's own and up to `last`, or 0. */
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

/* Takes out all that is due before any handler runs, because handlers file timers. */
static void collect(struct wheel *wheel, uint64_t target, struct timer_list *due)
{
	uint64_t last = target < wheel->tick + WHEEL_SLOTS ? target : wheel->tick + WHEEL_SLOTS;
	uint64_t tick;

	while ((tick = next_occupied(wheel, last)) != 0) {
		unsigned int slot = tick % WHEEL_SLOTS;
		struct timer *timer;

		while ((timer = LIST_FIRST(&wheel->slots[slot])) != NULL) {
			LIST_REMOVE(timer, link);
			LIST_INSERT_HEAD(due, timer, link);
		}
		wheel->occupied[slot / 64] &= ~(UINT64_C(1) << slot % 64);
		wheel->tick = tick;
	}
	wheel->tick = target;
}

unsigned int wheel_turn(struct wheel *wheel, uint64_t now)
{
	struct timer_list due = LIST_HEAD_INITIALIZER(due);
	unsigned int expired = 0;
	struct timer *timer;

	collect(wheel, now >> WHEEL_TICK_BITS, &due);
	while ((timer = LIST_FIRST(&due)) != NULL) {
		unfile(timer);
		if (timer->deadline > now) {
			wheel_file(wheel, timer);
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
