/* SPDX-License-Identifier: BSD-3-Clause */
/* Counts an event for a QP, its counter set and the port at once. */
#pragma once

#include "transport/qp/qp.h"

/* Counts for the QP and its set, but not for the port. */
static __rte_always_inline void qp_count_own(struct uroce_qp *qp, enum counter counter,
					     uint64_t amount)
{
	if (counter < CNT_PER_QP)
		stats_count(&qp->record->counters[counter], amount);
	if (unlikely(qp->set_shard != NULL) && counter < CNT_PER_SET)
		stats_count(&qp->set_shard->counters[counter], amount);
}

static __rte_always_inline void qp_count(struct uroce_qp *qp, enum counter counter, uint64_t amount)
{
	port_count(&qp->transport->port, counter, amount);
	qp_count_own(qp, counter, amount);
}

/* Callers test `counts_optional` first, so optional counters that are off cost only that test. */
static __rte_always_inline void qp_count_optional(struct uroce_qp *qp, enum counter counter,
						  uint64_t amount)
{
	if (counter >= CNT_PER_QP && optional_counter_is_on(&qp->transport->optional, counter))
		qp_count(qp, counter, amount);
}
