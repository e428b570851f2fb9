/* SPDX-License-Identifier: BSD-3-Clause */
/* The C library's functions that take a path. Those built on others don't come through ours. */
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

#include "verbs/shim/sysfs/attribute.h"
#include "verbs/shim/sysfs/redirect.h"
#include "verbs/shim/interpose.h"
#include "memory/unmap/hooks.h"

static bool flags_write(int flags)
{
	return flags & (O_ACCMODE | O_CREAT | O_TRUNC);
}

static bool mode_writes(const char *mode)
{
	return mode[0] != 'r' || strchr(mode, '+') != NULL;
}

/* An attribute can also be reached by a relative path, so every open ends here. */
static int finish_open(int descriptor, int flags, bool empties)
{
	int error;

	if (descriptor >= 0 && empties)
		hooks_note_emptied(descriptor);
	if (descriptor < 0 || flags_write(flags) || (flags & (O_PATH | O_DIRECTORY)))
		return descriptor;
	if (attribute_opened(descriptor) == 0)
		return descriptor;
	error = errno;
	close(descriptor);
	errno = error;
	return -1;
}

static FILE *finish_stream(FILE *stream, bool empties)
{
	int error;

	if (stream != NULL && empties)
		hooks_note_emptied(fileno(stream));
	if (stream == NULL || attribute_opened(fileno(stream)) == 0)
		return stream;
	error = errno;
	fclose(stream);
	errno = error;
	return NULL;
}

/* The stream is the program's, so it stays open even where the attribute has no value. */
static FILE *finish_reopen(FILE *stream, bool empties)
{
	if (stream != NULL && empties)
		hooks_note_emptied(fileno(stream));
	return stream == NULL || attribute_opened(fileno(stream)) == 0 ? stream : NULL;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and lists. */

/*
 * The detour is a function of its own, so that other paths need no room for it on the stack.
 * `before` comes first, `outcome` is what the call returns for any path, and `afterwards` follows
 * only a detour.
 */
#define DETOUR(...) DETOUR_AFTER(, __VA_ARGS__)
#define DETOUR_AFTER(before, type, name, parameters, arguments, failure, writes, outcome,          \
		     afterwards)                                                                   \
	static __attribute__((noinline)) type divert_##name parameters;                            \
	INTERPOSE(type, name, parameters)                                                          \
	{                                                                                          \
		before;                                                                            \
		type result = needs_detour(path) ? divert_##name arguments : NEXT(name) arguments; \
                                                                                                   \
		return outcome;                                                                    \
	}                                                                                          \
	static type divert_##name parameters                                                       \
	{                                                                                          \
		struct detour detour;                                                              \
		type result;                                                                       \
                                                                                                   \
		if (!detour_open(&detour, path, writes))                                           \
			return failure;                                                            \
		path = detour.path;                                                                \
		result = NEXT(name) arguments;                                                     \
		afterwards;                                                                        \
		detour_close(&detour);                                                             \
		return result;                                                                     \
	}

#define LOOKS(type, name, parameters, arguments)                                                   \
	DETOUR(type, name, parameters, arguments, -1, false, result, )
#define OPENS(name, parameters, arguments, at)                                                     \
	DETOUR_AFTER(bool empties = (flags & O_TRUNC) && hooks_may_lose_pages(at, path), int,      \
		     name, parameters, arguments, -1, flags_write(flags),                          \
		     finish_open(result, flags, empties), )
#define STREAMS(name, parameters, arguments, finish)                                               \
	DETOUR_AFTER(bool empties = mode[0] == 'w' && hooks_may_lose_pages(AT_FDCWD, path),        \
		     FILE *, name, parameters, arguments, NULL, mode_writes(mode),                 \
		     finish(result, empties), )
#define CHECKS(name, parameters, arguments)                                                        \
	DETOUR(int, name, parameters, arguments, -1, mode &W_OK, result, )
#define RESOLVES(name, parameters, arguments)                                                      \
	DETOUR(char *, name, parameters, arguments, NULL, false, result,                           \
	       if (result != NULL) detour_hide(result))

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

/* A mode that the caller left out is passed on as the garbage it is, and ignored. */
#define TWINS(bits)                                                                                \
	OPENS(open##bits, (const char *path, int flags, mode_t mode), (path, flags, mode),         \
	      AT_FDCWD)                                                                            \
	OPENS(openat##bits, (int at, const char *path, int flags, mode_t mode),                    \
	      (at, path, flags, mode), at)                                                         \
	OPENS(__open##bits##_2, (const char *path, int flags), (path, flags), AT_FDCWD)            \
	OPENS(__openat##bits##_2, (int at, const char *path, int flags), (at, path, flags), at)    \
	STREAMS(fopen##bits, (const char *path, const char *mode), (path, mode), finish_stream)    \
	STREAMS(freopen##bits, (const char *path, const char *mode, FILE *file),                   \
		(path, mode, file), finish_reopen)                                                 \
	LOOKS(int, stat##bits, (const char *path, void *status), (path, status))                   \
	LOOKS(int, lstat##bits, (const char *path, void *status), (path, status))                  \
	LOOKS(int, fstatat##bits, (int at, const char *path, void *status, int flags),             \
	      (at, path, status, flags))                                                           \
	LOOKS(int, __xstat##bits, (int version, const char *path, void *status),                   \
	      (version, path, status))                                                             \
	LOOKS(int, __lxstat##bits, (int version, const char *path, void *status),                  \
	      (version, path, status))                                                             \
	LOOKS(int, __fxstatat##bits,                                                               \
	      (int version, int at, const char *path, void *status, int flags),                    \
	      (version, at, path, status, flags))                                                  \
	LOOKS(int, statfs##bits, (const char *path, void *status), (path, status))                 \
	LOOKS(int, statvfs##bits, (const char *path, void *status), (path, status))                \
	LOOKS(int, scandir##bits, (const char *path, void *list, void *filter, void *order),       \
	      (path, list, filter, order))                                                         \
	LOOKS(int, scandirat##bits,                                                                \
	      (int at, const char *path, void *list, void *filter, void *order),                   \
	      (at, path, list, filter, order))

TWINS()
TWINS(64)

LOOKS(int, statx, (int at, const char *path, int flags, unsigned int mask, void *status),
      (at, path, flags, mask, status))
LOOKS(int, chdir, (const char *path), (path))
DETOUR(DIR *, opendir, (const char *path), (path), NULL, false, result, )

CHECKS(access, (const char *path, int mode), (path, mode))
CHECKS(eaccess, (const char *path, int mode), (path, mode))
CHECKS(euidaccess, (const char *path, int mode), (path, mode))
CHECKS(faccessat, (int at, const char *path, int mode, int flags), (at, path, mode, flags))

LOOKS(ssize_t, readlink, (const char *path, char *text, size_t size), (path, text, size))
LOOKS(ssize_t, readlinkat, (int at, const char *path, char *text, size_t size),
      (at, path, text, size))
LOOKS(ssize_t, __readlink_chk, (const char *path, char *text, size_t size, size_t room),
      (path, text, size, room))
LOOKS(ssize_t, __readlinkat_chk, (int at, const char *path, char *text, size_t size, size_t room),
      (at, path, text, size, room))

RESOLVES(realpath, (const char *path, char *resolved), (path, resolved))
RESOLVES(__realpath_chk, (const char *path, char *resolved, size_t room), (path, resolved, room))
RESOLVES(canonicalize_file_name, (const char *path), (path))

/* For ls -l. */
LOOKS(ssize_t, getxattr, (const char *path, const char *name, void *value, size_t size),
      (path, name, value, size))
LOOKS(ssize_t, lgetxattr, (const char *path, const char *name, void *value, size_t size),
      (path, name, value, size))
LOOKS(ssize_t, listxattr, (const char *path, char *list, size_t size), (path, list, size))
LOOKS(ssize_t, llistxattr, (const char *path, char *list, size_t size), (path, list, size))

/* glob can be told to look through our functions, and then gives the names that it was asked. */
#define GLOBS(bits)                                                                                \
	INTERPOSE(int, glob##bits,                                                                 \
		  (const char *pattern, int flags, void *on_error, glob##bits##_t *found))         \
	{                                                                                          \
		int result;                                                                        \
                                                                                                   \
		if (!needs_detour(pattern) || (flags & GLOB_ALTDIRFUNC))                           \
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
