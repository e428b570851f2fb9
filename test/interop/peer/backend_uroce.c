/* SPDX-License-Identifier: BSD-3-Clause */
/* The back end on uroce's public API, on DPDK port 0: the device and the CM. */
#include <inttypes.h>
#include <rte_eal.h>
#include <stdio.h>
#include <string.h>
#include <uroce_ethdev.h>

#include "backend_uroce.h"

struct backend backend;

static struct uroce_cm_listener *listener, *sidr_listener;
static struct uroce_cm_id *id;
static struct qp *connected;
static struct region their_region;
static bool happened[UROCE_CM_DISCONNECTED + 1];
static int reject_reason;

static void record_event(const struct uroce_cm_event *event)
{
	if (event->type == UROCE_CM_TIME_WAIT_EXIT)
		return;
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

/* Waits for an event. Returns false if a rejection came instead. */
static bool await_event(enum uroce_cm_event_type type)
{
	while (!happened[type] && !happened[UROCE_CM_REJECTED])
		wait_a_little();
	return happened[type];
}

int backend_init(int argc, char **argv)
{
	int consumed = rte_eal_init(argc, argv);

	if (consumed < 0)
		fail("the EAL did not start");
	return consumed;
}

void backend_print_lacks(void)
{
}

void backend_open(const struct options *chosen)
{
	const struct uroce_ethdev_config port = {.mtu = chosen->link_mtu};
	struct uroce_device_config config = {.name = "uroce0", .addr_count = 1};
	char error[UROCE_ETHDEV_ERROR_LENGTH];

	backend.options = chosen;
	MUST(uroce_addr_parse(backend.options->addr, &config.addrs[0].addr));
	config.addrs[0].length = is_ipv6(backend.options->addr) ? 64 : 24;
	if (uroce_ethdev_open(0, &port, &config.link, error) != 0)
		fail("%s", error);
	MUST(uroce_device_open(&config, &backend.device));
	MUST(uroce_stats_set_lifespan(uroce_device_group(backend.device, 0), 0));
	backend.engine = uroce_device_engine(backend.device, 0);
}

void backend_listen(void)
{
	MUST(uroce_cm_listen(uroce_device_cm(backend.device), PEER_PORT, record_event, NULL,
			     &listener));
}

uint32_t backend_prepare(void *memory, size_t length, struct qp **qp)
{
	MUST(uroce_pd_create(backend.device, &backend.pd));
	MUST(uroce_mr_register(backend.pd, memory, length, (uintptr_t)memory,
			       PEER_ACCESS | UROCE_ACCESS_MW_BIND, &backend.mr));
	connected = backend_create_qp(&(struct qp_plan){.type = IBV_QPT_RC});
	*qp = connected;
	return uroce_mr_key(backend.mr);
}

static void connect_qp(void)
{
	struct uroce_qp_attr attr;

	uroce_cm_qp_attr(id, &attr);
	attr.min_rnr_timer = PEER_RNR_TIMER;
	MUST(uroce_qp_connect(connected->qp, &attr));
}

static void connect_actively(const struct uroce_cm_params *params)
{
	struct uroce_cm_path path = {
		.port = PEER_PORT,
		.timeout = backend.options->ack_timeout,
		.retry = PEER_RETRY,
	};

	MUST(uroce_addr_parse(backend.options->peer, &path.peer));
	MUST(uroce_cm_connect(uroce_device_cm(backend.device), &path, params, record_event, NULL,
			      &id));
	if (!await_event(UROCE_CM_REPLY))
		return;
	connect_qp();
	MUST(uroce_cm_establish(id));
}

static void accept_request(const struct uroce_cm_params *params)
{
	await_event(UROCE_CM_REQUEST);
	connect_qp();
	MUST(uroce_cm_accept(id, params));
	await_event(UROCE_CM_ESTABLISHED);
}

int backend_establish(const struct region *ours, struct region *theirs)
{
	const struct uroce_cm_params params = {
		.qpn = uroce_qp_number(connected->qp),
		.responder_resources = PEER_RD_ATOMIC,
		.initiator_depth = PEER_RD_ATOMIC,
		.rnr_retry = PEER_RETRY,
		.data = ours,
		.data_length = sizeof(*ours),
	};

	if (backend.options->connects)
		connect_actively(&params);
	else
		accept_request(&params);
	*theirs = their_region;
	return reject_reason;
}

uint32_t backend_path_mtu(void)
{
	struct uroce_qp_status status;

	uroce_qp_query(connected->qp, &status);
	return status.attr.mtu;
}

uint64_t backend_counter(const char *name)
{
	struct uroce_stats_group *group = uroce_device_group(backend.device, 0);
	uint64_t values[uroce_stats_provider(group)->count];
	int index = uroce_stats_find(group, name);

	if (index < 0)
		fail("there is no counter %s", name);
	MUST(uroce_stats_read(group, UROCE_STATS_ALL_ENGINES, values));
	return values[index];
}

bool backend_progress(void)
{
	return uroce_engine_step(backend.engine);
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

void backend_release(void)
{
	uroce_cm_destroy(id);
	backend_destroy_qp(connected);
	if (backend.srq != NULL)
		MUST(uroce_srq_destroy(backend.srq));
	MUST(uroce_mr_deregister(backend.mr));
	MUST(uroce_pd_destroy(backend.pd));
}

void backend_close(void)
{
	const struct uroce_stats_provider *stats =
		uroce_stats_provider(uroce_device_group(backend.device, 0));

	for (unsigned int i = 0; i < stats->count; i++)
		printf("%s %" PRIu64 "\n", stats->descs[i].name,
		       backend_counter(stats->descs[i].name));
	if (listener != NULL)
		uroce_cm_unlisten(listener);
	uroce_device_close(backend.device);
	rte_eal_cleanup();
}

/* The first event of the SIDR exchange. */
static struct {
	struct uroce_cm_id *id;
	uint32_t word;
} sidr;

static void record_sidr(const struct uroce_cm_event *event)
{
	if (event->type != UROCE_CM_REQUEST && event->type != UROCE_CM_REPLY)
		fail("SIDR event %d: %s", event->type, event->detail ?: "");
	sidr.id = event->id;
	memcpy(&sidr.word, event->data, sizeof(sidr.word));
}

void backend_sidr_listen(void)
{
	MUST(uroce_cm_listen_ud(uroce_device_cm(backend.device), PEER_PORT, record_sidr, NULL,
				&sidr_listener));
}

uint32_t backend_sidr_answer(struct qp *qp, uint32_t word)
{
	const struct uroce_cm_params params = {
		.qpn = uroce_qp_number(qp->qp),
		.qkey = PEER_QKEY,
		.data = &word,
		.data_length = sizeof(word),
	};

	while (sidr.id == NULL)
		wait_a_little();
	MUST(uroce_cm_accept(sidr.id, &params));
	uroce_cm_destroy(sidr.id);
	uroce_cm_unlisten(sidr_listener);
	return sidr.word;
}

uint32_t backend_sidr_ask(struct destination *destination, uint32_t word)
{
	const struct uroce_cm_params params = {.data = &word, .data_length = sizeof(word)};
	struct uroce_cm_path path = {.port = PEER_PORT, .type = UROCE_QP_UD};
	struct uroce_cm_id *asking;
	struct uroce_qp_attr attr;

	MUST(uroce_addr_parse(backend.options->peer, &path.peer));
	MUST(uroce_cm_connect(uroce_device_cm(backend.device), &path, &params, record_sidr, NULL,
			      &asking));
	while (sidr.id == NULL)
		wait_a_little();
	uroce_cm_qp_attr(asking, &attr);
	uroce_cm_destroy(asking);
	destination->qpn = attr.peer_qpn;
	destination->qkey = attr.qkey;
	return sidr.word;
}
