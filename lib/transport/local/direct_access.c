/* SPDX-License-Identifier: BSD-3-Clause */
/* Executes a request directly: makes the responder's checks, copies, and counts at both ends. */
#include "transport/local/direct.h"
#include "transport/requester/completer.h"
#include "transport/rx.h"
#include "transport/xrc/xrc.h"

/* The checks of rx.c and of the packets' lengths. An ECN mark or a rate limit needs frames too. */
bool direct_peer_accepts(const struct uroce_qp *qp, const struct published_attrs *attrs)
{
	return attrs->peer_qpn == qp->qpn && attrs->opcode_base == qp->type.opcode_base &&
	       attrs->mtu_shift == qp->mtu_shift &&
	       attrs->addr_hash == qp->published->attrs.peer_addr_hash &&
	       !ip_is_ecn_marked(qp->hdr_template.bytes + qp->hdr_template.ip_offset) &&
	       qp->pacer == NULL;
}

uint32_t direct_expected_psn(const struct uroce_qp *qp, const struct direct_target *target)
{
	const struct published_qp *entry = target->entry;

	if (target->xrc != NULL)
		return psn_extend(atomic_load(&target->xrc->progress), qp->req.psn.unacked);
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

/* Whether the replica has the request's SRQ, and knows of every change to its target. */
static bool replica_fits(const struct access *access)
{
	return access->attrs.srqn == access->wqe->remote_qpn &&
	       access->attrs.xrc_version == stored_setting_version(&access->target->xrc->state);
}

/* After remote_begin, the peer can't change its QP without seeing our access. */
static bool is_still_open(const struct access *access)
{
	const struct published_qp *entry = access->target->entry;

	return entry->is_open &&
	       memcmp(&entry->attrs, &access->attrs, sizeof(access->attrs)) == 0 &&
	       direct_expected_psn(access->qp, access->target) == access->qp->req.psn.unacked;
}

static void commit_to_xrc_entry(const struct access *access, uint32_t end_psn, bool is_last)
{
	_Atomic uint64_t *progress = &access->target->xrc->progress;
	uint64_t seen = atomic_load(progress);

	/* Otherwise the target has been reset meanwhile. */
	if (((seen ^ access->qp->req.psn.unacked) & PSN_MASK) == 0)
		atomic_compare_exchange_strong(
			progress, &seen,
			xrc_progress(end_psn, (seen >> XRC_PROGRESS_MSN_SHIFT) + is_last,
				     !is_last && !access->is_read));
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
	atomic_store_explicit(&entry->direct_messages, entry->direct_messages + is_last,
			      memory_order_release);
	/* Pairs with the acquire in responder_unknown_psns. */
	if (access->target->xrc == NULL)
		atomic_store_explicit(&entry->direct_psns, entry->direct_psns + psns,
				      memory_order_release);
	else
		commit_to_xrc_entry(access, end_psn, is_last);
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
		is_done = remote_begin(remote, qp_dest_qpn(qp), &access->range) &&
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
		(struct memory_waiter){.queue = qp->transport->faults, .qpn = qp_dest_qpn(qp)};
	if (!direct_peer_accepts(qp, &access.attrs) || has_on_demand_buffer(qp, wqe) ||
	    (target->xrc != NULL && !replica_fits(&access)) ||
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
		/* A completion's time includes the copy, where that is long or someone counts it.
		 */
		if (wqe->length > qp->attr.mtu || qp->transport->counts_optional)
			qp->transport->now = host_now(qp->transport->clock);
		if (commits)
			completer_advance_directly(qp, next);
		psn = next;
	}
	if (!access.is_read)
		wakeups->report_write(wakeups, target->proc_slot);
	return true;
}
