/* SPDX-License-Identifier: BSD-3-Clause */
/* Prefetching, and a kernel that forbids paging. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "paged.h"

static void prefetch(const struct region *region, uint64_t offset, uint64_t length,
		     enum uroce_advice advice, bool wait, uint64_t total)
{
	assert_ok(region_advise(region, offset, length, advice, wait));
	await(wait || region_counter(region, "page_prefetch") >= total);
	assert_pages(region, .prefetch = total);
}

static void prefetched_pages_count_once_and_never_fault(void **state)
{
	struct sim *sim = paged_sim(state);

	for (enum uroce_advice advice = 0; advice <= UROCE_ADVICE_WRITE; advice++)
		for (int wait = 0; wait < 2; wait++) {
			paged_case(sim, "advice %d, wait %d", advice, wait);

			struct area area = area_map(sim->b, ANONYMOUS);
			struct region *region = region_over(&area);

			prefetch(region, PAGE + 9, 6 * PAGE, advice, wait, 7);
			assert_int_equal(resident_pages(area.start, AREA_BYTES), 7);
			prefetch(region, PAGE, 9 * PAGE, advice, wait, 9);
			region_use(region, UROCE_WR_READ, PAGE, 9 * PAGE);
			region_use(region, UROCE_WR_WRITE, PAGE, 9 * PAGE);
			assert_pages(region, .prefetch = 9);
		}
}

static void advice_without_faulting_maps_only_what_is_resident(void **state)
{
	struct sim *sim = paged_sim(state);

	for (int wait = 0; wait < 2; wait++) {
		paged_case(sim, "wait %d", wait);

		struct area area = area_map(sim->b, ANONYMOUS);
		struct region *region = region_over(&area);

		area.start[0] = area.start[2 * PAGE] = area.start[3 * PAGE] = 1;
		area.start[AREA_BYTES - 1] = 1;
		prefetch(region, 0, AREA_BYTES, UROCE_ADVICE_NO_FAULT, wait, 4);
		assert_int_equal(resident_pages(area.start, AREA_BYTES), 4);
		region_use(region, UROCE_WR_READ, 0, 4 * PAGE);
		assert_pages(region, .prefetch = 4, .remote = 1, .fault_events = 1);
	}
}

static void background_advice_returns_first_and_is_followed_to_its_end(void **state)
{
	const uint64_t pages = 1000;
	struct sim *sim = paged_sim(state);
	uint8_t *start = mmap(NULL, pages * PAGE, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct region *region = region_at(sim->b, start, pages * PAGE, ON_DEMAND);

	pager_stall(sim->b);
	assert_ok(region_advise(region, 0, pages * PAGE, UROCE_ADVICE_WRITE, false));
	pager_await_stall(sim->b);
	assert_pages(region, 0);
	pager_release(sim->b);
	await(region_counter(region, "page_prefetch") >= pages);
	assert_ok(munmap(start, pages * PAGE));
	assert_pages(region, .prefetch = pages, .invalidations = pages, .invalidation_events = 1);
}

static void wrong_advice_is_refused_and_maps_nothing(void **state)
{
	struct sim_node *node = paged_sim(state)->b;
	struct area area = area_map(node, ANONYMOUS);
	struct region *region = region_at(node, area.start, PAGE, UROCE_ACCESS_ON_DEMAND);
	struct region unknown = {node, NULL, region->key ^ 1, region->iova};
	struct region ordinary = {node, node->mr, node->key, node->iova};
	struct uroce_advised range = {region->key, region->iova, PAGE};
	struct uroce_pd *other;

	assert_ok(uroce_pd_create(node->device, &other));
	for (int wait = 0; wait < 2; wait++) {
		assert_int_equal(region_advise(&unknown, 0, 1, UROCE_ADVICE_READ, wait), -ENOENT);
		assert_int_equal(region_advise(&ordinary, 0, 1, UROCE_ADVICE_READ, wait), -EINVAL);
		assert_int_equal(region_advise(region, 0, 1, 3, wait), -EINVAL);
		assert_int_equal(region_advise(region, 0, 1, UROCE_ADVICE_WRITE, wait), -EPERM);
		assert_int_equal(uroce_mr_advise(other, &range, UROCE_ADVICE_READ, wait), -EPERM);
		assert_int_equal(region_advise(region, 1, PAGE, UROCE_ADVICE_READ, wait), -EFAULT);
		assert_int_equal(region_advise(region, -1, 2, UROCE_ADVICE_READ, wait), -EFAULT);
		assert_int_equal(region_advise(region, 1, -1, UROCE_ADVICE_READ, wait), -EFAULT);
		assert_ok(region_advise(region, 9, 0, UROCE_ADVICE_READ, wait));
	}
	assert_ok(uroce_pd_destroy(other));
	assert_pages(region, 0);
}

static void advice_stops_at_memory_that_cannot_be_mapped(void **state)
{
	struct area area = area_map(paged_sim(state)->b, ANONYMOUS);
	struct region *region = region_over(&area);

	assert_ok(munmap(area.start + 3 * PAGE, PAGE));
	assert_ok(mprotect(area.start + 6 * PAGE, PAGE, PROT_READ));
	assert_int_equal(region_advise(region, 0, 9 * PAGE, UROCE_ADVICE_READ, true), -EFAULT);
	assert_pages(region, .prefetch = 3);
	assert_int_equal(region_advise(region, 4 * PAGE, 5 * PAGE, UROCE_ADVICE_WRITE, true),
			 -EFAULT);
	assert_pages(region, .prefetch = 5);
	/* Background advice reports no error, and later advice is still followed. */
	assert_ok(region_advise(region, 3 * PAGE, 9 * PAGE, UROCE_ADVICE_READ, false));
	prefetch(region, 6 * PAGE, PAGE, UROCE_ADVICE_READ, false, 6);
}

static void advice_without_memory_for_bookkeeping_can_be_given_again(void **state)
{
	struct sim_node *node = paged_sim(state)->b;
	struct area area = area_map(node, ANONYMOUS);
	struct region *region = region_over(&area);

	node->heap.fail_at = node->heap.allocations + 1;
	assert_int_equal(region_advise(region, 0, PAGE, UROCE_ADVICE_READ, false), -ENOMEM);
	node->heap.fail_at = node->heap.allocations + 1;
	assert_int_equal(region_advise(region, 0, PAGE, UROCE_ADVICE_READ, true), -EFAULT);
	prefetch(region, 0, 2 * PAGE, UROCE_ADVICE_READ, true, 2);
}

/* Makes userfaultfd fail with EPERM, as a container's seccomp profile does. */
static void forbid_userfaultfd(void)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_userfaultfd, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = {COUNT_OF(rules), rules};

	assert_ok(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	assert_ok(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter));
}

static void work_without_userfaultfd(void)
{
	struct uroce_device_info info;
	struct uroce_mr *mr;
	struct sim *sim;

	forbid_userfaultfd();
	paged_setup((void **)&sim);
	uroce_device_query(sim->a->device, &info);
	assert_non_null(info.no_paging);
	assert_non_null(strstr(info.no_paging, "forbids userfaultfd"));
	assert_int_equal(uroce_mr_register(sim->a->pd, sim->a->buffer, PAGE, 0, ON_DEMAND, &mr),
			 -EOPNOTSUPP);
	assert_int_equal(uroce_mr_advise(sim->a->pd, &(struct uroce_advised){sim->a->key, 0, 0},
					 UROCE_ADVICE_READ, true),
			 -EOPNOTSUPP);
	for (unsigned int i = 0; i < UROCE_PAGING_COUNTERS; i++)
		assert_true(uroce_stats_find(sim_group(sim->a, "hw_counters"),
					     uroce_paging_counter_name(i)) < 0);
	sim_post(sim->a->ep, UROCE_WR_WRITE, 0, 100);
	sim_run(sim);
	assert_landed(sim->b, 0, 100);
	assert_counters(sim->b, "rx_write_requests=1");
	sim_teardown((void **)&sim);
}

static void device_without_userfaultfd_offers_no_paging_and_says_why(void **state)
{
	assert_in_child(work_without_userfaultfd);
}

TOPIC("page_advice", paged_test(prefetched_pages_count_once_and_never_fault),
      paged_test(advice_without_faulting_maps_only_what_is_resident),
      paged_test(background_advice_returns_first_and_is_followed_to_its_end),
      paged_test(wrong_advice_is_refused_and_maps_nothing),
      paged_test(advice_stops_at_memory_that_cannot_be_mapped),
      paged_test(advice_without_memory_for_bookkeeping_can_be_given_again),
      cmocka_unit_test(device_without_userfaultfd_offers_no_paging_and_says_why))
