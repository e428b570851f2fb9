/* SPDX-License-Identifier: BSD-3-Clause */
/* Hooks on the C library's functions by which a program reads an open attribute from its start. */
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "verbs/shim/interpose.h"
#include "verbs/shim/sysfs/attribute.h"

/* An offset that means the file's own position, as in preadv2. */
#define AT_POSITION (-1)

/* False, with errno, on failure. Not inlined, so that other files need no room on the stack. */
static __attribute__((noinline)) bool renew_before_read(int descriptor, off_t offset)
{
	char text[ENTRY_TEXT_LENGTH];

	if (offset == AT_POSITION && attribute_is_open_at(descriptor))
		offset = lseek(descriptor, 0, SEEK_CUR);
	return offset != 0 || attribute_renew(descriptor, text) >= 0;
}

/*
 * Copies a fresh text, and does not read the file, which another thread may be renewing. Returns 0
 * if the descriptor is no attribute.
 */
static __attribute__((noinline)) ssize_t read_fresh(int descriptor, void *buffer, size_t size)
{
	char text[ENTRY_TEXT_LENGTH];
	int length = attribute_renew(descriptor, text);

	if (length <= 0)
		return length;
	if (size > (size_t)length)
		size = length;
	memcpy(buffer, text, size);
	return (ssize_t)size;
}

/* A stream's reads pass no hook, and it may still have the old text in its buffer. */
static void renew_stream(FILE *stream)
{
	int saved_errno = errno;
	int descriptor = fileno_unlocked(stream);

	if (!attribute_is_ruled_out(descriptor) && attribute_is_open_at(descriptor)) {
		fflush(stream);
		renew_before_read(descriptor, AT_POSITION);
	}
	errno = saved_errno;
}

/* A stream whose buffer is empty is about to read its file, maybe long after its last seek. */
static inline void renew_before_refill(FILE *stream)
{
	if (stream->_IO_read_ptr >= stream->_IO_read_end &&
	    !attribute_is_ruled_out(stream->_fileno))
		renew_before_read(stream->_fileno, AT_POSITION);
}

static int track_duplicate(int original, int copy)
{
	if (copy >= 0 && !attribute_is_ruled_out(original))
		attribute_forget(copy);
	return copy;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are lists. */

#define READS(name, parameters, arguments, offset)                                                 \
	INTERPOSE(ssize_t, name, parameters)                                                       \
	{                                                                                          \
		if (!attribute_is_ruled_out(file) && !renew_before_read(file, offset))             \
			return -1;                                                                 \
		return NEXT(name) arguments;                                                       \
	}

#define READS_AT(name, parameters, arguments, is_valid)                                            \
	INTERPOSE(ssize_t, name, parameters)                                                       \
	{                                                                                          \
		ssize_t length = 0;                                                                \
                                                                                                   \
		if (offset == 0 && !attribute_is_ruled_out(file) && is_valid)                      \
			length = read_fresh(file, buffer, size);                                   \
		return length != 0 ? length : NEXT(name) arguments;                                \
	}

#define SEEKS_STREAM(name, parameters, arguments)                                                  \
	INTERPOSE(int, name, parameters)                                                           \
	{                                                                                          \
		int result = NEXT(name) arguments;                                                 \
                                                                                                   \
		if (result == 0)                                                                   \
			renew_stream(stream);                                                      \
		return result;                                                                     \
	}

#define READS_STREAM(type, name, parameters, arguments)                                            \
	INTERPOSE(type, name, parameters)                                                          \
	{                                                                                          \
		renew_before_refill(stream);                                                       \
		return NEXT(name) arguments;                                                       \
	}

/* glibc has a separate fscanf for each C standard. */
#define SCANS(prefix)                                                                              \
	int prefix##vfscanf(FILE *stream, const char *format, va_list values);                     \
	READS_STREAM(int, prefix##vfscanf, (FILE * stream, const char *format, va_list values),    \
		     (stream, format, values))                                                     \
	INTERPOSE(int, prefix##fscanf, (FILE * stream, const char *format, ...))                   \
	{                                                                                          \
		va_list values;                                                                    \
		int count;                                                                         \
                                                                                                   \
		va_start(values, format);                                                          \
		count = shim_##prefix##vfscanf(stream, format, values);                            \
		va_end(values);                                                                    \
		return count;                                                                      \
	}

/* The headers declare these only when they fortify. */
char *__fgets_chk(char *text, size_t room, int size, FILE *stream);
size_t __fread_chk(void *items, size_t room, size_t size, size_t count, FILE *stream);
ssize_t __read_chk(int file, void *buffer, size_t size, size_t room);
ssize_t __pread_chk(int file, void *buffer, size_t size, off_t offset, size_t room);
__typeof__(__pread_chk) __pread64_chk;

/* If the caller of fcntl left `argument` out, it is garbage, which the real fcntl ignores. */
#define WITH_SUFFIX(bits)                                                                          \
	READS_AT(pread##bits, (int file, void *buffer, size_t size, off_t offset),                 \
		 (file, buffer, size, offset), true)                                               \
	READS_AT(__pread##bits##_chk,                                                              \
		 (int file, void *buffer, size_t size, off_t offset, size_t room),                 \
		 (file, buffer, size, offset, room), size <= room)                                 \
	READS(preadv##bits, (int file, const struct iovec *parts, int count, off_t offset),        \
	      (file, parts, count, offset), offset)                                                \
	SEEKS_STREAM(fseeko##bits, (FILE * stream, off_t offset, int whence),                      \
		     (stream, offset, whence))                                                     \
	SEEKS_STREAM(fsetpos##bits, (FILE * stream, const void *position), (stream, position))     \
	INTERPOSE(off_t, lseek##bits, (int file, off_t offset, int whence))                        \
	{                                                                                          \
		/* For sendfile and streams. A failure shows in the next read. */                  \
		if (offset == 0 && whence == SEEK_SET && !attribute_is_ruled_out(file))            \
			renew_before_read(file, 0);                                                \
		return NEXT(lseek##bits)(file, offset, whence);                                    \
	}                                                                                          \
	INTERPOSE(int, fcntl##bits, (int file, int command, void *argument))                       \
	{                                                                                          \
		if (command != F_DUPFD && command != F_DUPFD_CLOEXEC)                              \
			return NEXT(fcntl##bits)(file, command, argument);                         \
		return track_duplicate(file, NEXT(fcntl##bits)(file, command, argument));          \
	}                                                                                          \
	INTERPOSE(int, fstat##bits, (int file, void *status))                                      \
	{                                                                                          \
		int result = NEXT(fstat##bits)(file, status);                                      \
                                                                                                   \
		if (result == 0 && !attribute_is_ruled_out(file))                                  \
			attribute_fix_stat(file, status);                                          \
		return result;                                                                     \
	}

WITH_SUFFIX()
WITH_SUFFIX(64)

READS(read, (int file, void *buffer, size_t size), (file, buffer, size), AT_POSITION)
READS(__read_chk, (int file, void *buffer, size_t size, size_t room), (file, buffer, size, room),
      AT_POSITION)
READS(readv, (int file, const struct iovec *parts, int count), (file, parts, count), AT_POSITION)
READS(preadv2, (int file, const struct iovec *parts, int count, off_t offset, int flags),
      (file, parts, count, offset, flags), offset)
READS(preadv64v2, (int file, const struct iovec *parts, int count, off_t offset, int flags),
      (file, parts, count, offset, flags), offset)
SEEKS_STREAM(fseek, (FILE * stream, long offset, int whence), (stream, offset, whence))

READS_STREAM(char *, fgets, (char *text, int size, FILE *stream), (text, size, stream))
READS_STREAM(char *, __fgets_chk, (char *text, size_t room, int size, FILE *stream),
	     (text, room, size, stream))
READS_STREAM(size_t, fread, (void *items, size_t size, size_t count, FILE *stream),
	     (items, size, count, stream))
READS_STREAM(size_t, __fread_chk,
	     (void *items, size_t room, size_t size, size_t count, FILE *stream),
	     (items, room, size, count, stream))
READS_STREAM(ssize_t, getline, (char **line, size_t *size, FILE *stream), (line, size, stream))
READS_STREAM(ssize_t, getdelim, (char **line, size_t *size, int end, FILE *stream),
	     (line, size, end, stream))
READS_STREAM(ssize_t, __getdelim, (char **line, size_t *size, int end, FILE *stream),
	     (line, size, end, stream))
SCANS(__isoc99_)
#if __GLIBC_PREREQ(2, 38)
SCANS(__isoc23_)
#endif

/* NOLINTEND(bugprone-macro-parentheses) */

INTERPOSE(void, rewind, (FILE * stream))
{
	/* NOLINTNEXTLINE(bugprone-unsafe-functions,cert-msc24-c,cert-msc33-c): not our call */
	NEXT(rewind)(stream);
	renew_stream(stream);
}

INTERPOSE(int, dup, (int file))
{
	return track_duplicate(file, NEXT(dup)(file));
}

INTERPOSE(int, dup2, (int file, int copy))
{
	return track_duplicate(file, NEXT(dup2)(file, copy));
}

INTERPOSE(int, dup3, (int file, int copy, int flags))
{
	return track_duplicate(file, NEXT(dup3)(file, copy, flags));
}
