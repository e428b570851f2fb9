/* SPDX-License-Identifier: BSD-3-Clause */
/* The attributes for each state of an id's QP, and moving the QP through those states. */
#include "uroce_times.h"
#include "verbs/cm/cma.h"

static int init_attr(const struct cma_id *id, struct ibv_qp_attr *attr)
{
	int mask = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT;

	attr->port_num = PORT_NUMBER;
	if (cma_is_datagram(id)) {
		attr->qkey = RDMA_UDP_QKEY;
		return mask | IBV_QP_QKEY;
	}
	if (id->core != NULL)
		attr->qp_access_flags = IBV_ACCESS_REMOTE_WRITE;
	if (id->grants_reads)
		attr->qp_access_flags |= IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC |
					 UROCE_ACCESS_FLUSH_GLOBAL | UROCE_ACCESS_FLUSH_PERSISTENT;
	return mask | IBV_QP_ACCESS_FLAGS;
}

static int rtr_attr(const struct cma_id *id, const struct uroce_qp_attr *agreed,
		    struct ibv_qp_attr *attr)
{
	int mask = IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;

	attr->ah_attr = cma_ah_attr(id->dev, &agreed->source, &agreed->peer, agreed->traffic_class);
	attr->ah_attr.grh.flow_label = agreed->flow_label;
	attr->path_mtu = roce_mtu_code(agreed->mtu);
	attr->dest_qp_num = agreed->peer_qpn;
	attr->rq_psn = agreed->rq_psn;
	if (!cma_is_reliable(id))
		return mask;
	attr->max_dest_rd_atomic = RTE_MIN(agreed->max_dest_rd_atomic, id->dev->cma.max_rd_atomic);
	/* A peer with a limited number of retries may count on Linux's long pauses. */
	attr->min_rnr_timer =
		id->peer_retries_for_ever ? agreed->min_rnr_timer : RDMA_CM_LONG_RNR_TIMER;
	return mask | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
}

static int rts_attr(const struct cma_id *id, const struct uroce_qp_attr *agreed,
		    struct ibv_qp_attr *attr)
{
	int mask = IBV_QP_STATE | IBV_QP_SQ_PSN;

	attr->sq_psn = agreed->sq_psn;
	if (!cma_is_reliable(id))
		return mask;
	attr->timeout = id->has_ack_timeout ? id->ack_timeout : agreed->timeout;
	attr->retry_cnt = agreed->retry;
	attr->rnr_retry = agreed->rnr_retry;
	attr->max_rd_atomic = RTE_MIN(agreed->max_rd_atomic, id->dev->cma.max_rd_atomic);
	return mask | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
	       IBV_QP_MAX_QP_RD_ATOMIC;
}

/* Returns the mask of the attributes that it has set, or a negative errno. */
static int attr_for_state(const struct cma_id *id, enum ibv_qp_state state,
			  struct ibv_qp_attr *attr)
{
	struct uroce_qp_attr agreed;

	*attr = (struct ibv_qp_attr){.qp_state = state};
	if (id->public.verbs == NULL || state < IBV_QPS_INIT || state > IBV_QPS_RTS)
		return -EINVAL;
	if (state == IBV_QPS_INIT)
		return init_attr(id, attr);
	if (cma_is_datagram(id))
		return IBV_QP_STATE | (state == IBV_QPS_RTS ? IBV_QP_SQ_PSN : 0);
	if (id->state != CMA_CONNECTING || !id->knows_peer_qp)
		return -EINVAL;
	uroce_cm_qp_attr(id->core, &agreed);
	return state == IBV_QPS_RTR ? rtr_attr(id, &agreed, attr) : rts_attr(id, &agreed, attr);
}

int rdma_init_qp_attr(struct rdma_cm_id *public, struct ibv_qp_attr *qp_attr, int *qp_attr_mask)
{
	struct cma_id *id = cma_id_of(public);
	int error = cma_enter(id);
	int mask;

	if (error != 0)
		return fail_with_minus_one(error);
	mask = attr_for_state(id, qp_attr->qp_state, qp_attr);
	device_leave(id->dev);
	if (mask < 0)
		return fail_with_minus_one(mask);
	*qp_attr_mask = mask;
	return 0;
}

static int move_up_to(struct cma_id *id, struct ibv_qp *qp, enum ibv_qp_state last,
		      uint8_t responder_resources, uint8_t initiator_depth)
{
	struct ibv_qp_attr attrs[IBV_QPS_RTS + 1] = {0};
	int masks[IBV_QPS_RTS + 1];
	int error = cma_enter(id);

	if (error != 0)
		return error;
	for (enum ibv_qp_state state = IBV_QPS_INIT; state <= last; state++)
		masks[state] = attr_for_state(id, state, &attrs[state]);
	device_leave(id->dev);
	if (responder_resources != RDMA_MAX_RESP_RES)
		attrs[IBV_QPS_RTR].max_dest_rd_atomic = responder_resources;
	if (initiator_depth != RDMA_MAX_INIT_DEPTH)
		attrs[IBV_QPS_RTS].max_rd_atomic = initiator_depth;
	for (enum ibv_qp_state state = IBV_QPS_INIT; state <= last; state++) {
		if (masks[state] < 0)
			return masks[state];
		error = ibv_modify_qp(qp, &attrs[state], masks[state]);
		if (error != 0)
			return -error;
	}
	return 0;
}

int cma_qp_init(struct cma_id *id, struct ibv_qp *qp)
{
	return move_up_to(id, qp, cma_is_datagram(id) ? IBV_QPS_RTS : IBV_QPS_INIT, 0, 0);
}

int cma_qp_connect(struct cma_id *id, uint8_t responder_resources, uint8_t initiator_depth)
{
	if (id->public.qp == NULL)
		return 0;
	return move_up_to(id, id->public.qp, IBV_QPS_RTS, responder_resources, initiator_depth);
}

int cma_qp_to_error(struct cma_id *id)
{
	struct ibv_qp_attr attr = {.qp_state = IBV_QPS_ERR};

	return id->public.qp != NULL ? -ibv_modify_qp(id->public.qp, &attr, IBV_QP_STATE) : 0;
}
