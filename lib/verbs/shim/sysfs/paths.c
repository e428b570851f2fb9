/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Hooks on the C library's functions that take a path. The library's internal calls pass no hook,
 * so every entry point needs its own.
 */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "memory/unmap/hooks.h"
#include "verbs/shim/interpose.h"
#include "verbs/shim/sysfs/attribute.h"
#include "verbs/shim/sysfs/redirect.h"

static bool flags_write(int flags)
{
	return flags & (O_ACCMODE | O_CREAT | O_TRUNC);
}

static bool mode_writes(const char *mode)
{
	return mode[0] != 'r' || strchr(mode, '+') != NULL;
}

/* An attribute can also be reached by a relative path, so every open ends here. */
static int finish_open(int descriptor, int flags, bool truncates)
{
	int error;

	if (descriptor >= 0 && truncates)
		hooks_after_o_trunc(descriptor);
	if (descriptor < 0 || flags_write(flags) || (flags & (O_PATH | O_DIRECTORY)))
		return descriptor;
	if (attribute_opened(descriptor) == 0)
		return descriptor;
	error = errno;
	close(descriptor);
	errno = error;
	return -1;
}

static FILE *finish_stream(FILE *stream, bool truncates)
{
	int error;

	if (stream != NULL && truncates)
		hooks_after_o_trunc(fileno(stream));
	if (stream == NULL || attribute_opened(fileno(stream)) == 0)
		return stream;
	error = errno;
	fclose(stream);
	errno = error;
	return NULL;
}

/* The stream belongs to the program, so it stays open even where the attribute has no value. */
static FILE *finish_reopen(FILE *stream, bool truncates)
{
	if (stream != NULL && truncates)
		hooks_after_o_trunc(fileno(stream));
	return stream == NULL || attribute_opened(fileno(stream)) == 0 ? stream : NULL;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and lists. */

/*
 * Defines the hook for a function that has a parameter `path`.
 *
 *   before      a declaration or statement that runs first, for any path
 *   parameters  the parameter list, and `arguments` the same as a call's
 *   failure     what to return if the path can't be redirected
 *   writes      whether the call wants to write, which sysfs refuses
 *   outcome     what to return, from the real function's `result`, for any path
 *   afterwards  a statement that runs only after a redirected call
 *
 * The redirected call is a function of its own, so that other paths need no stack for it.
 */
#define REDIRECT(...) REDIRECT_WITH(, __VA_ARGS__)
#define REDIRECT_WITH(before, type, name, parameters, arguments, failure, writes, outcome,         \
		      afterwards)                                                                  \
	static __attribute__((noinline)) type redirected_##name parameters;                        \
	INTERPOSE(type, name, parameters)                                                          \
	{                                                                                          \
		before;                                                                            \
		type result =                                                                      \
			needs_redirect(path) ? redirected_##name arguments : NEXT(name) arguments; \
                                                                                                   \
		return outcome;                                                                    \
	}                                                                                          \
	static type redirected_##name parameters                                                   \
	{                                                                                          \
		struct redirect redirect;                                                          \
		type result;                                                                       \
                                                                                                   \
		if (!redirect_open(&redirect, path, writes))                                       \
			return failure;                                                            \
		path = redirect.path;                                                              \
		result = NEXT(name) arguments;                                                     \
		afterwards;                                                                        \
		redirect_close(&redirect);                                                         \
		return result;                                                                     \
	}

#define QUERIES(type, name, parameters, arguments)                                                 \
	REDIRECT(type, name, parameters, arguments, -1, false, result, )
#define OPENS(name, parameters, arguments, at)                                                     \
	REDIRECT_WITH(bool truncates = (flags & O_TRUNC) && hooks_before_o_trunc(at, path), int,   \
		      name, parameters, arguments, -1, flags_write(flags),                         \
		      finish_open(result, flags, truncates), )
#define STREAMS(name, parameters, arguments, finish)                                               \
	REDIRECT_WITH(bool truncates = mode[0] == 'w' && hooks_before_o_trunc(AT_FDCWD, path),     \
		      FILE *, name, parameters, arguments, NULL, mode_writes(mode),                \
		      finish(result, truncates), )
#define CHECKS(name, parameters, arguments)                                                        \
	REDIRECT(int, name, parameters, arguments, -1, mode &W_OK, result, )
#define RESOLVES(name, parameters, arguments)                                                      \
	REDIRECT(char *, name, parameters, arguments, NULL, false, result,                         \
		 if (result != NULL) redirect_restore_path(result))

/* The headers declare these only when they fortify, or no longer. */
int __open_2(const char *path, int flags);
int __openat_2(int at, const char *path, int flags);
int __xstat(int version, const char *path, void *status);
int __fxstatat(int version, int at, const char *path, void *status, int flags);
ssize_t __readlink_chk(const char *path, char *text, size_t size, size_t room);
ssize_t __readlinkat_chk(int at, const char *path, char *text, size_t size, size_t room);
char *__realpath_chk(const char *path, char *resolved, size_t room);
__typeof__(__open_2) __open64_2;
__typeof__(__openat_2) __openat64_2;
__typeof__(__xstat) __xstat64, __lxstat, __lxstat64;
__typeof__(__fxstatat) __fxstatat64;

/* A mode that the caller left out is passed on as garbage, which the real function ignores. */
#define WITH_SUFFIX(bits)                                                                          \
	OPENS(open##bits, (const char *path, int flags, mode_t mode), (path, flags, mode),         \
	      AT_FDCWD)                                                                            \
	OPENS(openat##bits, (int at, const char *path, int flags, mode_t mode),                    \
	      (at, path, flags, mode), at)                                                         \
	OPENS(__open##bits##_2, (const char *path, int flags), (path, flags), AT_FDCWD)            \
	OPENS(__openat##bits##_2, (int at, const char *path, int flags), (at, path, flags), at)    \
	STREAMS(fopen##bits, (const char *path, const char *mode), (path, mode), finish_stream)    \
	STREAMS(freopen##bits, (const char *path, const char *mode, FILE *file),                   \
		(path, mode, file), finish_reopen)                                                 \
	QUERIES(int, stat##bits, (const char *path, void *status), (path, status))                 \
	QUERIES(int, lstat##bits, (const char *path, void *status), (path, status))                \
	QUERIES(int, fstatat##bits, (int at, const char *path, void *status, int flags),           \
		(at, path, status, flags))                                                         \
	QUERIES(int, __xstat##bits, (int version, const char *path, void *status),                 \
		(version, path, status))                                                           \
	QUERIES(int, __lxstat##bits, (int version, const char *path, void *status),                \
		(version, path, status))                                                           \
	QUERIES(int, __fxstatat##bits,                                                             \
		(int version, int at, const char *path, void *status, int flags),                  \
		(version, at, path, status, flags))                                                \
	QUERIES(int, statfs##bits, (const char *path, void *status), (path, status))               \
	QUERIES(int, statvfs##bits, (const char *path, void *status), (path, status))              \
	QUERIES(int, scandir##bits, (const char *path, void *list, void *filter, void *order),     \
		(path, list, filter, order))                                                       \
	QUERIES(int, scandirat##bits,                                                              \
		(int at, const char *path, void *list, void *filter, void *order),                 \
		(at, path, list, filter, order))

WITH_SUFFIX()
WITH_SUFFIX(64)

QUERIES(int, statx, (int at, const char *path, int flags, unsigned int mask, void *status),
	(at, path, flags, mask, status))
QUERIES(int, chdir, (const char *path), (path))
REDIRECT(DIR *, opendir, (const char *path), (path), NULL, false, result, )

CHECKS(access, (const char *path, int mode), (path, mode))
CHECKS(eaccess, (const char *path, int mode), (path, mode))
CHECKS(euidaccess, (const char *path, int mode), (path, mode))
CHECKS(faccessat, (int at, const char *path, int mode, int flags), (at, path, mode, flags))

QUERIES(ssize_t, readlink, (const char *path, char *text, size_t size), (path, text, size))
QUERIES(ssize_t, readlinkat, (int at, const char *path, char *text, size_t size),
	(at, path, text, size))
QUERIES(ssize_t, __readlink_chk, (const char *path, char *text, size_t size, size_t room),
	(path, text, size, room))
QUERIES(ssize_t, __readlinkat_chk, (int at, const char *path, char *text, size_t size, size_t room),
	(at, path, text, size, room))

RESOLVES(realpath, (const char *path, char *resolved), (path, resolved))
RESOLVES(__realpath_chk, (const char *path, char *resolved, size_t room), (path, resolved, room))
RESOLVES(canonicalize_file_name, (const char *path), (path))

/* For ls -l. */
QUERIES(ssize_t, getxattr, (const char *path, const char *name, void *value, size_t size),
	(path, name, value, size))
QUERIES(ssize_t, lgetxattr, (const char *path, const char *name, void *value, size_t size),
	(path, name, value, size))
QUERIES(ssize_t, listxattr, (const char *path, char *list, size_t size), (path, list, size))
QUERIES(ssize_t, llistxattr, (const char *path, char *list, size_t size), (path, list, size))

/* GLOB_ALTDIRFUNC makes glob read directories through our hooks, and keep the program's paths. */
#define GLOBS(bits)                                                                                \
	INTERPOSE(int, glob##bits,                                                                 \
		  (const char *pattern, int flags, void *on_error, glob##bits##_t *found))         \
	{                                                                                          \
		int result;                                                                        \
                                                                                                   \
		if (!needs_redirect(pattern) || (flags & GLOB_ALTDIRFUNC))                         \
			return NEXT(glob##bits)(pattern, flags, on_error, found);                  \
		found->gl_opendir = (void *)shim_opendir;                                          \
		found->gl_readdir = (void *)readdir##bits;                                         \
		found->gl_closedir = (void *)closedir;                                             \
		found->gl_stat = (void *)shim_stat##bits;                                          \
		found->gl_lstat = (void *)shim_lstat##bits;                                        \
		result = NEXT(glob##bits)(pattern, flags | GLOB_ALTDIRFUNC, on_error, found);      \
		found->gl_flags &= ~GLOB_ALTDIRFUNC;                                               \
		return result;                                                                     \
	}

GLOBS()
GLOBS(64)

/* NOLINTEND(bugprone-macro-parentheses) */
