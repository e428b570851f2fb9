/* SPDX-License-Identifier: BSD-3-Clause */
/* Registered memory: the order of a write, and the three ways in which accesses are ended.
 */
#include "checker.h"
#include "kernel.h"
#include "memory/direct/remote.h"
#include "memory/memb_rcu.h"
#include "memory/unmap/tracker_private.h"

#define QPN 17
/* Two pages, for pages of any size. */
#define TWO_PAGES (2 << 16)

static struct grant grant;
static struct remote_memory remote = {.grant = &grant, .access = &grant.accesses[0]};
static struct remote_buffers *buffers;
static _Alignas(TWO_PAGES / 2) uint64_t memory[TWO_PAGES / sizeof(uint64_t)];
/* The last word of the first page, and the first of the second. */
static uint64_t *const border = &memory[RTE_DIM(memory) / 2 - 1];

/* Only one thread takes the tracker's lock, which would take all threads here for one. */
bool tracker_lock_unless_forked(void)
{
	return true;
}

void tracker_unlock(void)
{
}

void tracker_lock_init(void)
{
}

bool tracker_is_own_process(void)
{
	return true;
}

void tracker_back_off(unsigned int tries)
{
	checker_yield();
}

static void attach(void)
{
	buffers = remote_buffers_create(&uroce_libc_allocator);
	expect(buffers != NULL);
	grant.peers[0] = 1;
}

static bool write_words(uint64_t *to, unsigned int count, uint32_t qpn, const atomic_bool *is_open)
{
	const struct remote_range range = {.host = (uintptr_t)to, .length = count * sizeof(*to)};
	bool is_done;

	memset(remote_staging(buffers, &range), 1, range.length);
	is_done = remote_begin(&remote, qpn, &range) && (is_open == NULL || *is_open) &&
		  remote_write(&remote, buffers, &range);
	remote_end(&remote);
	return is_done;
}

static void attach_to_poller(void)
{
	attach();
	kernel_writes_atomics = true;
}

static void write_message_then_flag(void)
{
	expect(write_words(&memory[0], 3, QPN, NULL) && write_words(&memory[3], 1, QPN, NULL));
}

static void expect_all_before(unsigned int polled)
{
	if (__atomic_load_n(&memory[polled], __ATOMIC_ACQUIRE) != 0)
		for (unsigned int i = 0; i < polled; i++)
			expect(__atomic_load_n(&memory[i], __ATOMIC_RELAXED) != 0);
}

static void poll_flag_and_last_word(void)
{
	expect_all_before(3);
	expect_all_before(2);
}

SCENARIO(direct_write, attach_to_poller, {write_message_then_flag, poll_flag_and_last_word}, NULL);

static void store_frame(uint64_t *to, unsigned int count)
{
	static const uint64_t payload[] = {1, 1, 1};

	copy_last_word_last(copy_relaxed_words, (uint8_t *)to, (const uint8_t *)payload,
			    count * sizeof(*to), (uintptr_t)to);
}

static void store_message_then_flag(void)
{
	store_frame(&memory[0], 3);
	store_frame(&memory[3], 1);
}

SCENARIO(write_in_frames, NULL, {store_message_then_flag, poll_flag_and_last_word}, NULL);

/* The owner may mistake the second access's place, or its length, for the first's. */
static void write_across_border_then_before(void)
{
	write_words(border, 2, QPN, NULL);
	write_words(border, 1, QPN, NULL);
}

static void write_before_border_then_behind(void)
{
	write_words(border, 1, QPN, NULL);
	write_words(border, 2, QPN, NULL);
	write_words(border + 1, 1, QPN, NULL);
}

/* A late store of the peer's is a race with the owner's own. */
static void revoke_and_reuse(uint64_t *word)
{
	grant_revoke_pages(&grant, pages_of((uintptr_t)word, sizeof(*word)));
	*word = 0;
}

static void revoke_first_page(void)
{
	revoke_and_reuse(border);
}

static void revoke_second_page(void)
{
	revoke_and_reuse(border + 1);
}

SCENARIO(revoke_first_page, attach, {write_before_border_then_behind, revoke_first_page}, NULL);
SCENARIO(revoke_second_page, attach, {write_across_border_then_before, revoke_second_page}, NULL);

/* Stands for the published QP's flag. */
static atomic_bool is_open = true;

static void write_through_two_qps(void)
{
	write_words(&memory[0], 1, QPN, &is_open);
	write_words(&memory[1], 1, QPN + 1, NULL);
}

static void close_qp(void)
{
	is_open = false;
	expect(grant_revoke_qp(&grant, QPN));
	memory[0] = 0;
}

SCENARIO(revoke_qp, attach, {write_through_two_qps, close_qp}, NULL);

static struct memb_rcu_reader reader;
static uint64_t *_Atomic region = memory;

static void use_region_twice(void)
{
	for (unsigned int i = 0; i < 2; i++) {
		uint64_t *found;

		memb_rcu_read_lock(&reader);
		found = atomic_load_explicit(&region, memory_order_acquire);
		if (found != NULL)
			++*found;
		memb_rcu_read_unlock(&reader);
	}
}

static void deregister(void)
{
	atomic_store_explicit(&region, NULL, memory_order_relaxed);
	memb_rcu_synchronize(&reader, 1);
	memory[0] = 0;
}

SCENARIO(key_rcu, NULL, {use_region_twice, deregister}, NULL);

static struct tracker_hazard hazard;
static struct tracked_range range;
static struct unmap unmap;

static void track(void)
{
	tracker_add_hazard(&hazard);
	expect(tracker_add(&range, pages_of((uintptr_t)memory, 1)) == 0);
}

static void copy_twice(void)
{
	for (unsigned int i = 0; i < 2; i++) {
		if (tracker_begin_copy(&hazard, &range))
			memory[0]++;
		tracker_end_copy(&hazard);
	}
}

static void unmap_and_reuse(void)
{
	tracker_begin_unmap(&unmap, range.pages);
	memory[0] = 0;
}

SCENARIO(unmap, track, {copy_twice, unmap_and_reuse}, NULL);
