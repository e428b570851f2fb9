/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Joins the local link with an uplink. Frames for the device's own addresses stay local, and the
 * rest take the uplink. steer.c passes on the frames from there that are for other processes.
 */
#include <sys/epoll.h>

#include "link/queue_count.h"
#include "local.h"

/* A flood must not keep a process from ending. */
#define MAX_LEAVING_BURSTS 256
/* A process that is woken on our own CPU takes it at once, so it should find plenty to do. */
#define FRAMES_PER_WAKEUP (MAX_WINDOW / 2)

static void release_lent(struct uplink *uplink)
{
	uplink->queue->ops->release(uplink->queue, uplink->lent, uplink->lent_count);
	uplink->lent_count = 0;
}

/* Returns the number of frames for this process. `lent_count` becomes that of all frames. */
static unsigned int steer_burst(struct local *local, struct uroce_frame *frames, unsigned int max)
{
	struct uplink *uplink = &local->uplink;
	unsigned int copies = 0;
	unsigned int count = 0;

	uplink->lent_count = uplink->queue->ops->receive(uplink->queue, uplink->lent, max);
	if (uplink->lent_count == 0)
		return 0;
	for (unsigned int i = 0; i < uplink->lent_count; i++) {
		frames[count] = uplink->lent[i];
		if (steer_frame(local, &frames[count]))
			copies += frames[count++].mark == UROCE_FRAME_COUNTED;
	}
	link_queue_add(&local->queue, CNT_UPLINK_RCVD_PKTS, uplink->lent_count - copies);
	local->queue.forwarded += uplink->lent_count - count;
	return count;
}

/* Returns the number of frames for this process. `*received` becomes that of all frames. */
static unsigned int receive_remote(struct local *local, struct uroce_frame *frames,
				   unsigned int max, unsigned int *received)
{
	struct uplink *uplink = &local->uplink;
	unsigned int count;

	*received = 0;
	/* Passing a frame on would also publish reserved frames, which may not be complete. */
	if (local->dirty_count != 0)
		return 0;
	do {
		count = steer_burst(local, frames, max);
		if (uplink->lent_count == 0)
			break;
		*received += uplink->lent_count;
		if (count == 0)
			release_lent(uplink);
	} while (count == 0 && local->queue.blocks_others && *received < FRAMES_PER_WAKEUP);
	if (local->port_role == PORT_FORWARDER && local->dirty_count != 0)
		forwarder_note_peer(local, local->dirty[0]);
	queue_publish_forwarded(local);
	return count;
}

/* The device gets a burst from one side, and then it is the other side's turn. */
static unsigned int uplink_receive(struct uroce_link_queue *queue, struct uroce_frame *frames,
				   unsigned int max)
{
	struct local *local = local_of_queue(queue);
	bool goes_first = local->uplink.goes_first;
	unsigned int received;
	unsigned int count = goes_first ? receive_remote(local, frames, max, &received) : 0;

	local->uplink.goes_first = false;
	if (count != 0)
		return count;
	if (local->port_role == PORT_FORWARDER)
		count = forwarder_receive(local, frames, max);
	else
		count = local_queue_ops.receive(queue, frames, max);
	local->uplink.goes_first = count != 0;
	return count != 0 || goes_first ? count : receive_remote(local, frames, max, &received);
}

static void uplink_release(struct uroce_link_queue *queue, const struct uroce_frame *frames,
			   unsigned int count)
{
	struct local *local = local_of_queue(queue);

	if (local->uplink.lent_count != 0)
		release_lent(&local->uplink);
	else if (local->forwarder.count == 0)
		local_queue_ops.release(queue, frames, count);
}

uint8_t *uplink_reserve_remote(struct uplink *uplink, struct uroce_qpn_pair qpns, uint32_t length)
{
	uint8_t *frame = uplink->queue->ops->reserve(uplink->queue, qpns, length);

	uplink->unsent += frame != NULL;
	return frame;
}

static uint8_t *uplink_reserve(struct uroce_link_queue *queue, struct uroce_qpn_pair qpns,
			       uint32_t length)
{
	struct uplink *uplink = &local_of_queue(queue)->uplink;

	uplink->has_latest = uplink_takes(qpns);
	if (uplink->has_latest)
		return uplink_reserve_remote(uplink, qpns, length);
	return local_queue_ops.reserve(queue, qpns, length);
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

/* What an impairment of the uplink has added to its frames. It has counted that itself. */
static uint64_t frames_gained(const struct uplink *uplink)
{
	const stats_slot *slab = uplink->queue->slab;

	return slab != NULL ? slab[CNT_IMPAIR_DUPLICATED] - slab[CNT_IMPAIR_LOST] : 0;
}

static struct uroce_flush_result uplink_flush(struct uroce_link_queue *queue)
{
	struct uplink *uplink = &local_of_queue(queue)->uplink;
	struct uroce_flush_result result = local_queue_ops.flush(queue);
	struct uroce_flush_result remote;
	uint64_t gained;

	if (uplink->unsent == 0 && !uplink->is_delaying)
		return result;
	gained = frames_gained(uplink);
	remote = uplink->queue->ops->flush(uplink->queue);
	gained = frames_gained(uplink) - gained;
	link_queue_add(queue, CNT_UPLINK_SENT_PKTS,
		       gained + uplink->unsent - remote.backlog - remote.refused);
	uplink->unsent = remote.backlog;
	uplink->is_delaying = remote.wait_ns != 0;
	result.backlog += remote.backlog;
	result.refused += remote.refused;
	if (remote.wait_ns != 0)
		result.wait_ns = RTE_MIN(remote.wait_ns, result.wait_ns ?: UINT64_MAX);
	return result;
}

static int uplink_descriptor(struct uroce_link_queue *queue)
{
	int descriptor = local_queue_ops.descriptor(queue);

	/* Nothing tells when the port has room for the frames that wait. */
	return local_of_queue(queue)->forwarder.count != 0 ? UROCE_LINK_MUST_POLL : descriptor;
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
	if (uplink->is_watched != is_watched && uplink->descriptor >= 0)
		epoll_ctl(local->epoll, EPOLL_CTL_MOD, uplink->descriptor, &event);
	uplink->is_watched = is_watched;
	if (uplink->link->host_stack != NULL)
		uplink->link->host_stack->has_sleeper = is_watched;
	return is_watched && uplink->queue->ops->descriptor(uplink->queue) == UROCE_LINK_HAS_FRAMES;
}

/* A reader of a shared device has no link to ask, so the uplink's losses go into the slab. */
static void count_losses(struct local *local)
{
	struct uplink *uplink = &local->uplink;
	struct uroce_link_losses losses = uplink->link->ops->losses(uplink->link);
	uint64_t missed = losses.missed - uplink->counted.missed;

	link_queue_add(&local->queue, CNT_UPLINK_RCVD_PKTS, missed);
	link_queue_add(&local->queue, CNT_PORT_MISSED_PKTS, missed);
	link_queue_add(&local->queue, CNT_PORT_NO_MBUF,
		       losses.no_buffer - uplink->counted.no_buffer);
	uplink->counted = losses;
}

struct uroce_link_status uplink_status(struct local *local)
{
	struct uplink *uplink = &local->uplink;
	struct uroce_link_status status;

	/* A device calls `status` as it opens, before its first frame. */
	uplink->queue->slab = local->queue.slab;
	if (local->port_role == PORT_FORWARDER)
		forwarder_publish_faults(local);
	if (uplink->index != 0)
		return shared_port_status(local);
	status = uplink->link->ops->status(uplink->link);
	count_losses(local);
	if (local->port_role == PORT_FORWARDER)
		forwarder_publish(local, status);
	return status;
}

/* Frames for other processes may have come here, and would be lost with the socket. */
void uplink_leave(struct local *local)
{
	struct uroce_link_host_stack *stack = local->uplink.link->host_stack;
	struct uroce_frame own[UROCE_MAX_BURST];
	unsigned int received = 1;

	if (local->port_role == PORT_FORWARDER) {
		if (local->uplink.index == 0)
			forwarder_publish(local, (struct uroce_link_status){0});
		return;
	}
	for (unsigned int i = 0; i < MAX_LEAVING_BURSTS && received != 0; i++) {
		unsigned int count = receive_remote(local, own, UROCE_MAX_BURST, &received);

		link_queue_add(&local->queue, CNT_PORT_MISSED_PKTS, count);
		if (count != 0)
			release_lent(&local->uplink);
	}
	if (stack != NULL)
		stack->leave(stack);
}

void uplink_describe(struct local *local, const struct uroce_link *uplink)
{
	struct uroce_link *link = &local->link;

	link->driver = uplink->driver;
	memcpy(link->mac, uplink->mac, sizeof(link->mac));
	link->any_mac = uplink->any_mac;
	link->mtu = uplink->mtu;
	link->may_drop = true;
	link->any_addr = false;
	link->uplink_capacity = RTE_MAX(uplink->capacity, 1U);
	link->host_stack = uplink->host_stack;
}

int uplink_attach(struct local *local, struct uroce_link *uplink, unsigned int index)
{
	struct uroce_link_queue *queue = uplink->queues[index];
	int descriptor = queue->ops->descriptor(queue);

	local->uplink = (struct uplink){
		.link = uplink, .queue = queue, .index = index, .descriptor = descriptor};
	local->queue.ops = &uplink_queue_ops;
	uplink_describe(local, uplink);
	local->link.must_poll = descriptor < 0 && descriptor != UROCE_LINK_NEVER_RECEIVES;
	if (descriptor >= 0 && epoll_ctl(local->epoll, EPOLL_CTL_ADD, descriptor,
					 &(struct epoll_event){0, {.ptr = &local->uplink}}) != 0)
		return -errno;
	return 0;
}

int uroce_local_set_uplink(struct uroce_link *link, struct uroce_link *uplink)
{
	return uplink_attach(local_of(link), uplink, 0);
}
