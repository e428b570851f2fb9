/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/local/executor.h"

#include "transport/local/direct.h"
#include "transport/local/local.h"
#include "transport/local/peers.h"
#include "transport/tx/scheduler.h"

#define OPEN_NS (100 * NS_PER_MS)
/* The engine's owner waits for a post to end, so a long request goes on in the engine. */
#define MAX_PACKETS_PER_POST 1024

static struct transport *create_executor(struct transport *engine, unsigned int index)
{
	struct transport *executor;
	struct stats_bank *bank;

	if (stats_store_further_bank(engine->stats_store, index, &bank) != 0)
		return NULL;
	executor = host_alloc(engine->allocator, sizeof(*executor));
	if (executor == NULL)
		return NULL;
	executor->port.queue = engine->link->shm->queue;
	executor->port.slab = bank->slab;
	executor->index = 1 + index;
	executor->clock = engine->clock;
	executor->link = engine->link;
	executor->allocator = engine->allocator;
	executor->memory = engine->memory;
	executor->faults = &engine->memory->fault_queues[executor->index];
	executor->settings = engine->settings;
	executor->stats_store = engine->stats_store;
	executor->qps = engine->qps;
	executor->local.engine = engine;
	executor->local.own = engine->local.own;
	executor->local.allows_direct = true;
	transport_sync_optional_counters(executor);
	return executor;
}

struct transport *executor_get(struct transport *engine, unsigned int index)
{
	if (engine->local.executors[index] == NULL)
		engine->local.executors[index] = create_executor(engine, index);
	return engine->local.executors[index];
}

void executors_destroy(struct transport *engine)
{
	for (unsigned int i = 0; i < MAX_EXECUTORS; i++) {
		if (engine->local.executors[i] == NULL)
			continue;
		direct_fini(engine->local.executors[i]);
		host_free(engine->allocator, engine->local.executors[i]);
	}
}

bool executors_keep_open(struct transport *engine)
{
	bool were_closed = engine->now >= engine->local.threaded_until;

	if (engine->local.allows_direct)
		engine->local.threaded_until = engine->now + OPEN_NS;
	return were_closed;
}

/* Counter sets, the pager and completion events all belong to the engine. */
static bool can_lend(const struct uroce_qp *qp)
{
	return qp->attr.state == UROCE_QP_RTS && work_queue_count(&qp->sq) == 0 &&
	       qp->published != NULL && qp->set_shard == NULL && !qp_may_page(qp) &&
	       qp->send_cq->notify == NULL && !qp->req.scheduled &&
	       (!qp->type.reliable || qp->req.tx.peer == qp->path.peer);
}

bool executors_suit(const struct uroce_qp *qp)
{
	const struct transport *engine = qp->transport;
	const struct send_wqe *wqe;

	if (likely(engine->now >= engine->local.threaded_until) || qp->sq.head == 0)
		return false;
	wqe = work_queue_at(&qp->sq, qp->sq.head - 1);
	return can_lend(qp) && wqe_may_go_direct(wqe) && direct_suits_threads(qp, wqe);
}

void executor_hand_back(struct uroce_qp *qp)
{
	if (qp_can_send(qp))
		requester_schedule(qp);
}

static bool frames_are_needed(const struct transport *engine)
{
	struct uroce_link_shm *shm = engine->link->shm;

	return transport_is_wrapped(engine) || settings_link_is_down(engine->settings) ||
	       shm->is_observed(shm, engine->qps.qpn_prefix);
}

bool executor_begin(struct transport *executor, struct uroce_qp *qp, unsigned int count,
		    uint64_t now)
{
	const struct transport *engine = executor->local.engine;
	const struct uroce_cq *cq = qp->send_cq;

	if (now >= engine->local.threaded_until || !can_lend(qp) || cq->overran ||
	    cq->depth - cq->count < count || frames_are_needed(engine))
		return false;
	executor->now = now;
	transport_update_optional_counters(executor);
	qp->transport = executor;
	qp->waiter.queue = executor->faults;
	/* This keeps the QP out of the engine's ready list. */
	qp->req.scheduled = true;
	return true;
}

bool executor_end(struct uroce_qp *qp)
{
	struct transport *executor = qp->transport;
	unsigned int total = 0;
	unsigned int packets;

	memory_enter(executor->memory, executor->index);
	do {
		packets = direct_send(qp, false);
		total += packets;
	} while (packets >= MAX_WINDOW && total < MAX_PACKETS_PER_POST);
	memory_leave(executor->memory, executor->index);

	qp->req.scheduled = false;
	qp->transport = executor->local.engine;
	qp->waiter.queue = qp->transport->faults;
	return !qp_has_unsent(qp);
}

/* A receive's completion frees a slot of an SRQ, which QPs on other CQs may share. */
int executor_poll(struct uroce_cq *cq, struct uroce_wc *wcs, unsigned int max)
{
	unsigned int count = RTE_MIN(max, cq->count);

	if (cq->purges != NULL)
		return -EAGAIN;
	for (unsigned int i = 0; i < count; i++)
		if (cq_entry(cq, i)->wc.opcode >= UROCE_WC_RECV)
			return -EAGAIN;
	return uroce_cq_poll(cq, wcs, max);
}
