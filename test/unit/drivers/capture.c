/* SPDX-License-Identifier: BSD-3-Clause */
/* The capture, inside an impairment as in the application. */
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include <pcap.h>

#include "fake_link.h"
#include "uroce_capture.h"
#include "uroce_impair.h"

#define FILE_HEADER 24
#define RECORD (16 + FRAME_LENGTH)
#define START(...)                                                                                 \
	uroce_capture_start(capture, &(struct uroce_capture_settings){.path = path, __VA_ARGS__})

static struct uroce_capture *capture;
static struct uroce_impair *impair;
static struct uroce_link *outermost;
static char directory[32];
static char path[64];

static struct contents {
	unsigned int count;
	uint32_t ids[FAKE_FRAMES]; /* of the first frames */
	uint32_t kept;		   /* of the last */
	uint64_t time;
	off_t size;
} file;

static int setup(void **state)
{
	fake_init();
	snprintf(directory, sizeof(directory), "/tmp/uroce-XXXXXX");
	snprintf(path, sizeof(path), "%s/frames.pcap", mkdtemp(directory));
	assert_int_equal(uroce_capture_open(&fake.base, &fake.heap.allocator, &capture), 0);
	assert_int_equal(uroce_impair_open(uroce_capture_link(capture), NULL, NULL, &impair), 0);
	outermost = uroce_impair_link(impair);
	return 0;
}

static int teardown(void **state)
{
	if (!fake.closed)
		fake_close(outermost);
	unlink(path);
	return rmdir(directory);
}

/* The file must hold whole frames, in the order of time. */
static void read_file(void)
{
	char error[PCAP_ERRBUF_SIZE];
	pcap_t *pcap =
		pcap_open_offline_with_tstamp_precision(path, PCAP_TSTAMP_PRECISION_NANO, error);
	struct pcap_pkthdr *header;
	const uint8_t *data;
	struct stat info;
	int result;

	assert_non_null(pcap);
	assert_int_equal(pcap_datalink(pcap), DLT_EN10MB);
	assert_int_equal(stat(path, &info), 0);
	assert_int_equal(info.st_mode & 0777, 0600);
	file = (struct contents){.size = info.st_size};
	for (; (result = pcap_next_ex(pcap, &header, &data)) == 1; file.count++) {
		uint64_t time = header->ts.tv_sec * SECONDS + header->ts.tv_usec;

		assert_true(time >= file.time);
		file.time = time;
		file.kept = header->caplen;
		if (file.count < FAKE_FRAMES)
			file.ids[file.count] = frame_id(data);
	}
	assert_int_equal(result, PCAP_ERROR_BREAK);
	pcap_close(pcap);
}

static struct uroce_capture_status stop_and_read(void)
{
	struct uroce_capture_status status;

	uroce_capture_stop(capture);
	uroce_capture_query(capture, &status);
	read_file();
	assert_int_equal(status.frames, file.count);
	assert_int_equal(status.bytes, file.size);
	return status;
}

static void capture_is_bypassed_while_it_is_off(void **state)
{
	begin_step(outermost, 0);
	assert_ptr_equal(begin_step(outermost, 0), &fake.queues[0].base);
	assert_int_equal(START(), 0);
	assert_ptr_equal(begin_step(outermost, 0), uroce_capture_link(capture)->queues[0]);
	uroce_capture_stop(capture);
	send_frames(outermost, 0, 0, 1, 1);
	assert_ptr_equal(begin_step(outermost, 0), &fake.queues[0].base);
	assert_int_equal(stop_and_read().bytes, FILE_HEADER);
}

static void both_directions_of_all_engines_are_merged_in_time(void **state)
{
	uint8_t arrival[FRAME_LENGTH];
	uint64_t before = time(NULL) * SECONDS;

	assert_int_equal(START(), 0);
	for (uint32_t id = 0; id < 3000; id += 3) {
		struct uroce_link_queue *queue;

		frame_write(arrival, id, 0);
		fake.queues[id % 2].arrival = (struct uroce_frame){arrival, FRAME_LENGTH, 0, NULL};
		queue = begin_step(outermost, id % 2);
		put_frame(queue, QP_A, id + 1);
		put_frame(queue, QP_A, 99999);
		queue->ops->cancel(queue);
		put_frame(queue, NOT_ROCE, id + 2);
		queue->ops->flush(queue);
	}
	assert_int_equal(stop_and_read().missed, 0);
	assert_int_equal(file.count, 3000);
	assert_in_range(file.time, before, (time(NULL) + 2) * SECONDS);
	for (uint32_t id = 0; id < file.count; id++)
		assert_int_equal(file.ids[id], id);
}

static void file_has_what_the_impairment_let_through(void **state)
{
	uroce_impair_set(impair, &(struct uroce_impair_settings){.percent = {10, 5, 5}});
	assert_int_equal(START(.snaplen = 21), 0);
	send_frames(outermost, 0, 0, 2000, 32);
	fake_close(outermost);
	read_file();
	assert_int_equal(file.kept, 21);
	assert_int_equal(file.count, fake.queues[0].sent);
	for (unsigned int i = 0; i < file.count; i++)
		assert_int_equal(file.ids[i], frame_id(fake.queues[0].frames[i]));
}

static void existing_file_is_never_overwritten(void **state)
{
	assert_int_equal(START(), 0);
	send_frames(outermost, 0, 0, 5, 5);
	assert_int_equal(START(), -EBUSY);
	uroce_capture_stop(capture);
	assert_int_equal(START(), -EEXIST);
	assert_int_equal(stop_and_read().frames, 5);
	unlink(path);
	assert_int_equal(symlink("elsewhere", path), 0);
	assert_int_equal(START(), -EEXIST);
}

static void capture_stops_at_its_limit_and_can_start_again(void **state)
{
	for (unsigned int spare = 0; spare < RECORD; spare += RECORD - 1) {
		unlink(path);
		assert_int_equal(START(.max = FILE_HEADER + 10 * RECORD + spare), 0);
		send_frames(outermost, 0, 0, 50, 8);
		assert_int_equal(stop_and_read().state, UROCE_CAPTURE_FULL);
		assert_int_equal(file.count, 10);
	}
	assert_int_equal(fake.queues[0].sent, 100);
}

static void a_failed_write_leaves_whole_frames_and_says_why(void **state)
{
	struct uroce_capture_status status;
	struct rlimit limit;

	assert_int_equal(START(), 0);
	send_frames(outermost, 0, 0, 10, 10);
	do
		uroce_capture_query(capture, &status);
	while (status.frames < 10 && usleep(1000) == 0);
	getrlimit(RLIMIT_FSIZE, &limit);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){FILE_HEADER + 12 * RECORD + 7, limit.rlim_max});
	send_frames(outermost, 0, 10, 100, 100);
	uroce_capture_stop(capture);
	setrlimit(RLIMIT_FSIZE, &limit);
	status = stop_and_read();
	assert_int_equal(status.state, UROCE_CAPTURE_FAILED);
	assert_int_equal(status.error, -EFBIG);
	assert_in_range(status.frames, 10, 12);
	assert_int_equal(status.frames + status.missed, 110);
}

static void missed_frames_are_counted_and_still_sent(void **state)
{
	static uint8_t jumbo[60001];
	struct uroce_capture_status status;

	begin_step(outermost, 0);
	assert_int_equal(START(), 0);
	/* More reservations than the capture tracks, and then several times its ring. */
	send_frames(outermost, 0, 0, 1500, 1500);
	for (unsigned int i = 0; i < 1000; i++) {
		fake.queues[0].arrival = (struct uroce_frame){jumbo, sizeof(jumbo), 0, NULL};
		begin_step(outermost, 0);
	}
	status = stop_and_read();
	assert_int_equal(fake.queues[0].sent, 1500);
	assert_true(status.missed >= 1500 - 1024);
	assert_int_equal(status.frames + status.missed, 2500);
}

static atomic_bool running;
static atomic_uint steps;

static void *run_engine(void *argument)
{
	for (; running; steps++) {
		send_frames(outermost, 0, 0, 4, 4);
		sched_yield();
	}
	return NULL;
}

static void await_whole_step(void)
{
	for (unsigned int from = steps; steps - from < 2;)
		sched_yield();
}

static void no_change_of_settings_is_lost_on_a_running_engine(void **state)
{
	const stats_slot *marked = &fake.queues[0].slab[CNT_IMPAIR_MARKED];
	const struct uroce_impair_settings marking = {.percent[UROCE_IMPAIR_ECN] = 100};
	pthread_t thread;

	running = true;
	pthread_create(&thread, NULL, run_engine, NULL);
	for (unsigned int round = 0; round < 300; round++) {
		bool captures = round % 30 == 0;
		uint64_t before;

		/* The second change comes just as the engine bypasses the wrapper for the first. */
		uroce_impair_set(impair, &(struct uroce_impair_settings){0});
		for (volatile unsigned int spin = 0; spin < round * 3; spin++)
			;
		uroce_impair_set(impair, &marking);
		assert_true(!captures || START() == 0);
		await_whole_step();
		before = stats_get(marked);
		await_whole_step();
		assert_true(stats_get(marked) > before);
		assert_true(!captures || (stop_and_read().frames >= 4 && unlink(path) == 0));
	}
	running = false;
	pthread_join(thread, NULL);
}

static void post_before_the_first_step_finds_the_slab(void **state)
{
	struct uroce_link_queue *queue = outermost->queues[0];

	queue->slab = fake.queues[0].slab;
	assert_non_null(put_frame(queue, QP_A, 1));
	queue->ops->flush(queue);
	assert_ptr_equal(fake.queues[0].base.slab, fake.queues[0].slab);
}

TOPIC("capture", fixture_test(post_before_the_first_step_finds_the_slab),
      fixture_test(capture_is_bypassed_while_it_is_off),
      fixture_test(both_directions_of_all_engines_are_merged_in_time),
      fixture_test(file_has_what_the_impairment_let_through),
      fixture_test(existing_file_is_never_overwritten),
      fixture_test(capture_stops_at_its_limit_and_can_start_again),
      fixture_test(a_failed_write_leaves_whole_frames_and_says_why),
      fixture_test(missed_frames_are_counted_and_still_sent),
      fixture_test(no_change_of_settings_is_lost_on_a_running_engine))
