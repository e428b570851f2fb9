/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A packet is lost if a later one has arrived. Its retransmission is lost if a packet has arrived
 * that was first sent after it, or if a loss probe finds it still missing.
 */
#include "transport/loss/selective.h"

#include "transport/congestion/window.h"
#include "transport/loss/read_pieces.h"
#include "transport/requester/completer.h"
#include "transport/requester/requester.h"
#include "transport/requester/retry.h"
#include "transport/tx/scheduler.h"

/* The gaps in the responses are looked at again after this many PSNs. */
#define RESPONSES_PER_REVIEW 32

static uint64_t *lost_word(struct scoreboard *board, uint32_t psn)
{
	return &board->lost[psn % MAX_RECOVERY_SPAN / 64];
}

static bool is_lost(struct scoreboard *board, uint32_t psn)
{
	return *lost_word(board, psn) >> psn % 64 & 1;
}

void selective_catch_up(struct uroce_qp *qp)
{
	struct scoreboard *board = &qp->wait->recovery->board;

	board->executed_end = psn_max(board->executed_end, qp->req.psn.unacked);
	board->request_horizon = psn_max(board->request_horizon, board->executed_end);
}

/* NULL if there is none to be had. */
static struct scoreboard *get_board(struct uroce_qp *qp)
{
	struct recovery *recovery = recovery_get(qp);

	if (recovery == NULL)
		return NULL;
	selective_catch_up(qp);
	return &recovery->board;
}

/* Past the newest PSN whose fate is known. */
static uint32_t horizon_of(const struct uroce_qp *qp)
{
	const struct recovery *recovery = recovery_of(qp);
	uint32_t horizon = qp->req.psn.unacked;

	if (recovery != NULL)
		horizon = psn_max(horizon, psn_max(recovery->board.request_horizon,
						   recovery->board.executed_end));
	return psn_min(horizon, qp->req.psn.next);
}

/*
 * Marks those PSNs of a gap for resending that are newly missing, which they are from `new_from`
 * on, and those whose retransmission is overdue at `horizon`. Returns how many are still on their
 * way.
 */
static uint32_t mark_gap(struct uroce_qp *qp, struct scoreboard *board, struct psn_range gap,
			 uint32_t new_from, uint32_t horizon)
{
	struct requester *req = &qp->req;
	uint32_t end =
		psn_min(gap.end, psn_min(req->psn.next, req->psn.unacked + MAX_RECOVERY_SPAN));
	uint32_t on_their_way = 0;

	for (uint32_t psn = psn_max(gap.first, req->psn.unacked); psn_before(psn, end); psn++) {
		if (is_lost(board, psn))
			continue;
		if (psn_before(psn, new_from) &&
		    (int16_t)(horizon - board->resent_before[psn % MAX_RECOVERY_SPAN]) <= 0) {
			on_their_way++;
			continue;
		}
		*lost_word(board, psn) |= UINT64_C(1) << psn % 64;
		board->lost_from = req->has_lost ? psn_min(board->lost_from, psn) : psn;
		req->has_lost = true;
		window_note_loss(qp);
	}
	return on_their_way;
}

static void update_after_report(struct uroce_qp *qp)
{
	inflight_renew(qp->req.tx.peer, &qp->req.tx.inflight, selective_packets_in_network(qp));
	requester_schedule(qp);
}

/* With `is_probe`, every response that is missing counts as lost. */
static void review_responses(struct uroce_qp *qp, struct scoreboard *board, bool is_probe)
{
	struct psn_range rest = {qp->req.psn.unacked, board->executed_end};
	unsigned int run = 0;
	struct psn_range gap;

	for (; reorder_find_gap(&board->responses, rest, &run, &gap); rest.first = gap.end)
		mark_gap(qp, board, gap, is_probe ? gap.first : gap.end, board->executed_end);
}

static void accept_offer(struct uroce_qp *qp)
{
	qp->req.is_selective = true;
	qp->req.has_offered = true;
	qp->req.bth_bits = BTH_SELECTIVE;
}

/* A QP without retries must fail at its first loss, as it would with any other peer. */
static bool may_be_selective(const struct uroce_qp *qp)
{
	return qp_path_may_drop(qp) && qp->attr.retry != 0;
}

void selective_offer(struct uroce_qp *qp)
{
	if (!may_be_selective(qp))
		return;
	qp->req.has_offered = true;
	qp->req.bth_bits = BTH_SELECTIVE;
}

/* The responses from `executed_end` up to `psn` are lost, and those before `end` have been sent. */
static void note_executed(struct uroce_qp *qp, struct scoreboard *board, uint32_t psn, uint32_t end)
{
	if (psn_before(board->executed_end, psn)) {
		qp_count(qp, CNT_IMPLIED_NAK_SEQ_ERR, 1);
		mark_gap(qp, board, (struct psn_range){board->executed_end, psn},
			 board->executed_end, end);
		retry_on_selective_loss(qp);
	}
	board->executed_end = psn_max(board->executed_end, end);
	qp->req.holds_responses = true;
}

bool selective_on_early_response(struct uroce_qp *qp, const struct packet *packet, uint32_t psn)
{
	bool has_data = packet_operation(packet) != OPERATION_NONE;
	struct scoreboard *board;

	if (qp->req.has_offered && has_data && packet_offers_selective(qp, packet))
		accept_offer(qp);
	if (!qp->req.is_selective || qp->req.retry.recovering ||
	    psn - qp->req.psn.unacked >= MAX_RECOVERY_SPAN || (board = get_board(qp)) == NULL)
		return false;
	if (has_data && !reorder_add(&board->responses, qp->transport, packet,
				     (struct psn_range){psn, psn + 1})) {
		qp_count(qp, CNT_UNEXPECTED_RESPONSE, 1);
		has_data = false;
	}
	if (has_data && psn_before(psn, board->executed_end) && board->resent != 0)
		board->resent--;
	note_executed(qp, board, has_data ? psn : psn + 1, psn + 1);
	if (psn % RESPONSES_PER_REVIEW == 0)
		review_responses(qp, board, false);
	update_after_report(qp);
	return true;
}

static void read_sack(struct uroce_qp *qp, struct scoreboard *board, const struct sack *sack,
		      unsigned int gap_count, uint32_t psn)
{
	uint32_t span = RTE_MIN(rte_be_to_cpu_32(sack->horizon), (uint32_t)MAX_RECOVERY_SPAN);
	uint32_t horizon = psn_min(psn + span, qp->req.psn.sent_end);
	uint32_t new_from = board->has_probed ? psn : board->request_horizon;
	uint32_t end = psn;

	board->resent = 0;
	for (unsigned int i = 0; i < gap_count; i++) {
		uint32_t first = psn + rte_be_to_cpu_16(sack->gaps[i].offset);
		struct psn_range gap = {
			psn_max(first, end),
			psn_min(first + rte_be_to_cpu_16(sack->gaps[i].length), horizon)};

		if (!psn_before(gap.first, gap.end))
			break;
		if (!psn_before(gap.first, board->request_horizon))
			qp_count(qp, CNT_RCVD_SEQ_ERR, 1);
		board->resent += mark_gap(qp, board, gap, new_from, horizon);
		end = gap.end;
	}
	board->has_probed = false;
	board->request_horizon = psn_max(board->request_horizon, horizon);
}

bool selective_on_nak(struct uroce_qp *qp, const struct packet *packet, uint32_t psn)
{
	bool is_sack = packet->bth->opcode == OP_SACK;
	struct scoreboard *board;

	if (!may_be_selective(qp) || (!is_sack && !packet_offers_selective(qp, packet)) ||
	    (is_sack && packet->payload_length < sizeof(struct sack)))
		return false;
	accept_offer(qp);
	board = get_board(qp);
	if (board == NULL)
		return false;
	if (psn != qp->req.psn.unacked) {
		note_executed(qp, board, psn, psn);
		review_responses(qp, board, false);
	}
	if (is_sack) {
		read_sack(qp, board, (const struct sack *)packet->payload,
			  (packet->payload_length - sizeof(struct sack)) / sizeof(struct sack_gap),
			  psn);
	} else {
		mark_gap(qp, board, (struct psn_range){psn, psn + 1}, psn, psn + 1);
		board->request_horizon = psn_max(board->request_horizon, psn + 1);
	}
	retry_on_selective_loss(qp);
	update_after_report(qp);
	return true;
}

void selective_drain(struct uroce_qp *qp)
{
	struct requester *req = &qp->req;

	recovery_of(qp)->board.resent -= recovery_of(qp)->board.resent != 0;
	/* A response may fail the QP or make it go back N, and either clears `holds_responses`. */
	while (req->holds_responses) {
		struct scoreboard *board = &qp->wait->recovery->board;
		bool is_done = !psn_before(req->psn.unacked, board->executed_end) ||
			       completer_acknowledge(qp, board->executed_end);
		struct queued_packet *next;

		if (is_done) {
			reorder_clear(&board->responses, qp->transport);
			req->holds_responses = false;
			return;
		}
		next = reorder_take(&board->responses, qp->transport, req->psn.unacked);
		if (next == NULL)
			return;
		completer_store_response(qp, &next->packet);
		packet_pool_put(qp->transport, next);
	}
}

bool selective_probe(struct uroce_qp *qp)
{
	struct requester *req = &qp->req;
	struct scoreboard *board = req->is_selective ? get_board(qp) : NULL;

	if (board == NULL || req->psn.next != req->psn.sent_end ||
	    requester_psns_in_flight(req) > MAX_RECOVERY_SPAN)
		return false;
	review_responses(qp, board, true);
	if (!req->has_lost)
		board->lost_from = req->psn.next;
	board->must_probe = true;
	board->has_probed = true;
	board->resent = 0;
	req->has_lost = true;
	inflight_lower(req->tx.peer, &req->tx.inflight, 0);
	requester_schedule(qp);
	return true;
}

/* Moves `*index` on to the request that has `psn`. */
static struct send_wqe *find_request(const struct uroce_qp *qp, uint32_t *index, uint32_t psn)
{
	for (;; (*index)++) {
		struct send_wqe *wqe = work_queue_at(&qp->sq, *index);

		if (!wqe_is_local(wqe) && psn_before(psn, wqe->end_psn))
			return wqe;
	}
}

/* How many of the lost PSNs from `psn` on one packet brings back. */
static uint32_t count_covered(const struct uroce_qp *qp, struct scoreboard *board,
			      const struct send_wqe *wqe, uint32_t psn)
{
	uint32_t max = wqe->opcode == UROCE_WR_READ ? read_pieces_end(qp, wqe, psn) - psn : 1;
	uint32_t count = 1;

	if (!psn_before(psn, board->executed_end))
		return max;
	while (count < RTE_MIN(max, (uint32_t)BTH_REPLAY_MASK) && is_lost(board, psn + count))
		count++;
	return count;
}

static void note_resent(struct uroce_qp *qp, struct scoreboard *board, uint32_t psn, uint32_t count)
{
	for (uint32_t i = 0; i < RTE_MIN(count, (uint32_t)MAX_RECOVERY_SPAN); i++, psn++) {
		*lost_word(board, psn) &= ~(UINT64_C(1) << psn % 64);
		board->resent_before[psn % MAX_RECOVERY_SPAN] = qp->req.psn.sent_end;
	}
}

/* Moves `lost_from` to the next lost PSN. Returns false if there is none. */
static bool find_lost(const struct requester *req, struct scoreboard *board)
{
	while (psn_before(board->lost_from, req->psn.next)) {
		uint32_t psn = board->lost_from;
		uint64_t *word = lost_word(board, psn);

		if (*word >> psn % 64 == 0) {
			board->lost_from = psn_min((psn | 63) + 1, req->psn.next);
			continue;
		}
		psn += __builtin_ctzll(*word >> psn % 64);
		board->lost_from = psn_min(psn, req->psn.next);
		if (psn - req->psn.unacked < requester_psns_in_flight(req))
			return true;
		/* The packet had only been late. */
		*word &= ~(UINT64_C(1) << psn % 64);
	}
	return false;
}

bool selective_resend(struct uroce_qp *qp, unsigned int budget, struct tx_burst *burst)
{
	struct scoreboard *board = &qp->wait->recovery->board;
	struct requester *req = &qp->req;
	uint32_t index = qp->sq.tail;
	enum send_result result = ADVANCED;

	if (find_lost(req, board))
		qp_count(qp, CNT_COMPLETER_RETRY_ERR, 1);
	while (find_lost(req, board)) {
		uint32_t psn = board->lost_from;
		struct send_wqe *wqe = find_request(qp, &index, psn);
		uint32_t count = count_covered(qp, board, wqe, psn);
		bool was_executed = psn_before(psn, board->executed_end);

		if (budget == 0)
			return true;
		/* A SEND or a WRITE has no response of its own to lose. */
		if (!was_executed || wqe_is_rd_atomic(wqe)) {
			result = requester_resend(qp, index, psn, was_executed ? count : 0, burst);
			if (result != ADVANCED)
				return result == LINK_FULL;
			/* A READ that never arrived is one lost packet, however long it is. */
			window_on_resend(qp, was_executed ? count : 1);
			board->resent += count;
			budget -= RTE_MIN(count, budget);
		}
		note_resent(qp, board, psn, count);
	}
	if (board->must_probe && requester_psns_in_flight(req) != 0) {
		find_request(qp, &index, req->psn.next - 1);
		result = requester_resend(qp, index, req->psn.next - 1, 1, burst);
		if (result != ADVANCED)
			return result == LINK_FULL;
	}
	board->must_probe = false;
	req->has_lost = false;
	return true;
}

bool selective_is_recovering(const struct uroce_qp *qp)
{
	return qp->req.has_lost || qp->req.holds_responses || horizon_of(qp) != qp->req.psn.unacked;
}

void selective_forget(struct uroce_qp *qp)
{
	struct scoreboard *board = &qp->wait->recovery->board;

	reorder_clear(&board->responses, qp->transport);
	memset(board, 0, offsetof(struct scoreboard, resent_before));
	board->request_horizon = qp->req.psn.unacked;
	board->executed_end = qp->req.psn.unacked;
	qp->req.has_lost = false;
	qp->req.holds_responses = false;
}

uint32_t selective_window_end(const struct uroce_qp *qp)
{
	/* A READ may begin just before the end, and takes up to a window. */
	return psn_min(horizon_of(qp) + qp->req.window,
		       qp->req.psn.unacked + MAX_RECOVERY_SPAN - MAX_UDP_WINDOW);
}

uint32_t selective_packets_in_network(const struct uroce_qp *qp)
{
	uint32_t horizon = horizon_of(qp);

	if (horizon == qp->req.psn.unacked)
		return requester_psns_in_flight(&qp->req);
	return qp->req.psn.next - horizon + recovery_of(qp)->board.resent;
}
