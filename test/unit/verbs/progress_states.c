/* SPDX-License-Identifier: BSD-3-Clause */
/* The rules that the verbs library's table of progress states must keep. */
#include "verbs/engine/progress_states.h"
#include "runner.h"

#define FOR_EACH_STATE(from) for (enum progress_state from = 0; (from) < PROGRESS_STATES; (from)++)

/* A passive thread takes no frames, so only a program that really polls may keep it so. */
static void only_polling_makes_the_thread_passive(void **state)
{
	FOR_EACH_STATE(from)
	for (enum progress_event event = 0; event < PROGRESS_EVENTS; event++) {
		bool stays = from == PROGRESS_PASSIVE &&
			     (event == PROGRESS_ON_CALL || event == PROGRESS_ON_TICK_POLLED);

		runner_case("state %d, event %d", from, event);
		assert_int_equal(progress_next_state(from, event) == PROGRESS_PASSIVE,
				 stays || event == PROGRESS_ON_POLLING);
	}
}

/* A call may leave a timer or an unread frame behind, which only a tick finds. */
static void tick_follows_each_call(void **state)
{
	static const enum progress_event calls[] = {
		PROGRESS_ON_CALL,	 PROGRESS_ON_POLLING,	  PROGRESS_ON_MAY_SLEEP,
		PROGRESS_ON_TICK_POLLED, PROGRESS_ON_TICK_CALLED,
	};

	FOR_EACH_STATE(from)
	FOR_EACH (call, calls)
		assert_int_not_equal(progress_next_state(from, *call), PROGRESS_SLEEPING);
	assert_int_equal(progress_next_state(PROGRESS_PASSIVE, PROGRESS_ON_TICK_QUIET),
			 PROGRESS_TICKING);
	assert_int_equal(progress_next_state(PROGRESS_TICKING, PROGRESS_ON_STALL),
			 PROGRESS_TICKING);
}

static void ticks_end_soon_after_the_last_call(void **state)
{
	FOR_EACH_STATE(from)
	{
		enum progress_state next = progress_next_state(from, PROGRESS_ON_TICK_QUIET);

		assert_int_equal(progress_next_state(next, PROGRESS_ON_TICK_QUIET),
				 PROGRESS_SLEEPING);
	}
	assert_int_equal(progress_next_state(PROGRESS_SLEEPING, PROGRESS_ON_STALL),
			 PROGRESS_SLEEPING);
}

TOPIC("verbs_progress_states", cmocka_unit_test(only_polling_makes_the_thread_passive),
      cmocka_unit_test(tick_follows_each_call),
      cmocka_unit_test(ticks_end_soon_after_the_last_call))
