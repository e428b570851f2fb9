/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Which pages each system call takes away. A new mapping counts too, so pages that went unseen are
 * lost once something else is there. The hooks keep all registers but those that `syscall` changes,
 * so this file and those that it calls are built without vector instructions.
 */
#include "memory/unmap/hooks.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "base/raw_syscall.h"
#include "memory/faults.h"
#include "memory/unmap/tracker.h"
#include "memory/unmap/vma.h"

/* Linux 6.13's. */
#define ADVICE_GUARD_INSTALL 102

#define NO_PAGES ((struct pages){0})
#define ALL_PAGES ((struct pages){0, UINT64_MAX})

static atomic_bool has_new_code = true;
static _Atomic uint64_t heap_end;

bool hooks_take_new_code(void)
{
	if (!has_new_code)
		return false;
	has_new_code = false;
	heap_end = raw_syscall(SYS_brk, 0);
	return true;
}

static uint64_t pages_up_to(uint64_t addr)
{
	return (addr >> PAGE_BITS) + (addr % PAGE_BYTES != 0);
}

/* For a call that takes `pages` away if it succeeds. */
static long call_unmapping(long number, const long args[6], struct pages pages)
{
	struct unmap unmap;
	long result;

	tracker_begin_unmap(&unmap, pages);
	result = raw_syscall6(number, args);
	tracker_end_unmap(&unmap, result >= 0 ? pages : NO_PAGES, FAULT_STALE);
	return result;
}

/* For a call that returns the address of `length` new bytes, and may put them over `replaced`. */
static long call_mapping(long number, const long args[6], struct pages replaced, uint64_t length)
{
	struct unmap unmap;
	long result;

	tracker_begin_unmap(&unmap, replaced);
	result = raw_syscall6(number, args);
	tracker_end_unmap(&unmap, result >= 0 ? pages_of(result, length) : NO_PAGES, FAULT_STALE);
	return result;
}

/* For pages that have gone already. */
static void invalidate(struct pages pages, const char *fault)
{
	struct unmap unmap;

	tracker_begin_unmap(&unmap, NO_PAGES);
	tracker_end_unmap(&unmap, pages, fault);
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
	bool replaces = (args[3] & (MAP_FIXED | MAP_FIXED_NOREPLACE)) == MAP_FIXED;

	if ((args[2] & PROT_EXEC) && !(args[3] & MAP_ANONYMOUS))
		has_new_code = true;
	return call_mapping(SYS_mmap, args, replaces ? pages_of(args[0], args[1]) : NO_PAGES,
			    args[1]);
}

/* An mremap that can't move. The pages between its two lengths go, or are new. */
static long resize(const long args[6])
{
	uint64_t old_end = pages_up_to(args[0] + args[1]);
	uint64_t new_end = pages_up_to(args[0] + args[2]);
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
	struct pages old = pages_of(args[0], args[1]);
	bool must_move = args[3] & (MREMAP_FIXED | MREMAP_DONTUNMAP);
	struct unmap source, target;
	long result;

	if (!must_move && (!(args[3] & MREMAP_MAYMOVE) || args[2] <= args[1]))
		return resize(args);
	/* A realloc that stays in place must not disturb the traffic in what it keeps. */
	if (!must_move && tracker_overlaps(old)) {
		result = resize((const long[6]){args[0], args[1], args[2]});
		if (result != -ENOMEM)
			return result;
	}

	tracker_begin_unmap(&source, old);
	tracker_begin_unmap(&target,
			    args[3] & MREMAP_FIXED ? pages_of(args[4], args[2]) : NO_PAGES);
	result = raw_syscall6(SYS_mremap, args);
	if (result == args[0])
		old.first = old.end;
	tracker_end_unmap(&source, result >= 0 ? old : NO_PAGES, FAULT_STALE);
	tracker_end_unmap(&target,
			  result >= 0 && result != args[0] ? pages_of(result, args[2]) : NO_PAGES,
			  FAULT_STALE);
	return result;
}

/* It returns the heap's end, also when it fails. */
static long hook_brk(const long args[6])
{
	uint64_t old_end = pages_up_to(heap_end);
	struct unmap unmap;
	long result;

	tracker_begin_unmap(&unmap, args[0] != 0 ? (struct pages){pages_up_to(args[0]), old_end}
						 : NO_PAGES);
	result = raw_syscall6(SYS_brk, args);
	heap_end = result;
	tracker_end_unmap(&unmap, (struct pages){pages_up_to(result), old_end}, FAULT_STALE);
	return result;
}

/* Those pages of the file that `file` maps have gone, from every mapping that has them. */
static void invalidate_mapped_file(const struct vma *file, struct pages gone, const char *fault)
{
	struct vma vma = {0};
	struct vma_reader reader;

	if (pages_are_empty(gone) || vma_open(&reader) != 0)
		return;
	while (vma_next(&reader, vma.pages.end, &vma)) {
		uint64_t first = vma.offset >> PAGE_BITS;
		struct pages part = pages_in_both(
			gone, (struct pages){first, first + vma.pages.end - vma.pages.first});

		if (vma.inode == file->inode && vma.major == file->major &&
		    vma.minor == file->minor && !pages_are_empty(part))
			invalidate((struct pages){part.first - first + vma.pages.first,
						  part.end - first + vma.pages.first},
				   fault);
	}
	vma_close(&reader);
}

static void invalidate_file(const struct stat *file, struct pages gone, const char *fault)
{
	/* The kernel's dev_t has the major number in bits 8 to 19, and the minor around it. */
	struct vma mapping = {
		.inode = file->st_ino,
		.major = file->st_dev >> 8 & 0xfff,
		.minor = (file->st_dev & 0xff) | (file->st_dev >> 12 & 0xfff00),
	};

	invalidate_mapped_file(&mapping, gone, fault);
}

/* MADV_REMOVE punches a hole in the file, which other mappings may have too. */
static void invalidate_other_mappings(struct pages pages)
{
	struct vma vma;

	while (!pages_are_empty(pages) && vma_find(pages.first, &vma) == 0) {
		struct pages part = pages_in_both(pages, vma.pages);
		uint64_t shift = (vma.offset >> PAGE_BITS) - vma.pages.first;

		invalidate_mapped_file(&vma, (struct pages){part.first + shift, part.end + shift},
				       FAULT_STALE);
		pages.first = part.end;
	}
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

/* Whether the advice discards registered pages. */
static bool discards(int advice, struct pages pages)
{
	if (advice == MADV_REMOVE || advice == MADV_FREE || advice == ADVICE_GUARD_INSTALL)
		return true;
	/* A shared mapping gets the same pages back. */
	return (advice == MADV_DONTNEED || advice == MADV_DONTNEED_LOCKED) &&
	       tracker_overlaps(pages) && !is_all_shared(pages);
}

static long hook_madvise(const long args[6])
{
	struct pages pages = pages_of(args[0], args[1]);
	struct unmap unmap;
	long result;

	if (!discards(args[2], pages))
		return raw_syscall6(SYS_madvise, args);
	tracker_begin_unmap(&unmap, pages);
	result = raw_syscall6(SYS_madvise, args);
	/* ENOMEM tells of a hole. The advice was followed around it. */
	tracker_end_unmap(&unmap, result == 0 || result == -ENOMEM ? pages : NO_PAGES, FAULT_STALE);
	if (args[2] == MADV_REMOVE && result == 0 && tracker_overlaps(ALL_PAGES))
		invalidate_other_mappings(pages);
	return result;
}

/* Linux lets a process discard only its own memory this way. It returns how many bytes it did. */
static long hook_process_madvise(const long args[6])
{
	const struct iovec *range = (const struct iovec *)args[1];
	long result = raw_syscall6(SYS_process_madvise, args);

	for (long left = result; left > 0; left -= range->iov_len, range++) {
		struct pages pages = pages_of((uintptr_t)range->iov_base, range->iov_len);

		if (discards(args[3], pages))
			invalidate(pages, FAULT_STALE);
	}
	return result;
}

static long hook_shmat(const long args[6])
{
	struct shmid_ds segment = {0};

	if (!tracker_overlaps(ALL_PAGES) ||
	    raw_syscall(SYS_shmctl, args[0], IPC_STAT, (long)&segment) != 0)
		return raw_syscall6(SYS_shmat, args);
	return call_mapping(SYS_shmat, args,
			    args[2] & SHM_REMAP ? pages_of(args[1] & -PAGE_BYTES, segment.shm_segsz)
						: NO_PAGES,
			    segment.shm_segsz);
}

static long hook_shmdt(const long args[6])
{
	struct pages pages = pages_of(args[0], 0);
	struct vma_reader reader;
	uint64_t segment = 0;
	struct vma vma;

	if (!tracker_overlaps((struct pages){pages.first, UINT64_MAX}) || vma_open(&reader) != 0)
		return raw_syscall6(SYS_shmdt, args);
	/* mprotect may have split the segment's mapping. */
	while (vma_next(&reader, pages.end, &vma) && vma.is_shared &&
	       vma.pages.first == pages.end &&
	       vma.offset == (pages.end - pages.first) << PAGE_BITS &&
	       (pages_are_empty(pages) || vma.inode == segment)) {
		segment = vma.inode;
		pages.end = vma.pages.end;
	}
	vma_close(&reader);
	return call_unmapping(SYS_shmdt, args, pages);
}

static long call_truncating(long number, long stat_number, const long args[6])
{
	struct stat file = {0};
	bool is_known =
		tracker_overlaps(ALL_PAGES) && raw_syscall(stat_number, args[0], (long)&file) == 0;
	long result = raw_syscall6(number, args);

	if (is_known && result == 0)
		invalidate_file(&file,
				(struct pages){pages_up_to(args[1]), pages_up_to(file.st_size)},
				FAULT_TRUNCATED);
	return result;
}

static long hook_truncate(const long args[6])
{
	return call_truncating(SYS_truncate, SYS_stat, args);
}

static long hook_ftruncate(const long args[6])
{
	return call_truncating(SYS_ftruncate, SYS_fstat, args);
}

void hooks_note_fallocate(int descriptor, int mode, uint64_t offset, uint64_t length)
{
	struct pages gone = {pages_up_to(offset), (offset + length) >> PAGE_BITS};
	bool shifts = mode & (FALLOC_FL_COLLAPSE_RANGE | FALLOC_FL_INSERT_RANGE);
	struct stat file = {0};

	if (shifts)
		gone.end = UINT64_MAX;
	if ((shifts || (mode & (FALLOC_FL_PUNCH_HOLE | FALLOC_FL_ZERO_RANGE))) &&
	    tracker_overlaps(ALL_PAGES) && raw_syscall(SYS_fstat, descriptor, (long)&file) == 0)
		invalidate_file(&file, gone, FAULT_STALE);
}

static long hook_fallocate(const long args[6])
{
	long result = raw_syscall6(SYS_fallocate, args);

	if (result == 0)
		hooks_note_fallocate(args[0], args[1], args[2], args[3]);
	return result;
}

bool hooks_may_lose_pages(int at, const char *path)
{
	struct stat file = {0};

	return tracker_overlaps(ALL_PAGES) &&
	       raw_syscall(SYS_newfstatat, at, (long)path, (long)&file) == 0 && file.st_size != 0;
}

void hooks_note_emptied(int descriptor)
{
	struct stat file = {0};

	if (raw_syscall(SYS_fstat, descriptor, (long)&file) == 0)
		invalidate_file(&file, ALL_PAGES, FAULT_TRUNCATED);
}

__attribute__((visibility("hidden"))) syscall_hook *const syscall_hooks[HOOKED_SYSCALLS_END] = {
	[SYS_brk] = hook_brk,
	[SYS_fallocate] = hook_fallocate,
	[SYS_ftruncate] = hook_ftruncate,
	[SYS_madvise] = hook_madvise,
	[SYS_mmap] = hook_mmap,
	[SYS_mremap] = hook_mremap,
	[SYS_munmap] = hook_munmap,
	[SYS_process_madvise] = hook_process_madvise,
	[SYS_remap_file_pages] = hook_remap_file_pages,
	[SYS_shmat] = hook_shmat,
	[SYS_shmdt] = hook_shmdt,
	[SYS_truncate] = hook_truncate,
};

#define TEXT_OF(number) #number
#define TEXT(number) TEXT_OF(number)

/*
 * `syscall` changes rcx and r11, so both are free. The caller may keep data in the 128 bytes below
 * its stack pointer. The call frame notes let a thread be cancelled inside fallocate.
 */
/* clang-format off */
__asm__(".pushsection .text\n"
	".globl syscall_hook_entry\n"
	".hidden syscall_hook_entry\n"
	".type syscall_hook_entry, @function\n"
	"syscall_hook_entry:\n"
	"	.cfi_startproc\n"
	"	.cfi_def_cfa %rsp, 0\n"
	"	.cfi_register %rip, %rcx\n"
	"	endbr64\n"
	"	cmp $" TEXT(HOOKED_SYSCALLS_END) ", %rax\n"
	"	jae 1f\n"
	"	lea syscall_hooks(%rip), %r11\n"
	"	mov (%r11, %rax, 8), %r11\n"
	"	test %r11, %r11\n"
	"	jz 1f\n"
	"	lea -192(%rsp), %rsp\n"
	"	.cfi_def_cfa_offset 192\n"
	"	mov %rdi, 0(%rsp)\n"
	"	mov %rsi, 8(%rsp)\n"
	"	mov %rdx, 16(%rsp)\n"
	"	mov %r10, 24(%rsp)\n"
	"	mov %r8, 32(%rsp)\n"
	"	mov %r9, 40(%rsp)\n"
	"	mov %rbp, 48(%rsp)\n"
	"	mov %rcx, 56(%rsp)\n"
	"	.cfi_offset %rbp, -144\n"
	"	.cfi_offset %rip, -136\n"
	"	mov %rsp, %rbp\n"
	"	.cfi_def_cfa_register %rbp\n"
	"	mov %rsp, %rdi\n"
	"	and $-16, %rsp\n"
	"	call *%r11\n"
	"	mov %rbp, %rsp\n"
	"	.cfi_def_cfa_register %rsp\n"
	"	mov 0(%rsp), %rdi\n"
	"	mov 8(%rsp), %rsi\n"
	"	mov 16(%rsp), %rdx\n"
	"	mov 24(%rsp), %r10\n"
	"	mov 32(%rsp), %r8\n"
	"	mov 40(%rsp), %r9\n"
	"	mov 48(%rsp), %rbp\n"
	"	mov 56(%rsp), %rcx\n"
	"	lea 192(%rsp), %rsp\n"
	"	.cfi_def_cfa_offset 0\n"
	"	.cfi_restore %rbp\n"
	"	.cfi_register %rip, %rcx\n"
	"	add $2, %rcx\n"
	"1:	jmp *%rcx\n"
	"	.cfi_endproc\n"
	".size syscall_hook_entry, . - syscall_hook_entry\n"
	".popsection");
/* clang-format on */
