/* SPDX-License-Identifier: BSD-3-Clause */
/* Each QP binds a window over its buffer's unused part, and its peer works through that. */
#include "model.h"

static void plan_binding(struct model_qp *mqp, struct message *message, struct uroce_send_wr *wr)
{
	struct window *window = &mqp->window;
	uint32_t start = mqp->mnode->unused & ~7U;

	message->opcode = UROCE_WR_BIND_MW;
	message->imm = window->state == WINDOW_BOUND ? window->binding.key : window->stale_key;
	window->binding = sim_binding(mqp->mnode->node, window->mw, start, WINDOWS_END - start);
	if (window->type == UROCE_MW_TYPE_2 && one_in(2))
		window->binding.access |= UROCE_ACCESS_ZERO_BASED;
	wr->binding = &window->binding;
}

bool window_plan_change(struct model_qp *mqp, struct message *message, struct uroce_send_wr *wr)
{
	struct window *own = &mqp->window, *peers = &mqp->peer->window;
	bool may_be_bound = own->state == WINDOW_INVALID || own->type == UROCE_MW_TYPE_1;

	if (mqp->connection->type == UROCE_QP_UD || !one_in(6))
		return false;
	if (is_reliable(mqp) && peers->state == WINDOW_BOUND && peers->type == UROCE_MW_TYPE_2 &&
	    one_in(2)) {
		/* Fence, since an earlier READ through the window may have to be retransmitted. */
		message->flags |= UROCE_SEND_FENCE;
		message->opcode = UROCE_WR_SEND_WITH_INV;
		message->imm = peers->binding.key;
		peers->state = WINDOW_CHANGING;
		return true;
	}
	if (own->state == WINDOW_CHANGING || (is_reliable(mqp) && own->users != 0))
		return false;
	if (may_be_bound) {
		plan_binding(mqp, message, wr);
	} else {
		message->opcode = UROCE_WR_LOCAL_INV;
		message->imm = own->binding.key;
	}
	own->state = WINDOW_CHANGING;
	return true;
}

void window_plan_use(struct model_qp *mqp, struct message *message, struct uroce_send_wr *wr)
{
	struct window *window = &mqp->peer->window;

	if (window->stale_key != 0 && message->length != 0 && one_in(40)) {
		message->flaw = BAD_REMOTE_KEY;
		wr->remote_key = window->stale_key;
		return;
	}
	if (window->state != WINDOW_BOUND || one_in(3))
		return;
	if (message->length != 0 && one_in(40)) {
		message->flaw = BAD_REMOTE_KEY;
		wr->remote_addr = mqp->peer->mnode->node->iova + WINDOWS_END + 1 - message->length;
	}
	message->through_window = true;
	window->users++;
	wr->remote_key = window->binding.key;
	if (window->binding.access & UROCE_ACCESS_ZERO_BASED)
		wr->remote_addr -= window->binding.addr;
}

void window_on_invalidation(struct model_qp *mqp)
{
	mqp->window.state = WINDOW_INVALID;
	mqp->window.stale_key = mqp->window.binding.key;
}

void window_on_success(struct model_qp *mqp, const struct message *message)
{
	mqp->peer->window.users -= message->through_window;
	model_totals.through_windows += message->through_window;
	if (message->opcode == UROCE_WR_LOCAL_INV)
		window_on_invalidation(mqp);
	if (message->opcode != UROCE_WR_BIND_MW)
		return;
	assert_int_equal(uroce_mw_key(mqp->window.mw), mqp->window.binding.key);
	mqp->window.state = WINDOW_BOUND;
	mqp->window.stale_key = message->imm;
}
