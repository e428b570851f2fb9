/* SPDX-License-Identifier: BSD-3-Clause */
/* What rdma_cm keeps for each device, and what the device's lifecycle asks of it. */
#pragma once

#include <infiniband/verbs.h>
#include <stdatomic.h>

#include "verbs/event/queue.h"

#define CMA_PORT_BUCKETS 256

struct cma_device {
	/* The context and the default PD that all ids share. Neither is ever closed. */
	pthread_mutex_t open_mutex;
	atomic_bool is_open;
	struct ibv_context *context;
	struct ibv_pd *pd;
	uint8_t max_rd_atomic;
	enum ibv_mtu mtu;

	/* The engine lock protects these. */
	LIST_HEAD(, cma_id) active_ids; /* those past CMA_IDLE */
	LIST_HEAD(, cma_port) ports[CMA_PORT_BUCKETS];
	uint32_t last_ephemeral;
	struct event_reserve event_reserve;
};

/* Opens the shared context and PD, if need be. Call it without the engine lock. */
int cma_device_open(struct verbs_device *dev);

/* Call these with the engine lock. */

/* Ends every connection, because the device stops. The next steps send the messages. */
void cma_device_disconnect_all(struct verbs_device *dev);
/* After those steps: destroys what the default PD has in the core device. */
void cma_device_stop(struct verbs_device *dev);
/* In the child of a fork, or when the device was disassociated: the program's ids are void. */
void cma_device_forget_ids(struct verbs_device *dev);
