/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A small program for each mistake of --strict. With WRONG in the environment it makes the mistake,
 * and otherwise it is its right twin. test_strict.py reads the comments that say FINDING.
 */
#include <arpa/inet.h>
#include <pthread.h>
#include <rdma/rdma_cma.h>
#include <sys/mman.h>

#include "fixture.h"

#define REPEATS 20
#define PORT 7471

static struct ibv_send_wr *bad;
static struct ibv_recv_wr *bad_receive;

static bool is_wrong(void)
{
	return getenv("WRONG") != NULL;
}

static void buffer_changed_of_a_send(void **state)
{
	struct pair *pair = *state;
	struct ibv_sge sge = sge_of(&pair->a, 0, 64);
	struct ibv_send_wr wr = wr_of(&pair->a, IBV_WR_SEND, &sge);

	for (unsigned int i = 0; i < REPEATS; i++) {
		post_recv(&pair->b, 0, 64);
		assert_ok(ibv_post_send(pair->a.qp, &wr, &bad)); /* FINDING buffer_changed */
		if (is_wrong())
			pair->a.buffer[63]++;
		assert_succeeds(pair->a.send_cq);
		assert_succeeds(pair->b.recv_cq);
		/* What was read late has the change. */
		assert_int_equal(pair->b.buffer[63], pair->a.buffer[63]);
		pair->a.buffer[63]++;
	}
}

/* Two sites in one function, of which only the second is wrong. The mistake is made once. */
static void buffer_changed_in_a_long_write(void **state)
{
	struct pair *pair = *state;
	struct ibv_sge first = sge_of(&pair->a, 0, 8);
	struct ibv_sge pieces[] = {sge_of(&pair->a, 8, 8), sge_of(&pair->a, 16, BUFFER - 16)};
	struct ibv_send_wr right = wr_of(&pair->a, IBV_WR_RDMA_WRITE, &first);
	struct ibv_send_wr wrong = wr_of(&pair->a, IBV_WR_RDMA_WRITE, pieces);

	wrong.num_sge = 2;
	assert_ok(ibv_post_send(pair->a.qp, &right, &bad));
	assert_ok(ibv_post_send(pair->a.qp, &wrong, &bad)); /* FINDING buffer_changed */
	assert_ok(ibv_req_notify_cq(pair->a.recv_cq, 0));
	pair->a.buffer[BUFFER / 2] ^= is_wrong();
	assert_succeeds(pair->a.send_cq);
	assert_succeeds(pair->a.send_cq);
}

/* The right twin sends inline. Neither polls, so the device has to go on by itself. */
static void buffer_changed_after_wr_complete(void **state)
{
	struct pair *pair = *state;
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(pair->a.qp);
	uint64_t deadline = now() + TIMEOUT_NS;

	ibv_wr_start(qp);
	ibv_wr_rdma_write(qp, pair->a.peer.key, pair->a.peer.addr);
	if (is_wrong())
		ibv_wr_set_sge(qp, pair->a.mr->lkey, (uintptr_t)pair->a.buffer, 8);
	else
		ibv_wr_set_inline_data(qp, pair->a.buffer, 8);
	assert_ok(ibv_wr_complete(qp)); /* FINDING buffer_changed */
	pair->a.buffer[0]++;
	while (*(volatile uint8_t *)&pair->b.buffer[7] != pair->a.buffer[7])
		assert_true(now() < deadline);
}

/* As in a ping-pong: the receive for the answer follows the send, and the program takes its time.
 */
static void buffer_changed_after_a_receive_and_a_sleep(void **state)
{
	struct pair *pair = *state;
	struct ibv_sge sge = sge_of(&pair->a, 0, 8);
	struct ibv_send_wr wr = wr_of(&pair->a, IBV_WR_SEND, &sge);

	pair->a.rnr_retry = 7;
	pair_reconnect(pair, IBV_QPT_RC);
	for (unsigned int i = 0; i < 4; i++) {
		post_recv(&pair->b, 0, 8);
		assert_ok(ibv_post_send(pair->a.qp, &wr, &bad)); /* FINDING buffer_changed */
		post_recv(&pair->a, 8, 8);
		usleep(500);
		pair->a.buffer[0] += is_wrong();
		assert_succeeds(pair->a.send_cq);
		post(&pair->b, IBV_WR_SEND, 0, 8);
		assert_succeeds(pair->a.recv_cq);
	}
}

static inline __attribute__((always_inline)) void write_and_change(struct endpoint *ep)
{
	struct ibv_sge sge = sge_of(ep, 0, 8);
	struct ibv_send_wr wr = wr_of(ep, IBV_WR_RDMA_WRITE, &sge);

	assert_ok(ibv_post_send(ep->qp, &wr, &bad)); /* FINDING buffer_changed */
	ep->buffer[0] += is_wrong();
	assert_succeeds(ep->send_cq);
}

static void buffer_changed_in_a_function_that_is_inlined_twice(void **state)
{
	struct pair *pair = *state;

	write_and_change(&pair->a);
	write_and_change(&pair->b);
}

/* The peer's receive shows that the buffer was read, as well as a completion does. */
static void right_to_reuse_a_buffer_that_has_arrived(void **state)
{
	struct pair *pair = *state;

	post_recv(&pair->b, 0, 8);
	post(&pair->a, IBV_WR_SEND, 0, 8);
	assert_succeeds(pair->b.recv_cq);
	pair->a.buffer[0]++;
	assert_succeeds(pair->a.send_cq);
}

/* The second write has no fence of its own, and is held while the read comes back. */
static void right_to_send_what_a_read_brings_behind_a_fence(void **state)
{
	struct pair *pair = *state;
	struct ibv_sge sge = sge_of(&pair->a, 0, 8);
	struct ibv_send_wr fenced = wr_of(&pair->a, IBV_WR_RDMA_WRITE, &sge);

	fenced.send_flags |= IBV_SEND_FENCE;
	for (unsigned int writes = 0; writes < DEPTH - 2; writes++) {
		pair->b.buffer[0]++;
		post(&pair->a, IBV_WR_RDMA_READ, 0, 8);
		assert_ok(post_wr(pair->a.qp, &fenced));
		for (unsigned int i = 0; i < writes; i++)
			post(&pair->a, IBV_WR_RDMA_WRITE, 0, 8);
		for (unsigned int i = 0; i < writes + 2; i++)
			assert_succeeds(pair->a.send_cq);
	}
}

static void send_to_parent(struct process parent, void *argument)
{
	struct endpoint ep;
	struct ibv_sge sge;
	struct ibv_send_wr wr;

	endpoint_open(&ep, IBV_QPT_RC, 1);
	ep.rnr_retry = 2;
	connect_to_process(parent, &ep);
	sge = sge_of(&ep, 0, 8);
	wr = wr_of(&ep, IBV_WR_SEND, &sge);
	await_notify(parent);
	assert_ok(ibv_post_send(ep.qp, &wr, &bad)); /* FINDING late_receive */
	assert_completes(ep.send_cq, is_wrong() ? IBV_WC_RNR_RETRY_EXC_ERR : IBV_WC_SUCCESS);
	endpoint_close(&ep);
}

static void late_receive_in_another_process(void **state)
{
	struct process child = child_start(send_to_parent, NULL);
	struct ibv_sge sge;
	struct ibv_recv_wr wr = {.sg_list = &sge, .num_sge = 1};
	struct endpoint ep;

	open_and_connect(child, &ep, IBV_QPT_RC, 2);
	sge = sge_of(&ep, 0, 8);
	if (!is_wrong())
		post_recv(&ep, 0, 8);
	notify(child);
	assert_ok(child_wait(child));
	assert_ok(ibv_post_recv(ep.qp, &wr, &bad_receive)); /* FINDING late_receive */
	endpoint_close(&ep);
}

/* The right twin is as late, but its sender retries for ever. */
static void late_receive_of_an_srq(void **state)
{
	struct pair *pair = *state;
	struct ibv_sge from = sge_of(&pair->a, 0, 8), to = sge_of(&pair->b, 0, 8);
	struct ibv_send_wr wr = wr_of(&pair->a, IBV_WR_SEND, &from);
	struct ibv_recv_wr receive = {.sg_list = &to, .num_sge = 1};
	struct ibv_srq *srq =
		ibv_create_srq(pair->b.pd, &(struct ibv_srq_init_attr){.attr = {4, 1, 0}});

	pair->b.srq = srq;
	pair->a.rnr_retry = is_wrong() ? 0 : 7;
	pair_reconnect(pair, IBV_QPT_RC);
	assert_ok(ibv_post_send(pair->a.qp, &wr, &bad));	   /* FINDING late_receive */
	assert_ok(ibv_post_srq_recv(srq, &receive, &bad_receive)); /* FINDING late_receive */
	assert_completes(pair->a.send_cq, is_wrong() ? IBV_WC_RNR_RETRY_EXC_ERR : IBV_WC_SUCCESS);
}

static struct rdma_cm_id *new_id(struct rdma_event_channel *channel)
{
	struct rdma_cm_id *id;

	assert_ok(rdma_create_id(channel, &id, NULL, RDMA_PS_TCP));
	return id;
}

static struct rdma_cm_event *expect_event(struct rdma_event_channel *channel,
					  enum rdma_cm_event_type type)
{
	struct rdma_cm_event *event;

	assert_true(is_readable(channel->fd, TIMEOUT_MS));
	assert_ok(rdma_get_cm_event(channel, &event));
	assert_string_equal(rdma_event_str(event->event), rdma_event_str(type));
	return event;
}

static struct sockaddr *loopback(struct sockaddr_in *addr, uint16_t port)
{
	*addr = (struct sockaddr_in){.sin_family = AF_INET,
				     .sin_port = htons(port),
				     .sin_addr = {htonl(INADDR_LOOPBACK)}};
	return (struct sockaddr *)addr;
}

static void be_rejected(struct process parent, void *port)
{
	struct rdma_event_channel *channel = rdma_create_event_channel();
	struct rdma_cm_id *id = new_id(channel);
	struct sockaddr_in addr;

	assert_ok(rdma_resolve_addr(id, NULL, loopback(&addr, *(uint16_t *)port), TIMEOUT_MS));
	rdma_ack_cm_event(expect_event(channel, RDMA_CM_EVENT_ADDR_RESOLVED));
	assert_ok(rdma_resolve_route(id, TIMEOUT_MS));
	rdma_ack_cm_event(expect_event(channel, RDMA_CM_EVENT_ROUTE_RESOLVED));
	assert_ok(rdma_connect(id, &(struct rdma_conn_param){.qp_num = 99}));
	rdma_ack_cm_event(expect_event(channel, RDMA_CM_EVENT_REJECTED));
	assert_ok(rdma_destroy_id(id));
	rdma_destroy_event_channel(channel);
}

/* The right twin's client has asked for another port. */
static void late_listener(void **state)
{
	uint16_t port = is_wrong() ? PORT : PORT / 10;
	struct rdma_event_channel *channel;
	struct sockaddr_in addr;
	struct rdma_cm_id *id;

	assert_ok(child_wait(child_start(be_rejected, &port)));
	channel = rdma_create_event_channel();
	id = new_id(channel);
	assert_ok(rdma_bind_addr(id, loopback(&addr, PORT)));
	assert_ok(rdma_listen(id, 1)); /* FINDING late_listener */
	assert_ok(rdma_destroy_id(id));
	rdma_destroy_event_channel(channel);
}

static void replace_page(uint8_t *page)
{
	assert_ptr_equal(mmap(page, PAGE, PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0),
			 page);
}

/* The right twin uses a page of the region that has stayed. */
static void stale_region_as_a_source(void **state)
{
	struct pair *pair = *state;
	struct ibv_sge sge = sge_of(&pair->a, is_wrong() ? 0 : PAGE, 8);
	struct ibv_send_wr wr = wr_of(&pair->a, IBV_WR_RDMA_WRITE, &sge);

	replace_page(pair->a.buffer);
	assert_ok(ibv_post_send(pair->a.qp, &wr, &bad)); /* FINDING stale_region */
	assert_completes(pair->a.send_cq, is_wrong() ? IBV_WC_LOC_PROT_ERR : IBV_WC_SUCCESS);
}

static void stale_region_as_a_target(void **state)
{
	struct pair *pair = *state;
	uint8_t *page = pair->b.buffer;
	struct ibv_mr *mr;

	if (!is_wrong())
		replace_page(page);
	mr = ibv_reg_mr(pair->b.pd, page, PAGE, ALL_ACCESS); /* FINDING stale_region */
	if (is_wrong())
		replace_page(page);
	pair->a.peer.key = mr->rkey;
	post(&pair->a, IBV_WR_RDMA_WRITE, 0, 8);
	assert_completes(pair->a.send_cq, is_wrong() ? IBV_WC_REM_ACCESS_ERR : IBV_WC_SUCCESS);
	assert_ok(ibv_dereg_mr(mr));
}

/* The right twin fills its queue too, but has signalled the first request. */
static void queue_stuck(void **state)
{
	struct pair *pair = *state;
	struct ibv_sge sge = sge_of(&pair->a, 0, 8);
	struct ibv_send_wr wr = wr_of(&pair->a, IBV_WR_RDMA_WRITE, &sge);

	for (unsigned int i = 0; i < DEPTH + REPEATS; i++) {
		int error;

		wr.send_flags = i == 0 && !is_wrong() ? IBV_SEND_SIGNALED : 0;
		error = ibv_post_send(pair->a.qp, &wr, &bad); /* FINDING queue_stuck */
		assert_int_equal(error, i < DEPTH ? 0 : ENOMEM);
	}
}

/* No post is refused. The right twin signals its last request. */
static void queue_stuck_when_just_full(void **state)
{
	struct pair *pair = *state;
	struct ibv_sge sge = sge_of(&pair->a, 0, 8);
	struct ibv_send_wr wr = wr_of(&pair->a, IBV_WR_RDMA_WRITE, &sge);

	for (unsigned int i = 1; i <= DEPTH; i++) {
		wr.send_flags = i == DEPTH && !is_wrong() ? IBV_SEND_SIGNALED : 0;
		assert_ok(ibv_post_send(pair->a.qp, &wr, &bad)); /* FINDING queue_stuck */
	}
}

static void *acknowledge_later(void *cq)
{
	usleep(20000);
	ibv_ack_cq_events(cq, 1);
	return NULL;
}

/* The right twin's acknowledgement comes from another thread, while the destruction waits. */
static void unacked_events_of_a_cq(void **state)
{
	struct pair *pair = *state;
	struct ibv_cq *other = pair->a.send_cq;
	struct ibv_cq *cq = ibv_create_cq(pair->a.context, 4, NULL, pair->a.channel, 0);
	pthread_t thread = 0;

	pair->a.send_cq = cq;
	pair_reconnect(pair, IBV_QPT_RC);
	assert_ok(ibv_req_notify_cq(cq, 0));
	post(&pair->a, IBV_WR_RDMA_WRITE, 0, 8);
	assert_ok(ibv_get_cq_event(pair->a.channel, &cq, &(void *){NULL}));
	pair->a.send_cq = other;
	endpoint_renew(&pair->a, IBV_QPT_RC);
	if (!is_wrong())
		assert_ok(pthread_create(&thread, NULL, acknowledge_later, cq));
	assert_ok(ibv_destroy_cq(cq)); /* FINDING unacked_events */
	if (is_wrong())
		ibv_ack_cq_events(cq, 1);
	else
		pthread_join(thread, NULL);
}

static void unacked_events_of_an_id(void **state)
{
	struct rdma_event_channel *channel = rdma_create_event_channel();
	struct rdma_cm_id *id = new_id(channel);
	struct rdma_cm_event *event;
	struct sockaddr_in addr;

	assert_ok(rdma_resolve_addr(id, NULL, loopback(&addr, PORT), TIMEOUT_MS));
	event = expect_event(channel, RDMA_CM_EVENT_ADDR_RESOLVED);
	if (!is_wrong())
		rdma_ack_cm_event(event);
	assert_ok(rdma_destroy_id(id)); /* FINDING unacked_events */
	if (is_wrong())
		rdma_ack_cm_event(event);
	rdma_destroy_event_channel(channel);
}

/* The pair's objects, of other contexts, stay alive in both twins. */
static void leak_of_a_pd(void **state)
{
	struct ibv_context *context = open_device();
	struct ibv_pd *pd = ibv_alloc_pd(context);

	if (!is_wrong())
		assert_ok(ibv_dealloc_pd(pd));
	assert_ok(ibv_close_device(context)); /* FINDING leak */
	if (is_wrong())
		assert_ok(ibv_dealloc_pd(pd));
}

static void leak_of_a_channel(void **state)
{
	struct ibv_context *context = open_device();
	struct ibv_comp_channel *channel = ibv_create_comp_channel(context);

	if (!is_wrong())
		assert_ok(ibv_destroy_comp_channel(channel));
	assert_ok(ibv_close_device(context)); /* FINDING leak */
	if (is_wrong())
		assert_ok(ibv_destroy_comp_channel(channel));
}

static void close_parents_context(struct process parent, void *context)
{
	assert_ok(ibv_close_device(context));
}

static void right_to_close_a_context_with_the_parents_objects(void **state)
{
	struct pair *pair = *state;

	assert_ok(child_wait(child_start(close_parents_context, pair->a.context)));
}

TOPIC("mistakes", pair_test(buffer_changed_of_a_send), pair_test(buffer_changed_in_a_long_write),
      pair_test(buffer_changed_after_wr_complete),
      pair_test(buffer_changed_after_a_receive_and_a_sleep),
      pair_test(buffer_changed_in_a_function_that_is_inlined_twice),
      pair_test(right_to_reuse_a_buffer_that_has_arrived),
      pair_test(right_to_send_what_a_read_brings_behind_a_fence),
      cmocka_unit_test(late_receive_in_another_process), pair_test(late_receive_of_an_srq),
      cmocka_unit_test(late_listener), pair_test(stale_region_as_a_source),
      pair_test(stale_region_as_a_target), pair_test(queue_stuck),
      pair_test(queue_stuck_when_just_full), pair_test(unacked_events_of_a_cq),
      cmocka_unit_test(unacked_events_of_an_id), pair_test(leak_of_a_pd),
      cmocka_unit_test(leak_of_a_channel),
      pair_test(right_to_close_a_context_with_the_parents_objects))
