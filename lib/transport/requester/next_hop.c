/* SPDX-License-Identifier: BSD-3-Clause */
/* Addresses UD requests, and makes a requester wait for ARP or neighbour discovery. */
#include "transport/requester/next_hop.h"

#include "transport/ah.h"
#include "transport/requester/retry.h"
#include "uroce_times.h"
#include "wire/time_code.h"

#define NEIGHBOUR_POLL_NS NS_PER_MS

/* Without a flow label, Linux's formula: a multiplicative hash of the QPN to 14 bits. */
static uint16_t datagram_source_port(uint32_t flow_label, uint32_t qpn)
{
	if (flow_label != 0)
		return roce_port_of_flow_label(flow_label);
	return ROCE_MIN_SOURCE_PORT + (qpn * 0x61c88647U >> (32 - 14));
}

struct neighbour *next_hop_select(struct uroce_qp *qp, const struct send_wqe *wqe)
{
	const struct uroce_ah *ah;

	if (!qp->type.datagram)
		return qp->path.neighbour;
	ah = wqe->ah;
	if (qp->path.ah_serial != ah->serial) {
		struct hdr_path path = {
			.ip = ah->path,
			.source_qpn = qp->qpn,
			.source_port = datagram_source_port(ah->path.flow_label, qp->qpn),
		};

		hdr_template_init(&qp->hdr_template, qp->transport->net, &path);
		qp->path.ah_serial = ah->serial;
		qp->req.retry.neighbour_timed_out = false;
	}
	if (qp->hdr_template.qpns.dest_qpn != wqe->remote_qpn)
		hdr_template_set_dest_qpn(&qp->hdr_template, wqe->remote_qpn);
	return ah->neighbour;
}

bool next_hop_wait(struct uroce_qp *qp, const struct send_wqe *wqe, struct neighbour *neighbour)
{
	bool timed_out = qp->req.retry.neighbour_timed_out;

	transport_solicit(qp->transport, neighbour);
	/* The handle remembers, or a QP that alternates between handles would wait each time. */
	if (qp->type.datagram) {
		struct uroce_ah *ah = (struct uroce_ah *)wqe->ah;

		if (timed_out)
			ah->timed_out = true;
		timed_out = ah->timed_out;
	}
	if (timed_out)
		return false;
	retry_pause(qp, PAUSE_NEIGHBOUR, NEIGHBOUR_POLL_NS);
	return true;
}

void next_hop_poll(struct uroce_qp *qp, uint64_t waited_ns)
{
	struct transport *transport = qp->transport;
	struct retry_state *retry = &qp->req.retry;
	struct neighbour *neighbour = next_hop_select(qp, work_queue_at(&qp->sq, qp->req.wqe.next));

	retry->neighbour_timed_out =
		!qp->type.reliable && waited_ns >= UNRELIABLE_NEIGHBOUR_TIMEOUT_NS;
	if (neighbour_mac(neighbour) != 0 || retry->neighbour_timed_out) {
		retry_end_pause(qp);
		return;
	}
	/* A peer that does not answer ARP gets as long as a peer that does not acknowledge. */
	if (qp->attr.timeout != 0 && waited_ns >= retry_timeout_ns(qp)) {
		retry_count_timeout(qp, waited_ns);
		if (!retry_consume(qp))
			return;
		retry->waiting_since = transport->now;
	}
	transport_solicit(transport, neighbour);
	timer_set(&transport->wheel, &retry->timer, transport->now + NEIGHBOUR_POLL_NS);
}
