/* SPDX-License-Identifier: BSD-3-Clause */
/* Frames on the local link. */
#include <poll.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/host.h"
#include "seated.h"
#include "wire/roce.h"

#define PATIENCE (100 * MS)
#define LEAST_FRAME 14
#define LENGTHS (LONGEST_FRAME - LEAST_FRAME + 1)

static uint32_t length_of(uint32_t number)
{
	return LEAST_FRAME + number * 11 % LENGTHS;
}

static uint32_t receive_burst(uint32_t number, unsigned int max)
{
	struct uroce_frame frames[UROCE_MAX_BURST];
	unsigned int count = b.queue->ops->receive(b.queue, frames, max);

	for (unsigned int i = 0; i < count; i++)
		assert_frame(&frames[i], number + i, length_of(number + i));
	b.queue->ops->release(b.queue, frames, count);
	return count;
}

/* A reader that keeps up makes the writer turn back early, and a slow one makes it wait. */
static void every_length_survives_many_laps(void **state)
{
	static const unsigned int paces[] = {UROCE_MAX_BURST, 32, 8, UROCE_MAX_BURST};
	uint32_t sent = 0, received = 0, waits = 0;
	uint64_t seed = 1;

	FOR_EACH (pace, paces)
		for (uint32_t end = sent + 4 * LENGTHS; sent < end;) {
			for (uint32_t burst = random_below(&seed, 32); burst != 0; burst--) {
				if (!put(&a, towards(b.seat, true), sent, length_of(sent)))
					waits++;
				else if (random_below(&seed, 8) == 0)
					a.queue->ops->cancel(a.queue);
				else
					sent++;
			}
			assert_int_equal(flush(&a), 0);
			received += receive_burst(received, 1 + random_below(&seed, *pace));
		}
	for (uint32_t count = 1; count != 0; received += count)
		count = receive_burst(received, UROCE_MAX_BURST);
	assert_int_equal(received, sent);
	assert_true(waits > 0);
}

static void nothing_leaves_before_the_flush_or_after_a_cancel(void **state)
{
	assert_true(put(&a, towards(b.seat, true), 1, SHORT_FRAME));
	assert_true(put(&a, towards(c.seat, true), 2, SHORT_FRAME));
	a.queue->ops->cancel(a.queue);
	assert_quiet(&b);
	assert_int_equal(flush(&a), 0);
	assert_receives(&b, 1, SHORT_FRAME);
	assert_quiet(&b);
	assert_quiet(&c);
}

static void full_ring_holds_only_its_own_destination(void **state)
{
	uint32_t count = fill(&a, b.seat);
	struct uroce_frame frame;

	assert_true(count >= a.link->capacity);
	send_to(&a, c.seat, 7);
	assert_receives(&c, 7, SHORT_FRAME);
	send_to(&b, a.seat, 8);
	assert_receives(&a, 8, SHORT_FRAME);

	assert_int_equal(b.queue->ops->receive(b.queue, &frame, 1), 1);
	assert_false(put(&a, towards(b.seat, true), count, LONGEST_FRAME));
	b.queue->ops->release(b.queue, &frame, 1);
	assert_true(put(&a, towards(b.seat, true), count, LONGEST_FRAME));
	flush(&a);
	for (uint32_t i = 1; i <= count; i++)
		assert_receives(&b, i, LONGEST_FRAME);
}

static void busy_peer_starves_no_other(void **state)
{
	unsigned int short_ones = 0;
	struct uroce_frame frames[8];

	fill(&a, c.seat);
	send_to(&b, c.seat, 1);
	for (unsigned int burst = 0; burst < 2; burst++) {
		assert_int_equal(c.queue->ops->receive(c.queue, frames, COUNT_OF(frames)), 8);
		FOR_EACH (frame, frames)
			short_ones += frame->length == SHORT_FRAME;
		c.queue->ops->release(c.queue, frames, COUNT_OF(frames));
	}
	assert_int_equal(short_ones, 1);
}

static void await_the_first_drop(void)
{
	uint64_t began = host_monotonic_ns();

	while (!put(&a, towards(b.seat, false), 0, LONGEST_FRAME)) {
		assert_int_equal(flush(&a), 0);
		usleep(1000);
	}
	assert_true(host_monotonic_ns() - began >= PATIENCE);
	assert_int_equal(flush(&a), 1);
}

static void unreliable_frames_wait_a_while_and_then_drop(void **state)
{
	uint32_t count = fill(&a, b.seat);

	await_the_first_drop();
	for (unsigned int i = 0; i < 3; i++)
		assert_true(put(&a, towards(b.seat, false), 0, LONGEST_FRAME));
	a.queue->ops->cancel(a.queue);
	assert_int_equal(flush(&a), 2);
	assert_false(put(&a, towards(b.seat, true), 0, LONGEST_FRAME));

	/* A sign of life earns the whole wait again. */
	assert_receives(&b, 0, LONGEST_FRAME);
	assert_true(put(&a, towards(b.seat, false), count, LONGEST_FRAME));
	await_the_first_drop();
	for (uint32_t i = 1; i <= count; i++)
		assert_receives(&b, i, LONGEST_FRAME);
	assert_quiet(&b);
}

static void frames_for_nobody_come_back(void **state)
{
	const unsigned int seats[] = {0, a.seat, 99, UROCE_LAST_SEAT + 1, b.seat};

	die(&b);
	FOR_EACH (seat, seats) {
		assert_int_equal(a.departures, 0);
		send_to(&a, *seat, *seat);
		assert_receives(&a, *seat, SHORT_FRAME);
	}
	assert_int_equal(a.departures, 1);
	assert_int_equal(a.departed, b.seat);
}

/* So that it does not see a connection that has come. */
static void hide_listener(struct tenant *tenant, int operation)
{
	struct local *local = local_of(tenant->link);

	assert_ok(epoll_ctl(local->events, operation, local->listener,
			    &(struct epoll_event){.events = EPOLLIN | EPOLLET}));
}

static void order_is_kept_when_two_connect_at_once(void **state)
{
	hide_listener(&b, EPOLL_CTL_DEL);
	send_to(&a, b.seat, 0);
	send_to(&b, a.seat, 0);
	hide_listener(&b, EPOLL_CTL_ADD);
	b.link->ops->status(b.link);
	for (uint32_t i = 0; i < 100; i += 2) {
		for (uint32_t next = i + 1; next <= i + 2; next++) {
			send_to(&a, b.seat, next);
			send_to(&b, a.seat, next);
		}
		for (uint32_t next = i; next < i + 2; next++) {
			assert_receives(&a, next, SHORT_FRAME);
			assert_receives(&b, next, SHORT_FRAME);
		}
	}
	assert_int_equal(local_of(a.link)->open_count, 3);
	die(&b);
	a.link->ops->status(a.link);
	assert_receives(&a, 100, SHORT_FRAME);
	assert_int_equal(a.departures, 0);
	assert_quiet(&a);
	assert_int_equal(a.departures, 1);
}

static void departure_comes_after_the_last_frame(void **state)
{
	uint32_t count = fill(&b, a.seat);

	for (uint32_t i = 0; i < 3; i++)
		send_to(&a, b.seat, i);
	assert_receives(&b, 0, SHORT_FRAME);
	die(&b);
	for (uint32_t i = 0; i < count; i++) {
		a.link->ops->status(a.link);
		assert_receives(&a, i, LONGEST_FRAME);
		assert_int_equal(a.departures, 0);
	}
	assert_quiet(&a);
	assert_int_equal(a.departures, 1);
	assert_int_equal(a.departed, b.seat);
	assert_int_equal(stats_get(&a.slab[CNT_PORT_MISSED_PKTS]), 2);
	assert_quiet(&c);
	assert_int_equal(c.departures, 0);
}

static bool wakes(int descriptor)
{
	assert_true(descriptor >= 0);
	return poll(&(struct pollfd){.fd = descriptor, .events = POLLIN}, 1, 0) == 1;
}

static void sleeper_wakes_for_a_frame_or_a_departure(void **state)
{
	struct tenant *const senders[] = {&b, &b, &a};
	int descriptor = -1;

	FOR_EACH (sender, senders) {
		descriptor = a.queue->ops->descriptor(a.queue);
		assert_false(wakes(descriptor));
		send_to(*sender, a.seat, 1);
		assert_true(wakes(descriptor));
		assert_int_equal(a.queue->ops->descriptor(a.queue), UROCE_LINK_HAS_FRAMES);
		assert_receives(&a, 1, SHORT_FRAME);
	}
	die(&b);
	assert_true(wakes(descriptor));
	assert_int_equal(a.queue->ops->descriptor(a.queue), UROCE_LINK_HAS_FRAMES);
	assert_quiet(&a);
	assert_false(wakes(a.queue->ops->descriptor(a.queue)));
}

#define GROUP 0xef

static void count_member(struct tenant *tenant, int change)
{
	static const uint8_t mac[] = {GROUP, GROUP, GROUP, GROUP, GROUP, GROUP};

	tenant->link->sharing->ops->count_member(tenant->link->sharing, mac, change);
}

static uint32_t send_to_the_group(void)
{
	assert_true(put(&a, (struct uroce_ends){.dest_qpn = QPN_MULTICAST}, GROUP, LONGEST_FRAME));
	return flush(&a);
}

static bool is_counted_by(struct tenant *tenant)
{
	struct uroce_frame frame;

	assert_int_equal(tenant->queue->ops->receive(tenant->queue, &frame, 1), 1);
	assert_frame(&frame, GROUP, LONGEST_FRAME);
	tenant->queue->ops->release(tenant->queue, &frame, 1);
	return frame.mark != UROCE_FRAME_COUNTED;
}

static void multicast_reaches_each_member_and_counts_once(void **state)
{
	count_member(&b, 1);
	count_member(&b, 1);
	count_member(&c, 1);
	assert_int_equal(send_to_the_group(), 0);
	assert_int_equal(is_counted_by(&b) + is_counted_by(&c), 1);

	/* The transport makes, and counts, the sender's own copy. */
	count_member(&a, 1);
	count_member(&b, -1);
	assert_int_equal(send_to_the_group(), 0);
	assert_int_equal(is_counted_by(&b) + is_counted_by(&c), 0);
	assert_quiet(&a);

	count_member(&a, -1);
	fill(&a, b.seat);
	assert_int_equal(send_to_the_group(), 1);
	assert_true(is_counted_by(&c));
	count_member(&b, -1);
	count_member(&c, -1);
	assert_int_equal(send_to_the_group(), 0);
	assert_quiet(&c);
}

static void corrupt_ring_ends_only_its_channel(void **state)
{
	static const struct {
		ring_tag tag;
		uint64_t head;
	} damages[] = {{LONGEST_FRAME + 1, 8192},
		       {1000, 128},
		       {TAG_WRAP, 128},
		       {SHORT_FRAME, 100},
		       {SHORT_FRAME, UINT64_MAX}};

	FOR_EACH (damage, damages) {
		struct ring_writer *writer;

		runner_case("row %td", damage - damages);
		assert_true(put(&b, towards(a.seat, true), 0, SHORT_FRAME));
		flush(&b);
		writer = &local_of(b.link)->towards[a.seat]->writer;
		*tag_at(writer->ring, 0) = damage->tag;
		writer->ring->head = damage->head;
		assert_quiet(&a);
		assert_int_equal(a.departures, damage - damages + 1);
		assert_quiet(&b);
		send_to(&c, a.seat, 5);
		assert_receives(&a, 5, SHORT_FRAME);
	}
}

/* Leaves this process so many descriptors to spare. */
static void ration_descriptors(unsigned int spare, struct rlimit *old)
{
	int descriptors[8];

	assert_ok(getrlimit(RLIMIT_NOFILE, old));
	for (unsigned int i = 0; i <= spare; i++)
		descriptors[i] = dup(STDERR_FILENO);
	assert_ok(setrlimit(RLIMIT_NOFILE, &(struct rlimit){descriptors[spare], old->rlim_max}));
	for (unsigned int i = 0; i <= spare; i++)
		close(descriptors[i]);
}

/* Each end needs a socket, and for a moment a descriptor of the rings. */
static void link_recovers_from_a_lack_of_descriptors(void **state)
{
	struct tenant *const peers[] = {&b, &c};
	struct rlimit limit;

	for (unsigned int spare = 0; spare < COUNT_OF(peers); spare++) {
		struct tenant *peer = peers[spare];

		runner_case("%u to spare", spare);
		ration_descriptors(spare, &limit);
		assert_true(put(&a, towards(peer->seat, true), 1, SHORT_FRAME));
		assert_ok(setrlimit(RLIMIT_NOFILE, &limit));
		assert_int_equal(flush(&a), 1);
		assert_quiet(peer);

		send_to(&a, peer->seat, 2);
		ration_descriptors(spare, &limit);
		assert_quiet(peer);
		assert_ok(setrlimit(RLIMIT_NOFILE, &limit));
		peer->link->ops->status(peer->link);
		assert_receives(peer, 2, SHORT_FRAME);
		assert_int_equal(a.departures + peer->departures, 0);
	}
}

TOPIC("local", seated_test(every_length_survives_many_laps),
      seated_test(nothing_leaves_before_the_flush_or_after_a_cancel),
      seated_test(full_ring_holds_only_its_own_destination),
      seated_test(busy_peer_starves_no_other),
      seated_test(unreliable_frames_wait_a_while_and_then_drop),
      seated_test(frames_for_nobody_come_back), seated_test(order_is_kept_when_two_connect_at_once),
      seated_test(departure_comes_after_the_last_frame),
      seated_test(sleeper_wakes_for_a_frame_or_a_departure),
      seated_test(multicast_reaches_each_member_and_counts_once),
      seated_test(corrupt_ring_ends_only_its_channel),
      seated_test(link_recovers_from_a_lack_of_descriptors))
