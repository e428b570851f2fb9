/* SPDX-License-Identifier: BSD-3-Clause */
/* What the two buffers hold. A message's content is what its source held at the start. */
#include "model.h"

void restore_bytes(const struct model_node *mnode, uint32_t offset, uint32_t length)
{
	memcpy(mnode->node->buffer + offset, mnode->node->original + offset, length);
}

/* Checks and restores the message's destination. Unless `whole`, any part may have arrived. */
static void check_landing(const struct model_qp *mqp, const struct message *message, bool whole)
{
	const struct model_node *mnode = is_rd_atomic(message) ? mqp->mnode : mqp->peer->mnode;
	uint32_t offset = is_rd_atomic(message) ? message->local : message->remote;
	const uint8_t *content = mnode->node->peer->original +
				 (is_rd_atomic(message) ? message->remote : message->local);
	const uint8_t *bytes = mnode->node->buffer + offset,
		      *before = mnode->node->original + offset;

	if (memcmp(bytes, content, message->length) != 0) {
		assert_false(whole);
		for (uint32_t i = 0; i < message->length; i++)
			if (bytes[i] != before[i])
				assert_int_equal(bytes[i], content[i]);
	}
	restore_bytes(mnode, offset, message->length);
}

/* Without a fence, later changes may overtake a read. */
static uint64_t latest_word_for(const struct model_qp *mqp, const struct message *read)
{
	uint64_t word = read->word_before;

	for (const struct message *later = read + 1;
	     later < mqp->messages + mqp->posted && !(later->flags & UROCE_SEND_FENCE); later++)
		word = later->on_word ? later->word_after : word;
	return word;
}

static void check_returned_word(const struct model_qp *mqp, const struct message *message)
{
	uint64_t word;

	memcpy(&word, mqp->mnode->node->buffer + message->local, sizeof(word));
	assert_in_range(word, message->word_before,
			message->opcode == UROCE_WR_READ ? latest_word_for(mqp, message)
							 : message->word_before);
	restore_bytes(mqp->mnode, message->local, sizeof(word));
}

/* A completed request's source is the program's again. Zeroing it shows any later use. */
static void scrub_source(const struct model_qp *mqp, const struct message *message)
{
	if (!is_rd_atomic(message))
		memset(mqp->mnode->node->buffer + message->local, 0, message->length);
}

void check_success(const struct model_qp *mqp, const struct message *message)
{
	if (message->on_word)
		assert_true(*sim_word(mqp->peer->mnode->node, mqp->word_at) >= message->word_after);
	if (message->on_word && is_rd_atomic(message))
		check_returned_word(mqp, message);
	else if (!message->on_word && is_reliable(mqp) &&
		 (is_write(message) || is_rd_atomic(message)))
		check_landing(mqp, message, true);
	scrub_source(mqp, message);
}

static bool may_land(const struct message *message)
{
	return !message->behind_error && message->flaw == NO_FLAW;
}

void check_failure(const struct model_qp *mqp, const struct message *message)
{
	/* The first pieces of a READ may lie within a window that the whole of it exceeds. */
	bool lands_in_part =
		!may_land(message) && message->through_window && most_pieces(mqp, message) > 1;

	if ((is_rd_atomic(message) && message->on_word && may_land(message)) || lands_in_part)
		restore_bytes(mqp->mnode, message->local, message->length);
	else if (is_rd_atomic(message) && may_land(message))
		check_landing(mqp, message, false);
	scrub_source(mqp, message);
}

void check_word(struct model_qp *mqp)
{
	uint64_t word = *sim_word(mqp->peer->mnode->node, mqp->word_at);

	assert_in_range(word, mqp->word_seen, mqp->word);
	mqp->word_seen = word;
}

/* Even UC and UD lose nothing on a clean link, while the peer lives and has receives. */
static bool must_have_arrived(const struct model_qp *mqp, unsigned int index)
{
	const struct message *message = &mqp->messages[index];

	return index < mqp->delivered && message->succeeded && may_land(message) &&
	       message->has_receive && !message->through_window;
}

static void check_messages(struct model_qp *mqp)
{
	unsigned int due = 0;

	for (unsigned int i = 0; i < mqp->posted; i++) {
		const struct message *message = &mqp->messages[i];

		if (!is_rd_atomic(message))
			restore_bytes(mqp->mnode, message->local, message->length);
		if (is_write(message) && !message->on_word && may_land(message) &&
		    !(is_reliable(mqp) && message->succeeded))
			check_landing(mqp, message, must_have_arrived(mqp, i));
		due += takes_receive(message) && must_have_arrived(mqp, i);
	}
	assert_true(mqp->peer->arrivals >= due);
	check_word(mqp);
	restore_bytes(mqp->peer->mnode, mqp->word_at, sizeof(mqp->word));
}

void record_deliveries(void)
{
	FOR_EACH_QP(mqp)
	if (!mqp->connection->impaired && is_alive(mqp->peer) && mqp->peer->state != UROCE_QP_ERROR)
		mqp->delivered = mqp->ended;
}

void check_memory(void)
{
	FOR_EACH_QP(mqp)
	check_messages(mqp);
	assert_untouched(model.sim->a);
	assert_untouched(model.sim->b);
}
