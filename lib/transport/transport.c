/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/transport.h"

#include <errno.h>

#include "base/host.h"
#include "transport/qp.h"

/* How soon to look again at QPs that the link or the flight limit holds back. */
#define HELD_BACK_NS (250 * NS_PER_US)

int transport_init(struct transport *transport)
{
	TAILQ_INIT(&transport->requesters);
	TAILQ_INIT(&transport->responders);
	pthread_mutex_init(&transport->lock, NULL);
	transport->qps = host_alloc(transport->allocator, QPN_SLOTS * sizeof(struct uroce_qp *));
	return transport->qps != NULL ? 0 : -ENOMEM;
}

void transport_fini(struct transport *transport)
{
	host_free(transport->allocator, transport->qps);
	pthread_mutex_destroy(&transport->lock);
}

struct uroce_qp *transport_find_qp(const struct transport *transport, uint32_t qpn)
{
	return qpn_engine(qpn) == transport->index ? transport->qps[qpn % QPN_SLOTS] : NULL;
}

void transport_end_burst(struct transport *transport)
{
	struct uroce_qp *qp = transport->run.qp;

	if (qp == NULL)
		return;
	qp_count(qp, CNT_RCVD_PKTS, transport->run.packets);
	qp_count(qp, CNT_RCVD_BYTES, transport->run.bytes);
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
}

enum counter transport_receive(struct transport *transport, const struct packet *packet)
{
	struct uroce_qp *qp = transport_find_qp(transport, bth_dest_qp(packet->bth));

	if (unlikely(qp == NULL))
		return DROP_UNKNOWN_QP;
	if (unlikely(!qp_receives(qp)))
		return DROP_QP_STATE;
	if (unlikely((packet->bth->opcode & OP_TRANSPORT_MASK) != OP_RC))
		return DROP_WRONG_TRANSPORT;
	if (unlikely(packet->ip->src_addr != addr_ipv4(&qp->attr.peer) ||
		     packet->ip->dst_addr != addr_ipv4(&qp->attr.source)))
		return DROP_WRONG_PEER;
	count_received(transport, qp, packet);
	if (packet->flags & OPF_RESPONSE)
		completer_receive(qp, packet);
	else
		responder_receive(qp, packet);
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

static unsigned int send_requests(struct transport *transport)
{
	unsigned int sent = 0;
	struct uroce_qp *last = TAILQ_LAST(&transport->requesters, qp_list);
	struct uroce_qp *qp = NULL;

	while (qp != last && sent < transport->burst) {
		uint32_t room = flight_room(&transport->flight, transport->now);

		if (room == 0)
			break;
		qp = TAILQ_FIRST(&transport->requesters);
		requester_unschedule(qp);
		sent += requester_send(qp, transport->burst - sent, room);
	}
	return sent;
}

static bool has_turns(const struct transport *transport)
{
	return !TAILQ_EMPTY(&transport->responders) || !TAILQ_EMPTY(&transport->requesters);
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

uint64_t transport_next_timer(const struct transport *transport, bool held_back)
{
	uint64_t next = wheel_next(&transport->wheel);

	if (held_back || has_turns(transport) || transport->port.backlog || transport->cq_overran)
		return RTE_MIN(next, transport->now + HELD_BACK_NS);
	return next;
}
