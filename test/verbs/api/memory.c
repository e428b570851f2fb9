/* SPDX-License-Identifier: BSD-3-Clause */
/* Regions, windows and on-demand paging. */
#include <sys/mman.h>

#include "fixture.h"

#define PAGED_ACCESS (IBV_ACCESS_LOCAL_WRITE | REMOTE_ACCESS | IBV_ACCESS_ON_DEMAND)

/* Writes from the start of a's buffer, on a new connection, and returns the status. */
static enum ibv_wc_status write_to(struct pair *pair, uint32_t key, uint64_t addr, uint32_t length)
{
	pair_reconnect(pair, IBV_QPT_RC);
	pair->a.peer.key = key;
	pair->a.peer.addr = addr;
	post(&pair->a, IBV_WR_RDMA_WRITE, 0, length);
	return next_completion(pair->a.send_cq).status;
}

static void region_answers_to_its_iova(void **state)
{
	struct pair *pair = *state;
	uint8_t *start = pair->b.buffer + PAGE;
	struct ibv_mr *moved = ibv_reg_mr_iova(pair->b.pd, start, PAGE, 0x7000, ALL_ACCESS);
	struct ibv_mr *zero_based =
		ibv_reg_mr(pair->b.pd, start, PAGE, ALL_ACCESS | IBV_ACCESS_ZERO_BASED);

	assert_int_equal(write_to(pair, moved->rkey, 0x7008, 100), IBV_WC_SUCCESS);
	assert_true(has_pattern(start + 8, pair->a.seed, 0, 100));
	assert_int_equal(write_to(pair, zero_based->rkey, 16, 100), IBV_WC_SUCCESS);
	assert_true(has_pattern(start + 16, pair->a.seed, 0, 100));
	assert_int_equal(write_to(pair, moved->rkey, (uintptr_t)start, 8), IBV_WC_REM_ACCESS_ERR);
	assert_ok(ibv_dereg_mr(moved));
	assert_ok(ibv_dereg_mr(zero_based));
}

static void registering_refuses_what_pinning_would(void **state)
{
	struct ibv_pd *pd = ((struct pair *)*state)->a.pd;
	uint8_t *pages = map_pages(3 * PAGE);
	struct ibv_mr *mr;

	assert_fails(ibv_reg_mr(pd, pages, PAGE, IBV_ACCESS_REMOTE_WRITE), NULL, EINVAL);
	assert_fails(ibv_reg_mr(pd, pages, PAGE, 1 << 15), NULL, EINVAL);
	assert_fails(ibv_reg_mr(pd, pages, SIZE_MAX, 0), NULL, EINVAL);
	assert_fails(ibv_reg_mr(pd, NULL, PAGE, 0), NULL, EFAULT);
	assert_ok(mprotect(pages + 2 * PAGE, PAGE, PROT_READ));
	assert_fails(ibv_reg_mr(pd, pages + 2 * PAGE, PAGE, ALL_ACCESS), NULL, EFAULT);
	assert_fails(ibv_reg_mr(pd, pages, 3 * PAGE, ALL_ACCESS), NULL, EFAULT);
	mr = ibv_reg_mr(pd, pages, 3 * PAGE, IBV_ACCESS_REMOTE_READ | IBV_ACCESS_RELAXED_ORDERING);
	assert_non_null(mr);
	assert_ok(ibv_dereg_mr(mr));
	munmap(pages + PAGE, PAGE);
	assert_fails(ibv_reg_mr(pd, pages, 3 * PAGE, 0), NULL, EFAULT);
}

/* An adapter would write to the pinned pages, and the program would live. */
static void region_that_was_unmapped_fails_only_the_request(void **state)
{
	struct pair *pair = *state;
	uint8_t *page = map_pages(PAGE);
	struct ibv_mr *mr = ibv_reg_mr(pair->b.pd, page, PAGE, ALL_ACCESS);

	assert_ok(mprotect(page, PAGE, PROT_NONE));
	assert_int_not_equal(write_to(pair, mr->rkey, (uintptr_t)page, 8), IBV_WC_SUCCESS);
	assert_ok(ibv_dereg_mr(mr));
}

static void unmap_a_region(struct process parent, void *unused)
{
	const size_t size = (size_t)64 * BUFFER;
	uint8_t *hole = map_pages(size);
	struct endpoint ep;

	endpoint_open(&ep, IBV_QPT_RC, 0);
	ep.buffer = hole + size - BUFFER;
	assert_non_null(ep.mr = ibv_reg_mr(ep.pd, ep.buffer, BUFFER, ALL_ACCESS));
	assert_ok(munmap(hole, size));
	connect_to_process(parent, &ep);
	await_notify(parent);
}

/* The first request makes the two processes map what they share. */
static void hole_of_an_unmapped_region_stays_empty(void **state)
{
	struct endpoint *ep = &((struct pair *)*state)->a;
	struct process child = child_start(unmap_a_region, NULL);

	endpoint_renew(ep, IBV_QPT_RC);
	connect_to_process(child, ep);
	post(ep, IBV_WR_RDMA_WRITE, 0, 8);
	assert_int_not_equal(next_completion(ep->send_cq).status, IBV_WC_SUCCESS);
	notify(child);
	assert_ok(child_wait(child));
}

static void rereg_changes_range_rights_and_domain(void **state)
{
	struct pair *pair = *state;
	uint8_t *first = pair->b.buffer, *second = first + PAGE;
	struct ibv_mr *mr = ibv_reg_mr(pair->b.pd, first, PAGE, IBV_ACCESS_LOCAL_WRITE);
	struct ibv_pd *other = ibv_alloc_pd(pair->b.context);

	assert_int_equal(write_to(pair, mr->rkey, (uintptr_t)first, 8), IBV_WC_REM_ACCESS_ERR);
	assert_ok(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, ALL_ACCESS));
	assert_int_equal(write_to(pair, mr->rkey, (uintptr_t)first, 8), IBV_WC_SUCCESS);
	assert_ok(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_TRANSLATION, NULL, second, 2 * PAGE, 0));
	assert_ptr_equal(mr->addr, second);
	assert_int_equal(write_to(pair, mr->rkey, (uintptr_t)first, 8), IBV_WC_REM_ACCESS_ERR);
	assert_int_equal(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_TRANSLATION, NULL, first, 0, 0),
			 IBV_REREG_MR_ERR_INPUT);
	assert_int_equal(write_to(pair, mr->rkey, (uintptr_t)second, 2 * PAGE), IBV_WC_SUCCESS);
	assert_true(has_pattern(second, pair->a.seed, 0, 2 * PAGE));
	assert_ok(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_PD, other, NULL, 0, 0));
	assert_int_equal(write_to(pair, mr->rkey, (uintptr_t)second, 8), IBV_WC_REM_ACCESS_ERR);
	assert_int_equal(ibv_dealloc_pd(other), EBUSY);
	assert_ok(ibv_dereg_mr(mr));
	assert_ok(ibv_dealloc_pd(other));
}

static void window_of_type_1_opens_a_part_of_a_region(void **state)
{
	struct pair *pair = *state;
	uint64_t addr = (uintptr_t)pair->b.buffer + PAGE;
	struct ibv_mw *window = ibv_alloc_mw(pair->b.pd, IBV_MW_TYPE_1);
	struct ibv_mw_bind bind = {
		7, IBV_SEND_SIGNALED, {pair->b.mr, addr, 100, IBV_ACCESS_REMOTE_WRITE}};
	uint32_t key;

	assert_ok(ibv_bind_mw(pair->b.qp, window, &bind));
	assert_int_equal(assert_succeeds(pair->b.send_cq).wr_id, 7);
	key = window->rkey;
	assert_int_equal(write_to(pair, key, addr, 101), IBV_WC_REM_ACCESS_ERR);
	assert_int_equal(write_to(pair, key, addr, 100), IBV_WC_SUCCESS);
	assert_true(has_pattern(pair->b.buffer + PAGE, pair->a.seed, 0, 100));
	assert_int_not_equal(ibv_dereg_mr(pair->b.mr), 0);
	bind.bind_info.length = 0;
	assert_ok(ibv_bind_mw(pair->b.qp, window, &bind));
	assert_succeeds(pair->b.send_cq);
	assert_int_equal(write_to(pair, key, addr, 100), IBV_WC_REM_ACCESS_ERR);
	assert_ok(ibv_dealloc_mw(window));
}

static void skip_without_paging(struct ibv_context *context)
{
	struct ibv_device_attr_ex attr;

	assert_ok(ibv_query_device_ex(context, NULL, &attr));
	if (!(attr.odp_caps.general_caps & IBV_ODP_SUPPORT))
		skip_because("this process may not use userfaultfd");
}

static void paged_region_follows_the_mapping(void **state)
{
	struct pair *pair = *state;
	uint8_t *pages = map_pages(BUFFER);
	struct ibv_mr *regions[2];

	skip_without_paging(pair->b.context);
	regions[0] = ibv_reg_mr(pair->b.pd, pages, BUFFER, PAGED_ACCESS);
	regions[1] = ibv_reg_mr(pair->b.pd, NULL, SIZE_MAX, PAGED_ACCESS);
	FOR_EACH (mr, regions) {
		assert_non_null(*mr);
		for (unsigned int round = 0; round < 2; round++) {
			assert_ptr_equal(mmap(pages, BUFFER, PROT_READ | PROT_WRITE,
					      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0),
					 pages);
			assert_int_equal(write_to(pair, (*mr)->rkey, (uintptr_t)pages, BUFFER),
					 IBV_WC_SUCCESS);
			assert_true(has_pattern(pages, pair->a.seed, 0, BUFFER));
		}
		assert_ok(mprotect(pages, BUFFER, PROT_NONE));
		assert_int_equal(write_to(pair, (*mr)->rkey, (uintptr_t)pages, 8),
				 IBV_WC_REM_ACCESS_ERR);
		assert_ok(ibv_dereg_mr(*mr));
	}
}

static void advice_brings_pages_in(void **state)
{
	const enum ibv_advise_mr_advice advice = IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE;
	struct endpoint *ep = &((struct pair *)*state)->a;
	uint8_t *pages = map_pages(4 * PAGE), present[4];
	struct ibv_sge range = sge_of(ep, 0, PAGE);
	struct ibv_mr *mr;

	skip_without_paging(ep->context);
	assert_int_not_equal(ibv_advise_mr(ep->pd, advice, IBV_ADVISE_MR_FLAG_FLUSH, &range, 1), 0);
	mr = ibv_reg_mr(ep->pd, pages, 4 * PAGE, PAGED_ACCESS);
	range = (struct ibv_sge){(uintptr_t)pages + PAGE, 2 * PAGE, mr->lkey};
	assert_ok(mincore(pages, 4 * PAGE, present));
	assert_memory_equal(present, "\0\0\0\0", 4);
	assert_ok(ibv_advise_mr(ep->pd, advice, IBV_ADVISE_MR_FLAG_FLUSH, &range, 1));
	assert_ok(mincore(pages, 4 * PAGE, present));
	assert_memory_equal(present + 1, "\1\1", 2);
	assert_int_equal(ibv_advise_mr(ep->pd, advice, 2, &range, 1), EINVAL);
	range.length = 4 * PAGE;
	assert_int_equal(ibv_advise_mr(ep->pd, advice, IBV_ADVISE_MR_FLAG_FLUSH, &range, 1),
			 EFAULT);
	assert_ok(ibv_dereg_mr(mr));
}

static void page_in_child(struct process parent, void *unused)
{
	void *state;

	pair_setup(&state);
	paged_region_follows_the_mapping(&state);
	pair_teardown(&state);
}

static void child_of_a_process_that_pages_can_page(void **state)
{
	struct endpoint *ep = &((struct pair *)*state)->a;
	struct ibv_mr *mr;

	paged_region_follows_the_mapping(state);
	mr = ibv_reg_mr(ep->pd, ep->buffer, BUFFER, PAGED_ACCESS);
	assert_ok(child_wait(child_start(page_in_child, NULL)));
	paged_region_follows_the_mapping(state);
	assert_ok(ibv_dereg_mr(mr));
}

TOPIC("memory", pair_test(region_answers_to_its_iova),
      pair_test(registering_refuses_what_pinning_would),
      pair_test(rereg_changes_range_rights_and_domain),
      pair_test(window_of_type_1_opens_a_part_of_a_region),
      pair_test(paged_region_follows_the_mapping), pair_test(advice_brings_pages_in),
      pair_test(child_of_a_process_that_pages_can_page),
      pair_test(hole_of_an_unmapped_region_stays_empty),
      pair_test(region_that_was_unmapped_fails_only_the_request))
