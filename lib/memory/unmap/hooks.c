/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The hooks on the calls that change the address space. Each works out which pages its call takes
 * away. A new mapping counts too, so pages that went unseen are lost once something else is there.
 */
#include <errno.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "base/raw_syscall.h"
#include "memory/faults.h"
#include "memory/unmap/hooks_private.h"
#include "memory/unmap/vma.h"

/* MADV_GUARD_INSTALL of Linux 6.13. */
#define ADVICE_GUARD_INSTALL 102

static atomic_bool has_new_code = true;
static _Atomic uint64_t heap_end; /* the result of the last brk */

bool hooks_test_and_clear_new_code(void)
{
	if (!has_new_code)
		return false;
	has_new_code = false;
	/* Code that is not patched yet may have moved the break. */
	heap_end = raw_syscall(SYS_brk, 0);
	return true;
}

/* Makes a call that takes `pages` away if it succeeds. */
static long call_unmapping(long number, const long args[6], struct pages pages)
{
	struct unmap unmap;
	long result;

	tracker_begin_unmap(&unmap, pages);
	result = raw_syscall6(number, args);
	tracker_end_unmap(&unmap, result >= 0 ? pages : NO_PAGES, FAULT_STALE);
	return result;
}

/* Makes a call that returns the address of `length` new bytes, and may put them over `replaced`. */
static long call_mapping(long number, const long args[6], struct pages replaced, uint64_t length)
{
	struct unmap unmap;
	long result;

	tracker_begin_unmap(&unmap, replaced);
	result = raw_syscall6(number, args);
	tracker_end_unmap(&unmap, result >= 0 ? pages_of(result, length) : NO_PAGES, FAULT_STALE);
	return result;
}

static long hook_munmap(const long args[6])
{
	return call_unmapping(SYS_munmap, args, pages_of(args[0], args[1]));
}

static long hook_remap_file_pages(const long args[6])
{
	return call_unmapping(SYS_remap_file_pages, args, pages_of(args[0], args[1]));
}

static long hook_mmap(const long args[6])
{
	const long addr = args[0], length = args[1], protection = args[2], flags = args[3];
	struct pages replaced = NO_PAGES;

	if ((flags & MAP_FIXED) && !(flags & MAP_FIXED_NOREPLACE))
		replaced = pages_of(addr, length);
	if ((protection & PROT_EXEC) && !(flags & MAP_ANONYMOUS))
		has_new_code = true;
	return call_mapping(SYS_mmap, args, replaced, length);
}

/* Makes an mremap that can't move. The pages between the old and the new end go, or are new. */
static long call_resizing(const long args[6])
{
	uint64_t old_end = page_round_up(args[0] + args[1]);
	uint64_t new_end = page_round_up(args[0] + args[2]);
	struct unmap unmap;
	long result;

	if (new_end <= old_end)
		return call_unmapping(SYS_mremap, args, (struct pages){new_end, old_end});
	tracker_begin_unmap(&unmap, NO_PAGES);
	result = raw_syscall6(SYS_mremap, args);
	tracker_end_unmap(&unmap, result >= 0 ? (struct pages){old_end, new_end} : NO_PAGES,
			  FAULT_STALE);
	return result;
}

static long hook_mremap(const long args[6])
{
	const long addr = args[0], old_length = args[1], new_length = args[2], flags = args[3];
	bool must_move = flags & (MREMAP_FIXED | MREMAP_DONTUNMAP);
	struct pages old = pages_of(addr, old_length);
	struct pages replaced = NO_PAGES;
	struct unmap source, target;
	bool has_moved;
	long result;

	if (!must_move && (!(flags & MREMAP_MAYMOVE) || new_length <= old_length))
		return call_resizing(args);
	/* A realloc that can stay in place must not disturb the traffic in the pages it keeps. */
	if (!must_move && tracker_overlaps(old)) {
		result = call_resizing((const long[6]){addr, old_length, new_length});
		if (result != -ENOMEM)
			return result;
	}

	if (flags & MREMAP_FIXED)
		replaced = pages_of(args[4], new_length);
	tracker_begin_unmap(&source, old);
	tracker_begin_unmap(&target, replaced);
	result = raw_syscall6(SYS_mremap, args);
	has_moved = result >= 0 && result != addr;
	tracker_end_unmap(&source, has_moved ? old : NO_PAGES, FAULT_STALE);
	tracker_end_unmap(&target, has_moved ? pages_of(result, new_length) : NO_PAGES,
			  FAULT_STALE);
	return result;
}

/* brk returns the heap's end, also when it fails. An argument of 0 only asks for that. */
static long hook_brk(const long args[6])
{
	uint64_t old_end = page_round_up(heap_end);
	struct pages released = NO_PAGES;
	struct unmap unmap;
	long result;

	if (args[0] != 0)
		released = (struct pages){page_round_up(args[0]), old_end};
	tracker_begin_unmap(&unmap, released);
	result = raw_syscall6(SYS_brk, args);
	heap_end = result;
	tracker_end_unmap(&unmap, (struct pages){page_round_up(result), old_end}, FAULT_STALE);
	return result;
}

static bool is_all_shared(struct pages pages)
{
	struct vma_reader reader;
	bool is_shared = true;
	struct vma vma;

	if (vma_open(&reader) != 0)
		return false;
	while (is_shared && pages.first < pages.end && vma_next(&reader, pages.first, &vma)) {
		is_shared = vma.is_shared || vma.pages.first >= pages.end;
		pages.first = vma.pages.end;
	}
	vma_close(&reader);
	return is_shared;
}

/* Whether the tracker must hear of this madvise, since it may discard registered pages. */
static bool advice_discards(int advice, struct pages pages)
{
	if (advice == MADV_REMOVE || advice == MADV_FREE || advice == ADVICE_GUARD_INSTALL)
		return true;
	if (advice != MADV_DONTNEED && advice != MADV_DONTNEED_LOCKED)
		return false;
	/* A shared mapping gets the same pages back. */
	return tracker_overlaps(pages) && !is_all_shared(pages);
}

static long hook_madvise(const long args[6])
{
	struct pages pages = pages_of(args[0], args[1]);
	const long advice = args[2];
	struct unmap unmap;
	long result;

	if (!advice_discards(advice, pages))
		return raw_syscall6(SYS_madvise, args);
	tracker_begin_unmap(&unmap, pages);
	result = raw_syscall6(SYS_madvise, args);
	/* ENOMEM reports a hole in the range. The advice was still followed around the hole. */
	tracker_end_unmap(&unmap, result == 0 || result == -ENOMEM ? pages : NO_PAGES, FAULT_STALE);
	if (advice == MADV_REMOVE && result == 0 && tracker_overlaps(ALL_PAGES))
		hooks_after_madv_remove(pages);
	return result;
}

/* process_madvise discards only the caller's own memory. It returns the bytes that it advised. */
static long hook_process_madvise(const long args[6])
{
	const struct iovec *range = (const struct iovec *)args[1];
	long result = raw_syscall6(SYS_process_madvise, args);

	for (long left = result; left > 0; left -= range->iov_len, range++) {
		struct pages pages = pages_of((uintptr_t)range->iov_base, range->iov_len);

		if (advice_discards(args[3], pages))
			report_lost(pages, FAULT_STALE);
	}
	return result;
}

static long hook_shmat(const long args[6])
{
	const long id = args[0], addr = args[1], flags = args[2];
	struct pages replaced = NO_PAGES;
	struct shmid_ds segment = {0};

	if (!tracker_overlaps(ALL_PAGES) ||
	    raw_syscall(SYS_shmctl, id, IPC_STAT, (long)&segment) != 0)
		return raw_syscall6(SYS_shmat, args);
	if (flags & SHM_REMAP)
		replaced = pages_of(addr & ~(PAGE_BYTES - 1), segment.shm_segsz);
	return call_mapping(SYS_shmat, args, replaced, segment.shm_segsz);
}

/* Whether `vma` continues the System V segment `inode`, of which `pages` have been found so far. */
static bool continues_segment(const struct vma *vma, struct pages pages, uint64_t inode)
{
	if (!vma->is_shared || vma->pages.first != pages.end)
		return false;
	if (vma->offset != (pages.end - pages.first) << PAGE_BITS)
		return false;
	return pages_are_empty(pages) || vma->inode == inode;
}

static long hook_shmdt(const long args[6])
{
	struct pages pages = pages_of(args[0], 0);
	struct vma_reader reader;
	uint64_t inode = 0;
	struct vma vma;

	if (!tracker_overlaps((struct pages){pages.first, UINT64_MAX}) || vma_open(&reader) != 0)
		return raw_syscall6(SYS_shmdt, args);
	/* shmdt has no length, and mprotect may have split the segment's mapping. */
	while (vma_next(&reader, pages.end, &vma) && continues_segment(&vma, pages, inode)) {
		inode = vma.inode;
		pages.end = vma.pages.end;
	}
	vma_close(&reader);
	return call_unmapping(SYS_shmdt, args, pages);
}

/* The table is hidden so that syscall_hook_entry can address it relative to its own code. */
__attribute__((visibility("hidden"))) syscall_hook *const syscall_hooks[HOOKED_SYSCALLS_END] = {
	[SYS_brk] = hook_brk,
	[SYS_fallocate] = syscall_hook_fallocate,
	[SYS_ftruncate] = syscall_hook_ftruncate,
	[SYS_madvise] = hook_madvise,
	[SYS_mmap] = hook_mmap,
	[SYS_mremap] = hook_mremap,
	[SYS_munmap] = hook_munmap,
	[SYS_process_madvise] = hook_process_madvise,
	[SYS_remap_file_pages] = hook_remap_file_pages,
	[SYS_shmat] = hook_shmat,
	[SYS_shmdt] = hook_shmdt,
	[SYS_truncate] = syscall_hook_truncate,
};
