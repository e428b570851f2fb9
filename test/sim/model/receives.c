/* SPDX-License-Identifier: BSD-3-Clause */
/* Posts receives, and finds the message that each has completed with. */
#include "model.h"

#define SHORT_RECEIVE 100

static uint32_t offset_of(const struct receive_queue *queue, const struct receive *receive)
{
	return queue->start + (receive - queue->places) * RECEIVE_ROOM;
}

static int post_to_queue(struct party *party, const struct uroce_recv_wr *wr)
{
	if (party->receives == &party->own_receives)
		return uroce_post_recv(party->end.qp, wr);
	return uroce_post_srq_recv(party->site->node->srq, wr);
}

static void post_receive(struct party *party, struct receive *receive)
{
	struct receive_queue *queue = party->receives;
	struct sim_node *node = party->site->node;
	uint32_t offset = offset_of(queue, receive), cut = pick(SHORT_RECEIVE);
	struct uroce_sge sges[2];
	struct uroce_recv_wr wr = {++queue->posted, sges, COUNT_OF(sges)};

	*receive = (struct receive){wr.wr_id, one_in(150) ? SHORT_RECEIVE : RECEIVE_ROOM};
	sges[0] = sim_sge(node, offset, cut);
	sges[1] = sim_sge(node, offset + cut, receive->length - cut);
	assert_ok(post_to_queue(party, &wr));
}

void party_post_receives(struct party *party, bool all)
{
	for (unsigned int i = 0; i < party->receives->depth; i++)
		if (party->receives->places[i].id == 0 && (all || one_in(2)))
			post_receive(party, &party->receives->places[i]);
	/* No place is free until its completion has been polled. */
	if (all)
		assert_int_equal(post_to_queue(party, &(struct uroce_recv_wr){0}), -ENOMEM);
}

static uint32_t header_length(const struct party *party)
{
	return party->connection->type == UROCE_QP_UD ? UROCE_GRH_LENGTH : 0;
}

static unsigned int flags_for(const struct party *party, const struct message *message)
{
	unsigned int flags = message->opcode == UROCE_WR_SEND_WITH_INV ? UROCE_WC_WITH_INV
			     : message->opcode != UROCE_WR_SEND	       ? UROCE_WC_WITH_IMM
								       : 0;

	return flags | (header_length(party) != 0 ? UROCE_WC_GRH : 0) |
	       (message->flags & UROCE_SEND_SOLICITED ? UROCE_WC_SOLICITED : 0);
}

static bool is_completion_of(const struct party *party, const struct message *message,
			     const struct uroce_wc *wc, uint32_t offset)
{
	const struct sim_node *node = party->site->node;
	uint32_t landing = is_send(message) ? offset + header_length(party) : message->remote;

	return takes_receive(message) && !message->barred && message->fault == NO_FAULT &&
	       wc->opcode == (is_send(message) ? UROCE_WC_RECV : UROCE_WC_RECV_WRITE_WITH_IMM) &&
	       wc->byte_len == header_length(party) + message->length &&
	       wc->flags == flags_for(party, message) &&
	       (message->opcode == UROCE_WR_SEND || wc->imm == message->imm) &&
	       memcmp(node->buffer + landing, node->peer->original + message->local,
		      message->length) == 0;
}

/* RC delivers every message, in order. The others may skip some, and follow the link's order. */
static const struct message *find_arrival(struct party *party, const struct uroce_wc *wc,
					  uint32_t offset)
{
	const struct party *peer = party->peer;
	unsigned int first =
		is_reliable(party) || !party->connection->shuffled ? party->next_arrival : 0;
	unsigned int end = peer->state == UROCE_QP_SQD ? peer->held_from : peer->posted;

	for (unsigned int i = first; i < end; i++) {
		if (is_completion_of(party, &peer->messages[i], wc, offset)) {
			party->next_arrival = i + 1;
			return &peer->messages[i];
		}
		if (is_reliable(party) && takes_receive(&peer->messages[i]))
			break;
	}
	fail_msg("QP %#x has received %u bytes that are not a message that may come next",
		 party->end.qpn, wc->byte_len);
	return NULL;
}

/* Returns how much of the buffer it may have changed. */
static uint32_t take_arrival(struct party *party, const struct uroce_wc *wc, uint32_t offset)
{
	const struct message *message = find_arrival(party, wc, offset);

	if (message->opcode == UROCE_WR_SEND_WITH_INV)
		window_take_invalidation(party);
	if (party->connection->type == UROCE_QP_UD)
		assert_int_equal(wc->source_qpn, party->peer->end.qpn);
	party->arrivals++;
	model_census.arrivals[party->connection->type]++;
	model_census.shared_arrivals += party->receives != &party->own_receives;
	/* A longer message may have broken off in it. */
	if (party->connection->type == UROCE_QP_UC)
		return RECEIVE_ROOM;
	return is_send(message) ? wc->byte_len : 0;
}

static void take_error(struct party *party, const struct receive *receive,
		       const struct uroce_wc *wc)
{
	if (wc->status == UROCE_WC_WR_FLUSH_ERR) {
		assert_state(&party->end, UROCE_QP_ERROR);
		tally(party->site, TALLY_RECV_FLUSHES, 1, 1);
		return;
	}
	assert_int_equal(wc->status, UROCE_WC_LOC_LEN_ERR);
	assert_int_equal(receive->length, SHORT_RECEIVE);
	party->may_fail |= is_reliable(party);
	party->arrivals++;
}

void party_take_receive(struct party *party, const struct uroce_wc *wc)
{
	struct receive_queue *queue = party->receives;
	struct receive *receive = queue->places;
	uint32_t changed;

	while (receive->id != wc->wr_id)
		assert_true(++receive < queue->places + queue->depth);
	/* Other QPs take from a shared queue too. */
	assert_in_range(wc->wr_id, party->last_receive + 1,
			queue == &party->own_receives ? party->last_receive + 1 : queue->posted);
	party->last_receive = wc->wr_id;
	changed = receive->length;
	tally(party->site, wc->status == UROCE_WC_SUCCESS ? TALLY_RECVS : TALLY_RECV_ERRORS, 1, 1);
	if (wc->status == UROCE_WC_SUCCESS) {
		uint32_t filled = take_arrival(party, wc, offset_of(queue, receive));

		changed = filled < changed ? filled : changed;
	} else {
		take_error(party, receive, wc);
	}
	restore(party->site, offset_of(queue, receive), changed);
	receive->id = 0;
}

void party_abandon_receives(struct party *party)
{
	FOR_EACH (receive, party->own_receives.places) {
		if (receive->id == 0)
			continue;
		restore(party->site, offset_of(&party->own_receives, receive), receive->length);
		tally(party->site, TALLY_RECVS, 0, party->ended_unseen);
		tally(party->site, TALLY_RECV_ERRORS, 0, party->ended_unseen);
		tally(party->site, TALLY_RECV_FLUSHES, 0, party->ended_unseen);
	}
}
