/* SPDX-License-Identifier: BSD-3-Clause */
/* A program that loads libibverbs with dlopen gets this library instead. */
#include <stdbool.h>
#include <string.h>

#include "verbs/shim/interpose.h"

/* Where the compiler has no musttail, meson.build optimises this file to get the tail call. */
#if __has_attribute(musttail)
#define MUST_TAIL __attribute__((musttail))
#else
#define MUST_TAIL
#endif

static bool is_version_of(const char *name, const char *library)
{
	size_t length = strlen(library);

	return strncmp(name, library, length) == 0 &&
	       name[length + strspn(name + length, ".0123456789")] == '\0';
}

/* Not inlined: a local whose address is taken would keep dlopen's frame alive. */
static __attribute__((noinline)) const char *substitute(const char *path)
{
	const char *slash = strrchr(path, '/');
	const char *name = slash == NULL ? path : slash + 1;
	Dl_info self;

	if (!is_version_of(name, "libibverbs.so"))
		return path;
	dladdr(substitute, &self);
	return self.dli_fname;
}

/* This must be a tail call: the return address decides whose RUNPATH and $ORIGIN count. */
INTERPOSE(void *, dlopen, (const char *path, int flags))
{
	if (path != NULL)
		path = substitute(path);
	MUST_TAIL return NEXT(dlopen)(path, flags);
}
