/* SPDX-License-Identifier: BSD-3-Clause */
/* Shared receive queues. Node b has one, from which all its QPs take their receives. */
#include "sim.h"

static int create_srq(struct sim_node *node, uint32_t max_wr, uint32_t max_sge)
{
	return uroce_srq_create(uroce_device_engine(node->device, 0), node->pd,
				&(struct uroce_srq_attr){.max_wr = max_wr, .max_sge = max_sge},
				node, &node->srq);
}

static struct sim *start_with_receives(void **state, unsigned int receives)
{
	struct sim *sim = *state;

	assert_ok(create_srq(sim->b, 4, 2));
	sim_reconnect(sim);
	for (unsigned int i = 0; i < receives; i++)
		sim_post_recv(sim->b->ep, 2000 * i, 2000);
	return sim;
}

static void send_one(struct sim *sim)
{
	sim_post(sim->a->ep, UROCE_WR_SEND, 0, 8);
	sim_settle(sim);
}

static void interleaved_messages_each_keep_their_receive(void **state)
{
	struct sim *sim = start_with_receives(state, 2);
	struct sim_endpoint *one = sim->b->ep, *other = sim_endpoint_create(sim->b, 0);
	const uint8_t *bytes = sim->a->original;

	sim_connect(sim_endpoint_create(sim->a, 0), other);
	sim_impersonate(sim->a);
	sim_inject(sim->b, SEND_FIRST, .payload = bytes, .length = SIM_MTU);
	sim_inject(sim->b, SEND_FIRST, .dest_qpn = other->qpn, .payload = bytes + 2000,
		   .length = SIM_MTU);
	sim_inject(sim->b, SEND_LAST, .dest_qpn = other->qpn, .psn = 1,
		   .payload = bytes + 2000 + SIM_MTU, .length = 5);
	assert_int_equal(assert_succeeds(other->recv_cq, 2).qpn, other->qpn);
	sim_inject(sim->b, SEND_LAST, .psn = 1, .payload = bytes + SIM_MTU,
		   .length = 2000 - SIM_MTU);
	assert_int_equal(assert_succeeds(one->recv_cq, 1).qpn, one->qpn);
	assert_landed(sim->b, 0, 2000 + SIM_MTU + 5);
	assert_counters(sim->b, "rdma_recvs=2");
}

static void every_type_of_qp_takes_from_an_srq(void **state)
{
	struct sim *sim = start_with_receives(state, 3);

	for (enum uroce_qp_type type = UROCE_QP_RC; type <= UROCE_QP_UD; type++) {
		sim_reconnect_as(sim, type);
		send_one(sim);
		assert_succeeds(sim->b->ep->recv_cq, type - UROCE_QP_RC + 1);
	}
}

static void empty_queue_draws_an_rnr_nak(void **state)
{
	struct sim *sim = start_with_receives(state, 0);

	sim_post(sim->a->ep, UROCE_WR_WRITE_WITH_IMM, 0, 8);
	sim_settle(sim);
	sim_post_recv(sim->b->ep, 0, 0);
	sim_run(sim);
	assert_wire(sim, sim->b_to_a, "rnr:0 ack:0");
	assert_succeeds(sim->b->ep->recv_cq, 2);
	assert_counters(sim->b, "out_of_buffer=1 send_rnr_err=1 rdma_recvs=1 rx_write_requests=1");
}

static void limit_event_comes_once_when_fewer_are_left(void **state)
{
	struct sim *sim = start_with_receives(state, 4);
	struct uroce_srq_attr attr;

	assert_int_equal(uroce_srq_arm(sim->b->srq, 5), -EINVAL);
	assert_ok(uroce_srq_arm(sim->b->srq, 3));
	send_one(sim);
	assert_async(sim->b, "");
	uroce_srq_query(sim->b->srq, &attr);
	assert_int_equal(attr.limit, 3);
	send_one(sim);
	assert_async(sim->b, "srq_limit");
	assert_ptr_equal(sim->b->async[0].object, sim->b->srq);
	assert_ptr_equal(sim->b->async[0].object_context, sim->b);
	uroce_srq_query(sim->b->srq, &attr);
	assert_int_equal(attr.limit, 0);
	send_one(sim);
	assert_async(sim->b, "");
	assert_ok(uroce_srq_arm(sim->b->srq, 1));
	send_one(sim);
	assert_async(sim->b, "srq_limit");
}

static void resize_keeps_the_receives_in_order(void **state)
{
	struct sim *sim = start_with_receives(state, 4);
	struct uroce_srq *srq = sim->b->srq;
	struct uroce_recv_wr wr = {.wr_id = 5};

	assert_int_equal(uroce_post_srq_recv(srq, &wr), -ENOMEM);
	send_one(sim);
	assert_succeeds(sim->b->ep->recv_cq, 1);
	assert_ok(uroce_post_srq_recv(srq, &wr));
	assert_int_equal(uroce_srq_resize(srq, 3), -EINVAL);
	assert_survives_no_memory(sim->b, uroce_srq_resize(srq, 5));
	wr.wr_id = 6;
	assert_ok(uroce_post_srq_recv(srq, &wr));
	assert_int_equal(uroce_post_srq_recv(srq, &wr), -ENOMEM);
	for (unsigned int i = 0; i < 5; i++)
		sim_post(sim->a->ep, UROCE_WR_SEND, 0, 0);
	sim_settle(sim);
	for (uint64_t id = 2; id <= 6; id++)
		assert_succeeds(sim->b->ep->recv_cq, id);
}

static void failed_qp_flushes_only_the_receive_that_it_had_taken(void **state)
{
	struct sim *sim = start_with_receives(state, 2);
	struct sim_endpoint *ep = sim->b->ep;

	sim_inject(sim->b, SEND_FIRST, .length = SIM_MTU);
	sim_set_state(ep, UROCE_QP_ERROR);
	sim_set_state(ep, UROCE_QP_ERROR);
	assert_completes(ep->recv_cq, 1, UROCE_WC_WR_FLUSH_ERR);
	assert_empty(ep->recv_cq);
	assert_async(sim->b, "last_wqe");
	assert_ptr_equal(sim->b->async[0].object, ep->qp);
	sim_reconnect(sim);
	send_one(sim);
	assert_succeeds(sim->b->ep->recv_cq, 2);
}

static void receives_use_the_queues_domain(void **state)
{
	struct sim *sim = start_with_receives(state, 1);
	struct uroce_pd *own = sim->b->pd, *other;

	assert_ok(uroce_pd_create(sim->b->device, &other));
	sim->b->pd = other;
	sim_reconnect(sim);
	sim->b->pd = own;
	send_one(sim);
	assert_succeeds(sim->b->ep->recv_cq, 1);
	assert_landed(sim->b, 0, 8);
	sim_reconnect(sim);
	assert_ok(uroce_pd_destroy(other));
}

static void misuse_is_refused(void **state)
{
	struct sim *sim = sim_restart(state, &(struct sim_config){.engines = 2});
	struct uroce_qp_init init = sim->init;
	struct uroce_sge sges[3] = {0};
	struct uroce_qp *qp;

	init.send_cq = init.recv_cq = sim_endpoint_create(sim->b, 1)->send_cq;
	assert_int_equal(create_srq(sim->b, 0, 1), -EINVAL);
	assert_int_equal(create_srq(sim->b, 65537, 1), -EINVAL);
	assert_int_equal(create_srq(sim->b, 1, 33), -EINVAL);
	assert_survives_no_memory(sim->b, create_srq(sim->b, 4, 2));
	init.srq = sim->b->srq;
	assert_int_equal(uroce_qp_create(sim->b->pd, &init, &qp), -EINVAL);
	sim_reconnect(sim);
	assert_int_equal(uroce_post_recv(sim->b->ep->qp, &(struct uroce_recv_wr){0}), -EINVAL);
	assert_int_equal(uroce_post_srq_recv(init.srq, &(struct uroce_recv_wr){1, sges, 3}),
			 -EINVAL);
	assert_int_equal(uroce_srq_destroy(init.srq), -EBUSY);
}

TOPIC("srq", sim_test(interleaved_messages_each_keep_their_receive),
      sim_test(every_type_of_qp_takes_from_an_srq), sim_test(empty_queue_draws_an_rnr_nak),
      sim_test(limit_event_comes_once_when_fewer_are_left),
      sim_test(resize_keeps_the_receives_in_order),
      sim_test(failed_qp_flushes_only_the_receive_that_it_had_taken),
      sim_test(receives_use_the_queues_domain), sim_test(misuse_is_refused))
