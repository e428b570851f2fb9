/* SPDX-License-Identifier: BSD-3-Clause */
/* Peer processes that are passive, stopped or killed, or that exit right after a call. */
#include <signal.h>
#include <stdio.h>

#include "fixture.h"

/* More messages of BUFFER / 2 than the link can buffer. */
#define FLOOD 16
#define SHORT_TIMEOUT 10

static void write_and_read_back(struct endpoint *ep)
{
	fill_pattern(ep->buffer, ep->seed, BUFFER);
	post(ep, IBV_WR_RDMA_WRITE, 0, BUFFER / 2);
	assert_succeeds(ep->send_cq);
	memset(ep->buffer, 0, BUFFER);
	post(ep, IBV_WR_RDMA_READ, 0, BUFFER);
	assert_succeeds(ep->send_cq);
	assert_true(has_pattern(ep->buffer, ep->seed, 0, BUFFER / 2));
	assert_true(has_pattern(ep->buffer + BUFFER / 2, PASSIVE_SEED, BUFFER / 2, BUFFER / 2));
}

static void program_that_makes_no_calls_still_serves(void **state)
{
	struct endpoint *ep = &((struct pair *)*state)->a;
	struct process child = start_passive(ep, IBV_QPT_RC);

	write_and_read_back(ep);
	/* By now the child's progress thread sleeps. This process sleeps too, after posting. */
	usleep(50000);
	assert_ok(ibv_req_notify_cq(ep->send_cq, false));
	post(ep, IBV_WR_RDMA_READ, 0, BUFFER);
	assert_true(is_readable(ep->channel->fd, TIMEOUT_MS));
	assert_succeeds(ep->send_cq);
	child_end(child);
}

static void flood(struct endpoint *ep, enum ibv_wr_opcode opcode)
{
	for (unsigned int i = 0; i < FLOOD; i++)
		post(ep, opcode, 0, BUFFER / 2);
}

/* Only the peer itself executes an atomic, and later requests wait for that. */
static void post_for_peers_cpu(struct endpoint *ep)
{
	post(ep, IBV_WR_ATOMIC_FETCH_AND_ADD, 0, 8);
}

static void assert_others_go_on(struct endpoint *ep)
{
	struct process child = start_passive(ep, IBV_QPT_RC);

	write_and_read_back(ep);
	child_end(child);
}

static void stopped_peer_blocks_no_other_and_goes_on(void **state)
{
	struct pair *pair = *state;
	struct process child = start_passive(&pair->a, IBV_QPT_RC);

	child_stop(child);
	post_for_peers_cpu(&pair->a);
	flood(&pair->a, IBV_WR_RDMA_WRITE);
	assert_others_go_on(&pair->b);
	assert_empty(pair->a.send_cq);
	child_continue(child);
	for (unsigned int i = 0; i < 1 + FLOOD; i++)
		assert_succeeds(pair->a.send_cq);
	write_and_read_back(&pair->a);
	child_end(child);
}

static void read_and_stop(struct process parent, void *unused)
{
	struct endpoint ep;

	open_and_connect(parent, &ep, IBV_QPT_RC, 0);
	await_notify(parent);
	flood(&ep, IBV_WR_RDMA_READ);
	notify(parent);
	raise(SIGSTOP);
	for (unsigned int i = 0; i < FLOOD; i++)
		assert_succeeds(ep.send_cq);
	assert_true(has_pattern(ep.buffer, 1, 0, BUFFER / 2));
	await_notify(parent);
}

static void responses_to_a_stopped_peer_block_no_other(void **state)
{
	struct pair *pair = *state;
	struct process child = child_start(read_and_stop, NULL);

	endpoint_renew(&pair->a, IBV_QPT_RC);
	connect_to_process(child, &pair->a);
	notify(child);
	await_notify(child);
	child_await_stop(child);
	assert_others_go_on(&pair->b);
	child_end(child);
}

/* The RC QP names a UC QP, which drops its packets. The link is full when the RC QP begins. */
static void wrong_qp_times_out_once_its_process_runs(void **state)
{
	struct pair *pair = *state;
	struct process child = start_passive(&pair->a, IBV_QPT_UC);

	child_stop(child);
	flood(&pair->a, IBV_WR_SEND);
	pair->b.timeout = SHORT_TIMEOUT;
	endpoint_renew(&pair->b, IBV_QPT_RC);
	endpoint_connect(&pair->b, pair->a.peer);
	flood(&pair->b, IBV_WR_RDMA_WRITE);
	usleep(300000);
	assert_empty(pair->b.send_cq);
	child_continue(child);
	assert_completes(pair->b.send_cq, IBV_WC_RETRY_EXC_ERR);
	assert_completes(pair->b.send_cq, IBV_WC_WR_FLUSH_ERR);
	child_end(child);
}

/* With HOLD set, it waits for a line of input after each message, so that a test can look. */
static void report(const char *message)
{
	if (getenv("HOLD") == NULL)
		return;
	puts(message);
	fflush(stdout);
	getchar();
}

static void flood_and_rest(void **state)
{
	struct endpoint *ep = &((struct pair *)*state)->a;
	struct process child = start_passive(ep, IBV_QPT_RC);

	child_stop(child);
	post_for_peers_cpu(ep);
	flood(ep, IBV_WR_RDMA_WRITE);
	report("the link is full");
	child_continue(child);
	for (unsigned int i = 0; i < 1 + FLOOD; i++)
		assert_succeeds(ep->send_cq);
	report("the link is idle");
	child_end(child);
}

static void send_unreliably_to_a_stopped_peer(struct endpoint *ep, enum ibv_qp_type type)
{
	struct process child = start_passive(ep, type);

	child_stop(child);
	for (unsigned int i = 0; i < FLOOD * BUFFER / 2 / PAGE; i++) {
		post(ep, IBV_WR_SEND, 0, PAGE);
		assert_succeeds(ep->send_cq);
	}
	child_end(child);
}

static void uc_to_a_stopped_peer_is_dropped(void **state)
{
	send_unreliably_to_a_stopped_peer(&((struct pair *)*state)->a, IBV_QPT_UC);
}

static void ud_to_a_stopped_peer_is_dropped(void **state)
{
	send_unreliably_to_a_stopped_peer(&((struct pair *)*state)->a, IBV_QPT_UD);
}

static void killed_peer_fails_the_requests_in_flight(void **state)
{
	/* A send waits for a receive, for ever. */
	static const enum ibv_wr_opcode opcodes[] = {IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ,
						     IBV_WR_SEND};
	struct endpoint *ep = &((struct pair *)*state)->a;

	ep->timeout = 0;
	FOR_EACH (opcode, opcodes)
		for (unsigned int sleeps = 0; sleeps < 2; sleeps++) {
			struct process child = start_passive(ep, IBV_QPT_RC);

			runner_case("opcode %d, sleeps %u", *opcode, sleeps);
			if (*opcode != IBV_WR_SEND) {
				child_stop(child);
				post_for_peers_cpu(ep);
			}
			flood(ep, *opcode);
			post_recv(ep, 0, 8);
			usleep(5000);
			if (sleeps)
				assert_ok(ibv_req_notify_cq(ep->send_cq, false));
			child_kill(child);
			if (sleeps)
				await_cq_event(ep, ep->send_cq);
			assert_completes(ep->send_cq, IBV_WC_RETRY_EXC_ERR);
			for (unsigned int i = *opcode == IBV_WR_SEND ? 1 : 0; i < FLOOD; i++)
				assert_completes(ep->send_cq, IBV_WC_WR_FLUSH_ERR);
			assert_completes(ep->recv_cq, IBV_WC_WR_FLUSH_ERR);
		}
}

static void receive_and_exit(struct process parent, void *destroys)
{
	struct endpoint ep;

	endpoint_open(&ep, IBV_QPT_RC, 0);
	connect_to_process(parent, &ep);
	post_recv(&ep, 0, BUFFER);
	notify(parent);
	assert_succeeds(ep.recv_cq);
	if (*(unsigned int *)destroys % 2)
		endpoint_close(&ep);
	_exit(EXIT_SUCCESS);
}

static void send_succeeds_though_its_receiver_leaves_at_once(void **state)
{
	struct endpoint *ep = &((struct pair *)*state)->a;

	for (unsigned int round = 0; round < 12; round++) {
		struct process child = child_start(receive_and_exit, &round);

		runner_case("round %u", round);
		endpoint_renew(ep, IBV_QPT_RC);
		connect_to_process(child, ep);
		await_notify(child);
		post(ep, IBV_WR_SEND, 0, round < 6 ? 8 : BUFFER);
		assert_succeeds(ep->send_cq);
		assert_ok(child_wait(child));
	}
}

static void send_and_exit(struct process parent, void *unused)
{
	struct endpoint ep;

	open_and_connect(parent, &ep, IBV_QPT_UD, PASSIVE_SEED);
	await_notify(parent);
	post(&ep, IBV_WR_SEND, 0, PAGE);
	assert_succeeds(ep.send_cq);
	_exit(EXIT_SUCCESS);
}

static void datagram_arrives_though_its_sender_has_left(void **state)
{
	struct endpoint *ep = &((struct pair *)*state)->a;
	struct process child = child_start(send_and_exit, NULL);

	endpoint_renew(ep, IBV_QPT_UD);
	connect_to_process(child, ep);
	post_recv(ep, 0, GRH + PAGE);
	notify(child);
	assert_ok(child_wait(child));
	assert_succeeds(ep->recv_cq);
	assert_true(has_pattern(ep->buffer + GRH, PASSIVE_SEED, 0, PAGE));
}

/* What a process does right after a run of posts. */
enum next_action {
	NO_CALL,
	TO_ERROR,
	DESTROY,
	EXIT,
	EXIT_AT_ONCE,
	KILL,
	EXEC,
	DAEMON,
	NEXT_ACTIONS
};

struct run {
	enum ibv_qp_type type;
	unsigned int length;
	enum next_action next_action;
};

static void poll_hard_and_post(struct process parent, void *argument)
{
	const struct run *run = argument;
	struct endpoint ep;

	open_and_connect(parent, &ep, run->type, PASSIVE_SEED);
	await_notify(parent);
	post(&ep, IBV_WR_SEND, 0, 8);
	assert_succeeds(ep.send_cq);
	for (uint64_t until = now() + 20 * MS; now() < until;)
		assert_empty(ep.recv_cq);
	for (unsigned int i = 1; i <= run->length; i++)
		post(&ep, IBV_WR_SEND, 0, i);
	if (run->next_action == EXIT)
		return;
	if (run->next_action == TO_ERROR)
		set_state(ep.qp, IBV_QPS_ERR);
	if (run->next_action == DESTROY)
		assert_ok(ibv_destroy_qp(ep.qp));
	if (run->next_action == KILL)
		raise(SIGKILL);
	if (run->next_action == EXEC)
		assert_ok(execlp("true", "true", NULL));
	if (run->next_action == DAEMON)
		assert_ok(daemon(true, true));
	if (run->next_action != EXIT_AT_ONCE && run->next_action != DAEMON)
		await_notify(parent);
	_exit(EXIT_SUCCESS);
}

static void assert_run_arrives(struct endpoint *ep, struct run run)
{
	struct process child = child_start(poll_hard_and_post, &run);
	uint32_t header = run.type == IBV_QPT_UD ? GRH : 0;

	runner_case("type %d, %u posts, next action %d", run.type, run.length, run.next_action);
	endpoint_renew(ep, run.type);
	connect_to_process(child, ep);
	for (unsigned int i = 0; i <= run.length; i++)
		post_recv(ep, 0, PAGE);
	assert_ok(ibv_req_notify_cq(ep->recv_cq, false));
	notify(child);
	await_cq_event(ep, ep->recv_cq);
	assert_succeeds(ep->recv_cq);
	/* The child needs a CPU to poll hard. */
	usleep(25000);
	for (unsigned int i = 1; i <= run.length; i++)
		assert_int_equal(assert_succeeds(ep->recv_cq).byte_len, header + i);
	if (run.next_action <= DESTROY)
		notify(child);
	assert_int_equal(child_wait(child), run.next_action == KILL ? SIGKILL : 0);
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
	for (enum next_action next_action = TO_ERROR; next_action < NEXT_ACTIONS; next_action++)
		assert_run_arrives(&((struct pair *)*state)->a,
				   (struct run){IBV_QPT_UD, 15, next_action});
}

TOPIC("peers", pair_test(program_that_makes_no_calls_still_serves),
      pair_test(stopped_peer_blocks_no_other_and_goes_on),
      pair_test(responses_to_a_stopped_peer_block_no_other),
      pair_test(wrong_qp_times_out_once_its_process_runs), pair_test(flood_and_rest),
      pair_test(uc_to_a_stopped_peer_is_dropped), pair_test(ud_to_a_stopped_peer_is_dropped),
      pair_test(killed_peer_fails_the_requests_in_flight),
      pair_test(send_succeeds_though_its_receiver_leaves_at_once),
      pair_test(datagram_arrives_though_its_sender_has_left),
      pair_test(run_of_posts_arrives_with_no_further_call),
      pair_test(run_of_posts_leaves_before_its_qp_or_process_ends))
