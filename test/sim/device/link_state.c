/* SPDX-License-Identifier: BSD-3-Clause */
/* A link that goes down and comes up: by itself, and on request. */
#include <pthread.h>
#include <sched.h>

#include "sim_cm.h"

struct request {
	struct uroce_device *device;
	bool up;
};

static void *make_request(void *argument)
{
	const struct request *request = argument;

	uroce_device_set_link(request->device, request->up);
	return NULL;
}

static void set_link(struct sim_node *node, bool up)
{
	struct request request = {node->device, up};
	pthread_t thread;

	assert_ok(pthread_create(&thread, NULL, make_request, &request));
	while (pthread_tryjoin_np(thread, NULL) != 0)
		if (!sim_step(node))
			sched_yield();
}

static bool is_up(const struct sim_node *node)
{
	struct uroce_device_info info;

	uroce_device_query(node->device, &info);
	return info.up;
}

/* Adds to the port's tally the frames that the device counted as sent, but then discarded. */
static void tally_refused(struct sim_node *node, uint64_t packets, uint64_t bytes, uint64_t others)
{
	node->port.tally.sent_roce += packets;
	node->port.tally.sent_roce_bytes += bytes;
	node->port.tally.sent_other += others;
}

static void carrier_loss_raises_an_event_and_traffic_resumes(void **state)
{
	struct sim *sim = *state;
	uint64_t id = sim_post(sim->a->ep, UROCE_WR_WRITE, 0, 64);

	sim->a->port.status.up = false;
	sim->a_to_b->cut = true;
	sim_advance(sim, 110 * MS);
	assert_false(is_up(sim->a));
	assert_ptr_equal(sim->a->async[0].object, sim->a->device);
	assert_async(sim->a, "port_err");
	sim->a->port.status.up = true;
	sim->a_to_b->cut = false;
	sim_run(sim);
	assert_true(is_up(sim->a));
	assert_async(sim->a, "port_active");
	assert_succeeds(sim->a->ep->send_cq, id);
	assert_counters(sim->a, "link_downed=1 local_ack_timeout_err=1 completer_retry_err=1 "
				"retransmitted_pkts=1");
}

static void link_that_is_set_down_sends_nothing(void **state)
{
	for (unsigned int engine = 0; engine < 2; engine++) {
		struct sim *sim = sim_restart(state, &(struct sim_config){.engines = 2});

		sim_reconnect_on(sim, engine);
		set_link(sim->a, false);
		assert_false(is_up(sim->a));
		sim_post(sim->a->ep, UROCE_WR_WRITE, 0, 3 * SIM_MTU);
		sim_settle(sim);
		assert_int_equal(sim->a_to_b->count, 0);
		assert_counters(sim->a, "link_downed=1 sent_pkts=3 send_err=3");
		tally_refused(sim->a, 3, 3 * (44 + SIM_MTU) + 16, 0);

		set_link(sim->a, true);
		assert_true(is_up(sim->a));
		sim_run(sim);
		assert_succeeds(sim->a->ep->send_cq, 1);
		assert_landed(sim->b, 0, 3 * SIM_MTU);
		assert_async(sim->a, "port_err port_active");
	}
}

static void link_that_is_set_down_receives_nothing(void **state)
{
	struct sim *sim = sim_restart(state, &(struct sim_config){.engines = 2});
	struct sim_path path = sim_path_to(sim->b);
	struct sim_bytes arp;

	set_link(sim->b, false);
	sim_post(sim->a->ep, UROCE_WR_WRITE, 0, 100 * SIM_MTU);
	sim_advance(sim, MS);
	sim->b->port.queue = 1;
	frame_make_arp(&arp, &path, SIM_ARP_REQUEST);
	sim_inject_frame(sim->b, &arp);
	sim_advance(sim, 200 * MS);
	assert_untouched(sim->b);
	assert_counters(sim->b, "link_downed=1 drop_link_down=%u rcvd_pkts=0 rcvd_other_pkts=0",
			sim->a_to_b->count + 1);
	set_link(sim->b, true);
	sim_run(sim);
	assert_landed(sim->b, 0, 100 * SIM_MTU);
}

static void link_is_up_only_if_both_the_port_and_the_user_say_so(void **state)
{
	struct sim *sim = *state;

	set_link(sim->a, true);
	assert_async(sim->a, "");
	set_link(sim->a, false);
	set_link(sim->a, false);
	sim_advance(sim, SECONDS);
	sim->a->port.status.up = false;
	set_link(sim->a, true);
	assert_false(is_up(sim->a));
	sim->a->port.status.up = true;
	sim_advance(sim, SECONDS);
	assert_async(sim->a, "port_err port_active");
	assert_counters(sim->a, "link_downed=1");
}

static void link_that_stays_down_fails_the_qp_by_its_retries(void **state)
{
	struct sim *sim = *state;

	set_link(sim->b, false);
	sim_post(sim->a->ep, UROCE_WR_WRITE, 0, 8);
	sim_run(sim);
	assert_completes(sim->a->ep->send_cq, 1, UROCE_WC_RETRY_EXC_ERR);
	assert_state(sim->b->ep, UROCE_QP_RTS);
}

/* A short packet gets its ICRC later, when a longer header may have been written after it. */
static void datagrams_of_both_versions_are_refused_in_one_step(void **state)
{
	struct sim *sim =
		sim_restart(state, &(struct sim_config){.more_addrs[0] = {"2001:db8::1/64"}});
	struct sim_endpoint *other;

	sim_reconnect_as(sim, UROCE_QP_UC);
	sim->init.type = UROCE_QP_UD;
	other = sim_endpoint_create(sim->a, 0);
	assert_ok(uroce_qp_connect(other->qp, &sim->attr));
	sim_set_ud_peer(other, sim_parse("ff0e::1"), UROCE_MULTICAST_QPN);
	set_link(sim->a, false);
	sim_post(sim->a->ep, UROCE_WR_SEND, 0, 0);
	for (unsigned int i = 0; i < 60; i++)
		sim_post(other, UROCE_WR_SEND, 0, SIM_MTU);
	sim_settle(sim);
	assert_counters(sim->a, "link_downed=1 sent_pkts=61 send_err=61 rdma_sends=61");
	tally_refused(sim->a, 61, 44 + 60 * (72 + SIM_MTU), 0);
}

static void connection_is_made_once_the_link_is_up(void **state)
{
	static struct sim_cm_user client = {.auto_answer = true}, server = {.auto_answer = true};
	struct sim *sim = sim_restart(state, &(struct sim_config){.cold_start = true});

	set_link(sim->a, false);
	sim_listen(sim, &server);
	assert_ok(sim_try_connect(sim, &client));
	sim_advance(sim, 50 * MS);
	assert_counters(sim->a, "link_downed=1 sent_other_pkts=1 send_err=1");
	tally_refused(sim->a, 0, 0, 1);
	set_link(sim->a, true);
	sim_advance(sim, SECONDS);
	assert_string_equal(server.events, "request established");
}

TOPIC("link_state", sim_test(carrier_loss_raises_an_event_and_traffic_resumes),
      sim_test(link_that_is_set_down_sends_nothing),
      sim_test(link_that_is_set_down_receives_nothing),
      sim_test(link_is_up_only_if_both_the_port_and_the_user_say_so),
      sim_test(link_that_stays_down_fails_the_qp_by_its_retries),
      sim_test(datagrams_of_both_versions_are_refused_in_one_step),
      sim_test(connection_is_made_once_the_link_is_up))
