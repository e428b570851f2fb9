/* SPDX-License-Identifier: BSD-3-Clause */
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "control_value.h"
#include "support.h"

/* A signal that comes just before a sleep is seen this late. */
#define LONGEST_SLEEP (250 * NS_PER_MS)

static volatile sig_atomic_t stop_asked;

int complain(const char *format, ...)
{
	char line[PATH_MAX];
	va_list arguments;
	char *text;

	va_start(arguments, format);
	text = must(vasprintf(&text, format, arguments) < 0 ? NULL : text);
	va_end(arguments);
	fflush(stdout);
	fprintf(stderr, "uroce-stat: %s\n", control_escape(text, line, sizeof(line)));
	free(text);
	return -EINVAL;
}

void *must(void *memory)
{
	if (memory == NULL) {
		fputs("uroce-stat: out of memory\n", stderr);
		exit(EXIT_FAILURE);
	}
	return memory;
}

const char *text_of(const json_t *object, const char *key)
{
	const char *text = json_string_value(json_object_get(object, key));

	return text != NULL ? text : "";
}

json_t *child_of(json_t *object, const char *key)
{
	if (!json_is_object(json_object_get(object, key)))
		json_object_set_new_nocheck(object, key, json_object());
	return json_object_get(object, key);
}

json_t *item_of(const json_t *items, uint32_t number)
{
	char key[16];

	snprintf(key, sizeof(key), "%u", number);
	return json_object_get(items, key);
}

void put_item(json_t *items, uint32_t number, json_t *item)
{
	char key[16];

	snprintf(key, sizeof(key), "%u", number);
	json_object_set(items, key, item);
}

uint64_t now_ns(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * NS_PER_SECOND + time.tv_nsec;
}

static void ask_stop(int number)
{
	stop_asked = 1;
}

void catch_stop_signals(void)
{
	signal(SIGINT, ask_stop);
	signal(SIGTERM, ask_stop);
	/* nohup has it ignored. */
	if (signal(SIGHUP, ask_stop) == SIG_IGN)
		signal(SIGHUP, SIG_IGN);
}

bool stop_is_asked(void)
{
	return stop_asked;
}

bool sleep_until(uint64_t time)
{
	for (uint64_t now = now_ns(); now < time && !stop_asked; now = now_ns()) {
		uint64_t left = time - now;

		nanosleep(
			&(struct timespec){.tv_nsec = left < LONGEST_SLEEP ? left : LONGEST_SLEEP},
			NULL);
	}
	return !stop_asked;
}
