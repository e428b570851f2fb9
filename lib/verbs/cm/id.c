/* SPDX-License-Identifier: BSD-3-Clause */
/* An id's life. */
#include <sched.h>
#include <stdlib.h>

#include "base/host.h"
#include "verbs/cm/cma.h"
#include "uroce_times.h"

/* A reader that was cancelled never comes for its event. */
#define LONGEST_READ_NS NS_PER_SECOND

static LIST_HEAD(, cma_id) started;

struct cma_id *cma_id_new(struct rdma_event_channel *channel, void *context,
			  enum rdma_port_space space, enum ibv_qp_type type)
{
	struct cma_id *id = runtime_alloc(sizeof(*id));

	if (id == NULL)
		return NULL;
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
	return type == IBV_QPT_RC || type == IBV_QPT_UC || type == IBV_QPT_UD ? 0 : -EOPNOTSUPP;
}

int cma_id_open(struct rdma_event_channel *channel, void *context, enum rdma_port_space space,
		enum ibv_qp_type type, struct rdma_cm_id **result)
{
	struct rdma_event_channel *own = NULL;
	int error = check_service(space, type);
	struct cma_id *id;

	if (error != 0)
		return error;
	if (channel == NULL && (own = rdma_create_event_channel()) == NULL)
		return -errno;
	id = cma_id_new(channel ?: own, context, space, type);
	if (own != NULL)
		cma_channel_put(cma_channel_of(own));
	if (id == NULL)
		return -ENOMEM;
	id->is_synchronous = own != NULL;
	*result = &id->public;
	return 0;
}

int rdma_create_id(struct rdma_event_channel *channel, struct rdma_cm_id **id, void *context,
		   enum rdma_port_space ps)
{
	bool is_datagram = ps == RDMA_PS_UDP || ps == RDMA_PS_IPOIB;

	return fail_with_minus_one(
		cma_id_open(channel, context, ps, is_datagram ? IBV_QPT_UD : IBV_QPT_RC, id));
}

static bool is_started_here(const struct cma_id *id)
{
	return id->state != CMA_IDLE && id->generation == runtime.generation;
}

int cma_enter(struct cma_id *id)
{
	int error = cma_device_open() ?: runtime_enter();

	if (error == 0 && id->state != CMA_IDLE && !is_started_here(id))
		return cma_leave(-EBADF);
	return error;
}

int cma_leave(int error)
{
	runtime_leave();
	return error;
}

void cma_id_start(struct cma_id *id, enum cma_state state)
{
	id->state = state;
	id->generation = runtime.generation;
	LIST_INSERT_HEAD(&started, id, started);
}

void cma_id_give_device(struct cma_id *id)
{
	id->public.verbs = cma_device.context;
	id->public.port_num = PORT_NUMBER;
	id->public.pd = id->public.pd ?: cma_device.pd;
}

static void free_id(struct cma_id *id)
{
	cma_free_memberships(id);
	cma_channel_put(cma_channel_of(id->public.channel));
	rdma_freeaddrinfo(id->addrinfo);
	free(id->request_qp);
	free(id);
}

/* The peer is told, and no further event comes. */
static void shut(struct cma_id *id)
{
	cma_port_unbind(id);
	if (id->wire != NULL)
		uroce_cm_destroy(id->wire);
	id->wire = NULL;
	id->state = CMA_CLOSED;
}

static void drop_events(struct cma_id *id)
{
	for (struct cma_event *event = TAILQ_FIRST(&id->events), *next; event != NULL;
	     event = next) {
		next = TAILQ_NEXT(event, of_id);
		cma_unpost(event);
		free(event);
	}
}

/*
 * On Linux, a read that has returned has its event. Here it has only a token so far, and without
 * the event its thread would block, although poll had called the channel readable. rping hangs of
 * that.
 */
static void let_readers_finish(struct cma_id *id)
{
	struct event_queue *queue = &cma_channel_of(id->public.channel)->queue;
	uint64_t deadline = host_monotonic_ns() + LONGEST_READ_NS;
	struct cma_event *event;

	while ((event = TAILQ_FIRST(&id->events)) != NULL && host_monotonic_ns() < deadline) {
		if (event_queue_try_remove(queue, &event->queued)) {
			TAILQ_REMOVE(&id->events, event, of_id);
			free(event);
		} else {
			runtime_leave();
			sched_yield();
			runtime_hold();
		}
	}
}

static void retire(struct cma_id *id)
{
	shut(id);
	drop_events(id);
	LIST_REMOVE(id, started);
}

static void drop_requests(struct cma_id *listener)
{
	for (struct cma_id *id = TAILQ_FIRST(&listener->requests), *next; id != NULL; id = next) {
		next = TAILQ_NEXT(id, request);
		retire(id);
		free_id(id);
	}
}

/* `id->qp` is not touched: programs leave it stale. */
int rdma_destroy_id(struct rdma_cm_id *public)
{
	struct cma_id *id = cma_id_of(public);

	cma_ack_kept_event(id);
	if (is_started_here(id)) {
		runtime_hold();
		shut(id);
		let_readers_finish(id);
		drop_requests(id);
		retire(id);
		runtime_leave();
		acks_await(&id->acks);
	} else if (id->has_local_events && id->generation == runtime.generation) {
		runtime_hold();
		drop_events(id);
		runtime_leave();
		acks_await(&id->acks);
	}
	free_id(id);
	return 0;
}

void cma_shut_ids_of(const struct cma_channel *channel)
{
	struct cma_id *id;

	LIST_FOREACH (id, &started, started)
		if (id->public.channel == &channel->public)
			shut(id);
}

/* Disconnections leave at a pace, and only they tell a peer on another host that we are gone. */
static void await_goodbyes(void)
{
	const struct uroce_cm *cm = uroce_device_cm(runtime.device);
	uint64_t deadline = uroce_engine_now(runtime.engine) +
			    RTE_MIN(uroce_cm_id_count(cm) * RDMA_CM_DISCONNECT_WAIT_NS,
				    RDMA_CM_MAX_DISCONNECT_WAIT_NS);

	while (uroce_cm_id_count(cm) != 0 && uroce_engine_now(runtime.engine) < deadline)
		if (!uroce_engine_step(runtime.engine))
			sched_yield();
}

void connections_leave(void)
{
	struct cma_id *id;

	LIST_FOREACH (id, &started, started)
		shut(id);
	if (!site_get()->is_local)
		await_goodbyes();
}

void connections_atfork_child(void)
{
	LIST_INIT(&started);
	cma_ports_atfork_child();
	cma_device_atfork_child();
}
