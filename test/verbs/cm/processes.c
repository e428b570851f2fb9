/* SPDX-License-Identifier: BSD-3-Clause */
/* Connections between processes and threads that come and go. KILLS and CYCLES set the counts. */
#include <dirent.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "ids.h"

#define PORT 7100

/* A child process, and a pipe from it that closes when it exits. */
struct child {
	pid_t pid;
	int pipe;
};

static struct child start_child(void)
{
	struct child child;
	int descriptors[2];

	assert_ok(pipe(descriptors));
	child.pid = fork();
	assert_true(child.pid >= 0);
	if (child.pid == 0) {
		setenv("CMOCKA_TEST_ABORT", "1", 1);
		prctl(PR_SET_PDEATHSIG, SIGKILL);
	}
	child.pipe = descriptors[child.pid == 0];
	close(descriptors[child.pid != 0]);
	return child;
}

/* Returns in the parent once the child has come here. */
static void await_child(struct child child)
{
	char byte = 0;

	assert_int_equal(child.pid == 0 ? write(child.pipe, &byte, 1) : read(child.pipe, &byte, 1),
			 1);
}

static int finish_child(struct child child)
{
	int status;

	if (child.pid == 0)
		exit(0);
	assert_int_equal(waitpid(child.pid, &status, 0), child.pid);
	close(child.pipe);
	return status;
}

static unsigned long count_from(const char *variable, unsigned long usual)
{
	const char *text = getenv(variable);

	return text != NULL ? strtoul(text, NULL, 10) : usual;
}

struct resource_use {
	size_t descriptors, mappings, heap;
};

static struct resource_use resource_use(void)
{
	struct resource_use use = {.heap = runner_memory("RssAnon")};
	DIR *descriptors = opendir("/proc/self/fd");
	FILE *maps = fopen("/proc/self/maps", "r");

	while (readdir(descriptors) != NULL)
		use.descriptors++;
	for (int byte; (byte = fgetc(maps)) != EOF;)
		use.mappings += byte == '\n';
	closedir(descriptors);
	fclose(maps);
	return use;
}

/* The slack is for what lingers for a time: ids in time-wait, and the last peer's FIFO. */
static void assert_flat(struct resource_use before)
{
	struct resource_use now = resource_use();

	print_message("descriptors %zu -> %zu, mappings %zu -> %zu, heap %zu -> %zu\n",
		      before.descriptors, now.descriptors, before.mappings, now.mappings,
		      before.heap, now.heap);
	assert_true(now.descriptors <= before.descriptors + 4);
	assert_true(now.mappings <= before.mappings + 8);
	assert_true(now.heap <= before.heap + 384 * 1024UL);
}

static void port_belongs_to_one_process(void **state)
{
	struct rdma_cm_id *listener = new_listener(RDMA_PS_TCP, "0.0.0.0", PORT);
	struct child child = start_child();

	if (child.pid == 0) {
		struct rdma_cm_id *id = new_id(RDMA_PS_TCP);

		assert_fails(rdma_bind_addr(id, ADDRESS(LOOPBACK, PORT)), EADDRINUSE);
		set_flag(id, RDMA_OPTION_ID_REUSEADDR);
		assert_fails(rdma_bind_addr(id, ADDRESS(LOOPBACK, PORT)), EADDRINUSE);
		new_listener(RDMA_PS_UDP, LOOPBACK, PORT);
	}
	assert_int_equal(finish_child(child), 0);
	destroy_id(new_listener(RDMA_PS_UDP, LOOPBACK, PORT));
	destroy_id(listener);
}

static void child_leaves_the_parents_connections_alone(void **state)
{
	struct rdma_cm_id *listener = new_listener(RDMA_PS_TCP, LOOPBACK, 0);
	struct rdma_cm_id *client = new_client(RDMA_PS_TCP, LOOPBACK, port_of(listener));
	struct rdma_cm_id *server = establish(client, listener);
	struct child child = start_child();

	if (child.pid == 0) {
		assert_int_equal(rdma_disconnect(client), -1);
		destroy_id(client);
		destroy_id(listener);
	}
	assert_int_equal(finish_child(child), 0);
	assert_send_arrives(client, server);
	assert_false(has_event(client, 0) || has_event(server, 0));
	destroy_id(server);
	destroy_id(client);
	destroy_id(listener);
}

static void connect_once(uint16_t port)
{
	struct rdma_cm_id *id = new_client(RDMA_PS_TCP, LOOPBACK, port);

	add_qp(id);
	assert_ok(rdma_connect(id, NULL));
	expect_event(id, RDMA_CM_EVENT_ESTABLISHED);
	assert_ok(rdma_disconnect(id));
	expect_event(id, RDMA_CM_EVENT_DISCONNECTED);
	destroy_id(id);
}

static void child_may_listen_with_an_id_from_before_the_fork(void **state)
{
	struct rdma_cm_id *id = new_id(RDMA_PS_TCP);
	struct child child = start_child();

	if (child.pid == 0) {
		assert_ok(rdma_bind_addr(id, ADDRESS(LOOPBACK, PORT)));
		assert_ok(rdma_listen(id, 1));
	}
	await_child(child);
	if (child.pid == 0)
		serve(id, 1);
	else
		connect_once(PORT);
	assert_false(has_event(id, 0));
	destroy_id(id);
	assert_int_equal(finish_child(child), 0);
}

static void exit_disconnects(void **state)
{
	struct rdma_cm_id *listener = new_listener(RDMA_PS_TCP, LOOPBACK, 0);
	struct child child = start_child();

	if (child.pid == 0) {
		struct rdma_cm_id *id = new_client(RDMA_PS_TCP, LOOPBACK, port_of(listener));

		add_qp(id);
		assert_ok(rdma_connect(id, NULL));
		expect_event(id, RDMA_CM_EVENT_ESTABLISHED);
	} else {
		serve(listener, 1);
	}
	assert_int_equal(finish_child(child), 0);
	destroy_id(listener);
}

static void *connect_often(void *listener)
{
	for (unsigned int i = 0; i < 50; i++)
		connect_once(port_of(listener));
	return NULL;
}

static void threads_connect_at_once(void **state)
{
	struct rdma_cm_id *listener = new_listener(RDMA_PS_TCP, LOOPBACK, 0);
	pthread_t threads[4];

	FOR_EACH (thread, threads)
		assert_ok(pthread_create(thread, NULL, connect_often, listener));
	serve(listener, 50 * COUNT_OF(threads));
	FOR_EACH (thread, threads)
		assert_ok(pthread_join(*thread, NULL));
	destroy_id(listener);
}

static void cycles_keep_memory_and_descriptors_flat(void **state)
{
	struct rdma_cm_id *listener = new_listener(RDMA_PS_TCP, LOOPBACK, 0);
	unsigned long cycles = count_from("CYCLES", 1000);
	/* The tables of QPs and ids become resident as the numbers go round, in the first third. */
	const unsigned long counts[] = {cycles / 3, cycles};
	struct child child = start_child();
	/* Without this channel, the child's device would start and stop with each cycle. */
	struct rdma_event_channel *channel = rdma_create_event_channel();
	struct resource_use before = {0};

	FOR_EACH (count, counts) {
		before = resource_use();
		if (child.pid != 0)
			serve(listener, *count);
		for (unsigned long i = 0; child.pid == 0 && i < *count; i++)
			connect_once(port_of(listener));
	}
	assert_flat(before);
	rdma_destroy_event_channel(channel);
	assert_int_equal(finish_child(child), 0);
	destroy_id(listener);
}

static void restarts_of_the_device_keep_memory_and_descriptors_flat(void **state)
{
	struct rdma_cm_id *listener = new_listener(RDMA_PS_TCP, LOOPBACK, 0);
	struct child child = start_child();
	struct resource_use before = {0};
	size_t mapped = 0;

	for (unsigned int i = 0; i < 200; i++) {
		if (i == 20) {
			before = resource_use();
			mapped = runner_memory("VmSize");
		}
		if (child.pid != 0)
			serve(listener, 1);
		else
			connect_once(port_of(listener));
	}
	/* The parent's device runs on, and may still be watching its latest peers. */
	assert_true(resource_use().descriptors <= before.descriptors + (child.pid != 0 ? 4 : 0));
	assert_true(resource_use().heap <= before.heap + 384 * 1024UL);
	/* It keeps a peer's published memory mapped until it has seen the peer's exit. */
	for (unsigned int ms = 0; runner_memory("VmSize") > mapped + (1 << 20); ms++) {
		assert_true(ms < TIMEOUT_MS);
		usleep(1000);
	}
	assert_int_equal(finish_child(child), 0);
	destroy_id(listener);
}

static char buffer[64 * 1024];

/* Writes to the peer until that fails. A fork keeps the buffer's address. */
static void write_until_peer_dies(struct rdma_cm_id *id, struct ibv_mr *mr, uint32_t peer_key)
{
	struct ibv_wc wc;

	do {
		assert_ok(rdma_post_write(id, NULL, buffer, sizeof(buffer), mr, 0,
					  (uintptr_t)buffer, peer_key));
		wc = next_completion(id->send_cq);
	} while (wc.status == IBV_WC_SUCCESS);
	assert_true(wc.status == IBV_WC_RETRY_EXC_ERR || wc.status == IBV_WC_WR_FLUSH_ERR);
	expect_event(id, RDMA_CM_EVENT_DISCONNECTED);
}

/* Connects, or accepts if `client_key` is given. Returns whether traffic began. */
static bool run_connection(struct rdma_cm_id *id, const uint32_t *client_key)
{
	uint32_t peer_key = client_key != NULL ? *client_key : 0;
	struct ibv_mr *mr = rdma_reg_write(id, buffer, sizeof(buffer));
	struct rdma_conn_param param = {&mr->rkey, sizeof(mr->rkey), .retry_count = 7};
	struct rdma_cm_event event = {.event = RDMA_CM_EVENT_REJECTED};

	add_qp(id);
	if (client_key == NULL)
		assert_ok(rdma_connect(id, &param));
	/* As on Linux, no event follows an accept that fails. */
	if (client_key == NULL || rdma_accept(id, &param) == 0)
		event = next_event(id);
	else
		assert_int_equal(errno, EINVAL);
	if (event.event == RDMA_CM_EVENT_ESTABLISHED)
		write_until_peer_dies(id, mr,
				      client_key != NULL
					      ? peer_key
					      : *(const uint32_t *)event.param.conn.private_data);
	else
		assert_true(event.event == RDMA_CM_EVENT_REJECTED ||
			    event.event == RDMA_CM_EVENT_CONNECT_ERROR);
	assert_ok(rdma_dereg_mr(mr));
	destroy_id(id);
	return event.event == RDMA_CM_EVENT_ESTABLISHED;
}

/* Serves one connection, unless the descriptor `peer_gone`, which may be -1, is readable first. */
static bool run_server_connection(struct rdma_cm_id *listener, int peer_gone)
{
	struct pollfd inputs[] = {{listener->channel->fd, POLLIN, 0}, {peer_gone, POLLIN, 0}};
	struct rdma_cm_event request;

	assert_true(poll(inputs, COUNT_OF(inputs), TIMEOUT_MS) > 0);
	if (inputs[0].revents == 0)
		return false;
	request = expect_event(listener, RDMA_CM_EVENT_CONNECT_REQUEST);
	assert_ok(rdma_migrate_id(request.id, rdma_create_event_channel()));
	return run_connection(request.id, request.param.conn.private_data);
}

static void be_killed_after(long us)
{
	struct sigevent signal = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
	timer_t timer;

	assert_ok(timer_create(CLOCK_MONOTONIC, &signal, &timer));
	assert_ok(timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = us * 1000 + 1},
				NULL));
}

static bool outlive_server(long us)
{
	struct child child = start_child();
	struct rdma_cm_id *listener =
		child.pid == 0 ? new_listener(RDMA_PS_TCP, LOOPBACK, PORT) : NULL;
	bool had_traffic;

	await_child(child);
	if (listener != NULL)
		be_killed_after(us);
	had_traffic = listener != NULL
			      ? run_server_connection(listener, -1)
			      : run_connection(new_client(RDMA_PS_TCP, LOOPBACK, PORT), NULL);
	assert_int_equal(finish_child(child), SIGKILL);
	return had_traffic;
}

static bool outlive_client(long us)
{
	struct rdma_cm_id *listener = new_listener(RDMA_PS_TCP, LOOPBACK, 0);
	struct child child = start_child();
	bool had_traffic;

	if (child.pid == 0) {
		struct rdma_cm_id *id = new_client(RDMA_PS_TCP, LOOPBACK, port_of(listener));

		be_killed_after(us);
		had_traffic = run_connection(id, NULL);
	} else {
		had_traffic = run_server_connection(listener, child.pipe);
	}
	assert_int_equal(finish_child(child), SIGKILL);
	destroy_id(listener);
	return had_traffic;
}

/* Keys are random, so each new region may make another page of the key table resident. */
static void touch_whole_key_table(struct rdma_cm_id *id)
{
	for (unsigned int i = 0; i < 10000; i++)
		assert_ok(rdma_dereg_mr(rdma_reg_msgs(id, buffer, 1)));
}

static void either_side_may_be_killed_at_any_moment(void **state)
{
	unsigned long kills = count_from("KILLS", 40), with_traffic = 0;
	/* Without this id, the device would stop after each kill, and take any leak with it. */
	struct rdma_cm_id *idle = new_client(RDMA_PS_TCP, LOOPBACK, PORT);
	struct resource_use before;
	uint64_t seed = 1;

	touch_whole_key_table(idle);
	/* Allocators map memory at their first use, so both roles have traffic before the count. */
	for (long us = 1000; !outlive_server(us); us *= 2)
		assert_true(us < 500000);
	for (long us = 1000; !outlive_client(us); us *= 2)
		assert_true(us < 500000);
	before = resource_use();
	for (unsigned long i = 0; i < kills; i++) {
		/* Each order of magnitude is as likely, so that all steps of connecting are hit. */
		long us = random_below(&seed, 100 << random_below(&seed, 9));

		runner_case("kill %lu, after %ld us", i, us);
		with_traffic += i % 2 == 0 ? outlive_server(us) : outlive_client(us);
	}
	print_message("%lu of %lu were killed in traffic\n", with_traffic, kills);
	assert_flat(before);
	destroy_id(idle);
}

TOPIC("processes", cmocka_unit_test(port_belongs_to_one_process),
      cmocka_unit_test(child_leaves_the_parents_connections_alone),
      cmocka_unit_test(child_may_listen_with_an_id_from_before_the_fork),
      cmocka_unit_test(exit_disconnects), cmocka_unit_test(threads_connect_at_once),
      cmocka_unit_test(cycles_keep_memory_and_descriptors_flat),
      cmocka_unit_test(restarts_of_the_device_keep_memory_and_descriptors_flat),
      cmocka_unit_test(either_side_may_be_killed_at_any_moment))
