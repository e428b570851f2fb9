/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Time-wait keeps an id after its connection has ended, while packets may still be in the network.
 * A late copy of the REQ then finds the id and is rejected, and opens no new connection.
 */
#include "cm/cm.h"
#include "wire/time_code.h"

/* The limit on ids that are in time-wait after the program has destroyed them. */
#define MAX_ORPHANS 65536
/* Between the processes of a shared device no REQ is delayed for long, so fewer will do. */
#define MAX_ORPHANS_SHARED 256

static void timewait_expired(struct timer *timer)
{
	struct uroce_cm_id *id = container_of(timer, struct uroce_cm_id, timer);

	if (id->user.handler == NULL) {
		cm_id_free(id);
		return;
	}
	id->state = CM_CLOSED;
	cm_deliver_event(id, (struct uroce_cm_event){.type = UROCE_CM_TIME_WAIT_EXIT});
}

/* Time-wait lasts for the QP's ACK timeout, which is how long a packet and its ACK may live. */
void cm_enter_timewait(struct uroce_cm_id *id)
{
	struct transport *transport = id->cm->transport;
	uint8_t code = RTE_MIN(RTE_MAX(id->attr.timeout, CM_TIMEOUT), CM_MAX_TIMEOUT);

	id->state = CM_TIMEWAIT;
	id->timer.expired = timewait_expired;
	timer_set(&transport->wheel, &id->timer, transport->now + timeout_code_ns(code));
}

void cm_orphan_in_timewait(struct uroce_cm_id *id)
{
	struct uroce_cm *cm = id->cm;
	unsigned int limit = cm->transport->link->procs != NULL ? MAX_ORPHANS_SHARED : MAX_ORPHANS;

	if (cm->orphan_count == limit) {
		cm_id_free(id);
		return;
	}
	id->is_orphan = true;
	cm->orphan_count++;
}
