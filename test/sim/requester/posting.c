/* SPDX-License-Identifier: BSD-3-Clause */
/* What a work request can ask for, and what posting refuses. */
#include "sim.h"
#include "uroce_limits.h"

/* Pieces that are out of order, empty, and across the packets' edges. */
static const struct piece {
	uint32_t offset, length;
} scattered[] = {{9000, 1023}, {100, 0}, {20000, 2}, {3, 2000}},
  gathered[] = {{50000, 1}, {40000, 2047}, {30000, 0}, {60001, 977}};

#define PIECES_LENGTH 3025

static void make_sges(const struct sim_node *node, const struct piece *pieces,
		      struct uroce_sge *sges)
{
	for (unsigned int i = 0; i < 4; i++)
		sges[i] = sim_sge(node, pieces[i].offset, pieces[i].length);
}

static const uint8_t *concatenate(const struct sim_node *node, const struct piece *pieces,
				  uint8_t *flat)
{
	for (unsigned int i = 0, at = 0; i < 4; at += pieces[i++].length)
		memcpy(flat + at, node->buffer + pieces[i].offset, pieces[i].length);
	return flat;
}

static void assert_only_pieces_changed(struct sim_node *node, const struct piece *pieces)
{
	for (const struct piece *piece = pieces; piece < pieces + 4; piece++)
		memcpy(node->buffer + piece->offset, node->original + piece->offset, piece->length);
	assert_untouched(node);
}

static void run_with_pieces(struct sim *sim, enum uroce_wr_opcode opcode)
{
	struct uroce_sge sges[4] = {0};
	struct uroce_send_wr wr = sim_wr(sim->a, opcode, sges, 0);

	make_sges(sim->a, gathered, sges);
	wr.sge_count = 4;
	assert_ok(uroce_post_send(sim->a->ep->qp, &wr));
	/* The post has copied the list, so overwriting it must change nothing. */
	memset(sges, 0xff, sizeof(sges));
	sim_run(sim);
	assert_succeeds(sim->a->ep->send_cq, wr.wr_id);
}

static void send_gathers_and_receive_scatters(void **state)
{
	struct sim *sim = *state;
	uint8_t sent[PIECES_LENGTH], received[PIECES_LENGTH];
	struct uroce_sge sges[4] = {0};

	make_sges(sim->b, scattered, sges);
	assert_ok(uroce_post_recv(sim->b->ep->qp, &(struct uroce_recv_wr){77, sges, 4}));
	memset(sges, 0xff, sizeof(sges));
	sim_drop_nth(sim->a_to_b, 2);
	run_with_pieces(sim, UROCE_WR_SEND);
	assert_int_equal(assert_succeeds(sim->b->ep->recv_cq, 77).byte_len, PIECES_LENGTH);
	assert_memory_equal(concatenate(sim->b, scattered, received),
			    concatenate(sim->a, gathered, sent), PIECES_LENGTH);
	assert_only_pieces_changed(sim->b, scattered);
}

static void write_gathers(void **state)
{
	struct sim *sim = *state;
	uint8_t sent[PIECES_LENGTH];

	run_with_pieces(sim, UROCE_WR_WRITE);
	assert_memory_equal(sim->b->buffer, concatenate(sim->a, gathered, sent), PIECES_LENGTH);
}

static void read_scatters(void **state)
{
	struct sim *sim = *state;
	uint8_t received[PIECES_LENGTH];

	sim_drop_nth(sim->b_to_a, 2);
	run_with_pieces(sim, UROCE_WR_READ);
	assert_memory_equal(concatenate(sim->a, gathered, received), sim->b->buffer, PIECES_LENGTH);
	assert_only_pieces_changed(sim->a, gathered);
}

static void empty_message_needs_no_list(void **state)
{
	struct sim *sim = *state;
	struct uroce_send_wr wr = sim_wr(sim->a, UROCE_WR_SEND, NULL, 0);

	wr.sge_count = 0;
	assert_ok(uroce_post_recv(sim->b->ep->qp, &(struct uroce_recv_wr){.wr_id = 77}));
	assert_ok(uroce_post_send(sim->a->ep->qp, &wr));
	sim_settle(sim);
	assert_succeeds(sim->a->ep->send_cq, wr.wr_id);
	assert_int_equal(assert_succeeds(sim->b->ep->recv_cq, 77).byte_len, 0);
}

static void inline_data_needs_no_key_and_is_copied_at_once(void **state)
{
	struct sim *sim = *state;
	uint8_t data[MAX_INLINE];
	struct uroce_sge sges[] = {{(uintptr_t)data, 300, 0},
				   {(uintptr_t)data + 300, MAX_INLINE - 300, 0}};
	struct uroce_send_wr wr = sim_wr(sim->a, UROCE_WR_WRITE, sges, 0);

	sim->init.max_inline = MAX_INLINE;
	sim->attr.mtu = 256;
	sim_reconnect(sim);
	memcpy(data, sim->a->buffer, sizeof(data));
	wr.sge_count = 2;
	wr.flags |= UROCE_SEND_INLINE;
	assert_ok(uroce_post_send(sim->a->ep->qp, &wr));
	explicit_bzero(data, sizeof(data));
	sim_drop_nth(sim->a_to_b, 2);
	sim_run(sim);
	assert_succeeds(sim->a->ep->send_cq, wr.wr_id);
	assert_landed(sim->b, 0, MAX_INLINE);
}

static uint64_t post_with_flags(struct sim *sim, enum uroce_wr_opcode opcode, uint32_t length,
				unsigned int flags)
{
	struct uroce_sge sge = sim_sge(sim->a, 0, length);
	struct uroce_send_wr wr = sim_wr(sim->a, opcode, &sge, 0);

	wr.flags = flags;
	assert_ok(uroce_post_send(sim->a->ep->qp, &wr));
	return wr.wr_id;
}

static void unsignalled_requests_complete_silently(void **state)
{
	struct sim *sim = *state;

	sim_post_recv(sim->b->ep, 0, 8);
	post_with_flags(sim, UROCE_WR_SEND, 8, 0);
	post_with_flags(sim, UROCE_WR_READ, 8, 0);

	uint64_t id = post_with_flags(sim, UROCE_WR_WRITE, 8, UROCE_SEND_SIGNALED);

	post_with_flags(sim, UROCE_WR_WRITE, 100, 0);
	sim_settle(sim);
	assert_succeeds(sim->a->ep->send_cq, id);
	assert_empty(sim->a->ep->send_cq);
	assert_int_equal(sim_status(sim->a->ep).sends_queued, 0);
	assert_landed(sim->b, 0, 100);
	assert_counters(sim->a, "rdma_sends=1");
}

static void signal_all_overrides_the_flag(void **state)
{
	struct sim *sim = *state;

	sim->init.signal_all = true;
	sim_reconnect(sim);

	uint64_t id = post_with_flags(sim, UROCE_WR_WRITE, 8, 0);

	sim_settle(sim);
	assert_succeeds(sim->a->ep->send_cq, id);
}

static void solicited_marks_the_last_packet_of_what_is_received(void **state)
{
	struct sim *sim = *state;
	static const bool expected[] = {false, true, true, false, false};

	for (unsigned int i = 0; i < 3; i++)
		sim_post_recv(sim->b->ep, 0, 2000);
	post_with_flags(sim, UROCE_WR_SEND, 2000, UROCE_SEND_SOLICITED);
	post_with_flags(sim, UROCE_WR_WRITE_WITH_IMM, 8, UROCE_SEND_SOLICITED);
	post_with_flags(sim, UROCE_WR_WRITE, 8, UROCE_SEND_SOLICITED);
	post_with_flags(sim, UROCE_WR_SEND, 8, 0);
	sim_settle(sim);
	assert_int_equal(sim->a_to_b->count, COUNT_OF(expected));
	for (unsigned int i = 0; i < COUNT_OF(expected); i++)
		assert_int_equal(sim->a_to_b->log[i]->packet.solicited, expected[i]);
}

static void fence_waits_for_reads_and_atomics_only(void **state)
{
	struct sim *sim = *state;

	sim_impersonate(sim->b);
	post_with_flags(sim, UROCE_WR_WRITE, 8, 0);
	post_with_flags(sim, UROCE_WR_FETCH_ADD, 8, UROCE_SEND_FENCE);
	post_with_flags(sim, UROCE_WR_READ, 8, 0);
	post_with_flags(sim, UROCE_WR_WRITE, 8, UROCE_SEND_FENCE);
	sim_settle(sim);
	assert_wire(sim, sim->a_to_b, "write:0 fetch_add:1 read:2");
	sim_inject(sim->a, ATOMIC_ACK, .psn = 1, .syndrome = ACK);
	assert_int_equal(sim->a_to_b->count, 3);
	sim_inject(sim->a, READ_ONLY, .psn = 2, .syndrome = ACK, .length = 8);
	assert_wire(sim, sim->a_to_b, "write:0 fetch_add:1 read:2 write:3");
	assert_memory_equal(sim->a_to_b->log[3]->packet.payload, "ZZZZZZZZ", 8);
}

static void max_rd_atomic_bounds_what_is_in_flight(void **state)
{
	struct sim *sim = *state;

	sim->attr.max_rd_atomic = 2;
	sim_reconnect(sim);
	sim_impersonate(sim->b);
	sim_post(sim->a->ep, UROCE_WR_READ, 0, 8);
	sim_post(sim->a->ep, UROCE_WR_FETCH_ADD, 8, 8);
	sim_post(sim->a->ep, UROCE_WR_WRITE, 16, 8);
	sim_post(sim->a->ep, UROCE_WR_READ, 24, 8);
	sim_post(sim->a->ep, UROCE_WR_READ, 32, 8);
	sim_settle(sim);
	assert_wire(sim, sim->a_to_b, "read:0 fetch_add:1 write:2");
	sim_inject(sim->a, READ_ONLY, .psn = 0, .syndrome = ACK, .length = 8);
	assert_wire(sim, sim->a_to_b, "read:0 fetch_add:1 write:2 read:3");
}

static void full_queues_refuse_until_they_drain(void **state)
{
	struct sim *sim = *state;
	struct uroce_sge sge = sim_sge(sim->a, 0, 8);
	struct uroce_send_wr wr = sim_wr(sim->a, UROCE_WR_SEND, &sge, 0);
	struct uroce_wc wcs[4];

	sim->init.max_send_wr = sim->init.max_recv_wr = 4;
	sim_reconnect(sim);
	for (unsigned int round = 0; round < 3; round++) {
		for (unsigned int i = 0; i < 4; i++) {
			sim_post_recv(sim->b->ep, 0, 8);
			assert_ok(uroce_post_send(sim->a->ep->qp, &wr));
		}
		assert_int_equal(uroce_post_send(sim->a->ep->qp, &wr), -ENOMEM);
		assert_int_equal(uroce_post_recv(sim->b->ep->qp, &(struct uroce_recv_wr){0}),
				 -ENOMEM);
		assert_int_equal(sim_status(sim->a->ep).sends_queued, 4);
		assert_int_equal(sim_status(sim->b->ep).receives_queued, 4);
		sim_settle(sim);
		assert_int_equal(uroce_cq_poll(sim->a->ep->send_cq, wcs, 4), 4);
		assert_int_equal(uroce_cq_poll(sim->b->ep->recv_cq, wcs, 4), 4);
	}
	assert_counters(sim->a, "rdma_sends=12");
	assert_counters(sim->b, "rdma_recvs=12");
}

static void impossible_requests_are_refused(void **state)
{
	struct sim *sim = *state;
	static const struct {
		const char *name;
		enum uroce_wr_opcode opcode;
		uint32_t sge_count, length, flags;
	} cases[] = {
		{"unknown opcode", 99, 1, 8, 0},
		{"too many pieces", UROCE_WR_WRITE, 5, 8, 0},
		{"too long to be inline", UROCE_WR_WRITE, 1, 1000, UROCE_SEND_INLINE},
		{"inline read", UROCE_WR_READ, 1, 8, UROCE_SEND_INLINE},
		{"short atomic", UROCE_WR_FETCH_ADD, 1, 4, 0},
		{"atomic with no list", UROCE_WR_CMP_SWAP, 0, 8, 0},
		{"over 2 GiB", UROCE_WR_WRITE, 1, 0x80000001, 0},
		{"lengths that wrap", UROCE_WR_WRITE, 2, 0x80000000, 0},
	};
	struct uroce_sge sges[5];

	FOR_EACH (bad, cases) {
		struct uroce_send_wr wr = sim_wr(sim->a, bad->opcode, sges, 0);

		runner_case("%s", bad->name);
		FOR_EACH (sge, sges)
			*sge = (struct uroce_sge){(uintptr_t)sim->a->buffer, bad->length, 0};
		wr.sge_count = bad->sge_count;
		wr.flags |= bad->flags;
		assert_int_equal(uroce_post_send(sim->a->ep->qp, &wr), -EINVAL);
	}
	assert_int_equal(uroce_post_recv(sim->a->ep->qp, &(struct uroce_recv_wr){1, sges, 5}),
			 -EINVAL);
	sim_settle(sim);
	assert_wire(sim, sim->a_to_b, "");
	assert_state(sim->a->ep, UROCE_QP_RTS);
}

static void list_is_posted_whole_or_not_at_all(void **state)
{
	struct sim *sim = *state;
	struct uroce_sge sge = sim_sge(sim->a, 0, 8);
	struct uroce_send_wr wrs[3];

	sim->init.max_send_wr = COUNT_OF(wrs) - 1;
	sim_reconnect(sim);
	FOR_EACH (wr, wrs)
		*wr = sim_wr(sim->a, UROCE_WR_WRITE, &sge, 0);
	assert_int_equal(uroce_post_sends(sim->a->ep->qp, wrs, 3), -ENOMEM);
	wrs[2].sge_count = MAX_SGE + 1;
	assert_int_equal(uroce_post_sends(sim->a->ep->qp, wrs + 1, 2), -EINVAL);
	assert_ok(uroce_post_sends(sim->a->ep->qp, wrs, 0));
	sim_run(sim);
	assert_wire(sim, sim->a_to_b, "");

	assert_ok(uroce_post_sends(sim->a->ep->qp, wrs, 2));
	sim_run(sim);
	assert_succeeds(sim->a->ep->send_cq, wrs[0].wr_id);
	assert_succeeds(sim->a->ep->send_cq, wrs[1].wr_id);
	assert_empty(sim->a->ep->send_cq);
}

TOPIC("posting", sim_test(list_is_posted_whole_or_not_at_all),
      sim_test(send_gathers_and_receive_scatters), sim_test(write_gathers), sim_test(read_scatters),
      sim_test(empty_message_needs_no_list),
      sim_test(inline_data_needs_no_key_and_is_copied_at_once),
      sim_test(unsignalled_requests_complete_silently), sim_test(signal_all_overrides_the_flag),
      sim_test(solicited_marks_the_last_packet_of_what_is_received),
      sim_test(fence_waits_for_reads_and_atomics_only),
      sim_test(max_rd_atomic_bounds_what_is_in_flight),
      sim_test(full_queues_refuse_until_they_drain), sim_test(impossible_requests_are_refused))
