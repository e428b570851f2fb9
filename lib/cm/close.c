/* SPDX-License-Identifier: BSD-3-Clause */
/* Closes an id: after a disconnection, a failure, a timeout, a peer's exit or uroce_cm_destroy. */
#include <stdio.h>

#include "cm/cm.h"

/* A fault of this end explains a timeout if it is this recent. */
#define CM_OWN_FAULT_SPAN_NS NS_PER_SECOND

/* Delivers the event that ends a connection. An id that was destroyed is released instead. */
static void close_id(struct uroce_cm_id *id, struct uroce_cm_event event)
{
	cm_cancel_send(id);
	cm_remove_remote_qpn(id);
	if (event.type == UROCE_CM_DISCONNECTED)
		cm_enter_timewait(id);
	else
		id->state = CM_CLOSED;

	if (id->user.handler != NULL)
		cm_deliver_event(id, event);
	else if (id->state == CM_TIMEWAIT)
		cm_orphan_in_timewait(id);
	else
		cm_id_free(id);
}

void cm_close_disconnected(struct uroce_cm_id *id, const void *data, uint32_t length)
{
	struct uroce_cm_event event = {
		.type = UROCE_CM_DISCONNECTED,
		.data = data,
		.data_length = length,
	};

	close_id(id, event);
}

void cm_close_failed(struct uroce_cm_id *id, const char *reason, struct uroce_cm_event event)
{
	struct transport *transport = id->cm->transport;

	if (qp_type_info(id->type)->reliable &&
	    (id->state == CM_REQ_SENT || id->state == CM_REP_SENT))
		port_count(&transport->port, CNT_RC_FAILED_OPENS, 1);
	/* A request without a QP only probes whether the peer is alive, so it is not logged. */
	if (id->qpn != 0 || id->passive)
		event_log_add(transport, LOG_PART_CM, LOG_LEVEL_WARNING, id->qpn, reason,
			      event.detail);
	close_id(id, event);
}

/* Fills `detail`, and returns the reason. */
static const char *explain_timeout(const struct uroce_cm_id *id, char detail[UROCE_DETAIL_LENGTH])
{
	const struct transport *transport = id->cm->transport;
	const char *own_fault = transport_own_fault(transport, CM_OWN_FAULT_SPAN_NS);
	const char *hint = transport_absent_peer_hint(transport, &id->attr.peer);
	const char *peer = ADDR_TEXT(&id->attr.peer);
	bool has_mac = neighbour_mac(id->neighbour) != 0;
	const char *cause = has_mac ? transport_explain_silence(transport, &id->attr.peer) : NULL;

	if (cause != NULL)
		snprintf(detail, UROCE_DETAIL_LENGTH, "%s did not answer while connecting: %s",
			 peer, cause);
	else if (own_fault != NULL)
		snprintf(detail, UROCE_DETAIL_LENGTH, "can't connect to %s: %s", peer, own_fault);
	else if (!has_mac)
		snprintf(detail, UROCE_DETAIL_LENGTH,
			 "%s never answered %s. Check the %s's address, and that it runs",
			 ADDR_TEXT(&id->neighbour->addr), neighbour_protocol(id->neighbour),
			 uroce_addr_equal(&id->neighbour->addr, &id->attr.peer) ? "peer"
										: "gateway");
	else if (hint != NULL)
		snprintf(detail, UROCE_DETAIL_LENGTH,
			 "%s did not answer while connecting. It may be stopped, or %s", peer,
			 hint);
	else
		snprintf(detail, UROCE_DETAIL_LENGTH,
			 "%s did not answer while connecting. Check that it still runs", peer);
	return has_mac ? REASON_NO_CM_REPLY : REASON_NO_ARP_REPLY;
}

void cm_handle_timeout(struct uroce_cm_id *id)
{
	char detail[UROCE_DETAIL_LENGTH];
	struct uroce_cm_event event = {.type = UROCE_CM_UNREACHABLE, .detail = detail};

	/* A DREQ disconnects even if it is never answered. */
	if (id->state == CM_DREQ_SENT)
		cm_close_disconnected(id, NULL, 0);
	else
		cm_close_failed(id, explain_timeout(id, detail), event);
}

/* Closes the first id in `bucket` whose peer has exited. Returns whether there was one. */
static bool close_first_of_exited_peer(struct cm_id_list *bucket, struct proc_id exited)
{
	const struct uroce_cm_event rejected = {
		.type = UROCE_CM_REJECTED,
		.reject_reason = UROCE_CM_REJECT_CONSUMER,
		.detail = "the peer's process ended while it was connecting",
	};
	struct uroce_cm_id *id;

	LIST_FOREACH (id, bucket, table.by_local_id) {
		if (!proc_id_has_exited(id->peer_proc, exited) || cm_has_ended(id))
			continue;
		if (id->state >= CM_ESTABLISHED)
			cm_close_disconnected(id, NULL, 0);
		else
			cm_close_failed(id, REASON_PEER_GONE, rejected);
		return true;
	}
	return false;
}

void cm_handle_peer_exit(struct uroce_cm *cm, struct proc_id exited)
{
	/* The program's handler may destroy any id, so a bucket is searched anew after each. */
	for (unsigned int i = 0; i < CM_ID_BUCKETS && uroce_cm_id_count(cm) != 0; i++)
		while (close_first_of_exited_peer(&cm->ids.by_local_id[i], exited))
			continue;
	cm_pacing_run(cm);
}

void uroce_cm_destroy(struct uroce_cm_id *id)
{
	id->user.handler = NULL;
	/* This call can't fail, so private data that a DREQ can't carry is cut short. */
	id->user.data_length = RTE_MIN(id->user.data_length, (uint32_t)UROCE_CM_DISCONNECT_DATA);
	if (id->state == CM_ESTABLISHED)
		cm_send_dreq(id);
	/* close_id releases the id when the DREQ is answered or times out. */
	if (id->state == CM_DREQ_SENT)
		return;
	if (id->state == CM_TIMEWAIT) {
		cm_orphan_in_timewait(id);
		return;
	}

	if (qp_type_info(id->type)->datagram)
		cm_send_sidr_rep(id, &(struct uroce_cm_params){0}, UROCE_CM_REJECT_CONSUMER);
	else if (id->state == CM_REQ_SENT)
		cm_send_rej(id, UROCE_CM_REJECT_TIMEOUT, NULL, 0);
	else if (id->state != CM_CLOSED)
		cm_send_rej(id, UROCE_CM_REJECT_CONSUMER, NULL, 0);
	cm_id_free(id);
}
