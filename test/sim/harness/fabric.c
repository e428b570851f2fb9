/* SPDX-License-Identifier: BSD-3-Clause */
/* The simulated switch of fabric.h. */
#include "fabric.h"

#include <stdlib.h>
#include <string.h>

#include "packet.h"
#include "runner.h"

#define TRANSMIT_RING_BYTES 65536

struct fabric_frame {
	STAILQ_ENTRY(fabric_frame) next;
	double due; /* when it reaches the far end of its link, in ns */
	struct fabric_host *source;
	uint32_t length;
	uint8_t data[AT_IP + FABRIC_MTU];
};

static void fifo_push(struct fabric_fifo *fifo, struct fabric_frame *frame)
{
	STAILQ_INSERT_TAIL(&fifo->frames, frame, next);
	fifo->bytes += frame->length;
}

static struct fabric_frame *fifo_pop(struct fabric_fifo *fifo)
{
	struct fabric_frame *frame = STAILQ_FIRST(&fifo->frames);

	STAILQ_REMOVE_HEAD(&fifo->frames, next);
	fifo->bytes -= frame->length;
	return frame;
}

static bool is_due(const struct fabric_fifo *fifo, double time)
{
	return fifo->bytes != 0 && STAILQ_FIRST(&fifo->frames)->due <= time;
}

static struct fabric_frame *new_frame(struct fabric *fabric)
{
	return fabric->spare.bytes != 0 ? fifo_pop(&fabric->spare)
					: malloc(sizeof(struct fabric_frame));
}

static uint32_t link_mbps(const struct fabric *fabric)
{
	return fabric->fast_mbps ?: fabric->mbps;
}

/* Puts a frame on the link to the switch, once that is free. */
static void start_transmission(struct fabric_host *host, struct fabric_frame *frame)
{
	if (host->up_free < (double)host->fabric->now)
		host->up_free = (double)host->fabric->now;
	host->up_free += (frame->length + BOTTLENECK_FRAMING) * 8e3 / link_mbps(host->fabric);
	frame->due = host->up_free + FABRIC_DELAY_NS;
	fifo_push(&host->up, frame);
}

/* Moves what the host's port has sent by `time` to the link. */
static void drain_port(struct fabric_host *host, uint64_t time)
{
	for (struct bottleneck_frame *frame; (frame = bottleneck_dequeue(&host->port, time));) {
		/* The last byte of the source MAC is the sender's number. */
		host->fabric->hosts[frame->data[11]].forwarded +=
			frame->length + BOTTLENECK_FRAMING;
		STAILQ_INSERT_TAIL(&host->down, frame, next);
	}
}

uint32_t fabric_queued(const struct fabric_host *host)
{
	return host->port.held_bytes;
}

static void enqueue_at_port(struct fabric_host *host, struct fabric_frame *frame)
{
	const struct uroce_frame lent = {.data = frame->data, .length = frame->length};
	struct fabric *fabric = host->fabric;

	drain_port(host, (uint64_t)frame->due);
	if ((fabric->loss_ppm != 0 && random_below(&fabric->seed, 1000000) < fabric->loss_ppm) ||
	    bottleneck_enqueue(&host->port, &lent, (uint64_t)frame->due, 0) != 0)
		fabric->dropped++;
	if (fabric_queued(host) > fabric->longest_queue)
		fabric->longest_queue = fabric_queued(host);
}

static void forward(struct fabric *fabric, struct fabric_frame *frame)
{
	if (frame->data[0] & 1) {
		FOR_EACH (host, fabric->hosts)
			if (host != frame->source)
				enqueue_at_port(host, frame);
	} else {
		assert_in_range(frame->data[5], 0, FABRIC_HOSTS - 1);
		enqueue_at_port(&fabric->hosts[frame->data[5]], frame);
	}
	fifo_push(&fabric->spare, frame);
}

static struct fabric_fifo *next_to_arrive(struct fabric *fabric)
{
	struct fabric_fifo *first = NULL;
	double time = (double)fabric->now;

	FOR_EACH (host, fabric->hosts)
		if (is_due(&host->up, time)) {
			first = &host->up;
			time = STAILQ_FIRST(&first->frames)->due;
		}
	return first;
}

void fabric_advance(struct fabric *fabric, uint64_t ns)
{
	fabric->now += ns;
	for (struct fabric_fifo *fifo; (fifo = next_to_arrive(fabric)) != NULL;)
		forward(fabric, fifo_pop(fifo));
	FOR_EACH (host, fabric->hosts)
		drain_port(host, fabric->now);
}

static bool has_room(const struct fabric_host *host)
{
	return host->up.bytes < TRANSMIT_RING_BYTES &&
	       host->reserved_count < COUNT_OF(host->reserved);
}

static bool has_arrival(const struct fabric_host *host)
{
	return !STAILQ_EMPTY(&host->down) &&
	       STAILQ_FIRST(&host->down)->due_ns + FABRIC_DELAY_NS <= host->fabric->now;
}

bool fabric_host_has_work(const struct fabric_host *host)
{
	return has_arrival(host) || (host->was_refused && has_room(host));
}

static unsigned int host_receive(struct uroce_link_queue *queue, struct uroce_frame *frames,
				 unsigned int max)
{
	struct fabric_host *host = (struct fabric_host *)queue;
	unsigned int count = 0;

	host->was_refused = false;
	while (count < max && has_arrival(host)) {
		struct bottleneck_frame *frame = STAILQ_FIRST(&host->down);

		STAILQ_REMOVE_HEAD(&host->down, next);
		frames[count++] = (struct uroce_frame){frame->data, frame->length, 0, frame};
	}
	return count;
}

static void host_release(struct uroce_link_queue *queue, const struct uroce_frame *frames,
			 unsigned int count)
{
	for (unsigned int i = 0; i < count; i++)
		free(frames[i].handle);
}

static uint8_t *host_reserve(struct uroce_link_queue *queue, struct uroce_qpn_pair qpns,
			     uint32_t length)
{
	struct fabric_host *host = (struct fabric_host *)queue;
	struct fabric_frame *frame;

	if (!has_room(host)) {
		host->was_refused = true;
		return NULL;
	}
	frame = host->reserved[host->reserved_count++] = new_frame(host->fabric);
	frame->source = host;
	frame->length = length;
	return frame->data;
}

static void host_cancel(struct uroce_link_queue *queue)
{
	struct fabric_host *host = (struct fabric_host *)queue;

	fifo_push(&host->fabric->spare, host->reserved[--host->reserved_count]);
}

static struct uroce_flush_result host_flush(struct uroce_link_queue *queue)
{
	struct fabric_host *host = (struct fabric_host *)queue;
	struct fabric *fabric = host->fabric;

	for (unsigned int i = 0; i < host->reserved_count; i++) {
		host->sent_data += host->reserved[i]->length > FABRIC_MTU / 2;
		start_transmission(host, host->reserved[i]);
		if (fabric->jitter_ns != 0)
			host->reserved[i]->due +=
				(double)random_below(&fabric->seed, fabric->jitter_ns);
	}
	host->reserved_count = 0;
	return (struct uroce_flush_result){0};
}

static struct uroce_link_status host_status(struct uroce_link *link)
{
	const struct fabric_host *host = (struct fabric_host *)link->queues[0];

	return (struct uroce_link_status){.up = true, .speed = link_mbps(host->fabric)};
}

static struct uroce_link_losses host_losses(struct uroce_link *link)
{
	return (struct uroce_link_losses){0};
}

static void host_close(struct uroce_link *link)
{
	host_flush(link->queues[0]);
}

/* The port overwrites all of a frame, so zeroing it would only slow the simulation. */
static void *alloc_frame(void *context, size_t size)
{
	return malloc(size);
}

static void free_frame(void *context, void *frame)
{
	free(frame);
}

static void init_port(struct fabric *fabric, struct fabric_host *host)
{
	static const struct uroce_allocator allocator = {alloc_frame, free_frame, NULL};
	uint32_t depth = fabric->marks ? BOTTLENECK_DEFAULT : BOTTLENECK_MAX_BYTES;
	struct bottleneck_settings settings = {fabric->mbps, fabric->buffer, depth, depth};

	if (fabric->fast_mbps != 0)
		settings = (struct bottleneck_settings){fabric->fast_mbps, BOTTLENECK_MAX_BYTES,
							BOTTLENECK_MAX_BYTES, BOTTLENECK_MAX_BYTES};
	bottleneck_init(&host->port, &allocator, fabric->seed + (host - fabric->hosts));
	bottleneck_configure(&host->port, settings, &host->port_free_at, 0);
}

void fabric_init(struct fabric *fabric)
{
	static const struct uroce_link_ops link_ops = {
		.status = host_status,
		.losses = host_losses,
		.close = host_close,
	};
	static const struct uroce_link_queue_ops queue_ops = {
		.receive = host_receive,
		.release = host_release,
		.reserve = host_reserve,
		.cancel = host_cancel,
		.flush = host_flush,
	};

	STAILQ_INIT(&fabric->spare.frames);
	FOR_EACH (host, fabric->hosts) {
		host->fabric = fabric;
		host->queue.ops = &queue_ops;
		host->queues[0] = &host->queue;
		host->link = (struct uroce_link){
			.ops = &link_ops,
			.driver = "fabric",
			.mac = {0x02, 0x51, 0, 0, 0, host - fabric->hosts},
			.mtu = FABRIC_MTU,
			.capacity = 1024,
			.may_drop = fabric->may_drop[host - fabric->hosts],
			.numa_node = -1,
			.queue_count = 1,
			.queues = host->queues,
		};
		STAILQ_INIT(&host->up.frames);
		STAILQ_INIT(&host->down);
		init_port(fabric, host);
	}
}

static void fifo_free(struct fabric_fifo *fifo)
{
	while (fifo->bytes != 0)
		free(fifo_pop(fifo));
}

void fabric_free(struct fabric *fabric)
{
	FOR_EACH (host, fabric->hosts) {
		fifo_free(&host->up);
		STAILQ_CONCAT(&host->port.frames, &host->down);
		bottleneck_discard(&host->port);
	}
	fifo_free(&fabric->spare);
}
