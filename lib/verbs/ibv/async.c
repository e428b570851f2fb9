/* SPDX-License-Identifier: BSD-3-Clause */
#include "verbs/ibv/async.h"

#include <stdlib.h>

struct async_event {
	struct event event;
	struct object *object; /* NULL for an event of the port */
	struct ibv_async_event ibv;
	LIST_ENTRY(async_event) object_link;
};

static void queue_event(struct context *context, struct object *object, struct ibv_async_event ibv)
{
	struct verbs_device *dev = context->async.dev;
	struct async_event *event = event_reserve_alloc(dev, &dev->async_reserve, sizeof(*event));

	if (event == NULL)
		return;
	*event = (struct async_event){.object = object, .ibv = ibv};
	if (object != NULL)
		LIST_INSERT_HEAD(&object->async_events, event, object_link);
	event_queue_add(&context->async, &event->event);
}

static struct object *object_of(const struct ibv_async_event *event)
{
	switch (event->event_type) {
	case IBV_EVENT_CQ_ERR:
		return &cq_of(event->element.cq)->object;
	case IBV_EVENT_SRQ_LIMIT_REACHED:
		return &srq_of(event->element.srq)->object;
	case IBV_EVENT_PORT_ACTIVE:
	case IBV_EVENT_PORT_ERR:
	case IBV_EVENT_GID_CHANGE:
		return NULL;
	default:
		return &qp_of(event->element.qp)->object;
	}
}

void async_raise_port_event(struct verbs_device *dev, enum ibv_event_type type)
{
	struct ibv_async_event ibv = {.element.port_num = PORT_NUMBER, .event_type = type};
	struct context *context;

	LIST_FOREACH (context, &dev->contexts, link)
		queue_event(context, NULL, ibv);
}

static bool wants_event(const struct ibv_async_event *ibv)
{
	return ibv->event_type != IBV_EVENT_SQ_DRAINED ||
	       qp_of(ibv->element.qp)->en_sqd_async_notify;
}

void async_handle_event(const struct uroce_async_event *event, void *dev)
{
	/* `element` is a union, so this also sets it for a CQ or an SRQ. */
	struct ibv_async_event ibv = {.element.qp = event->object_context,
				      .event_type = (enum ibv_event_type)event->type};
	struct object *object = object_of(&ibv);

	if (object == NULL) {
		async_raise_port_event(dev, ibv.event_type);
		return;
	}
	/* Each handle of an XRC target gets the event. */
	for (;;) {
		if (wants_event(&ibv))
			queue_event(object->context, object, ibv);
		if (object->kind != OBJECT_CONNECTED_QP ||
		    qp_of(ibv.element.qp)->next_handle == NULL)
			return;
		ibv.element.qp = &qp_of(ibv.element.qp)->next_handle->ibv;
		if (ibv.element.qp == event->object_context)
			return;
		object = object_of(&ibv);
	}
}

static void drop_event(struct context *context, struct async_event *event)
{
	event_queue_remove(&context->async, &event->event);
	free(event);
}

void async_withdraw(struct object *object)
{
	struct async_event *next;

	/* event_queues_empty has dropped the events of a disassociated object. */
	if (object_is_disassociated(object))
		return;
	for (struct async_event *event = LIST_FIRST(&object->async_events); event != NULL;
	     event = next) {
		next = LIST_NEXT(event, object_link);
		drop_event(object->context, event);
	}
	LIST_INIT(&object->async_events);
}

void async_add_context(struct context *context)
{
	struct verbs_device *dev = context->async.dev;

	LIST_INSERT_HEAD(&dev->contexts, context, link);
	event_reserve_fill(dev, &dev->async_reserve, sizeof(struct async_event));
}

void async_remove_context(struct context *context)
{
	struct event *next;

	LIST_REMOVE(context, link);
	for (struct event *event = TAILQ_FIRST(&context->async.events); event != NULL;
	     event = next) {
		struct async_event *async = container_of(event, struct async_event, event);

		next = TAILQ_NEXT(event, link);
		if (async->object == NULL)
			drop_event(context, async);
	}
}

int ibv_get_async_event(struct ibv_context *context, struct ibv_async_event *result)
{
	struct async_event *event;
	struct event *queued;
	int error = event_queue_wait(&context_of(context)->async, &queued);

	if (error != 0)
		return fail_with_minus_one(error);
	event = container_of(queued, struct async_event, event);
	if (event->object != NULL) {
		LIST_REMOVE(event, object_link);
		unacked_add(&event->object->unacked);
	}
	device_leave(device_of(context));
	*result = event->ibv;
	free(event);
	return 0;
}

void ibv_ack_async_event(struct ibv_async_event *event)
{
	struct object *object = object_of(event);

	if (object != NULL)
		unacked_ack(&object->unacked, 1);
}
