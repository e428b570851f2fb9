/* SPDX-License-Identifier: BSD-3-Clause */
/* Opens and closes the impairing link, and changes its settings. */
#include "impair.h"

#include <errno.h>

#include <rte_ether.h>

static struct impair_queue *queue_at(struct uroce_impair *impair, unsigned int index)
{
	return impair_queue_of(impair->wrapper.link.queues[index]);
}

static void impair_close(struct uroce_link *link)
{
	struct uroce_impair *impair = container_of(link, struct uroce_impair, wrapper.link);

	for (unsigned int i = 0; i < link->queue_count; i++)
		host_free(&impair->wrapper.allocator, queue_at(impair, i)->memory);
	pthread_mutex_destroy(&impair->lock);
	wrapper_close(&impair->wrapper);
}

static const struct wrapper_type wrapper_type = {
	.link_ops = {wrapper_status, wrapper_losses, impair_close},
	.queue_ops = &impair_queue_ops,
	.size = sizeof(struct uroce_impair),
	.queue_size = sizeof(struct impair_queue),
};

int uroce_impair_open(struct uroce_link *inner, const struct uroce_allocator *allocator,
		      const struct uroce_clock *clock, struct uroce_impair **result)
{
	struct wrapper *wrapper = wrapper_create(&wrapper_type, inner, allocator);
	uint32_t longest = inner->mtu + RTE_ETHER_HDR_LEN + sizeof(struct rte_vlan_hdr);
	struct uroce_impair *impair;

	if (wrapper == NULL)
		return -ENOMEM;
	impair = container_of(wrapper, struct uroce_impair, wrapper);
	impair->clock = clock != NULL ? *clock : uroce_monotonic_clock;
	pthread_mutex_init(&impair->lock, NULL);
	for (unsigned int i = 0; i < inner->queue_count; i++) {
		queue_at(impair, i)->index = i;
		delay_queue_init(&queue_at(impair, i)->delayed, RTE_MIN(longest, MAX_ROCE_FRAME),
				 inner->procs != NULL);
	}
	*result = impair;
	return 0;
}

struct uroce_impair *uroce_impair_find(struct uroce_link *link)
{
	struct wrapper *wrapper = wrapper_find(&wrapper_type, link);

	return wrapper != NULL ? container_of(wrapper, struct uroce_impair, wrapper) : NULL;
}

struct uroce_link *uroce_impair_link(struct uroce_impair *impair)
{
	return &impair->wrapper.link;
}

static bool settings_are_valid(const struct uroce_impair_settings *settings)
{
	/* The test is negated so that it refuses NaN too. */
	for (unsigned int kind = 0; kind < UROCE_IMPAIRMENTS; kind++)
		if (!(settings->percent[kind] >= 0 && settings->percent[kind] <= 100))
			return false;
	return settings->delay_us <= UROCE_IMPAIR_MAX_DELAY_US && settings->qpn <= QPN_MASK &&
	       settings->nth <= UROCE_IMPAIR_MAX_NTH;
}

static bool needs_delay_memory(const struct uroce_impair_settings *settings)
{
	return settings->delay_us != 0 || settings->percent[UROCE_IMPAIR_DUP] != 0 ||
	       settings->percent[UROCE_IMPAIR_REORDER] != 0 ||
	       (uroce_impair_is_on(settings) && settings_decide_at_flush(settings));
}

static int alloc_delay_memory(struct uroce_impair *impair)
{
	for (unsigned int i = 0; i < impair->wrapper.link.queue_count; i++) {
		struct impair_queue *queue = queue_at(impair, i);

		if (queue->memory == NULL)
			queue->memory = host_alloc(&impair->wrapper.allocator,
						   delay_queue_memory_size(&queue->delayed));
		if (queue->memory == NULL)
			return -ENOMEM;
	}
	return 0;
}

/* The caller has the lock. */
static int change_settings(struct uroce_impair *impair,
			   const struct uroce_impair_settings *settings,
			   struct uroce_impair_sharing sharing)
{
	if (!settings_are_valid(settings))
		return -EINVAL;
	if (needs_delay_memory(settings) && alloc_delay_memory(impair) != 0)
		return -ENOMEM;
	if (sharing.count == NULL) {
		sharing.count = &impair->counts[impair->changes++ % RTE_DIM(impair->counts)];
		__atomic_store_n(sharing.count, 0, __ATOMIC_RELAXED);
	}
	impair->settings = *settings;
	impair->sharing = sharing;
	wrapper_notify(&impair->wrapper);
	wrapper_set_observer(&impair->wrapper, uroce_impair_is_on(settings));
	return 0;
}

int uroce_impair_set(struct uroce_impair *impair, const struct uroce_impair_settings *settings)
{
	int error;

	pthread_mutex_lock(&impair->lock);
	error = change_settings(impair, settings,
				(struct uroce_impair_sharing){.version = impair->sharing.version});
	pthread_mutex_unlock(&impair->lock);
	return error;
}

int uroce_impair_set_shared(struct uroce_impair *impair,
			    const struct uroce_impair_settings *settings,
			    const struct uroce_impair_sharing *sharing)
{
	int error = -EALREADY;

	pthread_mutex_lock(&impair->lock);
	if (!impair->is_shared || (int32_t)(sharing->version - impair->sharing.version) > 0)
		error = change_settings(impair, settings, *sharing);
	impair->is_shared |= error == 0;
	pthread_mutex_unlock(&impair->lock);
	return error;
}

void uroce_impair_get(struct uroce_impair *impair, struct uroce_impair_settings *settings)
{
	pthread_mutex_lock(&impair->lock);
	*settings = impair->settings;
	pthread_mutex_unlock(&impair->lock);
}

bool uroce_impair_is_on(const struct uroce_impair_settings *settings)
{
	for (unsigned int kind = 0; kind < UROCE_IMPAIRMENTS; kind++)
		if (settings->percent[kind] != 0)
			return true;
	return settings->delay_us != 0;
}
