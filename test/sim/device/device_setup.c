/* SPDX-License-Identifier: BSD-3-Clause */
/* Opening a device, and running out of memory. */
#include "sim_cm.h"

/* A device beside the simulation's two, which the test opens itself. */
struct spare {
	struct heap heap;
	struct sim_port port;
	struct uroce_device_config config;
	struct uroce_device *device;
};

static void prepare_spare(struct spare *spare, struct sim *sim)
{
	heap_init(&spare->heap);
	sim_port_init(&spare->port, &sim->b->port, 2, &sim->now);
	spare->config = (struct uroce_device_config){
		.name = "spare",
		.link = &spare->port.link,
		.addrs = {{sim_addr(0xc0000203), 24}},
		.addr_count = 1,
		.allocator = &spare->heap.allocator,
		.clock = &sim->clock,
	};
}

#define assert_open_refuses(sim, member, value)                                                    \
	do {                                                                                       \
		struct spare spare;                                                                \
                                                                                                   \
		prepare_spare(&spare, sim);                                                        \
		spare.member = value;                                                              \
		assert_int_equal(uroce_device_open(&spare.config, &spare.device), -EINVAL);        \
		assert_false(spare.port.closed);                                                   \
	} while (0)

static void bad_configuration_is_refused(void **state)
{
	assert_open_refuses(*state, config.name, "a name that has thirty-two bytes");
	assert_open_refuses(*state, config.addr_count, 0);
	assert_open_refuses(*state, config.addr_count, UROCE_MAX_ADDRS + 1);
	assert_open_refuses(*state, config.addrs[0].addr, sim_addr(0xe0000001));
	assert_open_refuses(*state, config.gateway, sim_addr(0xffffffff));
	assert_open_refuses(*state, config.vlan, 4095);
	assert_open_refuses(*state, config.burst, UROCE_MAX_BURST + 1);
	assert_open_refuses(*state, port.link.mtu, 319);
	assert_open_refuses(*state, port.link.queue_count, 0);
}

static void open_survives_each_failed_allocation(void **state)
{
	struct spare spare;

	for (unsigned long nth = 1;; nth++) {
		runner_case("allocation %lu", nth);
		prepare_spare(&spare, *state);
		spare.heap.fail_at = nth;

		int error = uroce_device_open(&spare.config, &spare.device);

		assert_false(spare.port.closed);
		if (spare.heap.allocations < nth) {
			assert_ok(error);
			break;
		}
		assert_int_equal(error, -ENOMEM);
		assert_int_equal(spare.heap.blocks, 0);
	}
	assert_true(spare.heap.allocations > 0);
	uroce_device_close(spare.device);
	assert_int_equal(spare.heap.blocks, 0);
}

static void objects_survive_each_failed_allocation(void **state)
{
	struct sim *sim = sim_restart(state, &(struct sim_config){.cold_start = true});
	struct sim_node *a = sim->a;
	struct uroce_qp_attr attr = sim_attr_to(sim_endpoint_create(sim->b, 0));
	struct uroce_qp_init init = sim->init;
	struct uroce_pd *pd;
	struct uroce_mr *mr;
	struct uroce_qp *qp;

	assert_survives_no_memory(a, uroce_pd_create(a->device, &pd));
	assert_survives_no_memory(a, uroce_mr_register(pd, a->buffer, 8, 0, 0, &mr));
	assert_survives_no_memory(
		a, uroce_cq_create(uroce_device_engine(a->device, 0), 8, &init.send_cq));
	init.recv_cq = init.send_cq;
	assert_survives_no_memory(a, uroce_qp_create(pd, &init, &qp));
	assert_survives_no_memory(a, uroce_qp_connect(qp, &attr));

	assert_int_equal(uroce_cq_destroy(init.send_cq), -EBUSY);
	uroce_mr_deregister(mr);
	assert_int_equal(uroce_pd_destroy(pd), -EBUSY);
	uroce_qp_destroy(qp);
	assert_ok(uroce_cq_destroy(init.send_cq));
	assert_ok(uroce_pd_destroy(pd));
}

static void connection_manager_survives_each_failed_allocation(void **state)
{
	struct sim *sim = sim_restart(state, &(struct sim_config){.cold_start = true});
	struct sim_cm_user client = {0}, server = {0};
	struct uroce_cm_listener *listener;

	assert_survives_no_memory(sim->b, uroce_cm_listen(sim_cm(sim->b), SIM_PORT,
							  sim_record_event, &server, &listener));
	assert_survives_no_memory(sim->a, sim_try_connect(sim, &client));
	/* The first allocation is for the neighbour that ARP brings. */
	sim->b->heap.fail_at = sim->b->heap.allocations + 2;
	sim_advance(sim, MS);
	assert_string_equal(server.events, "");
	assert_string_equal(client.events, "rejected");
	assert_int_equal(client.reject_reason, UROCE_CM_REJECT_NO_RESOURCES);
}

static void what_runs_out_is_counted_and_logged(void **state)
{
	struct sim_node *a = ((struct sim *)*state)->a;
	struct uroce_event events[3];

	a->heap.fail_at = a->heap.allocations + 1;
	assert_int_equal(uroce_pd_create(a->device, &(struct uroce_pd *){0}), -ENOMEM);
	assert_int_equal(uroce_device_count_error(a->device, -EMFILE), -EMFILE);
	assert_int_equal(uroce_device_count_error(a->device, -EINVAL), -EINVAL);
	assert_counters(a, "no_memory=1 no_descriptors=1");
	assert_int_equal(uroce_device_list_events(a->device, 0, events, 3), 2);
	assert_non_null(strstr(events[0].detail, "out of memory"));
	assert_non_null(strstr(events[1].detail, "out of file descriptors"));
}

static void moving_data_allocates_nothing(void **state)
{
	struct sim *sim = *state;
	unsigned long before = sim->a->heap.allocations + sim->b->heap.allocations;

	sim_drop_nth(sim->a_to_b, 2);
	sim_post_recv(sim->b->ep, 0, 5000);
	sim_post(sim->a->ep, UROCE_WR_SEND, 0, 5000);
	sim_post(sim->a->ep, UROCE_WR_READ, 0, 5000);
	sim_post(sim->a->ep, UROCE_WR_CMP_SWAP, 0, 8);
	sim_run(sim);
	assert_int_equal(sim->a->heap.allocations + sim->b->heap.allocations, before);
}

#define assert_create_refuses(sim, member, value)                                                  \
	do {                                                                                       \
		struct uroce_qp_init init = (sim)->init;                                           \
                                                                                                   \
		init.send_cq = init.recv_cq = (sim)->a->ep->send_cq;                               \
		init.member = value;                                                               \
		assert_int_equal(uroce_qp_create((sim)->a->pd, &init, &(struct uroce_qp *){0}),    \
				 -EINVAL);                                                         \
	} while (0)

static void bad_queues_are_refused(void **state)
{
	struct sim *sim = sim_restart(state, &(struct sim_config){.engines = 2});
	struct uroce_engine *engine = uroce_device_engine(sim->a->device, 0);
	struct uroce_cq *cq;

	assert_int_equal(uroce_cq_create(engine, 0, &cq), -EINVAL);
	assert_create_refuses(sim, recv_cq, NULL);
	assert_create_refuses(sim, recv_cq, sim_endpoint_create(sim->a, 1)->recv_cq);
}

static void device_reports_its_link(void **state)
{
	struct sim *sim = sim_restart(state, &(struct sim_config){.link_mtu = 1500, .engines = 2});
	struct uroce_device_info info;

	uroce_device_query(sim->a->device, &info);
	assert_true(info.up);
	assert_int_equal(info.roce_mtu, 1024);
	assert_int_equal(info.speed, 100000);
	assert_int_equal(info.engine_count, 2);
	assert_memory_equal(info.mac, sim->a->host.mac, 6);

	for (unsigned int i = 0; i < 3; i++) {
		sim->a->port.status.up = i == 1;
		sim_advance(sim, 500 * MS);
	}
	uroce_device_query(sim->a->device, &info);
	assert_false(info.up);
	sim->a->port.losses = (struct uroce_link_losses){.missed = 3, .no_buffer = 4};
	assert_counters(sim->a, "link_downed=2 port_missed_pkts=3 port_no_mbuf=4");
}

TOPIC("device_setup", sim_test(bad_configuration_is_refused),
      sim_test(open_survives_each_failed_allocation),
      sim_test(objects_survive_each_failed_allocation),
      sim_test(connection_manager_survives_each_failed_allocation),
      sim_test(what_runs_out_is_counted_and_logged), sim_test(moving_data_allocates_nothing),
      sim_test(bad_queues_are_refused), sim_test(device_reports_its_link))
