/* SPDX-License-Identifier: BSD-3-Clause */
/* The calls that make and end a connection. */
#include "base/addr.h"
#include "verbs/cm/cma.h"

static const struct rdma_conn_param default_param = {
	.responder_resources = RDMA_MAX_RESP_RES,
	.initiator_depth = RDMA_MAX_INIT_DEPTH,
	.retry_count = CMA_RETRY_LIMIT,
	.rnr_retry_count = CMA_RETRY_LIMIT,
};

static bool is_valid_depth(const struct cma_id *id, uint8_t depth)
{
	return depth == RDMA_MAX_RESP_RES || depth <= id->dev->cma.max_rd_atomic;
}

static int check_param(const struct cma_id *id, const struct rdma_conn_param *param)
{
	/* Without parameters, only the id's own QP can give a QP number. */
	if (param == NULL)
		return id->public.qp != NULL || cma_is_datagram(id) ? 0 : -EINVAL;
	if (!cma_is_reliable(id))
		return 0;
	if (!is_valid_depth(id, param->responder_resources) ||
	    !is_valid_depth(id, param->initiator_depth))
		return -EINVAL;
	return 0;
}

static uint8_t choose_depth(const struct cma_id *id, uint8_t wanted, uint16_t limit)
{
	if (wanted != RDMA_MAX_RESP_RES)
		return wanted;
	return RTE_MIN(limit, id->dev->cma.max_rd_atomic);
}

/* `param` may be NULL. `limits` has the depths to use where the program asks for the maximum. */
static struct uroce_cm_params core_params(struct cma_id *id, const struct rdma_conn_param *param,
					  const struct uroce_qp_attr *limits)
{
	const struct ibv_qp *qp = id->public.qp;

	if (param == NULL)
		param = &default_param;
	id->peer_retries_for_ever = param->rnr_retry_count >= CMA_RETRY_LIMIT;
	return (struct uroce_cm_params){
		.qpn = qp != NULL ? qp->qp_num : param->qp_num,
		.responder_resources =
			choose_depth(id, param->responder_resources, limits->max_dest_rd_atomic),
		.initiator_depth = choose_depth(id, param->initiator_depth, limits->max_rd_atomic),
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
	const struct uroce_qp_attr no_limits = {.max_rd_atomic = UINT8_MAX,
						.max_dest_rd_atomic = UINT8_MAX};
	const struct rdma_addr *addr = &id->public.route.addr;
	struct uroce_cm_params params = core_params(id, param, &no_limits);
	struct uroce_cm_path path = {
		.peer = addr_of_socket(&addr->dst_addr),
		.port = cma_address_port(&addr->dst_addr),
		.mtu = roce_mtu_of_code(id->path.mtu),
		.traffic_class = id->path.traffic_class,
		.timeout = id->ack_timeout,
		.retry = RTE_MIN(param->retry_count, CMA_RETRY_LIMIT),
		.type = (enum uroce_qp_type)id->public.qp_type,
		.source = addr_of_socket(&addr->src_addr),
		.source_port = cma_address_port(&addr->src_addr),
		.space = id->public.ps,
		.wait_for_listener = !strict_checks(&id->dev->strict, STRICT_LATE_LISTENER),
		.may_lower_mtu = true,
	};
	int error;

	if (id->state != CMA_ROUTE_RESOLVED)
		return -EINVAL;
	error = uroce_cm_connect(uroce_device_cm(id->dev->core), &path, &params, cma_handle_event,
				 id, &id->core);
	if (error != 0)
		return error;
	id->state = CMA_CONNECTING;
	id->grants_reads = params.responder_resources != 0;
	return 0;
}

int rdma_connect(struct rdma_cm_id *public, struct rdma_conn_param *conn_param)
{
	struct cma_id *id = cma_id_of(public);
	int error = cma_enter(id);

	if (error != 0)
		return fail_with_minus_one(error);
	error = check_param(id, conn_param);
	if (error == 0)
		error = send_request(id, conn_param != NULL ? conn_param : &default_param);
	return cma_leave_and_complete(id, error);
}

/* As cma_enter, but only for an id that is connecting or connected. */
static int enter_connection(struct cma_id *id)
{
	int error = cma_enter(id);

	if (error == 0 && id->state != CMA_CONNECTING) {
		device_leave(id->dev);
		return -EINVAL;
	}
	return error;
}

/* Everything is checked before the QP moves, so that the program can try again after an error. */
static int prepare_accept(struct cma_id *id, const struct rdma_conn_param *param,
			  struct uroce_cm_params *params)
{
	struct uroce_qp_attr requested;
	int error = enter_connection(id);

	if (error != 0)
		return error;
	uroce_cm_qp_attr(id->core, &requested);
	*params = core_params(id, param, &requested);
	if (params->data_length > UROCE_CM_REPLY_DATA)
		error = -EINVAL;
	else
		error = check_param(id, param);
	device_leave(id->dev);
	return error;
}

static int send_reply(struct cma_id *id, const struct uroce_cm_params *params)
{
	int error = enter_connection(id);

	if (error != 0)
		return error;
	error = uroce_cm_accept(id->core, params);
	device_leave(id->dev);
	return error;
}

int rdma_accept(struct rdma_cm_id *public, struct rdma_conn_param *conn_param)
{
	struct cma_id *id = cma_id_of(public);
	struct uroce_cm_params params = {0};
	int error = prepare_accept(id, conn_param, &params);

	if (error != 0)
		return fail_with_minus_one(error);
	/* No event follows the answer to a SIDR request. */
	if (cma_is_datagram(id)) {
		error = send_reply(id, &params);
		if (error == 0)
			cma_ack_kept_event(id);
		return fail_with_minus_one(error);
	}
	error = cma_qp_connect(id, params.responder_resources, params.initiator_depth);
	if (error != 0)
		return fail_with_minus_one(error);
	error = send_reply(id, &params);
	if (error != 0)
		cma_qp_to_error(id);
	return cma_complete(id, error);
}

static int reject(struct cma_id *id, enum uroce_cm_reject_reason reason, const void *data,
		  uint8_t length)
{
	int error = enter_connection(id);

	if (error != 0)
		return error;
	error = uroce_cm_reject_for(id->core, reason, data, data != NULL ? length : 0);
	if (error == 0)
		id->state = CMA_CLOSED;
	device_leave(id->dev);
	return error;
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
	int error = enter_connection(id);

	if (error != 0)
		return error;
	error = uroce_cm_establish(id->core);
	device_leave(id->dev);
	return error;
}

int rdma_establish(struct rdma_cm_id *id)
{
	if (id->qp != NULL)
		return fail_with_minus_one(-EINVAL);
	return fail_with_minus_one(cma_establish(cma_id_of(id)));
}

int rdma_notify(struct rdma_cm_id *public, enum ibv_event_type event)
{
	struct cma_id *id = cma_id_of(public);
	int error;

	if (event != IBV_EVENT_COMM_EST)
		return fail_with_minus_one(-EINVAL);
	error = enter_connection(id);
	if (error != 0)
		return fail_with_minus_one(error);
	error = uroce_cm_notify_established(id->core);
	device_leave(id->dev);
	return fail_with_minus_one(error);
}

/* Returns whether an event will follow, for which a synchronous id must wait. */
static bool disconnect(struct cma_id *id)
{
	bool has_sent_dreq = uroce_cm_disconnect(id->core) == 0;

	if (id->left_time_wait && !id->called_disconnect)
		cma_queue_event(id, RDMA_CM_EVENT_TIMEWAIT_EXIT, 0);
	id->called_disconnect = true;
	return (has_sent_dreq || !TAILQ_EMPTY(&id->events)) && !id->has_failed;
}

int rdma_disconnect(struct rdma_cm_id *public)
{
	struct cma_id *id = cma_id_of(public);
	int error = cma_qp_to_error(id);

	if (error == 0)
		error = cma_enter(id);
	if (error != 0)
		return fail_with_minus_one(error);
	if (id->core == NULL)
		return cma_leave_and_complete(id, -EINVAL);
	if (disconnect(id))
		return cma_leave_and_complete(id, 0);
	device_leave(id->dev);
	return 0;
}
