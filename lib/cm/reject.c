/* SPDX-License-Identifier: BSD-3-Clause */
/* Rejection: sends and handles REJ, and words its reason for the user. */
#include <errno.h>
#include <stdio.h>

#include "cm/cm.h"

/* The place of the length of a REJ's additional reject information (ARI) in `info_length`. */
#define ARI_LENGTH_SHIFT 1

void cm_issue_rej(struct uroce_cm *cm, const struct cm_input *input, enum cm_subject subject,
		  enum uroce_cm_reject_reason reason)
{
	struct transport *transport = cm->transport;
	struct mad mad = cm_format_response(input, CM_REJ);

	mad.rej.subject = subject;
	mad.rej.reason = rte_cpu_to_be_16(reason);
	if (reason == UROCE_CM_REJECT_INVALID_MTU) {
		/* The ARI is one byte, with the MTU that we would accept. */
		mad.rej.info_length = 1 << ARI_LENGTH_SHIFT;
		mad.rej.info[0] = roce_mtu_code(roce_mtu_for_link(transport->net->mtu))
				  << CM_MTU_SHIFT;
		transport_log_ratelimited(
			transport, 0, REASON_WRONG_MTU,
			"rejected %s, which asked for a larger MTU than our link's %u allows",
			ADDR_TEXT(&input->path.peer), transport->net->mtu);
	}
	if (subject != CM_ABOUT_REQ || qp_type_info(cm_requested_type(&input->mad->req))->reliable)
		port_count(&transport->port, CNT_RC_RESETS_SENT, 1);
	cm_send_response(cm, input, &mad);
}

/* The message that a REJ in this state rejects. */
static enum cm_subject rejected_message(enum cm_state state)
{
	if (state == CM_REQ_RCVD)
		return CM_ABOUT_REQ;
	if (state == CM_REP_RCVD)
		return CM_ABOUT_REP;
	return CM_ABOUT_OTHER;
}

void cm_send_rej(struct uroce_cm_id *id, enum uroce_cm_reject_reason reason, const void *data,
		 uint32_t length)
{
	struct mad *mad = &id->tx.mad;
	/* If no REQ of ours is on its way, the peer has nothing to cancel. */
	bool peer_knows_id = !id->tx.is_queued && !id->listener_wait.is_waiting &&
			     neighbour_mac(id->neighbour) != 0;

	cm_cancel_send(id);
	*mad = cm_format_mad(id, CM_REJ);
	mad->rej.subject = rejected_message(id->state);
	mad->rej.reason = rte_cpu_to_be_16(reason);
	if (reason == UROCE_CM_REJECT_TIMEOUT) {
		/* We may lack the peer's communication ID, so the ARI has our GUID to search by. */
		mad->rej.info_length = sizeof(id->cm->guid) << ARI_LENGTH_SHIFT;
		memcpy(mad->rej.info, &id->cm->guid, sizeof(id->cm->guid));
	}
	cm_copy_private_data(mad->rej.data, data, length);
	cm_remove_remote_qpn(id);
	id->state = CM_CLOSED;
	if (!peer_knows_id)
		return;
	if (qp_type_info(id->type)->reliable)
		port_count(&id->cm->transport->port, CNT_RC_RESETS_SENT, 1);
	cm_send_once(id, mad);
}

int uroce_cm_reject_for(struct uroce_cm_id *id, enum uroce_cm_reject_reason reason,
			const void *data, uint32_t data_length)
{
	if (reason == 0)
		return -EINVAL;
	if (qp_type_info(id->type)->datagram) {
		struct uroce_cm_params params = {.data = data, .data_length = data_length};

		return cm_send_sidr_rep(id, &params, reason);
	}
	if (id->state != CM_REQ_RCVD && id->state != CM_REP_RCVD)
		return -EINVAL;
	if (data_length > UROCE_CM_REJECT_DATA)
		return -EINVAL;
	cm_send_rej(id, reason, data, data_length);
	return 0;
}

int uroce_cm_reject(struct uroce_cm_id *id, const void *data, uint32_t data_length)
{
	return uroce_cm_reject_for(id, UROCE_CM_REJECT_CONSUMER, data, data_length);
}

/* The end of a sentence that begins "rejected by PEER". */
static const char *reject_reason_text(uint16_t reason)
{
	static const char *const texts[] = {
		[UROCE_CM_REJECT_NO_RESOURCES] = "it is out of resources",
		[UROCE_CM_REJECT_TIMEOUT] = "it stopped waiting for us",
		[UROCE_CM_REJECT_INVALID_COMM_ID] = "it does not know the connection",
		[UROCE_CM_REJECT_STALE] = "it has our QP in another connection",
		[UROCE_CM_REJECT_INVALID_GID] = "it has no route back to our address",
		[UROCE_CM_REJECT_INVALID_MTU] = "its link's MTU is smaller than the one asked for",
		[UROCE_CM_REJECT_CONSUMER] = "its program said no",
	};

	if (reason < RTE_DIM(texts) && texts[reason] != NULL)
		return texts[reason];
	return "see the reason's number in the specification";
}

static void describe_rejection(const struct uroce_cm_id *id, uint16_t reason, uint32_t mtu,
			       char *text, size_t size)
{
	const char *hint = transport_absent_peer_hint(id->cm->transport, &id->attr.peer);
	uint16_t port = (uint16_t)id->service_id;
	int length;

	if (reason == UROCE_CM_REJECT_NO_LISTENER && hint != NULL) {
		snprintf(text, size, "nothing is listening on port %u. The listener may be %s",
			 port, hint);
		return;
	}
	length = snprintf(text, size, "rejected by %s (reason %u): ", ADDR_TEXT(&id->attr.peer),
			  reason);
	text += length;
	size -= length;
	if (reason == UROCE_CM_REJECT_NO_LISTENER)
		snprintf(text, size, "nothing is listening on port %u there", port);
	else if (reason == UROCE_CM_REJECT_INVALID_MTU && roce_mtu_is_valid(mtu))
		snprintf(text, size, "its link's MTU is too small. Ask for an MTU of %u at most",
			 mtu);
	else
		snprintf(text, size, "%s", reject_reason_text(reason));
}

void cm_handle_rejection(struct uroce_cm_id *id, uint16_t reason, uint32_t mtu, const void *data,
			 uint32_t length)
{
	char detail[UROCE_DETAIL_LENGTH];
	struct uroce_cm_event event = {
		.type = UROCE_CM_REJECTED,
		.data = data,
		.data_length = length,
		.reject_reason = reason,
		.detail = detail,
	};

	if (reason == UROCE_CM_REJECT_NO_LISTENER && cm_wait_for_listener(id))
		return;
	describe_rejection(id, reason, mtu, detail, sizeof(detail));
	if (reason == UROCE_CM_REJECT_INVALID_MTU)
		cm_close_failed(id, REASON_WRONG_MTU, event);
	else if (reason == UROCE_CM_REJECT_NO_LISTENER)
		cm_close_failed(id, REASON_NO_LISTENER, event);
	else
		cm_close_failed(id, REASON_REJECTED, event);
}

/*
 * The peer had our QPN in a stale connection, as after our restart, and has now ended that. So the
 * REQ is sent again, with a new transaction ID. The communication ID stays: if it changed, a late
 * copy of the first REQ would look to the peer like a second restart.
 */
static void retry_after_stale(struct uroce_cm_id *id)
{
	cm_cancel_send(id);
	id->tid = ~id->tid;
	id->tx.mad.transaction = id->tid;
	id->retried_after_stale = true;
	cm_send_request(id);
}

/* Returns whether the REJ is dealt with: by a REQ with its MTU, or by one that has already left. */
static bool retry_with_mtu(struct uroce_cm_id *id, uint32_t mtu)
{
	struct cm_req *req = &id->tx.mad.req;

	if (id->state != CM_REQ_SENT || !id->may_lower_mtu || !roce_mtu_is_valid(mtu))
		return false;
	if (mtu < id->attr.mtu) {
		cm_cancel_send(id);
		id->attr.mtu = mtu;
		req->mtu_rnr_retry =
			roce_mtu_code(mtu) << CM_MTU_SHIFT | (req->mtu_rnr_retry & CM_RETRY_MASK);
		cm_send_request(id);
	}
	return true;
}

/* Whether a REJ answers an old copy of our REQ, which a later copy has made up for. */
static bool rej_is_outdated(const struct uroce_cm_id *id, const struct mad *mad)
{
	if (id->passive || (mad->rej.subject & CM_SUBJECT_MASK) != CM_ABOUT_REQ)
		return false;
	/* Another copy has had its REP. */
	if (id->state != CM_REQ_SENT)
		return true;
	return mad->rej.reason == RTE_BE16(UROCE_CM_REJECT_STALE) && id->retried_after_stale &&
	       mad->transaction != id->tid;
}

void cm_rej_handler(struct uroce_cm_id *id, const struct mad *mad)
{
	const struct cm_rej *rej = &mad->rej;
	uint16_t reason = rte_be_to_cpu_16(rej->reason);
	uint32_t offered_mtu = 0;

	if (cm_has_ended(id) || rej_is_outdated(id, mad))
		return;
	/* A REJ ends a disconnection as a DREP does. */
	if (id->state == CM_DREQ_SENT) {
		cm_close_disconnected(id, NULL, 0);
		return;
	}
	if (id->state == CM_REQ_SENT && reason == UROCE_CM_REJECT_STALE &&
	    !id->retried_after_stale) {
		retry_after_stale(id);
		return;
	}
	if (reason == UROCE_CM_REJECT_INVALID_MTU && rej->info_length != 0)
		offered_mtu = roce_mtu_of_code(rej->info[0] >> CM_MTU_SHIFT);
	if (!retry_with_mtu(id, offered_mtu))
		cm_handle_rejection(id, reason, offered_mtu, rej->data, sizeof(rej->data));
}
