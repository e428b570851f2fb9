/* SPDX-License-Identifier: BSD-3-Clause */
/* What drivers/ethdev does with a NIC's resets, flow rules, flow control and odd frames. */
#include <unistd.h>

#include <rte_version.h>

#include "mock_nic.h"
#include "runner.h"
#include "uroce_ethdev.h"
#include "uroce_times.h"

#define QPN_OF_ENGINE(engine) ((engine) << 15 | 0x1234)
#define PATIENCE_MS 30000

static struct uroce_link *nic;
static struct rte_mempool *small_mbufs;

static int setup(void **state)
{
	mock_nic_add();
	if (small_mbufs == NULL)
		small_mbufs =
			rte_pktmbuf_pool_create("small", 63, 0, 0, RTE_PKTMBUF_HEADROOM + 1000, 0);
	nic = NULL;
	return 0;
}

static int teardown(void **state)
{
	if (nic != NULL)
		nic->ops->close(nic);
	mock_nic_remove();
	return rte_mempool_full(small_mbufs) ? 0 : -1;
}

static void open_nic(struct uroce_ethdev_config config)
{
	char error[UROCE_ETHDEV_ERROR_LENGTH] = "";

	config.rx_descriptors = 64;
	config.tx_descriptors = 64;
	uroce_ethdev_open(mock_nic.port, &config, &nic, error);
	assert_string_equal(error, "");
	mock_nic_watch_bursts();
}

static bool is_up(void)
{
	return nic->ops->status(nic).up;
}

/* Sends a frame of that length to another host. Returns whether the link refused it. */
static bool is_refused(struct uroce_link_queue *queue, uint32_t length)
{
	uint8_t *frame = queue->ops->reserve(queue, (struct uroce_qpn_pair){0}, length);

	memset(frame, 0, length);
	frame[0] = 2;
	return queue->ops->flush(queue).refused != 0;
}

static void step_queues(unsigned int count)
{
	struct uroce_frame frames[UROCE_MAX_BURST];

	for (unsigned int i = 0; i < count; i++) {
		assert_int_equal(nic->queues[i]->ops->receive(nic->queues[i], frames, 32), 0);
		is_refused(nic->queues[i], 100);
	}
	usleep(1000);
}

#define STEP_UNTIL(condition)                                                                      \
	for (unsigned int ms = 0; !(condition); ms++, step_queues(nic->queue_count))               \
	assert_true(ms < PATIENCE_MS)

static void assert_steers(unsigned int engines, bool has_vlan)
{
	assert_string_equal(nic->port->steering, "rte_flow");
	for (unsigned int engine = 0; engine < engines; engine++) {
		assert_int_equal(mock_nic_steer(QPN_OF_ENGINE(engine), false, has_vlan), engine);
		assert_int_equal(mock_nic_steer(QPN_OF_ENGINE(engine), true, has_vlan), engine);
	}
	assert_int_equal(mock_nic_steer(1, false, has_vlan), 0);
}

static void raw_rules_send_each_qp_to_its_engine(void **state)
{
	mock_nic.flows = MOCK_RAW;
	open_nic((struct uroce_ethdev_config){.engines = 3, .vlan = 7});
	assert_steers(3, true);
	assert_int_equal(mock_nic_steer(0xffffff, false, true), MOCK_NO_RULE);
}

static void bth_rules_lie_behind_a_jump_and_drop_nothing(void **state)
{
	mock_nic.flows = MOCK_BTH_IN_A_GROUP;
	open_nic((struct uroce_ethdev_config){.engines = 3});
	if (RTE_VERSION < RTE_VERSION_NUM(23, 7, 0, 0)) {
		assert_string_equal(nic->port->steering, "software");
		return;
	}
	assert_steers(3, false);
	assert_int_equal(mock_nic_steer(0xffffff, true, false), 0);
}

static void assert_left_to_software(enum mock_flows flows, bool skips_steering)
{
	mock_nic.flows = flows;
	open_nic((struct uroce_ethdev_config){.engines = 2, .skips_steering = skips_steering});
	assert_string_equal(nic->port->steering, "software");
	assert_string_equal(nic->port->rss, "ipv4 ipv4-udp ipv6 ipv6-udp");
	assert_int_equal(mock_nic.rule_count, 0);
}

static void rules_that_fit_only_in_part_are_removed(void **state)
{
	assert_left_to_software(MOCK_RAW_FOR_ONE, false);
}

static void port_that_accepts_any_pattern_gets_no_rule(void **state)
{
	assert_left_to_software(MOCK_SKIPS_UNKNOWN, false);
}

static void shared_port_gets_no_rule(void **state)
{
	assert_left_to_software(MOCK_RAW, true);
}

static void reset_waits_for_every_engine_and_restores_the_port(void **state)
{
	mock_nic.flows = MOCK_RAW;
	mock_nic.failing_resets = 1;
	open_nic((struct uroce_ethdev_config){.engines = 2, .pause = UROCE_PAUSE_ON});
	mock_nic_raise(RTE_ETH_EVENT_INTR_RESET);
	for (unsigned int ms = 0; is_up() || ms < 50; ms++)
		step_queues(1);
	assert_int_equal(mock_nic.resets, 0);
	assert_true(is_refused(nic->queues[0], 100));

	STEP_UNTIL(is_up());
	assert_int_equal(mock_nic.resets, 2);
	assert_int_equal(mock_nic.bursts_in_reset, 0);
	assert_int_equal(mock_nic.pause, RTE_ETH_FC_FULL);
	assert_steers(2, false);
	assert_false(is_refused(nic->queues[1], 100));
}

static void driver_that_recovers_by_itself_is_left_alone(void **state)
{
	uint64_t values[256];

	open_nic((struct uroce_ethdev_config){0});
	mock_nic_raise(RTE_ETH_EVENT_ERR_RECOVERING);
	STEP_UNTIL(!is_up());
	assert_int_equal(nic->stats->read(nic->stats, 0, values), -EIO);
	mock_nic_raise(RTE_ETH_EVENT_RECOVERY_SUCCESS);
	STEP_UNTIL(is_up());
	assert_int_equal(nic->stats->read(nic->stats, 0, values), 0);
	assert_int_equal(mock_nic.resets, 0);
}

static void port_that_is_unplugged_refuses_frames(void **state)
{
	open_nic((struct uroce_ethdev_config){0});
	mock_nic_raise(RTE_ETH_EVENT_INTR_RMV);
	STEP_UNTIL(!is_up());
	assert_true(is_refused(nic->queues[0], 100));
}

static void link_closes_while_its_reset_keeps_failing(void **state)
{
	mock_nic.failing_resets = UINT_MAX;
	open_nic((struct uroce_ethdev_config){0});
	mock_nic_raise(RTE_ETH_EVENT_INTR_RESET);
	STEP_UNTIL(mock_nic.resets != 0);
	nic->ops->close(nic);
	nic = NULL;
	assert_false(rte_eth_dev_is_valid_port(mock_nic.port));
}

/* Steps for longer than a failed reset waits before the next. */
static void assert_no_further_reset(void)
{
	for (unsigned int ms = 0; ms < PORT_RESET_RETRY_NS / NS_PER_MS * 3 / 2; ms++)
		step_queues(1);
	assert_int_equal(mock_nic.resets, 1);
	assert_false(is_up());
}

static void port_that_is_unplugged_in_a_reset_is_left_alone(void **state)
{
	mock_nic.failing_resets = UINT_MAX;
	open_nic((struct uroce_ethdev_config){0});
	mock_nic_raise(RTE_ETH_EVENT_INTR_RESET);
	STEP_UNTIL(mock_nic.resets != 0);
	mock_nic_raise(RTE_ETH_EVENT_INTR_RMV);
	assert_no_further_reset();
}

static void port_that_loses_its_mac_in_a_reset_stays_down(void **state)
{
	mock_nic.refuses_settings = true;
	open_nic((struct uroce_ethdev_config){.mac = {2, 0, 0, 0, 0, 1}, .may_keep_own_mac = true});
	assert_memory_not_equal(nic->mac, ((uint8_t[]){2, 0, 0, 0, 0, 1}), 6);
	mock_nic.mac_change = 1;
	mock_nic_raise(RTE_ETH_EVENT_INTR_RESET);
	STEP_UNTIL(mock_nic.resets != 0);
	assert_no_further_reset();
}

static void mtu_that_the_driver_refuses_is_named(void **state)
{
	const struct uroce_ethdev_config config = {.mtu = 4200};
	char error[UROCE_ETHDEV_ERROR_LENGTH];

	mock_nic.refuses_settings = true;
	assert_int_equal(uroce_ethdev_open(mock_nic.port, &config, &nic, error), -EPERM);
	assert_non_null(strstr(error, "it refuses --mtu 4200"));
}

static void one_poll_finds_a_frame_on_any_queue(void **state)
{
	struct uroce_frame frame;

	open_nic((struct uroce_ethdev_config){.rx_queues = 4});
	for (unsigned int i = 0; i < 2; i++) {
		mock_nic.arrivals[mock_nic.arrival_count++] = rte_pktmbuf_alloc(small_mbufs);
		assert_int_equal(nic->queues[0]->ops->receive(nic->queues[0], &frame, 1), 1);
		nic->queues[0]->ops->release(nic->queues[0], &frame, 1);
	}
}

static void engine_never_asks_the_port_for_its_link(void **state)
{
	open_nic((struct uroce_ethdev_config){0});
	mock_nic.link_reads_by_test = 0;
	assert_true(is_up());
	assert_int_equal(nic->ops->status(nic).speed, 10000);
	assert_int_equal(mock_nic.link_reads_by_test, 0);
}

static void idle_engine_still_calls_the_transmit_function(void **state)
{
	struct uroce_link_queue *queue;
	struct uroce_frame frame;

	open_nic((struct uroce_ethdev_config){0});
	queue = nic->queues[0];
	queue->ops->descriptor(queue);
	assert_int_equal(mock_nic.empty_tx_bursts, 1);
	for (unsigned int i = 0; i < 1024; i++)
		queue->ops->receive(queue, &frame, 1);
	assert_int_equal(mock_nic.empty_tx_bursts, 2);
}

static void pfc_is_set_for_its_priority_and_pause_goes_off(void **state)
{
	mock_nic.pause = RTE_ETH_FC_FULL;
	open_nic((struct uroce_ethdev_config){.pfc_priorities = 1 << 3});
	assert_int_equal(mock_nic.pfc_priorities, 1 << 3);
	assert_int_equal(mock_nic.pause, RTE_ETH_FC_NONE);
}

static void short_frame_is_padded(void **state)
{
	open_nic((struct uroce_ethdev_config){0});
	assert_false(is_refused(nic->queues[0], 42));
	assert_int_equal(mock_nic.last_tx_length, 60);
}

static struct rte_mbuf *filled_mbuf(uint8_t byte, uint16_t length)
{
	struct rte_mbuf *mbuf = rte_pktmbuf_alloc(small_mbufs);

	memset(rte_pktmbuf_append(mbuf, length), byte, length);
	return mbuf;
}

static void small_bursts_get_every_frame_in_order(void **state)
{
	struct uroce_link_queue *queue;
	struct uroce_frame frames[3];
	unsigned int next = 0;

	open_nic((struct uroce_ethdev_config){0});
	queue = nic->queues[0];
	for (; mock_nic.arrival_count < 20; mock_nic.arrival_count++)
		mock_nic.arrivals[mock_nic.arrival_count] = filled_mbuf(mock_nic.arrival_count, 60);
	while (next < 20) {
		unsigned int count = queue->ops->receive(queue, frames, 3);

		assert_int_equal(count, RTE_MIN(3U, 20 - next));
		for (unsigned int i = 0; i < count; i++)
			assert_int_equal(frames[i].data[0], next++);
		queue->ops->release(queue, frames, count);
		if (next == 3)
			assert_int_equal(queue->ops->descriptor(queue), UROCE_LINK_HAS_FRAMES);
	}
}

static void chained_frame_comes_in_one_piece_with_its_stripped_tag(void **state)
{
	static const uint8_t tag[] = {0x81, 0x00, 0x60, 0x07};
	struct rte_mbuf *head = filled_mbuf(1, 1000);
	struct uroce_frame frame;

	open_nic((struct uroce_ethdev_config){.mtu = 4200});
	rte_pktmbuf_chain(head, filled_mbuf(2, 1000));
	rte_pktmbuf_chain(head, filled_mbuf(3, 500));
	head->ol_flags = RTE_MBUF_F_RX_VLAN | RTE_MBUF_F_RX_VLAN_STRIPPED;
	head->vlan_tci = 0x6007;
	mock_nic.arrivals[mock_nic.arrival_count++] = head;
	assert_int_equal(nic->queues[0]->ops->receive(nic->queues[0], &frame, 1), 1);
	assert_int_equal(frame.length, 2504);
	assert_memory_equal(frame.data + 12, tag, sizeof(tag));
	for (unsigned int i = 16; i < frame.length; i++)
		assert_int_equal(frame.data[i], 1 + (i - 4) / 1000);
	nic->queues[0]->ops->release(nic->queues[0], &frame, 1);
}

TOPIC("ethdev", fixture_test(raw_rules_send_each_qp_to_its_engine),
      fixture_test(bth_rules_lie_behind_a_jump_and_drop_nothing),
      fixture_test(rules_that_fit_only_in_part_are_removed),
      fixture_test(port_that_accepts_any_pattern_gets_no_rule),
      fixture_test(shared_port_gets_no_rule),
      fixture_test(reset_waits_for_every_engine_and_restores_the_port),
      fixture_test(driver_that_recovers_by_itself_is_left_alone),
      fixture_test(port_that_is_unplugged_refuses_frames),
      fixture_test(link_closes_while_its_reset_keeps_failing),
      fixture_test(port_that_is_unplugged_in_a_reset_is_left_alone),
      fixture_test(port_that_loses_its_mac_in_a_reset_stays_down),
      fixture_test(mtu_that_the_driver_refuses_is_named),
      fixture_test(one_poll_finds_a_frame_on_any_queue),
      fixture_test(engine_never_asks_the_port_for_its_link),
      fixture_test(idle_engine_still_calls_the_transmit_function),
      fixture_test(pfc_is_set_for_its_priority_and_pause_goes_off),
      fixture_test(short_frame_is_padded), fixture_test(small_bursts_get_every_frame_in_order),
      fixture_test(chained_frame_comes_in_one_piece_with_its_stripped_tag))
