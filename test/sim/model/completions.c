/* SPDX-License-Identifier: BSD-3-Clause */
/* Each request ends once, in order, and in a way that what has happened explains. */
#include "model.h"

static struct party *party_of(const struct site *site, uint32_t qpn)
{
	FOR_EACH_PARTY(party)
	if (party->site == site && party->end.qpn == qpn && is_alive(party))
		return party;
	fail_msg("QP %#x has a completion after it was reset or destroyed", qpn);
	return NULL;
}

static void tally_execution(const struct party *party, const struct message *message, bool is_sure)
{
	enum tally which = is_write(message)		      ? TALLY_WRITES
			   : message->opcode == UROCE_WR_READ ? TALLY_READS
							      : TALLY_ATOMICS;
	bool may_repeat = !is_reliable(party);

	if ((is_write(message) || message->on_word || fetches(message)) && !message->barred &&
	    message->fault == NO_FAULT)
		tally(party->peer->site, which, is_sure, 1 + may_repeat);
}

static void take_success(struct party *party)
{
	unsigned int index = party->ended++;
	struct message *message = &party->messages[index];

	assert_false(message->barred);
	assert_true(message->fault == NO_FAULT ||
		    (message->fault == BAD_REMOTE_KEY && !is_reliable(party)));
	assert_false(party->state == UROCE_QP_SQD && index >= party->held_from);
	if (is_reliable(party) && takes_receive(message) && !party->peer->ended_unseen)
		assert_true(party->peer->next_arrival > index);
	check_success(party, message);
	window_take_success(party, message);
	message->succeeded = true;
	tally(party->site, TALLY_SENDS, is_send(message), is_send(message));
	tally_execution(party, message, is_reliable(party));
	model_census.successes[message->opcode]++;
}

static bool peer_is_silent(const struct party *party)
{
	return !is_alive(party->peer) || sim_status(&party->peer->end).attr.state == UROCE_QP_ERROR;
}

static void check_retries_ended(const struct party *party)
{
	const struct connection *connection = party->connection;

	assert_true(connection->troubled || peer_is_silent(party));
	/* Waiting for the neighbour takes retries too. */
	if (!connection->unlogged && !model.sim->config.strangers)
		assert_true(wire_count_tries(party) > connection->attr.retry);
	tally(party->site, TALLY_RETRIES_ENDED, 1, 1);
}

static void check_cause(struct party *party, const struct message *message,
			enum uroce_wc_status status)
{
	assert_true(is_reliable(party) || status == UROCE_WC_LOC_PROT_ERR);
	assert_false(message->barred);
	switch (status) {
	case UROCE_WC_LOC_PROT_ERR:
		assert_int_equal(message->fault, BAD_LOCAL_KEY);
		break;
	case UROCE_WC_REM_ACCESS_ERR:
		assert_int_equal(message->fault, BAD_REMOTE_KEY);
		break;
	case UROCE_WC_REM_INV_REQ_ERR:
		/* Its receive was too short. */
		assert_true(is_send(message));
		assert_true(party->peer->may_fail || party->peer->ended_unseen);
		break;
	case UROCE_WC_RNR_RETRY_EXC_ERR:
		assert_false(message->assured);
		assert_int_not_equal(party->connection->attr.rnr_retry, 7);
		tally(party->site, TALLY_RNR_RETRIES_ENDED, 1, 1);
		break;
	default:
		assert_int_equal(status, UROCE_WC_RETRY_EXC_ERR);
		check_retries_ended(party);
	}
}

static void take_error(struct party *party, enum uroce_wc_status status)
{
	const struct message *message = &party->messages[party->ended++];

	if (status != UROCE_WC_WR_FLUSH_ERR) {
		assert_true(party->state <= UROCE_QP_SQD);
		check_cause(party, message, status);
		party->state = is_reliable(party) ? UROCE_QP_ERROR : UROCE_QP_SQE;
	} else if (party->state <= UROCE_QP_SQD) {
		assert_true(party->may_fail);
		party->state = UROCE_QP_ERROR;
	}
	check_failure(party, message);
	tally(party->site, TALLY_SEND_ERRORS, 1, 1);
	if (status == UROCE_WC_WR_FLUSH_ERR)
		tally(party->site, TALLY_SEND_FLUSHES, 1, 1);
	tally_execution(party, message, false);
}

static void take_unsignalled(struct party *party, unsigned int end)
{
	while (party->ended < end) {
		assert_false(party->messages[party->ended].flags & UROCE_SEND_SIGNALED);
		take_success(party);
	}
}

static void take_completion(struct party *party, const struct uroce_wc *wc)
{
	static const enum uroce_wc_opcode opcodes[] = {
		[UROCE_WR_WRITE] = UROCE_WC_WRITE,
		[UROCE_WR_WRITE_WITH_IMM] = UROCE_WC_WRITE,
		[UROCE_WR_READ] = UROCE_WC_READ,
		[UROCE_WR_CMP_SWAP] = UROCE_WC_CMP_SWAP,
		[UROCE_WR_FETCH_ADD] = UROCE_WC_FETCH_ADD,
		[UROCE_WR_LOCAL_INV] = UROCE_WC_LOCAL_INV,
		[UROCE_WR_BIND_MW] = UROCE_WC_BIND_MW,
		[UROCE_WR_ATOMIC_WRITE] = UROCE_WC_ATOMIC_WRITE,
	};
	const struct message *message;

	assert_true(wc->wr_id >= party->ended && wc->wr_id < party->posted);
	party->polled = wc->wr_id + 1;
	take_unsignalled(party, wc->wr_id);
	message = &party->messages[wc->wr_id];
	if (wc->status != UROCE_WC_SUCCESS) {
		take_error(party, wc->status);
		return;
	}
	assert_true(party->state <= UROCE_QP_SQD);
	assert_true(message->flags & UROCE_SEND_SIGNALED);
	assert_int_equal(wc->opcode, is_send(message) ? UROCE_WC_SEND : opcodes[message->opcode]);
	assert_int_equal(wc->byte_len, message->length);
	take_success(party);
}

static void check_party(struct party *party)
{
	struct uroce_qp_status status = sim_status(&party->end);

	assert_in_range(status.sends_queued, 0, party->posted - party->ended);
	take_unsignalled(party, party->posted - status.sends_queued);
	if (status.attr.state == UROCE_QP_ERROR && party->may_fail)
		party->state = UROCE_QP_ERROR;
	if (status.attr.state != party->state)
		fail_msg("QP %#x is in %s without a cause: %s", party->end.qpn,
			 uroce_qp_state_name(status.attr.state), status.detail);
	if (party->state == UROCE_QP_ERROR)
		assert_int_equal(status.sends_queued + status.receives_queued, 0);
	check_word(party);
}

void poll_all(void)
{
	static struct uroce_wc wcs[2][256];
	unsigned int counts[2] = {0};

	for (unsigned int i = 0; i < 2; i++)
		for (unsigned int engine = 0; engine < model.sim->config.engines; engine++) {
			int count = uroce_cq_poll(model.sites[i].cqs[engine], wcs[i] + counts[i],
						  COUNT_OF(wcs[i]) - counts[i]);

			assert_true(count >= 0);
			counts[i] += count;
		}
	/* Receives first, since they complete before their senders hear of it. */
	for (unsigned int pass = 0; pass < 4; pass++) {
		const struct site *site = &model.sites[pass % 2];

		for (struct uroce_wc *wc = wcs[pass % 2]; wc < wcs[pass % 2] + counts[pass % 2];
		     wc++) {
			if ((wc->opcode >= UROCE_WC_RECV) != (pass < 2))
				continue;
			(pass < 2 ? party_take_receive : take_completion)(party_of(site, wc->qpn),
									  wc);
			model_census.statuses[wc->status]++;
		}
	}
	FOR_EACH_PARTY(party)
	if (is_alive(party))
		check_party(party);
}

void party_abandon_requests(struct party *party)
{
	static const enum tally endings[] = {TALLY_SENDS, TALLY_SEND_ERRORS, TALLY_SEND_FLUSHES,
					     TALLY_RETRIES_ENDED, TALLY_RNR_RETRIES_ENDED};

	for (; party->ended < party->posted; party->ended++) {
		check_failure(party, &party->messages[party->ended]);
		tally_execution(party, &party->messages[party->ended], false);
		FOR_EACH (ending, endings)
			tally(party->site, *ending, 0, party->ended_unseen);
		model_census.left_in_flight++;
	}
}
