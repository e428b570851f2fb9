/* SPDX-License-Identifier: BSD-3-Clause */
/* Decides a frame's fate from the seed, the queue and the frame's number, and damages frames. */
#include <limits.h>

#include "impair.h"
#include "link/peek.h"
#include "link/splitmix.h"

/* Each frame has a throw for each impairment, and then one that chooses the bit to flip. */
#define THROWS (UROCE_IMPAIRMENTS + 1)
/* A double holds this many bits exactly. */
#define THROW_BITS 53

static uint64_t dice_throw(const struct dice *dice, uint64_t number, unsigned int which)
{
	return splitmix_at(dice->key, number * THROWS + which) >> (64 - THROW_BITS);
}

void dice_init(struct dice *dice, const struct uroce_impair_settings *settings, unsigned int queue)
{
	dice->key = splitmix_at(settings->seed, queue);
	for (unsigned int kind = 0; kind < UROCE_IMPAIRMENTS; kind++)
		dice->thresholds[kind] =
			(uint64_t)(settings->percent[kind] / 100 * (UINT64_C(1) << THROW_BITS));
}

unsigned int dice_fate(const struct dice *dice, uint64_t number)
{
	unsigned int fate = 0;

	for (unsigned int kind = 0; kind < UROCE_IMPAIRMENTS; kind++)
		if (dice->thresholds[kind] != 0 &&
		    dice_throw(dice, number, kind) < dice->thresholds[kind])
			fate |= 1U << kind;
	/* Apply only what the receiver can see, so that its counters match ours. */
	if (fate & FATE_LOST)
		return FATE_LOST;
	if (fate & FATE_CORRUPTED)
		fate &= ~FATE_MARKED;
	return fate;
}

/* Flips a bit behind the BTH. The ICRC covers every such bit, and no earlier check reads any. */
void frame_corrupt(uint8_t *frame, uint32_t length, const struct dice *dice, uint64_t number)
{
	const uint8_t *ip = frame_peek_network_header(&(struct uroce_frame){.data = frame});
	uint8_t *start =
		frame + (ip - frame) + ip_header_length(ip) + UDP_LENGTH + sizeof(struct bth);
	uint64_t bit =
		dice_throw(dice, number, UROCE_IMPAIRMENTS) % ((frame + length - start) * CHAR_BIT);

	start[bit / CHAR_BIT] ^= 1U << bit % CHAR_BIT;
}
