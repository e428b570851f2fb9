/* SPDX-License-Identifier: BSD-3-Clause */
/* Creates and connects endpoints, and posts their work requests. */
#include "sim.h"

struct sim_endpoint *sim_endpoint_create(struct sim_node *node, unsigned int engine)
{
	struct uroce_engine *owner = uroce_device_engine(node->device, engine);
	struct uroce_qp_init init = node->sim->init;
	struct sim_endpoint *ep = malloc(sizeof(*ep));

	*ep = (struct sim_endpoint){.node = node, .next = node->endpoints};
	assert_ok(uroce_cq_create(owner, node->sim->cq_depth, &ep->send_cq));
	assert_ok(uroce_cq_create(owner, node->sim->cq_depth, &ep->recv_cq));
	init.send_cq = ep->send_cq;
	init.recv_cq = ep->recv_cq;
	init.srq = node->srq;
	init.context = ep;
	if (init.type == UROCE_QP_XRC_RECV)
		assert_ok(uroce_xrc_qp_create(owner, sim_xrcd(node), ep, &ep->qp));
	else
		assert_ok(uroce_qp_create(node->pd, &init, &ep->qp));
	ep->qpn = uroce_qp_number(ep->qp);
	node->endpoints = ep;
	return ep;
}

void sim_endpoints_destroy(struct sim_node *node)
{
	while (node->endpoints != NULL) {
		struct sim_endpoint *ep = node->endpoints;

		node->endpoints = ep->next;
		if (ep->qp != NULL)
			uroce_qp_destroy(ep->qp);
		if (ep->ah != NULL)
			uroce_ah_destroy(ep->ah);
		assert_ok(uroce_cq_destroy(ep->send_cq));
		assert_ok(uroce_cq_destroy(ep->recv_cq));
		free(ep);
	}
	node->ep = NULL;
}

struct uroce_qp_attr sim_attr_to(const struct sim_endpoint *peer)
{
	struct uroce_qp_attr attr = peer->node->sim->attr;

	attr.peer = sim_host_addr(&peer->node->host);
	attr.peer_qpn = peer->qpn;
	attr.rq_psn = attr.sq_psn;
	return attr;
}

void sim_set_ud_peer(struct sim_endpoint *ep, struct uroce_addr peer, uint32_t qpn)
{
	if (ep->ah != NULL)
		uroce_ah_destroy(ep->ah);
	assert_ok(uroce_ah_create(ep->node->device, ep->node->pd,
				  &(struct uroce_ah_attr){.peer = peer}, &ep->ah));
	ep->peer_qpn = qpn;
}

void sim_connect(struct sim_endpoint *one, struct sim_endpoint *other)
{
	struct uroce_qp_attr to_other = sim_attr_to(other), to_one = sim_attr_to(one);

	assert_ok(uroce_qp_connect(one->qp, &to_other));
	assert_ok(uroce_qp_connect(other->qp, &to_one));
	if (one->node->sim->init.type == UROCE_QP_UD) {
		sim_set_ud_peer(one, to_other.peer, other->qpn);
		sim_set_ud_peer(other, to_one.peer, one->qpn);
	}
}

void sim_reconnect_on(struct sim *sim, unsigned int engine)
{
	enum uroce_qp_type type = sim->init.type;

	sim_settle(sim);
	FOR_EACH (node, sim->nodes) {
		sim_endpoints_destroy(node);
		memcpy(node->buffer, node->original, sim_buffer_size(sim));
		/* A spare QP makes the two QPNs differ, so that confusing them shows. */
		if (node == sim->b)
			sim_endpoint_create(node, engine);
		if (node == sim->b && type == UROCE_QP_XRC_SEND)
			sim->init.type = UROCE_QP_XRC_RECV;
		node->ep = sim_endpoint_create(node, engine);
	}
	sim->init.type = type;
	sim_connect(sim->a->ep, sim->b->ep);
	sim_settle(sim);
	sim_clear(sim);
}

void sim_reconnect(struct sim *sim)
{
	sim_reconnect_on(sim, 0);
}

void sim_reconnect_as(struct sim *sim, enum uroce_qp_type type)
{
	sim->init.type = type;
	sim_reconnect(sim);
}

struct uroce_qp_status sim_status(const struct sim_endpoint *ep)
{
	struct uroce_qp_status status;

	uroce_qp_query(ep->qp, &status);
	return status;
}

void sim_set_state(struct sim_endpoint *ep, enum uroce_qp_state state)
{
	assert_ok(uroce_qp_modify(ep->qp, &(struct uroce_qp_attr){.state = state},
				  UROCE_QP_ATTR_STATE));
}

struct uroce_sge sim_sge(const struct sim_node *node, uint32_t offset, uint32_t length)
{
	return (struct uroce_sge){node->iova + offset, length, node->key};
}

struct uroce_send_wr sim_wr(const struct sim_node *node, enum uroce_wr_opcode opcode,
			    const struct uroce_sge *sge, uint32_t offset)
{
	return (struct uroce_send_wr){
		.wr_id = ++node->sim->last_wr_id,
		.sges = sge,
		.sge_count = 1,
		.opcode = opcode,
		.flags = UROCE_SEND_SIGNALED,
		.imm = SIM_IMM,
		.remote_addr = node->peer->iova + offset,
		.remote_key = node->peer->key,
		.compare_add = 1,
	};
}

uint64_t sim_post(struct sim_endpoint *ep, enum uroce_wr_opcode opcode, uint32_t offset,
		  uint32_t length)
{
	struct uroce_sge sge = sim_sge(ep->node, offset, length);
	struct uroce_send_wr wr = sim_wr(ep->node, opcode, &sge, offset);

	wr.ah = ep->ah;
	wr.remote_qpn = ep->peer_qpn;
	if (ep->ah != NULL)
		wr.remote_key = SIM_QKEY;
	assert_ok(uroce_post_send(ep->qp, &wr));
	return wr.wr_id;
}

uint64_t sim_post_recv(struct sim_endpoint *ep, uint32_t offset, uint32_t length)
{
	struct uroce_sge sge = sim_sge(ep->node, offset, length);
	struct uroce_recv_wr wr = {++ep->node->sim->last_wr_id, &sge, 1};

	assert_ok(ep->node->srq != NULL ? uroce_post_srq_recv(ep->node->srq, &wr)
					: uroce_post_recv(ep->qp, &wr));
	return wr.wr_id;
}

uint64_t sim_post_with(struct sim_endpoint *ep, enum uroce_wr_opcode opcode, struct uroce_sge sge,
		       uint32_t key, uint64_t addr)
{
	struct uroce_send_wr wr = sim_wr(ep->node, opcode, &sge, 0);

	wr.imm = wr.remote_key = key;
	wr.remote_addr = addr;
	wr.ah = ep->ah;
	wr.remote_qpn = ep->peer_qpn;
	assert_ok(uroce_post_send(ep->qp, &wr));
	return wr.wr_id;
}

struct uroce_mw *sim_window(struct sim_node *node, enum uroce_mw_type type)
{
	assert_true(node->window_count < SIM_MAX_WINDOWS);
	assert_ok(uroce_mw_create(node->pd, type, &node->windows[node->window_count]));
	return node->windows[node->window_count++];
}

struct uroce_mw_binding sim_binding(const struct sim_node *node, struct uroce_mw *window,
				    uint32_t offset, uint32_t length)
{
	uint32_t key = uroce_mw_key(window);

	return (struct uroce_mw_binding){(key & ~0xffU) | (uint8_t)(key + 1), node->key,
					 node->iova + offset, length,
					 SIM_ALL_REMOTE | sim_flush_access(node->sim)};
}

uint64_t sim_post_bind(struct sim_endpoint *ep, const struct uroce_mw_binding *binding)
{
	struct uroce_send_wr wr = sim_wr(ep->node, UROCE_WR_BIND_MW, NULL, 0);

	wr.sge_count = 0;
	wr.binding = binding;
	assert_ok(uroce_post_send(ep->qp, &wr));
	return wr.wr_id;
}

uint64_t *sim_word(const struct sim_node *node, uint32_t offset)
{
	return (uint64_t *)(node->buffer + offset);
}
