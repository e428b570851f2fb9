/* SPDX-License-Identifier: BSD-3-Clause */
/* Hooks on the ways out of a program. _exit and exec run no exit handler. */
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/checkers.h"
#include "verbs/process/handlers.h"
#include "verbs/shim/interpose.h"

#define EXITS(name)                                                                                \
	INTERPOSE(void, name, (int status))                                                        \
	{                                                                                          \
		process_before_sudden_end();                                                       \
		NEXT(name)(status);                                                                \
	}

EXITS(_exit)
EXITS(_Exit)
EXITS(quick_exit)

#define EXECUTES(name, parameters, ...)                                                            \
	INTERPOSE(int, name, parameters)                                                           \
	{                                                                                          \
		process_before_sudden_end();                                                       \
		return NEXT(name)(__VA_ARGS__);                                                    \
	}

typedef char *const *string_list;

EXECUTES(execv, (const char *path, string_list argv), path, argv)
EXECUTES(execvp, (const char *path, string_list argv), path, argv)
EXECUTES(execve, (const char *path, string_list argv, string_list envp), path, argv, envp)
EXECUTES(execvpe, (const char *path, string_list argv, string_list envp), path, argv, envp)
EXECUTES(fexecve, (int file, string_list argv, string_list envp), file, argv, envp)
EXECUTES(execveat, (int at, const char *path, string_list argv, string_list envp, int flags), at,
	 path, argv, envp, flags)

/* The count includes the NULL at the end. */
static size_t count_arguments(const char *first, va_list *rest)
{
	size_t count = 1;
	va_list copy;

	va_copy(copy, *rest);
	for (const char *word = first; word != NULL; word = va_arg(copy, const char *))
		count++;
	va_end(copy);
	return count;
}

static int execute_list(int (*execute)(const char *path, string_list argv, string_list envp),
			bool has_envp, const char *path, const char *first, va_list *rest)
{
	size_t count = count_arguments(first, rest);
	const char *argv[count];

	argv[0] = first;
	for (size_t i = 1; i < count; i++)
		argv[i] = va_arg(*rest, const char *);
	return execute(path, (string_list)argv, has_envp ? va_arg(*rest, string_list) : environ);
}

#define EXECUTES_LIST(name, execute, has_envp)                                                     \
	INTERPOSE(int, name, (const char *path, const char *first, ...))                           \
	{                                                                                          \
		va_list rest;                                                                      \
		int result;                                                                        \
                                                                                                   \
		va_start(rest, first);                                                             \
		result = execute_list(execute, has_envp, path, first, &rest);                      \
		va_end(rest);                                                                      \
		return result;                                                                     \
	}

EXECUTES_LIST(execl, shim_execve, false)
EXECUTES_LIST(execle, shim_execve, true)
EXECUTES_LIST(execlp, shim_execvpe, false)

/*
 * Our handlers for fork and exit must be the first that are registered, and other libraries'
 * constructors run before ours. pthread_atfork calls __register_atfork.
 */
int __register_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void), void *dso);

INTERPOSE(int, __register_atfork,
	  (void (*prepare)(void), void (*parent)(void), void (*child)(void), void *dso))
{
	/* A sanitizer's handler stops the other threads, and one may hold an engine lock. */
	if (!checkers_have_function(prepare))
		process_register_handlers();
	return NEXT(__register_atfork)(prepare, parent, child, dso);
}

INTERPOSE(int, on_exit, (void (*handler)(int status, void *argument), void *argument))
{
	process_register_handlers();
	return NEXT(on_exit)(handler, argument);
}
