/* SPDX-License-Identifier: BSD-3-Clause */
/* The rules of XRC's verbs objects, and what only the local device does with them. */
#include <fcntl.h>
#include <sys/resource.h>

#include "xrc.h"

#define DOMAIN "domain"

/* Endpoint a is the initiator, and b has the SRQ. */
struct connection {
	struct pair *pair;
	struct ibv_xrcd *xrcd;
	struct ibv_qp *target;
	struct xrc_address address;
};

static int setup(void **state)
{
	static struct connection made;
	struct pair *pair;

	pair_setup(state);
	made.pair = pair = *state;
	assert_non_null(made.xrcd = xrc_open_domain(pair->b.context, DOMAIN, O_CREAT));
	assert_non_null(made.target = xrc_create_target(made.xrcd));
	made.address = xrc_add_srq(&pair->b, made.xrcd);
	endpoint_renew(&pair->a, IBV_QPT_XRC_SEND);
	xrc_connect(pair->a.qp, made.address.gid, made.target->qp_num);
	xrc_connect(made.target, made.address.gid, pair->a.qp->qp_num);
	*state = &made;
	return 0;
}

static int teardown(void **state)
{
	struct connection *made = *state;

	assert_ok(ibv_destroy_qp(made->target));
	assert_int_equal(ibv_close_xrcd(made->xrcd), EBUSY);
	assert_ok(ibv_destroy_srq(made->pair->b.srq));
	made->pair->b.srq = NULL;
	assert_ok(ibv_close_xrcd(made->xrcd));
	*state = made->pair;
	return pair_teardown(state);
}

static void domain_exists_while_any_process_has_it_open(void **state)
{
	struct ibv_context *context = open_device();
	struct ibv_xrcd *xrcd, *again;
	struct member member;

	assert_fails(xrc_open_domain(context, DOMAIN, 0), NULL, EAGAIN);
	member = member_start(DOMAIN);
	assert_fails(xrc_open_domain(context, DOMAIN, O_CREAT | O_EXCL), NULL, EINVAL);
	assert_non_null(xrcd = xrc_open_domain(context, DOMAIN, 0));
	child_kill(member.process);
	assert_fails(xrc_open_domain(context, DOMAIN, O_CREAT | O_EXCL), NULL, EINVAL);
	assert_non_null(again = xrc_open_domain(context, DOMAIN, 0));
	assert_ok(ibv_close_xrcd(xrcd));
	assert_ok(ibv_close_xrcd(again));
	assert_fails(xrc_open_domain(context, DOMAIN, 0), NULL, EAGAIN);
	assert_non_null(xrcd = xrc_open_domain(context, DOMAIN, O_CREAT | O_EXCL));
	assert_ok(ibv_close_xrcd(xrcd));
	assert_ok(ibv_close_device(context));
}

static void new_file_never_has_a_removed_files_domain(void **state)
{
	struct ibv_context *context = open_device();
	struct ibv_xrcd *xrcds[8];

	FOR_EACH (xrcd, xrcds) {
		assert_non_null(*xrcd = xrc_open_domain(context, DOMAIN, O_CREAT | O_EXCL));
		assert_ok(unlink(DOMAIN));
	}
	FOR_EACH (xrcd, xrcds)
		assert_ok(ibv_close_xrcd(*xrcd));
	assert_ok(ibv_close_device(context));
}

static void domain_is_refused_if_its_file_cannot_be_kept(void **state)
{
	struct ibv_context *context = ((struct connection *)*state)->xrcd->context;
	struct ibv_xrcd_init_attr init = {IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS,
					  open("other", O_RDONLY | O_CREAT, 0600), O_CREAT};
	struct ibv_xrcd *xrcd;
	struct rlimit limit;
	int error;

	assert_ok(getrlimit(RLIMIT_NOFILE, &limit));
	assert_ok(setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, limit.rlim_max}));
	xrcd = ibv_open_xrcd(context, &init);
	error = errno;
	assert_ok(setrlimit(RLIMIT_NOFILE, &limit));
	assert_null(xrcd);
	assert_int_equal(error, EMFILE);
	assert_fails(xrc_open_domain(context, "other", 0), NULL, EAGAIN);
	close(init.fd);
}

static void domain_without_a_file_is_always_new(void **state)
{
	struct connection *made = *state;
	struct ibv_xrcd_init_attr init = {IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS, -1,
					  O_CREAT};
	struct ibv_xrcd *one = ibv_open_xrcd(made->xrcd->context, &init);
	struct ibv_xrcd *other = ibv_open_xrcd(made->xrcd->context, &init);
	struct ibv_qp *target = xrc_create_target(one);
	struct ibv_qp *opened = xrc_open_target(one, target->qp_num);

	assert_int_equal(opened->qp_num, target->qp_num);
	assert_fails(xrc_open_target(other, target->qp_num), NULL, EINVAL);
	assert_ok(ibv_destroy_qp(target));
	assert_int_equal(ibv_close_xrcd(one), EBUSY);
	assert_ok(ibv_destroy_qp(opened));
	assert_ok(ibv_close_xrcd(one));
	assert_ok(ibv_close_xrcd(other));
}

static void wrong_calls_are_refused(void **state)
{
	struct connection *made = *state;
	struct endpoint *a = &made->pair->a, *b = &made->pair->b;
	struct ibv_xrcd_init_attr init = {IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS, 9999,
					  O_CREAT};
	struct ibv_qp_init_attr_ex with_xrc_srq = qp_init_for(b, IBV_QPT_RC);
	struct ibv_qp_init_attr_ex without_domain = qp_init_for(a, IBV_QPT_XRC_RECV);
	struct ibv_srq *plain =
		ibv_create_srq(a->pd, &(struct ibv_srq_init_attr){.attr = {1, 1, 0}});
	struct ibv_send_wr send = {.opcode = IBV_WR_SEND, .qp_type.xrc.remote_srqn = 1 << 24};
	struct ibv_recv_wr receive = {0}, *bad;

	assert_fails(ibv_open_xrcd(a->context, &init), NULL, EBADF);
	init.comp_mask = IBV_XRCD_INIT_ATTR_FD;
	assert_fails(ibv_open_xrcd(a->context, &init), NULL, EINVAL);
	assert_fails(ibv_create_qp_ex(b->context, &with_xrc_srq), NULL, EINVAL);
	assert_fails(ibv_create_qp_ex(a->context, &without_domain), NULL, EINVAL);
	assert_fails(xrc_open_target(made->xrcd, a->qp->qp_num), NULL, EINVAL);
	assert_int_equal(ibv_get_srq_num(plain, &(uint32_t){0}), EOPNOTSUPP);
	assert_int_equal(post_wr(a->qp, &send), EINVAL);
	assert_int_equal(post_wr(made->target, &send), EINVAL);
	assert_int_equal(ibv_post_recv(a->qp, &receive, &bad), EINVAL);
	assert_int_equal(ibv_post_recv(made->target, &receive, &bad), EINVAL);
	assert_int_equal(ibv_destroy_cq(b->recv_cq), EBUSY);
	assert_ok(ibv_destroy_srq(plain));
}

static void each_handle_in_a_process_gets_the_event(void **state)
{
	struct connection *made = *state;
	struct endpoint *a = &made->pair->a;
	struct ibv_xrcd *xrcd = xrc_open_domain(a->context, DOMAIN, 0);
	struct ibv_qp *first = made->target;
	struct ibv_qp *handles[] = {xrc_open_target(xrcd, first->qp_num),
				    xrc_open_target(made->xrcd, first->qp_num)};

	made->target = handles[1];
	assert_ok(ibv_destroy_qp(first));
	made->address.srqn++;
	xrc_post(a, &made->address, IBV_WR_SEND, 0, 8);
	assert_completes(a->send_cq, IBV_WC_REM_INV_REQ_ERR);
	FOR_EACH (handle, handles) {
		struct ibv_async_event event;

		assert_ok(ibv_get_async_event((*handle)->context, &event));
		assert_int_equal(event.event_type, IBV_EVENT_QP_REQ_ERR);
		assert_ptr_equal(event.element.qp, *handle);
		ibv_ack_async_event(&event);
	}
	assert_ok(ibv_destroy_qp(handles[0]));
	assert_ok(ibv_close_xrcd(xrcd));
}

static void each_handle_shows_the_gid_that_another_has_set(void **state)
{
	struct connection *made = *state;
	uint8_t index = local_path(made->xrcd->context).grh.sgid_index;
	struct ibv_qp *target = xrc_create_target(made->xrcd);
	struct ibv_qp *handles[] = {target, xrc_open_target(made->xrcd, target->qp_num)};

	assert_int_not_equal(index, 0);
	xrc_connect(target, made->address.gid, made->pair->a.qp->qp_num);
	FOR_EACH (handle, handles) {
		struct ibv_qp_attr attr;

		assert_ok(ibv_query_qp(*handle, &attr, IBV_QP_AV, &(struct ibv_qp_init_attr){0}));
		assert_int_equal(attr.ah_attr.grh.sgid_index, index);
		assert_ok(ibv_destroy_qp(*handle));
	}
}

static void keys_must_be_of_the_srqs_pd(void **state)
{
	struct connection *made = *state;
	struct endpoint *a = &made->pair->a, *b = &made->pair->b;

	for (uint32_t i = 0; i < 3; i++) {
		xrc_post(a, &made->address, IBV_WR_RDMA_WRITE, i * 100, 100);
		assert_succeeds(a->send_cq);
	}
	assert_true(has_pattern(b->buffer, a->seed, 0, 300));
	made->address.addr = (uintptr_t)a->buffer;
	made->address.key = a->mr->rkey;
	xrc_post(a, &made->address, IBV_WR_RDMA_WRITE, 0, 100);
	assert_completes(a->send_cq, IBV_WC_REM_ACCESS_ERR);
}

static void leave_everything_open(struct process parent, void *qpn)
{
	struct ibv_context *context = open_device();
	struct ibv_xrcd *xrcd = xrc_open_domain(context, DOMAIN, 0);

	assert_non_null(xrc_open_target(xrcd, *(uint32_t *)qpn));
	assert_non_null(xrc_create_target(xrcd));
	assert_ok(ibv_close_device(context));
}

static void child_that_closes_its_device_leaves_the_parents_target(void **state)
{
	struct connection *made = *state;

	assert_ok(child_wait(child_start(leave_everything_open, &made->target->qp_num)));
	post_recv(&made->pair->b, 0, 8);
	xrc_post(&made->pair->a, &made->address, IBV_WR_SEND, 0, 8);
	assert_int_equal(assert_succeeds(made->pair->b.recv_cq).qp_num, made->target->qp_num);
}

/* The first member learns how far the requests have got only from the target's entry. */
static void writes_and_reads_complete_at_a_stopped_member(void **state)
{
	struct member members[] = {member_start(DOMAIN), member_start(DOMAIN)};
	struct endpoint ep;
	uint32_t qpn;

	endpoint_open(&ep, IBV_QPT_XRC_SEND, SENDER_SEED);
	qpn = member_connect(&members[0], &ep);
	xrc_post(&ep, &members[1].address, IBV_WR_RDMA_WRITE, 0, 8);
	assert_succeeds(ep.send_cq);
	member_call(&members[1], MEMBER_POST_RECV, 1);
	child_stop(members[1].process);
	xrc_post(&ep, &members[1].address, IBV_WR_RDMA_WRITE, 0, BUFFER / 2);
	xrc_post(&ep, &members[1].address, IBV_WR_RDMA_READ, BUFFER / 2, BUFFER / 2);
	assert_succeeds(ep.send_cq);
	assert_succeeds(ep.send_cq);
	assert_true(has_pattern(ep.buffer + BUFFER / 2, MEMBER_SEED, BUFFER / 2, BUFFER / 2));

	member_call(&members[0], MEMBER_POST_RECV, 1);
	xrc_post(&ep, &members[0].address, IBV_WR_SEND_WITH_IMM, 7, 8);
	assert_succeeds(ep.send_cq);
	assert_int_equal(member_call(&members[0], MEMBER_RECEIVE, qpn), 7);
	child_continue(members[1].process);
	assert_true(member_call(&members[1], MEMBER_HAS_RECEIVED, BUFFER / 2));

	/* The stopped member's replica does not know of this, but must not be written to. */
	child_stop(members[1].process);
	member_call(&members[0], MEMBER_SET_STATE, IBV_QPS_ERR);
	xrc_post(&ep, &members[1].address, IBV_WR_RDMA_WRITE, BUFFER / 2, 8);
	usleep(20000);
	assert_empty(ep.send_cq);
	child_continue(members[1].process);
	FOR_EACH (member, members)
		member_end(member);
	endpoint_close(&ep);
}

TOPIC("xrc_objects", cmocka_unit_test(domain_exists_while_any_process_has_it_open),
      cmocka_unit_test(new_file_never_has_a_removed_files_domain),
      fixture_test(domain_is_refused_if_its_file_cannot_be_kept),
      fixture_test(domain_without_a_file_is_always_new), fixture_test(wrong_calls_are_refused),
      fixture_test(each_handle_in_a_process_gets_the_event),
      fixture_test(each_handle_shows_the_gid_that_another_has_set),
      fixture_test(keys_must_be_of_the_srqs_pd),
      fixture_test(child_that_closes_its_device_leaves_the_parents_target),
      cmocka_unit_test(writes_and_reads_complete_at_a_stopped_member))
