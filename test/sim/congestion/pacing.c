/* SPDX-License-Identifier: BSD-3-Clause */
/* A QP's rate limit. */
#include "sim.h"

#define TICK 16384
#define DEPTH 2048
/* A write with this payload is 1,000 bytes from its IP header on: 1 ms at 8 Mb/s. */
#define PAYLOAD_OF_1000 940
#define PACKET_A_MS 8000

static void set_limit(struct sim_endpoint *ep, uint32_t kbps)
{
	assert_ok(uroce_qp_modify(ep->qp, &(struct uroce_qp_attr){.rate_limit_kbps = kbps},
				  UROCE_QP_ATTR_RATE_LIMIT));
}

static void use_deep_queues(struct sim *sim, enum uroce_qp_type type)
{
	sim->init.max_send_wr = sim->cq_depth = DEPTH;
	sim_reconnect_as(sim, type);
}

static void fill_send_queue(struct sim_endpoint *ep, enum uroce_wr_opcode opcode, uint32_t length)
{
	struct uroce_wc wc;

	while (uroce_cq_poll(ep->send_cq, &wc, 1) == 1)
		assert_int_equal(wc.status, UROCE_WC_SUCCESS);
	for (uint32_t queued = sim_status(ep).sends_queued; queued < DEPTH; queued++)
		sim_post(ep, opcode, 0, length);
}

/* The lane's rate in kb/s, from its second burst to its last. */
static double measured_rate(const struct sim_lane *lane)
{
	uint64_t from = 0, bytes = 0;

	for (unsigned int i = 0; i < lane->count; i++) {
		const struct sim_record *record = lane->log[i];

		if (from == 0 && record->time > lane->log[0]->time)
			from = record->time;
		else if (from != 0 && record->time > from)
			bytes += record->length - AT_IP;
	}
	return (double)bytes * 8e6 / (double)(lane->log[lane->count - 1]->time - from);
}

static void assert_rate(const struct sim_lane *lane, uint32_t kbps)
{
	assert_in_range((uint64_t)measured_rate(lane), kbps - kbps / 50, kbps + kbps / 50);
}

/* Node a keeps its queue full for 100 packets on the lane, and for at least 12 ticks. */
static void keep_sending(struct sim *sim, const struct sim_lane *lane, enum uroce_wr_opcode opcode,
			 uint32_t length)
{
	uint64_t until = sim->now + UINT64_C(12) * TICK;

	while (lane->count < 100 || sim->now < until) {
		fill_send_queue(sim->a->ep, opcode, length);
		sim_settle(sim);
		sim_tick(sim, sim->now + SECONDS);
	}
}

static void assert_holds_rates(struct sim *sim, enum uroce_qp_type type,
			       enum uroce_wr_opcode opcode)
{
	static const uint32_t rates[] = {100, 7000, 1000000, 50000000};
	const uint32_t lengths[] = {64, type == UROCE_QP_UD ? 4096 : 0x10000};
	struct sim_node *paced = opcode == UROCE_WR_READ ? sim->b : sim->a;

	FOR_EACH (kbps, rates)
		FOR_EACH (length, lengths) {
			runner_case("%u kb/s, %u bytes", *kbps, *length);
			use_deep_queues(sim, type);
			set_limit(paced->ep, *kbps);
			keep_sending(sim, &paced->port.out, opcode, *length);
			assert_rate(&paced->port.out, *kbps);
			assert_int_equal(sim_counter(sim->a, "retransmitted_pkts"), 0);
		}
}

static void rc_holds_its_rate(void **state)
{
	assert_holds_rates(*state, UROCE_QP_RC, UROCE_WR_WRITE);
}

static void uc_holds_its_rate(void **state)
{
	assert_holds_rates(*state, UROCE_QP_UC, UROCE_WR_WRITE);
}

static void ud_holds_its_rate(void **state)
{
	assert_holds_rates(*state, UROCE_QP_UD, UROCE_WR_SEND);
}

static void read_responses_hold_the_rate(void **state)
{
	assert_holds_rates(*state, UROCE_QP_RC, UROCE_WR_READ);
}

static void engine_that_wakes_late_holds_the_rate(void **state)
{
	struct sim *sim = *state;

	use_deep_queues(sim, UROCE_QP_RC);
	set_limit(sim->a->ep, 1000000);
	for (unsigned int i = 0; i < 20; i++, sim->now += 500 * US) {
		fill_send_queue(sim->a->ep, UROCE_WR_WRITE, SIM_MTU);
		sim_settle(sim);
	}
	assert_rate(sim->a_to_b, 1000000);
}

static void idle_time_is_not_saved_up(void **state)
{
	struct sim *sim = *state;

	set_limit(sim->a->ep, PACKET_A_MS);
	for (unsigned int round = 1; round <= 2; round++) {
		sim_advance(sim, SECONDS);
		sim_post(sim->a->ep, UROCE_WR_WRITE, 0, 8 * SIM_MTU);
		sim_settle(sim);
		assert_int_equal(sim->a_to_b->count, 8 * round - 7);
	}
}

static void limit_can_be_changed_in_rts(void **state)
{
	static const uint32_t rates[] = {100, 1000000, 5000, 0};
	static const enum uroce_wr_opcode opcodes[] = {UROCE_WR_WRITE, UROCE_WR_READ};
	struct sim *sim = *state;

	FOR_EACH (opcode, opcodes) {
		struct sim_node *paced = *opcode == UROCE_WR_READ ? sim->b : sim->a;
		long blocks;

		use_deep_queues(sim, UROCE_QP_RC);
		blocks = paced->heap.blocks;
		for (const uint32_t *kbps = rates; *kbps != 0; kbps++) {
			runner_case("opcode %d, %u kb/s", *opcode, *kbps);
			sim_clear(sim);
			set_limit(paced->ep, *kbps);
			assert_int_equal(sim_status(paced->ep).rate_kbps, *kbps);
			/*
			 * A new limit applies at once: the last packet's time at the old rate is
			 * not waited out.
			 */
			sim_advance(sim, 2 * MS);
			assert_true(kbps == rates || paced->port.out.count > 0);
			sim_clear(sim);
			keep_sending(sim, &paced->port.out, *opcode, SIM_MTU);
			assert_rate(&paced->port.out, *kbps);
		}
		set_limit(paced->ep, 0);
		sim_advance(sim, TICK);
		assert_int_equal(sim_status(sim->a->ep).sends_queued, 0);
		assert_int_equal(paced->heap.blocks, blocks);
	}
}

static void waiting_is_counted(void **state)
{
	struct sim *sim = *state;
	uint64_t began = sim->now;

	set_limit(sim->a->ep, PACKET_A_MS);
	for (unsigned int i = 0; i < 11; i++)
		sim_post(sim->a->ep, UROCE_WR_WRITE, 0, PAYLOAD_OF_1000);
	sim_run(sim);
	/* The pacer starts with 20 us of allowance. */
	assert_in_range(sim->now - began, 10 * MS - 20 * US, 10 * MS - 20 * US + TICK);
	began = sim->now - began;
	sim_advance(sim, SECONDS);
	assert_counters(sim->a, "sent_bytes=11000 stalled_pacing_ns=%u", (unsigned int)began);
	assert_int_equal(sim_qp_counter(sim->a->ep, "stalled_pacing_ns"), began);
}

static void no_other_qp_and_no_ack_waits(void **state)
{
	struct sim *sim = *state;
	struct sim_endpoint *other = sim_endpoint_create(sim->a, 0);
	uint64_t ids[3];

	sim_connect(other, sim_endpoint_create(sim->b, 0));
	set_limit(sim->a->ep, 100);
	sim_post(sim->a->ep, UROCE_WR_WRITE, 0, SIM_BUFFER);
	sim_settle(sim);

	ids[0] = sim_post(other, UROCE_WR_WRITE, 0, SIM_BUFFER);
	ids[1] = sim_post(sim->b->ep, UROCE_WR_WRITE, 0, SIM_BUFFER);
	ids[2] = sim_post(sim->b->ep, UROCE_WR_FETCH_ADD, 0, 8);
	/* No time passes here. */
	sim_settle(sim);
	assert_succeeds(other->send_cq, ids[0]);
	assert_succeeds(sim->b->ep->send_cq, ids[1]);
	assert_succeeds(sim->b->ep->send_cq, ids[2]);
	assert_empty(sim->a->ep->send_cq);
	assert_int_equal(sim_qp_counter(other, "stalled_pacing_ns"), 0);
}

static void requests_and_responses_take_turns(void **state)
{
	struct sim *sim = *state;
	uint64_t id;

	set_limit(sim->a->ep, PACKET_A_MS);
	sim_post(sim->b->ep, UROCE_WR_READ, 0, SIM_BUFFER);
	sim_settle(sim);
	id = sim_post(sim->a->ep, UROCE_WR_WRITE, 0, 60 * SIM_MTU);
	sim_advance(sim, 140 * MS);
	assert_succeeds(sim->a->ep->send_cq, id);
	assert_in_range(sim_status(sim->b->ep).unacked_psn - sim->attr.sq_psn, 60, 80);
	assert_rate(sim->a_to_b, PACKET_A_MS);
}

/* A packet takes 330 ms at this rate, which is 80 ACK timeouts. */
static void slowest_rate_causes_no_timeout(void **state)
{
	struct sim *sim = *state;

	sim->attr.mtu = 4096;
	sim->attr.timeout = 10;
	sim->attr.retry = 0;
	sim->attr.rate_limit_kbps = 100;
	sim_reconnect(sim);
	FOR_EACH (node, sim->nodes) {
		sim_post(node->ep, UROCE_WR_WRITE, 0, 0x4000);
		sim_post(node->ep, UROCE_WR_READ, 0, 0x8000);
		sim_post(node->ep, UROCE_WR_WRITE, 0, 0x4000);
		sim_post(node->ep, UROCE_WR_FETCH_ADD, 0, 8);
	}
	sim_run(sim);
	FOR_EACH (node, sim->nodes)
		assert_counters(node, "local_ack_timeout_err=0 rx_write_requests=2 "
				      "rx_read_requests=1 rx_atomic_requests=1");
}

TOPIC("pacing", sim_test(rc_holds_its_rate), sim_test(uc_holds_its_rate),
      sim_test(ud_holds_its_rate), sim_test(read_responses_hold_the_rate),
      sim_test(engine_that_wakes_late_holds_the_rate), sim_test(idle_time_is_not_saved_up),
      sim_test(limit_can_be_changed_in_rts), sim_test(waiting_is_counted),
      sim_test(no_other_qp_and_no_ack_waits), sim_test(requests_and_responses_take_turns),
      sim_test(slowest_rate_causes_no_timeout))
