/* SPDX-License-Identifier: BSD-3-Clause */
/* Service ID resolution (SIDR) finds the UD QP behind a port. It leaves no connection. */
#include <errno.h>

#include "cm/cm.h"

enum sidr_status {
	SIDR_SUCCESS = 0,
	SIDR_UNSUPPORTED = 1, /* the service ID has no listener */
	SIDR_REJECT = 2,
	SIDR_NO_QP = 3,
};

static enum sidr_status status_for_reason(uint16_t reject_reason)
{
	if (reject_reason == 0)
		return SIDR_SUCCESS;
	if (reject_reason == UROCE_CM_REJECT_NO_LISTENER)
		return SIDR_UNSUPPORTED;
	return SIDR_REJECT;
}

static uint16_t reason_for_status(uint8_t status)
{
	if (status == SIDR_UNSUPPORTED)
		return UROCE_CM_REJECT_NO_LISTENER;
	if (status == SIDR_REJECT)
		return UROCE_CM_REJECT_CONSUMER;
	return UROCE_CM_REJECT_NO_RESOURCES;
}

void cm_format_sidr_req(struct uroce_cm_id *id, const struct uroce_cm_params *params)
{
	struct mad *mad = &id->tx.mad;

	*mad = cm_format_mad(id, CM_SIDR_REQ);
	mad->sidr_pkey = RTE_BE16(PKEY_DEFAULT);
	mad->sidr_req.service_id = rte_cpu_to_be_64(id->service_id);
	mad->sidr_req.ip = cm_format_ip_header(id);
	cm_copy_private_data(mad->sidr_req.data, params->data, params->data_length);
}

void cm_sidr_req_handler(struct uroce_cm *cm, struct uroce_cm_id *id, const struct cm_input *input)
{
	const struct cm_sidr_req *req = &input->mad->sidr_req;
	struct uroce_cm_event event = {
		.type = UROCE_CM_REQUEST,
		.data = req->data,
		.data_length = sizeof(req->data),
		.peer_port = rte_be_to_cpu_16(req->ip.source_port),
	};
	struct uroce_cm_listener *listener;
	struct mad rep;

	if (id != NULL) {
		/* A duplicate. If the program has answered, our SIDR_REP was lost. */
		if (id->state == CM_CLOSED)
			cm_send_once(id, &id->tx.mad);
		return;
	}
	rep = cm_format_header(CM_SIDR_REP, input->mad->transaction, input->mad->local_id, 0);
	rep.sidr_rep.service_id = req->service_id;
	listener = cm_find_listener(cm, rte_be_to_cpu_64(req->service_id));
	if (listener == NULL || !listener->is_sidr) {
		cm_report_no_listener(cm, input, rte_be_to_cpu_64(req->service_id));
		rep.sidr_status = SIDR_UNSUPPORTED;
		cm_send_response(cm, input, &rep);
		return;
	}
	if (cm_create_passive_id(cm, listener, input, &id) != 0) {
		rep.sidr_status = SIDR_NO_QP;
		cm_send_response(cm, input, &rep);
		return;
	}
	id->type = UROCE_QP_UD;
	id->tx.mad = rep; /* cm_send_sidr_rep fills in the rest */
	cm_deliver_event(id, event);
}

int cm_send_sidr_rep(struct uroce_cm_id *id, const struct uroce_cm_params *params,
		     uint16_t reject_reason)
{
	struct mad *mad = &id->tx.mad;

	if (id->state != CM_REQ_RCVD || !cm_params_are_valid(params, sizeof(mad->sidr_rep.data)))
		return -EINVAL;
	id->state = CM_CLOSED;
	mad->sidr_status = status_for_reason(reject_reason);
	mad->sidr_rep.qpn = rte_cpu_to_be_32(params->qpn << CM_QPN_SHIFT);
	mad->sidr_rep.qkey = rte_cpu_to_be_32(params->qkey);
	cm_copy_private_data(mad->sidr_rep.data, params->data, params->data_length);
	cm_send_once(id, mad);
	return 0;
}

void cm_sidr_rep_handler(struct uroce_cm_id *id, const struct mad *mad)
{
	const struct cm_sidr_rep *rep = &mad->sidr_rep;
	struct uroce_cm_event event = {
		.type = UROCE_CM_REPLY,
		.data = rep->data,
		.data_length = sizeof(rep->data),
	};

	if (id->state != CM_REQ_SENT)
		return;
	if (mad->sidr_status != SIDR_SUCCESS) {
		cm_handle_rejection(id, reason_for_status(mad->sidr_status), 0, rep->data,
				    sizeof(rep->data));
		return;
	}
	cm_cancel_send(id);
	cm_found_listener(id);
	id->state = CM_CLOSED;
	id->attr.peer_qpn = rte_be_to_cpu_32(rep->qpn) >> CM_QPN_SHIFT;
	id->attr.qkey = rte_be_to_cpu_32(rep->qkey);
	cm_deliver_event(id, event);
}
