/* SPDX-License-Identifier: BSD-3-Clause */
/* Posts requests, waits for completions, and checks the buffers' patterns. */
#include <poll.h>

#include "fixture.h"

/* Two seeds differ in every byte. */
static uint8_t pattern(uint8_t seed, size_t offset)
{
	return seed + (uint8_t)((uint32_t)offset * 0x9e3779b1 >> 24);
}

void fill_pattern(uint8_t *bytes, uint8_t seed, size_t length)
{
	for (size_t i = 0; i < length; i++)
		bytes[i] = pattern(seed, i);
}

bool has_pattern(const uint8_t *bytes, uint8_t seed, size_t offset, size_t length)
{
	for (size_t i = 0; i < length; i++)
		if (bytes[i] != pattern(seed, offset + i))
			return false;
	return true;
}

struct ibv_sge sge_of(const struct endpoint *ep, uint32_t offset, uint32_t length)
{
	return (struct ibv_sge){(uintptr_t)ep->buffer + offset, length, ep->mr->lkey};
}

struct ibv_send_wr wr_of(const struct endpoint *ep, enum ibv_wr_opcode opcode, struct ibv_sge *sge)
{
	uint64_t addr = ep->peer.addr + sge->addr - (uintptr_t)ep->buffer;
	struct ibv_send_wr wr = {.wr_id = sge->length,
				 .sg_list = sge,
				 .num_sge = 1,
				 .opcode = opcode,
				 .send_flags = IBV_SEND_SIGNALED,
				 .wr.rdma = {addr, ep->peer.key}};

	if (ep->qp->qp_type == IBV_QPT_UD)
		wr.wr.ud = (typeof(wr.wr.ud)){ep->ah, ep->peer.qpn, QKEY};
	else if (opcode == IBV_WR_ATOMIC_CMP_AND_SWP || opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
		wr.wr.atomic = (typeof(wr.wr.atomic)){addr, 1, 0, ep->peer.key};
	return wr;
}

int post_wr(struct ibv_qp *qp, struct ibv_send_wr *wr)
{
	struct ibv_send_wr *bad;

	return ibv_post_send(qp, wr, &bad);
}

void post(struct endpoint *ep, enum ibv_wr_opcode opcode, uint32_t offset, uint32_t length)
{
	struct ibv_sge sge = sge_of(ep, offset, length);
	struct ibv_send_wr wr = wr_of(ep, opcode, &sge);

	assert_ok(post_wr(ep->qp, &wr));
}

void post_recv(struct endpoint *ep, uint32_t offset, uint32_t length)
{
	struct ibv_sge sge = sge_of(ep, offset, length);
	struct ibv_recv_wr wr = {.wr_id = length, .sg_list = &sge, .num_sge = 1}, *bad;

	assert_ok(ep->srq != NULL ? ibv_post_srq_recv(ep->srq, &wr, &bad)
				  : ibv_post_recv(ep->qp, &wr, &bad));
}

struct ibv_wc next_completion(struct ibv_cq *cq)
{
	uint64_t deadline = now() + TIMEOUT_NS;
	struct ibv_wc wc;
	int count;

	while ((count = ibv_poll_cq(cq, 1, &wc)) == 0)
		assert_true(now() < deadline);
	assert_int_equal(count, 1);
	return wc;
}

struct ibv_wc check_completion(struct ibv_cq *cq, enum ibv_wc_status status, const char *file,
			       int line)
{
	struct ibv_wc wc = next_completion(cq);

	_assert_string_equal(ibv_wc_status_str(wc.status), ibv_wc_status_str(status), file, line);
	return wc;
}

void exchange(struct endpoint *from, struct endpoint *to)
{
	post_recv(to, 0, GRH + 8);
	post(from, IBV_WR_SEND, 0, 8);
	assert_succeeds(from->send_cq);
	assert_succeeds(to->recv_cq);
}

bool is_readable(int descriptor, int timeout_ms)
{
	return poll(&(struct pollfd){.fd = descriptor, .events = POLLIN}, 1, timeout_ms) == 1;
}

void await_cq_event(struct endpoint *ep, struct ibv_cq *expected)
{
	struct ibv_cq *cq;
	void *context;

	assert_true(is_readable(ep->channel->fd, TIMEOUT_MS));
	assert_ok(ibv_get_cq_event(ep->channel, &cq, &context));
	assert_ptr_equal(cq, expected);
	assert_ptr_equal(context, ep);
	ibv_ack_cq_events(cq, 1);
}
