/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A link that wraps another, and writes the frames of both directions to a pcap file on a thread
 * of its own. It needs no EAL, and while it is off it is not in the engines' path.
 */
#pragma once

#include "uroce_base.h"
#include "uroce_link.h"

struct uroce_capture;

#define UROCE_CAPTURE_DEFAULT_MAX (UINT64_C(1) << 30)
/* The header of a pcap file. */
#define UROCE_CAPTURE_MIN_MAX 24
/* Bytes that wait for the disk, for each engine. Frames that don't fit are missed. */
#define UROCE_CAPTURE_RING (UINT32_C(16) << 20)

struct uroce_capture_settings {
	const char *path;
	uint32_t snaplen;    /* bytes of each frame; 0: all */
	uint64_t max;	     /* bytes of the file; 0: the default */
	void (*begun)(void); /* or NULL. The writer calls it once the file has a frame. */
};

enum uroce_capture_state {
	UROCE_CAPTURE_OFF,
	UROCE_CAPTURE_ON,
	/* In these it has ended by itself, and the file holds whole frames. */
	UROCE_CAPTURE_FULL,
	UROCE_CAPTURE_FAILED,
};

/* Of the latest capture. */
struct uroce_capture_status {
	enum uroce_capture_state state;
	int error;	 /* why it failed, as a negative errno */
	uint64_t frames; /* in the file */
	uint64_t bytes;	 /* of the file */
	uint64_t missed; /* frames that passed while it was on, but are not in the file */
};

/* On success it owns `inner`. NULL means the C library's allocator. */
int uroce_capture_open(struct uroce_link *inner, const struct uroce_allocator *allocator,
		       struct uroce_capture **capture);
/* The link to wrap or to open a device on. Closing it stops and frees `capture`, and closes the
 * inner link. */
struct uroce_link *uroce_capture_link(struct uroce_capture *capture);

/* These are safe from any thread, and need no engine to run. */

/*
 * Creates the file, for its owner alone. Each engine captures from the next step that it begins.
 * -EEXIST: the file is there, and stays as it is. -EBUSY: a capture is on.
 */
int uroce_capture_start(struct uroce_capture *capture,
			const struct uroce_capture_settings *settings);
/* The same, but it appends to the file of an earlier capture with these settings. */
int uroce_capture_resume(struct uroce_capture *capture,
			 const struct uroce_capture_settings *settings);
/* Returns once the file is complete. */
void uroce_capture_stop(struct uroce_capture *capture);
/* Waits, for 2 s at most, until the frames so far are in the file. It takes no lock. */
void uroce_capture_flush(struct uroce_capture *capture);
void uroce_capture_query(struct uroce_capture *capture, struct uroce_capture_status *status);

/* In the child of a fork, which uses `capture` no more: leaves the file to the parent. */
void uroce_capture_atfork_child(struct uroce_capture *capture);
