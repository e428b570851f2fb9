/* SPDX-License-Identifier: BSD-3-Clause */
/* Event channels, and the acknowledgements that the program owes. */
#include <stdatomic.h>
#include <stdlib.h>

#include "verbs/cm/cma.h"

struct rdma_event_channel *rdma_create_event_channel(void)
{
	struct cma_channel *channel;
	int error;

	if (site_get() == NULL || (channel = runtime_alloc(sizeof(*channel))) == NULL)
		return NULL;
	error = event_queue_open(&channel->queue);
	if (error != 0) {
		free(channel);
		return fail_with_null(error);
	}
	channel->public.fd = channel->queue.descriptor;
	channel->users = 1;
	return &channel->public;
}

void cma_channel_get(struct cma_channel *channel)
{
	channel->users++;
}

void cma_channel_put(struct cma_channel *channel)
{
	/* Its memory outlasts it, for a thread like rping's that is on its way to wait there. */
	static struct cma_channel *_Atomic last_closed;

	if (--channel->users != 0)
		return;
	event_queue_close(&channel->queue);
	free(atomic_exchange(&last_closed, channel));
}

/* As on Linux, the ids that are left lose their ports and connections. */
void rdma_destroy_event_channel(struct rdma_event_channel *public)
{
	struct cma_channel *channel = cma_channel_of(public);

	if (channel->users > 1) {
		runtime_hold();
		cma_shut_ids_of(channel);
		runtime_leave();
	}
	cma_channel_put(channel);
}

static struct event_queue *queue_of(const struct cma_id *id)
{
	return &cma_channel_of(id->public.channel)->queue;
}

struct cma_event *cma_post(struct cma_id *id, enum rdma_cm_event_type type, int status)
{
	static struct event_reserve reserve = {.size = sizeof(struct cma_event)};
	struct cma_event *event = event_reserve_take(&reserve);

	if (event == NULL)
		return NULL;
	event->public.id = &id->public;
	event->public.event = type;
	event->public.status = status;
	TAILQ_INSERT_TAIL(&id->events, event, of_id);
	event_queue_add(queue_of(id), &event->queued);
	return event;
}

void cma_unpost(struct cma_event *event)
{
	struct cma_id *id = cma_id_of(event->public.id);

	TAILQ_REMOVE(&id->events, event, of_id);
	event_queue_remove(queue_of(id), &event->queued);
}

void cma_owe_ack(struct cma_event *event, struct cma_id *debtor)
{
	event->debtor = debtor;
	acks_owe(&debtor->acks);
}

int rdma_ack_cm_event(struct rdma_cm_event *public)
{
	struct cma_event *event = (struct cma_event *)public;

	if (event == NULL)
		return fail_with_minus_one(-EINVAL);
	acks_settle(&event->debtor->acks, 1);
	free(event);
	return 0;
}

void cma_ack_kept_event(struct cma_id *id)
{
	if (id->public.event != NULL)
		rdma_ack_cm_event(id->public.event);
	id->public.event = NULL;
}

static void move_id(struct cma_id *id, struct cma_channel *to)
{
	struct cma_channel *from = cma_channel_of(id->public.channel);
	struct cma_event *event;

	TAILQ_FOREACH (event, &id->events, of_id) {
		event_queue_remove(&from->queue, &event->queued);
		event_queue_add(&to->queue, &event->queued);
	}
	id->public.channel = &to->public;
	cma_channel_get(to);
	cma_channel_put(from);
}

static int migrate(struct cma_id *id, struct cma_channel *to, bool synchronous)
{
	struct cma_channel *from = cma_channel_of(id->public.channel);
	struct cma_id *request;
	int error = cma_enter(id);

	if (error != 0)
		return error;
	/* So that it is not closed while we hold the engine. */
	cma_channel_get(from);
	move_id(id, to);
	TAILQ_FOREACH (request, &id->requests, request)
		move_id(request, to);
	id->is_synchronous = synchronous;
	runtime_leave();
	cma_channel_put(from);
	cma_ack_kept_event(id);
	return 0;
}

int rdma_migrate_id(struct rdma_cm_id *public, struct rdma_event_channel *channel)
{
	struct cma_id *id = cma_id_of(public);
	struct rdma_event_channel *own = NULL;
	int error;

	if (channel == NULL && id->is_synchronous)
		return fail_with_minus_one(-EINVAL);
	if (channel == NULL && (own = rdma_create_event_channel()) == NULL)
		return -1;
	error = migrate(id, cma_channel_of(channel ?: own), own != NULL);
	if (own != NULL)
		cma_channel_put(cma_channel_of(own));
	/* No thread then still works on an event from the old channel. */
	if (error == 0)
		acks_await(&id->acks);
	return fail_with_minus_one(error);
}
