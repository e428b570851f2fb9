/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Keeps the engine moving. While the program polls, its own calls do that, and our thread stands
 * by: it only looks each millisecond whether they still come. Otherwise it listens for frames.
 * These functions are for the engine's holder.
 */
#pragma once

#include "verbs/engine/lock.h"
#include "verbs/device/device.h"

#define POSTS_SENT_ALONE 2
#define POSTS_IN_A_BATCH 16
#define LEAST_CREDIT 4U

extern struct progress {
	_Atomic uint64_t polls;	       /* steps that the program has taken */
	uint64_t polls_when_listening; /* as of the last progress_listen */
	uint64_t calls;		       /* those, and its posts */
	uint64_t idle_since;	       /* when the program's polls began to find nothing, or 0 */
	unsigned int unpolled;	       /* packets that its posts have sent since its last step */
	unsigned int run;	       /* those posts */
	atomic_bool is_stepping;
	atomic_bool has_batch; /* posts have been left for later since then */
	bool shares_duty;      /* the program keeps turning from polling to spinning on memory */
	bool is_muted;
	bool is_dozing; /* the thread has planned a long nap, and knows of no new timer */
	bool stands_by;
	unsigned int credit; /* times that it goes on listening, though the program makes calls */
	int doorbell;
} progress;

int progress_start(void);
/* The thread steps no more. */
void progress_stop(void);
/* After that, without the engine. */
void progress_join(void);
/* After that, or in the child of a fork. */
void progress_close(void);

void progress_wake(void);
/* The program may be about to sleep. */
void progress_listen(void);

static inline void progress_note_call(void)
{
	progress.calls++;
	if (unlikely(progress.is_dozing))
		progress_wake();
}

/* Returns whether the program should let another thread have its CPU, once it has let go. */
bool progress_poll(void);

/*
 * Before posting. Each flush takes a cache line back from the peer, and the next packet waits for
 * that. So a program that keeps polling has a long run of posts sent in batches.
 */
static inline bool progress_begin_post(void)
{
	bool sends = ++progress.run <= POSTS_SENT_ALONE || progress.run % POSTS_IN_A_BATCH == 0 ||
		     !progress.stands_by;

	if (sends)
		uroce_engine_begin(runtime.engine);
	return sends;
}

void progress_send(void);
/* Before whatever could end a QP or a region. An adapter would have sent these posts by now. */
void progress_send_batch(void);
/*
 * While `shares_duty`, after each poll. Until the program has its completion, the thread is not
 * woken: each needless wake-up makes the scheduler slower to give it the CPU for the next.
 */
void progress_share_duty(bool has_completions);

static inline void progress_end_post(bool sends)
{
	if (sends)
		progress_send();
	else
		atomic_store_explicit(&progress.has_batch, true, memory_order_relaxed);
	progress_note_call();
}
