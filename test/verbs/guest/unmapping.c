/* SPDX-License-Identifier: BSD-3-Clause */
/* Traffic never reaches registered memory that has gone away, or what is mapped there next. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "base/raw_syscall.h"
#include "memory_calls.h"

/* Maps memory by a system call that no hook sees, so that only the call under test is noticed. */
static uint8_t *map_unseen(void *where, size_t length)
{
	return (uint8_t *)raw_syscall(SYS_mmap, (long)where, length, READ_WRITE,
				      ANONYMOUS | MAP_FIXED_NOREPLACE, -1);
}

/* Runs one request from the start of a's buffer, on a new connection, and returns its status. */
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

static void assert_call_revokes_access(struct pair *pair, const struct memory_call *call)
{
	struct test_page target = {.descriptor = -1};
	struct ibv_mr *mr;
	bool is_new;

	runner_case("%s", call->name);
	call->make(&target);
	assert_non_null(mr = ibv_reg_mr(pair->b.pd, target.page, PAGE, ALL_ACCESS));
	assert_usable(pair, mr, target.page);
	memset(target.page, 0, PAGE);

	call->apply(&target);
	is_new = map_unseen(target.page, PAGE) == target.page;
	assert_refused(pair, mr, target.page);
	assert_true(holds_only(target.page, 0));
	assert_ok(ibv_dereg_mr(mr));
	if (is_new)
		raw_syscall(SYS_munmap, (long)target.page, PAGE);
	close(target.descriptor);
	free(target.remainder);
}

static void old_key_never_reaches_what_is_there_next(void **state)
{
	for (const struct memory_call *call = revoking_calls; call->name != NULL; call++)
		assert_call_revokes_access(*state, call);
}

static void free_in_a_second_c_library_revokes_access(void **state)
{
	assert_call_revokes_access(*state, &free_in_second_libc);
}

static void trimming_glibcs_heap_revokes_access(void **state)
{
	if (dlsym(RTLD_DEFAULT, "free") != dlsym(RTLD_DEFAULT, "__libc_free"))
		skip_because("the program has another allocator");
	assert_call_revokes_access(*state, &heap_trim);
	assert_call_revokes_access(*state, &break_lowering);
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
	replace_page(page);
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
		replace_page(gone);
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
	replace_page(page);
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

static void calls_that_keep_the_pages_keep_the_region(void **state)
{
	struct pair *pair = *state;

	for (const struct memory_call *call = harmless_calls; call->name != NULL; call++) {
		struct test_page target = {.descriptor = -1};
		struct ibv_mr *mr;

		runner_case("%s", call->name);
		call->make(&target);
		assert_non_null(mr = ibv_reg_mr(pair->b.pd, target.page, PAGE, ALL_ACCESS));
		call->apply(&target);
		assert_usable(pair, mr, target.page);
		assert_ok(ibv_dereg_mr(mr));
		close(target.descriptor);
	}
}

static void *write_until_refused(void *argument)
{
	struct endpoint *ep = argument;

	do
		post(ep, IBV_WR_RDMA_WRITE, 0, 16 * PAGE);
	while (next_completion(ep->send_cq).status == IBV_WC_SUCCESS);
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

	for (unsigned int round = 0; round < short_or_full(200, 20000); round++) {
		struct ibv_mr *mr = ibv_reg_mr(pair->b.pd, pages, 16 * PAGE, ALL_ACCESS);
		pthread_t writer;

		endpoint_renew(&pair->a, IBV_QPT_RC);
		endpoint_renew(&pair->b, IBV_QPT_RC);
		endpoint_connect(&pair->b, endpoint_info(&pair->a));
		endpoint_connect(&pair->a, (struct endpoint_info){(uintptr_t)pages, mr->rkey,
								  pair->b.qp->qp_num});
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

/* The library checks a range of up to 16 pages in one way, and a longer one in another. */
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
      pair_test(trimming_glibcs_heap_revokes_access),
      pair_test(free_in_a_second_c_library_revokes_access),
      pair_test(stale_buffer_fails_a_send_and_a_receive),
      pair_test(region_keeps_the_pages_that_stayed),
      pair_test(only_a_new_registration_takes_in_the_new_pages),
      pair_test(calls_that_keep_the_pages_keep_the_region),
      pair_test(memory_that_is_replaced_under_traffic_stays_clean),
      pair_test(registering_checks_every_page))
