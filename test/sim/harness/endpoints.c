/* SPDX-License-Identifier: BSD-3-Clause */
#include "sim.h"

struct sim_end *sim_end_create(struct sim_node *node, unsigned int engine)
{
	struct uroce_engine *holder = uroce_device_engine(node->device, engine);
	struct uroce_qp_init init = node->sim->init;
	struct sim_end *end = malloc(sizeof(*end));

	*end = (struct sim_end){.node = node, .next = node->ends};
	assert_ok(uroce_cq_create(holder, node->sim->cq_depth, &end->send_cq));
	assert_ok(uroce_cq_create(holder, node->sim->cq_depth, &end->recv_cq));
	init.send_cq = end->send_cq;
	init.recv_cq = end->recv_cq;
	init.srq = node->srq;
	init.context = end;
	assert_ok(uroce_qp_create(node->pd, &init, &end->qp));
	end->qpn = uroce_qp_number(end->qp);
	node->ends = end;
	return end;
}

void sim_ends_destroy(struct sim_node *node)
{
	while (node->ends != NULL) {
		struct sim_end *end = node->ends;

		node->ends = end->next;
		if (end->qp != NULL)
			uroce_qp_destroy(end->qp);
		if (end->ah != NULL)
			uroce_ah_destroy(end->ah);
		assert_ok(uroce_cq_destroy(end->send_cq));
		assert_ok(uroce_cq_destroy(end->recv_cq));
		free(end);
	}
	node->end = NULL;
}

struct uroce_qp_attr sim_attr_to(const struct sim_end *peer)
{
	struct uroce_qp_attr attr = peer->node->sim->attr;

	attr.peer = sim_host_addr(&peer->node->host);
	attr.peer_qpn = peer->qpn;
	attr.rq_psn = attr.sq_psn;
	return attr;
}

void sim_aim(struct sim_end *end, struct uroce_addr peer, uint32_t qpn)
{
	if (end->ah != NULL)
		uroce_ah_destroy(end->ah);
	assert_ok(uroce_ah_create(end->node->device, end->node->pd,
				  &(struct uroce_ah_attr){.peer = peer}, &end->ah));
	end->peer_qpn = qpn;
}

void sim_connect(struct sim_end *one, struct sim_end *other)
{
	struct uroce_qp_attr to_other = sim_attr_to(other), to_one = sim_attr_to(one);

	assert_ok(uroce_qp_connect(one->qp, &to_other));
	assert_ok(uroce_qp_connect(other->qp, &to_one));
	if (one->node->sim->init.type == UROCE_QP_UD) {
		sim_aim(one, to_other.peer, other->qpn);
		sim_aim(other, to_one.peer, one->qpn);
	}
}

void sim_reconnect_on(struct sim *sim, unsigned int engine)
{
	sim_settle(sim);
	FOR_EACH (node, sim->nodes) {
		sim_ends_destroy(node);
		memcpy(node->buffer, node->original, SIM_BUFFER);
		/* A spare QP keeps the two QPNs apart, so that taking one for the other shows. */
		if (node == sim->b)
			sim_end_create(node, engine);
		node->end = sim_end_create(node, engine);
	}
	sim_connect(sim->a->end, sim->b->end);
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

struct uroce_qp_status sim_status(const struct sim_end *end)
{
	struct uroce_qp_status status;

	uroce_qp_query(end->qp, &status);
	return status;
}

void sim_set_state(struct sim_end *end, enum uroce_qp_state state)
{
	assert_ok(uroce_qp_modify(end->qp, &(struct uroce_qp_attr){.state = state},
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

uint64_t sim_post(struct sim_end *end, enum uroce_wr_opcode opcode, uint32_t offset,
		  uint32_t length)
{
	struct uroce_sge sge = sim_sge(end->node, offset, length);
	struct uroce_send_wr wr = sim_wr(end->node, opcode, &sge, offset);

	if (end->ah != NULL) {
		wr.ah = end->ah;
		wr.remote_qpn = end->peer_qpn;
		wr.remote_key = SIM_QKEY;
	}
	assert_ok(uroce_post_send(end->qp, &wr));
	return wr.wr_id;
}

uint64_t sim_post_recv(struct sim_end *end, uint32_t offset, uint32_t length)
{
	struct uroce_sge sge = sim_sge(end->node, offset, length);
	struct uroce_recv_wr wr = {++end->node->sim->last_wr_id, &sge, 1};

	assert_ok(end->node->srq != NULL ? uroce_post_srq_recv(end->node->srq, &wr)
					 : uroce_post_recv(end->qp, &wr));
	return wr.wr_id;
}

uint64_t sim_post_with(struct sim_end *end, enum uroce_wr_opcode opcode, struct uroce_sge sge,
		       uint32_t key, uint64_t addr)
{
	struct uroce_send_wr wr = sim_wr(end->node, opcode, &sge, 0);

	wr.imm = wr.remote_key = key;
	wr.remote_addr = addr;
	wr.ah = end->ah;
	wr.remote_qpn = end->peer_qpn;
	assert_ok(uroce_post_send(end->qp, &wr));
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
					 node->iova + offset, length, SIM_ALL_REMOTE};
}

uint64_t sim_post_bind(struct sim_end *end, const struct uroce_mw_binding *binding)
{
	struct uroce_send_wr wr = sim_wr(end->node, UROCE_WR_BIND_MW, NULL, 0);

	wr.sge_count = 0;
	wr.binding = binding;
	assert_ok(uroce_post_send(end->qp, &wr));
	return wr.wr_id;
}

uint64_t *sim_word(const struct sim_node *node, uint32_t offset)
{
	return (uint64_t *)(node->buffer + offset);
}
