/* SPDX-License-Identifier: BSD-3-Clause */
/* On-demand regions in a simulation, with the real pager threads and the real userfaultfd. */
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include "sim.h"

#define AREA_PAGES 64
#define AREA_BYTES (AREA_PAGES * PAGE)
#define ON_DEMAND (SIM_ALL_ACCESS | UROCE_ACCESS_ON_DEMAND)
#define READ_WRITE (PROT_READ | PROT_WRITE)

/* The pagers: pagers.c */

/* Waits until the pagers have served all queued faults. Returns whether there were any. */
bool pagers_catch_up(struct sim *sim);
/* Puts a lock around the node's allocator, which its pager shares. */
void pager_share_heap(struct sim_node *node);
/* The bytes that the node has allocated since pager_share_heap, freed or not. */
size_t pager_heap_bytes(const struct sim_node *node);
/* Makes the pager stop inside a region's first fault. The clock no longer waits for that pager. */
void pager_stall(struct sim_node *node);
void pager_await_stall(const struct sim_node *node);
void pager_release(struct sim_node *node);
/* Waits for a real thread to make `condition` true. Fails the test after ten seconds. */
#define await(condition) for (uint64_t since = 0; !(condition); yield_since(&since))
void yield_since(uint64_t *since);

/* Memory and regions: paged.c */

enum backing {
	ANONYMOUS,
	SHARED,
	MEMORY_FILE,
	DISK_FILE,
	PRIVATE_FILE,
	BACKINGS
};

/* AREA_PAGES that were never touched, far from where the kernel puts other mappings. */
struct area {
	struct sim_node *node;
	uint8_t *start;
	int file; /* or -1 */
	int flags;
};

struct region {
	struct sim_node *node;
	struct uroce_mr *mr;
	uint32_t key;
	uint64_t iova; /* of the byte that offsets count from */
};

/* Makes ordinary buffers as large as an area, whatever the size of a page. */
int paged_setup(void **state);
int paged_teardown(void **state);
#define paged_test(function) cmocka_unit_test_setup_teardown(function, paged_setup, paged_teardown)
/* Skips the test, with the reason, if the kernel forbids paging. */
struct sim *paged_sim(void **state);
/* Names a case, and starts it with new QPs, no areas, no regions and counters at zero. */
#define paged_case(sim, ...) (runner_case(__VA_ARGS__), paged_clear(sim))
void paged_clear(struct sim *sim);
/* Runs `function` in a child process, where a failed assertion aborts, and expects it to return. */
void assert_in_child(void (*function)(void));

struct area area_map(struct sim_node *node, enum backing backing);
/* Maps these pages again, over whatever is there. */
void area_renew(const struct area *area, unsigned int first, unsigned int pages);
unsigned int resident_pages(const void *start, size_t length);

/* These three register a region, which lasts until the next case. */
struct region *region_at(struct sim_node *node, void *start, size_t length, unsigned int access);
struct region *region_over(const struct area *area);
/* The whole address space, with offsets that count from `origin`. */
struct region *region_implicit(struct sim_node *node, const void *origin);
void region_drop(struct region *region);
struct uroce_sge region_sge(const struct region *region, uint64_t offset, uint32_t length);
int region_advise(const struct region *region, uint64_t offset, uint64_t length,
		  enum uroce_advice advice, bool wait);

/* Posts a request, and at `to` the receive that it needs. Atomics add 1, or swap 0 for 1. */
uint64_t paged_post(struct sim_endpoint *from, struct sim_endpoint *to, enum uroce_wr_opcode opcode,
		    struct uroce_sge local, struct uroce_sge remote);
/*
 * Node a posts a request between `region` and the start of the other node's ordinary buffer.
 * Returns the request's id.
 */
uint64_t region_post(const struct region *region, enum uroce_wr_opcode opcode, uint64_t offset,
		     uint32_t length);
/* As region_post, and asserts that the request succeeds with no time passing. */
void region_use(const struct region *region, enum uroce_wr_opcode opcode, uint64_t offset,
		uint32_t length);
bool takes_receive(enum uroce_wr_opcode opcode);
bool is_atomic(enum uroce_wr_opcode opcode);
/* Whether the operation changes the memory that it names at this node. */
bool stores_at(const struct sim_node *node, enum uroce_wr_opcode opcode);

/* The status of node a's request when the operation meets unusable memory at `node`. */
enum uroce_wc_status access_error_at(const struct sim_node *node, enum uroce_wr_opcode opcode);

/* Expected paging counters. `page_faults` must be the sum of the first four. */
struct page_counts {
	uint64_t sq, rq, remote, prefetch, invalidations, fault_events, invalidation_events;
};

uint64_t region_counter(const struct region *region, const char *name);
#define assert_region(region, ...) check_region(SIM_HERE, region, (struct page_counts){__VA_ARGS__})
/* Asserts how far the port's paging counters have risen since the case began. */
#define assert_port(node, ...) check_port(SIM_HERE, node, (struct page_counts){__VA_ARGS__})
/* Both assert_region and assert_port, for a node's only region. */
#define assert_pages(region, ...)                                                                  \
	(assert_region(region, __VA_ARGS__), assert_port((region)->node, __VA_ARGS__))

void check_region(const char *file, int line, const struct region *region,
		  struct page_counts expected);
void check_port(const char *file, int line, const struct sim_node *node,
		struct page_counts expected);
