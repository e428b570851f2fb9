/* SPDX-License-Identifier: BSD-3-Clause */
/* Creating and destroying an rdma_cm id. */
#include <sched.h>
#include <stdlib.h>

#include "base/host.h"
#include "uroce_times.h"
#include "verbs/cm/cma.h"

struct cma_id *cma_id_alloc(struct verbs_device *dev, struct cma_channel *channel,
			    enum rdma_ucm_port_space space, enum uroce_qp_type type)
{
	struct cma_id *id = device_calloc(dev, sizeof(*id));

	if (id == NULL)
		return NULL;
	id->refs = 1;
	id->handle = CMA_NO_HANDLE;
	id->dev = dev;
	id->space = space;
	id->qp_type = type;
	id->ack_timeout = RDMA_CM_ACK_TIMEOUT;
	TAILQ_INIT(&id->events);
	TAILQ_INIT(&id->requests);
	channel->refs++;
	id->channel = channel;
	return id;
}

void cma_id_put(struct cma_id *id)
{
	if (--id->refs != 0)
		return;
	cma_channel_put(id->channel);
	free(id);
}

int cma_create_id(struct cma_command *command)
{
	const struct rdma_ucm_create_id *wanted = &command->in.create_id;
	enum uroce_qp_type type = wanted->qp_type;
	struct cma_id *id;
	int error;

	/* As on Linux, only InfiniBand's port space leaves a choice. */
	if (wanted->ps == RDMA_PS_TCP)
		type = UROCE_QP_RC;
	else if (wanted->ps == RDMA_PS_UDP || wanted->ps == RDMA_PS_IPOIB)
		type = UROCE_QP_UD;
	else if (wanted->ps != RDMA_PS_IB)
		return -EINVAL;
	if (!qp_type_is_valid(type))
		return -EOPNOTSUPP;
	id = cma_id_alloc(command->channel->queues->dev, command->channel, wanted->ps, type);
	if (id == NULL)
		return -ENOMEM;
	id->uid = wanted->uid;
	error = cma_handle_add(CMA_ID_HANDLE, id, &id->handle);
	command->out.handle = id->handle;
	if (error != 0)
		cma_id_put(id);
	return error;
}

int cma_enter(struct cma_id *id)
{
	struct verbs_device *dev = id->dev;
	int error = device_start_and_enter(dev);

	if (error != 0)
		return error;
	if (id->is_destroyed || (id->generation != dev->generation && id->state != CMA_IDLE)) {
		error = id->is_destroyed ? -ENOENT : -EBADF;
		device_leave(dev);
		return error;
	}
	/* A fork has emptied the channel, and has voided its reference to the device. */
	if (id->generation != dev->generation)
		TAILQ_INIT(&id->events);
	id->generation = dev->generation;
	device_get(dev, &cma_queue_of(id)->ref);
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
	if (was_bound || !TAILQ_EMPTY(&id->events)) {
		int error = cma_enter(id);

		if (error != 0)
			return error;
		had_port = leave_device(id, &events);
		device_leave(id->dev);
	}
	id->dev = dev;
	return enter_device(id, &events, was_bound, had_port);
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

/* Takes the id out of the running device. */
static void deactivate(struct cma_id *id)
{
	if (id->state != CMA_IDLE) {
		cma_id_close(id);
		LIST_REMOVE(id, active_link);
	}
	drop_events(id);
	if (id->listener != NULL)
		cma_leave_backlog(id);
}

static void remove_handles(struct cma_id *id)
{
	id->is_destroyed = true;
	cma_free_memberships(id);
	cma_handle_remove(CMA_ID_HANDLE, id->handle);
}

static void drop_requests(struct cma_id *listener)
{
	struct cma_id *next;

	for (struct cma_id *id = TAILQ_FIRST(&listener->requests); id != NULL; id = next) {
		next = TAILQ_NEXT(id, request_link);
		deactivate(id);
		remove_handles(id);
		cma_id_put(id);
	}
}

static void destroy_on_device(struct cma_id *id)
{
	struct verbs_device *dev = id->dev;
	bool is_first;

	device_enter(dev);
	if (!id->is_destroyed && id->generation == dev->generation && id->state != CMA_IDLE) {
		cma_id_close(id);
		let_readers_finish(id);
	}
	/* The closing of its channel may destroy it at the same time. */
	is_first = !id->is_destroyed;
	if (is_first && id->generation == dev->generation) {
		drop_requests(id);
		deactivate(id);
	}
	if (is_first)
		remove_handles(id);
	device_leave(dev);
	if (is_first)
		cma_id_put(id);
}

void cma_destroy_hidden_ids(struct cma_id *listener)
{
	while (listener->next_hidden != NULL) {
		struct cma_id *hidden = listener->next_hidden;

		listener->next_hidden = hidden->next_hidden;
		destroy_on_device(hidden);
	}
}

void cma_id_destroy(struct cma_id *id)
{
	cma_destroy_hidden_ids(id);
	destroy_on_device(id);
}

int cma_destroy_id(struct cma_command *command)
{
	cma_id_destroy(command->id);
	/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): the command has a reference of its own */
	command->out.events_reported = command->id->events_reported;
	return 0;
}
