/* SPDX-License-Identifier: BSD-3-Clause */
/* Totals of the packets that a QP sends in one burst, so that the counters are updated once. */
#pragma once

#include "transport/qp/count.h"

struct tx_burst {
	uint32_t packets;
	uint32_t bytes;
	uint32_t retransmitted_packets;
	uint32_t multicast_packets;
};

static inline void tx_burst_add(struct tx_burst *burst, struct uroce_qp *qp,
				const struct tx_packet *out)
{
	if (unlikely(qp->transport->counts_optional))
		qp_count_optional(qp, CNT_TX_OPCODE + out->opcode % OPCODE_COUNTERS, 1);
	burst->packets++;
	burst->bytes += out->length;
}

static inline void tx_burst_count(const struct tx_burst *burst, struct uroce_qp *qp)
{
	struct transport *transport = qp->transport;

	qp_count(qp, CNT_SENT_PKTS, burst->packets);
	qp_count(qp, CNT_SENT_BYTES, burst->bytes);
	port_count(&transport->port, CNT_UNICAST_SENT, burst->packets - burst->multicast_packets);
	if (qp->type.reliable)
		port_count(&transport->port, CNT_RC_SENT_FIRST,
			   burst->packets - burst->retransmitted_packets);
	if (unlikely(transport->counts_optional)) {
		qp_count_optional(qp, CNT_RDMA_TX_PACKETS, burst->packets);
		qp_count_optional(qp, CNT_RDMA_TX_BYTES, burst->bytes);
	}
}
