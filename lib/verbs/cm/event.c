/* SPDX-License-Identifier: BSD-3-Clause */
/* Giving events to the program, and what must be done to its QP first. */
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "verbs/cm/cma.h"
#include "verbs/ibv/newer_abi.h"

static void stop_waiting(void *channel)
{
	cma_channel_put(channel);
}

static int take(struct cma_channel *channel, struct cma_event **result)
{
	struct event *queued;
	struct cma_id *id;
	int error = event_queue_take(&channel->queue, &queued);

	if (error != 0)
		return error;
	*result = container_of(queued, struct cma_event, queued);
	id = cma_id_of((*result)->public.id);
	TAILQ_REMOVE(&id->events, *result, of_id);
	/* A program may destroy a request's id before it acknowledges the request. */
	cma_owe_ack(*result, id->listener ?: id);
	if (id->listener != NULL)
		cma_forget_listener(id);
	return cma_leave(0);
}

/* Returns false if the request is gone. */
static bool take_request(struct rdma_cm_event *event)
{
	if (!cma_id_of(event->listen_id)->is_synchronous || rdma_migrate_id(event->id, NULL) == 0)
		return true;
	rdma_destroy_id(event->id);
	return false;
}

static void take_response(struct rdma_cm_event *event)
{
	struct cma_id *id = cma_id_of(event->id);

	if (id->public.qp == NULL)
		return;
	event->status =
		cma_qp_connect(id, RDMA_MAX_RESP_RES, RDMA_MAX_INIT_DEPTH) ?: cma_establish(id);
	id->has_failed = event->status != 0;
	event->event = id->has_failed ? RDMA_CM_EVENT_CONNECT_ERROR : RDMA_CM_EVENT_ESTABLISHED;
	if (id->has_failed)
		cma_qp_fail(id);
}

static void take_join(struct cma_event *join)
{
	struct rdma_cm_event *event = &join->public;

	if (!join->attaches || event->id->qp == NULL)
		return;
	event->status = -ibv_attach_mcast(event->id->qp, &event->param.ud.ah_attr.grh.dgid, 0);
	if (event->status != 0)
		event->event = RDMA_CM_EVENT_MULTICAST_ERROR;
}

/* Returns whether the program is to see it. */
static bool prepare(struct cma_event *event)
{
	struct cma_id *id = cma_id_of(event->public.id);

	if (id->has_failed && event->public.event <= RDMA_CM_EVENT_TIMEWAIT_EXIT)
		return false;
	if (event->public.event == RDMA_CM_EVENT_CONNECT_REQUEST)
		return take_request(&event->public);
	if (event->public.event == RDMA_CM_EVENT_CONNECT_RESPONSE)
		take_response(&event->public);
	else if (event->public.event == RDMA_CM_EVENT_REJECTED)
		cma_qp_fail(id);
	else if (event->public.event == RDMA_CM_EVENT_MULTICAST_JOIN)
		take_join(event);
	return true;
}

static int take_next(struct cma_channel *channel, struct rdma_cm_event **result)
{
	struct cma_event *event;
	int error;

	while ((error = take(channel, &event)) == 0 && !prepare(event))
		rdma_ack_cm_event(&event->public);
	if (error == 0)
		*result = &event->public;
	return error;
}

int rdma_get_cm_event(struct rdma_event_channel *public, struct rdma_cm_event **event)
{
	struct cma_channel *channel = cma_channel_of(public);
	unsigned int users = channel->users;
	int error;

	if (event == NULL)
		return fail_with_minus_one(-EINVAL);
	while (users != 0 && !atomic_compare_exchange_weak(&channel->users, &users, users + 1))
		continue;
	/* Another thread has just destroyed it. We wait as we would have, had we come first. */
	if (users == 0)
		return pause();
	pthread_cleanup_push(stop_waiting, channel);
	error = take_next(channel, event);
	pthread_cleanup_pop(true);
	return fail_with_minus_one(error);
}

int cma_complete(struct cma_id *id, int error)
{
	if (error != 0 || !id->is_synchronous)
		return fail_with_minus_one(error);
	cma_ack_kept_event(id);
	if (rdma_get_cm_event(id->public.channel, &id->public.event) != 0)
		return -1;
	/* A positive status is the peer's reason to refuse. */
	error = id->public.event->status;
	return fail_with_minus_one(error > 0 ? -ECONNREFUSED : error);
}

const char *rdma_event_str(enum rdma_cm_event_type event)
{
#define NAME(name) [RDMA_CM_EVENT_##name] = "RDMA_CM_EVENT_" #name
	static const char *const names[] = {
		NAME(ADDR_RESOLVED),  NAME(ADDR_ERROR),	     NAME(ROUTE_RESOLVED),
		NAME(ROUTE_ERROR),    NAME(CONNECT_REQUEST), NAME(CONNECT_RESPONSE),
		NAME(CONNECT_ERROR),  NAME(UNREACHABLE),     NAME(REJECTED),
		NAME(ESTABLISHED),    NAME(DISCONNECTED),    NAME(DEVICE_REMOVAL),
		NAME(MULTICAST_JOIN), NAME(MULTICAST_ERROR), NAME(ADDR_CHANGE),
		NAME(TIMEWAIT_EXIT),
	};

	if ((int)event == CM_EVENT_ADDRINFO_RESOLVED)
		return "RDMA_CM_EVENT_ADDRINFO_RESOLVED";
	if ((int)event == CM_EVENT_ADDRINFO_ERROR)
		return "RDMA_CM_EVENT_ADDRINFO_ERROR";
	return event < RTE_DIM(names) ? names[event] : "UNKNOWN EVENT";
}
