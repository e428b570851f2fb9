/* SPDX-License-Identifier: BSD-3-Clause */
/* Another process that is passive, stopped, killed or in a hurry to leave. */
#include <signal.h>

#include "fixture.h"

/* More than the link holds. */
#define FLOOD 16
#define SHORT_TIMEOUT 10

static void dismiss(struct other child)
{
	kill(child.pid, SIGCONT);
	tell(child);
	assert_ok(child_wait(child));
}

static void write_and_read_back(struct end *end)
{
	fill_pattern(end->buffer, end->seed, BUFFER);
	post(end, IBV_WR_RDMA_WRITE, 0, BUFFER / 2);
	assert_succeeds(end->send_cq);
	memset(end->buffer, 0, BUFFER);
	post(end, IBV_WR_RDMA_READ, 0, BUFFER);
	assert_succeeds(end->send_cq);
	assert_true(has_pattern(end->buffer, end->seed, 0, BUFFER / 2));
	assert_true(has_pattern(end->buffer + BUFFER / 2, PASSIVE_SEED, BUFFER / 2, BUFFER / 2));
}

static void program_that_makes_no_calls_still_serves(void **state)
{
	struct end *end = &((struct pair *)*state)->a;
	struct other child = start_passive(end, IBV_QPT_RC);

	write_and_read_back(end);
	/* Now it sleeps deeply, and so does this one after posting. */
	usleep(50000);
	assert_ok(ibv_req_notify_cq(end->send_cq, false));
	post(end, IBV_WR_RDMA_READ, 0, BUFFER);
	assert_true(is_readable(end->channel->fd, PATIENCE_MS));
	assert_succeeds(end->send_cq);
	dismiss(child);
}

static void flood(struct end *end, enum ibv_wr_opcode opcode)
{
	for (unsigned int i = 0; i < FLOOD; i++)
		post(end, opcode, 0, BUFFER / 2);
}

static void assert_others_go_on(struct end *end)
{
	struct other child = start_passive(end, IBV_QPT_RC);

	write_and_read_back(end);
	dismiss(child);
}

static void stopped_peer_blocks_no_other_and_goes_on(void **state)
{
	struct pair *pair = *state;
	struct other child = start_passive(&pair->a, IBV_QPT_RC);

	child_stop(child);
	flood(&pair->a, IBV_WR_RDMA_WRITE);
	assert_others_go_on(&pair->b);
	assert_empty(pair->a.send_cq);
	kill(child.pid, SIGCONT);
	for (unsigned int i = 0; i < FLOOD; i++)
		assert_succeeds(pair->a.send_cq);
	write_and_read_back(&pair->a);
	dismiss(child);
}

static void read_and_stop(struct other parent, void *unused)
{
	struct end end;

	meet(parent, &end, IBV_QPT_RC, 0);
	hear(parent);
	flood(&end, IBV_WR_RDMA_READ);
	tell(parent);
	raise(SIGSTOP);
	for (unsigned int i = 0; i < FLOOD; i++)
		assert_succeeds(end.send_cq);
	assert_true(has_pattern(end.buffer, 1, 0, BUFFER / 2));
	hear(parent);
}

static void responses_to_a_stopped_peer_block_no_other(void **state)
{
	struct pair *pair = *state;
	struct other child = child_start(read_and_stop, NULL);

	end_renew(&pair->a, IBV_QPT_RC);
	join(child, &pair->a);
	tell(child);
	hear(child);
	child_await_stop(child);
	assert_others_go_on(&pair->b);
	dismiss(child);
}

/* The link is full when the second QP begins, so that one never has a packet on its way. */
static void requests_to_a_stopped_peer_time_out(void **state)
{
	struct pair *pair = *state;
	struct other child = start_passive(&pair->a, IBV_QPT_UC);

	child_stop(child);
	flood(&pair->a, IBV_WR_RDMA_WRITE);
	for (unsigned int round = 0; round < 2; round++) {
		pair->b.timeout = SHORT_TIMEOUT;
		end_renew(&pair->b, IBV_QPT_RC);
		end_connect(&pair->b, pair->a.peer);
		flood(&pair->b, IBV_WR_RDMA_WRITE);
		assert_completes(pair->b.send_cq, IBV_WC_RETRY_EXC_ERR);
		assert_completes(pair->b.send_cq, IBV_WC_WR_FLUSH_ERR);
	}
	dismiss(child);
}

static void send_unreliably_to_a_stopped_peer(struct end *end, enum ibv_qp_type type)
{
	struct other child = start_passive(end, type);

	child_stop(child);
	for (unsigned int i = 0; i < FLOOD * BUFFER / 2 / PAGE; i++) {
		post(end, IBV_WR_SEND, 0, PAGE);
		assert_succeeds(end->send_cq);
	}
	dismiss(child);
}

static void uc_to_a_stopped_peer_is_dropped(void **state)
{
	send_unreliably_to_a_stopped_peer(&((struct pair *)*state)->a, IBV_QPT_UC);
}

static void ud_to_a_stopped_peer_is_dropped(void **state)
{
	send_unreliably_to_a_stopped_peer(&((struct pair *)*state)->a, IBV_QPT_UD);
}

static void killed_peer_fails_the_requests_under_way(void **state)
{
	/* A send waits for a receive, for ever. */
	static const enum ibv_wr_opcode opcodes[] = {IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ,
						     IBV_WR_SEND};
	struct end *end = &((struct pair *)*state)->a;

	end->timeout = 0;
	FOR_EACH (opcode, opcodes)
		for (unsigned int sleeps = 0; sleeps < 2; sleeps++) {
			struct other child = start_passive(end, IBV_QPT_RC);

			runner_case("opcode %d, sleeps %u", *opcode, sleeps);
			if (*opcode != IBV_WR_SEND)
				child_stop(child);
			flood(end, *opcode);
			post_recv(end, 0, 8);
			usleep(5000);
			if (sleeps)
				assert_ok(ibv_req_notify_cq(end->send_cq, false));
			child_kill(child);
			if (sleeps)
				take_event(end, end->send_cq);
			assert_completes(end->send_cq, IBV_WC_RETRY_EXC_ERR);
			for (unsigned int i = 1; i < FLOOD; i++)
				assert_completes(end->send_cq, IBV_WC_WR_FLUSH_ERR);
			assert_completes(end->recv_cq, IBV_WC_WR_FLUSH_ERR);
		}
}

static void receive_and_leave(struct other parent, void *destroys)
{
	struct end end;

	end_open(&end, IBV_QPT_RC, 0);
	join(parent, &end);
	post_recv(&end, 0, BUFFER);
	tell(parent);
	assert_succeeds(end.recv_cq);
	if (*(unsigned int *)destroys % 2)
		end_close(&end);
	_exit(EXIT_SUCCESS);
}

static void send_succeeds_though_its_receiver_leaves_at_once(void **state)
{
	struct end *end = &((struct pair *)*state)->a;

	for (unsigned int round = 0; round < 12; round++) {
		struct other child = child_start(receive_and_leave, &round);

		runner_case("round %u", round);
		end_renew(end, IBV_QPT_RC);
		join(child, end);
		hear(child);
		post(end, IBV_WR_SEND, 0, round < 6 ? 8 : BUFFER);
		assert_succeeds(end->send_cq);
		assert_ok(child_wait(child));
	}
}

static void send_and_leave(struct other parent, void *unused)
{
	struct end end;

	meet(parent, &end, IBV_QPT_UD, PASSIVE_SEED);
	hear(parent);
	post(&end, IBV_WR_SEND, 0, PAGE);
	assert_succeeds(end.send_cq);
	_exit(EXIT_SUCCESS);
}

static void datagram_arrives_though_its_sender_has_left(void **state)
{
	struct end *end = &((struct pair *)*state)->a;
	struct other child = child_start(send_and_leave, NULL);

	end_renew(end, IBV_QPT_UD);
	join(child, end);
	post_recv(end, 0, GRH + PAGE);
	tell(child);
	assert_ok(child_wait(child));
	assert_succeeds(end->recv_cq);
	assert_true(has_pattern(end->buffer + GRH, PASSIVE_SEED, 0, PAGE));
}

enum sequel {
	NO_CALL,
	TO_ERROR,
	DESTROY,
	EXIT,
	EXIT_AT_ONCE,
	EXEC,
	DAEMON,
	SEQUELS
};

struct run {
	enum ibv_qp_type type;
	unsigned int length;
	enum sequel sequel;
};

static void poll_hard_and_post(struct other parent, void *argument)
{
	const struct run *run = argument;
	struct end end;

	meet(parent, &end, run->type, PASSIVE_SEED);
	hear(parent);
	post(&end, IBV_WR_SEND, 0, 8);
	assert_succeeds(end.send_cq);
	for (uint64_t until = now() + 20 * MS; now() < until;)
		assert_empty(end.recv_cq);
	for (unsigned int i = 1; i <= run->length; i++)
		post(&end, IBV_WR_SEND, 0, i);
	if (run->sequel == EXIT)
		return;
	if (run->sequel == TO_ERROR)
		set_state(end.qp, IBV_QPS_ERR);
	if (run->sequel == DESTROY)
		assert_ok(ibv_destroy_qp(end.qp));
	if (run->sequel == EXEC)
		assert_ok(execlp("true", "true", NULL));
	if (run->sequel == DAEMON)
		assert_ok(daemon(true, true));
	if (run->sequel != EXIT_AT_ONCE && run->sequel != DAEMON)
		hear(parent);
	_exit(EXIT_SUCCESS);
}

static void assert_run_arrives(struct end *end, struct run run)
{
	struct other child = child_start(poll_hard_and_post, &run);
	uint32_t header = run.type == IBV_QPT_UD ? GRH : 0;

	runner_case("type %d, %u posts, sequel %d", run.type, run.length, run.sequel);
	end_renew(end, run.type);
	join(child, end);
	for (unsigned int i = 0; i <= run.length; i++)
		post_recv(end, 0, PAGE);
	assert_ok(ibv_req_notify_cq(end->recv_cq, false));
	tell(child);
	take_event(end, end->recv_cq);
	assert_succeeds(end->recv_cq);
	/* The child needs a CPU to poll hard. */
	usleep(25000);
	for (unsigned int i = 1; i <= run.length; i++)
		assert_int_equal(assert_succeeds(end->recv_cq).byte_len, header + i);
	if (run.sequel <= DESTROY)
		tell(child);
	assert_ok(child_wait(child));
}

static void run_of_posts_arrives_with_no_further_call(void **state)
{
	static const unsigned int lengths[] = {5, 15, 16, 17, 40};

	FOR_EACH (length, lengths)
		assert_run_arrives(&((struct pair *)*state)->a,
				   (struct run){IBV_QPT_RC, *length, NO_CALL});
}

static void run_of_posts_leaves_before_its_qp_or_process_ends(void **state)
{
	/* Whether posts are batched depends on the scheduler. */
	for (unsigned int round = 0; round < 3; round++)
		for (enum sequel sequel = TO_ERROR; sequel < SEQUELS; sequel++)
			assert_run_arrives(&((struct pair *)*state)->a,
					   (struct run){IBV_QPT_UD, 15, sequel});
}

TOPIC("peers", pair_test(program_that_makes_no_calls_still_serves),
      pair_test(stopped_peer_blocks_no_other_and_goes_on),
      pair_test(responses_to_a_stopped_peer_block_no_other),
      pair_test(requests_to_a_stopped_peer_time_out), pair_test(uc_to_a_stopped_peer_is_dropped),
      pair_test(ud_to_a_stopped_peer_is_dropped),
      pair_test(killed_peer_fails_the_requests_under_way),
      pair_test(send_succeeds_though_its_receiver_leaves_at_once),
      pair_test(datagram_arrives_though_its_sender_has_left),
      pair_test(run_of_posts_arrives_with_no_further_call),
      pair_test(run_of_posts_leaves_before_its_qp_or_process_ends))
