/* SPDX-License-Identifier: BSD-3-Clause */
/* What drivers/pair does beyond the contract of every link: opening, refusing and closing. */
#include <errno.h>
#include <string.h>

#include <rte_ethdev.h>

#include "contract.h"
#include "runner.h"
#include "uroce_pair.h"

static char error[UROCE_LINK_ERROR_LENGTH];

#define OPEN(peer, link, ...)                                                                      \
	uroce_pair_open(peer, &(struct uroce_pair_config){__VA_ARGS__}, link, error)

static void count_pool(struct rte_mempool *pool, void *count)
{
	++*(unsigned int *)count;
}

static int setup(void **state)
{
	drivers_init();
	return 0;
}

static int teardown(void **state)
{
	unsigned int pools = 0;

	rte_mempool_walk(count_pool, &pools);
	assert_int_equal(pools, 0);
	assert_int_equal(rte_eth_dev_count_avail(), 0);
	return 0;
}

static void failed_open_names_its_cause(void **state)
{
	struct uroce_link *link;

	assert_int_equal(OPEN(NULL, &link, .mtu = 100), -EINVAL);
	assert_non_null(strstr(error, "MTU of 100"));
	assert_int_equal(OPEN(NULL, &link, .mbufs = 10), -EINVAL);
	assert_non_null(strstr(error, "10 mbufs are too few"));
}

static void pair_takes_one_second_link_like_the_first(void **state)
{
	struct uroce_link *first, *second, *third;

	assert_int_equal(OPEN(NULL, &first, .engines = 2), 0);
	assert_int_equal(OPEN(first, &second, .engines = 1), -EINVAL);
	assert_int_equal(OPEN(first, &second, .engines = 2, .rx_descriptors = 64), -EINVAL);
	assert_int_equal(OPEN(first, &second, .engines = 2), 0);
	assert_int_equal(uroce_pair_port_id(first), 0);
	assert_int_equal(uroce_pair_port_id(second), 1);
	assert_int_equal(OPEN(first, &third, .engines = 2), -EBUSY);
	first->ops->close(first);
	second->ops->close(second);
}

static void last_close_frees_frames_that_nobody_received(void **state)
{
	struct uroce_link_queue *queue;
	struct uroce_link *link;
	uint8_t *frame;

	assert_int_equal(OPEN(NULL, &link, .engines = 1), 0);
	queue = link->queues[0];
	frame = queue->ops->reserve(queue, (struct uroce_qpn_pair){0}, RTE_ETHER_MIN_LEN);
	memset(frame, 0, RTE_ETHER_MIN_LEN);
	memset(frame, 0xff, RTE_ETHER_ADDR_LEN);
	assert_int_equal(queue->ops->flush(queue).backlog, 0);
	link->ops->close(link);
}

TOPIC("pair", fixture_test(failed_open_names_its_cause),
      fixture_test(pair_takes_one_second_link_like_the_first),
      fixture_test(last_close_frees_frames_that_nobody_received))
