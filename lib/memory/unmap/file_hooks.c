/* SPDX-License-Identifier: BSD-3-Clause */
/* The hooks on the calls that take pages out of a file, and so out of all its mappings. */
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/raw_syscall.h"
#include "memory/faults.h"
#include "memory/unmap/hooks_private.h"
#include "memory/unmap/vma.h"

/* `gone` counts pages of the file that `file` maps. Each mapping of that file loses them. */
static void report_lost_in_mappings(const struct vma *file, struct pages gone, const char *why)
{
	struct vma vma = {0};
	struct vma_reader reader;

	if (pages_are_empty(gone) || vma_open(&reader) != 0)
		return;
	while (vma_next(&reader, vma.pages.end, &vma)) {
		uint64_t first = vma.offset >> PAGE_BITS;
		struct pages mapped = {first, first + vma.pages.end - vma.pages.first};
		struct pages part = pages_intersect(gone, mapped);
		uint64_t shift = vma.pages.first - first;

		if (vma.inode != file->inode || vma.major != file->major ||
		    vma.minor != file->minor)
			continue;
		if (!pages_are_empty(part))
			report_lost((struct pages){part.first + shift, part.end + shift}, why);
	}
	vma_close(&reader);
}

static void report_lost_in_file(const struct stat *file, struct pages gone, const char *why)
{
	/* In the kernel's dev_t, bits 8 to 19 are the major number, and the rest the minor. */
	struct vma mapping = {
		.inode = file->st_ino,
		.major = (file->st_dev >> 8) & 0xfff,
		.minor = (file->st_dev & 0xff) | ((file->st_dev >> 12) & 0xfff00),
	};

	report_lost_in_mappings(&mapping, gone, why);
}

void hooks_after_madv_remove(struct pages pages)
{
	struct vma vma;

	while (!pages_are_empty(pages) && vma_find(pages.first, &vma) == 0) {
		struct pages part = pages_intersect(pages, vma.pages);
		uint64_t shift = (vma.offset >> PAGE_BITS) - vma.pages.first;

		report_lost_in_mappings(&vma, (struct pages){part.first + shift, part.end + shift},
					FAULT_STALE);
		pages.first = part.end;
	}
}

/* Fills in `file` for the first argument of a truncate or an ftruncate. */
static long stat_truncated(long number, long path_or_descriptor, struct stat *file)
{
	if (number == SYS_truncate)
		return raw_syscall(SYS_newfstatat, AT_FDCWD, path_or_descriptor, (long)file);
	return raw_syscall(SYS_fstat, path_or_descriptor, (long)file);
}

/* Makes a truncate or an ftruncate. */
static long call_truncating(long number, const long args[6])
{
	struct stat file = {0};
	bool is_known = tracker_overlaps(ALL_PAGES) && stat_truncated(number, args[0], &file) == 0;
	long result = raw_syscall6(number, args);

	if (is_known && result == 0)
		report_lost_in_file(
			&file, (struct pages){page_round_up(args[1]), page_round_up(file.st_size)},
			FAULT_TRUNCATED);
	return result;
}

long syscall_hook_truncate(const long args[6])
{
	return call_truncating(SYS_truncate, args);
}

long syscall_hook_ftruncate(const long args[6])
{
	return call_truncating(SYS_ftruncate, args);
}

void hooks_after_fallocate(int descriptor, int mode, uint64_t offset, uint64_t length)
{
	/* A page that is only partly cleared stays. */
	struct pages gone = {page_round_up(offset), (offset + length) >> PAGE_BITS};
	struct stat file = {0};

	if (mode & (FALLOC_FL_COLLAPSE_RANGE | FALLOC_FL_INSERT_RANGE))
		gone.end = UINT64_MAX; /* all later pages shift */
	else if (!(mode & (FALLOC_FL_PUNCH_HOLE | FALLOC_FL_ZERO_RANGE)))
		return;
	if (tracker_overlaps(ALL_PAGES) && raw_syscall(SYS_fstat, descriptor, (long)&file) == 0)
		report_lost_in_file(&file, gone, FAULT_STALE);
}

long syscall_hook_fallocate(const long args[6])
{
	long result = raw_syscall6(SYS_fallocate, args);

	if (result == 0)
		hooks_after_fallocate(args[0], args[1], args[2], args[3]);
	return result;
}

bool hooks_before_o_trunc(int at, const char *path)
{
	struct stat file = {0};

	return tracker_overlaps(ALL_PAGES) &&
	       raw_syscall(SYS_newfstatat, at, (long)path, (long)&file) == 0 && file.st_size != 0;
}

void hooks_after_o_trunc(int descriptor)
{
	struct stat file = {0};

	if (raw_syscall(SYS_fstat, descriptor, (long)&file) == 0)
		report_lost_in_file(&file, ALL_PAGES, FAULT_TRUNCATED);
}
