/* SPDX-License-Identifier: BSD-3-Clause */
/* A stream of the local link between two processes: its frames, its recall and its wake-ups. */
#include <stdlib.h>

#include "checker.h"
#include "kernel.h"
#include "local.h"

enum {
	SENDER = 1,
	RECEIVER = 2
};

/* A segment of one unit holds one such frame, so that each further frame needs a jump. */
#define FRAME_LENGTH 150
#define MAX_FRAMES 4

static struct local *sender, *receiver;
static uint32_t sent;
/* What the frames write to, as whichever process executes them. */
static uint32_t executed;
static bool receiver_sleeps;

void doorbell_ring(struct local *local, unsigned int slot)
{
	kernel_wake();
}

void doorbell_watch(struct local *local, struct channel *channel)
{
}

bool uplink_watch(struct local *local, bool is_watched)
{
	return false;
}

bool rundir_slot_is_running(const struct uroce_local_rundir *rundir, unsigned int slot)
{
	return true;
}

static struct local *start_process(struct uroce_local_rundir *rundir, struct pool_file *file,
				   unsigned int slot)
{
	struct local *local = calloc(1, sizeof(*local));

	expect(local != NULL);
	local->rundir = rundir;
	local->procs.proc_slot = slot;
	local->own_entry = &rundir->table->slots[slot];
	local->own_receives = &rundir->table->receives[slot].count;
	local->pool.file = file;
	local->pool.slot = slot;
	local->pool.accessible = POOL_BYTES;
	local->pool.blocks[local->pool.count++] = slot;
	file->owners[slot] = slot;
	channels_init(local);
	lossless_init(local);
	/* The stream to itself would only add steps. */
	local->open_count = 0;
	return local;
}

static void connect_processes(void)
{
	static struct proc_table table;
	static struct uroce_local_rundir rundir = {.table = &table};
	struct pool_file *file = aligned_alloc(_Alignof(struct pool_file), sizeof(*file));

	expect(file != NULL);
	memset(file, 0, offsetof(struct pool_file, blocks));
	checker_treat_as_data(file->blocks, sizeof(file->blocks));
	sender = start_process(&rundir, file, SENDER);
	receiver = start_process(&rundir, file, RECEIVER);
	channel_connect(sender, RECEIVER);
	channels_accept(receiver);
}

/* Frames are numbered from 1 on. */
static void add_frame(void)
{
	const struct uroce_qpn_pair qpns = {.dest_qpn = RECEIVER << QPN_INDEX_BITS,
					    .reliable = true};
	uint8_t *frame = local_queue_ops.reserve(&sender->queue, qpns, FRAME_LENGTH);

	expect(frame != NULL);
	sent++;
	memcpy(frame + FRAME_LENGTH - sizeof(sent), &sent, sizeof(sent));
}

static void send_frame(void)
{
	add_frame();
	local_queue_ops.flush(&sender->queue);
}

static void execute(const struct uroce_frame *frame)
{
	uint32_t number;

	expect(frame->length == FRAME_LENGTH);
	memcpy(&number, frame->data + FRAME_LENGTH - sizeof(number), sizeof(number));
	expect(number == ++executed);
}

static void receive_burst(void)
{
	struct uroce_frame frames[MAX_FRAMES];
	unsigned int count = local_queue_ops.receive(&receiver->queue, frames, MAX_FRAMES);

	for (unsigned int i = 0; i < count; i++)
		execute(&frames[i]);
	local_queue_ops.release(&receiver->queue, frames, count);
}

static void receive_two_bursts(void)
{
	receive_burst();
	receive_burst();
}

static void expect_each_frame_once(void)
{
	receive_burst();
	expect(executed == sent);
}

/* Depending on the receiver, a frame starts a new chain, or follows a jump, or reuses a segment. */
static void send_and_reclaim(void)
{
	for (unsigned int i = 0; i < 3; i++) {
		send_frame();
		channels_reclaim(sender);
	}
}

SCENARIO(stream, connect_processes, {send_and_reclaim, receive_two_bursts}, expect_each_frame_once);

static void send_two_frames(void)
{
	connect_processes();
	send_frame();
	send_frame();
}

static enum uroce_recall execute_one(void *is_over, const struct uroce_frame *frame)
{
	if (*(bool *)is_over)
		return UROCE_RECALL_END;
	*(bool *)is_over = true;
	execute(frame);
	return UROCE_RECALL_WITHDRAW;
}

static void recall_one(void)
{
	sender->lossless.recall(&sender->lossless, RECEIVER, execute_one, &(bool){false});
}

static void recall_and_send(void)
{
	recall_one();
	send_frame();
	recall_one();
}

SCENARIO(recall, send_two_frames, {recall_and_send, receive_two_bursts}, expect_each_frame_once);

static void sleep_on_doorbell(void)
{
	receiver_sleeps = !uroce_local_set_asleep(&receiver->link);
}

static void sleep_on_futex(void)
{
	receiver_sleeps = uroce_local_prepare_wait(&receiver->link) != 0;
}

static void expect_no_lost_wakeup(void)
{
	expect(!receiver_sleeps || atomic_load_explicit(&kernel_has_woken, memory_order_relaxed));
}

/* A receiver that finds a recall under way goes to sleep, though a frame is left for it. */
SCENARIO(doorbell_after_recall, send_two_frames, {recall_one, sleep_on_doorbell},
	 expect_no_lost_wakeup);
SCENARIO(futex_after_recall, send_two_frames, {recall_one, sleep_on_futex}, expect_no_lost_wakeup);

static void poll_with_armed_cq(void)
{
	connect_processes();
	uroce_local_set_polling(&receiver->link, true);
}

/* No timeout ends the sleep of a program that waits for a CQ's event. */
SCENARIO(doorbell, poll_with_armed_cq, {send_frame, sleep_on_doorbell}, expect_no_lost_wakeup);

static void forward_frame(void)
{
	add_frame();
	queue_publish_forwarded(sender);
}

SCENARIO(doorbell_from_uplink, connect_processes, {forward_frame, sleep_on_doorbell},
	 expect_no_lost_wakeup);
