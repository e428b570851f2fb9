/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Takes writes and reads back from the link when their peer does not read, and executes them
 * directly. So they complete even if the peer stops after they have left.
 */
#include "link/peek.h"
#include "transport/local/direct.h"
#include "transport/local/local.h"
#include "transport/local/peers.h"
#include "transport/requester/completer.h"
#include "uroce_times.h"

/* The peer can read nothing during a recall, and it may be about to wake. */
#define MAX_RECALLED_REQUESTS 8
/* A peer that only waits for a CPU has had one by then, and takes a slow write at less cost. */
#define SLOW_RECALL_AFTER_NS (100 * NS_PER_MS)

/* A QP whose frames from `psn` on have been executed, up to psn.unacked. */
struct recalled_qp {
	struct uroce_qp *qp;
	uint32_t psn;
};

struct recall {
	struct transport *transport;
	bool insists;	       /* the peer has had time to wake, so long reads are executed too */
	bool is_over;	       /* no further request is executed */
	unsigned int requests; /* that have been executed */
	unsigned int frames;   /* of those, that are yet to be withdrawn */
	unsigned int qp_count;
	struct recalled_qp qps[MAX_RECALLED_REQUESTS];
};

/* The QP of ours that has sent a write or a read, or NULL. */
static struct uroce_qp *find_sender(struct transport *transport, const struct bth *bth,
				    uint32_t dest_qpn)
{
	uint32_t flags = opcode_table[bth->opcode].flags;
	enum operation operation = flags & OPF_OPERATION_MASK;
	const struct published_qp *entry;
	struct uroce_qp *qp;

	if ((operation != OPERATION_WRITE && operation != OPERATION_READ) || (flags & OPF_RESPONSE))
		return NULL;
	entry = local_peer_qp(transport, dest_qpn);
	qp = entry != NULL ? transport_find_qp(transport, entry->attrs.peer_qpn) : NULL;
	if (qp == NULL || !qp->type.reliable || !qp_can_send(qp) || qp_dest_qpn(qp) != dest_qpn ||
	    qp_peer_is_remote(qp))
		return NULL;
	return qp;
}

static struct recalled_qp *find_recalled(struct recall *recall, const struct uroce_qp *qp)
{
	for (unsigned int i = 0; i < recall->qp_count; i++)
		if (recall->qps[i].qp == qp)
			return &recall->qps[i];
	return NULL;
}

/* Executes the request whose first unread frame has `psn`, as far as it has been sent. */
static bool execute_request(struct recall *recall, struct uroce_qp *qp, uint32_t psn)
{
	struct requester *req = &qp->req;
	struct recalled_qp *recalled = find_recalled(recall, qp);
	struct direct_target target;
	const struct send_wqe *wqe;
	bool is_read;

	if (psn - req->psn.unacked >= req->psn.sent_end - req->psn.unacked ||
	    !direct_find_target(qp, &target) || direct_expected_psn(qp, &target) != psn ||
	    !completer_acknowledge_directly(qp, psn))
		return false;
	wqe = qp_oldest_request(qp);
	if (!wqe_may_go_direct(wqe))
		return false;
	is_read = wqe->opcode == UROCE_WR_READ;
	if (direct_is_slow(qp, wqe) &&
	    recall->transport->now - target.peer->reading_at < SLOW_RECALL_AFTER_NS) {
		recall->is_over = true;
		return false;
	}
	if (is_read && wqe->length > MAX_LONE_REQUEST) {
		recall->is_over = true;
		if (!recall->insists)
			return false;
	}
	direct_execute(qp, &target,
		       psn_before(req->psn.sent_end, wqe->end_psn) ? req->psn.sent_end
								   : wqe->end_psn);
	if (req->psn.unacked == psn)
		return false;
	if (recalled == NULL)
		recalled = &recall->qps[recall->qp_count++];
	*recalled = (struct recalled_qp){qp, psn};
	if (++recall->requests == MAX_RECALLED_REQUESTS)
		recall->is_over = true;
	recall->frames += is_read ? 1 : req->psn.unacked - psn;
	return true;
}

static enum uroce_recall visit_frame(void *context, const struct uroce_frame *frame)
{
	struct recall *recall = context;
	struct packet packet = {.bth = frame_peek_bth(frame)};
	bool may_execute = !recall->is_over;
	const struct recalled_qp *recalled;
	struct uroce_qp *qp;
	uint32_t psn;

	if (!may_execute && recall->frames == 0)
		return UROCE_RECALL_END;
	qp = packet.bth != NULL ? find_sender(recall->transport, packet.bth, frame_peek_qpn(frame))
				: NULL;
	if (qp == NULL)
		return UROCE_RECALL_KEEP;
	psn = packet_psn(&packet, qp->req.psn.unacked);
	recalled = find_recalled(recall, qp);
	if (recalled == NULL || psn - recalled->psn >= qp->req.psn.unacked - recalled->psn)
		if (!may_execute || !execute_request(recall, qp, psn))
			return recall->is_over && recall->frames == 0 ? UROCE_RECALL_END
								      : UROCE_RECALL_KEEP;
	recall->frames--;
	return UROCE_RECALL_WITHDRAW;
}

static bool recall_requests(struct transport *transport, unsigned int proc_slot, bool insists)
{
	struct uroce_link_lossless *lossless = transport->link->lossless;
	struct recall recall = {.transport = transport, .insists = insists};
	const struct local_peer *peer;

	if (!transport->local.allows_direct || transport_is_wrapped(transport) ||
	    proc_slot == transport->link->procs->proc_slot)
		return false;
	peer = local_peer_get(transport, proc_slot);
	if (peer == NULL || (peer->was_attached && !remote_is_reachable(&peer->memory)))
		return false;
	memory_enter(transport->memory, transport->index);
	lossless->recall(lossless, proc_slot, visit_frame, &recall);
	memory_leave(transport->memory, transport->index);
	return recall.requests != 0;
}

bool transport_peer_has_all(struct transport *transport, unsigned int proc_slot)
{
	struct uroce_link_lossless *lossless = transport->link->lossless;
	struct uroce_frame_counts counts = lossless->counts(lossless, proc_slot);

	return counts.taken == counts.sent;
}

enum peer_progress transport_check_peer(struct transport *transport, unsigned int proc_slot,
					bool insists)
{
	struct uroce_link_lossless *lossless = transport->link->lossless;
	struct uroce_link_wakeups *wakeups = transport->link->wakeups;
	bool was_helped;

	if (transport_peer_has_all(transport, proc_slot))
		return PEER_HAS_ALL;
	if (!lossless->is_stalled(lossless, proc_slot)) {
		struct local_peer *peer = local_peer_get(transport, proc_slot);

		if (peer != NULL)
			peer->reading_at = transport->now;
		return PEER_IS_READING;
	}
	was_helped = recall_requests(transport, proc_slot, insists);
	if (insists || wakeups->is_polling(wakeups, proc_slot))
		wakeups->wake(wakeups, proc_slot);
	return was_helped ? PEER_WAS_HELPED : PEER_IS_STALLED;
}

enum peer_progress transport_check_peers(struct transport *transport, bool insists)
{
	struct uroce_link_lossless *lossless = transport->link->lossless;
	enum peer_progress most_urgent = PEER_HAS_ALL;

	for (unsigned int slot = lossless->next_unread(lossless, 1); slot != 0;
	     slot = lossless->next_unread(lossless, slot + 1))
		most_urgent = RTE_MAX(most_urgent, transport_check_peer(transport, slot, insists));
	return most_urgent;
}
