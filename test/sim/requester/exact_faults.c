/* SPDX-License-Identifier: BSD-3-Clause */
/* One chosen frame is lost by the product's impairment, and the counters are those predicted. */
#include "sim_cm.h"
#include "uroce_impair.h"
#include "wire/opcode.h"

static struct uroce_impair *impairs[2];

static void wrap_in_impair(struct sim_node *node, struct uroce_device_config *device)
{
	struct uroce_impair **impair = &impairs[node - node->sim->nodes];

	assert_ok(uroce_impair_open(device->link, NULL, device->clock, impair));
	device->link = uroce_impair_link(*impair);
}

static struct sim *restart(void **state, struct sim_config config)
{
	config.adapt = wrap_in_impair;
	return sim_restart(state, &config);
}

static void lose(const struct sim_node *node, struct uroce_impair_settings filters)
{
	filters.percent[UROCE_IMPAIR_LOSS] = 100;
	assert_ok(uroce_impair_set(impairs[node - node->sim->nodes], &filters));
}

#define LOSE(node, ...) lose(node, (struct uroce_impair_settings){__VA_ARGS__})

/* The harness compares what the device sent with what the port took, so tell it of the loss. */
static void account_for_loss(struct sim_node *node, unsigned int frames, uint32_t ip_length)
{
	node->port.tally.sent_roce += frames;
	node->port.tally.sent_roce_bytes += (uint64_t)frames * ip_length;
}

/* IPv4, UDP, the BTH and the ICRC. */
#define HEADERS 44
#define AETH_LENGTH 4
#define RETH_LENGTH 16
#define DETH_AND_MAD 264

/* Nothing follows it to show a gap, so the timeout sends the whole message again. */
static void lost_last_packet_costs_a_timeout_and_the_message(void **state)
{
	struct sim *sim = restart(state, (struct sim_config){0});
	uint64_t id;

	LOSE(sim->a, .op = UROCE_IMPAIR_OPCODE(OP_WRITE_LAST), .nth = 1);
	id = sim_post(sim->a->ep, UROCE_WR_WRITE, 0, 3 * SIM_MTU);
	sim_run(sim);
	assert_succeeds(sim->a->ep->send_cq, id);
	assert_wire(sim, sim->a_to_b,
		    "write_first:0 write_middle:1 write_first:0 write_middle:1 write_last:2");
	assert_counters(sim->a, "sent_pkts=6 rcvd_pkts=1 impair_lost=1 local_ack_timeout_err=1 "
				"completer_retry_err=1 retransmitted_pkts=3");
	assert_counters(sim->b, "sent_pkts=1 rcvd_pkts=5 duplicate_request=2 rx_write_requests=1");
	assert_landed(sim->b, 0, 3 * SIM_MTU);
	account_for_loss(sim->a, 1, HEADERS + SIM_MTU);
}

static void lost_ack_costs_a_timeout_and_a_duplicate(void **state)
{
	struct sim *sim = restart(state, (struct sim_config){0});

	LOSE(sim->b, .op = UROCE_IMPAIR_OPCODE(OP_ACK), .nth = 2);
	for (unsigned int i = 0; i < 3; i++) {
		uint64_t id = sim_post(sim->a->ep, UROCE_WR_WRITE, 0, 8);

		sim_run(sim);
		assert_succeeds(sim->a->ep->send_cq, id);
	}
	assert_wire(sim, sim->a_to_b, "write:0 write:1 write:1 write:2");
	assert_counters(sim->a, "sent_pkts=4 rcvd_pkts=3 local_ack_timeout_err=1 "
				"completer_retry_err=1 retransmitted_pkts=1");
	assert_counters(sim->b, "sent_pkts=4 rcvd_pkts=4 impair_lost=1 duplicate_request=1 "
				"rx_write_requests=3");
	account_for_loss(sim->b, 1, HEADERS + AETH_LENGTH);
}

static void lost_cm_reply_costs_one_more_request_and_reply(void **state)
{
	struct sim *sim = restart(state, (struct sim_config){0});
	static struct sim_cm_user client, server;

	client = server = (struct sim_cm_user){.auto_answer = true};
	LOSE(sim->b, .op = UROCE_IMPAIR_CM(REP), .nth = 1);
	sim_listen(sim, &server);
	assert_ok(sim_try_connect(sim, &client));
	sim_advance(sim, 20 * SIM_CM_TIMEOUT);
	assert_string_equal(server.events, "request established");
	assert_string_equal(sim_mads(sim->a_to_b), "req req rtu");
	assert_counters(sim->a, "sent_pkts=3 rcvd_pkts=1 rdma_sends=3 rdma_recvs=1");
	assert_counters(sim->b, "sent_pkts=2 rcvd_pkts=3 rdma_sends=2 rdma_recvs=3 impair_lost=1");
	account_for_loss(sim->b, 1, HEADERS + DETH_AND_MAD);
}

static void cm_messages_are_sends_only_for_qp_1(void **state)
{
	for (uint32_t qpn = 0; qpn <= 1; qpn++) {
		struct sim *sim = restart(state, (struct sim_config){0});
		static struct sim_cm_user client, server;

		client = server = (struct sim_cm_user){.auto_answer = true};
		LOSE(sim->a, .op = UROCE_IMPAIR_OPCODE(OP_SEND_ONLY), .qpn = qpn, .nth = 1);
		sim_listen(sim, &server);
		assert_ok(sim_try_connect(sim, &client));
		sim_advance(sim, 20 * SIM_CM_TIMEOUT);
		assert_int_equal(sim_counter(sim->a, "impair_lost"), qpn);
		account_for_loss(sim->a, qpn, HEADERS + DETH_AND_MAD);
	}
}

static void nth_counts_the_frames_of_all_engines(void **state)
{
	struct sim *sim = restart(state, (struct sim_config){.engines = 2});
	struct sim_endpoint *eps[2] = {sim->a->ep, sim_endpoint_create(sim->a, 1)};

	sim_connect(eps[1], sim_endpoint_create(sim->b, 1));
	LOSE(sim->a, .nth = 4);
	for (unsigned int i = 0; i < 8; i++) {
		sim_post(eps[i % 2], UROCE_WR_WRITE, 0, 8);
		sim_run(sim);
		assert_int_equal(sim_counter(sim->a, "impair_lost"), i >= 3);
	}
	assert_int_equal(sim_qp_counter(eps[0], "retransmitted_pkts"), 0);
	assert_int_equal(sim_qp_counter(eps[1], "retransmitted_pkts"), 1);
	account_for_loss(sim->a, 1, HEADERS + RETH_LENGTH + 8);
}

static void only_frames_for_the_named_peer_are_lost(void **state)
{
	struct sim *sim = restart(state, (struct sim_config){0});

	LOSE(sim->a, .to = sim_parse("192.0.2.3"));
	sim_post(sim->a->ep, UROCE_WR_WRITE, 0, 8);
	sim_settle(sim);
	assert_counters(sim->a, "sent_pkts=1 rcvd_pkts=1");
	LOSE(sim->a, .to = sim_parse("192.0.2.2"));
	sim_post(sim->a->ep, UROCE_WR_WRITE, 0, 8);
	sim_settle(sim);
	assert_counters(sim->a, "sent_pkts=2 rcvd_pkts=1 impair_lost=1");
	account_for_loss(sim->a, 1, HEADERS + RETH_LENGTH + 8);
}

TOPIC("exact_faults", sim_test(lost_last_packet_costs_a_timeout_and_the_message),
      sim_test(lost_ack_costs_a_timeout_and_a_duplicate),
      sim_test(lost_cm_reply_costs_one_more_request_and_reply),
      sim_test(cm_messages_are_sends_only_for_qp_1), sim_test(nth_counts_the_frames_of_all_engines),
      sim_test(only_frames_for_the_named_peer_are_lost))
