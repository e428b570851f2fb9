/* SPDX-License-Identifier: BSD-3-Clause */
/* Writes and reads that need no CPU of their target, and what the target can still refuse. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>

#include "fixture.h"

#define STREAM_LENGTH (16 * PAGE)
#define RACING_PAGES 30
#define FILLER 0x5a

static const uint32_t lengths[] = {0,	  1,	 8,	63,    4096,   4097,
				   61441, 65535, 65536, 65538, 131073, BUFFER - 3};

static void assert_write_and_read_work(struct endpoint *ep, uint32_t offset, uint32_t length)
{
	uint8_t seed = ep->seed + length;

	fill_pattern(ep->buffer, seed, BUFFER);
	post(ep, IBV_WR_RDMA_WRITE, offset, length);
	assert_succeeds(ep->send_cq);
	memset(ep->buffer, FILLER, BUFFER);
	post(ep, IBV_WR_RDMA_READ, offset, length);
	assert_int_equal(assert_succeeds(ep->send_cq).byte_len, length);
	assert_true(has_pattern(ep->buffer + offset, seed, offset, length));
	assert_int_equal(ep->buffer[offset + length], FILLER);
}

static void writes_and_reads_complete_at_a_stopped_peer(void **state)
{
	struct endpoint *ep = &((struct pair *)*state)->a;
	struct process child = start_passive(ep, IBV_QPT_RC);

	child_stop(child);
	FOR_EACH (length, lengths) {
		runner_case("%u bytes", *length);
		assert_write_and_read_work(ep, 0, *length);
		assert_write_and_read_work(ep, 1 + *length % 2, *length);
	}
	/* Every way to cut the ends of a write into aligned pieces. */
	for (uint32_t offset = 0; offset < 64; offset++) {
		for (uint32_t length = 0; length <= 192; length++) {
			uint8_t *expected = ep->buffer + PAGE;

			memset(ep->buffer, FILLER, 512);
			post(ep, IBV_WR_RDMA_WRITE, 0, 512);
			assert_succeeds(ep->send_cq);
			fill_pattern(ep->buffer + offset, length, length);
			memcpy(expected, ep->buffer, 512);
			post(ep, IBV_WR_RDMA_WRITE, offset, length);
			assert_succeeds(ep->send_cq);
			memset(ep->buffer, 0, 512);
			post(ep, IBV_WR_RDMA_READ, 0, 512);
			assert_succeeds(ep->send_cq);
			assert_memory_equal(ep->buffer, expected, 512);
		}
	}
	/* More than the link holds, and so fast that the first ones leave as frames. */
	for (unsigned int i = 0; i < DEPTH; i++)
		post(ep, i % 4 == 3 ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE, 0, i < 16 ? 8 : BUFFER);
	for (unsigned int i = 0; i < DEPTH; i++)
		assert_succeeds(ep->send_cq);
	child_continue(child);
	assert_write_and_read_work(ep, 0, PAGE);
	child_end(child);
}

static void offer_relaxed_region(struct process parent, void *unused)
{
	struct endpoint ep;

	endpoint_open(&ep, IBV_QPT_RC, PASSIVE_SEED);
	assert_ok(ibv_rereg_mr(ep.mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0,
			       ALL_ACCESS | IBV_ACCESS_RELAXED_ORDERING));
	connect_to_process(parent, &ep);
	await_notify(parent);
}

static void region_with_relaxed_ordering_gets_the_same_bytes(void **state)
{
	struct endpoint *ep = &((struct pair *)*state)->a;
	struct process child = child_start(offer_relaxed_region, NULL);

	endpoint_renew(ep, IBV_QPT_RC);
	connect_to_process(child, ep);
	child_stop(child);
	FOR_EACH (length, lengths)
		assert_write_and_read_work(ep, *length % 3, *length);
	child_end(child);
}

static void stop_and_check_buffer(struct process parent, void *unused)
{
	struct endpoint ep;

	open_and_connect(parent, &ep, IBV_QPT_UC, PASSIVE_SEED);
	await_notify(parent);
	while (!has_pattern(ep.buffer, 1, 0, 8))
		usleep(1000);
	/* The progress thread is asleep by then. */
	usleep(50000);
	raise(SIGSTOP);
	assert_true(has_pattern(ep.buffer, 7, 0, BUFFER));
	await_notify(parent);
}

/* They are far more than the link holds, so as frames they would be dropped. */
static void long_uc_writes_all_reach_a_stopped_peer(void **state)
{
	struct endpoint *ep = &((struct pair *)*state)->a;
	struct process child = child_start(stop_and_check_buffer, NULL);

	endpoint_renew(ep, IBV_QPT_UC);
	connect_to_process(child, ep);
	post(ep, IBV_WR_RDMA_WRITE, 0, 8);
	assert_succeeds(ep->send_cq);
	notify(child);
	child_await_stop(child);
	for (unsigned int round = 0; round < 8; round++) {
		fill_pattern(ep->buffer, round, BUFFER);
		for (uint32_t offset = 0; offset < BUFFER; offset += STREAM_LENGTH)
			post(ep, IBV_WR_RDMA_WRITE, offset, STREAM_LENGTH);
		for (uint32_t offset = 0; offset < BUFFER; offset += STREAM_LENGTH)
			assert_succeeds(ep->send_cq);
	}
	child_end(child);
}

static void completion_time_includes_the_copy(void **state)
{
	struct endpoint *ep = &((struct pair *)*state)->a;
	struct ibv_cq *plain_cq = ep->send_cq;
	struct ibv_cq_ex *cq = ibv_create_cq_ex(
		ep->context, &(struct ibv_cq_init_attr_ex){
				     .cqe = 2, .wc_flags = IBV_WC_EX_WITH_COMPLETION_TIMESTAMP});
	struct ibv_sge sge = sge_of(ep, 0, STREAM_LENGTH);
	struct ibv_send_wr first, second;
	struct process child;
	uint64_t times[2];

	ep->send_cq = ibv_cq_ex_to_cq(cq);
	child = start_passive(ep, IBV_QPT_RC);
	child_stop(child);
	assert_write_and_read_work(ep, 0, PAGE);
	first = second = wr_of(ep, IBV_WR_RDMA_WRITE, &sge);
	first.next = &second;
	assert_ok(post_wr(ep->qp, &first));
	FOR_EACH (time, times) {
		uint64_t deadline = now() + TIMEOUT_NS;

		while (ibv_start_poll(cq, &(struct ibv_poll_cq_attr){0}) != 0)
			assert_true(now() < deadline);
		*time = ibv_wc_read_completion_ts(cq);
		ibv_end_poll(cq);
	}
	assert_true(times[1] > times[0]);
	child_end(child);
	ep->send_cq = plain_cq;
	endpoint_renew(ep, IBV_QPT_RC);
	assert_ok(ibv_destroy_cq(ibv_cq_ex_to_cq(cq)));
}

/* The writes fill the link first, since a recall frees no room in it. */
static void idle_qp_outlives_a_peer_that_it_has_served(void **state)
{
	struct endpoint *ep = &((struct pair *)*state)->a;
	struct process child = start_passive(ep, IBV_QPT_RC);

	child_stop(child);
	for (unsigned int round = 0; round < 32; round++) {
		for (unsigned int i = 0; i < DEPTH; i++)
			post(ep, IBV_WR_RDMA_WRITE, 0, PAGE);
		for (unsigned int i = 0; i < DEPTH; i++)
			assert_succeeds(ep->send_cq);
	}
	child_kill(child);
	usleep(400000);
	assert_empty(ep->send_cq);
	assert_int_equal(state_of(ep->qp), IBV_QPS_RTS);
}

/* The target's QP has taken one packet from its own peer, so its PSN looks like an ACK. */
static void qp_that_names_anothers_peer_completes_nothing(void **state)
{
	struct pair *pair = *state;
	struct endpoint stranger;

	exchange(&pair->a, &pair->b);
	endpoint_open(&stranger, IBV_QPT_RC, 3);
	stranger.timeout = 1;
	endpoint_connect(&stranger, endpoint_info(&pair->b));
	post(&stranger, IBV_WR_SEND, 0, 8);
	post(&stranger, IBV_WR_RDMA_WRITE, 0, 0);
	post(&stranger, IBV_WR_RDMA_READ, 0, 8);
	assert_completes(stranger.send_cq, IBV_WC_RETRY_EXC_ERR);
	endpoint_close(&stranger);
}

static void poll_and_stop(struct process parent, void *unused)
{
	struct endpoint ep;

	open_and_connect(parent, &ep, IBV_QPT_RC, PASSIVE_SEED);
	for (unsigned int i = 0; i < 1000; i++)
		assert_empty(ep.recv_cq);
	raise(SIGSTOP);
	assert_true(has_pattern(ep.buffer, 1, 0, PAGE));
	await_notify(parent);
}

/* The requester sleeps, so its progress thread has to notice that the frames are not read. */
static void requests_complete_at_a_peer_that_stopped_while_polling(void **state)
{
	struct endpoint *ep = &((struct pair *)*state)->a;
	struct process child = child_start(poll_and_stop, NULL);

	endpoint_renew(ep, IBV_QPT_RC);
	connect_to_process(child, ep);
	child_await_stop(child);
	for (unsigned int i = 0; i < DEPTH; i++)
		post(ep, IBV_WR_RDMA_WRITE, i * (PAGE / DEPTH), PAGE / DEPTH);
	for (unsigned int done = 0; done < DEPTH;) {
		struct ibv_wc wc;

		assert_ok(ibv_req_notify_cq(ep->send_cq, false));
		for (; ibv_poll_cq(ep->send_cq, 1, &wc) == 1; done++)
			assert_int_equal(wc.status, IBV_WC_SUCCESS);
		if (done < DEPTH)
			await_cq_event(ep, ep->send_cq);
	}
	child_end(child);
}

static void arm_and_stop(struct process parent, void *polls)
{
	struct endpoint ep;

	open_and_connect(parent, &ep, IBV_QPT_RC, 0);
	post_recv(&ep, 0, PAGE);
	/* The progress thread is asleep by then. */
	usleep(50000);
	assert_ok(ibv_req_notify_cq(ep.recv_cq, false));
	for (unsigned int i = 0; i < *(unsigned int *)polls; i++)
		assert_empty(ep.send_cq);
	assert_int_equal(write(parent.socket, &ep.channel->fd, sizeof(int)), sizeof(int));
	raise(SIGSTOP);
	await_cq_event(&ep, ep.recv_cq);
	assert_succeeds(ep.recv_cq);
	assert_false(is_readable(ep.channel->fd, 0));
	await_notify(parent);
}

static void assert_sender_notifies(struct endpoint *ep, unsigned int polls_after_arming)
{
	bool was_readable = false;

	/* A receiver that is stopped within its periodic work needs no wake-up, and gets none. */
	for (unsigned int try = 0; try < 10 && !was_readable; try++) {
		struct process child = child_start(arm_and_stop, &polls_after_arming);
		char path[64];
		int channel;

		endpoint_renew(ep, IBV_QPT_RC);
		connect_to_process(child, ep);
		assert_int_equal(read(child.socket, &channel, sizeof(int)), sizeof(int));
		child_await_stop(child);
		snprintf(path, sizeof(path), "/proc/%d/fd/%d", child.pid, channel);
		channel = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
		assert_true(channel >= 0);
		assert_false(is_readable(channel, 0));
		post(ep, IBV_WR_SEND, 0, 8);
		was_readable = is_readable(channel, 0);
		close(channel);
		child_continue(child);
		assert_succeeds(ep->send_cq);
		child_end(child);
	}
	assert_true(was_readable);
}

/* So no thread of the receiver has to wake first. */
static void sender_itself_makes_the_channel_readable(void **state)
{
	assert_sender_notifies(&((struct pair *)*state)->a, 0);
	assert_sender_notifies(&((struct pair *)*state)->a, 100);
}

static void write_until_refused(struct process parent, void *unused)
{
	struct endpoint ep;

	endpoint_open(&ep, IBV_QPT_RC, 1);
	ep.timeout = 1;
	for (;;) {
		connect_to_process(parent, &ep);
		do
			post(&ep, IBV_WR_RDMA_WRITE, 0, STREAM_LENGTH);
		while (next_completion(ep.send_cq).status == IBV_WC_SUCCESS);
		endpoint_renew(&ep, IBV_QPT_RC);
	}
}

static bool is_filled(const uint8_t *bytes, uint8_t value, size_t length)
{
	return bytes[0] == value && memcmp(bytes, bytes + 1, length - 1) == 0;
}

enum revocation {
	DEREGISTER,
	REMAP,
	FAIL_QP,
	REVOCATIONS,
};

static void revoke_access(struct endpoint *ep, enum revocation revocation)
{
	if (revocation == DEREGISTER) {
		assert_ok(ibv_dereg_mr(ep->mr));
		ep->mr = NULL;
	} else if (revocation == REMAP) {
		assert_ptr_equal(mmap(ep->buffer, BUFFER, PROT_READ | PROT_WRITE,
				      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0),
				 ep->buffer);
	} else {
		set_state(ep->qp, IBV_QPS_ERR);
	}
}

/* The writer runs, or is stopped at some instruction and continues afterwards. */
static void no_write_lands_after_its_right_has_gone(void **state)
{
	struct endpoint *ep = &((struct pair *)*state)->a;
	struct process child = child_start(write_until_refused, NULL);
	uint64_t seed = 1;

	for (unsigned int round = 0; round < short_or_full(24, 600); round++) {
		uint64_t deadline = now() + TIMEOUT_NS;
		bool stops = round % 4 != 0;

		runner_case("round %u", round);
		endpoint_renew(ep, IBV_QPT_RC);
		connect_to_process(child, ep);
		while (is_filled(ep->buffer, FILLER, STREAM_LENGTH) && now() < deadline)
			usleep(100);
		usleep(random_below(&seed, 300));
		if (stops)
			child_stop(child);
		revoke_access(ep, round % REVOCATIONS);
		memset(ep->buffer, FILLER, STREAM_LENGTH);
		child_continue(child);
		/* The writer offers its next QP once this one has failed. */
		assert_true(is_readable(child.socket, TIMEOUT_MS));
		assert_true(is_filled(ep->buffer, FILLER, STREAM_LENGTH));
		if (ep->mr != NULL)
			assert_ok(ibv_dereg_mr(ep->mr));
		assert_non_null(ep->mr = ibv_reg_mr(ep->pd, ep->buffer, BUFFER, ALL_ACCESS));
	}
	child_kill(child);
}

/* A line's first word is odd while the rest is being changed, and then the same as the rest. */
static void update_lines(struct process parent, void *unused)
{
	struct endpoint ep;

	open_and_connect(parent, &ep, IBV_QPT_RC, 0);
	for (uint64_t version = 2;; version += 2) {
		for (size_t page = 1; page <= RACING_PAGES; page++) {
			volatile uint64_t *line = (uint64_t *)(ep.buffer + page * PAGE);

			line[0] = version - 1;
			for (size_t word = 1; word < 8; word++)
				line[word] = version;
			line[0] = version;
		}
	}
}

/* A read that begins within a line has lines that lie in two system calls. */
static void read_takes_each_line_whole(void **state)
{
	struct endpoint *ep = &((struct pair *)*state)->a;
	struct process child;

	if (!HAS_LINE_LOADS)
		skip_because("this processor has no loads of 64 bytes");
	child = child_start(update_lines, NULL);
	endpoint_renew(ep, IBV_QPT_RC);
	connect_to_process(child, ep);
	for (unsigned int round = 0; round < short_or_full(3000, 100000); round++) {
		post(ep, IBV_WR_RDMA_READ, round % 3 * 16, (RACING_PAGES + 1) * PAGE);
		assert_succeeds(ep->send_cq);
		for (size_t page = 1; page <= RACING_PAGES; page++) {
			const uint64_t *line = (uint64_t *)(ep->buffer + page * PAGE);

			assert_true(line[0] % 2 != 0 || (line[1] == line[0] && line[7] == line[0]));
		}
	}
	child_kill(child);
}

static void replace_program(struct process parent, void *unused)
{
	struct endpoint ep;

	open_and_connect(parent, &ep, IBV_QPT_RC, PASSIVE_SEED);
	await_notify(parent);
	execlp("sleep", "sleep", "60", NULL);
}

static void peer_that_has_called_exec_is_gone(void **state)
{
	struct endpoint *ep = &((struct pair *)*state)->a;
	struct process child = child_start(replace_program, NULL);

	endpoint_renew(ep, IBV_QPT_RC);
	connect_to_process(child, ep);
	assert_write_and_read_work(ep, 0, PAGE);
	notify(child);
	assert_int_equal(read(child.socket, &(char){0}, 1), 0);
	post(ep, IBV_WR_RDMA_WRITE, 0, 8);
	assert_completes(ep->send_cq, IBV_WC_RETRY_EXC_ERR);
	child_kill(child);
}

static void write_after_access_is_forbidden(struct process parent, void *forbids_late)
{
	struct endpoint ep;

	if (!*(bool *)forbids_late)
		forbid_direct_access();
	open_and_connect(parent, &ep, IBV_QPT_RC, 1);
	assert_write_and_read_work(&ep, 0, PAGE);
	forbid_direct_access();
	FOR_EACH (length, lengths)
		assert_write_and_read_work(&ep, 1, *length);
}

static void frames_do_the_work_where_the_kernel_forbids_access(void **state)
{
	struct endpoint *ep = &((struct pair *)*state)->a;

	for (int round = 0; round < 2; round++) {
		struct process child = child_start(write_after_access_is_forbidden, &(bool){round});

		endpoint_renew(ep, IBV_QPT_RC);
		connect_to_process(child, ep);
		assert_ok(child_wait(child));
	}
}

static void play_ping_pong(struct endpoint *ep, bool begins)
{
	volatile uint64_t *words = (uint64_t *)ep->buffer;

	for (uint64_t turn = 1; turn <= 2000; turn++) {
		struct ibv_sge sge = sge_of(ep, 0, sizeof(turn));
		struct ibv_send_wr wr = wr_of(ep, IBV_WR_RDMA_WRITE, &sge);

		sge.addr = (uintptr_t)&turn;
		wr.send_flags = IBV_SEND_INLINE | (turn % 16 == 0 ? IBV_SEND_SIGNALED : 0);
		while (!begins && *words != turn)
			;
		assert_ok(post_wr(ep->qp, &wr));
		while (begins && *words != turn)
			;
		if (turn % 16 == 0)
			assert_succeeds(ep->send_cq);
	}
}

static void answer_writes(struct process parent, void *unused)
{
	struct endpoint ep;

	open_and_connect(parent, &ep, IBV_QPT_RC, 0);
	play_ping_pong(&ep, false);
	await_notify(parent);
}

static void programs_that_spin_on_memory_get_each_write(void **state)
{
	struct endpoint *ep = &((struct pair *)*state)->a;
	struct process child = child_start(answer_writes, NULL);

	memset(ep->buffer, 0, PAGE);
	endpoint_renew(ep, IBV_QPT_RC);
	connect_to_process(child, ep);
	play_ping_pong(ep, true);
	child_end(child);
}

TOPIC("direct", pair_test(writes_and_reads_complete_at_a_stopped_peer),
      pair_test(long_uc_writes_all_reach_a_stopped_peer),
      pair_test(completion_time_includes_the_copy),
      pair_test(region_with_relaxed_ordering_gets_the_same_bytes),
      pair_test(idle_qp_outlives_a_peer_that_it_has_served),
      pair_test(qp_that_names_anothers_peer_completes_nothing),
      pair_test(requests_complete_at_a_peer_that_stopped_while_polling),
      pair_test(sender_itself_makes_the_channel_readable),
      pair_test(no_write_lands_after_its_right_has_gone), pair_test(read_takes_each_line_whole),
      pair_test(peer_that_has_called_exec_is_gone),
      pair_test(frames_do_the_work_where_the_kernel_forbids_access),
      pair_test(programs_that_spin_on_memory_get_each_write))
