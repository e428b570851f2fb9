/* SPDX-License-Identifier: BSD-3-Clause */
/* Receives for UC and UD, which acknowledge nothing, and drop a bad packet in silence. */
#include "transport/responder/unreliable.h"

#include "transport/qp/complete.h"
#include "transport/qp/error.h"
#include "transport/responder/receive.h"
#include "transport/responder/responder.h"

/* In RoCEv2 the GRH is the IP header. An IPv4 header goes in the GRH's second half. */
static void make_grh(uint8_t *grh, const uint8_t *ip)
{
	if (ip_is_v6(ip)) {
		memcpy(grh, ip, IPV6_LENGTH);
		return;
	}
	memset(grh, 0, UROCE_GRH_LENGTH - IPV4_LENGTH);
	memcpy(grh + UROCE_GRH_LENGTH - IPV4_LENGTH, ip, IPV4_LENGTH);
}

static bool process_datagram(struct uroce_qp *qp, const struct packet *packet)
{
	struct uroce_wc wc =
		packet_completion(packet, UROCE_WC_RECV, UROCE_GRH_LENGTH + packet->payload_length);
	uint8_t grh[UROCE_GRH_LENGTH];
	enum memory_result result;

	if (!receive_acquire(qp)) {
		receive_report_missing(qp);
		return true;
	}
	if (wc.byte_len > qp_oldest_receive(qp)->length) {
		receive_fail_too_small(qp, packet);
		return true;
	}
	make_grh(grh, packet->ip);
	result = receive_store(qp, 0, grh, sizeof(grh), false);
	if (result == MEMORY_DONE)
		result = receive_store(qp, sizeof(grh), packet->payload, packet->payload_length,
				       false);
	if (result == MEMORY_WAIT)
		return false;
	if (result == MEMORY_FAULT) {
		qp_fail(qp);
		return true;
	}
	wc.flags |= UROCE_WC_GRH;
	wc.ip_version = ip_is_v6(packet->ip) ? 6 : 4;
	wc.source_qpn = rte_be_to_cpu_32(packet_deth(packet)->source_qp) & QPN_MASK;
	qp_complete_recv(qp, wc);
	return true;
}

/*
 * UC accepts any PSN. After a gap it drops the rest of the current message, and starts again at the
 * next First or Only packet. Returns false if `packet` is dropped.
 */
static bool check_uc_sequence(struct uroce_qp *qp, const struct packet *packet)
{
	struct responder *resp = &qp->resp;
	uint32_t psn = packet_psn(packet, resp->expected_psn);

	if (psn != resp->expected_psn) {
		if (psn_before(psn, resp->expected_psn))
			qp_count(qp, CNT_DUPLICATE_REQUEST, 1);
		else
			qp_count(qp, CNT_OUT_OF_SEQ_REQUEST, 1);
		resp->expected_psn = psn;
		resp->message.operation = OPERATION_NONE;
	}
	if (packet->flags & OPF_FIRST) {
		resp->message.operation = OPERATION_NONE;
		resp->message.offset = 0;
	} else if (resp->message.operation == OPERATION_NONE) {
		qp_count(qp, CNT_OUT_OF_SEQUENCE, 1);
		resp->expected_psn++;
		return false;
	}
	return true;
}

bool unreliable_process(struct uroce_qp *qp, const struct packet *packet)
{
	uint8_t outcome;

	if (qp->type.datagram)
		return process_datagram(qp, packet);
	if (!check_uc_sequence(qp, packet))
		return true;
	outcome = responder_execute(qp, packet);
	if (outcome == REQUEST_OK)
		return true;
	if (outcome == REQUEST_MUST_WAIT)
		return false;

	/* Where RC would send a NAK, UC drops the message. */
	qp->resp.message.operation = OPERATION_NONE;
	qp->resp.expected_psn++;
	/* A missing receive has been counted as CNT_OUT_OF_BUFFER. */
	if ((outcome & SYNDROME_KIND_MASK) != SYNDROME_KIND_RNR)
		qp_count(qp, CNT_UNRELIABLE_DISCARDS, 1);
	/* Only a bad receive buffer, which is this program's own fault, fails the QP. */
	if (qp->resp.fatal_error)
		qp_fail(qp);
	return true;
}
