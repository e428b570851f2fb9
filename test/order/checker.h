/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What a scenario needs of the model checker. A scenario is a few threads that call uroce's own
 * functions. The checker runs it in every order, and with every stale value, that its bounds allow.
 * An execution fails on a false `expect`, on a data race, or if a thread spins for ever.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#define MAX_THREADS 3

struct scenario {
	const char *name;
	void (*set_up)(void); /* runs once. Each execution starts with the memory that it left. */
	void (*threads[MAX_THREADS])(void);
	void (*finish)(void); /* after the threads, all of whose stores it sees */
};

/* The arguments after the name initialise the other members. */
#define SCENARIO(title, ...)                                                                       \
	static const struct scenario scenario_##title                                              \
		__attribute__((section("scenarios"), used, aligned(8))) = {#title, __VA_ARGS__}

#define expect(condition) ((condition) ? (void)0 : checker_fail(#condition))

void checker_fail(const char *why) __attribute__((noreturn));
/* In this one range, atomic accesses race as plain ones do. */
void checker_treat_as_data(const void *start, size_t size);
/* A step of a busy wait. The other threads run, and their stores arrive. */
int checker_yield(void);
/* As the system call. */
void checker_membarrier(void);

#ifdef __cplusplus
}
#endif
