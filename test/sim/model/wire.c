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

/* As another process of the device would, so that no thread makes the run unrepeatable. */
static void toggle_link(struct sim_node *node)
{
	node->device->settings->link_changes++;
	for (unsigned int i = 0; i < node->port.link.queue_count; i++)
		uroce_engine_begin(uroce_device_engine(node->device, i));
}

/* Meanwhile it counts frames as sent and then as refused, and none reaches the port. */
static void flap(struct site *site)
{
	uint64_t before[COUNT_OF(sent_names)], after[COUNT_OF(sent_names)];
	struct sim_tally *port = &site->node->port.tally;

	sim_step(site->node);
	FOR_EACH_PARTY(party)
	if (is_alive(party))
		party->connection->troubled = party->connection->unlogged = true;
	read_sent(site->node, before);
	toggle_link(site->node);
	sim_advance(model.sim, one_in(4) ? 110 * MS : pick(5 * MS));
	toggle_link(site->node);
	read_sent(site->node, after);
	assert_true(after[3] - before[3] >= after[0] - before[0] + after[2] - before[2]);
	port->sent_roce += after[0] - before[0];
	port->sent_roce_bytes += after[1] - before[1];
	port->sent_other += after[2] - before[2];
}

void link_mark(struct connection *connection)
{
	FOR_EACH (node, model.sim->nodes) {
		const struct sim_lane *lane = &node->port.out;

		connection->shuffled |= lane->duplication != 0 || lane->reordering != 0;
		connection->troubled |=
			connection->shuffled || lane->loss != 0 || lane->cut || node->port.marking;
	}
	/* An earlier question for the neighbour may have been lost. */
	connection->troubled |= model.sim->config.strangers;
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
	return one_in(3) ? 0 : one_in(2) ? 20 : pick(20);
}

static void impair(struct sim_node *node)
{
	unsigned int loss = pick_percent(), duplication = pick_percent();
	unsigned int reordering = pick_percent();

	sim_impair(&node->port.out, loss, duplication, reordering, pick(UINT32_MAX));
	node->port.marking = one_in(8);
}

void link_change(void)
{
	struct site *site = &pick_of(model.sites);
	unsigned int choice = pick(12);

	link_heal();
	if (choice == 0) {
		site->node->port.status.up = false;
		model.sim->a_to_b->cut = model.sim->b_to_a->cut = true;
	} else if (choice == 1) {
		flap(site);
	} else if (choice < 8) {
		impair(model.sim->a);
		impair(model.sim->b);
	}
	FOR_EACH (connection, model.pairs)
		if (*connection != NULL)
			link_mark(*connection);
}

/* Goes through the QP's request packets. Returns how many have had their PSN before. */
static unsigned int scan_log(const struct party *party, uint32_t sought, unsigned int *tries)
{
	const struct connection *connection = party->connection;
	const struct sim_lane *lane = &party->site->node->port.out;
	unsigned int repeats = 0;
	uint32_t end = 0;

	for (unsigned int i = connection->logged[party - connection->parties]; i < lane->count;
	     i++) {
		const struct sim_packet *packet = &lane->log[i]->packet;
		uint32_t psn = (packet->psn - connection->attr.sq_psn) & SIM_PSN_MASK, span = 1;

		if (packet->dest_qpn != party->peer->end.qpn || packet->opcode == CNP ||
		    (packet->opcode >= READ_FIRST && packet->opcode <= ATOMIC_ACK))
			continue;
		if (packet->opcode == READ_REQUEST && packet->dma_length > 0)
			span = (packet->dma_length - 1) / connection->attr.mtu + 1;
		*tries += ((sought - packet->psn) & SIM_PSN_MASK) < span;
		repeats += psn < end;
		end = psn + span > end ? psn + span : end;
	}
	return repeats;
}

unsigned int wire_count_tries(const struct party *party)
{
	unsigned int tries = 0;

	scan_log(party, sim_status(&party->end).unacked_psn, &tries);
	return tries;
}

void wire_tally_repeats(const struct party *party)
{
	unsigned int repeats = scan_log(party, 0, &(unsigned int){0});

	tally(party->site, TALLY_REPEATS, repeats,
	      party->connection->unlogged && is_reliable(party) ? UINT32_MAX : repeats);
}
