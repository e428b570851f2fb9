/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The contract of uroce_link.h and uroce_sharing.h, checked for each row of `drivers`. A test is
 * named DRIVER/TEST, so `test_link_contract contract pair/` runs the tests of one driver.
 */
#include "contract.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <rte_ether.h>

#include "base/host.h"
#include "runner.h"
#include "uroce_limits.h"
#include "wire/roce.h"

#define SHORT_FRAME 60
#define MAX_FRAME 9018
#define TIMEOUT_NS (10 * SECONDS)
/* More frames than any link holds. */
#define FLOOD 20000
/* IEEE 802's EtherType for experiments, which no kernel answers. */
#define TEST_ETHER_TYPE 0x88b5

/* One of the two links, and what the tests have seen of it. */
struct end {
	struct uroce_link *link;	/* NULL once it is closed */
	struct uroce_link_queue *queue; /* the first */
	struct rte_ether_addr mac;
	unsigned int peer_exits;
	unsigned int exited_slot;
	uint32_t exited_generation;
};

static const struct driver *driver;
static struct end ends[2];
static struct end *const a = &ends[0];
static struct end *const b = &ends[1];
static unsigned int descriptors_before;

static const struct rte_ether_addr group_mac = {{1, 0, 0x5e, 1, 2, 3}};

static void record_peer_exit(void *context, unsigned int slot, uint32_t generation)
{
	struct end *end = context;

	end->peer_exits++;
	end->exited_slot = slot;
	end->exited_generation = generation;
}

static void open_links(void)
{
	struct uroce_link *links[2];

	driver->open(links);
	for (unsigned int i = 0; i < 2; i++) {
		ends[i] = (struct end){links[i], links[i]->queues[0],
				       .mac = {{2, 0, 0, 0, 0, 1 + i}}};
		if (links[i]->procs != NULL) {
			links[i]->procs->on_peer_exit = record_peer_exit;
			links[i]->procs->context = &ends[i];
		}
	}
}

static void close_link(struct end *end)
{
	if (end->link != NULL)
		end->link->ops->close(end->link);
	end->link = NULL;
}

static int teardown(void **state)
{
	if (a->link == NULL)
		return 0;
	close_link(a);
	close_link(b);
	if (driver->clean_up != NULL)
		driver->clean_up();
	assert_int_equal(runner_descriptors(), descriptors_before);
	return 0;
}

/* Sending */

/* `owner` is an engine, or on a link with `procs` a process slot. */
static struct uroce_qpn_pair qpns_to_owner(unsigned int owner)
{
	return (struct uroce_qpn_pair){.dest_qpn = owner << QPN_INDEX_BITS | FIRST_QP_INDEX,
				       .source_qpn = FIRST_QP_INDEX,
				       .reliable = true};
}

static struct uroce_qpn_pair qpns_to(const struct end *end)
{
	return qpns_to_owner(end->link->procs != NULL ? end->link->procs->proc_slot : 0);
}

/* A frame's number follows its Ethernet header, and decides all its later bytes. */
static void write_payload(uint8_t *frame, uint32_t number, uint32_t length)
{
	for (uint32_t i = RTE_ETHER_HDR_LEN; i < length; i++)
		frame[i] = number + i;
	memcpy(frame + RTE_ETHER_HDR_LEN, &number, sizeof(number));
}

static void write_frame(uint8_t *frame, const struct end *from, const struct rte_ether_addr *to,
			uint32_t number, uint32_t length)
{
	struct rte_ether_hdr header = {*to, from->mac, RTE_BE16(TEST_ETHER_TYPE)};

	memcpy(frame, &header, sizeof(header));
	write_payload(frame, number, length);
}

/* Reserves and writes a frame on the first queue. Returns false on back-pressure. */
static bool put_frame(struct end *from, struct end *to, uint32_t number, uint32_t length)
{
	uint8_t *frame = from->queue->ops->reserve(from->queue, qpns_to(to), length);

	if (frame != NULL)
		write_frame(frame, from, &to->mac, number, length);
	return frame != NULL;
}

/* Flushes until the link delays nothing more. `refused` is the sum over those flushes. */
static struct uroce_flush_result flush_queue(struct uroce_link_queue *queue)
{
	struct uroce_flush_result result = queue->ops->flush(queue);

	while (result.wait_ns != 0) {
		uint32_t refused = result.refused;

		assert_true(result.wait_ns < SECONDS);
		usleep(result.wait_ns / US + 1);
		result = queue->ops->flush(queue);
		result.refused += refused;
	}
	return result;
}

static void assert_flushes_all(struct uroce_link_queue *queue)
{
	struct uroce_flush_result result = flush_queue(queue);

	assert_int_equal(result.backlog, 0);
	assert_int_equal(result.refused, 0);
}

/* Sends `count` short frames, numbered from `first`, with one flush. */
static void send_frames(struct end *from, struct end *to, uint32_t first, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++)
		assert_true(put_frame(from, to, first + i, SHORT_FRAME));
	assert_flushes_all(from->queue);
}

static void send_on(struct uroce_link_queue *queue, struct uroce_qpn_pair qpns,
		    const struct rte_ether_addr *to, uint32_t number)
{
	uint8_t *frame = queue->ops->reserve(queue, qpns, SHORT_FRAME);

	assert_non_null(frame);
	write_frame(frame, a, to, number, SHORT_FRAME);
	assert_flushes_all(queue);
}

static uint32_t full_length(void)
{
	return RTE_ETHER_HDR_LEN + a->link->mtu;
}

/* Sends full frames from `a` while `b` does not read, until a flush frees no room. */
static uint32_t fill_link(uint32_t *refused)
{
	uint32_t sent = 0;
	uint32_t before;

	do {
		before = sent;
		while (put_frame(a, b, sent, full_length()))
			assert_true(++sent < FLOOD);
		*refused += flush_queue(a->queue).refused;
	} while (sent != before && *refused == 0);
	return sent;
}

/* Receiving */

static uint32_t number_of(const struct uroce_frame *frame)
{
	uint32_t number;

	memcpy(&number, frame->data + RTE_ETHER_HDR_LEN, sizeof(number));
	return number;
}

static void assert_frame(const struct uroce_frame *frame, uint32_t number, uint32_t length)
{
	uint8_t expected[MAX_FRAME];

	assert_int_equal(frame->length, length);
	assert_int_equal(number_of(frame), number);
	write_payload(expected, number, length);
	assert_memory_equal(frame->data + RTE_ETHER_HDR_LEN, expected + RTE_ETHER_HDR_LEN,
			    length - RTE_ETHER_HDR_LEN);
}

/* Waits for a burst, since a kernel may deliver late. Sets `*queue` to the queue that had it. */
static unsigned int await_burst(struct end *end, struct uroce_frame *frames, unsigned int max,
				struct uroce_link_queue **queue)
{
	uint64_t deadline = host_monotonic_ns() + TIMEOUT_NS;

	for (unsigned int i = 0;; i++) {
		unsigned int count;

		*queue = end->link->queues[i % end->link->queue_count];
		count = (*queue)->ops->receive(*queue, frames, max);
		assert_in_range(count, 0, max);
		if (count != 0)
			return count;
		assert_true(host_monotonic_ns() < deadline);
	}
}

/* Returns the frame's `mark`. */
static uint32_t receive_frame(struct end *end, uint32_t number, uint32_t length)
{
	struct uroce_link_queue *queue;
	struct uroce_frame frame;

	await_burst(end, &frame, 1, &queue);
	assert_frame(&frame, number, length);
	queue->ops->release(queue, &frame, 1);
	return frame.mark;
}

static void assert_receives(struct end *end, uint32_t number, uint32_t length)
{
	assert_int_equal(receive_frame(end, number, length), 0);
}

/* Also lets the driver do its periodic work. */
static void assert_quiet(struct end *end)
{
	end->link->ops->status(end->link);
	for (unsigned int i = 0; i < 2 * end->link->queue_count; i++) {
		struct uroce_link_queue *queue = end->link->queues[i % end->link->queue_count];

		assert_int_equal(queue->ops->receive(queue, &(struct uroce_frame){0}, 1), 0);
	}
}

/* Takes what has come to `b`. The numbers must rise from `*next` on. Returns how many came. */
static uint32_t drain_in_order(uint32_t *next)
{
	struct uroce_frame frame;
	uint32_t count = 0;

	for (unsigned int i = 0; i < b->link->queue_count; i++) {
		struct uroce_link_queue *queue = b->link->queues[i];

		for (; queue->ops->receive(queue, &frame, 1) != 0; count++) {
			assert_true(number_of(&frame) >= *next);
			assert_frame(&frame, number_of(&frame), full_length());
			*next = number_of(&frame) + 1;
			queue->ops->release(queue, &frame, 1);
		}
	}
	return count;
}

/* Reads and flushes until each of the `sent` frames is accounted for, and then sends one more. */
static void assert_recovers(uint32_t sent, uint32_t refused, uint64_t start)
{
	uint32_t received = 0;
	uint32_t next = 0;

	while (received + refused < sent) {
		refused += flush_queue(a->queue).refused;
		received += drain_in_order(&next);
		assert_true(host_monotonic_ns() - start < TIMEOUT_NS);
	}
	/* Only on a very busy machine does a test take so long that the link gives up. */
	assert_true(refused == 0 || host_monotonic_ns() - start > PORT_STUCK_MS * MS);
	assert_int_equal(received + refused, sent);
	assert_int_equal(b->link->ops->losses(b->link).missed, 0);
	send_frames(a, b, sent, 1);
	assert_receives(b, sent, SHORT_FRAME);
}

static bool is_readable(int descriptor, int timeout_ms)
{
	assert_true(descriptor >= 0);
	return poll(&(struct pollfd){.fd = descriptor, .events = POLLIN}, 1, timeout_ms) == 1;
}

/* Tests of every link */

static void assert_feature(enum feature feature, bool is_claimed)
{
	assert_int_equal((driver->features & feature) != 0, is_claimed);
}

static void link_describes_itself(void)
{
	const struct uroce_link *link = a->link;

	assert_true(strlen(link->driver) > 0);
	assert_int_not_equal(roce_mtu_for_link(link->mtu), 0);
	assert_true(link->capacity > 0 && link->queue_count > 0 && link->numa_node >= -1);
	assert_false(link->mac[0] & RTE_ETHER_GROUP_ADDR);
	/* The row must list each capability, or its tests would not run. */
	assert_feature(HAS_STATS, link->stats != NULL);
	assert_feature(LOSSLESS, link->lossless != NULL);
	assert_feature(LOOPS_MULTICAST, link->loops_multicast);
	assert_feature(HAS_PROCS, link->procs != NULL);
	assert_feature(HAS_LISTENERS, link->listeners != NULL);
	assert_feature(HAS_MULTICAST, link->multicast != NULL);
	assert_feature(HAS_AUDIT, link->audit != NULL);
	assert_true(link->procs != NULL || (link->listeners == NULL && link->audit == NULL));
}

static void idle_link_is_up_and_has_nothing_to_report(void)
{
	struct uroce_link_losses losses = b->link->ops->losses(b->link);
	struct uroce_flush_result result = a->queue->ops->flush(a->queue);

	assert_true(a->link->ops->status(a->link).up);
	assert_true(losses.missed == 0 && losses.no_buffer == 0);
	assert_true(result.backlog == 0 && result.refused == 0 && result.wait_ns == 0);
	assert_quiet(b);
}

static void frames_keep_their_order_in_both_directions(void)
{
	uint32_t first = 0;

	/* In all, these are several times what a ring or a pool holds. */
	for (unsigned int burst = 1; burst <= UROCE_MAX_BURST; first += burst++) {
		send_frames(a, b, first, burst);
		send_frames(b, a, first, burst);
		for (unsigned int i = 0; i < burst; i++) {
			assert_receives(b, first + i, SHORT_FRAME);
			assert_receives(a, first + i, SHORT_FRAME);
		}
	}
	assert_quiet(a);
	assert_quiet(b);
}

static void every_length_up_to_the_mtu_arrives_whole(void)
{
	const uint32_t tagged_length = full_length() + RTE_VLAN_HLEN;
	uint8_t *frame;

	for (uint32_t length = RTE_ETHER_HDR_LEN + IPV4_LENGTH + UDP_LENGTH;
	     length <= full_length(); length++) {
		assert_true(put_frame(a, b, length, length));
		assert_flushes_all(a->queue);
		assert_receives(b, length, length);
	}
	/* Only a frame with a VLAN tag may be longer. Its number takes the place of the tag. */
	frame = a->queue->ops->reserve(a->queue, qpns_to(b), tagged_length);
	write_frame(frame, a, &b->mac, 0xb5880100, tagged_length);
	((struct rte_ether_hdr *)frame)->ether_type = RTE_BE16(RTE_ETHER_TYPE_VLAN);
	assert_flushes_all(a->queue);
	assert_receives(b, 0xb5880100, tagged_length);
}

static void buffers_can_be_written_until_the_flush(void)
{
	uint8_t *frames[32];

	FOR_EACH (frame, frames)
		*frame = a->queue->ops->reserve(a->queue, qpns_to(b), SHORT_FRAME);
	assert_quiet(b);
	/* Backwards, so that a buffer with too little room would spoil the next frame. */
	for (unsigned int i = COUNT_OF(frames); i-- > 0;)
		write_frame(frames[i], a, &b->mac, i, UROCE_MIN_FRAME_ROOM);
	assert_flushes_all(a->queue);
	for (unsigned int i = 0; i < COUNT_OF(frames); i++)
		assert_receives(b, i, SHORT_FRAME);
}

static void cancelled_frame_never_leaves_and_frees_its_room(void)
{
	assert_true(put_frame(a, b, 1, SHORT_FRAME));
	for (unsigned int i = 0; i < FLOOD; i++) {
		assert_non_null(a->queue->ops->reserve(a->queue, qpns_to(b), full_length()));
		a->queue->ops->cancel(a->queue);
	}
	send_frames(a, b, 2, 1);
	assert_receives(b, 1, SHORT_FRAME);
	assert_receives(b, 2, SHORT_FRAME);
	assert_quiet(b);
}

static void lent_frames_stay_intact_until_their_release(void)
{
	struct uroce_link_queue *queue;
	struct uroce_frame frames[4];
	unsigned int count;

	send_frames(a, b, 0, 8);
	count = await_burst(b, frames, COUNT_OF(frames), &queue);
	for (uint32_t first = 8; first < 200; first += 8)
		send_frames(a, b, first, 8);
	for (unsigned int i = 0; i < count; i++) {
		assert_frame(&frames[i], i, SHORT_FRAME);
		assert_memory_equal(frames[i].data, &b->mac, RTE_ETHER_ADDR_LEN);
	}
	queue->ops->release(queue, frames, count);
	for (uint32_t number = count; number < 200; number++)
		assert_receives(b, number, SHORT_FRAME);
}

static void any_queue_sends_and_any_queue_releases(void)
{
	for (uint32_t number = 0; number < FLOOD / 4; number++) {
		struct uroce_link_queue *queue;
		struct uroce_frame frame;

		send_on(a->link->queues[number % a->link->queue_count], qpns_to(b), &b->mac,
			number);
		await_burst(b, &frame, 1, &queue);
		assert_frame(&frame, number, SHORT_FRAME);
		queue = b->link->queues[number % b->link->queue_count];
		queue->ops->release(queue, &frame, 1);
	}
}

static void capacity_is_carried_without_loss(void)
{
	for (uint32_t number = 0; number < a->link->capacity; number++) {
		assert_true(put_frame(a, b, number, full_length()));
		if (number % 32 == 31)
			assert_flushes_all(a->queue);
	}
	assert_flushes_all(a->queue);
	for (uint32_t number = 0; number < a->link->capacity; number++)
		assert_receives(b, number, full_length());
	assert_int_equal(b->link->ops->losses(b->link).missed, 0);
}

static void reservations_without_a_flush_meet_back_pressure(void)
{
	uint32_t count = 0;

	while (put_frame(a, b, count, full_length()))
		assert_true(++count < FLOOD);
	assert_true(count >= UROCE_MAX_BURST);
	assert_recovers(count, 0, host_monotonic_ns());
}

static void engine_never_sleeps_through_a_frame(void)
{
	struct uroce_link_queue *queue;
	struct uroce_frame frame;
	int descriptor;

	/* The first frame shows which queue the second will arrive on. */
	send_frames(a, b, 0, 2);
	await_burst(b, &frame, 1, &queue);
	queue->ops->release(queue, &frame, 1);
	descriptor = queue->ops->descriptor(queue);
	if (descriptor != UROCE_LINK_MUST_POLL && descriptor != UROCE_LINK_HAS_FRAMES)
		assert_true(is_readable(descriptor, TIMEOUT_NS / MS));
	assert_receives(b, 1, SHORT_FRAME);
	assert_feature(WAKES, queue->ops->descriptor(queue) >= 0);
}

/* teardown closes `a`, and checks the descriptors. The sanitizers check the memory. */
static void link_outlives_its_peer_and_closes_with_frames_unsent(void)
{
	send_frames(a, b, 0, 3);
	send_frames(b, a, 0, 3);
	assert_true(put_frame(a, b, 3, SHORT_FRAME));
	assert_true(put_frame(b, a, 3, SHORT_FRAME));
	assert_receives(a, 0, SHORT_FRAME);
	close_link(b);
	assert_receives(a, 1, SHORT_FRAME);
}

/* Tests of features */

static void full_link_backs_up_and_recovers(void)
{
	uint64_t start = host_monotonic_ns();
	uint32_t refused = 0;
	uint32_t sent = fill_link(&refused);

	assert_true(sent >= a->link->capacity);
	assert_recovers(sent, refused, start);
}

static void backlog_that_never_leaves_is_refused(void)
{
	uint64_t start = host_monotonic_ns();
	uint32_t refused = 0;
	uint32_t sent = fill_link(&refused);
	struct uroce_flush_result result;
	uint32_t next = 0;

	do {
		usleep(10 * MS / US);
		result = flush_queue(a->queue);
		refused += result.refused;
		assert_true(host_monotonic_ns() - start < TIMEOUT_NS);
	} while (result.backlog != 0);
	assert_true(refused > 0);
	assert_int_equal(drain_in_order(&next) + refused, sent);
	send_frames(a, b, sent, 1);
	assert_receives(b, sent, SHORT_FRAME);
}

static void frames_that_overflow_are_counted_as_missed(void)
{
	uint64_t deadline = host_monotonic_ns() + TIMEOUT_NS;
	uint32_t sent = 8 * a->link->capacity;
	uint32_t received = 0;
	uint32_t next = 0;
	uint64_t missed = 0;

	for (uint32_t number = 0; number < sent; number++) {
		assert_true(put_frame(a, b, number, full_length()));
		assert_flushes_all(a->queue);
	}
	while (received + missed < sent) {
		uint64_t earlier = missed;

		received += drain_in_order(&next);
		missed = b->link->ops->losses(b->link).missed;
		assert_true(missed >= earlier && host_monotonic_ns() < deadline);
	}
	assert_true(missed > 0);
	assert_int_equal(received + missed, sent);
	assert_int_equal(b->link->ops->losses(b->link).missed, missed);
}

static void frame_wakes_a_sleeping_engine_each_time(void)
{
	for (uint32_t number = 0; number < 3; number++) {
		int descriptor = b->queue->ops->descriptor(b->queue);

		assert_false(is_readable(descriptor, 0));
		send_frames(a, b, number, 1);
		assert_true(is_readable(descriptor, TIMEOUT_NS / MS));
		assert_receives(b, number, SHORT_FRAME);
	}
}

static void frame_arrives_at_the_engine_of_its_qp(void)
{
	unsigned int engines = b->link->queue_count;

	for (unsigned int from = 0; from < engines; from++) {
		/* The first engine gets a QPN that names no engine. */
		for (unsigned int to = 0; to <= engines; to++) {
			struct uroce_link_queue *queue;
			struct uroce_frame frame;

			send_on(a->link->queues[from], qpns_to_owner(to), &b->mac, to);
			await_burst(b, &frame, 1, &queue);
			assert_ptr_equal(queue, b->link->queues[to % engines]);
			assert_frame(&frame, to, SHORT_FRAME);
			queue->ops->release(queue, &frame, 1);
		}
	}
}

static void frame_to_the_own_mac_comes_back_before_any_sleep(void)
{
	assert_true(put_frame(a, b, 1, SHORT_FRAME));
	send_frames(a, a, 2, 1);
	assert_int_equal(a->queue->ops->descriptor(a->queue), UROCE_LINK_HAS_FRAMES);
	assert_receives(a, 2, SHORT_FRAME);
	assert_receives(b, 1, SHORT_FRAME);
	assert_quiet(a);
	assert_quiet(b);
}

static void await_status(bool up)
{
	uint64_t deadline = host_monotonic_ns() + TIMEOUT_NS;

	while (a->link->ops->status(a->link).up != up || b->link->ops->status(b->link).up != up) {
		assert_true(host_monotonic_ns() < deadline);
		usleep(MS / US);
	}
}

static void link_that_is_down_says_so_and_refuses_frames(void)
{
	struct uroce_flush_result result;

	driver->set_up(false);
	await_status(false);
	assert_true(put_frame(a, b, 1, SHORT_FRAME));
	result = flush_queue(a->queue);
	assert_int_equal(result.refused, 1);
	assert_int_equal(result.backlog, 0);
	driver->set_up(true);
	await_status(true);
	send_frames(a, b, 2, 1);
	assert_receives(b, 2, SHORT_FRAME);
}

static void own_counters_rise_and_their_shares_add_up(void)
{
	const struct uroce_stats_provider *stats = a->link->stats;
	uint64_t before[stats->count], after[stats->count], share[stats->count];

	assert_int_equal(stats->read(stats, UROCE_STATS_ALL_ENGINES, before), 0);
	send_frames(a, b, 0, 5);
	assert_int_equal(stats->read(stats, UROCE_STATS_ALL_ENGINES, after), 0);
	assert_memory_not_equal(before, after, sizeof(after));
	for (unsigned int engine = 0; engine < a->link->queue_count; engine++) {
		assert_int_equal(stats->read(stats, (int)engine, share), 0);
		for (unsigned int i = 0; i < stats->count; i++)
			after[i] -= share[i];
	}
	for (unsigned int i = 0; i < stats->count; i++) {
		assert_int_equal(after[i], 0);
		assert_in_range(strlen(stats->descs[i].help), 1, 127);
	}
}

static void peer_that_does_not_read_blocks_no_other(void)
{
	uint32_t refused = 0;

	fill_link(&refused);
	assert_int_equal(refused, 0);
	send_frames(a, a, 1, 1);
	assert_receives(a, 1, SHORT_FRAME);
	assert_false(put_frame(a, b, 2, full_length()));
}

static void each_process_has_a_slot_and_a_generation(void)
{
	struct uroce_link_procs *procs = a->link->procs;
	const struct uroce_link_procs *peer = b->link->procs;

	assert_int_equal(a->link->queue_count, 1);
	assert_in_range(strlen(a->link->absent_peer_hint), 1, 47);
	assert_in_range(procs->proc_slot, 1, UROCE_MAX_PROC_SLOT);
	assert_int_not_equal(procs->proc_slot, peer->proc_slot);
	assert_int_not_equal(peer->generation, 0);
	assert_int_equal(procs->generation_of(procs, peer->proc_slot), peer->generation);
	assert_int_equal(procs->generation_of(procs, 0), 0);
}

static void frame_for_an_empty_slot_returns_to_its_sender(void)
{
	unsigned int empty = 1;

	while (empty == a->link->procs->proc_slot || empty == b->link->procs->proc_slot)
		empty++;
	send_on(a->queue, qpns_to_owner(empty), &b->mac, 1);
	send_on(a->queue, qpns_to_owner(0), &b->mac, 2);
	assert_receives(a, 1, SHORT_FRAME);
	assert_receives(a, 2, SHORT_FRAME);
	assert_quiet(b);
}

static void peer_exit_is_reported_once_after_its_last_frame(void)
{
	const struct uroce_link_procs peer = *b->link->procs;

	send_frames(b, a, 0, 3);
	close_link(b);
	for (uint32_t number = 0; number < 3; number++) {
		a->link->ops->status(a->link);
		assert_int_equal(a->peer_exits, 0);
		assert_receives(a, number, SHORT_FRAME);
	}
	assert_quiet(a);
	assert_quiet(a);
	assert_int_equal(a->peer_exits, 1);
	assert_int_equal(a->exited_slot, peer.proc_slot);
	assert_int_equal(a->exited_generation, peer.generation);
}

static void listener_is_found_while_its_process_lives(void)
{
	struct uroce_link_listeners *listeners = a->link->listeners;
	unsigned int own_slot = a->link->procs->proc_slot;
	const uint64_t service = 0x1064791;
	struct uroce_addr addr;

	assert_int_equal(uroce_addr_parse("127.0.0.1", &addr), 0);
	assert_int_equal(listeners->find(listeners, service, &addr), own_slot);
	driver->listen(service, &addr);
	assert_int_equal(listeners->find(listeners, service, &addr), b->link->procs->proc_slot);
	assert_int_equal(listeners->find(listeners, service + 1, &addr), own_slot);
	close_link(b);
	assert_int_equal(listeners->find(listeners, service, &addr), own_slot);
}

static void count_member(struct end *end, int change)
{
	struct uroce_link_multicast *multicast = end->link->multicast;

	if (multicast != NULL)
		multicast->count_member(multicast, group_mac.addr_bytes, change);
}

static void send_to_group(uint32_t number)
{
	send_on(a->queue, (struct uroce_qpn_pair){.dest_qpn = QPN_MULTICAST}, &group_mac, number);
}

static void multicast_reaches_only_processes_with_members(void)
{
	send_to_group(1);
	count_member(b, 1);
	count_member(b, 1);
	send_to_group(2);
	count_member(b, -1);
	send_to_group(3);
	count_member(b, -1);
	send_to_group(4);
	assert_receives(b, 2, SHORT_FRAME);
	assert_receives(b, 3, SHORT_FRAME);
	assert_quiet(b);
	assert_quiet(a);
}

static void sender_gets_its_multicast_and_one_copy_counts(void)
{
	count_member(a, 1);
	count_member(b, 1);
	send_to_group(1);
	assert_int_equal(receive_frame(a, 1, SHORT_FRAME) + receive_frame(b, 1, SHORT_FRAME),
			 UROCE_FRAME_COUNTED);
}

static uint32_t proc_hash_of(const struct end *end)
{
	return uroce_proc_hash(end->link->procs->proc_slot, end->link->procs->generation);
}

static void balance_counts_the_frames_with_exited_peers(void)
{
	struct uroce_link_audit *audit = a->link->audit;
	struct uroce_frame_balance balance;

	send_frames(a, b, 0, 5);
	send_frames(b, a, 0, 2);
	assert_true(audit->frame_balance(audit, &balance));
	assert_int_equal(balance.frames, 0);
	assert_int_equal(balance.proc_hash_sum, proc_hash_of(a) + proc_hash_of(b));
	close_link(b);
	assert_true(audit->frame_balance(audit, &balance));
	assert_int_equal(balance.frames, 5 - 2);
	assert_int_equal(balance.proc_hash_sum, proc_hash_of(a));
}

static const struct contract_test {
	const char *name;
	void (*run)(void);
	unsigned int needs; /* the features without which the test does not apply */
} contract_tests[] = {
#define TEST(function, needs) {#function, function, needs}
	TEST(link_describes_itself, 0),
	TEST(idle_link_is_up_and_has_nothing_to_report, 0),
	TEST(frames_keep_their_order_in_both_directions, 0),
	TEST(every_length_up_to_the_mtu_arrives_whole, 0),
	TEST(buffers_can_be_written_until_the_flush, 0),
	TEST(cancelled_frame_never_leaves_and_frees_its_room, 0),
	TEST(lent_frames_stay_intact_until_their_release, 0),
	TEST(any_queue_sends_and_any_queue_releases, 0),
	TEST(capacity_is_carried_without_loss, 0),
	TEST(reservations_without_a_flush_meet_back_pressure, 0),
	TEST(engine_never_sleeps_through_a_frame, 0),
	TEST(link_outlives_its_peer_and_closes_with_frames_unsent, 0),
	TEST(full_link_backs_up_and_recovers, BACKS_UP),
	TEST(backlog_that_never_leaves_is_refused, REFUSES_STUCK),
	TEST(frames_that_overflow_are_counted_as_missed, DROPS),
	TEST(frame_wakes_a_sleeping_engine_each_time, WAKES),
	TEST(frame_arrives_at_the_engine_of_its_qp, STEERS),
	TEST(frame_to_the_own_mac_comes_back_before_any_sleep, LOOPS_OWN_MAC),
	TEST(link_that_is_down_says_so_and_refuses_frames, GOES_DOWN),
	TEST(own_counters_rise_and_their_shares_add_up, HAS_STATS),
	TEST(peer_that_does_not_read_blocks_no_other, LOSSLESS),
	TEST(each_process_has_a_slot_and_a_generation, HAS_PROCS),
	TEST(frame_for_an_empty_slot_returns_to_its_sender, HAS_PROCS),
	TEST(peer_exit_is_reported_once_after_its_last_frame, HAS_PROCS),
	TEST(listener_is_found_while_its_process_lives, HAS_LISTENERS),
	TEST(multicast_reaches_only_processes_with_members, HAS_MULTICAST),
	TEST(sender_gets_its_multicast_and_one_copy_counts, LOOPS_MULTICAST),
	TEST(balance_counts_the_frames_with_exited_peers, HAS_AUDIT),
};

/* One test for one driver. */
struct test_case {
	char name[128];
	const struct driver *driver;
	const struct contract_test *test;
};

/* The links are opened here and not in a setup function, where cmocka could not skip. */
static void run_case(void **state)
{
	const struct test_case *test_case = *state;

	driver = test_case->driver;
	drivers_init();
	descriptors_before = runner_descriptors();
	open_links();
	test_case->test->run();
}

static void __attribute__((constructor)) add_cases(void)
{
	static struct topic topic = {.name = "contract"};
	size_t most = driver_count * COUNT_OF(contract_tests);
	struct CMUnitTest *tests = calloc(most, sizeof(*tests));
	struct test_case *cases = calloc(most, sizeof(*cases));

	if (tests == NULL || cases == NULL)
		abort();
	for (const struct driver *row = drivers; row < drivers + driver_count; row++) {
		FOR_EACH (test, contract_tests) {
			struct test_case *test_case = &cases[topic.count];

			if ((test->needs & ~row->features) != 0)
				continue;
			*test_case = (struct test_case){.driver = row, .test = test};
			snprintf(test_case->name, sizeof(test_case->name), "%s/%s", row->name,
				 test->name);
			tests[topic.count++] = (struct CMUnitTest){
				.name = test_case->name,
				.test_func = run_case,
				.teardown_func = teardown,
				.initial_state = test_case,
			};
		}
	}
	topic.tests = tests;
	runner_add(&topic);
}
