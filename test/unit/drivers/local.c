/* SPDX-License-Identifier: BSD-3-Clause */
/* Frames on the local link, beyond what contract.c checks of every link. */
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
#define MIN_FRAME_LENGTH 14
#define LENGTHS (MAX_FRAME_LENGTH - MIN_FRAME_LENGTH + 1)

static uint32_t length_of(uint32_t number)
{
	return MIN_FRAME_LENGTH + number * 11 % LENGTHS;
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
				if (!put_numbered(&a, qpns_to(b.slot, true), sent, length_of(sent)))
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
	assert_true(put_numbered(&a, qpns_to(b.slot, true), 1, SHORT_FRAME));
	assert_true(put_numbered(&a, qpns_to(c.slot, true), 2, SHORT_FRAME));
	a.queue->ops->cancel(a.queue);
	assert_quiet(&b);
	assert_int_equal(flush(&a), 0);
	assert_receives(&b, 1, SHORT_FRAME);
	assert_quiet(&b);
	assert_quiet(&c);
}

static void full_stream_blocks_only_its_own_destination(void **state)
{
	uint32_t count = fill_stream(&a, b.slot);
	struct uroce_frame frame;

	assert_true(count >= a.link->capacity);
	send_to(&a, c.slot, 7);
	assert_receives(&c, 7, SHORT_FRAME);
	send_to(&b, a.slot, 8);
	assert_receives(&a, 8, SHORT_FRAME);

	assert_int_equal(b.queue->ops->receive(b.queue, &frame, 1), 1);
	assert_false(put_numbered(&a, qpns_to(b.slot, true), count, MAX_FRAME_LENGTH));
	b.queue->ops->release(b.queue, &frame, 1);
	assert_true(put_numbered(&a, qpns_to(b.slot, true), count, MAX_FRAME_LENGTH));
	flush(&a);
	for (uint32_t i = 1; i <= count; i++)
		assert_receives(&b, i, MAX_FRAME_LENGTH);
}

static void busy_peer_starves_no_other(void **state)
{
	unsigned int short_frames = 0;
	struct uroce_frame frames[8];

	fill_stream(&a, c.slot);
	send_to(&b, c.slot, 1);
	for (unsigned int burst = 0; burst < 2; burst++) {
		assert_int_equal(c.queue->ops->receive(c.queue, frames, COUNT_OF(frames)), 8);
		FOR_EACH (frame, frames)
			short_frames += frame->length == SHORT_FRAME;
		c.queue->ops->release(c.queue, frames, COUNT_OF(frames));
	}
	assert_int_equal(short_frames, 1);
}

/*
 * Acts as if `a` had waited `wait` longer for `b` to read. Returns whether `a` then drops a frame.
 */
static bool drops_after(uint64_t wait, struct uroce_qpn_pair qpns)
{
	struct channel *channel = &local_of(a.link)->channels[b.slot];

	assert_false(put_numbered(&a, qpns, GROUP, MAX_FRAME_LENGTH));
	channel->stall.since -= wait;
	channel->stall.checked_at = 0;
	return put_numbered(&a, qpns, GROUP, MAX_FRAME_LENGTH);
}

/* Hides the process from /proc, as another PID namespace would. */
static void hide_process(struct proc *proc)
{
	rundir->table->slots[proc->slot].process.start_time++;
}

static void unreliable_frames_wait_until_the_reader_is_long_silent(void **state)
{
	struct uroce_qpn_pair qpns = qpns_to(b.slot, false);
	uint32_t count = fill_stream(&a, b.slot);

	/* The reader is this process, which /proc shows as running. */
	assert_false(drops_after(60 * SECONDS, qpns));
	hide_process(&b);
	b.link->ops->status(b.link);
	assert_false(drops_after(6 * SECONDS, qpns));
	/* Each sign of life restarts the wait. */
	b.link->ops->status(b.link);
	assert_false(drops_after(6 * SECONDS, qpns));
	assert_receives(&b, 0, MAX_FRAME_LENGTH);
	assert_true(put_numbered(&a, qpns, count, MAX_FRAME_LENGTH));
	assert_false(drops_after(6 * SECONDS, qpns));
	assert_int_equal(flush(&a), 0);

	assert_true(drops_after(6 * SECONDS, qpns));
	for (unsigned int i = 0; i < 2; i++)
		assert_true(put_numbered(&a, qpns, 0, MAX_FRAME_LENGTH));
	a.queue->ops->cancel(a.queue);
	assert_int_equal(flush(&a), 2);
	assert_false(put_numbered(&a, qpns_to(b.slot, true), 0, MAX_FRAME_LENGTH));
	for (uint32_t i = 1; i <= count; i++)
		assert_receives(&b, i, MAX_FRAME_LENGTH);
	assert_quiet(&b);
}

/* Makes the table name a stopped child as the process in `proc`'s slot. */
static pid_t stop_a_child_as(struct proc *proc)
{
	pid_t child = fork();

	if (child == 0) {
		rundir->table->slots[proc->slot].process = process_own_id();
		raise(SIGSTOP);
		_exit(0);
	}
	assert_int_equal(waitpid(child, NULL, WUNTRACED), child);
	return child;
}

static void kill_child(pid_t child)
{
	kill(child, SIGKILL);
	assert_int_equal(waitpid(child, NULL, 0), child);
}

static void unreliable_frames_wait_less_for_a_stopped_reader(void **state)
{
	pid_t reader = stop_a_child_as(&b);

	fill_stream(&a, b.slot);
	/* In another PID namespace, this pid is that of some other process. */
	hide_process(&b);
	assert_false(drops_after(2 * SECONDS, qpns_to(b.slot, false)));
	rundir->table->slots[b.slot].process.start_time--;
	assert_true(drops_after(0, qpns_to(b.slot, false)));
	assert_int_equal(flush(&a), 1);
	kill_child(reader);
}

static void frames_for_an_empty_slot_come_back(void **state)
{
	const unsigned int slots[] = {0, a.slot, 99, UROCE_MAX_PROC_SLOT + 1, b.slot};

	proc_kill(&b);
	FOR_EACH (slot, slots) {
		assert_int_equal(a.peer_exits, 0);
		send_to(&a, *slot, *slot);
		assert_receives(&a, *slot, SHORT_FRAME);
	}
	assert_int_equal(a.peer_exits, 1);
	assert_int_equal(a.exited_slot, b.slot);
}

static void order_is_kept_when_two_connect_at_once(void **state)
{
	send_to(&a, b.slot, 0);
	send_to(&b, a.slot, 0);
	for (uint32_t i = 0; i < 100; i += 2) {
		for (uint32_t next = i + 1; next <= i + 2; next++) {
			send_to(&a, b.slot, next);
			send_to(&b, a.slot, next);
		}
		for (uint32_t next = i; next < i + 2; next++) {
			assert_receives(&a, next, SHORT_FRAME);
			assert_receives(&b, next, SHORT_FRAME);
		}
	}
	assert_int_equal(local_of(a.link)->open_count, 2);
	proc_kill(&b);
	a.link->ops->status(a.link);
	assert_receives(&a, 100, SHORT_FRAME);
	assert_int_equal(a.peer_exits, 0);
	assert_quiet(&a);
	assert_int_equal(a.peer_exits, 1);
}

static uint32_t frame_balance(struct proc *proc)
{
	struct uroce_frame_balance balance;

	assert_true(proc->link->audit->frame_balance(proc->link->audit, &balance));
	return balance.frames;
}

static void peer_exit_comes_after_the_last_frame(void **state)
{
	uint32_t count = fill_stream(&b, a.slot);

	for (uint32_t i = 0; i < 3; i++)
		send_to(&a, b.slot, i);
	assert_receives(&b, 0, SHORT_FRAME);
	proc_kill(&b);
	for (uint32_t i = 0; i < count; i++) {
		a.link->ops->status(a.link);
		assert_receives(&a, i, MAX_FRAME_LENGTH);
		assert_int_equal(a.peer_exits, 0);
	}
	assert_quiet(&a);
	assert_int_equal(a.peer_exits, 1);
	assert_int_equal(a.exited_slot, b.slot);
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
	struct proc *const senders[] = {&b, &b, &a};
	int descriptor = -1;

	FOR_EACH (sender, senders) {
		descriptor = a.queue->ops->descriptor(a.queue);
		assert_false(wakes(descriptor));
		send_to(*sender, a.slot, 1);
		assert_true(wakes(descriptor));
		assert_int_equal(a.queue->ops->descriptor(a.queue), UROCE_LINK_HAS_FRAMES);
		assert_receives(&a, 1, SHORT_FRAME);
	}
	proc_kill(&b);
	assert_true(wakes(descriptor));
	assert_int_equal(a.queue->ops->descriptor(a.queue), UROCE_LINK_HAS_FRAMES);
	assert_quiet(&a);
	assert_false(wakes(a.queue->ops->descriptor(a.queue)));
}

static void count_member(struct proc *proc, int change)
{
	static const uint8_t mac[] = {GROUP, GROUP, GROUP, GROUP, GROUP, GROUP};

	proc->link->multicast->count_member(proc->link->multicast, mac, change);
}

static uint32_t send_to_the_group(void)
{
	assert_true(put_numbered(&a, (struct uroce_qpn_pair){.dest_qpn = QPN_MULTICAST}, GROUP,
				 MAX_FRAME_LENGTH));
	return flush(&a);
}

static bool is_counted_by(struct proc *proc)
{
	struct uroce_frame frame;

	assert_int_equal(proc->queue->ops->receive(proc->queue, &frame, 1), 1);
	assert_frame(&frame, GROUP, MAX_FRAME_LENGTH);
	proc->queue->ops->release(proc->queue, &frame, 1);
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
	const struct uroce_qpn_pair qpns = {.dest_qpn = QPN_MULTICAST};
	uint32_t count = fill_stream(&a, b.slot);

	hide_process(&b);
	count_member(&b, 1);
	count_member(&c, 1);
	assert_int_equal(send_to_the_group(), 0);
	assert_false(drops_after(6 * SECONDS, qpns));
	assert_true(drops_after(6 * SECONDS, qpns));
	assert_int_equal(flush(&a), 0);
	assert_int_equal(stats_get(&a.slab[CNT_MULTICAST_OVERRUNS]), 1);
	count_member(&c, -1);
	assert_int_equal(send_to_the_group(), 1);

	for (uint32_t i = 0; i < count; i++)
		assert_receives(&b, i, MAX_FRAME_LENGTH);
	assert_int_equal(is_counted_by(&b) + is_counted_by(&c), 1);
	assert_true(is_counted_by(&c));
	assert_quiet(&b);
	assert_quiet(&c);
}

static void drain(struct proc *proc)
{
	struct uroce_frame frame;

	while (proc->queue->ops->receive(proc->queue, &frame, 1) != 0)
		proc->queue->ops->release(proc->queue, &frame, 1);
}

static void corrupt_stream_loses_only_what_it_holds(void **state)
{
	static const struct {
		record_tag tag;
		bool jumps_to_itself;
		uint64_t head;
	} damages[] = {{MAX_FRAME_LENGTH + 1, false, 0},
		       {1000, false, 0},
		       {0, false, 0},
		       {TAG_JUMP, false, 0},
		       {TAG_JUMP, true, 0},
		       {0, false, 100},
		       {0, false, UINT64_MAX}};
	struct local *local = local_of(b.link);
	struct stream_writer *writer = &local->channels[a.slot].writer;

	FOR_EACH (damage, damages) {
		uint32_t offset;

		runner_case("row %td", damage - damages);
		/* A wrong head leads to the chain's first record, so let that be the damaged one.
		 */
		channels_reclaim(local);
		send_to(&b, a.slot, 0);
		offset = (writer->position & POSITION_OFFSET) - record_size(SHORT_FRAME);
		*(struct jump_record *)tag_at(&local->pool, offset) = (struct jump_record){
			damage->tag, damage->jumps_to_itself ? offset : UINT32_MAX};
		if (damage->head != 0)
			writer->head->position = damage->head;
		assert_quiet(&a);
		send_to(&c, a.slot, 5);
		assert_receives(&a, 5, SHORT_FRAME);

		/* The writer repairs its head, and the reader may find old frames on the way. */
		b.link->ops->status(b.link);
		drain(&a);
		send_to(&b, a.slot, 6);
		assert_receives(&a, 6, SHORT_FRAME);
	}
}

struct recaller {
	uint32_t next;	    /* the number of the frame that it must be shown next */
	uint32_t withdraws; /* a bit for each frame */
};

static enum uroce_recall withdraw_some(void *context, const struct uroce_frame *frame)
{
	struct recaller *recaller = context;
	uint32_t number = recaller->next++;

	assert_frame(frame, number, MAX_FRAME_LENGTH);
	assert_int_equal(b.queue->ops->receive(b.queue, &(struct uroce_frame){0}, 1), 0);
	return recaller->withdraws >> number & 1 ? UROCE_RECALL_WITHDRAW : UROCE_RECALL_KEEP;
}

static void recall_withdraws_any_choice_of_unread_frames(void **state)
{
	struct uroce_link_lossless *lossless = a.link->lossless;
	const uint32_t count = 8;

	for (uint32_t withdraws = 0; withdraws < 1U << count; withdraws += 2) {
		struct recaller recaller = {.next = 1, .withdraws = withdraws};
		struct uroce_frame_counts counts;

		runner_case("choice %#x", withdraws);
		for (uint32_t i = 0; i < count; i++)
			assert_true(put_numbered(&a, qpns_to(b.slot, true), i, MAX_FRAME_LENGTH));
		assert_int_equal(flush(&a), 0);
		/* So the reader has seen the head from before the recall. */
		assert_receives(&b, 0, MAX_FRAME_LENGTH);
		lossless->recall(lossless, b.slot, withdraw_some, &recaller);
		assert_int_equal(recaller.next, count);
		for (uint32_t i = 1; i < count; i++)
			if (!(withdraws >> i & 1))
				assert_receives(&b, i, MAX_FRAME_LENGTH);
		assert_quiet(&b);
		counts = lossless->counts(lossless, b.slot);
		assert_int_equal(counts.taken, counts.sent);
		assert_int_equal(lossless->next_unread(lossless, 1), 0);
	}
}

static void recall_leaves_a_reader_with_frames_on_loan_alone(void **state)
{
	struct uroce_link_lossless *lossless = a.link->lossless;
	struct recaller recaller = {.withdraws = UINT32_MAX};
	struct uroce_frame frame;

	send_to(&a, b.slot, 0);
	send_to(&a, b.slot, 1);
	assert_int_equal(b.queue->ops->receive(b.queue, &frame, 1), 1);
	lossless->recall(lossless, b.slot, withdraw_some, &recaller);
	assert_int_equal(recaller.next, 0);
	assert_int_equal(lossless->next_unread(lossless, 1), b.slot);
	b.queue->ops->release(b.queue, &frame, 1);
	assert_receives(&b, 1, SHORT_FRAME);
}

static void new_peer_is_reached_and_woken_with_no_descriptor_left(void **state)
{
	int descriptor = b.queue->ops->descriptor(b.queue);
	struct rlimit limit;

	assert_ok(getrlimit(RLIMIT_NOFILE, &limit));
	assert_ok(setrlimit(RLIMIT_NOFILE, &(struct rlimit){1, limit.rlim_max}));
	for (uint32_t i = 0; i < 3; i++) {
		assert_false(wakes(b.queue->ops->descriptor(b.queue)));
		send_to(&a, b.slot, i);
		assert_true(wakes(descriptor));
		assert_receives(&b, i, SHORT_FRAME);
	}
	proc_kill(&a);
	assert_quiet(&b);
	assert_ok(setrlimit(RLIMIT_NOFILE, &limit));
	assert_int_equal(b.peer_exits, 1);
}

/* Runs `test` in a child whose root is an empty directory. */
static void run_after_chroot(void (*test)(void))
{
	char root[PATH_MAX];
	int status;
	pid_t child;

	snprintf(root, sizeof(root), "%s/empty", directory);
	assert_ok(mkdir(root, 0700));
	/* This only tests the privilege, and changes nothing. */
	if (chroot("/") != 0)
		skip_because("this process may not change its root");
	child = fork();
	if (child == 0) {
		setenv("CMOCKA_TEST_ABORT", "1", true);
		assert_ok(chroot(root));
		assert_ok(chdir("/"));
		test();
		_exit(0);
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_ok(status);
}

static void meet_new_peers(void)
{
	int descriptor = b.queue->ops->descriptor(b.queue);

	send_to(&a, b.slot, 1);
	assert_true(wakes(descriptor));
	assert_receives(&b, 1, SHORT_FRAME);
	send_to(&c, a.slot, 2);
	assert_receives(&a, 2, SHORT_FRAME);
}

static void new_peers_meet_after_chroot(void **state)
{
	run_after_chroot(meet_new_peers);
}

static void give_up_on_a_stopped_reader(void)
{
	pid_t reader = stop_a_child_as(&b);
	bool drops;

	fill_stream(&a, b.slot);
	drops = drops_after(2 * SECONDS, qpns_to(b.slot, false));
	kill_child(reader);
	assert_true(drops);
}

static void stopped_reader_is_recognised_after_chroot(void **state)
{
	run_after_chroot(give_up_on_a_stopped_reader);
}

/* None of the peers reads, as if it were stopped. */
static void many_full_streams_block_no_other(void **state)
{
	static struct proc stopped[40];

	FOR_EACH (proc, stopped) {
		proc_start(proc);
		assert_true(fill_stream(&a, proc->slot) > 0);
	}
	for (uint32_t i = 0; i < 100; i++) {
		assert_true(put_numbered(&a, qpns_to(b.slot, true), i, MAX_FRAME_LENGTH));
		assert_int_equal(flush(&a), 0);
		assert_receives(&b, i, MAX_FRAME_LENGTH);
	}
	FOR_EACH (proc, stopped)
		proc_exit(proc);
}

TOPIC("local", procs_test(every_length_survives_many_laps),
      procs_test(nothing_leaves_before_the_flush_or_after_a_cancel),
      procs_test(full_stream_blocks_only_its_own_destination),
      procs_test(busy_peer_starves_no_other),
      procs_test(unreliable_frames_wait_until_the_reader_is_long_silent),
      procs_test(unreliable_frames_wait_less_for_a_stopped_reader),
      procs_test(frames_for_an_empty_slot_come_back),
      procs_test(order_is_kept_when_two_connect_at_once),
      procs_test(peer_exit_comes_after_the_last_frame),
      procs_test(sleeper_wakes_for_a_frame_or_a_peer_exit),
      procs_test(multicast_reaches_each_member_and_counts_once),
      procs_test(multicast_waits_for_a_member_until_that_is_long_silent),
      procs_test(corrupt_stream_loses_only_what_it_holds),
      procs_test(new_peer_is_reached_and_woken_with_no_descriptor_left),
      procs_test(recall_withdraws_any_choice_of_unread_frames),
      procs_test(recall_leaves_a_reader_with_frames_on_loan_alone),
      procs_test(new_peers_meet_after_chroot),
      procs_test(stopped_reader_is_recognised_after_chroot),
      procs_test(many_full_streams_block_no_other))
