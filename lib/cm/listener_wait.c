/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Waiting for a listener that is about to start. Programs tell their peer to connect and only then
 * listen, and count on a kernel that takes longer to connect than we do.
 */
#include "cm/cm.h"
#include "uroce_times.h"

static void resume(struct timer *timer)
{
	struct uroce_cm_id *id = container_of(timer, struct uroce_cm_id, exchange.timer);

	id->exchange.paused = false;
	cm_seek_listener(id);
}

bool cm_pause_for_listener(struct uroce_cm_id *id)
{
	struct transport *transport = id->cm->transport;

	if (id->exchange.paused)
		return true;
	if (!id->wait_for_listener || id->state != CM_REQ_SENT || id->pauses == CM_LISTENER_WAITS)
		return false;
	exchange_end(id);
	id->exchange.paused = true;
	id->exchange.timer.expired = resume;
	timer_set(&transport->wheel, &id->exchange.timer,
		  transport->now + (NS_PER_MS << 2 * id->pauses++));
	return true;
}

void cm_seek_listener(struct uroce_cm_id *id)
{
	const struct uroce_link *link = id->cm->transport->link;

	if (link->listeners != NULL) {
		unsigned int proc_slot =
			link->listeners->find(link->listeners, id->service, &id->attr.peer);

		id->peer = transport_proc_id(id->cm->transport, proc_slot);
		/* The request would come back to this process, which knows its own listeners. */
		if (proc_slot == link->procs->proc_slot &&
		    cm_find_listener(id->cm, id->service) == NULL && cm_pause_for_listener(id))
			return;
	}
	cm_ask(id);
}
