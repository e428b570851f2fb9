/* SPDX-License-Identifier: BSD-3-Clause */
/* The QPs of both nodes, the requests that they post, and the checks of their completions. */
#include "program.h"

#define MOST_REQUESTS 8192
#define MOST_PACKETS 5
#define XRC_SRQS 3

struct uroce_addr group;

static struct pair pairs[7], *favourite;
/* A second handle of b's target, on its last engine; or NULL. */
static struct uroce_qp *opened;
/* By wr_id. */
static struct request {
	const struct sim_endpoint *ep; /* NULL: not posted, or completed */
	bool is_shared;
	uint32_t length;
} requests[MOST_REQUESTS];

static void post_receive(struct sim_endpoint *ep, struct uroce_srq *srq, uint32_t length)
{
	/* The second piece ends with the area, so that a byte too many lands on poison. */
	struct uroce_sge sges[] = {
		sim_sge(ep->node, 3, length / 3),
		sim_sge(ep->node, OPEN_LENGTH - (length - length / 3), length - length / 3)};
	struct uroce_recv_wr wr = {++sim->last_wr_id, sges, COUNT_OF(sges)};

	if (wr.wr_id < MOST_REQUESTS &&
	    (srq != NULL ? uroce_post_srq_recv(srq, &wr) : uroce_post_recv(ep->qp, &wr)) == 0)
		requests[wr.wr_id] = (struct request){ep, srq != NULL, length};
}

static bool is_target(const struct sim_endpoint *ep)
{
	return ep == pairs[5].b || ep == pairs[6].a;
}

/* A target's receives go to its SRQs in turn. */
static struct uroce_srq *srq_of(const struct sim_endpoint *ep)
{
	if (is_target(ep))
		return ep->node->xrc_srqs[sim->last_wr_id % XRC_SRQS].srq;
	return ep == pairs[3].b || ep == pairs[4].b ? sim->b->srq : NULL;
}

static void refill_receives(struct sim_endpoint *ep, unsigned int count)
{
	while (count-- > 0)
		post_receive(ep, srq_of(ep), MOST_PACKETS * sim->attr.mtu + UROCE_GRH_LENGTH);
}

static void open_pair(struct pair *pair, enum uroce_qp_type type, unsigned int engine)
{
	pair->type = sim->init.type = type;
	if (is_xrc(pair))
		sim->init.type = type == UROCE_QP_XRC_SEND ? UROCE_QP_XRC_RECV : UROCE_QP_XRC_SEND;
	pair->a = sim_endpoint_create(sim->a, 0);
	sim->init.type = type;
	pair->b = sim_endpoint_create(sim->b, engine);
	sim_connect(pair->a, pair->b);
	if (type == UROCE_QP_UD)
		assert_ok(uroce_qp_attach(pair->b->qp, &group));
	refill_receives(pair->a, 2);
	refill_receives(pair->b, 4);
}

void program_open(void)
{
	unsigned int last = sim->b->port.link.queue_count - 1;

	memset(pairs, 0, sizeof(pairs));
	group = sim_parse(sim->config.ipv6 ? "ff0e::1:2:3" : "239.129.2.3");
	open_pair(&pairs[0], UROCE_QP_RC, last);
	open_pair(&pairs[1], UROCE_QP_UC, 0);
	open_pair(&pairs[2], UROCE_QP_UD, last);
	assert_ok(uroce_srq_create(uroce_device_engine(sim->b->device, 0), sim->b->pd,
				   &(struct uroce_srq_attr){.max_wr = 64, .max_sge = 2}, NULL,
				   &sim->b->srq));
	open_pair(&pairs[3], UROCE_QP_RC, 0);
	open_pair(&pairs[4], UROCE_QP_UD, 0);
	assert_ok(uroce_srq_arm(sim->b->srq, 2));
	FOR_EACH (node, sim->nodes)
		for (unsigned int i = 0; i < XRC_SRQS; i++)
			sim_xrc_srq_create(node, i % (last + 1), node->pd);
	open_pair(&pairs[5], UROCE_QP_XRC_RECV, 0);
	open_pair(&pairs[6], UROCE_QP_XRC_SEND, last);
	favourite = &pairs[take_chance(3) ? 5 : 0];
}

struct pair *take_pair(void)
{
	return take_chance(2) ? &take_of(pairs) : favourite;
}

uint32_t take_srqn(struct sim_endpoint *initiator)
{
	if (initiator->peer_qpn == 0 || take_chance(3))
		initiator->peer_qpn = initiator->node->peer->xrc_srqs[take_below(XRC_SRQS)].number;
	return take_near(initiator->peer_qpn, 3);
}

static struct sim_endpoint *take_endpoint(const struct pair *pair)
{
	return take_node() == sim->a ? pair->a : pair->b;
}

static void poll_queue(const struct sim_endpoint *ep, struct uroce_cq *cq)
{
	uint64_t previous = 0;
	struct uroce_wc wc;
	int count;

	while ((count = uroce_cq_poll(cq, &wc, 1)) > 0) {
		struct request *request = &requests[wc.wr_id % MOST_REQUESTS];

		assert_in_range(wc.wr_id, previous + 1, sim->last_wr_id);
		assert_true(request->ep == ep || (request->is_shared && srq_of(ep) != NULL));
		assert_int_equal(wc.qpn, ep->qpn);
		if (wc.status == UROCE_WC_SUCCESS && wc.opcode != UROCE_WC_RECV_WRITE_WITH_IMM)
			assert_in_range(wc.byte_len, 0, request->length);
		*request = (struct request){0};
		previous = wc.wr_id;
	}
	assert_ok(count);
}

static void poll_endpoint(const struct sim_endpoint *ep)
{
	poll_queue(ep, ep->send_cq);
	poll_queue(ep, ep->recv_cq);
	for (unsigned int i = 0; i < XRC_SRQS && is_target(ep); i++)
		poll_queue(ep, ep->node->xrc_srqs[i].cq);
}

void program_poll(void)
{
	FOR_EACH (pair, pairs) {
		poll_endpoint(pair->a);
		poll_endpoint(pair->b);
	}
}

static void flush_pair(const struct pair *pair)
{
	sim_set_state(pair->a, UROCE_QP_ERROR);
	sim_set_state(pair->b, UROCE_QP_ERROR);
	sim_settle(sim);
	program_poll();
}

void program_close(void)
{
	if (opened != NULL)
		open_or_close_target();
	FOR_EACH (pair, pairs)
		flush_pair(pair);
	for (uint64_t id = 0; id <= sim->last_wr_id && id < MOST_REQUESTS; id++) {
		assert_true(requests[id].ep == NULL || requests[id].is_shared);
		requests[id] = (struct request){0};
	}
}

void post_send(void)
{
	static const enum uroce_wr_opcode opcodes[] = {
		UROCE_WR_READ,	    UROCE_WR_SEND,	     UROCE_WR_WRITE,
		UROCE_WR_FETCH_ADD, UROCE_WR_CMP_SWAP,	     UROCE_WR_ATOMIC_WRITE,
		UROCE_WR_BIND_MW,   UROCE_WR_LOCAL_INV,	     UROCE_WR_SEND_WITH_INV,
		UROCE_WR_READ,	    UROCE_WR_WRITE_WITH_IMM, UROCE_WR_SEND_WITH_IMM,
		UROCE_WR_FLUSH};
	struct pair *pair = take_pair();
	struct sim_endpoint *ep = take_endpoint(pair);
	enum uroce_wr_opcode opcode = take_of(opcodes);
	bool is_atomic = opcode == UROCE_WR_FETCH_ADD || opcode == UROCE_WR_CMP_SWAP ||
			 opcode == UROCE_WR_ATOMIC_WRITE;
	uint32_t length = is_atomic ? 8 : take_length(pair->type == UROCE_QP_UD ? 1 : MOST_PACKETS);
	struct uroce_sge sge = sim_sge(ep->node, OPEN_LENGTH - length, length);
	struct uroce_send_wr wr = sim_wr(ep->node, opcode, &sge, 0);
	struct uroce_mw_binding binding;

	if (ep == pair->a || opcode == UROCE_WR_LOCAL_INV)
		take_target(length, &wr.remote_key, &wr.remote_addr);
	wr.imm = wr.remote_key;
	if (opcode == UROCE_WR_FLUSH)
		wr.flush = take_flush(length);
	if (opcode == UROCE_WR_BIND_MW) {
		binding = take_binding();
		wr.binding = &binding;
		wr.sge_count = 0;
	}
	if (pair->type == UROCE_QP_UD) {
		wr.ah = ep->ah;
		wr.remote_qpn = ep->peer_qpn;
		wr.remote_key = SIM_QKEY;
	}
	if (is_xrc(pair))
		wr.remote_srqn = take_srqn(ep);
	wr.flags |= take_chance(8) ? UROCE_SEND_FENCE : 0;
	if (wr.wr_id < MOST_REQUESTS && uroce_post_send(ep->qp, &wr) == 0)
		requests[wr.wr_id] = (struct request){ep, false, length};
	if (!take_chance(4))
		sim_settle(sim);
}

void post_receives(void)
{
	struct sim_endpoint *ep = take_endpoint(take_pair());

	post_receive(ep, srq_of(ep), take_length(MOST_PACKETS));
	refill_receives(ep, take_below(4));
}

static void reconnect_endpoint(struct sim_endpoint *ep, const struct sim_endpoint *peer)
{
	struct uroce_qp_attr attr = sim_attr_to(peer);

	sim_set_state(ep, UROCE_QP_RESET);
	assert_ok(uroce_qp_connect(ep->qp, &attr));
	refill_receives(ep, 4);
}

/* Reconnects the failed QPs. Otherwise most of a script would meet a QP that drops everything. */
void reconnect(void)
{
	FOR_EACH (pair, pairs) {
		if (sim_status(pair->a).attr.state < UROCE_QP_SQE &&
		    sim_status(pair->b).attr.state < UROCE_QP_SQE)
			continue;
		flush_pair(pair);
		reconnect_endpoint(pair->a, pair->b);
		reconnect_endpoint(pair->b, pair->a);
	}
}

/* Tries a state change on one of node b's QPs, which may refuse it. */
void change_state(void)
{
	static const enum uroce_qp_state states[] = {UROCE_QP_RTS, UROCE_QP_SQD, UROCE_QP_RTS,
						     UROCE_QP_ERROR};
	struct pair *pair = take_pair();
	struct uroce_qp_attr attr = sim_attr_to(pair->a);

	attr.state = take_of(states);
	uroce_qp_modify(pair->b->qp, &attr, UROCE_QP_ATTR_STATE);
	if (attr.state != UROCE_QP_SQD)
		return;
	attr.max_dest_rd_atomic = take_below(40);
	uroce_qp_modify(pair->b->qp, &attr, UROCE_QP_ATTR_PATH);
	uroce_qp_modify(pair->b->qp, &attr, UROCE_QP_ATTR_MAX_DEST_RD_ATOMIC);
}

/* The new SRQ has another number, so requests for the old one may still come. */
void replace_xrc_srq(void)
{
	struct sim_xrc_srq *srq = &sim->b->xrc_srqs[take_below(XRC_SRQS)];

	sim_xrc_srq_destroy(srq);
	sim_xrc_srq_renew(srq, sim->b->pd);
}

void open_or_close_target(void)
{
	struct uroce_engine *last =
		uroce_device_engine(sim->b->device, sim->b->port.link.queue_count - 1);

	if (opened == NULL) {
		assert_ok(uroce_xrc_qp_open(last, sim->b->xrcd, pairs[5].b->qpn, NULL, &opened));
		return;
	}
	uroce_qp_destroy(opened);
	opened = NULL;
}
