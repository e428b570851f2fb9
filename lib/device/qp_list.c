/* SPDX-License-Identifier: BSD-3-Clause */
/* Lists and queries a device's QPs, for threads that do not own the QPs' engines. */
#include <errno.h>

#include "device/engine.h"
#include "transport/qp/record.h"

_Static_assert(CNT_QP_RECORD <= UROCE_MAX_QP_COUNTERS, "a summary has room for a QP's counters");
_Static_assert(CNT_PER_QP >= UROCE_QP_COUNTERS, "programs rely on this many names");

/* Returns false if the QP has been destroyed meanwhile. */
static bool summarise_qp(const struct stats_store *store, unsigned int writer,
			 const struct stats_bank *bank, const struct record *record, uint32_t qpn,
			 struct uroce_qp_summary *summary)
{
	struct qp_attrs attrs;

	memset(summary->counters, 0, sizeof(summary->counters));
	if (!stats_bank_add_record(bank, store->map, LIST_OF_QPS, record, qpn, &attrs,
				   summary->counters))
		return false;
	summary->qpn = qpn;
	summary->engine = attrs.engine % MAX_ENGINES; /* another process may have written junk */
	summary->pid = attrs.pid;
	summary->process = stats_store_is_shared(store) ? writer : 0;
	summary->type = attrs.type;
	summary->set = attrs.set;
	summary->state = attrs.state;
	summary->peer = attrs.peer;
	summary->peer_qpn = attrs.peer_qpn;
	return true;
}

unsigned int uroce_device_list_qps(struct uroce_device *device, uint32_t from,
				   struct uroce_qp_summary *qps, unsigned int max)
{
	const struct stats_store *store = &device->stats_store;
	struct stats_store_cursor cursor = {.list = LIST_OF_QPS, .from = from};
	unsigned int count = 0;

	while (count < max) {
		const struct record *record = stats_store_next(store, &cursor);

		if (record == NULL)
			break;
		if (summarise_qp(store, cursor.writer, cursor.bank, record, cursor.key,
				 &qps[count]))
			count++;
	}
	return count;
}

struct qp_call {
	const struct transport *transport;
	uint32_t qpn;
	int (*function)(struct uroce_qp *qp, void *argument);
	void *argument;
	int result;
};

static void run_qp_call(void *argument)
{
	struct qp_call *call = argument;
	struct uroce_qp *qp = transport_find_qp(call->transport, call->qpn);

	if (qp != NULL)
		call->result = call->function(qp, call->argument);
}

int device_call_qp(struct uroce_device *device, uint32_t qpn,
		   int (*function)(struct uroce_qp *qp, void *argument), void *argument)
{
	/* The top bits of a QPN name the engine, but on a shared device they name the process. */
	unsigned int index = device->link->procs != NULL ? 0 : qpn_engine(qpn);
	struct uroce_engine *engine = uroce_device_engine(device, index);
	struct qp_call call = {
		.qpn = qpn,
		.function = function,
		.argument = argument,
		.result = -ESRCH,
	};

	if (engine == NULL)
		return -ESRCH;
	call.transport = &engine->transport;
	uroce_engine_call(engine, run_qp_call, &call);
	return call.result;
}

struct qp_query {
	struct uroce_qp_summary *summary;
	struct uroce_qp_status *status;
};

static int query_qp(struct uroce_qp *qp, void *argument)
{
	const struct qp_query *query = argument;
	const struct stats_store *store = qp->transport->stats_store;
	unsigned int writer = qp->transport->writer;

	summarise_qp(store, writer, stats_store_bank(store, writer), qp->record, qp->qpn,
		     query->summary);
	uroce_qp_query(qp, query->status);
	return 0;
}

int uroce_device_query_qp(struct uroce_device *device, uint32_t qpn,
			  struct uroce_qp_summary *summary, struct uroce_qp_status *status)
{
	struct qp_query query = {summary, status};

	return device_call_qp(device, qpn, query_qp, &query);
}
