/* SPDX-License-Identifier: BSD-3-Clause */
/* Rejections, sent and received. */
#include <errno.h>
#include <stdio.h>

#include "cm/cm.h"

void cm_reject_input(struct uroce_cm *cm, const struct cm_input *input, enum cm_subject subject,
		     enum uroce_cm_reject_reason reason)
{
	struct mad mad = cm_answer(input, CM_REJ);

	mad.rej.subject = subject;
	mad.rej.reason = rte_cpu_to_be_16(reason);
	if (reason == UROCE_CM_REJECT_INVALID_MTU) {
		mad.rej.info_length = 1 << 1;
		mad.rej.info[0] = roce_mtu_code(roce_mtu_for_link(cm->transport->net->mtu)) << 4;
		transport_log_ratelimited(
			cm->transport, 0, REASON_WRONG_MTU,
			"rejected %s, which asked for a larger MTU than our link's %u allows",
			ADDR_TEXT(&input->route.peer), cm->transport->net->mtu);
	}
	port_count(&cm->transport->port, CNT_RC_RESETS_SENT,
		   subject != CM_ABOUT_REQ ||
			   qp_type_info(cm_requested_type(&input->mad->req))->reliable);
	cm_send_back(cm, input, &mad);
}

/* The message is kept, to answer a request that comes again. */
void cm_reject(struct uroce_cm_id *id, enum uroce_cm_reject_reason reason, const void *data,
	       uint32_t length)
{
	struct mad *mad = &id->exchange.message;
	bool peer_knows =
		!id->exchange.waiting && !id->exchange.paused && neighbour_mac(id->neighbour) != 0;

	exchange_end(id);
	*mad = cm_message(id, CM_REJ);
	mad->rej.subject = id->state == CM_REQ_RECEIVED	  ? CM_ABOUT_REQ
			   : id->state == CM_REP_RECEIVED ? CM_ABOUT_REP
							  : CM_ABOUT_OTHER;
	mad->rej.reason = rte_cpu_to_be_16(reason);
	if (reason == UROCE_CM_REJECT_TIMEOUT) {
		/* We may not know the peer's id, so it finds the connection by our GUID. */
		mad->rej.info_length = sizeof(id->cm->guid) << 1;
		memcpy(mad->rej.info, &id->cm->guid, sizeof(id->cm->guid));
	}
	cm_put_data(mad->rej.data, data, length);
	stale_forget(id);
	id->state = CM_CLOSED;
	if (!peer_knows)
		return;
	port_count(&id->cm->transport->port, CNT_RC_RESETS_SENT, qp_type_info(id->type)->reliable);
	cm_send(id, mad);
}

int uroce_cm_reject_for(struct uroce_cm_id *id, enum uroce_cm_reject_reason reason,
			const void *data, uint32_t data_length)
{
	if (reason == 0)
		return -EINVAL;
	if (qp_type_info(id->type)->datagram)
		return sidr_answer(
			id, &(struct uroce_cm_params){.data = data, .data_length = data_length},
			reason);
	if ((id->state != CM_REQ_RECEIVED && id->state != CM_REP_RECEIVED) ||
	    data_length > UROCE_CM_REJECT_DATA)
		return -EINVAL;
	cm_reject(id, reason, data, data_length);
	return 0;
}

int uroce_cm_reject(struct uroce_cm_id *id, const void *data, uint32_t data_length)
{
	return uroce_cm_reject_for(id, UROCE_CM_REJECT_CONSUMER, data, data_length);
}

static void describe_rejection(const struct uroce_cm_id *id, uint16_t reason, uint32_t mtu,
			       char *text, size_t size)
{
	static const char *const causes[] = {
		[UROCE_CM_REJECT_NO_RESOURCES] = "it is out of resources",
		[UROCE_CM_REJECT_TIMEOUT] = "it stopped waiting for us",
		[UROCE_CM_REJECT_INVALID_COMM_ID] = "it does not know the connection",
		[UROCE_CM_REJECT_STALE] = "it has our QP in another connection",
		[UROCE_CM_REJECT_INVALID_GID] = "it has no route back to our address",
		[UROCE_CM_REJECT_INVALID_MTU] = "its link's MTU is smaller than the one asked for",
		[UROCE_CM_REJECT_CONSUMER] = "its program said no",
	};
	int length = snprintf(text, size, "rejected by %s (reason %u): ", ADDR_TEXT(&id->attr.peer),
			      reason);

	if (reason == UROCE_CM_REJECT_NO_LISTENER &&
	    id->cm->transport->link->absent_peer_hint != NULL)
		snprintf(text, size,
			 "nothing is listening on port %u. The listener may "
			 "be %s",
			 (uint16_t)id->service, id->cm->transport->link->absent_peer_hint);
	else if (reason == UROCE_CM_REJECT_NO_LISTENER)
		snprintf(text + length, size - length, "nothing is listening on port %u there",
			 (uint16_t)id->service);
	else if (reason == UROCE_CM_REJECT_INVALID_MTU && roce_mtu_is_valid(mtu))
		snprintf(text + length, size - length,
			 "its link's MTU is too small. Ask for an MTU of %u at most", mtu);
	else
		snprintf(text + length, size - length, "%s",
			 reason < RTE_DIM(causes) && causes[reason] != NULL
				 ? causes[reason]
				 : "see the reason's number in the specification");
}

void cm_fail_rejected(struct uroce_cm_id *id, uint16_t reason, uint32_t mtu, const void *data,
		      uint32_t length)
{
	char detail[UROCE_DETAIL_LENGTH];

	if (reason == UROCE_CM_REJECT_NO_LISTENER && cm_pause_for_listener(id))
		return;
	describe_rejection(id, reason, mtu, detail, sizeof(detail));
	cm_fail(id,
		reason == UROCE_CM_REJECT_INVALID_MTU	? REASON_WRONG_MTU
		: reason == UROCE_CM_REJECT_NO_LISTENER ? REASON_NO_LISTENER
							: REASON_REJECTED,
		(struct uroce_cm_event){
			.type = UROCE_CM_REJECTED,
			.data = data,
			.data_length = length,
			.reject_reason = reason,
			.detail = detail,
		});
}

/*
 * We restarted, and the peer still had our QP's number in a connection. It has ended that now. The
 * id keeps its number: a copy of the first request under another would look like a second restart.
 */
static void ask_again(struct uroce_cm_id *id)
{
	exchange_end(id);
	id->exchange.message.transaction = id->transaction = ~id->transaction;
	id->was_stale = true;
	cm_ask(id);
}

/* Whether it refuses a copy of our request that a later one has made up for. */
static bool is_outdated(const struct uroce_cm_id *id, const struct mad *mad)
{
	if (id->passive || (mad->rej.subject & CM_SUBJECT_MASK) != CM_ABOUT_REQ)
		return false;
	return id->state != CM_REQ_SENT || (mad->rej.reason == RTE_BE16(UROCE_CM_REJECT_STALE) &&
					    id->was_stale && mad->transaction != id->transaction);
}

void cm_take_rej(struct uroce_cm_id *id, const struct mad *mad)
{
	const struct cm_rej *rej = &mad->rej;
	uint16_t reason = rte_be_to_cpu_16(rej->reason);

	if (cm_has_ended(id) || is_outdated(id, mad))
		return;
	if (id->state == CM_DREQ_SENT)
		cm_take_drep(id, NULL);
	else if (id->state == CM_REQ_SENT && reason == UROCE_CM_REJECT_STALE && !id->was_stale)
		ask_again(id);
	else
		cm_fail_rejected(id, reason,
				 rej->info_length != 0 ? roce_mtu_of_code(rej->info[0] >> 4) : 0,
				 rej->data, sizeof(rej->data));
}
