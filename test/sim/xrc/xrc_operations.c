/* SPDX-License-Identifier: BSD-3-Clause */
/* XRC's operations, each for an SRQ on the target's engine, and for SRQs on two others. */
#include "disk.h"
#include "paged.h"

#define SRQS 3
#define FOR_EACH_SRQ(sim, srq)                                                                     \
	for (struct sim_xrc_srq * (srq) = (sim)->b->xrc_srqs;                                      \
	     (srq) < (sim)->b->xrc_srqs + SRQS && begin_case(sim, srq); (srq)++)

static int setup(void **state)
{
	*state = NULL;
	sim_restart(state, &(struct sim_config){.engines = SRQS, .persistent = true});
	return 0;
}

static int teardown(void **state)
{
	return paged_teardown(state);
}

static bool begin_case(struct sim *sim, const struct sim_xrc_srq *srq)
{
	runner_case("engine %td", srq - sim->b->xrc_srqs);
	sim_reconnect_xrc(sim);
	sim->a->ep->peer_qpn = srq->number;
	return true;
}

static void assert_all_name(const struct sim *sim, const struct sim_xrc_srq *srq)
{
	for (unsigned int i = 0; i < sim->a_to_b->count; i++) {
		assert_int_equal(sim->a_to_b->log[i]->packet.srqn, srq->number);
		assert_int_equal(sim->a_to_b->log[i]->packet.dest_qpn, sim->b->ep->qpn);
	}
	for (unsigned int i = 0; i < sim->b_to_a->count; i++)
		assert_int_equal(sim->b_to_a->log[i]->packet.dest_qpn, sim->a->ep->qpn);
}

static void sends_and_writes_name_their_srq_in_each_packet(void **state)
{
	static const struct {
		enum uroce_wr_opcode opcode;
		uint32_t length;
		const char *requests, *responses;
	} rows[] = {
		{UROCE_WR_SEND, 0, "xrc_send:0", "xrc_ack:0"},
		{UROCE_WR_SEND, 3000, "xrc_send_first:0 xrc_send_middle:1 xrc_send_last:2",
		 "xrc_ack:2"},
		{UROCE_WR_SEND_WITH_IMM, 1024, "xrc_send_imm:0", "xrc_ack:0"},
		{UROCE_WR_SEND_WITH_IMM, 1025, "xrc_send_first:0 xrc_send_last_imm:1", "xrc_ack:1"},
		{UROCE_WR_WRITE, 5, "xrc_write:0", "xrc_ack:0"},
		{UROCE_WR_WRITE, 3000, "xrc_write_first:0 xrc_write_middle:1 xrc_write_last:2",
		 "xrc_ack:2"},
		{UROCE_WR_WRITE_WITH_IMM, 1024, "xrc_write_imm:0", "xrc_ack:0"},
		{UROCE_WR_WRITE_WITH_IMM, 1025, "xrc_write_first:0 xrc_write_last_imm:1",
		 "xrc_ack:1"},
	};
	struct sim *sim = *state;

	FOR_EACH (row, rows) {
		FOR_EACH_SRQ(sim, srq)
		{
			bool is_send = row->opcode >= UROCE_WR_SEND,
			     receives = row->opcode != UROCE_WR_WRITE;
			uint64_t receive = sim_xrc_post_recv(srq, 0, 4000);
			uint64_t id = sim_xrc_post(srq, row->opcode, 0, row->length);

			sim_settle(sim);
			assert_wire(sim, sim->a_to_b, row->requests);
			assert_wire(sim, sim->b_to_a, row->responses);
			assert_all_name(sim, srq);
			assert_succeeds(sim->a->ep->send_cq, id);
			assert_landed(sim->b, 0, row->length);
			assert_counters(sim->a, "rdma_sends=%d", is_send);
			assert_counters(sim->b, "rdma_recvs=%d rx_write_requests=%d", receives,
					!is_send);
			if (receives) {
				struct uroce_wc wc = assert_succeeds(srq->cq, receive);

				assert_int_equal(wc.opcode, is_send ? UROCE_WC_RECV
								    : UROCE_WC_RECV_WRITE_WITH_IMM);
				assert_int_equal(wc.byte_len, row->length);
				assert_int_equal(wc.qpn, sim->b->ep->qpn);
				assert_ptr_equal(wc.qp_context, srq);
				assert_true(row->opcode == UROCE_WR_SEND || wc.imm == SIM_IMM);
			}
			for (unsigned int i = 0; i < SRQS; i++)
				assert_empty(sim->b->xrc_srqs[i].cq);
		}
	}
}

static void read_has_no_xrceth_in_its_responses(void **state)
{
	struct sim *sim = *state;

	FOR_EACH_SRQ(sim, srq)
	{
		uint64_t id = sim_xrc_post(srq, UROCE_WR_READ, 0, 3000);

		sim_settle(sim);
		assert_wire(sim, sim->a_to_b, "xrc_read:0");
		assert_wire(sim, sim->b_to_a, "xrc_data_first:0 xrc_data_middle:1 xrc_data_last:2");
		assert_int_equal(sim->a_to_b->log[0]->length, AT_AFTER_BTH + 4 + 16 + 4);
		assert_int_equal(sim->b_to_a->log[1]->length, AT_AFTER_BTH + SIM_MTU + 4);
		assert_all_name(sim, srq);
		assert_succeeds(sim->a->ep->send_cq, id);
		assert_landed(sim->a, 0, 3000);
		assert_counters(sim->b, "rx_read_requests=1");
	}
}

static void atomics_change_their_words(void **state)
{
	struct sim *sim = *state;

	FOR_EACH_SRQ(sim, srq)
	{
		uint64_t id;

		*sim_word(sim->b, 0) = 41;
		*sim_word(sim->b, 8) = 1;
		*sim_word(sim->a, 16) = 77;
		id = sim_xrc_post(srq, UROCE_WR_FETCH_ADD, 0, 8);
		sim_xrc_post(srq, UROCE_WR_CMP_SWAP, 8, 8);
		sim_post_with(sim->a->ep, UROCE_WR_ATOMIC_WRITE, sim_sge(sim->a, 16, 8),
			      sim->b->key, sim->b->iova + 16);
		sim_settle(sim);
		assert_wire(sim, sim->a_to_b, "xrc_fetch_add:0 xrc_cmp_swap:1 xrc_atomic_write:2");
		assert_wire(sim, sim->b_to_a, "xrc_atomic_ack:0 xrc_atomic_ack:1 xrc_data:2");
		assert_all_name(sim, srq);
		for (unsigned int i = 0; i < 3; i++)
			assert_succeeds(sim->a->ep->send_cq, id + i);
		assert_memory_equal(sim->a->buffer, ((uint64_t[]){41, 1}), 16);
		assert_memory_equal(sim->b->buffer, ((uint64_t[]){42, 0}), 16);
		assert_int_equal(*sim_word(sim->b, 16), sim->a_to_b->log[2]->packet.payload[0]);
		assert_counters(sim->b, "rx_atomic_requests=3");
	}
}

static void flush_is_answered_after_its_sync(void **state)
{
	struct sim *sim = *state;

	FOR_EACH_SRQ(sim, srq)
	{
		struct uroce_send_wr wr = sim_wr(sim->a, UROCE_WR_FLUSH, NULL, 64);
		unsigned int first = disk.ended;

		wr.sge_count = 0;
		wr.remote_srqn = srq->number;
		wr.flush = (struct uroce_flush){100, UROCE_FLUSH_PERSISTENT, UROCE_FLUSH_RANGE};
		assert_ok(uroce_post_send(sim->a->ep->qp, &wr));
		sim_run(sim);
		assert_wire(sim, sim->a_to_b, "xrc_flush:0");
		assert_wire(sim, sim->b_to_a, "xrc_data:0");
		assert_all_name(sim, srq);
		assert_int_equal(sim->a_to_b->log[0]->packet.feth, 2);
		assert_succeeds(sim->a->ep->send_cq, wr.wr_id);
		assert_true(disk_has_written(first, sim->b->buffer + 64, 100));
		assert_counters(sim->b, "rx_flush_requests=1");
	}
}

/* A target can't bind a window of type 2, so its peer may invalidate only one that is not bound. */
static void send_with_invalidate_reports_its_key(void **state)
{
	struct sim *sim = *state;
	uint32_t key = uroce_mw_key(sim_window(sim->b, UROCE_MW_TYPE_2));

	FOR_EACH_SRQ(sim, srq)
	{
		uint64_t receive = sim_xrc_post_recv(srq, 0, 4000);

		sim_xrc_post_recv(srq, 0, 4000);
		sim_post_with(sim->a->ep, UROCE_WR_SEND_WITH_INV, sim_sge(sim->a, 0, 8), key, 0);
		sim_post_with(sim->a->ep, UROCE_WR_SEND_WITH_INV, sim_sge(sim->a, 0, 2000), key, 0);
		sim_settle(sim);
		assert_wire(sim, sim->a_to_b,
			    "xrc_send_inv:0 xrc_send_first:1 xrc_send_last_inv:2");
		assert_wire(sim, sim->b_to_a, "xrc_ack:2");
		for (unsigned int i = 0; i < 2; i++) {
			struct uroce_wc wc = assert_succeeds(srq->cq, receive + i);

			assert_int_equal(wc.flags, UROCE_WC_WITH_INV);
			assert_int_equal(wc.imm, key);
		}
	}
}

static void keys_are_those_of_the_srqs_pd(void **state)
{
	struct sim *sim = *state;
	struct uroce_pd *pd;
	struct uroce_mr *mr;

	assert_ok(uroce_pd_create(sim->b->device, &pd));
	assert_ok(uroce_mr_register(pd, sim->b->buffer, 8, 0, SIM_ALL_ACCESS, &mr));
	for (enum uroce_wr_opcode opcode = 0; opcode <= UROCE_WR_FETCH_ADD; opcode++) {
		if (takes_receive(opcode))
			continue;
		FOR_EACH_SRQ(sim, srq)
		{
			struct sim_xrc_srq *other =
				sim_xrc_srq_create(sim->b, srq - sim->b->xrc_srqs, pd);
			struct uroce_sge sge = sim_sge(sim->a, 0, 8);
			uint64_t id;

			sim->a->ep->peer_qpn = other->number;
			id = sim_post_with(sim->a->ep, opcode, sge, uroce_mr_key(mr), 0);
			sim_xrc_post(srq, opcode, 0, 8);
			sim_post_with(sim->a->ep, opcode, sge, uroce_mr_key(mr), 0);
			sim_settle(sim);
			assert_succeeds(sim->a->ep->send_cq, id);
			assert_succeeds(sim->a->ep->send_cq, id + 1);
			assert_completes(sim->a->ep->send_cq, id + 2, UROCE_WC_REM_ACCESS_ERR);
			assert_int_equal(sim_counter(sim->b, "resp_remote_access_errors"), 1);
			assert_int_equal(uroce_pd_destroy(pd), -EBUSY);
			sim_xrc_srq_destroy(other);
		}
	}
	assert_ok(uroce_mr_deregister(mr));
	assert_ok(uroce_pd_destroy(pd));
}

static void empty_srq_draws_an_rnr_nak_though_others_have_receives(void **state)
{
	struct sim *sim = *state;

	FOR_EACH_SRQ(sim, srq)
	{
		uint64_t id = sim_xrc_post(srq, UROCE_WR_SEND, 0, 8), receive;

		sim_xrc_post_recv(sim_xrc_srq_create(sim->b, srq - sim->b->xrc_srqs, sim->b->pd), 0,
				  8);
		sim_settle(sim);
		receive = sim_xrc_post_recv(srq, 0, 8);
		sim_run(sim);
		assert_wire(sim, sim->a_to_b, "xrc_send:0 xrc_send:0");
		assert_wire(sim, sim->b_to_a, "xrc_rnr:0 xrc_ack:0");
		assert_succeeds(sim->a->ep->send_cq, id);
		assert_succeeds(srq->cq, receive);
		assert_counters(sim->b, "out_of_buffer=1 send_rnr_err=1 rdma_recvs=1");
	}
}

static void lost_packet_is_sent_again_with_those_behind_it(void **state)
{
	struct sim *sim = *state;

	FOR_EACH_SRQ(sim, srq)
	{
		uint64_t id = sim_xrc_post(srq, UROCE_WR_WRITE, 0, 3000);

		sim_drop_nth(sim->a_to_b, 2);
		sim_settle(sim);
		assert_wire(sim, sim->a_to_b,
			    "xrc_write_first:0 xrc_write_middle:1 xrc_write_last:2 "
			    "xrc_write_middle:1 xrc_write_last:2");
		assert_wire(sim, sim->b_to_a, "xrc_nak_seq:1 xrc_ack:2");
		assert_all_name(sim, srq);
		assert_succeeds(sim->a->ep->send_cq, id);
		assert_landed(sim->b, 0, 3000);
		assert_counters(sim->b,
				"out_of_sequence=1 out_of_seq_request=1 rx_write_requests=1");
		assert_int_equal(sim_counter(sim->a, "rcvd_seq_err"), 1);
	}
}

static void selective_peers_repeat_only_the_lost_packets(void **state)
{
	struct sim *sim =
		sim_restart(state, &(struct sim_config){.engines = SRQS, .may_drop = {true, true}});

	FOR_EACH_SRQ(sim, srq)
	{
		uint64_t id = sim_xrc_post(srq, UROCE_WR_WRITE, 0, 8 * SIM_MTU);

		sim_drop_nth(sim->a_to_b, 2);
		sim_drop_nth(sim->a_to_b, 5);
		sim_run(sim);
		assert_wire(sim, sim->b_to_a, "xrc_nak_seq:1 sack:4 xrc_ack:7");
		assert_succeeds(sim->a->ep->send_cq, id);
		assert_landed(sim->b, 0, 8 * SIM_MTU);
		assert_all_name(sim, srq);
		assert_int_equal(sim_counter(sim->a, "retransmitted_pkts"), 2);
		assert_int_equal(sim_counter(sim->a, "local_ack_timeout_err"), 0);
	}
}

static void pages_are_faulted_in_through_the_srqs_pd(void **state)
{
	struct sim *sim = paged_sim(state);

	for (enum uroce_wr_opcode opcode = 0; opcode <= UROCE_WR_FETCH_ADD; opcode += 2) {
		FOR_EACH_SRQ(sim, srq)
		{
			struct area area = area_map(sim->b, ANONYMOUS);
			struct region *region = region_over(&area);
			struct uroce_sge sge = region_sge(region, 0, is_atomic(opcode) ? 8 : 2000);
			uint64_t id;

			assert_ok(
				uroce_post_srq_recv(srq->srq, &(struct uroce_recv_wr){1, &sge, 1}));
			id = sim_post_with(sim->a->ep, opcode, sim_sge(sim->a, 0, sge.length),
					   sge.key, sge.addr);
			sim_settle(sim);
			assert_succeeds(sim->a->ep->send_cq, id);
			assert_int_equal(region_counter(region, "page_faults"), 1);
			if (!is_atomic(opcode))
				assert_memory_equal(area.start, sim->a->buffer, sge.length);
		}
		paged_clear(sim);
	}
}

TOPIC("xrc_operations", fixture_test(sends_and_writes_name_their_srq_in_each_packet),
      fixture_test(read_has_no_xrceth_in_its_responses), fixture_test(atomics_change_their_words),
      fixture_test(flush_is_answered_after_its_sync),
      fixture_test(send_with_invalidate_reports_its_key),
      fixture_test(keys_are_those_of_the_srqs_pd),
      fixture_test(empty_srq_draws_an_rnr_nak_though_others_have_receives),
      fixture_test(lost_packet_is_sent_again_with_those_behind_it),
      fixture_test(selective_peers_repeat_only_the_lost_packets),
      fixture_test(pages_are_faulted_in_through_the_srqs_pd))
