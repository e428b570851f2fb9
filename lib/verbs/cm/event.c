/* SPDX-License-Identifier: BSD-3-Clause */
/* An id's events, from their queueing until librdmacm reads them. */
#include <stdlib.h>
#include <string.h>

#include "verbs/cm/cma.h"

void cma_requeue_event(struct cma_event *event)
{
	TAILQ_INSERT_TAIL(&event->id->events, event, id_link);
	cma_channel_add(event->id->channel, event);
}

struct cma_event *cma_queue_event(struct cma_id *id, enum cma_event_type type, int status)
{
	struct verbs_device *dev = id->dev;
	struct cma_event *event = event_reserve_alloc(dev, &dev->cma.event_reserve, sizeof(*event));

	if (event == NULL)
		return NULL;
	event->id = id;
	event->response.uid = id->uid;
	event->response.id = id->handle;
	event->response.event = type;
	event->response.status = status;
	cma_requeue_event(event);
	return event;
}

void cma_dequeue_event(struct cma_event *event)
{
	TAILQ_REMOVE(&event->id->events, event, id_link);
	event_queue_remove(cma_queue_of(event->id), &event->queued);
}

int cma_get_event(struct cma_command *command)
{
	struct cma_event *event;
	struct cma_id *id;
	int error = cma_channel_wait(command->channel, &event);

	if (error != 0)
		return error;
	id = event->id;
	TAILQ_REMOVE(&id->events, event, id_link);
	/* A request is an event of its listener. */
	if (id->listener != NULL) {
		(id->listener->hidden_for ?: id->listener)->events_reported++;
		cma_leave_backlog(id);
	} else {
		id->events_reported++;
	}
	if (event->membership != NULL)
		event->membership->events_reported++;
	device_leave(id->dev);
	command->out.event = event->response;
	free(event);
	return 0;
}

/* rdma_write_cm_event, and librdmacm's own event for rdma_resolve_addrinfo. */
int cma_write_event(struct cma_command *command)
{
	const struct cma_write_event *wanted = &command->in.write_event;
	struct cma_event *event;

	if ((wanted->event != CMA_EVENT_USER && wanted->event != CMA_EVENT_INTERNAL) ||
	    command->id->uid == 0)
		return -EINVAL;
	event = cma_queue_event(command->id, wanted->event, (int)wanted->status);
	if (event == NULL)
		return -ENOMEM;
	memcpy(&event->response.param, &wanted->arg, sizeof(wanted->arg));
	return 0;
}
