/* SPDX-License-Identifier: BSD-3-Clause */
/* Whole lives of connections through rdma_cm, with a new QP at both sides, `window` at a time. */
#include <arpa/inet.h>
#include <rdma/rdma_cma.h>
#include <signal.h>
#include <sys/prctl.h>

#include "bench.h"

#define SERVICE 18515
#define RESOLVE_MS 2000
#define DEPTH 16

static struct rdma_event_channel *channel;
static struct sockaddr_in address;
static struct device device;
static struct rdma_conn_param conn_param = {.retry_count = 7, .rnr_retry_count = 7};

static struct rdma_cm_id *new_id(void)
{
	struct rdma_cm_id *id;

	MUST(rdma_create_id(channel, &id, NULL, RDMA_PS_TCP) == 0);
	return id;
}

static void add_qp(struct rdma_cm_id *id)
{
	struct ibv_qp_init_attr init;

	if (device.pd == NULL)
		device = device_on(id->verbs);
	init = qp_init_for(&device, DEPTH, 1);
	MUST(rdma_create_qp(id, device.pd, &init) == 0);
}

/* Handles one event, and returns whether it ended a connection. */
static bool handle_event(bool is_client)
{
	struct rdma_cm_event *event, seen;

	MUST(rdma_get_cm_event(channel, &event) == 0);
	seen = *event;
	rdma_ack_cm_event(event);
	switch (seen.event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		MUST(rdma_resolve_route(seen.id, RESOLVE_MS) == 0);
		return false;
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
	case RDMA_CM_EVENT_CONNECT_REQUEST:
		add_qp(seen.id);
		MUST((is_client ? rdma_connect : rdma_accept)(seen.id, &conn_param) == 0);
		return false;
	case RDMA_CM_EVENT_ESTABLISHED:
		MUST(!is_client || rdma_disconnect(seen.id) == 0);
		return false;
	case RDMA_CM_EVENT_DISCONNECTED:
		MUST(is_client || rdma_disconnect(seen.id) == 0);
		rdma_destroy_qp(seen.id);
		MUST(rdma_destroy_id(seen.id) == 0);
		return true;
	default:
		errx(1, "%s, with status %d", rdma_event_str(seen.event), seen.status);
	}
}

static double connect_for(double seconds, size_t window)
{
	size_t begun = 0, ended = 0;
	double began = now();

	do {
		if (begun - ended < window && (begun == 0 || now() - began < seconds)) {
			MUST(rdma_resolve_addr(new_id(), NULL, (void *)&address, RESOLVE_MS) == 0);
			begun++;
		} else if (ended < begun) {
			ended += handle_event(true);
		}
	} while (ended < begun || now() - began < seconds);
	return (now() - began) / (double)begun;
}

void time_connections(void)
{
	double seconds = (double)parameter("ms") / 1e3;
	size_t window = parameter("window");
	struct side side = fork_far_side();
	char ready = 0;

	address = (struct sockaddr_in){.sin_family = AF_INET,
				       .sin_port = htons(SERVICE),
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
	channel = rdma_create_event_channel();
	MUST(channel != NULL);
	if (!side.is_near) {
		struct rdma_cm_id *listener = new_id();

		MUST(prctl(PR_SET_PDEATHSIG, SIGTERM) == 0);
		MUST(rdma_bind_addr(listener, (void *)&address) == 0);
		MUST(rdma_listen(listener, 2 * window) == 0);
	}
	exchange_bytes(&side, &ready, sizeof(ready));
	if (!side.is_near)
		for (;;)
			handle_event(false);
	connect_for(seconds / 4, window);
	report(connect_for(seconds, window));
}
