/* SPDX-License-Identifier: BSD-3-Clause */
/* Asynchronous events, and the draining of a send queue that ends in one. */
#include "sim.h"

static void post_writes(struct sim *sim, unsigned int count)
{
	while (count-- > 0)
		sim_post(sim->a->ep, UROCE_WR_WRITE, 0, 8);
	sim_settle(sim);
}

static void assert_event_is_for(const struct sim_endpoint *ep, unsigned int index)
{
	assert_ptr_equal(ep->node->async[index].object, ep->qp);
	assert_ptr_equal(ep->node->async[index].object_context, ep);
}

static void drain_finishes_what_has_begun_and_starts_nothing_new(void **state)
{
	struct sim *sim = *state;
	struct sim_endpoint *ep = sim->a->ep;

	sim_drop_nth(sim->a_to_b, 2);
	sim_post(ep, UROCE_WR_WRITE, 0, 2 * SIM_MTU);
	sim_settle(sim);
	sim_set_state(ep, UROCE_QP_SQD);
	sim_post(ep, UROCE_WR_WRITE, 2 * SIM_MTU, 8);
	sim_settle(sim);
	assert_true(sim_status(ep).draining);
	assert_int_equal(uroce_qp_modify(ep->qp, &sim->attr, UROCE_QP_ATTR_TIMEOUT), -EINVAL);
	assert_async(sim->a, "");
	sim_advance(sim, 10 * SIM_TIMEOUT);
	assert_async(sim->a, "sq_drained");
	assert_event_is_for(ep, 0);
	assert_false(sim_status(ep).draining);
	assert_succeeds(ep->send_cq, 1);
	assert_landed(sim->b, 0, 2 * SIM_MTU);

	assert_ok(uroce_qp_modify(ep->qp, &sim->attr, UROCE_QP_ATTR_TIMEOUT));
	sim_set_state(ep, UROCE_QP_RTS);
	sim_settle(sim);
	assert_succeeds(ep->send_cq, 2);
	assert_landed(sim->b, 0, 2 * SIM_MTU + 8);
	assert_async(sim->a, "");
}

static void idle_queue_of_any_type_drains_at_once_and_still_receives(void **state)
{
	struct sim *sim = *state;

	for (enum uroce_qp_type type = UROCE_QP_RC; type <= UROCE_QP_UD; type++) {
		uint64_t id;

		sim_reconnect_as(sim, type);
		sim_set_state(sim->a->ep, UROCE_QP_SQD);
		assert_async(sim->a, "sq_drained");
		id = sim_post_recv(sim->a->ep, 0, 100);
		/* This is too long for UD, but must not fail while the QP is in SQD. */
		sim_post(sim->a->ep, UROCE_WR_SEND, 0, 5000);
		sim_post(sim->b->ep, UROCE_WR_SEND, 0, 8);
		sim_advance(sim, 10 * SIM_TIMEOUT);
		assert_succeeds(sim->a->ep->recv_cq, id);
		assert_empty(sim->a->ep->send_cq);
		sim_set_state(sim->a->ep, UROCE_QP_ERROR);
		assert_completes(sim->a->ep->send_cq, id + 1, UROCE_WC_WR_FLUSH_ERR);
	}
}

static void first_packet_in_rtr_says_that_the_connection_is_established(void **state)
{
	struct sim *sim = *state;
	struct uroce_qp_attr attr = sim_attr_to(sim->a->ep);
	struct sim_endpoint *ep = sim->b->ep;

	sim_set_state(ep, UROCE_QP_RESET);
	attr.state = UROCE_QP_INIT;
	assert_ok(uroce_qp_modify(ep->qp, &attr, UROCE_QP_ATTR_STATE | UROCE_QP_ATTR_ACCESS));
	attr.state = UROCE_QP_RTR;
	assert_ok(uroce_qp_modify(ep->qp, &attr,
				  UROCE_QP_ATTR_STATE | UROCE_QP_ATTR_PATH | UROCE_QP_ATTR_MTU |
					  UROCE_QP_ATTR_PEER_QPN | UROCE_QP_ATTR_RQ_PSN |
					  UROCE_QP_ATTR_MAX_DEST_RD_ATOMIC |
					  UROCE_QP_ATTR_MIN_RNR_TIMER));
	post_writes(sim, 1);
	post_writes(sim, 1);
	assert_async(sim->b, "comm_est");
	assert_event_is_for(ep, 0);
	assert_async(sim->a, "");
}

static void refusal_that_no_completion_shows_is_an_event(void **state)
{
	static const struct {
		enum uroce_wr_opcode opcode;
		uint32_t offset;
		const char *event;
	} cases[] = {
		{UROCE_WR_FETCH_ADD, 4, "qp_req_err"},
		{UROCE_WR_WRITE, SIM_BUFFER, "qp_access_err"},
		{UROCE_WR_READ, SIM_BUFFER, "qp_access_err"},
		{UROCE_WR_SEND, 0, ""},
	};
	struct sim *sim = *state;

	FOR_EACH (bad, cases) {
		sim_reconnect(sim);
		sim_post_recv(sim->b->ep, 0, 7);
		sim_post_with(sim->a->ep, bad->opcode, sim_sge(sim->a, 0, 8), sim->b->key,
			      sim->b->iova + bad->offset);
		sim_run(sim);
		assert_state(sim->b->ep, UROCE_QP_ERROR);
		if (bad->event[0] != '\0')
			assert_event_is_for(sim->b->ep, 0);
		assert_async(sim->b, bad->event);
		assert_async(sim->a, "");
	}
}

static void overrun_is_an_event_of_the_cq_and_of_its_qp(void **state)
{
	struct sim *sim = *state;

	assert_ok(uroce_cq_resize(sim->a->ep->send_cq, 2));
	post_writes(sim, 3);
	post_writes(sim, 1);
	assert_async(sim->a, "cq_err qp_fatal");
	assert_ptr_equal(sim->a->async[0].object, sim->a->ep->send_cq);
	assert_event_is_for(sim->a->ep, 1);
}

static void link_that_falls_and_rises_is_two_events(void **state)
{
	struct sim *sim = *state;

	sim->a->port.status.up = false;
	sim_advance(sim, SECONDS);
	sim->a->port.status.up = true;
	sim_advance(sim, SECONDS);
	assert_async(sim->a, "port_err port_active");
	assert_ptr_equal(sim->a->async[0].object, sim->a->device);
}

TOPIC("async_events", sim_test(drain_finishes_what_has_begun_and_starts_nothing_new),
      sim_test(idle_queue_of_any_type_drains_at_once_and_still_receives),
      sim_test(first_packet_in_rtr_says_that_the_connection_is_established),
      sim_test(refusal_that_no_completion_shows_is_an_event),
      sim_test(overrun_is_an_event_of_the_cq_and_of_its_qp),
      sim_test(link_that_falls_and_rises_is_two_events))
