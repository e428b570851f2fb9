/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The process's one device, and its one engine. The program's threads step the engine in their
 * calls, and a thread of ours does while they don't. Whoever holds it is its one writer, and also
 * has all state of this library that handlers touch.
 */
#pragma once

#include "verbs/device/link.h"
#include "verbs/fail.h"

#define RUNTIME_BURST 32

struct runtime {
	struct uroce_device *device;
	struct uroce_engine *engine;
	struct chain chain;
	/*
	 * Changes when the device stops, and in the child of a fork. An object from an earlier
	 * generation is the parent's: destroying it only frees it, and other calls fail.
	 */
	unsigned int generation;
};

extern struct runtime runtime;

/*
 * The device stops when the last of these is put, and leaves no thread or descriptor behind: a
 * program that has closed its device may close every descriptor. Zeros are one that is not held.
 */
struct runtime_ref {
	unsigned int epoch;
};

/* For the engine's holder. Each does nothing the second time. */
void runtime_get(struct runtime_ref *ref);
void runtime_put(struct runtime_ref *ref);

/* Starts the device if need be, and holds the engine. Holding does not nest. */
int runtime_enter(void);
/* The same where an object of this generation shows that the device runs. */
void runtime_hold(void);
/* Sends what the holder has caused, and lets go. Stops the device if nothing needs it. */
void runtime_leave(void);
/* If this process has used the device, it runs from now on, with no object too. */
void runtime_keep_running(void);
/* The program is about to close all descriptors. Stops the device, whatever still uses it. */
void runtime_abandon(void);
/* Before an end that runs no destructor: sends what was posted, and completes the capture. */
void runtime_flush(void);

/* From any thread: counts a lack of memory or descriptors, if the device runs. Returns `error`. */
int runtime_note_error(int error);
/* Zeros for free(), or NULL with errno set. */
void *runtime_alloc(size_t size);

/* Registers the handlers for fork and exit, once. The earlier, the later they run. */
void runtime_prepare(void);

/* Other parts of the library, that the runtime calls. */

/* cm/: the device stops. Holds the engine, whose next steps send what this causes. */
void connections_leave(void);
/* cm/: after those steps, unless the process ends with objects left. */
void connections_stop(void);
/* cm/: in the child of a fork. */
void connections_atfork_child(void);
/* observed.c: the device has started, and its thread steps it. Does not hold the engine. */
void observed_start(void);
/* observed.c: the device stops, or this is the child of a fork. Neither holds the engine. */
void observed_stop(void);
void observed_atfork_child(void);
