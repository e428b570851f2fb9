/* SPDX-License-Identifier: BSD-3-Clause */
/* Every RC operation, on a clean link. */
#include "sim.h"

/* Odd, so that no copy can count on alignment. */
#define OFFSET 13

static const struct op {
	enum uroce_wr_opcode opcode;
	enum uroce_wc_opcode completes_as;
	enum uroce_wc_opcode received_as; /* or 0 */
	bool has_imm;
	uint8_t first, middle, last, only;
	const char *requester, *responder;
} ops[] = {
	{UROCE_WR_SEND, UROCE_WC_SEND, UROCE_WC_RECV, false, SEND_FIRST, SEND_MIDDLE, SEND_LAST,
	 SEND_ONLY, "rdma_sends=1", "rdma_recvs=1"},
	{UROCE_WR_SEND_WITH_IMM, UROCE_WC_SEND, UROCE_WC_RECV, true, SEND_FIRST, SEND_MIDDLE,
	 SEND_LAST_IMM, SEND_ONLY_IMM, "rdma_sends=1", "rdma_recvs=1"},
	{UROCE_WR_WRITE, UROCE_WC_WRITE, 0, false, WRITE_FIRST, WRITE_MIDDLE, WRITE_LAST,
	 WRITE_ONLY, "", "rx_write_requests=1"},
	{UROCE_WR_WRITE_WITH_IMM, UROCE_WC_WRITE, UROCE_WC_RECV_WRITE_WITH_IMM, true, WRITE_FIRST,
	 WRITE_MIDDLE, WRITE_LAST_IMM, WRITE_ONLY_IMM, "", "rx_write_requests=1 rdma_recvs=1"},
	{UROCE_WR_READ, UROCE_WC_READ, 0, false, READ_FIRST, READ_MIDDLE, READ_LAST, READ_ONLY, "",
	 "rx_read_requests=1"},
};

static void assert_segmented(const struct sim *sim, const struct sim_lane *lane,
			     const struct op *op, uint32_t size)
{
	uint32_t mtu = sim->attr.mtu, count = size == 0 ? 1 : (size + mtu - 1) / mtu;

	assert_int_equal(lane->count, count);
	for (uint32_t i = 0; i < count; i++) {
		const struct sim_packet *packet = &lane->log[i]->packet;
		bool last = i == count - 1;

		if (i == 0)
			assert_int_equal(packet->opcode, last ? op->only : op->first);
		else
			assert_int_equal(packet->opcode, last ? op->last : op->middle);
		assert_int_equal(packet->psn, (sim->attr.sq_psn + i) & SIM_PSN_MASK);
		assert_int_equal(packet->length, last ? size - i * mtu : mtu);
		assert_int_equal(packet->imm, last && op->has_imm ? SIM_IMM : 0);
	}
}

static void assert_request_and_answer(const struct sim *sim, const struct op *op, uint32_t size)
{
	const struct sim_lane *out = sim->a_to_b, *back = sim->b_to_a;
	const struct sim_packet *first = &out->log[0]->packet;
	const struct sim_packet *answer = &back->log[back->count - 1]->packet;

	assert_int_equal(first->dest_qpn, sim->b->ep->qpn);
	if (op->completes_as != UROCE_WC_SEND) {
		assert_int_equal(first->va, sim->b->iova + OFFSET);
		assert_int_equal(first->key, sim->b->key);
		assert_int_equal(first->dma_length, size);
	}
	assert_int_equal(answer->dest_qpn, sim->a->ep->qpn);
	assert_int_equal(answer->syndrome, ACK);
	assert_int_equal(answer->msn, 1);
	if (op->opcode == UROCE_WR_READ) {
		assert_wire(sim, out, "read:0");
	} else {
		assert_true(out->log[out->count - 1]->packet.ack_request);
		assert_int_equal(back->count, 1);
		assert_int_equal(answer->psn, out->log[out->count - 1]->packet.psn);
	}
}

static void assert_received(struct sim_endpoint *ep, uint64_t id, const struct op *op,
			    uint32_t size)
{
	struct uroce_wc wc = assert_succeeds(ep->recv_cq, id);

	assert_int_equal(wc.opcode, op->received_as);
	assert_int_equal(wc.byte_len, size);
	assert_int_equal(wc.qpn, ep->qpn);
	assert_ptr_equal(wc.qp_context, ep);
	assert_int_equal(wc.flags, op->has_imm ? UROCE_WC_WITH_IMM : 0);
	if (op->has_imm)
		assert_int_equal(wc.imm, SIM_IMM);
}

static void transfer(struct sim *sim, const struct op *op, uint32_t size)
{
	struct sim_node *a = sim->a, *b = sim->b;
	bool is_read = op->opcode == UROCE_WR_READ;

	runner_case("opcode %d, %u bytes, MTU %u", op->opcode, size, sim->attr.mtu);
	sim_reconnect(sim);

	/* A write's immediate takes the receive, but leaves its memory alone. */
	uint64_t receive = op->received_as == UROCE_WC_RECV ? sim_post_recv(b->ep, OFFSET, size)
							    : sim_post_recv(b->ep, 100000, 16);
	uint64_t id = sim_post(a->ep, op->opcode, OFFSET, size);

	sim_settle(sim);

	struct uroce_wc wc = assert_succeeds(a->ep->send_cq, id);

	assert_int_equal(wc.opcode, op->completes_as);
	assert_int_equal(wc.qpn, a->ep->qpn);
	assert_ptr_equal(wc.qp_context, a->ep);
	if (is_read)
		assert_int_equal(wc.byte_len, size);
	if (op->received_as != 0)
		assert_received(b->ep, receive, op, size);
	assert_empty(a->ep->send_cq);
	assert_empty(b->ep->recv_cq);
	assert_landed(is_read ? a : b, OFFSET, size);
	assert_untouched(is_read ? b : a);
	assert_segmented(sim, is_read ? sim->b_to_a : sim->a_to_b, op, size);
	assert_request_and_answer(sim, op, size);
	assert_counters(a, "rcvd_pkts=%u %s", sim->b_to_a->count, op->requester);
	assert_counters(b, "rcvd_pkts=%u %s", sim->a_to_b->count, op->responder);
}

static void every_op_at_every_edge_of_every_mtu(void **state)
{
	struct sim *sim = *state;

	for (uint32_t mtu = 256; mtu <= 4096; mtu *= 2) {
		const uint32_t sizes[] = {0,	   1,	2,	 3,	  4,
					  mtu - 1, mtu, mtu + 1, 2 * mtu, 3 * mtu + 2};

		sim->attr.mtu = mtu;
		FOR_EACH (op, ops)
			FOR_EACH (size, sizes)
				transfer(sim, op, *size);
	}
}

static void every_op_crosses_the_psn_wrap(void **state)
{
	struct sim *sim = *state;

	for (sim->attr.sq_psn = 0xfffffc; sim->attr.sq_psn <= 0xffffff; sim->attr.sq_psn++)
		FOR_EACH (op, ops)
			transfer(sim, op, 4 * SIM_MTU);
}

static void message_longer_than_the_window_arrives(void **state)
{
	struct sim *sim = *state;

	sim->attr.mtu = 256;
	sim->attr.sq_psn = 0xffffc0;
	FOR_EACH (op, ops) {
		bool is_read = op->opcode == UROCE_WR_READ;

		runner_case("opcode %d", op->opcode);
		sim_reconnect(sim);
		sim_post_recv(sim->b->ep, 0, SIM_BUFFER);

		uint64_t id = sim_post(sim->a->ep, op->opcode, 0, SIM_BUFFER);

		sim_settle(sim);
		assert_succeeds(sim->a->ep->send_cq, id);
		assert_landed(is_read ? sim->a : sim->b, 0, SIM_BUFFER);
		assert_segmented(sim, is_read ? sim->b_to_a : sim->a_to_b, op, SIM_BUFFER);
		assert_counters(sim->a, "%s", op->requester);
		assert_counters(sim->b, "%s", op->responder);
	}
}

/* Returns the word's value before the operation. */
static uint64_t run_atomic(struct sim *sim, enum uroce_wr_opcode opcode, uint64_t compare_add,
			   uint64_t swap)
{
	struct uroce_sge sge = sim_sge(sim->a, 64, 8);
	struct uroce_send_wr wr = sim_wr(sim->a, opcode, &sge, 8);

	wr.compare_add = compare_add;
	wr.swap = swap;
	assert_ok(uroce_post_send(sim->a->ep->qp, &wr));
	sim_settle(sim);

	struct uroce_wc wc = assert_succeeds(sim->a->ep->send_cq, wr.wr_id);

	assert_int_equal(wc.opcode,
			 opcode == UROCE_WR_CMP_SWAP ? UROCE_WC_CMP_SWAP : UROCE_WC_FETCH_ADD);
	assert_int_equal(wc.byte_len, 8);
	return *sim_word(sim->a, 64);
}

static void fetch_add_returns_the_old_value_and_wraps(void **state)
{
	struct sim *sim = *state;

	*sim_word(sim->b, 8) = 0x0102030405060708;
	assert_int_equal(run_atomic(sim, UROCE_WR_FETCH_ADD, 0x10, 0), 0x0102030405060708);
	assert_int_equal(run_atomic(sim, UROCE_WR_FETCH_ADD, UINT64_MAX, 0), 0x0102030405060718);
	assert_int_equal(*sim_word(sim->b, 8), 0x0102030405060717);
	assert_wire(sim, sim->a_to_b, "fetch_add:0 fetch_add:1");
	assert_wire(sim, sim->b_to_a, "atomic_ack:0 atomic_ack:1");
	assert_int_equal(sim->a_to_b->log[0]->packet.swap_add, 0x10);
	assert_int_equal(sim->b_to_a->log[0]->packet.original, 0x0102030405060708);
	assert_int_equal(sim->b_to_a->log[1]->packet.msn, 2);
	assert_counters(sim->a, "rcvd_pkts=2");
	assert_counters(sim->b, "rcvd_pkts=2 rx_atomic_requests=2");
}

static void cmp_swap_swaps_only_on_a_match(void **state)
{
	struct sim *sim = *state;

	*sim_word(sim->b, 8) = 0x0102030405060708;
	assert_int_equal(run_atomic(sim, UROCE_WR_CMP_SWAP, 0x0102030405060708, 7),
			 0x0102030405060708);
	assert_int_equal(run_atomic(sim, UROCE_WR_CMP_SWAP, 0x0100000000000007, 9), 7);
	assert_int_equal(*sim_word(sim->b, 8), 7);
	assert_wire(sim, sim->a_to_b, "cmp_swap:0 cmp_swap:1");
	assert_int_equal(sim->a_to_b->log[0]->packet.compare, 0x0102030405060708);
	assert_int_equal(sim->a_to_b->log[0]->packet.swap_add, 7);
	assert_counters(sim->b, "rx_atomic_requests=2");
}

static void requests_of_one_step_share_one_ack(void **state)
{
	struct sim *sim = *state;

	for (unsigned int i = 0; i < 3; i++)
		sim_post(sim->a->ep, UROCE_WR_WRITE, 64 * i, 64);
	sim_settle(sim);
	for (uint64_t id = 1; id <= 3; id++)
		assert_succeeds(sim->a->ep->send_cq, id);
	assert_wire(sim, sim->b_to_a, "ack:2");
	assert_int_equal(sim->b_to_a->log[0]->packet.msn, 3);
	assert_landed(sim->b, 0, 192);
}

static void responses_keep_the_order_of_requests(void **state)
{
	struct sim *sim = *state;

	sim_post(sim->a->ep, UROCE_WR_READ, 0, 2 * SIM_MTU);
	sim_post(sim->a->ep, UROCE_WR_FETCH_ADD, 4096, 8);
	sim_post(sim->a->ep, UROCE_WR_READ, 8192, 1);
	sim_post(sim->a->ep, UROCE_WR_WRITE, 9000, 1);
	sim_settle(sim);
	for (uint64_t id = 1; id <= 4; id++)
		assert_succeeds(sim->a->ep->send_cq, id);
	assert_wire(sim, sim->a_to_b, "read:0 fetch_add:2 read:3 write:4");
	assert_wire(sim, sim->b_to_a, "data_first:0 data_last:1 atomic_ack:2 data:3 ack:4");
}

static void both_qps_request_at_once(void **state)
{
	struct sim *sim = *state;
	uint64_t from_a = sim_post(sim->a->ep, UROCE_WR_WRITE, 0, 5000);
	uint64_t from_b = sim_post(sim->b->ep, UROCE_WR_READ, 5000, 5000);

	sim_settle(sim);
	assert_succeeds(sim->a->ep->send_cq, from_a);
	assert_succeeds(sim->b->ep->send_cq, from_b);
	assert_landed(sim->b, 0, 10000);
	assert_counters(sim->a, "sent_pkts=10 rcvd_pkts=2 rx_read_requests=1");
	assert_counters(sim->b, "sent_pkts=2 rcvd_pkts=10 rx_write_requests=1");
}

static void bytes_count_from_the_ip_header_through_the_icrc(void **state)
{
	struct sim *sim = *state;

	sim_post(sim->a->ep, UROCE_WR_WRITE, 0, 61);
	sim_settle(sim);
	assert_counters(sim->a, "sent_pkts=1 sent_bytes=124 rcvd_pkts=1 rcvd_bytes=48");
	assert_counters(sim->b, "sent_bytes=48 rcvd_bytes=124 rx_write_requests=1");
	assert_int_equal(sim_qp_counter(sim->a->ep, "sent_pkts"), 1);
	assert_int_equal(sim_qp_counter(sim->a->ep, "sent_bytes"), 124);
	assert_int_equal(sim_qp_counter(sim->a->ep, "rcvd_pkts"), 1);
	assert_int_equal(sim_qp_counter(sim->a->ep, "rcvd_bytes"), 48);

	sim_endpoints_destroy(sim->a);
	assert_counters(sim->a, "sent_pkts=1 sent_bytes=124 rcvd_pkts=1 rcvd_bytes=48");
}

TOPIC("rc_operations", sim_test(every_op_at_every_edge_of_every_mtu),
      sim_test(every_op_crosses_the_psn_wrap), sim_test(message_longer_than_the_window_arrives),
      sim_test(fetch_add_returns_the_old_value_and_wraps), sim_test(cmp_swap_swaps_only_on_a_match),
      sim_test(requests_of_one_step_share_one_ack), sim_test(responses_keep_the_order_of_requests),
      sim_test(both_qps_request_at_once), sim_test(bytes_count_from_the_ip_header_through_the_icrc))
