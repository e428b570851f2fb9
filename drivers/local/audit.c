/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Counts the frames between running and exited processes, from the streams' positions. A process
 * can die between counting a frame and passing it on, so a reader of the counters needs this
 * balance to work out port_missed_pkts.
 */
#include <string.h>
#include <unistd.h>

#include "base/cancel.h"
#include "stream.h"

#define HEADS_AT_ONCE 64U

/* Fills `running`, and returns the sum of uroce_proc_hash over the running processes. */
static uint32_t find_running(const struct uroce_local_rundir *rundir, bool running[PROC_SLOTS])
{
	uint32_t hash_sum = 0;

	for (unsigned int slot = 1; slot < PROC_SLOTS; slot++) {
		running[slot] = rundir_slot_is_running(rundir, slot);
		if (running[slot])
			hash_sum += uroce_proc_hash(
				slot, atomic_load(&rundir->table->slots[slot].generation));
	}
	return hash_sum;
}

/*
 * Sums the frames from slot `from` to exited slots if it runs, or else to running slots. This reads
 * the file and not a mapping, because reading a hole through a mapping takes room on a tmpfs.
 */
static uint32_t frames_across(const struct uroce_local_rundir *rundir,
			      const bool running[PROC_SLOTS], unsigned int from)
{
	off_t start = (off_t)(offsetof(struct pool_file, positions) +
			      from * sizeof(struct stream_positions));
	struct stream_head heads[HEADS_AT_ONCE];
	uint32_t frames = 0;

	for (unsigned int first = 0; first < PROC_SLOTS; first += HEADS_AT_ONCE) {
		unsigned int count = RTE_MIN(PROC_SLOTS - first, HEADS_AT_ONCE);

		if (memchr(&running[first], !running[from], count) == NULL)
			continue;
		if (pread(rundir->frames, heads, sizeof(heads),
			  start + (off_t)(first * sizeof(*heads))) != sizeof(heads))
			continue;
		for (unsigned int i = 0; i < count; i++)
			if (running[first + i] != running[from])
				frames += position_frames(heads[i].position);
	}
	return frames;
}

bool audit_frame_balance(const struct uroce_local_rundir *rundir,
			 struct uroce_frame_balance *balance)
{
	UNCANCELLABLE;
	bool running[PROC_SLOTS] = {false};

	*balance = (struct uroce_frame_balance){.proc_hash_sum = find_running(rundir, running)};
	for (unsigned int slot = 1; slot < PROC_SLOTS; slot++) {
		const struct proc_slot *entry = &rundir->table->slots[slot];

		if (running[slot])
			balance->frames +=
				entry->first_balance + frames_across(rundir, running, slot);
		else if (entry->generation != 0)
			balance->frames -= frames_across(rundir, running, slot);
	}
	return find_running(rundir, running) == balance->proc_hash_sum;
}
