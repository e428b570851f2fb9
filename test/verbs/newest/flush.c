/* SPDX-License-Identifier: BSD-3-Clause */
/* ibv_wr_flush, and what it does to a file. test_releases.py builds this with the newest headers.
 */
#include <inttypes.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/vfs.h>

#include "api/fixture.h"

#define FLUSHES (IBV_ACCESS_FLUSH_GLOBAL | IBV_ACCESS_FLUSH_PERSISTENT)
/* The kernel may write a file back by itself, between a write and the look at its pages. */
#define TRIES 10

/* Replaces the endpoint's buffer by a mapping of the file. */
static void map_file(struct endpoint *ep, int file)
{
	assert_ok(ibv_dereg_mr(ep->mr));
	assert_ptr_equal(
		mmap(ep->buffer, BUFFER, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, 0),
		ep->buffer);
	assert_non_null(ep->mr = ibv_reg_mr(ep->pd, ep->buffer, BUFFER, ALL_ACCESS | FLUSHES));
}

static int create_file(void)
{
	char path[] = "/var/tmp/uroce-test-XXXXXX";
	int file = mkstemp(path);
	struct statfs system;

	assert_ok(unlink(path));
	assert_ok(fstatfs(file, &system));
	if (system.f_type == TMPFS_MAGIC)
		skip_because("/var/tmp has no disk");
	assert_ok(ftruncate(file, BUFFER));
	return file;
}

/* The bytes of the mapping at `start` that are in memory, and not yet in their file. */
static size_t dirty_bytes(const uint8_t *start)
{
	FILE *maps = fopen("/proc/self/smaps", "r");
	char line[512], heading[32];
	bool is_ours = false;
	size_t kilobytes = 0;

	snprintf(heading, sizeof(heading), "%" PRIxPTR "-", (uintptr_t)start);
	while (fgets(line, sizeof(line), maps) != NULL) {
		is_ours |= strncmp(line, heading, strlen(heading)) == 0;
		if (is_ours && (strstr(line, "Shared_Dirty:") || strstr(line, "Private_Dirty:")))
			kilobytes += strtoul(strchr(line, ':') + 1, NULL, 10);
		if (is_ours && strstr(line, "VmFlags:"))
			break;
	}
	fclose(maps);
	assert_true(is_ours);
	return kilobytes * 1024;
}

static void renew_for_flushes(struct endpoint *ep)
{
	struct ibv_qp_init_attr_ex init = qp_init_for(ep, IBV_QPT_RC);

	init.send_ops_flags |= IBV_QP_EX_WITH_FLUSH;
	assert_ok(ibv_destroy_qp(ep->qp));
	assert_non_null(ep->qp = ibv_create_qp_ex(ep->context, &init));
}

static void allow_flushes(struct endpoint *ep)
{
	struct ibv_qp_attr attr = {.qp_access_flags = REMOTE_ACCESS | FLUSHES};

	assert_ok(ibv_modify_qp(ep->qp, &attr, IBV_QP_ACCESS_FLAGS));
}

static void connect_for_flushes(struct pair *pair)
{
	renew_for_flushes(&pair->a);
	endpoint_renew(&pair->b, IBV_QPT_RC);
	endpoint_connect(&pair->a, endpoint_info(&pair->b));
	endpoint_connect(&pair->b, endpoint_info(&pair->a));
	allow_flushes(&pair->b);
}

static int post_flush(struct endpoint *ep, size_t length, uint8_t type, uint8_t level)
{
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(ep->qp);

	ibv_wr_start(qp);
	qp->wr_flags = IBV_SEND_SIGNALED;
	ibv_wr_flush(qp, ep->peer.key, ep->peer.addr, length, type, level);
	return ibv_wr_complete(qp);
}

static void assert_flushes(struct endpoint *ep, size_t length, uint8_t type, uint8_t level)
{
	assert_ok(post_flush(ep, length, type, level));
	assert_int_equal(assert_succeeds(ep->send_cq).opcode, IBV_WC_FLUSH);
}

static void only_a_persistent_flush_leaves_no_dirty_page(void **state)
{
	struct pair *pair = *state;
	int file = create_file();

	map_file(&pair->b, file);
	connect_for_flushes(pair);
	for (uint8_t level = IBV_FLUSH_RANGE; level <= IBV_FLUSH_MR; level++) {
		size_t length = level == IBV_FLUSH_RANGE ? BUFFER : 0;
		unsigned int tries = 0;

		runner_case("level %u", level);
		fill_pattern(pair->a.buffer, 10 + level, BUFFER);
		do {
			assert_true(tries++ < TRIES);
			post(&pair->a, IBV_WR_RDMA_WRITE, 0, BUFFER);
			assert_succeeds(pair->a.send_cq);
			assert_flushes(&pair->a, length, IBV_FLUSH_GLOBAL, level);
			assert_true(has_pattern(pair->b.buffer, 10 + level, 0, BUFFER));
		} while (dirty_bytes(pair->b.buffer) != BUFFER);
		assert_flushes(&pair->a, length, IBV_FLUSH_PERSISTENT, level);
		assert_int_equal(dirty_bytes(pair->b.buffer), 0);
	}
	close(file);
}

static void offer_file(struct process parent, void *file)
{
	struct endpoint ep;

	endpoint_open(&ep, IBV_QPT_RC, 0);
	map_file(&ep, *(int *)file);
	connect_to_process(parent, &ep);
	allow_flushes(&ep);
	notify(parent);
	await_notify(parent);
	endpoint_close(&ep);
}

/* A stopped peer takes writes directly, but only that process can write its memory to the file. */
static void direct_writes_become_durable_and_later_ones_wait(void **state)
{
	struct endpoint *ep = &((struct pair *)*state)->a;
	int file = create_file();
	uint8_t *view = mmap(NULL, BUFFER, PROT_READ, MAP_SHARED, file, 0);
	struct process child = child_start(offer_file, &file);

	renew_for_flushes(ep);
	connect_to_process(child, ep);
	await_notify(child);
	child_stop(child);
	post(ep, IBV_WR_RDMA_WRITE, 0, BUFFER);
	assert_succeeds(ep->send_cq);
	assert_true(has_pattern(view, ep->seed, 0, BUFFER));
	assert_ok(post_flush(ep, BUFFER, IBV_FLUSH_PERSISTENT, IBV_FLUSH_RANGE));
	child_continue(child);
	assert_succeeds(ep->send_cq);
	assert_int_equal(dirty_bytes(view), 0);

	child_stop(child);
	assert_ok(post_flush(ep, BUFFER, IBV_FLUSH_PERSISTENT, IBV_FLUSH_RANGE));
	fill_pattern(ep->buffer, 9, BUFFER);
	post(ep, IBV_WR_RDMA_WRITE, 0, BUFFER);
	for (uint64_t end = now() + 300 * MS; now() < end; usleep(1000))
		assert_empty(ep->send_cq);
	assert_true(has_pattern(view, ep->seed, 0, BUFFER));
	child_continue(child);
	assert_int_equal(assert_succeeds(ep->send_cq).opcode, IBV_WC_FLUSH);
	assert_succeeds(ep->send_cq);
	assert_true(has_pattern(view, 9, 0, BUFFER));
	child_end(child);
	munmap(view, BUFFER);
	close(file);
}

static void anonymous_memory_takes_only_a_global_flush(void **state)
{
	struct pair *pair = *state;
	struct endpoint *b = &pair->b;

	assert_fails(ibv_reg_mr(b->pd, b->buffer, BUFFER, FLUSHES), NULL, EINVAL);
	assert_ok(ibv_rereg_mr(b->mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0,
			       IBV_ACCESS_FLUSH_GLOBAL));
	connect_for_flushes(pair);
	assert_flushes(&pair->a, BUFFER, IBV_FLUSH_GLOBAL, IBV_FLUSH_RANGE);
	assert_flushes(&pair->a, SIZE_MAX, IBV_FLUSH_GLOBAL, IBV_FLUSH_MR);
	assert_ok(post_flush(&pair->a, BUFFER, IBV_FLUSH_PERSISTENT, IBV_FLUSH_RANGE));
	assert_completes(pair->a.send_cq, IBV_WC_REM_ACCESS_ERR);
}

static void invalid_flush_is_not_posted(void **state)
{
	struct pair *pair = *state;
	struct ibv_qp_init_attr_ex init = qp_init_for(&pair->a, IBV_QPT_UC);

	init.send_ops_flags |= IBV_QP_EX_WITH_FLUSH;
	assert_fails(ibv_create_qp_ex(pair->a.context, &init), NULL, EOPNOTSUPP);
	connect_for_flushes(pair);
	assert_int_equal(post_flush(&pair->a, (size_t)1 << 32, IBV_FLUSH_GLOBAL, IBV_FLUSH_RANGE),
			 EINVAL);
	assert_int_equal(post_flush(&pair->a, 8, 0, IBV_FLUSH_RANGE), EINVAL);
	assert_int_equal(post_flush(&pair->a, 8, IBV_FLUSH_GLOBAL, IBV_FLUSH_MR + 1), EINVAL);
	assert_int_equal(post_wr(pair->a.qp, &(struct ibv_send_wr){.opcode = IBV_WR_FLUSH}),
			 EINVAL);
	exchange(&pair->a, &pair->b);
}

static void device_says_that_it_can_flush(void **state)
{
	struct ibv_device_attr_ex attr;

	assert_ok(ibv_query_device_ex(((struct pair *)*state)->a.context, NULL, &attr));
	/* IB_UVERBS_DEVICE_FLUSH_GLOBAL, _FLUSH_PERSISTENT and _ATOMIC_WRITE of the kernel. */
	assert_int_equal(attr.device_cap_flags_ex >> 38, 7);
	assert_int_equal(!!(attr.odp_caps.per_transport_caps.rc_odp_caps & IBV_ODP_SUPPORT_FLUSH),
			 !!(attr.odp_caps.general_caps & IBV_ODP_SUPPORT));
}

TOPIC("flush", pair_test(only_a_persistent_flush_leaves_no_dirty_page),
      pair_test(direct_writes_become_durable_and_later_ones_wait),
      pair_test(anonymous_memory_takes_only_a_global_flush), pair_test(invalid_flush_is_not_posted),
      pair_test(device_says_that_it_can_flush))
