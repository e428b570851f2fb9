/* SPDX-License-Identifier: BSD-3-Clause */
/* fork and exec, and what of its process the library must leave alone. */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "fixture.h"

static void destroy_inherited_objects(struct process parent, void *state)
{
	struct pair *pair = state;
	struct ibv_send_wr wr = {.opcode = IBV_WR_SEND};

	assert_int_equal(post_wr(pair->a.qp, &wr), EIO);
	assert_true(ibv_poll_cq(pair->b.recv_cq, 1, &(struct ibv_wc){0}) < 0);
	assert_false(is_readable(pair->b.channel->fd, 0));
	pair_teardown(&state);
}

static void child_can_not_harm_its_parents_objects(void **state)
{
	struct pair *pair = *state;

	assert_ok(ibv_req_notify_cq(pair->b.recv_cq, false));
	exchange(&pair->a, &pair->b);
	assert_ok(child_wait(child_start(destroy_inherited_objects, pair)));
	assert_true(is_readable(pair->b.channel->fd, 0));
	exchange(&pair->a, &pair->b);
}

/* Servers open the device, and fork for each client. */
static void use_inherited_context(struct process parent, void *argument)
{
	struct endpoint *ep = argument;

	ep->send_cq = ep->recv_cq = ibv_create_cq(ep->context, DEPTH, NULL, ep->channel, 0);
	assert_non_null(ep->mr = ibv_reg_mr(ep->pd, ep->buffer, BUFFER, ALL_ACCESS));
	endpoint_renew(ep, IBV_QPT_RC);
	assert_ok(ibv_req_notify_cq(ep->send_cq, false));
	connect_to_process(parent, ep);
	post(ep, IBV_WR_RDMA_WRITE, 0, BUFFER);
	assert_true(is_readable(ep->channel->fd, TIMEOUT_MS));
	assert_succeeds(ep->send_cq);
}

static void child_may_use_its_parents_context_and_domain(void **state)
{
	struct pair *pair = *state;
	struct process child = child_start(use_inherited_context, &pair->b);

	endpoint_renew(&pair->a, IBV_QPT_RC);
	connect_to_process(child, &pair->a);
	assert_ok(child_wait(child));
	assert_true(has_pattern(pair->a.buffer, pair->b.seed, 0, BUFFER));
	assert_false(is_readable(pair->b.channel->fd, 0));
}

static _Atomic bool is_forking;

static void *keep_exchanging(void *state)
{
	struct pair *pair = state;

	exchange(&pair->a, &pair->b);
	for (is_forking = true; is_forking;)
		exchange(&pair->a, &pair->b);
	return NULL;
}

static void fork_is_safe_while_another_thread_works(void **state)
{
	pthread_t thread;
	struct endpoint ep;

	endpoint_open(&ep, IBV_QPT_RC, 0);
	assert_ok(pthread_create(&thread, NULL, keep_exchanging, *state));
	/* A starting thread may hold a lock of gcc 12's AddressSanitizer across the fork. */
	while (!is_forking)
		sched_yield();
	for (unsigned int i = 0; i < 10; i++) {
		struct process child = start_passive(&ep, IBV_QPT_RC);

		post(&ep, IBV_WR_RDMA_READ, 0, PAGE);
		assert_succeeds(ep.send_cq);
		notify(child);
		assert_ok(child_wait(child));
	}
	is_forking = false;
	assert_ok(pthread_join(thread, NULL));
	endpoint_close(&ep);
}

static void become_a_daemon(struct process test, void *unused)
{
	struct endpoint ep;

	open_and_connect(test, &ep, IBV_QPT_RC, 0);
	await_notify(test);
	if (fork() == 0)
		be_passive(test, &(enum ibv_qp_type){IBV_QPT_RC});
}

/* With no timeout, only the report of the peer's exit can fail a request. */
static struct process start_with_no_timeout(struct endpoint *ep,
					    void (*function)(struct process test, void *unused))
{
	struct process child = child_start(function, NULL);

	endpoint_renew(ep, IBV_QPT_RC);
	ep->timeout = 0;
	connect_to_process(child, ep);
	post(ep, IBV_WR_RDMA_READ, 0, 8);
	assert_succeeds(ep->send_cq);
	notify(child);
	return child;
}

static void assert_replaced_by_a_passive_one(struct process child, struct endpoint *ep)
{
	post(ep, IBV_WR_RDMA_READ, 0, 8);
	assert_completes(ep->send_cq, IBV_WC_RETRY_EXC_ERR);
	endpoint_renew(ep, IBV_QPT_RC);
	connect_to_process(child, ep);
	post(ep, IBV_WR_RDMA_READ, 0, BUFFER);
	assert_succeeds(ep->send_cq);
	assert_true(has_pattern(ep->buffer, PASSIVE_SEED, 0, BUFFER));
	notify(child);
}

static void child_outlives_its_parent_and_keeps_nothing_of_it(void **state)
{
	struct endpoint *ep = &((struct pair *)*state)->a;
	struct process child;
	int status;

	assert_ok(prctl(PR_SET_CHILD_SUBREAPER, 1));
	child = start_with_no_timeout(ep, become_a_daemon);
	assert_int_equal(waitpid(child.pid, NULL, 0), child.pid);
	assert_replaced_by_a_passive_one(child, ep);
	assert_true(wait(&status) > 0);
	assert_ok(status);
	close(child.socket);
}

static void exec_this_program(struct process test, void *unused)
{
	struct endpoint ep;

	open_and_connect(test, &ep, IBV_QPT_RC, 0);
	await_notify(test);
	dup2(test.socket, STDIN_FILENO);
	setenv("AFTER_EXEC", "1", true);
	execl("/proc/self/exe", "verbs-api", NULL);
	fail();
}

static __attribute__((constructor)) void go_on_after_exec(void)
{
	if (getenv("AFTER_EXEC") == NULL)
		return;
	be_passive((struct process){.socket = STDIN_FILENO}, &(enum ibv_qp_type){IBV_QPT_RC});
	exit(EXIT_SUCCESS);
}

static void exec_ends_the_qps_and_the_new_program_starts_afresh(void **state)
{
	struct endpoint *ep = &((struct pair *)*state)->a;
	struct process child = start_with_no_timeout(ep, exec_this_program);

	assert_true(is_readable(child.socket, TIMEOUT_MS));
	assert_replaced_by_a_passive_one(child, ep);
	assert_ok(child_wait(child));
}

static void work_and_fail(struct process parent, void *output)
{
	cpu_set_t before, after;
	struct pair *pair;
	sigset_t blocked;
	void *state;

	dup2(*(int *)output, STDOUT_FILENO);
	dup2(*(int *)output, STDERR_FILENO);
	assert_ok(sched_getaffinity(0, sizeof(before), &before));
	pair_setup(&state);
	pair = state;
	exchange(&pair->a, &pair->b);
	pair->a.peer.key ^= 1;
	post(&pair->a, IBV_WR_RDMA_WRITE, 0, 8);
	assert_completes(pair->a.send_cq, IBV_WC_REM_ACCESS_ERR);
	/* Let the library's background threads start. */
	usleep(500000);
	assert_ok(sched_getaffinity(0, sizeof(after), &after));
	assert_true(CPU_EQUAL(&before, &after));
	/* SIGUSR1 would kill the process if a thread of the library had it unblocked. */
	sigemptyset(&blocked);
	sigaddset(&blocked, SIGUSR1);
	assert_ok(pthread_sigmask(SIG_BLOCK, &blocked, NULL));
	kill(getpid(), SIGUSR1);
	assert_int_equal(sigwaitinfo(&blocked, NULL), SIGUSR1);
	pair_teardown(&state);
}

static void affinity_signals_and_output_are_left_alone(void **state)
{
	int output = memfd_create("output", 0);
	int status = child_wait(child_start(work_and_fail, &output));
	char text[256] = "";

	assert_true(pread(output, text, sizeof(text) - 1, 0) >= 0);
	assert_string_equal(text, "");
	assert_ok(status);
	close(output);
}

static void send_with_no_descriptor_left(struct process parent, void *output)
{
	struct endpoint ep;

	dup2(*(int *)output, STDERR_FILENO);
	endpoint_open(&ep, IBV_QPT_RC, 0);
	connect_to_process(parent, &ep);
	assert_ok(setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, 3}));
	post(&ep, IBV_WR_RDMA_WRITE, 0, 8);
	assert_succeeds(ep.send_cq);
	for (unsigned int i = 0; i < 2; i++)
		assert_fails(ibv_create_comp_channel(ep.context), NULL, EMFILE);
}

static void lack_of_descriptors_is_named_once(void **state)
{
	struct endpoint *ep = &((struct pair *)*state)->a;
	int output = memfd_create("output", 0);
	struct process child = child_start(send_with_no_descriptor_left, &output);
	char text[256] = "";

	endpoint_renew(ep, IBV_QPT_RC);
	connect_to_process(child, ep);
	assert_ok(child_wait(child));
	assert_true(pread(output, text, sizeof(text) - 1, 0) >= 0);
	assert_string_equal(text, "uroce0: out of file descriptors. Check ulimit -n\n");
	close(output);
}

/* The first test needs a process that has not used the device yet. */
TOPIC("process", cmocka_unit_test(affinity_signals_and_output_are_left_alone),
      pair_test(child_can_not_harm_its_parents_objects),
      pair_test(child_may_use_its_parents_context_and_domain),
      pair_test(lack_of_descriptors_is_named_once),
      pair_test(fork_is_safe_while_another_thread_works),
      pair_test(child_outlives_its_parent_and_keeps_nothing_of_it),
      pair_test(exec_ends_the_qps_and_the_new_program_starts_afresh))
