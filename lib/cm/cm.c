/* SPDX-License-Identifier: BSD-3-Clause */
/* The table of ids, and the way from a message to its id. */
#include "cm/cm.h"

#include <errno.h>
#include <stdlib.h>

#include <rte_jhash.h>

#define GENERATION_STRIDE 5184443 /* the golden section of a seat's numbers */

struct uroce_cm *cm_create(struct transport *transport)
{
	struct uroce_cm *cm = host_alloc(transport->allocator, sizeof(*cm));

	if (cm == NULL)
		return NULL;
	cm->transport = transport;
	mac_to_eui64(transport->net->mac, (uint8_t *)&cm->guid);
	cm->pace.expired = exchange_pace_expired;
	TAILQ_INIT(&cm->waiting);
	return cm;
}

void cm_free(struct uroce_cm *cm)
{
	if (cm == NULL)
		return;
	for (unsigned int i = 0; i < CM_LISTENER_BUCKETS; i++)
		while (!LIST_EMPTY(&cm->listeners[i]))
			uroce_cm_unlisten(LIST_FIRST(&cm->listeners[i]));
	for (unsigned int i = 0; i < CM_BUCKETS && cm->id_count != 0; i++)
		while (!LIST_EMPTY(&cm->by_local[i]))
			cm_id_free(LIST_FIRST(&cm->by_local[i]));
	timer_remove(&cm->pace);
	host_free(cm->transport->allocator, cm);
}

static struct cm_bucket *remote_bucket(struct uroce_cm *cm, const struct uroce_addr *peer,
				       rte_be32_t remote_id)
{
	return &cm->by_remote[rte_jhash_2words(addr_hash(peer), remote_id, 0) % CM_BUCKETS];
}

static struct uroce_cm_id *find_local(struct uroce_cm *cm, rte_be32_t local_id)
{
	struct uroce_cm_id *id;

	LIST_FOREACH (id, &cm->by_local[local_id % CM_BUCKETS], by_local)
		if (id->local_id == local_id)
			break;
	return id;
}

static struct uroce_cm_id *find_remote(struct uroce_cm *cm, const struct uroce_addr *peer,
				       rte_be32_t remote_id)
{
	struct uroce_cm_id *id;

	LIST_FOREACH (id, remote_bucket(cm, peer, remote_id), by_remote)
		if (id->remote_id == remote_id && uroce_addr_equal(&id->attr.peer, peer))
			break;
	return id;
}

static uint32_t draw_random(struct uroce_cm *cm)
{
	if (cm->randoms_left == 0) {
		arc4random_buf(cm->randoms, sizeof(cm->randoms));
		cm->randoms_left = RTE_DIM(cm->randoms);
	}
	return cm->randoms[--cm->randoms_left];
}

/*
 * A seat leaves too few bits for chance to avoid the numbers that peers still have in time-wait. So
 * they go in turn, and each tenant begins far from the last ones.
 */
static uint32_t next_number(struct uroce_cm *cm)
{
	const struct uroce_link_procs *procs = cm->transport->link->procs;

	if (procs == NULL)
		return draw_random(cm);
	return procs->proc_slot << CM_PROC_SLOT_SHIFT |
	       (procs->generation * GENERATION_STRIDE + ++cm->last_number) %
		       (1U << CM_PROC_SLOT_SHIFT);
}

static void number(struct uroce_cm_id *id)
{
	do
		id->local_id = next_number(id->cm);
	while (id->local_id == 0 || find_local(id->cm, id->local_id) != NULL);
	LIST_INSERT_HEAD(&id->cm->by_local[id->local_id % CM_BUCKETS], id, by_local);
}

int cm_id_create(struct uroce_cm *cm, const struct uroce_addr *peer, rte_be32_t remote_id,
		 struct uroce_cm_id **result)
{
	struct transport *transport = cm->transport;
	struct uroce_cm_id *id;
	int error;

	if (!uroce_addr_is_unicast(peer))
		return -EINVAL;
	if (uroce_cm_id_count(cm) == MAX_CM_IDS)
		return stats_store_refuse(transport->stats_store, SHORT_OF_IDS);
	id = host_alloc(transport->allocator, sizeof(*id));
	if (id == NULL)
		return -ENOMEM;
	error = net_route(transport->net, peer, &id->neighbour);
	if (error != 0) {
		host_free(transport->allocator, id);
		return error;
	}
	id->cm = cm;
	number(id);
	id->remote_id = remote_id;
	id->passive = remote_id != 0;
	id->peer = transport_proc_id(transport, cm_proc_slot_of(cm, remote_id));
	id->attr = (struct uroce_qp_attr){
		.access = UROCE_ACCESS_REMOTE_WRITE | UROCE_ACCESS_REMOTE_READ |
			  UROCE_ACCESS_REMOTE_ATOMIC,
		.peer = *peer,
		.rq_psn = draw_random(cm) & PSN_MASK,
		.min_rnr_timer = CM_RNR_TIMER,
	};
	if (id->passive)
		LIST_INSERT_HEAD(remote_bucket(cm, peer, remote_id), id, by_remote);
	cm->id_count++;
	*result = id;
	return 0;
}

void cm_id_free(struct uroce_cm_id *id)
{
	struct transport *transport = id->cm->transport;

	exchange_end(id);
	LIST_REMOVE(id, by_local);
	if (id->passive)
		LIST_REMOVE(id, by_remote);
	stale_forget(id);
	id->cm->lingering -= id->lingers;
	id->cm->id_count--;
	neighbour_put(&transport->net->neighbours, id->neighbour);
	host_free(transport->allocator, id);
}

void cm_notify(struct uroce_cm_id *id, struct uroce_cm_event event)
{
	event.id = id;
	event.qp_type = id->type;
	event.context = id->context;
	id->handler(&event);
}

/* A message counts only if it comes from the id's peer, and from that peer's own id. */
static struct uroce_cm_id *addressee(struct uroce_cm *cm, const struct cm_input *input)
{
	const struct mad *mad = input->mad;
	bool is_sidr_rep = mad->attribute == RTE_BE16(CM_SIDR_REP);
	struct uroce_cm_id *id;

	if (mad->attribute == RTE_BE16(CM_REQ) || mad->attribute == RTE_BE16(CM_SIDR_REQ) ||
	    (mad->remote_id == 0 && !is_sidr_rep))
		return find_remote(cm, &input->route.peer, mad->local_id);
	id = find_local(cm, is_sidr_rep ? mad->local_id : mad->remote_id);
	if (id == NULL || !uroce_addr_equal(&id->attr.peer, &input->route.peer))
		return NULL;
	/* A REJ from a peer that never made an id has none to give. */
	if (id->remote_id == 0 || (mad->attribute == RTE_BE16(CM_REJ) && mad->local_id == 0))
		return id;
	return id->remote_id == mad->local_id ? id : NULL;
}

void cm_receive(struct uroce_cm *cm, const struct packet *packet)
{
	const struct mad *mad = (const struct mad *)packet->payload;
	struct cm_input input = {.mad = mad, .route = gsi_return_route(packet)};
	enum cm_message kind = rte_be_to_cpu_16(mad->attribute);
	struct uroce_cm_id *id;

	if (mad->base_version != MAD_BASE_VERSION || mad->class != MAD_CLASS_CM ||
	    mad->class_version != MAD_CM_VERSION || mad->method != MAD_METHOD_SEND ||
	    kind < CM_REQ || kind > CM_SIDR_REP || !mac_is_unicast(input.route.mac) ||
	    !uroce_addr_is_unicast(&input.route.peer)) {
		port_count(&cm->transport->port, CNT_UNSUPPORTED_MADS, 1);
		return;
	}
	input.route.proc_slot = cm_proc_slot_of(cm, mad->local_id);
	id = addressee(cm, &input);
	/* The two exchanges share the table of ids, and nothing else. */
	if (id != NULL && qp_type_info(id->type)->datagram != (kind >= CM_SIDR_REQ))
		return;
	if (kind == CM_REQ)
		cm_take_req(cm, id, &input);
	else if (kind == CM_REP)
		cm_take_rep(cm, id, &input);
	else if (kind == CM_DREQ)
		cm_take_dreq(cm, id, &input);
	else if (kind == CM_RTU && id != NULL)
		cm_take_rtu(id, mad);
	else if (kind == CM_MRA && id != NULL)
		exchange_take_mra(id, &mad->mra);
	else if (kind == CM_REJ && id != NULL)
		cm_take_rej(id, mad);
	else if (kind == CM_DREP && id != NULL)
		cm_take_drep(id, mad);
	else if (kind == CM_SIDR_REQ)
		sidr_take_req(cm, id, &input);
	else if (kind == CM_SIDR_REP && id != NULL)
		sidr_take_rep(id, mad);
	exchange_give_turns(cm);
}

int uroce_cm_set_data(struct uroce_cm_id *id, const void *data, uint32_t length)
{
	if (length > sizeof(id->data))
		return -EINVAL;
	cm_put_data(id->data, data, length);
	id->data_length = length;
	return 0;
}

void uroce_cm_set_context(struct uroce_cm_id *id, void *context)
{
	id->context = context;
}

void uroce_cm_qp_attr(const struct uroce_cm_id *id, struct uroce_qp_attr *attr)
{
	*attr = id->attr;
}

unsigned int uroce_cm_id_count(const struct uroce_cm *cm)
{
	return cm->id_count - cm->lingering;
}
