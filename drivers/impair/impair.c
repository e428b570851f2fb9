/* SPDX-License-Identifier: BSD-3-Clause */
/* The link, and its settings. */
#include "impair.h"

#include <errno.h>

#include <rte_ether.h>

static struct impair_queue *queue_at(struct uroce_impair *impair, unsigned int index)
{
	return impair_queue_of(impair->wrapper.link.queues[index]);
}

static void close_link(struct uroce_link *link)
{
	struct uroce_impair *impair = container_of(link, struct uroce_impair, wrapper.link);

	for (unsigned int i = 0; i < link->queue_count; i++)
		host_free(&impair->wrapper.allocator, queue_at(impair, i)->memory);
	pthread_mutex_destroy(&impair->lock);
	wrapper_close(&impair->wrapper);
}

int uroce_impair_open(struct uroce_link *inner, const struct uroce_allocator *allocator,
		      const struct uroce_clock *clock, struct uroce_impair **result)
{
	static const struct wrapper_type type = {
		.link_ops = {wrapper_status, wrapper_losses, close_link},
		.queue_ops = &impair_queue_ops,
		.size = sizeof(struct uroce_impair),
		.queue_size = sizeof(struct impair_queue),
	};
	struct wrapper *wrapper = wrapper_create(&type, inner, allocator);
	uint32_t longest = inner->mtu + RTE_ETHER_HDR_LEN + sizeof(struct rte_vlan_hdr);
	struct uroce_impair *impair;

	if (wrapper == NULL)
		return -ENOMEM;
	impair = container_of(wrapper, struct uroce_impair, wrapper);
	impair->clock = clock != NULL ? *clock : uroce_monotonic_clock;
	pthread_mutex_init(&impair->lock, NULL);
	for (unsigned int i = 0; i < inner->queue_count; i++) {
		queue_at(impair, i)->index = i;
		hold_init(&queue_at(impair, i)->hold, RTE_MIN(longest, LONGEST_ROCE_FRAME));
	}
	*result = impair;
	return 0;
}

struct uroce_link *uroce_impair_link(struct uroce_impair *impair)
{
	return &impair->wrapper.link;
}

static bool are_valid(const struct uroce_impair_settings *settings)
{
	for (unsigned int kind = 0; kind < UROCE_IMPAIRMENTS; kind++)
		if (!(settings->percent[kind] >= 0 && settings->percent[kind] <= 100))
			return false;
	return settings->delay_us <= UROCE_IMPAIR_MAX_DELAY_US && settings->qpn <= QPN_MASK;
}

static bool hold_frames(const struct uroce_impair_settings *settings)
{
	return settings->delay_us != 0 || settings->percent[UROCE_IMPAIR_DUP] != 0 ||
	       settings->percent[UROCE_IMPAIR_REORDER] != 0;
}

static int provide_memory(struct uroce_impair *impair)
{
	for (unsigned int i = 0; i < impair->wrapper.link.queue_count; i++) {
		struct impair_queue *queue = queue_at(impair, i);

		if (queue->memory == NULL)
			queue->memory = host_alloc(&impair->wrapper.allocator,
						   hold_memory_size(&queue->hold));
		if (queue->memory == NULL)
			return -ENOMEM;
	}
	return 0;
}

int uroce_impair_set(struct uroce_impair *impair, const struct uroce_impair_settings *settings)
{
	int error;

	if (!are_valid(settings))
		return -EINVAL;
	pthread_mutex_lock(&impair->lock);
	error = hold_frames(settings) ? provide_memory(impair) : 0;
	if (error == 0) {
		impair->settings = *settings;
		wrapper_notify(&impair->wrapper);
	}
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
	bool on = settings->delay_us != 0;

	for (unsigned int kind = 0; kind < UROCE_IMPAIRMENTS; kind++)
		on |= settings->percent[kind] != 0;
	return on;
}
