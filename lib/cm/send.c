/* SPDX-License-Identifier: BSD-3-Clause */
/* Sending messages: once, or until they are answered. */
#include "cm/cm.h"
#include "wire/time_code.h"

/*
 * Thousands of requests at once would overflow the peer's receive ring. So only this many begin
 * before one is answered, or before PACE_NS has passed in case none ever is.
 */
#define MOST_ASKING 64
#define PACE_NS (10 * NS_PER_MS)
#define UNSENT_POLL_NS (200 * NS_PER_US)

struct mad cm_blank(enum cm_message kind, rte_be64_t transaction, rte_be32_t local_id,
		    rte_be32_t remote_id)
{
	struct mad mad;

	memset(&mad, 0, sizeof(mad));
	mad.base_version = MAD_BASE_VERSION;
	mad.class = MAD_CLASS_CM;
	mad.class_version = MAD_CM_VERSION;
	mad.method = MAD_METHOD_SEND;
	mad.transaction = transaction;
	mad.attribute = rte_cpu_to_be_16(kind);
	mad.local_id = local_id;
	mad.remote_id = remote_id;
	return mad;
}

struct mad cm_message(const struct uroce_cm_id *id, enum cm_message kind)
{
	return cm_blank(kind, id->transaction, id->local_id, id->remote_id);
}

struct mad cm_answer(const struct cm_input *input, enum cm_message kind)
{
	const struct mad *mad = input->mad;

	return cm_blank(kind, mad->transaction, mad->remote_id, mad->local_id);
}

static bool try_send(struct uroce_cm_id *id, const struct mad *mad)
{
	struct transport *transport = id->cm->transport;
	struct gsi_route route = {id->attr.source, id->attr.peer, neighbour_mac(id->neighbour),
				  id->peer.proc_slot, id->attr.traffic_class};

	if (route.mac != 0)
		return gsi_send(transport, &route, mad);
	transport_solicit(transport, id->neighbour);
	return false;
}

void cm_send(struct uroce_cm_id *id, const struct mad *mad)
{
	if (!try_send(id, mad))
		gsi_count_lost(id->cm->transport, &id->attr.peer);
}

void cm_send_back(struct uroce_cm *cm, const struct cm_input *input, const struct mad *mad)
{
	if (!gsi_send(cm->transport, &input->route, mad))
		gsi_count_lost(cm->transport, &input->route.peer);
}

void cm_send_mra(struct uroce_cm_id *id, enum cm_subject subject)
{
	struct mad mad = cm_message(id, CM_MRA);

	mad.mra = (struct cm_mra){subject, CM_LONGEST_TIMEOUT << 3};
	cm_send(id, &mad);
}

/* A message that can't leave yet, for want of a MAC or of room, is offered again soon. */
static void offer(struct uroce_cm_id *id)
{
	struct transport *transport = id->cm->transport;
	struct exchange *exchange = &id->exchange;
	uint64_t next = exchange->try_ends;

	if (!try_send(id, &exchange->message)) {
		uint64_t waited = transport->now + timeout_code_ns(exchange->timeout) - next;

		next = RTE_MIN(next, transport->now + UNSENT_POLL_NS + waited);
	}
	timer_set(&transport->wheel, &exchange->timer, next);
}

static void begin_try(struct uroce_cm_id *id)
{
	id->exchange.try_ends = id->cm->transport->now + timeout_code_ns(id->exchange.timeout);
	offer(id);
}

static void expired(struct timer *timer)
{
	struct uroce_cm_id *id = container_of(timer, struct uroce_cm_id, exchange.timer);
	struct transport *transport = id->cm->transport;

	if (transport->now < id->exchange.try_ends) {
		offer(id);
	} else if (id->exchange.retries_left == 0) {
		cm_give_up(id);
	} else {
		/* After a few silent tries: the peer may have a new MAC. */
		if (--id->exchange.retries_left % 4 == 0)
			transport_solicit(transport, id->neighbour);
		begin_try(id);
	}
}

void exchange_begin(struct uroce_cm_id *id)
{
	id->exchange.timer.expired = expired;
	begin_try(id);
}

void exchange_give_turns(struct uroce_cm *cm)
{
	while (cm->asking < MOST_ASKING && !TAILQ_EMPTY(&cm->waiting)) {
		struct uroce_cm_id *id = TAILQ_FIRST(&cm->waiting);

		TAILQ_REMOVE(&cm->waiting, id, exchange.turn);
		id->exchange.waiting = false;
		id->exchange.paced = true;
		cm->asking++;
		exchange_begin(id);
		timer_set(&cm->transport->wheel, &cm->pace, cm->transport->now + PACE_NS);
	}
}

void exchange_pace_expired(struct timer *timer)
{
	struct uroce_cm *cm = container_of(timer, struct uroce_cm, pace);

	cm->asking = 0;
	exchange_give_turns(cm);
}

void exchange_queue(struct uroce_cm_id *id)
{
	id->exchange.waiting = true;
	TAILQ_INSERT_TAIL(&id->cm->waiting, id, exchange.turn);
	exchange_give_turns(id->cm);
}

void exchange_end(struct uroce_cm_id *id)
{
	struct exchange *exchange = &id->exchange;
	struct uroce_cm *cm = id->cm;

	timer_remove(&exchange->timer);
	if (exchange->waiting)
		TAILQ_REMOVE(&cm->waiting, id, exchange.turn);
	if (exchange->paced && cm->asking != 0)
		cm->asking--;
	exchange->waiting = false;
	exchange->paced = false;
	exchange->paused = false;
}

void exchange_take_mra(struct uroce_cm_id *id, const struct cm_mra *mra)
{
	struct transport *transport = id->cm->transport;
	enum cm_state asked =
		(mra->subject & CM_SUBJECT_MASK) == CM_ABOUT_REQ ? CM_REQ_SENT : CM_REP_SENT;
	uint8_t timeout = RTE_MIN(mra->service_timeout >> 3, CM_LONGEST_SERVICE_TIMEOUT);

	if (id->state != asked || id->exchange.waiting)
		return;
	id->exchange.try_ends =
		transport->now + timeout_code_ns(timeout) + timeout_code_ns(id->exchange.timeout);
	timer_set(&transport->wheel, &id->exchange.timer, id->exchange.try_ends);
}
