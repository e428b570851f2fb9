/* SPDX-License-Identifier: BSD-3-Clause */
/* Counter sets hold exactly what their QPs did while bound. */
#include <unistd.h>

#include "sim.h"

#define ENGINES 3

static struct sim_endpoint *connect_on(struct sim *sim, unsigned int engine)
{
	struct sim_endpoint *ep = sim_endpoint_create(sim->a, engine);

	sim_connect(ep, sim_endpoint_create(sim->b, 0));
	return ep;
}

static void write_packets(struct sim_endpoint *ep, unsigned int packets)
{
	sim_post(ep, UROCE_WR_WRITE, 0, packets * SIM_MTU);
	sim_settle(ep->node->sim);
}

static uint32_t bind_to(struct sim_endpoint *ep, uint32_t set)
{
	assert_ok(sim_bind(ep->node, ep->qpn, &set));
	return set;
}

static uint32_t unbind_qp(struct sim_endpoint *ep)
{
	uint32_t set;

	assert_ok(sim_unbind(ep->node, ep->qpn, &set));
	return set;
}

static uint32_t set_of(const struct sim_endpoint *ep)
{
	struct uroce_qp_summary summary;

	assert_int_equal(uroce_device_list_qps(ep->node->device, ep->qpn, &summary, 1), 1);
	return summary.set;
}

/* The node's sets, as "NUMBER:QPS ...". The text lasts until the next call. */
static const char *list_sets(const struct sim_node *node)
{
	static char text[256];
	struct uroce_set_info sets[8];
	unsigned int count = uroce_sets_list(node->device, 0, sets, COUNT_OF(sets));
	char *end = text;

	*end = '\0';
	for (unsigned int i = 0; i < count; i++)
		end += sprintf(end, "%s%u:%u", i > 0 ? " " : "", sets[i].number, sets[i].qps);
	return text;
}

static void set_sums_its_qps_on_all_engines_and_outlives_them(void **state)
{
	struct sim *sim = sim_restart(state, &(struct sim_config){.engines = ENGINES});
	struct sim_endpoint *one = connect_on(sim, 1), *two = connect_on(sim, 2);

	write_packets(one, 1);
	assert_int_equal(bind_to(one, 0), 1);
	assert_int_equal(bind_to(two, 1), 1);
	assert_string_equal(list_sets(sim->a), "1:2");
	write_packets(one, 2);
	write_packets(two, 4);
	write_packets(sim->a->ep, 8);
	assert_int_equal(unbind_qp(one), 1);
	assert_int_equal(set_of(one), 0);
	write_packets(one, 16);
	assert_int_equal(sim_qp_counter(one, "sent_pkts"), 19);
	sim_endpoints_destroy(sim->a);
	assert_string_equal(list_sets(sim->a), "");
	assert_set(sim->a, 1, "sent_pkts=6 sent_bytes=6440 rcvd_pkts=2 rcvd_bytes=96");
	assert_counters(sim->a, "sent_pkts=31 rcvd_pkts=5");
}

static void move_in_mid_message_splits_it_between_the_sets(void **state)
{
	struct sim *sim = *state;
	struct sim_endpoint *ep = sim->b->ep;

	bind_to(ep, 0);
	sim_post_recv(ep, 0, 4 * SIM_MTU);
	sim_inject(sim->b, SEND_FIRST, .length = SIM_MTU);
	sim_inject(sim->b, SEND_MIDDLE, .psn = 1, .length = SIM_MTU);
	unbind_qp(ep);
	bind_to(ep, 0);
	sim_inject(sim->b, SEND_LAST, .psn = 2, .length = 8);
	assert_set(sim->b, 1, "rcvd_pkts=2");
	assert_set(sim->b, 2, "rcvd_pkts=1 rdma_recvs=1");
}

static void set_has_its_qps_drops_and_failure(void **state)
{
	struct sim *sim = *state;

	bind_to(sim->b->ep, 0);
	sim_impersonate(sim->a);
	sim_post_recv(sim->b->ep, 0, 8);
	sim_inject(sim->b, UD_SEND_ONLY, .length = 8);
	sim_inject(sim->b, SEND_ONLY, .dest_qpn = 0x7000);
	sim->a->host.ip += 8;
	sim_inject(sim->b, SEND_ONLY, .length = 8);
	sim->a->host.ip -= 8;
	sim_inject(sim->b, WRITE_ONLY, .dma_length = 8, .length = 8);
	sim_inject(sim->b, SEND_ONLY, .length = 8);
	sim_set_state(sim->b->ep, UROCE_QP_RESET);
	assert_int_equal(set_of(sim->b->ep), 1);
	assert_set(
		sim->b, 1,
		"rcvd_pkts=1 sent_pkts=1 drop_wrong_transport=1 drop_wrong_peer=1 drop_qp_state=1 "
		"resp_remote_access_errors=1 resp_cqe_error=1 resp_cqe_flush_error=1");
}

static void refused_bind_changes_nothing(void **state)
{
	struct sim *sim = *state;
	struct sim_node *a = sim->a;
	uint32_t qpn = a->ep->qpn, set = 0;

	assert_int_equal(sim_bind(a, qpn + 1, &set), -ESRCH);
	assert_int_equal(sim_bind(a, 0xffffff, &set), -ESRCH);
	assert_int_equal(sim_unbind(a, qpn + 1, &set), -ESRCH);
	assert_int_equal(sim_unbind(a, qpn, &set), -EALREADY);
	assert_int_equal(sim_bind(a, qpn, &(uint32_t){7}), -ENOENT);
	assert_int_equal(sim_set_auto_mode(a, 4), -EINVAL);
	a->heap.fail_at = a->heap.allocations + 1;
	assert_int_equal(sim_bind(a, qpn, &set), -ENOMEM);
	assert_string_equal(list_sets(a), "");
	assert_int_equal(uroce_set_read(a->device, 1, (uint64_t[SIM_MAX_COUNTERS]){0}), -ENOENT);

	assert_ok(sim_set_auto_mode(a, UROCE_AUTO_TYPE));
	assert_int_equal(sim_bind(a, qpn, &set), -EBUSY);
	assert_int_equal(unbind_qp(connect_on(sim, 0)), 1);
	assert_int_equal(sim_bind(a, a->endpoints->qpn, &(uint32_t){1}), -EPERM);
	assert_string_equal(list_sets(a), "1:1");
}

static void automatic_mode_takes_present_and_future_qps(void **state)
{
	for (unsigned int mode = 1; mode <= (UROCE_AUTO_TYPE | UROCE_AUTO_PID); mode++) {
		struct sim *sim = sim_restart(state, &(struct sim_config){.engines = ENGINES});
		struct sim_endpoint *old = connect_on(sim, 2);
		struct uroce_set_info set;

		runner_case("mode %u", mode);
		write_packets(old, 1);
		assert_ok(sim_set_auto_mode(sim->a, mode));
		assert_int_equal(uroce_sets_auto_mode(sim->a->device), mode);
		write_packets(old, 2);
		write_packets(connect_on(sim, 1), 4);
		assert_string_equal(list_sets(sim->a), "1:3");
		assert_string_equal(list_sets(sim->b), "");
		assert_set(sim->a, 1, "sent_pkts=6 rcvd_pkts=2");
		uroce_sets_list(sim->a->device, 0, &set, 1);
		assert_int_equal(set.mode, mode);
		assert_int_equal(set.type, mode & UROCE_AUTO_TYPE ? UROCE_QP_RC : 0);
		assert_int_equal(set.pid, mode & UROCE_AUTO_PID ? getpid() : 0);
	}
}

static void new_mode_moves_all_but_those_bound_by_hand(void **state)
{
	struct sim *sim = sim_restart(state, &(struct sim_config){.engines = ENGINES});
	struct sim_endpoint *ep = connect_on(sim, 1);

	bind_to(connect_on(sim, 2), 0);
	assert_ok(sim_set_auto_mode(sim->a, UROCE_AUTO_TYPE));
	write_packets(ep, 1);
	assert_ok(sim_set_auto_mode(sim->a, UROCE_AUTO_TYPE));
	assert_string_equal(list_sets(sim->a), "1:1 2:2");
	assert_ok(sim_set_auto_mode(sim->a, UROCE_AUTO_PID));
	write_packets(ep, 2);
	assert_string_equal(list_sets(sim->a), "1:1 3:2");
	assert_ok(sim_set_auto_mode(sim->a, 0));
	write_packets(ep, 4);
	assert_int_equal(set_of(connect_on(sim, 0)), 0);
	assert_string_equal(list_sets(sim->a), "1:1");
	assert_set(sim->a, 1, "sent_pkts=0");
	assert_set(sim->a, 2, "sent_pkts=1");
	assert_set(sim->a, 3, "sent_pkts=2");
}

#define MODEL_QPS 6
#define MODEL_SETS 4

/* One connection works at a time, so all that the port counts meanwhile belongs to its set. */
struct model {
	struct sim *sim;
	uint64_t seed;
	struct {
		struct sim_endpoint *ep, *peer;
		uint32_t set;
	} qps[MODEL_QPS];
	uint32_t set_count;
	uint64_t port[SIM_MAX_COUNTERS];
	uint64_t sets[MODEL_SETS + 1][SIM_MAX_COUNTERS];
};

static void replace_qp(struct model *model, unsigned int index)
{
	struct sim_endpoint *old = model->qps[index].ep;

	if (old != NULL) {
		uroce_qp_destroy(old->qp);
		old->qp = NULL;
	}
	model->qps[index].ep = connect_on(model->sim, index % ENGINES);
	model->qps[index].peer = model->sim->b->endpoints;
	model->qps[index].set = 0;
}

static void toggle_binding(struct model *model, unsigned int index)
{
	uint32_t *set = &model->qps[index].set;

	if (*set != 0) {
		assert_int_equal(unbind_qp(model->qps[index].ep), *set);
		*set = 0;
	} else if (model->set_count < MODEL_SETS) {
		*set = ++model->set_count;
		assert_int_equal(bind_to(model->qps[index].ep, 0), *set);
	} else {
		*set = 1 + random_below(&model->seed, MODEL_SETS);
		bind_to(model->qps[index].ep, *set);
	}
}

static void exchange(struct model *model, struct sim_endpoint *from, struct sim_endpoint *to)
{
	enum uroce_wr_opcode opcode = random_below(&model->seed, UROCE_WR_FETCH_ADD + 1);
	uint32_t length = opcode > UROCE_WR_READ ? 8 : random_below(&model->seed, 5000);
	uint64_t id = sim_post(from, opcode, 0, length);

	/* The receive comes late, to draw an RNR NAK. */
	sim_settle(model->sim);
	if (sim_status(to).receives_queued == 0)
		sim_post_recv(to, 0, 5000);
	sim_run(model->sim);
	assert_succeeds(from->send_cq, id);
}

static void check_model(struct model *model, uint32_t active_set)
{
	struct sim_node *node = model->sim->a;
	const struct uroce_stats_provider *table =
		uroce_stats_provider(sim_group(node, "hw_counters"));
	uint64_t values[SIM_MAX_COUNTERS];

	sim_read_counters(node, UROCE_STATS_ALL_ENGINES, values);
	for (unsigned int i = 0; i < table->count; i++) {
		assert_true(values[i] >= model->port[i]);
		if (uroce_sets_have(&table->descs[i]))
			model->sets[active_set][i] += values[i] - model->port[i];
		model->port[i] = values[i];
	}
	for (uint32_t set = 1; set <= model->set_count; set++) {
		assert_ok(uroce_set_read(node->device, set, values));
		assert_memory_equal(values, model->sets[set], table->count * sizeof(*values));
	}
}

static void sets_match_the_port_through_random_binds_and_losses(void **state)
{
	struct sim *sim = sim_restart(state, &(struct sim_config){.engines = ENGINES});
	struct model model = {sim, .seed = 1};

	sim->a->port.spread = true;
	sim_enable_counters(sim->a, "*", true);
	FOR_EACH (node, sim->nodes)
		sim_impair(&node->port.out, 8, 8, 8, node - sim->nodes);
	for (unsigned int i = 0; i < MODEL_QPS; i++)
		replace_qp(&model, i);
	for (unsigned int round = 0; round < 400; round++) {
		unsigned int i = random_below(&model.seed, MODEL_QPS);
		unsigned int action = random_below(&model.seed, 16);

		runner_case("round %u", round);
		if (action == 0)
			replace_qp(&model, i);
		else if (action < 4)
			toggle_binding(&model, i);
		else if (action < 10)
			exchange(&model, model.qps[i].ep, model.qps[i].peer);
		else
			exchange(&model, model.qps[i].peer, model.qps[i].ep);
		check_model(&model, model.qps[i].set);
	}
	for (uint32_t set = 1; set <= MODEL_SETS; set++)
		assert_true(model.sets[set][0] > 0);
	assert_true(sim_counter(sim->a, "retransmitted_pkts") > 0);
}

TOPIC("counter_sets", sim_test(set_sums_its_qps_on_all_engines_and_outlives_them),
      sim_test(move_in_mid_message_splits_it_between_the_sets),
      sim_test(set_has_its_qps_drops_and_failure), sim_test(refused_bind_changes_nothing),
      sim_test(automatic_mode_takes_present_and_future_qps),
      sim_test(new_mode_moves_all_but_those_bound_by_hand),
      sim_test(sets_match_the_port_through_random_binds_and_losses))
