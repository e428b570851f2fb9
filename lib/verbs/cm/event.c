/* SPDX-License-Identifier: BSD-3-Clause */
/* rdma_get_cm_event: reading an id's event, and moving its QP before the program sees the event. */
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "verbs/cm/cma.h"
#include "verbs/ibv/newer_abi.h"

static void put_channel(void *channel)
{
	cma_channel_put(channel);
}

static int wait_for_event(struct cma_channel *channel, struct cma_event **result)
{
	struct cma_id *id;
	int error = cma_channel_wait(channel, result);

	if (error != 0)
		return error;
	id = cma_id_of((*result)->public.id);
	TAILQ_REMOVE(&id->events, *result, id_link);
	/* A request's id may be destroyed before the ack, so the listener waits for the ack. */
	cma_expect_ack(*result, id->listener != NULL ? id->listener : id);
	if (id->listener != NULL)
		cma_leave_backlog(id);
	device_leave(id->dev);
	return 0;
}

/* Makes a synchronous listener's new id synchronous. On failure, destroys the id. */
static bool prepare_request(struct rdma_cm_event *event)
{
	if (!cma_id_of(event->listen_id)->is_synchronous || rdma_migrate_id(event->id, NULL) == 0)
		return true;
	rdma_destroy_id(event->id);
	return false;
}

static void prepare_response(struct rdma_cm_event *event)
{
	struct cma_id *id = cma_id_of(event->id);

	if (id->public.qp == NULL)
		return;
	event->status = cma_qp_connect(id, RDMA_MAX_RESP_RES, RDMA_MAX_INIT_DEPTH);
	if (event->status == 0)
		event->status = cma_establish(id);
	id->has_failed = event->status != 0;
	event->event = id->has_failed ? RDMA_CM_EVENT_CONNECT_ERROR : RDMA_CM_EVENT_ESTABLISHED;
	if (id->has_failed)
		cma_qp_to_error(id);
}

static void prepare_join(struct cma_event *join)
{
	struct rdma_cm_event *event = &join->public;

	if (!join->attaches_qp || event->id->qp == NULL)
		return;
	event->status = -ibv_attach_mcast(event->id->qp, &event->param.ud.ah_attr.grh.dgid, 0);
	if (event->status != 0)
		event->event = RDMA_CM_EVENT_MULTICAST_ERROR;
}

/* Returns whether the program is to see the event. */
static bool prepare_event(struct cma_event *event)
{
	struct cma_id *id = cma_id_of(event->public.id);

	if (id->has_failed && event->public.event <= RDMA_CM_EVENT_TIMEWAIT_EXIT)
		return false;
	if (event->public.event == RDMA_CM_EVENT_CONNECT_REQUEST)
		return prepare_request(&event->public);
	if (event->public.event == RDMA_CM_EVENT_CONNECT_RESPONSE)
		prepare_response(&event->public);
	else if (event->public.event == RDMA_CM_EVENT_REJECTED)
		cma_qp_to_error(id);
	else if (event->public.event == RDMA_CM_EVENT_MULTICAST_JOIN)
		prepare_join(event);
	return true;
}

static int next_event(struct cma_channel *channel, struct rdma_cm_event **result)
{
	for (;;) {
		struct cma_event *event;
		int error = wait_for_event(channel, &event);

		if (error != 0)
			return error;
		if (prepare_event(event)) {
			*result = &event->public;
			return 0;
		}
		rdma_ack_cm_event(&event->public);
	}
}

int rdma_get_cm_event(struct rdma_event_channel *public, struct rdma_cm_event **event)
{
	struct cma_channel *channel = cma_channel_of(public);
	unsigned int refs = channel->refs;
	int error;

	if (event == NULL)
		return fail_with_minus_one(-EINVAL);
	while (refs != 0 && !atomic_compare_exchange_weak(&channel->refs, &refs, refs + 1))
		continue;
	/* Another thread has just destroyed the channel. Block, as an earlier call would have. */
	if (refs == 0)
		return pause();
	pthread_cleanup_push(put_channel, channel);
	error = next_event(channel, event);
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
	/* A positive status is the peer's reason for rejecting. */
	error = id->public.event->status;
	return fail_with_minus_one(error > 0 ? -ECONNREFUSED : error);
}

int cma_leave_and_complete(struct cma_id *id, int error)
{
	/* Once the lock is released, another thread may get the id's event and destroy the id. */
	bool must_wait = error == 0 && id->is_synchronous;

	device_leave(id->dev);
	if (!must_wait)
		return fail_with_minus_one(error);
	return cma_complete(id, 0);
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
