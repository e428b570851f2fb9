/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A forwarder has one queue of a shared port as its uplink. The other processes send it their
 * frames for other hosts, and it copies them into the port. steer.c does the other direction.
 */
#include <rte_ether.h>

#include "link/queue_count.h"
#include "local.h"
#include "wire/roce.h"

static bool is_for_port(const struct uroce_frame *frame)
{
	return ((const record_tag *)frame->data)[-1] & TAG_FOR_PORT;
}

void forwarder_note_peer(struct local *local, struct channel *channel)
{
	local->latest = channel;
	local->queue.blocks_others = uroce_local_shares_cpu(&local->link);
}

/* Returns false if the port has no room. */
static bool pass_to_port(struct local *local, const struct uroce_frame *record)
{
	struct uroce_qpn_pair qpns;
	const struct uroce_frame frame = {.data = record->data + sizeof(qpns),
					  .length = record->length - sizeof(qpns)};
	uint8_t *copy;

	if (unlikely(record->length < sizeof(qpns) + RTE_ETHER_HDR_LEN ||
		     frame.length > local->link.mtu + ETHER_AND_VLAN_HEADERS)) {
		link_queue_count(&local->queue, CNT_SEND_ERR);
		return true;
	}
	memcpy(&qpns, record->data, sizeof(qpns));
	copy = uplink_reserve_remote(&local->uplink, qpns, frame.length);
	if (unlikely(copy == NULL))
		return false;
	memcpy(copy, frame.data, frame.length);
	/* An adapter delivers to its own members too, and no switch sends the frame back. */
	if (unlikely(qpns.dest_qpn == QPN_MULTICAST) && steer_to_members(local, &frame))
		link_queue_count(&local->queue, CNT_UPLINK_RCVD_PKTS);
	return true;
}

unsigned int forwarder_receive(struct local *local, struct uroce_frame *frames, unsigned int max)
{
	struct forwarder *forwarder = &local->forwarder;
	unsigned int own = 0;

	if (local->dirty_count != 0)
		return 0;
	/* While frames wait, the streams fill, and so hold their senders back. */
	if (forwarder->count == 0) {
		unsigned int count = local_queue_ops.receive(&local->queue, frames, max);

		if (count != 0)
			forwarder_note_peer(local, local->lent[0]);
		for (unsigned int i = 0; i < count; i++) {
			if (is_for_port(&frames[i]))
				forwarder->frames[forwarder->count++] = frames[i];
			else
				frames[own++] = frames[i];
		}
	}
	if (forwarder->count == 0)
		return own;

	while (forwarder->next < forwarder->count &&
	       pass_to_port(local, &forwarder->frames[forwarder->next])) {
		forwarder->next++;
		local->queue.forwarded++;
	}
	queue_publish_forwarded(local);
	if (forwarder->next == forwarder->count) {
		forwarder->next = 0;
		forwarder->count = 0;
		if (own == 0)
			local_queue_ops.release(&local->queue, frames, 0);
	}
	return own;
}

void forwarder_publish(struct local *local, struct uroce_link_status status)
{
	struct port_state *port = &local->rundir->table->port;
	const struct uroce_link_losses *losses = &local->uplink.counted;

	port->speed = status.speed;
	port->missed = losses->missed;
	port->no_buffer = losses->no_buffer;
	port->errors = losses->errors;
	port->up = status.up;
}

void forwarder_publish_faults(struct local *local)
{
	struct port_state *port = &local->rundir->table->port;
	const stats_slot *slab = local->queue.slab;

	port->forwarders[local->uplink.index].send_errors = slab[CNT_SEND_ERR];
	port->forwarders[local->uplink.index].sends_without_mbuf = slab[CNT_SEND_NO_MBUF];
}

int uroce_local_share_port(struct uroce_link *const *links, struct uroce_link *port)
{
	struct port_state *state = &local_of(links[0])->rundir->table->port;
	int result = 0;

	state->up = false;
	for (unsigned int i = 0; i < port->queue_count && result == 0; i++) {
		struct local *local = local_of(links[i]);

		local->port_role = PORT_FORWARDER;
		local->procs.forwarders = port->queue_count;
		result = uplink_attach(local, port, i);
		links[i]->numa_node = port->numa_node;
		links[i]->port = port->port;
		state->forwarders[i].slot = own_slot(local);
		state->forwarders[i].generation = local->procs.generation;
	}
	links[0]->stats = port->stats;
	state->forwarder_count = port->queue_count;
	return result;
}
