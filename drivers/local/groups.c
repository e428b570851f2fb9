/* SPDX-License-Identifier: BSD-3-Clause */
/* Multicast: the table of the seats that have members, by a hash of the group's MAC. */
#include <rte_jhash.h>

#include "local.h"

static unsigned int bucket_of(const uint8_t mac[6])
{
	uint32_t low;

	memcpy(&low, mac + 2, sizeof(low));
	return rte_jhash_1word(low, mac[0]) % GROUP_BUCKETS;
}

static uint64_t bit_of(unsigned int seat)
{
	return UINT64_C(1) << seat % 64;
}

void groups_count_member(struct uroce_sharing *sharing, const uint8_t mac[6], int change)
{
	struct local *local = container_of(sharing, struct local, sharing);
	unsigned int bucket = bucket_of(mac);
	_Atomic uint64_t *word = &local->home->table->members[bucket][sharing->seat / 64];

	local->members[bucket] += change;
	if (local->members[bucket] != 0)
		atomic_fetch_or(word, bit_of(sharing->seat));
	else
		atomic_fetch_and(word, ~bit_of(sharing->seat));
}

void groups_forget(struct seat_table *table, unsigned int seat)
{
	for (unsigned int bucket = 0; bucket < GROUP_BUCKETS; bucket++)
		if (atomic_load(&table->members[bucket][seat / 64]) & bit_of(seat))
			atomic_fetch_and(&table->members[bucket][seat / 64], ~bit_of(seat));
}

/* Returns whether that process will get it. One that has no room for it holds up no other. */
static bool copy_to(struct local *local, unsigned int seat, const struct staged *frame,
		    ring_tag flags)
{
	struct channel *channel = local->towards[seat] ?: channel_connect(local, seat, false);
	uint8_t *copy;

	/* The transport makes the copy for our own members. */
	if (channel == local->towards[0])
		return false;
	copy = channel != NULL ? queue_reserve_on(local, channel, frame->length, flags) : NULL;
	if (copy != NULL)
		memcpy(copy, frame->bytes, frame->length);
	local->refused += copy == NULL;
	return copy != NULL;
}

static void deliver(struct local *local, const struct staged *frame)
{
	unsigned int bucket = bucket_of(frame->bytes);
	bool counted = local->members[bucket] != 0;

	for (unsigned int word = 0; word < SEAT_WORDS; word++)
		for (uint64_t seats = atomic_load(&local->home->table->members[bucket][word]);
		     seats != 0; seats &= seats - 1) {
			unsigned int seat = 64 * word + __builtin_ctzll(seats);

			if (seat <= UROCE_LAST_SEAT)
				counted |= copy_to(local, seat, frame, counted ? TAG_COUNTED : 0);
		}
}

void groups_deliver(struct local *local)
{
	for (unsigned int i = 0; i < local->staged_count; i++)
		if (local->staged[i].length != 0)
			deliver(local, &local->staged[i]);
		else
			local->refused++;
	local->staged_count = 0;
}
