/* SPDX-License-Identifier: BSD-3-Clause */
/* What the streams' positions say of the frames that dead processes have lost. */
#include <string.h>
#include <unistd.h>

#include "base/cancel.h"
#include "stream.h"

#define HEADS_AT_ONCE 64U

/* Returns the sum of their ids. */
static uint32_t find_running(const struct uroce_local_rundir *home, bool running[PROC_SLOTS])
{
	uint32_t ids = 0;

	for (unsigned int proc_slot = 1; proc_slot < PROC_SLOTS; proc_slot++) {
		running[proc_slot] = home_is_running(home, proc_slot);
		if (running[proc_slot])
			ids += uroce_proc_hash(
				proc_slot,
				atomic_load(&home->table->proc_slots[proc_slot].generation));
	}
	return ids;
}

/*
 * Sums the frames from that seat to those on the other side of `running`. Not through a mapping:
 * reading a hole there would take room on a tmpfs.
 */
static uint32_t frames_across(const struct uroce_local_rundir *home, const bool running[PROC_SLOTS],
			      unsigned int from)
{
	off_t start = (off_t)(offsetof(struct pool_file, ends) + from * sizeof(struct stream_ends));
	struct stream_head heads[HEADS_AT_ONCE];
	uint32_t frames = 0;

	for (unsigned int first = 0; first < PROC_SLOTS; first += HEADS_AT_ONCE) {
		unsigned int count = RTE_MIN(PROC_SLOTS - first, HEADS_AT_ONCE);

		if (memchr(&running[first], !running[from], count) == NULL ||
		    pread(home->frames, heads, sizeof(heads),
			  start + (off_t)(first * sizeof(*heads))) != sizeof(heads))
			continue;
		for (unsigned int i = 0; i < count; i++)
			if (running[first + i] != running[from])
				frames += position_frames(heads[i].position);
	}
	return frames;
}

bool home_frame_balance(const struct uroce_local_rundir *home, struct uroce_frame_balance *balance)
{
	UNCANCELLABLE;
	bool running[PROC_SLOTS] = {false};

	*balance = (struct uroce_frame_balance){.proc_hash_sum = find_running(home, running)};
	for (unsigned int proc_slot = 1; proc_slot < PROC_SLOTS; proc_slot++) {
		const struct proc_slot *entry = &home->table->proc_slots[proc_slot];

		if (running[proc_slot])
			balance->frames +=
				entry->first_balance + frames_across(home, running, proc_slot);
		else if (entry->generation != 0)
			balance->frames -= frames_across(home, running, proc_slot);
	}
	return find_running(home, running) == balance->proc_hash_sum;
}
