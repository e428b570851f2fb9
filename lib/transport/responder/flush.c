/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/responder/flush.h"

#include <errno.h>

#include "memory/faults.h"
#include "memory/flush.h"
#include "transport/qp/count.h"
#include "transport/qp/error.h"
#include "transport/responder/access.h"
#include "transport/responder/wait.h"

uint8_t flush_wait(struct uroce_qp *qp)
{
	if (!responder_is_waiting(qp) && qp_alloc_wait(qp))
		qp->wait->flush.active = true;
	return REQUEST_MUST_WAIT;
}

bool flush_may_resume(const struct uroce_qp *qp)
{
	return !qp->wait->flush.has_sync || sync_is_done(&qp->wait->flush.sync);
}

void flush_cancel(struct uroce_qp *qp)
{
	struct flush_wait *flush = &qp->wait->flush;

	if (flush->has_sync)
		sync_cancel(qp->transport->memory, &flush->sync);
	flush->has_sync = false;
}

static uint8_t succeed(struct uroce_qp *qp)
{
	atomic_thread_fence(memory_order_seq_cst);
	qp_count(qp, CNT_RX_FLUSH_REQUESTS, 1);
	return REQUEST_OK;
}

static uint8_t begin_sync(struct uroce_qp *qp, const struct memory_request *request, bool is_whole,
			  struct sync_range range)
{
	struct flush_wait *flush;

	if (!qp_alloc_wait(qp))
		return REQUEST_MUST_WAIT;
	flush_cancel(qp);
	flush = &qp->wait->flush;
	flush->has_sync = true;
	flush->is_whole = is_whole;
	flush->psn = qp->resp.expected_psn;
	flush->began = qp->transport->now;
	flush->request = *request;
	sync_submit(qp->transport->memory, &flush->sync, range);
	return flush_wait(qp);
}

static uint8_t end_sync(struct uroce_qp *qp)
{
	struct flush_wait *flush = &qp->wait->flush;
	struct memory_request *request = &flush->request;
	int error = flush->sync.error;
	struct sync_range range;

	flush->has_sync = false;
	qp_count(qp, CNT_STALLED_FLUSH_NS, qp->transport->now - flush->began);
	/* If pages were replaced before msync reached them, it has written the wrong ones. */
	if (!flush_resolve(qp->pd, request, flush->is_whole, &range))
		return refuse_remote_access(qp, *request);
	if (error == -EINVAL) {
		request->why = FAULT_VOLATILE;
		return refuse_remote_access(qp, *request);
	}
	if (error == 0)
		return succeed(qp);
	qp_explain_refusal(qp, REASON_FLUSH_FAILED,
			   "could not write the memory of key %#x to its file for %s: %s",
			   request->key, ADDR_TEXT(&qp->attr.peer), strerror(-error));
	return SYNDROME_REMOTE_OPERATION;
}

static uint8_t begin_flush(struct uroce_qp *qp, const struct packet *packet)
{
	uint8_t bits = packet_feth(packet)->bits;
	struct uroce_flush flush = {
		.placement = bits & FETH_PLACEMENT_MASK,
		.selectivity = bits >> FETH_SELECTIVITY_SHIFT & FETH_SELECTIVITY_MASK,
	};
	bool is_global = flush.placement & UROCE_FLUSH_GLOBAL;
	bool is_persistent = flush.placement & UROCE_FLUSH_PERSISTENT;
	bool is_whole = flush.selectivity == UROCE_FLUSH_MR;
	struct memory_request global = reth_request(qp, packet, MEMORY_FLUSH_GLOBAL);
	struct memory_request persistent = reth_request(qp, packet, MEMORY_FLUSH_PERSISTENT);
	struct sync_range range = {0};

	if (!flush_is_valid(flush))
		return refuse_invalid_request(qp, "a flush has an unknown type or level");
	if ((is_global && !(qp->attr.access & memory_rights(&global))) ||
	    (is_persistent && !(qp->attr.access & memory_rights(&persistent))))
		return refuse_by_access_flags(qp);
	/* Unlike a READ, a flush of no bytes needs a valid key and address too, as in rxe. */
	if (is_global && !flush_resolve(qp->pd, &global, is_whole, &range))
		return refuse_remote_access(qp, global);
	if (is_persistent && !flush_resolve(qp->pd, &persistent, is_whole, &range))
		return refuse_remote_access(qp, persistent);
	if (is_persistent && range.length != 0)
		return begin_sync(qp, &persistent, is_whole, range);
	return succeed(qp);
}

uint8_t flush_execute(struct uroce_qp *qp, const struct packet *packet)
{
	const struct qp_wait *wait = qp->wait;

	/* Only its PSN identifies a retry, because rxe retries a flush with the address 0. */
	if (wait == NULL || !wait->flush.has_sync || wait->flush.psn != qp->resp.expected_psn)
		return begin_flush(qp, packet);
	return flush_may_resume(qp) ? end_sync(qp) : flush_wait(qp);
}
