/* SPDX-License-Identifier: BSD-3-Clause */
#include "target.h"

#include <errno.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>

#include <rte_byteorder.h>

#include "base/addr.h"
#include "offer.h"
#include "peer.h"
#include "quota.h"
#include "traffic.h"

#define REFUSE(words, ...) (snprintf(words, FLOW_ERROR_LENGTH, __VA_ARGS__), NULL)

struct target {
	uint64_t flow_id; /* first, so that an id serves as a key */
	struct peer *peer;
	struct end end;
	bool is_established; /* one of its connections has been */
};

static int compare_ids(const void *a, const void *b)
{
	return (*(const uint64_t *)a > *(const uint64_t *)b) -
	       (*(const uint64_t *)a < *(const uint64_t *)b);
}

/* Its share of the limits is free at once, since the engines let go of it before any new QP. */
static void retire(void *node)
{
	struct target *target = node;

	quota_give_back(&target->end.plan, target->is_established);
	end_destroy(&target->end);
}

static struct target *target_of(const struct connection *connection)
{
	return container_of(connection->share->end, struct target, end);
}

static void drop_connection(struct connection *connection)
{
	struct target *target = target_of(connection);

	connection_drop_id(connection);
	if (target->end.id_count != 0)
		return;
	tdelete(target, &target->peer->targets, compare_ids);
	peer_free_if_unused(target->peer);
	retire(target);
}

static void reject(struct uroce_cm_id *id, const char *words)
{
	uroce_cm_reject(id, words, strnlen(words, UROCE_CM_REJECT_DATA));
}

static void accept_connection(struct connection *connection)
{
	rte_be32_t key = rte_cpu_to_be_32(connection->share->key);

	if (connection->id == NULL)
		return;
	if (connection->error != 0) {
		reject(connection->id, connection->error == -ENOSPC
					       ? "it has too many QPs on one lcore"
					       : strerror(-connection->error));
		drop_connection(connection);
		return;
	}
	uroce_cm_accept(connection->id, &(struct uroce_cm_params){
						.qpn = connection->qpn,
						.responder_resources = RTE_MIN(
							connection->attr.max_dest_rd_atomic, 255),
						.rnr_retry = connection->attr.rnr_retry,
						.data = &key,
						.data_length = sizeof(key),
					});
}

static void connect_qp(struct connection *connection)
{
	connection_take_attr(connection);
	connection_set_up(connection, true, accept_connection);
}

static void connect_waiting(struct end *end)
{
	for (uint32_t i = 0; i < end->plan.qps; i++)
		if (end->connections[i].id != NULL)
			connect_qp(&end->connections[i]);
}

static void free_target(struct end *end)
{
	free(container_of(end, struct target, end));
}

static unsigned int access_for(const struct plan *plan)
{
	if (plan->op == FLOW_READ)
		return UROCE_ACCESS_REMOTE_READ;
	return UROCE_ACCESS_LOCAL_WRITE | (plan->op == FLOW_WRITE ? UROCE_ACCESS_REMOTE_WRITE : 0) |
	       (plan_is_atomic(plan) ? UROCE_ACCESS_REMOTE_ATOMIC : 0);
}

static void *refuse_for_memory(struct host *host, char *words)
{
	return REFUSE(words, "%s", end_explain(uroce_device_count_error(host->device, -ENOMEM)));
}

static struct target *create_target(struct host *host, struct peer *peer, const struct offer *offer,
				    char *words)
{
	static const struct end_role role = {
		.share_size = sizeof(struct share),
		.prepared = connect_waiting,
		.free = free_target,
		.size_queues = receiver_size_queues,
		.connected = receiver_connected,
		.poll = receiver_poll,
	};
	const struct plan *plan = &offer->plan;
	int engine = offer->lcore == FLOW_ANY_LCORE ? (int)offer->engine
						    : engine_on_lcore(host->device, offer->lcore);
	struct uroce_device_info info;
	struct target *target;
	int error;

	if (engine < 0)
		return REFUSE(words, "it has no lcore %d", offer->lcore);
	uroce_device_query(host->device, &info);
	if (plan->odp && info.no_paging != NULL)
		return REFUSE(words, "%s", info.no_paging);
	if (!quota_allows(plan, words) || quota_is_crowded(uroce_engine_now(main_engine(host)))) {
		uroce_device_count_limit_refusal(host->device);
		return NULL;
	}
	target = malloc(sizeof(*target));
	if (target == NULL)
		return refuse_for_memory(host, words);
	*target = (struct target){offer->flow_id, peer,
				  .end = {.role = &role, .host = host, .plan = *plan}};
	error = tsearch(target, &peer->targets, compare_ids) != NULL
			? end_create(&target->end, engine, access_for(plan))
			: uroce_device_count_error(host->device, -ENOMEM);
	if (error != 0) {
		tdelete(target, &peer->targets, compare_ids);
		free(target);
		return REFUSE(words, "%s", end_explain(error));
	}
	quota_take(plan);
	return target;
}

static struct connection *admit(struct host *host, const struct uroce_cm_event *event, char *words)
{
	struct uroce_qp_attr attr;
	struct target *target;
	struct target **found;
	struct offer offer;
	struct peer *peer;

	uroce_cm_qp_attr(event->id, &attr);
	if (!uroce_addr_is_none(&host->listen.from.addr) &&
	    !uroce_prefix_contains(&host->listen.from, &attr.peer))
		return REFUSE(words, "its --listen prefix leaves out %s", ADDR_TEXT(&attr.peer));
	if (!offer_read(&offer, event->data))
		return REFUSE(words, "this is no flow that it knows. Run one version at both ends");
	peer = peer_get(host, &attr.peer, offer.process, retire);
	if (peer == NULL)
		return refuse_for_memory(host, words);
	found = tfind(&offer.flow_id, &peer->targets, compare_ids);
	target = found != NULL ? *found : create_target(host, peer, &offer, words);
	if (target == NULL) {
		peers_probe(host, peer);
		peer_free_if_unused(peer);
		return NULL;
	}
	if (offer.qp_index >= target->end.plan.qps ||
	    target->end.connections[offer.qp_index].claimed)
		return REFUSE(words, "it has had this connection of the flow before");
	return &target->end.connections[offer.qp_index];
}

static void note_established(struct target *target)
{
	if (!target->is_established)
		quota_note_established();
	target->is_established = true;
	peer_note_connected(target->peer);
}

/* Without words, the peer is left to ask again. */
static void turn_away(struct uroce_cm_id *id, const char *words)
{
	if (words[0] == '\0') {
		uroce_cm_ignore(id);
		return;
	}
	reject(id, words);
	uroce_cm_destroy(id);
}

static void take_event(const struct uroce_cm_event *event)
{
	char words[FLOW_ERROR_LENGTH] = "";
	struct connection *connection;

	if (event->type != UROCE_CM_REQUEST) {
		if (event->type == UROCE_CM_ESTABLISHED)
			note_established(target_of(event->context));
		else
			drop_connection(event->context);
		return;
	}
	connection = admit(event->context, event, words);
	if (connection == NULL) {
		turn_away(event->id, words);
		return;
	}
	connection->claimed = true;
	connection_set_id(connection, event->id);
	if (connection->share->end->prepared)
		connect_qp(connection);
}

int targets_listen(struct host *host)
{
	return uroce_cm_listen(uroce_device_cm(host->device), FLOW_CM_PORT, take_event, host,
			       &host->listener);
}

void targets_close(struct host *host)
{
	if (host->listener != NULL)
		uroce_cm_unlisten(host->listener);
	host->listener = NULL;
	peers_forget(host);
}

void targets_evict(struct host *host, uint64_t process, uint64_t flow_id)
{
	struct peer *peer;

	TAILQ_FOREACH (peer, &host->connected_peers, link) {
		struct target **found = peer->process == process
						? tfind(&flow_id, &peer->targets, compare_ids)
						: NULL;

		if (found != NULL)
			buffer_evict(&(*found)->end.buffer);
	}
}
