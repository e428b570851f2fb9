/* SPDX-License-Identifier: BSD-3-Clause */
/* On the local device a responder waits for a receive. That wait must not fail the requester. */
#include "events.h"
#include "paged.h"

#define SLACK (100 * US)
#define SHORT_TIMEOUT 12 /* the shortest, 16.8 ms */

/* The receiver has the usual timeout, and so can't guess the sender's. */
static struct sim *restart(void **state, uint8_t timeout, uint8_t retry, uint8_t rnr_retry,
			   bool has_srq)
{
	struct sim *sim = sim_restart(state, &(struct sim_config){.shared_device = true});
	struct uroce_qp_attr attr;

	if (has_srq)
		assert_ok(uroce_srq_create(uroce_device_engine(sim->b->device, 0), sim->b->pd,
					   &(struct uroce_srq_attr){8, 1, 0}, NULL, &sim->b->srq));
	sim_reconnect(sim);
	attr = sim_attr_to(sim->b->ep);
	attr.timeout = timeout;
	attr.retry = retry;
	attr.rnr_retry = rnr_retry;
	sim_set_state(sim->a->ep, UROCE_QP_RESET);
	assert_ok(uroce_qp_connect(sim->a->ep->qp, &attr));
	return sim;
}

static void assert_delivered(struct sim *sim, uint64_t id)
{
	uint64_t receive = sim_post_recv(sim->b->ep, 0, 3 * SIM_MTU);

	sim_run(sim);
	assert_succeeds(sim->a->ep->send_cq, id);
	assert_succeeds(sim->b->ep->recv_cq, receive);
}

static void no_timeout_is_too_short(void **state)
{
	static const uint64_t delays[] = {MS, 19 * MS, 21 * MS, 600 * MS};
	static const enum uroce_wr_opcode opcodes[] = {UROCE_WR_SEND, UROCE_WR_WRITE_WITH_IMM};

	for (uint8_t timeout = 0; timeout <= 16; timeout++) {
		struct sim *sim = restart(state, timeout, 0, 7, timeout % 2);

		FOR_EACH (delay, delays)
			FOR_EACH (opcode, opcodes) {
				uint64_t id = sim_post(sim->a->ep, *opcode, 0, 3 * SIM_MTU);

				runner_case("timeout %u, opcode %u, %lu ns", timeout, *opcode,
					    (unsigned long)*delay);
				sim_advance(sim, *delay);
				assert_delivered(sim, id);
			}
		assert_int_equal(sim_counter(sim->a, "local_ack_timeout_err"), 0);
	}
}

static void first_message_is_waited_for(void **state)
{
	for (int has_srq = 0; has_srq <= 1; has_srq++) {
		struct sim *sim = restart(state, SHORT_TIMEOUT, 0, 0, has_srq);
		uint64_t id = sim_post(sim->a->ep, UROCE_WR_SEND, 0, 8);

		sim_advance(sim, 19 * MS);
		assert_delivered(sim, id);
		assert_wire(sim, sim->a_to_b, "send:0");
		assert_int_equal(sim->b_to_a->count, 2);
		/* An ACK of nothing new, with a credit count of 0. */
		assert_int_equal(sim->b_to_a->log[0]->packet.psn, sim->attr.sq_psn - 1);
		assert_int_equal(sim->b_to_a->log[0]->packet.syndrome, 0);
		assert_int_equal(sim->b_to_a->log[1]->packet.syndrome, ACK);
		assert_counters(sim->a, "rdma_sends=1");
		assert_counters(sim->b, "rdma_recvs=1 forgiven_late_receives=1");
	}
}

static void each_message_of_a_run_gets_its_own_wait(void **state)
{
	struct sim *sim = restart(state, SHORT_TIMEOUT, 0, 0, false);

	for (unsigned int i = 0; i < 30; i++)
		sim_post(sim->a->ep, UROCE_WR_SEND, 0, 8);
	for (uint64_t id = 1; id <= 30; id++) {
		sim_advance(sim, 18 * MS);
		sim_post_recv(sim->b->ep, 0, 8);
		sim_advance(sim, SLACK);
		assert_succeeds(sim->a->ep->send_cq, id);
	}
	assert_counters(sim->a, "rdma_sends=30");
	assert_counters(sim->b, "rdma_recvs=30 forgiven_late_receives=30");
	assert_event(sim->b, uroce_qp_number(sim->b->ep->qp), "late_receive", "forgiven",
		     "--strict");
}

static void lost_ack_of_no_credits_is_sent_again(void **state)
{
	struct sim *sim = restart(state, SHORT_TIMEOUT, 1, 0, false);
	uint64_t id = sim_post(sim->a->ep, UROCE_WR_SEND, 0, 8);

	sim_drop_nth(sim->b_to_a, 1);
	sim_advance(sim, 19 * MS);
	assert_delivered(sim, id);
	assert_int_equal(sim_counter(sim->a, "local_ack_timeout_err"), 1);
}

static void earlier_read_is_answered_again_meanwhile(void **state)
{
	struct sim *sim = restart(state, SHORT_TIMEOUT, 1, 0, false);
	uint64_t id = sim_post(sim->a->ep, UROCE_WR_READ, 0, 8);

	sim_post(sim->a->ep, UROCE_WR_SEND, 0, 8);
	sim_drop_nth(sim->b_to_a, 1);
	sim_advance(sim, 19 * MS);
	assert_succeeds(sim->a->ep->send_cq, id);
	assert_delivered(sim, id + 1);
}

/* The receiver stops during its wait, and in the second case between its RNR NAKs. */
static void receiver_may_lose_its_cpu(void **state)
{
	static const uint64_t moments[] = {MS, 50 * MS};

	FOR_EACH (moment, moments) {
		struct sim *sim = restart(state, SHORT_TIMEOUT, 0, 7, false);
		uint64_t id = sim_post(sim->a->ep, UROCE_WR_SEND, 0, 8);

		sim_advance(sim, *moment);
		sim->b->paused = 1;
		sim_advance(sim, 200 * MS);
		sim->b->paused = 0;
		assert_delivered(sim, id);
	}
}

static void sender_still_gives_up_on_a_receiver_that_has_gone(void **state)
{
	struct sim *sim = restart(state, SHORT_TIMEOUT, 2, 7, false);
	uint64_t id = sim_post(sim->a->ep, UROCE_WR_SEND, 0, 8);

	sim_advance(sim, MS);
	sim_set_state(sim->b->ep, UROCE_QP_RESET);
	sim_advance(sim, 250 * MS + 3 * (UINT64_C(4096) << SHORT_TIMEOUT));
	assert_completes(sim->a->ep->send_cq, id, UROCE_WC_RETRY_EXC_ERR);
	assert_int_equal(sim_counter(sim->a, "local_ack_timeout_err"), 3);
}

static void timeout_is_as_short_as_ever_after_the_wait(void **state)
{
	struct sim *sim = restart(state, SHORT_TIMEOUT, 0, 0, false);
	uint64_t id = sim_post(sim->a->ep, UROCE_WR_SEND, 0, 8);

	sim_advance(sim, MS);
	assert_delivered(sim, id);
	sim->a_to_b->cut = true;
	id = sim_post(sim->a->ep, UROCE_WR_WRITE, 0, 8);
	sim_advance(sim, (UINT64_C(4096) << SHORT_TIMEOUT) + SLACK);
	assert_completes(sim->a->ep->send_cq, id, UROCE_WC_RETRY_EXC_ERR);
}

static void wait_for_pages_does_not_fail_the_sender(void **state)
{
	struct sim *sim;
	struct area area;
	uint64_t id;

	restart(state, SHORT_TIMEOUT, 0, 7, false);
	sim = paged_sim(state);
	area = area_map(sim->b, ANONYMOUS);
	id = region_post(region_over(&area), UROCE_WR_WRITE, 0, 2 * PAGE);
	pager_stall(sim->b);
	sim_settle(sim);
	pager_await_stall(sim->b);
	sim_advance(sim, 400 * MS);
	pager_release(sim->b);
	sim_run(sim);
	assert_succeeds(sim->a->ep->send_cq, id);
}

TOPIC("late_receives", sim_test(no_timeout_is_too_short), sim_test(first_message_is_waited_for),
      sim_test(each_message_of_a_run_gets_its_own_wait),
      sim_test(lost_ack_of_no_credits_is_sent_again),
      sim_test(earlier_read_is_answered_again_meanwhile), sim_test(receiver_may_lose_its_cpu),
      sim_test(sender_still_gives_up_on_a_receiver_that_has_gone),
      sim_test(timeout_is_as_short_as_ever_after_the_wait),
      paged_test(wait_for_pages_does_not_fail_the_sender))
