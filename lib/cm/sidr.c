/* SPDX-License-Identifier: BSD-3-Clause */
/* Service ID resolution finds the QP behind a port for datagrams. It leaves no connection. */
#include <errno.h>

#include "cm/cm.h"

enum {
	SIDR_VALID = 0,
	SIDR_NO_LISTENER = 1,
	SIDR_REJECTED = 2,
	SIDR_NO_RESOURCES = 3,
};

void sidr_write_req(struct uroce_cm_id *id, const struct uroce_cm_params *params)
{
	struct mad *mad = &id->exchange.message;

	*mad = cm_message(id, CM_SIDR_REQ);
	mad->sidr_pkey = RTE_BE16(PKEY_DEFAULT);
	mad->sidr_req.service_id = rte_cpu_to_be_64(id->service);
	mad->sidr_req.ip = cm_ip_header(id);
	cm_put_data(mad->sidr_req.data, params->data, params->data_length);
}

static struct mad sidr_rep(rte_be64_t transaction, rte_be32_t request_id, rte_be64_t service_id,
			   uint8_t status)
{
	struct mad mad = cm_blank(CM_SIDR_REP, transaction, request_id, 0);

	mad.sidr_status = status;
	mad.sidr_rep.service_id = service_id;
	return mad;
}

void sidr_take_req(struct uroce_cm *cm, struct uroce_cm_id *id, const struct cm_input *input)
{
	const struct mad *mad = input->mad;
	struct uroce_cm_listener *listener =
		cm_find_listener(cm, rte_be_to_cpu_64(mad->sidr_req.service_id));
	bool is_heard = listener != NULL && listener->datagrams;
	struct mad answer = sidr_rep(mad->transaction, mad->local_id, mad->sidr_req.service_id,
				     is_heard ? SIDR_NO_RESOURCES : SIDR_NO_LISTENER);

	if (id != NULL) {
		if (id->state == CM_CLOSED)
			cm_send(id, &id->exchange.message);
		return;
	}
	if (!is_heard || cm_admit(cm, listener, input, &id) != 0) {
		cm_send_back(cm, input, &answer);
		return;
	}
	id->type = UROCE_QP_UD;
	id->exchange.message = answer;
	cm_notify(id, (struct uroce_cm_event){
			      .type = UROCE_CM_REQUEST,
			      .data = mad->sidr_req.data,
			      .data_length = sizeof(mad->sidr_req.data),
			      .peer_port = rte_be_to_cpu_16(mad->sidr_req.ip.source_port),
		      });
}

int sidr_answer(struct uroce_cm_id *id, const struct uroce_cm_params *params,
		uint16_t reject_reason)
{
	struct mad *mad = &id->exchange.message;

	if (id->state != CM_REQ_RECEIVED ||
	    !cm_params_are_valid(params, sizeof(mad->sidr_rep.data)))
		return -EINVAL;
	id->state = CM_CLOSED;
	mad->sidr_status = reject_reason == 0				  ? SIDR_VALID
			   : reject_reason == UROCE_CM_REJECT_NO_LISTENER ? SIDR_NO_LISTENER
									  : SIDR_REJECTED;
	mad->sidr_rep.qpn = rte_cpu_to_be_32(params->qpn << 8);
	mad->sidr_rep.qkey = rte_cpu_to_be_32(params->qkey);
	cm_put_data(mad->sidr_rep.data, params->data, params->data_length);
	cm_send(id, mad);
	return 0;
}

void sidr_take_rep(struct uroce_cm_id *id, const struct mad *mad)
{
	struct uroce_cm_event event = {
		.type = UROCE_CM_REPLY,
		.data = mad->sidr_rep.data,
		.data_length = sizeof(mad->sidr_rep.data),
	};

	if (id->state != CM_REQ_SENT)
		return;
	if (mad->sidr_status != SIDR_VALID) {
		cm_fail_rejected(id,
				 mad->sidr_status == SIDR_NO_LISTENER ? UROCE_CM_REJECT_NO_LISTENER
				 : mad->sidr_status == SIDR_REJECTED  ? UROCE_CM_REJECT_CONSUMER
								     : UROCE_CM_REJECT_NO_RESOURCES,
				 0, event.data, event.data_length);
		return;
	}
	exchange_end(id);
	id->state = CM_CLOSED;
	id->attr.peer_qpn = rte_be_to_cpu_32(mad->sidr_rep.qpn) >> 8;
	id->attr.qkey = rte_be_to_cpu_32(mad->sidr_rep.qkey);
	cm_notify(id, event);
}
