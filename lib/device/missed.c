/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Works out port_missed_pkts for a shared device: the frames that were lost with a process.
 *
 * A process may die at any instruction, such as between counting a frame and passing it on, and no
 * other may be left to see that. So these frames are not counted one by one. A reader adds up
 *
 *     what dead processes counted as sent, less what they counted as received or dropped
 *   + what living processes have sent to dead ones, less what they received from dead ones
 *
 * The statistics store has the first line, and the link the second. Neither includes the frames
 * between living processes, so the result is exact even while traffic runs. Sums wrap at 32 bits.
 */
#include "device/device.h"

#define BASELINE_IS_SET (UINT64_C(1) << 32)

void missed_set_baseline(struct uroce_device *device)
{
	const struct stats_store *store = &device->stats_store;
	_Atomic uint64_t *baseline = &device->priv->missed.baseline;
	uint64_t unset = 0;
	uint32_t sum = 0;

	if (atomic_load(baseline) != unset)
		return;
	for (unsigned int i = 0; i < stats_store_writer_count(store); i++)
		sum += stats_store_frame_balance(store, i);
	atomic_compare_exchange_strong(baseline, &unset, BASELINE_IS_SET | sum);
}

void missed_add_process(struct uroce_device *device)
{
	const struct stats_store *store = &device->stats_store;
	const struct uroce_link_procs *procs = device->link->procs;
	struct process_priv *process = process_priv_of(store, store->first_own);

	atomic_store(&process->first_balance, stats_store_frame_balance(store, store->first_own));
	atomic_store(&process->proc_hash, uroce_proc_hash(procs->proc_slot, procs->generation));
	atomic_fetch_add(&device->priv->missed.process_starts, 1);
}

/* The first line of the sum. A living writer counts as its dead predecessors left it. */
static struct uroce_frame_balance balance_of_store(const struct stats_store *store)
{
	struct uroce_frame_balance sum = {0};

	for (unsigned int i = 0; i < stats_store_writer_count(store); i++) {
		const struct process_priv *process = process_priv_of(store, i);

		if (stats_store_is_alive(store, i)) {
			sum.proc_hash_sum += atomic_load(&process->proc_hash);
			sum.frames += atomic_load(&process->first_balance);
		} else {
			sum.frames += stats_store_frame_balance(store, i);
		}
	}
	return sum;
}

/* Returns false while a process starts or ends: the link and the store disagree on who lives. */
static bool compute_missed(const struct uroce_device *device, uint32_t *frames)
{
	struct uroce_link_audit *audit = device->link->audit;
	struct missed_state *state = &device->priv->missed;
	uint32_t process_starts = atomic_load(&state->process_starts);
	struct uroce_frame_balance store;
	struct uroce_frame_balance link;

	if (audit == NULL)
		return false;
	store = balance_of_store(&device->stats_store);
	if (!audit->frame_balance(audit, &link) || link.proc_hash_sum != store.proc_hash_sum ||
	    atomic_load(&state->process_starts) != process_starts)
		return false;
	*frames = store.frames + link.frames - (uint32_t)atomic_load(&state->baseline);
	return true;
}

uint64_t missed_count(const struct uroce_device *device)
{
	_Atomic uint64_t *total = &device->priv->missed.total;
	uint64_t seen = atomic_load(total);
	uint32_t frames;

	if (!compute_missed(device, &frames))
		return seen;
	/* `total` extends the 32-bit result to 64 bits, and keeps it from falling. */
	for (;;) {
		int32_t rise = (int32_t)(frames - (uint32_t)seen);

		if (rise <= 0)
			return seen;
		if (atomic_compare_exchange_strong(total, &seen, seen + rise))
			return seen + rise;
	}
}
