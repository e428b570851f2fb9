/* SPDX-License-Identifier: BSD-3-Clause */
/* The back end on libibverbs and librdmacm: the device and the CM. */
#include <netdb.h>
#include <poll.h>
#include <rdma/rdma_cma.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backend_verbs.h"

/* Linux can miss a prompt ARP reply and wait out all of this, so keep it short and ask again. */
#define RESOLVE_MS 200

/* IB_UVERBS_DEVICE_ATOMIC_WRITE, which libibverbs passes on but does not name. */
#define DEVICE_ATOMIC_WRITE (1ULL << 40)

struct backend backend;

static struct rdma_event_channel *channel;
static struct rdma_cm_id *listener, *sidr_listener, *id;
static struct qp *connected;

struct sockaddr_storage socket_address(const char *text)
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

/* What is kept of an event. */
struct event {
	struct rdma_cm_id *id;
	int status;
	struct rdma_ud_param ud;
	union {
		struct region region;
		uint32_t word;
	} data;
};

/* Waits for an event of `type` with status 0, or for one of `refusal` with another status. */
static struct event await_either(struct rdma_event_channel *events, enum rdma_cm_event_type type,
				 enum rdma_cm_event_type refusal)
{
	struct pollfd input = {.fd = events->fd, .events = POLLIN};
	struct rdma_cm_event *event;

	while (poll(&input, 1, 100) == 0)
		wait_a_little();
	MUST_HOLD(rdma_get_cm_event(events, &event) == 0);
	if (event->event != (event->status == 0 ? type : refusal))
		fail("%s with status %d came in place of %s", rdma_event_str(event->event),
		     event->status, rdma_event_str(type));
	struct event kept = {.id = event->id, .status = event->status, .ud = event->param.ud};

	if (event->param.conn.private_data_len >= sizeof(kept.data))
		memcpy(&kept.data, event->param.conn.private_data, sizeof(kept.data));
	rdma_ack_cm_event(event);
	return kept;
}

static struct event await_event(struct rdma_event_channel *events, enum rdma_cm_event_type type)
{
	struct event event = await_either(events, type, type);

	must(event.status, rdma_event_str(type));
	return event;
}

int backend_init(int argc, char **argv)
{
	(void)argc;
	(void)argv;
	return 0;
}

static void print_if_lacking(bool has, const char *scenario, const char *what)
{
	if (!has)
		printf("%s its device reports no %s\n", scenario, what);
}

void backend_print_lacks(void)
{
	struct ibv_context **devices = rdma_get_devices(NULL);
	struct ibv_device_attr_ex attr;
	const struct ibv_device_attr *basic = &attr.orig_attr;

	if (devices == NULL || devices[0] == NULL)
		fail("there is no RDMA device");
	MUST(ibv_query_device_ex(devices[0], NULL, &attr));
	print_if_lacking(attr.device_cap_flags_ex & DEVICE_ATOMIC_WRITE, "atomic-write",
			 "atomic write");
	print_if_lacking(basic->max_srq > 0, "srq", "shared receive queues");
	print_if_lacking(basic->max_mcast_grp > 0, "multicast", "multicast groups");
	print_if_lacking(basic->device_cap_flags & IBV_DEVICE_MEM_WINDOW, "window-1",
			 "memory windows");
	print_if_lacking(basic->device_cap_flags &
				 (IBV_DEVICE_MEM_WINDOW_TYPE_2A | IBV_DEVICE_MEM_WINDOW_TYPE_2B),
			 "window-2", "memory windows of type 2");
	rdma_free_devices(devices);
}

void backend_open(const struct options *chosen)
{
	backend.options = chosen;
	MUST_HOLD(channel = rdma_create_event_channel());
	/* Under uroce-run, the list keeps the device running, so that it can reject a request. */
	MUST_HOLD(rdma_get_devices(NULL));
}

static struct rdma_cm_id *listen_on(struct rdma_event_channel *events, enum rdma_port_space space)
{
	struct sockaddr_storage address = socket_address(backend.options->addr);
	struct rdma_cm_id *made;

	MUST_HOLD(rdma_create_id(events, &made, NULL, space) == 0);
	MUST_HOLD(rdma_bind_addr(made, (struct sockaddr *)&address) == 0);
	MUST_HOLD(rdma_listen(made, 1) == 0);
	return made;
}

void backend_listen(void)
{
	listener = listen_on(channel, RDMA_PS_TCP);
}

static struct rdma_cm_id *resolve(enum rdma_port_space space)
{
	struct sockaddr_storage address = socket_address(backend.options->peer);
	uint8_t timeout = backend.options->ack_timeout;
	struct rdma_cm_id *made;

	MUST_HOLD(rdma_create_id(channel, &made, NULL, space) == 0);
	if (space == RDMA_PS_TCP)
		MUST_HOLD(rdma_set_option(made, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT,
					  &timeout, sizeof(timeout)) == 0);
	do {
		wait_a_little();
		MUST_HOLD(rdma_resolve_addr(made, NULL, (struct sockaddr *)&address, RESOLVE_MS) ==
			  0);
	} while (await_either(channel, RDMA_CM_EVENT_ADDR_RESOLVED, RDMA_CM_EVENT_ADDR_ERROR)
			 .status != 0);
	MUST_HOLD(rdma_resolve_route(made, RESOLVE_MS) == 0);
	await_event(channel, RDMA_CM_EVENT_ROUTE_RESOLVED);
	return made;
}

static struct event request;

uint32_t backend_prepare(void *memory, size_t length, struct qp **qp)
{
	struct ibv_qp_init_attr_ex init;

	if (!backend.options->connects)
		request = await_event(channel, RDMA_CM_EVENT_CONNECT_REQUEST);
	id = backend.options->connects ? resolve(RDMA_PS_TCP) : request.id;
	MUST_HOLD(backend.pd = ibv_alloc_pd(id->verbs));
	MUST_HOLD(backend.mr =
			  ibv_reg_mr(backend.pd, memory, length, PEER_ACCESS | IBV_ACCESS_MW_BIND));
	connected = plan_qp(&(struct qp_plan){.type = IBV_QPT_RC}, &init);
	MUST_HOLD(rdma_create_qp_ex(id, &init) == 0);
	connected->qp = id->qp;
	*qp = connected;
	/* rxe's two keys are the same. */
	return backend.mr->rkey;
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
	struct event outcome;

	MUST_HOLD((backend.options->connects ? rdma_connect : rdma_accept)(id, &params) == 0);
	outcome = await_either(channel, RDMA_CM_EVENT_ESTABLISHED, RDMA_CM_EVENT_REJECTED);
	if (outcome.status == 0)
		MUST(ibv_modify_qp(id->qp, &attr, IBV_QP_MIN_RNR_TIMER));
	*theirs = (backend.options->connects ? outcome : request).data.region;
	return outcome.status;
}

uint32_t backend_path_mtu(void)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	MUST(ibv_query_qp(id->qp, &attr, IBV_QP_PATH_MTU, &init));
	return 128 << attr.path_mtu;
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
	await_event(channel, RDMA_CM_EVENT_DISCONNECTED);
	/* Linux answers a DREQ only when the program agrees. */
	if (!backend.options->disconnects)
		backend_disconnect();
}

void backend_release(void)
{
	backend_destroy_qp(connected);
	if (backend.srq != NULL)
		MUST(ibv_destroy_srq(backend.srq));
	MUST(ibv_dereg_mr(backend.mr));
	MUST(ibv_dealloc_pd(backend.pd));
	MUST_HOLD(rdma_destroy_id(id) == 0);
}

void backend_close(void)
{
	if (listener != NULL)
		MUST_HOLD(rdma_destroy_id(listener) == 0);
	rdma_destroy_event_channel(channel);
}

/* The SIDR listener has its own channel, because a repeated request can come as a second event. */
void backend_sidr_listen(void)
{
	struct rdma_event_channel *events;

	MUST_HOLD(events = rdma_create_event_channel());
	sidr_listener = listen_on(events, RDMA_PS_UDP);
}

uint32_t backend_sidr_answer(struct qp *qp, uint32_t word)
{
	struct rdma_event_channel *events = sidr_listener->channel;
	struct event question = await_event(events, RDMA_CM_EVENT_CONNECT_REQUEST);
	struct rdma_conn_param params = {
		.private_data = &word,
		.private_data_len = sizeof(word),
		.qp_num = qp->qp->qp_num,
	};

	MUST_HOLD(rdma_accept(question.id, &params) == 0);
	MUST_HOLD(rdma_destroy_id(question.id) == 0);
	MUST_HOLD(rdma_destroy_id(sidr_listener) == 0);
	rdma_destroy_event_channel(events);
	return question.data.word;
}

uint32_t backend_sidr_ask(struct destination *destination, uint32_t word)
{
	struct rdma_conn_param params = {.private_data = &word, .private_data_len = sizeof(word)};
	struct rdma_cm_id *asking = resolve(RDMA_PS_UDP);
	struct event answer;

	MUST_HOLD(rdma_connect(asking, &params) == 0);
	answer = await_event(channel, RDMA_CM_EVENT_ESTABLISHED);
	MUST_HOLD(rdma_destroy_id(asking) == 0);
	destination->qpn = answer.ud.qp_num;
	destination->qkey = answer.ud.qkey;
	return answer.data.word;
}
