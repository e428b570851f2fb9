/* SPDX-License-Identifier: BSD-3-Clause */
/* A burst's way through the checks, to whoever each frame is for. */
#include "device/engine.h"
#include "net/input.h"

/* Packets that are checked in a row, so that their CRCs overlap, but still lie in the cache. */
#define BYTES_AT_ONCE 8192

/* Counts a packet for UDP port 4791 that is dropped, also as iw_stats sees it. */
static __attribute__((cold)) void drop_roce(struct port *port, const uint8_t *ip, uint32_t length,
					    enum counter drop)
{
	uint32_t opcode_offset = ip_header_length(ip) + UDP_LENGTH;

	port_count(port, drop, 1);
	port_count(port, CNT_IP_DELIVERED_OTHER, 1);
	if (length <= opcode_offset || (ip[opcode_offset] & OP_TRANSPORT_MASK) != OP_RC)
		return;
	port_count(port, CNT_RC_RCVD, 1);
	port_count(port, CNT_RC_DAMAGED, drop == DROP_MALFORMED || drop == DROP_BAD_ICRC);
}

static inline enum counter check_address(const struct packet *packet)
{
	if (likely((bth_dest_qp(packet->bth) == QPN_MULTICAST) == ip_is_multicast(packet->ip)))
		return CNT_NONE;
	return ip_is_multicast(packet->ip) ? DROP_NOT_OURS : DROP_UNKNOWN_QP;
}

static inline enum counter check_roce(const struct net_packet *from, struct packet *packet,
				      uint32_t *seed)
{
	if (unlikely(!packet_parse(packet, from->data, from->length)))
		return DROP_MALFORMED;
	*seed = icrc_seed(from->data);
	if (unlikely(!icrc_is_valid(*seed, from->data, from->length)))
		return DROP_BAD_ICRC;
	if (unlikely((packet->bth->pkey | RTE_BE16(PKEY_FULL_MEMBER)) != RTE_BE16(PKEY_DEFAULT)))
		return DROP_BAD_PKEY;
	packet->ether = from->ether;
	return check_address(packet);
}

static inline enum counter check_ip(struct transport *transport, struct net_packet *packet,
				    bool is_v6)
{
	struct port *port = &transport->port;
	enum counter counter =
		is_v6 ? ipv6_input(transport->net, packet) : ipv4_input(transport->net, packet);
	uint8_t protocol;

	if (unlikely(counter != CNT_NONE)) {
		port_count(port, CNT_IP_HEADER_ERRORS, counter == DROP_MALFORMED);
		port_count(port, CNT_IP_ADDR_ERRORS, counter == DROP_NOT_OURS);
		return counter;
	}
	protocol = ip_protocol(packet->data);
	if (unlikely(protocol != IPPROTO_UDP &&
		     protocol != (is_v6 ? IPPROTO_ICMPV6 : IPPROTO_ICMP))) {
		port_count(port, CNT_IP_UNKNOWN_PROTOCOLS, 1);
		return DROP_NOT_OURS;
	}
	counter = likely(protocol == IPPROTO_UDP) ? udp_input(packet)
						  : icmp_receive(transport->net, port, packet);
	if (unlikely(counter != CNT_NONE))
		port_count(port, CNT_IP_DELIVERED_OTHER, 1);
	return counter;
}

/* Returns the counter that the frame goes under, or CNT_NONE if it is for UDP port 4791. */
static inline enum counter check_net(struct transport *transport, const struct uroce_frame *frame,
				     struct net_packet *packet)
{
	rte_be16_t type;
	enum counter drop = ether_input(transport->net, frame, packet, &type);

	if (unlikely(drop != CNT_NONE))
		return drop;
	if (likely(type == RTE_BE16(RTE_ETHER_TYPE_IPV4) || type == RTE_BE16(RTE_ETHER_TYPE_IPV6)))
		return check_ip(transport, packet, type == RTE_BE16(RTE_ETHER_TYPE_IPV6));
	if (type == RTE_BE16(RTE_ETHER_TYPE_ARP))
		return arp_receive(transport->net, &transport->port, packet);
	return DROP_NOT_OURS;
}

static __rte_noinline bool check_all(struct uroce_engine *engine, const struct uroce_frame *frame,
				     struct packet *packet)
{
	struct port *port = &engine->transport.port;
	struct net_packet from;
	enum counter counter = check_net(&engine->transport, frame, &from);
	uint32_t seed;

	if (unlikely(counter != CNT_NONE)) {
		port_count(port, counter, 1);
		return false;
	}
	counter = check_roce(&from, packet, &seed);
	if (unlikely(counter != CNT_NONE)) {
		if (frame->mark != UROCE_FRAME_COUNTED)
			drop_roce(port, from.data, from.length, counter);
		return false;
	}
	/* A UDP checksum covers the payload too. */
	if (((const struct rte_udp_hdr *)packet->bth - 1)->dgram_cksum == 0)
		hdr_cache_set(hdr_cache_for(engine->hdr_caches, frame), frame, packet, seed);
	return true;
}

/* Returns whether the frame is a sound RoCE packet. If not, it is counted and done with. */
static inline bool check(struct uroce_engine *engine, const struct uroce_frame *frame,
			 struct packet *packet)
{
	const struct hdr_cache *hdr_cache = hdr_cache_for(engine->hdr_caches, frame);

	if (likely(hdr_cache_fits(hdr_cache, frame))) {
		hdr_cache_apply(hdr_cache, frame, packet);
		if (likely(icrc_is_valid(hdr_cache->icrc_seed, packet->ip, packet->length) &&
			   check_address(packet) == CNT_NONE))
			return true;
	}
	return check_all(engine, frame, packet);
}

/*
 * A multicast frame goes from engine to engine, to each that has members of any group. Its mark
 * carries what they have made of it so far, and the last counts it if none took it.
 */
static bool pass_on(struct uroce_engine *engine, struct uroce_frame frame, enum counter so_far)
{
	struct uroce_device *device = engine->device;

	frame.mark = so_far - CNT_NONE + UROCE_FRAME_COUNTED;
	for (unsigned int i = engine->transport.index + 1; i < device->engine_count; i++) {
		struct uroce_engine *next = device->engines[i];

		if (atomic_load_explicit(&next->transport.multicast.member_count,
					 memory_order_relaxed) == 0)
			continue;
		/* Waiting for room could deadlock two engines, and a datagram may be lost. */
		if (rte_ring_mp_enqueue_elem(next->inbox, &frame, sizeof(frame)) == 0) {
			engine_wake(next);
			return true;
		}
		port_count(&engine->transport.port, CNT_MULTICAST_OVERRUNS, 1);
	}
	return false;
}

/* A frame that another engine now has loses its data here. */
static void take_multicast(struct uroce_engine *engine, const struct packet *packet,
			   struct uroce_frame *frame)
{
	enum counter so_far = frame->mark == 0 ? DROP_NOT_OURS
					       : (int)frame->mark - UROCE_FRAME_COUNTED + CNT_NONE;

	so_far = multicast_receive(&engine->transport, packet, so_far);
	if (pass_on(engine, *frame, so_far))
		frame->data = NULL;
	else if (so_far != CNT_NONE)
		drop_roce(&engine->transport.port, packet->ip, packet->length, so_far);
}

static inline void dispatch(struct transport *transport, const struct packet *packet,
			    struct packet **next_datagram)
{
	bool is_datagram = bth_dest_qp(packet->bth) == QPN_GSI;
	enum counter drop = unlikely(is_datagram) ? gsi_receive(transport, packet)
						  : transport_receive(transport, packet);

	if (unlikely(drop != CNT_NONE))
		drop_roce(&transport->port, packet->ip, packet->length, drop);
	else if (unlikely(is_datagram))
		*(*next_datagram)++ = *packet;
}

static unsigned int keep_unpassed(struct uroce_frame *frames, unsigned int count)
{
	unsigned int kept = 0;

	for (unsigned int i = 0; i < count; i++)
		if (frames[i].data != NULL)
			frames[kept++] = frames[i];
	return kept;
}

void engine_take_frames(struct uroce_engine *engine, struct uroce_frame *frames, unsigned int count)
{
	struct transport *transport = &engine->transport;
	struct uroce_link_queue *queue = transport->port.queue;
	uint8_t frame_of[UROCE_MAX_BURST];
	bool has_multicast = false;
	struct packet *next_datagram = engine->datagrams;
	struct packet *sound = engine->sound;

	memory_enter(transport->memory, transport->index);
	for (unsigned int next = 0; next < count;) {
		unsigned int sound_count = 0;

		for (uint32_t bytes = 0; next < count && bytes < BYTES_AT_ONCE;
		     bytes += frames[next++].length) {
			frame_of[sound_count] = next;
			sound_count += check(engine, &frames[next], &sound[sound_count]);
		}
		for (unsigned int i = 0; i < sound_count; i++) {
			if (likely(bth_dest_qp(sound[i].bth) != QPN_MULTICAST)) {
				dispatch(transport, &sound[i], &next_datagram);
			} else {
				take_multicast(engine, &sound[i], &frames[frame_of[i]]);
				has_multicast = true;
			}
		}
	}
	transport_end_burst(transport);
	memory_leave(transport->memory, transport->index);
	/* Last, because the connection manager's handlers may destroy QPs and regions. */
	for (const struct packet *packet = engine->datagrams; packet != next_datagram; packet++)
		cm_receive(engine->device->cm, packet);
	queue->ops->release(queue, frames, has_multicast ? keep_unpassed(frames, count) : count);
}
