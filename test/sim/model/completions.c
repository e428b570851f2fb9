/* SPDX-License-Identifier: BSD-3-Clause */
/* Checks that each request completes once, in order, and with a status that has a cause. */
#include "model.h"

static struct model_qp *mqp_of(const struct model_node *mnode, uint32_t qpn)
{
	FOR_EACH_QP(mqp)
	if (mqp->mnode == mnode && mqp->ep.qpn == qpn && is_alive(mqp))
		return mqp;
	fail_msg("QP %#x has a completion after it was reset or destroyed", qpn);
	return NULL;
}

static void tally_execution(const struct model_qp *mqp, const struct message *message, bool is_sure)
{
	enum tally which = TALLY_ATOMICS;
	bool may_repeat = !is_reliable(mqp);

	if (is_write(message))
		which = TALLY_WRITES;
	else if (message->opcode == UROCE_WR_READ)
		which = TALLY_READS;
	else if (message->opcode == UROCE_WR_FLUSH)
		which = TALLY_FLUSHES;
	if ((is_write(message) || which == TALLY_FLUSHES || message->on_word ||
	     is_rd_atomic(message)) &&
	    !message->behind_error && message->flaw == NO_FLAW)
		tally(mqp->peer->mnode, which, is_sure, 1 + may_repeat);
	else if (message->flaw != NO_FLAW)
		tally(mqp->peer->mnode, which, 0, most_pieces(mqp, message) > 1);
}

static void on_success(struct model_qp *mqp)
{
	unsigned int index = mqp->ended++;
	struct message *message = &mqp->messages[index];

	assert_false(message->behind_error);
	assert_true(message->flaw == NO_FLAW ||
		    (message->flaw == BAD_REMOTE_KEY && !is_reliable(mqp)));
	assert_false(mqp->state == UROCE_QP_SQD && index >= mqp->sqd_from);
	if (is_reliable(mqp) && takes_receive(message) && !mqp->peer->ended_unseen)
		assert_true(mqp->peer->next_arrival > index);
	check_success(mqp, message);
	window_on_success(mqp, message);
	if (message->opcode == UROCE_WR_FLUSH)
		flush_on_success(mqp, message);
	message->succeeded = true;
	tally(mqp->mnode, TALLY_SENDS, is_send(message), is_send(message));
	tally_execution(mqp, message, is_reliable(mqp));
	model_totals.successes[message->opcode]++;
}

static bool peer_is_silent(const struct model_qp *mqp)
{
	return !is_alive(mqp->peer) || sim_status(&mqp->peer->ep).attr.state == UROCE_QP_ERROR;
}

static void check_retries_ended(const struct model_qp *mqp)
{
	const struct connection *connection = mqp->connection;

	assert_true(connection->impaired || peer_is_silent(mqp) || flush_may_delay(mqp));
	/* Waiting for the neighbour takes retries too. */
	if (!connection->unlogged && !model.sim->config.cold_start)
		assert_true(wire_count_tries(mqp) > connection->attr.retry);
	tally(mqp->mnode, TALLY_RETRIES_ENDED, 1, 1);
}

static void check_cause(struct model_qp *mqp, const struct message *message,
			enum uroce_wc_status status)
{
	assert_true(is_reliable(mqp) || status == UROCE_WC_LOC_PROT_ERR);
	assert_false(message->behind_error);
	switch (status) {
	case UROCE_WC_LOC_PROT_ERR:
		assert_int_equal(message->flaw, BAD_LOCAL_KEY);
		break;
	case UROCE_WC_REM_ACCESS_ERR:
		assert_int_equal(message->flaw, BAD_REMOTE_KEY);
		break;
	case UROCE_WC_REM_INV_REQ_ERR:
		/* The peer's receive was too short, or it has no such SRQ. */
		assert_true(is_send(message) || message->flaw == UNKNOWN_SRQ);
		model_totals.unknown_srqs += message->flaw == UNKNOWN_SRQ;
		assert_true(mqp->peer->may_fail || mqp->peer->ended_unseen);
		break;
	case UROCE_WC_RNR_RETRY_EXC_ERR:
		assert_true(!message->has_receive ||
			    (is_persistent_flush(message) && flush_may_delay(mqp)));
		assert_int_not_equal(mqp->connection->attr.rnr_retry, 7);
		tally(mqp->mnode, TALLY_RNR_RETRIES_ENDED, 1, 1);
		break;
	default:
		assert_int_equal(status, UROCE_WC_RETRY_EXC_ERR);
		check_retries_ended(mqp);
	}
}

static void on_error(struct model_qp *mqp, enum uroce_wc_status status)
{
	const struct message *message = &mqp->messages[mqp->ended++];

	if (status != UROCE_WC_WR_FLUSH_ERR) {
		assert_true(mqp->state <= UROCE_QP_SQD);
		check_cause(mqp, message, status);
		mqp->state = is_reliable(mqp) ? UROCE_QP_ERROR : UROCE_QP_SQE;
	} else if (mqp->state <= UROCE_QP_SQD) {
		assert_true(mqp->may_fail);
		mqp->state = UROCE_QP_ERROR;
	}
	check_failure(mqp, message);
	tally(mqp->mnode, TALLY_SEND_ERRORS, 1, 1);
	if (status == UROCE_WC_WR_FLUSH_ERR)
		tally(mqp->mnode, TALLY_SEND_FLUSHES, 1, 1);
	tally_execution(mqp, message, false);
}

static void retire_unsignalled(struct model_qp *mqp, unsigned int end)
{
	while (mqp->ended < end) {
		assert_false(mqp->messages[mqp->ended].flags & UROCE_SEND_SIGNALED);
		on_success(mqp);
	}
}

static void check_send_completion(struct model_qp *mqp, const struct uroce_wc *wc)
{
	static const enum uroce_wc_opcode opcodes[] = {
		[UROCE_WR_WRITE] = UROCE_WC_WRITE,
		[UROCE_WR_WRITE_WITH_IMM] = UROCE_WC_WRITE,
		[UROCE_WR_READ] = UROCE_WC_READ,
		[UROCE_WR_CMP_SWAP] = UROCE_WC_CMP_SWAP,
		[UROCE_WR_FETCH_ADD] = UROCE_WC_FETCH_ADD,
		[UROCE_WR_LOCAL_INV] = UROCE_WC_LOCAL_INV,
		[UROCE_WR_BIND_MW] = UROCE_WC_BIND_MW,
		[UROCE_WR_FLUSH] = UROCE_WC_FLUSH,
		[UROCE_WR_ATOMIC_WRITE] = UROCE_WC_ATOMIC_WRITE,
	};
	const struct message *message;

	assert_true(wc->wr_id >= mqp->ended && wc->wr_id < mqp->posted);
	mqp->polled = wc->wr_id + 1;
	retire_unsignalled(mqp, wc->wr_id);
	message = &mqp->messages[wc->wr_id];
	if (wc->status != UROCE_WC_SUCCESS) {
		on_error(mqp, wc->status);
		return;
	}
	assert_true(mqp->state <= UROCE_QP_SQD);
	assert_true(message->flags & UROCE_SEND_SIGNALED);
	assert_int_equal(wc->opcode, is_send(message) ? UROCE_WC_SEND : opcodes[message->opcode]);
	assert_int_equal(wc->byte_len, message->length);
	on_success(mqp);
}

static void check_qp(struct model_qp *mqp)
{
	struct uroce_qp_status status = sim_status(&mqp->ep);

	assert_in_range(status.sends_queued, 0, mqp->posted - mqp->ended);
	retire_unsignalled(mqp, mqp->posted - status.sends_queued);
	if (status.attr.state == UROCE_QP_ERROR && mqp->may_fail)
		mqp->state = UROCE_QP_ERROR;
	if (status.attr.state != mqp->state)
		fail_msg("QP %#x is in %s without a cause: %s", mqp->ep.qpn,
			 uroce_qp_state_name(status.attr.state), status.detail);
	if (mqp->state == UROCE_QP_ERROR)
		assert_int_equal(status.sends_queued + status.receives_queued, 0);
	check_word(mqp);
	flush_check_order(mqp);
}

/* Checks either the receives or the requests among a node's polled completions. */
static void check_completions(const struct model_node *mnode, const struct uroce_wc *wcs,
			      unsigned int count, bool receives)
{
	for (const struct uroce_wc *wc = wcs; wc < wcs + count; wc++) {
		if ((wc->opcode >= UROCE_WC_RECV) != receives)
			continue;
		if (receives)
			mqp_check_receive(mqp_of(mnode, wc->qpn), wc);
		else
			check_send_completion(mqp_of(mnode, wc->qpn), wc);
		model_totals.statuses[wc->status]++;
	}
}

void poll_all(void)
{
	static struct uroce_wc wcs[2][256];
	unsigned int counts[2] = {0};

	for (unsigned int i = 0; i < 2; i++)
		for (unsigned int engine = 0; engine < model.sim->config.engines; engine++) {
			int count = uroce_cq_poll(model.mnodes[i].cqs[engine], wcs[i] + counts[i],
						  COUNT_OF(wcs[i]) - counts[i]);

			assert_true(count >= 0);
			counts[i] += count;
		}
	/* Receives first, since they complete before their senders hear of it. */
	for (unsigned int i = 0; i < 2; i++)
		check_completions(&model.mnodes[i], wcs[i], counts[i], true);
	FOR_EACH_QP(mqp)
	if (is_alive(mqp) && is_target(mqp))
		xrc_check_order(mqp);
	for (unsigned int i = 0; i < 2; i++)
		check_completions(&model.mnodes[i], wcs[i], counts[i], false);
	FOR_EACH_QP(mqp)
	if (is_alive(mqp))
		check_qp(mqp);
}

void mqp_abandon_requests(struct model_qp *mqp)
{
	static const enum tally endings[] = {TALLY_SENDS, TALLY_SEND_ERRORS, TALLY_SEND_FLUSHES,
					     TALLY_RETRIES_ENDED, TALLY_RNR_RETRIES_ENDED};

	for (; mqp->ended < mqp->posted; mqp->ended++) {
		check_failure(mqp, &mqp->messages[mqp->ended]);
		tally_execution(mqp, &mqp->messages[mqp->ended], false);
		FOR_EACH (ending, endings)
			tally(mqp->mnode, *ending, 0, mqp->ended_unseen);
		model_totals.left_in_flight++;
	}
}
