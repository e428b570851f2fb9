/* SPDX-License-Identifier: BSD-3-Clause */
/* XRC requests that name a wrong SRQ or QP, and SRQs and CQs that fail under a target. */
#include "events.h"

static int setup(void **state)
{
	sim_setup(state);
	sim_reconnect_xrc(*state);
	return 0;
}

static int teardown(void **state)
{
	return sim_teardown(state);
}

static void unknown_srq_is_an_invalid_request(void **state)
{
	for (unsigned int i = 0; i < 5; i++) {
		struct sim *sim = sim_restart_long(state, (struct sim_config){0});
		struct sim_xrc_srq *srqs = sim_reconnect_xrc(sim);
		uint32_t numbers[] = {0, srqs[2].number + 1, srqs->number + 0x8000, 0xffffff,
				      srqs[1].number};
		uint64_t id;

		runner_case("number %#x", numbers[i]);
		sim_xrc_srq_destroy(&srqs[1]);
		sim->a->ep->peer_qpn = numbers[i];
		id = sim_post(sim->a->ep, UROCE_WR_WRITE, 0, 8);
		sim_settle(sim);
		assert_wire(sim, sim->b_to_a, "xrc_nak_invalid:0");
		assert_completes(sim->a->ep->send_cq, id, UROCE_WC_REM_INV_REQ_ERR);
		assert_untouched(sim->b);
		assert_async(sim->b, "qp_req_err");
		assert_failed(sim->b->ep, "unknown_srq", LONG_A, "not in the XRC domain of QP");
		assert_failed(sim->a->ep, "remote_invalid_request", LONG_B, "XRC domain");
	}
}

static void srq_of_another_domain_is_unknown(void **state)
{
	struct sim *sim = *state;
	struct uroce_xrcd *own = sim->b->xrcd, *other;
	struct sim_xrc_srq *srq;

	sim->b->xrcd = NULL;
	srq = sim_xrc_srq_create(sim->b, 0, sim->b->pd);
	other = sim->b->xrcd;
	sim->b->xrcd = own;
	sim_xrc_post_recv(srq, 0, 8);
	sim_xrc_post(srq, UROCE_WR_SEND, 0, 8);
	sim_settle(sim);
	assert_wire(sim, sim->b_to_a, "xrc_nak_invalid:0");
	assert_empty(srq->cq);
	assert_untouched(sim->b);
	assert_string_equal(sim_reasons(sim->b), "unknown_srq");
	sim_xrc_srq_destroy(srq);
	assert_ok(uroce_xrcd_close(other));
}

static void reserved_byte_of_the_xrceth_is_ignored(void **state)
{
	struct sim *sim = *state;
	struct sim_xrc_srq *srq = sim->b->xrc_srqs;
	uint64_t receive = sim_xrc_post_recv(srq, 0, 8);

	sim_impersonate(sim->a);
	sim_inject(sim->b, XRC + SEND_ONLY, .srqn = 0xff000000 | srq->number);
	assert_succeeds(srq->cq, receive);
}

static void message_may_not_name_two_srqs(void **state)
{
	for (unsigned int engines = 1; engines <= 3; engines += 2)
		for (unsigned int second = SEND_LAST; second <= SEND_ONLY; second += 2) {
			struct sim *sim =
				sim_restart(state, &(struct sim_config){.engines = engines});
			struct sim_xrc_srq *srqs = sim_reconnect_xrc(sim);
			uint64_t receive = sim_xrc_post_recv(&srqs[1], 0, 4000);

			runner_case("%u engines, opcode %u", engines, second);
			sim_xrc_post_recv(&srqs[2], 0, 4000);
			sim_impersonate(sim->a);
			sim_inject(sim->b, XRC + SEND_FIRST, .srqn = srqs[1].number,
				   .length = SIM_MTU);
			sim_inject(sim->b, XRC + second, .psn = 1, .srqn = srqs[2].number,
				   .length = 8);
			sim_advance(sim, 101 * MS);
			assert_wire(sim, sim->b_to_a, "xrc_nak_invalid:1");
			assert_async(sim->b, "qp_req_err");
			assert_completes(srqs[1].cq, receive, UROCE_WC_WR_FLUSH_ERR);
			assert_empty(srqs[2].cq);
			assert_string_equal(sim_reasons(sim->b), "invalid_request");
		}
}

static void srq_that_is_destroyed_within_a_message_fails_the_target(void **state)
{
	struct sim *sim = *state;
	struct sim_xrc_srq *srq = sim->b->xrc_srqs;

	sim_xrc_post_recv(srq, 0, 4000);
	sim_impersonate(sim->a);
	sim_inject(sim->b, XRC + SEND_FIRST, .srqn = srq->number, .length = SIM_MTU,
		   .payload = sim->a->buffer);
	sim_xrc_srq_destroy(srq);
	sim_inject(sim->b, XRC + SEND_LAST, .psn = 1, .srqn = srq->number, .length = 8);
	assert_wire(sim, sim->b_to_a, "xrc_nak_invalid:1");
	assert_landed(sim->b, 0, SIM_MTU);
	assert_empty(srq->cq);
	assert_state(sim->b->ep, UROCE_QP_ERROR);
}

static void local_send_waits_for_a_receive_while_its_srq_lasts(void **state)
{
	struct sim *sim = sim_restart(state, &(struct sim_config){.shared_device = true});
	struct sim_xrc_srq *srq = sim_reconnect_xrc(sim);
	uint64_t id = sim_xrc_post(srq, UROCE_WR_SEND, 0, 8);

	sim_settle(sim);
	sim_xrc_post_recv(srq, 0, 8);
	sim_run(sim);
	assert_succeeds(sim->a->ep->send_cq, id);
	assert_counters(sim->b, "rdma_recvs=1 forgiven_late_receives=1");
	id = sim_xrc_post(srq, UROCE_WR_SEND, 8, 8);
	sim_settle(sim);
	sim_xrc_srq_destroy(srq);
	sim_run(sim);
	assert_completes(sim->a->ep->send_cq, id, UROCE_WC_REM_INV_REQ_ERR);
	assert_landed(sim->b, 0, 8);
}

static void completions_go_with_their_srq_and_not_with_the_target(void **state)
{
	struct sim *sim = *state;
	struct sim_xrc_srq *kept = sim->b->xrc_srqs, gone = {.node = sim->b};
	uint64_t receives[2];

	assert_ok(uroce_xrc_srq_create(sim->b->xrcd, sim->b->pd, kept->cq,
				       &(struct uroce_srq_attr){.max_wr = 2, .max_sge = 1}, NULL,
				       &gone.srq));
	gone.number = uroce_srq_number(gone.srq);
	FOR_EACH (receive, receives) {
		sim_xrc_post_recv(&gone, 0, 8);
		*receive = sim_xrc_post_recv(kept, 0, 8);
		sim_xrc_post(&gone, UROCE_WR_SEND, 0, 8);
		sim_xrc_post(kept, UROCE_WR_SEND, 0, 8);
	}
	sim_settle(sim);
	assert_counters(sim->b, "rdma_recvs=4");
	sim_xrc_srq_destroy(&gone);
	sim_endpoints_destroy(sim->b);
	assert_int_equal(uroce_cq_destroy(kept->cq), -EBUSY);
	FOR_EACH (receive, receives)
		assert_ptr_equal(assert_succeeds(kept->cq, *receive).qp_context, kept);
	assert_empty(kept->cq);
}

static void read_whose_srq_is_destroyed_ends_with_an_access_error(void **state)
{
	struct sim *sim = *state;
	uint64_t id = sim_xrc_post(sim->b->xrc_srqs, UROCE_WR_READ, 0, 3000);

	sim->b->port.room = 1;
	sim_settle(sim);
	sim_xrc_srq_destroy(sim->b->xrc_srqs);
	sim->b->port.room = SIM_UNLIMITED;
	sim_run(sim);
	assert_wire(sim, sim->b_to_a, "xrc_data_first:0 xrc_nak_access:1");
	assert_completes(sim->a->ep->send_cq, id, UROCE_WC_REM_ACCESS_ERR);
	assert_failed(sim->b->ep, "access_denied", "XRC SRQ that has been destroyed");
}

static void duplicate_read_whose_srq_is_destroyed_is_dropped(void **state)
{
	struct sim *sim = *state;
	struct sim_xrc_srq *srqs = sim->b->xrc_srqs;

	sim_xrc_post(&srqs[0], UROCE_WR_READ, 0, 8);
	sim_xrc_post(&srqs[1], UROCE_WR_READ, 0, 8);
	sim_settle(sim);
	sim_xrc_srq_destroy(&srqs[1]);
	sim_redeliver(sim->a_to_b, 1);
	sim_redeliver(sim->a_to_b, 0);
	sim_settle(sim);
	assert_wire(sim, sim->b_to_a, "xrc_data:0 xrc_data:1 xrc_data:0");
	assert_counters(sim->b, "rx_read_requests=2 duplicate_request=2");
	assert_state(sim->b->ep, UROCE_QP_RTS);
}

static void each_type_takes_only_its_own_packets(void **state)
{
	struct sim *sim = *state;
	struct sim_endpoint *rc;

	sim->init.type = UROCE_QP_RC;
	rc = sim_endpoint_create(sim->b, 0);
	sim_connect(rc, sim_endpoint_create(sim->a, 0));
	sim_inject(sim->a, XRC + SEND_ONLY, .srqn = sim->b->xrc_srqs->number);
	sim_inject(sim->a, ACKNOWLEDGE, .syndrome = ACK);
	assert_counters(sim->a, "drop_wrong_transport=2");
	sim_inject(sim->b, SEND_ONLY);
	sim_inject(sim->b, XRC + ACKNOWLEDGE, .syndrome = ACK);
	sim_inject(sim->b, XRC + SEND_ONLY, .dest_qpn = rc->qpn, .srqn = sim->b->xrc_srqs->number);
	sim_inject(sim->b, XRC + ACKNOWLEDGE, .dest_qpn = rc->qpn, .syndrome = ACK);
	assert_counters(sim->b, "drop_wrong_transport=4");
	assert_wire(sim, sim->a_to_b, "");
	assert_wire(sim, sim->b_to_a, "");
}

/* Whoever has the target open may not be the one who polls the SRQ's CQ. */
static void short_receive_fails_its_completion_and_raises_an_event(void **state)
{
	struct sim *sim = sim_restart(state, &(struct sim_config){.engines = 2});

	for (unsigned int engine = 0; engine < 2; engine++) {
		struct sim_xrc_srq *srq = &sim_reconnect_xrc(sim)[engine];
		uint64_t receive = sim_xrc_post_recv(srq, 0, 7);

		sim_xrc_post(srq, UROCE_WR_SEND, 0, 8);
		sim_advance(sim, 101 * MS);
		assert_wire(sim, sim->b_to_a, "xrc_nak_invalid:0");
		assert_completes(srq->cq, receive, UROCE_WC_LOC_LEN_ERR);
		assert_async(sim->b, "qp_req_err");
	}
}

static void overrun_fails_the_target_whichever_srq_comes_next(void **state)
{
	struct sim *sim = *state;

	for (unsigned int next = 0; next < 2; next++) {
		struct sim_xrc_srq *srqs = sim_reconnect_xrc(sim);

		runner_case("SRQ %u", next);
		assert_ok(uroce_cq_resize(srqs->cq, 1));
		for (unsigned int i = 0; i < 2; i++) {
			sim_xrc_post_recv(srqs, 0, 8);
			sim_xrc_post(srqs, UROCE_WR_SEND, 0, 8);
		}
		sim_xrc_post(&srqs[next], UROCE_WR_WRITE, 0, 8);
		sim_settle(sim);
		assert_wire(sim, sim->b_to_a, "");
		assert_async(sim->b, "cq_err qp_fatal");
		assert_string_equal(sim_status(sim->b->ep).reason, "cq_overrun");
	}
}

static void cq_that_has_overrun_fails_the_next_target_too(void **state)
{
	struct sim *sim = *state;
	struct sim_xrc_srq *srqs = sim->b->xrc_srqs;

	assert_ok(uroce_cq_resize(srqs->cq, 1));
	for (unsigned int i = 0; i < 2; i++) {
		sim_xrc_post_recv(srqs, 0, 8);
		sim_xrc_post(srqs, UROCE_WR_SEND, 0, 8);
	}
	sim_settle(sim);
	sim_reconnect(sim);
	sim_xrc_post(&srqs[1], UROCE_WR_WRITE, 0, 8);
	sim_settle(sim);
	sim_xrc_post(&srqs[0], UROCE_WR_WRITE, 0, 8);
	sim_settle(sim);
	assert_wire(sim, sim->b_to_a, "xrc_ack:0");
	assert_async(sim->b, "qp_fatal");
}

TOPIC("xrc_errors", fixture_test(unknown_srq_is_an_invalid_request),
      fixture_test(srq_of_another_domain_is_unknown),
      fixture_test(reserved_byte_of_the_xrceth_is_ignored),
      fixture_test(message_may_not_name_two_srqs),
      fixture_test(srq_that_is_destroyed_within_a_message_fails_the_target),
      fixture_test(local_send_waits_for_a_receive_while_its_srq_lasts),
      fixture_test(completions_go_with_their_srq_and_not_with_the_target),
      fixture_test(read_whose_srq_is_destroyed_ends_with_an_access_error),
      fixture_test(duplicate_read_whose_srq_is_destroyed_is_dropped),
      fixture_test(each_type_takes_only_its_own_packets),
      fixture_test(short_receive_fails_its_completion_and_raises_an_event),
      fixture_test(overrun_fails_the_target_whichever_srq_comes_next),
      fixture_test(cq_that_has_overrun_fails_the_next_target_too))
