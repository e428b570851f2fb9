/* SPDX-License-Identifier: BSD-3-Clause */
/* Completion queues: order, overrun, resizing and notifications. */
#include "sim.h"

static void set_depth(struct sim *sim, uint32_t depth)
{
	sim->cq_depth = depth;
	sim_reconnect(sim);
}

static void post_writes(struct sim_endpoint *ep, unsigned int count)
{
	while (count-- > 0)
		sim_post(ep, UROCE_WR_WRITE, 0, 8);
	sim_settle(ep->node->sim);
}

static void cq_holds_its_depth_and_wraps_in_order(void **state)
{
	struct sim *sim = *state;
	struct uroce_wc wcs[3];
	uint64_t next = 1;

	set_depth(sim, 5);
	post_writes(sim->a->ep, 2);
	for (unsigned int round = 0; round < 10; round++) {
		post_writes(sim->a->ep, 3);
		assert_int_equal(uroce_cq_poll(sim->a->ep->send_cq, wcs, 3), 3);
		FOR_EACH (wc, wcs)
			assert_int_equal(wc->wr_id, next++);
	}
	assert_int_equal(uroce_cq_poll(sim->a->ep->send_cq, wcs, 3), 2);
	assert_state(sim->a->ep, UROCE_QP_RTS);
}

static void overrun_keeps_what_fitted_and_fails_the_qp(void **state)
{
	struct sim *sim = *state;
	struct sim_endpoint *other;

	set_depth(sim, 2);
	other = sim_endpoint_create(sim->a, 0);
	sim_connect(other, sim_endpoint_create(sim->b, 0));
	post_writes(sim->a->ep, 3);
	assert_succeeds(sim->a->ep->send_cq, 1);
	assert_succeeds(sim->a->ep->send_cq, 2);
	assert_int_equal(uroce_cq_poll(sim->a->ep->send_cq, &(struct uroce_wc){0}, 1), -EOVERFLOW);
	assert_state(sim->a->ep, UROCE_QP_ERROR);
	assert_string_equal(sim_status(sim->a->ep).reason, "cq_overrun");
	assert_state(other, UROCE_QP_RTS);
}

static void receive_that_overruns_is_not_acknowledged(void **state)
{
	struct sim *sim = *state;

	set_depth(sim, 2);
	sim_impersonate(sim->a);
	for (uint32_t psn = 0; psn < 3; psn++) {
		sim_post_recv(sim->b->ep, 0, 8);
		sim_inject(sim->b, SEND_ONLY, .psn = psn, .ack_request = true, .length = 8);
	}
	assert_state(sim->b->ep, UROCE_QP_ERROR);
	assert_wire(sim, sim->b_to_a, "ack:0 ack:1");
}

static void destroying_a_qp_takes_only_its_completions(void **state)
{
	struct sim *sim = *state;
	struct sim_endpoint *ep = sim->a->ep, other_ep = *ep;
	struct uroce_qp_init init = sim->init;

	init.send_cq = init.recv_cq = ep->send_cq;
	assert_ok(uroce_qp_create(sim->a->pd, &init, &other_ep.qp));
	other_ep.qpn = uroce_qp_number(other_ep.qp);
	sim_connect(&other_ep, sim_endpoint_create(sim->b, 0));
	for (unsigned int i = 0; i < 2; i++) {
		post_writes(&other_ep, 1);
		post_writes(ep, 1);
	}
	uroce_qp_destroy(other_ep.qp);
	assert_succeeds(ep->send_cq, 2);
	assert_succeeds(ep->send_cq, 4);
	assert_empty(ep->send_cq);
}

static void message_that_was_received_is_acknowledged_before_destroy(void **state)
{
	struct sim *sim = *state;
	uint64_t id = sim_post(sim->a->ep, UROCE_WR_WRITE, 0, 8);

	sim->b->port.room = 0;
	sim_settle(sim);
	sim->b->port.room = SIM_UNLIMITED;
	sim_endpoints_destroy(sim->b);
	sim_settle(sim);
	assert_succeeds(sim->a->ep->send_cq, id);
}

static void count_call(void *calls)
{
	++*(unsigned int *)calls;
}

static void notification_comes_once_for_the_next_completion(void **state)
{
	struct sim *sim = *state;
	struct sim_endpoint *ep = sim->a->ep;
	unsigned int calls = 0, other_calls = 0;

	post_writes(ep, 1);
	uroce_cq_notify(ep->send_cq, false, count_call, &calls);
	uroce_cq_notify(ep->recv_cq, false, count_call, &other_calls);
	sim_settle(sim);
	assert_int_equal(calls, 0);
	post_writes(ep, 3);
	post_writes(ep, 1);
	assert_int_equal(calls, 1);
	uroce_cq_notify(ep->send_cq, false, count_call, &calls);
	post_writes(ep, 1);
	assert_int_equal(calls, 2);
	assert_int_equal(other_calls, 0);
	for (uint64_t id = 1; id <= 6; id++)
		assert_succeeds(ep->send_cq, id);
}

static void notification_is_for_receives_and_errors_but_not_unsignalled_requests(void **state)
{
	struct sim *sim = *state;
	struct uroce_sge sge = sim_sge(sim->a, 0, 8);
	struct uroce_send_wr wr = sim_wr(sim->a, UROCE_WR_SEND, &sge, 0);
	unsigned int sends = 0, receives = 0;

	uroce_cq_notify(sim->a->ep->send_cq, false, count_call, &sends);
	uroce_cq_notify(sim->b->ep->recv_cq, false, count_call, &receives);
	sim_post_recv(sim->b->ep, 0, 8);
	wr.flags = 0;
	assert_ok(uroce_post_send(sim->a->ep->qp, &wr));
	sim_settle(sim);
	assert_int_equal(sends, 0);
	assert_int_equal(receives, 1);
	sim_impersonate(sim->b);
	assert_ok(uroce_post_send(sim->a->ep->qp, &wr));
	sim_run(sim);
	assert_int_equal(sends, 1);
}

static void completion_has_the_time_when_it_was_made(void **state)
{
	struct sim *sim = *state;
	uint64_t receive = sim_post_recv(sim->b->ep, 0, 8);
	uint64_t send = sim_post(sim->a->ep, UROCE_WR_SEND, 0, 8);
	uint64_t began = sim->now, ended;

	sim_drop_nth(sim->b_to_a, 1);
	sim_run(sim);
	ended = sim->now;
	sim_advance(sim, SECONDS);
	assert_true(ended >= began + SIM_TIMEOUT);
	assert_int_equal(assert_succeeds(sim->b->ep->recv_cq, receive).time_ns, began);
	assert_int_equal(assert_succeeds(sim->a->ep->send_cq, send).time_ns, ended);
}

static void resize_keeps_completions_that_had_wrapped(void **state)
{
	struct sim *sim = *state;
	struct uroce_cq *cq = sim->a->ep->send_cq;

	assert_ok(uroce_cq_resize(cq, 3));
	post_writes(sim->a->ep, 3);
	assert_succeeds(cq, 1);
	post_writes(sim->a->ep, 1);
	assert_int_equal(uroce_cq_resize(cq, 2), -EINVAL);
	assert_int_equal(uroce_cq_resize(cq, 0), -EINVAL);
	assert_survives_no_memory(sim->a, uroce_cq_resize(cq, 5));
	post_writes(sim->a->ep, 2);
	for (uint64_t id = 2; id <= 6; id++)
		assert_succeeds(cq, id);
	assert_empty(cq);
}

static void raise_flag(void *flag)
{
	*(bool *)flag = true;
}

static void send_with(struct sim *sim, enum uroce_wr_opcode opcode, unsigned int flags)
{
	struct uroce_sge sge = sim_sge(sim->a, 0, 2000);
	struct uroce_send_wr wr = sim_wr(sim->a, opcode, &sge, 0);

	wr.flags = flags;
	wr.ah = sim->a->ep->ah;
	wr.remote_qpn = sim->b->ep->qpn;
	wr.remote_key = wr.ah != NULL ? SIM_QKEY : wr.remote_key;
	sim_post_recv(sim->b->ep, 0, 3000);
	assert_ok(uroce_post_send(sim->a->ep->qp, &wr));
	sim_settle(sim);
}

static void solicited_notification_waits_for_the_bit_or_an_error(void **state)
{
	struct sim *sim = *state;

	for (enum uroce_qp_type type = UROCE_QP_RC; type <= UROCE_QP_UD; type++) {
		bool called = false;

		sim_reconnect_as(sim, type);
		uroce_cq_notify(sim->b->ep->recv_cq, true, raise_flag, &called);
		send_with(sim, UROCE_WR_SEND, 0);
		assert_false(called);
		send_with(sim, type == UROCE_QP_UC ? UROCE_WR_WRITE_WITH_IMM : UROCE_WR_SEND,
			  UROCE_SEND_SOLICITED);
		assert_true(called);

		called = false;
		uroce_cq_notify(sim->b->ep->recv_cq, true, raise_flag, &called);
		sim_post_recv(sim->b->ep, 0, 8);
		sim_set_state(sim->b->ep, UROCE_QP_ERROR);
		assert_true(called);
	}
}

static void arming_for_solicited_does_not_undo_arming_for_all(void **state)
{
	struct sim *sim = *state;
	bool called = false;

	uroce_cq_notify(sim->b->ep->recv_cq, false, raise_flag, &called);
	uroce_cq_notify(sim->b->ep->recv_cq, true, raise_flag, &called);
	send_with(sim, UROCE_WR_SEND, 0);
	assert_true(called);
}

TOPIC("completions", sim_test(completion_has_the_time_when_it_was_made),
      sim_test(notification_comes_once_for_the_next_completion),
      sim_test(notification_is_for_receives_and_errors_but_not_unsignalled_requests),
      sim_test(cq_holds_its_depth_and_wraps_in_order),
      sim_test(overrun_keeps_what_fitted_and_fails_the_qp),
      sim_test(receive_that_overruns_is_not_acknowledged),
      sim_test(destroying_a_qp_takes_only_its_completions),
      sim_test(message_that_was_received_is_acknowledged_before_destroy),
      sim_test(resize_keeps_completions_that_had_wrapped),
      sim_test(solicited_notification_waits_for_the_bit_or_an_error),
      sim_test(arming_for_solicited_does_not_undo_arming_for_all))
