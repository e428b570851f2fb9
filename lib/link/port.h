/* SPDX-License-Identifier: BSD-3-Clause */
/* One engine's side of a link: the queue that it sends on, and the slab that it counts in. */
#pragma once

#include "stats/counters.h"
#include "stats/slab.h"
#include "uroce_link.h"

struct engine_port {
	struct uroce_link_queue *queue;
	stats_slot *slab;
	bool dirty;	  /* frames were reserved since the last flush */
	bool backlog;	  /* the last flush left frames unsent */
	uint64_t wait_ns; /* from the last flush until the link's delayed frames are due, or 0 */
};

static inline void port_count(struct engine_port *port, enum counter counter, uint64_t amount)
{
	stats_count(&port->slab[counter], amount);
}

static inline uint8_t *port_reserve(struct engine_port *port, struct uroce_qpn_pair qpns,
				    uint32_t length)
{
	port->dirty = true;
	return port->queue->ops->reserve(port->queue, qpns, length);
}

/* For a frame that is never retransmitted, such as ARP. Without room it is lost, and counted. */
static inline uint8_t *port_reserve_once(struct engine_port *port, uint32_t length)
{
	uint8_t *frame = port_reserve(port, (struct uroce_qpn_pair){0}, length);

	if (frame == NULL)
		port_count(port, CNT_SEND_ERR, 1);
	return frame;
}

static inline void port_cancel(struct engine_port *port)
{
	port->queue->ops->cancel(port->queue);
}

static inline void port_flush(struct engine_port *port)
{
	struct uroce_flush_result result;

	if (!port->dirty && !port->backlog && port->wait_ns == 0)
		return;
	result = port->queue->ops->flush(port->queue);
	port->dirty = false;
	port->wait_ns = result.wait_ns;
	port->backlog = result.backlog != 0;
	if (port->backlog)
		port_count(port, CNT_XMIT_WAIT, 1);
	if (result.refused != 0)
		port_count(port, CNT_SEND_ERR, result.refused);
}
