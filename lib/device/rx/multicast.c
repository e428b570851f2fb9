/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A multicast frame starts at the first engine, and visits in order each later engine that has a
 * member of any group. The port counts the frame once: as received when the first QP takes it, or
 * else as dropped by the last engine. So the frame's mark tells each engine what has happened:
 *
 *   0                    the frame comes straight from the link
 *   UROCE_FRAME_COUNTED  an earlier engine or another process has counted the frame
 *   MARK_REFUSED + drop  no QP has taken the frame yet, and `drop` is the latest reason
 */
#include "device/rx/rx.h"

#define MARK_REFUSED (UROCE_FRAME_COUNTED + 1)

/* The drop under which the frame would be counted now, or CNT_NONE if it is counted already. */
static enum counter pending_drop_of(const struct uroce_frame *frame)
{
	if (frame->mark == 0)
		return DROP_NOT_OURS;
	if (frame->mark == UROCE_FRAME_COUNTED)
		return CNT_NONE;
	return (enum counter)(frame->mark - MARK_REFUSED);
}

static uint32_t mark_for(enum counter pending_drop)
{
	return pending_drop == CNT_NONE ? UROCE_FRAME_COUNTED : MARK_REFUSED + pending_drop;
}

/* Returns false if no later engine has a member and room in its inbox. */
static bool forward_to_next_engine(struct uroce_engine *engine, struct uroce_frame frame,
				   enum counter pending_drop)
{
	struct uroce_device *device = engine->device;

	frame.mark = mark_for(pending_drop);
	for (unsigned int i = engine->transport.index + 1; i < device->engine_count; i++) {
		struct uroce_engine *next = device->engines[i];

		if (atomic_load_explicit(&next->transport.multicast.member_count,
					 memory_order_relaxed) == 0)
			continue;
		if (rte_ring_mp_enqueue_elem(next->inbox, &frame, sizeof(frame)) == 0) {
			engine_wake(next);
			return true;
		}
		/* Waiting for room could deadlock two engines, and UD is allowed to lose a packet.
		 */
		port_count(&engine->transport.port, CNT_MULTICAST_OVERRUNS, 1);
	}
	return false;
}

void rx_multicast(struct uroce_engine *engine, const struct packet *packet,
		  struct uroce_frame *frame)
{
	enum counter drop = multicast_receive(&engine->transport, packet, pending_drop_of(frame));

	if (forward_to_next_engine(engine, *frame, drop))
		frame->data = NULL;
	else if (drop != CNT_NONE)
		rx_count_roce_drop(&engine->transport.port, packet->ip, packet->length, drop);
}
