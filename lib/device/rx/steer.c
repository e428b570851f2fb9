/* SPDX-License-Identifier: BSD-3-Clause */
/* Takes frames from the link and the inbox, and steers each to the engine that has its QP. */
#include "device/rx/rx.h"
#include "link/peek.h"

/* The first engine gets QP1, multicast, all that is not RoCE, and a QPN that names no engine. */
static inline unsigned int engine_for(const struct uroce_device *device,
				      const struct uroce_frame *frame)
{
	uint32_t qpn = frame_peek_qpn(frame);

	if (qpn_engine(qpn) >= device->engine_count || qpn == QPN_MULTICAST)
		return 0;
	return qpn_engine(qpn);
}

/* Moves other engines' frames to `handoff`. Returns how many frames are left in `frames`. */
static unsigned int fill_handoff(struct uroce_engine *engine, struct uroce_frame *frames,
				 unsigned int count)
{
	unsigned int own = 0;

	for (unsigned int i = 0; i < count; i++) {
		if (engine_for(engine->device, &frames[i]) == engine->transport.index)
			frames[own++] = frames[i];
		else
			engine->rx.handoff[engine->handoff_count++] = frames[i];
	}
	return own;
}

/* Passes frames to their inboxes in order, until one inbox is full. Returns how many it passed. */
static unsigned int flush_handoff(struct uroce_engine *engine)
{
	struct uroce_device *device = engine->device;
	struct uroce_frame *handoff = engine->rx.handoff;
	unsigned int done = 0;

	while (done < engine->handoff_count) {
		unsigned int target = engine_for(device, &handoff[done]);
		unsigned int end = done + 1;

		while (end < engine->handoff_count && engine_for(device, &handoff[end]) == target)
			end++;
		done += rte_ring_mp_enqueue_burst_elem(device->engines[target]->inbox,
						       &handoff[done], sizeof(*handoff), end - done,
						       NULL);
		engine_wake(device->engines[target]);
		if (done != end)
			break;
	}
	port_count(&engine->transport.port, CNT_HANDOFF_PKTS, done);
	engine->handoff_count -= done;
	memmove(handoff, handoff + done, engine->handoff_count * sizeof(*handoff));
	return done;
}

unsigned int rx_poll(struct uroce_engine *engine)
{
	struct uroce_link_queue *queue = engine->transport.port.queue;
	unsigned int burst = engine->transport.burst;
	struct uroce_frame *frames = engine->rx.frames;
	unsigned int own = 0;
	unsigned int passed = 0;
	unsigned int from_inbox = 0;

	/* While a full inbox holds up `handoff`, new frames stay in the link: back-pressure. */
	if (engine->handoff_count == 0)
		own = queue->ops->receive(queue, frames, burst);
	if (engine->inbox != NULL) {
		own = fill_handoff(engine, frames, own);
		if (engine->handoff_count != 0)
			passed = flush_handoff(engine);
	}
	if (own != 0)
		rx_deliver(engine, frames, own);

	if (engine->inbox != NULL && !rte_ring_empty(engine->inbox)) {
		from_inbox = rte_ring_sc_dequeue_burst_elem(engine->inbox, frames, sizeof(*frames),
							    burst, NULL);
		rx_deliver(engine, frames, from_inbox);
	}
	return own + passed + from_inbox;
}
