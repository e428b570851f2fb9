/* SPDX-License-Identifier: BSD-3-Clause */
/* The target's side of the connection manager: admits, accepts and ends peers' flows. */
#include "target.h"

#include <errno.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>

#include <rte_byteorder.h>

#include "base/addr.h"
#include "quota.h"
#include "table.h"

#define REFUSE(reason, ...) (snprintf(reason, FLOW_ERROR_LENGTH, __VA_ARGS__), NULL)

static int compare_ids(const void *a, const void *b)
{
	uint64_t left = *(const uint64_t *)a;
	uint64_t right = *(const uint64_t *)b;

	if (left == right)
		return 0;
	return left < right ? -1 : 1;
}

struct target *target_find(const struct peer *peer, uint64_t flow_id)
{
	struct target **found = peer != NULL ? tfind(&flow_id, &peer->targets, compare_ids) : NULL;

	return found != NULL ? *found : NULL;
}

/* The quota is free at once, since each engine destroys these QPs before it creates new ones. */
static void destroy_target(void *node)
{
	struct target *target = node;

	answer_fini(target);
	quota_release(&target->endpoint.plan, target->is_established);
	endpoint_destroy(&target->endpoint);
}

static struct target *target_of(const struct connection *connection)
{
	return container_of(connection->worker->endpoint, struct target, endpoint);
}

static void drop_connection(struct connection *connection)
{
	struct target *target = target_of(connection);

	connection_drop_id(connection);
	if (target->endpoint.id_count != 0)
		return;
	tdelete(target, &target->peer->targets, compare_ids);
	peer_free_if_unused(target->peer);
	destroy_target(target);
}

static void reject(struct uroce_cm_id *id, const char *reason)
{
	uroce_cm_reject(id, reason, strnlen(reason, UROCE_CM_REJECT_DATA));
}

static void accept_connection(struct connection *connection)
{
	rte_be32_t key = rte_cpu_to_be_32(connection->worker->key);
	struct uroce_cm_params params = {
		.qpn = connection->qpn,
		.rnr_retry = connection->attr.rnr_retry,
		.data = &key,
		.data_length = sizeof(key),
	};

	if (connection->id == NULL)
		return;
	if (connection->error != 0) {
		reject(connection->id, connection->error == -ENOSPC
					       ? "it has too many QPs on one lcore"
					       : strerror(-connection->error));
		drop_connection(connection);
		return;
	}
	params.responder_resources = RTE_MIN(connection->attr.max_dest_rd_atomic, UINT8_MAX);
	uroce_cm_accept(connection->id, &params);
}

static void connect_qp(struct connection *connection)
{
	connection_load_attr(connection);
	connection_set_up(connection, true, accept_connection);
}

static void connect_waiting(struct endpoint *endpoint)
{
	for (uint32_t i = 0; i < endpoint->plan.qps; i++)
		if (endpoint->connections[i].id != NULL)
			connect_qp(&endpoint->connections[i]);
}

static void free_target(struct endpoint *endpoint)
{
	free(container_of(endpoint, struct target, endpoint));
}

static unsigned int access_for(const struct plan *plan)
{
	if (plan->op == FLOW_READ)
		return UROCE_ACCESS_REMOTE_READ;
	if (plan->op == FLOW_WRITE)
		return UROCE_ACCESS_LOCAL_WRITE | UROCE_ACCESS_REMOTE_WRITE;
	if (plan_is_atomic(plan))
		return UROCE_ACCESS_LOCAL_WRITE | UROCE_ACCESS_REMOTE_ATOMIC;
	return UROCE_ACCESS_LOCAL_WRITE;
}

static void *refuse_for_memory(struct flow_device *dev, char *reason)
{
	return REFUSE(reason, "%s",
		      endpoint_strerror(uroce_device_count_error(dev->device, -ENOMEM)));
}

static struct target *create_target(struct flow_device *dev, struct peer *peer,
				    const struct offer *offer, char *reason)
{
	static const struct endpoint_ops ops = {
		.worker_size = sizeof(struct receiver),
		.prepared = connect_waiting,
		.free = free_target,
		.size_queues = receiver_size_queues,
		.connected = receiver_connected,
		.poll = receiver_poll,
	};
	const struct plan *plan = &offer->plan;
	int engine = offer->lcore == FLOW_ANY_LCORE ? (int)offer->engine
						    : engine_on_lcore(dev->device, offer->lcore);
	struct uroce_device_info info;
	struct target *target;
	int error;

	if (engine < 0)
		return REFUSE(reason, "it has no lcore %d", offer->lcore);
	uroce_device_query(dev->device, &info);
	if (plan->odp && info.no_paging != NULL)
		return REFUSE(reason, "%s", info.no_paging);
	if (!quota_allows(plan, reason) || quota_is_busy(uroce_engine_now(main_engine(dev)))) {
		uroce_device_count_limit_refusal(dev->device);
		return NULL;
	}
	target = malloc(sizeof(*target));
	if (target == NULL)
		return refuse_for_memory(dev, reason);
	*target = (struct target){offer->flow_id, peer,
				  .endpoint = {.ops = &ops, .dev = dev, .plan = *plan}};
	if (tsearch(target, &peer->targets, compare_ids) != NULL)
		error = endpoint_create(&target->endpoint, engine, access_for(plan));
	else
		error = uroce_device_count_error(dev->device, -ENOMEM);
	if (error != 0) {
		tdelete(target, &peer->targets, compare_ids);
		free(target);
		return REFUSE(reason, "%s", endpoint_strerror(error));
	}
	answer_init(target);
	quota_reserve(plan);
	return target;
}

/*
 * Whether the offer is of a reverse flow that a flow of this device has asked for. Any of our peers
 * can work its id out, so the sender and what it asks for must be right too.
 */
static bool is_awaited(const struct flow_device *dev, const struct uroce_addr *sender,
		       const struct offer *offer)
{
	const struct flow *flow;
	const struct plan *plan;

	if (!(offer->flow_id & FLOW_REVERSE_BIT) || offer->plan.both)
		return false;
	flow = table_find(offer_forward_id(flow_table.process, offer->flow_id));
	if (flow == NULL || !flow->params.both || flow->endpoint.dev != dev ||
	    !uroce_addr_equal(&flow->params.to, sender))
		return false;
	plan = &flow->endpoint.plan;
	return offer->plan.op == plan->op && offer->plan.qps == plan->qps &&
	       offer->plan.depth == plan->depth && offer->plan.buffer == plan->buffer;
}

/* If the device does not listen to `addr`, `reason` says so. */
static bool listens_to(const struct flow_device *dev, const struct uroce_addr *addr, char *reason)
{
	if (!dev->listen.enabled)
		snprintf(reason, FLOW_ERROR_LENGTH, FLOW_NOT_LISTENING);
	else if (!uroce_addr_is_none(&dev->listen.from.addr) &&
		 !uroce_prefix_contains(&dev->listen.from, addr))
		snprintf(reason, FLOW_ERROR_LENGTH, "its --listen prefix leaves out %s",
			 ADDR_TEXT(addr));
	else
		return true;
	return false;
}

/* Finds or creates the connection that a request is for. NULL: refuse it, with `reason`. */
static struct connection *admit_request(struct flow_device *dev, const struct uroce_cm_event *event,
					char *reason)
{
	struct uroce_qp_attr attr;
	struct target *target;
	struct offer offer;
	struct peer *peer;
	bool is_valid = offer_read(&offer, event->data);

	uroce_cm_qp_attr(event->id, &attr);
	if (!(is_valid && is_awaited(dev, &attr.peer, &offer)) &&
	    !listens_to(dev, &attr.peer, reason))
		return NULL;
	if (!is_valid)
		return REFUSE(reason,
			      "this is no flow that it knows. Run one version at both ends");
	peer = peer_get(dev, &attr.peer, offer.process, destroy_target);
	if (peer == NULL)
		return refuse_for_memory(dev, reason);
	target = target_find(peer, offer.flow_id) ?: create_target(dev, peer, &offer, reason);
	if (target == NULL) {
		peers_probe(dev, peer);
		peer_free_if_unused(peer);
		return NULL;
	}
	if (offer.qp_index >= target->endpoint.plan.qps ||
	    target->endpoint.connections[offer.qp_index].was_requested)
		return REFUSE(reason, "it has had this connection of the flow before");
	return &target->endpoint.connections[offer.qp_index];
}

static void on_established(struct target *target)
{
	if (!target->is_established)
		quota_set_established();
	target->is_established = true;
	peer_set_connected(target->peer);
}

/* Without a reason, the request is ignored, so that the peer retries it. */
static void refuse_request(struct uroce_cm_id *id, const char *reason)
{
	if (reason[0] == '\0') {
		uroce_cm_ignore(id);
		return;
	}
	reject(id, reason);
	uroce_cm_destroy(id);
}

static void on_cm_event(const struct uroce_cm_event *event)
{
	char reason[FLOW_ERROR_LENGTH] = "";
	struct connection *connection;

	if (event->type != UROCE_CM_REQUEST) {
		if (event->type == UROCE_CM_ESTABLISHED)
			on_established(target_of(event->context));
		else
			drop_connection(event->context);
		return;
	}
	connection = admit_request(event->context, event, reason);
	if (connection == NULL) {
		refuse_request(event->id, reason);
		return;
	}
	connection->was_requested = true;
	connection_set_id(connection, event->id);
	if (connection->worker->endpoint->prepared)
		connect_qp(connection);
}

int targets_listen(struct flow_device *dev)
{
	struct uroce_cm *cm = uroce_device_cm(dev->device);
	int error = 0;

	if (dev->query_listener == NULL)
		error = uroce_cm_listen_ud(cm, FLOW_CM_PORT, answer_query, dev,
					   &dev->query_listener);
	if (error == 0 && dev->listener == NULL)
		error = uroce_cm_listen(cm, FLOW_CM_PORT, on_cm_event, dev, &dev->listener);
	return error;
}

void targets_close(struct flow_device *dev)
{
	if (dev->listener != NULL)
		uroce_cm_unlisten(dev->listener);
	if (dev->query_listener != NULL)
		uroce_cm_unlisten(dev->query_listener);
	dev->listener = NULL;
	dev->query_listener = NULL;
	peers_destroy(dev);
}

void targets_evict(struct flow_device *dev, uint64_t process, uint64_t flow_id)
{
	struct peer *peer;

	TAILQ_FOREACH (peer, &dev->connected_peers, link) {
		struct target *target =
			peer->process == process ? target_find(peer, flow_id) : NULL;

		if (target == NULL)
			continue;
		buffer_evict(&target->endpoint.buffer);
		if (target->reverse != NULL)
			buffer_evict(&target->reverse->endpoint.buffer);
	}
}
