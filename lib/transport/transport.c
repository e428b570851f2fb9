/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/transport.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/host.h"
#include "transport/qp.h"

/* How soon to look again at QPs that the link, a route's limit or the pager holds back. */
#define HELD_BACK_NS (250 * NS_PER_US)

int transport_init(struct transport *transport)
{
	transport->faults = &transport->memory->fault_queues[transport->index];
	STAILQ_INIT(&transport->spare_buffers);
	TAILQ_INIT(&transport->turns);
	TAILQ_INIT(&transport->retries.requesters);
	transport->retries.limit = INT32_MAX;
	TAILQ_INIT(&transport->responders);
	pthread_mutex_init(&transport->lock, NULL);
	transport->qps = host_alloc(transport->allocator, QPN_SLOTS * sizeof(struct uroce_qp *));
	return transport->qps != NULL ? 0 : -ENOMEM;
}

void transport_fini(struct transport *transport)
{
	transport_free_buffers(transport);
	host_free(transport->allocator, transport->qps);
	pthread_mutex_destroy(&transport->lock);
}

struct uroce_qp *transport_find_qp(const struct transport *transport, uint32_t qpn)
{
	return qpn_engine(qpn) == transport->index ? transport->qps[qpn % QPN_SLOTS] : NULL;
}

bool transport_remark(struct transport *transport, enum remark kind, uint32_t qpn,
		      const char *reason, const char *format, ...)
{
	char detail[UROCE_DETAIL_LENGTH];
	va_list arguments;

	if (transport->now < transport->next_remark[kind])
		return false;
	transport->next_remark[kind] = transport->now + NS_PER_SECOND;
	va_start(arguments, format);
	vsnprintf(detail, sizeof(detail), format, arguments);
	va_end(arguments);
	event_log_add(&transport->shared->events, qpn, reason, detail);
	return true;
}

void transport_end_burst(struct transport *transport)
{
	struct uroce_qp *qp = transport->run.qp;

	if (qp == NULL)
		return;
	qp_count(qp, CNT_RCVD_PKTS, transport->run.packets);
	qp_count(qp, CNT_RCVD_BYTES, transport->run.bytes);
	port_count(&transport->port, CNT_RC_RCVD, transport->run.packets);
	if (unlikely(transport->counts_optional)) {
		qp_count_optional(qp, CNT_RDMA_RX_PACKETS, transport->run.packets);
		qp_count_optional(qp, CNT_RDMA_RX_BYTES, transport->run.bytes);
	}
	transport->run.qp = NULL;
	transport->run.packets = 0;
	transport->run.bytes = 0;
}

static void count_received(struct transport *transport, struct uroce_qp *qp,
			   const struct packet *packet)
{
	if (transport->run.qp != qp) {
		uint64_t mac = mac_load(&packet->ether->src_addr);

		transport_end_burst(transport);
		transport->run.qp = qp;
		if (mac_is_unicast(mac))
			neighbour_hint(qp->neighbour, mac);
	}
	transport->run.packets++;
	transport->run.bytes += packet->length;
	if (unlikely(transport->counts_optional)) {
		qp_count_optional(qp, CNT_RX_OPCODE + packet->bth->opcode % OPCODE_COUNTERS, 1);
		if ((packet->ip->type_of_service & RTE_IPV4_HDR_ECN_MASK) == RTE_IPV4_HDR_ECN_CE)
			qp_count_optional(qp, CNT_CC_RX_CE_PKTS, 1);
	}
}

/* The sender of such a packet sees only silence, so say here what is wrong. */
static __attribute__((cold)) enum counter drop_stray(struct transport *transport,
						     struct uroce_qp *qp,
						     const struct packet *packet, enum counter drop)
{
	struct uroce_addr source = addr_from_ipv4(packet->ip->src_addr);
	uint32_t qpn = bth_dest_qp(packet->bth);

	if (qp != NULL && qp->set_slab != NULL)
		stats_count(&qp->set_slab[drop], 1);
	if (drop == DROP_UNKNOWN_QP && !(packet->flags & OPF_RESPONSE))
		transport_remark(transport, REMARK_STRAY_PACKET, qpn, "unknown_qp",
				 "%s sends to QP %u, which does not exist. Check the QP number "
				 "that it was given",
				 ADDR_TEXT(&source), qpn);
	else if (drop == DROP_WRONG_PEER && uroce_addr_equal(&source, &qp->attr.peer))
		transport_remark(transport, REMARK_STRAY_PACKET, qpn, "wrong_peer",
				 "%s sends to another of our addresses than this QP's, %s",
				 ADDR_TEXT(&source), ADDR_TEXT(&qp->attr.source));
	else if (drop == DROP_WRONG_PEER)
		transport_remark(transport, REMARK_STRAY_PACKET, qpn, "wrong_peer",
				 "%s sends to this QP, which is connected to %s. Check the "
				 "addresses and QP numbers",
				 ADDR_TEXT(&source), ADDR_TEXT(&qp->attr.peer));
	else if (drop == DROP_QP_STATE && qp->attr.state < UROCE_QP_RTR)
		transport_remark(transport, REMARK_STRAY_PACKET, qpn, "qp_not_ready",
				 "%s sends to this QP, which is in %s. Bring it to RTR first",
				 ADDR_TEXT(&source), uroce_qp_state_name(qp->attr.state));
	return drop;
}

enum counter transport_receive(struct transport *transport, const struct packet *packet)
{
	struct uroce_qp *qp = transport_find_qp(transport, bth_dest_qp(packet->bth));

	if (unlikely(qp == NULL))
		return drop_stray(transport, qp, packet, DROP_UNKNOWN_QP);
	if (unlikely(!qp_receives(qp) || (qp->resp.broken && !(packet->flags & OPF_RESPONSE))))
		return drop_stray(transport, qp, packet, DROP_QP_STATE);
	if (unlikely((packet->bth->opcode & OP_TRANSPORT_MASK) != OP_RC))
		return drop_stray(transport, qp, packet, DROP_WRONG_TRANSPORT);
	if (unlikely(packet->ip->src_addr != addr_ipv4(&qp->attr.peer) ||
		     packet->ip->dst_addr != addr_ipv4(&qp->attr.source)))
		return drop_stray(transport, qp, packet, DROP_WRONG_PEER);
	count_received(transport, qp, packet);
	if (packet->flags & OPF_RESPONSE)
		completer_receive(qp, packet);
	else if (unlikely(qp->resp.held_count != 0 || !responder_take(qp, packet)))
		responder_hold(qp, packet);
	return CNT_NONE;
}

/* A QP that has more to send joins the end of its list again, by itself. */
static unsigned int send_responses(struct transport *transport)
{
	unsigned int sent = 0;
	struct uroce_qp *last = TAILQ_LAST(&transport->responders, qp_list);
	struct uroce_qp *qp = NULL;

	while (qp != last && sent < transport->burst) {
		qp = TAILQ_FIRST(&transport->responders);
		reply_unschedule(qp);
		sent += reply_send(qp, transport->burst - sent);
	}
	return sent;
}

static unsigned int send_on_route(struct transport *transport, struct route *route,
				  unsigned int budget)
{
	unsigned int sent = 0;
	struct uroce_qp *last = TAILQ_LAST(&route->requesters, qp_list);
	struct uroce_qp *qp = NULL;

	while (qp != last && sent < budget) {
		uint32_t room = route_room(route, transport->now);

		if (room == 0)
			break;
		qp = TAILQ_FIRST(&route->requesters);
		requester_unschedule(qp);
		sent += requester_send(qp, budget - sent, room);
	}
	return sent;
}

static unsigned int send_requests(struct transport *transport)
{
	unsigned int sent = 0;
	struct route *last = TAILQ_LAST(&transport->turns, route_list);
	struct route *route = NULL;

	while (route != last && sent < transport->burst) {
		route = TAILQ_FIRST(&transport->turns);
		TAILQ_REMOVE(&transport->turns, route, turn);
		TAILQ_INSERT_TAIL(&transport->turns, route, turn);
		sent += send_on_route(transport, route, transport->burst - sent);
	}
	return sent;
}

static bool has_turns(const struct transport *transport)
{
	return !TAILQ_EMPTY(&transport->responders) || !TAILQ_EMPTY(&transport->turns);
}

unsigned int transport_send(struct transport *transport)
{
	unsigned int sent;

	if (unlikely(transport->cq_overran))
		qp_fail_overrun(transport);
	/* Behind a backlog, the room that is left is kept for NAKs, ARP and the like. */
	if (!has_turns(transport) || transport->port.backlog)
		return 0;
	memory_enter(transport->memory, transport->index);
	sent = send_responses(transport);
	sent += send_requests(transport);
	memory_leave(transport->memory, transport->index);
	return sent;
}

void transport_flush(struct transport *transport)
{
	sealer_drain(&transport->sealer);
	port_flush(&transport->port);
}

uint64_t transport_next_timer(const struct transport *transport, bool held_back)
{
	uint64_t next = wheel_next(&transport->wheel);

	if (held_back || has_turns(transport) || transport->port.backlog || transport->cq_overran ||
	    !fault_queue_is_idle(transport->faults))
		return RTE_MIN(next, transport->now + HELD_BACK_NS);
	return next;
}
