/* SPDX-License-Identifier: BSD-3-Clause */
/* A node's XRC domain and its SRQs. */
#include "sim.h"

struct uroce_xrcd *sim_xrcd(struct sim_node *node)
{
	if (node->xrcd == NULL)
		assert_ok(uroce_xrcd_open(node->device, -1, 0, &node->xrcd));
	return node->xrcd;
}

struct sim_xrc_srq *sim_xrc_srq_create(struct sim_node *node, unsigned int engine,
				       struct uroce_pd *pd)
{
	struct sim_xrc_srq *srq = &node->xrc_srqs[node->xrc_srq_count++];

	assert_true(node->xrc_srq_count <= SIM_MAX_XRC_SRQS);
	srq->node = node;
	assert_ok(uroce_cq_create(uroce_device_engine(node->device, engine), node->sim->cq_depth,
				  &srq->cq));
	sim_xrc_srq_renew(srq, pd);
	return srq;
}

void sim_xrc_srq_renew(struct sim_xrc_srq *srq, struct uroce_pd *pd)
{
	struct uroce_srq_attr attr = {.max_wr = 64, .max_sge = 2};

	assert_ok(uroce_xrc_srq_create(sim_xrcd(srq->node), pd, srq->cq, &attr, srq, &srq->srq));
	srq->number = uroce_srq_number(srq->srq);
}

void sim_xrc_srq_destroy(struct sim_xrc_srq *srq)
{
	if (srq->srq != NULL)
		assert_ok(uroce_srq_destroy(srq->srq));
	srq->srq = NULL;
}

static void destroy_srqs(struct sim_node *node)
{
	while (node->xrc_srq_count > 0) {
		struct sim_xrc_srq *srq = &node->xrc_srqs[--node->xrc_srq_count];

		sim_xrc_srq_destroy(srq);
		assert_ok(uroce_cq_destroy(srq->cq));
	}
}

void sim_xrc_close(struct sim_node *node)
{
	destroy_srqs(node);
	if (node->xrcd != NULL)
		assert_ok(uroce_xrcd_close(node->xrcd));
	node->xrcd = NULL;
}

struct sim_xrc_srq *sim_reconnect_xrc(struct sim *sim)
{
	destroy_srqs(sim->b);
	sim_reconnect_as(sim, UROCE_QP_XRC_SEND);
	for (unsigned int i = 0; i < 3; i++)
		sim_xrc_srq_create(sim->b, i % sim->b->port.link.queue_count, sim->b->pd);
	sim->a->ep->peer_qpn = sim->b->xrc_srqs->number;
	return sim->b->xrc_srqs;
}

uint64_t sim_xrc_post(const struct sim_xrc_srq *srq, enum uroce_wr_opcode opcode, uint32_t offset,
		      uint32_t length)
{
	struct sim_endpoint *ep = srq->node->peer->ep;

	ep->peer_qpn = srq->number;
	return sim_post(ep, opcode, offset, length);
}

uint64_t sim_xrc_post_recv(const struct sim_xrc_srq *srq, uint32_t offset, uint32_t length)
{
	struct uroce_sge sge = sim_sge(srq->node, offset, length);
	struct uroce_recv_wr wr = {++srq->node->sim->last_wr_id, &sge, 1};

	assert_ok(uroce_post_srq_recv(srq->srq, &wr));
	return wr.wr_id;
}
