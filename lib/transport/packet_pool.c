/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/packet_pool.h"

#include "base/host.h"
#include "uroce_times.h"

/* Spare buffers are kept this long, because the C library would give each back to the kernel. */
#define SPARE_LIFETIME_NS (100 * NS_PER_MS)

static struct queued_packet *get_buffer(struct transport *transport)
{
	struct queued_packet *buffer = STAILQ_FIRST(&transport->packet_pool.spares);

	if (buffer == NULL)
		return host_alloc(transport->allocator, sizeof(*buffer));
	STAILQ_REMOVE_HEAD(&transport->packet_pool.spares, link);
	return buffer;
}

void packet_pool_put(struct transport *transport, struct queued_packet *copy)
{
	struct packet_pool *pool = &transport->packet_pool;

	pool->in_use--;
	STAILQ_INSERT_HEAD(&pool->spares, copy, link);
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

struct queued_packet *packet_pool_copy(struct transport *transport, const struct packet *packet,
				       unsigned int limit)
{
	struct queued_packet *copy;

	if (transport->packet_pool.in_use >= limit || packet->length > sizeof(copy->bytes))
		return NULL;
	copy = get_buffer(transport);
	if (copy == NULL)
		return NULL;
	transport->packet_pool.in_use++;
	memcpy(copy->bytes, packet->ip, packet->length);
	copy->packet = *packet;
	copy->packet.ether = NULL;
	copy->packet.ip = copy->bytes;
	copy->packet.bth =
		(const struct bth *)(copy->bytes + ((const uint8_t *)packet->bth - packet->ip));
	copy->packet.payload = copy->bytes + (packet->payload - packet->ip);
	return copy;
}
