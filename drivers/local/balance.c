/* SPDX-License-Identifier: BSD-3-Clause */
/* What the streams' positions say of the frames that dead processes have lost. */
#include <string.h>
#include <unistd.h>

#include "base/cancel.h"
#include "stream.h"

#define HEADS_AT_ONCE 64U

/* Returns the sum of their ids. */
static uint32_t find_running(const struct uroce_local_home *home, bool running[SEATS])
{
	uint32_t ids = 0;

	for (unsigned int seat = 1; seat < SEATS; seat++) {
		running[seat] = home_is_running(home, seat);
		if (running[seat])
			ids += uroce_tenant_id(seat,
					       atomic_load(&home->table->seats[seat].tenancy));
	}
	return ids;
}

/*
 * Sums the frames from that seat to those on the other side of `running`. Not through a mapping:
 * reading a hole there would take room on a tmpfs.
 */
static uint32_t frames_across(const struct uroce_local_home *home, const bool running[SEATS],
			      unsigned int from)
{
	off_t start = (off_t)(offsetof(struct pool_file, ends) + from * sizeof(struct stream_ends));
	struct stream_head heads[HEADS_AT_ONCE];
	uint32_t frames = 0;

	for (unsigned int first = 0; first < SEATS; first += HEADS_AT_ONCE) {
		unsigned int count = RTE_MIN(SEATS - first, HEADS_AT_ONCE);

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

bool home_frame_balance(const struct uroce_local_home *home, struct uroce_frame_balance *balance)
{
	UNCANCELLABLE;
	bool running[SEATS] = {false};

	*balance = (struct uroce_frame_balance){.tenant_ids = find_running(home, running)};
	for (unsigned int seat = 1; seat < SEATS; seat++) {
		const struct seat *entry = &home->table->seats[seat];

		if (running[seat])
			balance->frames +=
				entry->first_balance + frames_across(home, running, seat);
		else if (entry->tenancy != 0)
			balance->frames -= frames_across(home, running, seat);
	}
	return find_running(home, running) == balance->tenant_ids;
}
