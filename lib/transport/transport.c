/* SPDX-License-Identifier: BSD-3-Clause */
/* Sets up one engine's transport, finds its QPs, and raises its asynchronous events. */
#include "transport/transport.h"

#include <errno.h>

#include "base/host.h"
#include "transport/local/direct.h"
#include "transport/local/executor.h"
#include "transport/local/publish.h"
#include "transport/local/wakeup.h"
#include "transport/packet_pool.h"
#include "transport/tx/scheduler.h"
#include "transport/xrc/xrc.h"

/* Each process in a slot starts at other QPNs, so that packets for its predecessor find no QP. */
#define QPN_STRIDE_PER_GENERATION 1021

static int qp_table_init(struct qp_table *table, const struct transport_config *config)
{
	const struct uroce_link_procs *procs = config->link->procs;

	if (procs != NULL) {
		table->qpn_prefix = procs->proc_slot;
		table->next_index =
			(procs->generation - 1) * QPN_STRIDE_PER_GENERATION % QPN_INDICES;
	} else {
		table->qpn_prefix = config->index;
	}
	table->by_index = host_alloc(config->allocator, QPN_INDICES * sizeof(struct uroce_qp *));
	return table->by_index != NULL ? 0 : -ENOMEM;
}

void transport_sync_optional_counters(struct transport *transport)
{
	const struct stats_store *store = transport->stats_store;

	transport->enabled_changes = &store->head->enabled_changes;
	/* Read before the settings, so that a change during the loop causes another call. */
	transport->enabled_changes_seen = atomic_load(transport->enabled_changes);
	transport->optional = (struct optional_counters){0};
	transport->counts_optional = false;
	for (unsigned int slot = CNT_FIRST_OPTIONAL; slot < CNT_PER_SET; slot++) {
		if (STATS_COUNTING && stats_store_is_enabled(store, slot)) {
			optional_counter_turn_on(&transport->optional, slot);
			transport->counts_optional = true;
		}
	}
}

int transport_init(struct transport *transport, const struct transport_config *config)
{
	int error;

	transport->port.queue = config->link->queues[config->index];
	transport->port.slab = config->slab;
	transport->clock = config->clock;
	transport->now = host_now(config->clock);
	transport->index = config->index;
	transport->burst = config->burst;
	transport->writer = config->writer;
	transport->link = config->link;
	transport->allocator = config->allocator;
	transport->net = config->net;
	transport->memory = config->memory;
	transport->faults = &config->memory->fault_queues[config->index];
	transport->shared = config->shared;
	transport->settings = config->settings;
	transport->stats_store = config->stats_store;
	transport->wheel.tick = transport->now >> WHEEL_TICK_BITS;
	transport_sync_optional_counters(transport);
	tx_scheduler_init(&transport->tx);
	packet_pool_init(&transport->packet_pool);
	transport->local.direct_min_length = UINT32_MAX;
	wakeup_init(transport);
	error = qp_table_init(&transport->qps, config);
	xrc_init(transport);
	return error;
}

void transport_fini(struct transport *transport)
{
	xrc_fini(transport);
	packet_pool_free_spares(transport);
	wakeup_fini(transport);
	executors_destroy(transport);
	direct_fini(transport);
	published_close(transport);
	host_free(transport->allocator, transport->qps.by_index);
}

struct uroce_qp *transport_find_qp(const struct transport *transport, uint32_t qpn)
{
	if (qpn_engine(qpn) != transport->qps.qpn_prefix)
		return NULL;
	return transport->qps.by_index[qpn % QPN_INDICES];
}

void transport_raise_event(struct transport *transport, enum uroce_async_type type, void *object,
			   void *object_context)
{
	const struct transport_shared *shared = transport->shared;

	if (shared->async_handler != NULL)
		shared->async_handler(&(struct uroce_async_event){type, object, object_context},
				      shared->async_context);
}
