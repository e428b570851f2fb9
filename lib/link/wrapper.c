/* SPDX-License-Identifier: BSD-3-Clause */
/* Creates and closes wrappers, and moves their queues into and out of the engines' path. */
#include "link/wrapper.h"

static void wrapper_free(struct wrapper *wrapper)
{
	struct uroce_allocator allocator = wrapper->allocator;

	for (unsigned int i = 0; i < wrapper->link.queue_count; i++)
		host_free(&allocator, wrapper->link.queues[i]);
	host_free(&allocator, wrapper->link.queues);
	host_free(&allocator, wrapper);
}

static bool add_queue(struct wrapper *wrapper, const struct wrapper_type *type)
{
	struct wrapper_queue *queue = host_alloc(&wrapper->allocator, type->queue_size);
	struct uroce_link *link = &wrapper->link;

	if (queue == NULL)
		return false;
	queue->base.ops = type->queue_ops;
	queue->inner = wrapper->inner->queues[link->queue_count];
	queue->wrapper = wrapper;
	link->queues[link->queue_count++] = &queue->base;
	return true;
}

struct wrapper *wrapper_create(const struct wrapper_type *type, struct uroce_link *inner,
			       const struct uroce_allocator *allocator)
{
	struct wrapper *wrapper;

	if (allocator == NULL)
		allocator = &uroce_libc_allocator;
	wrapper = host_alloc(allocator, type->size);
	if (wrapper == NULL)
		return NULL;
	wrapper->inner = inner;
	wrapper->allocator = *allocator;
	/* Each queue starts one generation behind, so its first step passes `slab` inwards. */
	wrapper->generation = 1;
	wrapper->link = *inner;
	wrapper->link.ops = &type->link_ops;
	wrapper->link.queue_count = 0;
	wrapper->link.queues =
		host_alloc(allocator, inner->queue_count * sizeof(struct uroce_link_queue *));
	if (wrapper->link.queues == NULL)
		goto fail;
	while (wrapper->link.queue_count < inner->queue_count)
		if (!add_queue(wrapper, type))
			goto fail;
	return wrapper;

fail:
	wrapper_free(wrapper);
	return NULL;
}

void wrapper_close(struct wrapper *wrapper)
{
	wrapper->inner->ops->close(wrapper->inner);
	wrapper_free(wrapper);
}

void wrapper_notify(struct wrapper *wrapper)
{
	atomic_fetch_add(&wrapper->generation, 1);
	for (unsigned int i = 0; i < wrapper->link.queue_count; i++)
		__atomic_store_n(&wrapper->link.queues[i]->shortcut, NULL, __ATOMIC_SEQ_CST);
}

void wrapper_set_observer(struct wrapper *wrapper, bool is_observer)
{
	struct uroce_link_shm *shm = wrapper->link.shm;

	if (shm != NULL && atomic_exchange(&wrapper->is_observer, is_observer) != is_observer)
		shm->count_observer(shm, is_observer ? 1 : -1);
}

void wrapper_bypass(struct wrapper_queue *queue)
{
	if (__atomic_load_n(&queue->base.shortcut, __ATOMIC_RELAXED) != NULL)
		return;
	__atomic_store_n(&queue->base.shortcut, queue->inner, __ATOMIC_SEQ_CST);
	/*
	 * Pairs with wrapper_notify, which raises `generation` and then clears `shortcut`. Either
	 * its store comes after ours, or this load sees the new generation.
	 */
	if (atomic_load(&queue->wrapper->generation) != queue->generation)
		__atomic_store_n(&queue->base.shortcut, NULL, __ATOMIC_SEQ_CST);
}

static struct uroce_link *inner_link(struct uroce_link *link)
{
	return container_of(link, struct wrapper, link)->inner;
}

static struct uroce_link_queue *inner_queue(struct uroce_link_queue *queue)
{
	return container_of(queue, struct wrapper_queue, base)->inner;
}

struct wrapper *wrapper_find(const struct wrapper_type *type, struct uroce_link *link)
{
	for (; link->ops->status == wrapper_status; link = inner_link(link))
		if (link->ops == &type->link_ops)
			return container_of(link, struct wrapper, link);
	return NULL;
}

struct uroce_link_status wrapper_status(struct uroce_link *link)
{
	return inner_link(link)->ops->status(inner_link(link));
}

struct uroce_link_losses wrapper_losses(struct uroce_link *link)
{
	return inner_link(link)->ops->losses(inner_link(link));
}

void wrapper_release(struct uroce_link_queue *queue, const struct uroce_frame *frames,
		     unsigned int count)
{
	inner_queue(queue)->ops->release(inner_queue(queue), frames, count);
}

int wrapper_descriptor(struct uroce_link_queue *queue)
{
	return inner_queue(queue)->ops->descriptor(inner_queue(queue));
}
