/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Copies multicast frames to the processes that have members, found by a hash of the group's MAC.
 */
#include <rte_jhash.h>

#include "link/queue_count.h"
#include "local.h"

static unsigned int bucket_of(const uint8_t mac[6])
{
	uint32_t low;

	memcpy(&low, mac + 2, sizeof(low));
	return rte_jhash_1word(low, mac[0]) % GROUP_BUCKETS;
}

void mcast_count_member(struct uroce_link_multicast *multicast, const uint8_t mac[6], int change)
{
	struct local *local = container_of(multicast, struct local, multicast);
	unsigned int bucket = bucket_of(mac);
	_Atomic uint64_t *word = &local->rundir->table->members[bucket][slot_word(own_slot(local))];

	local->members[bucket] += change;
	if (local->members[bucket] != 0)
		atomic_fetch_or(word, slot_bit(own_slot(local)));
	else
		atomic_fetch_and(word, ~slot_bit(own_slot(local)));
}

const _Atomic uint64_t *mcast_members(const struct local *local, const uint8_t mac[6])
{
	return local->rundir->table->members[bucket_of(mac)];
}

bool mcast_is_first_member(const struct local *local, const uint8_t mac[6])
{
	const _Atomic uint64_t *members = mcast_members(local, mac);
	unsigned int own = own_slot(local);

	for (unsigned int word = 0; word < slot_word(own); word++)
		if (atomic_load(&members[word]) != 0)
			return false;
	return (atomic_load(&members[slot_word(own)]) & (slot_bit(own) - 1)) == 0;
}

void mcast_remove_slot(struct proc_table *table, unsigned int slot)
{
	for (unsigned int bucket = 0; bucket < GROUP_BUCKETS; bucket++)
		if (atomic_load(&table->members[bucket][slot_word(slot)]) & slot_bit(slot))
			atomic_fetch_and(&table->members[bucket][slot_word(slot)], ~slot_bit(slot));
}

/*
 * A frame's members are known only when the frame is complete, and then it is too late for
 * back-pressure. So a member gets its copy even beyond its quota, and the next frame waits.
 */
bool mcast_must_wait(struct local *local)
{
	if (local->delivery.has_begun)
		return true;
	if (!local->has_over_quota)
		return false;
	for (unsigned int i = 0; i < local->open_count; i++) {
		struct channel *channel = local->open[i];

		if (!channel->over_quota)
			continue;
		if (stream_is_full(&channel->writer, &local->pool) && !channel_is_stuck(channel))
			return true;
		channel->over_quota = false;
	}
	local->has_over_quota = false;
	return false;
}

/* Returns false if the frame has to wait for room. A member that is stuck misses the frame. */
static bool copy_to_member(struct local *local, struct channel *channel,
			   const struct staged_frame *frame)
{
	bool is_full = !stream_fits(&channel->writer, record_size(frame->length)) &&
		       stream_is_full(&channel->writer, &local->pool);
	uint8_t *copy = NULL;

	if (!is_full || (stream_may_exceed_quota(&local->pool) && !channel_is_stuck(channel)))
		copy = queue_reserve_on(local, channel, frame->length,
					local->delivery.is_counted ? TAG_COUNTED : 0);
	if (copy == NULL) {
		if (!channel_is_stuck(channel))
			return false;
		local->delivery.was_missed = true;
		return true;
	}
	memcpy(copy, frame->bytes, frame->length);
	local->delivery.is_counted = true;
	if (is_full) {
		channel->over_quota = true;
		local->has_over_quota = true;
	}
	return true;
}

/* Returns false if some members still need their copy. */
static bool copy_to_members(struct local *local, const struct staged_frame *frame)
{
	bool is_done = true;

	for (unsigned int word = 0; word < PROC_SLOT_WORDS; word++) {
		for (uint64_t bits = local->delivery.slots[word]; bits != 0; bits &= bits - 1) {
			unsigned int slot = word * SLOTS_PER_WORD + __builtin_ctzll(bits);
			struct channel *channel = channel_find(local, slot);

			if (channel == NULL || copy_to_member(local, channel, frame))
				local->delivery.slots[word] &= ~slot_bit(slot);
			else
				is_done = false;
		}
	}
	return is_done;
}

/*
 * Returns false if the frame has to wait for room. Each frame is counted once: by one member, as
 * refused if every member missed it, or as drop_not_ours if its group has no member.
 */
static bool deliver_frame(struct local *local, const struct staged_frame *frame)
{
	struct delivery *delivery = &local->delivery;

	if (!delivery->has_begun) {
		const _Atomic uint64_t *members = mcast_members(local, frame->bytes);

		delivery->has_begun = true;
		for (unsigned int word = 0; word < PROC_SLOT_WORDS; word++)
			delivery->slots[word] = atomic_load(&members[word]);
	}
	if (!copy_to_members(local, frame))
		return false;
	if (!delivery->is_counted && delivery->was_missed)
		local->refused++;
	else if (!delivery->is_counted)
		link_queue_count(&local->queue, DROP_NOT_OURS);
	else if (delivery->was_missed)
		link_queue_count(&local->queue, CNT_MULTICAST_OVERRUNS);
	*delivery = (struct delivery){0};
	return true;
}

void mcast_deliver(struct local *local)
{
	while (local->staged_count != 0 &&
	       deliver_frame(local, &local->staged[local->first_staged])) {
		local->staged_count--;
		local->first_staged = (local->first_staged + 1) % MAX_STAGED_FRAMES;
	}
	if (local->staged_count == 0)
		local->first_staged = 0;
}
