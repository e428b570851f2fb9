/* SPDX-License-Identifier: BSD-3-Clause */
/* The QPs of one end on one engine: how they come and go, and get polled. */
#include <errno.h>

#include "endpoint.h"
#include "uroce_limits.h"

/* A step moves one burst, so polling all of thousands of flows in each would be quadratic. */
#define SHARES_IN_A_STEP 256

static int create_qp(struct connection *connection)
{
	struct share *share = connection->share;
	struct uroce_qp_init init = {
		.type = share->plan.type,
		.max_send_sge = 1,
		.max_recv_sge = share->plan.type == UROCE_QP_UD ? 2 : 1,
		.context = connection,
	};
	int error = 0;

	share->end->role->size_queues(&share->plan, &init);
	if (share->cq == NULL) {
		uint64_t depth = (uint64_t)share->qp_count * (init.max_send_wr + init.max_recv_wr);

		/* Each step empties it, so only a flush of all those QPs at once needs more. */
		error = uroce_cq_create(share->lane->engine,
					RTE_MIN(depth + 1, (uint64_t)MAX_CQ_DEPTH), &share->cq);
	}
	init.send_cq = init.recv_cq = share->cq;
	if (error == 0)
		error = uroce_qp_create(share->end->buffer.pd, &init, &connection->qp);
	if (error == 0)
		connection->qpn = uroce_qp_number(connection->qp);
	return error;
}

static int connect_qp(struct connection *connection)
{
	const struct end *end = connection->share->end;
	const struct uroce_qp_attr *attr = &connection->attr;
	struct uroce_ah_attr path = {attr->peer, attr->source, attr->flow_label,
				     attr->traffic_class, attr->hop_limit};
	int error = uroce_qp_connect(connection->qp, attr);

	connection->peer_qpn = attr->peer_qpn;
	if (error != 0 || end->plan.type != UROCE_QP_UD)
		return error;
	return uroce_ah_create(end->host->device, end->buffer.pd, &path, &connection->ah);
}

static void set_up(struct uroce_work *work)
{
	struct connection *connection = container_of(work, struct connection, work);
	const struct end *end = connection->share->end;
	int error = connection->qp == NULL ? create_qp(connection) : 0;

	if (error == 0 && connection->connect)
		error = connect_qp(connection);
	if (error == 0 && connection->connect && end->role->connected != NULL)
		error = end->role->connected(connection);
	connection->error = error;
	uroce_engine_post(main_engine(end->host), &connection->answer);
}

static void take_answer(struct uroce_work *work)
{
	struct connection *connection = container_of(work, struct connection, answer);

	if (!connection->share->end->dying)
		connection->then(connection);
}

void connection_set_up(struct connection *connection, bool connect,
		       void (*then)(struct connection *connection))
{
	connection->connect = connect;
	connection->then = then;
	uroce_engine_post(connection->share->lane->engine, &connection->work);
}

static void destroy(struct uroce_work *work)
{
	struct share *share = container_of(work, struct share, destroy);
	struct connection *connection;

	SHARE_FOREACH_CONNECTION (connection, share) {
		if (connection->qp != NULL)
			uroce_qp_destroy(connection->qp);
		if (connection->ah != NULL)
			uroce_ah_destroy(connection->ah);
	}
	share_set_list(share, NULL);
	if (share->cq != NULL)
		uroce_cq_destroy(share->cq);
	uroce_engine_post(main_engine(share->end->host), &share->destroyed);
}

static void take_destroyed(struct uroce_work *work)
{
	end_release(container_of(work, struct share, destroyed)->end);
}

void share_init(struct share *share, struct end *end, unsigned int first, struct lane *lane)
{
	struct connection *connection;

	*share = (struct share){
		.end = end,
		.lane = lane,
		.plan = end->plan,
		.stride = plan_stride(&end->plan),
		.bytes = end->buffer.bytes,
		.key = end->buffer.key,
		.first = first,
		.destroy.run = destroy,
		.destroyed.run = take_destroyed,
	};
	SHARE_FOREACH_CONNECTION (connection, share) {
		connection->share = share;
		connection->index = connection - end->connections;
		connection->posted = connection->checked =
			plan_cursor(&end->plan, connection->index);
		connection->work.run = set_up;
		connection->answer.run = take_answer;
		share->qp_count++;
	}
}

void share_set_list(struct share *share, struct share_list *list)
{
	if (share->list != NULL)
		TAILQ_REMOVE(share->list, share, link);
	share->list = list;
	if (list != NULL)
		TAILQ_INSERT_TAIL(list, share, link);
}

/* Shares get work in the order in which they sent, so the next step begins after the last that had.
 */
static bool poll_running(struct share_list *running)
{
	struct share *next = TAILQ_FIRST(running);
	struct share *resume = next;
	bool worked = false;

	for (unsigned int polls = 0; next != NULL && (polls < SHARES_IN_A_STEP || !worked);
	     polls++) {
		struct share *share = next;
		bool had_work;

		next = TAILQ_NEXT(share, link);
		had_work = share->end->role->poll(share);
		if (had_work || share->list == NULL)
			resume = next;
		worked |= had_work;
	}
	while (next != NULL && TAILQ_FIRST(running) != resume)
		share_set_list(TAILQ_FIRST(running), running);
	return worked;
}

bool lane_poll(void *argument)
{
	struct lane *lane = argument;
	struct share *share;
	bool worked = false;

	while ((share = TAILQ_FIRST(&lane->woken)) != NULL)
		worked |= share->end->role->poll(share);
	return poll_running(&lane->running) || worked;
}
