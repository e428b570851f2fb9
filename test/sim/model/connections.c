/* SPDX-License-Identifier: BSD-3-Clause */
/* The lives of QPs: connected, moved between states, reset and used again, or destroyed. */
#include "model.h"

static void create_qp(struct party *party)
{
	struct sim_node *node = party->site->node;
	struct uroce_qp_init init = model.sim->init;

	party->engine = pick(node->port.link.queue_count);
	init.srq = party->engine == 0 && one_in(2) ? node->srq : NULL;
	init.type = party->connection->type;
	init.send_cq = init.recv_cq = party->site->cqs[party->engine];
	init.max_send_wr = SEND_DEPTH;
	init.max_recv_wr = OWN_RECEIVES;
	party->end.node = node;
	assert_ok(uroce_qp_create(node->pd, &init, &party->end.qp));
	party->end.qpn = uroce_qp_number(party->end.qp);
	party->receives = init.srq != NULL ? &party->site->shared_receives : &party->own_receives;
	sets_admit(party);
}

static void inherit_qp(struct party *party, struct party *old)
{
	party->end = old->end;
	party->engine = old->engine;
	party->receives =
		old->receives == &old->own_receives ? &party->own_receives : old->receives;
	party->set = old->set;
	party->bound_by_hand = old->bound_by_hand;
	memcpy(party->counted, old->counted, sizeof(party->counted));
	old->end.qp = NULL;
	old->end.ah = NULL;
}

static void destroy_qp(struct party *party)
{
	if (party->end.qp != NULL)
		sets_end_qp(party, true);
	if (party->end.ah != NULL)
		uroce_ah_destroy(party->end.ah);
	party->end.ah = NULL;
}

static void move_to_error(struct party *party)
{
	poll_all();
	sim_set_state(&party->end, UROCE_QP_ERROR);
	party->state = UROCE_QP_ERROR;
}

void party_leave(struct party *party, bool destroys)
{
	/* As the specification advises, or the receive that it has taken would be lost. */
	bool flushes_first = party->receives != &party->own_receives;

	if (flushes_first)
		move_to_error(party);
	if (flushes_first || one_in(2))
		poll_all();
	else
		party->ended_unseen = true;
	/* A fatal NAK that it still owes leaves now, and flushes its queues. */
	party->ended_unseen |= party->may_fail && party->state != UROCE_QP_ERROR;
	sets_end_qp(party, destroys);
	party_abandon_requests(party);
	party_abandon_receives(party);
	wire_tally_repeats(party);
	uroce_mw_destroy(party->window.mw);
	party->state = UROCE_QP_RESET;
}

static void choose_attributes(struct uroce_qp_attr *attr)
{
	attr->mtu = 256 << pick(one_in(2) ? 2 : 5);
	attr->sq_psn = one_in(2) ? SIM_PSN_MASK - pick(100) : pick(1 << 24);
	attr->max_rd_atomic = attr->max_dest_rd_atomic = 1 + pick(4);
	attr->timeout = 8 + pick(6);
	attr->min_rnr_timer = 1 + pick(16);
	attr->retry = one_in(4) ? pick(7) : 7;
	attr->rnr_retry = one_in(8) ? pick(7) : 7;
}

static void open_party(struct party *party, struct party *old, unsigned int place)
{
	struct sim_node *node = party->site->node;

	party->own_receives.start = place * OWN_RECEIVES * RECEIVE_ROOM;
	party->own_receives.depth = OWN_RECEIVES;
	party->state = UROCE_QP_RTS;
	if (old != NULL && old->end.qp != NULL)
		inherit_qp(party, old);
	else
		create_qp(party);
	party->window.type = one_in(3) ? UROCE_MW_TYPE_1 : UROCE_MW_TYPE_2;
	assert_ok(uroce_mw_create(node->pd, party->window.type, &party->window.mw));
	/* Each has its place, since messages may have taken all other room. */
	party->word_at = WINDOWS_END - LONGEST_TRANSFER - 8 * model.connection_count;
	*sim_word(node->peer, party->word_at) = 0;
}

/* Returns whether a QP is left, to be used again. */
static bool retire(struct connection *connection)
{
	FOR_EACH (party, connection->parties)
		if (is_alive(party))
			party_leave(party, one_in(2));
	if (connection->parties[0].end.qp == NULL && connection->parties[1].end.qp == NULL)
		return false;
	/* Its old frames could not be told from the new connection's. */
	sim_settle(model.sim);
	return true;
}

void connection_open(unsigned int place)
{
	static const enum uroce_qp_type types[] = {UROCE_QP_RC, UROCE_QP_RC, UROCE_QP_RC,
						   UROCE_QP_UC, UROCE_QP_UD};
	struct connection *old = model.pairs[place];
	struct connection *connection = &model.connections[model.connection_count];

	if (model.connection_count == MODEL_CONNECTIONS)
		return;
	connection->type = old != NULL && retire(old) ? old->type : pick_of(types);
	model.connection_count++;
	for (unsigned int i = 0; i < 2; i++) {
		struct party *party = &connection->parties[i];

		party->peer = &connection->parties[!i];
		party->connection = connection;
		party->site = &model.sites[i];
		connection->logged[i] = party->site->node->port.out.count;
		open_party(party, old != NULL ? &old->parties[i] : NULL, place);
	}
	model.sim->init.type = connection->type;
	choose_attributes(&model.sim->attr);
	connection->attr = model.sim->attr;
	sim_connect(&connection->parties[0].end, &connection->parties[1].end);
	link_mark(connection);
	model.pairs[place] = connection;
}

void party_change_state(struct party *party)
{
	poll_all();
	if (one_in(4)) {
		move_to_error(party);
	} else if (party->state == UROCE_QP_RTS) {
		sim_set_state(&party->end, party->state = UROCE_QP_SQD);
		party->held_from = party->posted;
	}
}

void party_resume(struct party *party)
{
	if (party->state != UROCE_QP_SQD && party->state != UROCE_QP_SQE)
		return;
	poll_all();
	if (party->state == UROCE_QP_SQE)
		party->is_stopping = false;
	if (party->state != UROCE_QP_ERROR)
		sim_set_state(&party->end, party->state = UROCE_QP_RTS);
}

void connections_close(void)
{
	FOR_EACH_PARTY(party)
	{
		if (is_alive(party))
			party_leave(party, true);
		destroy_qp(party);
	}
}
