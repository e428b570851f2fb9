/* SPDX-License-Identifier: BSD-3-Clause */
/* A frame's way from the link to its engine. */
#include "net/input.h"
#include "device/engine.h"

/* The first engine gets all that is not RoCE, QP1, multicast, and a QPN that names no engine. */
static inline unsigned int owner_of(const struct uroce_device *device,
				    const struct uroce_frame *frame)
{
	uint32_t qpn = net_peek_qpn(frame);

	return qpn_engine(qpn) < device->engine_count && qpn != QPN_MULTICAST ? qpn_engine(qpn) : 0;
}

/* Passes on held frames in order, and stops at the first inbox that is full. */
static unsigned int hand_over(struct uroce_engine *engine)
{
	struct uroce_device *device = engine->device;
	struct uroce_frame *held = engine->held;
	unsigned int done = 0;

	while (done < engine->held_count) {
		unsigned int owner = owner_of(device, &held[done]);
		unsigned int end = done + 1;

		while (end < engine->held_count && owner_of(device, &held[end]) == owner)
			end++;
		done += rte_ring_mp_enqueue_burst_elem(device->engines[owner]->inbox, &held[done],
						       sizeof(*held), end - done, NULL);
		engine_wake(device->engines[owner]);
		if (done != end)
			break;
	}
	port_count(&engine->transport.port, CNT_HANDOFF_PKTS, done);
	engine->held_count -= done;
	memmove(held, held + done, engine->held_count * sizeof(*held));
	return done;
}

/* Leaves this engine's frames at the front, and holds the others. Returns how many are left. */
static unsigned int keep_own(struct uroce_engine *engine, struct uroce_frame *frames,
			     unsigned int count)
{
	unsigned int own = 0;

	for (unsigned int i = 0; i < count; i++) {
		if (owner_of(engine->device, &frames[i]) == engine->transport.index)
			frames[own++] = frames[i];
		else
			engine->held[engine->held_count++] = frames[i];
	}
	return own;
}

unsigned int engine_receive(struct uroce_engine *engine)
{
	struct uroce_link_queue *queue = engine->transport.port.queue;
	unsigned int burst = engine->transport.burst;
	struct uroce_frame *frames = engine->received;
	unsigned int count = 0;
	unsigned int passed = 0;

	/* While frames are held, the link keeps the rest: back-pressure. */
	if (engine->held_count == 0)
		count = queue->ops->receive(queue, frames, burst);
	if (engine->inbox != NULL) {
		count = keep_own(engine, frames, count);
		if (engine->held_count != 0)
			passed = hand_over(engine);
	}
	if (count != 0)
		engine_take_frames(engine, frames, count);
	if (engine->inbox != NULL && !rte_ring_empty(engine->inbox)) {
		unsigned int handed = rte_ring_sc_dequeue_burst_elem(engine->inbox, frames,
								     sizeof(*frames), burst, NULL);

		engine_take_frames(engine, frames, handed);
		count += handed;
	}
	return count + passed;
}
