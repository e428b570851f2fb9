/* SPDX-License-Identifier: BSD-3-Clause */
/* On a shared device, ends the wait of requests whose peer process has exited. */
#include "transport/local/peers.h"
#include "transport/requester/retry.h"

static bool has_tx_peer_for(const struct transport *transport, struct proc_id exited)
{
	const struct tx_peer *peer;

	LIST_FOREACH (peer, &transport->tx_peers.all, all_link)
		if (proc_id_has_exited(peer->proc_id, exited))
			return true;
	return false;
}

/* An XRC initiator's peer is the process of its latest SRQ, and not that of its tx_peer. */
static struct proc_id peer_proc(const struct uroce_qp *qp)
{
	if (!qp->type.is_initiator)
		return qp->path.peer->proc_id;
	return transport_peer_proc(qp->transport, &qp->attr.peer, qpn_engine(qp_dest_qpn(qp)));
}

void transport_handle_peer_exit(struct transport *transport, struct proc_id exited)
{
	local_peers_handle_exit(transport, exited);
	/* Most processes that exit were no peer of ours, and there are fewer tx_peers than QPs. */
	if (transport->xrc.initiator_count == 0 && !has_tx_peer_for(transport, exited))
		return;
	for (uint32_t slot = 0; slot < transport->qps.end; slot++) {
		struct uroce_qp *qp = transport->qps.by_index[slot];

		if (qp == NULL || !qp->type.reliable || !qp_can_receive(qp) ||
		    !proc_id_has_exited(peer_proc(qp), exited))
			continue;
		/* The timer now fails the QP after PEER_EXIT_GRACE_NS, with no retry. */
		qp->req.retry.peer_exited = true;
		if (qp_can_send(qp))
			retry_restart_timer(qp);
	}
}
