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

struct query {
	const struct transport *transport;
	uint32_t qpn;
	struct uroce_qp_summary *summary;
	struct uroce_qp_status *status;
	int error;
};

static void run_query(void *argument)
{
	struct query *query = argument;
	const struct uroce_qp *qp = transport_find_qp(query->transport, query->qpn);

	if (qp == NULL)
		return;
	summarize(qp, query->summary);
	uroce_qp_query(qp, query->status);
	query->error = 0;
}

int uroce_device_query_qp(struct uroce_device *device, uint32_t qpn,
			  struct uroce_qp_summary *summary, struct uroce_qp_status *status)
{
	struct uroce_engine *engine = uroce_device_engine(device, qpn_engine(qpn));
	struct query query = {NULL, qpn, summary, status, -ENOENT};

	if (engine != NULL) {
		query.transport = &engine->transport;
		uroce_engine_call(engine, run_query, &query);
	}
	return query.error;
}
