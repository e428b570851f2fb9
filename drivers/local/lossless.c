/* SPDX-License-Identifier: BSD-3-Clause */
/* Shows how far a peer has read, and takes back frames that it has not. */
#include "local.h"

static struct local *local_of_lossless(struct uroce_link_lossless *lossless)
{
	return container_of(lossless, struct local, lossless);
}

static struct uroce_frame_counts lossless_counts(struct uroce_link_lossless *lossless,
						 unsigned int slot)
{
	struct local *local = local_of_lossless(lossless);
	struct channel *channel = slot != 0 && slot < PROC_SLOTS ? local->tx_channels[slot] : NULL;
	struct uroce_frame_counts counts = {0};

	if (channel == NULL)
		return counts;
	counts.sent = position_frames(channel->writer.published);
	counts.taken = position_frames(tail_position(channel->writer.tail));
	counts.published = position_frames(atomic_load(&channel->reader.shared_head->position));
	counts.received = position_frames(channel->reader.position);
	return counts;
}

static unsigned int lossless_next_unread(struct uroce_link_lossless *lossless, unsigned int from)
{
	struct local *local = local_of_lossless(lossless);

	for (unsigned int word = slot_word(from); word < PROC_SLOT_WORDS; word++) {
		uint64_t bits = local->written_slots[word];

		if (word == slot_word(from))
			bits &= ~(slot_bit(from) - 1);
		for (; bits != 0; bits &= bits - 1) {
			unsigned int slot = word * SLOTS_PER_WORD + __builtin_ctzll(bits);

			if (local->tx_channels[slot] != NULL &&
			    channel_has_unread(local->tx_channels[slot]))
				return slot;
			local->written_slots[word] &= ~slot_bit(slot);
		}
	}
	return 0;
}

static bool lossless_is_stalled(struct uroce_link_lossless *lossless, unsigned int slot)
{
	struct local *local = local_of_lossless(lossless);
	struct channel *channel = &local->channels[slot];
	uint32_t before = channel->seen_receives;

	channel->seen_receives = atomic_load(&local->rundir->table->receives[slot].count);
	return channel->seen_receives == before;
}

static void lossless_recall(struct uroce_link_lossless *lossless, unsigned int slot,
			    uroce_recall_visitor *visit, void *context)
{
	struct local *local = local_of_lossless(lossless);
	struct channel *channel = local->tx_channels[slot];
	enum recall_result result;
	uint64_t head;

	/* A stopped peer may have many frames, which are not worth reading again and again. */
	if (channel == NULL || channel->dirty ||
	    channel->fruitless_recall == channel->writer.position)
		return;
	head = channel->writer.position;
	result = stream_recall(&channel->writer, &local->pool, visit, context);
	if (result == RECALL_REFUSED)
		return;
	if (result == RECALL_SAW_ALL && channel->writer.position == head)
		channel->fruitless_recall = head;
	/* The peer may have fallen asleep because it could not read. */
	wake_for_unread(local, channel);
}

void lossless_init(struct local *local)
{
	local->lossless = (struct uroce_link_lossless){
		.counts = lossless_counts,
		.next_unread = lossless_next_unread,
		.is_stalled = lossless_is_stalled,
		.recall = lossless_recall,
	};
}
