/* SPDX-License-Identifier: BSD-3-Clause */
/* Copies a replica's changes to its target's entry, and the other replicas' changes from there. */
#include "transport/local/publish.h"
#include "transport/loss/sack.h"
#include "transport/qp/error.h"
#include "transport/responder/resp_tx.h"
#include "transport/rx.h"
#include "transport/xrc/xrc.h"

static uint64_t progress_of(const struct uroce_qp *qp)
{
	const struct responder *resp = &qp->resp;

	return xrc_progress(resp->expected_psn, resp->msn,
			    resp->message.operation != OPERATION_NONE ||
				    xrc_target_of(qp)->is_in_other_message);
}

static void adopt_progress(struct uroce_qp *qp, uint64_t progress)
{
	struct xrc_target *target = xrc_target_of(qp);
	struct responder *resp = &qp->resp;
	bool was_in_send = resp->message.operation == OPERATION_SEND;

	target->progress = progress;
	resp->expected_psn += (progress - resp->expected_psn) & PSN_MASK;
	resp->msn += ((progress >> XRC_PROGRESS_MSN_SHIFT) - resp->msn) & AETH_MSN_MASK;
	resp->nak_sent = false;
	/* A NAK that has not left would now name another PSN. */
	if (resp->tx.syndrome != 0 && !resp->fatal_error)
		resp->tx.syndrome = SYNDROME_ACK;
	if (resp->has_gaps)
		sack_forget(qp);
	responder_adopt_direct_write(qp, (progress & XRC_PROGRESS_IN_MESSAGE) != 0);
	target->is_in_other_message =
		(progress & XRC_PROGRESS_IN_MESSAGE) && resp->message.operation == OPERATION_NONE;
	if (was_in_send || target->is_in_other_message)
		xrc_leave_srq(qp);
	rx_establish(qp);
}

/* A later ACK of another replica must not overtake our READ responses, so those come first. */
void xrc_share_progress_slow(struct uroce_qp *qp)
{
	struct xrc_target *target = xrc_target_of(qp);
	uint64_t progress = progress_of(qp);
	uint64_t seen = target->progress;

	if (progress == seen || !qp_can_receive(qp) || resources_have_pending(&qp->resp.resources))
		return;
	/* Pairs with the load in xrc_sync. If it fails, the next call of that takes the news. */
	if (atomic_compare_exchange_strong(&target->entry->progress, &seen, progress))
		target->progress = progress;
}

static uint32_t read_state(const struct xrc_target *target, struct xrc_state *state)
{
	return stored_setting_read(&target->entry->state, state, sizeof(*state)).version;
}

static void note_state(struct uroce_qp *qp, const struct xrc_state *state, uint32_t version)
{
	struct xrc_target *target = xrc_target_of(qp);

	target->domain = state->domain;
	target->qpn = state->qpn;
	target->epoch = state->epoch;
	target->version = version;
	publish_attrs(qp);
}

/* Replaces the state of version `seen`. Returns false if another change has come between. */
static bool write_state(struct uroce_qp *qp, const struct xrc_state *state, uint32_t seen)
{
	uint32_t version =
		stored_setting_write(&xrc_target_of(qp)->entry->state, seen, state, sizeof(*state));

	if (version != 0)
		note_state(qp, state, version);
	return version != 0;
}

void xrc_share_identity(struct uroce_qp *qp, uint64_t domain, uint32_t qpn)
{
	struct xrc_target *target = xrc_target_of(qp);
	struct xrc_state state;
	uint32_t seen;

	do {
		seen = read_state(target, &state);
		if (qpn == 0 && state.epoch != target->epoch)
			return;
		state = (struct xrc_state){.domain = domain, .qpn = qpn, .epoch = state.epoch + 1};
	} while (!write_state(qp, &state, seen));
}

void xrc_share_attr(struct uroce_qp *qp)
{
	struct xrc_target *target = xrc_target_of(qp);
	struct xrc_state state;
	uint32_t seen;

	if (target->is_following || target->entry == NULL)
		return;
	if (qp->attr.state == UROCE_QP_RESET) {
		xrc_share_identity(qp, target->domain, target->qpn);
		return;
	}
	do {
		seen = read_state(target, &state);
		/* A reset or a failure elsewhere has come first, and this replica will follow. */
		if (state.epoch != target->epoch || state.attr.state == UROCE_QP_ERROR)
			return;
		if (qp_can_receive(qp) && state.attr.state < UROCE_QP_RTR) {
			target->progress = progress_of(qp);
			atomic_store(&target->entry->progress, target->progress);
		}
		if (qp->attr.state == UROCE_QP_ERROR)
			state.attr.state = UROCE_QP_ERROR;
		else
			state.attr = qp->attr;
		state.event = target->event;
	} while (!write_state(qp, &state, seen));
}

/* Returns false, and leaves the replica in RESET, if it can't have those attributes for now. */
static bool follow_attr(struct uroce_qp *qp, const struct xrc_state *state)
{
	bool could_receive = qp_can_receive(qp);

	if (state->attr.state == UROCE_QP_ERROR) {
		if (qp->attr.state != UROCE_QP_ERROR && state->event >= UROCE_ASYNC_QP_FATAL &&
		    state->event <= UROCE_ASYNC_QP_ACCESS_ERR)
			qp_raise_event(qp, state->event);
		if (!could_receive)
			qp_set_attr(qp, &state->attr);
		qp_fail(qp);
		return true;
	}
	if (qp_adopt_attr(qp, &state->attr) != 0) {
		qp_reset(qp);
		return false;
	}
	if (!could_receive)
		xrc_target_of(qp)->progress = progress_of(qp);
	return true;
}

static void follow_progress(struct uroce_qp *qp)
{
	struct xrc_target *target = xrc_target_of(qp);
	uint64_t progress = atomic_load(&target->entry->progress);

	if (unlikely(progress != target->progress) && qp_can_receive(qp))
		adopt_progress(qp, progress);
}

static __rte_noinline void follow_state(struct uroce_qp *qp)
{
	struct xrc_target *target = xrc_target_of(qp);
	struct xrc_state state;
	uint32_t version = read_state(target, &state);

	target->is_following = true;
	if (state.epoch != target->epoch || state.attr.state == UROCE_QP_ERROR)
		resp_tx_send_last_ack(qp);
	if (state.epoch != target->epoch)
		qp_reset(qp);
	else if (state.attr.state == UROCE_QP_ERROR)
		follow_progress(qp); /* for the last time */
	/* No state has version 0, so the next xrc_sync tries again. */
	note_state(qp, &state, follow_attr(qp, &state) ? version : 0);
	target->is_following = false;
}

void xrc_sync(struct uroce_qp *qp)
{
	struct xrc_target *target = xrc_target_of(qp);

	if (unlikely(stored_setting_version(&target->entry->state) != target->version))
		follow_state(qp);
	follow_progress(qp);
}
