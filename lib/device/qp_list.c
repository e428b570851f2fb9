/* SPDX-License-Identifier: BSD-3-Clause */
/* A device's QPs, as other threads see them. */
#include <errno.h>

#include "device/engine.h"
#include "transport/qp.h"

_Static_assert(UROCE_QP_COUNTERS == CNT_PER_QP, "a summary holds a QP's own counters");

static void summarize(const struct uroce_qp *qp, struct uroce_qp_summary *summary)
{
	*summary = (struct uroce_qp_summary){
		.qpn = qp->qpn,
		.engine = qpn_engine(qp->qpn),
		.type = qp->type,
		.set = qp->set != NULL ? qp->set->info.number : 0,
		.state = qp->attr.state,
		.peer = qp->attr.peer,
		.peer_qpn = qp->attr.peer_qpn,
	};
	for (unsigned int i = 0; i < CNT_PER_QP; i++)
		summary->counters[i] = stats_get(&qp->counters[i]);
}

unsigned int uroce_device_list_qps(struct uroce_device *device, uint32_t from,
				   struct uroce_qp_summary *qps, unsigned int max)
{
	uint32_t slot = from % QPN_SLOTS;
	unsigned int count = 0;

	for (unsigned int i = qpn_engine(from); i < device->engine_count && count < max; i++) {
		struct transport *transport = &device->engines[i]->transport;

		pthread_mutex_lock(&transport->lock);
		for (; slot < transport->slots_end && count < max; slot++)
			if (transport->qps[slot] != NULL)
				summarize(transport->qps[slot], &qps[count++]);
		pthread_mutex_unlock(&transport->lock);
		slot = 0;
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
	struct uroce_engine *engine = uroce_device_engine(device, qpn_engine(qpn));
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

	summarize(qp, query->summary);
	uroce_qp_query(qp, query->status);
	return 0;
}

int uroce_device_query_qp(struct uroce_device *device, uint32_t qpn,
			  struct uroce_qp_summary *summary, struct uroce_qp_status *status)
{
	return device_call_qp(device, qpn, query_qp, &(struct query){summary, status});
}
