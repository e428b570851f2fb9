/* SPDX-License-Identifier: BSD-3-Clause */
/* A link that has no room, a QP's send window, and the limit on packets in flight to one peer. */
#include "sim.h"
#include "uroce_limits.h"

static void full_link_delays_but_loses_nothing(void **state)
{
	struct sim *sim = *state;

	sim_post_recv(sim->b->ep, 0, 5000);
	sim_post(sim->a->ep, UROCE_WR_SEND, 0, 5000);
	sim_post(sim->b->ep, UROCE_WR_READ, 5000, 5000);
	sim_post(sim->a->ep, UROCE_WR_WRITE, 10000, 5000);
	for (unsigned int round = 0; round < 100; round++) {
		sim->a->port.room = round % 3 == 0;
		sim->b->port.room = round % 7 == 0;
		sim_advance(sim, 10 * US);
	}
	assert_succeeds(sim->b->ep->recv_cq, 1);
	assert_succeeds(sim->a->ep->send_cq, 2);
	assert_succeeds(sim->b->ep->send_cq, 3);
	assert_succeeds(sim->a->ep->send_cq, 4);
	assert_landed(sim->b, 0, 15000);
	assert_counters(sim->a, "sent_pkts=15 rdma_sends=1 rx_read_requests=1");
	assert_counters(sim->b, "rcvd_pkts=15 rdma_recvs=1 rx_write_requests=1");
}

static void backlog_is_flushed_without_new_work(void **state)
{
	struct sim *sim = *state;
	uint64_t id = sim_post(sim->a->ep, UROCE_WR_WRITE, 0, 100000);

	sim->a->port.backlogged = true;
	sim_settle(sim);
	assert_int_equal(sim->a_to_b->count, 0);
	assert_true(uroce_engine_next_timer(uroce_device_engine(sim->a->device, 0)) <=
		    sim->now + MS);
	sim->a->port.backlogged = false;
	sim_advance(sim, MS);
	assert_succeeds(sim->a->ep->send_cq, id);
	assert_counters(sim->a, "sent_pkts=98");
}

static void refused_frame_is_counted_and_sent_again(void **state)
{
	struct sim *sim = *state;
	uint64_t id = sim_post(sim->a->ep, UROCE_WR_WRITE, 0, 2000);

	sim->a->port.refusals = 1;
	sim_settle(sim);
	assert_succeeds(sim->a->ep->send_cq, id);
	assert_counters(sim->a, "sent_pkts=4 send_err=1 rcvd_seq_err=1 completer_retry_err=1 "
				"retransmitted_pkts=2");
}

static void send_into_silence(struct sim *sim)
{
	sim->attr.mtu = 256;
	sim_reconnect(sim);
	sim_impersonate(sim->b);
	sim_post(sim->a->ep, UROCE_WR_WRITE, 0, SIM_BUFFER);
	sim_settle(sim);
}

static void assert_stopped_asking_for_an_ack(struct sim *sim, unsigned int sent)
{
	assert_int_equal(sim->a_to_b->count, sent);
	assert_true(sim->a_to_b->log[sent - 1]->packet.ack_request);
}

static void window_bounds_what_is_unacknowledged(void **state)
{
	struct sim *sim = *state;

	send_into_silence(sim);
	assert_stopped_asking_for_an_ack(sim, MAX_WINDOW);
	sim_inject(sim->a, ACKNOWLEDGE, .psn = 9, .syndrome = ACK);
	assert_stopped_asking_for_an_ack(sim, MAX_WINDOW + 10);
}

static void window_shrinks_after_a_loss_and_grows_back(void **state)
{
	struct sim *sim = *state;

	send_into_silence(sim);
	sim->a_to_b->cut = false;
	sim_clear(sim);
	sim->b->paused = 1;
	sim_inject(sim->a, ACKNOWLEDGE, .syndrome = NAK_SEQUENCE);
	assert_in_range(sim_status(sim->a->ep).window, 1, MAX_WINDOW / 2);
	assert_stopped_asking_for_an_ack(sim, sim_status(sim->a->ep).window);
	sim->b->paused = 0;
	sim_settle(sim);
	assert_succeeds(sim->a->ep->send_cq, 1);
	/* The window grows by one for each window that arrives, and faster once the loss is old. */
	assert_int_equal(sim_status(sim->a->ep).window, MAX_WINDOW / 2 + 7);
	sim_advance(sim, SIM_LOSSY);
	sim_post(sim->a->ep, UROCE_WR_WRITE, 0, MAX_WINDOW / 2 * 256);
	sim_settle(sim);
	assert_int_equal(sim_status(sim->a->ep).window, MAX_WINDOW);
}

static void all_qps_together_keep_within_the_links_capacity(void **state)
{
	struct sim *sim = sim_restart(state, &(struct sim_config){.capacity = 50});

	for (unsigned int i = 0; i < 8; i++) {
		struct sim_endpoint *ep = sim_endpoint_create(sim->a, 0);

		sim_connect(ep, sim_endpoint_create(sim->b, 0));
		sim_post(ep, UROCE_WR_WRITE, i * 20 * SIM_MTU, 20 * SIM_MTU);
	}
	sim->b->paused = 1;
	sim_settle(sim);
	assert_stopped_asking_for_an_ack(sim, 50);
	sim->b->paused = 0;
	sim_settle(sim);
	assert_landed(sim->b, 0, 160 * SIM_MTU);
	assert_counters(sim->a, "sent_pkts=160");
}

static void qp_with_a_dead_peer_does_not_hold_up_the_others(void **state)
{
	struct sim *sim = sim_restart(state, &(struct sim_config){.capacity = 50});
	struct sim_endpoint *alive = sim_endpoint_create(sim->a, 0);

	sim_connect(alive, sim_endpoint_create(sim->b, 0));
	sim_set_state(sim->b->ep, UROCE_QP_ERROR);
	sim_post(sim->a->ep, UROCE_WR_WRITE, 0, 50 * SIM_MTU);
	sim_settle(sim);

	uint64_t id = sim_post(alive, UROCE_WR_WRITE, 0, SIM_BUFFER);

	sim_advance(sim, SIM_TIMEOUT / 2);
	assert_succeeds(alive->send_cq, id);
}

static void long_message_to_a_dead_peer_does_not_starve_the_others(void **state)
{
	struct sim *sim = sim_restart(state, &(struct sim_config){.capacity = 50});
	struct sim_endpoint *alive = sim_endpoint_create(sim->a, 0);

	sim_connect(alive, sim_endpoint_create(sim->b, 0));
	sim_set_state(sim->b->ep, UROCE_QP_ERROR);
	sim_post(sim->a->ep, UROCE_WR_WRITE, 0, SIM_BUFFER);

	uint64_t id = sim_post(alive, UROCE_WR_WRITE, 0, SIM_BUFFER);

	sim_advance(sim, SIM_TIMEOUT);
	assert_succeeds(alive->send_cq, id);
}

static void long_message_does_not_keep_a_short_one_waiting(void **state)
{
	struct sim *sim = *state;
	struct sim_endpoint *other = sim_endpoint_create(sim->a, 0);

	sim_connect(other, sim_endpoint_create(sim->b, 0));
	sim_post(sim->a->ep, UROCE_WR_WRITE, 0, SIM_BUFFER);

	uint64_t id = sim_post(other, UROCE_WR_WRITE, 0, 8);

	for (unsigned int i = 0; i < 4; i++) {
		sim_step(sim->a);
		sim_step(sim->b);
	}
	assert_succeeds(other->send_cq, id);
	assert_empty(sim->a->ep->send_cq);
}

static void any_burst_size_works(void **state)
{
	static const unsigned int bursts[] = {1, 3, UROCE_MAX_BURST};

	FOR_EACH (burst, bursts) {
		struct sim *sim =
			sim_restart(state, &(struct sim_config){.burst = *burst, .engines = 2});

		runner_case("burst %u", *burst);
		sim_reconnect_on(sim, 1);
		sim_post(sim->a->ep, UROCE_WR_WRITE, 0, SIM_BUFFER / 2);
		sim_post(sim->b->ep, UROCE_WR_READ, SIM_BUFFER / 2, SIM_BUFFER / 2);
		sim_settle(sim);
		assert_landed(sim->b, 0, SIM_BUFFER);
		assert_counters(sim->a, "sent_pkts=256 rx_read_requests=1");
	}
}

TOPIC("back_pressure", sim_test(full_link_delays_but_loses_nothing),
      sim_test(backlog_is_flushed_without_new_work),
      sim_test(refused_frame_is_counted_and_sent_again),
      sim_test(window_bounds_what_is_unacknowledged),
      sim_test(window_shrinks_after_a_loss_and_grows_back),
      sim_test(all_qps_together_keep_within_the_links_capacity),
      sim_test(qp_with_a_dead_peer_does_not_hold_up_the_others),
      sim_test(long_message_to_a_dead_peer_does_not_starve_the_others),
      sim_test(long_message_does_not_keep_a_short_one_waiting), sim_test(any_burst_size_works))
