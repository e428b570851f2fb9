/* SPDX-License-Identifier: BSD-3-Clause */
/* A worker's life on its engine: setting its QPs up, polling it, and destroying it. */
#include <errno.h>

#include "endpoint.h"
#include "transport/qp/type.h"
#include "uroce_limits.h"

/* A step moves only one burst, so polling thousands of workers in each would be quadratic. */
#define WORKERS_IN_A_STEP 256

static int create_qp(struct connection *connection)
{
	struct worker *worker = connection->worker;
	struct uroce_qp_init init = {
		.type = worker->plan.type,
		.max_send_sge = 1,
		.max_recv_sge = qp_type_info(worker->plan.type)->datagram ? 2 : 1,
		.context = connection,
	};
	int error = 0;

	worker->endpoint->ops->size_queues(&worker->plan, &init);
	if (worker->cq == NULL) {
		uint64_t depth = (uint64_t)worker->qp_count * (init.max_send_wr + init.max_recv_wr);

		/* Each step empties the CQ, so only a flush of all QPs can exceed the cap. */
		error = uroce_cq_create(worker->lane->engine,
					RTE_MIN(depth + 1, (uint64_t)MAX_CQ_DEPTH), &worker->cq);
	}
	init.send_cq = init.recv_cq = worker->cq;
	if (error == 0)
		error = uroce_qp_create(worker->endpoint->buffer.pd, &init, &connection->qp);
	if (error == 0)
		connection->qpn = uroce_qp_number(connection->qp);
	return error;
}

static int connect_qp(struct connection *connection)
{
	const struct endpoint *endpoint = connection->worker->endpoint;
	const struct uroce_qp_attr *attr = &connection->attr;
	struct uroce_ah_attr path = {attr->peer, attr->source, attr->flow_label,
				     attr->traffic_class, attr->hop_limit};
	int error = uroce_qp_connect(connection->qp, attr);

	connection->peer_qpn = attr->peer_qpn;
	if (error != 0 || !qp_type_info(endpoint->plan.type)->datagram)
		return error;
	return uroce_ah_create(endpoint->dev->device, endpoint->buffer.pd, &path, &connection->ah);
}

static void run_set_up(struct uroce_work *work)
{
	struct connection *connection = container_of(work, struct connection, set_up);
	const struct endpoint *endpoint = connection->worker->endpoint;
	int error = connection->qp == NULL ? create_qp(connection) : 0;

	if (error == 0 && connection->connect)
		error = connect_qp(connection);
	if (error == 0 && connection->connect && endpoint->ops->connected != NULL)
		error = endpoint->ops->connected(connection);
	connection->error = error;
	uroce_engine_post(main_engine(endpoint->dev), &connection->set_up_done);
}

static void on_set_up_done(struct uroce_work *work)
{
	struct connection *connection = container_of(work, struct connection, set_up_done);

	if (!connection->worker->endpoint->dying)
		connection->on_set_up(connection);
}

void connection_set_up(struct connection *connection, bool connect,
		       void (*on_set_up)(struct connection *connection))
{
	connection->connect = connect;
	connection->on_set_up = on_set_up;
	uroce_engine_post(connection->worker->lane->engine, &connection->set_up);
}

static void destroy_worker(struct uroce_work *work)
{
	struct worker *worker = container_of(work, struct worker, destroy);
	struct connection *connection;

	WORKER_FOREACH_CONNECTION (connection, worker) {
		if (connection->qp != NULL)
			uroce_qp_destroy(connection->qp);
		if (connection->ah != NULL)
			uroce_ah_destroy(connection->ah);
		connection->qp = NULL; /* a count of arrivals may still come */
	}
	worker_set_list(worker, NULL);
	if (worker->cq != NULL)
		uroce_cq_destroy(worker->cq);
	uroce_engine_post(main_engine(worker->endpoint->dev), &worker->destroyed);
}

static void on_destroyed(struct uroce_work *work)
{
	endpoint_put(container_of(work, struct worker, destroyed)->endpoint);
}

void worker_init(struct worker *worker, struct endpoint *endpoint, unsigned int first,
		 struct lane *lane)
{
	struct connection *connection;

	*worker = (struct worker){
		.endpoint = endpoint,
		.lane = lane,
		.plan = endpoint->plan,
		.stride = plan_stride(&endpoint->plan),
		.bytes = endpoint->buffer.bytes,
		.key = endpoint->buffer.key,
		.first = first,
		.destroy.run = destroy_worker,
		.destroyed.run = on_destroyed,
	};
	WORKER_FOREACH_CONNECTION (connection, worker) {
		connection->worker = worker;
		connection->index = connection - endpoint->connections;
		connection->posted = plan_cursor(&endpoint->plan, connection->index);
		connection->checked = connection->posted;
		connection->set_up.run = run_set_up;
		connection->set_up_done.run = on_set_up_done;
		worker->qp_count++;
	}
}

void worker_set_list(struct worker *worker, struct worker_list *list)
{
	if (worker->list != NULL)
		TAILQ_REMOVE(worker->list, worker, link);
	worker->list = list;
	if (list != NULL)
		TAILQ_INSERT_TAIL(list, worker, link);
}

/*
 * Polls WORKERS_IN_A_STEP workers, and more until one has work. Completions arrive in the order in
 * which workers sent, so the list is then rotated to begin after the last that had work.
 */
static bool poll_running(struct worker_list *running)
{
	struct worker *next = TAILQ_FIRST(running);
	struct worker *resume = next;
	bool worked = false;

	for (unsigned int polls = 0; next != NULL && (polls < WORKERS_IN_A_STEP || !worked);
	     polls++) {
		struct worker *worker = next;
		bool had_work;

		next = TAILQ_NEXT(worker, link);
		had_work = worker->endpoint->ops->poll(worker);
		if (had_work || worker->list == NULL)
			resume = next;
		worked |= had_work;
	}
	while (next != NULL && TAILQ_FIRST(running) != resume)
		worker_set_list(TAILQ_FIRST(running), running);
	return worked;
}

bool lane_poll(void *argument)
{
	struct lane *lane = argument;
	struct worker *worker;
	bool worked = false;

	while ((worker = TAILQ_FIRST(&lane->woken)) != NULL)
		worked |= worker->endpoint->ops->poll(worker);
	return poll_running(&lane->running) || worked;
}
