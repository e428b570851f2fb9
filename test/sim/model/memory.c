/* SPDX-License-Identifier: BSD-3-Clause */
/* What the two buffers hold. A message's content is what its source held at the start. */
#include "model.h"

void restore(const struct site *site, uint32_t offset, uint32_t length)
{
	memcpy(site->node->buffer + offset, site->node->original + offset, length);
}

/* Checks and restores the place where the message lands: whole, or else any part of it. */
static void check_landing(const struct party *party, const struct message *message, bool whole)
{
	const struct site *site = fetches(message) ? party->site : party->peer->site;
	uint32_t offset = fetches(message) ? message->local : message->remote;
	const uint8_t *content =
		site->node->peer->original + (fetches(message) ? message->remote : message->local);
	const uint8_t *bytes = site->node->buffer + offset, *before = site->node->original + offset;

	if (memcmp(bytes, content, message->length) != 0) {
		assert_false(whole);
		for (uint32_t i = 0; i < message->length; i++)
			if (bytes[i] != before[i])
				assert_int_equal(bytes[i], content[i]);
	}
	restore(site, offset, message->length);
}

/* Without a fence, later changes may overtake a read. */
static uint64_t latest_word_for(const struct party *party, const struct message *read)
{
	uint64_t word = read->word_before;

	for (const struct message *later = read + 1;
	     later < party->messages + party->posted && !(later->flags & UROCE_SEND_FENCE); later++)
		word = later->on_word ? later->word_after : word;
	return word;
}

static void check_fetched_word(const struct party *party, const struct message *message)
{
	uint64_t word;

	memcpy(&word, party->site->node->buffer + message->local, sizeof(word));
	assert_in_range(word, message->word_before,
			message->opcode == UROCE_WR_READ ? latest_word_for(party, message)
							 : message->word_before);
	restore(party->site, message->local, sizeof(word));
}

/* The memory is the program's again, so nothing may be sent from it. */
static void scrub_source(const struct party *party, const struct message *message)
{
	if (!fetches(message))
		memset(party->site->node->buffer + message->local, 0, message->length);
}

void check_success(const struct party *party, const struct message *message)
{
	if (message->on_word)
		assert_true(*sim_word(party->peer->site->node, party->word_at) >=
			    message->word_after);
	if (message->on_word && fetches(message))
		check_fetched_word(party, message);
	else if (!message->on_word && is_reliable(party) && (is_write(message) || fetches(message)))
		check_landing(party, message, true);
	scrub_source(party, message);
}

static bool may_land(const struct message *message)
{
	return !message->barred && message->fault == NO_FAULT;
}

void check_failure(const struct party *party, const struct message *message)
{
	if (fetches(message) && message->on_word && may_land(message))
		restore(party->site, message->local, message->length);
	else if (fetches(message) && may_land(message))
		check_landing(party, message, false);
	scrub_source(party, message);
}

void check_word(struct party *party)
{
	uint64_t word = *sim_word(party->peer->site->node, party->word_at);

	assert_in_range(word, party->word_seen, party->word);
	party->word_seen = word;
}

/* Even UC and UD lose nothing on a sound link, while the peer lives and has receives. */
static bool was_owed(const struct party *party, unsigned int index)
{
	const struct message *message = &party->messages[index];

	return index < party->delivered && message->succeeded && may_land(message) &&
	       message->assured && !message->through_window;
}

static void check_messages(struct party *party)
{
	unsigned int owed = 0;

	for (unsigned int i = 0; i < party->posted; i++) {
		const struct message *message = &party->messages[i];

		if (!fetches(message))
			restore(party->site, message->local, message->length);
		if (is_write(message) && !message->on_word && may_land(message) &&
		    !(is_reliable(party) && message->succeeded))
			check_landing(party, message, was_owed(party, i));
		owed += takes_receive(message) && was_owed(party, i);
	}
	assert_true(party->peer->arrivals >= owed);
	check_word(party);
	restore(party->peer->site, party->word_at, sizeof(party->word));
}

void note_deliveries(void)
{
	FOR_EACH_PARTY(party)
	if (!party->connection->troubled && is_alive(party->peer) &&
	    party->peer->state != UROCE_QP_ERROR)
		party->delivered = party->ended;
}

void check_memory(void)
{
	FOR_EACH_PARTY(party)
	check_messages(party);
	assert_untouched(model.sim->a);
	assert_untouched(model.sim->b);
}
