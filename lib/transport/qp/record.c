/* SPDX-License-Identifier: BSD-3-Clause */
/* Keeps a QP's record up to date, and moves the QP between counter sets. */
#include "transport/qp/record.h"

#include <errno.h>

#include "stats/set.h"
#include "transport/local/publish.h"

_Static_assert(sizeof(struct qp_attrs) == RECORD_ATTRS_SIZE, "a QP's attributes fill a record's");

static struct stats_writer *transport_writer(const struct transport *transport)
{
	return &transport->stats_store->writers[transport->writer];
}

static struct records *qp_records(const struct transport *transport)
{
	return &stats_store_bank(transport->stats_store, transport->writer)->lists[LIST_OF_QPS];
}

static unsigned int record_slots(const struct transport *transport)
{
	return transport->stats_store->map->schema->record_slots[LIST_OF_QPS].count;
}

static struct qp_attrs attrs_of(const struct uroce_qp *qp)
{
	return (struct qp_attrs){
		.type = qp->type.id,
		.state = qp->attr.state,
		.engine = qp->transport->index,
		.pid = transport_writer(qp->transport)->pid,
		.set = qp_set_number(qp),
		.peer_qpn = qp->attr.peer_qpn,
		.peer = qp->attr.peer,
	};
}

int qp_prepare_record(struct transport *transport)
{
	return records_prepare(&transport->stats_store->arena, qp_records(transport),
			       record_slots(transport));
}

void qp_add_record(struct uroce_qp *qp)
{
	struct qp_attrs attrs = attrs_of(qp);

	qp->record = records_add(&qp->transport->stats_store->arena, qp_records(qp->transport),
				 record_slots(qp->transport), qp->qpn, &attrs);
}

void qp_update_record(struct uroce_qp *qp)
{
	struct qp_attrs attrs = attrs_of(qp);

	record_set_attrs(qp->record, &attrs);
	publish_attrs(qp);
}

void qp_remove_record(struct uroce_qp *qp)
{
	const struct arena *arena = &qp->transport->stats_store->arena;

	qp_unbind(qp);
	if (qp->record_is_in_use)
		records_abandon(arena, qp_records(qp->transport), qp->record);
	else
		records_remove(arena, qp_records(qp->transport), qp->record);
}

/* `shard` belongs to a set that the caller has joined, or is NULL. */
static void move_to_set(struct uroce_qp *qp, struct record *shard)
{
	struct record *old = qp->set_shard;

	qp->set_shard = shard;
	qp_update_record(qp);
	if (old != NULL)
		stats_set_leave(qp->transport->stats_store, qp->transport->writer, old);
}

int qp_bind(struct uroce_qp *qp, uint32_t number)
{
	struct transport *transport = qp->transport;
	struct record *shard;
	int error;

	if (qp->set_shard != NULL)
		return -EBUSY;
	error = stats_set_join(transport->stats_store, transport->writer, number, &shard);
	if (error == 0)
		move_to_set(qp, shard);
	return error;
}

void qp_unbind(struct uroce_qp *qp)
{
	if (qp->set_shard != NULL)
		move_to_set(qp, NULL);
}

int qp_apply_auto_mode(struct uroce_qp *qp)
{
	struct transport *transport = qp->transport;
	unsigned int mode = settings_auto_mode(transport->settings);
	unsigned int old_mode = qp->set_shard != NULL ? stats_set_rule_of(qp->set_shard).mode : 0;
	bool is_bound_by_hand = qp->set_shard != NULL && old_mode == 0;
	struct stats_set_rule rule = {
		.mode = mode,
		.kind = mode & UROCE_AUTO_TYPE ? qp_types[qp->type.id].set_kind : 0,
		.by_process = (mode & UROCE_AUTO_PID) != 0,
	};
	struct record *shard = NULL;
	int error = 0;

	if (old_mode == mode || is_bound_by_hand)
		return 0;
	if (mode != 0)
		error = stats_set_join_by_rule(transport->stats_store, transport->writer, rule,
					       &shard);
	move_to_set(qp, error == 0 ? shard : NULL);
	return error;
}

int transport_apply_auto_mode(struct transport *transport)
{
	int last_error = 0;

	transport->auto_changes = atomic_load(&transport->settings->auto_changes);
	for (uint32_t slot = 0; slot < transport->qps.end; slot++) {
		struct uroce_qp *qp = transport->qps.by_index[slot];
		int error;

		if (qp == NULL)
			continue;
		error = qp_apply_auto_mode(qp);
		if (error != 0)
			last_error = error;
	}
	return last_error;
}
