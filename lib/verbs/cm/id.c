/* SPDX-License-Identifier: BSD-3-Clause */
/* Creating and destroying an rdma_cm id. */
#include <sched.h>
#include <stdlib.h>

#include "base/host.h"
#include "uroce_times.h"
#include "verbs/cm/cma.h"

struct cma_id *cma_id_alloc(struct verbs_device *dev, struct rdma_event_channel *channel,
			    void *context, enum rdma_port_space space, enum ibv_qp_type type)
{
	struct cma_id *id = device_calloc(dev, sizeof(*id));

	if (id == NULL)
		return NULL;
	id->dev = dev;
	id->public.channel = channel;
	id->public.context = context;
	id->public.ps = space;
	id->public.qp_type = type;
	id->ack_timeout = RDMA_CM_ACK_TIMEOUT;
	TAILQ_INIT(&id->events);
	TAILQ_INIT(&id->requests);
	cma_channel_get(cma_channel_of(channel));
	return id;
}

static int check_service(enum rdma_port_space space, enum ibv_qp_type type)
{
	if (space != RDMA_PS_TCP && space != RDMA_PS_UDP && space != RDMA_PS_IB &&
	    space != RDMA_PS_IPOIB)
		return -EINVAL;
	if (!qp_type_is_valid(type))
		return -EOPNOTSUPP;
	return 0;
}

int cma_id_create(struct rdma_event_channel *channel, void *context, enum rdma_port_space space,
		  enum ibv_qp_type type, struct rdma_cm_id **result)
{
	bool is_synchronous = channel == NULL;
	int error = check_service(space, type);
	struct cma_id *id;

	if (error != 0)
		return error;
	if (is_synchronous) {
		channel = rdma_create_event_channel();
		if (channel == NULL)
			return -errno;
	}
	id = cma_id_alloc(cma_channel_of(channel)->queues[0].dev, channel, context, space, type);
	/* A private channel lives on the id's reference alone. */
	if (is_synchronous)
		cma_channel_put(cma_channel_of(channel));
	if (id == NULL)
		return -ENOMEM;
	id->is_synchronous = is_synchronous;
	*result = &id->public;
	return 0;
}

int rdma_create_id(struct rdma_event_channel *channel, struct rdma_cm_id **id, void *context,
		   enum rdma_port_space ps)
{
	enum ibv_qp_type type = ps == RDMA_PS_UDP || ps == RDMA_PS_IPOIB ? IBV_QPT_UD : IBV_QPT_RC;

	return fail_with_minus_one(cma_id_create(channel, context, ps, type, id));
}

static bool is_active(const struct cma_id *id)
{
	return id->state != CMA_IDLE && id->generation == id->dev->generation;
}

int cma_enter(struct cma_id *id)
{
	int error = cma_device_open(id->dev);

	if (error == 0)
		error = device_start_and_enter(id->dev);
	if (error != 0)
		return error;
	if (id->state != CMA_IDLE && !is_active(id)) {
		device_leave(id->dev);
		return -EBADF;
	}
	return 0;
}

void cma_id_activate(struct cma_id *id, enum cma_state state)
{
	id->state = state;
	id->generation = id->dev->generation;
	id->number = 0; /* it may have one from another device */
	LIST_INSERT_HEAD(&id->dev->cma.active_ids, id, active_link);
}

void cma_id_close(struct cma_id *id)
{
	cma_port_unbind(id);
	if (id->core != NULL)
		uroce_cm_destroy(id->core);
	id->core = NULL;
	id->state = CMA_CLOSED;
}

/* Leaves the id idle, and appends its events to `events`. Returns whether it had a port. */
static bool leave_device(struct cma_id *id, struct cma_events *events)
{
	bool had_port = id->port != NULL;

	cma_port_unbind(id);
	if (id->state != CMA_IDLE)
		LIST_REMOVE(id, active_link);
	id->state = CMA_IDLE;
	while (!TAILQ_EMPTY(&id->events)) {
		struct cma_event *event = TAILQ_FIRST(&id->events);

		cma_dequeue_event(event);
		TAILQ_INSERT_TAIL(events, event, id_link);
	}
	return had_port;
}

static int enter_device(struct cma_id *id, struct cma_events *events, bool was_bound, bool had_port)
{
	int error = cma_enter(id);

	while (!TAILQ_EMPTY(events)) {
		struct cma_event *event = TAILQ_FIRST(events);

		TAILQ_REMOVE(events, event, id_link);
		if (error == 0)
			cma_requeue_event(event);
		else
			free(event);
	}
	if (error != 0)
		return error;
	id->generation = id->dev->generation;
	if (had_port)
		error = cma_port_bind(id);
	if (error == 0 && was_bound)
		cma_id_activate(id, CMA_BOUND);
	device_leave(id->dev);
	return error;
}

int cma_id_move(struct cma_id *id, struct verbs_device *dev)
{
	struct cma_events events = TAILQ_HEAD_INITIALIZER(events);
	bool was_bound = id->state != CMA_IDLE;
	bool had_port = false;

	if (dev == id->dev)
		return 0;
	if (was_bound || id->has_local_events) {
		int error = cma_enter(id);

		if (error != 0)
			return error;
		had_port = leave_device(id, &events);
		device_leave(id->dev);
	}
	id->dev = dev;
	return enter_device(id, &events, was_bound, had_port);
}

static void free_id(struct cma_id *id)
{
	cma_free_memberships(id);
	cma_channel_put(cma_channel_of(id->public.channel));
	rdma_freeaddrinfo(id->addrinfo);
	free(id->request_qp);
	free(id);
}

static void drop_events(struct cma_id *id)
{
	struct cma_event *next;

	for (struct cma_event *event = TAILQ_FIRST(&id->events); event != NULL; event = next) {
		next = TAILQ_NEXT(event, id_link);
		cma_dequeue_event(event);
		free(event);
	}
}

/*
 * Drops the id's events, but leaves an event to a reader that already has its token. On Linux, a
 * read that has returned has its event. Here the reader would find none and block, although poll
 * had called the channel readable, and rping would hang.
 */
static void let_readers_finish(struct cma_id *id)
{
	struct event_queue *queue = cma_queue_of(id);
	uint64_t deadline = host_monotonic_ns() + RDMA_CM_READER_TIMEOUT_NS;

	while (!TAILQ_EMPTY(&id->events) && host_monotonic_ns() < deadline) {
		struct cma_event *event = TAILQ_FIRST(&id->events);

		if (event_queue_try_remove(queue, &event->queued)) {
			TAILQ_REMOVE(&id->events, event, id_link);
			free(event);
		} else {
			device_leave(id->dev);
			sched_yield();
			device_enter(id->dev);
		}
	}
}

static void deactivate(struct cma_id *id)
{
	cma_id_close(id);
	drop_events(id);
	LIST_REMOVE(id, active_link);
}

static void drop_requests(struct cma_id *listener)
{
	struct cma_id *next;

	for (struct cma_id *id = TAILQ_FIRST(&listener->requests); id != NULL; id = next) {
		next = TAILQ_NEXT(id, request_link);
		deactivate(id);
		free_id(id);
	}
}

/* This must not touch `id->qp`: programs destroy the QP themselves and leave that pointer stale. */
static void destroy_id(struct cma_id *id)
{
	struct verbs_device *dev = id->dev;
	bool is_acked = true;

	cma_ack_kept_event(id);
	if (is_active(id)) {
		device_enter(dev);
		cma_id_close(id);
		let_readers_finish(id);
		drop_requests(id);
		deactivate(id);
		device_leave(dev);
		is_acked = strict_wait_for_acks(dev, &id->unacked, "rdma_cm id");
	} else if (id->has_local_events && id->generation == dev->generation) {
		device_enter(dev);
		drop_events(id);
		device_leave(dev);
		is_acked = strict_wait_for_acks(dev, &id->unacked, "rdma_cm id");
	}
	if (is_acked)
		free_id(id);
}

void cma_destroy_hidden_ids(struct cma_id *listener)
{
	while (listener->next_hidden != NULL) {
		struct cma_id *hidden = listener->next_hidden;

		listener->next_hidden = hidden->next_hidden;
		destroy_id(hidden);
	}
}

int rdma_destroy_id(struct rdma_cm_id *public)
{
	cma_destroy_hidden_ids(cma_id_of(public));
	destroy_id(cma_id_of(public));
	return 0;
}
