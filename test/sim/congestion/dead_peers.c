/* SPDX-License-Identifier: BSD-3-Clause */
/* Thousands of QPs to a dead neighbour, beside one to a live neighbour. */
#include "sim.h"

#define QPS 3000
#define CAPACITY 256
#define FIRST_PEER_QPN 0x100
#define RETRY 3
/* The timeout is shorter than FIRST_SEND_WAIT, which must not use up a QP's retries. */
#define TIMEOUT_CODE 14
#define TIMEOUT (UINT64_C(4096) << TIMEOUT_CODE)
#define SLACK (50 * US)
/* The longest wait to send at all. Unanswered packets count as in flight for 2^25 ns at most. */
#define FIRST_SEND_WAIT ((QPS / CAPACITY + 1) * (UINT64_C(2) << 24))

/* The dead neighbour. Its frames reach node b, which drops them. */
static const struct sim_host dead = {{0x02, 0x51, 0, 0, 0, 0x99}, .ip = 0xc0000209};

static struct sim *write_to_dead_neighbour(void **state, bool answered_arp)
{
	struct sim *sim = sim_restart(state, &(struct sim_config){.capacity = CAPACITY});
	struct uroce_qp_attr attr = sim_attr_to(sim->b->ep);
	struct sim_bytes frame;

	frame_make_arp(&frame, &(struct sim_path){dead, sim->a->host, 0}, SIM_ARP_REPLY);
	if (answered_arp)
		sim_inject_frame(sim->a, &frame);
	sim->cq_depth = sim->init.max_send_wr = sim->init.max_recv_wr = 1;
	attr.peer = sim_addr(dead.ip);
	attr.timeout = TIMEOUT_CODE;
	attr.retry = RETRY;
	for (unsigned int i = 0; i < QPS; i++) {
		struct sim_endpoint *ep = sim_endpoint_create(sim->a, 0);

		attr.peer_qpn = FIRST_PEER_QPN + i;
		assert_ok(uroce_qp_connect(ep->qp, &attr));
		sim_post(ep, UROCE_WR_WRITE, 0, 8);
	}
	sim_settle(sim);
	return sim;
}

static void live_neighbour_never_waits(void **state)
{
	for (unsigned int answered_arp = 0; answered_arp < 2; answered_arp++) {
		struct sim *sim = write_to_dead_neighbour(state, answered_arp);

		for (unsigned int i = 0; i < 8; i++) {
			uint64_t id = sim_post(sim->a->ep, UROCE_WR_WRITE, 0, SIM_BUFFER);

			/* No time passes here. */
			sim_settle(sim);
			assert_succeeds(sim->a->ep->send_cq, id);
			sim_advance(sim, TIMEOUT / 3);
		}
		assert_true(sim_counter(sim->a, "local_ack_timeout_err") > 0);
		assert_int_equal(sim_qp_counter(sim->a->ep, "retransmitted_pkts"), 0);
	}
}

static void each_qp_retries_on_time(void **state)
{
	struct sim *sim = write_to_dead_neighbour(state, true);
	uint64_t last_try[QPS] = {0};

	assert_int_equal(sim->a_to_b->count, CAPACITY);
	sim_advance(sim, FIRST_SEND_WAIT + (RETRY + 1) * (TIMEOUT + SLACK));
	assert_counters(sim->a,
			"sent_pkts=%d retransmitted_pkts=%d completer_retry_err=%d "
			"local_ack_timeout_err=%d retry_exceeded_err=%d req_cqe_error=%d",
			QPS * (RETRY + 1), QPS * RETRY, QPS * RETRY, QPS * (RETRY + 1), QPS, QPS);
	for (unsigned int i = 0; i < sim->a_to_b->count; i++) {
		const struct sim_record *record = sim->a_to_b->log[i];
		uint64_t *last = &last_try[record->packet.dest_qpn - FIRST_PEER_QPN];

		if (*last != 0)
			assert_in_range(record->time - *last, TIMEOUT, TIMEOUT + SLACK);
		*last = record->time;
	}
}

static void all_give_up_together_without_arp(void **state)
{
	struct sim *sim = write_to_dead_neighbour(state, false);

	sim_advance(sim, (RETRY + 1) * TIMEOUT - US);
	assert_int_equal(sim_counter(sim->a, "retry_exceeded_err"), 0);
	/* The QPs look for the ARP reply once a millisecond. */
	sim_advance(sim, (RETRY + 1) * (MS + SLACK));
	assert_int_equal(sim_counter(sim->a, "retry_exceeded_err"), QPS);
	/* All QPs together send one ARP request each 100 ms. */
	assert_int_equal(sim_counter(sim->a, "sent_other_pkts"), 3);
}

TOPIC("dead_peers", sim_test(live_neighbour_never_waits), sim_test(each_qp_retries_on_time),
      sim_test(all_give_up_together_without_arp))
