/* SPDX-License-Identifier: BSD-3-Clause */
/* Chooses between frames and direct access, and executes a request directly. */
#include "transport/local/direct.h"

#include "base/contention.h"
#include "transport/local/local.h"
#include "transport/local/peers.h"
#include "transport/local/publish.h"
#include "transport/requester/completer.h"
#include "transport/requester/requester.h"
#include "transport/rx.h"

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

/* The checks of rx.c and of the packets' lengths. An ECN mark or a rate limit needs frames too. */
static bool peer_accepts_packets(const struct uroce_qp *qp, const struct published_attrs *attrs)
{
	return attrs->peer_qpn == qp->qpn && attrs->opcode_base == qp->type.opcode_base &&
	       attrs->mtu_shift == qp->mtu_shift &&
	       attrs->addr_hash == qp->published->attrs.peer_addr_hash &&
	       !ip_is_ecn_marked(qp->hdr_template.bytes + qp->hdr_template.ip_offset) &&
	       qp->pacer == NULL;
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

bool direct_find_target(struct uroce_qp *qp, struct direct_target *target)
{
	struct transport *transport = qp->transport;
	struct transport_local *local = &transport->local;
	struct uroce_link_shm *shm = transport->link->shm;
	unsigned int proc_slot = qpn_engine(qp->attr.peer_qpn);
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
		.entry = published_qp_of(peer->published, qp->attr.peer_qpn),
		.own_qp = transport_find_qp(transport, qp->attr.peer_qpn),
	};
	if (target->entry == NULL || !target->entry->is_open ||
	    !peer_accepts_packets(qp, &target->entry->attrs) ||
	    (target->own_qp == NULL && (peer_is_own(qp) || !can_reach(transport, peer))))
		return false;
	if (local->buffers == NULL)
		local->buffers = remote_buffers_create(transport->allocator);
	return local->buffers != NULL;
}

uint32_t direct_expected_psn(const struct uroce_qp *qp, const struct direct_target *target)
{
	const struct published_qp *entry = target->entry;

	return psn_extend(entry->frame_psn + entry->direct_psns, qp->req.psn.unacked);
}

/* Our own pager has to count the faults in an on-demand buffer, packet by packet. */
static bool has_on_demand_buffer(const struct uroce_qp *qp, const struct send_wqe *wqe)
{
	if (!qp_may_page(qp) || (wqe->flags & UROCE_SEND_INLINE))
		return false;
	for (unsigned int i = 0; i < wqe->sge_count; i++) {
		const struct uroce_mr *mr = key_table_get(qp->pd->memory, wqe->sges[i].key);

		if (mr != NULL && mr->paging != NULL)
			return true;
	}
	return false;
}

/* In frames, the reads behind this one could be more than the peer has resources for. */
static bool may_exceed_resources(const struct uroce_qp *qp, const struct published_attrs *attrs)
{
	return RTE_MIN(work_queue_count(&qp->sq), (uint32_t)qp->attr.max_rd_atomic) >
	       attrs->max_dest_rd_atomic;
}

/* One access: a part of the oldest request. */
struct access {
	struct uroce_qp *qp;
	const struct send_wqe *wqe;
	const struct direct_target *target;
	struct published_attrs attrs; /* as they were checked */
	bool is_read;
	uint32_t offset; /* in the message */
	struct remote_range range;
	struct memory_waiter waiter; /* these two stand for the responder's */
	struct memory_request request;
};

/* As remote_resolve, for a QP of this process. */
static bool resolve_own(const struct uroce_qp *peer, struct memory_request *request,
			struct remote_range *range)
{
	uint64_t addr = request->addr;
	const struct uroce_mr *mr = memory_find(peer->pd, request);

	if (mr == NULL || mr->paging != NULL)
		return false;
	range->host = (uintptr_t)mr_host_addr(mr, request->addr);
	range->length = request->length;
	/* memory_find has translated a window's address, and memory_access will do so again. */
	request->addr = addr;
	return true;
}

/* The checks of the responder's remote_access, on `length` bytes and the rest of the message. */
static bool check_access(struct access *access, uint32_t length)
{
	struct transport_local *local = &access->qp->transport->local;
	const struct send_wqe *wqe = access->wqe;
	const struct direct_target *target = access->target;
	struct memory_request *request = &access->request;

	*request = (struct memory_request){
		.op = access->is_read ? MEMORY_LOAD : MEMORY_STORE,
		.user = MEMORY_FOR_PEER,
		.key = wqe->remote_key,
		.addr = wqe->remote_addr + access->offset,
		.length = length,
		.resid = wqe->length - access->offset,
		.waiter = &access->waiter,
	};
	access->range = (struct remote_range){0};
	if (!(access->attrs.access & memory_rights(request)))
		return false;
	if (request->resid == 0)
		return true;
	if (target->own_qp != NULL)
		return resolve_own(target->own_qp, request, &access->range);
	return remote_resolve(&target->peer->memory, local->buffers, access->attrs.pd, request,
			      &access->range);
}

/* Copies between the request's own buffers and the staging buffer. */
static __rte_always_inline bool copy_locally(const struct access *access)
{
	struct uroce_qp *qp = access->qp;
	struct memory_request request = {
		.op = access->is_read ? MEMORY_STORE : MEMORY_LOAD,
		.user = MEMORY_FOR_SEND_QUEUE,
		.length = access->range.length,
		.to = remote_staging(qp->transport->local.buffers, &access->range),
		.waiter = &qp->waiter,
	};

	return wqe_access(qp->pd, access->wqe, access->offset, &request) == MEMORY_DONE;
}

static bool copy_remotely(const struct access *access)
{
	struct remote_memory *remote = &access->target->peer->memory;
	struct remote_buffers *buffers = access->qp->transport->local.buffers;

	if (access->is_read)
		return remote_read(remote, buffers, &access->range) && copy_locally(access);
	return remote_write(remote, buffers, &access->range);
}

static bool copy_in_process(struct access *access)
{
	struct memory_request *request = &access->request;

	request->to = remote_staging(access->qp->transport->local.buffers, &access->range);
	if (request->resid != 0 &&
	    memory_access(access->target->own_qp->pd, request) != MEMORY_DONE)
		return false;
	return !access->is_read || copy_locally(access);
}

/* After remote_begin, the peer can't change its QP without seeing our access. */
static bool is_still_open(const struct access *access)
{
	const struct published_qp *entry = access->target->entry;

	return entry->is_open &&
	       memcmp(&entry->attrs, &access->attrs, sizeof(access->attrs)) == 0 &&
	       direct_expected_psn(access->qp, access->target) == access->qp->req.psn.unacked;
}

/* Tells the peer's responder that the request has been executed up to `end_psn`. */
static void commit_to_peer(const struct access *access, uint32_t end_psn)
{
	struct published_qp *entry = access->target->entry;
	const struct send_wqe *wqe = access->wqe;
	uint32_t psns = end_psn - access->qp->req.psn.unacked;
	bool is_last = end_psn == wqe->end_psn;

	/* We may die at any of these stores. With `psn` first, no mix shows a write under way. */
	entry->write.psn = wqe->psn;
	atomic_signal_fence(memory_order_seq_cst);
	entry->write.addr = wqe->remote_addr;
	entry->write.key = wqe->remote_key;
	entry->write.length = access->is_read ? 0 : wqe->length;
	entry->direct_messages += is_last;
	/* Pairs with the acquire in responder_unknown_psns. */
	atomic_store_explicit(&entry->direct_psns, entry->direct_psns + psns, memory_order_release);
	if (unlikely(entry->awaits_first))
		access->target->peer->published->has_first_contact = true;
	direct_count(access->qp, &access->attrs, end_psn);
}

/* A read takes each cache line whole, so a line that two accesses share goes with the first. */
static void round_to_lines(struct access *access)
{
	struct remote_range *range = &access->range;
	struct memory_request *request = &access->request;
	uint32_t start = access->offset != 0 ? -range->host % RTE_CACHE_LINE_MIN_SIZE : 0;
	uint32_t end = range->length + -(range->host + range->length) % RTE_CACHE_LINE_MIN_SIZE;

	end = RTE_MIN(end, request->resid);
	start = RTE_MIN(start, end);
	access->offset += start;
	range->host += start;
	range->length = end - start;
	request->addr += start;
	request->resid -= start;
	request->length = range->length;
}

/* Checks the longest access from `psn`, and lowers `*end_psn` to where that access ends. */
static bool plan_access(struct access *access, uint32_t psn, uint32_t *end_psn)
{
	unsigned int mtu_shift = access->qp->mtu_shift;
	struct remote_range *range = &access->range;

	*end_psn = psn + RTE_MIN(*end_psn - psn, REMOTE_MAX_LENGTH >> mtu_shift);
	access->offset = (psn - access->wqe->psn) << mtu_shift;
	if (!check_access(access, RTE_MIN((*end_psn - psn) << mtu_shift,
					  access->wqe->length - access->offset)))
		return false;
	if (!access->is_read && range->length > REMOTE_MAX_UNALIGNED_WRITE &&
	    (range->host | range->length) % RTE_CACHE_LINE_MIN_SIZE != 0) {
		range->length = REMOTE_MAX_UNALIGNED_WRITE;
		access->request.length = range->length;
		*end_psn = psn + (range->length >> mtu_shift);
	}
	return true;
}

/* Moves the bytes of a planned access, which ends at `end_psn`. */
static bool access_peer(struct access *access, uint32_t end_psn, bool commits)
{
	struct uroce_qp *qp = access->qp;
	struct remote_memory *remote = &access->target->peer->memory;
	bool is_done;

	if (access->is_read)
		round_to_lines(access);
	else if (!copy_locally(access))
		return false;
	if (access->target->own_qp != NULL)
		is_done = copy_in_process(access);
	else
		is_done = remote_begin(remote, qp->attr.peer_qpn, &access->range) &&
			  is_still_open(access) && copy_remotely(access);
	if (is_done && commits)
		commit_to_peer(access, end_psn);
	if (access->target->own_qp == NULL)
		remote_end(remote);
	return is_done;
}

bool direct_execute(struct uroce_qp *qp, const struct direct_target *target, uint32_t end_psn)
{
	struct uroce_link_wakeups *wakeups = qp->transport->link->wakeups;
	const struct send_wqe *wqe = qp_oldest_request(qp);
	struct access access;

	/* Zeroing the whole struct would be a fifth of a short access. */
	access.qp = qp;
	access.wqe = wqe;
	access.target = target;
	access.attrs = target->entry->attrs;
	access.is_read = wqe->opcode == UROCE_WR_READ;
	access.waiter =
		(struct memory_waiter){.queue = qp->transport->faults, .qpn = qp->attr.peer_qpn};
	if (!peer_accepts_packets(qp, &access.attrs) || has_on_demand_buffer(qp, wqe) ||
	    (access.is_read && may_exceed_resources(qp, &access.attrs)) ||
	    !direct_prepare_count(qp, &access.attrs))
		return false;
	for (uint32_t psn = qp->req.psn.unacked; psn != end_psn;) {
		uint32_t next = end_psn;
		bool commits;

		if (!plan_access(&access, psn, &next))
			return false;
		/* A byte may be read twice, and a read that is in the link can't be shortened. */
		commits = !access.is_read || next == end_psn;
		if (!access_peer(&access, next, commits))
			return false;
		if (commits)
			completer_advance_directly(qp, next);
		psn = next;
	}
	if (!access.is_read)
		wakeups->report_write(wakeups, target->proc_slot);
	return true;
}

bool direct_suits_threads(const struct uroce_qp *qp, const struct send_wqe *wqe)
{
	return peer_is_own(qp) || wqe->length >= LONG_REQUEST;
}

static bool is_better_direct(struct uroce_qp *qp, const struct send_wqe *wqe)
{
	struct transport *transport = qp->transport;
	struct uroce_link_wakeups *wakeups = transport->link->wakeups;
	unsigned int proc_slot = qpn_engine(qp->attr.peer_qpn);

	if (transport->local.engine != NULL)
		return direct_suits_threads(qp, wqe);
	/* Frames would split a cache line with the part of a read that has gone directly. */
	if (peer_is_own(qp) ||
	    (wqe->opcode == UROCE_WR_READ && qp->req.wqe.next != qp->req.wqe.unstarted))
		return true;
	/* Two CPUs move long requests faster through frames, but only if there are two to spare. */
	if (wqe->length >= LONG_REQUEST &&
	    (transport->now < transport->local.threaded_until || cpu_is_contended(transport->now)))
		return true;
	if (transport->local.direct_min_length != 0 || proc_slot > UROCE_MAX_PROC_SLOT)
		return false;
	if (wakeups->is_polling(wakeups, proc_slot)) {
		transport->local.trusted_slot = proc_slot;
		return false;
	}
	return wqe->length <= MAX_LONE_REQUEST;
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
