/* SPDX-License-Identifier: BSD-3-Clause */
/* Each optional counter's cause, and that it counts only while it is on. */
#include <inttypes.h>

#include "sim_cm.h"

static void write_and_settle(struct sim *sim, uint32_t length)
{
	sim_post(sim->a->ep, UROCE_WR_WRITE, 0, length);
	sim_settle(sim);
}

static void counter_counts_while_on_and_keeps_its_value_while_off(void **state)
{
	struct sim *sim = sim_restart(state, &(struct sim_config){.engines = 2});

	sim_reconnect_on(sim, 1);
	write_and_settle(sim, SIM_MTU);
	assert_counters(sim->a, "sent_pkts=1");
	sim_enable_counters(sim->a, "rdma_?x_packets", true);
	write_and_settle(sim, 2 * SIM_MTU);
	assert_counters(sim->a, "rdma_tx_packets=2 rdma_rx_packets=1");
	sim_enable_counters(sim->a, "rdma_tx_packets", false);
	write_and_settle(sim, 4 * SIM_MTU);
	assert_counters(sim->a, "rdma_tx_packets=2 rdma_rx_packets=2");
	sim_enable_counters(sim->a, "*", false);
	write_and_settle(sim, 8 * SIM_MTU);
	sim_enable_counters(sim->a, "rdma_tx_packets", true);
	write_and_settle(sim, 16 * SIM_MTU);
	assert_counters(sim->a, "sent_pkts=31 rdma_tx_packets=18 rdma_rx_packets=2");
	assert_counters(sim->b, "rx_write_requests=5");
}

static void rdma_totals_leave_out_connection_messages(void **state)
{
	struct sim *sim = *state;
	struct sim_cm_user client = {0};

	sim_enable_counters(sim->a, "rdma_*", true);
	sim_enable_counters(sim->a, "?x_op_send_only", true);
	assert_ok(sim_try_connect(sim, &client));
	write_and_settle(sim, 3000);
	assert_counters(sim->a, "sent_pkts=4 rcvd_pkts=2 rdma_sends=1 rdma_recvs=1 "
				"rdma_tx_packets=3 rdma_tx_bytes=3148 rdma_rx_packets=1 "
				"rdma_rx_bytes=48");
}

static void only_the_congestion_mark_is_counted(void **state)
{
	struct sim *sim = *state;
	struct sim_bytes frame;

	sim_enable_counters(sim->b, "cc_rx_ce_pkts", true);
	for (unsigned int ecn = 0; ecn < 4; ecn++) {
		sim_make(&frame, sim->b, (struct sim_packet){WRITE_ONLY, .psn = ecn});
		frame.data[AT_IP + 1] = 0xfc | ecn;
		frame_mend(&frame);
		sim_inject_frame(sim->b, &frame);
		assert_counters(
			sim->b, "rx_write_requests=%u %s", ecn + 1,
			ecn == SIM_ECN_MARKED
				? "cc_rx_ce_pkts=1 np_ecn_marked_roce_packets=1 np_cnp_sent=1"
				: "");
	}
}

/* Appends `pairs`, each with `prefix` before it. */
static char *add_prefixed(char *text, const char *prefix, const char *pairs)
{
	for (size_t length; *pairs != '\0'; pairs += length + (pairs[length] == ' ')) {
		length = strcspn(pairs, " ");
		text += sprintf(text, " %s%.*s", prefix, (int)length, pairs);
	}
	return text;
}

static void assert_opcodes(const struct sim_node *node, const char *sent, const char *received,
			   const char *others)
{
	char text[512] = "";

	add_prefixed(add_prefixed(text, "tx_op_", sent), "rx_op_", received);
	assert_counters(node, "%s %s", others, text);
}

static void each_opcode_has_its_own_counters(void **state)
{
	static const struct {
		enum uroce_wr_opcode opcode;
		uint32_t length;
		const char *requests, *responses, *executed;
	} cases[] = {
		{UROCE_WR_SEND, 8, "send_only=1", "ack=1", "rdma_recvs=1"},
		{UROCE_WR_SEND, 4096, "send_first=1 send_middle=2 send_last=1", "ack=1",
		 "rdma_recvs=1"},
		{UROCE_WR_SEND_WITH_IMM, 8, "send_only_imm=1", "ack=1", "rdma_recvs=1"},
		{UROCE_WR_SEND_WITH_IMM, 2048, "send_first=1 send_last_imm=1", "ack=1",
		 "rdma_recvs=1"},
		{UROCE_WR_WRITE, 8, "write_only=1", "ack=1", "rx_write_requests=1"},
		{UROCE_WR_WRITE, 4096, "write_first=1 write_middle=2 write_last=1", "ack=1",
		 "rx_write_requests=1"},
		{UROCE_WR_WRITE_WITH_IMM, 8, "write_only_imm=1", "ack=1",
		 "rx_write_requests=1 rdma_recvs=1"},
		{UROCE_WR_WRITE_WITH_IMM, 2048, "write_first=1 write_last_imm=1", "ack=1",
		 "rx_write_requests=1 rdma_recvs=1"},
		{UROCE_WR_READ, 8, "read_request=1", "read_response_only=1", "rx_read_requests=1"},
		{UROCE_WR_READ, 2048, "read_request=1",
		 "read_response_first=1 read_response_last=1", "rx_read_requests=1"},
		{UROCE_WR_READ, 4096, "read_request=1",
		 "read_response_first=1 read_response_middle=2 read_response_last=1",
		 "rx_read_requests=1"},
		{UROCE_WR_CMP_SWAP, 8, "cmp_swap=1", "atomic_ack=1", "rx_atomic_requests=1"},
		{UROCE_WR_FETCH_ADD, 8, "fetch_add=1", "atomic_ack=1", "rx_atomic_requests=1"},
	};
	struct sim *sim = *state;

	FOR_EACH (node, sim->nodes)
		sim_enable_counters(node, "?x_op_*", true);
	FOR_EACH (row, cases) {
		bool sends = strncmp(row->requests, "send", 4) == 0;

		runner_case("%s", row->requests);
		sim_clear(sim);
		sim_post_recv(sim->b->ep, 0, 4096);
		sim_post(sim->a->ep, row->opcode, 0, row->length);
		sim_settle(sim);
		assert_opcodes(sim->a, row->requests, row->responses, sends ? "rdma_sends=1" : "");
		assert_opcodes(sim->b, row->responses, row->requests, row->executed);
	}
}

#define PIECES 5

/* Sends a message that may be longer than the buffer, by naming the buffer several times. */
static void send_in_pieces(struct sim *sim, uint32_t length)
{
	struct uroce_sge from[PIECES] = {0}, to[PIECES];
	struct uroce_send_wr wr = sim_wr(sim->a, UROCE_WR_SEND, from, 0);

	for (unsigned int i = 0; i < PIECES; i++) {
		from[i] = sim_sge(sim->a, 0, length < SIM_BUFFER ? length : SIM_BUFFER);
		to[i] = sim_sge(sim->b, 0, SIM_BUFFER);
		length -= from[i].length;
	}
	wr.sge_count = PIECES;
	assert_ok(uroce_post_recv(sim->b->ep->qp, &(struct uroce_recv_wr){0, to, PIECES}));
	assert_ok(uroce_post_send(sim->a->ep->qp, &wr));
	sim_settle(sim);
}

static void size_buckets_end_where_their_names_say(void **state)
{
	static const char *const names[] = {"to_64",  "to_256",	 "to_1k", "to_4k",  "to_16k",
					    "to_64k", "to_256k", "to_1m", "over_1m"};
	struct sim *sim = *state;

	sim->init.max_send_sge = sim->init.max_recv_sge = PIECES;
	sim_reconnect(sim);
	sim_enable_counters(sim->a, "msg_size_*", true);
	send_in_pieces(sim, 0);
	assert_counters(sim->a, "rdma_sends=1 msg_size_to_64=1");
	for (unsigned int i = 0; i + 1 < COUNT_OF(names); i++)
		for (unsigned int past = 0; past < 2; past++) {
			sim_clear(sim);
			send_in_pieces(sim, (64U << 2 * i) + past);
			assert_counters(sim->a, "rdma_sends=1 msg_size_%s=1 msg_size_sum=%u",
					names[i + past], (64U << 2 * i) + past);
		}
}

static void complete_after(struct sim *sim, enum uroce_wr_opcode opcode, uint64_t ns)
{
	sim_clear(sim);
	sim_post(sim->a->ep, opcode, 0, 8);
	sim_step(sim->a);
	sim->now += ns;
	sim_step(sim->b);
	sim_settle(sim);
}

static void latency_buckets_end_where_their_names_say(void **state)
{
	struct sim *sim = *state;

	sim_enable_counters(sim->a, "latency_*", true);
	for (uint64_t us = 1; us <= 16384; us *= 4) {
		complete_after(sim, UROCE_WR_WRITE, us * US);
		assert_counters(sim->a, "latency_to_%" PRIu64 "us=1 latency_sum_ns=%" PRIu64, us,
				us * US);
		complete_after(sim, UROCE_WR_READ, us * US + 1);
		if (us < 16384)
			assert_counters(sim->a,
					"latency_to_%" PRIu64 "us=1 latency_sum_ns=%" PRIu64,
					4 * us, us * US + 1);
	}
	assert_counters(sim->a, "latency_over_16384us=1 latency_sum_ns=16384001");
	complete_after(sim, UROCE_WR_FETCH_ADD, 200 * MS);
	assert_counters(sim->a, "latency_over_16384us=1 latency_sum_ns=200000000");
}

static void latency_runs_from_the_post_even_if_the_counter_was_off_then(void **state)
{
	struct sim *sim = *state;

	sim_post(sim->a->ep, UROCE_WR_WRITE, 0, 8);
	sim_step(sim->a);
	sim->now += 10 * US;
	sim_enable_counters(sim->a, "latency_*", true);
	sim_settle(sim);
	assert_counters(sim->a, "latency_to_16us=1 latency_sum_ns=10000");
}

static void failed_request_is_in_no_histogram(void **state)
{
	struct sim *sim = *state;

	sim_enable_counters(sim->a, "latency_*", true);
	sim_enable_counters(sim->a, "msg_size_*", true);
	sim->b->key ^= 1;
	write_and_settle(sim, 8);
	assert_counters(sim->a, "req_cqe_error=1 req_remote_access_errors=1");
}

TOPIC("optional_counters", sim_test(counter_counts_while_on_and_keeps_its_value_while_off),
      sim_test(rdma_totals_leave_out_connection_messages),
      sim_test(only_the_congestion_mark_is_counted), sim_test(each_opcode_has_its_own_counters),
      sim_test(size_buckets_end_where_their_names_say),
      sim_test(latency_buckets_end_where_their_names_say),
      sim_test(latency_runs_from_the_post_even_if_the_counter_was_off_then),
      sim_test(failed_request_is_in_no_histogram))
