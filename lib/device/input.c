/* SPDX-License-Identifier: BSD-3-Clause */
/* A frame's way from the link to its engine, through the checks, to whoever it is for. */
#include "net/input.h"
#include "device/engine.h"

/* The connection manager's handlers may destroy QPs and regions, so it goes last in a burst. */
struct datagrams {
	unsigned int count;
	struct packet packets[UROCE_MAX_BURST];
};

/* What iw_stats tells of a packet for UDP port 4791 that is dropped. */
static __attribute__((cold)) void
count_roce_drop(struct port *port, const struct net_packet *packet, enum counter drop)
{
	const uint32_t opcode_offset = IPV4_LENGTH + UDP_LENGTH;

	if (packet->length <= opcode_offset ||
	    (packet->data[opcode_offset] & OP_TRANSPORT_MASK) != OP_RC)
		return;
	port_count(port, CNT_RC_RCVD, 1);
	port_count(port, CNT_RC_DAMAGED, drop == DROP_MALFORMED || drop == DROP_BAD_ICRC);
}

static inline enum counter roce_input(struct uroce_engine *engine, const struct net_packet *from,
				      struct datagrams *datagrams)
{
	struct packet packet = {.ether = from->ether};
	enum counter drop;

	if (unlikely(!packet_parse(&packet, from->data, from->length)))
		return DROP_MALFORMED;
	if (unlikely(!icrc_is_valid(&engine->icrc, from->data, from->length)))
		return DROP_BAD_ICRC;
	if (unlikely((packet.bth->pkey | RTE_BE16(PKEY_FULL_MEMBER)) != RTE_BE16(PKEY_DEFAULT)))
		return DROP_BAD_PKEY;
	if (likely(bth_dest_qp(packet.bth) != QPN_GSI))
		return transport_receive(&engine->transport, &packet);
	drop = datagram_receive(&engine->transport, &packet);
	if (drop == CNT_NONE)
		datagrams->packets[datagrams->count++] = packet;
	return drop;
}

static inline enum counter udp_deliver(struct uroce_engine *engine, const struct net_packet *packet,
				       struct datagrams *datagrams)
{
	enum counter drop = udp_input(packet);

	if (unlikely(drop != CNT_NONE))
		return drop;
	drop = roce_input(engine, packet, datagrams);
	if (unlikely(drop != CNT_NONE))
		count_roce_drop(&engine->transport.port, packet, drop);
	return drop;
}

static inline enum counter ip_input(struct uroce_engine *engine, struct net_packet *packet,
				    struct datagrams *datagrams)
{
	struct transport *transport = &engine->transport;
	struct port *port = &transport->port;
	enum counter counter = ipv4_input(transport->net, packet);

	if (unlikely(counter != CNT_NONE)) {
		port_count(port, CNT_IP_HEADER_ERRORS, counter == DROP_MALFORMED);
		port_count(port, CNT_IP_ADDR_ERRORS, counter == DROP_NOT_OURS);
		return counter;
	}
	switch (__builtin_expect(((const struct rte_ipv4_hdr *)packet->data)->next_proto_id,
				 IPPROTO_UDP)) {
	case IPPROTO_UDP:
		counter = udp_deliver(engine, packet, datagrams);
		break;
	case IPPROTO_ICMP:
		counter = echo_receive(transport->net, port, packet);
		break;
	default:
		port_count(port, CNT_IP_UNKNOWN_PROTOCOLS, 1);
		return DROP_NOT_OURS;
	}
	if (unlikely(counter != CNT_NONE))
		port_count(port, CNT_IP_DELIVERED_OTHER, 1);
	return counter;
}

/* Returns the counter that the frame goes under, or CNT_NONE if the transport has counted it. */
static inline enum counter frame_input(struct uroce_engine *engine, const struct uroce_frame *frame,
				       struct datagrams *datagrams)
{
	struct transport *transport = &engine->transport;
	struct net_packet packet;
	enum counter drop;
	rte_be16_t type;

	drop = ether_input(transport->net, frame, &packet, &type);
	if (unlikely(drop != CNT_NONE))
		return drop;
	if (unlikely(type == RTE_BE16(RTE_ETHER_TYPE_ARP)))
		return arp_receive(transport->net, &transport->port, &packet);
	if (unlikely(type != RTE_BE16(RTE_ETHER_TYPE_IPV4)))
		return DROP_NOT_OURS;
	return ip_input(engine, &packet, datagrams);
}

static void take_frames(struct uroce_engine *engine, const struct uroce_frame *frames,
			unsigned int count)
{
	struct transport *transport = &engine->transport;
	struct uroce_link_queue *queue = transport->port.queue;
	struct datagrams datagrams;

	datagrams.count = 0;
	memory_enter(transport->memory, transport->index);
	for (unsigned int i = 0; i < count; i++) {
		enum counter counter = frame_input(engine, &frames[i], &datagrams);

		if (unlikely(counter != CNT_NONE))
			port_count(&transport->port, counter, 1);
	}
	transport_end_burst(transport);
	memory_leave(transport->memory, transport->index);
	for (unsigned int i = 0; i < datagrams.count; i++)
		cm_receive(engine->device->cm, &datagrams.packets[i]);
	queue->ops->release(queue, frames, count);
}

/* All that is not RoCE goes to the first engine, like QP1 and like a QPN that names no engine. */
static inline unsigned int owner_of(const struct uroce_device *device,
				    const struct uroce_frame *frame)
{
	unsigned int owner = qpn_engine(net_peek_qpn(frame));

	return owner < device->engine_count ? owner : 0;
}

/* Passes on held frames in order, and stops at the first inbox that is full. */
static unsigned int hand_over(struct uroce_engine *engine)
{
	struct uroce_device *device = engine->device;
	struct uroce_frame *held = engine->held;
	unsigned int done = 0;

	while (done < engine->held_count) {
		unsigned int owner = owner_of(device, &held[done]);
		unsigned int end = done + 1;

		while (end < engine->held_count && owner_of(device, &held[end]) == owner)
			end++;
		done += rte_ring_mp_enqueue_burst_elem(device->engines[owner]->inbox, &held[done],
						       sizeof(*held), end - done, NULL);
		engine_wake(device->engines[owner]);
		if (done != end)
			break;
	}
	port_count(&engine->transport.port, CNT_HANDOFF_PKTS, done);
	engine->held_count -= done;
	memmove(held, held + done, engine->held_count * sizeof(*held));
	return done;
}

/* Leaves this engine's frames at the front, and holds the others. Returns how many are left. */
static unsigned int keep_own(struct uroce_engine *engine, struct uroce_frame *frames,
			     unsigned int count)
{
	unsigned int own = 0;

	for (unsigned int i = 0; i < count; i++) {
		if (owner_of(engine->device, &frames[i]) == engine->transport.index)
			frames[own++] = frames[i];
		else
			engine->held[engine->held_count++] = frames[i];
	}
	return own;
}

unsigned int engine_receive(struct uroce_engine *engine)
{
	struct uroce_link_queue *queue = engine->transport.port.queue;
	unsigned int burst = engine->transport.burst;
	struct uroce_frame frames[UROCE_MAX_BURST];
	unsigned int count = 0;
	unsigned int passed = 0;

	/* While frames are held, the link keeps the rest: back-pressure. */
	if (engine->held_count == 0)
		count = queue->ops->receive(queue, frames, burst);
	if (engine->inbox != NULL) {
		count = keep_own(engine, frames, count);
		if (engine->held_count != 0)
			passed = hand_over(engine);
	}
	if (count != 0)
		take_frames(engine, frames, count);
	if (engine->inbox != NULL && !rte_ring_empty(engine->inbox)) {
		unsigned int handed = rte_ring_sc_dequeue_burst_elem(engine->inbox, frames,
								     sizeof(*frames), burst, NULL);

		take_frames(engine, frames, handed);
		count += handed;
	}
	return count + passed;
}
