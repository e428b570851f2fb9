/* SPDX-License-Identifier: BSD-3-Clause */
/* The lives of QPs: connected, moved between states, reset and used again, or destroyed. */
#include "disk.h"
#include "model.h"

static void create_qp(struct model_qp *mqp)
{
	struct sim_node *node = mqp->mnode->node;
	struct uroce_qp_init init = model.sim->init;

	mqp->engine = pick(node->port.link.queue_count);
	init.srq = mqp->engine == 0 && !is_xrc(mqp) && one_in(2) ? node->srq : NULL;
	init.type = mqp->connection->type;
	init.send_cq = init.recv_cq = mqp->mnode->cqs[mqp->engine];
	init.max_send_wr = SEND_DEPTH;
	init.max_recv_wr = OWN_RECEIVES;
	mqp->ep.node = node;
	if (is_target(mqp))
		assert_ok(uroce_xrc_qp_create(uroce_device_engine(node->device, mqp->engine),
					      node->xrcd, NULL, &mqp->ep.qp));
	else
		assert_ok(uroce_qp_create(node->pd, &init, &mqp->ep.qp));
	mqp->ep.qpn = uroce_qp_number(mqp->ep.qp);
	mqp->receives = init.srq != NULL ? &mqp->mnode->shared_receives : &mqp->own_receives;
	sets_check_auto_binding(mqp);
}

static void inherit_qp(struct model_qp *mqp, struct model_qp *old)
{
	mqp->ep = old->ep;
	mqp->engine = old->engine;
	mqp->receives = old->receives == &old->own_receives ? &mqp->own_receives : old->receives;
	mqp->bound_by_hand = old->bound_by_hand;
	mqp->counted = old->counted;
	old->ep.qp = NULL;
	old->ep.ah = NULL;
}

static void destroy_qp(struct model_qp *mqp)
{
	if (mqp->ep.qp != NULL)
		sets_end_qp(mqp, true);
	if (mqp->ep.ah != NULL)
		uroce_ah_destroy(mqp->ep.ah);
	mqp->ep.ah = NULL;
}

static void move_to_error(struct model_qp *mqp)
{
	poll_all();
	sim_set_state(&mqp->ep, UROCE_QP_ERROR);
	mqp->state = UROCE_QP_ERROR;
}

void mqp_reset_or_destroy(struct model_qp *mqp, bool destroys)
{
	/* A QP on an SRQ goes to ERROR first, or the receive that it has taken would be lost. */
	bool flushes_first = mqp->receives != &mqp->own_receives || is_target(mqp);

	if (flushes_first)
		move_to_error(mqp);
	if (is_target(mqp))
		xrc_poll_replicas(mqp->mnode);
	if (flushes_first || one_in(2))
		poll_all();
	else
		mqp->ended_unseen = true;
	/* A pending fatal NAK leaves now, and flushes the QP's queues. */
	mqp->ended_unseen |= mqp->may_fail && mqp->state != UROCE_QP_ERROR;
	sets_end_qp(mqp, destroys);
	mqp_abandon_requests(mqp);
	mqp_abandon_receives(mqp);
	wire_tally_repeats(mqp);
	uroce_mw_destroy(mqp->window.mw);
	mqp->state = UROCE_QP_RESET;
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

static void open_qp(struct model_qp *mqp, struct model_qp *old, unsigned int slot)
{
	struct sim_node *node = mqp->mnode->node;

	mqp->own_receives.start = slot * OWN_RECEIVES * RECEIVE_ROOM;
	mqp->own_receives.depth = OWN_RECEIVES;
	mqp->state = UROCE_QP_RTS;
	if (old != NULL && old->ep.qp != NULL)
		inherit_qp(mqp, old);
	else
		create_qp(mqp);
	mqp->window.type = one_in(3) ? UROCE_MW_TYPE_1 : UROCE_MW_TYPE_2;
	assert_ok(uroce_mw_create(node->pd, mqp->window.type, &mqp->window.mw));
	/* The words have reserved room, since messages may have taken all the rest. */
	mqp->word_at = WINDOWS_END - LONGEST_TRANSFER - 8 * model.connection_count;
	*sim_word(node->peer, mqp->word_at) = 0;
}

/* Ends both QPs. Returns whether one was only reset, and so can be used again. */
static bool retire_connection(struct connection *connection)
{
	FOR_EACH (mqp, connection->mqps)
		if (is_alive(mqp))
			mqp_reset_or_destroy(mqp, one_in(2));
	if (connection->mqps[0].ep.qp == NULL && connection->mqps[1].ep.qp == NULL)
		return false;
	/* Let the old frames arrive, or they could not be told from the new connection's. */
	sim_settle(model.sim);
	return true;
}

void connection_open(unsigned int slot)
{
	static const enum uroce_qp_type types[] = {UROCE_QP_RC,	     UROCE_QP_RC, UROCE_QP_RC,
						   UROCE_QP_UC,	     UROCE_QP_UD, UROCE_QP_XRC_SEND,
						   UROCE_QP_XRC_SEND};
	struct connection *old = model.pairs[slot];
	struct connection *connection = &model.connections[model.connection_count];

	if (model.connection_count == MODEL_CONNECTIONS)
		return;
	connection->type = old != NULL && retire_connection(old) ? old->type : pick_of(types);
	connection->target = old != NULL && old->type == connection->type ? old->target : pick(2);
	model.connection_count++;
	for (unsigned int i = 0; i < 2; i++) {
		struct model_qp *mqp = &connection->mqps[i];

		mqp->peer = &connection->mqps[!i];
		mqp->connection = connection;
		mqp->mnode = &model.mnodes[i];
		connection->logged[i] = mqp->mnode->node->port.out.count;
		open_qp(mqp, old != NULL ? &old->mqps[i] : NULL, slot);
	}
	model.sim->init.type = connection->type;
	choose_attributes(&model.sim->attr);
	connection->attr = model.sim->attr;
	sim_connect(&connection->mqps[0].ep, &connection->mqps[1].ep);
	link_flag_connection(connection);
	connection->met_slow_disk = disk.is_stalled;
	model.pairs[slot] = connection;
}

void mqp_change_state(struct model_qp *mqp)
{
	poll_all();
	if (one_in(4)) {
		move_to_error(mqp);
	} else if (mqp->state == UROCE_QP_RTS) {
		mqp->state = UROCE_QP_SQD;
		sim_set_state(&mqp->ep, mqp->state);
		mqp->sqd_from = mqp->posted;
	}
}

void mqp_resume(struct model_qp *mqp)
{
	if (mqp->state != UROCE_QP_SQD && mqp->state != UROCE_QP_SQE)
		return;
	poll_all();
	if (mqp->state == UROCE_QP_SQE)
		mqp->is_stopping = false;
	if (mqp->state != UROCE_QP_ERROR) {
		mqp->state = UROCE_QP_RTS;
		sim_set_state(&mqp->ep, mqp->state);
	}
}

void connections_close(void)
{
	FOR_EACH_QP(mqp)
	{
		if (is_alive(mqp))
			mqp_reset_or_destroy(mqp, true);
		destroy_qp(mqp);
	}
}
