/* SPDX-License-Identifier: BSD-3-Clause */
/* Requests for the SRQs of several engines, from our initiator and from one that does not wait. */
#include "sim.h"

#define GAP_WAIT (5 * MS)
#define HOLD SECONDS

static int setup(void **state)
{
	*state = NULL;
	sim_reconnect_xrc(sim_restart(state, &(struct sim_config){.engines = 3}));
	return 0;
}

static int teardown(void **state)
{
	return sim_teardown(state);
}

static void inject_to(struct sim *sim, unsigned int srq, struct sim_packet packet)
{
	sim_impersonate(sim->a);
	packet.opcode += XRC;
	packet.srqn = sim->b->xrc_srqs[srq].number;
	packet.key = sim->b->key;
	packet.va += sim->b->iova;
	packet.ack_request = true;
	sim_inject_packet(sim->b, packet);
}

/* Writes the byte whose offset is the PSN. */
static void inject_write(struct sim *sim, unsigned int srq, uint32_t psn)
{
	inject_to(sim, srq,
		  (struct sim_packet){WRITE_ONLY, .psn = psn, .va = psn, .dma_length = 1,
				      .length = 1, .payload = sim->a->buffer + psn});
}

static void initiator_waits_only_between_engines(void **state)
{
	struct sim *sim = *state;
	struct sim_xrc_srq *srqs = sim->b->xrc_srqs,
			   *second = sim_xrc_srq_create(sim->b, 1, sim->b->pd);

	sim->b->paused = 1 << 1;
	sim_xrc_post(&srqs[1], UROCE_WR_WRITE, 0, 8);
	sim_xrc_post(second, UROCE_WR_READ, 100, 2000);
	sim_xrc_post(&srqs[2], UROCE_WR_WRITE, 8, 8);
	sim_xrc_post(&srqs[0], UROCE_WR_WRITE, 16, 8);
	sim_settle(sim);
	assert_wire(sim, sim->a_to_b, "xrc_write:0 xrc_read:1");
	sim->b->paused = 0;
	sim_settle(sim);
	assert_wire(sim, sim->a_to_b, "xrc_write:0 xrc_read:1 xrc_write:3 xrc_write:4");
	assert_wire(sim, sim->b_to_a, "xrc_data_first:1 xrc_data_last:2 xrc_ack:3 xrc_ack:4");
	assert_int_equal(sim->b_to_a->log[3]->packet.msn, 4);
	assert_landed(sim->b, 0, 24);
	assert_counters(sim->b, "rx_write_requests=3 rx_read_requests=1");
}

static void unsignalled_request_does_not_hold_up_the_next_engines(void **state)
{
	struct sim *sim = *state;

	for (unsigned int i = 0; i < 6; i++) {
		struct uroce_sge sge = sim_sge(sim->a, i, 1);
		struct uroce_send_wr wr = sim_wr(sim->a, UROCE_WR_WRITE, &sge, i);

		wr.flags = 0;
		wr.remote_srqn = sim->b->xrc_srqs[i % 3].number;
		assert_ok(uroce_post_send(sim->a->ep->qp, &wr));
	}
	sim_settle(sim);
	assert_landed(sim->b, 0, 6);
}

static void request_waits_without_a_nak_for_an_engine_that_is_late(void **state)
{
	struct sim *sim = *state;

	sim->b->paused = 1 << 1;
	inject_write(sim, 1, 0);
	inject_write(sim, 2, 1);
	inject_write(sim, 0, 2);
	inject_write(sim, 2, 3);
	inject_write(sim, 1, 4);
	sim_advance(sim, GAP_WAIT / 2);
	assert_untouched(sim->b);
	sim->b->paused = 0;
	sim_advance(sim, 2 * HOLD);
	assert_wire(sim, sim->b_to_a, "xrc_ack:0 xrc_ack:1 xrc_ack:2 xrc_ack:3 xrc_ack:4");
	assert_landed(sim->b, 0, 5);
	assert_counters(sim->b, "rx_write_requests=5");
}

static void stream_of_requests_does_not_put_off_their_turn(void **state)
{
	struct sim *sim = *state;

	inject_write(sim, 2, 1);
	inject_write(sim, 1, 0);
	for (uint32_t psn = 2; psn < 40; psn++) {
		sim_advance(sim, 2 * US);
		inject_write(sim, 2, psn);
	}
	assert_landed(sim->b, 0, 40);
	assert_counters(sim->b, "rx_write_requests=40");
}

static void real_loss_draws_one_nak_after_the_wait(void **state)
{
	struct sim *sim = *state;

	inject_write(sim, 1, 0);
	inject_write(sim, 2, 2);
	inject_write(sim, 2, 3);
	sim_advance(sim, GAP_WAIT - US);
	assert_wire(sim, sim->b_to_a, "xrc_ack:0");
	sim_advance(sim, GAP_WAIT / 2);
	assert_wire(sim, sim->b_to_a, "xrc_ack:0 xrc_nak_seq:1");
	sim_advance(sim, HOLD / 10);
	inject_write(sim, 1, 1);
	sim_advance(sim, HOLD / 10);
	assert_wire(sim, sim->b_to_a, "xrc_ack:0 xrc_nak_seq:1 xrc_ack:1 xrc_ack:3");
	assert_landed(sim->b, 0, 4);
	assert_counters(sim->b, "rx_write_requests=4 out_of_seq_request=1");
}

static void held_request_is_dropped_in_the_end(void **state)
{
	struct sim *sim = *state;

	inject_write(sim, 2, 1);
	sim_advance(sim, 2 * HOLD);
	inject_write(sim, 1, 0);
	sim_advance(sim, 2 * HOLD);
	assert_wire(sim, sim->b_to_a, "xrc_nak_seq:0 xrc_ack:0");
	assert_landed(sim->b, 0, 1);
}

static void gap_that_no_other_engine_can_fill_draws_its_nak_at_once(void **state)
{
	struct sim *sim = *state;

	inject_to(sim, 1, (struct sim_packet){WRITE_LAST, .psn = 1, .length = 8});
	assert_wire(sim, sim->b_to_a, "xrc_nak_seq:0");

	sim = sim_restart(state, &(struct sim_config){0});
	sim_reconnect_xrc(sim);
	inject_write(sim, 1, 1);
	assert_wire(sim, sim->b_to_a, "xrc_nak_seq:0");
}

static void later_ack_does_not_overtake_read_responses(void **state)
{
	struct sim *sim = *state;

	sim->b->port.room = 1;
	inject_to(sim, 1, (struct sim_packet){READ_REQUEST, .dma_length = 3000});
	inject_write(sim, 2, 3);
	sim_advance(sim, MS);
	assert_untouched(sim->b);
	sim->b->port.room = SIM_UNLIMITED;
	sim_advance(sim, MS);
	assert_wire(sim, sim->b_to_a,
		    "xrc_data_first:0 xrc_data_middle:1 xrc_data_last:2 xrc_ack:3");
}

/* No other engine can go on before the responses have left, so their time is no sign of a loss. */
static void own_slow_responses_draw_no_nak(void **state)
{
	struct sim *sim = *state;

	sim->b->port.room = 0;
	inject_to(sim, 1, (struct sim_packet){READ_REQUEST, .dma_length = 8});
	inject_write(sim, 1, 2);
	sim_advance(sim, 2 * GAP_WAIT);
	sim->b->port.room = SIM_UNLIMITED;
	sim_settle(sim);
	inject_write(sim, 2, 1);
	sim_advance(sim, GAP_WAIT);
	assert_wire(sim, sim->b_to_a, "xrc_data:0 xrc_ack:1 xrc_ack:2");
}

static void held_send_that_finds_no_receive_draws_an_rnr_nak(void **state)
{
	struct sim *sim = *state;
	uint64_t receive;

	inject_to(sim, 2, (struct sim_packet){SEND_ONLY, .psn = 1});
	inject_write(sim, 2, 2);
	inject_write(sim, 1, 0);
	sim_advance(sim, 4 * GAP_WAIT);
	assert_wire(sim, sim->b_to_a, "xrc_ack:0 xrc_rnr:1");
	receive = sim_xrc_post_recv(&sim->b->xrc_srqs[2], 0, 8);
	inject_to(sim, 2, (struct sim_packet){SEND_ONLY, .psn = 1});
	inject_write(sim, 2, 2);
	sim_advance(sim, 2 * HOLD);
	assert_wire(sim, sim->b_to_a, "xrc_ack:0 xrc_rnr:1 xrc_ack:1 xrc_ack:2");
	assert_succeeds(sim->b->xrc_srqs[2].cq, receive);
}

static void held_request_that_fails_drops_those_behind_it(void **state)
{
	struct sim *sim = *state;

	inject_to(sim, 2, (struct sim_packet){FETCH_ADD, .psn = 1, .va = 1});
	inject_write(sim, 2, 2);
	inject_write(sim, 0, 3);
	inject_write(sim, 1, 0);
	sim_advance(sim, 2 * HOLD);
	assert_wire(sim, sim->b_to_a, "xrc_ack:0 xrc_nak_invalid:1");
	assert_landed(sim->b, 0, 1);
}

static void reset_drops_held_requests(void **state)
{
	struct sim *sim = *state;
	struct uroce_qp_attr attr = sim_attr_to(sim->a->ep);

	inject_write(sim, 2, 1);
	sim_set_state(sim->b->ep, UROCE_QP_RESET);
	assert_ok(uroce_qp_connect(sim->b->ep->qp, &attr));
	inject_write(sim, 1, 0);
	sim_advance(sim, 2 * HOLD);
	assert_wire(sim, sim->b_to_a, "xrc_ack:0");
	assert_landed(sim->b, 0, 1);
}

/* A replay asks for responses again, so it shows a gap even when it has the expected PSN. */
static void replay_of_a_read_that_never_came_is_not_held(void **state)
{
	struct sim *sim =
		sim_restart(state, &(struct sim_config){.engines = 3, .may_drop = {true, true}});
	struct sim_packet read = {READ_REQUEST, .dma_length = 8};

	sim_reconnect_xrc(sim);
	inject_to(sim, 1, read);
	read.reserved = SIM_OFFER;
	inject_to(sim, 1, read);
	sim_clear(sim);
	read.psn = 1;
	read.reserved = SIM_OFFER | 1;
	inject_to(sim, 1, read);
	sim_advance(sim, 2 * HOLD);
	assert_wire(sim, sim->b_to_a, "sack:1");
}

TOPIC("xrc_order", fixture_test(initiator_waits_only_between_engines),
      fixture_test(unsignalled_request_does_not_hold_up_the_next_engines),
      fixture_test(request_waits_without_a_nak_for_an_engine_that_is_late),
      fixture_test(stream_of_requests_does_not_put_off_their_turn),
      fixture_test(real_loss_draws_one_nak_after_the_wait),
      fixture_test(held_request_is_dropped_in_the_end),
      fixture_test(gap_that_no_other_engine_can_fill_draws_its_nak_at_once),
      fixture_test(later_ack_does_not_overtake_read_responses),
      fixture_test(own_slow_responses_draw_no_nak),
      fixture_test(held_send_that_finds_no_receive_draws_an_rnr_nak),
      fixture_test(held_request_that_fails_drops_those_behind_it),
      fixture_test(reset_drops_held_requests),
      fixture_test(replay_of_a_read_that_never_came_is_not_held))
