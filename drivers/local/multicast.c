/* SPDX-License-Identifier: BSD-3-Clause */
/* Multicast: the table of the seats that have members, by a hash of the group's MAC. */
#include <rte_jhash.h>

#include "link/counter.h"
#include "local.h"
#include "stats/slab.h"

static unsigned int bucket_of(const uint8_t mac[6])
{
	uint32_t low;

	memcpy(&low, mac + 2, sizeof(low));
	return rte_jhash_1word(low, mac[0]) % GROUP_BUCKETS;
}

void groups_count_member(struct uroce_link_multicast *multicast, const uint8_t mac[6], int change)
{
	struct local *local = container_of(multicast, struct local, multicast);
	unsigned int bucket = bucket_of(mac);
	_Atomic uint64_t *word = &local->home->table->members[bucket][local->procs.proc_slot / 64];

	local->members[bucket] += change;
	if (local->members[bucket] != 0)
		atomic_fetch_or(word, proc_slot_bit(local->procs.proc_slot));
	else
		atomic_fetch_and(word, ~proc_slot_bit(local->procs.proc_slot));
}

void groups_forget(struct proc_table *table, unsigned int proc_slot)
{
	for (unsigned int bucket = 0; bucket < GROUP_BUCKETS; bucket++)
		if (atomic_load(&table->members[bucket][proc_slot / 64]) & proc_slot_bit(proc_slot))
			atomic_fetch_and(&table->members[bucket][proc_slot / 64],
					 ~proc_slot_bit(proc_slot));
}

/*
 * A frame's members are known only when it is complete, and then it is too late to refuse it. So
 * a member gets it even beyond its share, and the next frame waits.
 */
bool groups_must_wait(struct local *local)
{
	if (local->delivery.has_begun)
		return true;
	for (unsigned int i = 0; local->has_overdrawn && i < local->open_count; i++) {
		struct channel *channel = local->open[i];

		if (!channel->overdrawn)
			continue;
		if (stream_is_full(&channel->writer, &local->pool) && !channel_is_stuck(channel))
			return true;
		channel->overdrawn = false;
	}
	local->has_overdrawn = false;
	return false;
}

/* False: the frame has to wait for room. */
static bool copy_to(struct local *local, struct channel *channel, const struct staged *frame)
{
	bool is_full = !stream_fits(&channel->writer, record_size(frame->length)) &&
		       stream_is_full(&channel->writer, &local->pool);
	uint8_t *copy = NULL;

	if (!is_full || (stream_may_overdraw(&local->pool) && !channel_is_stuck(channel)))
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
	channel->overdrawn |= is_full;
	local->has_overdrawn |= is_full;
	return true;
}

static bool copy_to_members(struct local *local, const struct staged *frame)
{
	bool is_done = true;

	for (unsigned int word = 0; word < PROC_SLOT_WORDS; word++) {
		for (uint64_t proc_slots = local->delivery.proc_slots[word]; proc_slots != 0;
		     proc_slots &= proc_slots - 1) {
			unsigned int proc_slot = 64 * word + __builtin_ctzll(proc_slots);
			struct channel *channel = NULL;

			if (proc_slot != 0 && proc_slot <= UROCE_MAX_PROC_SLOT)
				channel = local->towards[proc_slot]
						  ?: channel_connect(local, proc_slot);
			if (channel == NULL || copy_to(local, channel, frame))
				local->delivery.proc_slots[word] &= ~proc_slot_bit(proc_slot);
			else
				is_done = false;
		}
	}
	return is_done;
}

static void count(struct local *local, enum counter counter)
{
	if (local->queue.slab != NULL)
		stats_count((stats_slot *)local->queue.slab + counter, 1);
}

/* Each frame is counted once: by one member, as refused, or by its sender as for no member. */
static bool deliver(struct local *local, const struct staged *frame)
{
	struct delivery *delivery = &local->delivery;

	if (!delivery->has_begun) {
		_Atomic uint64_t *members = local->home->table->members[bucket_of(frame->bytes)];

		delivery->has_begun = true;
		for (unsigned int word = 0; word < PROC_SLOT_WORDS; word++)
			delivery->proc_slots[word] = atomic_load(&members[word]);
	}
	if (!copy_to_members(local, frame))
		return false;
	if (!delivery->is_counted && delivery->was_missed)
		local->refused++;
	else if (!delivery->is_counted)
		count(local, DROP_NOT_OURS);
	else if (delivery->was_missed)
		count(local, CNT_MULTICAST_OVERRUNS);
	*delivery = (struct delivery){0};
	return true;
}

void groups_deliver(struct local *local)
{
	while (local->staged_count != 0 && deliver(local, &local->staged[local->first_staged])) {
		local->staged_count--;
		local->first_staged = (local->first_staged + 1) % STAGED_FRAMES;
	}
	if (local->staged_count == 0)
		local->first_staged = 0;
}
