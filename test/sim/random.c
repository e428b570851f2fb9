/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Mixed traffic on several QPs, over a link that loses, repeats and reorders up to 20% of its
 * frames. SIM_SEED=N repeats one simulation, and SIM_SEEDS=N runs that many.
 */
#include "traffic.h"

#define DEFAULT_SEEDS 500

static void choose_attributes(struct sim *sim, uint64_t *seed)
{
	sim->attr.mtu = 256 << random_below(seed, 5);
	sim->attr.sq_psn = random_below(seed, 2) ? 0xffffff - random_below(seed, 200)
						 : random_below(seed, 1 << 24);
	sim->attr.max_rd_atomic = sim->attr.max_dest_rd_atomic = 1 + random_below(seed, 8);
	sim->attr.timeout = 8 + random_below(seed, 6);
	sim->attr.min_rnr_timer = 1 + random_below(seed, 16);
	sim->attr.retry = random_below(seed, 4) ? 7 : random_below(seed, 7);
}

static uint32_t choose_percent(uint64_t *seed)
{
	return random_below(seed, 3) == 0 ? 0 : random_below(seed, 2) ? 20 : random_below(seed, 20);
}

/* What a lane carried, by the log alone. */
struct census {
	uint64_t sequence_naks, rnr_naks;
};

static struct census take_census(const struct sim_lane *lane)
{
	struct census census = {0};

	for (unsigned int i = 0; i < lane->count; i++) {
		const char *name = packet_name(&lane->log[i]->packet);

		census.sequence_naks += strcmp(name, "nak_seq") == 0;
		census.rnr_naks += strcmp(name, "rnr") == 0;
	}
	return census;
}

static void assert_port_counters(const struct sim_node *node, const struct traffic_totals *own,
				 const struct traffic_totals *peers)
{
	const struct sim_lane *out = &node->port.out, *in = &node->peer->port.out;
	struct census sent = take_census(out);

	assert_int_equal(sim_counter(node, "sent_pkts"), out->count);
	assert_int_equal(sim_counter(node, "rcvd_pkts") + sim_counter(node, "drop_qp_state") +
				 sim_counter(node, "rcvd_other_pkts"),
			 in->count + in->other_count - in->lost + in->duplicated);
	assert_int_equal(sim_counter(node, "send_rnr_err"), sent.rnr_naks);
	assert_true(sim_counter(node, "out_of_seq_request") >= sent.sequence_naks);
	assert_int_equal(sim_counter(node, "retransmitted_pkts"), own->repeats);
	assert_int_equal(sim_counter(node, "retry_exceeded_err"), own->failed_flows);
	assert_int_equal(sim_counter(node, "req_cqe_error"), own->errors);
	assert_int_equal(sim_counter(node, "rdma_sends"), own->sends);
	assert_int_equal(sim_counter(node, "rdma_recvs"), peers->received);
	/* A request that failed may have been executed all the same. */
	assert_in_range(sim_counter(node, "rx_write_requests"), peers->writes,
			peers->writes + peers->errors);
	assert_in_range(sim_counter(node, "rx_read_requests"), peers->reads,
			peers->reads + peers->errors);
	assert_int_equal(sim_counter(node, "rx_atomic_requests"), peers->atomics_executed);
}

/* Returns how many flows ended in a retry error. */
static unsigned int simulate(void **state, uint64_t seed, unsigned int *flow_count)
{
	struct sim_config config = {0};
	struct traffic_totals totals[2] = {0};

	runner_case("SIM_SEED=%lu", seed);
	config.engines = 1 + random_below(&seed, SIM_MAX_ENGINES);
	config.burst = 1 + random_below(&seed, 64);
	config.capacity = 32 << random_below(&seed, 6);

	struct sim *sim = sim_restart(state, &config);
	uint32_t loss = choose_percent(&seed), duplication = choose_percent(&seed);
	uint32_t reordering = choose_percent(&seed);

	choose_attributes(sim, &seed);
	FOR_EACH (node, sim->nodes) {
		node->port.spread = true;
		sim_impair(&node->port.out, loss, duplication, reordering,
			   random_below(&seed, UINT32_MAX));
	}
	*flow_count += traffic_run(sim, seed, totals);
	assert_port_counters(sim->a, &totals[0], &totals[1]);
	assert_port_counters(sim->b, &totals[1], &totals[0]);
	if (loss == 0 && sim->attr.retry == 7)
		assert_int_equal(totals[0].errors + totals[1].errors, 0);
	return totals[0].failed_flows + totals[1].failed_flows;
}

static void every_message_arrives_once_or_the_retries_end(void **state)
{
	const char *one = getenv("SIM_SEED"), *many = getenv("SIM_SEEDS");
	uint64_t first = one != NULL ? strtoull(one, NULL, 0) : 1;
	uint64_t count = many != NULL ? strtoull(many, NULL, 0) : one != NULL ? 1 : DEFAULT_SEEDS;
	unsigned int flows = 0, failed = 0;

	for (uint64_t seed = first; seed < first + count; seed++)
		failed += simulate(state, seed, &flows);
	printf("%u of %u flows ended in a retry error\n", failed, flows);
	/* Both endings must occur, and delivery must be the usual one. */
	if (count >= DEFAULT_SEEDS)
		assert_in_range(failed, 1, flows / 4);
}

TOPIC("random", sim_test(every_message_arrives_once_or_the_retries_end))
