/* SPDX-License-Identifier: BSD-3-Clause */
/* Allocates ids, and finds them by local ID, by remote ID and by remote QPN. */
#include <errno.h>
#include <stdlib.h>

#include <rte_jhash.h>

#include "cm/cm.h"
#include "uroce_times.h"

#define COMM_IDS_PER_PROC_SLOT (1U << UROCE_COMM_ID_SLOT_SHIFT)
/* COMM_IDS_PER_PROC_SLOT over the golden ratio, which spreads the generations' first IDs evenly. */
#define COMM_ID_GENERATION_STRIDE 5184443

static struct cm_id_list *local_id_bucket(struct uroce_cm *cm, rte_be32_t local_id)
{
	return &cm->ids.by_local_id[local_id % CM_ID_BUCKETS];
}

static struct cm_id_list *remote_id_bucket(struct uroce_cm *cm, const struct uroce_addr *peer,
					   rte_be32_t remote_id)
{
	uint32_t hash = rte_jhash_2words(addr_hash(peer), remote_id, 0);

	return &cm->ids.by_remote_id[hash % CM_ID_BUCKETS];
}

static struct cm_id_list *remote_qpn_bucket(struct uroce_cm *cm, const struct uroce_addr *peer,
					    uint32_t qpn)
{
	return &cm->ids.by_remote_qpn[(addr_hash(peer) + qpn) % CM_ID_BUCKETS];
}

struct uroce_cm_id *cm_find_local_id(struct uroce_cm *cm, rte_be32_t local_id)
{
	struct uroce_cm_id *id;

	LIST_FOREACH (id, local_id_bucket(cm, local_id), table.by_local_id)
		if (id->local_id == local_id)
			return id;
	return NULL;
}

struct uroce_cm_id *cm_find_remote_id(struct uroce_cm *cm, const struct uroce_addr *peer,
				      rte_be32_t remote_id)
{
	struct uroce_cm_id *id;

	LIST_FOREACH (id, remote_id_bucket(cm, peer, remote_id), table.by_remote_id)
		if (id->remote_id == remote_id && uroce_addr_equal(&id->attr.peer, peer))
			return id;
	return NULL;
}

struct uroce_cm_id *cm_find_remote_qpn(struct uroce_cm *cm, const struct uroce_addr *peer,
				       uint32_t qpn)
{
	struct uroce_cm_id *id;

	LIST_FOREACH (id, remote_qpn_bucket(cm, peer, qpn), table.by_remote_qpn)
		if (id->attr.peer_qpn == qpn && uroce_addr_equal(&id->attr.peer, peer))
			return id;
	return NULL;
}

void cm_insert_remote_qpn(struct uroce_cm_id *id)
{
	struct cm_id_list *bucket = remote_qpn_bucket(id->cm, &id->attr.peer, id->attr.peer_qpn);

	id->table.has_remote_qpn = true;
	LIST_INSERT_HEAD(bucket, id, table.by_remote_qpn);
}

void cm_remove_remote_qpn(struct uroce_cm_id *id)
{
	if (id->table.has_remote_qpn)
		LIST_REMOVE(id, table.by_remote_qpn);
	id->table.has_remote_qpn = false;
}

static uint32_t draw_random(struct uroce_cm *cm)
{
	if (cm->ids.randoms_left == 0) {
		arc4random_buf(cm->ids.randoms, sizeof(cm->ids.randoms));
		cm->ids.randoms_left = RTE_DIM(cm->ids.randoms);
	}
	return cm->ids.randoms[--cm->ids.randoms_left];
}

/*
 * Communication IDs are random, except on a shared device. There the process slot leaves too few
 * bits for chance to avoid the IDs that peers still have in time-wait. So IDs are sequential, and
 * each generation of a process slot starts far from the generations before it.
 */
static uint32_t next_comm_id(struct uroce_cm *cm)
{
	const struct uroce_link_procs *procs = cm->transport->link->procs;
	uint32_t low_bits;

	if (procs == NULL)
		return draw_random(cm);
	cm->ids.sequence++;
	low_bits = procs->generation * COMM_ID_GENERATION_STRIDE + cm->ids.sequence;
	return procs->proc_slot << UROCE_COMM_ID_SLOT_SHIFT | low_bits % COMM_IDS_PER_PROC_SLOT;
}

static void assign_local_id(struct uroce_cm_id *id)
{
	do
		id->local_id = next_comm_id(id->cm);
	while (id->local_id == 0 || cm_find_local_id(id->cm, id->local_id) != NULL);
	LIST_INSERT_HEAD(local_id_bucket(id->cm, id->local_id), id, table.by_local_id);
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
	assign_local_id(id);
	id->remote_id = remote_id;
	id->passive = remote_id != 0;
	id->peer_proc = transport_peer_proc(transport, peer, cm_proc_slot_of(cm, remote_id));
	id->attr = (struct uroce_qp_attr){
		.access = UROCE_ACCESS_REMOTE_WRITE | UROCE_ACCESS_REMOTE_READ |
			  UROCE_ACCESS_REMOTE_ATOMIC | ACCESS_FLUSHES,
		.peer = *peer,
		.rq_psn = draw_random(cm) & PSN_MASK,
		.min_rnr_timer = CM_RNR_TIMER,
	};
	if (id->passive)
		LIST_INSERT_HEAD(remote_id_bucket(cm, peer, remote_id), id, table.by_remote_id);
	cm->ids.count++;
	*result = id;
	return 0;
}

void cm_id_free(struct uroce_cm_id *id)
{
	struct transport *transport = id->cm->transport;

	cm_cancel_send(id);
	LIST_REMOVE(id, table.by_local_id);
	if (id->passive)
		LIST_REMOVE(id, table.by_remote_id);
	cm_remove_remote_qpn(id);
	if (id->is_orphan)
		id->cm->orphan_count--;
	id->cm->ids.count--;
	neighbour_put(&transport->net->neighbours, id->neighbour);
	host_free(transport->allocator, id);
}

int uroce_cm_set_data(struct uroce_cm_id *id, const void *data, uint32_t length)
{
	if (length > sizeof(id->user.data))
		return -EINVAL;
	cm_copy_private_data(id->user.data, data, length);
	id->user.data_length = length;
	return 0;
}

void uroce_cm_set_context(struct uroce_cm_id *id, void *context)
{
	id->user.context = context;
}

void uroce_cm_qp_attr(const struct uroce_cm_id *id, struct uroce_qp_attr *attr)
{
	*attr = id->attr;
}

const struct uroce_addr *uroce_cm_source_toward(struct uroce_cm *cm, const struct uroce_addr *peer,
						uint32_t peer_qpn)
{
	struct uroce_cm_id *id = cm_find_remote_qpn(cm, peer, peer_qpn);

	return id != NULL ? &id->attr.source : NULL;
}

unsigned int uroce_cm_id_count(const struct uroce_cm *cm)
{
	return cm->ids.count - cm->orphan_count;
}
