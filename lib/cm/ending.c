/* SPDX-License-Identifier: BSD-3-Clause */
/* How a connection ends: disconnected, given up, or destroyed. */
#include <errno.h>
#include <stdio.h>

#include "cm/cm.h"

/* Gives the user the id's last event, or frees an id that the user has let go of. */
static void close_id(struct uroce_cm_id *id, struct uroce_cm_event event)
{
	exchange_end(id);
	stale_forget(id);
	id->state = CM_CLOSED;
	if (event.type == UROCE_CM_DISCONNECTED)
		time_wait_begin(id);
	if (id->handler != NULL)
		cm_notify(id, event);
	else if (id->state == CM_TIME_WAIT)
		time_wait_linger(id);
	else
		cm_id_free(id);
}

void cm_fail(struct uroce_cm_id *id, const char *reason, struct uroce_cm_event event)
{
	struct transport *transport = id->cm->transport;

	port_count(&transport->port, CNT_RC_FAILED_OPENS,
		   qp_type_info(id->type)->reliable &&
			   (id->state == CM_REQ_SENT || id->state == CM_REP_SENT));
	/* A request without a QP only asks whether the peer lives. */
	if (id->qpn != 0 || id->passive)
		event_log_add(transport, id->qpn, reason, event.detail);
	close_id(id, event);
}

void cm_begin_disconnect(struct uroce_cm_id *id)
{
	exchange_end(id);
	id->state = CM_DREQ_SENT;
	id->exchange.message = cm_message(id, CM_DREQ);
	id->exchange.message.dreq.remote_qpn = rte_cpu_to_be_32(id->attr.peer_qpn << 8);
	cm_put_data(id->exchange.message.dreq.data, id->data, id->data_length);
	stale_forget(id);
	cm_ask(id);
}

int uroce_cm_disconnect(struct uroce_cm_id *id)
{
	if ((id->state != CM_ESTABLISHED && id->state != CM_REP_SENT) ||
	    id->data_length > UROCE_CM_DISCONNECT_DATA)
		return -EINVAL;
	cm_begin_disconnect(id);
	return 0;
}

void cm_take_dreq(struct uroce_cm *cm, struct uroce_cm_id *id, const struct cm_input *input)
{
	/* Also for a connection that is gone, since our first answer may have been lost. */
	struct mad drep = cm_answer(input, CM_DREP);

	if (id != NULL && rte_be_to_cpu_32(input->mad->dreq.remote_qpn) >> 8 != id->qpn)
		return;
	if (id != NULL)
		cm_put_data(drep.data, id->data, id->data_length);
	cm_send_back(cm, input, &drep);
	if (id != NULL && !cm_has_ended(id))
		close_id(id, (struct uroce_cm_event){.type = UROCE_CM_DISCONNECTED,
						     .data = input->mad->dreq.data,
						     .data_length = sizeof(input->mad->dreq.data)});
}

void cm_take_drep(struct uroce_cm_id *id, const struct mad *mad)
{
	if (id->state == CM_DREQ_SENT)
		close_id(id, (struct uroce_cm_event){.type = UROCE_CM_DISCONNECTED,
						     .data = mad != NULL ? mad->data : NULL,
						     .data_length =
							     mad != NULL ? sizeof(mad->data) : 0});
}

void cm_give_up(struct uroce_cm_id *id)
{
	bool resolved = neighbour_mac(id->neighbour) != 0;
	char detail[UROCE_DETAIL_LENGTH];

	if (id->state == CM_DREQ_SENT) {
		cm_take_drep(id, NULL);
		return;
	}
	if (!resolved)
		snprintf(detail, sizeof(detail),
			 "%s never answered %s. Check the %s's address, and that it runs",
			 ADDR_TEXT(&id->neighbour->addr), neighbour_protocol(id->neighbour),
			 uroce_addr_equal(&id->neighbour->addr, &id->attr.peer) ? "peer"
										: "gateway");
	else if (id->cm->transport->link->absent_peer_hint != NULL)
		snprintf(detail, sizeof(detail),
			 "%s did not answer while connecting. It may be stopped, "
			 "or %s",
			 ADDR_TEXT(&id->attr.peer), id->cm->transport->link->absent_peer_hint);
	else
		snprintf(detail, sizeof(detail),
			 "%s did not answer while connecting. Check that it still runs",
			 ADDR_TEXT(&id->attr.peer));
	cm_fail(id, resolved ? REASON_NO_CM_REPLY : REASON_NO_ARP_REPLY,
		(struct uroce_cm_event){.type = UROCE_CM_UNREACHABLE, .detail = detail});
}

static struct uroce_cm_id *first_open_to(struct cm_bucket *bucket, struct proc_id exited)
{
	struct uroce_cm_id *id;

	LIST_FOREACH (id, bucket, by_local)
		if (proc_id_has_exited(id->peer, exited) && !cm_has_ended(id))
			break;
	return id;
}

void cm_handle_peer_exit(struct uroce_cm *cm, struct proc_id exited)
{
	struct uroce_cm_id *id;

	/* A handler may destroy any id, so each search starts over. */
	for (unsigned int i = 0; i < CM_BUCKETS && uroce_cm_id_count(cm) != 0; i++)
		while ((id = first_open_to(&cm->by_local[i], exited)) != NULL)
			if (id->state >= CM_ESTABLISHED)
				close_id(id,
					 (struct uroce_cm_event){.type = UROCE_CM_DISCONNECTED});
			else
				cm_fail(id, REASON_PEER_GONE,
					(struct uroce_cm_event){
						.type = UROCE_CM_REJECTED,
						.reject_reason = UROCE_CM_REJECT_CONSUMER,
						.detail = "the peer's process ended while it was "
							  "connecting",
					});
	exchange_give_turns(cm);
}

void uroce_cm_destroy(struct uroce_cm_id *id)
{
	id->handler = NULL;
	id->data_length = RTE_MIN(id->data_length, (uint32_t)UROCE_CM_DISCONNECT_DATA);
	if (id->state == CM_ESTABLISHED)
		cm_begin_disconnect(id);
	if (id->state == CM_DREQ_SENT)
		return;
	if (id->state == CM_TIME_WAIT) {
		time_wait_linger(id);
		return;
	}
	if (qp_type_info(id->type)->datagram)
		sidr_answer(id, &(struct uroce_cm_params){0}, UROCE_CM_REJECT_CONSUMER);
	else if (id->state != CM_CLOSED)
		cm_reject(id,
			  id->state == CM_REQ_SENT ? UROCE_CM_REJECT_TIMEOUT
						   : UROCE_CM_REJECT_CONSUMER,
			  NULL, 0);
	cm_id_free(id);
}
