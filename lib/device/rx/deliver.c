/* SPDX-License-Identifier: BSD-3-Clause */
/* Takes a burst of frames through the checks, and gives each packet to its receiver. */
#include "device/rx/rx.h"

/*
 * This many bytes are checked in a row before any is delivered. The CPU then overlaps the packets'
 * CRCs, and the packets are still in its cache when they are copied.
 */
#define BATCH_BYTES 8192

/* As rx_check_frame, but tries the header cache first. */
static inline bool check_frame_cached(struct uroce_engine *engine, const struct uroce_frame *frame,
				      struct packet *packet)
{
	const struct hdr_cache *cache = hdr_cache_for(engine->hdr_caches, frame);

	if (likely(hdr_cache_fits(cache, frame))) {
		hdr_cache_apply(cache, frame, packet);
		if (likely((frame->mark == UROCE_FRAME_ICRC_CHECKED ||
			    icrc_is_valid(cache->icrc_seed, packet->ip, packet->length)) &&
			   rx_check_destination(packet) == CNT_NONE))
			return true;
	}
	return rx_check_frame(engine, frame, packet);
}

/* A packet that QP1 accepts is appended at `*cm_end`, for the connection manager. */
static inline void deliver_unicast(struct transport *transport, const struct packet *packet,
				   struct packet **cm_end)
{
	enum counter drop;

	if (likely(bth_dest_qp(packet->bth) != QPN_GSI)) {
		drop = transport_receive(transport, packet);
	} else {
		drop = gsi_receive(transport, packet);
		if (drop == CNT_NONE) {
			**cm_end = *packet;
			(*cm_end)++;
		}
	}
	if (unlikely(drop != CNT_NONE))
		rx_count_roce_drop(&transport->port, packet->ip, packet->length, drop);
}

/* Removes the frames that rx_multicast passed to another engine. Returns how many are left. */
static unsigned int remove_forwarded(struct uroce_frame *frames, unsigned int count)
{
	unsigned int kept = 0;

	for (unsigned int i = 0; i < count; i++)
		if (frames[i].data != NULL)
			frames[kept++] = frames[i];
	return kept;
}

void rx_deliver(struct uroce_engine *engine, struct uroce_frame *frames, unsigned int count)
{
	struct transport *transport = &engine->transport;
	struct packet *packets = engine->rx.packets;
	struct packet *cm_end = engine->rx.cm_packets;
	uint8_t frame_of_packet[UROCE_MAX_BURST];
	bool has_multicast = false;
	unsigned int next = 0;

	memory_enter(transport->memory, transport->index);
	while (next < count) {
		unsigned int valid = 0;

		for (uint32_t bytes = 0; next < count && bytes < BATCH_BYTES; next++) {
			frame_of_packet[valid] = next;
			if (check_frame_cached(engine, &frames[next], &packets[valid]))
				valid++;
			bytes += frames[next].length;
		}
		for (unsigned int i = 0; i < valid; i++) {
			if (likely(bth_dest_qp(packets[i].bth) != QPN_MULTICAST)) {
				deliver_unicast(transport, &packets[i], &cm_end);
			} else {
				rx_multicast(engine, &packets[i], &frames[frame_of_packet[i]]);
				has_multicast = true;
			}
		}
	}
	transport_end_burst(transport);
	memory_leave(transport->memory, transport->index);

	/* The connection manager comes last, because its handlers may destroy QPs and regions. */
	for (const struct packet *packet = engine->rx.cm_packets; packet != cm_end; packet++)
		cm_receive(engine->device->cm, packet);

	if (has_multicast)
		count = remove_forwarded(frames, count);
	engine_release(engine, frames, count);
}
