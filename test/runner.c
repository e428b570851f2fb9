/* SPDX-License-Identifier: BSD-3-Clause */
/* The main function of every cmocka test program: it runs the topic that its arguments name. */
#include "runner.h"

#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Meson counts a topic as skipped if any of its tests was. */
#define EXIT_SKIPPED 77

static struct topic *topics;
static char current_case[200];
static int skips;
static pid_t first_process;

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>

/* A test's child processes exit without freeing, like the programs that they stand for. */
int __lsan_is_turned_off(void)
{
	return getpid() != first_process;
}

/* As in libibverbs, handles that a program never destroys outlast their context. */
const char *__lsan_default_suppressions(void)
{
	return "leak:abandon_a_context\nleak:api/limits.c";
}
#endif

void runner_add(struct topic *topic)
{
	topic->next = topics;
	topics = topic;
}

void runner_case(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	/* NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): it misses the va_start. */
	vsnprintf(current_case, sizeof(current_case), format, arguments);
	va_end(arguments);
}

void runner_count_skip(const char *reason)
{
	print_message("Skipped: %s\n", reason);
	skips++;
}

/* cmocka has no hook for a failure, so each test is a group of its own. */
static int run_topic(const struct topic *topic, const char *pattern)
{
	int failures = 0, runs = 0;

	skips = 0;

	for (const struct CMUnitTest *test = topic->tests; test < topic->tests + topic->count;
	     test++) {
		if (strstr(test->name, pattern) == NULL)
			continue;
		runs++;
		current_case[0] = '\0';
		if (_cmocka_run_group_tests(topic->name, test, 1, NULL, NULL) == 0)
			continue;
		failures++;
		fprintf(stderr, "Failed: %s %s%s%s\n", topic->name, test->name,
			current_case[0] != '\0' ? ", at " : "", current_case);
	}
	printf("%s: %d passed, %d failed, %d skipped\n", topic->name, runs - failures - skips,
	       failures, skips);
	if (runs == 0 || failures != 0)
		return EXIT_FAILURE;
	return skips == 0 ? EXIT_SUCCESS : EXIT_SKIPPED;
}

/* Ignores failures, since each topic also runs by itself and reports them there. */
static void run_reviewed_topics(void)
{
	for (const struct topic *topic = topics; topic != NULL; topic = topic->next)
		if (!topic->reviews && !review_load(topic->name))
			run_topic(topic, "");
}

/* Ignored and blocked signals are inherited, for example from nohup. */
static void reset_signals(void)
{
	struct sigaction action;
	sigset_t none;

	for (int number = 1; number < NSIG; number++)
		if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
			signal(number, SIG_DFL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
}

int main(int argc, char **argv)
{
	first_process = getpid();
	reset_signals();
	setlinebuf(stdout);
	for (const struct topic *topic = topics; topic != NULL; topic = topic->next) {
		int status;

		if (argc < 2 || strcmp(argv[1], topic->name) != 0)
			continue;
		if (topic->reviews)
			run_reviewed_topics();
		status = run_topic(topic, argc > 2 ? argv[2] : "");
		if (review_save != NULL && !topic->reviews && argc == 2 &&
		    getpid() == first_process)
			review_save(topic->name);
		return status;
	}

	fprintf(stderr, "Usage: %s TOPIC [PART_OF_A_NAME]\nTopics:", argv[0]);
	for (const struct topic *topic = topics; topic != NULL; topic = topic->next)
		fprintf(stderr, " %s", topic->name);
	fputc('\n', stderr);
	return EXIT_FAILURE;
}

size_t runner_memory(const char *name)
{
	size_t kibibytes = 0;
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
	FILE *status = fopen("/proc/self/status", "r");
	char line[256];

	assert_non_null(status);
	while (fgets(line, sizeof(line), status) != NULL)
		if (strncmp(line, name, strlen(name)) == 0)
			kibibytes = strtoul(line + strlen(name) + 1, NULL, 10);
	fclose(status);
	assert_int_not_equal(kibibytes, 0);
#endif
	return kibibytes << 10;
}

unsigned int runner_descriptors(void)
{
	DIR *listing = opendir("/proc/self/fd");
	unsigned int count = 0;

	while (readdir(listing) != NULL)
		count++;
	closedir(listing);
	return count;
}
