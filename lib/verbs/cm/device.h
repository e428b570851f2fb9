/* SPDX-License-Identifier: BSD-3-Clause */
/* What rdma_cm keeps for each device, and what the device's lifecycle asks of it. */
#pragma once

#include <infiniband/verbs.h>

#include "verbs/event/queue.h"

#define CMA_PORT_BUCKETS 256

/* The engine lock protects it. */
struct cma_device {
	LIST_HEAD(, cma_id) active_ids; /* those past CMA_IDLE */
	LIST_HEAD(, cma_port) ports[CMA_PORT_BUCKETS];
	uint32_t last_ephemeral;
	struct event_reserve event_reserve;
	unsigned int lists; /* of rdma_get_devices, that the program has not freed */
	struct device_ref list_ref;
};

/* Call these without the engine lock. */

/*
 * librdmacm never closes its context, and often keeps its default PD. So those come from these two,
 * and do not keep the device running.
 */
struct ibv_context *cma_open_device(struct ibv_device *device);
struct ibv_pd *cma_alloc_pd(struct ibv_context *context);
/* The devices run while the program has a list of their contexts, so that those get events. */
int cma_devices_get(void);
void cma_devices_put(void);
/* As ibv_create_ah, but an address without a GRH stands for the port itself. */
struct ibv_ah *cma_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr);

/* Call these with the engine lock. */

/* Ends every connection, because the device stops. The next steps send the messages. */
void cma_device_disconnect_all(struct verbs_device *dev);
/* After those steps: destroys what librdmacm's PDs have in the core device. */
void cma_device_stop(struct verbs_device *dev);
/* In the child of a fork, or when the device was disassociated: the program's ids are void. */
void cma_device_forget_ids(struct verbs_device *dev);
