/* SPDX-License-Identifier: BSD-3-Clause */
#include "stats/slab.h"

#include <string.h>

/* Two cache lines, because processors fetch lines in pairs. */
#define SLAB_ALIGN_SLOTS (128 / sizeof(stats_slot))

static unsigned int stride_for(unsigned int slots)
{
	return (slots + SLAB_ALIGN_SLOTS - 1) / SLAB_ALIGN_SLOTS * SLAB_ALIGN_SLOTS;
}

size_t stats_slabs_size(unsigned int writers, unsigned int slots)
{
	return (size_t)writers * stride_for(slots) * sizeof(stats_slot);
}

void stats_slabs_init(struct stats_slabs *slabs, void *memory, unsigned int writers,
		      unsigned int slots)
{
	*slabs = (struct stats_slabs){
		.slots = memory,
		.writers = writers,
		.stride = stride_for(slots),
	};
}

stats_slot *stats_slab(const struct stats_slabs *slabs, unsigned int writer)
{
	return slabs->slots + (size_t)writer * slabs->stride;
}

void stats_slabs_read(const struct stats_slabs *slabs, int writer, uint64_t *values,
		      unsigned int count)
{
	unsigned int first = writer < 0 ? 0 : writer;
	unsigned int end = writer < 0 ? slabs->writers : first + 1;

	memset(values, 0, count * sizeof(*values));
	for (unsigned int w = first; w < end; w++) {
		const stats_slot *slab = stats_slab(slabs, w);

		for (unsigned int i = 0; i < count; i++)
			values[i] += stats_get(&slab[i]);
	}
}
