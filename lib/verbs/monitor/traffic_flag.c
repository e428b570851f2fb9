/* SPDX-License-Identifier: BSD-3-Clause */
#include "verbs/monitor/traffic_flag.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/mapping.h"
#include "link/wrapper.h"

struct witness {
	struct wrapper wrapper;
	volatile uint8_t *sent;
};

struct witness_queue {
	struct wrapper_queue wrapped;
	bool latest_is_roce;
	uint64_t frames; /* of RoCE, reserved and not taken back */
};

static struct witness_queue *queue_of(struct uroce_link_queue *link_queue)
{
	return container_of(link_queue, struct witness_queue, wrapped.base);
}

static unsigned int receive(struct uroce_link_queue *link_queue, struct uroce_frame *frames,
			    unsigned int max)
{
	struct witness_queue *queue = queue_of(link_queue);

	wrapper_has_update(&queue->wrapped);
	if (queue->frames != 0)
		wrapper_step_aside(&queue->wrapped);
	return queue->wrapped.inner->ops->receive(queue->wrapped.inner, frames, max);
}

static uint8_t *reserve(struct uroce_link_queue *link_queue, struct uroce_qpn_pair ends,
			uint32_t length)
{
	struct witness_queue *queue = queue_of(link_queue);
	uint8_t *data = queue->wrapped.inner->ops->reserve(queue->wrapped.inner, ends, length);

	if (data == NULL)
		return NULL;
	queue->latest_is_roce = ends.dest_qpn != 0 || ends.source_qpn != 0;
	queue->frames += queue->latest_is_roce;
	return data;
}

static void cancel(struct uroce_link_queue *link_queue)
{
	struct witness_queue *queue = queue_of(link_queue);

	queue->frames -= queue->latest_is_roce;
	queue->wrapped.inner->ops->cancel(queue->wrapped.inner);
}

static struct uroce_flush_result flush(struct uroce_link_queue *link_queue)
{
	struct witness_queue *queue = queue_of(link_queue);

	if (queue->frames != 0)
		*container_of(queue->wrapped.wrapper, struct witness, wrapper)->sent = 1;
	return queue->wrapped.inner->ops->flush(queue->wrapped.inner);
}

static void close_link(struct uroce_link *link)
{
	struct witness *witness = container_of(link, struct witness, wrapper.link);

	munmap((void *)witness->sent, 1);
	wrapper_close(&witness->wrapper);
}

/* A mapping needs no descriptor, which the program might close. */
static void *map_file(const char *path)
{
	int descriptor = open(path, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
	void *memory;

	if (descriptor < 0)
		return MAP_FAILED;
	memory = mapping_create(1, descriptor);
	close(descriptor);
	return memory;
}

int witness_wrap(struct uroce_link **link, const char *path)
{
	static const struct uroce_link_queue_ops queue_ops = {
		.receive = receive,
		.release = wrapper_release,
		.reserve = reserve,
		.cancel = cancel,
		.flush = flush,
		.descriptor = wrapper_descriptor,
	};
	static const struct wrapper_type type = {
		.link_ops = {wrapper_status, wrapper_losses, close_link},
		.queue_ops = &queue_ops,
		.size = sizeof(struct witness),
		.queue_size = sizeof(struct witness_queue),
	};
	void *sent = map_file(path);
	struct wrapper *wrapper;

	if (sent == MAP_FAILED)
		return -errno;
	wrapper = wrapper_create(&type, *link, NULL);
	if (wrapper == NULL) {
		munmap(sent, 1);
		return -ENOMEM;
	}
	container_of(wrapper, struct witness, wrapper)->sent = sent;
	*link = &wrapper->link;
	return 0;
}
