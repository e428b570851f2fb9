/* SPDX-License-Identifier: BSD-3-Clause */
/* ibv_alloc_buf's buffers. They are ordinary pages, and can't be exported as a dma-buf. */
#include <stdlib.h>
#include <sys/mman.h>

#include "verbs/device/device.h"
#include "verbs/ibv/newer_abi.h"

/* An empty buffer has an address too. */
static size_t mapped_length(size_t size)
{
	return size != 0 ? size : 1;
}

void *alloc_buf(struct ibv_pd *pd, size_t size, struct buffer **result)
{
	struct buffer *buffer = device_calloc(device_of(pd->context), sizeof(*buffer));
	void *addr;

	if (buffer == NULL)
		return NULL;
	addr = mmap(NULL, mapped_length(size), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
		    -1, 0);
	if (addr == MAP_FAILED) {
		free(buffer);
		return fail_with_null(-ENOMEM);
	}
	*buffer = (struct buffer){.pd = pd, .addr = addr, .size = size};
	*result = buffer;
	return addr;
}

void free_buf(struct buffer *buffer)
{
	munmap(buffer->addr, mapped_length(buffer->size));
	free(buffer);
}

int export_buf_dmabuf_fd(struct buffer *buffer)
{
	return fail_with_minus_one(-ENODATA);
}
