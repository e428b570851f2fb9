/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The process's one device, and its one engine. The program's threads step the engine in their
 * calls, and a thread of ours does while they don't. Whoever holds it is its one writer, and also
 * has all state of this library that handlers touch.
 */
#pragma once

#include "chain.h"
#include "fail.h"

#define RUNTIME_BURST 32

struct runtime {
	struct uroce_device *device;
	struct uroce_engine *engine;
	struct chain chain;
	/*
	 * Changes in the child of a fork, which starts a device of its own. An object from an
	 * earlier generation is the parent's: destroying it only frees it, and other calls fail.
	 */
	unsigned int generation;
};

extern struct runtime runtime;

/* Starts the device if need be, and holds the engine. Holding does not nest. */
int runtime_enter(void);
/* The same where an object of this generation shows that the device runs. */
void runtime_hold(void);
/* Sends what the holder has caused, and lets go. */
void runtime_leave(void);
/* Before an end that runs no destructor: sends what was posted, and completes the capture. */
void runtime_flush(void);

/* From any thread: counts a lack of memory or descriptors, if the device runs. Returns `error`. */
int runtime_note_error(int error);
/* Zeros for free(), or NULL with errno set. */
void *runtime_alloc(size_t size);

/*
 * For the holder, in the child of a fork, which can't free what its parent's device has allocated.
 * Keeps a copy of the last pointers to that, or the program's leak checker would report it.
 */
void runtime_keep(const void *bytes, size_t size);

/* Other parts of the library, that the runtime calls. */

/* cm/: the process ends. Holds the engine, whose next steps send what this causes. */
void connections_leave(void);
/* cm/: in the child of a fork. */
void connections_disown(void);
/* observed.c: the device has started, and its thread steps it. Does not hold the engine. */
void observed_start(void);
/* observed.c: the process ends, or is the child of a fork. */
void observed_leave(void);
void observed_disown(void);
