/* SPDX-License-Identifier: BSD-3-Clause */
/* The fake link of link.h, which implements the operations of a link driver. */
#include "link.h"

#include <stdlib.h>
#include <string.h>

#include "runner.h"

/* Each frame is a block of its exact size, so that AddressSanitizer sees a read past its end. */
struct sim_buffer {
	STAILQ_ENTRY(sim_buffer) next;
	uint32_t length;
	uint8_t data[];
};

static struct sim_queue *own_queue(struct uroce_link_queue *queue)
{
	return (struct sim_queue *)queue;
}

static struct sim_port *own_port(struct uroce_link *link)
{
	return own_queue(link->queues[0])->port;
}

void sim_port_deliver(struct sim_port *port, const uint8_t *data, uint32_t length)
{
	struct sim_buffer *buffer = malloc(offsetof(struct sim_buffer, data) + length);
	unsigned int index = port->queue;

	if (port->spread && frame_is_roce(data, length))
		index = get_be(data + frame_l4_offset(data), 2) % 251 % port->link.queue_count;
	buffer->length = length;
	memcpy(buffer->data, data, length);
	if (port->marking && frame_is_roce(data, length))
		frame_set_ecn_mark(buffer->data);
	STAILQ_INSERT_TAIL(&port->queues[index].arrived, buffer, next);
}

bool sim_lane_drain(struct sim_lane *lane)
{
	if (lane->delayed == NULL)
		return false;
	sim_port_deliver(lane->to, lane->delayed->data, lane->delayed->length);
	lane->delayed = NULL;
	return true;
}

static bool happens(struct sim_lane *lane, unsigned int percent)
{
	return percent > 0 && random_below(&lane->seed, 100) < percent;
}

static void impair_and_deliver(struct sim_lane *lane, const struct sim_record *record)
{
	bool chosen =
		record->is_roce && lane->count <= 64 && (lane->drop_mask >> (lane->count - 1) & 1);
	bool too_long = lane->longest != 0 && record->length > lane->longest;

	if (lane->cut || chosen || too_long || happens(lane, lane->loss)) {
		lane->lost++;
		return;
	}
	if (happens(lane, lane->duplication)) {
		lane->duplicated++;
		sim_port_deliver(lane->to, record->data, record->length);
	}
	if (lane->delayed == NULL && happens(lane, lane->reordering)) {
		lane->reordered++;
		lane->delayed = record;
		return;
	}
	sim_port_deliver(lane->to, record->data, record->length);
	if (happens(lane, 50))
		sim_lane_drain(lane);
}

static void append_to_log(struct sim_record ***list, unsigned int *count, struct sim_record *record)
{
	/* The array doubles whenever `count` reaches a power of two. */
	if ((*count & (*count - 1)) == 0)
		*list = reallocarray(*list, 2 * *count + 1, sizeof(struct sim_record *));
	(*list)[(*count)++] = record;
}

static bool is_for_itself(const struct sim_port *port, const struct sim_record *record)
{
	return record->is_roce && port->link.procs == NULL &&
	       memcmp(record->data, port->link.mac, 6) == 0;
}

/* The BTH's reserved bit that marks a further piece of a READ. */
#define CONTINUES_READ 0x10

static void transmit(struct sim_port *port, struct sim_record *record)
{
	struct sim_lane *lane = &port->out;

	record->time = *port->now;
	record->is_roce = !port->corrupted && frame_is_roce(record->data, record->length);
	assert_in_range(record->length - frame_l3_offset(record->data), 28, port->link.mtu);
	if (record->is_roce) {
		frame_decode(record->data, record->length, &record->packet);
		assert_true(port->had_bottleneck || record->packet.bottleneck_mbps == 0);
		if (!port->link.may_drop)
			assert_true((record->packet.reserved == 0 ||
				     (port->had_bottleneck &&
				      record->packet.reserved == CONTINUES_READ)) &&
				    record->packet.opcode != SACK);
		/* The copy of a multicast frame for the device's own members stays off the wire. */
		if (is_for_itself(port, record) && record->packet.dest_qpn == SIM_GROUP_QPN) {
			sim_port_deliver(port, record->data, record->length);
			free(record);
			return;
		}
		port->tally.sent_roce++;
		port->tally.sent_roce_bytes += record->length - frame_l3_offset(record->data);
	} else {
		port->tally.sent_other++;
	}
	if (port->refusals > 0) {
		port->refusals--;
		free(record);
		return;
	}
	if (record->is_roce)
		append_to_log(&lane->log, &lane->count, record);
	else
		append_to_log(&lane->others, &lane->other_count, record);
	if (is_for_itself(port, record))
		sim_port_deliver(port, record->data, record->length);
	else
		impair_and_deliver(lane, record);
}

static unsigned int queue_receive(struct uroce_link_queue *base, struct uroce_frame *frames,
				  unsigned int max)
{
	struct sim_queue *queue = own_queue(base);
	struct sim_buffer *buffer;
	unsigned int count = 0;

	while (count < max && (buffer = STAILQ_FIRST(&queue->arrived)) != NULL) {
		STAILQ_REMOVE_HEAD(&queue->arrived, next);
		frames[count++] = (struct uroce_frame){buffer->data, buffer->length, 0, buffer};
	}
	queue->port->tally.delivered += count;
	queue->port->tally.lent += count;
	return count;
}

static void queue_release(struct uroce_link_queue *base, const struct uroce_frame *frames,
			  unsigned int count)
{
	own_queue(base)->port->tally.lent -= count;
	for (unsigned int i = 0; i < count; i++) {
		struct sim_buffer *buffer = frames[i].handle;

		explicit_bzero(buffer->data, buffer->length);
		free(buffer);
	}
}

static uint8_t *queue_reserve(struct uroce_link_queue *base, struct uroce_qpn_pair qpns,
			      uint32_t length)
{
	struct sim_queue *queue = own_queue(base);
	uint32_t room = length < UROCE_MIN_FRAME_ROOM ? UROCE_MIN_FRAME_ROOM : length;

	if (queue->port->room == 0 || queue->reserved_count == COUNT_OF(queue->reserved))
		return NULL;
	if (queue->port->room != SIM_UNLIMITED)
		queue->port->room--;

	struct sim_record *record = malloc(offsetof(struct sim_record, data) + room);

	record->length = length;
	queue->reserved[queue->reserved_count++] = record;
	/* The poison shows any byte that the device leaves unwritten. */
	return memset(record->data, queue->port->poison, room);
}

static void queue_cancel(struct uroce_link_queue *base)
{
	struct sim_queue *queue = own_queue(base);

	assert_true(queue->reserved_count > 0);
	free(queue->reserved[--queue->reserved_count]);
	if (queue->port->room != SIM_UNLIMITED)
		queue->port->room++;
}

static struct uroce_flush_result queue_flush(struct uroce_link_queue *base)
{
	struct sim_queue *queue = own_queue(base);
	uint32_t count = queue->reserved_count, refusals = queue->port->refusals;

	if (queue->port->backlogged)
		return (struct uroce_flush_result){.backlog = count};
	queue->reserved_count = 0;
	for (unsigned int i = 0; i < count; i++)
		transmit(queue->port, queue->reserved[i]);
	return (struct uroce_flush_result){.refused = refusals - queue->port->refusals};
}

static int queue_descriptor(struct uroce_link_queue *queue)
{
	return UROCE_LINK_MUST_POLL;
}

static struct uroce_link_status link_status(struct uroce_link *link)
{
	return own_port(link)->status;
}

static struct uroce_link_losses link_losses(struct uroce_link *link)
{
	return own_port(link)->losses;
}

static void link_close(struct uroce_link *link)
{
	assert_false(own_port(link)->closed);
	own_port(link)->closed = true;
}

void sim_port_init(struct sim_port *port, struct sim_port *peer, unsigned int queue_count,
		   const uint64_t *now)
{
	static const struct uroce_link_ops link_ops = {
		.status = link_status,
		.losses = link_losses,
		.close = link_close,
	};
	static const struct uroce_link_queue_ops queue_ops = {
		.receive = queue_receive,
		.release = queue_release,
		.reserve = queue_reserve,
		.cancel = queue_cancel,
		.flush = queue_flush,
		.descriptor = queue_descriptor,
	};

	*port = (struct sim_port){
		.room = SIM_UNLIMITED,
		.poison = 0xee,
		.status = {.up = true, .speed = 100000},
		.link = {.ops = &link_ops, .driver = "sim", .mtu = 4200, .capacity = 1024},
		.out.to = peer,
		.now = now,
	};
	port->link.numa_node = -1;
	port->link.queue_count = queue_count;
	port->link.queues = port->queue_list;
	for (unsigned int i = 0; i < queue_count; i++) {
		port->queues[i].queue.ops = &queue_ops;
		port->queues[i].port = port;
		STAILQ_INIT(&port->queues[i].arrived);
		port->queue_list[i] = &port->queues[i].queue;
	}
}

void sim_lane_clear(struct sim_lane *lane)
{
	while (lane->count > 0)
		free(lane->log[--lane->count]);
	while (lane->other_count > 0)
		free(lane->others[--lane->other_count]);
	lane->delayed = NULL;
	lane->drop_mask = 0;
	lane->lost = lane->duplicated = lane->reordered = 0;
}

void sim_port_free(struct sim_port *port)
{
	struct uroce_frame frame;

	for (unsigned int i = 0; i < port->link.queue_count; i++) {
		while (queue_receive(port->queue_list[i], &frame, 1) > 0)
			queue_release(port->queue_list[i], &frame, 1);
		while (port->queues[i].reserved_count > 0)
			queue_cancel(port->queue_list[i]);
	}
	sim_lane_clear(&port->out);
	free(port->out.log);
	free(port->out.others);
}
