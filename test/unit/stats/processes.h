/* SPDX-License-Identifier: BSD-3-Clause */
/* A directory for a statistics file, and child processes that the tests stop and kill on it. */
#pragma once

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runner.h"
#include "stats/stats_store.h"

#define assert_ok(call) assert_int_equal(call, 0)

struct test_directory {
	char path[32];
	int fd;
};

static inline int test_directory_create(struct test_directory *directory)
{
	strcpy(directory->path, "/tmp/uroce-stats-XXXXXX");
	if (mkdtemp(directory->path) == NULL)
		return -1;
	directory->fd = open(directory->path, O_DIRECTORY);
	return directory->fd >= 0 ? 0 : -1;
}

/* Fails if the directory has any file but the statistics file. */
static inline int test_directory_remove(const struct test_directory *directory)
{
	unlinkat(directory->fd, STATS_STORE_FILE, 0);
	close(directory->fd);
	return rmdir(directory->path);
}

/* An assertion for a child, where cmocka can't fail a test. */
static inline void child_check(bool condition)
{
	if (!condition)
		_exit(1);
}

static inline pid_t fork_child(void)
{
	pid_t child = fork();

	assert_true(child >= 0);
	if (child == 0)
		prctl(PR_SET_PDEATHSIG, SIGKILL);
	return child;
}

static inline void await_stop(pid_t child)
{
	int status;

	assert_int_equal(waitpid(child, &status, WUNTRACED), child);
	assert_true(WIFSTOPPED(status));
}

static inline void await_success(pid_t child)
{
	int status;

	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
}

/* Fails if the child has already ended, as it does at a failed child_check. */
static inline void kill_child(pid_t child)
{
	int status;

	kill(child, SIGKILL);
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
}
