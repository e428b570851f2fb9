/* SPDX-License-Identifier: BSD-3-Clause */
#include "last_thread.h"

#include <dirent.h>
#include <limits.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/checkers.h"
#include "base/procfs.h"
#include "base/thread.h"

#define PAUSE_US 20000

enum {
	DEVICE_RUNS = 1,
	MAIN_HAS_LEFT = 2,
};

struct task {
	char name[16];
	char state;
	long threads; /* of its process */
	unsigned long long blocked;
};

static atomic_uint attrs;
static pthread_key_t main_key;
static sigset_t main_blocked;

/* One that has ended has no name. */
static struct task read_task(const char *directory)
{
	struct task task = {0};
	char line[NAME_MAX + 32];
	FILE *status;

	snprintf(line, sizeof(line), "self/%s/status", directory);
	status = fdopen(proc_open(line), "r");
	if (status == NULL)
		return task;
	while (fgets(line, sizeof(line), status) != NULL) {
		const char *value = line + strcspn(line, "\t") + 1;

		if (strncmp(line, "Name:", 5) == 0)
			snprintf(task.name, sizeof(task.name), "%.*s", (int)strcspn(value, "\n"),
				 value);
		else if (strncmp(line, "State:", 6) == 0)
			task.state = *value;
		else if (strncmp(line, "Threads:", 8) == 0)
			task.threads = strtol(value, NULL, 10);
		else if (strncmp(line, "SigBlk:", 7) == 0)
			task.blocked = strtoull(value, NULL, 16);
	}
	fclose(status);
	return task;
}

/* By name, since DPDK starts some of them. The program's threads inherit the name of its first. */
static bool is_ours(struct task task, const struct task *first)
{
	static const char *const prefixes[] = {"uroce", "dpdk-", "eal-", "rte_"};

	if (!(task.blocked & 1U << (SIGTERM - 1)) || strcmp(task.name, first->name) == 0)
		return false;
	for (size_t i = 0; i < sizeof(prefixes) / sizeof(prefixes[0]); i++)
		if (strncmp(task.name, prefixes[i], strlen(prefixes[i])) == 0)
			return true;
	return false;
}

static bool only_ours_remain(void)
{
	struct task first = read_task(".");
	DIR *tasks = first.state == 'Z' ? fdopendir(proc_open("self/task")) : NULL;
	char directory[NAME_MAX + 8];
	long ours = 0;

	if (tasks == NULL)
		return false;
	for (struct dirent *entry; (entry = readdir(tasks)) != NULL;) {
		snprintf(directory, sizeof(directory), "task/%s", entry->d_name);
		ours += entry->d_name[0] != '.' && is_ours(read_task(directory), &first);
	}
	closedir(tasks);
	/* A listing may miss threads that come and go. The counts around it don't. */
	return first.threads == ours + 1 && read_task(".").threads == ours + 1;
}

static void *await_the_last(void *unused)
{
	proc_hold();
	while (!only_ours_remain())
		usleep(PAUSE_US);
	pthread_sigmask(SIG_SETMASK, &main_blocked, NULL);
	checkers_end_thread();
	exit(EXIT_SUCCESS);
}

static void note(unsigned int fact)
{
	static struct thread thread;

	if (atomic_fetch_or(&attrs, fact) == ((DEVICE_RUNS | MAIN_HAS_LEFT) & ~fact) &&
	    thread_start(&thread, "uroce-ending", await_the_last, NULL) == 0)
		pthread_detach(thread.handle);
}

void last_thread_watch(void)
{
	note(DEVICE_RUNS);
}

static void note_that_main_leaves(void *unused)
{
	pthread_sigmask(SIG_BLOCK, NULL, &main_blocked);
	note(MAIN_HAS_LEFT);
}

/* In the child of a fork, the thread that forked is the first. */
static void mark_main(void)
{
	attrs = 0;
	pthread_setspecific(main_key, &main_key);
}

static __attribute__((constructor)) void prepare(void)
{
	if (pthread_key_create(&main_key, note_that_main_leaves) != 0)
		return;
	/* Another library's constructor may have started the device already. */
	pthread_setspecific(main_key, &main_key);
	pthread_atfork(NULL, NULL, mark_main);
}
