/* SPDX-License-Identifier: BSD-3-Clause */
/* Registered memory that goes away, by each call that can take it, and memory that stays. */
#include <dlfcn.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "base/raw_syscall.h"
#include "fixture.h"

#define READ_WRITE (PROT_READ | PROT_WRITE)
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)
/* Every allocator gives such a block back to the kernel when it is freed. */
#define HUGE_BLOCK ((size_t)64 << 20)

/* One registered page, and what it came from. */
struct victim {
	uint8_t *page;
	void *origin;
	int descriptor;
};

/* By a system call that no hook sees, so that the test shows what the call before it did. */
static uint8_t *map_unseen(void *where, size_t length)
{
	return (uint8_t *)raw_syscall(SYS_mmap, (long)where, length, READ_WRITE,
				      ANONYMOUS | MAP_FIXED_NOREPLACE, -1);
}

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

/* The middle one of three. */
static void from_mmap(struct victim *victim)
{
	victim->origin = map_pages(3 * PAGE);
	victim->page = page_within(victim->origin, PAGE);
}

static void from_shared_mmap(struct victim *victim)
{
	victim->page = shared_pages(PAGE, -1);
}

static void from_file(struct victim *victim)
{
	victim->descriptor = memfd_create("victim", MFD_CLOEXEC);
	assert_ok(ftruncate(victim->descriptor, 3 * PAGE));
	victim->page = page_within(shared_pages(3 * PAGE, victim->descriptor), PAGE);
}

static void *attach_segment(void *where, int flags)
{
	int segment = shmget(IPC_PRIVATE, 2 * PAGE, 0600);
	void *pages = shmat(segment, where, flags);

	assert_ok(shmctl(segment, IPC_RMID, NULL));
	assert_ptr_not_equal(pages, MAP_FAILED);
	return pages;
}

static void from_shmat(struct victim *victim)
{
	victim->origin = attach_segment(NULL, 0);
	victim->page = page_within(victim->origin, PAGE);
}

static void from_malloc(struct victim *victim)
{
	victim->origin = malloc(HUGE_BLOCK);
	victim->page = page_within(victim->origin, HUGE_BLOCK / 2);
}

static void from_library(struct victim *victim)
{
	assert_non_null(victim->origin = dlopen(BUFFER_PLUGIN, RTLD_NOW));
	victim->page = page_within(dlsym(victim->origin, "plugin_buffer"), 0);
}

static void by_munmap(struct victim *victim)
{
	assert_ok(munmap(victim->page, PAGE));
}

static void by_syscall(struct victim *victim)
{
	assert_ok(syscall(SYS_munmap, victim->page, 1));
}

static void by_unseen_munmap_and_mmap(struct victim *victim)
{
	assert_ok(raw_syscall(SYS_munmap, (long)victim->page, PAGE));
	assert_ptr_equal(
		mmap(victim->page, PAGE, READ_WRITE, ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0),
		victim->page);
}

static void by_fixed_mmap(struct victim *victim)
{
	assert_ptr_equal(mmap(victim->page, PAGE, READ_WRITE, ANONYMOUS | MAP_FIXED, -1, 0),
			 victim->page);
}

/* Not by mremap(), whose last argument some sanitizers and hooks drop. */
static void move_page(void *from, void *to, long flags)
{
	assert_ptr_equal(syscall(SYS_mremap, from, PAGE, PAGE, MREMAP_MAYMOVE | flags, to), to);
}

static void by_moving_away(struct victim *victim)
{
	move_page(victim->page, map_pages(PAGE), MREMAP_FIXED);
}

static void by_moving_the_contents_away(struct victim *victim)
{
	move_page(victim->page, map_pages(PAGE), MREMAP_FIXED | MREMAP_DONTUNMAP);
}

static void by_moving_over_it(struct victim *victim)
{
	move_page(map_pages(PAGE), victim->page, MREMAP_FIXED);
}

/* The third page is in the way. */
static void by_growing(struct victim *victim)
{
	void *moved = mremap(victim->origin, 2 * PAGE, 8 * PAGE, MREMAP_MAYMOVE);

	assert_true(moved != MAP_FAILED && moved != victim->origin);
}

static void by_shrinking(struct victim *victim)
{
	assert_ptr_equal(mremap(victim->origin, 3 * PAGE, PAGE, 0), victim->origin);
}

static void by_dontneed(struct victim *victim)
{
	assert_ok(madvise(victim->page, PAGE, MADV_DONTNEED));
}

static void by_dontneed_over_a_hole(struct victim *victim)
{
	assert_ok(munmap(victim->page + PAGE, PAGE));
	assert_fails(madvise(victim->page, 2 * PAGE, MADV_DONTNEED), -1, ENOMEM);
}

static void by_madv_free(struct victim *victim)
{
	assert_ok(madvise(victim->page, PAGE, MADV_FREE));
}

static void by_madv_remove(struct victim *victim)
{
	assert_ok(madvise(victim->page, PAGE, MADV_REMOVE));
}

static void by_shmdt(struct victim *victim)
{
	assert_ok(mprotect(victim->origin, PAGE, PROT_READ));
	assert_ok(shmdt(victim->origin));
}

static void by_shmat(struct victim *victim)
{
	attach_segment(victim->origin, SHM_REMAP);
}

static void by_ftruncate(struct victim *victim)
{
	assert_ok(ftruncate(victim->descriptor, PAGE));
	assert_ok(ftruncate(victim->descriptor, 3 * PAGE));
}

static void by_punching(struct victim *victim)
{
	assert_ok(fallocate(victim->descriptor, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, PAGE,
			    PAGE));
}

static void reopen_with(struct victim *victim, int (*empty)(const char *path))
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", victim->descriptor);
	assert_ok(empty(path));
	assert_ok(ftruncate(victim->descriptor, 3 * PAGE));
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

static void by_fopen(struct victim *victim)
{
	reopen_with(victim, empty_with_fopen);
}

static void by_o_trunc(struct victim *victim)
{
	reopen_with(victim, empty_with_openat);
}

static void by_creat(struct victim *victim)
{
	reopen_with(victim, empty_with_creat);
}

static void by_madv_remove_elsewhere(struct victim *victim)
{
	uint8_t *other = shared_pages(3 * PAGE, victim->descriptor);

	assert_ok(madvise(other + PAGE, PAGE, MADV_REMOVE));
}

static void by_free(struct victim *victim)
{
	free(victim->origin);
}

static void by_realloc(struct victim *victim)
{
	void *smaller = realloc(victim->origin, PAGE);

	assert_non_null(smaller);
	victim->origin = smaller;
}

static void by_dlclose(struct victim *victim)
{
	assert_ok(dlclose(victim->origin));
}

struct form {
	const char *name;
	void (*make)(struct victim *victim);
	void (*take)(struct victim *victim);
};

#define FORM(make, take) {#take, make, take}

/* From the start of a's buffer, on a new connection. */
static enum ibv_wc_status access_remote(struct pair *pair, enum ibv_wr_opcode opcode,
					const struct ibv_mr *mr, const void *addr, uint32_t length)
{
	pair_reconnect(pair, IBV_QPT_RC);
	pair->a.peer.key = mr->rkey;
	pair->a.peer.addr = (uintptr_t)addr;
	post(&pair->a, opcode, 0, length);
	return next_completion(pair->a.send_cq).status;
}

static void assert_usable(struct pair *pair, const struct ibv_mr *mr, uint8_t *page)
{
	memset(page, 0, PAGE);
	assert_int_equal(access_remote(pair, IBV_WR_RDMA_WRITE, mr, page, PAGE), IBV_WC_SUCCESS);
	assert_true(has_pattern(page, pair->a.seed, 0, PAGE));
}

static void assert_refused(struct pair *pair, const struct ibv_mr *mr, uint8_t *page)
{
	static const enum ibv_wr_opcode opcodes[] = {IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ,
						     IBV_WR_ATOMIC_FETCH_AND_ADD};

	FOR_EACH (opcode, opcodes)
		assert_int_equal(access_remote(pair, *opcode, mr, page, 8), IBV_WC_REM_ACCESS_ERR);
}

/* An allocator may keep the addresses, and a sanitizer forbids its user to look there. */
__attribute__((no_sanitize("address", "thread"))) static bool holds_only(volatile uint8_t *page,
									 uint8_t byte)
{
	for (size_t i = 0; i < PAGE; i++)
		if (page[i] != byte)
			return false;
	return true;
}

static void check_form(struct pair *pair, const struct form *form)
{
	struct victim victim = {.descriptor = -1};
	struct ibv_mr *mr;
	bool is_new;

	runner_case("%s", form->name);
	form->make(&victim);
	assert_non_null(mr = ibv_reg_mr(pair->b.pd, victim.page, PAGE, ALL_ACCESS));
	assert_usable(pair, mr, victim.page);
	memset(victim.page, 0, PAGE);

	form->take(&victim);
	is_new = map_unseen(victim.page, PAGE) == victim.page;
	assert_refused(pair, mr, victim.page);
	assert_true(holds_only(victim.page, 0));
	assert_ok(ibv_dereg_mr(mr));
	if (is_new)
		raw_syscall(SYS_munmap, (long)victim.page, PAGE);
	close(victim.descriptor);
	if (form->take == by_realloc)
		free(victim.origin);
}

static void old_key_never_reaches_what_is_there_next(void **state)
{
	static const struct form forms[] = {
		FORM(from_mmap, by_munmap),
		FORM(from_mmap, by_syscall),
		FORM(from_mmap, by_unseen_munmap_and_mmap),
		FORM(from_mmap, by_fixed_mmap),
		FORM(from_mmap, by_moving_away),
		FORM(from_mmap, by_moving_the_contents_away),
		FORM(from_mmap, by_moving_over_it),
		FORM(from_mmap, by_growing),
		FORM(from_mmap, by_shrinking),
		FORM(from_mmap, by_dontneed),
		FORM(from_mmap, by_dontneed_over_a_hole),
		FORM(from_mmap, by_madv_free),
		FORM(from_mmap, by_shmat),
		FORM(from_shared_mmap, by_madv_remove),
		FORM(from_shmat, by_shmdt),
		FORM(from_file, by_ftruncate),
		FORM(from_file, by_punching),
		FORM(from_file, by_fopen),
		FORM(from_file, by_o_trunc),
		FORM(from_file, by_creat),
		FORM(from_file, by_madv_remove_elsewhere),
		FORM(from_malloc, by_free),
		FORM(from_malloc, by_realloc),
		FORM(from_library, by_dlclose),
	};

	FOR_EACH (form, forms)
		check_form(*state, form);
}

static void *other_libc;

static void from_other_malloc(struct victim *victim)
{
	victim->origin = ((typeof(malloc) *)dlsym(other_libc, "malloc"))(HUGE_BLOCK);
	victim->page = page_within(victim->origin, HUGE_BLOCK / 2);
}

static void by_other_free(struct victim *victim)
{
	((typeof(free) *)dlsym(other_libc, "free"))(victim->origin);
}

static void plugin_has_a_c_library_of_its_own(void **state)
{
	assert_non_null(other_libc = dlmopen(LM_ID_NEWLM, "libc.so.6", RTLD_NOW));
	check_form(*state, &(struct form)FORM(from_other_malloc, by_other_free));
}

#define SMALL_BLOCK ((size_t)64 << 10)

static void from_heap(struct victim *victim)
{
	victim->origin = malloc(SMALL_BLOCK);
	victim->page = page_within(victim->origin, SMALL_BLOCK / 2);
}

static void by_trimming(struct victim *victim)
{
	free(victim->origin);
	assert_int_equal(malloc_trim(0), 1);
}

/* Nothing may call malloc until it is taken. */
static void from_sbrk(struct victim *victim)
{
	victim->origin = sbrk(3 * PAGE);
	victim->page = page_within(victim->origin, PAGE);
}

static void by_brk(struct victim *victim)
{
	assert_ptr_equal(sbrk(-3 * (intptr_t)PAGE), (char *)victim->origin + 3 * PAGE);
}

static void glibc_trims_its_heap(void **state)
{
	if (dlsym(RTLD_DEFAULT, "free") != dlsym(RTLD_DEFAULT, "__libc_free"))
		skip_because("the program has another allocator");
	check_form(*state, &(struct form)FORM(from_heap, by_trimming));
	check_form(*state, &(struct form)FORM(from_sbrk, by_brk));
}

static void stale_buffer_fails_a_send_and_a_receive(void **state)
{
	struct pair *pair = *state;
	uint8_t *page = map_pages(PAGE);
	struct ibv_mr *mr = ibv_reg_mr(pair->b.pd, page, PAGE, ALL_ACCESS);
	struct ibv_sge sge = {(uintptr_t)page, 8, mr->lkey};
	struct ibv_send_wr send = wr_of(&pair->b, IBV_WR_SEND, &sge);
	struct ibv_recv_wr receive = {.sg_list = &sge, .num_sge = 1}, *bad;

	assert_ok(ibv_post_recv(pair->b.qp, &receive, &bad));
	by_fixed_mmap(&(struct victim){.page = page});
	post(&pair->a, IBV_WR_SEND, 0, 8);
	assert_completes(pair->b.recv_cq, IBV_WC_LOC_PROT_ERR);
	assert_completes(pair->a.send_cq, IBV_WC_REM_OP_ERR);
	assert_true(holds_only(page, 0));

	pair_reconnect(pair, IBV_QPT_RC);
	assert_ok(post_wr(pair->b.qp, &send));
	assert_completes(pair->b.send_cq, IBV_WC_LOC_PROT_ERR);
	assert_ok(ibv_dereg_mr(mr));
}

static void region_keeps_the_pages_that_stayed(void **state)
{
	static const size_t counts[] = {3, 64, 65, 1000};
	struct pair *pair = *state;

	FOR_EACH (count, counts) {
		uint8_t *pages = map_pages(*count * PAGE);
		uint8_t *gone = pages + (*count - 2) * PAGE;
		struct ibv_mr *mr = ibv_reg_mr(pair->b.pd, pages, *count * PAGE, ALL_ACCESS);

		runner_case("%zu pages", *count);
		by_fixed_mmap(&(struct victim){.page = gone});
		assert_usable(pair, mr, gone - PAGE);
		assert_usable(pair, mr, gone + PAGE);
		assert_refused(pair, mr, gone);
		assert_int_equal(access_remote(pair, IBV_WR_RDMA_WRITE, mr, gone - 4, 8),
				 IBV_WC_REM_ACCESS_ERR);
		assert_true(holds_only(gone, 0));
		assert_ok(ibv_dereg_mr(mr));
	}
}

static void only_a_new_registration_takes_in_the_new_pages(void **state)
{
	struct pair *pair = *state;
	uint8_t *page = map_pages(PAGE);
	struct ibv_mr *old = ibv_reg_mr(pair->b.pd, page, PAGE, ALL_ACCESS);
	struct ibv_mw *window = ibv_alloc_mw(pair->b.pd, IBV_MW_TYPE_1);
	struct ibv_mw_bind bind = {0, IBV_SEND_SIGNALED, {old, (uintptr_t)page, 8, REMOTE_ACCESS}};
	struct ibv_mr *fresh;

	assert_ok(ibv_bind_mw(pair->b.qp, window, &bind));
	assert_succeeds(pair->b.send_cq);
	by_fixed_mmap(&(struct victim){.page = page});
	assert_refused(pair, &(struct ibv_mr){.rkey = window->rkey}, page);
	assert_ok(ibv_dealloc_mw(window));

	fresh = ibv_reg_mr(pair->b.pd, page, PAGE, ALL_ACCESS);
	assert_usable(pair, fresh, page);
	assert_fails(ibv_rereg_mr(old, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, ALL_ACCESS),
		     IBV_REREG_MR_ERR_CMD, EFAULT);
	assert_refused(pair, old, page);
	assert_ok(ibv_rereg_mr(old, IBV_REREG_MR_CHANGE_TRANSLATION, NULL, page, PAGE, 0));
	assert_usable(pair, old, page);
	assert_ok(ibv_dereg_mr(old));
	assert_ok(ibv_dereg_mr(fresh));
}

static void by_growing_in_place(struct victim *victim)
{
	assert_ok(munmap(victim->page + PAGE, PAGE));
	assert_ptr_equal(mremap(victim->origin, 2 * PAGE, 3 * PAGE, MREMAP_MAYMOVE),
			 victim->origin);
}

static void by_calls_that_fail(struct victim *victim)
{
	assert_fails(munmap(victim->page + 1, PAGE), -1, EINVAL);
	assert_fails(madvise(victim->page, PAGE, MADV_REMOVE), -1, EINVAL);
	assert_fails(mmap(victim->page, PAGE, READ_WRITE, MAP_SHARED | MAP_FIXED, -1, 0),
		     MAP_FAILED, EBADF);
	assert_fails(mmap(victim->page, PAGE, READ_WRITE, ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0),
		     MAP_FAILED, EEXIST);
}

static void by_harmless_advice(struct victim *victim)
{
	assert_ok(madvise(victim->page, PAGE, MADV_DONTFORK));
	assert_ok(madvise(victim->page, PAGE, MADV_WILLNEED));
}

static void by_unmapping_its_neighbours(struct victim *victim)
{
	assert_ok(munmap(victim->page - PAGE, PAGE));
	assert_ok(munmap(victim->page + PAGE, PAGE));
}

static void by_cutting_the_file_around_it(struct victim *victim)
{
	assert_ok(fallocate(victim->descriptor, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0,
			    PAGE + 1));
	assert_ok(ftruncate(victim->descriptor, PAGE + 1));
}

static void unmap_and_leave(struct other parent, void *victim)
{
	by_munmap(victim);
	_exit(EXIT_SUCCESS);
}

static void by_a_child(struct victim *victim)
{
	assert_ok(child_wait(child_start(unmap_and_leave, victim)));
}

static void calls_that_keep_the_pages_keep_the_region(void **state)
{
	static const struct form forms[] = {
		FORM(from_mmap, by_growing_in_place),
		FORM(from_mmap, by_calls_that_fail),
		FORM(from_mmap, by_harmless_advice),
		FORM(from_mmap, by_unmapping_its_neighbours),
		FORM(from_mmap, by_a_child),
		FORM(from_shared_mmap, by_dontneed),
		FORM(from_file, by_cutting_the_file_around_it),
	};
	struct pair *pair = *state;

	FOR_EACH (form, forms) {
		struct victim victim = {.descriptor = -1};
		struct ibv_mr *mr;

		runner_case("%s", form->name);
		form->make(&victim);
		assert_non_null(mr = ibv_reg_mr(pair->b.pd, victim.page, PAGE, ALL_ACCESS));
		form->take(&victim);
		assert_usable(pair, mr, victim.page);
		assert_ok(ibv_dereg_mr(mr));
		close(victim.descriptor);
	}
}

static void *write_until_refused(void *argument)
{
	struct end *end = argument;

	do
		post(end, IBV_WR_RDMA_WRITE, 0, 16 * PAGE);
	while (next_completion(end->send_cq).status == IBV_WC_SUCCESS);
	return NULL;
}

__attribute__((no_sanitize("thread"))) static void await_traffic(volatile uint64_t *word)
{
	while (*word == 0)
		sched_yield();
}

static void memory_that_is_replaced_under_traffic_stays_clean(void **state)
{
	struct pair *pair = *state;
	uint8_t *pages = map_pages(16 * PAGE);

	for (unsigned int round = 0; round < scaled(200, 20000); round++) {
		struct ibv_mr *mr = ibv_reg_mr(pair->b.pd, pages, 16 * PAGE, ALL_ACCESS);
		pthread_t writer;

		end_renew(&pair->a, IBV_QPT_RC);
		end_renew(&pair->b, IBV_QPT_RC);
		end_connect(&pair->b, end_card(&pair->a));
		end_connect(&pair->a,
			    (struct card){(uintptr_t)pages, mr->rkey, pair->b.qp->qp_num});
		assert_ok(pthread_create(&writer, NULL, write_until_refused, &pair->a));
		await_traffic((uint64_t *)(pages + round % 16 * PAGE));
		assert_ptr_equal(mmap(pages, 16 * PAGE, READ_WRITE, ANONYMOUS | MAP_FIXED, -1, 0),
				 pages);
		assert_ok(pthread_join(writer, NULL));
		for (size_t page = 0; page < 16; page++)
			assert_true(holds_only(pages + page * PAGE, 0));
		assert_ok(ibv_dereg_mr(mr));
	}
}

static void assert_registers(struct ibv_pd *pd, void *start, size_t length, int access)
{
	struct ibv_mr *mr = ibv_reg_mr(pd, start, length, access);

	assert_non_null(mr);
	assert_ok(ibv_dereg_mr(mr));
}

/* A short range is checked in one way, and a long one in another. */
static void registering_checks_every_page(void **state)
{
	static const size_t counts[] = {3, 16, 17, 5000};
	struct ibv_pd *pd = ((struct pair *)*state)->a.pd;

	FOR_EACH (count, counts) {
		size_t length = *count * PAGE;
		uint8_t *pages = map_pages(length);
		uint8_t *middle = pages + *count / 2 * PAGE;
		int file = memfd_create("short", MFD_CLOEXEC);

		runner_case("%zu pages", *count);
		assert_ok(mprotect(middle, PAGE, PROT_READ));
		assert_registers(pd, pages + 1, length - 1, IBV_ACCESS_REMOTE_READ);
		assert_fails(ibv_reg_mr(pd, pages, length, IBV_ACCESS_LOCAL_WRITE), NULL, EFAULT);
		assert_ok(mprotect(middle, PAGE, PROT_NONE));
		assert_fails(ibv_reg_mr(pd, pages, length, 0), NULL, EFAULT);
		assert_ok(munmap(middle, PAGE));
		assert_fails(ibv_reg_mr(pd, pages, length, 0), NULL, EFAULT);

		assert_ptr_equal(mmap(middle, PAGE, READ_WRITE, MAP_SHARED | MAP_FIXED, file, 0),
				 middle);
		assert_fails(ibv_reg_mr(pd, pages, length, 0), NULL, EFAULT);
		assert_ok(ftruncate(file, 1));
		assert_registers(pd, pages, length, ALL_ACCESS);
		assert_true(holds_only(middle, 0) && holds_only(pages, 0));
		assert_ok(munmap(pages, length));
		close(file);
	}
}

TOPIC("unmapping", pair_test(old_key_never_reaches_what_is_there_next),
      pair_test(glibc_trims_its_heap), pair_test(plugin_has_a_c_library_of_its_own),
      pair_test(stale_buffer_fails_a_send_and_a_receive),
      pair_test(region_keeps_the_pages_that_stayed),
      pair_test(only_a_new_registration_takes_in_the_new_pages),
      pair_test(calls_that_keep_the_pages_keep_the_region),
      pair_test(memory_that_is_replaced_under_traffic_stays_clean),
      pair_test(registering_checks_every_page))
