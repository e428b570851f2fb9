/* SPDX-License-Identifier: BSD-3-Clause */
/* Mappings and on-demand regions for the paging topics, and assertions on their counters. */
#include "paged.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/wait.h>

/* Nothing else lands in a hole that a test makes here, and every sanitizer allows it. */
#define ARENA ((uint8_t *)0x550000000000)
#define AREA_SPACING (4 * AREA_BYTES)

static struct area areas[4];
static struct region regions[4];
static unsigned int area_count, region_count;

static void release_all(struct sim *sim)
{
	pager_release(sim->a);
	pager_release(sim->b);
	while (region_count > 0)
		region_drop(&regions[--region_count]);
	assert_ok(munmap(ARENA, area_count * AREA_SPACING + PAGE));
	while (area_count > 0)
		if (areas[--area_count].file >= 0)
			close(areas[area_count].file);
}

int paged_setup(void **state)
{
	return sim_setup_with(state, &(struct sim_config){.buffer_size = AREA_BYTES});
}

int paged_teardown(void **state)
{
	release_all(*state);
	return sim_teardown(state);
}

struct sim *paged_sim(void **state)
{
	struct sim *sim = *state;
	struct uroce_device_info info;

	uroce_device_query(sim->a->device, &info);
	if (info.no_paging != NULL)
		skip_because(info.no_paging);
	pager_share_heap(sim->a);
	pager_share_heap(sim->b);
	return sim;
}

void paged_clear(struct sim *sim)
{
	release_all(sim);
	sim_reconnect(sim);
}

void assert_in_child(void (*function)(void))
{
	pid_t child = fork();
	int status;

	if (child == 0) {
		setenv("CMOCKA_TEST_ABORT", "1", 1);
		alarm(30);
		function();
		_exit(0);
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
}

static int open_backing(enum backing backing)
{
	char path[] = "/var/tmp/uroce-test-XXXXXX";
	int file = backing == MEMORY_FILE ? memfd_create("area", 0) : mkstemp(path);

	assert_true(file >= 0);
	if (backing != MEMORY_FILE)
		assert_ok(unlink(path));
	assert_ok(ftruncate(file, AREA_BYTES));
	return file;
}

struct area area_map(struct sim_node *node, enum backing backing)
{
	struct area area = {
		.node = node,
		.start = ARENA + area_count * AREA_SPACING,
		.file = backing >= MEMORY_FILE ? open_backing(backing) : -1,
		.flags = backing == ANONYMOUS || backing == PRIVATE_FILE ? MAP_PRIVATE : MAP_SHARED,
	};

	assert_true(area_count < COUNT_OF(areas));
	area.flags |= MAP_FIXED | (area.file < 0 ? MAP_ANONYMOUS : 0);
	area_renew(&area, 0, AREA_PAGES);
	return areas[area_count++] = area;
}

void area_renew(const struct area *area, unsigned int first, unsigned int pages)
{
	uint8_t *start = area->start + first * PAGE;

	assert_ptr_equal(mmap(start, pages * PAGE, READ_WRITE, area->flags, area->file,
			      area->file < 0 ? 0 : first * PAGE),
			 start);
}

unsigned int resident_pages(const void *start, size_t length)
{
	unsigned char resident[AREA_PAGES];
	unsigned int count = 0;

	assert_true(length <= AREA_BYTES);
	assert_ok(mincore((void *)start, length, resident));
	for (size_t i = 0; i < length / PAGE; i++)
		count += resident[i] & 1;
	return count;
}

static struct region *add_region(struct sim_node *node, void *start, size_t length, uint64_t iova,
				 unsigned int access)
{
	struct region *region = &regions[region_count];
	int error;

	assert_true(region_count < COUNT_OF(regions));
	*region = (struct region){.node = node, .iova = iova};
	error = uroce_mr_register(node->pd, start, length, iova, access, &region->mr);
	if (error == -EMEDIUMTYPE)
		skip_because("this kernel can't watch this kind of mapping");
	assert_ok(error);
	region->key = uroce_mr_key(region->mr);
	region_count++;
	return region;
}

struct region *region_at(struct sim_node *node, void *start, size_t length, unsigned int access)
{
	/* The iova's page boundaries are not the memory's, so that counting by the iova shows. */
	return add_region(node, start, length, node->iova + 0x808 + (uintptr_t)start % 8, access);
}

struct region *region_over(const struct area *area)
{
	return region_at(area->node, area->start, AREA_BYTES, ON_DEMAND);
}

struct region *region_implicit(struct sim_node *node, const void *origin)
{
	struct region *region = add_region(node, NULL, SIZE_MAX, 0, ON_DEMAND);

	region->iova = (uintptr_t)origin;
	return region;
}

void region_drop(struct region *region)
{
	if (region->mr != NULL)
		uroce_mr_deregister(region->mr);
	region->mr = NULL;
}

struct uroce_sge region_sge(const struct region *region, uint64_t offset, uint32_t length)
{
	return (struct uroce_sge){region->iova + offset, length, region->key};
}

int region_advise(const struct region *region, uint64_t offset, uint64_t length,
		  enum uroce_advice advice, bool wait)
{
	struct uroce_advised range = {region->key, region->iova + offset, length};

	return uroce_mr_advise(region->node->pd, &range, advice, wait);
}

bool takes_receive(enum uroce_wr_opcode opcode)
{
	return opcode == UROCE_WR_SEND || opcode == UROCE_WR_SEND_WITH_IMM ||
	       opcode == UROCE_WR_WRITE_WITH_IMM;
}

bool is_atomic(enum uroce_wr_opcode opcode)
{
	return opcode == UROCE_WR_FETCH_ADD || opcode == UROCE_WR_CMP_SWAP;
}

bool stores_at(const struct sim_node *node, enum uroce_wr_opcode opcode)
{
	return is_atomic(opcode) || (opcode == UROCE_WR_READ) == (node == node->sim->a);
}

enum uroce_wc_status access_error_at(const struct sim_node *node, enum uroce_wr_opcode opcode)
{
	if (node == node->sim->a)
		return UROCE_WC_LOC_PROT_ERR;
	if (opcode == UROCE_WR_SEND || opcode == UROCE_WR_SEND_WITH_IMM)
		return UROCE_WC_REM_OP_ERR;
	return UROCE_WC_REM_ACCESS_ERR;
}

uint64_t paged_post(struct sim_endpoint *from, struct sim_endpoint *to, enum uroce_wr_opcode opcode,
		    struct uroce_sge local, struct uroce_sge remote)
{
	struct uroce_send_wr wr = sim_wr(from->node, opcode, &local, 0);

	wr.remote_addr = remote.addr;
	wr.remote_key = remote.key;
	wr.compare_add = opcode == UROCE_WR_FETCH_ADD;
	wr.swap = 1;
	if (takes_receive(opcode))
		assert_ok(uroce_post_recv(to->qp, &(struct uroce_recv_wr){wr.wr_id, &remote, 1}));
	assert_ok(uroce_post_send(from->qp, &wr));
	return wr.wr_id;
}

uint64_t region_post(const struct region *region, enum uroce_wr_opcode opcode, uint64_t offset,
		     uint32_t length)
{
	struct sim *sim = region->node->sim;
	struct uroce_sge sges[2];

	sges[region->node == sim->b] = region_sge(region, offset, length);
	sges[region->node == sim->a] = sim_sge(region->node->peer, 0, length);
	return paged_post(sim->a->ep, sim->b->ep, opcode, sges[0], sges[1]);
}

void region_use(const struct region *region, enum uroce_wr_opcode opcode, uint64_t offset,
		uint32_t length)
{
	struct sim *sim = region->node->sim;
	uint64_t id = region_post(region, opcode, offset, length);

	sim_settle(sim);
	assert_succeeds(sim->a->ep->send_cq, id);
	if (takes_receive(opcode))
		assert_int_equal(assert_succeeds(sim->b->ep->recv_cq, id).byte_len, length);
}

uint64_t region_counter(const struct region *region, const char *name)
{
	struct uroce_mr_summary summary;

	uroce_mr_query(region->mr, &summary);
	for (unsigned int i = 0; i < UROCE_PAGING_COUNTERS; i++)
		if (strcmp(uroce_paging_counter_name(i), name) == 0)
			return summary.counters[i];
	fail_msg("No counter of a region is named %s", name);
	return 0;
}

/* Compares the counters of `region`, or those of `node` if `region` is NULL. */
static bool counts_match(const struct sim_node *node, const struct region *region,
			 struct page_counts counts)
{
	const struct {
		const char *name;
		uint64_t value;
	} rows[] = {
		{"page_invalidations", counts.invalidations},
		{"page_invalidations_handled", counts.invalidation_events},
		{"page_faults", counts.sq + counts.rq + counts.remote + counts.prefetch},
		{"page_faults_sq", counts.sq},
		{"page_faults_rq", counts.rq},
		{"page_faults_remote", counts.remote},
		{"page_prefetch", counts.prefetch},
		{"page_faults_handled", counts.fault_events},
	};
	bool right = true;

	FOR_EACH (row, rows) {
		uint64_t value = region != NULL ? region_counter(region, row->name)
						: sim_counter(node, row->name);

		if (value != row->value)
			print_error("%s is %" PRIu64 ", not %" PRIu64 "\n", row->name, value,
				    row->value);
		right &= value == row->value;
	}
	return right;
}

void check_region(const char *file, int line, const struct region *region,
		  struct page_counts expected)
{
	_assert_true(counts_match(NULL, region, expected), "the region", file, line);
}

void check_port(const char *file, int line, const struct sim_node *node,
		struct page_counts expected)
{
	_assert_true(counts_match(node, NULL, expected), "the port", file, line);
}
