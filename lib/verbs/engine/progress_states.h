/* SPDX-License-Identifier: BSD-3-Clause */
/* The state machine that decides who steps an engine: the program, or the progress thread. */
#pragma once

enum progress_state {
	/* The program makes no calls. The thread wakes for frames and timers. */
	PROGRESS_SLEEPING,
	/* The program makes calls. The thread also wakes each tick, for what those calls left. */
	PROGRESS_TICKING,
	/* The program polls. The thread leaves the frames to it, and checks that each tick. */
	PROGRESS_PASSIVE,
	PROGRESS_STATES,
};

enum progress_event {
	PROGRESS_ON_CALL,	 /* a post, a poll, or an event for the program */
	PROGRESS_ON_POLLING,	 /* the program has polled often enough to be taken to go on */
	PROGRESS_ON_MAY_SLEEP,	 /* any other verb has ended, such as ibv_req_notify_cq */
	PROGRESS_ON_LONG_WAIT,	 /* a poll will sleep for many ticks */
	PROGRESS_ON_STALL,	 /* a peer has found that nobody takes its frames */
	PROGRESS_ON_TICK_POLLED, /* a tick has passed, in which the program kept polling */
	PROGRESS_ON_TICK_CALLED, /* in which it made calls */
	PROGRESS_ON_TICK_QUIET,	 /* in which it made none */
	PROGRESS_EVENTS,
};

static inline enum progress_state progress_next_state(enum progress_state state,
						      enum progress_event event)
{
	static const unsigned char next[PROGRESS_EVENTS][PROGRESS_STATES] = {
		/* From:                     SLEEPING, TICKING, PASSIVE */
		[PROGRESS_ON_CALL] = {PROGRESS_TICKING, PROGRESS_TICKING, PROGRESS_PASSIVE},
		[PROGRESS_ON_POLLING] = {PROGRESS_PASSIVE, PROGRESS_PASSIVE, PROGRESS_PASSIVE},
		[PROGRESS_ON_MAY_SLEEP] = {PROGRESS_TICKING, PROGRESS_TICKING, PROGRESS_TICKING},
		[PROGRESS_ON_LONG_WAIT] = {PROGRESS_SLEEPING, PROGRESS_SLEEPING, PROGRESS_SLEEPING},
		[PROGRESS_ON_STALL] = {PROGRESS_SLEEPING, PROGRESS_TICKING, PROGRESS_TICKING},
		[PROGRESS_ON_TICK_POLLED] = {PROGRESS_TICKING, PROGRESS_TICKING, PROGRESS_PASSIVE},
		[PROGRESS_ON_TICK_CALLED] = {PROGRESS_TICKING, PROGRESS_TICKING, PROGRESS_TICKING},
		[PROGRESS_ON_TICK_QUIET] = {PROGRESS_SLEEPING, PROGRESS_SLEEPING, PROGRESS_TICKING},
	};

	return next[event][state];
}
