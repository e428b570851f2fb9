/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Joins the local link with an uplink. Frames for the device's own addresses stay local, and the
 * rest take the uplink. A frame from there that is for another process is passed on through a
 * stream.
 */
#include <sys/epoll.h>

#include "link/peek.h"
#include "link/queue_count.h"
#include "local.h"
#include "wire/mad.h"

/* A flood must not keep a process from ending. */
#define MAX_LEAVING_BURSTS 256

/* A request goes to its listener. Any other message names its addressee's communication ID. */
static unsigned int slot_for_mad(struct local *local, const struct uroce_frame *frame,
				 const struct bth *bth)
{
	const struct mad *mad = (const struct mad *)((const struct deth *)(bth + 1) + 1);
	struct uroce_addr addr;

	if ((const uint8_t *)(mad + 1) > frame->data + frame->length)
		return 0;
	switch (rte_be_to_cpu_16(mad->attribute)) {
	case CM_REQ:
	case CM_SIDR_REQ:
		addr = ip_destination(frame->data + RTE_ETHER_HDR_LEN);
		return bindings_find_listener(&local->listeners,
					      rte_be_to_cpu_64(mad->req.service_id), &addr);
	case CM_SIDR_REP:
		return mad->local_id >> UROCE_COMM_ID_SLOT_SHIFT;
	default:
		return mad->remote_id >> UROCE_COMM_ID_SLOT_SHIFT;
	}
}

/* Returns whether the frame is for this process, as is a frame that no other process can take. */
static bool steer(struct local *local, struct uroce_frame *frame)
{
	const struct bth *bth = frame_peek_bth(frame);
	uint32_t qpn = bth != NULL ? bth_dest_qp(bth) : 0;
	unsigned int slot = qpn >> QPN_INDEX_BITS;
	struct channel *channel;

	if (likely(slot == own_slot(local)))
		return true;
	/* Each member's process gets a copy from the uplink, and the first counts it. */
	if (qpn == QPN_MULTICAST && !mcast_is_first_member(local, frame->data))
		frame->mark = UROCE_FRAME_COUNTED;
	if (qpn == QPN_GSI)
		slot = slot_for_mad(local, frame, bth);
	channel = slot != own_slot(local) ? channel_find(local, slot) : NULL;
	if (channel == NULL || frame->length > MAX_FRAME_LENGTH)
		return true;
	link_queue_count(&local->queue, queue_forward(local, channel, frame)
						? CNT_HANDOFF_PKTS
						: CNT_PORT_MISSED_PKTS);
	return false;
}

static void release_lent(struct uplink *uplink)
{
	uplink->queue->ops->release(uplink->queue, uplink->lent, uplink->lent_count);
	uplink->lent_count = 0;
}

static unsigned int receive_remote(struct local *local, struct uroce_frame *frames,
				   unsigned int max)
{
	struct uplink *uplink = &local->uplink;
	unsigned int copies = 0;
	unsigned int count = 0;

	/* Passing a frame on would also publish reserved frames, which may not be complete. */
	if (local->dirty_count != 0)
		return 0;
	uplink->lent_count = uplink->queue->ops->receive(uplink->queue, uplink->lent, max);
	if (uplink->lent_count == 0)
		return 0;
	uplink->received += uplink->lent_count;
	for (unsigned int i = 0; i < uplink->lent_count; i++) {
		frames[count] = uplink->lent[i];
		if (steer(local, &frames[count]))
			copies += frames[count++].mark == UROCE_FRAME_COUNTED;
	}
	link_queue_add(&local->queue, CNT_UPLINK_RCVD_PKTS, uplink->lent_count - copies);
	if (count == 0)
		release_lent(uplink);
	return count;
}

/* A burst comes from one side, and then it is the other side's turn. */
static unsigned int uplink_receive(struct uroce_link_queue *queue, struct uroce_frame *frames,
				   unsigned int max)
{
	struct local *local = local_of_queue(queue);
	bool goes_first = local->uplink.goes_first;
	unsigned int count = goes_first ? receive_remote(local, frames, max) : 0;

	local->uplink.goes_first = false;
	if (count != 0)
		return count;
	count = local_queue_ops.receive(queue, frames, max);
	local->uplink.goes_first = count != 0;
	return count != 0 || goes_first ? count : receive_remote(local, frames, max);
}

static void uplink_release(struct uroce_link_queue *queue, const struct uroce_frame *frames,
			   unsigned int count)
{
	struct uplink *uplink = &local_of_queue(queue)->uplink;

	if (uplink->lent_count != 0)
		release_lent(uplink);
	else
		local_queue_ops.release(queue, frames, count);
}

static uint8_t *uplink_reserve(struct uroce_link_queue *queue, struct uroce_qpn_pair qpns,
			       uint32_t length)
{
	struct uplink *uplink = &local_of_queue(queue)->uplink;
	uint8_t *frame;

	uplink->has_latest = qpns.is_remote;
	if (!qpns.is_remote)
		return local_queue_ops.reserve(queue, qpns, length);
	frame = uplink->queue->ops->reserve(uplink->queue, qpns, length);
	uplink->unsent += frame != NULL;
	return frame;
}

static void uplink_cancel(struct uroce_link_queue *queue)
{
	struct uplink *uplink = &local_of_queue(queue)->uplink;

	if (!uplink->has_latest) {
		local_queue_ops.cancel(queue);
		return;
	}
	uplink->queue->ops->cancel(uplink->queue);
	uplink->unsent--;
}

static struct uroce_flush_result uplink_flush(struct uroce_link_queue *queue)
{
	struct uplink *uplink = &local_of_queue(queue)->uplink;
	struct uroce_flush_result result = local_queue_ops.flush(queue);
	struct uroce_flush_result remote;

	if (uplink->unsent == 0)
		return result;
	remote = uplink->queue->ops->flush(uplink->queue);
	link_queue_add(queue, CNT_UPLINK_SENT_PKTS,
		       uplink->unsent - remote.backlog - remote.refused);
	uplink->unsent = remote.backlog;
	result.backlog += remote.backlog;
	result.refused += remote.refused;
	return result;
}

static int uplink_descriptor(struct uroce_link_queue *queue)
{
	return local_queue_ops.descriptor(queue);
}

static const struct uroce_link_queue_ops uplink_queue_ops = {
	.receive = uplink_receive,
	.release = uplink_release,
	.reserve = uplink_reserve,
	.cancel = uplink_cancel,
	.flush = uplink_flush,
	.descriptor = uplink_descriptor,
};

bool uplink_watch(struct local *local, bool is_watched)
{
	struct uplink *uplink = &local->uplink;
	struct epoll_event event = {is_watched ? EPOLLIN : 0, {.ptr = uplink}};

	if (uplink->link == NULL)
		return false;
	if (uplink->is_watched != is_watched)
		epoll_ctl(local->epoll, EPOLL_CTL_MOD, uplink->descriptor, &event);
	uplink->is_watched = is_watched;
	uplink->link->host_stack->has_sleeper = is_watched;
	return is_watched && uplink->queue->ops->descriptor(uplink->queue) == UROCE_LINK_HAS_FRAMES;
}

/* A reader of a shared device has no link to ask, so the uplink's losses go into the slab. */
struct uroce_link_status uplink_status(struct local *local)
{
	struct uplink *uplink = &local->uplink;
	struct uroce_link_status status = uplink->link->ops->status(uplink->link);
	uint64_t missed = uplink->link->ops->losses(uplink->link).missed;

	link_queue_add(&local->queue, CNT_UPLINK_RCVD_PKTS, missed - uplink->missed);
	link_queue_add(&local->queue, CNT_PORT_MISSED_PKTS, missed - uplink->missed);
	uplink->missed = missed;
	return status;
}

/* Frames for other processes may have come here, and would be lost with the socket. */
void uplink_leave(struct local *local)
{
	struct uplink *uplink = &local->uplink;
	struct uroce_frame own[UROCE_MAX_BURST];

	for (unsigned int i = 0; i < MAX_LEAVING_BURSTS && local->dirty_count == 0; i++) {
		uint64_t before = uplink->received;
		unsigned int count = receive_remote(local, own, UROCE_MAX_BURST);

		link_queue_add(&local->queue, CNT_PORT_MISSED_PKTS, count);
		if (count != 0)
			release_lent(uplink);
		if (uplink->received == before)
			break;
	}
	uplink->link->host_stack->leave(uplink->link->host_stack);
}

int uroce_local_set_uplink(struct uroce_link *link, struct uroce_link *uplink)
{
	struct local *local = local_of(link);
	struct uroce_link_queue *queue = uplink->queues[0];

	local->uplink = (struct uplink){
		.link = uplink, .queue = queue, .descriptor = queue->ops->descriptor(queue)};
	local->queue.ops = &uplink_queue_ops;
	link->driver = uplink->driver;
	memcpy(link->mac, uplink->mac, sizeof(link->mac));
	link->mtu = uplink->mtu;
	link->may_drop = uplink->may_drop;
	link->any_addr = false;
	link->host_stack = uplink->host_stack;
	if (epoll_ctl(local->epoll, EPOLL_CTL_ADD, local->uplink.descriptor,
		      &(struct epoll_event){0, {.ptr = &local->uplink}}) != 0)
		return -errno;
	return 0;
}
