/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A process that reaches other hosts through a shared port. It sends its frames for them to one of
 * the port's forwarders. What comes back arrives in streams, like any local frame.
 */
#include "local.h"

struct uroce_link_status shared_port_status(const struct local *local)
{
	const struct port_state *port = &local->rundir->table->port;

	return (struct uroce_link_status){.up = port->up, .speed = port->speed};
}

static unsigned int forwarder_count(const struct port_state *port)
{
	return RTE_MIN(atomic_load(&port->forwarder_count), (uint32_t)UROCE_LOCAL_MAX_FORWARDERS);
}

struct uroce_link_losses shared_port_losses(const struct local *local)
{
	const struct port_state *port = &local->rundir->table->port;
	struct uroce_link_losses losses = {port->missed, port->no_buffer, port->errors, 0};

	for (unsigned int i = 0; i < forwarder_count(port); i++) {
		losses.unsent += port->forwarders[i].send_errors;
		losses.no_buffer += port->forwarders[i].sends_without_mbuf;
	}
	return losses;
}

/* NULL once the forwarder has exited, even if another process has its slot by now. */
static struct channel *forwarder_channel(const struct local *local)
{
	struct channel *channel = local->tx_channels[local->via.slot];

	if (channel == NULL || channel->generation != local->via.generation || channel->peer_exited)
		return NULL;
	return channel;
}

/* All of a process's frames take one forwarder, so they keep their order. */
static bool find_forwarder(struct local *local)
{
	const struct port_state *port = &local->rundir->table->port;
	unsigned int index = own_slot(local) % RTE_MAX(forwarder_count(port), 1U);
	struct via via = {port->forwarders[index].slot, port->forwarders[index].generation};

	local->via = (struct via){0};
	if (via.slot < PROC_SLOTS && rundir_slot_is_running(local->rundir, via.slot) &&
	    channel_find(local, via.slot) != NULL)
		local->via = via;
	return forwarder_channel(local) != NULL;
}

struct uroce_link_status via_status(struct local *local)
{
	return find_forwarder(local) ? shared_port_status(local) : (struct uroce_link_status){0};
}

bool uroce_local_blocks_forwarder(struct uroce_link *link)
{
	struct local *local = local_of(link);

	return local->port_role == PORT_USER && uroce_local_shares_cpu(link) &&
	       local->latest == forwarder_channel(local);
}

static uint8_t *via_reserve(struct uroce_link_queue *queue, struct uroce_qpn_pair qpns,
			    uint32_t length)
{
	struct local *local = local_of_queue(queue);
	uint8_t *record;

	if (!uplink_takes(qpns))
		return local_queue_ops.reserve(queue, qpns, length);
	/* Behind a forwarder that is stopped, even a reliable QP must get to time out. */
	record = queue_reserve_for(local, forwarder_channel(local), sizeof(qpns) + length,
				   TAG_FOR_PORT, true);
	if (unlikely(record == NULL))
		return NULL;
	memcpy(record, &qpns, sizeof(qpns));
	return record + sizeof(qpns);
}

void uroce_local_use_shared_port(struct uroce_link *link, const struct uroce_link *port)
{
	struct local *local = local_of(link);

	local->port_role = PORT_USER;
	local->via_ops = local_queue_ops;
	local->via_ops.reserve = via_reserve;
	local->queue.ops = &local->via_ops;
	uplink_describe(local, port);
	link->mtu = RTE_MIN(link->mtu, (uint32_t)UROCE_LOCAL_MTU);
}
