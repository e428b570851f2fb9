/* SPDX-License-Identifier: BSD-3-Clause */
/* A sound packet's way to its QP. */
#include "transport/qp/calls.h"

void transport_end_burst(struct transport *transport)
{
	struct uroce_qp *qp = transport->run.qp;

	if (qp == NULL)
		return;
	qp_count(qp, CNT_RCVD_PKTS, transport->run.packets);
	qp_count(qp, CNT_RCVD_BYTES, transport->run.bytes);
	port_count(&transport->port, CNT_UNICAST_RCVD,
		   transport->run.packets - transport->run.to_group);
	if (qp->type == UROCE_QP_RC)
		port_count(&transport->port, CNT_RC_RCVD, transport->run.packets);
	if (unlikely(transport->counts_optional)) {
		qp_count_optional(qp, CNT_RDMA_RX_PACKETS, transport->run.packets);
		qp_count_optional(qp, CNT_RDMA_RX_BYTES, transport->run.bytes);
	}
	transport->run.qp = NULL;
	transport->run.packets = 0;
	transport->run.bytes = 0;
	transport->run.to_group = 0;
}

static void begin_run(struct transport *transport, struct uroce_qp *qp, const struct packet *packet)
{
	uint64_t mac = mac_load(&packet->ether->src_addr);

	transport_end_burst(transport);
	transport->run.qp = qp;
	if (qp->type == UROCE_QP_UD)
		return;
	if (mac_is_unicast(mac))
		neighbour_hint(qp->neighbour, mac);
	if (unlikely(qp->attr.state == UROCE_QP_RTR && !qp->resp.heard)) {
		qp->resp.heard = true;
		qp_announce(qp, UROCE_ASYNC_COMM_EST);
	}
}

static __rte_always_inline void count_received(struct transport *transport, struct uroce_qp *qp,
					       const struct packet *packet)
{
	if (transport->run.qp != qp)
		begin_run(transport, qp, packet);
	transport->run.packets++;
	transport->run.bytes += packet->length;
	if (unlikely(transport->counts_optional))
		qp_count_optional(qp, CNT_RX_OPCODE + packet->bth->opcode % OPCODE_COUNTERS, 1);
	if (unlikely(ip_is_marked(packet->ip)))
		congestion_take_mark(qp, packet);
}

void transport_count_multicast(struct transport *transport, struct uroce_qp *qp,
			       const struct packet *packet)
{
	count_received(transport, qp, packet);
	transport->run.to_group++;
	port_count(&transport->port, CNT_MULTICAST_RCVD, 1);
}

/* The sender of such a packet sees only silence, so say here what is wrong. */
static __attribute__((cold)) enum counter drop_stray(struct transport *transport,
						     struct uroce_qp *qp,
						     const struct packet *packet, enum counter drop)
{
	struct uroce_addr addr = ip_source(packet->ip);
	const char *source = ADDR_TEXT(&addr);
	uint32_t qpn = bth_dest_qp(packet->bth);

	if (qp != NULL)
		qp_count_own(qp, drop, 1);
	if (drop == DROP_UNKNOWN_QP && (packet->flags & OPF_OPERATION) &&
	    !(packet->flags & OPF_RESPONSE))
		transport_explain_unknown_qp(transport, source, qpn);
	else if (drop == DROP_WRONG_PEER && uroce_addr_equal(&addr, &qp->attr.peer))
		transport_log_ratelimited(transport, qpn, "wrong_peer",
					  "%s sends to another of our addresses than this QP's, %s",
					  source, ADDR_TEXT(&qp->attr.source));
	else if (drop == DROP_WRONG_PEER)
		transport_log_ratelimited(
			transport, qpn, "wrong_peer",
			"%s sends to this QP, which is connected to %s. Check the "
			"addresses and QP numbers",
			source, ADDR_TEXT(&qp->attr.peer));
	else if (drop == DROP_QP_STATE && qp->attr.state < UROCE_QP_RTR)
		transport_log_ratelimited(
			transport, qpn, "qp_not_ready",
			"%s sends to this QP, which is in %s. Bring it to RTR first", source,
			uroce_qp_state_name(qp->attr.state));
	else if (drop == DROP_BAD_QKEY)
		transport_log_ratelimited(transport, qpn, "wrong_qkey",
					  "%s sends to this QP without its Q_Key, %#x", source,
					  qp->attr.qkey);
	return drop;
}

static __rte_always_inline enum counter objection(const struct uroce_qp *qp,
						  const struct packet *packet)
{
	bool is_cnp = packet->bth->opcode == OP_CNP;

	if (unlikely(!qp_receives(qp) || (qp->resp.broken && !(packet->flags & OPF_RESPONSE))))
		return DROP_QP_STATE;
	if (unlikely((packet->bth->opcode & OP_TRANSPORT_MASK) != qp->transport_bits) && !is_cnp)
		return DROP_WRONG_TRANSPORT;
	if (qp->type != UROCE_QP_UD)
		return likely(ip_is_between(packet->ip, &qp->attr.peer, &qp->attr.source))
			       ? CNT_NONE
			       : DROP_WRONG_PEER;
	if (!is_cnp && rte_be_to_cpu_32(((const struct deth *)packet_extension(packet))->qkey) !=
			       qp->attr.qkey)
		return DROP_BAD_QKEY;
	return packet->payload_length <= ROCE_MAX_MTU ? CNT_NONE : DROP_MALFORMED;
}

enum counter qp_objection(const struct uroce_qp *qp, const struct packet *packet)
{
	return objection(qp, packet);
}

enum counter transport_receive(struct transport *transport, const struct packet *packet)
{
	struct uroce_qp *qp = transport_find_qp(transport, bth_dest_qp(packet->bth));
	enum counter drop = likely(qp != NULL) ? objection(qp, packet) : DROP_UNKNOWN_QP;

	if (unlikely(drop != CNT_NONE))
		return drop_stray(transport, qp, packet, drop);
	if (unlikely(packet->bth->opcode == OP_CNP)) {
		qp_count(qp, CNT_RCVD_PKTS, 1);
		qp_count(qp, CNT_RCVD_BYTES, packet->length);
		port_count(&transport->port, CNT_UNICAST_RCVD, 1);
		if (ip_is_marked(packet->ip))
			congestion_take_mark(qp, packet);
		congestion_take_cnp(qp);
		return CNT_NONE;
	}
	count_received(transport, qp, packet);
	if (packet->flags & OPF_RESPONSE)
		completer_receive(qp, packet);
	else
		responder_receive(qp, packet);
	return CNT_NONE;
}
