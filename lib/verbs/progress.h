/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Keeps the engine moving. While the program polls, its own calls do that, and our thread stands
 * by: it only looks each millisecond whether they still come. Otherwise it listens for frames.
 * These functions are for the engine's holder.
 */
#pragma once

#include "hold.h"
#include "runtime.h"

extern struct progress {
	_Atomic uint64_t polls; /* steps that the program has taken */
	uint64_t calls;		/* those, and its posts */
	uint64_t idle_since;	/* when the program's polls began to find nothing, or 0 */
	bool is_dozing;		/* the thread has planned a long nap, and knows of no new timer */
	bool stands_by;
	unsigned int credit; /* times that it goes on listening, though the program makes calls */
	int doorbell;
} progress;

int progress_start(void);
/* The thread steps no more. */
void progress_stop(void);
void progress_disown(void);

void progress_wake(void);
/* The program may be about to sleep. */
void progress_listen(void);

static inline void progress_note_call(void)
{
	progress.calls++;
	if (unlikely(progress.is_dozing))
		progress_wake();
}

/* After posting. What does not fit a few bursts is left to the next steps. */
static inline void progress_send(void)
{
	for (unsigned int bursts = 8; uroce_engine_send(runtime.engine) && --bursts != 0;)
		;
	progress_note_call();
}

/* Returns whether the program should let another thread have its CPU, once it has let go. */
bool progress_poll(void);
