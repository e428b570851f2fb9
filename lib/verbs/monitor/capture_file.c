/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Each process captures its first device to FILE.PID, and the first process with a frame renames
 * that to FILE. A further device goes to FILE.PID.DEVICE.
 */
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
#include "verbs/device/device.h"

#define PCAP_NANOSECOND_MAGIC 0xa1b23c4d

struct capture_state {
	struct uroce_capture *capture;
	_Atomic pid_t writer_pid; /* a child inherits all this, but not the writing thread */
	pid_t first_frame_pid;	  /* the process that has put frames in `path`, or 0 */
	char path[PATH_MAX + 64]; /* where this process writes */
};

static struct capture_state states[MAX_VERBS_DEVICES];
static struct capture_state *const first = &states[0];
static char file[PATH_MAX]; /* FILE */

static bool rename_to_file(void)
{
	if (rename(first->path, file) != 0)
		return false;
	snprintf(first->path, sizeof(first->path), "%s", file);
	return true;
}

static bool rename_if_file_is_absent(void)
{
	int descriptor = open(file, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (descriptor < 0)
		return false;
	close(descriptor);
	return rename_to_file();
}

/* The size is checked by name, since another process may have replaced the open file. */
static void rename_if_file_is_empty(void)
{
	int descriptor = open(file, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
	struct stat status;
	uint32_t magic;

	if (descriptor < 0)
		return;
	if (read(descriptor, &magic, sizeof(magic)) == sizeof(magic) &&
	    magic == PCAP_NANOSECOND_MAGIC && flock(descriptor, LOCK_EX | LOCK_NB) == 0 &&
	    lstat(file, &status) == 0 && status.st_size == UROCE_CAPTURE_MIN_MAX)
		rename_to_file();
	close(descriptor);
}

static void on_first_frame(void)
{
	first->first_frame_pid = getpid();
	if (!rename_if_file_is_absent())
		rename_if_file_is_empty();
}

/* A name that exists gets a further ".N": a pid repeats after exec, and across containers. */
static int start_new_file(const struct verbs_device *dev, struct capture_state *state)
{
	const struct uroce_capture_settings settings = {
		.path = state->path, .begun = state == first ? on_first_frame : NULL};
	int result = -EEXIST;

	state->first_frame_pid = state == first ? 0 : getpid();
	for (unsigned int attempt = 1; result == -EEXIST; attempt++) {
		snprintf(state->path, sizeof(state->path), "%s.%d", file, getpid());
		if (state != first)
			control_append(state->path, sizeof(state->path), ".%s", dev->config.name);
		if (attempt > 1)
			control_append(state->path, sizeof(state->path), ".%u", attempt);
		result = uroce_capture_start(dev->links.wrappers.capture, &settings);
	}
	return result;
}

int capture_file_start(const struct verbs_device *dev, const char *name)
{
	struct capture_state *state = &states[dev->index];
	const struct uroce_capture_settings same_file = {.path = state->path};
	int result = 0;

	if (strcmp(file, name) != 0)
		snprintf(file, sizeof(file), "%s", name);
	/* If the program has closed the device and opens it again, the same capture goes on. */
	if (state->first_frame_pid != getpid() ||
	    uroce_capture_resume(dev->links.wrappers.capture, &same_file) != 0)
		result = start_new_file(dev, state);
	if (result < 0)
		return device_fail(dev, result, "can't create '%s': %s", state->path,
				   mapping_explain(result));
	state->capture = dev->links.wrappers.capture;
	state->writer_pid = getpid();
	return 0;
}

static bool runs_in_this_process(const struct capture_state *state)
{
	return state->writer_pid != 0 && state->writer_pid == getpid();
}

void capture_file_flush(void)
{
	for (unsigned int i = 0; i < MAX_VERBS_DEVICES; i++)
		if (runs_in_this_process(&states[i]))
			uroce_capture_flush(states[i].capture);
}

void capture_file_finish(const struct verbs_device *dev)
{
	struct uroce_capture *capture = dev->links.wrappers.capture;
	struct capture_state *state = &states[dev->index];
	const char *name = dev->config.name;
	struct uroce_capture_status status;

	uroce_capture_stop(capture);
	/* A run with no traffic still leaves FILE. */
	if (runs_in_this_process(state) && state->first_frame_pid == 0 &&
	    !rename_if_file_is_absent())
		unlink(state->path);
	state->writer_pid = 0;
	uroce_capture_query(capture, &status);
	if (status.state == UROCE_CAPTURE_FAILED)
		control_say(name, "the capture ended early: %s", strerror(-status.error));
	else if (status.state == UROCE_CAPTURE_FULL)
		control_say(name, "the capture ended early, at its limit of size");
	else if (status.missed != 0)
		control_say(name, "the capture missed %ju frames", (uintmax_t)status.missed);
}
