/* SPDX-License-Identifier: BSD-3-Clause */
/* Makes XRC's objects, and runs the members of a domain. */
#include <fcntl.h>
#include <stdio.h>

#include "xrc.h"

struct member_request {
	uint32_t call;
	uint32_t value;
	union ibv_gid gid;
};

struct ibv_xrcd *xrc_open_domain(struct ibv_context *context, const char *path, int flags)
{
	struct ibv_xrcd_init_attr init = {IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS,
					  open(path, O_RDONLY | O_CREAT, 0600), flags};
	struct ibv_xrcd *xrcd;

	assert_true(init.fd >= 0);
	xrcd = ibv_open_xrcd(context, &init);
	close(init.fd);
	return xrcd;
}

struct xrc_address xrc_add_srq(struct endpoint *ep, struct ibv_xrcd *xrcd)
{
	struct xrc_address address = {(uintptr_t)ep->buffer, ep->mr->rkey, 0,
				      local_path(ep->context).grh.dgid};
	struct ibv_srq_init_attr_ex init = {
		.attr = {DEPTH, 1, 0},
		.comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD |
			     IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ,
		.srq_type = IBV_SRQT_XRC,
		.pd = ep->pd,
		.xrcd = xrcd,
		.cq = ep->recv_cq,
	};

	assert_non_null(ep->srq = ibv_create_srq_ex(ep->context, &init));
	assert_ok(ibv_get_srq_num(ep->srq, &address.srqn));
	return address;
}

struct ibv_qp *xrc_create_target(struct ibv_xrcd *xrcd)
{
	return ibv_create_qp_ex(xrcd->context,
				&(struct ibv_qp_init_attr_ex){.qp_type = IBV_QPT_XRC_RECV,
							      .comp_mask = IBV_QP_INIT_ATTR_XRCD,
							      .xrcd = xrcd});
}

struct ibv_qp *xrc_open_target(struct ibv_xrcd *xrcd, uint32_t qpn)
{
	struct ibv_qp_open_attr attr = {
		.comp_mask = IBV_QP_OPEN_ATTR_NUM | IBV_QP_OPEN_ATTR_XRCD | IBV_QP_OPEN_ATTR_TYPE,
		.qp_num = qpn,
		.xrcd = xrcd,
		.qp_type = IBV_QPT_XRC_RECV,
	};

	return ibv_open_qp(xrcd->context, &attr);
}

void xrc_connect(struct ibv_qp *qp, union ibv_gid gid, uint32_t peer_qpn)
{
	struct endpoint ep = {.qp = qp, .timeout = 17, .rnr_retry = 7};
	struct ibv_ah_attr path = local_path(qp->context);

	path.grh.dgid = gid;
	endpoint_connect_by(&ep, (struct endpoint_info){.qpn = peer_qpn}, path);
}

void xrc_post(struct endpoint *ep, const struct xrc_address *to, enum ibv_wr_opcode opcode,
	      uint32_t offset, uint32_t length)
{
	struct ibv_sge sge = sge_of(ep, offset, length);
	struct ibv_send_wr wr;

	ep->peer = (struct endpoint_info){.addr = to->addr, .key = to->key};
	wr = wr_of(ep, opcode, &sge);
	wr.imm_data = htobe32(offset);
	wr.qp_type.xrc.remote_srqn = to->srqn;
	assert_ok(post_wr(ep->qp, &wr));
}

static uint32_t next_event(struct ibv_qp *target)
{
	struct ibv_async_event event;

	do {
		assert_true(is_readable(target->context->async_fd, TIMEOUT_MS));
		assert_ok(ibv_get_async_event(target->context, &event));
		assert_ptr_equal(event.element.qp, target);
		ibv_ack_async_event(&event);
	} while (event.event_type == IBV_EVENT_COMM_EST);
	return event.event_type;
}

static uint32_t execute(struct endpoint *ep, struct ibv_xrcd *xrcd, struct ibv_qp **target,
			const struct member_request *request)
{
	struct ibv_wc wc;

	switch ((enum member_call)request->call) {
	case MEMBER_CREATE:
		assert_non_null(*target = xrc_create_target(xrcd));
		return (*target)->qp_num;
	case MEMBER_OPEN:
		*target = xrc_open_target(xrcd, request->value);
		return *target != NULL ? 0 : errno;
	case MEMBER_CONNECT:
		xrc_connect(*target, request->gid, request->value);
		break;
	case MEMBER_CLOSE:
		assert_ok(ibv_destroy_qp(*target));
		*target = NULL;
		break;
	case MEMBER_POST_RECV:
		for (uint32_t i = 0; i < request->value; i++)
			post_recv(ep, i * MEMBER_RECEIVE_BYTES, MEMBER_RECEIVE_BYTES);
		break;
	case MEMBER_RECEIVE:
		wc = assert_succeeds(ep->recv_cq);
		assert_int_equal(wc.qp_num, request->value);
		return be32toh(wc.imm_data);
	case MEMBER_SLEEP:
		assert_ok(ibv_req_notify_cq(ep->recv_cq, false));
		break;
	case MEMBER_STATE:
		return state_of(*target);
	case MEMBER_SET_STATE:
		set_state(*target, request->value);
		break;
	case MEMBER_EVENT:
		return next_event(*target);
	case MEMBER_HAS_RECEIVED:
		return has_pattern(ep->buffer, SENDER_SEED, 0, request->value);
	case MEMBER_END:
		if (*target != NULL)
			assert_ok(ibv_destroy_qp(*target));
		assert_ok(ibv_destroy_srq(ep->srq));
		ep->srq = NULL;
		assert_ok(ibv_close_xrcd(xrcd));
		endpoint_close(ep);
		break;
	}
	return 0;
}

static void serve(int socket, const char *domain_path)
{
	struct member_request request;
	struct ibv_qp *target = NULL;
	struct xrc_address address;
	struct ibv_xrcd *xrcd;
	struct endpoint ep;

	endpoint_open(&ep, IBV_QPT_RC, MEMBER_SEED);
	assert_non_null(xrcd = xrc_open_domain(ep.context, domain_path, O_CREAT));
	address = xrc_add_srq(&ep, xrcd);
	assert_int_equal(write(socket, &address, sizeof(address)), sizeof(address));
	do {
		uint32_t result;

		assert_int_equal(read(socket, &request, sizeof(request)), sizeof(request));
		result = execute(&ep, xrcd, &target, &request);
		assert_int_equal(write(socket, &result, sizeof(result)), sizeof(result));
		if (request.call == MEMBER_SLEEP)
			await_cq_event(&ep, ep.recv_cq);
	} while (request.call != MEMBER_END);
}

/* Its socket is its standard input. */
static void be_a_launched_member(void **state)
{
	serve(STDIN_FILENO, getenv("MEMBER_DOMAIN"));
}

static void become_member(struct process parent, void *domain_path)
{
	char program[4096] = "";

	if (getenv("MEMBER_LAUNCHER") == NULL) {
		serve(parent.socket, domain_path);
		return;
	}
	assert_true(readlink("/proc/self/exe", program, sizeof(program) - 1) > 0);
	assert_ok(setenv("MEMBER_DOMAIN", domain_path, true));
	assert_int_equal(dup2(parent.socket, STDIN_FILENO), STDIN_FILENO);
	execl("/bin/sh", "sh", "-c", "exec $MEMBER_LAUNCHER \"$0\" xrc_member >/dev/null", program,
	      NULL);
	fail();
}

struct member member_start(const char *domain_path)
{
	struct member member = {.process = child_start(become_member, (void *)domain_path)};

	assert_int_equal(read(member.process.socket, &member.address, sizeof(member.address)),
			 sizeof(member.address));
	return member;
}

static uint32_t send_request(const struct member *member, struct member_request request)
{
	uint32_t result;

	assert_int_equal(write(member->process.socket, &request, sizeof(request)), sizeof(request));
	assert_int_equal(read(member->process.socket, &result, sizeof(result)), sizeof(result));
	return result;
}

uint32_t member_call(const struct member *member, enum member_call call, uint32_t value)
{
	return send_request(member, (struct member_request){.call = call, .value = value});
}

void member_connect_to(const struct member *member, struct endpoint *ep, uint32_t qpn)
{
	send_request(member, (struct member_request){MEMBER_CONNECT, ep->qp->qp_num,
						     local_path(ep->context).grh.dgid});
	xrc_connect(ep->qp, member->address.gid, qpn);
}

uint32_t member_connect(const struct member *member, struct endpoint *ep)
{
	uint32_t qpn = member_call(member, MEMBER_CREATE, 0);

	member_connect_to(member, ep, qpn);
	return qpn;
}

void member_end(const struct member *member)
{
	member_call(member, MEMBER_END, 0);
	assert_ok(child_wait(member->process));
}

TOPIC("xrc_member", cmocka_unit_test(be_a_launched_member))
