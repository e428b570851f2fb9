/* SPDX-License-Identifier: BSD-3-Clause */
#include "buffer.h"

#include <errno.h>
#include <numaif.h>
#include <string.h>
#include <sys/mman.h>

#include <rte_common.h>

#include "pattern.h"

#define PREPARE_AT_ONCE UINT64_C(262144)

static void place(void *bytes, uint64_t length, struct uroce_device *device)
{
	struct uroce_device_info info;
	unsigned long nodes;

	uroce_device_query(device, &info);
	/* Both are advice, and a container may forbid them. */
	madvise(bytes, length, MADV_HUGEPAGE);
	if (info.numa_node >= 0 && info.numa_node < 64) {
		nodes = 1UL << info.numa_node;
		mbind(bytes, length, MPOL_PREFERRED, &nodes, 64 + 1, 0);
	}
}

int buffer_create(struct buffer *buffer, struct uroce_device *device, uint64_t length,
		  unsigned int access)
{
	void *bytes =
		mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	int error;

	if (bytes == MAP_FAILED)
		return -errno;
	*buffer = (struct buffer){.bytes = bytes, .length = length};
	place(bytes, length, device);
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

bool buffer_prepare(struct buffer *buffer, const struct plan *plan)
{
	uint64_t used = plan->slots * plan->size;
	uint64_t stop = RTE_MIN(buffer->prepared + PREPARE_AT_ONCE, used);

	if (plan->op != FLOW_READ || !plan->verify) {
		memset(buffer->bytes + buffer->prepared, 0, stop - buffer->prepared);
		buffer->prepared = stop;
	}
	/* The target of a read can't know when it comes, so each slot keeps one pattern. */
	while (buffer->prepared < stop) {
		uint64_t within = buffer->prepared % plan->size;
		uint64_t length = RTE_MIN(plan->size - within, PREPARE_AT_ONCE);

		pattern_fill(buffer->bytes + buffer->prepared, length,
			     pattern_from(pattern_of(buffer->prepared - within, 0), within));
		buffer->prepared += length;
	}
	return buffer->prepared == used;
}
