/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A library that uses the device outside main: in its constructor, which runs before ours; in its
 * fork handlers; and in its destructor and exit handler, which would run after ours.
 */
#include <pthread.h>
#include <stdio.h>

#include "session.h"

static struct pair pair;

static void say(const char *when)
{
	puts(when);
	fflush(stdout);
}

static void before_fork(void)
{
	use_pair(&pair);
	say("before fork");
}

static void in_child(void)
{
	endpoint_close(&pair.a);
	endpoint_close(&pair.b);
	use_verbs();
	say("in the child");
}

/* Sleeps for an event, and so needs the device's progress thread. */
static void await_a_message(void)
{
	assert_ok(ibv_req_notify_cq(pair.b.recv_cq, 0));
	post_recv(&pair.b, 0, 8);
	post(&pair.a, IBV_WR_SEND, 0, 8);
	await_cq_event(&pair.b, pair.b.recv_cq);
	assert_succeeds(pair.b.recv_cq);
	assert_succeeds(pair.a.send_cq);
}

static void at_exit(int status, void *unused)
{
	await_a_message();
	say("exit handler");
}

static __attribute__((constructor)) void use_in_constructor(void)
{
	setenv("CMOCKA_TEST_ABORT", "1", true);
	on_exit(at_exit, NULL);
	pthread_atfork(before_fork, NULL, in_child);
	endpoint_open(&pair.a, IBV_QPT_RC, 1);
	endpoint_open(&pair.b, IBV_QPT_RC, 2);
	pair_reconnect(&pair, IBV_QPT_RC);
	await_a_message();
	use_connection_manager();
	say("constructor");
}

static __attribute__((destructor)) void use_in_destructor(void)
{
	await_a_message();
	use_connection_manager();
	say("destructor");
}

/* main refers to this, or the linker would drop a library of which nothing is called. */
const bool early_library_is_linked = true;
