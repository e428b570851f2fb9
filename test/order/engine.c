/* SPDX-License-Identifier: BSD-3-Clause */
/* Work that another thread posts to an engine, while that runs or goes to sleep. */
#include "device/engine.h"

#include "checker.h"
#include "kernel.h"

static int no_descriptor(struct uroce_link_queue *queue)
{
	return UROCE_LINK_NEVER_RECEIVES;
}

static const struct uroce_link_queue_ops queue_ops = {.descriptor = no_descriptor};
static struct uroce_link_queue queue = {.ops = &queue_ops};
static struct uroce_link device_link;
static struct uroce_device device = {.link = &device_link};
static struct uroce_engine the_engine = {.device = &device, .transport.port.queue = &queue};

static atomic_uint requested;
static unsigned int done;
static bool sleeps;

uint64_t uroce_engine_now(const struct uroce_engine *engine)
{
	return 0;
}

uint64_t uroce_engine_next_timer(const struct uroce_engine *engine)
{
	return UINT64_MAX;
}

static void run_item(struct uroce_work *work)
{
	done = atomic_load_explicit(&requested, memory_order_relaxed);
}

static struct uroce_work item = {.run = run_item};

/* The second post may find the item still queued. */
static void post_twice(void)
{
	for (unsigned int i = 1; i <= 2; i++) {
		atomic_store_explicit(&requested, i, memory_order_relaxed);
		uroce_engine_post(&the_engine, &item);
	}
}

static void run_work_and_sleep(void)
{
	struct uroce_sleep sleep;

	engine_run_work(&the_engine);
	uroce_engine_prepare_sleep(&the_engine, &sleep);
	sleeps = sleep.longest_ns != 0;
}

static void expect_no_lost_work(void)
{
	if (!sleeps || atomic_load_explicit(&kernel_has_woken, memory_order_relaxed))
		engine_run_work(&the_engine);
	expect(done == 2);
}

SCENARIO(engine_work, NULL, {post_twice, run_work_and_sleep}, expect_no_lost_work);
