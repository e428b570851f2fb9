/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads /proc/thread-self/maps: by the PROCMAP_QUERY ioctl where there is one, or else as text. */
#include "memory/unmap/vma.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "base/procfs.h"
#include "base/raw_syscall.h"

/* Linux's PROCMAP_QUERY, which Debian 12's headers lack. */
struct vma_query {
	uint64_t size, flags, addr;
	uint64_t start, end, vma_flags, page_size, offset, inode;
	uint32_t major, minor, name_size, build_id_size;
	uint64_t name_addr, build_id_addr;
};

#define VMA_QUERY _IOWR('f', 17, struct vma_query)

enum {
	QUERY_READABLE = 0x1,
	QUERY_WRITABLE = 0x2,
	QUERY_SHARED = 0x8,
	QUERY_COVERING_OR_NEXT = 0x10,
};

int vma_open(struct vma_reader *reader)
{
	/* self/maps won't do: it is empty once the main thread has ended. */
	int descriptor = procfs_open("thread-self/maps");

	if (descriptor < 0)
		return descriptor;
	reader->descriptor = descriptor;
	reader->reads_text = false;
	reader->position = 0;
	reader->length = 0;
	return 0;
}

void vma_close(struct vma_reader *reader)
{
	raw_syscall(SYS_close, reader->descriptor);
}

/* Returns 0 at the end of the file. */
static char read_char(struct vma_reader *reader)
{
	if (reader->position == reader->length) {
		long length = raw_syscall(SYS_read, reader->descriptor, (long)reader->text,
					  sizeof(reader->text));

		if (length <= 0)
			return 0;
		reader->position = 0;
		reader->length = length;
	}
	/* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.UndefReturn): read fills `text`. */
	return reader->text[reader->position++];
}

/* Consumes the character after the number too. */
static uint64_t read_number(struct vma_reader *reader, unsigned int base)
{
	uint64_t number = 0;

	for (;;) {
		char c = read_char(reader);

		if (c >= '0' && c <= '9')
			number = number * base + c - '0';
		else if (c >= 'a' && c <= 'f')
			number = number * base + c - 'a' + 10;
		else
			return number;
	}
}

/* A line is "START-END rwxp OFFSET MAJOR:MINOR INODE NAME". */
static bool read_line(struct vma_reader *reader, struct vma *vma)
{
	vma->pages.first = read_number(reader, 16) >> PAGE_BITS;
	vma->pages.end = read_number(reader, 16) >> PAGE_BITS;
	vma->is_readable = read_char(reader) == 'r';
	vma->is_writable = read_char(reader) == 'w';
	read_char(reader);
	vma->is_shared = read_char(reader) == 's';
	read_char(reader);
	vma->offset = read_number(reader, 16);
	vma->major = read_number(reader, 16);
	vma->minor = read_number(reader, 16);
	vma->inode = read_number(reader, 10);
	for (char c = read_char(reader); c != 0; c = read_char(reader))
		if (c == '\n')
			return true;
	return false;
}

static long query_vma(const struct vma_reader *reader, uint64_t page, struct vma *vma)
{
	struct vma_query answer = {
		.size = sizeof(answer),
		.flags = QUERY_COVERING_OR_NEXT,
		.addr = page << PAGE_BITS,
	};
	long result = raw_syscall(SYS_ioctl, reader->descriptor, VMA_QUERY, (long)&answer);

	*vma = (struct vma){
		.pages = {answer.start >> PAGE_BITS, answer.end >> PAGE_BITS},
		.is_readable = answer.vma_flags & QUERY_READABLE,
		.is_writable = answer.vma_flags & QUERY_WRITABLE,
		.is_shared = answer.vma_flags & QUERY_SHARED,
		.offset = answer.offset,
		.inode = answer.inode,
		.major = answer.major,
		.minor = answer.minor,
	};
	return result;
}

bool vma_next(struct vma_reader *reader, uint64_t page, struct vma *vma)
{
	if (!reader->reads_text) {
		long result = query_vma(reader, page, vma);

		if (result == 0 || result == -ENOENT)
			return result == 0;
		reader->reads_text = true;
	}
	while (read_line(reader, vma))
		if (vma->pages.end > page)
			return true;
	return false;
}

int vma_find(uint64_t page, struct vma *vma)
{
	struct vma_reader reader;
	int error = vma_open(&reader);

	if (error != 0)
		return error;
	if (!vma_next(&reader, page, vma) || vma->pages.first > page)
		error = -ENXIO;
	vma_close(&reader);
	return error;
}
