/* SPDX-License-Identifier: BSD-3-Clause */
/* The back end on libibverbs and librdmacm. */
#include <errno.h>
#include <netdb.h>
#include <poll.h>
#include <rdma/rdma_cma.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "peer.h"

/* Linux can miss a prompt ARP reply and wait out all of this, so keep it short and ask again. */
#define RESOLVE_MS 200

/* For calls that leave their cause in errno. */
#define MUST_HOLD(condition) must((condition) ? 0 : errno, #condition)

static const struct options *options;
static struct rdma_event_channel *channel;
static struct rdma_cm_id *listener, *id;
static struct ibv_pd *pd;
static struct ibv_mr *mr;
static struct ibv_cq *cqs[QUEUE_COUNT];
static struct region their_region;

static struct sockaddr_storage socket_address(const char *text)
{
	const struct addrinfo hints = {.ai_flags = AI_NUMERICHOST};
	struct sockaddr_storage address = {0};
	struct addrinfo *found;
	char port[8];

	snprintf(port, sizeof(port), "%d", PEER_PORT);
	if (getaddrinfo(text, port, &hints, &found) != 0)
		fail("%s is not an address", text);
	memcpy(&address, found->ai_addr, found->ai_addrlen);
	freeaddrinfo(found);
	return address;
}

/* Returns 0, or the status of a `refusal` that came in place of `type`. */
static int await_either(enum rdma_cm_event_type type, enum rdma_cm_event_type refusal)
{
	struct pollfd events = {.fd = channel->fd, .events = POLLIN};
	struct rdma_cm_event *event;
	int status;

	while (poll(&events, 1, 100) == 0)
		wait_a_little();
	MUST_HOLD(rdma_get_cm_event(channel, &event) == 0);
	status = event->status;
	if (event->event != (status == 0 ? type : refusal))
		fail("%s with status %d came in place of %s", rdma_event_str(event->event), status,
		     rdma_event_str(type));
	if (type == (options->connect ? RDMA_CM_EVENT_ESTABLISHED : RDMA_CM_EVENT_CONNECT_REQUEST))
		memcpy(&their_region, event->param.conn.private_data, sizeof(their_region));
	id = event->id;
	rdma_ack_cm_event(event);
	return status;
}

static void await_event(enum rdma_cm_event_type type)
{
	must(await_either(type, type), rdma_event_str(type));
}

int backend_init(int argc, char **argv)
{
	(void)argc;
	(void)argv;
	return 0;
}

void backend_open(const struct options *chosen)
{
	options = chosen;
	MUST_HOLD(channel = rdma_create_event_channel());
}

void backend_listen(void)
{
	struct sockaddr_storage address = socket_address(options->addr);

	MUST_HOLD(rdma_create_id(channel, &listener, NULL, RDMA_PS_TCP) == 0);
	MUST_HOLD(rdma_bind_addr(listener, (struct sockaddr *)&address) == 0);
	MUST_HOLD(rdma_listen(listener, 1) == 0);
}

static void resolve(void)
{
	struct sockaddr_storage address = socket_address(options->connect);
	uint8_t timeout = PEER_ACK_TIMEOUT;

	MUST_HOLD(rdma_create_id(channel, &id, NULL, RDMA_PS_TCP) == 0);
	MUST_HOLD(rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &timeout,
				  sizeof(timeout)) == 0);
	do {
		wait_a_little();
		MUST_HOLD(rdma_resolve_addr(id, NULL, (struct sockaddr *)&address, RESOLVE_MS) ==
			  0);
	} while (await_either(RDMA_CM_EVENT_ADDR_RESOLVED, RDMA_CM_EVENT_ADDR_ERROR) != 0);
	MUST_HOLD(rdma_resolve_route(id, RESOLVE_MS) == 0);
	await_event(RDMA_CM_EVENT_ROUTE_RESOLVED);
}

uint32_t backend_create_qp(void *memory, size_t length)
{
	struct ibv_qp_init_attr init = {
		.cap = {PEER_QUEUE_DEPTH, PEER_QUEUE_DEPTH, PEER_PIECES, PEER_PIECES, 0},
		.qp_type = IBV_QPT_RC,
		.sq_sig_all = 1,
	};

	if (options->connect != NULL)
		resolve();
	else
		await_event(RDMA_CM_EVENT_CONNECT_REQUEST);
	MUST_HOLD(pd = ibv_alloc_pd(id->verbs));
	MUST_HOLD(mr = ibv_reg_mr(pd, memory, length, PEER_ACCESS));
	for (int i = 0; i < QUEUE_COUNT; i++)
		MUST_HOLD(cqs[i] = ibv_create_cq(id->verbs, PEER_QUEUE_DEPTH, NULL, NULL, 0));
	init.send_cq = cqs[SEND_QUEUE];
	init.recv_cq = cqs[RECV_QUEUE];
	MUST_HOLD(rdma_create_qp(id, pd, &init) == 0);
	/* rxe's two keys are the same. */
	return mr->rkey;
}

int backend_establish(const struct region *ours, struct region *theirs)
{
	struct rdma_conn_param params = {
		.private_data = ours,
		.private_data_len = sizeof(*ours),
		.responder_resources = PEER_RD_ATOMIC,
		.initiator_depth = PEER_RD_ATOMIC,
		.retry_count = PEER_RETRY,
		.rnr_retry_count = PEER_RETRY,
	};
	struct ibv_qp_attr attr = {.min_rnr_timer = PEER_RNR_TIMER};
	int reject_reason;

	MUST_HOLD((options->connect != NULL ? rdma_connect : rdma_accept)(id, &params) == 0);
	reject_reason = await_either(RDMA_CM_EVENT_ESTABLISHED, RDMA_CM_EVENT_REJECTED);
	if (reject_reason == 0)
		MUST(ibv_modify_qp(id->qp, &attr, IBV_QP_MIN_RNR_TIMER));
	*theirs = their_region;
	return reject_reason;
}

uint32_t backend_path_mtu(void)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	MUST(ibv_query_qp(id->qp, &attr, IBV_QP_PATH_MTU, &init));
	return 128 << attr.path_mtu;
}

void backend_post_send(struct ibv_send_wr *wr)
{
	MUST(ibv_post_send(id->qp, wr, &wr));
}

void backend_post_recv(struct ibv_recv_wr *wr)
{
	MUST(ibv_post_recv(id->qp, wr, &wr));
}

bool backend_poll(enum queue queue, struct ibv_wc *wc)
{
	int count = ibv_poll_cq(cqs[queue], 1, wc);

	MUST_HOLD(count >= 0);
	return count == 1;
}

uint64_t backend_counter(const char *name)
{
	char path[2 * IBV_SYSFS_PATH_MAX];
	char text[32];
	FILE *file;

	snprintf(path, sizeof(path), "%s/ports/1/hw_counters/%s", id->verbs->device->ibdev_path,
		 name);
	MUST_HOLD(file = fopen(path, "r"));
	if (fgets(text, sizeof(text), file) == NULL)
		fail("%s is empty", path);
	fclose(file);
	return strtoull(text, NULL, 10);
}

bool backend_progress(void)
{
	return false;
}

void backend_disconnect(void)
{
	MUST_HOLD(rdma_disconnect(id) == 0);
}

void backend_await_disconnect(void)
{
	await_event(RDMA_CM_EVENT_DISCONNECTED);
	/* Linux answers a DREQ only when the program agrees. */
	if (!options->disconnects)
		backend_disconnect();
}

void backend_destroy_qp(void)
{
	rdma_destroy_qp(id);
	for (int i = 0; i < QUEUE_COUNT; i++)
		MUST(ibv_destroy_cq(cqs[i]));
	MUST(ibv_dereg_mr(mr));
	MUST(ibv_dealloc_pd(pd));
	MUST_HOLD(rdma_destroy_id(id) == 0);
}

void backend_close(void)
{
	if (listener != NULL)
		MUST_HOLD(rdma_destroy_id(listener) == 0);
	rdma_destroy_event_channel(channel);
}
