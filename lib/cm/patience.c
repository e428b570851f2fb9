/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Waiting for a listener that is about to start. Programs tell their peer to connect and only then
 * listen, and count on a kernel that takes longer to connect than we do.
 */
#include "cm/cm.h"

#define PAUSES 5 /* of 1, 4, 16, 64 and 256 ms */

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
	if (!id->is_patient || id->state != CM_REQ_SENT || id->pauses == PAUSES)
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
	struct uroce_sharing *sharing = id->cm->transport->sharing;

	if (sharing != NULL) {
		unsigned int seat =
			sharing->ops->find_service(sharing, id->service, &id->attr.peer);

		id->peer = transport_tenant(id->cm->transport, seat);
		/* Here we know without asking. */
		if (id->peer.seat == sharing->seat &&
		    cm_find_listener(id->cm, id->service) == NULL && cm_pause_for_listener(id))
			return;
	}
	cm_ask(id);
}
