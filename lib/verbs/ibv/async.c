/* SPDX-License-Identifier: BSD-3-Clause */
#include "verbs/ibv/async.h"

#include <stdlib.h>

struct async_event {
	struct event event;
	struct object *object; /* NULL for the port */
	struct ibv_async_event ibv;
	LIST_ENTRY(async_event) of_object;
};

static LIST_HEAD(, context) contexts;
static struct event_reserve reserve = {.size = sizeof(struct async_event)};

static void add(struct context *context, struct object *object, struct ibv_async_event ibv)
{
	struct async_event *event = event_reserve_take(&reserve);

	if (event == NULL)
		return;
	*event = (struct async_event){.object = object, .ibv = ibv};
	if (object != NULL)
		LIST_INSERT_HEAD(&object->async_events, event, of_object);
	event_queue_add(&context->async, &event->event);
}

static struct object *object_of(const struct ibv_async_event *event)
{
	switch (event->event_type) {
	case IBV_EVENT_CQ_ERR:
		return &((struct cq *)event->element.cq)->object;
	case IBV_EVENT_SRQ_LIMIT_REACHED:
		return &((struct srq *)event->element.srq)->object;
	case IBV_EVENT_PORT_ACTIVE:
	case IBV_EVENT_PORT_ERR:
	case IBV_EVENT_GID_CHANGE:
		return NULL;
	default:
		return &qp_of(event->element.qp)->object;
	}
}

void async_raise_port_event(enum ibv_event_type type)
{
	struct ibv_async_event ibv = {.element.port_num = PORT_NUMBER, .event_type = type};
	struct context *context;

	LIST_FOREACH (context, &contexts, link)
		add(context, NULL, ibv);
}

void async_take(const struct uroce_async_event *event, void *unused)
{
	struct ibv_async_event ibv = {.element.qp = event->object_context,
				      .event_type = (enum ibv_event_type)event->type};
	struct object *object = object_of(&ibv);

	if (event->type == UROCE_ASYNC_SQ_DRAINED && !qp_of(ibv.element.qp)->tells_drained)
		return;
	if (object != NULL)
		add(object->context, object, ibv);
	else
		async_raise_port_event(ibv.event_type);
}

static void withdraw(struct context *context, struct async_event *event)
{
	event_queue_remove(&context->async, &event->event);
	free(event);
}

void async_withdraw(struct object *object)
{
	/* A fork has emptied the queue. */
	if (object_is_inherited(object))
		return;
	for (struct async_event *event = LIST_FIRST(&object->async_events), *next; event != NULL;
	     event = next) {
		next = LIST_NEXT(event, of_object);
		withdraw(object->context, event);
	}
	LIST_INIT(&object->async_events);
}

void async_watch(struct context *context)
{
	LIST_INSERT_HEAD(&contexts, context, link);
	event_reserve_fill(&reserve);
}

void async_visit_contexts(void (*visit)(struct context *context))
{
	struct context *context;

	LIST_FOREACH (context, &contexts, link)
		visit(context);
}

void async_unwatch(struct context *context)
{
	LIST_REMOVE(context, link);
	for (struct event *event = TAILQ_FIRST(&context->async.events), *next; event != NULL;
	     event = next) {
		struct async_event *async = container_of(event, struct async_event, event);

		next = TAILQ_NEXT(event, link);
		if (async->object == NULL)
			withdraw(context, async);
	}
}

int ibv_get_async_event(struct ibv_context *context, struct ibv_async_event *result)
{
	struct async_event *event;
	struct event *taken;
	int error = event_queue_take(&context_of(context)->async, &taken);

	if (error != 0)
		return fail_with_minus_one(error);
	event = container_of(taken, struct async_event, event);
	if (event->object != NULL) {
		LIST_REMOVE(event, of_object);
		acks_owe(&event->object->acks);
	}
	runtime_leave();
	*result = event->ibv;
	free(event);
	return 0;
}

void ibv_ack_async_event(struct ibv_async_event *event)
{
	struct object *object = object_of(event);

	if (object != NULL)
		acks_settle(&object->acks, 1);
}
