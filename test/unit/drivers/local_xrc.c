/* SPDX-License-Identifier: BSD-3-Clause */
/* What the local link gives XRC: names that processes hold, and a table. */
#include <fcntl.h>
#include <sys/mman.h>

#include "local_procs.h"

#define NAME (UROCE_XRC_NAMES - 2)
#define TABLE_SIZE ((size_t)1 << 24)

static int hold(struct proc *proc, uint64_t name, int flags)
{
	return proc->link->xrc->hold(proc->link->xrc, name, flags);
}

static void release(struct proc *proc, uint64_t name)
{
	proc->link->xrc->release(proc->link->xrc, name);
}

static bool is_held_by_others(struct proc *proc, uint64_t name)
{
	return proc->link->xrc->is_held(proc->link->xrc, name);
}

static void name_is_held_as_a_file_is_opened(void **state)
{
	for (int flags = O_CREAT; flags <= (O_CREAT | O_EXCL); flags += O_EXCL) {
		assert_int_equal(hold(&a, NAME, 0), -ENOENT);
		assert_int_equal(hold(&a, NAME, O_EXCL), -ENOENT);
		assert_false(is_held_by_others(&b, NAME));
		assert_ok(hold(&a, NAME, flags));
		assert_false(is_held_by_others(&a, NAME));
		assert_true(is_held_by_others(&b, NAME));
		assert_false(is_held_by_others(&b, NAME - 1));
		assert_false(is_held_by_others(&b, NAME + 1));
		assert_int_equal(hold(&b, NAME, O_CREAT | O_EXCL), -EEXIST);
		assert_int_equal(hold(&b, NAME, O_EXCL), -EEXIST);
		/* A refusal leaves no hold behind. */
		assert_false(is_held_by_others(&a, NAME));
		assert_ok(hold(&b, NAME, 0));
		assert_ok(hold(&c, NAME, O_CREAT));
		release(&a, NAME);
		release(&b, NAME);
		assert_int_equal(hold(&a, NAME, O_CREAT | O_EXCL), -EEXIST);
		release(&c, NAME);
	}
}

static void name_lasts_until_its_last_holder_has_exited(void **state)
{
	assert_ok(hold(&a, 0, O_CREAT | O_EXCL));
	assert_ok(hold(&a, NAME, O_CREAT | O_EXCL));
	assert_ok(hold(&b, NAME, 0));
	proc_kill(&a);
	assert_false(is_held_by_others(&c, 0));
	assert_true(is_held_by_others(&c, NAME));
	proc_exit(&b);
	assert_int_equal(hold(&c, NAME, 0), -ENOENT);
	assert_ok(hold(&c, NAME, O_CREAT | O_EXCL));
}

static void all_map_one_table_that_starts_as_zeros(void **state)
{
	uint8_t *first = a.link->xrc->map(a.link->xrc, TABLE_SIZE), *second;

	assert_non_null(first);
	assert_ok(a.link->xrc->allocate(a.link->xrc, TABLE_SIZE - 2, 2));
	first[TABLE_SIZE - 1] = 7;
	proc_exit(&a);
	second = b.link->xrc->map(b.link->xrc, TABLE_SIZE);
	assert_non_null(second);
	assert_ok(b.link->xrc->allocate(b.link->xrc, TABLE_SIZE - 2, 2));
	assert_memory_equal(second + TABLE_SIZE - 2, ((uint8_t[]){0, 7}), 2);
	munmap(first, TABLE_SIZE);
	munmap(second, TABLE_SIZE);
}

TOPIC("local_xrc", procs_test(name_is_held_as_a_file_is_opened),
      procs_test(name_lasts_until_its_last_holder_has_exited),
      procs_test(all_map_one_table_that_starts_as_zeros))
