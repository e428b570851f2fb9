/* SPDX-License-Identifier: BSD-3-Clause */
/* Maps, registers and prepares an endpoint's buffer. */
#include "buffer.h"

#include <errno.h>
#include <numaif.h>
#include <string.h>
#include <sys/mman.h>

#include <rte_common.h>

#include "pattern.h"
#include "transport/qp/type.h"

#define PREPARE_AT_ONCE (UINT64_C(256) * 1024)
/* The nodes that one word of mbind's mask can name. */
#define MAX_NUMA_NODES 64

static void advise_placement(void *bytes, uint64_t length, struct uroce_device *device, bool huge)
{
	struct uroce_device_info info;
	unsigned long nodes;

	uroce_device_query(device, &info);
	/* madvise and mbind are only advice, and a container may forbid them. */
	madvise(bytes, length, huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
	if (info.numa_node >= 0 && info.numa_node < MAX_NUMA_NODES) {
		nodes = 1UL << info.numa_node;
		mbind(bytes, length, MPOL_PREFERRED, &nodes, MAX_NUMA_NODES + 1, 0);
	}
}

static int mmap_flags(const struct plan *plan)
{
	if (!plan->odp)
		return MAP_ANONYMOUS | MAP_PRIVATE;
	/* Verified contents must outlive an eviction, and shared pages do. */
	return MAP_ANONYMOUS | MAP_NORESERVE | (plan->verify ? MAP_SHARED : MAP_PRIVATE);
}

int buffer_create(struct buffer *buffer, struct uroce_device *device, const struct plan *plan,
		  unsigned int access)
{
	/* A UD receive begins with the GRH, which lands behind the slots. */
	uint64_t length =
		plan->buffer + (qp_type_info(plan->type)->datagram ? UROCE_GRH_LENGTH : 0);
	void *bytes = mmap(NULL, length, PROT_READ | PROT_WRITE, mmap_flags(plan), -1, 0);
	int error;

	if (bytes == MAP_FAILED)
		return uroce_device_count_error(device, -errno);
	if (plan->odp)
		access |= UROCE_ACCESS_ON_DEMAND;
	*buffer = (struct buffer){.bytes = bytes, .length = length, .access = access};
	advise_placement(bytes, length, device, !plan->odp);
	error = uroce_pd_create(device, &buffer->pd);
	if (error == 0)
		error = uroce_mr_register(buffer->pd, bytes, length, 0, access, &buffer->mr);
	if (error == 0)
		buffer->key = uroce_mr_key(buffer->mr);
	return error;
}

void buffer_destroy(struct buffer *buffer)
{
	if (buffer->mr != NULL)
		uroce_mr_deregister(buffer->mr);
	if (buffer->pd != NULL)
		uroce_pd_destroy(buffer->pd);
	if (buffer->bytes != NULL)
		munmap(buffer->bytes, buffer->length);
}

static bool fill_next_part(struct buffer *buffer, const struct plan *plan)
{
	uint64_t used = plan->slots * plan->size;
	uint64_t stop = RTE_MIN(buffer->prepared + PREPARE_AT_ONCE, used);

	if (plan->op != FLOW_READ || !plan->verify) {
		if (plan->odp)
			return true;
		memset(buffer->bytes + buffer->prepared, 0, stop - buffer->prepared);
		buffer->prepared = stop;
	}
	/* The target does not see a READ arrive, so each slot keeps one pattern. */
	while (buffer->prepared < stop) {
		uint64_t within = buffer->prepared % plan->size;
		uint64_t length = RTE_MIN(plan->size - within, PREPARE_AT_ONCE);

		pattern_fill(buffer->bytes + buffer->prepared, length,
			     pattern_from(pattern_of(buffer->prepared - within, 0), within));
		buffer->prepared += length;
	}
	return buffer->prepared == used;
}

/* A failed prefetch is ignored: a page that is not mapped now will fault later. */
static bool prefetch_next_part(struct buffer *buffer)
{
	struct uroce_advised range = {
		buffer->key, buffer->prefetched,
		RTE_MIN(buffer->length - buffer->prefetched, PREPARE_AT_ONCE)};

	uroce_mr_advise(buffer->pd, &range,
			buffer->access & UROCE_ACCESS_LOCAL_WRITE ? UROCE_ADVICE_WRITE
								  : UROCE_ADVICE_READ,
			true);
	buffer->prefetched += range.length;
	return buffer->prefetched == buffer->length;
}

bool buffer_prepare(struct buffer *buffer, const struct plan *plan)
{
	return fill_next_part(buffer, plan) && (!plan->prefetch || prefetch_next_part(buffer));
}

void buffer_evict(struct buffer *buffer)
{
	madvise(buffer->bytes, buffer->length, MADV_DONTNEED);
}
