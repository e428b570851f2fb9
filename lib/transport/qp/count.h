/* SPDX-License-Identifier: BSD-3-Clause */
/* Counting for a QP, its set and the port at once. */
#pragma once

#include "transport/qp/qp.h"

/* For the QP and its set, where the port counts by itself. */
static __rte_always_inline void qp_count_own(struct uroce_qp *qp, enum counter counter,
					     uint64_t amount)
{
	if (counter < CNT_PER_QP)
		stats_count(&qp->record->counters[counter], amount);
	if (unlikely(qp->share != NULL) && counter < CNT_PER_SET)
		stats_count(&qp->share->counters[counter], amount);
}

/* Everything that a QP causes is counted here. */
static __rte_always_inline void qp_count(struct uroce_qp *qp, enum counter counter, uint64_t amount)
{
	port_count(&qp->transport->port, counter, amount);
	qp_count_own(qp, counter, amount);
}

/* Callers test `counts_optional` first, which is all that these cost while they are off. */
static __rte_always_inline void qp_count_optional(struct uroce_qp *qp, enum counter counter,
						  uint64_t amount)
{
	if (counter >= CNT_PER_QP && settings_counter_is_on(qp->transport->settings, counter))
		qp_count(qp, counter, amount);
}

/* What a QP has sent in one turn, to be counted once at its end. */
struct turn {
	uint32_t packets;
	uint32_t bytes;
	uint32_t repeats;
	uint32_t to_group;
};

static inline void turn_add(struct turn *turn, struct uroce_qp *qp, const struct outgoing *out)
{
	if (unlikely(qp->transport->counts_optional))
		qp_count_optional(qp, CNT_TX_OPCODE + out->opcode % OPCODE_COUNTERS, 1);
	header_queue_icrc(out, &qp->transport->icrc_batch);
	turn->packets++;
	turn->bytes += out->length;
}

static inline void turn_count(const struct turn *turn, struct uroce_qp *qp)
{
	qp_count(qp, CNT_SENT_PKTS, turn->packets);
	qp_count(qp, CNT_SENT_BYTES, turn->bytes);
	port_count(&qp->transport->port, CNT_UNICAST_SENT, turn->packets - turn->to_group);
	if (qp->type == UROCE_QP_RC)
		port_count(&qp->transport->port, CNT_RC_SENT_FIRST, turn->packets - turn->repeats);
	if (unlikely(qp->transport->counts_optional)) {
		qp_count_optional(qp, CNT_RDMA_TX_PACKETS, turn->packets);
		qp_count_optional(qp, CNT_RDMA_TX_BYTES, turn->bytes);
	}
}
