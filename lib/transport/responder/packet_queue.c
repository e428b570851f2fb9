/* SPDX-License-Identifier: BSD-3-Clause */
/* Copies request packets out of the link's buffers, and keeps them until they can be executed. */
#include "transport/responder/packet_queue.h"

#define MAX_QUEUED_PER_QP (2 * MAX_WINDOW)
#define MAX_QUEUED_PER_ENGINE 4096
/* Spare buffers are kept this long, because the C library would give each back to the kernel. */
#define SPARE_LIFETIME_NS (100 * NS_PER_MS)
/* More than the IP, UDP and transport headers of any packet. */
#define HEADER_ROOM 128

struct queued_packet {
	STAILQ_ENTRY(queued_packet) link;
	struct packet packet;
	uint8_t bytes[ROCE_MAX_MTU + HEADER_ROOM]; /* from the IP header on */
};

static struct queued_packet *get_buffer(struct transport *transport)
{
	struct queued_packet *buffer = STAILQ_FIRST(&transport->packet_pool.spares);

	if (buffer == NULL)
		return host_alloc(transport->allocator, sizeof(*buffer));
	STAILQ_REMOVE_HEAD(&transport->packet_pool.spares, link);
	return buffer;
}

static void put_buffer(struct transport *transport, struct queued_packet *buffer)
{
	struct packet_pool *pool = &transport->packet_pool;

	STAILQ_INSERT_HEAD(&pool->spares, buffer, link);
	if (pool->timer.deadline == 0)
		timer_set(&transport->wheel, &pool->timer, transport->now + SPARE_LIFETIME_NS);
}

void packet_pool_free_spares(struct transport *transport)
{
	while (!STAILQ_EMPTY(&transport->packet_pool.spares))
		host_free(transport->allocator, get_buffer(transport));
	timer_remove(&transport->packet_pool.timer);
}

static void spares_expired(struct timer *timer)
{
	packet_pool_free_spares(container_of(timer, struct transport, packet_pool.timer));
}

void packet_pool_init(struct packet_pool *pool)
{
	STAILQ_INIT(&pool->spares);
	pool->timer.expired = spares_expired;
}

static void copy_packet(struct queued_packet *to, const struct packet *from)
{
	memcpy(to->bytes, from->ip, from->length);
	to->packet = *from;
	to->packet.ether = NULL;
	to->packet.ip = to->bytes;
	to->packet.bth = (const struct bth *)(to->bytes + ((const uint8_t *)from->bth - from->ip));
	to->packet.payload = to->bytes + (from->payload - from->ip);
}

bool packet_queue_push(struct uroce_qp *qp, const struct packet *packet)
{
	struct transport *transport = qp->transport;
	struct queued_packet *queued;

	if (qp->resp.queued_count >= MAX_QUEUED_PER_QP ||
	    transport->packet_pool.in_use >= MAX_QUEUED_PER_ENGINE)
		return false;
	if (packet->length > sizeof(queued->bytes) || !qp_alloc_wait(qp))
		return false;
	queued = get_buffer(transport);
	if (queued == NULL)
		return false;
	copy_packet(queued, packet);
	STAILQ_INSERT_TAIL(&qp->wait->queue, queued, link);
	qp->resp.queued_count++;
	transport->packet_pool.in_use++;
	if (packet->flags & OPF_COMPLETES_RECV)
		qp->wait->queued_receives++;
	return true;
}

const struct packet *packet_queue_first(const struct uroce_qp *qp)
{
	return &STAILQ_FIRST(&qp->wait->queue)->packet;
}

void packet_queue_pop(struct uroce_qp *qp)
{
	struct queued_packet *queued = STAILQ_FIRST(&qp->wait->queue);

	STAILQ_REMOVE_HEAD(&qp->wait->queue, link);
	qp->resp.queued_count--;
	qp->transport->packet_pool.in_use--;
	if (queued->packet.flags & OPF_COMPLETES_RECV)
		qp->wait->queued_receives--;
	put_buffer(qp->transport, queued);
}

void packet_queue_clear(struct uroce_qp *qp)
{
	while (qp->resp.queued_count != 0)
		packet_queue_pop(qp);
}
