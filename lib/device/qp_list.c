/* SPDX-License-Identifier: BSD-3-Clause */
/* A device's QPs, as other threads see them. */
#include <errno.h>

#include "device/engine.h"
#include "transport/qp/record.h"

_Static_assert(UROCE_QP_COUNTERS == CNT_PER_QP, "a summary holds a QP's own counters");

/* False: it has been destroyed. */
static bool summarize(const struct record *record, uint32_t qpn, unsigned int process,
		      struct uroce_qp_summary *summary)
{
	struct qp_attrs attrs;

	if (!record_read(record, qpn, &attrs, summary->counters, CNT_PER_QP))
		return false;
	summary->qpn = qpn;
	summary->engine = attrs.engine % MAX_ENGINES; /* another process has written it */
	summary->pid = attrs.pid;
	summary->process = process;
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
	struct stats_store_cursor cursor = {.list = LIST_OF_QPS, .from = from};
	bool is_shared = stats_store_is_shared(&device->stats_store);
	const struct record *record;
	unsigned int count = 0;

	while (count < max && (record = stats_store_next(&device->stats_store, &cursor)) != NULL)
		count += summarize(record, cursor.key, is_shared ? cursor.writer : 0, &qps[count]);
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
	struct uroce_engine *engine =
		uroce_device_engine(device, device->link->procs != NULL ? 0 : qpn_engine(qpn));
	struct qp_call call = {NULL, qpn, function, argument, -ESRCH};

	if (engine != NULL) {
		call.transport = &engine->transport;
		uroce_engine_call(engine, run_qp_call, &call);
	}
	return call.result;
}

struct query {
	struct uroce_qp_summary *summary;
	struct uroce_qp_status *status;
};

static int query_qp(struct uroce_qp *qp, void *argument)
{
	const struct query *query = argument;

	summarize(qp->record, qp->qpn, qp->transport->stats_store->first_own, query->summary);
	uroce_qp_query(qp, query->status);
	return 0;
}

int uroce_device_query_qp(struct uroce_device *device, uint32_t qpn,
			  struct uroce_qp_summary *summary, struct uroce_qp_status *status)
{
	return device_call_qp(device, qpn, query_qp, &(struct query){summary, status});
}
