/* SPDX-License-Identifier: BSD-3-Clause */
/* Extended CQs, completion channels and asynchronous events. */
#include <fcntl.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <time.h>

#include "fixture.h"

static uint64_t device_clock(struct ibv_context *context)
{
	struct ibv_values_ex values = {.comp_mask = IBV_VALUES_MASK_RAW_CLOCK};

	assert_ok(ibv_query_rt_values_ex(context, &values));
	return values.raw_clock.tv_sec * SECONDS + values.raw_clock.tv_nsec;
}

static struct ibv_cq_ex *extend_recv_cq(struct pair *pair)
{
	struct ibv_cq *old = pair->b.recv_cq;
	struct ibv_cq_ex *cq = ibv_create_cq_ex(
		pair->b.context,
		&(struct ibv_cq_init_attr_ex){
			.cqe = DEPTH,
			.wc_flags = IBV_WC_STANDARD_FLAGS | IBV_WC_EX_WITH_COMPLETION_TIMESTAMP |
				    IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK});

	assert_non_null(cq);
	pair->b.recv_cq = ibv_cq_ex_to_cq(cq);
	pair_reconnect(pair, IBV_QPT_RC);
	assert_ok(ibv_destroy_cq(old));
	return cq;
}

static void extended_cq_has_each_completions_time(void **state)
{
	struct pair *pair = *state;
	struct ibv_cq_ex *cq = extend_recv_cq(pair);
	struct ibv_poll_cq_attr attr = {0};
	uint64_t clock[4] = {device_clock(pair->b.context)};
	time_t began = time(NULL);

	assert_int_equal(ibv_start_poll(cq, &attr), ENOENT);
	for (uint32_t i = 1; i < COUNT_OF(clock); i++) {
		post_recv(&pair->b, 0, 100 + i);
		post(&pair->a, IBV_WR_SEND, 0, i);
		assert_succeeds(pair->a.send_cq);
		clock[i] = device_clock(pair->b.context);
	}
	for (uint32_t i = 1; i < COUNT_OF(clock); i++) {
		assert_ok(i == 1 ? ibv_start_poll(cq, &attr) : ibv_next_poll(cq));
		assert_int_equal(cq->wr_id, 100 + i);
		assert_int_equal(cq->status, IBV_WC_SUCCESS);
		assert_int_equal(ibv_wc_read_opcode(cq), IBV_WC_RECV);
		assert_int_equal(ibv_wc_read_byte_len(cq), i);
		assert_int_equal(ibv_wc_read_qp_num(cq), pair->b.qp->qp_num);
		assert_in_range(ibv_wc_read_completion_ts(cq), clock[i - 1], clock[i]);
		assert_in_range(ibv_wc_read_completion_wallclock_ns(cq) / SECONDS, began - 1,
				time(NULL) + 1);
	}
	assert_int_equal(ibv_next_poll(cq), ENOENT);
	ibv_end_poll(cq);
}

static void each_arming_gives_one_event(void **state)
{
	struct pair *pair = *state;
	struct endpoint *b = &pair->b;
	struct ibv_cq *cq;
	void *context;

	assert_ok(fcntl(b->channel->fd, F_SETFL, O_NONBLOCK));
	exchange(&pair->a, b);
	assert_false(is_readable(b->channel->fd, 0));
	for (unsigned int i = 0; i < 3; i++) {
		assert_ok(ibv_req_notify_cq(b->recv_cq, false));
		exchange(&pair->a, b);
		exchange(&pair->a, b);
	}
	for (unsigned int i = 0; i < 3; i++) {
		assert_true(is_readable(b->channel->fd, 0));
		await_cq_event(b, b->recv_cq);
	}
	assert_false(is_readable(b->channel->fd, 0));
	assert_fails(ibv_get_cq_event(b->channel, &cq, &context), -1, EAGAIN);
}

/* UCX does not poll again before it sleeps. */
static void arming_reports_what_came_since_an_empty_poll(void **state)
{
	struct pair *pair = *state;
	struct endpoint *b = &pair->b;

	assert_empty(b->recv_cq);
	post_recv(b, 0, 8);
	post(&pair->a, IBV_WR_SEND, 0, 8);
	assert_succeeds(pair->a.send_cq);
	assert_ok(ibv_req_notify_cq(b->recv_cq, false));
	await_cq_event(b, b->recv_cq);
	assert_ok(ibv_req_notify_cq(b->recv_cq, false));
	assert_false(is_readable(b->channel->fd, 0));
	assert_succeeds(b->recv_cq);
}

static void solicited_only_waits_for_the_flag_or_an_error(void **state)
{
	struct pair *pair = *state;
	struct ibv_send_wr wr = {.opcode = IBV_WR_SEND, .send_flags = IBV_SEND_SOLICITED};

	assert_ok(ibv_req_notify_cq(pair->b.recv_cq, true));
	exchange(&pair->a, &pair->b);
	assert_false(is_readable(pair->b.channel->fd, 0));
	post_recv(&pair->b, 0, 8);
	assert_ok(post_wr(pair->a.qp, &wr));
	await_cq_event(&pair->b, pair->b.recv_cq);
	assert_int_equal(assert_succeeds(pair->b.recv_cq).wc_flags, 0);

	assert_ok(ibv_req_notify_cq(pair->b.recv_cq, true));
	set_state(pair->b.qp, IBV_QPS_ERR);
	post_recv(&pair->b, 0, 8);
	await_cq_event(&pair->b, pair->b.recv_cq);
	assert_completes(pair->b.recv_cq, IBV_WC_WR_FLUSH_ERR);
}

/* perftest polls once for each event, however many completions there are. */
static void blocking_wait_reports_what_a_poll_has_left(void **state)
{
	struct pair *pair = *state;
	struct endpoint *b = &pair->b;
	struct ibv_cq *cq;
	void *context;

	for (unsigned int i = 0; i < 3; i++) {
		post_recv(b, 0, 8);
		post(&pair->a, IBV_WR_SEND, 0, 8);
		assert_succeeds(pair->a.send_cq);
	}
	for (unsigned int left = 2; left != 0; left--) {
		assert_ok(ibv_req_notify_cq(b->recv_cq, false));
		assert_succeeds(b->recv_cq);
		assert_ok(fcntl(b->channel->fd, F_SETFL, O_NONBLOCK));
		assert_fails(ibv_get_cq_event(b->channel, &cq, &context), -1, EAGAIN);
		assert_ok(fcntl(b->channel->fd, F_SETFL, 0));
		assert_ok(ibv_get_cq_event(b->channel, &cq, &context));
		assert_ptr_equal(cq, b->recv_cq);
		ibv_ack_cq_events(cq, 1);
	}
	assert_succeeds(b->recv_cq);
	/* The last event has disarmed the CQ. */
	exchange(&pair->a, b);
	assert_false(is_readable(b->channel->fd, 0));
}

static void epoll_wakes_for_each_event(void **state)
{
	static const uint32_t modes[] = {EPOLLIN, EPOLLIN | EPOLLET};
	struct pair *pair = *state;

	FOR_EACH (mode, modes) {
		struct epoll_event event = {.events = *mode};
		int set = epoll_create1(0);

		assert_ok(epoll_ctl(set, EPOLL_CTL_ADD, pair->b.channel->fd, &event));
		for (unsigned int i = 0; i < 100; i++) {
			assert_int_equal(epoll_wait(set, &event, 1, 0), 0);
			assert_ok(ibv_req_notify_cq(pair->b.recv_cq, false));
			post_recv(&pair->b, 0, 8);
			post(&pair->a, IBV_WR_SEND, 0, 8);
			assert_int_equal(epoll_wait(set, &event, 1, TIMEOUT_MS), 1);
			await_cq_event(&pair->b, pair->b.recv_cq);
			assert_succeeds(pair->b.recv_cq);
			assert_succeeds(pair->a.send_cq);
		}
		close(set);
	}
}

static void expect_async(struct endpoint *ep, enum ibv_event_type type, const void *object,
			 struct ibv_async_event *event)
{
	assert_true(is_readable(ep->context->async_fd, TIMEOUT_MS));
	assert_ok(ibv_get_async_event(ep->context, event));
	assert_string_equal(ibv_event_type_str(event->event_type), ibv_event_type_str(type));
	assert_ptr_equal(event->element.qp, object);
}

static void expect_and_ack_async(struct endpoint *ep, enum ibv_event_type type, const void *object)
{
	struct ibv_async_event event;

	expect_async(ep, type, object, &event);
	ibv_ack_async_event(&event);
}

static void break_key(struct pair *pair)
{
	pair->a.peer.key ^= 1;
	post(&pair->a, IBV_WR_RDMA_WRITE, 0, 8);
	assert_completes(pair->a.send_cq, IBV_WC_REM_ACCESS_ERR);
}

static void qp_events_go_to_its_own_context(void **state)
{
	struct pair *pair = *state;
	struct ibv_qp_attr drain = {.qp_state = IBV_QPS_SQD, .en_sqd_async_notify = 1};
	struct ibv_async_event event;

	set_state(pair->a.qp, IBV_QPS_SQD);
	set_state(pair->a.qp, IBV_QPS_RTS);
	assert_ok(ibv_modify_qp(pair->a.qp, &drain, IBV_QP_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY));
	expect_and_ack_async(&pair->a, IBV_EVENT_SQ_DRAINED, pair->a.qp);
	set_state(pair->a.qp, IBV_QPS_RTS);
	break_key(pair);
	expect_and_ack_async(&pair->b, IBV_EVENT_QP_ACCESS_ERR, pair->b.qp);
	assert_int_equal(state_of(pair->b.qp), IBV_QPS_ERR);
	assert_ok(fcntl(pair->a.context->async_fd, F_SETFL, O_NONBLOCK));
	assert_fails(ibv_get_async_event(pair->a.context, &event), -1, EAGAIN);
}

static void srq_raises_its_limit_and_last_wqe_events(void **state)
{
	struct pair *pair = *state;
	struct ibv_srq_attr attr = {.srq_limit = 2};

	pair->b.srq = ibv_create_srq(pair->b.pd, &(struct ibv_srq_init_attr){.attr = {8, 1, 0}});
	pair_reconnect(pair, IBV_QPT_RC);
	post_recv(&pair->b, 0, 8);
	post_recv(&pair->b, 0, 8);
	assert_ok(ibv_modify_srq(pair->b.srq, &attr, IBV_SRQ_LIMIT));
	exchange(&pair->a, &pair->b);
	assert_false(is_readable(pair->b.context->async_fd, 0));
	post(&pair->a, IBV_WR_SEND, 0, 8);
	expect_and_ack_async(&pair->b, IBV_EVENT_SRQ_LIMIT_REACHED, pair->b.srq);
	assert_ok(ibv_query_srq(pair->b.srq, &attr));
	assert_int_equal(attr.srq_limit, 0);
	assert_int_equal(ibv_destroy_srq(pair->b.srq), EBUSY);
	set_state(pair->b.qp, IBV_QPS_ERR);
	expect_and_ack_async(&pair->b, IBV_EVENT_QP_LAST_WQE_REACHED, pair->b.qp);
}

static void cq_overrun_raises_cq_err_and_qp_fatal(void **state)
{
	struct pair *pair = *state;

	assert_ok(ibv_resize_cq(pair->a.send_cq, 1));
	for (int i = 0; i <= pair->a.send_cq->cqe; i++)
		post(&pair->a, IBV_WR_RDMA_WRITE, 0, 8);
	expect_and_ack_async(&pair->a, IBV_EVENT_CQ_ERR, pair->a.send_cq);
	expect_and_ack_async(&pair->a, IBV_EVENT_QP_FATAL, pair->a.qp);
}

/* Leaves b with unread events of its QP and of its receive CQ. Returns that CQ, replaced. */
static struct ibv_cq *cause_events(struct pair *pair)
{
	struct ibv_cq *cq = pair->b.recv_cq;

	assert_ok(ibv_req_notify_cq(cq, false));
	exchange(&pair->a, &pair->b);
	break_key(pair);
	pair->b.recv_cq = ibv_create_cq(pair->b.context, 1, NULL, NULL, 0);
	return cq;
}

static void unread_events_go_with_their_object(void **state)
{
	struct pair *pair = *state;
	struct ibv_cq *cq = cause_events(pair);

	assert_true(is_readable(pair->b.context->async_fd, 0));
	assert_true(is_readable(pair->b.channel->fd, 0));
	endpoint_renew(&pair->b, IBV_QPT_RC);
	assert_ok(ibv_destroy_cq(cq));
	assert_false(is_readable(pair->b.context->async_fd, 0));
	assert_false(is_readable(pair->b.channel->fd, 0));
}

struct late_acker {
	struct ibv_async_event event;
	struct ibv_cq *cq;
	_Atomic unsigned int acknowledged;
};

static void *acknowledge_late(void *argument)
{
	struct late_acker *late_acker = argument;

	usleep(20000);
	late_acker->acknowledged++;
	ibv_ack_async_event(&late_acker->event);
	usleep(20000);
	late_acker->acknowledged++;
	ibv_ack_cq_events(late_acker->cq, 1);
	return NULL;
}

static void destroying_waits_for_acknowledgements(void **state)
{
	struct pair *pair = *state;
	struct late_acker late_acker = {.cq = cause_events(pair)};
	pthread_t thread;

	assert_ok(ibv_get_cq_event(pair->b.channel, &late_acker.cq, &(void *){NULL}));
	expect_async(&pair->b, IBV_EVENT_QP_ACCESS_ERR, pair->b.qp, &late_acker.event);
	assert_ok(pthread_create(&thread, NULL, acknowledge_late, &late_acker));
	endpoint_renew(&pair->b, IBV_QPT_RC);
	assert_true(late_acker.acknowledged >= 1);
	assert_ok(ibv_destroy_cq(late_acker.cq));
	assert_int_equal(late_acker.acknowledged, 2);
	pthread_join(thread, NULL);
}

/* Sleeps for each message and answers it. Sends raise no event, so only a message wakes it. */
static void ping_pong(struct endpoint *ep, bool goes_first)
{
	struct ibv_send_wr wr = {.opcode = IBV_WR_SEND};
	unsigned int cycles = short_or_full(2000, 1000000);

	for (unsigned int i = 0; i < cycles + !goes_first; i++) {
		if (i < cycles) {
			assert_ok(ibv_req_notify_cq(ep->recv_cq, false));
			post_recv(ep, 0, 8);
		}
		wr.send_flags = i % (DEPTH / 2) == 0 ? IBV_SEND_SIGNALED : 0;
		if (goes_first || i != 0)
			assert_ok(post_wr(ep->qp, &wr));
		if (i == cycles)
			break;
		await_cq_event(ep, ep->recv_cq);
		assert_int_equal(ibv_poll_cq(ep->recv_cq, 1, &(struct ibv_wc){0}), 1);
		if (i % (DEPTH / 2) == 1)
			assert_true(ibv_poll_cq(ep->send_cq, 4, (struct ibv_wc[4]){0}) >= 0);
	}
}

static void return_each_message(struct process parent, void *unused)
{
	struct endpoint ep;

	open_and_connect(parent, &ep, IBV_QPT_RC, 0);
	ping_pong(&ep, false);
	await_notify(parent);
}

static void arming_and_sleeping_loses_no_event(void **state)
{
	struct process child = child_start(return_each_message, NULL);
	struct endpoint ep;

	open_and_connect(child, &ep, IBV_QPT_RC, 0);
	ping_pong(&ep, true);
	assert_false(is_readable(ep.channel->fd, 0));
	notify(child);
	assert_ok(child_wait(child));
	endpoint_close(&ep);
}

TOPIC("events", pair_test(extended_cq_has_each_completions_time),
      pair_test(each_arming_gives_one_event),
      pair_test(arming_reports_what_came_since_an_empty_poll),
      pair_test(solicited_only_waits_for_the_flag_or_an_error),
      pair_test(blocking_wait_reports_what_a_poll_has_left), pair_test(epoll_wakes_for_each_event),
      pair_test(qp_events_go_to_its_own_context),
      pair_test(srq_raises_its_limit_and_last_wqe_events),
      pair_test(cq_overrun_raises_cq_err_and_qp_fatal),
      pair_test(unread_events_go_with_their_object),
      pair_test(destroying_waits_for_acknowledgements),
      cmocka_unit_test(arming_and_sleeping_loses_no_event))
