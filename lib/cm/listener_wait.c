/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Retries a request whose listener is about to start. Some programs tell their peer to connect and
 * only then listen. They rely on the kernel's CM, which takes longer to connect than we do.
 */
#include "cm/cm.h"
#include "uroce_times.h"

static void listener_wait_expired(struct timer *timer)
{
	struct uroce_cm_id *id = container_of(timer, struct uroce_cm_id, timer);

	id->listener_wait.is_waiting = false;
	cm_send_to_listener(id);
}

bool cm_wait_for_listener(struct uroce_cm_id *id)
{
	struct transport *transport = id->cm->transport;
	uint64_t wait_ns;

	if (id->listener_wait.is_waiting)
		return true;
	if (!id->listener_wait.is_enabled || id->state != CM_REQ_SENT ||
	    id->listener_wait.count == CM_LISTENER_WAITS)
		return false;
	cm_cancel_send(id);
	/* Each wait is four times as long as the last. */
	wait_ns = NS_PER_MS << (2 * id->listener_wait.count);
	id->listener_wait.count++;
	id->listener_wait.is_waiting = true;
	id->timer.expired = listener_wait_expired;
	timer_set(&transport->wheel, &id->timer, transport->now + wait_ns);
	return true;
}

void cm_report_no_listener(const struct uroce_cm *cm, const struct cm_input *input,
			   uint64_t service_id)
{
	struct transport_observer *observer = cm->transport->observer;

	if (observer != NULL)
		observer->on_no_listener(observer, service_id, &input->path.source);
}

void cm_found_listener(const struct uroce_cm_id *id)
{
	if (id->listener_wait.count == 0)
		return;
	port_count(&id->cm->transport->port, CNT_FORGIVEN_LATE_LISTENERS, 1);
	transport_log_forgiveness(id->cm->transport, FORGIVEN_LATE_LISTENER, id->qpn);
}

void cm_send_to_listener(struct uroce_cm_id *id)
{
	const struct uroce_link *link = id->cm->transport->link;

	if (link->listeners != NULL && !transport_leaves_host(id->cm->transport, &id->attr.peer)) {
		unsigned int slot =
			link->listeners->find(link->listeners, id->service_id, &id->attr.peer);

		id->peer_proc = transport_proc_id(id->cm->transport, slot);
		/* A request to this process needs no round trip to learn that nothing listens. */
		if (slot == link->procs->proc_slot &&
		    cm_find_listener(id->cm, id->service_id) == NULL && cm_wait_for_listener(id))
			return;
	}
	cm_send_request(id);
}
