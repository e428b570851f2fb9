/* SPDX-License-Identifier: BSD-3-Clause */
/* Makes this process's published memory, and writes its QPs' entries. */
#include "transport/local/publish.h"

#include <sys/mman.h>

#include <rte_jhash.h>

#include "transport/qp/record.h"
#include "transport/xrc/xrc.h"

/* Raise this when a published field, or a field of a region or window, changes its meaning. */
#define LAYOUT_VERSION 1

uint64_t published_layout(void)
{
	static const uint32_t sizes[] = {
		sizeof(struct published),
		sizeof(struct published_attrs),
		sizeof(struct uroce_mr),
		offsetof(struct uroce_mr, paging),
		offsetof(struct uroce_mr, is_window),
		sizeof(struct uroce_mw),
		KEY_SLOTS,
		CNT_DIRECT_PARTS,
	};

	return (uint64_t)LAYOUT_VERSION << 32 | rte_jhash_32b(sizes, RTE_DIM(sizes), 0);
}

bool published_allocate(void *address)
{
	return madvise(RTE_PTR_ALIGN_FLOOR(address, PAGE_BYTES), PAGE_BYTES, MADV_POPULATE_WRITE) ==
	       0;
}

struct published *published_own(struct transport *transport)
{
	struct transport_local *local = &transport->local;
	struct uroce_link_shm *shm = transport->link->shm;
	struct published *own;

	if (local->own != NULL || shm == NULL)
		return local->own;
	own = shm->create(shm, sizeof(*own), offsetof(struct published, grant.accesses));
	if (own == NULL)
		return NULL;
	if (local->allows_direct)
		grant_open(transport->memory, &own->grant);
	own->layout = published_layout();
	local->own = own;
	return own;
}

void published_close(struct transport *transport)
{
	if (transport->local.own == NULL)
		return;
	grant_close(transport->memory);
	munmap(transport->local.own, sizeof(struct published));
}

static uint64_t hash_addrs(const struct uroce_addr *own, const struct uroce_addr *peer)
{
	uint32_t words[2 * sizeof(*own) / sizeof(uint32_t)];
	uint32_t high = 0;
	uint32_t low = 0;

	memcpy(words, own, sizeof(*own));
	memcpy(words + RTE_DIM(words) / 2, peer, sizeof(*peer));
	rte_jhash_32b_2hashes(words, RTE_DIM(words), &high, &low);
	return (uint64_t)high << 32 | low;
}

void publish_qp(struct uroce_qp *qp)
{
	struct published *own = published_own(qp->transport);
	uint32_t index = qp->qpn % PUBLISHED_QPS;
	uint32_t page = index / QPS_PER_PAGE;

	if (own == NULL)
		return;
	if (published_qp_of(own, qp->qpn) == NULL) {
		if (!published_allocate(&own->qps[index]))
			return;
		own->qp_pages[page / 64] |= UINT64_C(1) << page % 64;
	}
	if (!own->qps[index].is_retired)
		qp->published = &own->qps[index];
}

static struct published_attrs attrs_of(const struct uroce_qp *qp)
{
	struct published_attrs attrs = {
		.pd = (uintptr_t)qp->pd,
		.addr_hash = hash_addrs(&qp->attr.source, &qp->attr.peer),
		.peer_addr_hash = hash_addrs(&qp->attr.peer, &qp->attr.source),
		.record = arena_ref_of(&qp->transport->stats_store->arena, qp->record),
		.set = qp_set_number(qp),
		.peer_qpn = qp->attr.peer_qpn,
		.qkey = qp->attr.qkey,
		.send_cq = qp->send_cq != NULL ? qp->send_cq->published : 0,
		.recv_cq = qp->recv_cq != NULL ? qp->recv_cq->published : 0,
		.max_dest_rd_atomic = qp->attr.max_dest_rd_atomic,
		.access = qp->attr.access,
		.opcode_base = qp->type.opcode_base,
		.mtu_shift = qp->mtu_shift,
	};

	if (qp->type.is_target) {
		attrs.srqn = qp->srq != NULL ? qp->srq->number : 0;
		attrs.xrc_version = xrc_target_of(qp)->version;
	}
	return attrs;
}

/* Returns false if a peer is stopped within an access. */
static bool close_entry(struct uroce_qp *qp)
{
	qp->published->is_open = false;
	return grant_revoke_qp(&qp->transport->local.own->grant, qp->qpn);
}

static void reset_entry(struct uroce_qp *qp)
{
	struct published_qp *entry = qp->published;

	/* When that peer continues, it writes to the entry, and counts in the QP's record. */
	if (!close_entry(qp)) {
		entry->is_retired = true;
		entry->owes = OWES_NOTHING;
		qp->published = NULL;
		qp->record_is_in_use = true;
		return;
	}
	entry->signalled_end = 0;
	entry->has_unsent = false;
	entry->known_psns = entry->direct_psns;
	entry->known_messages = entry->direct_messages;
}

void publish_attrs(struct uroce_qp *qp)
{
	struct published_qp *entry = qp->published;
	struct published_attrs attrs;

	if (entry == NULL)
		return;
	if (qp->attr.state == UROCE_QP_RESET) {
		reset_entry(qp);
		return;
	}
	if (!qp_can_receive(qp)) {
		close_entry(qp);
		return;
	}
	entry->fatal_rnr_naks =
		qp->attr.rnr_retry != RNR_RETRY_FOR_EVER ? qp->attr.rnr_retry + 1 : 0;
	entry->awaits_first = qp->attr.state == UROCE_QP_RTR && !qp->resp.established;
	attrs = attrs_of(qp);
	if (entry->is_open && memcmp(&attrs, &entry->attrs, sizeof(attrs)) == 0)
		return;
	close_entry(qp);
	entry->attrs = attrs;
	publish_expected_psn(qp);
	entry->is_open = true;
}

/* Goes on with a direct write, if the expected PSN lies within it. */
static void resume_write(struct uroce_qp *qp, struct published_write write)
{
	struct responder *resp = &qp->resp;
	uint64_t offset = (uint64_t)((resp->expected_psn - write.psn) & PSN_MASK) << qp->mtu_shift;

	if (offset >= write.length)
		offset = 0;
	resp->message.operation = offset != 0 ? OPERATION_WRITE : OPERATION_NONE;
	resp->message.addr = write.addr;
	resp->message.key = write.key;
	resp->message.length = write.length;
	resp->message.offset = offset;
}

void responder_catch_up(struct uroce_qp *qp)
{
	struct published_qp *entry = qp->published;
	struct responder *resp = &qp->resp;
	uint32_t psns = responder_unknown_psns(qp);
	struct published_write write = entry->write;
	uint32_t messages = entry->direct_messages;

	entry->known_psns += psns;
	resp->expected_psn += psns;
	resp->msn += messages - entry->known_messages;
	entry->known_messages = messages;
	resp->nak_sent = false;
	resume_write(qp, write);
}

void responder_adopt_direct_write(struct uroce_qp *qp, bool is_in_message)
{
	struct published_qp *entry = qp->published;

	if (entry != NULL)
		entry->known_messages = entry->direct_messages;
	resume_write(qp,
		     entry != NULL && is_in_message ? entry->write : (struct published_write){0});
}

static bool owes_response(const struct uroce_qp *qp)
{
	const struct responder *resp = &qp->resp;

	return qp_can_receive(qp) && (resp->queued_count != 0 || resp->tx.syndrome != 0 ||
				      resources_have_pending(&resp->resources));
}

inline void publish_owed_slow(struct uroce_qp *qp)
{
	struct transport_local *local = &qp->transport->local;
	struct published_qp *entry = qp->published;

	if (owes_response(qp) ||
	    atomic_load_explicit(&entry->owes, memory_order_relaxed) != OWES_RESPONSE)
		return;
	if (unlikely(local->flush_count == MAX_OWED_FLUSHES))
		transport_flush(qp->transport);
	atomic_store_explicit(&entry->owes, OWES_FLUSH, memory_order_relaxed);
	local->flushes[local->flush_count++] = entry;
}

void publish_flushed(struct transport *transport)
{
	struct transport_local *local = &transport->local;

	for (unsigned int i = 0; i < local->flush_count; i++) {
		_Atomic uint8_t *owes = &local->flushes[i]->owes;

		/* A peer that sees this sees the frames too. */
		if (atomic_load_explicit(owes, memory_order_relaxed) == OWES_FLUSH)
			atomic_store_explicit(owes, OWES_NOTHING, memory_order_release);
	}
	local->flush_count = 0;
}
