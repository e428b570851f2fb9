/* SPDX-License-Identifier: BSD-3-Clause */
/* What the link does to frames, and what its log says of a QP. */
#include "device/device.h"
#include "model.h"

static const char *const sent_names[] = {"sent_pkts", "sent_bytes", "sent_other_pkts", "send_err"};

static void read_sent(const struct sim_node *node, uint64_t *values)
{
	for (unsigned int i = 0; i < COUNT_OF(sent_names); i++)
		values[i] = sim_counter(node, sent_names[i]);
}

/* Changes the shared setting directly, since a second thread would make the run unrepeatable. */
static void toggle_link(struct sim_node *node)
{
	node->device->settings->link_changes++;
	for (unsigned int i = 0; i < node->port.link.queue_count; i++)
		uroce_engine_begin(uroce_device_engine(node->device, i));
}

/*
 * Sets the link down for a while. The device then counts its frames as sent and as refused, and
 * none reaches the port.
 */
static void flap_link(struct model_node *mnode)
{
	uint64_t before[COUNT_OF(sent_names)], after[COUNT_OF(sent_names)];
	struct sim_tally *port = &mnode->node->port.tally;

	sim_step(mnode->node);
	FOR_EACH_QP(mqp)
	if (is_alive(mqp))
		mqp->connection->impaired = mqp->connection->unlogged = true;
	read_sent(mnode->node, before);
	toggle_link(mnode->node);
	sim_advance(model.sim, one_in(4) ? 110 * MS : pick(5 * MS));
	toggle_link(mnode->node);
	read_sent(mnode->node, after);
	assert_true(after[3] - before[3] >= after[0] - before[0] + after[2] - before[2]);
	port->sent_roce += after[0] - before[0];
	port->sent_roce_bytes += after[1] - before[1];
	port->sent_other += after[2] - before[2];
}

void link_flag_connection(struct connection *connection)
{
	FOR_EACH (node, model.sim->nodes) {
		const struct sim_lane *lane = &node->port.out;

		connection->reordered |= lane->duplication != 0 || lane->reordering != 0;
		connection->impaired |=
			connection->reordered || lane->loss != 0 || lane->cut || node->port.marking;
	}
	/* An earlier ARP request or solicitation may have been lost. */
	connection->impaired |= model.sim->config.cold_start;
}

void link_heal(void)
{
	FOR_EACH (node, model.sim->nodes) {
		sim_impair(&node->port.out, 0, 0, 0, 0);
		sim_lane_drain(&node->port.out);
		node->port.out.cut = node->port.marking = false;
		node->port.status.up = true;
	}
}

static unsigned int pick_percent(void)
{
	if (one_in(3))
		return 0;
	return one_in(2) ? 20 : pick(20);
}

static void impair_lane(struct sim_node *node)
{
	unsigned int loss = pick_percent(), duplication = pick_percent();
	unsigned int reordering = pick_percent();

	sim_impair(&node->port.out, loss, duplication, reordering, pick(UINT32_MAX));
	node->port.marking = one_in(8);
}

void link_change(void)
{
	struct model_node *mnode = &pick_of(model.mnodes);
	unsigned int choice = pick(12);

	link_heal();
	if (choice == 0) {
		mnode->node->port.status.up = false;
		model.sim->a_to_b->cut = model.sim->b_to_a->cut = true;
	} else if (choice == 1) {
		flap_link(mnode);
	} else if (choice < 8) {
		impair_lane(model.sim->a);
		impair_lane(model.sim->b);
	}
	FOR_EACH (connection, model.pairs)
		if (*connection != NULL)
			link_flag_connection(*connection);
}

/*
 * Scans the QP's logged requests. Returns how many are retransmissions, and adds to `tries` those
 * that cover the PSN `sought`.
 */
static unsigned int scan_log(const struct model_qp *mqp, uint32_t sought, unsigned int *tries)
{
	const struct connection *connection = mqp->connection;
	const struct sim_lane *lane = &mqp->mnode->node->port.out;
	unsigned int repeats = 0;
	uint32_t end = 0;

	for (unsigned int i = connection->logged[mqp - connection->mqps]; i < lane->count; i++) {
		const struct sim_packet *packet = &lane->log[i]->packet;
		uint32_t psn = (packet->psn - connection->attr.sq_psn) & SIM_PSN_MASK, span = 1;
		uint8_t opcode = sim_as_rc(packet->opcode);

		if (packet->dest_qpn != mqp->peer->ep.qpn || opcode >= CNP ||
		    (opcode >= READ_FIRST && opcode <= ATOMIC_ACK))
			continue;
		if (opcode == READ_REQUEST && packet->dma_length > 0)
			span = (packet->dma_length - 1) / connection->attr.mtu + 1;
		*tries += ((sought - packet->psn) & SIM_PSN_MASK) < span;
		repeats += psn < end;
		end = psn + span > end ? psn + span : end;
	}
	return repeats;
}

unsigned int wire_count_tries(const struct model_qp *mqp)
{
	unsigned int tries = 0;

	scan_log(mqp, sim_status(&mqp->ep).unacked_psn, &tries);
	return tries;
}

void wire_tally_repeats(const struct model_qp *mqp)
{
	unsigned int repeats = scan_log(mqp, 0, &(unsigned int){0});

	tally(mqp->mnode, TALLY_REPEATS, repeats,
	      mqp->connection->unlogged && is_reliable(mqp) ? UINT32_MAX : repeats);
}
