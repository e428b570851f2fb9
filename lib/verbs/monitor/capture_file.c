/* SPDX-License-Identifier: BSD-3-Clause */
/* Each process captures to FILE.PID. The first process with a frame renames its file to FILE. */
#include "verbs/monitor/capture_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/mapping.h"
#include "control.h"
#include "control_options.h"
#include "verbs/device/config.h"

#define PCAP_NANOSECOND_MAGIC 0xa1b23c4d

static struct {
	struct uroce_capture *capture;
	_Atomic pid_t writer_pid; /* a child inherits all this, but not the writing thread */
	pid_t first_frame_pid;	  /* the process that has put frames in `path`, or 0 */
	char file[PATH_MAX];	  /* FILE */
	char path[PATH_MAX + 32]; /* where this process writes */
} state;

static bool rename_to_file(void)
{
	if (rename(state.path, state.file) != 0)
		return false;
	snprintf(state.path, sizeof(state.path), "%s", state.file);
	return true;
}

static bool rename_if_file_is_absent(void)
{
	int descriptor = open(state.file, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (descriptor < 0)
		return false;
	close(descriptor);
	return rename_to_file();
}

/* The size is checked by name, since another process may have replaced the open file. */
static void rename_if_file_is_empty(void)
{
	int descriptor = open(state.file, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
	struct stat status;
	uint32_t magic;

	if (descriptor < 0)
		return;
	if (read(descriptor, &magic, sizeof(magic)) == sizeof(magic) &&
	    magic == PCAP_NANOSECOND_MAGIC && flock(descriptor, LOCK_EX | LOCK_NB) == 0 &&
	    lstat(state.file, &status) == 0 && status.st_size == UROCE_CAPTURE_MIN_MAX)
		rename_to_file();
	close(descriptor);
}

static void on_first_frame(void)
{
	state.first_frame_pid = getpid();
	if (!rename_if_file_is_absent())
		rename_if_file_is_empty();
}

/* The name is FILE.PID, or else FILE.PID.N: a pid repeats after exec, and across containers. */
int capture_file_start(struct uroce_capture *capture, const char *file)
{
	const struct uroce_capture_settings settings = {.path = state.path,
							.begun = on_first_frame};
	int result = -EEXIST;

	state.capture = capture;
	/* If the program has closed the device and opens it again, the same capture goes on. */
	if (state.first_frame_pid == getpid() &&
	    uroce_capture_resume(capture, &(struct uroce_capture_settings){.path = state.path}) ==
		    0)
		result = 0;
	else
		state.first_frame_pid = 0;
	snprintf(state.file, sizeof(state.file), "%s", file);
	for (unsigned int attempt = 1; result == -EEXIST; attempt++) {
		snprintf(state.path, sizeof(state.path), "%s.%d", file, getpid());
		if (attempt > 1)
			control_append(state.path, sizeof(state.path), ".%u", attempt);
		result = uroce_capture_start(capture, &settings);
	}
	if (result < 0) {
		control_say(DEVICE_NAME, "can't create '%s': %s", state.path,
			    mapping_explain(result));
		return result;
	}
	state.writer_pid = getpid();
	return 0;
}

static bool runs_in_this_process(void)
{
	return state.writer_pid != 0 && state.writer_pid == getpid();
}

void capture_file_flush(void)
{
	if (runs_in_this_process())
		uroce_capture_flush(state.capture);
}

void capture_file_finish(struct uroce_capture *capture)
{
	struct uroce_capture_status status;

	uroce_capture_stop(capture);
	/* A run with no traffic still leaves FILE. */
	if (runs_in_this_process() && state.first_frame_pid == 0 && !rename_if_file_is_absent())
		unlink(state.path);
	state.writer_pid = 0;
	uroce_capture_query(capture, &status);
	if (status.state == UROCE_CAPTURE_FAILED)
		control_say(DEVICE_NAME, "the capture ended early: %s", strerror(-status.error));
	else if (status.state == UROCE_CAPTURE_FULL)
		control_say(DEVICE_NAME, "the capture ended early, at its limit of size");
	else if (status.missed != 0)
		control_say(DEVICE_NAME, "the capture missed %ju frames", (uintmax_t)status.missed);
}
