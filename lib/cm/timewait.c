/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What is left of old connections. A peer that restarts may use a QP number again, and a request
 * may still be in the network when its connection has ended.
 */
#include "cm/cm.h"
#include "wire/time_code.h"

#define MOST_LINGERING 65536
/* Between the processes of one host, no request is long on its way. */
#define MOST_LINGERING_SHARED 256

static struct cm_bucket *bucket_of(struct uroce_cm *cm, const struct uroce_addr *peer, uint32_t qpn)
{
	return &cm->by_peer_qp[(addr_hash(peer) + qpn) % CM_BUCKETS];
}

static struct uroce_cm_id *find_connection(struct uroce_cm *cm, const struct uroce_addr *peer,
					   uint32_t peer_qpn)
{
	struct uroce_cm_id *id;

	LIST_FOREACH (id, bucket_of(cm, peer, peer_qpn), by_peer_qp)
		if (id->attr.peer_qpn == peer_qpn && uroce_addr_equal(&id->attr.peer, peer))
			break;
	return id;
}

const struct uroce_addr *uroce_cm_source_toward(struct uroce_cm *cm, const struct uroce_addr *peer,
						uint32_t peer_qpn)
{
	struct uroce_cm_id *id = find_connection(cm, peer, peer_qpn);

	return id != NULL ? &id->attr.source : NULL;
}

bool stale_end_connection(struct uroce_cm *cm, const struct uroce_addr *peer, uint32_t peer_qpn)
{
	struct uroce_cm_id *id = find_connection(cm, peer, peer_qpn);

	if (id == NULL)
		return false;
	id->data_length = 0;
	cm_begin_disconnect(id);
	return true;
}

void stale_remember(struct uroce_cm_id *id)
{
	id->knows_peer_qp = true;
	LIST_INSERT_HEAD(bucket_of(id->cm, &id->attr.peer, id->attr.peer_qpn), id, by_peer_qp);
}

void stale_forget(struct uroce_cm_id *id)
{
	if (id->knows_peer_qp)
		LIST_REMOVE(id, by_peer_qp);
	id->knows_peer_qp = false;
}

static void time_wait_ended(struct timer *timer)
{
	struct uroce_cm_id *id = container_of(timer, struct uroce_cm_id, exchange.timer);

	if (id->handler == NULL) {
		cm_id_free(id);
		return;
	}
	id->state = CM_CLOSED;
	cm_notify(id, (struct uroce_cm_event){.type = UROCE_CM_TIME_WAIT_EXIT});
}

/* As long as a packet and its ACK may live, which is what the ACK timeout stands for. */
void time_wait_begin(struct uroce_cm_id *id)
{
	struct transport *transport = id->cm->transport;
	uint8_t code = RTE_MIN(RTE_MAX(id->attr.timeout, CM_TIMEOUT), CM_LONGEST_TIMEOUT);

	id->state = CM_TIME_WAIT;
	id->exchange.timer.expired = time_wait_ended;
	timer_set(&transport->wheel, &id->exchange.timer, transport->now + timeout_code_ns(code));
}

void time_wait_linger(struct uroce_cm_id *id)
{
	if (id->cm->lingering ==
	    (id->cm->transport->link->procs != NULL ? MOST_LINGERING_SHARED : MOST_LINGERING)) {
		cm_id_free(id);
		return;
	}
	id->lingers = true;
	id->cm->lingering++;
}
