/* SPDX-License-Identifier: BSD-3-Clause */
/* Each process begins with FILE.PID, and the first that has a frame renames that to FILE. */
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
#include "verbs/complain.h"
#include "control.h"

#define PCAP_NANOSECOND_MAGIC 0xa1b23c4d

static struct {
	struct uroce_capture *capture;
	_Atomic pid_t owner; /* a child inherits all this, but not the thread that writes */
	pid_t filler;	     /* the process that has put frames in `path`, or 0 */
	char file[PATH_MAX];
	char path[PATH_MAX + 32];
} own;

static bool take_name(void)
{
	if (rename(own.path, own.file) != 0)
		return false;
	snprintf(own.path, sizeof(own.path), "%s", own.file);
	return true;
}

static bool take_vacant_name(void)
{
	int descriptor = open(own.file, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (descriptor < 0)
		return false;
	close(descriptor);
	return take_name();
}

/* The size goes by the name, since another process may have replaced what is open here. */
static void replace_empty_capture(void)
{
	int descriptor = open(own.file, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
	struct stat status;
	uint32_t magic;

	if (descriptor < 0)
		return;
	if (read(descriptor, &magic, sizeof(magic)) == sizeof(magic) &&
	    magic == PCAP_NANOSECOND_MAGIC && flock(descriptor, LOCK_EX | LOCK_NB) == 0 &&
	    lstat(own.file, &status) == 0 && status.st_size == UROCE_CAPTURE_MIN_MAX)
		take_name();
	close(descriptor);
}

static void claim_name(void)
{
	own.filler = getpid();
	if (!take_vacant_name())
		replace_empty_capture();
}

/* FILE.PID, else FILE.PID.N: a pid repeats after an exec, and across containers. */
int capture_file_start(struct uroce_capture *capture, const char *file)
{
	const struct uroce_capture_settings settings = {.path = own.path, .begun = claim_name};
	int result = -EEXIST;

	own.capture = capture;
	/* The program has closed the device, and opens it again. */
	if (own.filler == getpid() &&
	    uroce_capture_resume(capture, &(struct uroce_capture_settings){.path = own.path}) == 0)
		result = 0;
	else
		own.filler = 0;
	snprintf(own.file, sizeof(own.file), "%s", file);
	for (unsigned int attempt = 1; result == -EEXIST; attempt++) {
		snprintf(own.path, sizeof(own.path), "%s.%d", file, getpid());
		if (attempt > 1)
			control_append(own.path, sizeof(own.path), ".%u", attempt);
		result = uroce_capture_start(capture, &settings);
	}
	if (result < 0)
		return complain(result, "can't create '%s': %s", own.path, mapping_explain(result));
	own.owner = getpid();
	return 0;
}

static bool is_ours(void)
{
	return own.owner != 0 && own.owner == getpid();
}

void capture_file_flush(void)
{
	if (is_ours())
		uroce_capture_flush(own.capture);
}

void capture_file_finish(struct uroce_capture *capture)
{
	struct uroce_capture_status status;

	uroce_capture_stop(capture);
	/* A run with no traffic still leaves FILE. */
	if (is_ours() && own.filler == 0 && !take_vacant_name())
		unlink(own.path);
	own.owner = 0;
	uroce_capture_query(capture, &status);
	if (status.state == UROCE_CAPTURE_FAILED)
		control_say(DEVICE_NAME, "the capture ended early: %s", strerror(-status.error));
	else if (status.state == UROCE_CAPTURE_FULL)
		control_say(DEVICE_NAME, "the capture ended early, at its limit of size");
	else if (status.missed != 0)
		control_say(DEVICE_NAME, "the capture missed %ju frames", (uintmax_t)status.missed);
}
