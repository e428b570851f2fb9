/* SPDX-License-Identifier: BSD-3-Clause */
/* Lets a driver count an event in the slab of its queue's engine. */
#pragma once

#include "stats/counters.h"
#include "stats/slab.h"
#include "uroce_link.h"

/* Does nothing while no device is open on the link. */
static inline void link_queue_add(const struct uroce_link_queue *queue, enum counter counter,
				  uint64_t amount)
{
	stats_slot *slab = queue->slab;

	if (slab != NULL)
		stats_count(&slab[counter], amount);
}

static inline void link_queue_count(const struct uroce_link_queue *queue, enum counter counter)
{
	link_queue_add(queue, counter, 1);
}
