/* SPDX-License-Identifier: BSD-3-Clause */
/* The calls that make and end a connection. */
#include "base/addr.h"
#include "verbs/cm/cma.h"

/* What a program gets that gives no parameters. */
static const struct rdma_conn_param defaults = {
	.responder_resources = RDMA_MAX_RESP_RES,
	.initiator_depth = RDMA_MAX_INIT_DEPTH,
	.retry_count = CMA_RETRY_LIMIT,
	.rnr_retry_count = CMA_RETRY_LIMIT,
};

static bool is_valid_depth(uint8_t depth)
{
	return depth == RDMA_MAX_RESP_RES || depth <= cma_device.max_rd_atomic;
}

static int check_param(const struct cma_id *id, const struct rdma_conn_param *param)
{
	if (param == NULL)
		return id->public.qp != NULL || cma_is_datagram(id) ? 0 : -EINVAL;
	if (id->public.qp_type != IBV_QPT_RC)
		return 0;
	return is_valid_depth(param->responder_resources) && is_valid_depth(param->initiator_depth)
		       ? 0
		       : -EINVAL;
}

static uint8_t choose_depth(uint8_t wanted, uint16_t most)
{
	return wanted != RDMA_MAX_RESP_RES ? wanted : RTE_MIN(most, cma_device.max_rd_atomic);
}

/* `most` has the depths for a program that leaves them open. */
static struct uroce_cm_params make_offer(struct cma_id *id, const struct rdma_conn_param *param,
					 const struct uroce_qp_attr *most)
{
	const struct ibv_qp *qp = id->public.qp;

	id->peer_retries_for_ever = param->rnr_retry_count >= CMA_RETRY_LIMIT;
	return (struct uroce_cm_params){
		.qpn = qp != NULL ? qp->qp_num : param->qp_num,
		.responder_resources =
			choose_depth(param->responder_resources, most->max_dest_rd_atomic),
		.initiator_depth = choose_depth(param->initiator_depth, most->max_rd_atomic),
		.rnr_retry = RTE_MIN(param->rnr_retry_count, CMA_RETRY_LIMIT),
		.data = param->private_data,
		.data_length = param->private_data != NULL ? param->private_data_len : 0,
		.qkey = RDMA_UDP_QKEY,
		.flow_control = param->flow_control != 0,
		.srq = qp != NULL ? qp->srq != NULL : param->srq != 0,
	};
}

static int send_request(struct cma_id *id, const struct rdma_conn_param *param)
{
	const struct rdma_addr *ends = &id->public.route.addr;
	struct uroce_cm_params offer =
		make_offer(id, param,
			   &(struct uroce_qp_attr){.max_rd_atomic = UINT8_MAX,
						   .max_dest_rd_atomic = UINT8_MAX});
	struct uroce_cm_path path = {
		.peer = addr_of_socket(&ends->dst_addr),
		.port = cma_address_port(&ends->dst_addr),
		.mtu = roce_mtu_of_code(id->path.mtu),
		.traffic_class = id->path.traffic_class,
		.timeout = id->ack_timeout,
		.retry = RTE_MIN(param->retry_count, CMA_RETRY_LIMIT),
		.type = (enum uroce_qp_type)id->public.qp_type,
		.source = addr_of_socket(&ends->src_addr),
		.source_port = cma_address_port(&ends->src_addr),
		.space = id->public.ps,
		.wait_for_listener = true,
	};
	int error;

	if (id->state != CMA_ROUTE_RESOLVED)
		return -EINVAL;
	error = uroce_cm_connect(uroce_device_cm(runtime.device), &path, &offer, cma_handle, id,
				 &id->wire);
	if (error != 0)
		return error;
	id->state = CMA_CONNECTING;
	id->grants_reads = offer.responder_resources != 0;
	return 0;
}

int rdma_connect(struct rdma_cm_id *public, struct rdma_conn_param *conn_param)
{
	struct cma_id *id = cma_id_of(public);
	int error = cma_enter(id);

	if (error == 0)
		error = cma_leave(check_param(id, conn_param)
					  ?: send_request(id, conn_param ?: &defaults));
	return cma_complete(id, error);
}

/* Holds the engine if the id is being connected, or is connected. */
static int enter_connection(struct cma_id *id)
{
	int error = cma_enter(id);

	return error == 0 && id->state != CMA_CONNECTING ? cma_leave(-EINVAL) : error;
}

static int weigh_request(struct cma_id *id, const struct rdma_conn_param *param,
			 struct uroce_cm_params *offer)
{
	struct uroce_qp_attr asked;

	uroce_cm_qp_attr(id->wire, &asked);
	*offer = make_offer(id, param ?: &defaults, &asked);
	/* Before the QP moves, so that the program can try again. */
	if (offer->data_length > UROCE_CM_REPLY_DATA)
		return -EINVAL;
	return check_param(id, param);
}

int rdma_accept(struct rdma_cm_id *public, struct rdma_conn_param *conn_param)
{
	struct cma_id *id = cma_id_of(public);
	struct uroce_cm_params offer = {0};
	int error = enter_connection(id) ?: cma_leave(weigh_request(id, conn_param, &offer));

	if (error == 0 && !cma_is_datagram(id))
		error = cma_qp_connect(id, offer.responder_resources, offer.initiator_depth);
	if (error != 0)
		return fail_with_minus_one(error);
	error = enter_connection(id) ?: cma_leave(uroce_cm_accept(id->wire, &offer));
	if (cma_is_datagram(id)) {
		if (error == 0)
			cma_ack_kept_event(id);
		return fail_with_minus_one(error);
	}
	if (error != 0)
		cma_qp_fail(id);
	return cma_complete(id, error);
}

static int reject(struct cma_id *id, enum uroce_cm_reject_reason reason, const void *data,
		  uint8_t length)
{
	int error = enter_connection(id);

	if (error != 0)
		return error;
	error = uroce_cm_reject_for(id->wire, reason, data, data != NULL ? length : 0);
	if (error == 0)
		id->state = CMA_CLOSED;
	return cma_leave(error);
}

int rdma_reject(struct rdma_cm_id *id, const void *private_data, uint8_t private_data_len)
{
	return fail_with_minus_one(
		reject(cma_id_of(id), UROCE_CM_REJECT_CONSUMER, private_data, private_data_len));
}

int rdma_reject_ece(struct rdma_cm_id *id, const void *private_data, uint8_t private_data_len)
{
	return fail_with_minus_one(reject(cma_id_of(id), UROCE_CM_REJECT_VENDOR_OPTION,
					  private_data, private_data_len));
}

int cma_establish(struct cma_id *id)
{
	return enter_connection(id) ?: cma_leave(uroce_cm_establish(id->wire));
}

int rdma_establish(struct rdma_cm_id *id)
{
	return fail_with_minus_one(id->qp != NULL ? -EINVAL : cma_establish(cma_id_of(id)));
}

int rdma_notify(struct rdma_cm_id *public, enum ibv_event_type event)
{
	struct cma_id *id = cma_id_of(public);
	int error = event == IBV_EVENT_COMM_EST ? enter_connection(id) : -EINVAL;

	return fail_with_minus_one(error ?: cma_leave(uroce_cm_take_as_established(id->wire)));
}

/* Returns whether an event is on its way. */
static bool disconnect(struct cma_id *id)
{
	bool has_begun = uroce_cm_disconnect(id->wire) == 0;

	if (id->left_time_wait && !id->called_disconnect)
		cma_post(id, RDMA_CM_EVENT_TIMEWAIT_EXIT, 0);
	id->called_disconnect = true;
	return has_begun || !TAILQ_EMPTY(&id->events);
}

int rdma_disconnect(struct rdma_cm_id *public)
{
	struct cma_id *id = cma_id_of(public);
	int error = cma_qp_fail(id) ?: cma_enter(id);
	bool has_event;

	if (error != 0)
		return fail_with_minus_one(error);
	if (id->wire == NULL)
		return fail_with_minus_one(cma_leave(-EINVAL));
	has_event = disconnect(id) && !id->has_failed;
	runtime_leave();
	return has_event ? cma_complete(id, 0) : 0;
}
