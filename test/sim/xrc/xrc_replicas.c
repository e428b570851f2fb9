/* SPDX-License-Identifier: BSD-3-Clause */
/* A target is one QP to its peer and to all who open it, though each engine has a replica. */
#include "disk.h"
#include "transport/xrc/xrc.h"

/* An engine that gets no packets learns of a change within 100 ms. */
#define POLL (101 * MS)

static int setup(void **state)
{
	*state = NULL;
	sim_reconnect_xrc(
		sim_restart(state, &(struct sim_config){.engines = 3, .persistent = true}));
	return 0;
}

static int teardown(void **state)
{
	disk.is_stalled = false;
	return sim_teardown(state);
}

static int try_open(struct sim *sim, unsigned int engine, uint32_t qpn, struct sim_endpoint *ep)
{
	*ep = (struct sim_endpoint){.node = sim->b, .qpn = qpn};
	return uroce_xrc_qp_open(uroce_device_engine(sim->b->device, engine), sim->b->xrcd, qpn, ep,
				 &ep->qp);
}

static void close_target(struct sim_endpoint *ep)
{
	uroce_qp_destroy(ep->qp);
	ep->qp = NULL;
}

static unsigned int count_replicas(const struct sim_node *node)
{
	struct uroce_qp_summary qps[16];
	unsigned int count = uroce_device_list_qps(node->device, 0, qps, COUNT_OF(qps)),
		     replicas = 0;

	while (count-- > 0)
		replicas += qps[count].type == UROCE_QP_XRC_RECV;
	return replicas;
}

static void write_to_each_srq(struct sim *sim)
{
	uint64_t first = sim->last_wr_id + 1;

	for (unsigned int i = 0; i < 3; i++)
		sim_xrc_post(&sim->b->xrc_srqs[i], UROCE_WR_WRITE, i, 1);
	sim_settle(sim);
	for (unsigned int i = 0; i < 3; i++)
		assert_succeeds(sim->a->ep->send_cq, first + i);
	assert_landed(sim->b, 0, 3);
	memcpy(sim->b->buffer, sim->b->original, 3);
}

static void reset_and_connect(struct sim *sim)
{
	FOR_EACH (node, sim->nodes)
		sim_set_state(node->ep, UROCE_QP_RESET);
	sim_connect(sim->a->ep, sim->b->ep);
}

static void psns_and_msns_go_on_from_engine_to_engine(void **state)
{
	struct sim *sim = *state;

	sim->attr.sq_psn = SIM_PSN_MASK - 3;
	sim_reconnect_xrc(sim);
	write_to_each_srq(sim);
	write_to_each_srq(sim);
	assert_wire(sim, sim->b_to_a,
		    "xrc_ack:0 xrc_ack:1 xrc_ack:2 xrc_ack:3 xrc_ack:4 xrc_ack:5");
	for (unsigned int i = 0; i < 6; i++)
		assert_int_equal(sim->b_to_a->log[i]->packet.msn, i + 1);
	assert_int_equal(sim_status(sim->b->ep).attr.rq_psn, 2);
}

static void duplicates_are_answered_by_the_replica_that_executed_them(void **state)
{
	struct sim *sim = *state;
	struct sim_xrc_srq *srqs = sim->b->xrc_srqs;

	*sim_word(sim->b, 0) = 10;
	sim_xrc_post_recv(&srqs[0], 8, 8);
	sim_xrc_post(&srqs[1], UROCE_WR_FETCH_ADD, 0, 8);
	sim_xrc_post(&srqs[0], UROCE_WR_SEND, 8, 8);
	sim_xrc_post(&srqs[2], UROCE_WR_READ, 16, 8);
	sim_xrc_post(&srqs[2], UROCE_WR_FETCH_ADD, 0, 8);
	sim_settle(sim);
	sim_lane_clear(sim->b_to_a);
	for (unsigned int i = 0; i < 4; i++) {
		sim_redeliver(sim->a_to_b, i);
		sim_settle(sim);
	}
	assert_wire(sim, sim->b_to_a, "xrc_atomic_ack:0 xrc_ack:3 xrc_data:2 xrc_atomic_ack:3");
	assert_int_equal(sim->b_to_a->log[0]->packet.original, 10);
	assert_int_equal(sim->b_to_a->log[3]->packet.original, 11);
	assert_int_equal(*sim_word(sim->b, 0), 12);
	assert_counters(sim->b,
			"duplicate_request=4 rx_atomic_requests=2 rx_read_requests=1 rdma_recvs=1");
}

static void next_request_at_any_engine_meets_a_change(void **state)
{
	struct sim *sim = *state;

	for (unsigned int change = 0; change < 4; change++) {
		struct sim_xrc_srq *srqs = sim_reconnect_xrc(sim);

		runner_case("change %u", change);
		write_to_each_srq(sim);
		sim_clear(sim);
		if (change == 0)
			assert_ok(uroce_qp_modify(sim->b->ep->qp, &(struct uroce_qp_attr){0},
						  UROCE_QP_ATTR_ACCESS));
		else if (change < 3)
			sim_set_state(sim->b->ep, change == 1 ? UROCE_QP_ERROR : UROCE_QP_RESET);
		else
			close_target(sim->b->ep);
		sim_xrc_post(&srqs[2], UROCE_WR_WRITE, 0, 8);
		sim_settle(sim);
		assert_wire(sim, sim->b_to_a, change == 0 ? "xrc_nak_invalid:3" : "");
		assert_counters(sim->b, "drop_qp_state=%d drop_unknown_qp=%d",
				change == 1 || change == 2, change == 3);
		assert_untouched(sim->b);
	}
}

static void replicas_start_again_after_a_reset(void **state)
{
	struct sim *sim = *state;

	for (unsigned int round = 0; round < 3; round++) {
		write_to_each_srq(sim);
		assert_wire(sim, sim->b_to_a, "xrc_ack:0 xrc_ack:1 xrc_ack:2");
		if (round == 1) {
			sim_set_state(sim->b->ep, UROCE_QP_ERROR);
			sim_advance(sim, POLL);
			sim->attr.sq_psn = 5;
		}
		reset_and_connect(sim);
		sim_clear(sim);
	}
}

static void request_that_waits_is_not_executed_after_a_reset_elsewhere(void **state)
{
	struct sim *sim = *state;
	struct sim_xrc_srq *srq = &sim->b->xrc_srqs[1];
	struct uroce_send_wr wr = sim_wr(sim->a, UROCE_WR_FLUSH, NULL, 0);

	wr.sge_count = 0;
	wr.remote_srqn = srq->number;
	wr.flush = (struct uroce_flush){8, UROCE_FLUSH_PERSISTENT, UROCE_FLUSH_RANGE};
	disk.is_stalled = true;
	assert_ok(uroce_post_send(sim->a->ep->qp, &wr));
	sim_xrc_post(srq, UROCE_WR_WRITE, 0, 8);
	sim_advance(sim, MS);
	reset_and_connect(sim);
	disk.is_stalled = false;
	sim_advance(sim, 10 * MS);
	assert_wire(sim, sim->b_to_a, "");
	assert_untouched(sim->b);
	write_to_each_srq(sim);
}

static void read_responses_end_with_an_error_elsewhere(void **state)
{
	struct sim *sim = *state;

	sim->b->port.room = 1;
	sim_xrc_post(&sim->b->xrc_srqs[1], UROCE_WR_READ, 0, 3000);
	sim_settle(sim);
	sim_set_state(sim->b->ep, UROCE_QP_ERROR);
	sim->b->port.room = SIM_UNLIMITED;
	sim_settle(sim);
	assert_wire(sim, sim->b_to_a, "xrc_data_first:0");
}

static void error_flushes_the_receive_that_an_idle_replica_has_taken(void **state)
{
	struct sim *sim = *state;
	struct sim_xrc_srq *srq = &sim->b->xrc_srqs[1];
	uint64_t receive = sim_xrc_post_recv(srq, 0, 4000);

	sim_xrc_post_recv(srq, 0, 4000);
	sim_inject(sim->b, XRC + SEND_FIRST, .srqn = srq->number, .length = SIM_MTU);
	sim_set_state(sim->b->ep, UROCE_QP_ERROR);
	sim_advance(sim, POLL);
	assert_int_equal(assert_completes(srq->cq, receive, UROCE_WC_WR_FLUSH_ERR).qpn,
			 sim->b->ep->qpn);
	assert_empty(srq->cq);
	assert_async(sim->b, "");
}

/* Only junk in the shared table leads out of ERROR without a reset. */
static void failed_replica_never_goes_on_with_its_message(void **state)
{
	struct sim *sim = *state;
	struct sim_xrc_srq *srq = sim->b->xrc_srqs;
	struct stored_setting *setting = &xrc_target_of(sim->b->ep->qp)->entry->state;
	uint64_t receive = sim_xrc_post_recv(srq, 0, 4000);
	struct xrc_state junk;
	uint32_t version;

	sim_xrc_post_recv(srq, 4000, 8);
	sim_impersonate(sim->a);
	sim_inject(sim->b, XRC + SEND_FIRST, .srqn = srq->number, .length = SIM_MTU,
		   .payload = sim->a->buffer);
	sim_set_state(sim->b->ep, UROCE_QP_ERROR);
	version = stored_setting_read(setting, &junk, sizeof(junk)).version;
	junk.attr.state = UROCE_QP_RTS;
	junk.attr.rq_psn++;
	assert_int_not_equal(stored_setting_write(setting, version, &junk, sizeof(junk)), 0);
	for (unsigned int i = 0; i < 2; i++)
		sim_inject(sim->b, XRC + SEND_LAST, .psn = 1, .srqn = srq->number, .length = 8);
	assert_wire(sim, sim->b_to_a, "xrc_nak_invalid:1");
	assert_completes(srq->cq, receive, UROCE_WC_WR_FLUSH_ERR);
	assert_empty(srq->cq);
	assert_landed(sim->b, 0, SIM_MTU);
}

static void events_go_to_the_engines_that_have_the_target_open(void **state)
{
	struct sim *sim = *state;
	struct uroce_qp_attr attr = sim_attr_to(sim->a->ep);
	struct sim_endpoint opened;

	assert_ok(try_open(sim, 1, sim->b->ep->qpn, &opened));
	sim_set_state(&opened, UROCE_QP_RESET);
	attr.state = UROCE_QP_INIT;
	assert_ok(
		uroce_qp_modify(sim->b->ep->qp, &attr, UROCE_QP_ATTR_STATE | UROCE_QP_ATTR_ACCESS));
	attr.state = UROCE_QP_RTR;
	assert_ok(uroce_qp_modify(opened.qp, &attr,
				  UROCE_QP_ATTR_STATE | UROCE_QP_ATTR_PATH | UROCE_QP_ATTR_MTU |
					  UROCE_QP_ATTR_PEER_QPN | UROCE_QP_ATTR_RQ_PSN |
					  UROCE_QP_ATTR_MAX_DEST_RD_ATOMIC |
					  UROCE_QP_ATTR_MIN_RNR_TIMER));
	sim_xrc_post(&sim->b->xrc_srqs[2], UROCE_WR_WRITE, 0, 8);
	sim_advance(sim, POLL);
	assert_async(sim->b, "comm_est comm_est");
	sim_xrc_post(&sim->b->xrc_srqs[2], UROCE_WR_WRITE, 0, 8);
	sim_post_with(sim->a->ep, UROCE_WR_WRITE, sim_sge(sim->a, 0, 8), sim->b->key ^ 1, 0);
	sim_advance(sim, 3 * POLL);
	assert_async(sim->b, "qp_access_err qp_access_err");
	assert_ptr_equal(sim->b->async[0].object_context, sim->b->ep);
	assert_ptr_equal(sim->b->async[1].object_context, &opened);
	assert_state(&opened, UROCE_QP_ERROR);
	assert_int_equal(sim_status(&opened).attr.rq_psn, sim->attr.sq_psn + 2);
	close_target(&opened);
}

static void target_lives_until_its_last_handle_is_closed(void **state)
{
	struct sim *sim = *state;
	uint32_t qpn = sim->b->ep->qpn;
	struct sim_endpoint opened, again;

	assert_ok(try_open(sim, 1, qpn, &opened));
	assert_ok(try_open(sim, 1, qpn, &again));
	assert_ptr_equal(again.qp, opened.qp);
	assert_int_equal(uroce_qp_number(opened.qp), qpn);
	assert_state(&opened, UROCE_QP_RTS);
	close_target(sim->b->ep);
	close_target(&again);
	sim_advance(sim, 2 * POLL);
	write_to_each_srq(sim);
	assert_int_equal(count_replicas(sim->b), 3);
	close_target(&opened);
	for (unsigned int engine = 0; engine < 3; engine++)
		assert_int_equal(try_open(sim, engine, qpn, &opened), -ENOENT);
	sim_advance(sim, POLL);
	assert_int_equal(count_replicas(sim->b), 0);
}

static void only_a_target_of_the_domain_can_be_opened_or_sent_to(void **state)
{
	struct sim *sim = *state;
	uint32_t qpn = sim->b->ep->qpn, replica = qpn + (1 << 15);
	uint32_t numbers[] = {0, qpn - 1, qpn + 1, replica, UINT32_MAX};
	struct uroce_xrcd *own = sim->b->xrcd;
	struct sim_endpoint opened;

	write_to_each_srq(sim);
	sim_clear(sim);
	sim_inject(sim->b, XRC + SEND_ONLY, .psn = 3, .dest_qpn = replica,
		   .srqn = sim->b->xrc_srqs[1].number);
	assert_counters(sim->b, "drop_unknown_qp=1");
	for (unsigned int engine = 0; engine < 3; engine++) {
		FOR_EACH (number, numbers)
			assert_int_equal(try_open(sim, engine, *number, &opened), -ENOENT);
		assert_ok(uroce_xrcd_open(sim->b->device, -1, 0, &sim->b->xrcd));
		assert_int_equal(try_open(sim, engine, qpn, &opened), -ENOENT);
		assert_ok(uroce_xrcd_close(sim->b->xrcd));
		sim->b->xrcd = own;
	}
}

/* The engines count their QPNs alike, so a new target on another engine takes the old entry. */
static void replica_of_an_ended_target_serves_the_next_one_in_its_entry(void **state)
{
	struct sim *sim = *state;
	struct sim_endpoint *old = sim->b->ep;

	for (unsigned int i = 0; i < 2; i++)
		sim_xrc_post(&sim->b->xrc_srqs[2], UROCE_WR_WRITE, 0, 0);
	sim_settle(sim);
	close_target(old);
	sim->init.type = UROCE_QP_XRC_RECV;
	do
		sim->b->ep = sim_endpoint_create(sim->b, 1);
	while (sim->b->ep->qpn < old->qpn + (1 << 15));
	sim_inject(sim->b, XRC + SEND_ONLY, .dest_qpn = old->qpn,
		   .srqn = sim->b->xrc_srqs[2].number);
	assert_int_equal(sim_counter(sim->b, "drop_unknown_qp"), 1);
	reset_and_connect(sim);
	sim_clear(sim);
	write_to_each_srq(sim);
	assert_wire(sim, sim->b_to_a, "xrc_ack:0 xrc_ack:1 xrc_ack:2");
}

static void replica_that_lacks_memory_is_made_at_the_retry(void **state)
{
	bool has_failed = true;

	for (unsigned long nth = 1; has_failed; nth++) {
		struct sim *sim = sim_restart(state, &(struct sim_config){.engines = 2});
		uint64_t id = sim_xrc_post(&sim_reconnect_xrc(sim)[1], UROCE_WR_READ, 0, 8);
		struct heap *heap = &sim->b->heap;

		runner_case("allocation %lu", nth);
		heap->fail_at = heap->allocations + nth;
		sim_run(sim);
		has_failed = heap->allocations >= heap->fail_at;
		heap->fail_at = 0;
		assert_true(has_failed || nth > 3);
		assert_succeeds(sim->a->ep->send_cq, id);
		assert_landed(sim->a, 0, 8);
	}
}

TOPIC("xrc_replicas", fixture_test(psns_and_msns_go_on_from_engine_to_engine),
      fixture_test(duplicates_are_answered_by_the_replica_that_executed_them),
      fixture_test(next_request_at_any_engine_meets_a_change),
      fixture_test(replicas_start_again_after_a_reset),
      fixture_test(request_that_waits_is_not_executed_after_a_reset_elsewhere),
      fixture_test(read_responses_end_with_an_error_elsewhere),
      fixture_test(error_flushes_the_receive_that_an_idle_replica_has_taken),
      fixture_test(failed_replica_never_goes_on_with_its_message),
      fixture_test(events_go_to_the_engines_that_have_the_target_open),
      fixture_test(target_lives_until_its_last_handle_is_closed),
      fixture_test(only_a_target_of_the_domain_can_be_opened_or_sent_to),
      fixture_test(replica_of_an_ended_target_serves_the_next_one_in_its_entry),
      fixture_test(replica_that_lacks_memory_is_made_at_the_retry))
