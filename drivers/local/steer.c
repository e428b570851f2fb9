/* SPDX-License-Identifier: BSD-3-Clause */
/* Finds the processes that a frame from the uplink is for, and passes it on through their streams.
 */
#include <netinet/icmp6.h>

#include <rte_arp.h>

#include "link/peek.h"
#include "link/queue_count.h"
#include "local.h"
#include "wire/mad.h"

/* A request goes to its listener. Any other message names its addressee's communication ID. */
static unsigned int slot_for_mad(struct local *local, const struct uroce_frame *frame,
				 const struct bth *bth)
{
	const struct mad *mad = (const struct mad *)((const struct deth *)(bth + 1) + 1);
	struct uroce_addr addr;

	if ((const uint8_t *)(mad + 1) > frame->data + frame->length)
		return 0;
	switch (rte_be_to_cpu_16(mad->attribute)) {
	case CM_REQ:
	case CM_SIDR_REQ:
		addr = ip_destination(frame_peek_network_header(frame));
		return bindings_find_listener(&local->listeners,
					      rte_be_to_cpu_64(mad->req.service_id), &addr);
	case CM_SIDR_REP:
		return mad->local_id >> UROCE_COMM_ID_SLOT_SHIFT;
	default:
		return mad->remote_id >> UROCE_COMM_ID_SLOT_SHIFT;
	}
}

/* Whether the frame tells a neighbour's MAC, and asks for no answer. */
static bool is_neighbour_news(const struct uroce_frame *frame)
{
	const struct rte_arp_hdr *arp;
	const uint8_t *header;
	size_t length;
	rte_be16_t type;

	if (frame->length < RTE_ETHER_HDR_LEN + sizeof(*arp))
		return false;
	header = frame_peek_network_header(frame);
	length = frame->data + frame->length - header;
	type = ((const rte_be16_t *)header)[-1];
	arp = (const struct rte_arp_hdr *)header;
	if (type == RTE_BE16(RTE_ETHER_TYPE_ARP) && length >= sizeof(*arp))
		return arp->arp_opcode == RTE_BE16(RTE_ARP_OP_REPLY) ||
		       arp->arp_data.arp_sip == arp->arp_data.arp_tip;
	return type == RTE_BE16(RTE_ETHER_TYPE_IPV6) && length > IPV6_LENGTH && ip_is_v6(header) &&
	       ip_protocol(header) == IPPROTO_ICMPV6 && header[IPV6_LENGTH] == ND_NEIGHBOR_ADVERT;
}

/* Each process keeps its own neighbours, and any of them may have asked. */
static void copy_to_all(struct local *local, const struct uroce_frame *frame)
{
	for (unsigned int slot = 1; slot < PROC_SLOTS; slot++) {
		struct channel *channel =
			slot != own_slot(local) ? channel_find(local, slot) : NULL;

		if (channel != NULL)
			queue_forward(local, channel, frame, TAG_COUNTED);
	}
}

bool steer_to_members(struct local *local, const struct uroce_frame *frame)
{
	const _Atomic uint64_t *members = mcast_members(local, frame->data);
	bool was_missed = false;
	bool is_counted = false;

	for (unsigned int word = 0; word < PROC_SLOT_WORDS; word++) {
		for (uint64_t bits = members[word]; bits != 0; bits &= bits - 1) {
			struct channel *channel =
				channel_find(local, word * SLOTS_PER_WORD + __builtin_ctzll(bits));

			if (channel == NULL)
				continue;
			if (queue_forward(local, channel, frame, is_counted ? TAG_COUNTED : 0))
				is_counted = true;
			else
				was_missed = true;
		}
	}
	if (was_missed)
		link_queue_count(&local->queue,
				 is_counted ? CNT_MULTICAST_OVERRUNS : CNT_PORT_MISSED_PKTS);
	return is_counted || was_missed;
}

static bool steer_multicast(struct local *local, struct uroce_frame *frame)
{
	if (local->port_role == PORT_FORWARDER)
		return !steer_to_members(local, frame);
	/* The host's stack gives each member's process a copy, and the first counts it. */
	if (!mcast_is_first_member(local, frame->data))
		frame->mark = UROCE_FRAME_COUNTED;
	return true;
}

bool steer_frame(struct local *local, struct uroce_frame *frame)
{
	const struct bth *bth = frame_peek_bth(frame);
	uint32_t qpn = bth != NULL ? bth_steering_qpn(bth, frame->data + frame->length) : 0;
	unsigned int slot = qpn >> QPN_INDEX_BITS;
	struct channel *channel;

	if (slot == own_slot(local) || unlikely(frame->length > MAX_FRAME_LENGTH))
		return true;
	if (unlikely(bth == NULL) && is_neighbour_news(frame))
		copy_to_all(local, frame);
	if (qpn == QPN_MULTICAST)
		return steer_multicast(local, frame);
	if (qpn == QPN_GSI)
		slot = slot_for_mad(local, frame, bth);
	channel = slot != own_slot(local) ? channel_find(local, slot) : NULL;
	if (channel == NULL)
		return true;
	link_queue_count(&local->queue, queue_forward(local, channel, frame, 0)
						? CNT_HANDOFF_PKTS
						: CNT_PORT_MISSED_PKTS);
	return false;
}
