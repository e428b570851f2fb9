/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/transport.h"

#include <errno.h>

#include "base/host.h"
#include "transport/qp/calls.h"

/* How soon to look again at QPs that the link, a route's limit or the pager holds back. */
#define HELD_BACK_NS (250 * NS_PER_US)
/* Each tenant of a seat begins at other QPNs, so that packets for the last one find no QP. */
#define GENERATION_STRIDE 1021

int transport_init(struct transport *transport)
{
	const struct uroce_link_procs *procs = transport->link->procs;

	transport->number = procs != NULL ? procs->proc_slot : transport->index;
	transport->next_slot =
		procs != NULL ? (procs->generation - 1) * GENERATION_STRIDE % QPN_SLOTS : 0;
	transport->faults = &transport->memory->fault_queues[transport->index];
	STAILQ_INIT(&transport->spare_buffers);
	TAILQ_INIT(&transport->turns);
	TAILQ_INIT(&transport->unlimited.requesters);
	transport->unlimited.limit = INT32_MAX;
	TAILQ_INIT(&transport->responders);
	transport->qps = host_alloc(transport->allocator, QPN_SLOTS * sizeof(struct uroce_qp *));
	return transport->qps != NULL ? 0 : -ENOMEM;
}

void transport_fini(struct transport *transport)
{
	transport_free_buffers(transport);
	host_free(transport->allocator, transport->qps);
}

struct uroce_qp *transport_find_qp(const struct transport *transport, uint32_t qpn)
{
	return qpn_engine(qpn) == transport->number ? transport->qps[qpn % QPN_SLOTS] : NULL;
}

void transport_raise_event(struct transport *transport, enum uroce_async_type type, void *object,
			   void *object_context)
{
	const struct transport_shared *shared = transport->shared;

	if (shared->async_handler != NULL)
		shared->async_handler(&(struct uroce_async_event){type, object, object_context},
				      shared->async_context);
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

unsigned int transport_send(struct transport *transport)
{
	unsigned int sent;

	if (unlikely(transport->cq_overran))
		qp_fail_overrun(transport);
	/* Behind a backlog, the room that is left is kept for NAKs, ARP and the like. */
	if (!transport_has_ready_qps(transport) || transport->port.backlog)
		return 0;
	memory_enter(transport->memory, transport->index);
	if (transport->answers_first && !TAILQ_EMPTY(&transport->turns)) {
		/* The peer can then work on the program's answer while we acknowledge. */
		sent = send_requests(transport);
		transport_flush(transport);
		sent += send_responses(transport);
	} else {
		sent = send_responses(transport);
		sent += send_requests(transport);
	}
	memory_leave(transport->memory, transport->index);
	return sent;
}

void transport_flush(struct transport *transport)
{
	icrc_batch_flush(&transport->icrc_batch);
	port_flush(&transport->port);
}

uint64_t transport_next_timer(const struct transport *transport, bool held_back)
{
	uint64_t next = wheel_next(&transport->wheel);

	if (held_back || transport_has_ready_qps(transport) || transport->port.backlog ||
	    transport->cq_overran || !fault_queue_is_idle(transport->faults))
		return RTE_MIN(next, transport->now + HELD_BACK_NS);
	return next;
}
