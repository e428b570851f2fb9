/* SPDX-License-Identifier: BSD-3-Clause */
/* The incast scenario of incast.h: nine devices on the fabric, and their flows. */
#include "incast.h"

#include <math.h>

#include <rte_common.h>

#include "device/settings.h"
#include "sim.h"

#define DEPTH 8
#define SAMPLE_MEGABYTES 2
/* Ethernet's framing and header, IPv4, UDP, BTH and ICRC. */
#define PACKET_OVERHEAD (24 + 14 + 20 + 8 + 12 + 4)

static uint64_t read_clock(void *context)
{
	const struct incast_node *node = context;

	return node->host->fabric->now + node->skew;
}

static struct uroce_addr address_of(const struct incast_node *node)
{
	return sim_addr(0xc0000201 + node->host->link.mac[5]);
}

static void open_node(struct incast_node *node, struct fabric_host *host)
{
	struct uroce_device_config config = {
		.name = "incast",
		.link = &host->link,
		.addr_count = 1,
		.clock = &node->clock,
	};

	node->host = host;
	node->skew = SECONDS + random_below(&host->fabric->seed, SECONDS);
	node->clock = (struct uroce_clock){.now = read_clock, .context = node};
	assert_ok(uroce_prefix_parse("192.0.2.1/24", &config.addrs[0]));
	config.addrs[0].addr = address_of(node);
	assert_ok(uroce_device_open(&config, &node->device));
	node->engine = uroce_device_engine(node->device, 0);
	assert_ok(uroce_pd_create(node->device, &node->pd));
	assert_ok(uroce_mr_register(node->pd, node->buffer, INCAST_MESSAGE, 0, SIM_ALL_ACCESS,
				    &node->mr));
	assert_ok(uroce_cq_create(node->engine, SENDERS * DEPTH, &node->cq));
}

static struct uroce_qp *create_qp(struct incast_node *node, struct incast_flow *flow)
{
	struct uroce_qp_init init = {
		.send_cq = node->cq,
		.recv_cq = node->cq,
		.max_send_wr = DEPTH,
		.max_send_sge = 1,
		.signal_all = true,
		.context = flow,
	};
	struct uroce_qp *qp;

	assert_ok(uroce_qp_create(node->pd, &init, &qp));
	return qp;
}

static void connect_qp(struct uroce_qp *qp, const struct incast_node *peer,
		       const struct uroce_qp *peer_qp)
{
	struct uroce_qp_attr attr = {
		.access = SIM_ALL_REMOTE,
		.peer = address_of(peer),
		.peer_qpn = uroce_qp_number(peer_qp),
		.mtu = INCAST_MTU,
		.max_rd_atomic = DEPTH,
		.max_dest_rd_atomic = DEPTH,
		.timeout = 14,
		.retry = 7,
	};

	assert_ok(uroce_qp_connect(qp, &attr));
}

struct incast *incast_open(const struct fabric *settings, enum uroce_wr_opcode opcode)
{
	struct incast *incast = calloc(1, sizeof(*incast));
	bool reads = opcode == UROCE_WR_READ;

	incast->fabric = *settings;
	incast->opcode = opcode;
	fabric_init(&incast->fabric);
	for (unsigned int i = 0; i < FABRIC_HOSTS; i++)
		open_node(&incast->nodes[i], &incast->fabric.hosts[i]);
	for (unsigned int i = 0; i < SENDERS; i++) {
		struct incast_flow *flow = &incast->flows[i];

		flow->requester = &incast->nodes[reads ? SENDERS : i];
		flow->responder = &incast->nodes[reads ? i : SENDERS];
		flow->qp = create_qp(flow->requester, flow);
		flow->peer_qp = create_qp(flow->responder, flow);
		connect_qp(flow->qp, flow->responder, flow->peer_qp);
		connect_qp(flow->peer_qp, flow->requester, flow->qp);
	}
	if (settings->fast_mbps != 0)
		assert_ok(device_set_bottleneck(
			incast->nodes[SENDERS].device, 0,
			(struct bottleneck_settings){settings->mbps, settings->buffer,
						     BOTTLENECK_DEFAULT, BOTTLENECK_DEFAULT}));
	/* Resolve the neighbours before any flow starts. */
	incast_run(incast, 1);
	return incast;
}

void incast_set_cc(struct incast *incast, const struct cc_params *params)
{
	FOR_EACH (node, incast->nodes)
		sim_set_cc(node->device, params);
}

uint64_t incast_counter(const struct incast_node *node, const char *name)
{
	struct uroce_stats_group *group = uroce_device_group(node->device, 0);
	uint64_t values[SIM_MAX_COUNTERS];

	assert_ok(uroce_stats_read(group, UROCE_STATS_ALL_ENGINES, values));
	return values[uroce_stats_find(group, name)];
}

static bool is_lossy(const struct fabric *fabric)
{
	return memchr(fabric->may_drop, true, sizeof(fabric->may_drop)) != NULL;
}

static void close_node(struct incast_node *node)
{
	if (!is_lossy(node->host->fabric))
		assert_int_equal(incast_counter(node, "retransmitted_pkts"), 0);
	assert_ok(uroce_cq_destroy(node->cq));
	uroce_mr_deregister(node->mr);
	assert_ok(uroce_pd_destroy(node->pd));
	uroce_device_close(node->device);
}

void incast_close(struct incast *incast)
{
	assert_true(incast->fabric.dropped == 0 || is_lossy(&incast->fabric));
	FOR_EACH (flow, incast->flows) {
		uroce_qp_destroy(flow->qp);
		uroce_qp_destroy(flow->peer_qp);
	}
	FOR_EACH (node, incast->nodes)
		close_node(node);
	fabric_free(&incast->fabric);
	if (incast->series != NULL)
		assert_ok(fclose(incast->series));
	free(incast);
}

void incast_record(struct incast *incast, const char *path)
{
	incast->series = fopen(path, "w");
	if (incast->series == NULL)
		fail_msg("Can't write %s: %s", path, strerror(errno));
	fputs("ms,queue_kB", incast->series);
	for (unsigned int i = 1; i <= SENDERS; i++)
		fprintf(incast->series, ",gbps_%u%s", i, i == SENDERS ? "\n" : "");
}

static void top_up(const struct incast *incast, struct incast_flow *flow)
{
	struct uroce_sge sge = {0, INCAST_MESSAGE, uroce_mr_key(flow->requester->mr)};
	struct uroce_send_wr wr = {
		.sges = &sge,
		.sge_count = 1,
		.opcode = incast->opcode,
		.remote_key = uroce_mr_key(flow->responder->mr),
	};

	for (; flow->on && flow->posted < DEPTH; flow->posted++)
		assert_ok(uroce_post_send(flow->qp, &wr));
	flow->requester->wakes_at = 0;
}

void incast_set_flows(struct incast *incast, unsigned int count)
{
	FOR_EACH (flow, incast->flows) {
		flow->on = flow < incast->flows + count;
		top_up(incast, flow);
	}
}

static void step_node(const struct incast *incast, struct incast_node *node)
{
	struct uroce_wc wc;

	if (read_clock(node) < node->wakes_at && !fabric_host_has_work(node->host))
		return;
	node->wakes_at =
		uroce_engine_step(node->engine) ? 0 : uroce_engine_next_timer(node->engine);
	while (uroce_cq_poll(node->cq, &wc, 1) == 1) {
		struct incast_flow *flow = wc.qp_context;

		assert_int_equal(wc.status, UROCE_WC_SUCCESS);
		flow->posted--;
		flow->completed++;
		top_up(incast, flow);
	}
}

/* A faster link needs finer steps. */
static uint64_t step_length(const struct fabric *fabric)
{
	if (fabric->mbps > 10000)
		return US;
	return fabric->mbps > 1000 ? 4 * US : 16 * US;
}

/* Runs for `ns`, and returns the mean length of the receiver's queue in the switch, in bytes. */
static double run_for(struct incast *incast, uint64_t ns)
{
	struct fabric *fabric = &incast->fabric;
	uint64_t step_ns = step_length(fabric);
	uint64_t queued = 0, steps = 0;

	for (; steps * step_ns < ns; steps++) {
		fabric_advance(fabric, step_ns);
		FOR_EACH (node, incast->nodes)
			step_node(incast, node);
		queued += fabric->fast_mbps != 0
				  ? device_bottleneck_depth(incast->nodes[SENDERS].device)
				  : fabric_queued(&fabric->hosts[SENDERS]);
	}
	return (double)queued / (double)steps;
}

/* Runs for SAMPLE_MEGABYTES. Adds each sender's bytes to `sent`, and returns the mean queue. */
static double run_sample(struct incast *incast, double *sent)
{
	struct fabric *fabric = &incast->fabric;
	uint64_t began = fabric->now;
	double queue = run_for(incast, SAMPLE_MEGABYTES * (8 * SECONDS) / fabric->mbps);

	if (incast->series != NULL)
		fprintf(incast->series, "%.3f,%.1f", (double)fabric->now / MS, queue / 1000);
	for (unsigned int i = 0; i < SENDERS; i++) {
		double bytes = (double)fabric->hosts[i].forwarded;

		fabric->hosts[i].forwarded = 0;
		sent[i] += bytes;
		if (incast->series != NULL)
			fprintf(incast->series, ",%.4f%s",
				bytes * 8 / (double)(fabric->now - began),
				i + 1 == SENDERS ? "\n" : "");
	}
	return queue;
}

struct incast_result incast_run(struct incast *incast, unsigned int megabytes)
{
	struct fabric *fabric = &incast->fabric;
	double sent[SENDERS] = {0}, total = 0, least = INFINITY, most = 0, queue = 0;
	uint64_t began = fabric->now;
	double needed_packets = 0, sent_packets = 0, capacity;
	uint64_t fewest_messages = UINT64_MAX, most_messages = 0;
	unsigned int samples = 0;

	fabric->longest_queue = 0;
	for (unsigned int i = 0; i < SENDERS; i++)
		incast->flows[i].completed = fabric->hosts[i].sent_data = 0;
	for (; samples * SAMPLE_MEGABYTES < megabytes; samples++)
		queue += run_sample(incast, sent);
	for (unsigned int i = 0; i < SENDERS && incast->flows[i].on; i++) {
		total += sent[i];
		needed_packets += (double)incast->flows[i].completed * INCAST_MESSAGE / INCAST_MTU;
		sent_packets += (double)fabric->hosts[i].sent_data;
		fewest_messages = RTE_MIN(fewest_messages, incast->flows[i].completed);
		most_messages = RTE_MAX(most_messages, incast->flows[i].completed);
		least = sent[i] < least ? sent[i] : least;
		most = sent[i] > most ? sent[i] : most;
	}
	capacity = fabric->mbps * (double)(fabric->now - began) / 8e3;
	return (struct incast_result){
		.use = total / capacity,
		.goodput = needed_packets * (INCAST_MTU + PACKET_OVERHEAD) / capacity,
		.resent = 1 - needed_packets / sent_packets,
		.spread = most / least - 1,
		.goodput_spread = (double)most_messages / (double)fewest_messages - 1,
		.mean_queue = (uint32_t)(queue / samples),
		.longest_queue = fabric->longest_queue,
	};
}
