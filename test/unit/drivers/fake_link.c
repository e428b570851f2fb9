/* SPDX-License-Identifier: BSD-3-Clause */
/* The inner link of the tests of impair and capture. */
#include "fake_link.h"

#include <string.h>

#include <rte_ether.h>
#include <rte_udp.h>

#include "wire/roce.h"

struct fake_link fake;

static struct fake_queue *fake_of(struct uroce_link_queue *queue)
{
	return container_of(queue, struct fake_queue, base);
}

static unsigned int fake_receive(struct uroce_link_queue *queue, struct uroce_frame *frames,
				 unsigned int max)
{
	frames[0] = fake_of(queue)->arrival;
	fake_of(queue)->arrival.data = NULL;
	return frames[0].data != NULL;
}

static uint8_t *fake_reserve(struct uroce_link_queue *link_queue, struct uroce_qpn_pair qpns,
			     uint32_t length)
{
	struct fake_queue *queue = fake_of(link_queue);

	assert_int_equal(length, FRAME_LENGTH);
	if (queue->reserved >= queue->room)
		return NULL;
	return queue->frames[(queue->sent + queue->reserved++) % FAKE_FRAMES];
}

static void fake_cancel(struct uroce_link_queue *queue)
{
	assert_int_not_equal(fake_of(queue)->reserved--, 0);
}

static struct uroce_flush_result fake_flush(struct uroce_link_queue *queue)
{
	fake_of(queue)->sent += fake_of(queue)->reserved;
	fake_of(queue)->reserved = 0;
	return (struct uroce_flush_result){0};
}

static void close_link(struct uroce_link *link)
{
	fake.closed = true;
}

void fake_init(void)
{
	static const struct uroce_link_ops ops = {.close = close_link};
	static const struct uroce_link_queue_ops queue_ops = {
		.receive = fake_receive,
		.reserve = fake_reserve,
		.cancel = fake_cancel,
		.flush = fake_flush,
	};

	memset(&fake, 0, sizeof(fake));
	heap_init(&fake.heap);
	fake.base = (struct uroce_link){
		.ops = &ops, .mtu = 352, .queue_count = FAKE_QUEUES, .queues = fake.queue_list};
	for (unsigned int i = 0; i < FAKE_QUEUES; i++) {
		fake.queues[i].base.ops = &queue_ops;
		fake.queues[i].room = FAKE_FRAMES;
		fake.queue_list[i] = &fake.queues[i].base;
	}
}

void fake_close(struct uroce_link *outermost)
{
	outermost->ops->close(outermost);
	assert_true(fake.closed);
	assert_int_equal(fake.heap.blocks, 0);
}

struct uroce_link_queue *begin_step(struct uroce_link *outermost, unsigned int engine)
{
	struct uroce_link_queue *queue = outermost->queues[engine];

	queue->slab = fake.queues[engine].slab;
	for (;;) {
		/* Pairs with the wrapper's store to `shortcut`. */
		struct uroce_link_queue *inner =
			__atomic_load_n(&queue->shortcut, __ATOMIC_ACQUIRE);

		if (inner == NULL)
			break;
		queue = inner;
	}
	queue->ops->receive(queue, &(struct uroce_frame){0}, 1);
	return queue;
}

unsigned int frame_write(uint8_t *frame, uint32_t id, unsigned int kind)
{
	unsigned int offset = RTE_ETHER_HDR_LEN + (kind & FRAME_TAGGED ? 4 : 0);
	uint8_t traffic_class = 26 << 2 | (kind & FRAME_NOT_ECN_CAPABLE ? 0 : ECN_CAPABLE);
	uint8_t *ip = frame + offset;

	memset(frame, 0, FRAME_LENGTH);
	memcpy(frame + RTE_ETHER_ADDR_LEN, &id, sizeof(id));
	((struct rte_ether_hdr *)frame)->ether_type = RTE_BE16(RTE_ETHER_TYPE_VLAN);
	((rte_be16_t *)ip)[-1] =
		rte_cpu_to_be_16(kind & FRAME_IPV6 ? RTE_ETHER_TYPE_IPV6 : RTE_ETHER_TYPE_IPV4);
	ip[0] = kind & FRAME_IPV6 ? 0x60 | traffic_class >> 4 : 0x45;
	ip[1] = kind & FRAME_IPV6 ? traffic_class << 4 : traffic_class;
	ip[kind & FRAME_IPV6 ? offsetof(struct rte_ipv6_hdr, proto)
			     : offsetof(struct rte_ipv4_hdr, next_proto_id)] = IPPROTO_UDP;
	((struct rte_udp_hdr *)(ip + ip_header_length(ip)))->dst_port = RTE_BE16(ROCE_UDP_PORT);
	ip_finish(ip, FRAME_LENGTH - offset);
	return offset;
}

uint32_t frame_id(const uint8_t *frame)
{
	uint32_t id;

	memcpy(&id, frame + RTE_ETHER_ADDR_LEN, sizeof(id));
	return id;
}

uint8_t *put_frame(struct uroce_link_queue *queue, struct uroce_qpn_pair qpns, uint32_t id)
{
	uint8_t *frame = queue->ops->reserve(queue, qpns, FRAME_LENGTH);

	if (frame != NULL)
		frame_write(frame, id, 0);
	return frame;
}

void send_frames(struct uroce_link *outermost, unsigned int engine, uint32_t first,
		 unsigned int count, unsigned int burst)
{
	for (unsigned int done = 0; done < count;) {
		struct uroce_link_queue *queue = begin_step(outermost, engine);

		for (unsigned int i = 0; i < burst && done < count; i++)
			assert_non_null(put_frame(queue, QP_A, first + done++));
		queue->ops->flush(queue);
	}
}
