/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Completion channels: arming a CQ, and the events that follow.
 *
 * The verbs promise an event only for a completion that comes after the arming. ConnectX adapters
 * also give one for entries that are already there, and two well-known programs rely on that. So
 * arm_cq and notify_armed_nonempty each give one event more than is promised, except under
 * --strict.
 *
 * On the local device, a peer that sends to an armed CQ writes the event's token itself. The frame
 * is received, and the event queued, only when the program comes for that event.
 */
#include <fcntl.h>
#include <stdlib.h>

#include "transport/responder/late_receive.h"
#include "uroce_times.h"
#include "verbs/ibv/objects.h"

/* More frames than this can't be ahead of the one that a peer's token is for. */
#define MAX_STEPS_FOR_EVENT 1024
/* Allows for the timer wheel's rounding. */
#define NEXT_TRY_NS (3 * LATE_RECEIVE_POLL_NS)

struct channel {
	struct ibv_comp_channel ibv;
	struct event_queue queue;
	LIST_HEAD(, cq) armed_nonempty; /* CQs that had entries when they were armed */
	unsigned int generation;	/* the device's, when that list was last added to */
	atomic_bool may_have_armed_nonempty;
};

static struct channel *channel_of(struct ibv_comp_channel *channel)
{
	return container_of(channel, struct channel, ibv);
}

struct ibv_comp_channel *ibv_create_comp_channel(struct ibv_context *context)
{
	struct verbs_device *dev = device_of(context);
	struct channel *channel = device_calloc(dev, sizeof(*channel));
	int error;

	if (channel == NULL)
		return NULL;
	error = event_queue_open_for_peers(&channel->queue, dev);
	if (error != 0)
		return object_fail(channel, error);
	channel->queue.context_serial = context_of(context)->serial;
	channel->ibv.context = context;
	channel->ibv.fd = channel->queue.descriptor;
	return &channel->ibv;
}

int ibv_destroy_comp_channel(struct ibv_comp_channel *channel)
{
	if (__atomic_load_n(&channel->refcnt, __ATOMIC_RELAXED) != 0)
		return fail_with_errno(-EBUSY);
	event_queue_close(&channel_of(channel)->queue);
	free(channel);
	return 0;
}

unsigned int channel_count_own(const struct context *context)
{
	const struct verbs_device *dev = device_of(&context->verbs.context);
	const struct event_queue *queue;
	unsigned int count = 0;

	LIST_FOREACH (queue, &dev->event_queues, link)
		if (queue->context_serial == context->serial &&
		    queue->ref.epoch == dev->life.ref_epoch)
			count++;
	return count;
}

static void clear_armed_nonempty(struct cq *cq)
{
	if (cq->is_armed_nonempty)
		LIST_REMOVE(cq, armed_nonempty_link);
	cq->is_armed_nonempty = false;
	cq->lacks_event = false;
}

static void set_armed_nonempty(struct cq *cq, bool solicited_only)
{
	struct channel *channel = channel_of(cq->ibv.channel);
	unsigned int generation = cq->object.dev->generation;

	/* The CQs of an earlier generation are disassociated, and may have been freed. */
	if (channel->generation != generation)
		LIST_INIT(&channel->armed_nonempty);
	channel->generation = generation;
	channel->may_have_armed_nonempty = true;
	clear_armed_nonempty(cq);
	LIST_INSERT_HEAD(&channel->armed_nonempty, cq, armed_nonempty_link);
	cq->is_armed_nonempty = true;
	cq->solicited_only = solicited_only;
	cq->last_poll = CQ_NOT_POLLED;
}

static void set_armed(struct cq *cq, bool is_armed)
{
	if (cq->is_armed != is_armed)
		progress_count_armed(&cq->object.dev->progress, is_armed ? 1 : -1);
	cq->is_armed = is_armed;
}

static bool gives_extra_events(const struct cq *cq)
{
	return !strict_checks(&cq->object.dev->strict, STRICT_EXTRA_EVENT);
}

void channel_attach(struct cq *cq)
{
	const struct event_queue *queue = &channel_of(cq->ibv.channel)->queue;

	/* A peer's token may bring an event without a completion. */
	if (cq->ibv.channel->refcnt++ < EVENT_QUEUE_MAX_PEER_TOKENS &&
	    event_queue_fifo_id(queue) != 0 && gives_extra_events(cq))
		cq_publish(cq->core, event_queue_fifo_id(queue));
}

void channel_detach(struct cq *cq)
{
	struct event_queue *queue = &channel_of(cq->ibv.channel)->queue;

	set_armed(cq, false);
	clear_armed_nonempty(cq);
	if (cq_withdraw_arming(cq->core) && cq->pending_events++ == 0)
		event_queue_add_without_token(queue, &cq->event);
	if (cq->pending_events != 0)
		event_queue_remove(queue, &cq->event);
	cq->ibv.channel->refcnt--;
	cq->ibv.channel = NULL;
}

static void queue_cq_event(void *context)
{
	struct cq *cq = context;
	struct event_queue *queue = &channel_of(cq->ibv.channel)->queue;

	cq->last_poll = CQ_NOT_POLLED;
	set_armed(cq, false);
	clear_armed_nonempty(cq);
	if (cq->pending_events++ != 0)
		return;
	if (cq_withdraw_arming(cq->core))
		event_queue_add_without_token(queue, &cq->event);
	else
		event_queue_add(queue, &cq->event);
}

/* Disarms the CQ, and queues its event without waiting for a new completion. */
static void notify_now(struct cq *cq)
{
	uroce_cq_notify(cq->core, false, NULL, NULL);
	queue_cq_event(cq);
}

/* The CQ is in its channel's `armed_nonempty`. */
static void notify_of_earlier_entries(struct cq *cq)
{
	struct transport *transport = cq->object.dev->progress.transport;

	if (!gives_extra_events(cq)) {
		cq->lacks_event = true;
		strict_watch_event_wait(cq->object.dev);
		return;
	}
	port_count(&transport->port, CNT_FORGIVEN_EXTRA_EVENTS, 1);
	transport_log_forgiveness(transport, FORGIVEN_EXTRA_EVENT, 0);
	notify_now(cq);
}

static void arm_cq(struct cq *cq, bool solicited_only)
{
	bool was_empty = cq->last_poll == CQ_POLLED_EMPTY;

	uroce_cq_notify(cq->core, solicited_only, queue_cq_event, cq);
	set_armed(cq, true);
	/* A CQ has one token at most, however many events are pending. */
	if (cq->pending_events == 0)
		cq_publish_arming(cq->core);
	if (!uroce_cq_has(cq->core, solicited_only))
		return;
	set_armed_nonempty(cq, solicited_only);
	/*
	 * UCX polls until the CQ is empty, arms it, and does not poll again. Other programs can't
	 * tell an entry that came in between from one that came a moment later.
	 */
	if (was_empty)
		notify_of_earlier_entries(cq);
}

int channel_req_notify_cq(struct ibv_cq *ibv, int solicited_only)
{
	struct cq *cq = cq_of(ibv);

	if (object_is_disassociated(&cq->object))
		return fail_with_errno(-EIO);
	device_enter_without_sending(cq->object.dev);
	if (ibv->channel != NULL)
		arm_cq(cq, solicited_only);
	device_leave(cq->object.dev);
	return 0;
}

static bool is_blocking(const struct channel *channel)
{
	return !(fcntl(channel->ibv.fd, F_GETFL) & O_NONBLOCK);
}

/* perftest arms, polls only once, and then blocks while entries are left in the CQ. */
static void notify_armed_nonempty(struct channel *channel)
{
	struct cq *next;

	if (channel->generation != channel->queue.dev->generation ||
	    !TAILQ_EMPTY(&channel->queue.events))
		return;
	for (struct cq *cq = LIST_FIRST(&channel->armed_nonempty); cq != NULL; cq = next) {
		next = LIST_NEXT(cq, armed_nonempty_link);
		if (!uroce_cq_has(cq->core, cq->solicited_only))
			clear_armed_nonempty(cq);
		else if (cq->last_poll == CQ_POLLED_ENTRIES && is_blocking(channel))
			notify_of_earlier_entries(cq);
	}
	channel->may_have_armed_nonempty = !LIST_EMPTY(&channel->armed_nonempty);
}

static struct cq *find_claimed_cq(struct channel *channel)
{
	struct context *context;
	struct object *object;

	LIST_FOREACH (context, &channel->queue.dev->contexts, link) {
		LIST_FOREACH (object, &context->objects[OBJECT_CQ], link) {
			struct cq *cq = container_of(object, struct cq, object);

			if (!object_is_disassociated(object) && cq->ibv.channel == &channel->ibv &&
			    cq_is_claimed(cq->core))
				return cq;
		}
	}
	return NULL;
}

/* Receives the frame for which a peer has written a token. */
static void queue_claimed_event(struct channel *channel)
{
	struct event_queue *queue = &channel->queue;
	struct verbs_device *dev = queue->dev;
	uint64_t deadline;
	struct cq *cq;

	for (unsigned int i = 0; i < MAX_STEPS_FOR_EVENT && TAILQ_EMPTY(&queue->events); i++)
		if (!progress_step(&dev->progress) && !uroce_local_has_frames(dev->links.local))
			break;
	if (!TAILQ_EMPTY(&queue->events))
		return;
	cq = find_claimed_cq(channel);
	if (cq == NULL)
		return;
	/* The frame has found no receive. If one has been posted since, its next try succeeds. */
	deadline = uroce_engine_now(dev->engine) + NEXT_TRY_NS;
	while (TAILQ_EMPTY(&queue->events) && uroce_engine_now(dev->engine) < deadline)
		progress_step(&dev->progress);
	/* The descriptor was readable, so we must not block. */
	if (TAILQ_EMPTY(&queue->events))
		notify_now(cq);
}

/* On success, the caller has the engine lock. */
static int wait_for_event(struct channel *channel, struct event **event)
{
	struct event_queue *queue = &channel->queue;
	struct verbs_device *dev = queue->dev;

	for (;;) {
		int error = event_queue_take_token(queue);

		if (error != 0)
			return error;
		engine_lock(&dev->lock);
		if (dev->engine != NULL)
			progress_count_call(&dev->progress);
		if (TAILQ_EMPTY(&queue->events) && event_queue_fifo_id(queue) != 0)
			queue_claimed_event(channel);
		*event = event_queue_pop(queue);
		if (*event != NULL)
			return 0;
		engine_unlock(&dev->lock);
	}
}

int ibv_get_cq_event(struct ibv_comp_channel *ibv, struct ibv_cq **result, void **cq_context)
{
	struct channel *channel = channel_of(ibv);
	struct verbs_device *dev = channel->queue.dev;
	struct event *event;
	struct cq *cq;
	int error;

	if (channel->may_have_armed_nonempty || dev->progress.state == PROGRESS_PASSIVE ||
	    dev->strict.options.is_on) {
		engine_lock(&dev->lock);
		strict_send_held(dev);
		notify_armed_nonempty(channel);
		/* The program has polled since it armed its CQ, and may block now. */
		if (dev->progress.state == PROGRESS_PASSIVE &&
		    TAILQ_EMPTY(&channel->queue.events) && is_blocking(channel))
			progress_before_sleep(&dev->progress);
		engine_unlock(&dev->lock);
		strict_print(dev);
	}
	error = wait_for_event(channel, &event);
	if (error != 0)
		return fail_with_minus_one(error);
	cq = container_of(event, struct cq, event);
	if (--cq->pending_events != 0) {
		event_queue_add(&channel->queue, event);
	} else if (unlikely(cq->is_armed)) {
		/* It was armed again while this event was pending. */
		cq_publish_arming(cq->core);
		progress_before_sleep(&dev->progress);
	}
	unacked_add(&cq->object.unacked);
	engine_unlock(&dev->lock);
	*result = &cq->ibv;
	*cq_context = cq->ibv.cq_context;
	return 0;
}

void ibv_ack_cq_events(struct ibv_cq *cq, unsigned int events)
{
	unacked_ack(&cq_of(cq)->object.unacked, events);
}
