/* SPDX-License-Identifier: BSD-3-Clause */
/* Frames on the local link. */
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/host.h"
#include "local_procs.h"
#include "wire/roce.h"

#define GROUP 0xef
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

/* A reader that keeps up lets the writer reuse its segments, and a slow one makes it wait. */
static void every_length_survives_many_laps(void **state)
{
	static const unsigned int paces[] = {UROCE_MAX_BURST, 32, 8, UROCE_MAX_BURST};
	uint32_t sent = 0, received = 0, waits = 0;
	uint64_t seed = 1;

	FOR_EACH (pace, paces)
		for (uint32_t end = sent + 4 * LENGTHS; sent < end;) {
			for (uint32_t burst = random_below(&seed, 32); burst != 0; burst--) {
				if (!put(&a, towards(b.proc_slot, true), sent, length_of(sent)))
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
	assert_true(put(&a, towards(b.proc_slot, true), 1, SHORT_FRAME));
	assert_true(put(&a, towards(c.proc_slot, true), 2, SHORT_FRAME));
	a.queue->ops->cancel(a.queue);
	assert_quiet(&b);
	assert_int_equal(flush(&a), 0);
	assert_receives(&b, 1, SHORT_FRAME);
	assert_quiet(&b);
	assert_quiet(&c);
}

static void full_ring_holds_only_its_own_destination(void **state)
{
	uint32_t count = fill(&a, b.proc_slot);
	struct uroce_frame frame;

	assert_true(count >= a.link->capacity);
	send_to(&a, c.proc_slot, 7);
	assert_receives(&c, 7, SHORT_FRAME);
	send_to(&b, a.proc_slot, 8);
	assert_receives(&a, 8, SHORT_FRAME);

	assert_int_equal(b.queue->ops->receive(b.queue, &frame, 1), 1);
	assert_false(put(&a, towards(b.proc_slot, true), count, LONGEST_FRAME));
	b.queue->ops->release(b.queue, &frame, 1);
	assert_true(put(&a, towards(b.proc_slot, true), count, LONGEST_FRAME));
	flush(&a);
	for (uint32_t i = 1; i <= count; i++)
		assert_receives(&b, i, LONGEST_FRAME);
}

static void busy_peer_starves_no_other(void **state)
{
	unsigned int short_ones = 0;
	struct uroce_frame frames[8];

	fill(&a, c.proc_slot);
	send_to(&b, c.proc_slot, 1);
	for (unsigned int burst = 0; burst < 2; burst++) {
		assert_int_equal(c.queue->ops->receive(c.queue, frames, COUNT_OF(frames)), 8);
		FOR_EACH (frame, frames)
			short_ones += frame->length == SHORT_FRAME;
		c.queue->ops->release(c.queue, frames, COUNT_OF(frames));
	}
	assert_int_equal(short_ones, 1);
}

/* As if `a` had waited so long for `b` to take a frame. Returns whether it then gives a frame up.
 */
static bool drops_after(uint64_t wait, struct uroce_qpn_pair ends)
{
	struct channel *channel = &local_of(a.link)->channels[b.proc_slot];

	assert_false(put(&a, ends, GROUP, LONGEST_FRAME));
	channel->wait.since -= wait;
	channel->wait.checked_at = 0;
	return put(&a, ends, GROUP, LONGEST_FRAME);
}

/* As a container would. */
static void hide_process(struct tenant *tenant)
{
	home->table->proc_slots[tenant->proc_slot].process.start_time++;
}

static void unreliable_frames_wait_until_the_reader_is_long_silent(void **state)
{
	struct uroce_qpn_pair ends = towards(b.proc_slot, false);
	uint32_t count = fill(&a, b.proc_slot);

	/* It is this process, which /proc shows as running. */
	assert_false(drops_after(60 * SECONDS, ends));
	hide_process(&b);
	b.link->ops->status(b.link);
	assert_false(drops_after(6 * SECONDS, ends));
	/* Each sign of life earns the whole wait again. */
	b.link->ops->status(b.link);
	assert_false(drops_after(6 * SECONDS, ends));
	assert_receives(&b, 0, LONGEST_FRAME);
	assert_true(put(&a, ends, count, LONGEST_FRAME));
	assert_false(drops_after(6 * SECONDS, ends));
	assert_int_equal(flush(&a), 0);

	assert_true(drops_after(6 * SECONDS, ends));
	for (unsigned int i = 0; i < 2; i++)
		assert_true(put(&a, ends, 0, LONGEST_FRAME));
	a.queue->ops->cancel(a.queue);
	assert_int_equal(flush(&a), 2);
	assert_false(put(&a, towards(b.proc_slot, true), 0, LONGEST_FRAME));
	for (uint32_t i = 1; i <= count; i++)
		assert_receives(&b, i, LONGEST_FRAME);
	assert_quiet(&b);
}

static void unreliable_frames_wait_less_for_a_stopped_reader(void **state)
{
	struct process_id *id = &home->table->proc_slots[b.proc_slot].process;
	pid_t child = fork();

	if (child == 0) {
		*id = process_own_id();
		raise(SIGSTOP);
		_exit(0);
	}
	assert_int_equal(waitpid(child, NULL, WUNTRACED), child);
	fill(&a, b.proc_slot);
	/* In another PID namespace, this pid is that of some other process. */
	hide_process(&b);
	assert_false(drops_after(2 * SECONDS, towards(b.proc_slot, false)));
	id->start_time--;
	assert_true(drops_after(0, towards(b.proc_slot, false)));
	assert_int_equal(flush(&a), 1);
	kill(child, SIGKILL);
	assert_int_equal(waitpid(child, NULL, 0), child);
}

static void frames_for_nobody_come_back(void **state)
{
	const unsigned int proc_slots[] = {0, a.proc_slot, 99, UROCE_MAX_PROC_SLOT + 1,
					   b.proc_slot};

	die(&b);
	FOR_EACH (proc_slot, proc_slots) {
		assert_int_equal(a.peer_exits, 0);
		send_to(&a, *proc_slot, *proc_slot);
		assert_receives(&a, *proc_slot, SHORT_FRAME);
	}
	assert_int_equal(a.peer_exits, 1);
	assert_int_equal(a.departed, b.proc_slot);
}

static void order_is_kept_when_two_connect_at_once(void **state)
{
	send_to(&a, b.proc_slot, 0);
	send_to(&b, a.proc_slot, 0);
	for (uint32_t i = 0; i < 100; i += 2) {
		for (uint32_t next = i + 1; next <= i + 2; next++) {
			send_to(&a, b.proc_slot, next);
			send_to(&b, a.proc_slot, next);
		}
		for (uint32_t next = i; next < i + 2; next++) {
			assert_receives(&a, next, SHORT_FRAME);
			assert_receives(&b, next, SHORT_FRAME);
		}
	}
	assert_int_equal(local_of(a.link)->open_count, 2);
	die(&b);
	a.link->ops->status(a.link);
	assert_receives(&a, 100, SHORT_FRAME);
	assert_int_equal(a.peer_exits, 0);
	assert_quiet(&a);
	assert_int_equal(a.peer_exits, 1);
}

static uint32_t frame_balance(struct tenant *tenant)
{
	struct uroce_frame_balance balance;

	assert_true(tenant->link->audit->frame_balance(tenant->link->audit, &balance));
	return balance.frames;
}

static void peer_exit_comes_after_the_last_frame(void **state)
{
	uint32_t count = fill(&b, a.proc_slot);

	for (uint32_t i = 0; i < 3; i++)
		send_to(&a, b.proc_slot, i);
	assert_receives(&b, 0, SHORT_FRAME);
	die(&b);
	for (uint32_t i = 0; i < count; i++) {
		a.link->ops->status(a.link);
		assert_receives(&a, i, LONGEST_FRAME);
		assert_int_equal(a.peer_exits, 0);
	}
	assert_quiet(&a);
	assert_int_equal(a.peer_exits, 1);
	assert_int_equal(a.departed, b.proc_slot);
	assert_int_equal(frame_balance(&a), 3 - count);
	assert_quiet(&c);
	assert_int_equal(c.peer_exits, 0);
}

static bool wakes(int descriptor)
{
	assert_true(descriptor >= 0);
	return poll(&(struct pollfd){.fd = descriptor, .events = POLLIN}, 1, 0) == 1;
}

static void sleeper_wakes_for_a_frame_or_a_peer_exit(void **state)
{
	struct tenant *const senders[] = {&b, &b, &a};
	int descriptor = -1;

	FOR_EACH (sender, senders) {
		descriptor = a.queue->ops->descriptor(a.queue);
		assert_false(wakes(descriptor));
		send_to(*sender, a.proc_slot, 1);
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

static void count_member(struct tenant *tenant, int change)
{
	static const uint8_t mac[] = {GROUP, GROUP, GROUP, GROUP, GROUP, GROUP};

	tenant->link->multicast->count_member(tenant->link->multicast, mac, change);
}

static uint32_t send_to_the_group(void)
{
	assert_true(
		put(&a, (struct uroce_qpn_pair){.dest_qpn = QPN_MULTICAST}, GROUP, LONGEST_FRAME));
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

	count_member(&a, 1);
	count_member(&b, -1);
	assert_int_equal(send_to_the_group(), 0);
	assert_int_equal(is_counted_by(&a) + is_counted_by(&b) + is_counted_by(&c), 1);

	count_member(&a, -1);
	count_member(&b, -1);
	count_member(&c, -1);
	assert_int_equal(send_to_the_group(), 0);
	assert_int_equal(stats_get(&a.slab[DROP_NOT_OURS]), 1);
	assert_quiet(&c);
}

static void multicast_waits_for_a_member_until_that_is_long_silent(void **state)
{
	const struct uroce_qpn_pair ends = {.dest_qpn = QPN_MULTICAST};
	uint32_t count = fill(&a, b.proc_slot);

	hide_process(&b);
	count_member(&b, 1);
	count_member(&c, 1);
	assert_int_equal(send_to_the_group(), 0);
	assert_false(drops_after(6 * SECONDS, ends));
	assert_true(drops_after(6 * SECONDS, ends));
	assert_int_equal(flush(&a), 0);
	assert_int_equal(stats_get(&a.slab[CNT_MULTICAST_OVERRUNS]), 1);
	count_member(&c, -1);
	assert_int_equal(send_to_the_group(), 1);

	for (uint32_t i = 0; i < count; i++)
		assert_receives(&b, i, LONGEST_FRAME);
	assert_int_equal(is_counted_by(&b) + is_counted_by(&c), 1);
	assert_true(is_counted_by(&c));
	assert_quiet(&b);
	assert_quiet(&c);
}

static void drain(struct tenant *tenant)
{
	struct uroce_frame frame;

	while (tenant->queue->ops->receive(tenant->queue, &frame, 1) != 0)
		tenant->queue->ops->release(tenant->queue, &frame, 1);
}

static void corrupt_stream_loses_only_what_it_holds(void **state)
{
	static const struct {
		record_tag tag;
		bool links_to_itself;
		uint64_t head;
	} damages[] = {{LONGEST_FRAME + 1, false, 0}, {1000, false, 0},	   {0, false, 0},
		       {TAG_LINK, false, 0},	      {TAG_LINK, true, 0}, {0, false, 100},
		       {0, false, UINT64_MAX}};
	struct local *local = local_of(b.link);
	struct stream_writer *writer = &local->channels[a.proc_slot].writer;

	FOR_EACH (damage, damages) {
		uint32_t offset;

		runner_case("row %td", damage - damages);
		send_to(&b, a.proc_slot, 0);
		offset = (writer->position & POSITION_OFFSET) - record_size(SHORT_FRAME);
		*(struct link_record *)tag_at(&local->pool, offset) = (struct link_record){
			damage->tag, damage->links_to_itself ? offset : UINT32_MAX};
		if (damage->head != 0)
			writer->head->position = damage->head;
		assert_quiet(&a);
		send_to(&c, a.proc_slot, 5);
		assert_receives(&a, 5, SHORT_FRAME);

		/* The writer mends its head, and the reader may find old frames on its way there.
		 */
		b.link->ops->status(b.link);
		drain(&a);
		send_to(&b, a.proc_slot, 6);
		assert_receives(&a, 6, SHORT_FRAME);
	}
}

static void new_peer_is_reached_and_woken_with_no_descriptor_left(void **state)
{
	int descriptor = b.queue->ops->descriptor(b.queue);
	struct rlimit limit;

	assert_ok(getrlimit(RLIMIT_NOFILE, &limit));
	assert_ok(setrlimit(RLIMIT_NOFILE, &(struct rlimit){1, limit.rlim_max}));
	for (uint32_t i = 0; i < 3; i++) {
		assert_false(wakes(b.queue->ops->descriptor(b.queue)));
		send_to(&a, b.proc_slot, i);
		assert_true(wakes(descriptor));
		assert_receives(&b, i, SHORT_FRAME);
	}
	die(&a);
	assert_quiet(&b);
	assert_ok(setrlimit(RLIMIT_NOFILE, &limit));
	assert_int_equal(b.peer_exits, 1);
}

static void talk_from_an_empty_root(const char *root)
{
	int descriptor;

	setenv("CMOCKA_TEST_ABORT", "1", true);
	assert_ok(chroot(root));
	assert_ok(chdir("/"));
	descriptor = b.queue->ops->descriptor(b.queue);
	send_to(&a, b.proc_slot, 1);
	assert_true(wakes(descriptor));
	assert_receives(&b, 1, SHORT_FRAME);
	send_to(&c, a.proc_slot, 2);
	assert_receives(&a, 2, SHORT_FRAME);
	_exit(0);
}

static void new_peers_meet_after_chroot(void **state)
{
	char root[PATH_MAX];
	int status;
	pid_t child;

	snprintf(root, sizeof(root), "%s/empty", directory);
	assert_ok(mkdir(root, 0700));
	/* This changes nothing. */
	if (chroot("/") != 0)
		skip_because("this process may not change its root");
	child = fork();
	if (child == 0)
		talk_from_an_empty_root(root);
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_ok(status);
}

/* Each holds what it is sent, as a stopped process does. */
static void many_full_streams_block_no_other(void **state)
{
	static struct tenant stopped[40];

	FOR_EACH (tenant, stopped) {
		arrive(tenant);
		assert_true(fill(&a, tenant->proc_slot) > 0);
	}
	for (uint32_t i = 0; i < 100; i++) {
		assert_true(put(&a, towards(b.proc_slot, true), i, LONGEST_FRAME));
		assert_int_equal(flush(&a), 0);
		assert_receives(&b, i, LONGEST_FRAME);
	}
	FOR_EACH (tenant, stopped)
		leave(tenant);
}

TOPIC("local", seated_test(every_length_survives_many_laps),
      seated_test(nothing_leaves_before_the_flush_or_after_a_cancel),
      seated_test(full_ring_holds_only_its_own_destination),
      seated_test(busy_peer_starves_no_other),
      seated_test(unreliable_frames_wait_until_the_reader_is_long_silent),
      seated_test(unreliable_frames_wait_less_for_a_stopped_reader),
      seated_test(frames_for_nobody_come_back), seated_test(order_is_kept_when_two_connect_at_once),
      seated_test(peer_exit_comes_after_the_last_frame),
      seated_test(sleeper_wakes_for_a_frame_or_a_peer_exit),
      seated_test(multicast_reaches_each_member_and_counts_once),
      seated_test(multicast_waits_for_a_member_until_that_is_long_silent),
      seated_test(corrupt_stream_loses_only_what_it_holds),
      seated_test(new_peer_is_reached_and_woken_with_no_descriptor_left),
      seated_test(new_peers_meet_after_chroot), seated_test(many_full_streams_block_no_other))
