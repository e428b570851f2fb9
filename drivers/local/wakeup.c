/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Decides whom new frames wake. A process has three things that may sleep: its engine's thread on
 * the doorbell, its program on an event FIFO, and a thread that polls a CQ on the futex `waits`.
 * enum reader_state tells a sender which of the first two it must think of.
 */
#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <time.h>

#include "base/raw_syscall.h"
#include "local.h"
#include "uroce_times.h"

#define REVIEW_BURST 32

static struct local *local_of_wakeups(struct uroce_link_wakeups *wakeups)
{
	return container_of(wakeups, struct local, wakeups);
}

static bool change_reader(struct proc_slot *entry, uint32_t from, enum reader_state to)
{
	/* A failed exchange would take the cache line too. */
	return atomic_load(&entry->reader) == from &&
	       atomic_compare_exchange_strong(&entry->reader, &from, to);
}

static bool is_polling(uint32_t reader)
{
	return reader == READER_POLLING || reader == READER_POLLING_ARMED;
}

/* Returns whether a thread was asleep, which will now step the engine. */
static bool end_waits(struct proc_slot *entry)
{
	/* Pairs with uroce_local_prepare_wait, and must not pass the end of a recall. */
	uint32_t waits = atomic_load(&entry->waits);

	/* Adding 1 clears WAITS_HAS_WAITER, and counts the wake-up. */
	return (waits & WAITS_HAS_WAITER) &&
	       atomic_compare_exchange_strong(&entry->waits, &waits, waits + 1) &&
	       raw_syscall(SYS_futex, (long)&entry->waits, FUTEX_WAKE, INT_MAX) > 0;
}

/* Asks the device about each new frame, since several may complete on CQs that are armed. */
static enum uroce_wake ask_device(struct local *local, struct channel *channel, uint64_t first_new)
{
	struct stream_reader reader = stream_review(&channel->writer, first_new);
	struct uroce_link_wakeups *wakeups = &local->wakeups;
	enum uroce_wake wake = UROCE_WAKE_NOBODY;

	if (wakeups->review == NULL)
		return UROCE_WAKE_ENGINE;
	while (reader.position != reader.head) {
		struct uroce_frame frames[REVIEW_BURST];
		unsigned int count = stream_read(&reader, &local->pool, frames, RTE_DIM(frames));

		wake = RTE_MAX(wake,
			       wakeups->review(wakeups->context, channel->slot, frames, count));
	}
	return wake;
}

void wake_for_frames(struct local *local, struct channel *channel, uint64_t first_new)
{
	enum uroce_wake wake;

	/* Pairs with the fence of a program that arms a CQ, and then looks for frames. */
	atomic_thread_fence(memory_order_seq_cst);
	wake = ask_device(local, channel, first_new);
	if (wake >= UROCE_WAKE_POLLERS && end_waits(channel->peer))
		return;
	/* If the device has notified the program, the state is no longer READER_ASLEEP. */
	if (wake == UROCE_WAKE_ENGINE && change_reader(channel->peer, READER_ASLEEP, READER_AWAKE))
		doorbell_ring(local, channel->slot);
}

static void ring_now(struct local *local, struct channel *channel)
{
	doorbell_ring(local, channel->slot);
	if (local->must_ring_common)
		doorbell_ring_common(local);
}

void wake_for_unread(struct local *local, struct channel *channel)
{
	end_waits(channel->peer);
	if (channel_has_unread(channel) &&
	    change_reader(channel->peer, READER_ASLEEP, READER_AWAKE))
		ring_now(local, channel);
}

void wake_for_forwarded(struct local *local, struct channel *channel)
{
	/* Pairs with the store of a program that has armed a CQ, and then looks for frames. */
	atomic_thread_fence(memory_order_seq_cst);
	/* Such a program may go to sleep without a further call, and only its engine can wake it.
	 */
	change_reader(channel->peer, READER_POLLING_ARMED, READER_ASLEEP);
	wake_for_unread(local, channel);
}

static bool wakeups_notify(struct uroce_link_wakeups *wakeups, unsigned int slot, uint32_t event_id)
{
	struct local *local = local_of_wakeups(wakeups);
	struct proc_slot *peer = local->channels[slot].peer;

	/* Afterwards would be too late: the program may have run by then, and sleep again. */
	change_reader(peer, READER_ASLEEP, READER_NOTIFIED);
	if (event_fifo_write(local, slot, event_id))
		return true;
	change_reader(peer, READER_NOTIFIED, READER_ASLEEP);
	return false;
}

static bool wakeups_is_polling(struct uroce_link_wakeups *wakeups, unsigned int slot)
{
	return is_polling(atomic_load(&local_of_wakeups(wakeups)->channels[slot].peer->reader));
}

/* This rings in READER_AWAKE too, since a sender may have stopped just before it rang. */
static void wakeups_wake(struct uroce_link_wakeups *wakeups, unsigned int slot)
{
	struct local *local = local_of_wakeups(wakeups);
	struct channel *channel = &local->channels[slot];

	end_waits(channel->peer);
	change_reader(channel->peer, READER_POLLING, READER_ASLEEP);
	change_reader(channel->peer, READER_POLLING_ARMED, READER_ASLEEP);
	if (!channel_has_unread(channel) || channel->woken_receives == channel->seen_receives)
		return;
	channel->woken_receives = channel->seen_receives;
	atomic_store(&channel->peer->reader, READER_AWAKE);
	ring_now(local, channel);
}

static void wakeups_report_write(struct uroce_link_wakeups *wakeups, unsigned int slot)
{
	struct local *local = local_of_wakeups(wakeups);
	struct channel *channel = &local->channels[slot];

	/* uroce_local_shares_cpu takes `latest` for the peer that we work with. */
	if (__atomic_load_n(&local->latest, __ATOMIC_RELAXED) != channel)
		__atomic_store_n(&local->latest, channel, __ATOMIC_RELAXED);
	end_waits(channel->peer);
}

void wakeups_init(struct local *local)
{
	local->wakeups = (struct uroce_link_wakeups){
		.notify = wakeups_notify,
		.is_polling = wakeups_is_polling,
		.wake = wakeups_wake,
		.report_write = wakeups_report_write,
	};
}

int uroce_local_descriptor(struct uroce_link *link)
{
	return local_of(link)->epoll;
}

void uroce_local_set_polling(struct uroce_link *link, bool has_armed_cq)
{
	struct local *local = local_of(link);

	local->reads_in_batches = true;
	atomic_store(&local->own_entry->reader,
		     has_armed_cq ? READER_POLLING_ARMED : READER_POLLING);
	/* Another host can wake neither an armed CQ nor a waiting thread, so the engine must. */
	uplink_watch(local,
		     has_armed_cq || (atomic_load(&local->own_entry->waits) & WAITS_HAS_WAITER));
}

bool uroce_local_is_polling(struct uroce_link *link)
{
	return is_polling(
		atomic_load_explicit(&local_of(link)->own_entry->reader, memory_order_relaxed));
}

void uroce_local_set_awake(struct uroce_link *link)
{
	local_of(link)->reads_in_batches = true;
	if (link->host_stack != NULL)
		link->host_stack->has_sleeper = false;
	if (!uroce_local_is_polling(link))
		atomic_store(&local_of(link)->own_entry->reader, READER_AWAKE);
}

bool uroce_local_set_asleep(struct uroce_link *link)
{
	struct local *local = local_of(link);

	local->reads_in_batches = false;
	/* Pairs with the fence in wake_for_frames. */
	atomic_store(&local->own_entry->reader, READER_ASLEEP);
	return uplink_watch(local, true) || queue_has_work(local);
}

bool uroce_local_has_frames(struct uroce_link *link)
{
	return queue_has_work(local_of(link));
}

bool uroce_local_has_own_frames(struct uroce_link *link)
{
	return stream_has_frames(&local_of(link)->tx_channels[0]->reader);
}

bool uroce_local_shares_cpu(struct uroce_link *link)
{
	struct local *local = local_of(link);
	uint32_t cpu = sched_getcpu();

	/* Each store would take the cache line from the senders. */
	if (atomic_load_explicit(&local->own_entry->cpu, memory_order_relaxed) != cpu)
		atomic_store(&local->own_entry->cpu, cpu);
	return local->latest != NULL && local->latest->peer != local->own_entry &&
	       atomic_load_explicit(&local->latest->peer->cpu, memory_order_relaxed) == cpu;
}

uint32_t uroce_local_count_cpu_steps(struct uroce_link *link, uint32_t steps)
{
	struct proc_table *table = local_of(link)->rundir->table;
	_Atomic uint32_t *count =
		&table->cpu_steps[sched_getcpu() % RTE_DIM(table->cpu_steps)].count;
	/* A lost addition does no harm. */
	uint32_t sum = atomic_load_explicit(count, memory_order_relaxed) + steps;

	atomic_store_explicit(count, sum, memory_order_relaxed);
	return sum;
}

uint32_t uroce_local_prepare_wait(struct uroce_link *link)
{
	struct local *local = local_of(link);
	uint32_t ticket = atomic_fetch_or(&local->own_entry->waits, WAITS_HAS_WAITER);

	return uplink_watch(local, true) || queue_has_work(local) ? 0 : ticket | WAITS_HAS_WAITER;
}

const void *uroce_local_wait_futex(struct uroce_link *link)
{
	return &local_of(link)->own_entry->waits;
}

void uroce_local_wait(const void *futex, uint32_t ticket, uint64_t timeout_ns)
{
	const struct timespec timeout = {.tv_sec = (time_t)(timeout_ns / NS_PER_SECOND),
					 .tv_nsec = (long)(timeout_ns % NS_PER_SECOND)};

	raw_syscall(SYS_futex, (long)futex, FUTEX_WAIT, ticket, (long)&timeout);
}

void uroce_local_end_waits(struct uroce_link *link)
{
	end_waits(local_of(link)->own_entry);
}
