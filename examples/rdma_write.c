/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Two devices on a pair of links, in one thread. The client connects to the server and writes a
 * greeting into the server's memory.
 *
 *   cc rdma_write.c $(pkg-config --cflags --libs uroce) && ./a.out
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rte_common.h>
#include <rte_eal.h>
#include <uroce.h>
#include <uroce_pair.h>

#define PORT 7174

struct host {
	struct uroce_link *link;
	struct uroce_device *device;
	struct uroce_pd *pd;
	struct uroce_mr *mr;
	struct uroce_cq *cq;
	struct uroce_qp *qp;
	struct uroce_cm_id *id;
	char buffer[64];
};

static struct host client = {.buffer = "Hello over RoCEv2"}, server;

static void die(const char *what, const char *why)
{
	fprintf(stderr, "%s: %s\n", what, why);
	exit(EXIT_FAILURE);
}

static void check(int result, const char *call)
{
	if (result < 0)
		die(call, strerror(-result));
}

#define CHECK(call) check(call, #call)

/* The first host has no `peer`, and the second is joined to the first. */
static void open_host(struct host *host, const char *name, const char *prefix,
		      struct uroce_link *peer)
{
	struct uroce_device_config config = {.name = name, .addr_count = 1};
	struct uroce_qp_init init = {.max_send_wr = 1, .max_send_sge = 1, .signal_all = true};
	char error[UROCE_LINK_ERROR_LENGTH];

	if (uroce_pair_open(peer, &(struct uroce_pair_config){0}, &host->link, error) != 0)
		die(name, error);
	config.link = host->link;
	CHECK(uroce_prefix_parse(prefix, &config.addrs[0]));
	CHECK(uroce_device_open(&config, &host->device));
	CHECK(uroce_pd_create(host->device, &host->pd));
	/* With an iova of 0, requests name the buffer's bytes by their offsets. */
	CHECK(uroce_mr_register(host->pd, host->buffer, sizeof(host->buffer), 0,
				UROCE_ACCESS_LOCAL_WRITE | UROCE_ACCESS_REMOTE_WRITE, &host->mr));
	CHECK(uroce_cq_create(uroce_device_engine(host->device, 0), 1, &host->cq));
	init.send_cq = init.recv_cq = host->cq;
	CHECK(uroce_qp_create(host->pd, &init, &host->qp));
}

static void close_host(struct host *host)
{
	uroce_cm_destroy(host->id);
	uroce_qp_destroy(host->qp);
	CHECK(uroce_cq_destroy(host->cq));
	uroce_mr_deregister(host->mr);
	CHECK(uroce_pd_destroy(host->pd));
	uroce_device_close(host->device);
}

static void connect_qp(struct host *host, const struct uroce_cm_event *event)
{
	struct uroce_qp_attr attr;

	host->id = event->id;
	uroce_cm_qp_attr(host->id, &attr);
	CHECK(uroce_qp_connect(host->qp, &attr));
}

/* The server accepts, and sends its buffer's key as private data. */
static void on_server_event(const struct uroce_cm_event *event)
{
	uint32_t key = uroce_mr_key(server.mr);
	struct uroce_cm_params params = {
		.qpn = uroce_qp_number(server.qp), .data = &key, .data_length = sizeof(key)};

	if (event->type != UROCE_CM_REQUEST)
		return;
	connect_qp(&server, event);
	CHECK(uroce_cm_accept(event->id, &params));
}

/* The client writes as soon as it has the server's key. */
static void on_client_event(const struct uroce_cm_event *event)
{
	struct uroce_sge sge = {.length = sizeof(client.buffer), .key = uroce_mr_key(client.mr)};
	struct uroce_send_wr wr = {.opcode = UROCE_WR_WRITE, .sges = &sge, .sge_count = 1};

	if (event->type == UROCE_CM_REJECTED || event->type == UROCE_CM_UNREACHABLE)
		die("connect", event->detail);
	if (event->type != UROCE_CM_REPLY)
		return;
	connect_qp(&client, event);
	CHECK(uroce_cm_establish(event->id));
	memcpy(&wr.remote_key, event->data, sizeof(wr.remote_key));
	CHECK(uroce_post_send(client.qp, &wr));
}

static void connect_and_write(void)
{
	struct uroce_cm_path path = {.port = PORT, .timeout = 16, .retry = 7};
	struct uroce_cm_params params = {.qpn = uroce_qp_number(client.qp)};
	struct uroce_cm_listener *listener;
	struct uroce_wc wc;

	CHECK(uroce_cm_listen(uroce_device_cm(server.device), PORT, on_server_event, NULL,
			      &listener));
	CHECK(uroce_addr_parse("192.0.2.2", &path.peer));
	CHECK(uroce_cm_connect(uroce_device_cm(client.device), &path, &params, on_client_event,
			       NULL, &client.id));
	/* Everything happens in the engines' steps, the handlers above too. */
	while (uroce_cq_poll(client.cq, &wc, 1) == 0) {
		uroce_engine_step(uroce_device_engine(client.device, 0));
		uroce_engine_step(uroce_device_engine(server.device, 0));
	}
	if (wc.status != UROCE_WC_SUCCESS)
		die("write", uroce_wc_status_name(wc.status));
	uroce_cm_unlisten(listener);
}

static void print_counter(struct uroce_device *device, const char *name)
{
	struct uroce_stats_group *hw_counters = uroce_device_group(device, 0);
	uint64_t values[uroce_stats_provider(hw_counters)->count];
	int index = uroce_stats_find(hw_counters, name);

	check(index, name);
	CHECK(uroce_stats_read(hw_counters, UROCE_STATS_ALL_ENGINES, values));
	printf("%s: %" PRIu64 "\n", name, values[index]);
}

int main(int argc, char **argv)
{
	char *defaults[] = {argv[0],	      "--no-pci", "--no-huge",		"--no-shconf",
			    "--no-telemetry", "-m256",	  "--log-level=warning"};

	if (argc == 1) {
		argc = RTE_DIM(defaults);
		argv = defaults;
	}
	if (rte_eal_init(argc, argv) < 0)
		die("rte_eal_init", "DPDK did not start");
	open_host(&client, "client", "192.0.2.1/24", NULL);
	open_host(&server, "server", "192.0.2.2/24", client.link);

	connect_and_write();
	if (memcmp(server.buffer, client.buffer, sizeof(server.buffer)) != 0)
		die("write", "the server's buffer differs from the client's");
	printf("The server's buffer holds \"%s\"\n", server.buffer);
	print_counter(server.device, "rx_write_requests");

	close_host(&client);
	close_host(&server);
	rte_eal_cleanup();
	return EXIT_SUCCESS;
}
