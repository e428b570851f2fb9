/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What UC and UD do differently. Nothing is acknowledged, and a bad packet is dropped in silence.
 */
#include "transport/ah.h"
#include "transport/qp/calls.h"

/* As Linux has it: fixed for each QP. */
static uint16_t source_port(uint32_t qpn)
{
	return 0xc000 + (qpn * 0x61c88647U >> 18);
}

struct neighbour *datagram_address(struct uroce_qp *qp, const struct send_wqe *wqe)
{
	struct requester *req = &qp->req;
	const struct uroce_ah *ah = wqe->ah;

	if (req->ah_serial != ah->serial) {
		header_init(&qp->header, qp->transport->net,
			    &(struct header_path){.ip = ah->path,
						  .source_qpn = qp->qpn,
						  .source_port = source_port(qp->qpn)});
		req->ah_serial = ah->serial;
		req->gave_up_asking = false;
	}
	if (qp->header.ends.dest_qpn != wqe->remote_qpn)
		header_set_dest_qpn(&qp->header, wqe->remote_qpn);
	return ah->neighbour;
}

struct deth datagram_deth(const struct uroce_qp *qp, const struct send_wqe *wqe)
{
	uint32_t qkey = wqe->remote_key & QKEY_CONTROLLED ? qp->attr.qkey : wqe->remote_key;

	return (struct deth){rte_cpu_to_be_32(qkey), rte_cpu_to_be_32(qp->qpn)};
}

void datagram_sent_to_group(struct uroce_qp *qp, const struct send_wqe *wqe,
			    const struct outgoing *out)
{
	struct transport *transport = qp->transport;
	uint32_t length = qp->header.ip_offset + out->length;
	uint8_t *copy;

	port_count(&transport->port, CNT_MULTICAST_SENT, 1);
	/* A shared link gives the frame to this process's members, as to any other's. */
	if (transport->link->loops_multicast ||
	    transport->shared->members[addr_hash(&wqe->ah->path.destination) % MEMBER_BUCKETS] == 0)
		return;
	/* Members on this device get it too, as on an adapter, and no switch would send it back. */
	icrc_batch_flush(&transport->icrc_batch);
	copy = port_reserve_once(&transport->port, length);
	if (copy == NULL)
		return;
	memcpy(copy, out->ip - qp->header.ip_offset, length);
	mac_store(copy, transport->net->mac);
}

static enum memory_result store(struct uroce_qp *qp, uint32_t offset, const uint8_t *bytes,
				uint32_t length)
{
	return receive_store(qp, offset, bytes, length, false);
}

/* The GRH is the IP header. That of IPv4 goes in its second half. */
static void make_grh(uint8_t *grh, const uint8_t *ip)
{
	if (ip_is_v6(ip)) {
		memcpy(grh, ip, IPV6_LENGTH);
		return;
	}
	memset(grh, 0, UROCE_GRH_LENGTH - IPV4_LENGTH);
	memcpy(grh + UROCE_GRH_LENGTH - IPV4_LENGTH, ip, IPV4_LENGTH);
}

static bool datagram_take(struct uroce_qp *qp, const struct packet *packet)
{
	const struct deth *deth = packet_extension(packet);
	uint8_t grh[UROCE_GRH_LENGTH];
	enum memory_result result;
	struct uroce_wc wc =
		packet_completion(packet, UROCE_WC_RECV, UROCE_GRH_LENGTH + packet->payload_length);

	if (!responder_finds_receive(qp)) {
		responder_lacks_receive(qp);
		return true;
	}
	if (wc.byte_len > oldest_receive(qp)->length) {
		receive_too_small(qp, packet);
		return true;
	}
	make_grh(grh, packet->ip);
	result = store(qp, 0, grh, sizeof(grh))
			 ?: store(qp, sizeof(grh), packet->payload, packet->payload_length);
	if (result == MEMORY_FAULT) {
		qp_fail(qp);
	} else if (result == MEMORY_DONE) {
		wc.flags |= UROCE_WC_GRH;
		wc.ip_version = ip_is_v6(packet->ip) ? 6 : 4;
		wc.source_qpn = rte_be_to_cpu_32(deth->source_qp) & QPN_MASK;
		qp_complete_recv(qp, wc);
	}
	return result != MEMORY_WAIT;
}

/* After a gap, the message under way is given up, and the next begins afresh. */
static bool follows(struct uroce_qp *qp, const struct packet *packet)
{
	struct responder *resp = &qp->resp;
	uint32_t psn = packet_psn(packet, resp->psn);

	if (psn != resp->psn) {
		qp_count(qp,
			 psn_before(psn, resp->psn) ? CNT_DUPLICATE_REQUEST
						    : CNT_OUT_OF_SEQ_REQUEST,
			 1);
		resp->psn = psn;
		resp->operation = 0;
	}
	if (packet->flags & OPF_FIRST) {
		resp->operation = 0;
		resp->offset = 0;
	} else if (resp->operation == 0) {
		qp_count(qp, CNT_OUT_OF_SEQUENCE, 1);
		resp->psn++;
		return false;
	}
	return true;
}

bool unreliable_take(struct uroce_qp *qp, const struct packet *packet)
{
	uint8_t outcome;

	if (qp->type == UROCE_QP_UD)
		return datagram_take(qp, packet);
	if (!follows(qp, packet))
		return true;
	outcome = responder_execute(qp, packet);
	if (outcome == EXECUTED || outcome == MUST_WAIT)
		return outcome == EXECUTED;
	qp->resp.operation = 0;
	qp->resp.psn++;
	qp_count(qp, CNT_UNRELIABLE_DISCARDS, (outcome & SYNDROME_KIND_MASK) != SYNDROME_KIND_RNR);
	/* Only a bad receive buffer, which is our own program's doing, fails the QP. */
	if (qp->resp.broken)
		qp_fail(qp);
	return true;
}
