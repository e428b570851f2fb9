/* SPDX-License-Identifier: BSD-3-Clause */
/* Each from_* function gets a page in one way, and each by_* function makes a call on that page. */
#include "memory_calls.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <malloc.h>
#include <stdio.h>
#include <sys/shm.h>
#include <sys/syscall.h>

#include "base/raw_syscall.h"

/* Every allocator gives such a block back to the kernel when it is freed. */
#define HUGE_BLOCK ((size_t)64 << 20)

static void *shared_pages(size_t length, int descriptor)
{
	void *pages = mmap(NULL, length, READ_WRITE,
			   MAP_SHARED | (descriptor < 0 ? MAP_ANONYMOUS : 0), descriptor, 0);

	assert_ptr_not_equal(pages, MAP_FAILED);
	return pages;
}

static uint8_t *page_within(void *block, size_t offset)
{
	return (uint8_t *)(((uintptr_t)block + offset + PAGE - 1) & -PAGE);
}

/* The page is the middle one of three. */
static void from_mmap(struct test_page *target)
{
	target->origin = map_pages(3 * PAGE);
	target->page = page_within(target->origin, PAGE);
}

static void from_shared_mmap(struct test_page *target)
{
	target->page = shared_pages(PAGE, -1);
}

static void from_file(struct test_page *target)
{
	target->descriptor = memfd_create("victim", MFD_CLOEXEC);
	assert_ok(ftruncate(target->descriptor, 3 * PAGE));
	target->page = page_within(shared_pages(3 * PAGE, target->descriptor), PAGE);
}

static void *attach_segment(void *where, int flags)
{
	int segment = shmget(IPC_PRIVATE, 2 * PAGE, 0600);
	void *pages = shmat(segment, where, flags);

	assert_ok(shmctl(segment, IPC_RMID, NULL));
	assert_ptr_not_equal(pages, MAP_FAILED);
	return pages;
}

static void from_shmat(struct test_page *target)
{
	target->origin = attach_segment(NULL, 0);
	target->page = page_within(target->origin, PAGE);
}

static void from_malloc(struct test_page *target)
{
	target->origin = malloc(HUGE_BLOCK);
	target->page = page_within(target->origin, HUGE_BLOCK / 2);
}

static void from_library(struct test_page *target)
{
	assert_non_null(target->origin = dlopen(BUFFER_PLUGIN, RTLD_NOW));
	target->page = page_within(dlsym(target->origin, "plugin_buffer"), 0);
}

static void by_munmap(struct test_page *target)
{
	assert_ok(munmap(target->page, PAGE));
}

static void by_syscall(struct test_page *target)
{
	assert_ok(syscall(SYS_munmap, target->page, 1));
}

static void by_unseen_munmap_and_mmap(struct test_page *target)
{
	assert_ok(raw_syscall(SYS_munmap, (long)target->page, PAGE));
	assert_ptr_equal(
		mmap(target->page, PAGE, READ_WRITE, ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0),
		target->page);
}

void replace_page(uint8_t *page)
{
	assert_ptr_equal(mmap(page, PAGE, READ_WRITE, ANONYMOUS | MAP_FIXED, -1, 0), page);
}

static void by_fixed_mmap(struct test_page *target)
{
	replace_page(target->page);
}

/* Uses the system call, since some sanitizers and hooks drop the last argument of mremap(). */
static void move_page(void *from, void *to, long flags)
{
	assert_ptr_equal(syscall(SYS_mremap, from, PAGE, PAGE, MREMAP_MAYMOVE | flags, to), to);
}

static void by_moving_away(struct test_page *target)
{
	move_page(target->page, map_pages(PAGE), MREMAP_FIXED);
}

static void by_moving_the_contents_away(struct test_page *target)
{
	move_page(target->page, map_pages(PAGE), MREMAP_FIXED | MREMAP_DONTUNMAP);
}

static void by_moving_over_it(struct test_page *target)
{
	move_page(map_pages(PAGE), target->page, MREMAP_FIXED);
}

/* The third page is in the way, so the mapping must move. */
static void by_growing(struct test_page *target)
{
	void *moved = mremap(target->origin, 2 * PAGE, 8 * PAGE, MREMAP_MAYMOVE);

	assert_true(moved != MAP_FAILED && moved != target->origin);
}

static void by_shrinking(struct test_page *target)
{
	assert_ptr_equal(mremap(target->origin, 3 * PAGE, PAGE, 0), target->origin);
}

static void by_dontneed(struct test_page *target)
{
	assert_ok(madvise(target->page, PAGE, MADV_DONTNEED));
}

static void by_dontneed_over_a_hole(struct test_page *target)
{
	assert_ok(munmap(target->page + PAGE, PAGE));
	assert_fails(madvise(target->page, 2 * PAGE, MADV_DONTNEED), -1, ENOMEM);
}

static void by_madv_free(struct test_page *target)
{
	assert_ok(madvise(target->page, PAGE, MADV_FREE));
}

static void by_madv_remove(struct test_page *target)
{
	assert_ok(madvise(target->page, PAGE, MADV_REMOVE));
}

static void by_shmdt(struct test_page *target)
{
	assert_ok(mprotect(target->origin, PAGE, PROT_READ));
	assert_ok(shmdt(target->origin));
}

static void by_shmat(struct test_page *target)
{
	attach_segment(target->origin, SHM_REMAP);
}

static void by_ftruncate(struct test_page *target)
{
	assert_ok(ftruncate(target->descriptor, PAGE));
	assert_ok(ftruncate(target->descriptor, 3 * PAGE));
}

static void by_punching(struct test_page *target)
{
	assert_ok(fallocate(target->descriptor, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, PAGE,
			    PAGE));
}

static void reopen_with(struct test_page *target, int (*empty)(const char *path))
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", target->descriptor);
	assert_ok(empty(path));
	assert_ok(ftruncate(target->descriptor, 3 * PAGE));
}

static int empty_with_fopen(const char *path)
{
	return fclose(fopen(path, "we"));
}

static int empty_with_openat(const char *path)
{
	return close(openat(AT_FDCWD, path, O_RDWR | O_TRUNC));
}

static int empty_with_creat(const char *path)
{
	return close(creat(path, 0600));
}

static void by_fopen(struct test_page *target)
{
	reopen_with(target, empty_with_fopen);
}

static void by_o_trunc(struct test_page *target)
{
	reopen_with(target, empty_with_openat);
}

static void by_creat(struct test_page *target)
{
	reopen_with(target, empty_with_creat);
}

static void by_madv_remove_elsewhere(struct test_page *target)
{
	uint8_t *other = shared_pages(3 * PAGE, target->descriptor);

	assert_ok(madvise(other + PAGE, PAGE, MADV_REMOVE));
}

static void by_free(struct test_page *target)
{
	free(target->origin);
}

static void by_realloc(struct test_page *target)
{
	void *smaller = realloc(target->origin, PAGE);

	assert_non_null(smaller);
	target->remainder = smaller;
}

static void by_dlclose(struct test_page *target)
{
	assert_ok(dlclose(target->origin));
}

static void *other_libc;

static void from_other_malloc(struct test_page *target)
{
	assert_non_null(other_libc = dlmopen(LM_ID_NEWLM, "libc.so.6", RTLD_NOW));
	target->origin = ((typeof(malloc) *)dlsym(other_libc, "malloc"))(HUGE_BLOCK);
	target->page = page_within(target->origin, HUGE_BLOCK / 2);
}

static void by_other_free(struct test_page *target)
{
	((typeof(free) *)dlsym(other_libc, "free"))(target->origin);
}

#define SMALL_BLOCK (16 * PAGE)

static void from_heap(struct test_page *target)
{
	/* With large pages, malloc would give the block a mapping of its own. */
	assert_int_equal(mallopt(M_MMAP_THRESHOLD, 2 * SMALL_BLOCK), 1);
	target->origin = malloc(SMALL_BLOCK);
	target->page = page_within(target->origin, SMALL_BLOCK / 2);
}

static void by_trimming(struct test_page *target)
{
	free(target->origin);
	assert_int_equal(malloc_trim(0), 1);
}

/* Nothing may call malloc between this and by_brk. */
static void from_sbrk(struct test_page *target)
{
	target->origin = sbrk(3 * PAGE);
	target->page = page_within(target->origin, PAGE);
}

static void by_brk(struct test_page *target)
{
	assert_ptr_equal(sbrk(-3 * (intptr_t)PAGE), (char *)target->origin + 3 * PAGE);
}

static void by_growing_in_place(struct test_page *target)
{
	assert_ok(munmap(target->page + PAGE, PAGE));
	assert_ptr_equal(mremap(target->origin, 2 * PAGE, 3 * PAGE, MREMAP_MAYMOVE),
			 target->origin);
}

static void by_calls_that_fail(struct test_page *target)
{
	assert_fails(munmap(target->page + 1, PAGE), -1, EINVAL);
	assert_fails(madvise(target->page, PAGE, MADV_REMOVE), -1, EINVAL);
	assert_fails(mmap(target->page, PAGE, READ_WRITE, MAP_SHARED | MAP_FIXED, -1, 0),
		     MAP_FAILED, EBADF);
	assert_fails(mmap(target->page, PAGE, READ_WRITE, ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0),
		     MAP_FAILED, EEXIST);
}

static void by_harmless_advice(struct test_page *target)
{
	assert_ok(madvise(target->page, PAGE, MADV_DONTFORK));
	assert_ok(madvise(target->page, PAGE, MADV_WILLNEED));
}

static void by_unmapping_its_neighbours(struct test_page *target)
{
	assert_ok(munmap(target->page - PAGE, PAGE));
	assert_ok(munmap(target->page + PAGE, PAGE));
}

static void by_cutting_the_file_around_it(struct test_page *target)
{
	assert_ok(fallocate(target->descriptor, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0,
			    PAGE + 1));
	assert_ok(ftruncate(target->descriptor, PAGE + 1));
}

static void unmap_and_exit(struct process parent, void *target)
{
	by_munmap(target);
	_exit(EXIT_SUCCESS);
}

static void by_a_child(struct test_page *target)
{
	assert_ok(child_wait(child_start(unmap_and_exit, target)));
}

#define CALL(make, apply) {#apply, make, apply}

const struct memory_call revoking_calls[] = {
	CALL(from_mmap, by_munmap),
	CALL(from_mmap, by_syscall),
	CALL(from_mmap, by_unseen_munmap_and_mmap),
	CALL(from_mmap, by_fixed_mmap),
	CALL(from_mmap, by_moving_away),
	CALL(from_mmap, by_moving_the_contents_away),
	CALL(from_mmap, by_moving_over_it),
	CALL(from_mmap, by_growing),
	CALL(from_mmap, by_shrinking),
	CALL(from_mmap, by_dontneed),
	CALL(from_mmap, by_dontneed_over_a_hole),
	CALL(from_mmap, by_madv_free),
	CALL(from_mmap, by_shmat),
	CALL(from_shared_mmap, by_madv_remove),
	CALL(from_shmat, by_shmdt),
	CALL(from_file, by_ftruncate),
	CALL(from_file, by_punching),
	CALL(from_file, by_fopen),
	CALL(from_file, by_o_trunc),
	CALL(from_file, by_creat),
	CALL(from_file, by_madv_remove_elsewhere),
	CALL(from_malloc, by_free),
	CALL(from_malloc, by_realloc),
	CALL(from_library, by_dlclose),
	{0},
};

const struct memory_call harmless_calls[] = {
	CALL(from_mmap, by_growing_in_place),
	CALL(from_mmap, by_calls_that_fail),
	CALL(from_mmap, by_harmless_advice),
	CALL(from_mmap, by_unmapping_its_neighbours),
	CALL(from_mmap, by_a_child),
	CALL(from_shared_mmap, by_dontneed),
	CALL(from_file, by_cutting_the_file_around_it),
	{0},
};

const struct memory_call free_in_second_libc = CALL(from_other_malloc, by_other_free);
const struct memory_call heap_trim = CALL(from_heap, by_trimming);
const struct memory_call break_lowering = CALL(from_sbrk, by_brk);
