/* SPDX-License-Identifier: BSD-3-Clause */
#include "verbs/monitor/traffic_flag.h"

#include <errno.h>
#include <sys/mman.h>

#include "link/wrapper.h"
#include "verbs/process/flag_file.h"

struct traffic_flag {
	struct wrapper wrapper;
	volatile uint8_t *sent;
};

struct flag_queue {
	struct wrapper_queue wrapped;
	bool latest_is_roce;
	uint64_t frames; /* RoCE frames that were reserved and not cancelled */
};

static struct flag_queue *queue_of(struct uroce_link_queue *link_queue)
{
	return container_of(link_queue, struct flag_queue, wrapped.base);
}

static unsigned int flag_receive(struct uroce_link_queue *link_queue, struct uroce_frame *frames,
				 unsigned int max)
{
	struct flag_queue *queue = queue_of(link_queue);

	wrapper_has_update(&queue->wrapped);
	if (queue->frames != 0)
		wrapper_bypass(&queue->wrapped);
	return queue->wrapped.inner->ops->receive(queue->wrapped.inner, frames, max);
}

static uint8_t *flag_reserve(struct uroce_link_queue *link_queue, struct uroce_qpn_pair qpns,
			     uint32_t length)
{
	struct flag_queue *queue = queue_of(link_queue);
	uint8_t *data;

	/* A post may come before the first step, and the inner link needs its slab to count it. */
	wrapper_has_update(&queue->wrapped);
	data = queue->wrapped.inner->ops->reserve(queue->wrapped.inner, qpns, length);
	if (data == NULL)
		return NULL;
	queue->latest_is_roce = qpns.dest_qpn != 0 || qpns.source_qpn != 0;
	if (queue->latest_is_roce)
		queue->frames++;
	return data;
}

static void flag_cancel(struct uroce_link_queue *link_queue)
{
	struct flag_queue *queue = queue_of(link_queue);

	if (queue->latest_is_roce)
		queue->frames--;
	queue->wrapped.inner->ops->cancel(queue->wrapped.inner);
}

static struct uroce_flush_result flag_flush(struct uroce_link_queue *link_queue)
{
	struct flag_queue *queue = queue_of(link_queue);

	if (queue->frames != 0)
		*container_of(queue->wrapped.wrapper, struct traffic_flag, wrapper)->sent = 1;
	return queue->wrapped.inner->ops->flush(queue->wrapped.inner);
}

static void close_link(struct uroce_link *link)
{
	struct traffic_flag *traffic_flag = container_of(link, struct traffic_flag, wrapper.link);

	munmap((void *)traffic_flag->sent, 1);
	wrapper_close(&traffic_flag->wrapper);
}

int traffic_flag_wrap(struct uroce_link **link, const char *path)
{
	static const struct uroce_link_queue_ops queue_ops = {
		.receive = flag_receive,
		.release = wrapper_release,
		.reserve = flag_reserve,
		.cancel = flag_cancel,
		.flush = flag_flush,
		.descriptor = wrapper_descriptor,
	};
	static const struct wrapper_type type = {
		.link_ops = {wrapper_status, wrapper_losses, close_link},
		.queue_ops = &queue_ops,
		.size = sizeof(struct traffic_flag),
		.queue_size = sizeof(struct flag_queue),
	};
	uint8_t *sent = flag_file_map(path);
	struct wrapper *wrapper;

	if (sent == NULL)
		return -errno;
	wrapper = wrapper_create(&type, *link, NULL);
	if (wrapper == NULL) {
		munmap(sent, 1);
		return -ENOMEM;
	}
	container_of(wrapper, struct traffic_flag, wrapper)->sent = sent;
	*link = &wrapper->link;
	return 0;
}
