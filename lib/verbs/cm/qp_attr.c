/* SPDX-License-Identifier: BSD-3-Clause */
/* The attributes for each state of an id's QP. librdmacm or the program moves the QP with them. */
#include "transport/transport.h"
#include "uroce_times.h"
#include "verbs/cm/cma.h"

/* Each of these returns the mask of the attributes that it has set. */

static int init_attr(const struct cma_id *id, struct ib_uverbs_qp_attr *attr)
{
	int mask = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT;

	attr->port_num = PORT_NUMBER;
	if (cma_is_datagram(id)) {
		attr->qkey = CMA_QKEY;
		return mask | IBV_QP_QKEY;
	}
	if (id->core != NULL)
		attr->qp_access_flags = IBV_ACCESS_REMOTE_WRITE;
	if (id->grants_reads)
		attr->qp_access_flags |= IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC |
					 UROCE_ACCESS_FLUSH_GLOBAL | UROCE_ACCESS_FLUSH_PERSISTENT;
	return mask | IBV_QP_ACCESS_FLAGS;
}

static int rtr_attr(struct cma_id *id, const struct uroce_qp_attr *agreed,
		    struct ib_uverbs_qp_attr *attr)
{
	int mask = IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;

	attr->ah_attr = cma_ah_attr(id->dev, &agreed->source, &agreed->peer, agreed->traffic_class);
	attr->ah_attr.grh.flow_label = agreed->flow_label;
	attr->path_mtu = roce_mtu_code(agreed->mtu);
	attr->dest_qp_num = agreed->peer_qpn;
	attr->rq_psn = agreed->rq_psn;
	if (!cma_is_reliable(id))
		return mask;
	attr->max_dest_rd_atomic =
		RTE_MIN((uint32_t)agreed->max_dest_rd_atomic, id->dev->caps[CAP_MAX_RD_ATOMIC]);
	/* A peer with a limited number of retries may count on Linux's long pauses. */
	id->gave_long_rnr_timer = !id->peer_retries_for_ever;
	attr->min_rnr_timer = id->gave_long_rnr_timer ? RDMA_CM_LONG_RNR_TIMER : CM_RNR_TIMER;
	return mask | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
}

static int rts_attr(const struct cma_id *id, const struct uroce_qp_attr *agreed,
		    struct ib_uverbs_qp_attr *attr)
{
	int mask = IBV_QP_STATE | IBV_QP_SQ_PSN;

	attr->sq_psn = agreed->sq_psn;
	if (!cma_is_reliable(id))
		return mask;
	attr->timeout = id->has_ack_timeout ? id->ack_timeout : agreed->timeout;
	attr->retry_cnt = agreed->retry;
	attr->rnr_retry = agreed->rnr_retry;
	attr->max_rd_atomic =
		RTE_MIN((uint32_t)agreed->max_rd_atomic, id->dev->caps[CAP_MAX_RD_ATOMIC]);
	return mask | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
	       IBV_QP_MAX_QP_RD_ATOMIC;
}

/* This one may also return a negative errno. */
static int attr_for_state(struct cma_id *id, uint32_t state, struct ib_uverbs_qp_attr *attr)
{
	struct uroce_qp_attr agreed;

	attr->qp_state = state;
	if (!id->has_device || state < IBV_QPS_INIT || state > IBV_QPS_RTS)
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

int cma_init_qp_attr(struct cma_command *command)
{
	struct ib_uverbs_qp_attr *attr = &command->out.qp_attr;
	int mask = attr_for_state(command->id, command->in.init_qp_attr.qp_state, attr);

	if (mask < 0)
		return mask;
	attr->qp_attr_mask = mask;
	return 0;
}

void cma_shorten_rnr_timer(const struct cma_id *id, uint32_t qpn)
{
	struct uroce_qp_status status;
	struct uroce_qp *qp;

	if (!id->gave_long_rnr_timer || !id->peer_retries_for_ever)
		return;
	qp = transport_find_qp(id->dev->progress.transport, qpn);
	if (qp == NULL)
		return;
	uroce_qp_query(qp, &status);
	if (status.attr.state != UROCE_QP_RTS ||
	    status.attr.min_rnr_timer != RDMA_CM_LONG_RNR_TIMER)
		return;
	status.attr.min_rnr_timer = CM_RNR_TIMER;
	uroce_qp_modify(qp, &status.attr, UROCE_QP_ATTR_MIN_RNR_TIMER);
}
