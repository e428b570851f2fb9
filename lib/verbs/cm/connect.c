/* SPDX-License-Identifier: BSD-3-Clause */
/* The commands that make and end a connection. */
#include "base/addr.h"
#include "verbs/cm/cma.h"

static struct uroce_cm_params core_params(const struct rdma_ucm_conn_param *param)
{
	return (struct uroce_cm_params){
		.qpn = param->qp_num,
		.responder_resources = param->responder_resources,
		.initiator_depth = param->initiator_depth,
		.rnr_retry = RTE_MIN(param->rnr_retry_count, CMA_RETRY_LIMIT),
		.data = param->private_data,
		.data_length = param->private_data_len,
		.qkey = CMA_QKEY,
		.flow_control = param->flow_control != 0,
		.srq = param->srq != 0,
	};
}

int cma_connect(struct cma_command *command)
{
	const struct rdma_ucm_conn_param *param = &command->in.connect.conn_param;
	struct uroce_cm_params params = core_params(param);
	struct cma_id *id = command->id;
	struct uroce_cm_path path = {
		.peer = addr_of_socket(&id->peer.any),
		.port = cma_address_port(&id->peer.any),
		.mtu = roce_mtu_of_code(id->path.mtu),
		.traffic_class = id->path.traffic_class,
		.timeout = id->ack_timeout,
		.retry = RTE_MIN(param->retry_count, CMA_RETRY_LIMIT),
		.type = id->qp_type,
		.source = addr_of_socket(&id->source.any),
		.source_port = cma_address_port(&id->source.any),
		.space = id->space,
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
	id->peer_retries_for_ever = params.rnr_retry == CMA_RETRY_LIMIT;
	return 0;
}

/* With parameters this answers a request, and without them a reply. */
int cma_accept(struct cma_command *command)
{
	const struct rdma_ucm_accept *accept = &command->in.accept;
	struct uroce_cm_params params = core_params(&accept->conn_param);
	struct cma_id *id = command->id;
	int error;

	if (id->state != CMA_CONNECTING)
		return -EINVAL;
	if (!accept->conn_param.valid)
		return uroce_cm_establish(id->core);
	error = uroce_cm_accept(id->core, &params);
	if (error != 0)
		return error;
	id->uid = accept->uid;
	id->peer_retries_for_ever = params.rnr_retry == CMA_RETRY_LIMIT;
	cma_shorten_rnr_timer(id, params.qpn);
	return 0;
}

int cma_reject(struct cma_command *command)
{
	const struct rdma_ucm_reject *reject = &command->in.reject;
	struct cma_id *id = command->id;
	int error;

	if (id->state != CMA_CONNECTING)
		return -EINVAL;
	error = uroce_cm_reject_for(id->core, reject->reason ?: UROCE_CM_REJECT_CONSUMER,
				    reject->private_data, reject->private_data_len);
	if (error == 0)
		id->state = CMA_CLOSED;
	return error;
}

int cma_notify(struct cma_command *command)
{
	if (command->in.notify.event != IBV_EVENT_COMM_EST || command->id->state != CMA_CONNECTING)
		return -EINVAL;
	return uroce_cm_notify_established(command->id->core);
}

/* As on Linux, it is no error that the connection has ended already. */
int cma_disconnect(struct cma_command *command)
{
	struct cma_id *id = command->id;

	if (id->core == NULL)
		return -EINVAL;
	uroce_cm_disconnect(id->core);
	if (id->left_time_wait && !id->called_disconnect && id->uid != 0)
		cma_queue_event(id, CMA_EVENT_TIMEWAIT_EXIT, 0);
	id->called_disconnect = true;
	return 0;
}
