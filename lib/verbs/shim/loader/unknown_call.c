/* SPDX-License-Identifier: BSD-3-Clause */
#include "verbs/shim/loader/unknown_call.h"

#include <errno.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

/* As when the loader finds no symbol. */
#define EXIT_STATUS 127
#define STUB_COUNT 0400
#define LABEL_LENGTH 96

/* NAME@VERSION for each stub. They are copies, since the library may be unloaded. */
static char labels[STUB_COUNT][LABEL_LENGTH];
static unsigned int used;

static struct iovec piece(const char *text)
{
	return (struct iovec){(void *)text, strlen(text)};
}

static __attribute__((noinline, noreturn)) void report_and_exit(const char *label)
{
	const struct iovec line[] = {
		piece("uroce: the program called "),
		piece(label),
		piece(", which uroce " UROCE_VERSION " does not implement\n"),
	};

	while (writev(STDERR_FILENO, line, sizeof(line) / sizeof(*line)) < 0 && errno == EINTR)
		continue;
	_exit(EXIT_STATUS);
}

static void unnamed_stub(void)
{
	report_and_exit("a function of rdma-core");
}

/* A stub knows its label only by being a function of its own. Their numbers are octal. */
#define EACH_OF_8(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7)
#define EACH_OF_32(X, n, a, b, c, d)                                                               \
	EACH_OF_8(X, n##a) EACH_OF_8(X, n##b) EACH_OF_8(X, n##c) EACH_OF_8(X, n##d)
#define EACH_OF_64(X, n) EACH_OF_32(X, n, 0, 1, 2, 3) EACH_OF_32(X, n, 4, 5, 6, 7)
#define EACH_STUB(X) EACH_OF_64(X, 00) EACH_OF_64(X, 01) EACH_OF_64(X, 02) EACH_OF_64(X, 03)

#define DEFINE_STUB(number)                                                                        \
	static void stub_##number(void)                                                            \
	{                                                                                          \
		report_and_exit(labels[number]);                                                   \
	}
#define LIST_STUB(number) stub_##number,

EACH_STUB(DEFINE_STUB)
static void (*const stubs[STUB_COUNT])(void) = {EACH_STUB(LIST_STUB)};

uintptr_t unknown_call_for(const char *name, const char *version)
{
	char label[LABEL_LENGTH];
	char *end;

	if (strlen(name) + strlen("@") + strlen(version) >= sizeof(label))
		return (uintptr_t)unnamed_stub;
	end = stpcpy(label, name);
	if (version[0] != '\0')
		stpcpy(stpcpy(end, "@"), version);
	for (unsigned int i = 0; i < used; i++)
		if (strcmp(labels[i], label) == 0)
			return (uintptr_t)stubs[i];
	if (used == STUB_COUNT)
		return (uintptr_t)unnamed_stub;
	stpcpy(labels[used], label);
	return (uintptr_t)stubs[used++];
}
