/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A link that wraps another, and writes the frames of both directions to a pcap file, on a thread
 * of its own. It needs no EAL. While the capture is off, the engines bypass it.
 */
#pragma once

#include "uroce_base.h"
#include "uroce_link.h"

#ifdef __cplusplus
extern "C" {
#endif

struct uroce_capture;

#define UROCE_CAPTURE_DEFAULT_MAX (UINT64_C(1) << 30)
/* The lowest `max`, which is the size of a pcap file's header. */
#define UROCE_CAPTURE_MIN_MAX 24
/*
 * The size of each engine's ring of frames that wait for the disk. A frame without room is missed.
 */
#define UROCE_CAPTURE_RING (UINT32_C(16) << 20)

struct uroce_capture_settings {
	const char *path;
	uint32_t snaplen;    /* bytes of each frame; 0: all */
	uint64_t max;	     /* bytes of the file; 0: the default */
	void (*begun)(void); /* or NULL; called once, on the capture's thread, at the first frame */
};

enum uroce_capture_state {
	UROCE_CAPTURE_OFF,
	UROCE_CAPTURE_ON,
	/* In these two the capture has ended by itself, and the file holds whole frames. */
	UROCE_CAPTURE_FULL,
	UROCE_CAPTURE_FAILED,
};

/* The status of the latest capture. */
struct uroce_capture_status {
	enum uroce_capture_state state;
	int error;	 /* for UROCE_CAPTURE_FAILED, a negative errno */
	uint64_t frames; /* in the file */
	uint64_t bytes;	 /* of the file */
	uint64_t missed; /* frames that passed during the capture, but are not in the file */
};

/*
 * Wraps `inner`, with the capture off. If `allocator` is NULL, the C library's is used. Returns 0,
 * and then owns `inner`; or -ENOMEM, and then `inner` is still the caller's.
 */
int uroce_capture_open(struct uroce_link *inner, const struct uroce_allocator *allocator,
		       struct uroce_capture **capture);
/*
 * The link to wrap or to open a device on. Closing it stops the capture, frees `capture`, and
 * closes the inner link.
 */
struct uroce_link *uroce_capture_link(struct uroce_capture *capture);
/* This wrapper, if it is among those of `link`; or else NULL. */
struct uroce_capture *uroce_capture_find(struct uroce_link *link);

/* These are safe from any thread, and need no engine to run. */

/*
 * Creates the file with mode 0600. Each engine captures from its next step on. Returns 0, or:
 *   -EINVAL  `path` is NULL, or `max` is below UROCE_CAPTURE_MIN_MAX
 *   -EEXIST  the file exists, and stays as it is
 *   -EBUSY   a capture is on
 *   -ENOMEM  there is no memory for the rings
 * or the error from creating the file or the thread.
 */
int uroce_capture_start(struct uroce_capture *capture,
			const struct uroce_capture_settings *settings);
/*
 * Like uroce_capture_start, but appends to the file of an earlier capture that had the same
 * settings. Returns -ENOENT if the file is gone, and -ELOOP if it is a symbolic link.
 */
int uroce_capture_resume(struct uroce_capture *capture,
			 const struct uroce_capture_settings *settings);
/* Ends the capture, if one is on, and returns once the file is complete. */
void uroce_capture_stop(struct uroce_capture *capture);
/* Waits up to 2 s until the frames so far are in the file. This call takes no lock. */
void uroce_capture_flush(struct uroce_capture *capture);
/* Copies the status of the current or latest capture to `status`. */
void uroce_capture_query(struct uroce_capture *capture, struct uroce_capture_status *status);

/* Leaves the file to the parent, in the child of a fork. The child must not use `capture` again. */
void uroce_capture_atfork_child(struct uroce_capture *capture);

#ifdef __cplusplus
}
#endif
