/* SPDX-License-Identifier: BSD-3-Clause */
/* One initiator, and processes that share its target. Those may be on another host. */
#include "xrc.h"

#define MEMBERS 3
#define DOMAIN "domain"

struct job {
	struct endpoint ep;
	struct member members[MEMBERS]; /* the first has created the target */
	uint32_t qpn;
};

static int setup(void **state)
{
	static struct job job;

	FOR_EACH (member, job.members)
		*member = member_start(DOMAIN);
	endpoint_open(&job.ep, IBV_QPT_XRC_SEND, SENDER_SEED);
	job.qpn = member_connect(&job.members[0], &job.ep);
	*state = &job;
	return 0;
}

static void kill_member(struct member *member)
{
	child_kill(member->process);
	member->process.pid = 0;
}

static int teardown(void **state)
{
	struct job *job = *state;

	FOR_EACH (member, job->members)
		if (member->process.pid != 0)
			member_end(member);
	endpoint_close(&job->ep);
	return 0;
}

static void assert_delivers(struct job *job, const struct member *member)
{
	member_call(member, MEMBER_POST_RECV, 1);
	xrc_post(&job->ep, &member->address, IBV_WR_SEND_WITH_IMM, 0, MEMBER_RECEIVE_BYTES);
	assert_succeeds(job->ep.send_cq);
	assert_int_equal(member_call(member, MEMBER_RECEIVE, job->qpn), 0);
	assert_true(member_call(member, MEMBER_HAS_RECEIVED, MEMBER_RECEIVE_BYTES));
}

static void assert_send_fails(struct job *job, struct xrc_address to, enum ibv_wc_status status)
{
	xrc_post(&job->ep, &to, IBV_WR_SEND, 0, 8);
	assert_completes(job->ep.send_cq, status);
}

static void shorten_timeout(struct ibv_qp *qp)
{
	set_state(qp, IBV_QPS_SQD);
	assert_ok(ibv_modify_qp(qp, &(struct ibv_qp_attr){.timeout = 12, .retry_cnt = 1},
				IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT));
	set_state(qp, IBV_QPS_RTS);
}

static void each_member_gets_its_own_messages_in_order(void **state)
{
	enum {
		ROUNDS = DEPTH / MEMBERS
	};
	struct job *job = *state;

	FOR_EACH (member, job->members)
		member_call(member, MEMBER_POST_RECV, ROUNDS);
	for (uint32_t round = 0; round < ROUNDS; round++)
		FOR_EACH (member, job->members)
			xrc_post(&job->ep, &member->address, IBV_WR_SEND_WITH_IMM,
				 round * MEMBER_RECEIVE_BYTES, MEMBER_RECEIVE_BYTES);
	for (uint32_t i = 0; i < ROUNDS * MEMBERS; i++)
		assert_succeeds(job->ep.send_cq);
	FOR_EACH (member, job->members) {
		for (uint32_t round = 0; round < ROUNDS; round++)
			assert_int_equal(member_call(member, MEMBER_RECEIVE, job->qpn),
					 round * MEMBER_RECEIVE_BYTES);
		assert_true(
			member_call(member, MEMBER_HAS_RECEIVED, ROUNDS * MEMBER_RECEIVE_BYTES));
	}
}

/* Where they can, the later requests to each member go directly, and the atomics as frames. */
static void writes_reads_and_atomics_reach_each_members_memory(void **state)
{
	enum {
		PART = 20011,
		PARTS = 4,
		COUNTER = BUFFER - 8
	};
	struct job *job = *state;
	struct endpoint *ep = &job->ep;
	uint64_t *counter = (uint64_t *)(ep->buffer + COUNTER);
	uint64_t first = 0;

	for (uint32_t round = 0; round < 3; round++) {
		FOR_EACH (member, job->members) {
			fill_pattern(ep->buffer, SENDER_SEED, BUFFER);
			for (uint32_t i = 0; i < PARTS; i++)
				xrc_post(ep, &member->address, IBV_WR_RDMA_WRITE,
					 (round * PARTS + i) * PART, PART);
			xrc_post(ep, &member->address, IBV_WR_ATOMIC_FETCH_AND_ADD, COUNTER, 8);
			xrc_post(ep, &member->address, IBV_WR_RDMA_READ, BUFFER / 2, PART);
			for (uint32_t i = 0; i < PARTS + 2; i++)
				assert_succeeds(ep->send_cq);
			first = first ?: *counter;
			assert_int_equal(*counter, first + round);
			assert_true(has_pattern(ep->buffer + BUFFER / 2, MEMBER_SEED, BUFFER / 2,
						PART));
			assert_true(member_call(member, MEMBER_HAS_RECEIVED,
						(round + 1) * PARTS * PART));
		}
	}
}

static void member_that_sleeps_on_its_channel_is_woken(void **state)
{
	struct job *job = *state;

	for (unsigned int i = 0; i < 2 * MEMBERS; i++) {
		const struct member *member = &job->members[i % MEMBERS];

		member_call(member, MEMBER_POST_RECV, 1);
		member_call(member, MEMBER_SLEEP, 0);
		xrc_post(&job->ep, &member->address, IBV_WR_SEND_WITH_IMM, i, 8);
		assert_int_equal(member_call(member, MEMBER_RECEIVE, job->qpn), i);
		assert_succeeds(job->ep.send_cq);
	}
}

static void stopped_creator_holds_up_no_other_member(void **state)
{
	struct job *job = *state;

	child_stop(job->members[0].process);
	assert_delivers(job, &job->members[1]);
	assert_delivers(job, &job->members[2]);
	child_continue(job->members[0].process);
	assert_delivers(job, &job->members[0]);
}

static void opened_target_outlives_its_creators_handle(void **state)
{
	struct job *job = *state;

	assert_delivers(job, &job->members[0]);
	assert_ok(member_call(&job->members[1], MEMBER_OPEN, job->qpn));
	member_call(&job->members[0], MEMBER_CLOSE, 0);
	FOR_EACH (member, job->members)
		assert_delivers(job, member);
	assert_int_equal(member_call(&job->members[1], MEMBER_STATE, 0), IBV_QPS_RTS);

	member_call(&job->members[1], MEMBER_CLOSE, 0);
	assert_int_equal(member_call(&job->members[2], MEMBER_OPEN, job->qpn), EINVAL);
	member_call(&job->members[2], MEMBER_POST_RECV, 1);
	shorten_timeout(job->ep.qp);
	assert_send_fails(job, job->members[2].address, IBV_WC_RETRY_EXC_ERR);
}

static void opened_target_outlives_its_killed_creator(void **state)
{
	struct job *job = *state;

	assert_delivers(job, &job->members[0]);
	assert_ok(member_call(&job->members[1], MEMBER_OPEN, job->qpn));
	kill_member(&job->members[0]);
	assert_delivers(job, &job->members[1]);
	/* By now every process has seen the exit. */
	usleep(250000);
	assert_delivers(job, &job->members[2]);
	assert_delivers(job, &job->members[1]);
}

static void target_ends_with_its_only_holder(void **state)
{
	struct job *job = *state;

	assert_delivers(job, &job->members[1]);
	kill_member(&job->members[0]);
	assert_int_equal(member_call(&job->members[1], MEMBER_OPEN, job->qpn), EINVAL);
	assert_int_equal(member_call(&job->members[2], MEMBER_OPEN, job->qpn), EINVAL);
}

static void any_holder_can_reset_and_reconnect_the_target(void **state)
{
	struct job *job = *state;

	FOR_EACH (member, job->members)
		assert_delivers(job, member);
	assert_ok(member_call(&job->members[1], MEMBER_OPEN, job->qpn));
	member_call(&job->members[1], MEMBER_SET_STATE, IBV_QPS_ERR);
	assert_int_equal(member_call(&job->members[0], MEMBER_STATE, 0), IBV_QPS_ERR);
	member_call(&job->members[0], MEMBER_SET_STATE, IBV_QPS_RESET);
	endpoint_renew(&job->ep, IBV_QPT_XRC_SEND);
	member_connect_to(&job->members[1], &job->ep, job->qpn);
	FOR_EACH (member, job->members)
		assert_delivers(job, member);
}

static void failure_at_one_member_reaches_every_holder(void **state)
{
	struct job *job = *state;
	struct xrc_address wrong = job->members[2].address;

	assert_ok(member_call(&job->members[1], MEMBER_OPEN, job->qpn));
	wrong.key++;
	xrc_post(&job->ep, &wrong, IBV_WR_RDMA_WRITE, 0, 8);
	assert_completes(job->ep.send_cq, IBV_WC_REM_ACCESS_ERR);
	for (unsigned int i = 0; i < 2; i++) {
		assert_int_equal(member_call(&job->members[i], MEMBER_EVENT, 0),
				 IBV_EVENT_QP_ACCESS_ERR);
		assert_int_equal(member_call(&job->members[i], MEMBER_STATE, 0), IBV_QPS_ERR);
	}
}

static void srq_of_another_domain_is_refused(void **state)
{
	struct job *job = *state;
	struct member stranger = member_start("other-domain");

	assert_int_equal(member_call(&stranger, MEMBER_OPEN, job->qpn), EINVAL);
	member_call(&stranger, MEMBER_POST_RECV, 1);
	assert_send_fails(job, stranger.address, IBV_WC_REM_INV_REQ_ERR);
	assert_false(member_call(&stranger, MEMBER_HAS_RECEIVED, 8));
	assert_int_equal(member_call(&job->members[0], MEMBER_EVENT, 0), IBV_EVENT_QP_REQ_ERR);
	member_end(&stranger);
}

static void killed_member_fails_only_what_is_sent_to_it(void **state)
{
	struct job *job = *state;

	assert_delivers(job, &job->members[2]);
	kill_member(&job->members[2]);
	usleep(250000);
	assert_delivers(job, &job->members[1]);
	assert_send_fails(job, job->members[2].address, IBV_WC_REM_INV_REQ_ERR);
}

TOPIC("xrc_sharing", fixture_test(each_member_gets_its_own_messages_in_order),
      fixture_test(writes_reads_and_atomics_reach_each_members_memory),
      fixture_test(member_that_sleeps_on_its_channel_is_woken),
      fixture_test(stopped_creator_holds_up_no_other_member),
      fixture_test(opened_target_outlives_its_creators_handle),
      fixture_test(opened_target_outlives_its_killed_creator),
      fixture_test(target_ends_with_its_only_holder),
      fixture_test(any_holder_can_reset_and_reconnect_the_target),
      fixture_test(failure_at_one_member_reaches_every_holder),
      fixture_test(srq_of_another_domain_is_refused),
      fixture_test(killed_member_fails_only_what_is_sent_to_it))
