/* SPDX-License-Identifier: BSD-3-Clause */
/* Registering regions, and the checks of key, rights and range on each access. */
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "device/groups/groups.h"
#include "heap.h"
#include "memory/access.h"
#include "runner.h"

#define IOVA UINT64_C(0x7000000000)
#define LOCAL UROCE_ACCESS_LOCAL_WRITE
#define ALL                                                                                        \
	(LOCAL | UROCE_ACCESS_REMOTE_WRITE | UROCE_ACCESS_REMOTE_READ | UROCE_ACCESS_REMOTE_ATOMIC)
#define ENGINES 2

static struct heap heap;
static struct stats_store stats_store;
static struct memory memory;
static struct uroce_pd *pd;
static uint64_t words[8];

static int setup(void **state)
{
	heap_init(&heap);
	memory = (struct memory){0};
	memset(words, 0, sizeof(words));
	stats_store = (struct stats_store){0};
	assert_int_equal(stats_store_create(&stats_store, &device_schema, &heap.allocator, ENGINES),
			 0);
	assert_int_equal(memory_init(&memory, &heap.allocator, ENGINES, &stats_store, 0), 0);
	return memory_create_pd(&memory, &pd);
}

static int teardown(void **state)
{
	assert_int_equal(uroce_pd_destroy(pd), 0);
	memory_fini(&memory);
	stats_store_close(&stats_store);
	assert_int_equal(heap.blocks, 0);
	return 0;
}

static struct uroce_mr *register_words(unsigned int access)
{
	struct uroce_mr *mr;

	assert_int_equal(uroce_mr_register(pd, words, sizeof(words), IOVA, access, &mr), 0);
	return mr;
}

static enum memory_result check_access(uint32_t key, enum memory_user user, enum memory_op op,
				       uint64_t addr, uint32_t resid)
{
	struct memory_request request = {op, user, key, addr, .resid = resid};
	enum memory_result result = memory_access(pd, &request);

	assert_int_equal(request.why != NULL, result == MEMORY_FAULT);
	return result;
}

static void each_access_needs_its_own_right(void **state)
{
	static const struct {
		enum memory_user user;
		enum memory_op op;
		unsigned int right;
	} needs[] = {
		{MEMORY_FOR_SEND_QUEUE, MEMORY_LOAD, 0},
		{MEMORY_FOR_SEND_QUEUE, MEMORY_STORE, LOCAL},
		{MEMORY_FOR_RECEIVE_QUEUE, MEMORY_STORE, LOCAL},
		{MEMORY_FOR_PEER, MEMORY_LOAD, UROCE_ACCESS_REMOTE_READ},
		{MEMORY_FOR_PEER, MEMORY_STORE, UROCE_ACCESS_REMOTE_WRITE},
		{MEMORY_FOR_PEER, MEMORY_FETCH_ADD, UROCE_ACCESS_REMOTE_ATOMIC},
		{MEMORY_FOR_PEER, MEMORY_CMP_SWAP, UROCE_ACCESS_REMOTE_ATOMIC},
	};

	for (unsigned int access = 0; access <= ALL; access++) {
		struct uroce_mr *mr;

		runner_case("access %#x", access);
		if (!(access & LOCAL) && (access & ~UROCE_ACCESS_REMOTE_READ)) {
			assert_int_equal(uroce_mr_register(pd, words, 8, 0, access, &mr), -EINVAL);
			continue;
		}
		mr = register_words(access);
		FOR_EACH (need, needs)
			assert_int_equal(check_access(mr->key, need->user, need->op, IOVA, 8),
					 need->right & ~access ? MEMORY_FAULT : MEMORY_DONE);
		uroce_mr_deregister(mr);
	}
}

static void range_must_lie_within_the_region(void **state)
{
	static const struct {
		uint64_t addr;
		uint32_t resid;
		enum memory_result result;
	} ranges[] = {
		{IOVA, 64, MEMORY_DONE},       {IOVA + 63, 1, MEMORY_DONE},
		{IOVA, 65, MEMORY_FAULT},      {IOVA - 1, 1, MEMORY_FAULT},
		{IOVA + 64, 1, MEMORY_FAULT},  {IOVA + 1, UINT32_MAX, MEMORY_FAULT},
		{UINT64_MAX, 2, MEMORY_FAULT}, {IOVA + (UINT64_C(1) << 32), 1, MEMORY_FAULT},
	};
	struct uroce_mr *mr = register_words(ALL);

	FOR_EACH (range, ranges) {
		runner_case("row %td", range - ranges);
		assert_int_equal(check_access(mr->key, MEMORY_FOR_PEER, MEMORY_LOAD, range->addr,
					      range->resid),
				 range->result);
	}
	uroce_mr_deregister(mr);
}

static void impossible_region_is_refused(void **state)
{
	struct uroce_mr *mr;

	assert_int_equal(uroce_mr_register(pd, words, 8, 0, 1 << 19, &mr), -EINVAL);
	assert_int_equal(uroce_mr_register(pd, NULL, 8, 0, 0, &mr), -EINVAL);
	assert_int_equal(uroce_mr_register(pd, words, 16, UINT64_MAX - 7, 0, &mr), -EINVAL);
	assert_int_equal(uroce_mr_register(pd, words, SIZE_MAX, 0, 0, &mr), -EINVAL);
	assert_int_equal(uroce_mr_register(pd, words, 16, 4, ALL, &mr), -EINVAL);
}

static void every_bit_of_a_key_counts(void **state)
{
	struct uroce_mr *mr = register_words(ALL);
	uint32_t key = uroce_mr_key(mr);

	for (unsigned int bit = 0; bit < 32; bit++)
		assert_int_equal(
			check_access(key ^ 1U << bit, MEMORY_FOR_PEER, MEMORY_LOAD, IOVA, 1),
			MEMORY_FAULT);
	assert_int_equal(uroce_pd_destroy(pd), -EBUSY);
	uroce_mr_deregister(mr);
	assert_int_equal(check_access(key, MEMORY_FOR_PEER, MEMORY_LOAD, IOVA, 1), MEMORY_FAULT);
}

static void store_of_any_length_writes_exactly_its_bytes(void **state)
{
	static const uint8_t source[] = "abcdefghijklmnopqrstuvwxyz";
	struct memory_waiter waiter = {.queue = pd->memory->fault_queues};
	struct uroce_mr *mr = register_words(ALL);

	for (uint32_t length = 0; length < sizeof(source); length++) {
		struct memory_request request = {MEMORY_STORE,	    MEMORY_FOR_PEER, mr->key,
						 IOVA + 3,	    length,	     length,
						 .waiter = &waiter, .from = source};
		uint8_t expected[sizeof(words)] = {0};

		memset(words, 0, sizeof(words));
		memcpy(expected + 3, source, length);
		assert_int_equal(memory_access(pd, &request), MEMORY_DONE);
		assert_memory_equal(words, expected, sizeof(words));
	}
	uroce_mr_deregister(mr);
}

static void table_takes_its_limit_with_distinct_keys(void **state)
{
	static struct uroce_mr *regions[MAX_REGIONS];
	struct uroce_mr *extra;

	FOR_EACH (mr, regions)
		*mr = register_words(ALL);
	assert_int_equal(uroce_mr_register(pd, words, 8, 0, 0, &extra), -ENOSPC);
	FOR_EACH (mr, regions) {
		assert_ptr_equal(
			memory_find(pd, &(struct memory_request){.key = (*mr)->key, .addr = IOVA}),
			*mr);
		uroce_mr_deregister(*mr);
	}
}

static atomic_bool deregistered;

static void *deregister(void *mr)
{
	uroce_mr_deregister(mr);
	deregistered = true;
	return NULL;
}

static void deregistration_waits_for_an_engine_that_is_at_work(void **state)
{
	struct uroce_mr *mr = register_words(ALL);
	uint32_t key = mr->key;
	pthread_t thread;

	memory_enter(&memory, 1);
	assert_int_equal(pthread_create(&thread, NULL, deregister, mr), 0);
	while (check_access(key, MEMORY_FOR_PEER, MEMORY_LOAD, IOVA, 1) == MEMORY_DONE)
		usleep(100);
	usleep(20000);

	bool too_soon = deregistered;

	memory_leave(&memory, 1);
	pthread_join(thread, NULL);
	assert_false(too_soon);
}

static void memory_that_is_missing_is_refused_and_memory_that_goes_is_lost(void **state)
{
	struct memory_waiter waiter = {.queue = pd->memory->fault_queues};
	uint8_t *page = mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct memory_request request = {MEMORY_STORE,
					 MEMORY_FOR_PEER,
					 .addr = IOVA,
					 .length = 1,
					 .resid = 1,
					 .waiter = &waiter,
					 .from = (const uint8_t *)"x"};
	struct uroce_mr *mr;

	assert_int_equal(uroce_mr_register(pd, page, PAGE, IOVA, ALL, &mr), -EFAULT);
	assert_int_equal(mprotect(page, PAGE, PROT_READ | PROT_WRITE), 0);
	assert_int_equal(uroce_mr_register(pd, page, PAGE, IOVA, ALL, &mr), 0);
	request.key = mr->key;
	assert_int_equal(memory_access(pd, &request), MEMORY_DONE);
	assert_false(uroce_mr_is_stale(mr));

	assert_int_equal(madvise(page, PAGE, MADV_DONTNEED), 0);
	assert_true(uroce_mr_is_stale(mr));
	assert_int_equal(memory_access(pd, &request), MEMORY_FAULT);
	assert_string_equal(request.why, FAULT_STALE);
	assert_int_equal(page[0], 0);
	assert_int_equal(uroce_mr_deregister(mr), 0);
	munmap(page, PAGE);
}

TOPIC("memory_regions",
      fixture_test(memory_that_is_missing_is_refused_and_memory_that_goes_is_lost),
      fixture_test(each_access_needs_its_own_right), fixture_test(range_must_lie_within_the_region),
      fixture_test(impossible_region_is_refused), fixture_test(every_bit_of_a_key_counts),
      fixture_test(store_of_any_length_writes_exactly_its_bytes),
      fixture_test(table_takes_its_limit_with_distinct_keys),
      fixture_test(deregistration_waits_for_an_engine_that_is_at_work))
