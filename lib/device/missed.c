/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * On a shared device: the frames that went down with a process. It may die at any instruction, as
 * between counting a frame and passing it on, and there may be no survivor to notice. So they are
 * not counted one by one. Whoever reads the counters works them out:
 *
 *     what the dead have counted as sent, and not as received
 *   + what the living have sent to the dead, and not been sent by them
 *
 * The second part is the link's. Both leave out what passes between the living, so the result is
 * exact also while traffic runs. Sums wrap round at 32 bits.
 */
#include "device/device.h"

#define BASELINE_IS_SET (UINT64_C(1) << 32)

static const enum counter sources[] = {CNT_SENT_PKTS, CNT_SENT_OTHER_PKTS, CNT_IMPAIR_DUPLICATED};
static const enum counter sinks[] = {
	CNT_SEND_ERR,	      CNT_IMPAIR_LOST,	     CNT_RCVD_PKTS,  CNT_RCVD_OTHER_PKTS,
	CNT_PORT_MISSED_PKTS, DROP_BAD_QKEY,	     DROP_QP_STATE,  DROP_WRONG_PEER,
	DROP_WRONG_TRANSPORT, DROP_BAD_ICRC,	     DROP_MALFORMED, DROP_NOT_OURS,
	DROP_FRAGMENT,	      DROP_BAD_UDP_CHECKSUM, DROP_BAD_PKEY,  DROP_LINK_DOWN,
	DROP_UNKNOWN_QP,
};

/* Frames that the account's processes have counted as sent, less those that they saw end. */
static uint32_t balance_of(const struct stats_store *stats_store, unsigned int writer)
{
	const stats_slot *slab = stats_slab(&stats_store->slabs, writer);
	uint32_t balance = 0;

	for (size_t i = 0; i < RTE_DIM(sources); i++)
		balance += stats_get(&slab[sources[i]]);
	for (size_t i = 0; i < RTE_DIM(sinks); i++)
		balance -= stats_get(&slab[sinks[i]]);
	return balance;
}

void missed_open(struct uroce_device *device)
{
	const struct stats_store *stats_store = &device->stats_store;
	uint32_t sum = 0;

	if (atomic_load(&device->notes->missed.baseline) != 0)
		return;
	for (unsigned int i = 0; i < stats_store_writer_count(stats_store); i++)
		sum += balance_of(stats_store, i);
	atomic_compare_exchange_strong(&device->notes->missed.baseline, &(uint64_t){0},
				       BASELINE_IS_SET | sum);
}

void missed_enrol(struct uroce_device *device)
{
	const struct uroce_link_procs *procs = device->link->procs;
	unsigned int writer = device->stats_store.first_own;
	struct process_notes *notes = device_process_notes(device, writer);

	atomic_store(&notes->first_balance, balance_of(&device->stats_store, writer));
	atomic_store(&notes->proc_hash, uroce_proc_hash(procs->proc_slot, procs->generation));
	atomic_fetch_add(&device->notes->missed.enrolments, 1);
}

/* The accounts' part. A living process's account counts as its predecessors left it. */
static struct uroce_frame_balance sum_writers(const struct uroce_device *device)
{
	const struct stats_store *stats_store = &device->stats_store;
	struct uroce_frame_balance sum = {0};

	for (unsigned int i = 0; i < stats_store_writer_count(stats_store); i++) {
		const struct process_notes *notes = device_process_notes(device, i);

		if (stats_store_is_alive(stats_store, i)) {
			sum.proc_hash_sum += atomic_load(&notes->proc_hash);
			sum.frames += atomic_load(&notes->first_balance);
		} else {
			sum.frames += balance_of(stats_store, i);
		}
	}
	return sum;
}

/* False while a process is starting or ending, so that the link and the ledger disagree. */
static bool work_out(const struct uroce_device *device, uint32_t *frames)
{
	struct uroce_link_audit *audit = device->link->audit;
	struct missed_notes *notes = &device->notes->missed;
	uint32_t enrolments = atomic_load(&notes->enrolments);
	struct uroce_frame_balance writers;
	struct uroce_frame_balance link;

	if (audit == NULL)
		return false;
	writers = sum_writers(device);
	if (!audit->frame_balance(audit, &link) || link.proc_hash_sum != writers.proc_hash_sum ||
	    atomic_load(&notes->enrolments) != enrolments)
		return false;
	*frames = writers.frames + link.frames - (uint32_t)atomic_load(&notes->baseline);
	return true;
}

uint64_t missed_count(const struct uroce_device *device)
{
	_Atomic uint64_t *total = &device->notes->missed.total;
	uint64_t seen = atomic_load(total);
	uint32_t frames;

	if (!work_out(device, &frames))
		return seen;
	for (;;) {
		int32_t rise = (int32_t)(frames - (uint32_t)seen);

		if (rise <= 0)
			return seen;
		if (atomic_compare_exchange_strong(total, &seen, seen + rise))
			return seen + rise;
	}
}
