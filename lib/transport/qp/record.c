/* SPDX-License-Identifier: BSD-3-Clause */
/* A QP in the ledger: its record, and its place in the counter sets. */
#include <errno.h>

#include "stats/set.h"
#include "transport/qp/calls.h"

_Static_assert(sizeof(struct qp_attrs) == RECORD_ATTRS, "they are a record's");
_Static_assert(UROCE_QP_UD < STATS_STORE_SET_KINDS, "each type has its kind of set");

static struct records *list_of(const struct transport *transport)
{
	return &transport_writer(transport)->lists[LIST_OF_QPS];
}

static struct qp_attrs attrs_of(const struct uroce_qp *qp)
{
	return (struct qp_attrs){
		.type = qp->type,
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
	return records_prepare(&transport->stats_store->store, list_of(transport), CNT_PER_QP);
}

void qp_add_record(struct uroce_qp *qp)
{
	struct qp_attrs attrs = attrs_of(qp);

	qp->record = records_add(&qp->transport->stats_store->store, list_of(qp->transport),
				 CNT_PER_QP, qp->qpn, &attrs);
}

void qp_update_record(struct uroce_qp *qp)
{
	struct qp_attrs attrs = attrs_of(qp);

	record_set_attrs(qp->record, &attrs);
}

void qp_remove_record(struct uroce_qp *qp)
{
	qp_unbind(qp);
	records_remove(&qp->transport->stats_store->store, list_of(qp->transport), qp->record);
}

static void move(struct uroce_qp *qp, struct record *share)
{
	struct record *old = qp->share;

	qp->share = share;
	qp_update_record(qp);
	if (old != NULL)
		stats_set_leave(qp->transport->stats_store, qp->transport->writer, old);
}

int qp_bind(struct uroce_qp *qp, uint32_t number)
{
	struct transport *transport = qp->transport;
	struct record *share;
	int error = qp->share != NULL ? -EBUSY
				      : stats_set_join(transport->stats_store, transport->writer,
						       number, &share);

	if (error == 0)
		move(qp, share);
	return error;
}

void qp_unbind(struct uroce_qp *qp)
{
	if (qp->share != NULL)
		move(qp, NULL);
}

int qp_follow_auto_mode(struct uroce_qp *qp)
{
	struct transport *transport = qp->transport;
	unsigned int mode = settings_auto_mode(transport->settings);
	unsigned int old = qp->share != NULL ? stats_set_rule_of(qp->share).mode : 0;
	struct stats_set_rule rule = {
		.mode = mode,
		.kind = mode & UROCE_AUTO_TYPE ? qp->type : 0,
		.by_process = (mode & UROCE_AUTO_PID) != 0,
	};
	struct record *share = NULL;
	int error = 0;

	if (old == mode || (qp->share != NULL && old == 0))
		return 0;
	if (mode != 0)
		error = stats_set_join_like(transport->stats_store, transport->writer, rule,
					    &share);
	move(qp, error == 0 ? share : NULL);
	return error;
}

int transport_apply_auto_mode(struct transport *transport)
{
	int error = 0;

	transport->auto_changes = atomic_load(&transport->settings->auto_changes);
	for (uint32_t slot = 0; slot < transport->slots_end; slot++)
		if (transport->qps[slot] != NULL)
			error = qp_follow_auto_mode(transport->qps[slot]) ?: error;
	return error;
}
