/* SPDX-License-Identifier: BSD-3-Clause */
/* Lets a test inject frames in the name of a node's peer. */
#include "sim.h"

void sim_impersonate(struct sim_node *node)
{
	node->peer->port.out.cut = true;
}

struct sim_path sim_path_to(const struct sim_node *node)
{
	return (struct sim_path){node->peer->host, node->host, node->sim->config.vlan};
}

void sim_make(struct sim_bytes *frame, const struct sim_node *to, struct sim_packet packet)
{
	struct sim_path path = sim_path_to(to);

	packet.psn = (to->sim->attr.sq_psn + packet.psn) & SIM_PSN_MASK;
	packet.dest_qpn = packet.dest_qpn ?: to->ep->qpn;
	frame_make_roce(frame, &path, &packet);
}

void sim_inject_frame(struct sim_node *to, const struct sim_bytes *frame)
{
	sim_port_deliver(&to->port, frame->data, frame->length);
	sim_settle(to->sim);
}

void sim_inject_packet(struct sim_node *to, struct sim_packet packet)
{
	struct sim_bytes frame;

	sim_make(&frame, to, packet);
	sim_inject_frame(to, &frame);
}

void sim_redeliver(struct sim_lane *lane, unsigned int index)
{
	assert_true(index < lane->count);
	sim_port_deliver(lane->to, lane->log[index]->data, lane->log[index]->length);
}
