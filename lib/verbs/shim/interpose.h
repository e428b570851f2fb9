/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Macros that put our function in front of one of the C library. Ours may run before any
 * constructor, in a signal handler, after vfork, or while a sanitizer starts.
 */
#pragma once

#include <dlfcn.h>
#include <stddef.h>

static inline void *find_next(void **known, const char *name)
{
	void *function = __atomic_load_n(known, __ATOMIC_RELAXED);

	if (__builtin_expect(function == NULL, 0)) {
		function = dlsym(RTLD_NEXT, name);
		__atomic_store_n(known, function, __ATOMIC_RELAXED);
	}
	return function;
}

/* The function that the program would have called without us. */
#define NEXT(name) ((__typeof__(name) *)find_next(&next_##name, #name))

/*
 * Begins our definition of `name`. It is exported with no version, so it matches whichever one a
 * program asks for. Its name in C is shim_NAME, because the headers fortify some of these
 * functions, and promise the compiler that no path is NULL. A constructor looks the real function
 * up early, because dlsym is not safe in a signal handler, and clears dlerror.
 */
#define INTERPOSE(type, name, parameters)                                                          \
	static void *next_##name;                                                                  \
	static __attribute__((constructor)) void find_##name(void)                                 \
	{                                                                                          \
		find_next(&next_##name, #name);                                                    \
	}                                                                                          \
	type shim_##name parameters;                                                               \
	/* NOLINTNEXTLINE(clang-diagnostic-unknown-attributes) */                                  \
	__attribute__((symver(#name "@@"), used)) type shim_##name parameters
