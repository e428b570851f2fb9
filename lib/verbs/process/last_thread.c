/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Once the main thread has called pthread_exit while a device runs, a thread watches /proc until
 * only threads of ours and of DPDK are left. It then calls exit, as the last thread would have.
 */
#include "verbs/process/last_thread.h"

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

#define POLL_INTERVAL_US 20000

enum {
	DEVICE_RUNS = 1,
	MAIN_HAS_EXITED = 2,
	BOTH_CONDITIONS = DEVICE_RUNS | MAIN_HAS_EXITED,
};

struct task {
	char name[16];
	char state;
	long threads; /* of its process */
	unsigned long long blocked;
};

static atomic_uint conditions;
static pthread_key_t main_key;
static sigset_t main_blocked;

/* A thread that has ended gets an empty name. */
static struct task read_task(const char *directory)
{
	struct task task = {0};
	char line[NAME_MAX + 32];
	FILE *status;

	snprintf(line, sizeof(line), "self/%s/status", directory);
	status = fdopen(procfs_open(line), "r");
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

/* DPDK starts some of our threads, so ours are known by name. The program's have main's name. */
static bool is_ours(struct task task, const struct task *main_task)
{
	static const char *const prefixes[] = {"uroce", "dpdk-", "eal-", "rte_"};

	if (!(task.blocked & 1U << (SIGTERM - 1)) || strcmp(task.name, main_task->name) == 0)
		return false;
	for (size_t i = 0; i < sizeof(prefixes) / sizeof(prefixes[0]); i++)
		if (strncmp(task.name, prefixes[i], strlen(prefixes[i])) == 0)
			return true;
	return false;
}

static bool only_ours_remain(void)
{
	struct task main_task = read_task(".");
	DIR *tasks = main_task.state == 'Z' ? fdopendir(procfs_open("self/task")) : NULL;
	char directory[NAME_MAX + 8];
	long ours = 0;

	if (tasks == NULL)
		return false;
	for (struct dirent *entry; (entry = readdir(tasks)) != NULL;) {
		snprintf(directory, sizeof(directory), "task/%s", entry->d_name);
		if (entry->d_name[0] != '.' && is_ours(read_task(directory), &main_task))
			ours++;
	}
	closedir(tasks);
	/* A listing may miss threads that come and go. The counts before and after it don't. */
	return main_task.threads == ours + 1 && read_task(".").threads == ours + 1;
}

static void *exit_after_last_thread(void *unused)
{
	procfs_get();
	while (!only_ours_remain())
		usleep(POLL_INTERVAL_US);
	pthread_sigmask(SIG_SETMASK, &main_blocked, NULL);
	checkers_end_thread();
	exit(EXIT_SUCCESS);
}

static void set_condition(unsigned int condition)
{
	static struct thread thread;
	unsigned int before = atomic_fetch_or(&conditions, condition);

	/* Only the call that sets the last of the two starts the thread. */
	if (before == BOTH_CONDITIONS || (before | condition) != BOTH_CONDITIONS)
		return;
	if (thread_start(&thread, "uroce-ending", exit_after_last_thread, NULL) == 0)
		pthread_detach(thread.handle);
}

void last_thread_watch(void)
{
	set_condition(DEVICE_RUNS);
}

static void on_main_thread_exit(void *unused)
{
	pthread_sigmask(SIG_BLOCK, NULL, &main_blocked);
	set_condition(MAIN_HAS_EXITED);
}

/* In the child of a fork, the thread that forked is the main thread. */
static void mark_main(void)
{
	conditions = 0;
	pthread_setspecific(main_key, &main_key);
}

static __attribute__((constructor)) void watch_main_thread(void)
{
	if (pthread_key_create(&main_key, on_main_thread_exit) != 0)
		return;
	/* Another library's constructor may have started the device already. */
	pthread_setspecific(main_key, &main_key);
	pthread_atfork(NULL, NULL, mark_main);
}
