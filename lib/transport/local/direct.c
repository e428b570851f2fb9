/* SPDX-License-Identifier: BSD-3-Clause */
/* Chooses between frames and direct access, and finds the peer for the latter. */
#include "transport/local/direct.h"

#include "base/contention.h"
#include "transport/local/local.h"
#include "transport/local/peers.h"
#include "transport/local/publish.h"
#include "transport/requester/completer.h"
#include "transport/requester/requester.h"
#include "transport/rx.h"
#include "transport/xrc/xrc.h"

/* From this length on, the system call is a small part of an access. */
#define LONG_REQUEST (16U << 10)

void transport_allow_direct(struct transport *transport)
{
	transport->local.allows_direct = stats_store_is_shared(transport->stats_store);
}

void transport_set_pipelined(struct transport *transport, bool is_pipelined)
{
	transport->local.receives_own_frames = !is_pipelined;
	transport->local.direct_min_length = is_pipelined ? LONG_REQUEST : 0;
}

unsigned int transport_take_trusted_peer(struct transport *transport)
{
	unsigned int proc_slot = transport->local.trusted_slot;

	transport->local.trusted_slot = 0;
	return proc_slot;
}

bool qp_has_unsent(const struct uroce_qp *qp)
{
	return requester_has_unsent(qp);
}

uint32_t qp_unpolled_requests(const struct uroce_qp *qp)
{
	return qp->sq.head - qp->req.wqe.polled;
}

/* After a rewind, copies of executed requests may be in the link, and their ACKs on the way. */
static bool is_retransmitting(const struct requester *req)
{
	return req->psn.next != req->psn.sent_end || req->retry.recovering ||
	       req->retry.pause != PAUSE_NONE || req->retry.peer_exited;
}

static bool can_reach(struct transport *transport, struct local_peer *peer)
{
	if (!peer->was_attached) {
		peer->was_attached = true;
		remote_attach(&peer->memory, &peer->published->grant, &transport->local.own->grant,
			      transport->link->procs, transport->index);
	}
	return remote_is_reachable(&peer->memory);
}

/* The table's entry may be touched only if the peer is a replica, which shows that it exists. */
static bool find_xrc_entry(const struct uroce_qp *qp, struct direct_target *target)
{
	const struct transport *engine = qp->transport->local.engine ?: qp->transport;
	struct xrc_entry *table = engine->shared->xrc.table;

	if (table == NULL || target->entry->attrs.xrc_version == 0)
		return false;
	target->xrc = &table[qp->attr.peer_qpn % QPN_INDICES];
	return true;
}

bool direct_find_target(struct uroce_qp *qp, struct direct_target *target)
{
	struct transport *transport = qp->transport;
	struct transport_local *local = &transport->local;
	struct uroce_link_shm *shm = transport->link->shm;
	unsigned int proc_slot = qp_peer_slot(qp);
	struct local_peer *peer;

	if (!local->allows_direct || qp->published == NULL || transport_is_wrapped(transport) ||
	    is_retransmitting(&qp->req))
		return false;
	peer = local_peer_get(transport, proc_slot);
	if (peer == NULL || shm->is_observed(shm, proc_slot))
		return false;
	*target = (struct direct_target){
		.proc_slot = proc_slot,
		.peer = peer,
		.entry = published_qp_of(peer->published, qp_dest_qpn(qp)),
		.own_qp = transport_find_qp(transport, qp_dest_qpn(qp)),
	};
	if (target->entry == NULL || !target->entry->is_open ||
	    !direct_peer_accepts(qp, &target->entry->attrs) ||
	    (qp->type.is_initiator && !find_xrc_entry(qp, target)) ||
	    (target->own_qp == NULL && (peer_is_own(qp) || !can_reach(transport, peer))))
		return false;
	if (local->buffers == NULL)
		local->buffers = remote_buffers_create(transport->allocator);
	return local->buffers != NULL;
}

bool direct_is_slow(struct uroce_qp *qp, const struct send_wqe *wqe)
{
	struct direct_target target;

	/* A UC request completes as it leaves, so it can't be recalled if the peer stops. */
	return wqe->opcode == UROCE_WR_WRITE && wqe->length >= LONG_REQUEST && qp->type.reliable &&
	       !peer_is_own(qp) && direct_find_target(qp, &target) &&
	       remote_ordering_is_slow(qp->transport->local.buffers);
}

bool direct_suits_threads(const struct uroce_qp *qp, const struct send_wqe *wqe)
{
	return peer_is_own(qp) || wqe->length >= LONG_REQUEST;
}

static bool is_better_direct(struct uroce_qp *qp, const struct send_wqe *wqe)
{
	struct transport *transport = qp->transport;
	struct uroce_link_wakeups *wakeups = transport->link->wakeups;
	unsigned int proc_slot = qp_peer_slot(qp);

	if (transport->local.engine != NULL)
		return direct_suits_threads(qp, wqe);
	/* Frames would split a cache line with the part of a read that has gone directly. */
	if (peer_is_own(qp) ||
	    (wqe->opcode == UROCE_WR_READ && qp->req.wqe.next != qp->req.wqe.unstarted))
		return true;
	/* Two CPUs move long requests faster through frames, but only if there are two to spare. */
	if (wqe->length >= LONG_REQUEST &&
	    (!qp->type.reliable || transport->now < transport->local.threaded_until ||
	     cpu_is_contended(transport->now)))
		return !direct_is_slow(qp, wqe);
	if (transport->local.direct_min_length != 0 || proc_slot > UROCE_MAX_PROC_SLOT)
		return false;
	if (wakeups->is_polling(wakeups, proc_slot)) {
		transport->local.trusted_slot = proc_slot;
		return false;
	}
	return wqe->length <= MAX_LONE_REQUEST && !direct_is_slow(qp, wqe);
}

/* Makes the next request the oldest, if the peer has executed all before it. */
static bool catch_up(struct uroce_qp *qp, const struct direct_target *target)
{
	return direct_expected_psn(qp, target) == qp->req.psn.next &&
	       completer_acknowledge_directly(qp, qp->req.psn.next);
}

unsigned int direct_send(struct uroce_qp *qp, bool link_is_full)
{
	struct requester *req = &qp->req;
	uint32_t first_psn = req->psn.next;
	uint32_t turn = RTE_MAX((uint32_t)MAX_WINDOW, REMOTE_MAX_LENGTH >> qp->mtu_shift);

	while (qp_has_unsent(qp) && req->psn.next - first_psn < turn) {
		struct send_wqe *wqe = work_queue_at(&qp->sq, req->wqe.next);
		struct direct_target target;

		if (wqe_is_local(wqe) || wqe_consumes_receive(wqe) ||
		    (!link_is_full && !is_better_direct(qp, wqe)))
			break;
		if (!wqe_may_go_direct(wqe) || !direct_find_target(qp, &target))
			break;
		/* A frame raises "communication established" at once. */
		if ((target.entry->awaits_first && !link_is_full) || !catch_up(qp, &target) ||
		    !requester_begin(qp, wqe))
			break;
		if (!direct_execute(qp, &target,
				    req->psn.next + RTE_MIN(wqe->end_psn - req->psn.next, turn)))
			break;
	}
	if (!requester_has_unsent(qp))
		req->retry.link_is_full = false;
	return req->psn.next - first_psn;
}

static void establish_contacted_qps(struct transport *transport)
{
	for (uint32_t slot = 0; slot < transport->qps.end; slot++) {
		struct uroce_qp *qp = transport->qps.by_index[slot];

		if (qp != NULL && responder_unknown_psns(qp) != 0)
			rx_establish(qp);
	}
}

void direct_poll(struct transport *transport)
{
	struct transport_local *local = &transport->local;

	if (local->own != NULL && local->own->has_first_contact &&
	    atomic_exchange(&local->own->has_first_contact, false))
		establish_contacted_qps(transport);
	for (unsigned int slot = 1; local->peers != NULL && slot <= UROCE_MAX_PROC_SLOT; slot++)
		if (local->peers[slot] != NULL && local->peers[slot]->memory.access != NULL)
			remote_end(&local->peers[slot]->memory);
}

void direct_fini(struct transport *transport)
{
	local_peers_close(transport);
	host_free(transport->allocator, transport->local.buffers);
	host_free(transport->allocator, transport->local.stand_in);
}
