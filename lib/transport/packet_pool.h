/* SPDX-License-Identifier: BSD-3-Clause */
/* An engine's copies of received packets that can't be handled yet. */
#pragma once

#include "transport/transport.h"

#define MAX_QUEUED_PER_ENGINE 4096
/* More than the IP, UDP and transport headers of any packet. */
#define PACKET_HEADER_ROOM 128

struct queued_packet {
	STAILQ_ENTRY(queued_packet) link;
	struct packet packet;
	uint32_t end_psn;				  /* for loss/reorder.c */
	uint8_t bytes[ROCE_MAX_MTU + PACKET_HEADER_ROOM]; /* from the IP header on */
};

void packet_pool_init(struct packet_pool *pool);
void packet_pool_free_spares(struct transport *transport);
/* Returns NULL if `limit` copies are in use, or there is no memory. */
struct queued_packet *packet_pool_copy(struct transport *transport, const struct packet *packet,
				       unsigned int limit);
void packet_pool_put(struct transport *transport, struct queued_packet *copy);
