/* SPDX-License-Identifier: BSD-3-Clause */
/* Disconnection: sends and handles DREQ and DREP. */
#include <errno.h>

#include "cm/cm.h"

void cm_send_dreq(struct uroce_cm_id *id)
{
	cm_cancel_send(id);
	id->state = CM_DREQ_SENT;
	id->tx.mad = cm_format_mad(id, CM_DREQ);
	id->tx.mad.dreq.remote_qpn = rte_cpu_to_be_32(id->attr.peer_qpn << CM_QPN_SHIFT);
	cm_copy_private_data(id->tx.mad.dreq.data, id->user.data, id->user.data_length);
	cm_remove_remote_qpn(id);
	cm_send_request(id);
}

int uroce_cm_disconnect(struct uroce_cm_id *id)
{
	if (id->state != CM_ESTABLISHED && id->state != CM_REP_SENT)
		return -EINVAL;
	if (id->user.data_length > UROCE_CM_DISCONNECT_DATA)
		return -EINVAL;
	cm_send_dreq(id);
	return 0;
}

/* A connection is stale when its peer uses the same QPN for a new one, as after a restart. */
bool cm_disconnect_stale(struct uroce_cm *cm, const struct uroce_addr *peer, uint32_t qpn)
{
	struct uroce_cm_id *id = cm_find_remote_qpn(cm, peer, qpn);

	if (id == NULL)
		return false;
	id->user.data_length = 0;
	cm_send_dreq(id);
	return true;
}

void cm_dreq_handler(struct uroce_cm *cm, struct uroce_cm_id *id, const struct cm_input *input)
{
	const struct cm_dreq *dreq = &input->mad->dreq;
	struct mad drep = cm_format_response(input, CM_DREP);

	/* A DREQ for an unknown connection is answered too: our first DREP may have been lost. */
	if (id == NULL) {
		cm_send_response(cm, input, &drep);
		return;
	}
	/* A DREQ must name our QP as well as our communication ID. */
	if (rte_be_to_cpu_32(dreq->remote_qpn) >> CM_QPN_SHIFT != id->qpn)
		return;
	cm_copy_private_data(drep.data, id->user.data, id->user.data_length);
	cm_send_response(cm, input, &drep);
	if (!cm_has_ended(id))
		cm_close_disconnected(id, dreq->data, sizeof(dreq->data));
}

void cm_drep_handler(struct uroce_cm_id *id, const struct mad *mad)
{
	if (id->state == CM_DREQ_SENT)
		cm_close_disconnected(id, mad->data, sizeof(mad->data));
}
