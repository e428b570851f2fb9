/* SPDX-License-Identifier: BSD-3-Clause */
/* Each test file is one topic. Run a topic, or some of its tests, with: PROGRAM TOPIC [NAME] */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <unistd.h>

#include <cmocka.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define FOR_EACH(item, array)                                                                      \
	for (__typeof__ (&(array)[0])(item) = (array); (item) < (array) + COUNT_OF(array); (item)++)

#define US UINT64_C(1000)
#define MS (1000 * US)
#define SECONDS (1000 * MS)
#define PAGE ((size_t)getpagesize())

struct topic {
	const char *name;
	const struct CMUnitTest *tests;
	size_t count;
	bool reviews; /* examines what the other topics did, and runs those that left no record */
	struct topic *next;
};

/* Whether the processor loads a whole cache line with one instruction. */
#ifdef __x86_64__
#define HAS_LINE_LOADS __builtin_cpu_supports("avx512bw")
#else
#define HAS_LINE_LOADS false
#endif

void runner_add(struct topic *topic);
/* Names the test's current case, such as a seed or a table's row. A failure prints the name. */
void runner_case(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Returns a number below `bound`. The same seed gives the same numbers on every machine. */
uint32_t random_below(uint64_t *seed, uint64_t bound);

/*
 * A program with a review defines these. The first keeps what the review needs to know of a whole
 * topic that has just run. The second adds that to this process's, and fails if there is none.
 */
void review_save(const char *topic) __attribute__((weak));
bool review_load(const char *topic) __attribute__((weak));

/* Each test file ends with one of these. */
#define TOPIC(topic_name, ...) ADD_TOPIC(topic_name, false, __VA_ARGS__)
#define REVIEW_TOPIC(topic_name, ...) ADD_TOPIC(topic_name, true, __VA_ARGS__)
#define ADD_TOPIC(topic_name, reviews, ...)                                                        \
	static void __attribute__((constructor)) add_topic(void)                                   \
	{                                                                                          \
		static const struct CMUnitTest tests[] = {__VA_ARGS__};                            \
		static struct topic topic = {topic_name, tests, COUNT_OF(tests), reviews, NULL};   \
                                                                                                   \
		runner_add(&topic);                                                                \
	}

/* A test that uses its file's own `setup` and `teardown`. */
#define fixture_test(function) cmocka_unit_test_setup_teardown(function, setup, teardown)

void runner_count_skip(const char *reason);
#define skip_because(reason) (runner_count_skip(reason), skip())

/*
 * A size from /proc/self/status, such as "VmRSS", in bytes. Returns 0 under a sanitizer, which
 * delays the reuse of freed memory.
 */
size_t runner_memory(const char *name);
/* A number that rises and falls with the number of descriptors that the process has open. */
unsigned int runner_descriptors(void);
