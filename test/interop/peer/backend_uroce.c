/* SPDX-License-Identifier: BSD-3-Clause */
/* The back end on uroce's public API, on DPDK port 0. */
#include <endian.h>
#include <inttypes.h>
#include <rte_eal.h>
#include <stdio.h>
#include <string.h>
#include <uroce.h>
#include <uroce_ethdev.h>

#include "peer.h"

static const struct options *options;
static struct uroce_device *device;
static struct uroce_engine *engine;
static struct uroce_cm_listener *listener;
static struct uroce_cm_id *id;
static struct uroce_pd *pd;
static struct uroce_mr *mr;
static struct uroce_cq *cqs[QUEUE_COUNT];
static struct uroce_qp *qp;
static struct region their_region;
static bool happened[UROCE_CM_DISCONNECTED + 1];
static int reject_reason;

static void record_event(const struct uroce_cm_event *event)
{
	if (event->type == UROCE_CM_UNREACHABLE)
		fail("%s", event->detail);
	if (happened[event->type])
		fail("event %d came twice", event->type);
	if (event->type == UROCE_CM_REQUEST || event->type == UROCE_CM_REPLY)
		memcpy(&their_region, event->data, sizeof(their_region));
	if (event->type == UROCE_CM_REJECTED)
		reject_reason = event->reject_reason;
	happened[event->type] = true;
	id = event->id;
}

/* Returns false if a reject came in its place. */
static bool await_event(enum uroce_cm_event_type type)
{
	while (!happened[type] && !happened[UROCE_CM_REJECTED])
		wait_a_little();
	return happened[type];
}

int backend_init(int argc, char **argv)
{
	int taken = rte_eal_init(argc, argv);

	if (taken < 0)
		fail("the EAL did not start");
	return taken;
}

void backend_open(const struct options *chosen)
{
	const struct uroce_ethdev_config port = {.mtu = chosen->link_mtu};
	struct uroce_device_config config = {.name = "uroce0", .addr_count = 1};
	char error[UROCE_ETHDEV_ERROR_LENGTH];

	options = chosen;
	MUST(uroce_addr_parse(options->addr, &config.addrs[0].addr));
	config.addrs[0].length = 24;
	if (uroce_ethdev_open(0, &port, &config.link, error) != 0)
		fail("%s", error);
	MUST(uroce_device_open(&config, &device));
	MUST(uroce_stats_set_lifespan(uroce_device_group(device, 0), 0));
	engine = uroce_device_engine(device, 0);
}

void backend_listen(void)
{
	MUST(uroce_cm_listen(uroce_device_cm(device), PEER_PORT, record_event, NULL, &listener));
}

uint32_t backend_create_qp(void *memory, size_t length)
{
	const struct uroce_qp_attr attr = {.state = UROCE_QP_INIT, .access = PEER_ACCESS};
	struct uroce_qp_init init = {
		.max_send_wr = PEER_QUEUE_DEPTH,
		.max_recv_wr = PEER_QUEUE_DEPTH,
		.max_send_sge = PEER_PIECES,
		.max_recv_sge = PEER_PIECES,
		.signal_all = true,
	};

	MUST(uroce_pd_create(device, &pd));
	MUST(uroce_mr_register(pd, memory, length, (uintptr_t)memory, PEER_ACCESS, &mr));
	for (int i = 0; i < QUEUE_COUNT; i++)
		MUST(uroce_cq_create(engine, PEER_QUEUE_DEPTH, &cqs[i]));
	init.send_cq = cqs[SEND_QUEUE];
	init.recv_cq = cqs[RECV_QUEUE];
	MUST(uroce_qp_create(pd, &init, &qp));
	MUST(uroce_qp_modify(qp, &attr, UROCE_QP_ATTR_STATE | UROCE_QP_ATTR_ACCESS));
	return uroce_mr_key(mr);
}

static void connect_qp(void)
{
	struct uroce_qp_attr attr;

	uroce_cm_qp_attr(id, &attr);
	attr.min_rnr_timer = PEER_RNR_TIMER;
	MUST(uroce_qp_connect(qp, &attr));
}

static void ask(const struct uroce_cm_params *params)
{
	struct uroce_cm_path path = {
		.port = PEER_PORT,
		.timeout = PEER_ACK_TIMEOUT,
		.retry = PEER_RETRY,
	};

	MUST(uroce_addr_parse(options->connect, &path.peer));
	MUST(uroce_cm_connect(uroce_device_cm(device), &path, params, record_event, NULL, &id));
	if (!await_event(UROCE_CM_REPLY))
		return;
	connect_qp();
	MUST(uroce_cm_establish(id));
}

static void answer(const struct uroce_cm_params *params)
{
	await_event(UROCE_CM_REQUEST);
	connect_qp();
	MUST(uroce_cm_accept(id, params));
	await_event(UROCE_CM_ESTABLISHED);
}

int backend_establish(const struct region *ours, struct region *theirs)
{
	const struct uroce_cm_params params = {
		.qpn = uroce_qp_number(qp),
		.responder_resources = PEER_RD_ATOMIC,
		.initiator_depth = PEER_RD_ATOMIC,
		.rnr_retry = PEER_RETRY,
		.data = ours,
		.data_length = sizeof(*ours),
	};

	if (options->connect != NULL)
		ask(&params);
	else
		answer(&params);
	*theirs = their_region;
	return reject_reason;
}

uint32_t backend_path_mtu(void)
{
	struct uroce_qp_status status;

	uroce_qp_query(qp, &status);
	return status.attr.mtu;
}

static const struct uroce_sge *convert_sges(const struct ibv_sge *from, int count,
					    struct uroce_sge *to)
{
	for (int i = 0; i < count; i++)
		to[i] = (struct uroce_sge){from[i].addr, from[i].length, from[i].lkey};
	return to;
}

/* Opcodes, flags and statuses pass as they are: uroce promises the values of libibverbs. */
void backend_post_send(struct ibv_send_wr *wr)
{
	struct uroce_sge sges[PEER_PIECES];
	struct uroce_send_wr ours = {
		.wr_id = wr->wr_id,
		.sges = convert_sges(wr->sg_list, wr->num_sge, sges),
		.sge_count = wr->num_sge,
		.opcode = (enum uroce_wr_opcode)wr->opcode,
		.flags = wr->send_flags,
		.imm = be32toh(wr->imm_data),
		.remote_addr = wr->wr.rdma.remote_addr,
		.remote_key = wr->wr.rdma.rkey,
	};

	if (ours.opcode == UROCE_WR_CMP_SWAP || ours.opcode == UROCE_WR_FETCH_ADD) {
		ours.remote_addr = wr->wr.atomic.remote_addr;
		ours.remote_key = wr->wr.atomic.rkey;
		ours.compare_add = wr->wr.atomic.compare_add;
		ours.swap = wr->wr.atomic.swap;
	}
	MUST(uroce_post_send(qp, &ours));
}

void backend_post_recv(struct ibv_recv_wr *wr)
{
	struct uroce_sge sges[PEER_PIECES];
	const struct uroce_recv_wr ours = {
		.wr_id = wr->wr_id,
		.sges = convert_sges(wr->sg_list, wr->num_sge, sges),
		.sge_count = wr->num_sge,
	};

	MUST(uroce_post_recv(qp, &ours));
}

bool backend_poll(enum queue queue, struct ibv_wc *wc)
{
	struct uroce_wc ours;
	int count = uroce_cq_poll(cqs[queue], &ours, 1);

	if (count <= 0) {
		must(count, "uroce_cq_poll");
		return false;
	}
	*wc = (struct ibv_wc){
		.wr_id = ours.wr_id,
		.status = ours.status,
		.opcode = ours.opcode,
		.byte_len = ours.byte_len,
		.imm_data = htobe32(ours.imm),
		.wc_flags = ours.flags,
	};
	return true;
}

uint64_t backend_counter(const char *name)
{
	struct uroce_stats_group *group = uroce_device_group(device, 0);
	uint64_t values[uroce_stats_provider(group)->count];
	int index = uroce_stats_find(group, name);

	if (index < 0)
		fail("there is no counter %s", name);
	MUST(uroce_stats_read(group, UROCE_STATS_ALL_ENGINES, values));
	return values[index];
}

bool backend_progress(void)
{
	return uroce_engine_step(engine);
}

void backend_disconnect(void)
{
	MUST(uroce_cm_disconnect(id));
}

void backend_await_disconnect(void)
{
	if (!await_event(UROCE_CM_DISCONNECTED))
		fail("rejected with reason %d", reject_reason);
}

void backend_destroy_qp(void)
{
	uroce_cm_destroy(id);
	uroce_qp_destroy(qp);
	for (int i = 0; i < QUEUE_COUNT; i++)
		MUST(uroce_cq_destroy(cqs[i]));
	uroce_mr_deregister(mr);
	MUST(uroce_pd_destroy(pd));
}

void backend_close(void)
{
	const struct uroce_stats_provider *stats =
		uroce_stats_provider(uroce_device_group(device, 0));

	for (unsigned int i = 0; i < stats->count; i++)
		printf("%s %" PRIu64 "\n", stats->descs[i].name,
		       backend_counter(stats->descs[i].name));
	if (listener != NULL)
		uroce_cm_unlisten(listener);
	uroce_device_close(device);
	rte_eal_cleanup();
}
