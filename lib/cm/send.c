/* SPDX-License-Identifier: BSD-3-Clause */
/* Sends the CM's messages: once, or with retries until they are answered. */
#include "cm/cm.h"
#include "wire/time_code.h"

/*
 * Thousands of requests at once would overflow the peer's receive ring. So after MAX_IN_FLIGHT
 * requests, the next waits for an answer, or for PACING_NS in case no answer ever comes.
 */
#define MAX_IN_FLIGHT 64
#define PACING_NS (10 * NS_PER_MS)
/* The first wait of a message that could not be sent. */
#define UNSENT_RETRY_NS (200 * NS_PER_US)
/* A silent peer may have a new MAC, so one retry in this many also solicits the neighbour. */
#define RETRIES_PER_SOLICIT 4

struct mad cm_format_header(enum cm_message kind, rte_be64_t tid, rte_be32_t local_id,
			    rte_be32_t remote_id)
{
	struct mad mad;

	memset(&mad, 0, sizeof(mad));
	mad.base_version = MAD_BASE_VERSION;
	mad.class = MAD_CLASS_CM;
	mad.class_version = MAD_CM_VERSION;
	mad.method = MAD_METHOD_SEND;
	mad.transaction = tid;
	mad.attribute = rte_cpu_to_be_16(kind);
	mad.local_id = local_id;
	mad.remote_id = remote_id;
	return mad;
}

struct mad cm_format_mad(const struct uroce_cm_id *id, enum cm_message kind)
{
	return cm_format_header(kind, id->tid, id->local_id, id->remote_id);
}

struct mad cm_format_response(const struct cm_input *input, enum cm_message kind)
{
	const struct mad *mad = input->mad;

	return cm_format_header(kind, mad->transaction, mad->remote_id, mad->local_id);
}

/* Returns false if the peer's MAC is not known yet, or the link has no room. */
static bool try_send(struct uroce_cm_id *id, const struct mad *mad)
{
	struct transport *transport = id->cm->transport;
	struct gsi_path path = {
		.source = id->attr.source,
		.peer = id->attr.peer,
		.mac = neighbour_mac(id->neighbour),
		.proc_slot = id->peer_proc.proc_slot,
		.traffic_class = id->attr.traffic_class,
	};

	if (path.mac == 0) {
		transport_solicit(transport, id->neighbour);
		return false;
	}
	return gsi_send(transport, &path, mad);
}

void cm_send_once(struct uroce_cm_id *id, const struct mad *mad)
{
	if (!try_send(id, mad))
		gsi_count_lost(id->cm->transport, &id->attr.peer);
}

void cm_send_response(struct uroce_cm *cm, const struct cm_input *input, const struct mad *mad)
{
	if (!gsi_send(cm->transport, &input->path, mad))
		gsi_count_lost(cm->transport, &input->path.peer);
}

void cm_send_mra(struct uroce_cm_id *id, enum cm_subject subject)
{
	struct mad mad = cm_format_mad(id, CM_MRA);

	mad.mra.subject = subject;
	mad.mra.service_timeout = CM_MAX_TIMEOUT << CM_TIMEOUT_SHIFT;
	cm_send_once(id, &mad);
}

/*
 * Sends `tx.mad`, and sets the timer to `tx.deadline`. If the message can't be sent yet, the timer
 * fires sooner, at intervals that double, and that uses up no retry.
 */
static void send_and_set_timer(struct uroce_cm_id *id)
{
	struct transport *transport = id->cm->transport;
	uint64_t wake_at = id->tx.deadline;

	if (!try_send(id, &id->tx.mad)) {
		uint64_t try_began = id->tx.deadline - timeout_code_ns(id->tx.timeout);
		uint64_t waited = transport->now - try_began;

		wake_at = RTE_MIN(wake_at, transport->now + UNSENT_RETRY_NS + waited);
	}
	timer_set(&transport->wheel, &id->timer, wake_at);
}

static void begin_try(struct uroce_cm_id *id)
{
	id->tx.deadline = id->cm->transport->now + timeout_code_ns(id->tx.timeout);
	send_and_set_timer(id);
}

static void retry_expired(struct timer *timer)
{
	struct uroce_cm_id *id = container_of(timer, struct uroce_cm_id, timer);
	struct transport *transport = id->cm->transport;

	if (transport->now < id->tx.deadline) {
		/* This try's message has not been sent yet. */
		send_and_set_timer(id);
		return;
	}
	if (id->tx.retries_left == 0) {
		cm_handle_timeout(id);
		return;
	}
	id->tx.retries_left--;
	if (id->tx.retries_left % RETRIES_PER_SOLICIT == 0)
		transport_solicit(transport, id->neighbour);
	begin_try(id);
}

void cm_send_with_retries(struct uroce_cm_id *id)
{
	id->timer.expired = retry_expired;
	begin_try(id);
}

/*
 * After a lost REP, both ends' timers would expire together, and chance would decide which messages
 * are repeated. With a longer first wait here, it is one REQ and the REP that answers it.
 */
void cm_send_reply(struct uroce_cm_id *id)
{
	cm_send_with_retries(id);
	if (id->timer.deadline < id->tx.deadline)
		return;
	id->tx.deadline += timeout_code_ns(id->tx.timeout) / 2;
	timer_set(&id->cm->transport->wheel, &id->timer, id->tx.deadline);
}

void cm_pacing_run(struct uroce_cm *cm)
{
	struct transport *transport = cm->transport;

	while (cm->pacing.in_flight < MAX_IN_FLIGHT && !TAILQ_EMPTY(&cm->pacing.queue)) {
		struct uroce_cm_id *id = TAILQ_FIRST(&cm->pacing.queue);

		TAILQ_REMOVE(&cm->pacing.queue, id, tx.link);
		id->tx.is_queued = false;
		id->tx.is_in_flight = true;
		cm->pacing.in_flight++;
		cm_send_with_retries(id);
		timer_set(&transport->wheel, &cm->pacing.timer, transport->now + PACING_NS);
	}
}

static void pacing_expired(struct timer *timer)
{
	struct uroce_cm *cm = container_of(timer, struct uroce_cm, pacing.timer);

	cm->pacing.in_flight = 0;
	cm_pacing_run(cm);
}

void cm_pacing_init(struct uroce_cm *cm)
{
	cm->pacing.timer.expired = pacing_expired;
	TAILQ_INIT(&cm->pacing.queue);
}

void cm_send_request(struct uroce_cm_id *id)
{
	id->tx.timeout = CM_TIMEOUT;
	id->tx.retries_left = CM_RETRIES;
	id->tx.is_queued = true;
	TAILQ_INSERT_TAIL(&id->cm->pacing.queue, id, tx.link);
	cm_pacing_run(id->cm);
}

void cm_cancel_send(struct uroce_cm_id *id)
{
	struct uroce_cm *cm = id->cm;

	timer_remove(&id->timer);
	if (id->tx.is_queued)
		TAILQ_REMOVE(&cm->pacing.queue, id, tx.link);
	/* pacing_expired may have reset the count since the request was sent. */
	if (id->tx.is_in_flight && cm->pacing.in_flight != 0)
		cm->pacing.in_flight--;
	id->tx.is_queued = false;
	id->tx.is_in_flight = false;
	id->listener_wait.is_waiting = false;
}

/* An MRA extends the wait for the answer to our REQ or REP by the peer's service timeout. */
void cm_mra_handler(struct uroce_cm_id *id, const struct cm_mra *mra)
{
	struct transport *transport = id->cm->transport;
	bool is_for_req = (mra->subject & CM_SUBJECT_MASK) == CM_ABOUT_REQ;
	enum cm_state expected = is_for_req ? CM_REQ_SENT : CM_REP_SENT;
	uint8_t service_timeout =
		RTE_MIN(mra->service_timeout >> CM_TIMEOUT_SHIFT, CM_MAX_SERVICE_TIMEOUT);

	if (id->state != expected || id->tx.is_queued)
		return;
	id->tx.deadline =
		transport->now + timeout_code_ns(service_timeout) + timeout_code_ns(id->tx.timeout);
	timer_set(&transport->wheel, &id->timer, id->tx.deadline);
}
