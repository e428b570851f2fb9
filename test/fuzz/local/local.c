/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Two processes of the local device, and its readers, while one of them scribbles on all that they
 * share, crashes and is replaced. Counts may then be wrong, but nobody may crash or hang, no data
 * may go astray, and a new process must be able to talk to the survivor.
 */
#include <fcntl.h>
#include <sys/mman.h>

#include "../cm/users.h"
#include "control.h"
#include "device/device.h"
#include "local/rundir.h"
#include "scribbles.h"
#include "sim_cm.h"
#include "surroundings.h"
#include "transport/local/local.h"
#include "transport/qp/qp.h"
#include "uroce_local.h"

#define WRITTEN 8192

static struct uroce_local_rundir *rundir;
static int directory;
static struct uroce_addr group;
static struct sim_endpoint *members[2];
/* Each node's initiator sends to the other's SRQ, through a target that either has created. */
static struct sim_endpoint *initiators[2], *targets[2];

static void use_local_link(struct sim_node *node, struct uroce_device_config *device)
{
	char error[UROCE_LINK_ERROR_LENGTH];

	assert_ok(uroce_local_open(rundir, &device->link, error));
	device->directory = &directory;
	node->port.closed = true;
}

static struct transport *transport_of(const struct sim_node *node)
{
	return engine_transport(uroce_device_engine(node->device, 0));
}

static void connect_xrc(unsigned int index)
{
	struct sim_node *node = &sim->nodes[index];
	struct uroce_qp_attr attr;

	sim->init.type = UROCE_QP_XRC_SEND;
	initiators[index] = sim_endpoint_create(node, 0);
	initiators[index]->peer_qpn = node->peer->xrc_srqs->number;
	sim->init.type = UROCE_QP_XRC_RECV;
	targets[index] = sim_endpoint_create(&take_of(sim->nodes), 0);
	attr = sim_attr_to(initiators[index]);
	attr.source = sim_host_addr(&node->peer->host);
	assert_ok(uroce_qp_connect(targets[index]->qp, &attr));
	attr = sim_attr_to(node->peer->ep);
	attr.peer_qpn = targets[index]->qpn;
	assert_ok(uroce_qp_connect(initiators[index]->qp, &attr));
}

static void connect_ends(void)
{
	sim->init.type = UROCE_QP_RC;
	FOR_EACH (node, sim->nodes) {
		for (struct sim_endpoint *ep = node->endpoints; ep != NULL; ep = ep->next) {
			if (ep->qp == NULL ||
			    (ep != node->ep && ep->qp->type.opcode_base != OP_XRC))
				continue;
			uroce_qp_destroy(ep->qp);
			ep->qp = NULL;
		}
		node->ep = sim_endpoint_create(node, 0);
	}
	sim_connect(sim->a->ep, sim->b->ep);
	connect_xrc(0);
	connect_xrc(1);
}

static void start_program(struct sim_node *node)
{
	struct sim_endpoint **member = &members[node - sim->nodes];

	transport_allow_direct(transport_of(node));
	sim->init.type = UROCE_QP_UD;
	*member = sim_endpoint_create(node, 0);
	assert_ok(uroce_qp_connect((*member)->qp, &sim->attr));
	assert_ok(uroce_qp_attach((*member)->qp, &group));
	sim_set_ud_peer(*member, group, UROCE_MULTICAST_QPN);
	assert_ok(uroce_xrcd_open(node->device, directory, O_CREAT, &node->xrcd));
	sim_xrc_srq_create(node, 0, node->pd);
	users_listen(node);
	if (node == sim->b) {
		struct uroce_local_port port = {uroce_cm_service(CM_SERVICE_TCP >> 16, SIM_PORT),
						sim_host_addr(&node->host), .listens = true};

		assert_ok(uroce_local_publish_addr(node->device->link, &port.addr));
		assert_ok(uroce_local_bind_port(node->device->link, &port));
	}
}

/* Only the sender steps, so its frames stay in the stream. */
static void post_and_step(void)
{
	struct sim_node *node = &take_of(sim->nodes);
	bool to_group = take_chance(4);
	struct sim_endpoint *connected = take_chance(3) ? initiators[node - sim->nodes] : node->ep;
	struct sim_endpoint *ep = to_group ? members[node - sim->nodes] : connected;
	struct uroce_sge sge = sim_sge(node, 0, take(2) % (to_group ? SIM_MTU : WRITTEN));
	enum uroce_wr_opcode opcode = take_chance(4) ? UROCE_WR_READ : UROCE_WR_WRITE;
	struct uroce_send_wr wr = sim_wr(node, to_group ? UROCE_WR_SEND : opcode, &sge, 0);

	if (!to_group && take_chance(8)) {
		wr.opcode = UROCE_WR_FLUSH;
		wr.flush = (struct uroce_flush){sge.length, UROCE_FLUSH_GLOBAL, UROCE_FLUSH_RANGE};
	}
	wr.flags = 0;
	wr.ah = ep->ah;
	wr.remote_qpn = ep->peer_qpn;
	/* A bad key adds an entry to the event log. */
	wr.remote_key = to_group ? SIM_QKEY : wr.remote_key ^ take_chance(16);
	transport_set_pipelined(transport_of(node), take_chance(2));
	uroce_post_send(ep->qp, &wr);
	sim_step(node);
}

/* A second check in a row finds the peer stalled, and recalls its frames. */
static void check_peers(void)
{
	struct transport *transport = transport_of(take_node());

	for (unsigned int i = 0; i < 2; i++)
		transport_check_peers(transport, take_chance(2));
}

static void scribble_on_target(void)
{
	scribble_on_xrc_entry(take_of(targets)->qp);
}

static void prepare_to_sleep(void)
{
	struct uroce_engine *engine = uroce_device_engine(take_node()->device, 0);
	struct uroce_sleep plan;

	uroce_engine_prepare_sleep(engine, &plan);
	uroce_engine_finish_sleep(engine, &plan);
}

static void change_sets(void)
{
	struct sim_node *node = &take_of(sim->nodes);
	uint32_t set = take_below(4);

	if (take_chance(3))
		uroce_sets_set_auto_mode(node->device, set);
	else if (uroce_set_bind(node->device, node->ep->qpn, &set) == -EBUSY)
		assert_ok(uroce_set_unbind(node->device, node->ep->qpn, &set));
}

static void register_region(void)
{
	struct sim_node *node = take_node();
	struct uroce_mr *region;

	if (uroce_mr_register(node->pd, node->buffer, 8, 0, 0, &region) == 0)
		assert_ok(uroce_mr_deregister(region));
}

/* Reads the statistics as uroce-stat does. */
static void read_stats_store(void)
{
	static const char *const requests[] = {
		"/rdma/qp/list,r",
		"/rdma/mr/list,r",
		"/rdma/set/list,r",
		"/rdma/set/stats,r,set=1",
		"/rdma/events,r",
		"/rdma/info,r",
		"/rdma/stats,r",
		"/rdma/stats,r,group=iw_stats",
		"/rdma/stats/lifespan,r",
		"/rdma/set/mode,r",
		"/rdma/stats/enable,r,all",
	};
	struct uroce_device_config config = {
		.name = "r", .link = sim->b->device->link, .directory = &directory};
	struct uroce_device *reader;
	struct control control;

	assert_ok(uroce_device_open_reader(&config, &reader));
	control_init(&control, &reader, 1);
	for (unsigned int count = 0; count < 3; count++) {
		char *text = control_respond(&control, take_of(requests));

		json_decref(parse_reply(text));
		free(text);
	}
	uroce_device_close(reader);
}

/* The fuzzer must free the process's memory, but other processes must not see any clean-up. */
static void crash(struct sim_node *node)
{
	const struct arena *store = &node->device->stats_store.arena;
	off_t length = lseek(store->descriptor, 0, SEEK_END);

	assert_ptr_equal(mmap(store->head, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_FIXED,
			      store->descriptor, 0),
			 store->head);
	node->device->link->procs->proc_slot = 0;
}

static void restart_node_a(void)
{
	users_leave(sim->a);
	if (!take_chance(4))
		crash(sim->a);
	sim_restart_node(sim->a);
	start_program(sim->a);
	connect_ends();
}

/* Each byte is the node's own or, where writes go, its peer's. */
static void assert_nothing_astray(struct sim_node *node)
{
	for (uint32_t i = 0; i < WRITTEN; i++)
		if (node->buffer[i] != node->original[i])
			assert_int_equal(node->buffer[i], node->peer->original[i]);
	memcpy(node->buffer, node->original, WRITTEN);
	assert_untouched(node);
}

static void assert_recovery(void)
{
	uint64_t id;

	users_leave(sim->b);
	restart_node_a();
	FOR_EACH (node, sim->nodes)
		uroce_device_set_link(node->device, true);
	sim_advance(sim, 200 * MS);
	assert_nothing_astray(sim->b);
	connect_ends();
	id = sim_post(sim->b->ep, UROCE_WR_READ, 0, WRITTEN);
	sim_run(sim);
	assert_succeeds(sim->b->ep->send_cq, id);
	assert_memory_equal(sim->b->buffer, sim->a->buffer, WRITTEN);
	id = sim_post(initiators[1], UROCE_WR_READ, WRITTEN, WRITTEN);
	sim_run(sim);
	assert_succeeds(initiators[1]->send_cq, id);
	assert_memory_equal(sim->b->buffer + WRITTEN, sim->a->buffer + WRITTEN, WRITTEN);
	users_leave(sim->a);
}

void fuzz_one_input(void)
{
	static void (*const steps[])(void) = {
		post_and_step,
		post_and_step,
		post_and_step,
		post_and_step,
		pass_time,
		pass_time,
		prepare_to_sleep,
		check_peers,
		connect_ends,
		change_sets,
		change_sets,
		register_region,
		read_stats_store,
		read_stats_store,
		user_connects,
		user_acts,
		scribble_on_stream,
		scribble_on_stream,
		scribble_on_owners,
		scribble_on_published,
		scribble_on_published,
		scribble_on_proc_slots,
		scribble_on_target,
		scribble_on_target,
		scribble_on_stats_store,
		scribble_on_stats_store,
		scribble_on_stats_store,
		scribble_on_stats_store,
		restart_node_a,
	};
	/* setenv would keep each value, and libFuzzer would search for that leak each time. */
	static char setting[PATH_MAX];
	char error[UROCE_LOCAL_ERROR_LENGTH];

	snprintf(setting, sizeof(setting), "UROCE_RUNTIME_DIR=%s", scratch_create());
	assert_ok(putenv(setting));
	assert_ok(uroce_local_rundir_open(true, &rundir, error));
	directory = uroce_local_rundir_fd(rundir);
	/* These would be random, and a finding must be repeatable. */
	rundir->table->last_acquired = UROCE_MAX_PROC_SLOT;
	FOR_EACH (slot, rundir->table->slots)
		slot->generation = 1;
	group = sim_parse("239.129.2.3");
	world_open(&(struct sim_config){.cold_start = true, .adapt = use_local_link});
	start_program(sim->a);
	start_program(sim->b);
	connect_ends();
	run_steps(steps, );
	assert_recovery();
	world_discard();
	uroce_local_rundir_close(rundir);
	scratch_remove();
}
