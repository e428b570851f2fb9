/* SPDX-License-Identifier: BSD-3-Clause */
/* Checks a RoCE packet against its QP, counts it, and passes it to the responder or completer. */
#include "transport/rx.h"

#include "transport/congestion/cnp.h"
#include "transport/local/lossless.h"
#include "transport/local/publish.h"
#include "transport/qp/count.h"
#include "transport/requester/completer.h"
#include "transport/responder/responder.h"
#include "transport/xrc/xrc.h"

inline void rx_run_count(const struct rx_run *run, struct uroce_qp *qp)
{
	struct transport *transport = qp->transport;

	qp_count(qp, CNT_RCVD_PKTS, run->packets);
	qp_count(qp, CNT_RCVD_BYTES, run->bytes);
	port_count(&transport->port, CNT_UNICAST_RCVD, run->packets - run->multicast_packets);
	if (qp->type.reliable)
		port_count(&transport->port, CNT_RC_RCVD, run->packets);
	if (unlikely(transport->counts_optional)) {
		qp_count_optional(qp, CNT_RDMA_RX_PACKETS, run->packets);
		qp_count_optional(qp, CNT_RDMA_RX_BYTES, run->bytes);
	}
}

inline void rx_run_add(struct rx_run *run, struct uroce_qp *qp, uint8_t opcode, uint32_t length)
{
	run->packets++;
	run->bytes += length;
	if (unlikely(qp->transport->counts_optional))
		qp_count_optional(qp, CNT_RX_OPCODE + opcode % OPCODE_COUNTERS, 1);
}

void transport_end_burst(struct transport *transport)
{
	struct rx_run *run = &transport->rx_run;

	if (run->qp == NULL)
		return;
	rx_run_count(run, run->qp);
	xrc_share_progress(run->qp);
	publish_expected_psn(run->qp);
	*run = (struct rx_run){0};
}

inline void rx_establish(struct uroce_qp *qp)
{
	if (likely(qp->attr.state != UROCE_QP_RTR || qp->resp.established))
		return;
	qp->resp.established = true;
	publish_attrs(qp);
	qp_raise_event(qp, UROCE_ASYNC_COMM_EST);
}

static void begin_run(struct transport *transport, struct uroce_qp *qp, const struct packet *packet)
{
	uint64_t mac = mac_load(&packet->ether->src_addr);

	transport_end_burst(transport);
	transport->rx_run.qp = qp;
	if (qp->type.datagram)
		return;
	if (mac_is_unicast(mac))
		neighbour_hint(qp->path.neighbour, mac);
	if (unlikely(responder_unknown_psns(qp) != 0))
		responder_catch_up(qp);
	rx_establish(qp);
}

static __rte_always_inline void count_received(struct transport *transport, struct uroce_qp *qp,
					       const struct packet *packet)
{
	if (transport->rx_run.qp != qp)
		begin_run(transport, qp, packet);
	rx_run_add(&transport->rx_run, qp, packet->bth->opcode, packet->length);
	if (unlikely(ip_is_ecn_marked(packet->ip)))
		cnp_answer_ecn_mark(qp, packet);
}

void rx_count_multicast(struct transport *transport, struct uroce_qp *qp,
			const struct packet *packet)
{
	count_received(transport, qp, packet);
	transport->rx_run.multicast_packets++;
	port_count(&transport->port, CNT_MULTICAST_RCVD, 1);
}

/* The sender of a dropped packet sees only silence, so these two log the cause at this end. */
static __attribute__((cold)) enum counter drop_for_unknown_qp(struct transport *transport,
							      const struct packet *packet)
{
	struct uroce_addr source = ip_source(packet->ip);
	const char *hint = transport_absent_peer_hint(transport, &source);
	uint32_t qpn = bth_dest_qp(packet->bth);

	if (lossless_takes_late_ack(transport, packet))
		return CNT_NONE;
	/* A late response or CNP for a destroyed QP is normal. */
	if (packet_operation(packet) == OPERATION_NONE || (packet->flags & OPF_RESPONSE))
		return DROP_UNKNOWN_QP;
	if (hint != NULL)
		transport_log_ratelimited(
			transport, qpn, REASON_UNKNOWN_QP,
			"QP %u does not exist. It may be gone, or %s. %s sends to it", qpn, hint,
			ADDR_TEXT(&source));
	else
		transport_log_ratelimited(
			transport, qpn, REASON_UNKNOWN_QP,
			"%s sends to QP %u, which does not exist. Check the QP number "
			"that it was given",
			ADDR_TEXT(&source), qpn);
	return DROP_UNKNOWN_QP;
}

static __attribute__((cold)) enum counter
drop_for_qp(struct uroce_qp *qp, const struct packet *packet, enum counter drop)
{
	struct transport *transport = qp->transport;
	struct uroce_addr addr = ip_source(packet->ip);
	const char *source = ADDR_TEXT(&addr);

	if (drop == DROP_QP_STATE && lossless_takes_late_ack(transport, packet))
		return CNT_NONE;
	qp_count_own(qp, drop, 1);
	if (drop == DROP_WRONG_PEER && uroce_addr_equal(&addr, &qp->attr.peer))
		transport_log_ratelimited(transport, qp->qpn, REASON_WRONG_PEER,
					  "%s sends to another of our addresses than this QP's, %s",
					  source, ADDR_TEXT(&qp->attr.source));
	else if (drop == DROP_WRONG_PEER)
		transport_log_ratelimited(
			transport, qp->qpn, REASON_WRONG_PEER,
			"%s sends to this QP, which is connected to %s. Check the "
			"addresses and QP numbers",
			source, ADDR_TEXT(&qp->attr.peer));
	else if (drop == DROP_QP_STATE && qp->attr.state < UROCE_QP_RTR)
		transport_log_ratelimited(
			transport, qp->qpn, REASON_QP_NOT_READY,
			"%s sends to this QP, which is in %s. Bring it to RTR first", source,
			uroce_qp_state_name(qp->attr.state));
	else if (drop == DROP_BAD_QKEY)
		transport_log_ratelimited(transport, qp->qpn, REASON_WRONG_QKEY,
					  "%s sends to this QP without its Q_Key, %#x", source,
					  qp->attr.qkey);
	return drop;
}

/* IBA's header validation, where it depends on the QP. A packet that fails gets no answer. */
static __rte_always_inline enum counter check_qp(const struct uroce_qp *qp,
						 const struct packet *packet)
{
	bool is_cnp = packet->bth->opcode == OP_CNP;

	/* The QP must be in a state that receives. */
	if (unlikely(!qp_can_receive(qp)))
		return DROP_QP_STATE;
	/* A responder that has met a fatal error takes no further request. */
	if (unlikely(qp->resp.fatal_error && !(packet->flags & OPF_RESPONSE)))
		return DROP_QP_STATE;
	/* The opcode must belong to the QP's transport service. */
	if (unlikely((packet->bth->opcode & OP_TRANSPORT_MASK) != qp->type.opcode_base) &&
	    !is_cnp && !(packet->bth->opcode == OP_SACK && qp->req.has_offered))
		return DROP_WRONG_TRANSPORT;
	if (!qp->type.datagram) {
		/* The addresses must be those of the connection. */
		if (unlikely(!ip_has_addrs(packet->ip, &qp->attr.peer, &qp->attr.source)))
			return DROP_WRONG_PEER;
		return CNT_NONE;
	}
	/* A datagram must have the QP's Q_Key, and fit the largest MTU. */
	if (!is_cnp && rte_be_to_cpu_32(packet_deth(packet)->qkey) != qp->attr.qkey)
		return DROP_BAD_QKEY;
	if (packet->payload_length > ROCE_MAX_MTU)
		return DROP_MALFORMED;
	return CNT_NONE;
}

enum counter rx_check_qp(const struct uroce_qp *qp, const struct packet *packet)
{
	return check_qp(qp, packet);
}

/* Returns NULL, or a QP of another type, unless the device has that target. */
static inline struct uroce_qp *find_xrc_target(struct transport *transport, uint32_t qpn)
{
	struct uroce_qp *qp = transport->rx_run.qp;

	if (qp != NULL && qp->type.is_target && xrc_target_of(qp)->qpn == qpn)
		return qp;
	qp = xrc_target_find(transport, qpn);
	if (likely(qp != NULL))
		return qp;
	/* A replica's own number is not one that peers may use. */
	qp = transport_find_qp(transport, qpn);
	return qp != NULL && !qp->type.is_target ? qp : NULL;
}

enum counter transport_receive(struct transport *transport, const struct packet *packet)
{
	uint32_t qpn = bth_dest_qp(packet->bth);
	struct uroce_qp *qp;
	enum counter drop;

	if (unlikely((packet->bth->opcode & OP_TRANSPORT_MASK) == OP_XRC)) {
		bool is_request = (packet->flags & OPF_XRCETH) != 0;

		qp = is_request ? find_xrc_target(transport, qpn)
				: transport_find_qp(transport, qpn);
		if (unlikely(qp != NULL &&
			     (is_request ? qp->type.is_initiator : qp->type.is_target)))
			return drop_for_qp(qp, packet, DROP_WRONG_TRANSPORT);
	} else {
		qp = transport_find_qp(transport, qpn);
	}
	if (unlikely(qp == NULL))
		return drop_for_unknown_qp(transport, packet);
	drop = check_qp(qp, packet);
	if (unlikely(drop != CNT_NONE))
		return drop_for_qp(qp, packet, drop);
	if (unlikely(packet->bth->opcode == OP_CNP)) {
		cnp_receive(qp, packet);
		return CNT_NONE;
	}
	count_received(transport, qp, packet);
	if (packet->flags & OPF_RESPONSE)
		completer_receive(qp, packet);
	else
		responder_receive(qp, packet);
	return CNT_NONE;
}
