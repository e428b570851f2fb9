/* SPDX-License-Identifier: BSD-3-Clause */
/* A node's XRC SRQs, which all its targets serve, and the order of messages among them. */
#include "device/engine.h"
#include "model.h"

/* A bit of an SRQ's number that does not choose the engine. */
#define WRONG_INDEX 0x4000

void xrc_srqs_open(struct model_node *mnode)
{
	struct uroce_srq_attr attr = {.max_wr = XRC_RECEIVES, .max_sge = 2};

	FOR_EACH (queue, mnode->xrc_receives) {
		unsigned int engine = (queue - mnode->xrc_receives) % model.sim->config.engines;

		assert_ok(uroce_xrc_srq_create(sim_xrcd(mnode->node), mnode->node->pd,
					       mnode->cqs[engine], &attr, queue, &queue->srq));
		queue->start = mnode->unused;
		queue->depth = XRC_RECEIVES;
		mnode->unused += XRC_RECEIVES * RECEIVE_ROOM;
	}
}

void xrc_srqs_close(struct model_node *mnode)
{
	FOR_EACH (queue, mnode->xrc_receives)
		assert_ok(uroce_srq_destroy(queue->srq));
}

void xrc_plan_srq(const struct model_qp *mqp, struct message *message, struct uroce_send_wr *wr)
{
	/* Requests for one engine must come in runs, or few would be in flight together. */
	message->srq =
		mqp->posted != 0 && one_in(2) ? mqp->messages[mqp->posted - 1].srq : pick(XRC_SRQS);
	wr->remote_srqn = uroce_srq_number(mqp->peer->mnode->xrc_receives[message->srq].srq);
	if (message->length != 0 && !message->on_word && message->flaw == NO_FLAW && one_in(150)) {
		message->flaw = UNKNOWN_SRQ;
		wr->remote_srqn ^= WRONG_INDEX;
	}
	model_totals.through_replicas +=
		message->srq % model.sim->config.engines != mqp->peer->engine;
}

void xrc_check_order(struct model_qp *target)
{
	const struct model_qp *initiator = target->peer;

	for (unsigned int i = target->next_arrival; i < initiator->posted; i++) {
		const struct message *message = &initiator->messages[i];

		if (message->has_arrived)
			assert_int_equal(i, target->next_arrival);
		if (i == target->next_arrival && (message->has_arrived || !takes_receive(message)))
			target->next_arrival++;
	}
}

void xrc_poll_replicas(const struct model_node *mnode)
{
	for (unsigned int i = 0; i < model.sim->config.engines; i++) {
		struct timer *timer = &mnode->node->device->engines[i]->transport.xrc.timer;

		timer->expired(timer);
	}
}
